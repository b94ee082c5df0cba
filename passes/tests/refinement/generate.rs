//! Small random functions in the IR's text form, full of poison and of the patterns that rules look for.

use fastrand::Rng;
use thinweld_ir::{FloatPredicate, Overflow, Predicate, Type};

use crate::interpret::{NARROW, OBJECT_SIZE, TABLE_TEXT};
use crate::operations::ones;

/// Each has all that the one before it has.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Shape {
    /// Operations whose operands are all constants.
    Constants,
    Straight,
    /// Also memory.
    Branches,
    Loops,
}

const COMMON: &[&str] = &["add", "sub", "mul", "and", "and", "or", "xor", "shl", "lshr", "ashr"];
const RARE: &[&str] =
    &["udiv", "sdiv", "urem", "srem", "smin", "smax", "umin", "umax", "sadd_sat", "uadd_sat", "ssub_sat", "usub_sat"];

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

/// Often one of `others`, or next to one.
pub fn awkward_number(random: &mut Rng, ty: Type, others: &[u128]) -> u128 {
    let width = ty.bits();
    if ty.is_float() {
        let power = 2_f64.powi(pick(random, &[1, 7, 8, 24, 31, 32, 63, 64]));
        let any = f64::from_bits(random.u64(..) >> 8 | 0x3f << 56);
        let choices = [0.0, 1.0, 0.5, 0.1, 1e-40, 3e38, 1e308, f64::INFINITY, f64::NAN, power, power - 1.0, any, any];
        let number = pick(random, &choices).copysign(pick(random, &[1.0, -1.0]));
        return if width == 32 { (number as f32).to_bits().into() } else { number.to_bits().into() };
    }
    let power = 1 << random.u32(..width);
    let number = match random.u32(..12) {
        0..=2 if !others.is_empty() => pick(random, others).wrapping_add_signed(pick(random, &[0, 0, 0, 1, -1])),
        3 => power,
        4 => power - 1,
        5 => !(power - 1),
        6 => (1 << (width - 1)) - random.u128(..2),
        7 => random.u128(..=u128::from(width)),
        8 => random.u128(..),
        // Just past a tie between two floats, which rounding twice gets wrong.
        9 if width >= 64 => 1 << 60 | 1 << 36 | 1,
        _ => pick(random, &[0, 0, 1, 1, 2, u128::MAX]),
    };
    number & ones(width)
}

#[derive(Clone)]
struct Named {
    name: String,
    ty: Type,
    /// The opcode, what follows the flags, and the operands among that, if it is a pure instruction.
    opcode: &'static str,
    rest: String,
    operands: Vec<String>,
}

struct Writer {
    random: Rng,
    shape: Shape,
    types: Vec<Type>,
    text: String,
    scope: Vec<Named>,
    constants: Vec<u128>,
    names: usize,
    block: usize,
    blocks: usize,
}

impl Writer {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        pick(&mut self.random, choices)
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn any_type(&mut self) -> Type {
        pick(&mut self.random, &self.types)
    }

    fn line(&mut self, line: String) {
        self.text.extend([&line, "\n"]);
    }

    fn declare(&mut self, ty: Type) -> String {
        self.names += 1;
        let name = format!("%x{}", self.names);
        self.scope.push(Named { name: name.clone(), ty, opcode: "", rest: String::new(), operands: Vec::new() });
        name
    }

    fn flags(&mut self, opcode: &str) -> String {
        let (flags, odds): (&[&str], _) = match opcode {
            "add" | "sub" | "mul" | "shl" | "trunc" => (&["nuw ", "nsw "], 4),
            "udiv" | "sdiv" | "lshr" | "ashr" => (&["exact "], 4),
            "or" => (&["disjoint "], 4),
            "zext" | "uitofp" => (&["nneg "], 4),
            "ctlz" | "cttz" => (&["zero_is_poison "], 3),
            "ptradd" => (&["inbounds ", "nuw "], 4),
            "fadd" | "fsub" | "fmul" | "fdiv" | "fneg" | "fcmp" | "fpext" | "fptrunc" => {
                (&["nnan ", "ninf ", "nsz ", "arcp ", "contract ", "afn ", "reassoc "], 10)
            }
            _ => (&[], 1),
        };
        flags.iter().copied().filter(|_| self.one_in(odds)).collect()
    }

