//! Constants: their records, the addresses that expressions stand for, and the bytes of variables.

use crate::attributes::skip_range;
use crate::bitstream::{Fields, LongArray, Reader, signed, text};
use crate::types::{Shape, Step, TypeId, Types};
use crate::{GlobalId, OrDamaged, damaged, unsupported};
use anyhow::Result;
use std::ops::Range;
use std::sync::Arc;
use thinweld_ir::{Data, DataReference, InlineAssembly, Opcode, Place, SymbolId, Type, integer};

/// The most nodes that one expression may have. It bounds recursion, also over a damaged file's cycles.
pub const EXPRESSION_LIMIT: u32 = 200;
/// How far into a variable bytes other than zero may lie.
const DATA_LIMIT: u64 = 1 << 31;

pub struct Constant {
    pub ty: TypeId,
    pub kind: Kind,
}

/// Operands are value numbers. Ranges are into the pool.
pub enum Kind {
    Zero,
    Undefined,
    /// A scalar of at most 64 bits, sign-extended if it is an integer.
    Bits(u64),
    /// Memory contents, of which trailing zeros may be left out.
    Bytes(Range<u32>),
    Aggregate(Range<u32>),
    Cast {
        operation: u8,
        operand: u32,
    },
    Binary {
        operation: u8,
        left: u32,
        right: u32,
    },
    /// LLVM 18 was the last to have comparisons among constants, and LLVM 16 the last to have `select`.
    Compare {
        predicate: u8,
        left: u32,
        right: u32,
    },
    /// A `select`, or an operation on lanes.
    Operation(Opcode, Range<u32>),
    /// A `getelementptr`: the base, then the indices.
    Element {
        source: TypeId,
        operands: Range<u32>,
    },
    BlockAddress {
        function: u32,
        block: u32,
    },
    Assembly(Arc<InlineAssembly>),
    Other(&'static str),
}

/// The constants of a module or of one function.
#[derive(Default)]
pub struct Pool {
    /// The value number of the first.
    pub first: u32,
    pub constants: Vec<Constant>,
    bytes: Vec<u8>,
    operands: Vec<u32>,
}

impl Pool {
    pub fn new(first: u32) -> Pool {
        Pool { first, ..Pool::default() }
    }

    pub fn end(&self) -> u32 {
        self.first + self.constants.len() as u32
    }

    pub fn bytes(&self, range: &Range<u32>) -> &[u8] {
        &self.bytes[range.start as usize..range.end as usize]
    }

    pub fn operands(&self, range: &Range<u32>) -> &[u32] {
        &self.operands[range.start as usize..range.end as usize]
    }

    pub fn read(&mut self, mut reader: Reader, types: &Types, record: &mut Vec<u64>) -> Result<()> {
        let mut current = None;
        reader.longest_array = 64;
        while let Some(code) = reader.next_record(record)? {
            if let Some(array) = reader.long_array.take().map(LongArray::bytes) {
                let is_bytes =
                    |ty: &TypeId| matches!(types[*ty].shape, Shape::Array { element, .. } if types[element].size == 1);
                if let Some(ty) = current.filter(is_bytes).filter(|_| matches!(code, 8 | 9) && record.is_empty()) {
                    (array.len() as u64 <= types[ty].size).or_damaged("data does not fit its type")?;
                    let start = self.bytes.len() as u32;
                    self.bytes.extend(array);
                    self.constants.push(Constant { ty, kind: Kind::Bytes(start..self.bytes.len() as u32) });
                    continue;
                }
                record.extend(array.map(u64::from));
            }
            let mut fields = Fields(record);
            if code == 1 {
                current = Some(types.id(fields.next()?)?);
                continue;
            }
            let ty = current.or_damaged("a constant has no type")?;
            let kind = self.constant(code, fields, ty, types)?;
            self.constants.push(Constant { ty, kind });
        }
        ((self.bytes.len() | self.operands.len()) <= u32::MAX as usize).or_damaged("there are too many constants")
    }

