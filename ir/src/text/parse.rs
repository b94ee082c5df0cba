//! Text to IR.

use super::tokens::Tokens;
use super::{Detail, Item, ItemKind, Module, Names, Scope, detail_of, flag_names};
use crate::{
    Access, AliasTag, ArrayKind, AtomicOperation, Block, CallSite, Clause, Convention, Data, DataReference, Edge,
    Flags, Function, InlineAssembly, Instruction, LandingPad, Opcode, Ordering, Parameter, Place, Processor, Signature,
    SlotData, SymbolId, TailKind, Type, Value,
};
use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashMap;
use std::sync::Arc;

const ROUND: [&str; 2] = ["(", ")"];
/// Blocks keep their numbers, so a number costs memory.
const BLOCK_LIMIT: u32 = 1 << 22;

/// Does not verify the functions. Symbols need no declaration.
pub fn parse_module(text: &str) -> Result<Module> {
    let mut module = Module::default();
    let mut open: Option<Body> = None;
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        let tokens = &mut Tokens(line);
        let mut parse_line = || {
            if tokens.peek().is_empty() {
                return Ok(());
            }
            if let Some(body) = open.take_if(|_| tokens.eat("}")) {
                module.items.push(body.finish()?);
            } else if let Some(body) = &mut open {
                body.line(tokens, &mut module.names)?;
            } else {
                open = item(tokens, &mut module)?;
            }
            tokens.finish()
        };
        parse_line().with_context(|| format!("line {number}"))?;
    }
    ensure!(open.is_none(), "the last function does not end");
    Ok(module)
}

/// Adds a one-line item to the module, or starts a function.
fn item<'a>(tokens: &mut Tokens<'a>, module: &mut Module) -> Result<Option<Body<'a>>> {
    let names = &mut module.names;
    let scope = tokens.take(Scope::from_name).unwrap_or(Scope::Global);
    let keyword = tokens.next();
    ensure!(["function", "declare", "alias", "constant", "variable"].contains(&keyword), "unexpected `{keyword}`");
    let symbol = symbol(tokens, names)?;
    let kind = match keyword {
        "function" => return Body::start(tokens, symbol, scope).map(Some),
        "declare" => ItemKind::Declaration(tokens.flags()),
        "alias" => ItemKind::Alias { target: self::symbol(tokens, names)?, offset: tokens.offset() },
        _ => {
            tokens.expect("size")?;
            let (size, alignment_log2) = (tokens.number()?, tokens.alignment()?);
            ItemKind::Variable { data: data(tokens, names, size)?, is_constant: keyword == "constant", alignment_log2 }
        }
    };
    module.items.push(Item { symbol, scope, kind });
    Ok(None)
}

fn data(tokens: &mut Tokens, names: &mut Names, size: u64) -> Result<Data> {
    let bytes = if tokens.peek() == "\"" { tokens.bytes()? } else { Vec::new() };
    ensure!(bytes.len() as u64 <= size, "the bytes do not fit");
    let mut references = Vec::new();
    while tokens.eat("[") {
        let offset: u64 = tokens.number()?;
        tokens.expect(":")?;
        let (target, addend) = (place(tokens, names)?, tokens.offset());
        let minus = if tokens.eat("minus") { Some(place(tokens, names)?) } else { None };
        let width: u8 = if tokens.eat("size") { tokens.number()? } else { 8 };
        tokens.expect("]")?;
        ensure!(offset.saturating_add(width.into()) <= size, "the reference does not fit");
        references.push(DataReference { offset, size: width, target, minus, addend });
    }
    references.sort_by_key(|reference| reference.offset);
    Ok(Data { size, bytes, references })
}

fn symbol(tokens: &mut Tokens, names: &mut Names) -> Result<SymbolId> {
    tokens.expect("@")?;
    Ok(if tokens.peek() == "\"" { names.intern(&tokens.string()?) } else { names.intern(tokens.next()) })
}

fn place(tokens: &mut Tokens, names: &mut Names) -> Result<Place> {
    if !tokens.eat("block_address") {
        return symbol(tokens, names).map(Place::Symbol);
    }
    tokens.expect("(")?;
    let function = symbol(tokens, names)?;
    tokens.expect(",")?;
    let label = tokens.number()?;
    tokens.expect(")")?;
    Ok(Place::Label { function, label })
}

fn type_named(name: &str) -> Option<Type> {
    let (element, lanes) = name.split_once('x').map_or((name, None), |(element, lanes)| (element, Some(lanes)));
    let count = |digits: &str| digits.parse().ok().filter(|count| (1..=Type::MAXIMUM_BITS).contains(count));
    let others = [Type::TUPLE, Type::POINTER, Type::F16, Type::BF16, Type::F32, Type::F64, Type::F80, Type::F128];
    let element = match element.strip_prefix('i') {
        Some(bits) => Type::integer(count(bits)?),
        None => others.into_iter().find(|ty| ty.to_string() == element)?,
    };
    lanes.map_or(Some(element), |lanes| Some(element.vector(count(lanes)?)))
}

