//! Intrinsics of one processor that become inline assembly, since they touch memory, fixed registers or the flags.

use super::Decoder;
use super::values::Parts;
use thinweld_ir::{Attributes, CallSite, InlineAssembly, Opcode, Signature, Type, Value};

#[derive(Clone, Copy)]
pub enum Effect {
    None,
    Reads,
    /// No access to memory may cross it.
    Any,
}

#[derive(Clone, Copy)]
pub struct Template {
    /// The text and the constraints, in which `#` stands for `ending`.
    texts: [&'static str; 2],
    ending: &'static str,
    effect: Effect,
}

const STRING_FLAGS: &str = "a c o s z";
const SAVING: &str = "save save64 rstor rstor64";

/// The start of the names, their endings, the text and the constraints.
#[rustfmt::skip]
const TEMPLATES: &[(&str, &str, &str, &str, Effect)] = &[
    ("x86.sse2.", "pause lfence mfence", "#", "", Effect::Any),
    ("x86.sse.", "sfence", "#", "", Effect::Any),
    ("x86.", "serialize", "#", "", Effect::Any),
    ("x86.sse.", "ldmxcsr stmxcsr", "# $0", "*m", Effect::Any),
    ("x86.sse2.", "clflush", "# $0", "*m", Effect::Any),
    ("x86.", "clflushopt clwb cldemote", "# $0", "*m", Effect::Any),
    ("x86.sse2.maskmov.", "dqu", "maskmovdqu $1, $0", "x,x,{di}", Effect::Any),
    ("x86.sse3.", "monitor", "#", "{ax},{cx},{dx}", Effect::Any),
    ("x86.sse3.", "mwait", "#", "{cx},{ax}", Effect::Any),
    ("x86.", "rdtsc", "#; shl $$32, %rdx; or %rdx, %rax", "={ax},~{dx}", Effect::Any),
    ("x86.", "rdtscp", "#; shl $$32, %rdx; or %rdx, %rax", "={ax},={cx},~{dx}", Effect::Any),
    ("x86.", "xgetbv rdpmc", "#; shl $$32, %rdx; or %rdx, %rax", "={ax},{cx},~{dx}", Effect::Any),
    ("x86.", "rdpid", "# ${0:q}", "=r", Effect::Any),
    ("x86.rdrand.", "16 32 64", "rdrand $0", "=r,={@ccc}", Effect::Any),
    ("x86.rdseed.", "16 32 64", "rdseed $0", "=r,={@ccc}", Effect::Any),
    ("x86.fx", SAVING, "fx# $0", "*m", Effect::Any),
    ("x86.x", SAVING, "x# $0", "*m,{dx},{ax}", Effect::Any),
    ("x86.xsave", "c c64 opt opt64", "xsave# $0", "*m,{dx},{ax}", Effect::Any),
    ("x86.flags.read.", "u64", "pushfq; pop $0", "=r", Effect::Any),
    ("x86.flags.write.", "u64", "push $0; popfq", "r", Effect::Any),
    ("x86.vcvtps2ph.", "128", "vcvtps2ph $2, $1, $0", "=x,x,i", Effect::None),
    ("x86.sse42.pcmpistri", "128", "pcmpistri $3, $2, $1", "={cx},x,x,i", Effect::None),
    ("x86.sse42.pcmpistrm", "128", "pcmpistrm $3, $2, $1", "={xmm0},x,x,i", Effect::None),
    ("x86.sse42.pcmpistri", STRING_FLAGS, "pcmpistri $3, $2, $1", "={@cc#},x,x,i,~{cx}", Effect::None),
    ("x86.sse42.pcmpestri", "128", "pcmpestri $5, $3, $1", "={cx},x,{ax},x,{dx},i", Effect::None),
    ("x86.sse42.pcmpestrm", "128", "pcmpestrm $5, $3, $1", "={xmm0},x,{ax},x,{dx},i", Effect::None),
    ("x86.sse42.pcmpestri", STRING_FLAGS, "pcmpestri $5, $3, $1", "={@cc#},x,{ax},x,{dx},i,~{cx}", Effect::None),
    ("x86.avx.maskload.", "ps pd", "vmaskmov# $1, $2, $0", "=x,*m,x", Effect::Reads),
    ("x86.avx2.maskload.", "d q", "vpmaskmov# $1, $2, $0", "=x,*m,x", Effect::Reads),
    ("x86.avx.maskstore.", "ps pd", "vmaskmov# $2, $1, $0", "*m,x,x", Effect::Any),
    ("x86.avx2.maskstore.", "d q", "vpmaskmov# $2, $1, $0", "*m,x,x", Effect::Any),
    ("aarch64.", "isb dmb dsb hint hlt", "# $0", "i", Effect::Any),
    ("aarch64.", "break", "brk $0", "i", Effect::Any),
    ("aarch64.", "clrex", "#", "", Effect::Any),
    ("aarch64.get.", "fpcr fpsr", "mrs $0, #", "=r", Effect::Any),
    ("aarch64.set.", "fpcr fpsr", "msr #, $0", "r", Effect::Any),
    ("aarch64.", "rndr rndrrs", "mrs $0, #", "=r,={@cceq}", Effect::Any),
];

impl Template {
    pub fn named(name: &str) -> Option<Template> {
        TEMPLATES.iter().find_map(|&(start, endings, text, constraints, effect)| {
            let rest = name.strip_prefix(start)?;
            let is_flag = endings == STRING_FLAGS;
            let rest = if is_flag { rest.strip_suffix("128")? } else { rest };
            let ending = endings.split(' ').find(|&ending| ending == rest)?;
            Some(Template { texts: [text, constraints], ending, effect })
        })
    }
}

impl Decoder<'_> {
    pub(super) fn template(&mut self, template: Template, arguments: &[Value], results: &[Type]) -> Parts {
        let [text, constraints] = template.texts.map(|text| text.replace('#', template.ending));
        self.inline_assembly([&text, &constraints], template.effect, arguments, results)
    }

    /// Takes the text and the constraints.
    pub(super) fn inline_assembly(
        &mut self,
        texts: [&str; 2],
        effect: Effect,
        arguments: &[Value],
        results: &[Type],
    ) -> Parts {
        let [template, constraints] = texts.map(String::from);
        let attributes = match effect {
            Effect::None => Attributes::WILL_RETURN | Attributes::NO_WRITE | Attributes::NO_READ,
            Effect::Reads => Attributes::WILL_RETURN | Attributes::NO_WRITE,
            Effect::Any => Attributes::empty(),
        };
        let assembly = InlineAssembly { template, constraints, has_side_effects: attributes.is_empty() };
        let callee = self.function.add_assembly(assembly.into());
        let types: Vec<Type> = arguments.iter().map(|&argument| self.function[argument].ty).collect();
        let site = CallSite::new(Signature::plain(&types, results).into(), attributes | Attributes::NO_UNWIND);
        let call = self.function.call(Opcode::Call, site, callee, arguments);
        let call = self.emit(call);
        if results.len() == 1 { Parts::from_elem(call, 1) } else { self.project(call, results.iter().copied()) }
    }
}
