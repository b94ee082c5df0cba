//! Finds the runs of pieces whose outlining saves most.
//!
//! Positions are sorted by what follows them, one letter at a time, so that the occurrences of a run lie side by side.
//! Runs are then taken greedily. What one saves only falls as others are taken, so it is recomputed on reaching the top.

use super::Mobility;
use std::collections::BinaryHeap;

const LONGEST: u32 = 48;

#[derive(Clone, Copy)]
pub struct Letter {
    /// Equal for equal pieces.
    pub number: u32,
    pub bytes: u32,
    pub mobility: Mobility,
    pub is_entered: bool,
}

pub struct Repeat {
    pub starts: Vec<u32>,
    pub length: u32,
}

/// A range of the sorted positions, at which the same letters start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    length: u32,
    first: u32,
    end: u32,
    bytes: u32,
    must_exit: bool,
}

pub fn choose(text: &[Letter], call_bytes: u32, return_bytes: u32) -> Vec<Repeat> {
    let mut positions: Vec<u32> = (0..text.len() as u32).collect();
    let saving = |run: &Run, last: Mobility, count: usize| {
        let own = run.bytes + if last == Mobility::Plain { return_bytes } else { 0 };
        count as i64 * (i64::from(run.bytes) - i64::from(call_bytes)) - i64::from(own)
    };
    let mut queue = BinaryHeap::new();
    let mut pending = vec![Run { length: 0, first: 0, end: text.len() as u32, bytes: 0, must_exit: false }];
    while let Some(run) = pending.pop() {
        let next = |&start: &u32| {
            let letter = text.get((start + run.length) as usize);
            letter.filter(|letter| letter.mobility != Mobility::Fixed && (run.length == 0 || !letter.is_entered))
        };
        let number = |start: &u32| next(start).map(|letter| letter.number);
        let own = &mut positions[run.first as usize..run.end as usize];
        own.sort_by_cached_key(number);
        let mut end = run.first;
        for group in own.chunk_by(|left, right| number(left) == number(right)) {
            end += group.len() as u32;
            let Some(letter) = next(&group[0]).filter(|_| group.len() > 1) else { continue };
            let must_exit = run.must_exit || letter.mobility == Mobility::Closing;
            let longer = Run {
                length: run.length + 1,
                first: end - group.len() as u32,
                end,
                bytes: run.bytes + letter.bytes,
                must_exit,
            };
            let saved = saving(&longer, letter.mobility, group.len());
            queue.extend((saved > 0 && (!must_exit || letter.mobility == Mobility::Exit)).then_some((saved, longer)));
            let goes_on = matches!(letter.mobility, Mobility::Plain | Mobility::Closing) && longer.length < LONGEST;
            pending.extend(goes_on.then_some(longer));
        }
    }

    let (mut is_taken, mut chosen) = (vec![false; text.len()], Vec::new());
    while let Some((expected, run)) = queue.pop() {
        let span = |start: u32| start as usize..(start + run.length) as usize;
        let mut starts = positions[run.first as usize..run.end as usize].to_vec();
        let last = text[span(starts[0]).end - 1].mobility;
        starts.retain(|&start| !is_taken[span(start)].contains(&true));
        starts.sort_unstable();
        starts.dedup_by(|next, kept| *next < *kept + run.length);
        match saving(&run, last, starts.len()) {
            ..=0 => {}
            saved if saved < expected => queue.push((saved, run)),
            _ => {
                starts.iter().for_each(|&start| is_taken[span(start)].fill(true));
                chosen.push(Repeat { starts, length: run.length });
            }
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A capital is entered, `!` is fixed and `.` exits.
    fn repeats(text: &str) -> Vec<(Vec<u32>, u32)> {
        let letter = |letter: char| Letter {
            number: letter.to_ascii_lowercase().into(),
            bytes: 4,
            mobility: match letter {
                '!' => Mobility::Fixed,
                '.' => Mobility::Exit,
                _ => Mobility::Plain,
            },
            is_entered: letter.is_uppercase(),
        };
        let chosen = choose(&text.chars().map(letter).collect::<Vec<_>>(), 4, 4);
        chosen.into_iter().map(|repeat| (repeat.starts, repeat.length)).collect()
    }

    #[test]
    fn a_run_must_pay_for_its_calls_and_its_return() {
        assert_eq!(repeats("abc!abc"), []);
        assert_eq!(repeats("abcd!abcd"), [(vec![0, 5], 4)]);
        assert_eq!(repeats("ab.ab."), [(vec![0, 3], 3)]);
    }

    #[test]
    fn a_run_is_entered_only_at_its_start_and_never_overlaps() {
        assert_eq!(repeats("Abcd!abCd!abcd"), [(vec![0, 10], 4)]);
        assert_eq!(repeats("aaaaaaaaa"), [(vec![0, 3, 6], 3)]);
    }
}