    fn constant(&mut self, code: u64, mut fields: Fields, ty: TypeId, types: &Types) -> Result<Kind> {
        let scalar = if let Shape::Scalar(scalar) = types[ty].shape { scalar } else { Type::VOID };
        Ok(match code {
            2 => Kind::Zero,
            3 | 26 => Kind::Undefined,
            4..=6 if scalar == Type::VOID => Kind::Other("a number of an unknown type"),
            4 if scalar.is_word() => Kind::Bits(signed(fields.next()?)),
            4 | 5 => self.add_number(scalar, fields.0.iter().map(|&word| signed(word))),
            6 if !scalar.is_vector() && scalar.bits() <= 64 => Kind::Bits(fields.next()?),
            6 if scalar.element() == Type::F80 => {
                let (high, low) = (fields.next()?, fields.next()?);
                self.add_number(scalar, [high << 16 | low & 0xffff, high >> 48].into_iter())
            }
            6 => self.add_number(scalar, fields.0.iter().copied()),
            7 => Kind::Aggregate(self.add_operands(fields.0.iter())),
            8 | 9 | 22 => {
                let width = match types[ty].shape {
                    Shape::Array { element, .. } => types[element].size as usize,
                    _ => scalar.element().bytes() as usize,
                };
                let fits = (1..=8).contains(&width) && (width * fields.0.len()) as u64 <= types[ty].size;
                fits.or_damaged("data does not fit its type")?;
                let start = self.bytes.len() as u32;
                match width {
                    1 => self.bytes.extend(fields.0.iter().map(|&element| element as u8)),
                    _ => fields.0.iter().for_each(|element| self.bytes.extend(&element.to_le_bytes()[..width])),
                }
                Kind::Bytes(start..self.bytes.len() as u32)
            }
            10 => Kind::Binary {
                operation: fields.next()? as u8,
                left: fields.next()? as u32,
                right: fields.next()? as u32,
            },
            11 => Kind::Cast { operation: fields.next()? as u8, operand: fields.take(2)?[1] as u32 },
            12 | 20 | 24 | 31 | 32 => {
                let source = types.id(fields.next()?)?;
                fields.take(u64::from(code > 20))?;
                if code == 31 {
                    let width = fields.next()?;
                    skip_range(&mut fields, width)?;
                }
                Kind::Element { source, operands: self.add_operands(fields.0.iter().skip(1).step_by(2)) }
            }
            21 => Kind::BlockAddress { function: fields.take(2)?[1] as u32, block: fields.next()? as u32 },
            // `dso_local_equivalent` and `no_cfi` stand for the function itself.
            27 | 29 => Kind::Cast { operation: cast::BITS, operand: fields.take(2)?[1] as u32 },
            30 => {
                let flags = fields.take(2)?[1];
                let mut string = || fields.next().and_then(|length| fields.take(length)).map(text);
                let (template, constraints) = (string()?, string()?);
                match flags {
                    _ if flags & 8 != 0 => Kind::Other("inline assembly that unwinds"),
                    _ => {
                        let has_side_effects = flags & 1 != 0;
                        let template = if flags & 4 == 0 { template } else { format!(".intel_syntax\n{template}") };
                        Kind::Assembly(Arc::new(InlineAssembly { template, constraints, has_side_effects }))
                    }
                }
            }
            13 => Kind::Operation(Opcode::Select, self.add_operands(fields.0.iter())),
            14 => Kind::Operation(Opcode::ExtractLane, self.add_operands(fields.0.iter().skip(1).step_by(2))),
            15 => {
                let (first, last) = (fields.take(2)?, fields.take(2)?);
                Kind::Operation(Opcode::InsertLane, self.add_operands(first.iter().chain(&last[1..])))
            }
            16 | 19 => {
                Kind::Operation(Opcode::Shuffle, self.add_operands(fields.0.iter().skip(usize::from(code == 19))))
            }
            17 => Kind::Compare {
                left: fields.take(2)?[1] as u32,
                right: fields.next()? as u32,
                predicate: fields.next()? as u8,
            },
            33 | 34 => Kind::Other("a signed pointer"),
            _ => Kind::Other("an unknown kind of constant"),
        })
    }

    /// The same number in every lane.
    fn add_number(&mut self, ty: Type, words: impl Iterator<Item = u64>) -> Kind {
        let element = ty.element();
        let mut lane: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        lane.resize(element.bytes() as usize, 0);
        if let Some(last) = lane.last_mut() {
            *last &= 0xff >> (element.bytes() * 8 - element.bits());
        }
        let start = self.bytes.len() as u32;
        (0..ty.lanes()).for_each(|_| self.bytes.extend(&lane));
        Kind::Bytes(start..self.bytes.len() as u32)
    }

    fn add_operands<'a>(&mut self, operands: impl Iterator<Item = &'a u64>) -> Range<u32> {
        let start = self.operands.len() as u32;
        self.operands.extend(operands.map(|&operand| operand as u32));
        start..self.operands.len() as u32
    }
}

/// LLVM's numbers for casts.
pub mod cast {
    pub const TRUNCATE: u8 = 0;
    pub const TO_INTEGER: u8 = 9;
    pub const TO_POINTER: u8 = 10;
    pub const BITS: u8 = 11;
    pub const TO_ADDRESS: u8 = 13;
}