    fn define(&mut self, named: Named) -> String {
        let (name, flags) = (self.declare(named.ty), self.flags(named.opcode));
        self.line(format!("{name} = {} {} {flags}{}", named.opcode, named.ty, named.rest));
        *self.scope.last_mut().unwrap() = Named { name: name.clone(), ..named };
        name
    }

    fn emit(&mut self, opcode: &'static str, ty: Type, detail: &str, operands: &[&String]) -> String {
        let operands: Vec<String> = operands.iter().copied().cloned().collect();
        self.define(Named {
            name: String::new(),
            ty,
            opcode,
            rest: format!("{detail} {}", operands.join(", ")),
            operands,
        })
    }

    fn constant(&mut self, ty: Type) -> String {
        if ty.bits() <= NARROW && self.one_in(12) {
            return format!("{ty} undef");
        }
        let number = awkward_number(&mut self.random, ty, &self.constants);
        self.constants.push(number);
        format!("{ty} {number:#x}")
    }

    /// Most often the latest.
    fn existing(&mut self, accepts: impl Fn(&Named) -> bool) -> Option<Named> {
        let most = self.pick(&[1, 1, 2, usize::MAX]);
        let candidates: Vec<_> = self.scope.iter().rev().filter(|named| accepts(named)).take(most).collect();
        self.random.choice(candidates).cloned()
    }

    fn variable(&mut self, ty: Type) -> String {
        let existing = self.existing(|named| named.ty == ty).filter(|_| self.shape > Shape::Constants);
        existing.map_or_else(|| self.constant(ty), |named| named.name)
    }

    fn operand(&mut self, ty: Type) -> String {
        if self.one_in(2) { self.constant(ty) } else { self.variable(ty) }
    }

    /// A second operand, which may be one that went into the first.
    fn partner(&mut self, first: &Named) -> String {
        let is_binary = COMMON.contains(&first.opcode) && self.shape > Shape::Constants;
        if is_binary && self.one_in(4) { self.pick(&first.operands) } else { self.operand(first.ty) }
    }

    fn subject(&mut self) -> Named {
        let mut named = self.existing(|_| true).unwrap();
        if self.shape == Shape::Constants || self.one_in(12) {
            named.ty = self.any_type();
            (named.name, named.opcode) = (self.constant(named.ty), "");
        }
        named
    }

    fn comparison(&mut self, left: &Named) -> String {
        let right = self.partner(left);
        if left.ty.is_float() {
            let predicate = self.pick(FloatPredicate::ALL).name();
            return self.emit("fcmp", Type::I1, predicate, &[&left.name, &right]);
        }
        let predicate = if self.one_in(4) { self.pick(&["eq", "ne"]) } else { self.pick(Predicate::ALL).name() };
        // An address does not say in what order objects lie.
        let predicate = if left.ty == Type::POINTER { self.pick(&["eq", "ne"]) } else { predicate };
        self.emit("icmp", Type::I1, predicate, &[&left.name, &right])
    }

    fn condition(&mut self) -> String {
        let subject = self.subject();
        let first = if self.one_in(4) { self.variable(Type::I1) } else { self.comparison(&subject) };
        if self.shape == Shape::Constants || !self.one_in(3) {
            return first;
        }
        let (second, [no, yes]) = (self.comparison(&subject), [0, 1].map(|bit| format!("i1 {bit}")));
        match self.pick(&["and", "or", "not", "both", "either"]) {
            "not" => self.emit("xor", Type::I1, "", &[&first, &yes]),
            "both" => self.emit("select", Type::I1, "", &[&first, &second, &no]),
            "either" => self.emit("select", Type::I1, "", &[&first, &yes, &second]),
            opcode => self.emit(opcode, Type::I1, "", &[&first, &second]),
        }
    }

    fn cast(&mut self, Named { name, ty: from, .. }: Named) -> String {
        let (to, is_signed) = (self.any_type(), self.one_in(2));
        let (opcode, to) = match (from.is_float(), to.is_float()) {
            _ if from == Type::POINTER => ("ptrtoint", Type::I64),
            _ if to == Type::POINTER && from == Type::I64 => ("inttoptr", to),
            _ if to == Type::POINTER => ("freeze", from),
            _ if from.bits() == to.bits() && (from == to || self.one_in(2)) => ("bitcast", to),
            (true, true) => (if to.bits() > from.bits() { "fpext" } else { "fptrunc" }, to),
            (true, false) => (if is_signed { "fptosi" } else { "fptoui" }, to),
            (false, true) => (if is_signed { "sitofp" } else { "uitofp" }, to),
            _ if to.bits() < from.bits() => ("trunc", to),
            _ => (if is_signed { "sext" } else { "zext" }, to),
        };
        self.emit(opcode, to, "", &[&name])
    }

