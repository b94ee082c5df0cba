//! What a coroutine keeps in its frame, and where.

use super::{Cuts, address, constant};
use crate::alias::{object_of, strip_offsets};
use anyhow::{Result, ensure};
use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use thinweld_ir::CoroutineStep::*;
use thinweld_ir::analysis::{Dominators, FlowGraph};
use thinweld_ir::{Block, Function, Instruction, Opcode, Slot, SymbolId, Type, Value, promise_offset};

pub struct KeptValue {
    pub value: Value,
    pub home: Block,
    pub offset: u64,
}

pub struct Frame {
    pub values: Vec<KeptValue>,
    /// Per suspension, indices into `values`.
    pub needed_after: Vec<Vec<usize>>,
    /// Of the number of the suspension at which the coroutine waits.
    pub index_offset: u64,
    slots: SecondaryMap<Slot, Option<u64>>,
    size: u64,
    alignment: u64,
}

/// The blocks that control reaches from `starts` without going on from one at which it `stops`.
fn reach(
    function: &Function,
    starts: impl Iterator<Item = Block>,
    stops: impl Fn(Block) -> bool,
) -> SecondaryMap<Block, bool> {
    let (mut is_reached, mut pending) = (SecondaryMap::new(), Vec::from_iter(starts));
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_reached[block], true) && !stops(block) {
            pending.extend(function[block].successors.iter().map(|edge| edge.target));
        }
    }
    is_reached
}

/// Each operand of each instruction, with its user and the block at whose end or in which it is needed.
fn uses(function: &Function) -> impl Iterator<Item = (Value, Value, Block)> {
    let placed =
        function.blocks.iter().flat_map(|(block, data)| data.instructions.iter().map(move |&user| (block, user)));
    placed.flat_map(move |(block, user)| {
        let place =
            move |index| if function[user].opcode == Opcode::Phi { function.phi_blocks(user)[index] } else { block };
        function.operands(user).iter().enumerate().map(move |(index, &operand)| (operand, user, place(index)))
    })
}

impl Frame {
    pub(super) fn plan(function: &Function, cuts: &Cuts) -> Frame {
        let (values, needed_after) = live_values(function, cuts);
        let mut frame =
            Frame { values, needed_after, index_offset: 0, slots: SecondaryMap::new(), size: 16, alignment: 8 };
        let marked = |step| {
            let markers = function.instructions().filter(move |&value| function[value].coroutine_step() == Some(step));
            markers.filter_map(|marker| function.as_slot(function[marker].slots[0]))
        };
        let promise = marked(Promise).next();
        let mut is_moved = slots_to_move(function, cuts, &frame.values);
        marked(OutsideFrame).chain(promise).for_each(|slot| is_moved[slot] = false);
        if let Some(promise) = promise {
            frame.size = promise_offset(function.slots[promise].alignment_log2);
        }
        for slot in promise.into_iter().chain(function.slots.keys().filter(|&slot| is_moved[slot])) {
            frame.slots[slot] =
                Some(frame.place(function.slots[slot].size.max(1), 1 << function.slots[slot].alignment_log2));
        }
        for index in 0..frame.values.len() {
            let size = u64::from(function[frame.values[index].value].ty.bytes().next_power_of_two());
            frame.values[index].offset = frame.place(size, size.min(16));
        }
        frame.index_offset = frame.place(4, 4);
        frame.size = frame.size.next_multiple_of(frame.alignment);
        frame
    }

    fn place(&mut self, size: u64, alignment: u64) -> u64 {
        let offset = self.size.next_multiple_of(alignment);
        (self.size, self.alignment) = (offset.saturating_add(size).min(1 << 62), self.alignment.max(alignment));
        offset
    }

