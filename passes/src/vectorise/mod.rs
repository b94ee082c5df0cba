//! Puts loops of vectors before a counted loop, with a lane for each round.
//!
//! What pays is found by writing the vector code and adding up its cost.

mod carried;
pub mod cost;
pub mod lanes;
mod narrow_indices;
mod streams;
mod widths;
mod writer;

use crate::Costs;
use crate::alias::Aliasing;
use crate::counted_loop::{CountedLoop, Entry, FastPath};
use carried::Carried;
use smallvec::SmallVec;
use streams::Streams;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Function, Value};
use writer::{Layout, Writer};

/// The cost of one pass through a vector loop is at most this, and is multiplied as long as it stays below the other.
const LARGEST_COST: u32 = 160;
const SMALL_COST: u32 = 28;

pub struct Plan<'a> {
    counted: &'a CountedLoop<'a>,
    streams: Streams,
    /// Parallel to [`CountedLoop::carried`].
    carried: Vec<Carried>,
    /// The first lane has the last round, which suits loops that go backwards.
    is_reversed: bool,
    stages: SmallVec<[Layout; 2]>,
}

/// There is none if vectors would be wrong or would not pay.
pub fn plan<'a>(
    function: &mut Function,
    counted: &'a CountedLoop<'a>,
    aliasing: &Aliasing,
    costs: &Costs,
) -> Option<Plan<'a>> {
    let is_scalar = |&value: &Value| function[value].opcode == Store || !function[value].ty.is_vector();
    counted.body.iter().all(is_scalar).then_some(())?;
    let carried: Vec<Carried> =
        counted.carried.iter().map(|&phi| Carried::of(function, counted, phi)).collect::<Option<_>>()?;
    let streams = Streams::new(function, counted, aliasing)?;
    let direction: i64 = streams.all.iter().map(|stream| stream.step.signum()).sum();
    let is_reversed = direction < 0 && !carried.contains(&Carried::Previous);
    let mut plan = Plan { counted, streams, carried, is_reversed, stages: SmallVec::new() };

    let known_rounds =
        counted.known_rounds(function).map(|rounds| rounds.saturating_sub(plan.leaves_last_round().into()));
    let most_lanes = known_rounds.unwrap_or(u64::MAX).min(plan.streams.most_lanes.into()) as u32;
    let moving = plan.streams.all.iter().filter(|stream| stream.step != 0);
    let full = 128 / moving.map(|stream| stream.element.bits()).min()?;
    let has_bundles = plan.streams.all.iter().any(|stream| stream.is_store && stream.members.len() > 1);
    let mut best: Option<(Layout, u32)> = None;
    for lanes in [full / 4, full / 2, full].into_iter().filter(|lanes| (2..=most_lanes).contains(lanes)) {
        for bundles in [false, true].into_iter().take(1 + usize::from(has_bundles)) {
            let layout = Layout { lanes, bundles };
            let cost = plan.cost(function, layout, costs)?;
            // More lanes leave more to the scalar loop, so they must gain something.
            let gains =
                |(other, other_cost): (Layout, u32)| 10 * (cost + 2) * other.lanes < 9 * (other_cost + 2) * lanes;
            if cost <= LARGEST_COST && best.is_none_or(gains) {
                best = Some((layout, cost));
            }
        }
    }

    let (layout, cost) =
        best.filter(|&(layout, cost)| 4 * (cost + 2) <= 3 * layout.lanes * plan.scalar_cost(function))?;

    let fits = |&factor: &u32| factor * cost <= SMALL_COST && factor * layout.lanes <= most_lanes;
    let wide = layout.lanes * [4, 2].into_iter().find(fits).unwrap_or(1);
    let narrow = if layout.lanes == 16 && cost <= SMALL_COST { 8 } else { layout.lanes };
    plan.stages.push(Layout { lanes: wide, ..layout });
    plan.stages.extend((narrow < wide).then_some(Layout { lanes: narrow, ..layout }));
    Some(plan)
}

impl<'a> Plan<'a> {
    fn leaves_last_round(&self) -> bool {
        self.counted.outputs.len() > self.carried.len() || self.streams.all.iter().any(|stream| stream.reads_ahead())
    }

    fn cost(&self, function: &mut Function, layout: Layout, costs: &Costs) -> Option<u32> {
        let any = function.undefined(thinweld_ir::Type::I64);
        let stage =
            Writer::write(function, self, layout, Entry { first: any, index: any, carried: &self.counted.carried })?;
        stage.body.iter().map(|&value| cost::of(function, value, costs)).sum()
    }

    /// Of a round, where half of what is conditional runs and unrolling has made counting cheap.
    fn scalar_cost(&self, function: &Function) -> u32 {
        let shape = self.counted.shape;
        let halves = |&value: &Value| match function[value].opcode {
            Phi | Jump | ZeroExtend | SignExtend | Truncate => 0,
            _ if shape.progression(function, value).is_some() => 0,
            _ => 1 + u32::from(shape.always_runs(shape.nest.blocks[value])),
        };
        self.counted.body.iter().map(halves).sum::<u32>() / 2 - 1
    }

    pub fn write<'b>(&self, function: &'b mut Function) -> FastPath<'b>
    where
        'a: 'b,
    {
        let narrowest = self.stages[self.stages.len() - 1].lanes;
        let mut path = FastPath::new(function, self.counted, narrowest, self.leaves_last_round());
        self.streams.require_independence(&mut path, self.stages[0].lanes);
        for &layout in &self.stages {
            path.add_stage(layout.lanes, |function, entry| {
                Writer::write(function, self, layout, entry)
                    .expect("the same operations were written to find their cost")
            });
        }
        path
    }
}
