//! What the user asks of the scheduler.

use carpet_lang::action::Autonomic;

const EFFICIENCY: f64 = 0.5;
/// The minimum efficiency, as a part of the target.
const TOLERANCE: f64 = 0.75;
/// Until it has been watched for longer, a node is taken to fail once in this many seconds.
const LIFETIME: f64 = 3600.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Rules(pub Autonomic);

impl Rules {
    /// The model's rules, with those that are `given` in their place.
    pub fn new(model: Autonomic, given: Autonomic) -> Rules {
        let mut rules = Autonomic {
            efficiency: given.efficiency.or(model.efficiency),
            minimum_efficiency: given.minimum_efficiency.or(model.minimum_efficiency),
            check_every: given.check_every.or(model.check_every),
            deadline: given.deadline.or(model.deadline),
        };
        // Where the model's other rule is in the way of a given one, it yields.
        if rules.efficiency.is_some() && rules.minimum_efficiency > rules.efficiency {
            (rules.efficiency, rules.minimum_efficiency) =
                (given.efficiency, given.minimum_efficiency);
        }
        Rules(rules)
    }

    pub fn efficiency(&self) -> f64 {
        self.0.efficiency.unwrap_or(self.0.minimum_efficiency.unwrap_or(0.0).max(EFFICIENCY))
    }

    pub fn minimum_efficiency(&self) -> f64 {
        self.0.minimum_efficiency.unwrap_or(self.efficiency() * TOLERANCE)
    }

    pub fn check_every(&self) -> Option<i32> {
        self.0.check_every.map(|steps| (steps as i32).max(1))
    }

    pub fn deadline(&self) -> Option<f64> {
        self.0.deadline
    }
}

/// The failures to expect in a second from `nodes` nodes, which have had `failures` between them
/// while they were all watched for `seconds`.
pub fn failure_rate(failures: u32, seconds: f64, nodes: usize) -> f64 {
    f64::from(failures + 1) / (seconds + LIFETIME / nodes.max(1) as f64)
}

/// The seconds between checkpoints that each take `cost` seconds, at `failure_rate` a second.
///
/// Young's interval minimises the sum of their cost and the work that is lost. It is
/// stretched to keep their cost near 1%, unless this run has really needed one.
pub fn checkpoint_interval(cost: f64, failure_rate: f64, was_needed: bool) -> f64 {
    (2.0 * cost / failure_rate).sqrt().max(if was_needed { 0.0 } else { 100.0 * cost }).max(1.0)
}
