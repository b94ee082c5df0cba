//! Random Objective-C programs under ARC.
//!
//! Optimisation may change when an object dies, so nothing that a program prints depends on that. Weak references are
//! only touched, unless something pins their object, and the driver looks at what is alive only when no local variable
//! or pool holds anything.

use anyhow::Result;
use fastrand::Rng;

use super::recipe::{Batch, Generator, Program, Reference, Sources, pick};

pub const GENERATOR: Generator = Generator {
    batch_size: 5,
    most_statements: 256,
    write,
    flags: &["-fobjc-arc", "-fobjc-arc-exceptions"],
    libraries: &["-lobjc"],
    accepts,
};

/// The number after `name=` in a line of counts.
pub fn reported_count(line: &str, name: &str) -> Option<u64> {
    line.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
}

/// Inlining does away with hand-offs and with trips to the pool. It must add no trip, miss or leak.
fn accepts(line: &str, native: &str) -> bool {
    let counts = |name| reported_count(line, name).zip(reported_count(native, name));
    match (counts("pooled").or(counts("missed")), counts("alive")) {
        (Some((ours, theirs)), alive) => ours <= theirs && alive.is_none_or(|(ours, theirs)| ours == theirs),
        (None, _) => line == native,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Function,
    Method,
    DirectMethod,
}

/// Takes the objects `a` and `b` and a place `out` for one, and returns an object.
struct Routine {
    name: String,
    form: Form,
    heading: String,
}

impl Routine {
    fn new(name: String, random: &mut Rng) -> Self {
        let form = pick(random, &[Form::Function, Form::Function, Form::Function, Form::Method, Form::DirectMethod]);
        let consumed = pick(random, &["", "", "", "__attribute__((ns_consumed)) "]);
        let result = pick(random, &["", "", "", "__attribute__((ns_returns_retained)) "]);
        let heading = if form == Form::Function {
            let inlining = pick(random, &["", "", "", "", "", "__attribute__((noinline)) "]);
            format!("{result}{inlining}Node *{name}(Node *a, {consumed}Node *b, Node *__autoreleasing *out)")
        } else {
            let direct = if form == Form::DirectMethod { "DIRECT_METHOD" } else { "" };
            format!("- (Node *){name}:(Node *){consumed}b out:(Node *__autoreleasing *)out {result}{direct}")
        };
        Self { name, form, heading }
    }
}

/// What the statements at some place may use.
#[derive(Clone, Default)]
struct Scope {
    /// Expressions that give an object.
    values: Vec<String>,
    /// Strong variables that no callee can reach.
    locals: Vec<String>,
    /// Strong places that a callee may change.
    shared: Vec<String>,
    /// Those that belong to the innermost pool.
    autoreleasing: Vec<String>,
    weak: Vec<String>,
    blocks: Vec<String>,
    may_return: bool,
    depth: u32,
}

impl Scope {
    fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut inner = Self { depth: self.depth + 1, ..self.clone() };
        change(&mut inner);
        inner
    }

    fn add_local(&mut self, name: &str) {
        self.values.push(name.into());
        self.locals.push(name.into());
    }
}

struct Writer<'a> {
    random: Rng,
    program: &'a Program,
    /// Only later routines are called, so every program ends.
    callees: &'a [Routine],
    statements: usize,
}

