//! The attributes of functions, calls and parameters, and the signatures that they make together with a type.

use crate::bitstream::{Fields, Reader, text};
use crate::demands::{self, Demand};
use crate::types::{Shape, TypeId, Types};
use crate::{OrDamaged, unsupported};
use anyhow::Result;
use hashbrown::HashMap;
use std::sync::Arc;
use thinweld_ir::{Attributes, Convention, Parameter, ParameterFlags, Processor, Signature, Type};

/// The highest kind of attribute in LLVM 22. Those up to here that nothing below names are hints.
const LAST_KNOWN_KIND: u64 = 105;
const FUNCTION_POSITION: u64 = u32::MAX as u64;

/// The attributes of one position: the function, its result or one parameter.
#[derive(Clone, Default)]
struct Group {
    position: u64,
    function: Attributes,
    flags: ParameterFlags,
    alignment_log2: Option<u8>,
    readable_bytes: u32,
    /// The size and alignment of a `byval` type.
    by_value: Option<(u32, u8)>,
    processor: Option<Arc<Processor>>,
    /// Something that callers must honour and we cannot.
    obstacle: Option<String>,
    /// Something that only matters to the function's own code.
    body_obstacle: Option<String>,
}

#[derive(Default)]
pub struct AttributeList {
    pub function: Attributes,
    /// Sorted by position.
    groups: Vec<Arc<Group>>,
}

impl AttributeList {
    fn group(&self, position: u64) -> Option<&Group> {
        self.groups.binary_search_by_key(&position, |group| group.position).ok().map(|index| &*self.groups[index])
    }

    pub fn alignment_log2(&self, position: u64) -> u8 {
        self.group(position).and_then(|group| group.alignment_log2).unwrap_or(0)
    }

    pub fn processor(&self) -> Arc<Processor> {
        self.group(FUNCTION_POSITION).and_then(|group| group.processor.clone()).unwrap_or_default()
    }

    /// Fails if a function or variable with these attributes cannot be compiled.
    pub fn check_body(&self) -> Result<()> {
        let obstacle =
            self.group(FUNCTION_POSITION).and_then(|group| group.body_obstacle.as_ref().or(group.obstacle.as_ref()));
        obstacle.map_or(Ok(()), |what| Err(unsupported(what)))
    }
}

/// Index zero is the empty list.
pub struct AttributeLists(Vec<AttributeList>);

impl AttributeLists {
    pub fn read(groups: Option<Reader>, lists: Option<Reader>, types: &Types) -> Result<AttributeLists> {
        let (mut known, mut processors, mut record) = (HashMap::new(), HashMap::new(), Vec::new());
        let mut result = vec![AttributeList::default()];
        let (Some(mut groups), Some(mut lists)) = (groups, lists) else { return Ok(AttributeLists(result)) };
        while groups.next_record(&mut record)?.is_some() {
            let mut fields = Fields(&record);
            known.insert(fields.next()?, Arc::new(read_group(fields, types, &mut processors)?));
        }
        while lists.next_record(&mut record)?.is_some() {
            let groups: Option<Vec<Arc<Group>>> = record.iter().map(|id| known.get(id).cloned()).collect();
            let mut groups = groups.or_damaged("an attribute group does not exist")?;
            groups.sort_by_key(|group| group.position);
            let function = groups.last().map_or(Attributes::empty(), |group| group.function);
            result.push(AttributeList { function, groups });
        }
        Ok(AttributeLists(result))
    }

    #[inline]
    pub fn get(&self, id: u64) -> Result<&AttributeList> {
        self.0.get(id as usize).or_damaged("an attribute list does not exist")
    }
}

type Processors = HashMap<[Vec<u64>; 2], Arc<Processor>>;

fn read_group(mut fields: Fields, types: &Types, processors: &mut Processors) -> Result<Group> {
    let mut group = Group { position: fields.next()?, ..Group::default() };
    let mut target: [Vec<u64>; 2] = Default::default();
    while !fields.is_empty() {
        match fields.next()? {
            0 | 5 => group.add(fields.next()?, 0),
            1 => group.add(fields.next()?, fields.next()?),
            form @ (3 | 4) => {
                let key = terminated(&mut fields)?;
                let value = if form == 4 { terminated(&mut fields)? } else { &[] };
                match text(key).as_str() {
                    "target-cpu" => target[0] = value.to_vec(),
                    "target-features" => target[1] = value.to_vec(),
                    "no-jump-tables" if text(value) == "true" => group.function |= Attributes::NO_JUMP_TABLES,
                    "disable-tail-calls" if text(value) == "true" => group.function |= Attributes::NO_TAIL_CALLS,
                    "no-jump-tables" | "disable-tail-calls" => {}
                    key if key.starts_with("no-builtin") => group.function |= Attributes::NO_BUILTIN,
                    key => match demands::of_attribute(key, &text(value)) {
                        Demand::Nobody => {}
                        Demand::Body => group.body_obstacle = Some(attribute(key)),
                        Demand::Everyone => group.obstacle = Some(attribute(key)),
                    },
                }
            }
            6 => {
                let (kind, ty) = (fields.next()?, &types[types.id(fields.next()?)?]);
                group.add(kind, 0);
                if kind == 3 {
                    let size = ty.size.try_into().ok().or_damaged("an argument is too large")?;
                    group.by_value = Some((size, ty.alignment_log2));
                }
            }
            form @ (7 | 8) => {
                group.add(fields.next()?, 0);
                let count = if form == 8 { fields.next()? } else { 1 };
                let width = fields.next()?;
                (0..count).try_for_each(|_| skip_range(&mut fields, width))?;
            }
            form => {
                group.obstacle = Some(format!("an attribute of the unknown form {form}"));
                break;
            }
        }
    }
    if group.position == FUNCTION_POSITION {
        if let Some(feature) = demands::demanding_feature(&text(&target[1])) {
            group.body_obstacle = Some(format!("the feature `{feature}`"));
        }
        group.processor = Some(processors.entry(target).or_insert_with_key(processor).clone());
    } else {
        group.function = Attributes::empty();
    }
    Ok(group)
}

