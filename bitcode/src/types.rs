//! LLVM's types, laid out as on 64-bit Darwin, and how aggregates split into scalars.

use crate::bitstream::{Fields, Reader};
use crate::{OrDamaged, damaged, unsupported};
use anyhow::Result;
use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::HashMap;
use smallvec::{SmallVec, smallvec};
use thinweld_ir::{ArrayKind, Type};

/// The most scalars that one value may split into.
const LEAF_LIMIT: u32 = 1 << 14;
const SIZE_LIMIT: u64 = 1 << 61;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TypeId(u32);
entity_impl!(TypeId, "type");

pub enum Shape {
    Void,
    /// Vectors too.
    Scalar(Type),
    Array {
        element: TypeId,
        count: u64,
    },
    Struct(Vec<Member>),
    Function(FunctionType),
    /// Something that no value of ours can have, by its description.
    Other(&'static str),
}

#[derive(Clone, Copy)]
pub struct Member {
    pub ty: TypeId,
    pub offset: u64,
    /// How many scalars come before it.
    pub first_leaf: u32,
}

pub struct FunctionType {
    pub result: TypeId,
    pub parameters: Vec<TypeId>,
    pub is_variadic: bool,
}

pub struct TypeData {
    pub shape: Shape,
    /// With padding, as an element of an array.
    pub size: u64,
    pub alignment_log2: u8,
    /// Saturates.
    pub leaf_count: u32,
    pub array: ArrayKind,
    /// Why the size is unknown.
    obstacle: Option<&'static str>,
}

impl TypeData {
    fn new(shape: Shape) -> TypeData {
        let obstacle = if let Shape::Other(what) = shape { Some(what) } else { None };
        TypeData { shape, size: 0, alignment_log2: 0, leaf_count: 0, array: ArrayKind::None, obstacle }
    }

    fn scalar(ty: Type) -> TypeData {
        TypeData::aligned(ty, 16)
    }

    /// `limit` is the highest alignment of anything but a vector.
    fn aligned(ty: Type, limit: u64) -> TypeData {
        let natural = u64::from(ty.bytes()).next_power_of_two();
        let alignment = if ty.is_vector() { natural } else { natural.min(limit) };
        let size = u64::from(ty.bytes()).next_multiple_of(alignment);
        TypeData { size, alignment_log2: alignment.ilog2() as u8, leaf_count: 1, ..TypeData::new(Shape::Scalar(ty)) }
    }

    fn other(what: &'static str) -> TypeData {
        TypeData::new(Shape::Other(what))
    }
}

/// One scalar of a value, and where it lies in memory.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub ty: Type,
    pub offset: u64,
}

/// What one index of a `getelementptr` adds.
pub enum Step {
    Offset(u64),
    Stride(u64),
}

#[derive(Default)]
pub struct Types {
    table: PrimaryMap<TypeId, TypeData>,
    /// For a scalar, the structure of it and an `i1`, which `cmpxchg` gives without naming it.
    with_flag: HashMap<Type, TypeId>,
}

impl std::ops::Index<TypeId> for Types {
    type Output = TypeData;
    #[inline]
    fn index(&self, id: TypeId) -> &TypeData {
        &self.table[id]
    }
}

impl Types {
    /// With `has_narrow_alignment`, no integer is aligned to more than eight bytes.
    pub fn read(mut reader: Reader, has_narrow_alignment: bool) -> Result<Types> {
        let (mut types, mut record) = (Types::default(), Vec::new());
        while let Some(code) = reader.next_record(&mut record)? {
            let mut fields = Fields(&record);
            let data = match code {
                // The number of entries, and a structure's name.
                1 | 19 => continue,
                2 => TypeData::new(Shape::Void),
                3 => TypeData::scalar(Type::F32),
                4 => TypeData::scalar(Type::F64),
                5 => TypeData::other("a label as a value"),
                6 => TypeData::other("an opaque structure"),
                7 => match fields.next()? {
                    bits if (1..=Type::MAXIMUM_BITS.into()).contains(&bits) => {
                        TypeData::aligned(Type::integer(bits as u32), if has_narrow_alignment { 8 } else { 16 })
                    }
                    _ => TypeData::other("an integer of more than 16,383 bits"),
                },
                8 => return Err(unsupported("bitcode with typed pointers (LLVM 14 and older)")),
                10 => TypeData::scalar(Type::F16),
                11 => types.array(fields.next()?, types.id(fields.next()?)?),
                12 => match (fields.next()?, &types[types.id(fields.next()?)?].shape, fields.or_zero()) {
                    (lanes, Shape::Scalar(element), 0) if (1..=Type::MAXIMUM_LANES.into()).contains(&lanes) => {
                        TypeData::scalar(element.vector(lanes as u32))
                    }
                    _ => TypeData::other("a scalable or very long vector"),
                },
                13 => TypeData::scalar(Type::F80),
                14 => TypeData::scalar(Type::F128),
                15 => TypeData::other("the type ppc_fp128"),
                16 => TypeData::other("metadata as a value"),
                17 => TypeData::other("the type x86_mmx"),
                18 | 20 => types.structure(fields.next()? != 0, fields.0)?,
                21 => {
                    let (is_variadic, result) = (fields.next()? != 0, types.id(fields.next()?)?);
                    let parameters = fields.0.iter().map(|&id| types.id(id)).collect::<Result<_>>()?;
                    TypeData::new(Shape::Function(FunctionType { result, parameters, is_variadic }))
                }
                // A token only ties a few intrinsics together.
                22 => TypeData::scalar(Type::I32),
                23 => TypeData::scalar(Type::BF16),
                24 => TypeData::other("the type x86_amx"),
                25 if fields.next()? == 0 => TypeData::scalar(Type::POINTER),
                25 => TypeData::other("a pointer into another address space"),
                _ => TypeData::other("an unknown type"),
            };
            if let (18, Shape::Struct(members)) = (code, &data.shape)
                && let [value, flag] = members[..]
                && let (Shape::Scalar(value), Shape::Scalar(Type::I1)) = (&types[value.ty].shape, &types[flag.ty].shape)
            {
                types.with_flag.insert(*value, types.table.next_key());
            }
            types.table.push(data);
        }
        Ok(types)
    }