impl Writer<'_> {
    fn choose(&mut self, choices: &[String]) -> String {
        pick(&mut self.random, choices)
    }

    fn call(&mut self, scope: &Scope, depth: u32) -> String {
        if self.callees.is_empty() {
            return "make()".into();
        }
        let Routine { name, form, .. } = &self.callees[self.random.usize(..self.callees.len())];
        let (first, second) = (self.value(scope, depth), self.value(scope, depth));
        let places = [&scope.locals[..], &scope.autoreleasing].concat();
        // An argument must not be the variable that another argument's call assigns, so only outermost calls assign.
        let is_outermost = depth == 1;
        let place = self.random.choice(places).filter(|_| is_outermost && self.random.u32(..3) == 0);
        let out = place.map_or("0".into(), |place| if place == "*out" { "out".into() } else { format!("&{place}") });
        if *form == Form::Function {
            format!("{name}({first}, {second}, {out})")
        } else {
            format!("[HELD({first}) {name}:{second} out:{out}]")
        }
    }

    fn value(&mut self, scope: &Scope, depth: u32) -> String {
        let (choice, inner) = (self.random.u32(..if depth == 0 { 8 } else { 20 }), depth.saturating_sub(1));
        match choice {
            0 | 1 => "make()".into(),
            2 => format!("HELD({})", self.choose(&scope.shared)),
            3 if self.random.u32(..3) == 0 => "((Node *)0)".into(),
            8 | 9 => format!("{}.{}", self.value(scope, inner), pick(&mut self.random, &["next", "guarded", "direct"])),
            10 => format!("(flip() ? {} : {})", self.value(scope, inner), self.value(scope, inner)),
            11 => format!("({} ?: {})", self.value(scope, inner), self.value(scope, inner)),
            12 => format!("{}({})", pick(&mut self.random, &["same", "foreign"]), self.value(scope, inner)),
            13 => pick(&mut self.random, &["[Node new]", "[[Node alloc] init]", "[Node node]"]).into(),
            14 | 15 if !scope.blocks.is_empty() => {
                format!("{}({})", self.choose(&scope.blocks), self.value(scope, inner))
            }
            14.. => self.call(scope, inner),
            _ => self.choose(&scope.values),
        }
    }

    /// A whole expression, which may also assign a variable through a pointer.
    fn expression(&mut self, scope: &Scope) -> String {
        if self.random.u32(..4) == 0 { self.call(scope, 1) } else { self.value(scope, 1) }
    }

    fn statements(&mut self, scope: &Scope) -> String {
        let most = [4, 3, 2, 1][scope.depth.min(3) as usize];
        (0..self.random.usize(1..=most)).map(|_| self.numbered_statement(scope)).collect()
    }

    fn numbered_statement(&mut self, scope: &Scope) -> String {
        let number = self.statements;
        self.statements += 1;
        let is_compound = scope.depth < 3 && self.random.u32(..5) < 2;
        let text = if is_compound { self.compound(scope, &format!("v{number}")) } else { self.simple(scope) };
        if self.program.omitted.contains(&number) { String::new() } else { text + "\n" }
    }

    fn simple(&mut self, scope: &Scope) -> String {
        let value = self.expression(scope);
        match self.random.u32(..20) {
            0..=2 if !scope.locals.is_empty() => format!("{} = {value};", self.choose(&scope.locals)),
            3 | 4 => format!("{} = {value};", self.choose(&scope.shared)),
            5 | 6 => {
                let property = pick(&mut self.random, &["next", "guarded", "direct", "peer"]);
                format!("{{ Node *held = {value}; HELD({}).{property} = held; }}", self.value(scope, 0))
            }
            7 => format!("{} = {value};", self.choose(&scope.weak)),
            8 => format!("touch({});", self.choose(&scope.weak)),
            9 => format!("touch({value}.peer);"),
            10 | 11 if !scope.autoreleasing.is_empty() => match self.choose(&scope.autoreleasing).as_str() {
                "*out" => format!("if (out) *out = {};", self.value(scope, 1)),
                place => format!("{place} = {value};"),
            },
            12 | 13 => format!("(void){value};"),
            14 if scope.may_return => format!("if (flip()) return {value};"),
            15 if self.random.bool() => format!("if (flip() && flip()) @throw {value} ?: make();"),
            16 if !scope.blocks.is_empty() => match self.choose(&scope.blocks) {
                block if self.random.bool() => format!("kept = {block};"),
                block => format!("HELD({}).action = {block};", self.value(scope, 0)),
            },
            _ => format!("note({value});"),
        }
    }

    fn compound(&mut self, scope: &Scope, name: &str) -> String {
        let (value, plain) = (self.expression(scope), scope.with(|_| ()));
        let with_local = scope.with(|inner| inner.add_local(name));
        let declare = |declaration: String, inner: Scope, writer: &mut Self| {
            format!("{{\n{declaration}\n{}}}", writer.statements(&inner))
        };
        match self.random.u32(..14) {
            0 | 1 => declare(format!("Node *{name} = {value};"), with_local, self),
            2 => {
                let inner = scope.with(|inner| inner.shared.push(name.into()));
                declare(format!("__block Node *{name} = {value};"), inner, self)
            }
            3 => {
                let inner = scope.with(|inner| inner.autoreleasing.push(name.into()));
                format!("{{\n__autoreleasing Node *{name} = {value};\n{}note({name});\n}}", self.statements(&inner))
            }
            4 => {
                let inner = scope.with(|inner| inner.weak.push(name.into()));
                declare(format!("__block __weak Node *{name} = {value};"), inner, self)
            }
            5 => format!(
                "{{\nPINNED Node *pin = {value};\n__weak Node *{name} = pin;\n{}note({name});\n}}",
                self.statements(&plain)
            ),
            6 => {
                let inner =
                    scope.with(|inner| inner.values.extend([".first", ".second"].map(|field| name.to_owned() + field)));
                declare(format!("Pair {name} = swapped((Pair){{{value}, make()}});"), inner, self)
            }
            7 => {
                let condition = if self.random.bool() { value } else { "flip()".into() };
                format!("if ({condition}) {{\n{}}} else {{\n{}}}", self.statements(&plain), self.statements(&plain))
            }
            8 => format!("for (int {name} = 1 + flip(); {name} > 0; {name}--) {{\n{}}}", self.statements(&plain)),
            9 => {
                format!("@autoreleasepool {{\n{}}}", self.statements(&scope.with(|inner| inner.autoreleasing.clear())))
            }
            10 | 11 => {
                let mut text = format!("@try {{\n{}}}", self.statements(&plain));
                let ending = self.random.u32(..4);
                if ending > 0 {
                    text += &format!(" @catch (Node *{name}) {{\n{}}}", self.statements(&with_local));
                }
                if ending < 2 {
                    text += &format!(" @finally {{\nnote({});\n}}", self.value(scope, 0));
                }
                text
            }
            _ => {
                let captured = scope.with(|inner| {
                    (inner.locals, inner.autoreleasing, inner.may_return) = (Vec::new(), Vec::new(), true);
                    inner.add_local(&format!("{name}_argument"));
                });
                let block = format!("Action {name} = ^Node *(Node *{name}_argument) {{\n{}}};", self.body(&captured));
                let inner = scope.with(|inner| inner.blocks.push(name.into()));
                format!("{{\n{block}\n{}note({name}({value}));\n}}", self.statements(&inner))
            }
        }
    }

    /// Short bodies are the ones that get imported and inlined.
    fn body(&mut self, scope: &Scope) -> String {
        let statements = if self.random.u32(..3) == 0 { String::new() } else { self.statements(scope) };
        format!("{statements}return {};\n", self.value(scope, 1))
    }
}