    fn address(&mut self, base: &str) -> String {
        let offset = format!("i64 {}", self.pick(&[0, 0, 0, 1, 2, 4, 8, 8, 12]));
        if offset == "i64 0" { base.into() } else { self.emit("ptradd", Type::POINTER, "", &[&base.into(), &offset]) }
    }

    fn pointer_operation(&mut self, first: &Named) -> String {
        let offset = if self.one_in(3) { format!("i64 {}", self.random.i64(-32..32)) } else { self.operand(Type::I64) };
        let base = self.pick(&[&*first.name, &first.name, "slot0", "@table"]).into();
        let end = self.emit("ptradd", Type::POINTER, "", &[&base, &offset]);
        if self.one_in(3) {
            let back = format!("i64 {}", self.pick(&[-4096, -16, -1, 1]));
            return self.emit("ptradd", Type::POINTER, "", &[&end, &back]);
        }
        if self.one_in(2) {
            return end;
        }
        let [end, start] = [end, base].map(|pointer| self.emit("ptrtoint", Type::I64, "", &[&pointer]));
        self.emit("sub", Type::I64, "", &[&end, &start])
    }

    /// Operations in a row that chance alone would seldom bring together.
    fn chain(&mut self, first: &Named) -> String {
        let ty = first.ty;
        let chains: [&[&str]; 9] = [
            &["shl", "lshr"],
            &["ashr", "ashr"],
            &["add", "sub"],
            &["sub", "add"],
            &["shl", "or", "and"],
            &["and", "xor", "lshr"],
            &["and", "and"],
            &["lshr", "sdiv"],
            &["lshr", "srem"],
        ];
        let (mut value, mut other) = (first.name.clone(), self.operand(ty));
        for &opcode in self.pick(&chains) {
            other = match opcode {
                "or" | "xor" => {
                    self.existing(|named| named.ty == ty && named.name != value).map_or(other, |named| named.name)
                }
                _ if self.one_in(2) => other,
                "shl" | "lshr" | "ashr" => format!("{ty} {}", self.random.u32(..ty.bits())),
                _ => self.constant(ty),
            };
            value = self.emit(opcode, ty, "", &[&value, &other]);
        }
        value
    }

    fn operation(&mut self) -> String {
        let first = self.subject();
        let (ty, second) = (first.ty, self.partner(&first));
        match self.random.u32(..24) {
            0..=2 => self.comparison(&first),
            3 | 4 => {
                let (condition, other) = (self.condition(), self.operand(ty));
                self.emit("select", ty, "", &[&condition, &second, &other])
            }
            5..=8 => self.cast(first),
            9 => self.emit("freeze", ty, "", &[&first.name]),
            // The same again with other flags, for value numbering.
            10 | 11 if !first.opcode.is_empty() => self.define(first),
            12 | 13 if ty == Type::POINTER => {
                let base = self.pick(&["slot0", "@table"]).into();
                let address =
                    if self.one_in(2) { self.emit("ptradd", ty, "", &[&base, &"i64 -4096".into()]) } else { base };
                self.emit("icmp", Type::I1, "eq", &[&address, &"ptr 0".into()])
            }
            _ if ty == Type::POINTER => self.pointer_operation(&first),
            12 | 13 if ty.is_float() => {
                let bits = self.emit("bitcast", Type::integer(ty.bits()), "", &[&first.name]);
                self.emit("bitcast", ty, "", &[&bits])
            }
            _ if ty.is_float() => match self.pick(&["fadd", "fsub", "fmul", "fdiv", "fneg"]) {
                "fneg" => self.emit("fneg", ty, "", &[&first.name]),
                opcode => self.emit(opcode, ty, "", &[&first.name, &second]),
            },
            12 => match self.pick(&["abs", "ctlz", "cttz", "ctpop", "bitreverse", "bswap", "fshl", "fshr", "overflow"])
            {
                opcode @ ("fshl" | "fshr") => {
                    let amount = self.operand(ty);
                    self.emit(opcode, ty, "", &[&first.name, &second, &amount])
                }
                "overflow" => {
                    let kind = self.pick(Overflow::ALL).name();
                    let pair = self.emit("overflow", Type::TUPLE, kind, &[&first.name, &second]);
                    self.scope.pop();
                    self.emit("project", Type::I1, "1", &[&pair]);
                    self.emit("project", ty, "0", &[&pair])
                }
                "bswap" if !ty.bits().is_multiple_of(16) => first.name,
                opcode => self.emit(opcode, ty, "", &[&first.name]),
            },
            17..=19 => self.chain(&first),
            choice => {
                let opcode = match choice {
                    13 | 14 => self.pick(RARE),
                    15 | 16 if COMMON.contains(&first.opcode) => first.opcode,
                    _ => self.pick(COMMON),
                };
                self.emit(opcode, ty, "", &[&first.name, &second])
            }
        }
    }

