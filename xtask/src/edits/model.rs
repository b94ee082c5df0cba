//! A C++ program of a few modules, as choices that an edit can change one at a time. It is linked and never run.

use std::fmt::Write;

use fastrand::Rng;

pub const MODULES: usize = 4;
const FUNCTIONS: usize = 24;
const VARIABLES: usize = 10;

const TYPES: &[&str] = &["int", "long", "unsigned char", "short", "unsigned"];
const FUNCTION_LINKAGES: &[&str] =
    &["", "", "static", "inline", "__attribute__((weak))", "__attribute__((visibility(\"hidden\")))"];
const VARIABLE_LINKAGES: &[&str] =
    &["", "", "static", "const", "static const", "thread_local", "__attribute__((weak))"];
const ATTRIBUTES: &[&str] = &["", "", "", "noinline", "always_inline", "cold", "nothrow", "minsize", "used", "optnone"];
const LEVELS: &[&str] = &["-O2", "-O2", "-O2", "-O0", "-Os"];
const DEBUGGING: &[&str] = &["-g", "-g", "-g0", "-gline-tables-only", "-gdwarf-5"];
const FORMS: &[&str] = &["-flto=thin", "-flto=thin", "-flto=thin", "-flto=full"];
const LINKS: &[&str] = &["", "-dead_strip", "-dylib", "-export_dynamic", "--lto-O1", "-mllvm -import-instr-limit=8"];

/// Each `$` is followed by a letter for a function, a variable, a number, or the other function or variable.
const STATEMENTS: &[&str] = &[
    "x = x * $n + 1;",
    "x += $f(x);",
    "x += $f($n);",
    "if (x > $n) x ^= $f(x - 1) + $g(x);",
    "x += $v[$n % 4];",
    "x += $v[x & 3] - $w[1];",
    "x += (void *)$v == (void *)$w;",
    "x += (void *)$f == (void *)$g;",
    "((volatile char *)$v)[0] = x;",
    "*(char *)$v = $n;",
    "x += puts(\"text $n\");",
    "x += \"letters $n\"[x & 7];",
    "for (int i = 0; i < x; i++) { int y = i * $n; x -= $v[y & 3]; }",
    "switch (x & 7) { case 0: x += $n; break; case 1: x = $f(x); break; case 2: x--; case 5: x *= 3; }",
    "try { x += $f(x); } catch (int caught) { x = caught + $n; }",
    "if (x == $n) throw 1;",
    "{ Pair pair = {}; pair.first = x; pair.second = $n; x += touch(&pair) + pair.second; }",
    "{ static auto *const table = &$f; x += table(x); }",
    "{ static int *kept; if (!kept) kept = (int *)malloc(16); x += kept[1]; kept[1] = $n; }",
    "x += (long)(x * $n.5);",
];

#[derive(Clone, Copy)]
struct Statement {
    template: &'static str,
    number: u8,
    functions: [usize; 2],
    variables: [usize; 2],
}

struct Global {
    module: usize,
    ty: &'static str,
    linkage: &'static str,
    /// A variable's value, or the blank lines before a function.
    number: u8,
    attribute: &'static str,
    body: Vec<Statement>,
}

pub struct Model {
    random: Rng,
    functions: Vec<Global>,
    variables: Vec<Global>,
    /// Of a member of a structure that every module has.
    member_type: &'static str,
    flags: [[&'static str; 3]; MODULES],
    order: [usize; MODULES],
    link: &'static str,
}

fn pick(random: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[random.usize(..choices.len())]
}

/// Calls mostly lead to earlier functions, so there are long chains and a few cycles.
fn statement(random: &mut Rng, function: usize) -> Statement {
    let limit = if function == 0 || random.u8(..8) == 0 { FUNCTIONS } else { function };
    Statement {
        template: pick(random, STATEMENTS),
        number: random.u8(1..100),
        functions: [(); 2].map(|()| random.usize(..limit)),
        variables: [(); 2].map(|()| random.usize(..VARIABLES)),
    }
}

impl Global {
    fn new(random: &mut Rng, linkages: &[&'static str]) -> Self {
        let [ty, linkage, attribute] = [TYPES, linkages, ATTRIBUTES].map(|choices| pick(random, choices));
        Global { module: random.usize(..MODULES), ty, linkage, number: random.u8(..4), attribute, body: Vec::new() }
    }

    fn is_visible_in(&self, module: usize) -> bool {
        self.module == module || !self.linkage.starts_with("static")
    }
}

impl Model {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let function = |index| {
            let body = (0..random.usize(1..4)).map(|_| statement(&mut random, index)).collect();
            Global { body, ..Global::new(&mut random, FUNCTION_LINKAGES) }
        };
        let functions = (0..FUNCTIONS).map(function).collect();
        let variables = (0..VARIABLES).map(|_| Global::new(&mut random, VARIABLE_LINKAGES)).collect();
        let flags = [["-O2", if seed.is_multiple_of(2) { "-g" } else { "-g0" }, "-flto=thin"]; MODULES];
        Model { random, functions, variables, member_type: "int", flags, order: std::array::from_fn(|it| it), link: "" }
    }

    /// Says which kind of edit it has made.
    pub fn edit(&mut self) -> &'static str {
        const KINDS: &[&str] = &[
            "statement",
            "statement",
            "statement",
            "removal",
            "number",
            "number",
            "callee",
            "lines",
            "attribute",
            "type",
            "linkage",
            "move",
            "value",
            "variable type",
            "variable linkage",
            "member",
            "flag",
            "order",
            "link",
        ];
        let random = &mut self.random;
        let index = random.usize(..FUNCTIONS);
        let (function, variable) = (&mut self.functions[index], &mut self.variables[random.usize(..VARIABLES)]);
        let (kind, position) = (pick(random, KINDS), random.usize(..function.body.len()));
        match kind {
            "statement" => function.body.insert(position, statement(random, index)),
            "removal" if function.body.len() > 1 => _ = function.body.remove(position),
            "removal" => function.body[position] = statement(random, index),
            "number" => function.body[position].number = random.u8(1..100),
            "callee" => {
                let Statement { functions, variables, .. } = statement(random, index);
                function.body[position] = Statement { functions, variables, ..function.body[position] };
            }
            "lines" => function.number = (function.number + 1) % 4,
            "attribute" => function.attribute = pick(random, ATTRIBUTES),
            "type" => function.ty = pick(random, TYPES),
            "linkage" => function.linkage = pick(random, FUNCTION_LINKAGES),
            "move" => function.module = random.usize(..MODULES),
            "value" => variable.number = random.u8(..4),
            "variable type" => variable.ty = pick(random, TYPES),
            "variable linkage" => variable.linkage = pick(random, VARIABLE_LINKAGES),
            "member" => self.member_type = pick(random, TYPES),
            "flag" => {
                let which = random.usize(..3);
                self.flags[random.usize(..MODULES)][which] = pick(random, [LEVELS, DEBUGGING, FORMS][which]);
            }
            "order" => random.shuffle(&mut self.order),
            _ => self.link = pick(random, LINKS),
        }
        kind
    }

    pub fn flags(&self, module: usize) -> Vec<&'static str> {
        self.flags[module].into()
    }

