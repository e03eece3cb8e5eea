//! The autonomic manager: from measurements to decisions. It has no clock and touches no node, so
//! a simulated grid runs the very code that a real one does.

use camelot_runtime::{MOST_HEARD_ALWAYS, Period};

use super::cost::{Plan, Resource};
use super::cut::{Block, Cut};
use super::event_log::Kind;
use super::monitor::{Availability, DRAIN_BELOW, Monitor, Node, REJOIN_FROM};
use super::planner::{Goal, Planner};
use crate::config::rules::Rules;

/// A forecast gain counts as evidence only beyond this, which is noise. Just after a move, when the
/// shares rest on a guess, less is enough for so many checks.
const NOISE: f64 = 0.07;
const NOISE_AFTER_MOVE: f64 = 0.02;
const CHECKS_AFTER_MOVE: usize = 6;
/// The manager acts on a total of 1. One check gives no more than this, so that a spike passes,
/// unless the efficiency is under the minimum or the check is the first of its plan.
const MOST_EVIDENCE: f64 = 0.6;
/// If steps get this part longer or shorter, all nodes are heard at once.
const NEW_PACE: f64 = 0.1;
/// Forecasts are not trusted to hold for longer than this many seconds.
const HORIZON: f64 = 3600.0;

pub struct Manager {
    pub monitor: Monitor,
    pub rules: Rules,
    /// The plan in force.
    pub plan: Plan,
    /// The efficiency of the last period.
    pub measured: f64,
    evidence: f64,
    checks_since_move: usize,
    /// How much evidence growing takes. It doubles whenever nodes have to be given back.
    growth_threshold: f64,
    has_grown: bool,
    last_search: SearchResult,
    /// The seconds of a step when the nodes were last heard, as measured and as then forecast.
    heard_pace: f64,
    expected_pace: f64,
    /// The checks since.
    unheard_checks: usize,
}

/// The nodes and the cut that a search found best, and for how many more checks they are used without another.
#[derive(Default)]
struct SearchResult {
    nodes: Vec<usize>,
    cut: Cut,
    checks_left: usize,
}

/// What is left of the run.
#[derive(Clone, Copy, Debug)]
pub struct Remaining {
    pub steps: f64,
    /// The seconds until the deadline, if there is one.
    pub seconds: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Decision {
    pub kind: Kind,
    pub cause: String,
    /// What the decision changes, in words.
    effect: Vec<String>,
    pub plan: Plan,
}

impl Decision {
    pub fn reason(&self) -> String {
        [std::slice::from_ref(&self.cause), &self.effect].concat().join("; ")
    }
}

impl Manager {
    pub fn new(monitor: Monitor, rules: Rules, plan: Plan) -> Manager {
        let measured = plan.efficiency;
        Manager {
            monitor,
            rules,
            plan,
            measured,
            evidence: 0.0,
            checks_since_move: 0,
            growth_threshold: 1.0,
            has_grown: false,
            last_search: SearchResult::default(),
            heard_pace: 0.0,
            expected_pace: 0.0,
            unheard_checks: 0,
        }
    }

    /// Whether the plan in force has been checked, and nothing has spoken against it.
    pub fn is_content(&self) -> bool {
        self.checks_since_move > 0 && self.evidence == 0.0
    }

    /// Whether a check is to hear every node, given the seconds for a step since the check before.
    /// While nothing happens, that is as much rarer as there are more nodes, so that the first of
    /// them handles no more bytes on a larger grid.
    pub fn needs_timings(&mut self, pace: f64, may_act: bool) -> bool {
        self.unheard_checks += 1;
        let has_news = !self.is_content()
            || (pace / self.heard_pace - 1.0).abs() > NEW_PACE
            || pace > self.expected_pace * (1.0 + NEW_PACE);
        let is_needed = has_news && may_act
            || self.unheard_checks * MOST_HEARD_ALWAYS >= self.monitor.nodes.len();
        if !is_needed {
            self.last_search.checks_left = self.last_search.checks_left.saturating_sub(1);
        }
        is_needed
    }

    pub fn observe(&mut self, period: &Period) {
        (self.heard_pace, self.unheard_checks) = (period.seconds / period.steps as f64, 0);
        self.measured = self.monitor.observe(&self.plan, period);
        self.checks_since_move += 1;
    }