/// Adds the routines of a program to the modules, and their declarations to all of them.
fn write_program(program: &Program, modules: &mut [String]) {
    let (seed, mut random) = (program.seed, Rng::with_seed(program.seed));
    let routine = |index| Routine::new(format!("routine{seed}_{index}"), &mut random);
    let routines: Vec<_> = (0..3 + seed % 4).map(routine).collect();
    for Routine { name, form, heading } in &routines {
        let declaration = match form {
            Form::Function => format!("{heading};\n"),
            _ => format!("@interface Node ({name})\n{heading};\n@end\n"),
        };
        modules.iter_mut().for_each(|module| *module += &declaration);
    }
    let names = |names: &[&str]| names.iter().map(ToString::to_string).collect();
    let mut scope = Scope {
        shared: names(&["strong[0]", "strong[1]", "strong[2]"]),
        weak: names(&["weak[0]", "weak[1]"]),
        ..Scope::default()
    };
    scope.add_local("a");
    let mut writer = Writer { random, program, callees: &routines, statements: 0 };
    let calls: String = (0..3).map(|_| format!("note({});\n", writer.call(&scope, 0))).collect();
    modules[0] += &format!("static void seed{seed}(Node *a) {{\n{}{calls}}}\n", writer.statements(&scope));

    scope.add_local("b");
    (scope.autoreleasing, scope.may_return) = (names(&["*out"]), true);
    for (index, Routine { name, form, heading }) in routines.iter().enumerate() {
        writer.callees = &routines[index + 1..];
        let (body, home) = (writer.body(&scope), writer.random.usize(..modules.len()));
        modules[home] += &match form {
            Form::Function => format!("{heading} {{\n{body}}}\n"),
            _ => format!("@implementation Node ({name})\n{heading} {{\nNode *a = self;\n{body}}}\n@end\n"),
        };
    }
}

fn write(batch: &Batch) -> Result<Sources> {
    // clang 16 dropped a hidden parameter of direct methods, so its modules cannot share them with older ones.
    let is_mixed = batch.modules.windows(2).any(|pair| (pair[0].producer < 16) != (pair[1].producer < 16));
    let start = format!("#define USES_DIRECT {}\n#import \"arc.h\"\n", u8::from(!is_mixed));
    let mut modules = vec![start; batch.modules.len()];
    batch.programs.iter().for_each(|program| write_program(program, &mut modules));
    let list: String = batch.programs.iter().map(|Program { seed, .. }| format!("{{{seed}, seed{seed}}}, ")).collect();
    modules[0] += &format!("const Subject subjects[] = {{{list}{{0, 0}}}};\n");
    modules[batch.modules.len() - 1] += "#import \"arc_node.h\"\n";
    Ok(Sources { extension: "m", modules, driver: Some("arc_driver.m"), reference: Reference::Modules })
}