fn numbered(token: &str, prefix: &str) -> Option<u32> {
    token.strip_prefix(prefix)?.parse().ok()
}

fn is_value_name(token: &str) -> bool {
    token.starts_with('%') || numbered(token, "v").is_some()
}

fn parameter(tokens: &mut Tokens, ty: Type) -> Result<Parameter> {
    let (flags, alignment_log2) = (tokens.flags(), tokens.alignment()?);
    Ok(Parameter { ty, flags, alignment_log2, bytes: if tokens.eat("bytes") { tokens.number()? } else { 0 } })
}

/// `head` reads what stands before each parameter's attributes.
fn signature<'a>(tokens: &mut Tokens<'a>, mut head: impl FnMut(&mut Tokens<'a>) -> Result<Type>) -> Result<Signature> {
    let mut signature = Signature::plain(&[], &[]);
    tokens.list(ROUND, |tokens| {
        if tokens.eat("...") {
            signature.variadic_from = Some(signature.parameters.len() as u32);
        } else {
            let ty = head(tokens)?;
            signature.parameters.push(parameter(tokens, ty)?);
        }
        Ok(())
    })?;
    if tokens.eat("->") {
        signature.results = tokens.list(ROUND, |tokens| {
            let ty = tokens.require("a type", type_named)?;
            parameter(tokens, ty)
        })?;
    }
    signature.convention = tokens.take(Convention::from_name).unwrap_or(Convention::C);
    Ok(signature)
}

/// One lane of a constant, as little-endian bytes.
fn lane(tokens: &mut Tokens, ty: Type) -> Result<Vec<u8>> {
    let mut bytes = tokens.require("a number", |token| match token.strip_prefix("0x") {
        Some(digits) => {
            let pairs = digits.as_bytes().rchunks(2);
            pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect()
        }
        None if ty == Type::F64 => Some(token.parse::<f64>().ok()?.to_le_bytes().to_vec()),
        None if ty == Type::F32 => Some(token.parse::<f32>().ok()?.to_le_bytes().to_vec()),
        None => {
            let number = token.parse::<i128>().ok()?;
            Some((0..ty.bytes()).map(|index| (number >> (index * 8).min(127)) as u8).collect::<Vec<u8>>())
        }
    })?;
    bytes.resize(ty.bytes() as usize, 0);
    if let Some(last) = bytes.last_mut() {
        *last &= 0xff >> (ty.bytes() * 8 - ty.bits());
    }
    Ok(bytes)
}

struct Body<'a> {
    function: Function,
    scope: Scope,
    block: Block,
    /// A value that is used before its definition is `Removed` until then.
    values: HashMap<&'a str, Value>,
    slots: HashMap<u32, Value>,
}