    /// The blocks in force by the latest forecasts, at the best depth or the one that is given.
    pub fn repriced(&self, depth: Option<usize>) -> Plan {
        self.monitor.work.reprice(&self.monitor.resources(), &self.plan, depth)
    }

    /// Why a node may have no rows now, if so.
    pub fn why_ineligible(&self, index: usize) -> Option<String> {
        let node = &self.monitor.nodes[index];
        let has_rows = || self.plan.blocks.iter().any(|block| block.node == index);
        let least_cpu = || if has_rows() { DRAIN_BELOW } else { REJOIN_FROM };
        match &node.availability {
            Availability::Barred(why) => Some(why.clone()),
            _ if node.is_polite && node.cpu() < least_cpu() => Some(format!(
                "its owner needs it: {:.0}% of its CPU is taken",
                100.0 * (1.0 - node.cpu())
            )),
            _ => None,
        }
    }

    /// The best plan by the rules on the nodes that are running, or also on those that wait.
    pub fn best(&self, remaining: Remaining, may_start: bool) -> Option<Plan> {
        self.best_on(&self.monitor.resources(), remaining, may_start)
    }

    fn best_on(&self, nodes: &[Resource], remaining: Remaining, may_start: bool) -> Option<Plan> {
        let is_usable = |&index: &usize| {
            self.why_ineligible(index).is_none()
                && (may_start || self.monitor.nodes[index].availability == Availability::Present)
        };
        let usable: Vec<_> = (0..nodes.len()).filter(is_usable).collect();
        Planner { work: &self.monitor.work, nodes }.choose(&usable, self.goal(remaining))
    }

    pub fn goal(&self, remaining: Remaining) -> Goal {
        match remaining.seconds {
            // A twentieth is kept in hand for what the model leaves out.
            Some(seconds) => Goal::StepSeconds(0.95 * seconds / remaining.steps.max(1.0)),
            None => Goal::Efficiency(self.rules.efficiency()),
        }
    }

    /// What to do after a check, if anything.
    pub fn decide(&mut self, remaining: Remaining) -> Option<Decision> {
        let nodes = self.monitor.resources();
        let (best, work) = (self.best_cached(&nodes, remaining)?, &self.monitor.work);
        let why_ineligible = |node: usize| Some((node, self.why_ineligible(node)?));
        if let Some((node, why)) = self.plan.nodes().into_iter().find_map(why_ineligible) {
            return Some(self.decision(
                best,
                format!("`{}` is drained, since {why}", self.monitor.nodes[node].name),
            ));
        }
        let now = work.reprice(&nodes, &self.plan, Some(self.plan.depth));
        let same = Planner { work, nodes: &nodes }
            .share_in(&now.nodes(), Some(now.cut))
            .unwrap_or(now.clone());
        self.expected_pace = now.step_seconds;
        let violation = self.violation(&same, &best, remaining);
        let keeps_to_nodes = remaining.seconds.is_some()
            || same.step_seconds < best.step_seconds * (1.0 + NOISE_AFTER_MOVE);
        let next = if violation.is_none() && keeps_to_nodes { same } else { best };
        let gain = 1.0 - next.step_seconds / now.step_seconds;
        let noise =
            if self.checks_since_move <= CHECKS_AFTER_MOVE { NOISE_AFTER_MOVE } else { NOISE };
        let is_urgent = self.measured < self.rules.minimum_efficiency() && gain > noise;
        let support = match violation {
            _ if is_urgent => 1.0,
            Some(_) => MOST_EVIDENCE / 2.0,
            None if self.checks_since_move <= 1 => 3.0 * (gain - noise),
            None => (3.0 * (gain - noise)).min(MOST_EVIDENCE),
        };
        let grows = self.kind_of(&next) == Kind::Grow;
        let needed = if grows { self.growth_threshold } else { 1.0 };
        self.evidence = (self.evidence + support).clamp(0.0, needed);
        let saving = gain * (now.step_seconds * remaining.steps).min(HORIZON);
        let cost = self.cost_of(&nodes, &next);
        let pays = match violation {
            Some(_) => now.step_seconds * remaining.steps > 4.0 * cost,
            None => saving > 2.0 * cost,
        };
        if self.evidence >= needed && pays {
            let cause = violation.unwrap_or_else(|| self.cause(&nodes, [&now, &next], gain));
            return Some(self.decision(next, cause));
        }
        None
    }

