//! IR to text.

use super::{Detail, ItemKind, Module, Scope, detail_of, flag_names};
use crate::{
    ArrayKind, Clause, Convention, Data, Function, Opcode, Ordering, Parameter, Place, Signature, SymbolId, TailKind,
    Type, Value, integer,
};
use cranelift_entity::SecondaryMap;
use std::fmt;

type NameOf<'a> = &'a dyn Fn(SymbolId) -> String;

/// Also takes a function that has not been swept.
pub fn function_to_text(function: &Function, name_of: NameOf) -> String {
    let is_present = |value: &Value| !matches!(function[*value].opcode, Opcode::Forward | Opcode::Removed);
    let parameters = (0..function.signature.parameters.len()).map(|index| function.parameter(index));
    let results = function.instructions().filter(is_present).filter(|&value| function[value].ty != Type::VOID);
    let mut numbers = SecondaryMap::new();
    for (value, number) in parameters.chain(results).zip(0..) {
        numbers[value] = Some(number);
    }
    let printer = Printer { function, name_of, numbers };
    let mut lines = printer.header();
    for (block, data) in function.blocks.iter().filter(|(_, data)| !data.instructions.is_empty()) {
        lines.push(data.label.map_or_else(|| format!("{block}:"), |label| format!("{block}: label {label}")));
        for value in data.instructions.iter().copied().filter(is_present) {
            let mut words = printer.instruction(value);
            if function[value].opcode.is_terminator() && !data.successors.is_empty() {
                let is_weighted = data.successors.iter().any(|edge| edge.weight != 0);
                words.push("to".into());
                words.push(list(data.successors.iter().map(|edge| match is_weighted {
                    true => format!("{}:{}", edge.target, edge.weight),
                    false => edge.target.to_string(),
                })));
            }
            lines.push(format!("  {}", sentence(words)));
        }
    }
    lines.join("\n") + "\n}\n"
}

impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name_of = |symbol| self.names.name(symbol).to_owned();
        let mut follows_function = false;
        for (index, item) in self.items.iter().enumerate() {
            let is_function = matches!(item.kind, ItemKind::Function(_));
            if std::mem::replace(&mut follows_function, is_function) || is_function && index > 0 {
                writeln!(out)?;
            }
            if item.scope != Scope::Global {
                write!(out, "{} ", item.scope.name())?;
            }
            let name = address(&name_of, item.symbol, 0);
            match &item.kind {
                ItemKind::Function(function) => write!(out, "{}", function_to_text(function, &name_of)),
                ItemKind::Declaration(attributes) => {
                    writeln!(out, "{}", sentence(vec!["declare".into(), name, flag_words(attributes)]))
                }
                ItemKind::Variable { data, is_constant, alignment_log2 } => {
                    let keyword = if *is_constant { "constant" } else { "variable" };
                    let layout = format!("{keyword} {name} size {} align {}", data.size, 1u64 << alignment_log2);
                    writeln!(out, "{}", sentence(vec![layout, contents(&name_of, data)]))
                }
                ItemKind::Alias { target, offset } => {
                    writeln!(out, "alias {name} {}", address(&name_of, *target, *offset))
                }
            }?;
        }
        Ok(())
    }
}

fn contents(name_of: NameOf, data: &Data) -> String {
    let length = data.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let mut words = vec![if length == 0 { String::new() } else { quoted(&data.bytes[..length]) }];
    for reference in &data.references {
        let minus = reference.minus.map(|minus| format!(" minus {}", place(name_of, minus))).unwrap_or_default();
        let size = if reference.size == 8 { String::new() } else { format!(" size {}", reference.size) };
        let target = place(name_of, reference.target) + &signed(reference.addend);
        words.push(format!("[{}: {target}{minus}{size}]", reference.offset));
    }
    sentence(words)
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn sentence(mut words: Vec<String>) -> String {
    words.retain(|word| !word.is_empty());
    words.join(" ")
}

fn when(condition: bool, word: impl ToString) -> String {
    if condition { word.to_string() } else { String::new() }
}

fn flag_words<F: bitflags::Flags>(flags: &F) -> String {
    sentence(flags.iter_names().map(|(name, _)| name.to_lowercase()).collect())
}

fn quoted(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02x}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}