    fn array(&self, count: u64, element: TypeId) -> TypeData {
        let inner = &self[element];
        let Some(size) = inner.size.checked_mul(count).filter(|&size| size < SIZE_LIMIT) else {
            return TypeData::other("an array larger than the address space");
        };
        TypeData {
            shape: Shape::Array { element, count },
            size,
            alignment_log2: inner.alignment_log2,
            leaf_count: inner.leaf_count.saturating_mul(count.try_into().unwrap_or(u32::MAX)),
            array: if size >= 8 { ArrayKind::Buffer } else { ArrayKind::Small },
            obstacle: inner.obstacle,
        }
    }

    fn structure(&self, is_packed: bool, ids: &[u64]) -> Result<TypeData> {
        let (mut data, mut members) = (TypeData::new(Shape::Void), Vec::with_capacity(ids.len()));
        for &id in ids {
            let ty = self.id(id)?;
            let inner = &self[ty];
            let alignment_log2 = if is_packed { 0 } else { inner.alignment_log2 };
            let offset = data.size.next_multiple_of(1 << alignment_log2);
            members.push(Member { ty, offset, first_leaf: data.leaf_count });
            data.size = offset + inner.size;
            if data.size >= SIZE_LIMIT {
                return Ok(TypeData::other("a structure larger than the address space"));
            }
            data.alignment_log2 = data.alignment_log2.max(alignment_log2);
            data.leaf_count = data.leaf_count.saturating_add(inner.leaf_count);
            data.obstacle = data.obstacle.or(inner.obstacle);
            data.array = data.array.max(match inner.shape {
                Shape::Array { element, .. } if !matches!(self[element].shape, Shape::Scalar(Type::I8)) => {
                    ArrayKind::Small
                }
                _ => inner.array,
            });
        }
        let size = data.size.next_multiple_of(1 << data.alignment_log2);
        Ok(TypeData { shape: Shape::Struct(members), size, ..data })
    }

    #[inline]
    pub fn id(&self, raw: u64) -> Result<TypeId> {
        (raw < self.table.len() as u64).then_some(TypeId(raw as u32)).or_damaged("a type does not exist")
    }

    /// A type whose layout is known.
    #[inline]
    pub fn sized(&self, id: TypeId) -> Result<&TypeData> {
        let data = &self[id];
        data.obstacle.map_or(Ok(data), |what| Err(unsupported(what)))
    }

    pub fn function(&self, id: TypeId) -> Result<&FunctionType> {
        match &self[id].shape {
            Shape::Function(function) => Ok(function),
            _ => Err(damaged("a function's type is something else")),
        }
    }

    pub fn with_flag(&self, ty: Type) -> Result<TypeId> {
        self.with_flag.get(&ty).copied().or_damaged("the type of a result is missing")
    }

    /// The member of an aggregate at `index`.
    pub fn member(&self, aggregate: TypeId, index: u64) -> Result<Member> {
        let member = match self[aggregate].shape {
            Shape::Struct(ref members) => members.get(index as usize).copied(),
            Shape::Array { element, count } => (index < count).then(|| Member {
                ty: element,
                offset: self[element].size * index,
                first_leaf: self[element].leaf_count.saturating_mul(index as u32),
            }),
            _ => None,
        };
        member.or_damaged("an aggregate has no such member")
    }

    /// Takes `ty` one level down for an index of a `getelementptr` other than the first.
    #[inline]
    pub fn step(&self, ty: &mut TypeId, index: Option<i64>) -> Result<Step> {
        match self[*ty].shape {
            Shape::Array { element, .. } => {
                *ty = element;
                Ok(Step::Stride(self[element].size))
            }
            Shape::Scalar(vector) if vector.is_vector() => Ok(Step::Stride(vector.element().bytes().into())),
            _ => {
                let member = self.member(*ty, index.or_damaged("a structure's index is not constant")? as u64)?;
                *ty = member.ty;
                Ok(Step::Offset(member.offset))
            }
        }
    }

    /// The scalars of a value, in order.
    pub fn leaves(&self, id: TypeId) -> Result<SmallVec<[Leaf; 4]>> {
        if self.sized(id)?.leaf_count > LEAF_LIMIT {
            return Err(unsupported(format_args!("a value of more than {LEAF_LIMIT} scalars")));
        }
        let mut leaves = SmallVec::new();
        let mut stack: SmallVec<[(TypeId, u64); 8]> = smallvec![(id, 0)];
        while let Some((id, offset)) = stack.pop() {
            match self[id].shape {
                _ if self[id].leaf_count == 0 => {}
                Shape::Scalar(ty) => leaves.push(Leaf { ty, offset }),
                Shape::Array { element, count } => {
                    stack.extend((0..count).rev().map(|index| (element, offset + index * self[element].size)));
                }
                Shape::Struct(ref members) => {
                    stack.extend(members.iter().rev().map(|member| (member.ty, offset + member.offset)));
                }
                _ => {}
            }
        }
        Ok(leaves)
    }
}
