//! Works out what each variable in scope is equal to at each instruction, from the assignments on all paths to it.
//!
//! Each scope is solved on its own, over the blocks that hold its code and a limited number between them.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashMap;
use std::ops::Range;
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::debug::{DebugInfo, MeaningId, Origin, Position, ScopeId, State, StateId, Variable};
use thinweld_ir::{Block, Function, Value};

/// In a scope whose variables times its blocks are more than this, no value is followed from one block to the next.
const LARGEST_PROBLEM: usize = 1 << 22;

/// One of LLVM's instructions. Those of a block follow each other.
pub struct Step {
    pub values: Range<u32>,
    pub block: Block,
    pub place: Option<(Position, ScopeId)>,
}

/// Happens before its step. They are in order.
pub struct Assignment {
    pub step: u32,
    pub scope: ScopeId,
    /// Among the scope's variables.
    pub index: u32,
    pub meaning: Option<MeaningId>,
    pub is_permanent: bool,
}

type Binding = PackedOption<MeaningId>;

#[derive(Clone, Default)]
struct Progress {
    /// What holds without any assignment.
    permanent: Vec<Binding>,
    /// Of the block being walked, if that is `block`.
    current: Vec<Binding>,
    block: Option<Block>,
    latest: Option<StateId>,
}

pub struct Flow<'a> {
    debug: &'a mut DebugInfo,
    steps: &'a [Step],
    assignments: &'a [Assignment],
    scopes: SecondaryMap<ScopeId, Progress>,
    /// Where a scope's bindings at the start of a block lie in `entries`.
    entry_of: HashMap<(ScopeId, Block), usize>,
    entries: Vec<Binding>,
}

/// Also ends the meanings of the variable's other parts that overlap.
fn assign(variables: &[Variable], bindings: &mut [Binding], assignment: &Assignment, has_fragments: bool) {
    let own = variables[assignment.index as usize];
    for (other, binding) in variables.iter().zip(&mut *bindings).take_while(|_| has_fragments) {
        let overlaps = |(left, right): ((u32, u32), (u32, u32))| {
            left.0 < right.0.saturating_add(right.1) && right.0 < left.0.saturating_add(left.1)
        };
        if other.node == own.node && other.fragment.zip(own.fragment).is_none_or(overlaps) {
            *binding = None.into();
        }
    }
    bindings[assignment.index as usize] = assignment.meaning.into();
}

fn variables_of(debug: &DebugInfo, scope: ScopeId) -> (&[Variable], bool) {
    let range = &debug.scopes[scope].variables;
    let variables = &debug.variables[range.start as usize..range.end as usize];
    (variables, variables.iter().any(|variable| variable.fragment.is_some()))
}

impl<'a> Flow<'a> {
    pub fn new(
        function: &Function,
        debug: &'a mut DebugInfo,
        steps: &'a [Step],
        assignments: &'a [Assignment],
    ) -> Self {
        let mut flow = Flow {
            scopes: SecondaryMap::with_capacity(debug.scopes.len()),
            debug,
            steps,
            assignments,
            entry_of: HashMap::new(),
            entries: Vec::new(),
        };
        for (id, scope) in flow.debug.scopes.iter() {
            flow.scopes[id].permanent = vec![None.into(); scope.variables.len()];
        }
        let mut changing = SecondaryMap::<ScopeId, Vec<&Assignment>>::new();
        for assignment in assignments {
            if !assignment.is_permanent {
                changing[assignment.scope].push(assignment);
            } else if assignment.meaning.is_some() {
                flow.scopes[assignment.scope].permanent[assignment.index as usize] = assignment.meaning.into();
            }
        }
        let graph = FlowGraph::new(function);
        let mut regions = SecondaryMap::<ScopeId, Vec<Block>>::new();
        for step in steps.iter().filter(|step| graph.is_reachable(step.block)) {
            let mut around = step.place.map(|place| place.1);
            while let Some(scope) = around.filter(|&scope| regions[scope].last() != Some(&step.block)) {
                regions[scope].push(step.block);
                around = flow.debug.scopes[scope].parent;
            }
        }
        let mut places = SecondaryMap::with_capacity(function.blocks.len());
        for (scope, assignments) in changing.iter().filter(|(_, assignments)| !assignments.is_empty()) {
            let mut region = std::mem::take(&mut regions[scope]);
            region.extend(
                assignments
                    .iter()
                    .map(|assignment| steps[assignment.step as usize].block)
                    .filter(|&block| graph.is_reachable(block)),
            );
            flow.solve(&graph, scope, assignments, region, &mut places);
        }
        flow
    }

