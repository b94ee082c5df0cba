//! The structure of random functions: memory accesses, branches, loops, calls and what is observed at the end.

use fastrand::Rng;

use super::builder::{Builder, MEMORY_SIZE, Value};
use super::types::Type;
use crate::fuzz::recipe::Program;

/// The most statements at the top level of a function.
pub const MOST_STATEMENTS: usize = 80;
/// The room that the driver gives to each observed value, and how many it has room for.
const SLOT_SIZE: usize = 128;
const SLOT_COUNT: usize = 250;

struct Helper {
    name: String,
    parameters: Vec<Type>,
    result: Type,
    function: Function,
}

impl Builder {
    fn statements(&mut self, most: usize, depth: u32, helpers: &[Helper]) {
        for _ in 0..self.random.usize(..=most) {
            self.statement(depth, helpers);
        }
    }

    /// `depth` is how many more levels of control flow may be nested.
    fn statement(&mut self, depth: u32, helpers: &[Helper]) {
        match self.random.u32(..40) {
            0..=2 => {
                let ty = self.any_type();
                let (value, address) = (self.operand(ty), self.address("%memory"));
                self.store(&value, &address);
            }
            3..=5 => {
                let ty = self.any_type();
                let value = self.load("%memory", ty);
                self.offer(value);
            }
            6 if depth > 0 => self.branch(depth - 1, helpers),
            7 if depth > 0 => self.switch(depth - 1, helpers),
            8 if depth > 0 => self.counted_loop(depth - 1, helpers),
            9 | 10 if !helpers.is_empty() => {
                let Helper { name, parameters, result, .. } = &helpers[self.random.usize(..helpers.len())];
                let argument = |&ty| format!(", {}", if self.one_in(2) { self.constant(ty) } else { self.operand(ty) });
                let arguments: String = parameters.iter().map(argument).collect();
                let value = self.emit(*result, format!("call {result} {name}(ptr %input, ptr %memory{arguments})"));
                self.offer(value);
            }
            _ => {
                let value = self.operation();
                self.offer(value);
            }
        }
    }

    fn some_types(&mut self, most: usize) -> Vec<Type> {
        (0..self.random.usize(1..=most)).map(|_| self.any_type()).collect()
    }

    /// Writes a block for each label, and joins them with phis.
    fn arms(&mut self, labels: &[String], depth: u32, helpers: &[Helper]) {
        let (join, types, outer) = (self.name("join"), self.some_types(3), self.scope.len());
        let mut incoming = vec![Vec::new(); types.len()];
        let most = self.pick(&[0, 2, 4]);
        for label in labels {
            self.start_block(label);
            self.statements(most, depth, helpers);
            for (&ty, incoming) in types.iter().zip(&mut incoming) {
                incoming.push(format!("[ {}, %{} ]", self.operand(ty).text, self.block));
            }
            self.line(format!("br label %{join}"));
            self.scope.truncate(outer);
        }
        self.start_block(&join);
        for (ty, incoming) in types.into_iter().zip(incoming) {
            let phi = self.emit(ty, format!("phi {ty} {}", incoming.join(", ")));
            self.offer(phi);
        }
    }

    fn branch(&mut self, depth: u32, helpers: &[Helper]) {
        let (condition, labels) = (self.condition(), [self.name("then"), self.name("else")]);
        self.line(format!("br {condition}, label %{}, label %{}", labels[0], labels[1]));
        self.arms(&labels, depth, helpers);
    }

    fn switch(&mut self, depth: u32, helpers: &[Helper]) {
        let odd_bits = if self.oddness > 0 { self.random.u32(5..=130) } else { 32 };
        let bits = self.pick(&[8, 16, 32, 64, odd_bits]);
        let mut value = self.integer(bits);
        if !self.one_in(3) {
            value = self.with_constant("and", &value, 15);
        }
        let labels: Vec<_> = (0..self.random.usize(2..=5)).map(|_| self.name("case")).collect();
        let (mut cases, mut number) = (String::new(), self.pick(&[-9, -1, 0, 0, 1, 3_i64]));
        let (stride, end) = (self.pick(&[1, 1, 3, 1000]), 1 << (bits - 1).min(32));
        for index in 1..self.random.usize(labels.len()..16) {
            if number < end {
                let label = labels.get(index).cloned().unwrap_or_else(|| self.pick(&labels));
                cases += &format!(" {} {number}, label %{label}", value.ty);
            }
            number += self.random.i64(1..=stride);
        }
        self.line(format!("switch {value}, label %{} [{cases} ]", labels[0]));
        self.arms(&labels, depth, helpers);
    }