    fn access(&mut self) {
        let ty = Some(self.any_type()).filter(|ty| ty.bits().is_multiple_of(8) && ty.bits() <= 64).unwrap_or(Type::I8);
        let (place, size) = (self.address("slot0"), self.pick(&[0, 1, 2, 3, 4, 8, 12]));
        let source = if self.one_in(3) { self.address("@table") } else { self.address("slot0") };
        let line = match self.random.u32(..12) {
            0..=2 => format!("store {place}, {}", self.operand(ty)),
            3 => format!("memset {place}, {}, i64 {size}", self.operand(Type::I8)),
            4 => format!("memmove {place}, {source}, i64 {size}"),
            5 => format!("{} = call @strlen({source}) -> (i64)", self.declare(Type::I64)),
            _ => format!("{} = load {ty} {source}", self.declare(ty)),
        };
        self.line(line);
    }

    fn new_block(&mut self) -> usize {
        self.blocks += 1;
        self.blocks
    }

    fn start_block(&mut self, block: usize) {
        self.block = block;
        self.line(format!("b{block}:"));
    }

    /// A diamond, a triangle or a switch.
    fn choice(&mut self, depth: u32) {
        let (selector, join) = (self.subject(), self.new_block());
        let mut arms = vec![self.new_block(), self.new_block()];
        let skips = self.one_in(3);
        let targets = |random: &mut Rng| {
            let mut targets = [arms[0], if skips { join } else { arms[1] }];
            random.shuffle(&mut targets);
            targets
        };
        let [first, second] = targets(&mut self.random);
        if selector.ty.is_integer() && (2..=64).contains(&selector.ty.bits()) && self.one_in(4) {
            let case = awkward_number(&mut self.random, selector.ty, &self.constants);
            let last = self.pick(&[first, second]);
            self.constants.push(case);
            self.line(format!("switch {} cases ({case}, {}) to b{first}, b{second}, b{last}", selector.name, case ^ 1));
        } else {
            let condition = self.condition();
            self.line(format!("branch {condition} to b{first}, b{second}"));
        }
        let (outer, types) = (self.scope.len(), [self.any_type(), Type::I1]);
        let types = &types[..self.random.usize(1..=2)];
        let inputs = |writer: &mut Self| {
            let input = |&ty| {
                let value = if writer.one_in(4) { writer.constant(ty) } else { writer.variable(ty) };
                format!("[b{}: {value}]", writer.block)
            };
            types.iter().map(input).collect::<Vec<_>>()
        };
        let mut incoming = Vec::new();
        if skips {
            arms.pop();
            incoming.push(inputs(self));
        }
        for arm in arms {
            self.start_block(arm);
            // Asking again about what the branch has just tested is what finds its facts.
            let tested = self.existing(|named| named.opcode == "icmp").map(|named| named.operands[0].clone());
            if let Some(tested) = self.existing(|named| Some(&named.name) == tested.as_ref()).filter(|_| self.one_in(2))
            {
                self.comparison(&tested);
            }
            let count = self.random.usize(..3);
            self.statements(count, depth);
            incoming.push(inputs(self));
            self.line(format!("jump to b{join}"));
            self.scope.truncate(outer);
        }
        self.start_block(join);
        for (index, &ty) in types.iter().enumerate() {
            let (name, inputs) =
                (self.declare(ty), incoming.iter().map(|inputs| &inputs[index][..]).collect::<Vec<_>>());
            self.line(format!("{name} = phi {ty} {}", inputs.join(", ")));
        }
    }

