//! The orders in which work is handed to the thread pool. No result depends on when a job runs.

use crate::Refused;
use anyhow::Result;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::sync::atomic::{AtomicU32, Ordering};

/// Runs jobs, each given with its size. The results, or the first error, come in the order of the jobs.
pub fn largest_first<Job: Send, Done: Send>(
    jobs: impl Iterator<Item = (usize, Job)>,
    run: impl Fn(Job) -> Result<Done> + Sync,
) -> Result<Vec<Done>> {
    let mut jobs: Vec<_> = jobs.enumerate().collect();
    jobs.sort_by_key(|(_, (size, _))| Reverse(*size));
    let mut results: Vec<_> = jobs.into_iter().par_bridge().map(|(index, (_, job))| (index, run(job))).collect();
    results.sort_unstable_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}

/// Like `largest_first`, for one job per input of the link. The error lists every input that failed.
pub fn each_module<Job: Send, Done: Send>(
    jobs: impl Iterator<Item = (usize, Job)>,
    run: impl Fn(Job) -> Result<Done> + Sync,
) -> Result<Vec<Done>> {
    let (mut done, mut refused) = (Vec::new(), Vec::new());
    for (index, result) in largest_first(jobs, |job| Ok(run(job)))?.into_iter().enumerate() {
        match result {
            Ok(value) => done.push(value),
            Err(error) if error.is::<thinweld_bitcode::ChecksTypes>() => return Err(error),
            Err(error) => refused.push((index, format!("{error:#}"))),
        }
    }
    if refused.is_empty() { Ok(done) } else { Err(Refused(refused).into()) }
}

/// Calls between functions, which are numbered from zero.
///
/// A function waits for its callees, except those that a depth-first walk had entered before it: calls to them close
/// cycles. So even one great cycle, as an interpreter has, leaves much to do in parallel.
pub struct CallGraph {
    callees: Vec<Vec<u32>>,
    callers: Vec<Vec<u32>>,
    /// Callees before their callers.
    pub order: Vec<u32>,
    positions: Vec<u32>,
    /// Equal for functions that are on a cycle with each other.
    components: Vec<u32>,
}

impl CallGraph {
    pub fn new(mut callees: Vec<Vec<u32>>) -> CallGraph {
        let count = callees.len();
        let mut callers = vec![Vec::new(); count];
        for (list, caller) in callees.iter_mut().zip(0..) {
            list.sort_unstable();
            list.dedup();
            list.iter().for_each(|&callee| callers[callee as usize].push(caller));
        }
        // A function with one caller is best entered through it, so that it can be inlined there.
        let mut starts: Vec<u32> = (0..count as u32).collect();
        starts.sort_by_key(|&function| callers[function as usize].len() == 1);
        let (mut order, mut is_seen) = (Vec::with_capacity(count), vec![false; count]);
        for start in starts {
            walk(&callees, start, &mut is_seen, |function| order.push(function));
        }
        let (mut positions, mut components) = (vec![0; count], vec![0; count]);
        is_seen.fill(false);
        for (position, &start) in order.iter().enumerate().rev() {
            positions[start as usize] = position as u32;
            walk(&callers, start, &mut is_seen, |function| components[function as usize] = start);
        }
        CallGraph { callees, callers, order, positions, components }
    }

    fn is_before(&self, first: u32, second: u32) -> bool {
        self.positions[first as usize] < self.positions[second as usize]
    }

    pub fn waits_for(&self, caller: u32, callee: u32) -> bool {
        self.is_before(callee, caller) && self.callees[caller as usize].binary_search(&callee).is_ok()
    }

    pub fn share_a_cycle(&self, first: u32, second: u32) -> bool {
        self.components[first as usize] == self.components[second as usize]
    }

    /// Runs each function once all that it waits for have run.
    pub fn bottom_up(&self, run: impl Fn(u32) + Sync) {
        let awaited = |(callees, caller): (&Vec<u32>, u32)| {
            AtomicU32::new(callees.iter().filter(|&&callee| self.is_before(callee, caller)).count() as u32)
        };
        let waiting: Vec<AtomicU32> = self.callees.iter().zip(0..).map(awaited).collect();
        let is_ready = |function: &u32| waiting[*function as usize].load(Ordering::Relaxed) == 0;
        let ready: Vec<u32> = self.order.iter().copied().filter(is_ready).collect();
        rayon::scope(|scope| ready.into_iter().for_each(|function| self.spawn(scope, function, &waiting, &run)));
    }

    fn spawn<'a>(
        &'a self,
        scope: &rayon::Scope<'a>,
        function: u32,
        waiting: &'a [AtomicU32],
        run: &'a (impl Fn(u32) + Sync),
    ) {
        scope.spawn(move |scope| {
            run(function);
            for &caller in self.callers[function as usize].iter().filter(|&&caller| self.is_before(function, caller)) {
                if waiting[caller as usize].fetch_sub(1, Ordering::AcqRel) == 1 {
                    self.spawn(scope, caller, waiting, run);
                }
            }
        });
    }
}

/// Visits, in postorder, what `start` reaches through nodes not yet seen.
fn walk(edges: &[Vec<u32>], start: u32, is_seen: &mut [bool], mut visit: impl FnMut(u32)) {
    let mut enter = |node: u32| {
        (!std::mem::replace(&mut is_seen[node as usize], true)).then(|| (node, edges[node as usize].iter()))
    };
    let mut stack = Vec::from_iter(enter(start));
    while let Some((node, remaining)) = stack.last_mut() {
        match remaining.next() {
            Some(&next) => stack.extend(enter(next)),
            None => {
                visit(*node);
                stack.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Mutex;

    #[test]
    fn a_cycle_is_entered_where_it_has_several_callers() {
        let graph = CallGraph::new(vec![vec![1, 3], vec![0], vec![1], vec![]]);
        assert!(graph.waits_for(1, 0) && !graph.waits_for(0, 1) && !graph.waits_for(1, 3));
        assert!(graph.share_a_cycle(0, 1) && !graph.share_a_cycle(1, 2) && !graph.share_a_cycle(0, 3));
    }

    #[test]
    fn a_long_cycle_runs_once_in_order() {
        let graph = CallGraph::new((0..50_000).map(|function| vec![(function + 1) % 50_000]).collect());
        let done = Mutex::new(Vec::new());
        graph.bottom_up(|function| done.lock().unwrap().push(function));
        assert!(done.into_inner().unwrap().into_iter().eq((0..50_000).rev()));
    }
}
