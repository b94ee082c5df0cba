//! Gives static storage to an allocation of fixed size that is only ever kept in one variable.
//!
//! The variable stays, and still holds null or the storage's address, so a comparison with null keeps its meaning.
//! Every other use of a loaded pointer would be undefined if it were null, and so takes the storage's address instead.
//!
//! The allocation may run many times. All its results can share the storage if the program never holds two of them:
//!
//! - No pointer into it goes anywhere but the variable, so nothing frees it either.
//! - No such pointer is held across a *barrier*, which is anything that could change the variable.
//! - A new result reaches the variable before the next barrier, and before anything reads the old one from there.

use cranelift_entity::{EntitySet, SecondaryMap};
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::text::{Item, ItemKind, Module, Scope};
use thinweld_ir::{
    Access, Attributes, Block, Data, Function, Instruction, Opcode, Place, Predicate, SymbolId, Type, Value, runtime,
};

pub const NAME: &str = "heap-to-static";
/// What `malloc` promises.
pub const ALIGNMENT_LOG2: u8 = 4;
const SIZE_LIMIT: u64 = 1 << 16;
/// How many casts and offsets, and how many blocks, may lie between the allocation and its store.
const DISTANCE_LIMIT: usize = 8;
/// Each candidate costs a look at the whole function.
const CANDIDATES_PER_FUNCTION: usize = 16;
/// How many blocks all searches for barriers in one function may visit.
const SEARCH_BUDGET: usize = 1 << 16;

pub fn is_allocator(symbol: SymbolId) -> bool {
    [runtime::MALLOC, runtime::CALLOC, runtime::OPERATOR_NEW, runtime::OPERATOR_NEW_ARRAY].contains(&symbol)
}

/// The variables in which a function stores an allocation from one of the allowed allocators.
pub fn candidates(function: &Function, is_allowed: &dyn Fn(SymbolId) -> bool) -> Vec<SymbolId> {
    let variable = |store| {
        let allocation = Allocation::stored_by(function, store)?;
        is_allowed(allocation.allocator).then_some(allocation.field.0)
    };
    function.instructions().filter_map(variable).take(CANDIDATES_PER_FUNCTION).collect()
}

/// Moves the allocation in `variable` to `storage` and gives its size, or changes nothing.
/// The variable must start as zeros, and `users` must be all that refers to it.
pub fn run(users: &mut [&mut Function], variable: SymbolId, storage: SymbolId) -> Option<u64> {
    let (owner, allocation) = users.iter().enumerate().find_map(|(index, function)| {
        let mut allocations = function.instructions().filter_map(|store| Allocation::stored_by(function, store));
        Some((index, allocations.find(|allocation| allocation.field.0 == variable)?))
    })?;
    let study = |(index, function): (usize, &&mut Function)| Study::new(function, allocation, index == owner).loads();
    let loads: Vec<Vec<Value>> = users.iter().enumerate().map(study).collect::<Option<_>>()?;
    for (index, (function, loads)) in users.iter_mut().zip(loads).enumerate() {
        let address = function.symbol_address(storage, allocation.offset);
        replace_loads(function, &loads, address);
        if index == owner {
            replace_allocation(function, allocation, storage);
        }
        function.sweep();
    }
    Some(allocation.size)
}

/// Does the work of a module's back end for a module in text form.
pub fn run_on_module(module: &mut Module) {
    let defines =
        |symbol| module.items.iter().any(|item| item.symbol == symbol && matches!(item.kind, ItemKind::Function(_)));
    let found = module.items.iter().flat_map(|item| match &item.kind {
        ItemKind::Function(function) => candidates(function, &|allocator| !defines(allocator)),
        _ => Vec::new(),
    });
    for variable in found.collect::<Vec<_>>() {
        let (mut users, mut is_eligible, mut escapes) = (Vec::new(), false, false);
        for Item { symbol, scope, kind } in &mut module.items {
            match kind {
                ItemKind::Function(function) => users.push(&mut **function),
                ItemKind::Variable { data, .. } => {
                    let is_zero = data.bytes.iter().all(|&byte| byte == 0) && data.references.is_empty();
                    is_eligible |= *symbol == variable && *scope == Scope::Local && is_zero;
                    escapes |= data.references.iter().any(|reference| reference.target == Place::Symbol(variable));
                }
                ItemKind::Alias { target, .. } => escapes |= *target == variable,
                ItemKind::Declaration(_) => {}
            }
        }
        let name = format!("{}.storage", module.names.name(variable));
        if is_eligible && !escapes && module.names.find(&name).is_none() {
            let symbol = module.names.intern(&name);
            let size = run(&mut users, variable, symbol);
            module.items.extend(size.map(|size| {
                let data = Data { size, ..Data::default() };
                let kind = ItemKind::Variable { data, is_constant: false, alignment_log2: ALIGNMENT_LOG2 };
                Item { symbol, scope: Scope::Local, kind }
            }));
        }
    }
}