    /// Makes the code that follows the frame's beginning keep it up to date.
    pub(super) fn move_in(&self, function: &mut Function, cuts: &Cuts, symbols: [SymbolId; 2]) -> Result<()> {
        let kept: HashMap<Value, u64> = self.values.iter().map(|kept| (kept.value, kept.offset)).collect();
        let mut at_start = SecondaryMap::<Block, Vec<Value>>::new();
        for kept in self.values.iter().filter(|kept| function[kept.value].opcode == Opcode::Invoke).collect::<Vec<_>>()
        {
            at_start[function.split_edge(kept.home, function[kept.home].successors[0].target)].push(kept.value);
        }
        let graph = FlowGraph::new(function);
        let dominators = Dominators::new(&graph);
        let has_frame = |block: Block| dominators.dominates(cuts.begin.block, block);
        let mut saves = HashMap::new();
        for (suspension, index) in cuts.suspensions.iter().zip(0..) {
            let save =
                Some(function[suspension.step].slots[0]).filter(|&save| function[save].coroutine_step() == Some(Save));
            let is_final = function[suspension.step].coroutine_step() == Some(FinalSuspend);
            let save = save.unwrap_or_else(|| {
                let save = Instruction { detail: Save as u16, ..function[suspension.step] };
                let save = function.create(save);
                let instructions = &mut function[suspension.before].instructions;
                instructions.insert(instructions.len() - 1, save);
                save
            });
            ensure!(
                saves.insert(save, (index, is_final)).is_none(),
                "two suspensions with one start are not supported"
            );
        }
        let last = saves.values().filter(|save| save.1).map(|save| save.0).min();

        let mut early = SecondaryMap::<Value, bool>::new();
        let mut is_used_early = SecondaryMap::<Slot, bool>::new();
        for &value in
            graph.order.iter().filter(|&&block| !has_frame(block)).flat_map(|&block| &function[block].instructions)
        {
            early[value] = true;
            if !matches!(
                function[value].opcode,
                Opcode::Coroutine | Opcode::LifetimeStart | Opcode::LifetimeEnd | Opcode::PointerAdd
            ) {
                let slots = function
                    .operands(value)
                    .iter()
                    .filter_map(|&operand| function.as_slot(object_of(function, operand)));
                slots.for_each(|slot| is_used_early[slot] = true);
            }
        }
        let mut writer = Writer { function, frame: self, pointer: cuts.begin.step, block: Block::ENTRY, early };
        for &block in &graph.order {
            writer.block = block;
            let mut waiting = if has_frame(block) { std::mem::take(&mut at_start[block]) } else { Vec::new() };
            for value in std::mem::take(&mut writer.function[block].instructions) {
                let instruction = writer.function[value];
                if !matches!(instruction.opcode, Opcode::Phi | Opcode::LandingPad) {
                    waiting.drain(..).try_for_each(|value| writer.keep(value, kept[&value]))?;
                }
                let names_moved_slot =
                    || writer.function.as_slot(instruction.slots[0]).is_some_and(|slot| self.slots[slot].is_some());
                match instruction.coroutine_step() {
                    Some(Size) => constant(writer.function, value, self.size),
                    Some(Alignment) => constant(writer.function, value, self.alignment),
                    Some(Save) => saves
                        .get(&value)
                        .into_iter()
                        .for_each(|&(index, is_final)| writer.wait_at(Some(index), is_final)),
                    Some(Unwind) if has_frame(block) => writer.wait_at(last, true),
                    _ if matches!(instruction.opcode, Opcode::LifetimeStart | Opcode::LifetimeEnd)
                        && names_moved_slot() =>
                    {
                        continue;
                    }
                    _ if has_frame(block) && instruction.opcode != Opcode::Phi && value != cuts.begin.step => {
                        for index in 0..writer.function.operands(value).len() {
                            writer.function.operands_mut(value)[index] =
                                writer.redirect(writer.function.operands(value)[index])?;
                        }
                    }
                    _ => {}
                }
                if instruction.opcode.is_terminator() && has_frame(block) {
                    writer.redirect_phi_inputs()?;
                }
                writer.function[block].instructions.push(value);
                if value == cuts.begin.step {
                    writer.fill(symbols, &is_used_early);
                    waiting.extend(self.values.iter().filter(|kept| !has_frame(kept.home)).map(|kept| kept.value));
                } else if kept.contains_key(&value) && has_frame(block) && instruction.opcode != Opcode::Invoke {
                    waiting.push(value);
                }
            }
        }
        for (slot, offset) in self.slots.iter().filter_map(|(slot, offset)| Some((slot, (*offset)?))) {
            let address = writer.function.slot_address(slot);
            writer.function.move_variables(address, Some((cuts.begin.step, offset)));
        }
        writer.function.sweep();
        Ok(())
    }
}

