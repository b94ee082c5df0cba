//! Random C signatures, each called from bitcode into native code and from native code into bitcode.
//!
//! Both sides are compiled from one file. A signature has a frame, a structure of its arguments and result: the caller
//! passes what is in one frame, the callee stores what it gets in another, and the driver compares their leaves.

use std::collections::BTreeSet;

use anyhow::Result;
use fastrand::Rng;

use super::recipe::{Batch, Generator, Module, Program, Reference, Sources};

const MOST_ARGUMENTS: usize = 30;

pub const GENERATOR: Generator = Generator {
    batch_size: 50,
    most_statements: MOST_ARGUMENTS,
    write,
    flags: &["-std=gnu23"],
    libraries: &[],
    accepts: str::eq,
};

/// Only optimised code relies on the other side to extend small integers.
pub const MODULES: [Module; 2] = [
    Module { producer: Module::NEWEST, level: "-O1", lto: "none" },
    Module { producer: Module::NEWEST, level: "-O1", lto: "thin" },
];

/// These are promoted to `int`, and frames keep them as that, so that a missing extension shows.
const SMALL: &[&str] = &["bool", "int8_t", "uint8_t", "int16_t", "uint16_t"];
const INTEGERS: &[&str] = &["int32_t", "uint32_t", "int64_t", "uint64_t", "Pointer", "Int128"];
const FLOATS: &[&str] = &["float", "double", "float", "double", "LongDouble"];
const VECTORS: &[&str] =
    &["Chars8", "Shorts4", "Ints2", "Floats2", "Chars16", "Ints4", "Longs2", "Floats4", "Doubles2"];
const WIDE_VECTORS: &[&str] = VECTORS.split_at(4).1;
const COMPLEX: &[&str] = &["ComplexFloat", "ComplexDouble"];

struct Type {
    name: String,
    /// The path and type of each scalar that must arrive, which in a union are those of one member.
    leaves: Vec<(String, &'static str)>,
}

impl Type {
    fn scalar(name: &'static str) -> Self {
        Self { name: name.into(), leaves: vec![(String::new(), name)] }
    }

    fn is_small(&self) -> bool {
        SMALL.contains(&self.name.as_str())
    }

    /// An expression that narrows the frame's `field` to this type, from a register with other bits set.
    fn narrowed(&self, field: &str) -> String {
        match self.name.as_str() {
            "bool" => format!("(bool)(({field} ^ noise) & 1)"),
            name if self.is_small() => format!("({name})({field} ^ noise)"),
            _ => field.into(),
        }
    }
}

struct Writer {
    random: Rng,
    seed: u64,
    definitions: Vec<String>,
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn scalar(&mut self) -> &'static str {
        let family = self.pick(&[SMALL, SMALL, SMALL, INTEGERS, INTEGERS, INTEGERS, FLOATS, FLOATS, VECTORS, COMPLEX]);
        self.pick(family)
    }

    /// A structure or union. With `uniform`, every leaf has that type.
    fn aggregate(&mut self, uniform: Option<&'static str>, depth: u32) -> Type {
        let is_union = self.random.u32(..6) == 0;
        let count = self.pick(&[1, 1, 2, 2, 2, 3, 4]);
        let live_member = self.random.usize(..count);
        let (mut members, mut leaves) = (String::new(), Vec::new());
        for index in 0..count {
            let member = if depth > 0 && self.random.u32(..6) == 0 {
                self.aggregate(uniform, depth - 1)
            } else {
                Type::scalar(uniform.unwrap_or_else(|| self.scalar()))
            };
            let length = (self.random.u32(..5) == 0).then(|| self.pick(&[1, 2, 2, 3, 3, 5]));
            members += &format!(" {} m{index}{};", member.name, length.map_or(String::new(), |n| format!("[{n}]")));
            let elements = length.map_or(vec![String::new()], |n| (0..n).map(|n| format!("[{n}]")).collect());
            for element in elements.iter().filter(|_| !is_union || index == live_member) {
                leaves.extend(member.leaves.iter().map(|(path, leaf)| (format!(".m{index}{element}{path}"), *leaf)));
            }
        }
        let attribute = match self.random.u32(..24) {
            0 | 1 => " [[gnu::packed]]",
            2 => " [[gnu::aligned(16)]]",
            3 => " [[gnu::aligned(32)]]",
            _ => "",
        };
        let name = format!("T{}_{}", self.seed, self.definitions.len());
        let keyword = if is_union { "union" } else { "struct" };
        self.definitions.push(format!("typedef {keyword}{attribute} {{{members} }} {name};\n"));
        Type { name, leaves }
    }

    fn any_type(&mut self) -> Type {
        match self.random.u32(..8) {
            0 | 1 => self.aggregate(None, 2),
            2 => {
                let family = self.pick(&[FLOATS, FLOATS, VECTORS]);
                let leaf = self.pick(family);
                self.aggregate(Some(leaf), 1)
            }
            _ => Type::scalar(self.scalar()),
        }
    }