#[derive(Clone, Copy)]
struct Allocation {
    call: Value,
    allocator: SymbolId,
    size: u64,
    store: Value,
    /// Where in the allocation the stored pointer points.
    offset: i64,
    /// The variable, and where in it the pointer is kept.
    field: (SymbolId, i64),
}

impl Allocation {
    fn stored_by(function: &Function, store: Value) -> Option<Allocation> {
        let (Opcode::Store, &[address, mut call]) = (function[store].opcode, function.operands(store)) else {
            return None;
        };
        let (field, mut offset) = (function.as_symbol(address)?, 0i64);
        for _ in 0..DISTANCE_LIMIT {
            match (function[call].opcode, function.operands(call)) {
                (Opcode::PointerToInteger | Opcode::IntegerToPointer, &[source]) => call = source,
                (Opcode::PointerAdd, &[base, step]) => {
                    (call, offset) = (base, offset.checked_add(function.as_signed_constant(step)?)?);
                }
                _ => break,
            }
        }
        let allocator = allocator_of(function, call)?;
        let size = match (allocator == runtime::CALLOC, &function.operands(call)[1..]) {
            (true, &[count, size]) => function.as_constant(count)?.checked_mul(function.as_constant(size)?)?,
            (false, &[size]) => function.as_constant(size)?,
            _ => return None,
        };
        let fits = (1..=SIZE_LIMIT).contains(&size) && (0..=size as i64).contains(&offset);
        fits.then_some(Allocation { call, allocator, size, store, offset, field })
    }
}

/// The callee of a call that the language lets us treat as nothing but an allocation.
fn allocator_of(function: &Function, call: Value) -> Option<SymbolId> {
    let is_call = function[call].opcode.is_call() && function[call].ty == Type::POINTER;
    let allocator = is_call.then(|| function.direct_callee(call))?.filter(|&callee| is_allocator(callee))?;
    let attributes = function.call_site(call).attributes;
    let is_builtin = match allocator {
        runtime::MALLOC | runtime::CALLOC => !attributes.contains(Attributes::NO_BUILTIN),
        // A `new` expression, and not a call that spells out the operator.
        _ => attributes.contains(Attributes::BUILTIN),
    };
    is_builtin.then_some(allocator)
}

/// The pointer that `compare` tests for being null.
fn null_test(function: &Function, compare: Value) -> Option<Value> {
    let (Opcode::Compare, &[left, right]) = (function[compare].opcode, function.operands(compare)) else { return None };
    let is_null = |value| function.as_constant(value) == Some(0);
    let tested = if is_null(right) { left } else { is_null(left).then_some(right)? };
    function[compare].predicate().is_equality().then_some(tested)
}

/// Checks one function that refers to the variable.
struct Study<'a> {
    function: &'a Function,
    graph: FlowGraph,
    allocation: Allocation,
    is_owner: bool,
    /// The pointers into the allocation, and the integers that stand for them.
    derived: EntitySet<Value>,
    /// Each instruction's block and position, and the number of barriers up to and including it in that block.
    places: SecondaryMap<Value, Option<(Block, usize, u32)>>,
    /// Each use of an instruction's result: the user and the operand's index.
    uses: SecondaryMap<Value, Vec<(Value, usize)>>,
}

impl<'a> Study<'a> {
    fn new(function: &'a Function, allocation: Allocation, is_owner: bool) -> Self {
        let (graph, derived) = (FlowGraph::new(function), EntitySet::new());
        Study { function, graph, allocation, is_owner, derived, places: SecondaryMap::new(), uses: SecondaryMap::new() }
    }

    fn touches_field(&self, access: Value) -> bool {
        self.function.as_symbol(self.function.operands(access)[0]) == Some(self.allocation.field)
    }

    fn is_the_store(&self, value: Value) -> bool {
        self.is_owner && value == self.allocation.store
    }

