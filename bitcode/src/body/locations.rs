//! Collects a body's source locations and what it says about variables, and turns them into scopes and meanings.

use super::Decoder;
use super::calls::Call;
use super::variable_flow::{Assignment, Flow, Step};
use crate::bitstream::Fields;
use crate::debug::{Expression, kind};
use crate::metadata::Entry;
use crate::{GlobalId, OrDamaged};
use anyhow::Result;
use cranelift_entity::EntityRef;
use hashbrown::HashMap;
use smallvec::SmallVec;
use thinweld_ir::debug::{DebugInfo, Meaning, MeaningId, Node, Position, Scope, ScopeId, Variable};
use thinweld_ir::{Block, Value};

/// Code in scopes that are nested more deeply has no location.
const DEEPEST_SCOPE: usize = 1024;

/// The most variables in one scope times the function's instructions, each of which may need to say where they all are.
const LARGEST_TABLE: usize = 1 << 25;

/// Nodes by their numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Location {
    line: u32,
    column: u32,
    scope: u32,
    inlined_at: Option<u32>,
}

/// One of LLVM's instructions.
struct Located {
    /// Its instructions are those from here up to the next one's.
    first: u32,
    block: Block,
    location: Option<Location>,
}

#[derive(Clone, Copy)]
enum Subject {
    Value(u32),
    Metadata(u32),
    /// A tracked assignment, after which the variable may be in memory that changes without notice.
    Unknown,
}

/// What a variable is from one instruction on.
struct Event {
    instruction: usize,
    /// A call to an intrinsic has that of its own instruction.
    location: Option<u32>,
    variable: u32,
    expression: u32,
    subject: Subject,
    /// It gives the variable's address, for all of its scope.
    declares: bool,
}

pub struct Locations {
    module: u32,
    pub function: GlobalId,
    pub subprogram: Option<u32>,
    instructions: Vec<Located>,
    latest: Option<Location>,
    events: Vec<Event>,
}

impl Locations {
    pub fn new(module: u32, function: GlobalId) -> Self {
        Locations { module, function, subprogram: None, instructions: Vec::new(), latest: None, events: Vec::new() }
    }

    #[inline]
    pub fn start_instruction(&mut self, first: usize, block: Block) {
        self.instructions.push(Located { first: first as u32, block, location: None });
    }
}

