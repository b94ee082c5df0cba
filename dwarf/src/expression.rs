//! Location expressions. Whatever a debugger might evaluate to a wrong value gives none.

use crate::operations::Expression;
use gimli::*;
use std::ops::Range;
use thinweld_bitcode::debug::operations;
use thinweld_codegen::debug::{Span, Term};
use thinweld_ir::{Opcode, integer};

/// LLVM's own operations.
const CONVERT: u64 = 0x1001;
const ARGUMENT: u64 = 0x1005;
const EXTRACT_SIGNED: u64 = 0x1006;
const EXTRACT_UNSIGNED: u64 = 0x1007;

fn standard(operation: u64) -> Option<DwOp> {
    operation.try_into().ok().map(DwOp)
}

fn with_constant(out: &mut Expression, operation: DwOp, number: u64) {
    out.constant(number);
    out.op(operation);
}

fn extend(out: &mut Expression, is_signed: bool, bits: u64) -> Option<()> {
    if (1..64).contains(&bits) {
        with_constant(out, DW_OP_and, integer::mask(bits as u32));
        [DW_OP_xor, DW_OP_minus]
            .into_iter()
            .filter(|_| is_signed)
            .for_each(|operation| with_constant(out, operation, 1 << (bits - 1)));
    }
    (1..=64).contains(&bits).then_some(())
}

/// lldb's `DW_OP_shra` fills with zeros, so this shifts the value with its sign flipped, and takes off what that added.
fn binary(out: &mut Expression, operation: DwOp) {
    if operation != DW_OP_shra {
        return out.op(operation);
    }
    out.op(DW_OP_swap);
    with_constant(out, DW_OP_xor, 1 << 63);
    [DW_OP_over, DW_OP_shr, DW_OP_swap].into_iter().for_each(|operation| out.op(operation));
    with_constant(out, DW_OP_swap, 1 << 63);
    [DW_OP_shr, DW_OP_minus].into_iter().for_each(|operation| out.op(operation));
}

/// Leaves the operand's value on the stack, and anything in the bits above it.
pub fn append_value(out: &mut Expression, terms: &[Term]) -> Option<()> {
    let mut rest = terms;
    while let Some(&term) = rest.split_off_first() {
        match term {
            Term::Register(number)
                if let [Term::Constant(offset), Term::Operation(Opcode::Add | Opcode::PointerAdd), ref later @ ..] =
                    *rest =>
            {
                out.register_plus(number, offset);
                rest = later;
            }
            Term::Register(number) => out.register_plus(number, 0),
            Term::EntryValue(number) => out.entry_value(number),
            Term::InFrame(offset) => {
                out.with_signed(DW_OP_fbreg, offset.into());
                out.op(DW_OP_deref);
            }
            Term::FrameAddress(offset) => out.with_signed(DW_OP_fbreg, offset.into()),
            Term::Constant(number @ ..0) => out.with_signed(DW_OP_consts, number),
            Term::Constant(number) => out.constant(number as u64),
            Term::Operation(opcode) => binary(
                out,
                match opcode {
                    Opcode::Add | Opcode::PointerAdd => DW_OP_plus,
                    Opcode::Subtract => DW_OP_minus,
                    Opcode::Multiply => DW_OP_mul,
                    Opcode::And => DW_OP_and,
                    Opcode::Or => DW_OP_or,
                    Opcode::Xor => DW_OP_xor,
                    Opcode::ShiftLeft => DW_OP_shl,
                    Opcode::ShiftRightLogical => DW_OP_shr,
                    Opcode::ShiftRightArithmetic => DW_OP_shra,
                    _ => return None,
                },
            ),
            Term::ZeroExtend(bits) => extend(out, false, bits.into())?,
            Term::SignExtend(bits) => extend(out, true, bits.into())?,
            Term::End(..=64) => {}
            Term::End(_) | Term::FloatRegister(_) => return None,
        }
    }
    Some(())
}

fn width(operand: &[Term]) -> u64 {
    if let Some(&Term::End(bits)) = operand.last() { bits.into() } else { 0 }
}