/// A global, or a block in it.
pub type Location = (GlobalId, Option<u32>);

/// `target - minus + addend`
#[derive(Clone, Copy, Default)]
pub struct Address {
    pub target: Option<Location>,
    pub minus: Option<Location>,
    pub addend: u64,
}

/// All constants that can be named at some point. Value numbers below the module's first constant are globals.
#[derive(Clone, Copy)]
pub struct Constants<'a> {
    pub types: &'a Types,
    pub module: &'a Pool,
    pub function: &'a Pool,
}

impl<'a> Constants<'a> {
    #[inline]
    pub fn get(&self, id: u32) -> Option<(&'a Constant, &'a Pool)> {
        let pool = if id < self.module.end() { self.module } else { self.function };
        Some((pool.constants.get(id.checked_sub(pool.first)? as usize)?, pool))
    }

    #[inline]
    pub fn global(&self, id: u32) -> Option<GlobalId> {
        (id < self.module.first).then(|| GlobalId::from_u32(id))
    }

    /// An integer of at most 64 bits, sign-extended.
    #[inline]
    pub fn integer(&self, id: u32) -> Option<i64> {
        let (constant, _) = self.get(id)?;
        match (&constant.kind, &self.types[constant.ty].shape) {
            (Kind::Bits(bits), _) => Some(*bits as i64),
            (Kind::Zero, Shape::Scalar(ty)) if ty.is_word() => Some(0),
            _ => None,
        }
    }

    /// The same for the low bits of any integer.
    pub fn low_bits(&self, id: u32) -> Option<i64> {
        match self.get(id)? {
            (Constant { kind: Kind::Zero, .. }, _) => Some(0),
            (Constant { kind: Kind::Bytes(range), .. }, pool) => {
                Some(i64::from_le_bytes(*pool.bytes(range).first_chunk()?))
            }
            _ => self.integer(id),
        }
    }

    pub fn address(&self, id: u32) -> Result<Address> {
        self.evaluate(id, &mut { EXPRESSION_LIMIT })
    }

    fn evaluate(&self, id: u32, budget: &mut u32) -> Result<Address> {
        *budget = budget.checked_sub(1).ok_or_else(|| unsupported("so large a constant expression"))?;
        if let Some(global) = self.global(id) {
            return Ok(Address { target: Some((global, None)), ..Address::default() });
        }
        let (constant, pool) = self.get(id).or_damaged("a constant does not exist")?;
        let too_complex = || unsupported("a constant expression that no relocation can express");
        let either = |left: Option<Location>, right| match (left, right) {
            (Some(_), Some(_)) => Err(too_complex()),
            _ => Ok(left.or(right)),
        };
        Ok(match constant.kind {
            Kind::Zero | Kind::Undefined => Address::default(),
            Kind::Bits(addend) => Address { addend, ..Address::default() },
            Kind::BlockAddress { function, block } => {
                let function = self.global(function).or_damaged("a block address names no function")?;
                Address { target: Some((function, Some(block))), ..Address::default() }
            }
            Kind::Cast { operation: cast::TRUNCATE | cast::TO_INTEGER | cast::TO_ADDRESS | cast::BITS, operand } => {
                self.evaluate(operand, budget)?
            }
            Kind::Cast { operation: cast::TO_POINTER, operand } => {
                let address = self.evaluate(operand, budget)?;
                match self.get(operand).map(|(source, _)| &self.types[source.ty].shape) {
                    Some(Shape::Scalar(Type::I64)) => address,
                    Some(Shape::Scalar(ty)) if address.target.or(address.minus).is_none() => {
                        Address { addend: address.addend & integer::mask(ty.bits()), ..address }
                    }
                    _ => return Err(too_complex()),
                }
            }
            Kind::Binary { operation: operation @ (0 | 1), left, right } => {
                let (left, mut right) = (self.evaluate(left, budget)?, self.evaluate(right, budget)?);
                if operation == 1 {
                    right = Address { target: right.minus, minus: right.target, addend: right.addend.wrapping_neg() };
                }
                let addend = left.addend.wrapping_add(right.addend);
                Address { target: either(left.target, right.target)?, minus: either(left.minus, right.minus)?, addend }
            }
            Kind::Element { mut source, ref operands } => {
                let (&base, indices) = pool.operands(operands).split_first().or_damaged("a record is too short")?;
                let mut address = self.evaluate(base, budget)?;
                let stride = self.types.sized(source)?.size;
                for (position, &index) in indices.iter().enumerate() {
                    let index = self.integer(index).ok_or_else(too_complex)?;
                    let step =
                        if position == 0 { Step::Stride(stride) } else { self.types.step(&mut source, Some(index))? };
                    address.addend = address.addend.wrapping_add(match step {
                        Step::Offset(offset) => offset,
                        Step::Stride(stride) => stride.wrapping_mul(index as u64),
                    });
                }
                address
            }
            Kind::Other(what) => return Err(unsupported(what)),
            _ => return Err(too_complex()),
        })
    }