    /// The link runs in a folder beside the objects.
    pub fn link_arguments(&self) -> Vec<String> {
        let objects = self.order.iter().map(|module| format!("../m{module}.o"));
        objects.chain(self.link.split_whitespace().map(String::from)).collect()
    }

    /// Leaves out the statements that name what the module cannot see.
    fn statements(&self, function: &Global, module: usize) -> String {
        // An inline function means the same in every module.
        let module = if function.linkage == "inline" { MODULES } else { module };
        let write = |&Statement { template, number, functions: [f, g], variables: [v, w] }: &Statement| {
            let mut text = template.replace("$n", &number.to_string());
            for (mark, letter, index) in [("$f", 'f', f), ("$g", 'f', g), ("$v", 'v', v), ("$w", 'v', w)] {
                let global = if letter == 'f' { &self.functions[index] } else { &self.variables[index] };
                (!text.contains(mark) || global.is_visible_in(module)).then_some(())?;
                text = text.replace(mark, &format!("{letter}{index}_"));
            }
            Some(format!("  {text}\n"))
        };
        function.body.iter().filter_map(write).collect()
    }

    /// It holds only what the module needs, so that most edits change one module.
    pub fn source(&self, module: usize) -> String {
        let (mut definitions, mut is_defined) = (String::new(), [false; FUNCTIONS]);
        if module == 0 {
            let roots = self.functions.iter().enumerate().filter(|(_, function)| function.is_visible_in(0));
            let calls: String = roots.skip(FUNCTIONS / 3).map(|(index, _)| format!(" + f{index}_(x)")).collect();
            _ = writeln!(definitions, "int main(int x, char **) {{ return 0{calls}; }}");
            definitions += "int touch(Pair *pair) { return pair->first++; }\n";
        }
        let is_wanted = |index: usize, so_far: &str| match self.functions[index].linkage {
            "inline" => so_far.contains(&format!("f{index}_")),
            _ => self.functions[index].module == module,
        };
        while let Some(index) = (0..FUNCTIONS).find(|&index| !is_defined[index] && is_wanted(index, &definitions)) {
            is_defined[index] = true;
            let function @ Global { ty, linkage, number, attribute, .. } = &self.functions[index];
            let (blank, body) = ("\n".repeat((*number).into()), self.statements(function, module));
            let head = format!("{linkage} __attribute__(({attribute})) {ty} f{index}_({ty} x)");
            _ = writeln!(definitions, "{blank}{head} {{\n{body}  return x;\n}}");
        }

        let mut text = String::from("extern \"C\" { int puts(const char *); void *malloc(unsigned long); }\n");
        if definitions.contains("Pair") {
            _ = writeln!(text, "struct Pair {{ {} first; int second; }};\nint touch(Pair *);", self.member_type);
        }
        for (index, Global { ty, linkage, attribute, .. }) in self.functions.iter().enumerate() {
            if definitions.contains(&format!("f{index}_")) {
                let linkage = if linkage.contains("weak") { "" } else { linkage };
                _ = writeln!(text, "{linkage} __attribute__(({attribute})) {ty} f{index}_({ty});");
            }
        }
        for (index, variable @ Global { ty, linkage, number, .. }) in self.variables.iter().enumerate() {
            if variable.module == module {
                let linkage = if *linkage == "const" { "extern const" } else { linkage };
                _ = writeln!(text, "{linkage} {ty} v{index}_[4] = {{{number}, {}, 0, {number}}};", 2 * number);
            } else if definitions.contains(&format!("v{index}_")) {
                _ = writeln!(text, "extern {} {ty} v{index}_[4];", if linkage.contains("weak") { "" } else { linkage });
            }
        }
        text + &definitions
    }
}
