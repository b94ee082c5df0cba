//! Writes a function again with calls in place of its outlined code, and moves all that refers to offsets in it.

use super::{Linkage, Mobility, Seams};
use crate::CompiledFunction;
use crate::buffer::{Buffer, Distance, Jump, Label};
use crate::debug::Moved;
use std::ops::Range;
use thinweld_ir::SymbolId;

#[derive(Clone)]
pub struct Cut {
    pub code: Range<u32>,
    pub symbol: SymbolId,
    pub ending: Mobility,
}

enum Change<'a> {
    Cut(&'a Cut),
    Jump(u32, u32),
    Distance(&'a Distance<u32, u32>),
    /// What follows is a table, and must stay aligned.
    Align(u32),
}

pub fn rebuild<L: Linkage>(function: &mut CompiledFunction, seams: Seams, cuts: Vec<Cut>) {
    let (links, size) = (&seams.links, function.code.bytes.len() as u32);
    let mut changes: Vec<(Range<u32>, Change)> = cuts.iter().map(|cut| (cut.code.clone(), Change::Cut(cut))).collect();
    changes.extend(links.padding.iter().map(|(code, alignment)| (code.clone(), Change::Align(*alignment))));
    changes.extend(links.jumps.iter().map(|(code, kind, target)| (code.clone(), Change::Jump(*kind, *target))));
    changes.extend(links.distances.iter().map(|field| (field.at..field.at + field.bytes, Change::Distance(field))));
    changes.sort_by_key(|change| (change.0.start, change.0.end));

    // A label for each old offset, which is simple, and these functions are meant to be small.
    let mut buffer = Buffer::<L::Jump>::new(size as usize + 1, size as usize / 4);
    let mut relocations = function.code.relocations.iter().peekable();
    let mut copy = |buffer: &mut Buffer<L::Jump>, code: Range<u32>| {
        for offset in code.clone() {
            buffer.bind(Label(offset));
            while let Some(relocation) = relocations.next_if(|relocation| relocation.offset <= offset) {
                if relocation.offset == offset {
                    buffer.relocate(*relocation);
                }
            }
            buffer.raw(&[function.code.bytes[offset as usize]]);
        }
        buffer.bind(Label(code.end));
    };
    let mut position = 0;
    for (code, change) in &changes {
        copy(&mut buffer, position..code.start);
        code.clone().for_each(|offset| buffer.bind(Label(offset)));
        match *change {
            Change::Cut(cut) => L::go_to(&mut buffer, cut.symbol, cut.ending != Mobility::Exit),
            Change::Jump(kind, target) => buffer.jump(L::Jump::from_bits(kind), Label(target)),
            Change::Distance(&Distance { to, from, bytes, shift, .. }) => {
                buffer.distance(Label(to), from.map(Label), bytes, shift)
            }
            Change::Align(alignment) => buffer.align(alignment, alignment),
        }
        position = code.end;
    }
    copy(&mut buffer, position..size);
    let finished = buffer.finish().expect("distances only shrink");

    let offsets = &finished.labels;
    let moved = |offset: u32| offsets[offset as usize];
    (function.code.bytes, function.code.relocations) = (finished.code.bytes, finished.code.relocations);
    function.labels.iter_mut().for_each(|label| label.1 = moved(label.1));
    if let Some((table, (_, bytes))) = seams.exceptions.zip(function.exceptions.as_mut()) {
        *bytes = table.move_code(bytes, moved);
    }
    if let Some(description) = &mut function.debug {
        let mut inside = vec![None; size as usize + 1];
        cuts.iter().for_each(|cut| inside[cut.code.start as usize + 1..cut.code.end as usize].fill(Some(cut)));
        // One instruction now stands for many. It takes after the first, unless a callee will return behind the last.
        description.move_code(moved(size), |offset| match inside[offset as usize] {
            Some(cut) if cut.ending == Mobility::Call => Moved { code: moved(offset), variables: moved(offset) + 1 },
            Some(cut) => Moved { code: moved(cut.code.end), variables: moved(cut.code.end) },
            None => Moved { code: moved(offset), variables: moved(offset) },
        });
    }
}