fn attribute(name: &str) -> String {
    format!("the attribute `{name}`")
}

fn terminated<'a>(fields: &mut Fields<'a>) -> Result<&'a [u64]> {
    let length = fields.0.iter().position(|&field| field == 0).or_damaged("an attribute's name does not end")?;
    Ok(&fields.take(length as u64 + 1)?[..length])
}

/// Steps over the two bounds of a range of integers that are `width` bits wide.
pub fn skip_range(fields: &mut Fields, width: u64) -> Result<()> {
    let words = if width > 64 { fields.next().map(|counts| (counts & 0xffff_ffff) + (counts >> 32))? } else { 2 };
    fields.take(words).map(drop)
}

fn processor([name, features]: &[Vec<u64>; 2]) -> Arc<Processor> {
    Arc::new(crate::processors::processor(text(name), &text(features)))
}

impl Group {
    fn add(&mut self, kind: u64, value: u64) {
        self.function |= function_attribute(kind, value);
        self.flags |= match kind {
            3 => ParameterFlags::BY_VALUE,
            8 => ParameterFlags::STATIC_CHAIN,
            9 => ParameterFlags::NO_ALIAS,
            11 => ParameterFlags::NO_CAPTURE,
            102 if value == 0 => ParameterFlags::NO_CAPTURE,
            20 => ParameterFlags::NO_READ | ParameterFlags::NO_WRITE,
            21 => ParameterFlags::NO_WRITE,
            22 => ParameterFlags::RETURNED,
            24 => ParameterFlags::SIGN_EXTEND,
            29 => ParameterFlags::STRUCT_RETURN,
            34 => ParameterFlags::ZERO_EXTEND,
            39 => ParameterFlags::NON_NULL,
            46 => ParameterFlags::SWIFT_SELF,
            47 => ParameterFlags::SWIFT_ERROR,
            52 => ParameterFlags::NO_READ,
            68 => ParameterFlags::NO_UNDEFINED,
            75 => ParameterFlags::SWIFT_ASYNC,
            _ => ParameterFlags::empty(),
        };
        let mut refuse = |name: &str| self.obstacle = Some(attribute(name));
        match kind {
            1 => self.alignment_log2 = value.checked_ilog2().map(|log| log.min(32) as u8),
            41 => self.readable_bytes = value.try_into().unwrap_or(u32::MAX),
            5 => refuse("inreg"),
            25 if self.position != FUNCTION_POSITION => refuse("alignstack"),
            38 => refuse("inalloca"),
            65 => refuse("preallocated"),
            13 => self.body_obstacle = Some(attribute("noimplicitfloat")),
            25 if value > 16 => self.body_obstacle = Some(attribute("alignstack")),
            44 => self.body_obstacle = Some(attribute("safestack")),
            58 => self.body_obstacle = Some(attribute("shadowcallstack")),
            59 => self.body_obstacle = Some(attribute("speculative_load_hardening")),
            84 => self.body_obstacle = Some(attribute("fn_ret_thunk_extern")),
            64 => self.body_obstacle = Some(attribute("sanitize_memtag")),
            104 => self.body_obstacle = Some(attribute("sanitize_alloc_token")),
            ..=LAST_KNOWN_KIND => {}
            _ => self.obstacle = Some(format!("the unknown attribute {kind}")),
        }
    }
}