struct Writer<'a> {
    function: &'a mut Function,
    frame: &'a Frame,
    pointer: Value,
    block: Block,
    /// The instructions that run where there is no frame.
    early: SecondaryMap<Value, bool>,
}

impl Writer<'_> {
    fn store(&mut self, value: Value, offset: u64) {
        let address = address(self.function, self.block, self.pointer, offset);
        self.function.append(self.block, Instruction::new(Opcode::Store, Type::VOID, &[address, value]));
    }

    fn keep(&mut self, value: Value, offset: u64) -> Result<()> {
        self.redirect(value).map(|value| self.store(value, offset))
    }

    fn wait_at(&mut self, index: Option<u64>, is_done: bool) {
        for (ty, bits, offset) in
            [(Type::POINTER, is_done.then_some(0), 0), (Type::I32, index, self.frame.index_offset)]
        {
            if let Some(constant) = bits.map(|bits| self.function.constant(ty, bits)) {
                self.store(constant, offset);
            }
        }
    }

    /// Writes the frame's two functions, and the slots that were used before it existed.
    fn fill(&mut self, symbols: [SymbolId; 2], is_used_early: &SecondaryMap<Slot, bool>) {
        for (symbol, offset) in symbols.into_iter().zip([0, 8]) {
            let address = self.function.symbol_address(symbol, 0);
            self.store(address, offset);
        }
        for slot in self.function.slots.keys().filter(|&slot| is_used_early[slot]) {
            if let Some(offset) = self.frame.slots[slot] {
                let operands = [
                    address(self.function, self.block, self.pointer, offset),
                    self.function.slot_address(slot),
                    self.function.constant(Type::I64, self.function.slots[slot].size),
                ];
                self.function.append(self.block, Instruction::new(Opcode::MemoryCopy, Type::VOID, &operands));
            }
        }
    }

    /// For a pointer into a slot that has moved, the one into the frame.
    fn redirect(&mut self, pointer: Value) -> Result<Value> {
        let moved = |pointer: Value| self.frame.slots[self.function.as_slot(pointer)?];
        if !self.early[pointer] && self.function[pointer].opcode != Opcode::StackSlot {
            return Ok(pointer);
        }
        let (base, offset) = strip_offsets(self.function, pointer);
        let Some(start) = moved(base) else {
            ensure!(
                moved(object_of(self.function, base)).is_none(),
                "an address computed before a coroutine's frame is not supported"
            );
            return Ok(pointer);
        };
        Ok(address(self.function, self.block, self.pointer, start.wrapping_add_signed(offset)))
    }

    fn redirect_phi_inputs(&mut self) -> Result<()> {
        let targets = self.function[self.block].successors.iter().map(|edge| edge.target);
        for phi in targets.flat_map(|target| self.function.phis(target)).collect::<Vec<_>>() {
            if let Some(index) = self.function.phi_blocks(phi).iter().position(|&from| from == self.block) {
                self.function.operands_mut(phi)[index] = self.redirect(self.function.operands(phi)[index])?;
            }
        }
        Ok(())
    }
}