    fn counted_loop(&mut self, depth: u32) {
        let (counter_type, ty) = (self.pick(&[Type::I8, Type::I32, Type::I64]), self.any_type());
        let (any, initial) = (self.operand(counter_type), self.operand(ty));
        let last = self.emit("and", counter_type, "", &[&any, &format!("{counter_type} 7")]);
        let (before, header, exit) = (self.block, self.new_block(), self.new_block());
        self.line(format!("jump to b{header}"));
        self.start_block(header);
        let (place, counter, carried) = (self.text.len(), self.declare(counter_type), self.declare(ty));
        let factor = self.operand(counter_type);
        self.emit("mul", counter_type, "", &[&counter, &factor]);
        self.statements(3, depth);
        let carried_next = self.variable(ty);
        let next = self.emit("add", counter_type, "", &[&counter, &format!("{counter_type} 1")]);
        let (predicate, tested) = self.pick(&[("ne", &counter), ("slt", &next), ("ule", &next), ("ult", &counter)]);
        let (repeats, latch) = (self.emit("icmp", Type::I1, predicate, &[tested, &last]), self.block);
        self.line(format!("branch {repeats} to b{header}, b{exit}"));
        let phis = format!(
            "{counter} = phi {counter_type} [b{before}: {counter_type} 0], [b{latch}: {next}]\n\
             {carried} = phi {ty} [b{before}: {initial}], [b{latch}: {carried_next}]\n"
        );
        self.text.insert_str(place, &phis);
        self.start_block(exit);
    }

    fn statements(&mut self, count: usize, depth: u32) {
        for _ in 0..count {
            match self.random.u32(..if self.shape >= Shape::Branches { 20 } else { 1 }) {
                1..=5 if depth > 0 => self.choice(depth - 1),
                6..=9 if depth > 0 && self.shape == Shape::Loops => self.counted_loop(depth - 1),
                10..=14 => self.access(),
                15 if self.one_in(3) => {
                    let condition = self.condition();
                    self.line(format!("assume {condition}"));
                }
                _ => drop(self.operation()),
            }
        }
    }
}

/// The text of a constant and a function, and the numbers that occur in it.
pub fn module(shape: Shape, mut random: Rng) -> (String, Vec<u128>) {
    let integer = |random: &mut Rng| Type::integer(pick(random, &[1, 2, 3, 4, 4, 8, 8, 16, 32, 33, 64, 64, 128]));
    let types = match random.u32(..8) {
        0 => vec![Type::F32, Type::F64, pick(&mut random, &[Type::I32, Type::I64]), integer(&mut random)],
        1 => vec![Type::POINTER, Type::I64],
        2 | 3 => vec![integer(&mut random)],
        _ => vec![integer(&mut random), integer(&mut random), integer(&mut random)],
    };
    let (text, scope, constants) = (String::new(), Vec::new(), Vec::new());
    let mut writer = Writer { random, shape, types, text, scope, constants, names: 0, block: 0, blocks: 0 };
    let parameters = [Type::I1, writer.any_type(), writer.any_type(), writer.any_type()];
    let parameters = parameters.map(|ty| format!("{}: {ty}", writer.declare(ty))).join(", ");
    if shape >= Shape::Branches {
        writer.line(format!("memset slot0, i8 0x5a, i64 {OBJECT_SIZE}"));
    }
    let count = writer.random.usize(2..=7);
    writer.statements(count, 2);
    let results = &writer.scope[4.min(writer.scope.len() - 1)..];
    let list = |part: fn(&Named) -> String| results.iter().map(part).collect::<Vec<_>>().join(", ");
    let text = format!(
        "local constant @table size {OBJECT_SIZE} align 8 \"{TABLE_TEXT}\"\n\
         function @subject({parameters}) -> ({}) {{\nslot0 size {OBJECT_SIZE} align 8\nb0:\n{}return {}\n}}\n",
        list(|named| named.ty.to_string()),
        writer.text,
        list(|named| named.name.clone()),
    );
    (text, writer.constants)
}
