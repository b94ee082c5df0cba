//! The loops of a function, each with a block that runs once just before it.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use thinweld_ir::analysis::{Dominators, FlowGraph, Frequencies, Loop, Loops};
use thinweld_ir::{Block, Function, Opcode, Value};

pub struct LoopNest {
    pub graph: FlowGraph,
    pub dominators: Dominators,
    pub loops: Loops,
    pub frequencies: Frequencies,
    /// Where each instruction is; passes keep it current for what they move or make.
    pub blocks: SecondaryMap<Value, Block>,
}

impl LoopNest {
    /// `None` for a function without loops.
    pub fn new(function: &mut Function) -> Option<LoopNest> {
        let analyse = |graph: FlowGraph| {
            let dominators = Dominators::new(&graph);
            let loops = Loops::new(&graph, &dominators);
            (graph, dominators, loops)
        };
        let graph = FlowGraph::new(function);
        let goes_back = |&block: &Block| {
            function[block].successors.iter().any(|edge| graph.position(edge.target) <= graph.position(block))
        };
        if !graph.order.iter().any(goes_back) {
            return None;
        }
        let (mut graph, mut dominators, mut loops) = analyse(graph);
        let added = loops.all.keys().filter(|&id| add_preheader(function, &graph, &loops, id)).count();
        if added > 0 {
            (graph, dominators, loops) = analyse(FlowGraph::new(function));
        }
        let mut blocks = SecondaryMap::with_default(Block::ENTRY);
        blocks.resize(function.values.len());
        for &block in &graph.order {
            function[block].instructions.iter().for_each(|&value| blocks[value] = block);
        }
        Some(LoopNest { frequencies: Frequencies::new(function, &graph, &loops), graph, dominators, loops, blocks })
    }

    /// There is none if the loop is entered by unwinding or by a computed jump.
    pub fn preheader(&self, function: &Function, id: Loop) -> Option<Block> {
        let header = self.loops.all[id].header;
        let mut outside = self.graph.predecessors(header).iter().filter(|&&block| !self.loops.contains(id, block));
        let only = *outside.next().filter(|_| outside.next().is_none())?;
        (function[function.terminator(only)].opcode == Opcode::Jump).then_some(only)
    }

    pub fn is_invariant(&self, id: Loop, value: Value) -> bool {
        !self.loops.contains(id, self.blocks[value])
    }

    /// Per value, whether it is used outside the innermost loop that computes it.
    pub fn escaping_values(&self, function: &Function) -> SecondaryMap<Value, bool> {
        let mut escapes = SecondaryMap::with_capacity(function.values.len());
        for &block in &self.graph.order {
            for &operand in function[block].instructions.iter().flat_map(|&user| function.operands(user)) {
                if self.loops.innermost(self.blocks[operand]).is_some_and(|id| !self.loops.contains(id, block)) {
                    escapes[operand] = true;
                }
            }
        }
        escapes
    }

    /// Puts an instruction just before a block's terminator.
    pub fn insert_at_end(&mut self, function: &mut Function, block: Block, value: Value) -> Value {
        let instructions = &mut function[block].instructions;
        instructions.insert(instructions.len() - 1, value);
        self.blocks[value] = block;
        value
    }
}

fn add_preheader(function: &mut Function, graph: &FlowGraph, loops: &Loops, id: Loop) -> bool {
    let header = loops.all[id].header;
    let outside: SmallVec<[Block; 2]> =
        graph.predecessors(header).iter().copied().filter(|&block| !loops.contains(id, block)).collect();
    let exit = |block: Block| function[function.terminator(block)].opcode;
    let is_fixed = |&block: &Block| {
        exit(block) == Opcode::IndirectJump
            || exit(block) == Opcode::Invoke && function[block].successors[1].target == header
    };
    if outside.len() == 1 && exit(outside[0]) == Opcode::Jump || outside.iter().any(is_fixed) {
        return false;
    }
    let preheader = function.add_block();
    for phi in function.phis(header).collect::<Vec<_>>() {
        let (entering, mut inputs): (Vec<_>, Vec<_>) =
            function.phi_inputs(phi).partition(|input| outside.contains(&input.0));
        let initial = match entering.iter().all(|input| input.1 == entering[0].1) {
            true => entering[0].1,
            false => {
                let merged = function.phi(function[phi].ty, &entering);
                function.append(preheader, merged)
            }
        };
        inputs.push((preheader, initial));
        function[phi] = function.phi(function[phi].ty, &inputs);
    }
    function.append_jump(preheader, header);
    for block in outside {
        function[block]
            .successors
            .iter_mut()
            .filter(|edge| edge.target == header)
            .for_each(|edge| edge.target = preheader);
    }
    true
}
