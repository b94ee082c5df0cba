//! Random operations without control flow. Operands are first forced into the range where the result is defined.

use super::builder::{Builder, Value};
use super::types::{Lane, Type, spell_float};

const INTEGER_PREDICATES: &[&str] = &["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];
const FLOAT_PREDICATES: &[&str] =
    &["oeq", "one", "olt", "ole", "ogt", "oge", "ord", "ueq", "une", "ult", "ule", "ugt", "uge", "uno"];

/// Wider divisions and float conversions have no library routine.
const WIDEST_ROUTINE: u32 = 128;

impl Builder {
    pub fn operation(&mut self) -> Value {
        let recent = if self.one_in(2) { self.existing(|_| true) } else { None };
        let first = recent.unwrap_or_else(|| {
            let ty = self.any_type();
            self.variable(ty)
        });
        let ty = first.ty;
        match self.random.u32(..16) {
            0 => self.compare(&first),
            1 | 2 => {
                let condition = if self.one_in(2) { self.compare(&first) } else { self.condition() };
                let mut arms = [self.operand(ty), if self.one_in(3) { self.operand(ty) } else { first }];
                self.random.shuffle(&mut arms);
                self.select(&condition, &arms[0], &arms[1])
            }
            3..=5 => self.conversion(&first),
            6..=8 if ty.lanes.is_some() => self.rearrangement(&first),
            _ if ty.is_float() => self.float_operation(&first),
            _ => self.integer_operation(&first),
        }
    }

    fn compare(&mut self, left: &Value) -> Value {
        let (kind, predicates) =
            if left.ty.is_float() { ("fcmp", FLOAT_PREDICATES) } else { ("icmp", INTEGER_PREDICATES) };
        let (predicate, right) = (self.pick(predicates), self.operand(left.ty));
        self.binary(&format!("{kind} {predicate}"), left, &right)
    }

    pub fn condition(&mut self) -> Value {
        let scalar = self.existing(|ty| ty.lanes.is_none()).unwrap_or_else(|| self.integer(32));
        let first = if scalar.ty.bits() == 1 { scalar } else { self.compare(&scalar) };
        if !self.one_in(4) {
            return first;
        }
        let second = self.condition();
        match self.pick(&["and", "or", "xor", "both", "either"]) {
            "both" => self.select(&first, &second, &Value::splat(first.ty, 0)),
            "either" => self.select(&first, &Value::splat(first.ty, 1), &second),
            operation => self.binary(operation, &first, &second),
        }
    }

    fn shift_amount(&mut self, ty: Type) -> Value {
        let bits = ty.bits();
        if !self.one_in(3) {
            return Value { ty, text: ty.constant(&mut self.random, |random| random.u32(..bits).to_string()) };
        }
        let any = self.variable(ty);
        if self.one_in(3) {
            self.intrinsic(ty, "umin", &[&any, &Value::splat(ty, bits - 1)])
        } else {
            self.with_constant("and", &any, (1 << bits.ilog2()) - 1)
        }
    }

    fn division(&mut self, left: &Value) -> Value {
        let (ty, operation) = (left.ty, self.pick(&["udiv", "urem", "sdiv", "srem"]));
        let divisor = if self.one_in(3) {
            let any = self.variable(ty);
            let next = self.with_constant("add", &any, 1);
            let is_zero_or_minus_one = self.with_constant("icmp ule", &next, 1);
            self.select(&is_zero_or_minus_one, &Value::splat(ty, 1), &any)
        } else {
            Value { ty, text: ty.divisor(&mut self.random) }
        };
        self.binary(operation, left, &divisor)
    }

    /// An operation with a flag that promises something, on operands that keep the promise.
    fn promising_operation(&mut self, left: &Value, right: &Value) -> Value {
        let (operation, prepare, left_constant, right_constant) = self.pick(&[
            ("add nuw", "lshr", 1, 1),
            ("add nuw nsw", "lshr", 2, 2),
            ("add nsw", "ashr", 1, 1),
            ("sub nsw", "ashr", 1, 1),
            ("or disjoint", "and", -4, 3),
            ("shl nuw", "and", 3, 1),
            ("icmp samesign ult", "lshr", 1, 1),
        ]);
        let left = self.with_constant(prepare, left, left_constant);
        let right = self.with_constant(prepare, right, right_constant);
        self.binary(operation, &left, &right)
    }

    fn integer_operation(&mut self, left: &Value) -> Value {
        let (ty, bits) = (left.ty, left.ty.bits());
        let (right, no_poison) = (self.operand(ty), Value::splat(Type::integer(1), 0));
        match self.random.u32(..24) {
            0..=3 => {
                let (operation, amount) = (self.pick(&["shl", "lshr", "ashr"]), self.shift_amount(ty));
                let shifted = if self.one_in(6) { &right } else { left };
                self.binary(operation, shifted, &amount)
            }
            4..=6 if (2..=WIDEST_ROUTINE).contains(&bits) => self.division(left),
            7 | 8 => match self.pick(&["ctpop", "bitreverse", "bswap", "ctlz", "cttz", "abs"]) {
                "bswap" if bits % 16 != 0 => self.with_constant("xor", left, -1),
                name @ ("ctlz" | "cttz" | "abs") => self.intrinsic(ty, name, &[left, &no_poison]),
                name => self.intrinsic(ty, name, &[left]),
            },
            9 => {
                // The amount is taken modulo the width, which is a division.
                let is_free = bits <= WIDEST_ROUTINE && self.one_in(2);
                let amount = if is_free { self.operand(ty) } else { Value::splat(ty, self.random.u32(..bits)) };
                let (name, low) = (self.pick(&["fshl", "fshr"]), self.pick(&[left, &right]));
                self.intrinsic(ty, name, &[left, low, &amount])
            }
            10..=12 => {
                let names = ["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"];
                let name = self.pick(&names);
                self.intrinsic(ty, name, &[left, &right])
            }
            13 | 14 => {
                let (name, flag) = (self.pick(&["sadd", "uadd", "ssub", "usub", "smul", "umul"]), ty.with_bits(1));
                let pair = format!("{{ {ty}, {flag} }}");
                let both = self.call_intrinsic(&pair, &format!("{name}.with.overflow"), &[left, &right]);
                let result = self.emit(ty, format!("extractvalue {pair} {both}, 0"));
                self.offer(result);
                let overflow = self.emit(flag, format!("extractvalue {pair} {both}, 1"));
                // On arm64, LLVM 22 takes the wrong member of the pair when a vector of flags is cast to an integer.
                if ty.lanes.is_some() { self.select(&overflow, left, &right) } else { overflow }
            }
            15 if bits > 2 => self.promising_operation(left, &right),
            _ => {
                let operation = self.pick(&["add", "add", "sub", "sub", "mul", "and", "and", "or", "xor"]);
                let (left, right) = if self.one_in(4) { (&right, left) } else { (left, &right) };
                self.binary(operation, left, right)
            }
        }
    }

    fn float_operation(&mut self, left: &Value) -> Value {
        let (ty, right) = (left.ty, self.operand(left.ty));
        match self.random.u32(..12) {
            0 => self.emit(ty, format!("fneg {left}")),
            1 | 2 => {
                let name = self.pick(&["fabs", "fabs", "sqrt", "floor", "ceil", "trunc", "rint", "round"]);
                self.intrinsic(ty, name, &[left])
            }
            3 => {
                let sign = self.definite(&right);
                self.intrinsic(ty, "copysign", &[left, &sign])
            }
            4 => {
                let name = self.pick(&["minnum", "maxnum", "minimum", "maximum"]);
                let extreme = self.intrinsic(ty, name, &[left, &right]);
                // `minnum` may give either zero.
                if name.ends_with("num") { self.with_constant("fadd", &extreme, "0.0") } else { extreme }
            }
            5 => {
                let addend = self.operand(ty);
                let result = self.intrinsic(ty, "fma", &[left, &right, &addend]);
                // On arm64, LLVM 22 fuses a negation into this and loses the sign of a zero.
                self.with_constant("fadd", &result, "0.0")
            }
            _ => {
                let operation = self.pick(&["fadd", "fadd", "fsub", "fsub", "fmul", "fmul", "fdiv", "fdiv", "frem"]);
                let (left, right) = if self.one_in(4) { (&right, left) } else { (left, &right) };
                self.binary(operation, left, right)
            }
        }
    }

    fn float_to_integer(&mut self, value: &Value, ty: Type) -> Value {
        let is_signed = self.one_in(2);
        let operation = if is_signed { "fptosi" } else { "fptoui" };
        if self.one_in(3) {
            return self.intrinsic(ty, &format!("{operation}.sat"), &[value]);
        }
        let magnitude = self.intrinsic(value.ty, "fabs", &[value]);
        let limit = 2f64.powi((ty.bits() - u32::from(is_signed)).min(127) as i32);
        let fits = self.with_constant("fcmp olt", &magnitude, spell_float(limit));
        let safe = self.select(&fits, if is_signed { value } else { &magnitude }, &Value::splat(value.ty, "0.5"));
        self.cast(operation, &safe, ty)
    }

    fn conversion(&mut self, value: &Value) -> Value {
        let from = value.ty;
        let mut to = Type { lanes: from.lanes, ..self.any_type() };
        if self.one_in(5) || to == from || (to.lanes.is_some() && (to.bits() > 64 || to.stored().total_bits() > 1024)) {
            return self.reinterpretation(value);
        }
        match (from.is_float(), to.is_float()) {
            (false, false) => self.resize(value, to.bits()),
            (true, true) => self.cast(if to.bits() > from.bits() { "fpext" } else { "fptrunc" }, value, to),
            (true, false) => {
                to = to.with_bits(to.bits().min(WIDEST_ROUTINE));
                self.float_to_integer(value, to)
            }
            (false, true) => {
                let (narrow, operation) =
                    (self.resize(value, from.bits().min(WIDEST_ROUTINE)), self.pick(&["sitofp", "uitofp"]));
                self.cast(operation, &narrow, to)
            }
        }
    }

    /// The same bits as another type.
    fn reinterpretation(&mut self, value: &Value) -> Value {
        let total = value.ty.total_bits();
        let mut choices = vec![value.ty.with_bits(value.ty.bits())];
        choices.extend((total <= 200).then_some(Type::integer(total)));
        for lane in [8, 16, 32, 64].map(Lane::Integer).into_iter().chain([32, 64].map(Lane::Float)) {
            let scalar = Type { lane, lanes: None };
            let count = total / scalar.bits();
            if total.is_multiple_of(scalar.bits()) && (count == 1 || (self.oddness >= 2 && count <= 32)) {
                choices.push(Type { lane, lanes: (count > 1).then_some(count) });
            }
        }
        let (ty, definite) = (self.pick(&choices), self.definite(value));
        let result = self.cast("bitcast", &definite, ty);
        self.definite(&result)
    }

    fn lane_index(&mut self, count: u32) -> Value {
        if !self.one_in(4) {
            return Value::splat(Type::integer(32), self.random.u32(..count));
        }
        let any = self.integer(32);
        self.with_constant("urem", &any, count)
    }

    /// Moves lanes into, out of or around a vector.
    fn rearrangement(&mut self, vector: &Value) -> Value {
        let (ty, count) = (vector.ty, vector.ty.lanes.unwrap_or(1));
        match self.random.u32(..7) {
            0 => {
                let index = self.lane_index(count);
                self.emit(ty.scalar(), format!("extractelement {vector}, {index}"))
            }
            1 | 2 => {
                let (lane, index) = (self.operand(ty.scalar()), self.lane_index(count));
                self.emit(ty, format!("insertelement {vector}, {lane}, {index}"))
            }
            3 if !ty.is_float() => {
                let name = self.pick(&["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"]);
                self.intrinsic(ty.scalar(), &format!("vector.reduce.{name}"), &[vector])
            }
            _ => {
                let doubled = if ty.stored().total_bits() <= 256 && count <= 16 { count * 2 } else { count };
                let length = self.pick(&[count, count, count, count.div_ceil(2), doubled]);
                let (other, kind, start) = (self.operand(ty), self.random.u32(..8), self.random.u32(..count));
                let source = |lane: u32| match kind {
                    0 => start,
                    1 => start + lane,
                    2 => length - 1 - lane,
                    3 => lane / 2 + lane % 2 * count,
                    4 => lane * 2 + start % 2,
                    5 => lane + count * self.random.u32(..2),
                    _ => self.random.u32(..),
                };
                let mask: Vec<_> = (0..length).map(source).map(|lane| format!("i32 {}", lane % (2 * count))).collect();
                let instruction = format!("shufflevector {vector}, {other}, <{length} x i32> <{}>", mask.join(", "));
                self.emit(Type { lanes: Some(length), ..ty }, instruction)
            }
        }
    }
}
