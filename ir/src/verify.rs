//! Checks the rules that passes and code generators rely on. Blocks that the entry does not reach are ignored.

use crate::analysis::{Dominators, FlowGraph};
use crate::{
    AtomicOperation, Block, FloatPredicate, Function, Math, Opcode, Ordering, Overflow, Predicate, Type, TypeKind,
    Value,
};
use anyhow::{Context, Result, bail, ensure};
use cranelift_entity::EntityRef;

/// An error names the block, as the text form numbers it, and the instruction's place in it.
pub fn verify(function: &Function) -> Result<()> {
    for (block, data) in function.blocks.iter() {
        for edge in &data.successors {
            ensure!(function.blocks.is_valid(edge.target), "{block} leads to {}, which does not exist", edge.target);
        }
    }
    let graph = FlowGraph::new(function);
    ensure!(graph.predecessors(Block::ENTRY).is_empty(), "the entry block has a predecessor");
    let mut places = vec![None; function.values.len()];
    for &block in &graph.order {
        ensure!(!function[block].instructions.is_empty(), "{block} is reachable and empty");
        for (&value, position) in function[block].instructions.iter().zip(0..) {
            let place = places.get_mut(value.index()).with_context(|| format!("{block} holds an unknown value"))?;
            ensure!(place.replace((block, position)).is_none(), "{block}, instruction {position}: placed twice");
        }
    }
    let dominators = Dominators::new(&graph);
    let marks = vec![0; function.blocks.len()];
    let mut verifier = Verifier { function, graph: &graph, dominators, places, marks, mark: 0 };
    for &block in &graph.order {
        for (&value, position) in function[block].instructions.iter().zip(0..) {
            verifier
                .check(block, position, value)
                .with_context(|| format!("{block}, instruction {position} ({})", function[value].opcode.name()))?;
        }
    }
    Ok(())
}

struct Verifier<'a> {
    function: &'a Function,
    graph: &'a FlowGraph,
    dominators: Dominators,
    places: Vec<Option<(Block, u32)>>,
    /// Per block, the last phi check that expected it.
    marks: Vec<u32>,
    mark: u32,
}