    fn counted_loop(&mut self, depth: u32, helpers: &[Helper]) {
        let bits = self.pick(&[8, 32, 64]);
        let any = if self.one_in(2) { self.integer(bits) } else { self.constant(Type::integer(bits)) };
        let last = self.with_constant("and", &any, 7);
        let mut initial = vec![Value::splat(last.ty, 0)];
        initial.extend(self.some_types(5).into_iter().map(|ty| self.operand(ty)));
        let (before, header, exit) = (self.block.clone(), self.name("loop"), self.name("exit"));
        self.line(format!("br label %{header}"));
        self.start_block(&header);
        let place_of_phis = self.text.len();
        let phis: Vec<_> = initial.iter().map(|value| Value { ty: value.ty, text: self.name("%v") }).collect();
        phis.iter().for_each(|phi| self.offer(phi.clone()));

        self.statements(8, depth, helpers);
        let mut next = vec![self.with_constant("add nuw nsw", &phis[0], 1)];
        next.extend(phis[1..].iter().map(|phi| self.variable(phi.ty)));
        let (comparison, counter) = self.pick(&[("icmp ne", &phis[0]), ("icmp slt", &next[0]), ("icmp ule", &next[0])]);
        let repeats = self.binary(comparison, counter, &last);
        self.line(format!("br {repeats}, label %{header}, label %{exit}"));
        for ((Value { ty, text }, initial), next) in phis.iter().zip(&initial).zip(&next).rev() {
            let line =
                format!("  {text} = phi {ty} [ {}, %{before} ], [ {}, %{} ]\n", initial.text, next.text, self.block);
            self.text.insert_str(place_of_phis, &line);
        }
        self.start_block(&exit);
    }

    fn helper(mut self, name: String) -> Helper {
        let parameters = self.some_types(10);
        let mut list = String::new();
        for &ty in &parameters {
            let parameter = Value { ty, text: self.name("%p") };
            list += &format!(", {parameter}");
            self.offer(parameter);
        }
        self.statements(8, 1, &[]);
        let mut value = self.operation();
        // When LLVM 22 returns such a vector in memory, the caller and the callee disagree on where its lanes are.
        if value.ty.lanes.is_some() && !value.ty.bits().is_power_of_two() {
            value = self.cast("zext", &value, value.ty.stored());
        }
        let (linkage, attribute) = (self.pick(&["internal ", "", ""]), self.pick(&[" noinline", "", ""]));
        let heading = format!("{} {name}(ptr %input, ptr %memory{list})", value.ty);
        let function = Function {
            declaration: format!("declare {heading}\n"),
            definition: format!("define {linkage}{heading}{attribute} {{\nentry:\n{}  ret {value}\n}}\n\n", self.text),
            needs: self.declarations,
            is_internal: !linkage.is_empty(),
        };
        Helper { name, parameters, result: value.ty, function }
    }

    fn copy(&mut self, to: &str, from: &str, size: usize) {
        self.declarations.push("declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)\n".into());
        self.line(format!("call void @llvm.memcpy.p0.p0.i64(ptr {to}, ptr {from}, i64 {size}, i1 false)"));
    }

    /// Stores the memory, every value that nothing uses and some others, and gives the number of slots filled.
    fn observe(&mut self) -> usize {
        self.copy("%output", "%memory", 2 * SLOT_SIZE);
        let (mut slots, rarity) = (2, self.pick(&[2, 8, 1000]));
        for (value, is_used) in std::mem::take(&mut self.scope) {
            if slots < SLOT_COUNT && (!is_used || self.one_in(rarity)) {
                self.line(format!("%slot{slots} = getelementptr inbounds i8, ptr %output, i64 {}", slots * SLOT_SIZE));
                self.store(&value, &format!("ptr %slot{slots}, align 16"));
                slots += 1;
            }
        }
        slots
    }
}

/// The text of a function, and the declarations that it needs.
pub struct Function {
    pub declaration: String,
    pub definition: String,
    pub needs: Vec<String>,
    /// Whether it must be in the module of its callers.
    pub is_internal: bool,
}

/// `@seedN`, and then the helpers that it calls.
pub fn functions(Program { seed, omitted }: &Program) -> Vec<Function> {
    let mut random = Rng::with_seed(*seed);
    let oddness = random.u32(..4);
    let palette: Vec<_> = (0..random.usize(1..=4)).map(|_| Type::random(&mut random, oddness)).collect();
    let mut builder = || Builder::new(random.fork(), palette.clone(), oddness);
    let helpers = [0, 1].map(|index| builder().helper(format!("@helper{seed}_{index}")));
    let mut builder = builder();
    builder.line(format!("%memory = alloca [{MEMORY_SIZE} x i8], align 16"));
    builder.copy("%memory", "%input", MEMORY_SIZE as usize);
    for index in 0..builder.random.usize(5..=MOST_STATEMENTS) {
        // Each statement has random numbers of its own, so that it stays much the same when others go.
        builder.random = random.fork();
        if !omitted.contains(&index) {
            builder.statement(2, &helpers);
        }
    }
    let slots = builder.observe();
    let heading = format!("i32 @seed{seed}(ptr %input, ptr %output)");
    let definition = format!("define internal {heading} {{\nentry:\n{}  ret i32 {slots}\n}}\n\n", builder.text);
    let called = helpers.into_iter().filter(|helper| builder.text.contains(&helper.name));
    let main = Function { declaration: String::new(), definition, needs: builder.declarations, is_internal: true };
    [main].into_iter().chain(called.map(|helper| helper.function)).collect()
}