/// The values that are live across a suspension, and those that are for each.
fn live_values(function: &Function, cuts: &Cuts) -> (Vec<KeptValue>, Vec<Vec<usize>>) {
    let graph = FlowGraph::new(function);
    let mut homes = SecondaryMap::with_default(Block::ENTRY);
    function.blocks.iter().for_each(|(block, data)| data.instructions.iter().for_each(|&value| homes[value] = block));
    let mut suspension_at = SecondaryMap::<Block, Option<usize>>::new();
    cuts.suspensions.iter().enumerate().for_each(|(index, cut)| suspension_at[cut.block] = Some(index));
    let is_computed = |value: Value| match function[value].opcode {
        // Each run knows what a step gives.
        Opcode::Coroutine => matches!(function[value].coroutine_step(), Some(Suspend | FinalSuspend)),
        opcode => !opcode.is_floating() || opcode == Opcode::Parameter,
    };
    let distant = uses(function).filter(|&(value, _, place)| is_computed(value) && place != homes[value]);
    let mut distant: Vec<(Value, Block)> = distant.map(|(value, _, place)| (value, place)).collect();
    distant.sort_unstable();

    let (mut values, mut needed_after) = (Vec::<KeptValue>::new(), vec![Vec::new(); cuts.suspensions.len()]);
    let mut visitor = SecondaryMap::<Block, Option<Value>>::new();
    for group in distant.chunk_by(|left, right| left.0 == right.0) {
        let (value, mut pending) = (group[0].0, Vec::from_iter(group.iter().map(|used| used.1)));
        while let Some(block) = pending.pop() {
            // Only the first run goes past an end, and it has its values at hand.
            if block == homes[value]
                || visitor[block].replace(value) == Some(value)
                || cuts.ends.iter().any(|end| end.block == block)
            {
                continue;
            }
            if let Some(suspension) = suspension_at[block] {
                if values.last().is_none_or(|last| last.value != value) {
                    values.push(KeptValue { value, home: homes[value], offset: 0 });
                }
                needed_after[suspension].push(values.len() - 1);
            }
            pending.extend(graph.predecessors(block));
        }
    }
    (values, needed_after)
}

/// Any other slot stays on the stack, and must, since it may be used when another thread has destroyed the frame.
fn slots_to_move(function: &Function, cuts: &Cuts, values: &[KeptValue]) -> SecondaryMap<Slot, bool> {
    let after_end = reach(function, cuts.ends.iter().map(|end| end.block), |_| false);
    let (mut is_moved, mut outlives_frame) = (SecondaryMap::<Slot, bool>::new(), SecondaryMap::<Slot, bool>::new());
    let mut starts = SecondaryMap::<Slot, Vec<Block>>::new();
    for (operand, user, place) in uses(function) {
        let Some(slot) = function.as_slot(object_of(function, operand)) else { continue };
        match function[user].opcode {
            Opcode::LifetimeStart => starts[slot].push(place),
            Opcode::LifetimeEnd => {}
            _ => (is_moved[slot], outlives_frame[slot]) = (true, outlives_frame[slot] || after_end[place]),
        }
    }
    for (slot, starts) in starts.iter().filter(|(_, starts)| !starts.is_empty()) {
        let names = |value: Value| {
            matches!(function[value].opcode, Opcode::LifetimeStart | Opcode::LifetimeEnd)
                && function.as_slot(function[value].slots[0]) == Some(slot)
        };
        let ends_in = |block: Block| {
            function[block]
                .instructions
                .iter()
                .rfind(|&&value| names(value))
                .is_some_and(|&last| function[last].opcode == Opcode::LifetimeEnd)
        };
        let (alive, begun) =
            (reach(function, starts.iter().copied(), ends_in), reach(function, starts.iter().copied(), |_| false));
        // A slot that starts again has the same address, which may have been noted the first time.
        let later =
            reach(function, cuts.suspensions.iter().map(|cut| cut.block).filter(|&block| begun[block]), |_| false);
        is_moved[slot] &=
            cuts.suspensions.iter().any(|cut| alive[cut.block]) || starts.iter().any(|&start| later[start]);
    }
    // An address may also be computed outside the slot's lifetime.
    let (mut is_seen, mut pending) =
        (SecondaryMap::<Value, bool>::new(), Vec::from_iter(values.iter().map(|kept| kept.value)));
    while let Some(value) = pending.pop() {
        if let Some(slot) = function.as_slot(value) {
            is_moved[slot] = true;
        } else if !std::mem::replace(&mut is_seen[value], true)
            && (function[value].opcode.is_pure() || function[value].opcode == Opcode::Phi)
        {
            pending.extend(function.operands(value));
        }
    }
    outlives_frame.iter().for_each(|(slot, &outlives)| is_moved[slot] &= !outlives);
    is_moved
}