    /// The source for one signature with at most `size` arguments.
    fn signature(mut self, omitted: &BTreeSet<usize>) -> String {
        let seed = self.seed;
        let result = (self.random.u32(..8) != 0).then(|| self.any_type());
        let most = self.pick(&[4, 10, 18, MOST_ARGUMENTS]);
        let count = self.random.usize(..=most);
        let named = if self.random.u32(..4) == 0 { self.random.usize(1..=count.max(1)) } else { usize::MAX };
        let (is_indirect, is_leaf) = (self.random.u32(..4) == 0, self.random.bool());
        // Runs of one family use up its registers.
        let favourite = self.pick(&[SMALL, INTEGERS, FLOATS, VECTORS]);
        let favour = self.pick(&[0, 0, 2, 3]);

        let (mut parameters, mut arguments, mut fields) = (Vec::new(), Vec::new(), Vec::new());
        let mut body = String::from(if is_leaf { "" } else { " clobber();" });
        // Only the last arguments can go, because each one draws on the same random numbers.
        let size = (0..count).rfind(|index| !omitted.contains(index)).map_or(0, |last| last + 1);
        for index in 0..size {
            let mut ty =
                if self.random.u32(..4) < favour { Type::scalar(self.pick(favourite)) } else { self.any_type() };
            if index >= named && (ty.is_small() || ty.name == "float") {
                ty = Type::scalar(if ty.is_small() { "int32_t" } else { "double" });
            }
            // On arm64, clang 22 passes such an aggregate less aligned than its own `va_arg` expects.
            let is_wide = |(path, leaf): &(String, &str)| !path.is_empty() && WIDE_VECTORS.contains(leaf);
            if index >= named && ty.leaves.iter().all(is_wide) {
                ty = Type::scalar(ty.leaves[0].1);
            }
            let field = format!("in->a{index}");
            let is_number = ![VECTORS, COMPLEX, &["Pointer"]].concat().contains(&ty.leaves[0].1);
            arguments.push(if ty.leaves[0].0.is_empty() && is_number && self.random.u32(..5) == 0 {
                let constant = self.random.i64(..) >> self.random.u32(..64);
                format!("({field} = ({}){constant})", ty.name)
            } else {
                ty.narrowed(&field)
            });
            if index < named {
                parameters.push(format!("{} a{index}", ty.name));
                body += &format!(" out->a{index} = a{index};");
            } else {
                body += if index == named { " va_list list; va_start(list);" } else { "" };
                body += &format!(" out->a{index} = va_arg(list, {});", ty.name);
            }
            fields.push((format!("a{index}"), ty));
        }
        body += if fields.len() > named { " va_end(list);" } else { "" };
        parameters.extend((fields.len() >= named).then(|| "...".into()));

        let callee =
            if is_indirect { format!("INDIRECT(THEIRS(callee{seed}))") } else { format!("THEIRS(callee{seed})") };
        let mut call = format!("{callee}({})", arguments.join(", "));
        let result_name = result.as_ref().map_or("void".into(), |ty| ty.name.clone());
        if let Some(ty) = result {
            body += &format!(" return {};", ty.narrowed("in->result"));
            call = format!("out->result = {call}");
            fields.push(("result".into(), ty));
        }
        let (mut members, mut leaves) = (String::new(), String::new());
        for (name, ty) in &fields {
            members += &format!(" {} {name};", if ty.is_small() { "int" } else { &ty.name });
            for (path, leaf) in &ty.leaves {
                leaves += &format!(" LEAF({name}{path}, {leaf})");
            }
        }
        let (definitions, parameters) = (self.definitions.concat(), parameters.join(", "));
        format!(
            "\n{definitions}#undef Frame\n#define Frame struct Frame{seed}\nFrame {{{members} }};\n\
             {result_name} THEIRS(callee{seed})({parameters});\n\
             {result_name} OURS(callee{seed})({parameters}) {{{body} }}\n\
             void OURS(caller{seed})() {{ {call}; }}\n\
             DESCRIBE({seed},{leaves})\n"
        )
    }
}

fn write(batch: &Batch) -> Result<Sources> {
    let signature = |Program { seed, omitted }: &Program| {
        Writer { random: Rng::with_seed(*seed), seed: *seed, definitions: Vec::new() }.signature(omitted)
    };
    let signatures: String = batch.programs.iter().map(signature).collect();
    let list: String = batch.programs.iter().map(|program| format!(" &signature{},", program.seed)).collect();
    let source = format!("#include \"signatures.h\"\n{signatures}");
    let native = format!("#define NATIVE\n{source}\nconst Signature *const signatures[] = {{{list} nullptr}};\n");
    let reference = Reference::Known(format!("checked {}\n", batch.programs.len()));
    Ok(Sources { extension: "c", modules: vec![native, source], driver: None, reference })
}