impl Verifier<'_> {
    fn check(&mut self, block: Block, position: u32, value: Value) -> Result<()> {
        let function = self.function;
        let (instructions, opcode) = (&function[block].instructions, function[value].opcode);
        ensure!(
            opcode.is_terminator() == (position as usize + 1 == instructions.len()),
            "a block ends in a terminator and has no other"
        );
        if matches!(opcode, Opcode::Phi | Opcode::LandingPad) {
            let follows_phis = position == 0 || function[instructions[position as usize - 1]].opcode == Opcode::Phi;
            ensure!(follows_phis && block != Block::ENTRY, "only phis may come before it, and not in the entry block");
        }
        if opcode == Opcode::Phi {
            self.check_phi(block, value)?;
        } else {
            for (index, &operand) in function.operands(value).iter().enumerate() {
                self.check_use(operand, block, position).with_context(|| format!("operand {index}"))?;
                let may_be_assembly = index == 0 && opcode.is_call();
                ensure!(may_be_assembly || function[operand].opcode != Opcode::Assembly, "assembly is only a callee");
            }
            if !has_right_types(function, value) {
                let operands: Vec<Type> = function.operands(value).iter().map(|&used| function[used].ty).collect();
                bail!("it cannot take {operands:?} and give {}", function[value].ty);
            }
        }
        if opcode.is_terminator() { self.check_successors(block, value) } else { Ok(()) }
    }

    fn check_phi(&mut self, block: Block, phi: Value) -> Result<()> {
        let ty = self.function[phi].ty;
        ensure!(is_data(ty), "it cannot give {ty}");
        self.mark += 1;
        let predecessors = self.graph.predecessors(block);
        for predecessor in predecessors {
            self.marks[predecessor.index()] = self.mark;
        }
        let mut count = 0;
        for (source, input) in self.function.phi_inputs(phi) {
            ensure!(self.function.blocks.is_valid(source), "{source} does not exist");
            if !self.graph.is_reachable(source) {
                continue;
            }
            let is_expected = std::mem::take(&mut self.marks[source.index()]) == self.mark;
            ensure!(is_expected, "{source} is no predecessor, or is listed twice");
            count += 1;
            let is_result_of_edge = input == self.function.terminator(source)
                && self.function[source].successors.first().is_some_and(|edge| edge.target == block);
            if !is_result_of_edge {
                self.check_use(input, source, u32::MAX).with_context(|| format!("the input from {source}"))?;
            }
            ensure!(self.function[input].ty == ty, "the input from {source} is not {ty}");
        }
        ensure!(count == predecessors.len(), "{count} inputs for the predecessors {predecessors:?}");
        Ok(())
    }

    #[inline]
    fn check_use(&self, operand: Value, block: Block, position: u32) -> Result<()> {
        let opcode = self.function.values.get(operand).context("it does not exist")?.opcode;
        if opcode.is_floating() {
            return Ok(());
        }
        let Some((home, index)) = self.places[operand.index()] else {
            bail!("it is a `{}` in no reachable block", opcode.name());
        };
        let is_available = if opcode == Opcode::Invoke {
            self.function[home].successors.first().is_some_and(|edge| self.edge_dominates(home, edge.target, block))
        } else if home == block {
            index < position
        } else {
            self.dominators.dominates(home, block)
        };
        ensure!(is_available, "its definition ({home}, instruction {index}) does not dominate the use");
        Ok(())
    }

    fn edge_dominates(&self, from: Block, to: Block, block: Block) -> bool {
        let mut others = self.graph.predecessors(to).iter().filter(|&&other| other != from);
        self.dominators.dominates(to, block) && others.all(|&other| self.dominators.dominates(to, other))
    }

    fn check_successors(&mut self, block: Block, terminator: Value) -> Result<()> {
        let function = self.function;
        let (successors, opcode) = (&function[block].successors, function[terminator].opcode);
        let expected = match opcode {
            Opcode::Jump => 1,
            Opcode::Branch | Opcode::Invoke => 2,
            Opcode::Switch => {
                let mut cases = function.switch_cases(terminator).to_vec();
                cases.sort_unstable();
                ensure!(cases.windows(2).all(|pair| pair[0] != pair[1]), "two cases are equal");
                let mask = crate::integer::mask(function[function.operands(terminator)[0]].ty.bits());
                ensure!(cases.last().is_none_or(|&case| case <= mask), "a case is wider than the selector");
                cases.len() + 1
            }
            Opcode::IndirectJump => successors.len(),
            _ => 0,
        };
        ensure!(successors.len() == expected, "{} successors instead of {expected}", successors.len());
        for (index, edge) in successors.iter().enumerate() {
            let target = &function[edge.target];
            let instructions = &target.instructions;
            let first = instructions.partition_point(|&value| function[value].opcode == Opcode::Phi);
            let is_pad = instructions.get(first).is_some_and(|&value| function[value].opcode == Opcode::LandingPad);
            let unwinds = opcode == Opcode::Invoke && index == 1;
            ensure!(is_pad == unwinds, "unwind edges, and no others, lead to a landing pad ({})", edge.target);
            ensure!(opcode != Opcode::IndirectJump || target.label.is_some(), "{} has no label", edge.target);
        }
        Ok(())
    }
}

fn is_data(ty: Type) -> bool {
    !matches!(ty.kind(), TypeKind::Void | TypeKind::Tuple)
}

fn holds_integers(ty: Type) -> bool {
    ty.kind() == TypeKind::Integer
}

fn holds_floats(ty: Type) -> bool {
    ty.element().is_float()
}

/// The type of one result of an instruction that gives a tuple.
fn projected_type(function: &Function, tuple: Value, index: usize) -> Option<Type> {
    let operand = |index: usize| Some(function.values.get(function.operands(tuple)[index])?.ty);
    let pair = match function[tuple].opcode {
        Opcode::Call | Opcode::Invoke => return Some(function.call_site(tuple).signature.results.get(index)?.ty),
        Opcode::WithOverflow => [operand(0)?, operand(0)?.with_element(Type::I1)],
        Opcode::CompareExchange => [operand(1)?, Type::I1],
        Opcode::LandingPad => [Type::POINTER, Type::I32],
        _ => return None,
    };
    pair.get(index).copied()
}