fn signed(offset: i64) -> String {
    when(offset != 0, format_args!("{offset:+}"))
}

fn address(name_of: NameOf, symbol: SymbolId, offset: i64) -> String {
    let name = name_of(symbol);
    let is_plain = !name.is_empty() && name.bytes().all(super::tokens::is_name_byte);
    format!("@{}{}", if is_plain { name } else { quoted(name.as_bytes()) }, signed(offset))
}

fn place(name_of: NameOf, place: Place) -> String {
    match place {
        Place::Symbol(symbol) => address(name_of, symbol, 0),
        Place::Label { function, label } => format!("block_address({}, {label})", address(name_of, function, 0)),
    }
}

fn parameter(head: String, parameter: &Parameter) -> String {
    sentence(vec![
        head,
        flag_words(&parameter.flags),
        when(parameter.alignment_log2 != 0, format_args!("align {}", 1u64 << parameter.alignment_log2)),
        when(parameter.bytes != 0, format_args!("bytes {}", parameter.bytes)),
    ])
}

/// Everything from the opening parenthesis on. `head` gives what stands before each parameter's attributes.
fn signature(signature: &Signature, head: impl Fn(usize) -> String) -> String {
    let mut parameters: Vec<String> =
        signature.parameters.iter().enumerate().map(|(index, item)| parameter(head(index), item)).collect();
    if let Some(named) = signature.variadic_from {
        parameters.insert(named as usize, "...".into());
    }
    let results = list(signature.results.iter().map(|result| parameter(result.ty.to_string(), result)));
    sentence(vec![
        format!("({})", parameters.join(", ")),
        when(!results.is_empty(), format_args!("-> ({results})")),
        when(signature.convention != Convention::C, signature.convention.name()),
    ])
}

struct Printer<'a> {
    function: &'a Function,
    name_of: NameOf<'a>,
    numbers: SecondaryMap<Value, Option<u32>>,
}