impl<'a> Body<'a> {
    fn start(tokens: &mut Tokens<'a>, symbol: SymbolId, scope: Scope) -> Result<Body<'a>> {
        let mut values = HashMap::new();
        let signature = signature(tokens, |tokens| {
            let (name, value) = (tokens.next(), Value::from_u32(values.len() as u32));
            ensure!(is_value_name(name) && values.insert(name, value).is_none(), "`{name}` cannot name a parameter");
            tokens.expect(":")?;
            tokens.require("a type", type_named)
        })?;
        let function = Function::new(symbol, Arc::new(signature), tokens.flags(), Arc::default());
        tokens.expect("{")?;
        Ok(Body { function, scope, block: Block::ENTRY, values, slots: HashMap::new() })
    }

    fn finish(self) -> Result<Item> {
        let mut function = self.function;
        let undefined = self.values.iter().filter(|(_, value)| function[**value].opcode == Opcode::Removed);
        if let Some((name, _)) = undefined.min() {
            bail!("{name} is never defined");
        }
        for call in function.instructions().filter(|&value| function[value].opcode.is_call()).collect::<Vec<_>>() {
            let types: Vec<Type> = function.operands(call)[1..].iter().map(|&value| function[value].ty).collect();
            let signature = Arc::make_mut(&mut function.call_site_mut(call).signature);
            signature.parameters.iter_mut().zip(types).for_each(|(parameter, ty)| parameter.ty = ty);
        }
        Ok(Item { symbol: function.symbol, scope: self.scope, kind: ItemKind::Function(Box::new(function)) })
    }

    fn line(&mut self, tokens: &mut Tokens<'a>, names: &mut Names) -> Result<()> {
        if tokens.eat("processor") {
            let name = tokens.string()?;
            let mut features: Vec<String> = tokens.string()?.split_terminator(',').map(String::from).collect();
            features.sort();
            self.function.processor = Arc::new(Processor { name, features });
        } else if tokens.eat("personality") {
            self.function.personality = Some(symbol(tokens, names)?);
        } else if let Some(number) = tokens.take(|token| numbered(token, "slot")) {
            tokens.expect("size")?;
            let (size, alignment_log2) = (tokens.number()?, tokens.alignment()?);
            let kinds = [("array", ArrayKind::Small), ("buffer", ArrayKind::Buffer)];
            let array = kinds.into_iter().find(|kind| tokens.eat(kind.0)).map_or(ArrayKind::None, |kind| kind.1);
            self.slots.insert(number, self.function.add_slot(SlotData { size, alignment_log2, array }));
        } else if numbered(tokens.peek(), "b").is_some() {
            self.block = self.block(tokens)?;
            tokens.expect(":")?;
            self.function[self.block].label = if tokens.eat("label") { Some(tokens.number()?) } else { None };
        } else {
            self.statement(tokens, names)?;
        }
        Ok(())
    }

    fn block(&mut self, tokens: &mut Tokens) -> Result<Block> {
        let number = tokens.require("a block", |token| numbered(token, "b").filter(|&number| number < BLOCK_LIMIT))?;
        while self.function.blocks.len() <= number as usize {
            self.function.add_block();
        }
        Ok(Block::from_u32(number))
    }

    fn value(&mut self, name: &'a str) -> Value {
        let placeholder = Instruction::new(Opcode::Removed, Type::VOID, &[]);
        *self.values.entry(name).or_insert_with(|| self.function.create(placeholder))
    }

    fn operand(&mut self, tokens: &mut Tokens<'a>, names: &mut Names) -> Result<Value> {
        let function = &mut self.function;
        if is_value_name(tokens.peek()) {
            Ok(self.value(tokens.next()))
        } else if let Some(slot) = tokens.take(|token| self.slots.get(&numbered(token, "slot")?)) {
            Ok(*slot)
        } else if let Some(ty) = tokens.take(|token| type_named(token).filter(|ty| ty.bits() != 0)) {
            if tokens.eat("undef") {
                return Ok(function.undefined(ty));
            }
            let lanes = match tokens.peek() {
                "[" => tokens.list(["[", "]"], |tokens| lane(tokens, ty.element()))?,
                _ => vec![lane(tokens, ty.element())?; ty.lanes() as usize],
            };
            ensure!(lanes.len() == ty.lanes() as usize, "{ty} does not have {} lanes", lanes.len());
            Ok(function.constant_from_bytes(ty, &lanes.concat()))
        } else if tokens.eat("asm") {
            tokens.expect("(")?;
            let template = tokens.string()?;
            tokens.expect(",")?;
            let (constraints, has_side_effects) = (tokens.string()?, tokens.eat("volatile"));
            tokens.expect(")")?;
            Ok(function.add_assembly(Arc::new(InlineAssembly { template, constraints, has_side_effects })))
        } else {
            ensure!(["@", "block_address"].contains(&tokens.peek()), "expected an operand, found `{}`", tokens.peek());
            Ok(match place(tokens, names)? {
                Place::Symbol(symbol) => function.symbol_address(symbol, tokens.offset()),
                Place::Label { function: owner, label } => function.block_address(owner, label),
            })
        }
    }

    fn statement(&mut self, tokens: &mut Tokens<'a>, names: &mut Names) -> Result<()> {
        let name = is_value_name(tokens.peek()).then(|| tokens.next());
        if name.is_some() {
            tokens.expect("=")?;
        }
        let is_placed = |opcode: &Opcode| *opcode as u8 > Opcode::Removed as u8;
        let opcode = tokens.require("an opcode", |token| Opcode::from_name(token).filter(is_placed))?;
        let ty = if name.is_some() && !opcode.is_call() { tokens.require("a type", type_named)? } else { Type::VOID };
        // A call's type follows its flags, which only a call that gives floats has.
        let known = flag_names(opcode, if opcode.is_call() { Type::F64 } else { ty });
        let mut flags = Flags::empty();
        while let Some(flag) = tokens.take(|token| known.iter().find(|flag| flag.1 == token)) {
            flags |= flag.0;
        }
        let detail = detail(tokens, opcode, &mut self.function)?;
        let instruction = self.instruction(tokens, names, opcode, ty)?.with_flags(flags).with_detail(detail);
        let value = match name {
            Some(name) => {
                let value = self.value(name);
                ensure!(self.function[value].opcode == Opcode::Removed, "{name} is defined twice");
                self.function[value] = instruction;
                value
            }
            None => self.function.create(instruction),
        };
        self.function[self.block].instructions.push(value);
        let mut more = tokens.eat("to");
        while more {
            let edge = Edge { target: self.block(tokens)?, weight: if tokens.eat(":") { tokens.number()? } else { 0 } };
            self.function[self.block].successors.push(edge);
            more = tokens.eat(",");
        }
        Ok(())
    }

    fn instruction(
        &mut self,
        tokens: &mut Tokens<'a>,
        names: &mut Names,
        opcode: Opcode,
        ty: Type,
    ) -> Result<Instruction> {
        match opcode {
            Opcode::Call | Opcode::Invoke => return self.call(tokens, names, opcode),
            Opcode::LandingPad => return self.landing_pad(tokens, names),
            Opcode::Phi => {
                let mut inputs = Vec::new();
                while (inputs.is_empty() || tokens.eat(",")) && tokens.eat("[") {
                    let block = self.block(tokens)?;
                    tokens.expect(":")?;
                    inputs.push((block, self.operand(tokens, names)?));
                    tokens.expect("]")?;
                }
                return Ok(self.function.phi(ty, &inputs));
            }
            _ => {}
        }
        let mut operands = Vec::new();
        while !["", "to"].contains(&tokens.peek()) && (operands.is_empty() || tokens.eat(",")) {
            operands.push(self.operand(tokens, names)?);
        }
        let Some(count) = opcode.operand_count() else { return Ok(self.function.with_list(opcode, ty, operands)) };
        ensure!(operands.len() == count, "`{}` takes {count} operands", opcode.name());
        if opcode == Opcode::Switch {
            tokens.expect("cases")?;
            return Ok(self.function.switch(operands[0], tokens.list(ROUND, Tokens::number)?));
        }
        let instruction = Instruction::new(opcode, ty, &operands);
        if !matches!(opcode, Opcode::Load | Opcode::Store) || !tokens.eat("tag") {
            return Ok(instruction);
        }
        let steps = tokens.list(ROUND, |tokens| {
            let ty = tokens.number()?;
            tokens.expect(":")?;
            Ok((ty, tokens.number()?))
        })?;
        self.function.alias_tags.push(AliasTag(steps.into()));
        Ok(instruction.with_payload(2, self.function.alias_tags.len() as u32))
    }

    fn call(&mut self, tokens: &mut Tokens<'a>, names: &mut Names, opcode: Opcode) -> Result<Instruction> {
        let tail = tokens.take(TailKind::from_name).unwrap_or(TailKind::None);
        let is_arc_intrinsic = tokens.eat("arc");
        let callee = self.operand(tokens, names)?;
        let mut arguments = Vec::new();
        // The arguments' types are filled in when the function ends and all are known.
        let signature = Arc::new(signature(tokens, |tokens| {
            arguments.push(self.operand(tokens, names)?);
            Ok(Type::VOID)
        })?);
        let attributes = tokens.flags();
        let attached_call = if tokens.eat("attached") { Some(symbol(tokens, names)?) } else { None };
        let site = CallSite { signature, attributes, tail, attached_call, is_arc_intrinsic };
        Ok(self.function.call(opcode, site, callee, &arguments))
    }

    fn landing_pad(&mut self, tokens: &mut Tokens, names: &mut Names) -> Result<Instruction> {
        let mut pad = LandingPad { is_cleanup: tokens.eat("cleanup"), clauses: Vec::new() };
        while !tokens.peek().is_empty() {
            pad.clauses.push(match tokens.next() {
                "catch_all" => Clause::Catch(None),
                "catch" => Clause::Catch(Some(symbol(tokens, names)?)),
                "filter" => Clause::Filter(tokens.list(ROUND, |tokens| symbol(tokens, names))?),
                other => bail!("expected a clause, found `{other}`"),
            });
        }
        Ok(self.function.landing_pad(pad))
    }
}

fn detail(tokens: &mut Tokens, opcode: Opcode, function: &mut Function) -> Result<u16> {
    match detail_of(opcode) {
        Detail::None => Ok(0),
        Detail::Intrinsic => Ok(function.intrinsic_detail(&tokens.string()?)),
        Detail::Number => tokens.number(),
        Detail::Named(name) => tokens.require("the kind of operation", |token| {
            (0..).map_while(name).position(|name| name == token).map(|index| index as u16)
        }),
        Detail::Access => {
            let operation = tokens.take(AtomicOperation::from_name).unwrap_or(AtomicOperation::Exchange);
            let ordering = tokens.take(Ordering::from_name).unwrap_or(Ordering::NotAtomic);
            Ok(Access { operation, ordering, alignment_log2: tokens.alignment()? }.detail())
        }
    }
}