fn has_right_types(function: &Function, value: Value) -> bool {
    use Opcode::*;
    let instruction = &function[value];
    let (ty, detail, operands) = (instruction.ty, instruction.detail as usize, function.operands(value));
    let operand = |index: usize| operands.get(index).map_or(Type::VOID, |&operand| function[operand].ty);
    let (first, second, third) = (operand(0), operand(1), operand(2));
    let all_alike = || operands.iter().all(|&operand| function[operand].ty == ty);
    let converts =
        |from: fn(Type) -> bool, to: fn(Type) -> bool| from(first) && to(ty) && first.with_element(ty.element()) == ty;
    let has_access = || detail >> 6 & 7 < Ordering::ALL.len() && detail >> 9 < AtomicOperation::ALL.len();
    let has_tag = || instruction.payload(2) as usize <= function.alias_tags.len();
    let matches = |values: &[Value], parameters: &[crate::Parameter]| {
        values.iter().map(|&value| function[value].ty).eq(parameters.iter().map(|parameter| parameter.ty))
    };
    let (pointer, void) = (Type::POINTER, Type::VOID);
    match instruction.opcode {
        Parameter | Constant | WideConstant | Undefined | Symbol | BlockAddress | Literal | StackSlot | Assembly
        | Forward | Removed | Phi => false,
        Add
        | Subtract
        | Multiply
        | And
        | Or
        | Xor
        | ShiftLeft
        | ShiftRightLogical
        | ShiftRightArithmetic
        | DivideUnsigned
        | DivideSigned
        | RemainderUnsigned
        | RemainderSigned
        | MinimumSigned
        | MaximumSigned
        | MinimumUnsigned
        | MaximumUnsigned
        | AddSaturatingSigned
        | AddSaturatingUnsigned
        | SubtractSaturatingSigned
        | SubtractSaturatingUnsigned
        | MultiplyHighUnsigned
        | MultiplyHighSigned
        | Absolute
        | CountLeadingZeros
        | CountTrailingZeros
        | CountOnes
        | ByteSwap
        | BitReverse
        | FunnelShiftLeft
        | FunnelShiftRight => holds_integers(ty) && all_alike(),
        FloatAdd | FloatSubtract | FloatMultiply | FloatDivide | FloatNegate | MultiplyAdd | FusedMultiplyAdd => {
            holds_floats(ty) && all_alike()
        }
        PointerAdd => ty.element() == pointer && first == ty && second == ty.with_element(Type::I64),
        Compare => {
            let is_comparable = holds_integers(first) || first.element() == pointer;
            is_comparable && first == second && ty == first.with_element(Type::I1) && detail < Predicate::ALL.len()
        }
        FloatCompare => {
            let is_known = detail < FloatPredicate::ALL.len();
            holds_floats(first) && first == second && ty == first.with_element(Type::I1) && is_known
        }
        WithOverflow => holds_integers(first) && first == second && ty == Type::TUPLE && detail < Overflow::ALL.len(),
        MathUnary if detail < Math::RoundToLong as usize => holds_floats(ty) && all_alike(),
        MathUnary => detail < Math::CopySign as usize && converts(holds_floats, holds_integers),
        MathBinary if detail == Math::LoadExponent as usize => {
            holds_floats(ty) && first == ty && second == ty.with_element(Type::I32)
        }
        MathBinary => (Math::CopySign as usize..Math::ALL.len()).contains(&detail) && holds_floats(ty) && all_alike(),
        FloatClass => holds_floats(first) && ty == first.with_element(Type::I1),
        Truncate => converts(holds_integers, holds_integers) && ty.bits() < first.bits(),
        ZeroExtend | SignExtend => converts(holds_integers, holds_integers) && ty.bits() > first.bits(),
        FloatTruncate => converts(holds_floats, holds_floats) && ty.bits() < first.bits(),
        FloatExtend => converts(holds_floats, holds_floats) && ty.bits() > first.bits(),
        FloatToSigned | FloatToUnsigned | FloatToSignedSaturating | FloatToUnsignedSaturating => {
            converts(holds_floats, holds_integers)
        }
        SignedToFloat | UnsignedToFloat => converts(holds_integers, holds_floats),
        PointerToInteger => first.element() == pointer && ty == first.with_element(Type::I64),
        IntegerToPointer => ty.element() == pointer && first == ty.with_element(Type::I64),
        Bitcast => is_data(ty) && first.bits() == ty.bits(),
        Pack | Concatenate | Half | Group | LoadFields | StoreFields => false,
        Reduce => {
            let is_known = Opcode::ALL.get(detail).is_some_and(|opcode| opcode.is_commutative());
            is_known && first.is_vector() && holds_integers(first) && ty == first.element()
        }
        SignMask => first.is_vector() && ty == Type::I32,
        Freeze | Opaque => is_data(ty) && first == ty,
        Coroutine => match crate::CoroutineStep::ALL.get(detail) {
            Some(crate::CoroutineStep::Begin) => first == pointer && ty == pointer,
            Some(crate::CoroutineStep::Transfer) => first == pointer && ty == void,
            step => step.is_some() && (ty == void || ty.is_word()),
        },
        Project => first == Type::TUPLE && projected_type(function, operands[0], detail) == Some(ty),
        ThreadLocalAddress => ty == pointer && function[operands[0]].opcode == Symbol,
        ExceptionTypeId => ty == Type::I32 && first == pointer,
        Select => {
            let is_condition = first == Type::I1 || first == ty.with_element(Type::I1);
            is_condition && is_data(ty) && second == ty && third == ty
        }
        Intrinsic => is_data(ty) && (function[value].detail as usize) < function.intrinsics.len(),
        ExtractLane => first.is_vector() && second.is_integer() && ty == first.element(),
        InsertLane => ty.is_vector() && first == ty && second == ty.element() && third.is_integer(),
        Shuffle => {
            let is_lane = |lane: &[u8; 4]| (-1..2 * first.lanes() as i32).contains(&i32::from_le_bytes(*lane));
            let mask = function.wide_bytes(operands[2]);
            first.is_vector()
                && first == second
                && third.is_vector()
                && third.element() == Type::I32
                && ty == third.with_element(first.element())
                && mask.is_some_and(|mask| mask.as_chunks().0.iter().all(is_lane))
        }
        Load => first == pointer && is_data(ty) && has_access() && has_tag(),
        Store => first == pointer && is_data(second) && ty == void && has_access() && has_tag(),
        AtomicUpdate => first == pointer && is_data(ty) && second == ty && has_access(),
        CompareExchange => first == pointer && is_data(second) && second == third && ty == Type::TUPLE && has_access(),
        Fence => ty == void && has_access(),
        MemoryCopy | MemoryMove => [first, second, third, ty] == [pointer, pointer, Type::I64, void] && has_access(),
        MemorySet => [first, second, third, ty] == [pointer, Type::I8, Type::I64, void] && has_access(),
        DynamicAllocate => first == Type::I64 && ty == pointer && has_access(),
        StackSave | FrameAddress | ReturnAddress => ty == pointer,
        Prefetch | StackRestore | VariadicStart | IndirectJump => first == pointer && ty == void,
        LifetimeStart | LifetimeEnd => function[operands[0]].opcode == StackSlot && ty == void,
        Assume | Branch => first == Type::I1 && ty == void,
        VariadicCopy => first == pointer && second == pointer && ty == void,
        VariadicArgument => first == pointer && is_data(ty),
        LandingPad => ty == Type::TUPLE && (instruction.payload(0) as usize) < function.landing_pads.len(),
        Call | Invoke => {
            let signature = &function.call_site(value).signature;
            first == pointer && matches(&operands[1..], &signature.parameters) && ty == signature.result_type()
        }
        Return => matches(operands, &function.signature.results) && ty == void,
        Switch => first.is_integer() && first.is_word() && ty == void,
        Resume => first == pointer && second == Type::I32 && ty == void,
        Trap | ArcUse | Jump | Unreachable => ty == void,
    }
}
