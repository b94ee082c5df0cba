//! Changes that concern several of a module's definitions at once, made before any is optimised.

use super::contents::{Bodies, Contents, Definition, Kind};
use crate::references::{self, Use};
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;
use std::sync::Arc;
use thinweld_bitcode::Layout;
use thinweld_ir::{Data, Function, SymbolId};
use thinweld_passes::{arguments, heap_to_static};

impl Contents<'_> {
    /// Runs [`arguments`] on the local functions that are only ever called.
    pub(super) fn spare_arguments(&mut self, bodies: &mut Bodies, may_change: impl Fn(&Definition, &Function) -> bool) {
        let may_change: Vec<bool> = (self.definitions.iter().zip(&*bodies))
            .map(|(definition, body)| body.as_ref().is_some_and(|body| may_change(definition, body)))
            .collect();
        let mut is_closed: Vec<bool> = self
            .definitions
            .iter()
            .zip(&may_change)
            .map(|(definition, &may_change)| may_change && !definition.is_root)
            .collect();
        let uses = self.definitions.iter().zip(&may_change).flat_map(|(definition, &may_change)| {
            definition.references.iter().filter(move |reference| reference.1 != Use::Call || !may_change)
        });
        let open = uses.map(|reference| reference.0).chain(self.mentioned_by_copies());
        open.filter_map(|symbol| self.find(symbol)).for_each(|index| is_closed[index as usize] = false);

        let mut survey = arguments::Survey::default();
        for ((body, definition), _) in bodies.iter().zip(&self.definitions).zip(is_closed).filter(|entry| entry.1) {
            body.iter().filter(|body| body.symbol == definition.symbol).for_each(|body| survey.add_callee(body));
        }
        bodies.iter().flatten().for_each(|body| survey.add_calls(body));
        bodies.par_iter_mut().zip(&mut self.definitions).with_min_len(64).for_each(|(body, definition)| {
            if let Some(body) = body.as_mut().filter(|body| body.symbol == definition.symbol)
                && survey.apply(body)
            {
                (definition.references, definition.is_rewritten) = (references::of_function(body), true);
            }
        });
    }

    /// Runs [`heap_to_static`] on each local variable that an allocation is stored in.
    pub(super) fn move_heap_to_static(
        &mut self,
        bodies: &mut Bodies,
        may_change: impl Fn(&Definition, &Function) -> bool,
    ) {
        // A program's own allocator may count on being called.
        let is_allocator =
            |symbol| heap_to_static::is_allocator(symbol) && self.program.symbols[symbol].definition.is_none();
        let allocates =
            |definition: &Definition| definition.references.iter().any(|reference| is_allocator(reference.0));
        let candidates = self.definitions.iter().zip(&*bodies).filter(|(definition, _)| allocates(definition));
        let candidates = candidates.filter_map(|(_, body)| body.as_ref());
        let mut variables: Vec<u32> = (candidates.flat_map(|body| heap_to_static::candidates(body, &is_allocator)))
            .filter_map(|symbol| self.find(symbol))
            .filter(|&index| self.is_plain_local_variable(index))
            .collect();
        if variables.is_empty() {
            return;
        }
        variables.sort_unstable();
        variables.dedup();
        let mut users: HashMap<SymbolId, Vec<usize>> =
            variables.iter().map(|&index| (self.definitions[index as usize].symbol, Vec::new())).collect();
        for (index, definition) in self.definitions.iter().enumerate() {
            for (symbol, _) in &definition.references {
                if let Some(list) = users.get_mut(symbol).filter(|list| list.last() != Some(&index)) {
                    list.push(index);
                }
            }
        }
        let hidden_uses: HashSet<SymbolId> = self.mentioned_by_copies().collect();
        for index in variables {
            let Definition { symbol, source_name, .. } = self.definitions[index as usize];
            let is_open =
                |&user: &usize| bodies[user].as_ref().is_some_and(|body| may_change(&self.definitions[user], body));
            if hidden_uses.contains(&symbol) || !users[&symbol].iter().all(is_open) {
                continue;
            }
            let mut functions: Vec<Function> = users[&symbol].iter().filter_map(|&user| bodies[user].take()).collect();
            let size = heap_to_static::run(&mut Vec::from_iter(&mut functions), symbol, self.next_symbol());
            for (&user, function) in users[&symbol].iter().zip(functions) {
                if size.is_some() {
                    self.definitions[user].references = references::of_function(&function);
                    self.definitions[user].is_rewritten = true;
                }
                bodies[user] = Some(function);
            }
            if let Some(size) = size {
                let layout = Layout { size, alignment_log2: heap_to_static::ALIGNMENT_LOG2, character_size: None };
                let kind = Kind::Variable(Arc::new(Data { size, ..Data::default() }), layout);
                self.add(bodies, self.made_up(source_name, kind, Vec::new()), None);
            }
        }
    }

    /// A variable that starts as zeros, and that only this module's code can reach.
    fn is_plain_local_variable(&self, index: u32) -> bool {
        let Definition { kind: Kind::Variable(data, _), global: Some(global), is_root: false, .. } =
            &self.definitions[index as usize]
        else {
            return false;
        };
        let global = &self.unit.module.globals[*global];
        data.bytes.is_empty()
            && data.references.is_empty()
            && !global.is_thread_local
            && !global.is_externally_initialised
    }
}