    /// The global that a constant is, or `None` for null.
    pub fn global_or_null(&self, id: u32) -> Result<Option<GlobalId>> {
        match self.address(id)? {
            Address { target: None, minus: None, addend: 0 } => Ok(None),
            Address { target: Some((global, None)), minus: None, addend: 0 } => Ok(Some(global)),
            _ => Err(unsupported("an expression in place of a type description or personality")),
        }
    }

    /// The memory image of a constant of type `ty`.
    pub fn data(&self, id: u32, ty: TypeId, symbol_of: &dyn Fn(GlobalId) -> SymbolId) -> Result<Data> {
        let mut data = Data { size: self.types.sized(ty)?.size, ..Data::default() };
        let place = |(global, label): Location| match label {
            Some(label) => Place::Label { function: symbol_of(global), label },
            None => Place::Symbol(symbol_of(global)),
        };
        // Each entry has the room that its parent gives it, and the parent's type, which follows its own in the table.
        let mut stack = vec![(id, 0, data.size, u32::MAX)];
        while let Some((id, offset, room, parent)) = stack.pop() {
            let Some((constant, pool)) = self.get(id) else {
                self.write_scalar(&mut data, id, offset, room.min(8), &place)?;
                continue;
            };
            let ty = &self.types[constant.ty];
            let size = if let Shape::Scalar(scalar) = ty.shape { scalar.bytes().into() } else { ty.size };
            (size <= room && constant.ty.as_u32() < parent).or_damaged("a constant does not fit its place")?;
            match (&constant.kind, &ty.shape) {
                _ if size == 0 => {}
                (Kind::Zero | Kind::Undefined, _) => {}
                (_, Shape::Scalar(vector)) if vector.is_vector() && vector.element_bits() % 8 != 0 => {
                    return Err(unsupported("a variable that holds a vector of bits"));
                }
                (Kind::Bytes(range), _) => write(&mut data, offset, pool.bytes(range))?,
                (Kind::Aggregate(range), shape) => {
                    for (index, &operand) in pool.operands(range).iter().enumerate().rev() {
                        let (start, room) = match shape {
                            Shape::Scalar(vector) if index < vector.lanes() as usize => {
                                let width = u64::from(vector.element().bytes());
                                (index as u64 * width, width)
                            }
                            _ => self
                                .types
                                .member(constant.ty, index as u64)
                                .map(|member| (member.offset, self.types[member.ty].size))?,
                        };
                        stack.push((operand, offset + start, room, constant.ty.as_u32()));
                    }
                }
                (Kind::Bits(bits), Shape::Scalar(scalar)) => {
                    write(&mut data, offset, &(bits & integer::mask(scalar.bits())).to_le_bytes()[..size as usize])?;
                }
                _ => self.write_scalar(&mut data, id, offset, size, &place)?,
            }
        }
        Ok(data)
    }

    fn write_scalar(
        &self,
        data: &mut Data,
        id: u32,
        offset: u64,
        size: u64,
        place: &dyn Fn(Location) -> Place,
    ) -> Result<()> {
        let Address { target, minus, addend } = self.address(id)?;
        match (target, minus, size) {
            (None, None, ..=8) => write(data, offset, &addend.to_le_bytes()[..size as usize]),
            (Some(target), None, 8) | (Some(target), Some(_), 4 | 8) => {
                let (target, minus, addend) = (place(target), minus.map(place), addend as i64);
                data.references.push(DataReference { offset, size: size as u8, target, minus, addend });
                Ok(())
            }
            (_, _, 0) => Err(damaged("a constant does not fit its place")),
            _ => Err(unsupported(format_args!("an address held in {size} bytes"))),
        }
    }
}

/// Writes come in order of offset.
fn write(data: &mut Data, offset: u64, bytes: &[u8]) -> Result<()> {
    if bytes.iter().any(|&byte| byte != 0) {
        if offset > DATA_LIMIT {
            return Err(unsupported("more than 2 GiB of initialised data in one variable"));
        }
        data.bytes.resize(offset as usize, 0);
        data.bytes.extend(bytes);
    }
    Ok(())
}