    fn is_barrier(&self, value: Value) -> bool {
        let instruction = &self.function[value];
        match instruction.opcode {
            Opcode::Call | Opcode::Invoke if self.is_owner && value == self.allocation.call => true,
            Opcode::Call | Opcode::Invoke => {
                let only_reads = self.function.call_site(value).attributes.contains(Attributes::NO_WRITE);
                !only_reads && allocator_of(self.function, value).is_none()
            }
            // Another thread may take its turn at these.
            Opcode::AtomicUpdate | Opcode::CompareExchange | Opcode::Fence => true,
            Opcode::Load | Opcode::Store if !instruction.is_plain_access() => {
                self.function.as_slot(self.function.operands(value)[0]).is_none()
            }
            Opcode::Store => self.touches_field(value) && !self.is_the_store(value),
            _ => false,
        }
    }

    /// The loads of the pointer, if the function allows the move.
    fn loads(mut self) -> Option<Vec<Value>> {
        let (function, mut loads) = (self.function, Vec::new());
        for (block, data) in function.blocks.iter() {
            let mut barriers = 0;
            for (position, &value) in data.instructions.iter().enumerate() {
                barriers += u32::from(self.is_barrier(value));
                self.places[value] = Some((block, position, barriers));
                for (index, &operand) in function.operands(value).iter().enumerate() {
                    match function.as_symbol(operand) {
                        Some((symbol, offset)) if symbol == self.allocation.field.0 => {
                            loads.extend(self.check_access(value, index, offset)?);
                        }
                        _ if function[operand].opcode.is_floating() => {}
                        _ => self.uses[operand].push((value, index)),
                    }
                }
            }
        }
        let roots = loads.iter().copied().chain(self.is_owner.then_some(self.allocation.call));
        let derived = self.derive(roots.collect());
        let is_contained = |&value: &Value| self.uses[value].iter().all(|&(user, index)| self.allows(user, index));
        let is_safe = (loads.is_empty() || !function.attributes.contains(Attributes::NULL_IS_VALID))
            && derived.iter().all(is_contained)
            && !self.any_crosses_a_barrier(&derived)?
            && (!self.is_owner || self.is_stored_at_once()?);
        is_safe.then_some(loads)
    }

    /// Refuses a use of the variable's address, or gives the instruction if it loads the pointer.
    fn check_access(&self, value: Value, index: usize, offset: i64) -> Option<Option<Value>> {
        let (function, start) = (self.function, self.allocation.field.1);
        let accessed = match (function[value].opcode, index) {
            (Opcode::Load, 0) => value,
            (Opcode::Store, 0) => function.operands(value)[1],
            _ => return None,
        };
        let ty = function[accessed].ty;
        if offset.saturating_add(ty.bytes().into()) <= start || offset >= start.saturating_add(8) {
            return Some(None);
        }
        let is_whole = offset == start && [Type::POINTER, Type::I64].contains(&ty) && function[value].is_plain_access();
        let is_load = accessed == value;
        let is_known = is_load || self.is_the_store(value) || function.as_constant(accessed) == Some(0);
        (is_whole && is_known).then_some(is_load.then_some(value))
    }

    fn derive(&mut self, mut values: Vec<Value>) -> Vec<Value> {
        values.iter().for_each(|&root| _ = self.derived.insert(root));
        let mut next = 0;
        while let Some(&value) = values.get(next) {
            next += 1;
            let passes_on = |user: Value| {
                use Opcode::*;
                matches!(self.function[user].opcode, PointerAdd | PointerToInteger | IntegerToPointer | Phi | Select)
            };
            let users = self.uses[value].iter().map(|usage| usage.0);
            values.extend(users.filter(|&user| passes_on(user) && self.derived.insert(user)));
        }
        values
    }

    /// Whether operand `index` of `user` may be a derived value.
    fn allows(&self, user: Value, index: usize) -> bool {
        let (function, operands) = (self.function, self.function.operands(user));
        let all_derived = |values: &[Value]| values.iter().all(|&value| self.derived.contains(value));
        match function[user].opcode {
            Opcode::Load | Opcode::PointerToInteger | Opcode::IntegerToPointer => true,
            Opcode::PointerAdd | Opcode::MemorySet => index == 0,
            Opcode::Store => index == 0 || self.is_the_store(user),
            Opcode::MemoryCopy | Opcode::MemoryMove => index < 2,
            Opcode::Phi => all_derived(operands),
            Opcode::Select => all_derived(&operands[1..]),
            Opcode::Compare => match null_test(function, user) {
                Some(tested) => matches!(function[tested].opcode, Opcode::Load | Opcode::Call | Opcode::Invoke),
                None => all_derived(operands),
            },
            _ => false,
        }
    }