impl Printer<'_> {
    fn symbol(&self, symbol: SymbolId) -> String {
        address(self.name_of, symbol, 0)
    }

    fn header(&self) -> Vec<String> {
        let function = self.function;
        let head = |index: usize| format!("v{index}: {}", function.signature.parameters[index].ty);
        let mut lines = vec![sentence(vec![
            format!("function {}{}", self.symbol(function.symbol), signature(&function.signature, head)),
            flag_words(&function.attributes),
            "{".into(),
        ])];
        let processor = &*function.processor;
        if *processor != Default::default() {
            let features = quoted(processor.features.join(",").as_bytes());
            lines.push(format!("  processor {} {features}", quoted(processor.name.as_bytes())));
        }
        lines.extend(function.personality.map(|symbol| format!("  personality {}", self.symbol(symbol))));
        for (slot, data) in function.slots.iter() {
            let array = match data.array {
                ArrayKind::None => "",
                ArrayKind::Small => " array",
                ArrayKind::Buffer => " buffer",
            };
            lines.push(format!("  {slot} size {} align {}{array}", data.size, 1u64 << data.alignment_log2));
        }
        lines
    }

    fn operand(&self, value: Value) -> String {
        let value = self.function.resolve(value);
        let instruction = &self.function[value];
        let (ty, bits, payload) = (instruction.ty, instruction.immediate(), instruction.payload(0));
        match instruction.opcode {
            Opcode::Constant if ty == Type::F64 && f64::from_bits(bits).is_finite() => {
                format!("{ty} {:?}", f64::from_bits(bits))
            }
            Opcode::Constant if ty == Type::F32 && f32::from_bits(bits as u32).is_finite() => {
                format!("{ty} {:?}", f32::from_bits(bits as u32))
            }
            Opcode::Constant if ty.is_float() => format!("{ty} {bits:#x}"),
            Opcode::Constant if ty == Type::I1 => format!("{ty} {bits}"),
            Opcode::Constant => format!("{ty} {}", integer::sign_extend(bits, ty.bits())),
            Opcode::WideConstant => {
                let lanes = self.function.wide_bytes(value).unwrap_or_default().chunks(ty.element().bytes() as usize);
                let lane = |lane: &[u8]| {
                    let digits: String = lane.iter().rev().map(|byte| format!("{byte:02x}")).collect();
                    format!("0x{:0>1}", digits.trim_start_matches('0'))
                };
                format!("{ty} [{}]", list(lanes.map(lane)))
            }
            Opcode::Undefined => format!("{ty} undef"),
            Opcode::Symbol => address(self.name_of, SymbolId::from_u32(payload), bits as i64),
            Opcode::BlockAddress => {
                let (function, label) = (SymbolId::from_u32(payload), instruction.payload(1));
                place(self.name_of, Place::Label { function, label })
            }
            Opcode::StackSlot => format!("slot{payload}"),
            Opcode::Assembly => {
                let assembly = &self.function.assembly[payload as usize];
                let texts =
                    list([&assembly.template, &assembly.constraints].map(|text| quoted(text.as_bytes())).into_iter());
                format!("asm({texts}{})", when(assembly.has_side_effects, " volatile"))
            }
            _ => self.numbers[value].map_or_else(|| format!("%unplaced.{value}"), |number| format!("v{number}")),
        }
    }

    fn instruction(&self, value: Value) -> Vec<String> {
        let function = self.function;
        let instruction = &function[value];
        let (opcode, ty, operands) = (instruction.opcode, instruction.ty, function.operands(value));
        let mut words = vec![when(ty != Type::VOID, self.operand(value) + " ="), opcode.name().into()];
        words.push(when(ty != Type::VOID && !opcode.is_call(), ty));
        words.extend(flag_names(opcode, ty).iter().map(|&(flag, name)| when(instruction.flags.contains(flag), name)));
        match detail_of(opcode) {
            Detail::None => {}
            Detail::Intrinsic => words.push(quoted(self.function.intrinsic_name(value).as_bytes())),
            Detail::Number => words.push(instruction.detail.to_string()),
            Detail::Named(name) => words.push(name(instruction.detail as usize).unwrap_or("?").into()),
            Detail::Access => {
                let access = instruction.access();
                words.push(when(opcode == Opcode::AtomicUpdate, access.operation.name()));
                words.push(when(access.ordering != Ordering::NotAtomic, access.ordering.name()));
                words.push(when(access.alignment_log2 != 0, format_args!("align {}", 1u64 << access.alignment_log2)));
            }
        }
        match opcode {
            Opcode::Phi => words.push(list(
                function.phi_inputs(value).map(|(block, input)| format!("[{block}: {}]", self.operand(input))),
            )),
            Opcode::Call | Opcode::Invoke => {
                let site = function.call_site(value);
                words.push(when(site.tail != TailKind::None, site.tail.name()));
                words.push(when(site.is_arc_intrinsic, "arc"));
                let arguments = signature(&site.signature, |index| self.operand(operands[index + 1]));
                words.push(self.operand(operands[0]) + &arguments);
                words.push(flag_words(&site.attributes));
                words.extend(site.attached_call.map(|symbol| format!("attached {}", self.symbol(symbol))));
            }
            _ => words.push(list(operands.iter().map(|&operand| self.operand(operand)))),
        }
        match opcode {
            Opcode::Load | Opcode::Store => words.extend(
                function
                    .alias_tag(value)
                    .map(|tag| format!("tag({})", list(tag.0.iter().map(|(ty, offset)| format!("{ty:#x}:{offset}"))))),
            ),
            Opcode::Switch => {
                words.push(format!("cases({})", list(function.switch_cases(value).iter().map(u64::to_string))));
            }
            Opcode::LandingPad => {
                let pad = &function.landing_pads[instruction.payload(0) as usize];
                words.push(when(pad.is_cleanup, "cleanup"));
                words.extend(pad.clauses.iter().map(|clause| match clause {
                    Clause::Catch(None) => "catch_all".into(),
                    Clause::Catch(Some(symbol)) => format!("catch {}", self.symbol(*symbol)),
                    Clause::Filter(types) => format!("filter({})", list(types.iter().map(|&ty| self.symbol(ty)))),
                }));
            }
            _ => {}
        }
        words
    }
}
