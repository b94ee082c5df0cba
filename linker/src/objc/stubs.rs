//! `_objc_msgSend$SELECTOR` and `_objc_msgSendClass$SELECTOR$CLASS`: stubs that load the selector, and the class, so
//! that each call need not.

use super::Rewriter;
use crate::program::{Referent, Value};
use crate::resolve::Resolver;
use crate::resolve::symbols::{Definition, Reference, SymbolId};
use crate::rewrite::Field;
use thinweld_macho::architecture::MessageOperand;
use thinweld_macho::{Name, SectionName, abi};

const CLASS_PREFIX: &[u8] = b"$_OBJC_CLASS_$_";

pub struct MessageStub<'data> {
    selector: &'data [u8],
    class: Option<SymbolId>,
    sender: SymbolId,
}

impl<'data> Resolver<'data> {
    /// If a symbol that no library has is the name of a stub, asks for what the stub will need.
    pub fn note_message_stub(&mut self, id: SymbolId) {
        let Some(rest) = self.symbols.all[id].name.bytes.strip_prefix(b"_objc_msgSend") else { return };
        let with_class = || {
            let rest = rest.strip_prefix(b"Class$")?;
            let end = rest.windows(CLASS_PREFIX.len()).position(|window| window == CLASS_PREFIX)?;
            Some((&rest[..end], Some(&rest[end + 1..])))
        };
        let parts = rest.strip_prefix(b"$").map(|selector| (selector, None)).or_else(with_class);
        let Some((selector, class)) = parts.filter(|_| !self.config.is_relocatable()) else { return };
        let mut need = |name: &'data [u8]| {
            let needed = self.symbols.intern(Name::new(name));
            self.refer(needed, Reference::Strong);
            self.symbols.all[needed].in_native_code = true;
            needed
        };
        let stub = MessageStub { selector, class: class.map(&mut need), sender: need(b"_objc_msgSend") };
        self.message_stubs.insert(id, stub);
    }
}

impl Rewriter<'_, '_> {
    pub(super) fn add_stubs(&mut self) {
        let config = self.program.config;
        for (id, stub) in std::mem::take(&mut self.program.message_stubs) {
            if self.program.symbols[id].definition != Definition::None {
                continue;
            }
            let names = (SectionName::new("__TEXT", "__objc_methname"), abi::S_CSTRING_LITERALS, 0);
            let name = self.program.add_atom(names, b"", self.storage.keep([stub.selector, &[0]].concat()));
            let selector = Value::Atom(self.add_selector_references(rayon::iter::once((name, 0))), 0);

            let is_small = config.options.small_message_stubs;
            let template = config.target.architecture.message_stub(stub.class.is_some(), is_small);
            let flags = abi::S_ATTR_PURE_INSTRUCTIONS | abi::S_ATTR_SOME_INSTRUCTIONS;
            let section = (SectionName::new("__TEXT", "__objc_stubs"), flags, template.alignment);
            let code = self.program.add_atom(section, b"", self.storage.keep(template.code));
            let fields = template.fields.into_iter().filter_map(|(offset, kind, form, operand)| {
                let referent = match operand {
                    MessageOperand::Class => Referent::Global(stub.class?),
                    MessageOperand::Selector => Referent::Local(selector),
                    MessageOperand::Sender => Referent::Global(stub.sender),
                };
                Some(Field { offset, kind, form, size: 4, pointee: (referent, 0) })
            });
            self.program.set_fields(code, fields);
            self.program.set_value(id, Value::Atom(code, 0));
        }
    }
}
