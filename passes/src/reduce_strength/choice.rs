//! Chooses a form for each group of addresses, by the instructions that a round then takes.

use super::survey::{Group, Survey};
use crate::Costs;
use crate::induction::Progression;
use crate::linear::Linear;
use thinweld_ir::{Function, Type, Value};

/// What an instruction before the loop counts at least, since many loops are short.
const LEAST_SETUP_WEIGHT: f32 = 0.15;
/// What a counter costs when it lives in memory.
const SPILLED_COUNTER: f32 = 1.5;

#[derive(Clone, Copy)]
pub enum Form {
    Unchanged,
    /// A counter of its own, stepped after the last access.
    Pointer,
    /// A fixed base plus a multiple of one of [`Choice::counters`].
    Indexed {
        counter: usize,
        scale: i64,
    },
}

/// One that the loop has, or is to get.
pub struct Counter {
    pub phi: Option<Value>,
    pub progression: Progression,
}

pub struct Choice {
    pub forms: Vec<Form>,
    /// Those that can be an index.
    pub counters: Vec<Counter>,
    pub counts_down: bool,
    /// The phis that stay.
    kept: Vec<Value>,
    spare_registers: i32,
    cost: f32,
}

impl Choice {
    pub fn best(function: &Function, survey: &Survey, costs: &Costs) -> Choice {
        let plain = Choice::new(function, survey, costs, false);
        let may_count_down = survey.test.is_some() && survey.tested.iter().any(|phi| !survey.needed.contains(phi));
        let counting = may_count_down.then(|| Choice::new(function, survey, costs, true));
        counting.filter(|counting| counting.cost < plain.cost).unwrap_or(plain)
    }

    fn new(function: &Function, survey: &Survey, costs: &Costs, counts_down: bool) -> Choice {
        let shape = survey.shape;
        let mut choice = Choice {
            forms: Vec::new(),
            counters: Vec::new(),
            counts_down,
            kept: Vec::new(),
            // Each group needs one, whether for a base or for a pointer.
            spare_registers: survey.spare_registers - survey.groups.len() as i32,
            cost: 0.0,
        };
        function.phis(shape.header).filter(|phi| survey.needed.contains(phi)).for_each(|phi| {
            choice.keep(function, survey, phi);
        });
        match &survey.test {
            Some(test) if counts_down => choice.cost += 1.0 + setup(survey, &test.distance()),
            Some(test) => {
                // The step itself tells whether it has reached zero.
                choice.cost += f32::from(test.limit.as_constant() != Some(0));
                for &phi in &survey.tested {
                    choice.cost += f32::from(choice.keep(function, survey, phi));
                }
            }
            None => {}
        }
        for (position, group) in survey.groups.iter().enumerate() {
            choice.choose(function, survey, costs, group, &survey.groups[position + 1..]);
        }
        choice
    }

    /// Says whether the phi was not kept yet.
    fn keep(&mut self, function: &Function, survey: &Survey, phi: Value) -> bool {
        let is_new = !self.kept.contains(&phi);
        if is_new {
            self.kept.push(phi);
            let progression =
                (function[phi].ty == Type::I64).then(|| survey.shape.progression(function, phi)).flatten();
            self.counters.extend(progression.map(|progression| Counter { phi: Some(phi), progression }));
        }
        is_new
    }

    fn choose(&mut self, function: &Function, survey: &Survey, costs: &Costs, group: &Group, later: &[Group]) {
        let Progression { start, step } = &group.progression;
        let revived = group.counters.iter().filter(|phi| !self.kept.contains(phi)).count();
        let mut best = (group.cost + revived as f32, Form::Unchanged);
        let mut consider = |cost: f32, form: Form| {
            if cost + 0.01 < best.0 {
                best = (cost, form);
            }
        };
        for (counter, known) in self.counters.iter().enumerate() {
            if let Some(scale) = index_scale(costs, group, &known.progression.step) {
                let base = start.plus(&known.progression.start, -scale);
                consider(setup(survey, &base), Form::Indexed { counter, scale });
            }
        }

        let crowding = if self.spare_registers < 0 { SPILLED_COUNTER } else { 0.0 };
        let fixed = crowding + setup(survey, step) + setup(survey, &start.offset(group.stepping_offset));
        let steps_for_free = costs.has_stepping_accesses
            && step.as_constant().is_some_and(|step| (-256..256).contains(&step))
            && group.last().size <= 32
            && survey.shape.always_runs(group.last().block);
        // An index that other groups can share saves their steps.
        let shares = |other: &&Group| index_scale(costs, other, step) == Some(1);
        let sharers = if shares(&group) { later.iter().filter(shares).count() } else { 0 };
        if sharers > 0 && !steps_for_free {
            let form = Form::Indexed { counter: self.counters.len(), scale: 1 };
            consider(fixed + 1.0 + setup_weight(survey), form);
        } else {
            consider(fixed + f32::from(!steps_for_free), Form::Pointer);
        }

        match best.1 {
            Form::Unchanged => group.counters.iter().for_each(|&phi| _ = self.keep(function, survey, phi)),
            Form::Indexed { counter, .. } if counter == self.counters.len() => {
                let progression = Progression { start: Linear::default(), step: step.clone() };
                self.counters.push(Counter { phi: None, progression });
                self.spare_registers -= 1;
            }
            _ => {}
        }
        self.cost += best.0;
        self.forms.push(best.1);
    }
}

/// The multiple of a counter with this step that every access of the group can add by itself.
fn index_scale(costs: &Costs, group: &Group, step: &Linear) -> Option<i64> {
    let scale = [1, 2, 4, 8, 16]
        .into_iter()
        .find(|&scale| step.times(scale).distance_from(&group.progression.step) == Some(0))?;
    group.members.iter().all(|member| costs.can_index(scale, member.size, member.offset != 0)).then_some(scale)
}

fn setup_weight(survey: &Survey) -> f32 {
    survey.weight(survey.shape.preheader).max(LEAST_SETUP_WEIGHT)
}

/// The cost of computing a sum before the loop.
fn setup(survey: &Survey, sum: &Linear) -> f32 {
    let products = sum.terms.iter().filter(|term| term.factor.is_some()).count();
    let count = (sum.terms.len() + products + usize::from(sum.constant != 0)).saturating_sub(1);
    count as f32 * setup_weight(survey)
}
