//! Vectorises counted loops, or else unrolls the small ones.

use crate::alias::Aliasing;
use crate::builder::Builder;
use crate::copy::{can_duplicate, duplicate};
use crate::counted_loop::{CountedLoop, Entry, FastPath, Stage, value_at};
use crate::induction::SimpleLoop;
use crate::loop_shape::LoopNest;
use crate::{Context, ssa, vectorise};
use hashbrown::HashMap;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Function, Value};

const MOST_BLOCKS: usize = 10;
const LARGEST_BODY: usize = 160;
/// The sizes up to which a loop is unrolled four times and twice, and the size that it may have if unrolled wholly.
const TINY_BODY: usize = 5;
const SMALL_BODY: usize = 7;
const LARGEST_WHOLE: u64 = 250;

pub fn run(function: &mut Function, context: &mut Context) -> bool {
    let Some(nest) = (!crate::is_for_size(function)).then(|| LoopNest::new(function)).flatten() else { return false };
    let is_candidate = |shape: &SimpleLoop| {
        let is_simple = |&value: &Value| {
            let opcode = function[value].opcode;
            can_duplicate(function, value) && (opcode.is_pure() || matches!(opcode, Phi | Load | Store | Branch | Jump))
        };
        let instructions = || shape.blocks().iter().flat_map(|&block| &function[block].instructions);
        shape.blocks().len() <= MOST_BLOCKS
            && nest.frequencies.block(shape.header) >= 0.05
            && nest.frequencies.block(shape.header) >= 3.0 * nest.frequencies.block(shape.preheader)
            && instructions().count() <= LARGEST_BODY
            && instructions().all(is_simple)
    };
    let shapes = nest.loops.all.keys().filter_map(|id| SimpleLoop::new(function, &nest, id));
    let shapes: Vec<SimpleLoop> = shapes.filter(is_candidate).collect();
    if shapes.is_empty() {
        return false;
    }
    let (escapes, aliasing) = (nest.escaping_values(function), Aliasing::new(function, context.surroundings));
    let (mut copies, mut changed) = (Vec::new(), false);
    for shape in shapes {
        let Some(counted) = CountedLoop::new(function, shape, &escapes) else { continue };
        if let Some(vectorising) = vectorise::plan(function, &counted, &aliasing, &context.costs) {
            vectorising.write(function).finish(&mut copies);
        } else if let Some(width) = width(function, &counted) {
            let mut path = FastPath::new(function, &counted, width, false);
            path.add_stage(width, |function, entry| unrolled(function, &counted, width, entry));
            path.finish(&mut copies);
        } else {
            continue;
        }
        changed = true;
    }
    if changed {
        function.sweep();
        copies.iter_mut().for_each(|copy| copy.2 = function.resolve(copy.2));
        ssa::repair(function, &mut copies);
    }
    changed
}

/// How many rounds to run at a time, if that pays.
fn width(function: &mut Function, counted: &CountedLoop) -> Option<u32> {
    let shape = counted.shape;
    (shape.blocks().len() == 1).then_some(())?;
    // Counting is not repeated.
    let is_work = |&&value: &&Value| {
        !matches!(function[value].opcode, Branch | ZeroExtend | Truncate)
            && shape.progression(function, value).is_none()
    };
    let size = counted.body.iter().filter(is_work).count() - 1;
    match counted.known_rounds(function) {
        Some(rounds @ 1..=32) if rounds * size as u64 <= LARGEST_WHOLE => Some(rounds as u32),
        Some(..8) => None,
        _ if shape.nest.frequencies.block(shape.header) < 4.0 => None,
        _ if size <= TINY_BODY => Some(4),
        _ => (size <= SMALL_BODY).then_some(2),
    }
}

fn unrolled(function: &mut Function, counted: &CountedLoop, width: u32, entry: Entry) -> Stage {
    let (mut builder, mut stage) = (Builder::new(function), Stage::default());
    let body = &counted.body[..counted.body.len() - 1];
    let placeholders: Vec<Value> = entry.carried.iter().map(|&value| builder.placeholder(builder.ty(value))).collect();
    builder.code.clear();
    // Each counter stays one, which keeps the promises of its arithmetic.
    let mut phis: Vec<(Value, Value, Value)> = Vec::new();
    for (phi, progression) in &counted.counters {
        let ty = builder.ty(*phi);
        let initial = value_at(&mut builder, progression, ty, entry.first);
        phis.push((*phi, Builder::new(builder.function).placeholder(ty), initial));
    }
    phis.extend(
        counted.carried.iter().zip(placeholders).zip(entry.carried).map(|((&phi, own), &initial)| (phi, own, initial)),
    );
    stage.setup = builder.code;

    let mut current: Vec<Value> = phis.iter().map(|phi| phi.1).collect();
    let mut copies: HashMap<Value, Value> = HashMap::new();
    let copy_of = |copies: &HashMap<Value, Value>, value: Value| copies.get(&value).copied().unwrap_or(value);
    for _ in 0..width {
        copies.extend(phis.iter().map(|phi| phi.0).zip(current));
        for &value in body {
            let copy = duplicate(function, value, |operand| copy_of(&copies, operand));
            let copy = function.create(copy);
            function.set_origin(copy, function.origin(value));
            stage.body.push(copy);
            copies.insert(value, copy);
        }
        current = phis.iter().map(|phi| copy_of(&copies, counted.shape.next(function, phi.0))).collect();
    }
    stage.phis = phis.iter().zip(current).map(|(&(_, own, initial), next)| [own, initial, next]).collect();
    stage.outputs = counted.outputs.iter().map(|&value| copy_of(&copies, value)).collect();
    stage
}