fn function_attribute(kind: u64, value: u64) -> Attributes {
    match kind {
        2 => Attributes::ALWAYS_INLINE,
        4 => Attributes::INLINE_HINT,
        6 => Attributes::MINIMISE_SIZE,
        7 => Attributes::NAKED | Attributes::NO_INLINE,
        10 => Attributes::NO_BUILTIN,
        // `convergent` forbids less than `noduplicate`.
        12 | 43 => Attributes::NO_DUPLICATE,
        14 => Attributes::NO_INLINE,
        15 => Attributes::NON_LAZY_BIND,
        16 => Attributes::NO_RED_ZONE,
        17 => Attributes::NO_RETURN,
        18 => Attributes::NO_UNWIND,
        19 => Attributes::OPTIMISE_SIZE,
        20 => Attributes::NO_READ | Attributes::NO_WRITE,
        21 => Attributes::NO_WRITE,
        23 => Attributes::RETURNS_TWICE,
        26 => Attributes::STACK_PROTECT,
        27 => Attributes::STACK_PROTECT_ALWAYS,
        28 => Attributes::STACK_PROTECT_STRONG,
        35 => Attributes::BUILTIN,
        36 => Attributes::COLD,
        37 => Attributes::OPTIMISE_NONE,
        45 | 49 | 50 => Attributes::ARGUMENT_MEMORY_ONLY,
        48 => Attributes::NO_RECURSE,
        52 => Attributes::NO_READ,
        61 => Attributes::WILL_RETURN,
        67 => Attributes::NULL_IS_VALID,
        70 => Attributes::MUST_PROGRESS,
        83 => Attributes::COROUTINE,
        86 => {
            // A read bit and a write bit for each of: arguments, inaccessible memory, `errno`, the rest, and registers.
            // The top byte is a version.
            let mut attributes = Attributes::empty();
            attributes.set(Attributes::NO_READ, value & 0x5555_5555 == 0);
            attributes.set(Attributes::NO_WRITE, value & 0xaaaa_aaaa == 0);
            attributes.set(Attributes::ARGUMENT_MEMORY_ONLY, value & 0xf0 == 0);
            attributes
        }
        _ => Attributes::empty(),
    }
}

/// What a signature is made from.
pub struct Prototype<'a> {
    pub ty: TypeId,
    pub convention: u64,
    /// A call's and its callee's.
    pub lists: [&'a AttributeList; 2],
}

impl Prototype<'_> {
    /// The caller adds variadic arguments, with [`Prototype::add`].
    pub fn signature(&self, types: &Types) -> Result<Signature> {
        if let Some(what) = self.lists.iter().flat_map(|list| &list.groups).find_map(|group| group.obstacle.as_ref()) {
            return Err(unsupported(what));
        }
        let convention = match self.convention {
            0 | 8 | 9 | 78 => Convention::C,
            14 => Convention::PreserveMost,
            17 => Convention::FastThreadLocal,
            15 => Convention::PreserveAll,
            16 => Convention::Swift,
            20 => Convention::SwiftTail,
            other => return Err(unsupported(format_args!("calling convention {other}"))),
        };
        let ty = types.function(self.ty)?;
        let (mut parameters, mut results) = (Vec::with_capacity(ty.parameters.len()), Vec::new());
        self.add(types, &mut results, ty.result, 0)?;
        for (&parameter, position) in ty.parameters.iter().zip(1..) {
            self.add(types, &mut parameters, parameter, position)?;
        }
        let variadic_from = ty.is_variadic.then_some(parameters.len() as u32);
        Ok(Signature { convention, parameters, results, variadic_from })
    }

    /// Appends the scalars of the result (position zero) or of a parameter.
    pub fn add(&self, types: &Types, list: &mut Vec<Parameter>, ty: TypeId, position: u64) -> Result<()> {
        if let Shape::Scalar(scalar) = types[ty].shape {
            list.push(self.scalar(scalar, position));
            return Ok(());
        }
        let is_array = matches!(types[ty].shape, Shape::Array { .. });
        for (index, leaf) in types.leaves(ty)?.into_iter().enumerate() {
            let mut parameter = Parameter::plain(leaf.ty);
            parameter.flags.set(ParameterFlags::CONTINUES_ARRAY, is_array && index > 0);
            list.push(parameter);
        }
        Ok(())
    }

    pub fn scalar(&self, ty: Type, position: u64) -> Parameter {
        let mut parameter = Parameter::plain(ty);
        let (mut alignment_log2, mut by_value) = (None, None);
        for group in self.lists.iter().filter_map(|list| list.group(position)) {
            parameter.flags |= group.flags;
            parameter.bytes = parameter.bytes.max(group.readable_bytes);
            alignment_log2 = alignment_log2.or(group.alignment_log2);
            by_value = by_value.or(group.by_value);
        }
        if let Some((size, natural)) = by_value {
            parameter.bytes = size;
            alignment_log2 = alignment_log2.or(Some(natural));
        }
        Parameter { alignment_log2: alignment_log2.unwrap_or(0), ..parameter }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_and_forms_from_a_later_version_are_obstacles() {
        let obstacle =
            |record: &[u64]| read_group(Fields(record), &Types::default(), &mut HashMap::new()).unwrap().obstacle;
        assert_eq!(obstacle(&[1, 0, LAST_KNOWN_KIND]), None);
        assert_eq!(obstacle(&[1, 0, 200]).unwrap(), "the unknown attribute 200");
        assert_eq!(obstacle(&[FUNCTION_POSITION, 9, 1]).unwrap(), "an attribute of the unknown form 9");
    }
}