    /// Searches backwards from each use to the definition. `None` when that takes too long.
    fn any_crosses_a_barrier(&self, values: &[Value]) -> Option<bool> {
        let function = self.function;
        let at_end = |block| Some(self.places[function.terminator(block)]?.2);
        let (mut visited, mut budget) = (SecondaryMap::<Block, Option<Value>>::new(), SEARCH_BUDGET);
        for &value in values {
            let (home, _, barriers_before) = self.places[value]?;
            // Blocks in which the value is live up to a point, with the number of barriers before that point.
            let mut stack = Vec::new();
            for &(user, index) in self.uses[value].iter().filter(|usage| null_test(function, usage.0).is_none()) {
                let (block, _, barriers) = self.places[user]?;
                stack.push(match function[user].opcode {
                    Opcode::Phi => (function.phi_blocks(user)[index], at_end(function.phi_blocks(user)[index])?),
                    _ => (block, barriers - u32::from(self.is_barrier(user))),
                });
            }
            while let Some((block, barriers)) = stack.pop() {
                budget = budget.checked_sub(1)?;
                if barriers > if block == home { barriers_before } else { 0 } {
                    return Some(true);
                }
                if block != home && visited[block].replace(value) != Some(value) {
                    for &predecessor in self.graph.predecessors(block) {
                        stack.push((predecessor, at_end(predecessor)?));
                    }
                }
            }
        }
        Some(false)
    }

    /// Follows the one way that a successful allocation can take.
    fn is_stored_at_once(&self) -> Option<bool> {
        let (function, call) = (self.function, self.allocation.call);
        let (mut block, mut start, _) = self.places[call]?;
        for _ in 0..DISTANCE_LIMIT {
            for &value in function[block].instructions[start..].iter().filter(|&&value| value != call) {
                // Any call may read the variable, or unwind past the store.
                let opcode = function[value].opcode;
                let reads_old = opcode.is_call() || opcode == Opcode::Load && self.touches_field(value);
                if self.is_the_store(value) || reads_old || self.is_barrier(value) {
                    return Some(self.is_the_store(value));
                }
            }
            let terminator = function.terminator(block);
            let edge = match (function[terminator].opcode, function.operands(terminator)) {
                (Opcode::Jump | Opcode::Invoke, _) => 0,
                (Opcode::Branch, &[test]) if null_test(function, test) == Some(call) => {
                    usize::from(function[test].predicate() == Predicate::Equal)
                }
                _ => return None,
            };
            (block, start) = (function[block].successors[edge].target, 0);
        }
        None
    }
}

/// Tests for null keep the loaded value, and everything else gets `address`.
fn replace_loads(function: &mut Function, loads: &[Value], address: Value) {
    let mut replacements: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
    let mut as_integer = None;
    for &load in loads {
        replacements[load] = Some(match function[load].ty {
            Type::POINTER => address,
            ty => *as_integer
                .get_or_insert_with(|| function.create(Instruction::new(Opcode::PointerToInteger, ty, &[address]))),
        });
    }
    function[Block::ENTRY].instructions.splice(0..0, as_integer);
    let mut is_tested = EntitySet::new();
    for user in function.instructions().collect::<Vec<_>>() {
        match null_test(function, user) {
            Some(tested) => _ = is_tested.insert(tested),
            None => {
                function.operands_mut(user).iter_mut().for_each(|used| *used = replacements[*used].unwrap_or(*used))
            }
        }
    }
    loads.iter().filter(|&&load| !is_tested.contains(load)).for_each(|&load| function.remove(load));
}

fn replace_allocation(function: &mut Function, allocation: Allocation, storage: SymbolId) {
    let (address, call) = (function.symbol_address(storage, 0), allocation.call);
    let position = |block: Block| function[block].instructions.iter().position(|&value| value == call);
    let Some((block, position)) = function.blocks.keys().find_map(|block| Some((block, position(block)?))) else {
        return;
    };
    if allocation.allocator == runtime::CALLOC {
        let operands = [address, function.constant(Type::I8, 0), function.constant(Type::I64, allocation.size)];
        let clear = Instruction::new(Opcode::MemorySet, Type::VOID, &operands);
        let clear = function.create(clear.with_detail(Access::plain(ALIGNMENT_LOG2).detail()));
        function[block].instructions.insert(position, clear);
    }
    if function[call].opcode == Opcode::Invoke {
        let [normal, unwind] = [0, 1].map(|index| function[block].successors[index].target);
        function.remove_predecessor(unwind, block);
        function.append_jump(block, normal);
    }
    function.replace(call, address);
    function.remove_unreachable_blocks();
}