/// An expression computes in 64 bits what the program computed in fewer. That is right in the low bits until something
/// looks at the high ones, so those are settled first.
pub fn append_operations(out: &mut Expression, expression: &[u64], operands: &[&[Term]]) -> Option<()> {
    let mut bits = operands.iter().map(|&operand| width(operand)).min().unwrap_or(64);
    let is_uniform = operands.iter().all(|&operand| width(operand) == bits);
    for (operation, arguments) in operations(expression) {
        match (operation, standard(operation), &arguments[..]) {
            (ARGUMENT, _, &[index]) => append_value(out, operands.get(index as usize)?)?,
            (CONVERT, _, &[to, encoding]) => {
                extend(out, encoding == DW_ATE_signed.0.into(), to)?;
                bits = if is_uniform && operands.len() < 2 { to } else { bits.min(to) };
            }
            (EXTRACT_SIGNED | EXTRACT_UNSIGNED, _, &[start, size]) => {
                with_constant(out, DW_OP_shr, start);
                extend(out, operation == EXTRACT_SIGNED, size)?;
            }
            (_, Some(DW_OP_constu), &[number]) => out.constant(number),
            (_, Some(DW_OP_consts), &[number]) => out.with_signed(DW_OP_consts, number as i64),
            (_, Some(DW_OP_plus_uconst), &[number]) => out.with_unsigned(DW_OP_plus_uconst, number),
            (_, Some(DW_OP_deref_size), &[size @ 1..=8]) => out.with_unsigned(DW_OP_deref_size, size),
            (_, Some(simple @ (DW_OP_shr | DW_OP_shra | DW_OP_div | DW_OP_eq | DW_OP_ne)), _) => {
                for _ in (0..2).filter(|_| bits < 64) {
                    is_uniform.then(|| extend(out, matches!(simple, DW_OP_shra | DW_OP_div), bits))??;
                    out.op(DW_OP_swap);
                }
                binary(out, simple);
            }
            (
                _,
                Some(
                    simple @ (DW_OP_deref | DW_OP_plus | DW_OP_minus | DW_OP_mul | DW_OP_and | DW_OP_or | DW_OP_xor
                    | DW_OP_shl | DW_OP_not | DW_OP_neg | DW_OP_dup | DW_OP_swap | DW_OP_over
                    | DW_OP_stack_value),
                ),
                _,
            ) => out.op(simple),
            (_, Some(literal), _) if (DW_OP_lit0..=DW_OP_lit31).contains(&literal) => out.op(literal),
            // Among the rest, remainders and orderings do not say whether they are signed.
            _ => return None,
        }
    }
    Some(())
}

pub fn append_location(out: &mut Expression, span: &Span) -> Option<()> {
    let mut expression = span.expression.as_deref().unwrap_or_default();
    match (&span.terms[..], expression.is_empty() && !span.is_address) {
        (&[Term::Register(number) | Term::FloatRegister(number), _], true) => out.register(number),
        (&[Term::InFrame(offset), _], true) => out.with_signed(DW_OP_fbreg, offset.into()),
        (terms, is_plain) => {
            let operands: Vec<&[Term]> = terms.split_inclusive(|term| matches!(term, Term::End(_))).collect();
            if operations(expression).all(|operation| operation.0 != ARGUMENT) && !operands.is_empty() {
                append_value(out, operands[0])?;
            }
            // To read the value at an address is to be at that address.
            if !span.is_address
                && operations(expression).last().is_some_and(|last| standard(last.0) == Some(DW_OP_deref))
            {
                expression = &expression[..expression.len() - 1];
            }
            append_operations(out, expression, &operands)?;
            if is_plain {
                out.op(DW_OP_stack_value);
            }
        }
    }
    Some(())
}

/// The location of a variable from its parts, in order. `append` gives no answer for a part that is not known.
///
/// lldb shows a missing part as zeros, so there is no location unless each of the `needed` bits has one.
pub fn join<Part>(
    needed: &[Range<u64>],
    parts: impl Iterator<Item = (Option<(u32, u32)>, Part)>,
    append: impl Fn(&mut Expression, &Part) -> Option<()>,
) -> Option<Expression> {
    let is_spare = |hole: Range<u64>| needed.iter().all(|bits| bits.end <= hole.start || hole.end <= bits.start);
    let (mut out, mut end) = (Expression::default(), 0);
    for (fragment, part) in parts {
        let mut alone = Expression::default();
        match (append(&mut alone, &part), fragment.map(|(start, size)| (u64::from(start), u64::from(size)))) {
            (Some(()), None) => return Some(alone),
            (Some(()), Some((start, size @ 1..))) if start >= end => {
                if start > end {
                    is_spare(end..start).then_some(())?;
                    out.piece(start - end);
                }
                append(&mut out, &part)?;
                out.piece(size);
                end = start + size;
            }
            _ => {}
        }
    }
    (end > 0 && is_spare(end..u64::MAX)).then_some(out)
}