impl Decoder<'_> {
    /// Such a record follows the instruction that it is about.
    pub(super) fn debug_record(&mut self, code: u64, mut fields: Fields) -> Result<()> {
        let next_id = self.next_id();
        let Some(locations) = &mut self.locations else { return Ok(()) };
        let instruction =
            locations.instructions.len().checked_sub(1).or_damaged("a location belongs to no instruction")?;
        let mut next = || fields.next().map(|field| field as u32);
        match code {
            33 => locations.instructions[instruction].location = locations.latest,
            35 => {
                let (line, column, scope, inlined_at) =
                    (next()?, next()?, next()?.checked_sub(1), next()?.checked_sub(1));
                locations.latest = scope.map(|scope| Location { line, column, scope, inlined_at });
                locations.instructions[instruction].location = locations.latest;
            }
            // A label.
            65 => {}
            _ => {
                let (location, variable, expression, last) = (Some(next()?), next()?, next()?, next()?);
                let subject = match code {
                    63 => Subject::Unknown,
                    64 => Subject::Value(next_id.wrapping_sub(last)),
                    _ => Subject::Metadata(last),
                };
                locations.events.push(Event {
                    instruction,
                    location,
                    variable,
                    expression,
                    subject,
                    declares: code == 62,
                });
            }
        }
        Ok(())
    }

    /// Before LLVM 19, calls stood in place of those records.
    pub(super) fn debug_call(&mut self, call: &Call, declares: bool) {
        if let (Some(locations), [subject, variable, expression, ..]) = (&mut self.locations, &call.arguments[..]) {
            let instruction = locations.instructions.len() - 1;
            let subject = if call.arguments.len() > 3 { Subject::Unknown } else { Subject::Metadata(subject.id) };
            locations.events.push(Event {
                instruction,
                location: None,
                variable: variable.id,
                expression: expression.id,
                subject,
                declares,
            });
        }
    }

    pub(super) fn debug_information(&self, locations: &Locations) -> Option<Box<DebugInfo>> {
        let root = locations.subprogram?;
        let mut builder = Builder {
            decoder: self,
            locations,
            debug: DebugInfo::default(),
            scopes: HashMap::new(),
            places: HashMap::new(),
            expressions: HashMap::new(),
            meanings: HashMap::new(),
            values: HashMap::new(),
        };
        let node = builder.node(root);
        let record = self.module.record(node);
        let opening = Position {
            scope: node,
            line: Some(record.number(7)).filter(|&line| line != 0).unwrap_or(record.number(5)) as u32,
            column: 0,
        };
        builder.scopes.insert(
            (root, None),
            Some(builder.debug.scopes.push(Scope { node, parent: None, call: None, variables: 0..0 })),
        );

        let (mut variables, mut homes) = (HashMap::new(), HashMap::new());
        let room = (LARGEST_TABLE / locations.instructions.len().max(1)).max(256);
        let mut by_scope: Vec<Vec<Variable>> = Vec::new();
        let mut assignments = Vec::with_capacity(locations.events.len());
        for event in &locations.events {
            let location = event
                .location
                .map_or(locations.instructions[event.instruction].location, |node| builder.location(node));
            let home = *homes
                .entry(event.variable)
                .or_insert_with(|| self.module.record(builder.node(event.variable)).node(1));
            let Some(scope) =
                location.zip(home).and_then(|(location, home)| builder.scope(home.index, location.inlined_at))
            else {
                continue;
            };
            let (meaning, fragment) = builder.meaning(event);
            let variable = Variable { node: builder.node(event.variable), fragment };
            by_scope.resize(builder.debug.scopes.len(), Vec::new());
            let own = &mut by_scope[scope.index()];
            if own.len() >= room && !variables.contains_key(&(scope, variable)) {
                continue;
            }
            let index = *variables.entry((scope, variable)).or_insert_with(|| (own.len() as u32, own.push(variable)).0);
            assignments.push(Assignment {
                step: event.instruction as u32,
                scope,
                index,
                meaning,
                is_permanent: event.declares,
            });
        }

        let mut steps = Vec::with_capacity(locations.instructions.len());
        let mut previous: Option<(Location, Option<ScopeId>)> = None;
        let ends =
            locations.instructions.iter().skip(1).map(|next| next.first).chain([self.function.values.len() as u32]);
        for (instruction, end) in locations.instructions.iter().zip(ends) {
            let place = instruction.location.filter(|_| instruction.first < end).and_then(|location| {
                let known = previous
                    .filter(|known| (known.0.scope, known.0.inlined_at) == (location.scope, location.inlined_at));
                let scope = known.map_or_else(|| builder.scope(location.scope, location.inlined_at), |known| known.1);
                previous = Some((location, scope));
                Some((builder.position(location), scope?))
            });
            steps.push(Step { values: instruction.first..end, block: instruction.block, place });
        }

        let mut debug = builder.debug;
        for (scope, variables) in debug.scopes.values_mut().zip(by_scope) {
            scope.variables = debug.variables.len() as u32..(debug.variables.len() + variables.len()) as u32;
            debug.variables.extend(variables);
        }
        Flow::new(&self.function, &mut debug, &steps, &assignments).give_origins(opening);
        // Constant expressions are computed on entry, wherever they are used.
        self.prologue.iter().for_each(|&value| debug.origin_of[value] = None.into());
        Some(Box::new(debug))
    }
}

struct Builder<'a> {
    decoder: &'a Decoder<'a>,
    locations: &'a Locations,
    debug: DebugInfo,
    /// By node and call. `None` for one that does not lie within the function.
    scopes: HashMap<(u32, Option<u32>), Option<ScopeId>>,
    places: HashMap<u32, Option<Location>>,
    expressions: HashMap<u32, Expression>,
    /// Equal meanings must be one, for paths that meet to agree.
    meanings: HashMap<Meaning, MeaningId>,
    values: HashMap<u32, Option<Value>>,
}

