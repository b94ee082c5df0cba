//! Moves code that a module's smallest-possible functions repeat into functions of its own.
//!
//! It works on finished code, which emission has cut into pieces. A run of pieces is called if it leaves the stack
//! alone. If it ends in a call, the new function ends in a jump, so the callee returns straight to the original and
//! unwinding never sees the new one. If it ends the function, it is jumped to.

mod rebuild;
mod repeats;

use crate::buffer::{Buffer, Jump, Links};
use crate::{CompiledFunction, Fragment, Relocation, RelocationTarget, exceptions};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::ops::Range;
use thinweld_ir::SymbolId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Mobility {
    /// It stays where it is.
    Fixed,
    Plain,
    /// A call of a symbol, and nothing else.
    Call,
    /// It can move only together with the function's exit.
    Closing,
    /// A return or a tail call.
    Exit,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub code: Range<u32>,
    pub mobility: Mobility,
    /// Something jumps to its start.
    pub is_entered: bool,
}

/// What it takes to cut a finished function up and put it together again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seams {
    /// In order, without gaps from the start. Tables may follow.
    pub pieces: Vec<Piece>,
    pub links: Links,
    pub exceptions: Option<exceptions::Table>,
}

impl Seams {
    /// `starts` are in order, each with whether a block starts there. The last is the end of the code.
    pub(crate) fn new(
        starts: impl Iterator<Item = (u32, Mobility, bool)>,
        links: Links,
        exceptions: Option<exceptions::Table>,
    ) -> Seams {
        let (mut pieces, mut jumps) = (Vec::new(), links.jumps.iter().map(|jump| jump.0.start).peekable());
        let mut current = Piece { code: 0..0, mobility: Mobility::Fixed, is_entered: true };
        for (start, mobility, is_entered) in starts {
            if start > current.code.start {
                while jumps.next_if(|&jump| jump < start).is_some() {
                    current.mobility = Mobility::Fixed;
                }
                pieces.push(Piece { code: current.code.start..start, ..current });
                current.is_entered = false;
            }
            current = Piece { code: start..start, mobility, is_entered: is_entered || current.is_entered };
        }
        Seams { pieces, links, exceptions }
    }
}

/// What outlining needs of a target.
pub trait Linkage {
    type Jump: Jump;
    /// The bytes of a call, or of a jump to a function.
    const CALL_BYTES: u32;
    const RETURN: &[u8];
    /// Of a function that makes no frame.
    const UNWIND_ENCODING: u32;
    const ALIGNMENT_LOG2: u8;

    fn go_to(buffer: &mut Buffer<Self::Jump>, symbol: SymbolId, is_call: bool);
    fn turn_call_into_jump(call: &mut [u8]);
}

/// The relocations of a piece, with offsets from its start and literals by their contents.
type Needs<'a> = SmallVec<[(Relocation, &'a [u8]); 2]>;

fn needs<'a>(function: &'a CompiledFunction, code: &Range<u32>) -> Needs<'a> {
    let all = &function.code.relocations;
    let own = all[all.partition_point(|relocation| relocation.offset < code.start)..].iter();
    let need = |&relocation: &Relocation| {
        let relocation = Relocation { offset: relocation.offset - code.start, ..relocation };
        match relocation.target {
            RelocationTarget::Constant(index) => (
                Relocation { target: RelocationTarget::Constant(0), ..relocation },
                &function.constants[index as usize][..],
            ),
            _ => (relocation, &[][..]),
        }
    };
    own.take_while(|relocation| relocation.offset < code.end).map(need).collect()
}

/// Gives the new functions. `symbol` names one by its index.
pub fn outline<L: Linkage>(
    functions: &mut [&mut CompiledFunction],
    symbol: &dyn Fn(usize) -> SymbolId,
) -> Vec<CompiledFunction> {
    let (mut text, mut places, mut numbers) = (Vec::new(), Vec::new(), HashMap::new());
    for (index, function) in functions.iter().enumerate() {
        for piece in function.seams.iter().flat_map(|seams| &seams.pieces) {
            let bytes = &function.code.bytes[piece.code.start as usize..piece.code.end as usize];
            let next = numbers.len() as u32;
            let number = *numbers.entry((bytes, piece.mobility, needs(function, &piece.code))).or_insert(next);
            let (mobility, is_entered) = (piece.mobility, piece.is_entered);
            text.push(repeats::Letter { number, bytes: bytes.len() as u32, mobility, is_entered });
            places.push((index, piece.code.clone()));
        }
    }
    drop(numbers);

    let mut cuts: Vec<Vec<rebuild::Cut>> = vec![Vec::new(); functions.len()];
    let mut outlined = Vec::new();
    for repeat in repeats::choose(&text, L::CALL_BYTES, L::RETURN.len() as u32) {
        let place = |start: u32| {
            let (first, last) = (&places[start as usize], &places[(start + repeat.length - 1) as usize]);
            (first.0, first.1.start..last.1.end)
        };
        let (ending, symbol) = (text[(repeat.starts[0] + repeat.length - 1) as usize].mobility, symbol(outlined.len()));
        let (model, code) = place(repeat.starts[0]);
        outlined.push(extract::<L>(functions[model], code, ending));
        for (function, code) in repeat.starts.iter().copied().map(place) {
            cuts[function].push(rebuild::Cut { code, symbol, ending });
        }
    }
    for (function, cuts) in functions.iter_mut().zip(cuts) {
        if let Some(seams) = function.seams.take().filter(|_| !cuts.is_empty()) {
            rebuild::rebuild::<L>(function, seams, cuts);
        }
    }
    outlined
}

fn extract<L: Linkage>(model: &CompiledFunction, code: Range<u32>, ending: Mobility) -> CompiledFunction {
    let mut bytes = model.code.bytes[code.start as usize..code.end as usize].to_vec();
    match ending {
        Mobility::Plain => bytes.extend(L::RETURN),
        Mobility::Call => L::turn_call_into_jump(&mut bytes[code.len() - L::CALL_BYTES as usize..]),
        _ => {}
    }
    let mut constants = Vec::new();
    let relocate = |(mut relocation, literal): (Relocation, &[u8])| {
        if let RelocationTarget::Constant(index) = &mut relocation.target {
            *index = constants.len() as u32;
            constants.push(literal.to_vec());
        }
        relocation
    };
    let relocations = needs(model, &code).into_iter().map(relocate).collect();
    CompiledFunction {
        code: Fragment { bytes, relocations, names: Vec::new() },
        alignment_log2: L::ALIGNMENT_LOG2,
        constants,
        unwind_encoding: L::UNWIND_ENCODING,
        ..CompiledFunction::default()
    }
}
