//! The state of a random function as it is written: its text, the values in scope and its memory.

use std::fmt;

use fastrand::Rng;
use thinweld_tests::cache::Fingerprint;

use super::types::Type;
use crate::fuzz::recipe::pick;

/// The size of the input and of the function's own memory, which no type exceeds. The driver has the same.
pub const MEMORY_SIZE: u32 = 512;

/// A register or a constant. It prints with its type.
#[derive(Clone)]
pub struct Value {
    pub ty: Type,
    pub text: String,
}

impl Value {
    pub fn splat(ty: Type, lane: impl fmt::Display) -> Self {
        Self { ty, text: ty.splat(lane) }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.ty, self.text)
    }
}

pub struct Builder {
    pub random: Rng,
    /// The few types that this function mostly uses, so that results become operands.
    pub palette: Vec<Type>,
    pub oddness: u32,
    pub text: String,
    pub block: String,
    /// Of the functions that the text calls.
    pub declarations: Vec<String>,
    /// The values in scope, and whether anything uses each.
    pub scope: Vec<(Value, bool)>,
    names: usize,
}

impl Builder {
    pub fn new(random: Rng, palette: Vec<Type>, oddness: u32) -> Self {
        let (text, block) = (String::new(), "entry".into());
        Self { random, palette, oddness, text, block, declarations: Vec::new(), scope: Vec::new(), names: 0 }
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        pick(&mut self.random, choices)
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    pub fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(["  ", line.as_ref(), "\n"]);
    }

    pub fn start_block(&mut self, label: &str) {
        self.text.extend([label, ":\n"]);
        self.block = label.into();
    }

    /// Writes an instruction whose result has no type of ours, and gives its name.
    pub fn assign(&mut self, instruction: String) -> String {
        let name = self.name("%v");
        self.line(format!("{name} = {instruction}"));
        name
    }

    pub fn emit(&mut self, ty: Type, instruction: String) -> Value {
        Value { ty, text: self.assign(instruction) }
    }

    pub fn binary(&mut self, operation: &str, left: &Value, right: &Value) -> Value {
        let ty = if operation.contains("cmp ") { left.ty.with_bits(1) } else { left.ty };
        self.emit(ty, format!("{operation} {left}, {}", right.text))
    }

    pub fn with_constant(&mut self, operation: &str, left: &Value, lane: impl fmt::Display) -> Value {
        self.binary(operation, left, &Value::splat(left.ty, lane))
    }

    pub fn select(&mut self, condition: &Value, chosen: &Value, other: &Value) -> Value {
        self.emit(chosen.ty, format!("select {condition}, {chosen}, {other}"))
    }

    pub fn cast(&mut self, operation: &str, value: &Value, ty: Type) -> Value {
        self.emit(ty, format!("{operation} {value} to {ty}"))
    }

    /// LLVM's parser corrects the suffix of an intrinsic, so any will do that tells the types apart.
    pub fn call_intrinsic(&mut self, result: &str, name: &str, arguments: &[&Value]) -> String {
        let types = arguments.iter().map(|argument| argument.ty.to_string()).collect::<Vec<_>>().join(", ");
        let callee = format!("{result} @llvm.{name}.t{}", Fingerprint::of((result, &types)));
        self.declarations.push(format!("declare {callee}({types})\n"));
        let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
        self.assign(format!("call {callee}({})", arguments.join(", ")))
    }

    pub fn intrinsic(&mut self, ty: Type, name: &str, arguments: &[&Value]) -> Value {
        Value { ty, text: self.call_intrinsic(&ty.to_string(), name, arguments) }
    }

    pub fn offer(&mut self, value: Value) {
        self.scope.push((value, false));
    }

    /// Mostly a type of the palette.
    pub fn any_type(&mut self) -> Type {
        if self.one_in(8) {
            return Type::random(&mut self.random, self.oddness);
        }
        pick(&mut self.random, &self.palette)
    }

    /// A value in scope of an accepted type, most often a recent one.
    pub fn existing(&mut self, accepts: impl Fn(Type) -> bool) -> Option<Value> {
        let mut candidates: Vec<_> = self.scope.iter_mut().rev().filter(|(value, _)| accepts(value.ty)).collect();
        candidates.truncate(pick(&mut self.random, &[1, 3, usize::MAX]));
        let (value, is_used) = self.random.choice(candidates)?;
        *is_used = true;
        Some(value.clone())
    }

    pub fn variable(&mut self, ty: Type) -> Value {
        let existing = if self.one_in(10) { None } else { self.existing(|other| other == ty) };
        existing.unwrap_or_else(|| {
            let value = self.load("%input", ty);
            self.scope.push((value.clone(), true));
            value
        })
    }

    pub fn constant(&mut self, ty: Type) -> Value {
        Value { ty, text: ty.any_constant(&mut self.random) }
    }

    pub fn operand(&mut self, ty: Type) -> Value {
        if self.one_in(3) { self.constant(ty) } else { self.variable(ty) }
    }

    /// Converts between integers of one shape.
    pub fn resize(&mut self, value: &Value, bits: u32) -> Value {
        if bits == value.ty.bits() {
            return value.clone();
        }
        let operation = if bits < value.ty.bits() { "trunc" } else { self.pick(&["zext", "sext"]) };
        self.cast(operation, value, value.ty.with_bits(bits))
    }

    /// Some scalar integer in scope, made `bits` wide.
    pub fn integer(&mut self, bits: u32) -> Value {
        let existing = self.existing(|ty| ty.lanes.is_none() && !ty.is_float());
        let value = existing.unwrap_or_else(|| self.variable(Type::integer(32)));
        self.resize(&value, bits)
    }

    /// Replaces NaNs, whose bits are not defined.
    pub fn definite(&mut self, value: &Value) -> Value {
        if !value.ty.is_float() {
            return value.clone();
        }
        let is_nan = self.binary("fcmp uno", value, value);
        self.select(&is_nan, &Value::splat(value.ty, "-7.5"), value)
    }

    /// An address near the start of `base`, so that accesses overlap, followed by its alignment.
    pub fn address(&mut self, base: &str) -> String {
        let alignment = self.pick(&[1, 2, 4, 8, 8, 8, 16]);
        let offset = alignment * self.random.u32(..if base == "%input" { 192 } else { 48 } / alignment);
        let mut address = self.assign(format!("getelementptr inbounds i8, ptr {base}, i64 {offset}"));
        if self.one_in(8) {
            let bits = self.pick(&[8, 32, 64]);
            let any = self.integer(bits);
            let index = self.with_constant("and", &any, 3);
            address = self.assign(format!("getelementptr inbounds [{alignment} x i8], ptr {address}, {index}"));
        }
        format!("ptr {address}, align {alignment}")
    }

    pub fn load(&mut self, base: &str, ty: Type) -> Value {
        let (address, stored) = (self.address(base), ty.stored());
        let value = self.emit(stored, format!("load {stored}, {address}"));
        // A loaded NaN may be a signalling one, which some operations treat in ways of their own.
        if ty.is_float() { self.definite(&value) } else { self.resize(&value, ty.bits()) }
    }

    /// Stores defined bits only.
    pub fn store(&mut self, value: &Value, address: &str) {
        let definite = self.definite(value);
        let stored = self.resize(&definite, value.ty.stored().bits());
        self.line(format!("store {stored}, {address}"));
    }
}