    /// `places` is empty before and after, and meanwhile numbers the blocks of the region.
    fn solve(
        &mut self,
        graph: &FlowGraph,
        scope: ScopeId,
        assignments: &[&Assignment],
        mut region: Vec<Block>,
        places: &mut SecondaryMap<Block, Option<usize>>,
    ) {
        region.retain(|&block| places[block].replace(0).is_none());
        let (first, limit) =
            (region.iter().map(|&block| graph.position(block)).min().unwrap_or(0), 4 * region.len() + 32);
        let mut next = 0;
        while let Some(&block) = region.get(next).filter(|_| region.len() < limit) {
            let between = graph
                .predecessors(block)
                .iter()
                .filter(|&&from| graph.position(block) > first && graph.position(from) > first);
            region.extend(between.filter(|&&from| places[from].replace(0).is_none()));
            next += 1;
        }
        region.sort_unstable_by_key(|&block| graph.position(block));
        region.iter().enumerate().for_each(|(index, &block)| places[block] = Some(index));

        let ((variables, has_fragments), permanent) = (variables_of(self.debug, scope), &self.scopes[scope].permanent);
        let (count, start) = (variables.len(), self.entries.len());
        if region.len() > 1 && region.len() * count <= LARGEST_PROBLEM {
            let mut own = vec![&[][..]; region.len()];
            for group in assignments
                .chunk_by(|left, right| self.steps[left.step as usize].block == self.steps[right.step as usize].block)
            {
                places[self.steps[group[0].step as usize].block].into_iter().for_each(|index| own[index] = group);
            }
            self.entries.resize(start + region.len() * count, None.into());
            let (mut exits, mut is_known) = (vec![Binding::default(); region.len() * count], vec![false; region.len()]);
            // A path that has not been seen yet is hoped to agree. Bindings then only ever disappear, so this ends.
            let (mut changed, mut bindings) = (true, permanent.clone());
            while std::mem::take(&mut changed) {
                for (index, &block) in region.iter().enumerate() {
                    let arriving = |&from: &Block| {
                        places[from].map_or(Some(&permanent[..]), |from| {
                            is_known[from].then(|| &exits[from * count..][..count])
                        })
                    };
                    let mut ways = graph.predecessors(block).iter().filter_map(arriving);
                    let entry = &mut self.entries[start + index * count..][..count];
                    bindings.copy_from_slice(if is_known[index] { entry } else { ways.next().unwrap_or(permanent) });
                    for way in ways {
                        bindings
                            .iter_mut()
                            .zip(way)
                            .filter(|(own, other)| **own != **other)
                            .for_each(|(own, _)| *own = None.into());
                    }
                    if !std::mem::replace(&mut is_known[index], true) || *entry != bindings[..] {
                        entry.copy_from_slice(&bindings);
                        own[index]
                            .iter()
                            .for_each(|assignment| assign(variables, &mut bindings, assignment, has_fragments));
                        exits[index * count..][..count].copy_from_slice(&bindings);
                        changed = true;
                    }
                }
            }
            self.entry_of
                .extend(region.iter().enumerate().map(|(index, &block)| ((scope, block), start + index * count)));
        }
        region.into_iter().for_each(|block| places[block] = None);
    }

    fn enter(&mut self, scope: ScopeId, block: Block) {
        let progress = &mut self.scopes[scope];
        if progress.block.replace(block) != Some(block) && !progress.permanent.is_empty() {
            let entry =
                self.entry_of.get(&(scope, block)).map(|&start| &self.entries[start..][..progress.permanent.len()]);
            progress.current.clear();
            progress.current.extend(entry.unwrap_or(&progress.permanent));
        }
    }

    /// `chain` is scratch space.
    fn state(&mut self, innermost: ScopeId, block: Block, chain: &mut Vec<ScopeId>) -> Option<StateId> {
        chain.extend(std::iter::successors(Some(innermost), |&scope| self.debug.scopes[scope].parent));
        let mut parent = None;
        while let Some(scope) = chain.pop() {
            self.enter(scope, block);
            let (progress, debug) = (&mut self.scopes[scope], &mut *self.debug);
            let same = progress.latest.filter(|&latest| debug.bindings_of(latest) == progress.current);
            if same.is_none_or(|same| debug.states[same].parent != parent) {
                let bindings = same.map_or(debug.bindings.len() as u32, |same| debug.states[same].bindings);
                debug.bindings.extend(progress.current.iter().take_while(|_| same.is_none()));
                progress.latest = Some(debug.states.push(State { scope, parent, bindings }));
            }
            parent = progress.latest;
        }
        parent
    }

    pub fn give_origins(mut self, opening: Position) {
        let root = ScopeId::new(0);
        self.debug.bindings.extend(&self.scopes[root].permanent);
        let blank = self.debug.states.push(State { scope: root, parent: None, bindings: 0 });
        for line in [opening.line, 0] {
            self.debug.origins.push((Position { line, ..opening }, blank));
        }
        let (mut assignments, mut chain) = (self.assignments.iter().peekable(), Vec::new());
        let mut latest: Option<(Block, ScopeId, StateId)> = None;
        let mut is_first = true;
        for (step, number) in self.steps.iter().zip(0..) {
            while let Some(assignment) = assignments.next_if(|assignment| assignment.step == number) {
                if !assignment.is_permanent {
                    self.enter(assignment.scope, step.block);
                    let (variables, has_fragments) = variables_of(self.debug, assignment.scope);
                    assign(variables, &mut self.scopes[assignment.scope].current, assignment, has_fragments);
                    latest = None;
                }
            }
            let Some((position, scope)) = step.place else { continue };
            if std::mem::take(&mut is_first) && step.block == Block::ENTRY {
                self.debug.origins[Origin::ENTRY].1 = self.state(root, step.block, &mut chain).unwrap_or(blank);
            }
            let known = latest.filter(|known| (known.0, known.1) == (step.block, scope)).map(|known| known.2);
            let state = known.or_else(|| self.state(scope, step.block, &mut chain)).unwrap_or(blank);
            latest = Some((step.block, scope, state));
            let same = self
                .debug
                .origins
                .last()
                .filter(|last| *last.1 == (position, state) && last.0 > Origin::NOWHERE)
                .map(|last| last.0);
            let origin = same.unwrap_or_else(|| self.debug.origins.push((position, state)));
            step.values.clone().for_each(|value| self.debug.origin_of[Value::from_u32(value)] = origin.into());
        }
    }
}