    /// The best plan. Searching among many nodes is slow, so then the nodes that it finds are kept
    /// for some checks, and only their shares are worked out afresh.
    fn best_cached(&mut self, nodes: &[Resource], remaining: Remaining) -> Option<Plan> {
        let SearchResult { nodes: set, checks_left, .. } = &self.last_search;
        if *checks_left > 0 && set.iter().all(|&node| self.why_ineligible(node).is_none()) {
            self.last_search.checks_left -= 1;
            let SearchResult { nodes: set, cut, .. } = &self.last_search;
            return Planner { work: &self.monitor.work, nodes }.share_in(set, Some(*cut));
        }
        let best = self.best_on(nodes, remaining, true)?;
        self.last_search = SearchResult {
            nodes: best.nodes(),
            cut: best.cut,
            checks_left: (nodes.len() / 16).min(64),
        };
        Some(best)
    }

    /// The rule that the present nodes break however their rows are shared, and `best` does not.
    fn violation(&self, same: &Plan, best: &Plan, remaining: Remaining) -> Option<String> {
        let [time, best_time] = [same, best].map(|plan| plan.step_seconds * remaining.steps);
        let minimum = self.rules.minimum_efficiency();
        match remaining.seconds {
            _ if same.nodes() == best.nodes() => None,
            Some(left) if time > left && best_time < time * (1.0 - NOISE) => Some(format!(
                "the rest would take {time:.1} s, and {:.1} s are left to the deadline",
                left.max(0.0)
            )),
            Some(left) if best.blocks.len() < same.blocks.len() && best_time < 0.8 * left => {
                Some("fewer nodes will meet the deadline".into())
            }
            None if same.efficiency < minimum && best.efficiency > same.efficiency + NOISE => {
                Some(format!(
                    "efficiency can reach only {:.2} on these nodes, which is under {minimum:.2}",
                    same.efficiency
                ))
            }
            _ => None,
        }
    }

    fn cause(&self, resources: &[Resource], [now, next]: [&Plan; 2], gain: f64) -> String {
        let (Monitor { nodes, work, .. }, minimum) =
            (&self.monitor, self.rules.minimum_efficiency());
        let times = now.blocks.iter().zip(work.block_seconds(resources, now));
        let busy = times
            .map(|(block, seconds)| (&nodes[block.node], seconds))
            .filter(|it| it.0.cpu() < REJOIN_FROM);
        let slowest = busy.max_by(|a, b| a.1.total_cmp(&b.1));
        let mut cause = match self.measured < minimum {
            true => format!("efficiency {:.2} is under {minimum:.2}", self.measured),
            false => format!("efficiency is {:.2}", self.measured),
        };
        if let Some((node, _)) = slowest
            && self.kind_of(next) != Kind::Grow
        {
            cause += &format!(", with `{}` at {:.0}% of its CPU", node.name, 100.0 * node.cpu());
        }
        format!("{cause}; steps should get {:.0}% shorter", 100.0 * gain)
    }

    /// The seconds that it takes to change to this plan.
    pub fn cost_of(&self, nodes: &[Resource], next: &Plan) -> f64 {
        let demand = &self.monitor.work.demand;
        let moving = self.monitor.work.moving_seconds(nodes, &self.plan.blocks, &next.blocks);
        if !self.needs_start(next) {
            return moving;
        }
        // The whole grid goes to the launching machine's disk and back.
        let bandwidth =
            next.blocks.iter().map(|block| nodes[block.node].far.bandwidth).fold(5e8, f64::min);
        moving + 0.6 + 2.0 * demand.cells() * demand.moved_bytes / bandwidth
    }

    pub fn needs_start(&self, plan: &Plan) -> bool {
        plan.blocks
            .iter()
            .any(|block| self.monitor.nodes[block.node].availability == Availability::Waiting)
    }