impl Builder<'_> {
    fn node(&self, index: u32) -> Node {
        self.decoder.module.node(self.locations.module, self.locations.function, index)
    }

    fn position(&self, location: Location) -> Position {
        Position { scope: self.node(location.scope), line: location.line, column: location.column }
    }

    fn location(&mut self, index: u32) -> Option<Location> {
        let node = self.node(index);
        *self.places.entry(index).or_insert_with(|| {
            let record = Some(self.decoder.module.record(node)).filter(|record| record.kind == kind::LOCATION)?;
            let [line, column, scope] = [1, 2, 3].map(|field| record.number(field) as u32);
            Some(Location { line, column, scope, inlined_at: record.node(4).map(|call| call.index) })
        })
    }

    fn scope(&mut self, index: u32, inlined_at: Option<u32>) -> Option<ScopeId> {
        // The way up to a known scope: each key, and unless it only changes the file, where it is called from.
        let (mut key, mut way) = ((index, inlined_at), SmallVec::<[_; 4]>::new());
        let mut scope = loop {
            if let Some(&known) = self.scopes.get(&key) {
                break known;
            }
            let record = self.decoder.module.record(self.node(key.0));
            let call = key.1.filter(|_| record.kind == kind::SUBPROGRAM).and_then(|call| self.location(call));
            way.push((key, (record.kind != kind::BLOCK_FILE).then_some(call)));
            key = match (call, record.kind, record.node(1)) {
                _ if way.len() > DEEPEST_SCOPE => break None,
                (Some(call), ..) => (call.scope, call.inlined_at),
                (_, kind::BLOCK | kind::BLOCK_FILE, Some(parent)) => (parent.index, key.1),
                _ => break None,
            };
        };
        for (key, call) in way.into_iter().rev() {
            if let (Some(call), Some(_)) = (call, scope) {
                let call = call.map(|call| self.position(call));
                scope = Some(self.debug.scopes.push(Scope {
                    node: self.node(key.0),
                    parent: scope,
                    call,
                    variables: 0..0,
                }));
            }
            self.scopes.insert(key, scope);
        }
        scope
    }

    fn value(&mut self, id: u32) -> Option<Value> {
        self.decoder.computed_scalar(id).or_else(|| {
            *self.values.entry(id).or_insert_with(|| Some(self.debug.shadow(self.decoder.plain_constant(id)?)))
        })
    }

    fn meaning(&mut self, event: &Event) -> (Option<MeaningId>, Option<(u32, u32)>) {
        let (decoder, node) = (self.decoder, self.node(event.expression));
        let (expression, fragment) = self
            .expressions
            .entry(event.expression)
            .or_insert_with(|| decoder.module.record(node).expression())
            .clone();
        let as_value = |index: u32| {
            if let Entry::Value(id) = *decoder.metadata_table(index).entry(index)? { Some(id) } else { None }
        };
        let operands: Option<SmallVec<[Value; 2]>> = match event.subject {
            Subject::Unknown => None,
            Subject::Value(id) => [self.value(id)].into_iter().collect(),
            Subject::Metadata(index) if let Some(id) = as_value(index) => [self.value(id)].into_iter().collect(),
            Subject::Metadata(index) => {
                let list =
                    Some(decoder.module.record(self.node(index))).filter(|list| list.kind == kind::ARGUMENT_LIST);
                list.and_then(|list| list.fields.iter().map(|&member| self.value(as_value(member as u32)?)).collect())
            }
        };
        let meaning = operands.map(|operands| Meaning { operands, expression, is_address: event.declares });
        (
            meaning.map(|meaning| {
                *self.meanings.entry(meaning).or_insert_with_key(|meaning| self.debug.meanings.push(meaning.clone()))
            }),
            fragment,
        )
    }
}
