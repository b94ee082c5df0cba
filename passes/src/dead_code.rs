//! Removes instructions that nothing with an effect needs, cycles of phis included.

use crate::Context;
use cranelift_entity::EntityRef;
use thinweld_ir::Function;

pub fn run(function: &mut Function, _: &mut Context) -> bool {
    let is_live = function.live_values();
    for block in function.blocks.values_mut() {
        block.instructions.retain(|value| is_live[value.index()]);
    }
    false
}