    /// The nodes that `plan` has and `other` lacks.
    fn only_in(&self, plan: &Plan, other: &Plan) -> Vec<&Node> {
        let mut is_shared = vec![false; self.monitor.nodes.len()];
        other.blocks.iter().for_each(|block| is_shared[block.node] = true);
        plan.blocks
            .iter()
            .filter(|block| !is_shared[block.node])
            .map(|block| &self.monitor.nodes[block.node])
            .collect()
    }

    fn kind_of(&self, next: &Plan) -> Kind {
        match (self.only_in(next, &self.plan).len(), self.only_in(&self.plan, next).len()) {
            (0, 0) => Kind::Rebalance,
            (joining, leaving) if joining > leaving => Kind::Grow,
            _ => Kind::Shrink,
        }
    }

    pub fn decision(&self, plan: Plan, cause: String) -> Decision {
        let mut changes = Vec::new();
        for (nodes, verb) in
            [(self.only_in(&plan, &self.plan), "in"), (self.only_in(&self.plan, &plan), "out")]
        {
            match nodes.len() {
                0 => {}
                1..=4 => {
                    changes.extend(nodes.iter().map(|node| format!("`{}` is {verb}", node.name)))
                }
                count => changes.push(format!("{count} nodes are {verb}")),
            }
        }
        if plan.blocks.len() <= 6 {
            let name = |node: usize| &self.monitor.nodes[node].name;
            let shown = plan.described_axes(&self.monitor.work.demand);
            let blocks = plan.blocks.iter().map(|Block { node, cells }| {
                let extent: Vec<_> =
                    cells[shown.clone()].iter().map(|it| it.len().to_string()).collect();
                format!("{} on `{}`", extent.join("x"), name(*node))
            });
            let noun = if shown.len() == 1 { "rows" } else { "blocks" };
            changes.push(format!("{noun}: {}", blocks.collect::<Vec<_>>().join(", ")));
        }
        Decision { kind: self.kind_of(&plan), cause, effect: changes, plan }
    }

    /// Puts in force a plan that has been carried out.
    pub fn adopt(&mut self, plan: Plan) {
        match self.kind_of(&plan) {
            Kind::Grow => self.has_grown = true,
            Kind::Shrink
                if std::mem::take(&mut self.has_grown)
                    && self.checks_since_move < 3 * CHECKS_AFTER_MOVE =>
            {
                self.growth_threshold = (2.0 * self.growth_threshold).min(256.0)
            }
            _ => {}
        }
        (self.plan, self.evidence, self.checks_since_move) = (plan, 0.0, 0);
    }

    /// The user has allowed a node back, so what has spoken against more nodes is judged afresh.
    pub fn reconsider(&mut self) {
        (self.growth_threshold, self.last_search) = (1.0, SearchResult::default());
        self.monitor.forget_friction();
    }

    /// Why the plan in force leaves out a node.
    pub fn why_unused(&self, index: usize, remaining: Remaining) -> String {
        if let Some(why_ineligible) = self.why_ineligible(index) {
            return why_ineligible;
        }
        let (nodes, mut set) = (self.monitor.resources(), self.plan.nodes());
        let planner = Planner { work: &self.monitor.work, nodes: &nodes };
        let without = planner.share(&set).unwrap_or(self.plan.clone());
        set.push(index);
        let Some(with) = planner.share(&set).filter(|plan| plan.nodes().contains(&index)) else {
            return "its share would be less than a row".into();
        };
        let change = 100.0 * (with.step_seconds / without.step_seconds - 1.0);
        match self.goal(remaining) {
            _ if change > 0.5 => format!("with it, steps would take {change:.0}% longer"),
            Goal::StepSeconds(most) if without.step_seconds <= most => {
                "the deadline is met without it".into()
            }
            Goal::Efficiency(least) if with.efficiency < least => {
                format!(
                    "with it, efficiency would be {:.2}, which is under {least:.2}",
                    with.efficiency
                )
            }
            _ if -change <= 100.0 * NOISE => {
                format!("it would save only {:.1}% of the time", (-change).max(0.0))
            }
            _ if -change / 100.0 * without.step_seconds * remaining.steps
                <= 2.0 * self.cost_of(&nodes, &with) =>
            {
                "too little of the run is left to repay moving rows to it".into()
            }
            _ => format!("it would save {:.0}% of the time, and joins if that lasts", -change),
        }
    }
}
