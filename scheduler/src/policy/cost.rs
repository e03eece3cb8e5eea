//! The isoefficiency model: what a step takes when rows are shared out in a given way.

use std::ops::Range;

use camelot_runtime::{Demand, Link, moment};

use super::profile::Profile;

/// The fixed cost of a sweep on a node, and of asking the nodes for steps, in seconds.
const SWEEP_SECONDS: f64 = 10e-6;
const CALL_SECONDS: f64 = 60e-6;
/// The bytes a second at which a node sets up a slab.
const SETUP_BYTES_PER_SECOND: f64 = 2e9;

/// A node, as the forecasts have it.
#[derive(Clone, Debug)]
pub struct Resource {
    pub site: usize,
    pub machine: usize,
    /// The work that the node does in a second at its available CPU.
    pub rate: f64,
    /// The bytes of its machine, which it shares with the other nodes there.
    pub memory: f64,
    /// The bytes that its GPU has for it alone. Without one they are infinite.
    pub device_memory: f64,
    /// The links to the first node of its site, and to the launching machine.
    pub near: Link,
    pub far: Link,
}

/// What is to be run.
#[derive(Clone, Debug)]
pub struct Workload {
    pub demand: Demand,
    pub profile: Profile,
    /// If steering has to hear from the nodes after every sweep: the most steps that one can have.
    pub steps_at_once: Option<usize>,
    /// The seconds of a step that steering takes on the launching machine.
    pub steering: f64,
    /// By what part a step on several nodes has been seen to take longer than the model says.
    pub friction: f64,
    /// The steps of the whole run, over which the cost of gathering the cells is spread.
    pub steps: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Slab {
    pub node: usize,
    pub rows: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub slabs: Vec<Slab>,
    /// The steps between exchanges.
    pub depth: usize,
    pub step_seconds: f64,
    /// The time of a step at the nodes' combined rate, divided by `step_seconds`.
    pub efficiency: f64,
}

impl Resource {
    pub fn link_to(&self, other: &Resource) -> Link {
        if self.machine == other.machine {
            Link::SHARED
        } else if self.site == other.site {
            self.near.worst(other.near)
        } else {
            self.far.worst(other.far)
        }
    }
}

/// The parts of a slab's cost that do not depend on the depth. Times are for one step.
struct SlabCost {
    computing: f64,
    /// The time to compute the rows that a step reaches beyond the slab, and to send as many.
    margins: f64,
    sending: f64,
    latency: f64,
}

impl Workload {
    /// The workload of a grid in which every cell is awake.
    pub fn dense(demand: Demand) -> Workload {
        let profile = Profile::even(demand.rows, 1.0);
        let (steering, friction, steps) = (0.0, 0.0, f64::INFINITY);
        Workload { demand, profile, steps_at_once: None, steering, friction, steps }
    }

    /// The least of the guesses at a step on one core, which is taken for its work.
    pub fn guessed_seconds(&self) -> f64 {
        self.demand
            .step_seconds
            .iter()
            .map(|&(_, seconds)| seconds)
            .fold(f64::INFINITY, f64::min)
            .min(1e9)
    }

    /// How much longer than at the best depth the same rows take at this one.
    pub fn slowdown(&self, depth: usize) -> f64 {
        let nearest =
            self.demand.step_seconds.iter().min_by_key(|(other, _)| other.abs_diff(depth));
        nearest.map_or(1.0, |(_, seconds)| seconds / self.guessed_seconds())
    }

    /// The indices of the slabs next to slab `index`, of `count` in all.
    fn neighbours(&self, index: usize, count: usize) -> impl Iterator<Item = usize> + use<> {
        let wraps = self.demand.wraps && count > 1;
        let before = (index > 0 || wraps).then(|| (index + count - 1) % count);
        let after = (index + 1 < count || wraps).then(|| (index + 1) % count);
        before.into_iter().chain(after)
    }

    /// The work that a slab does for each unit that is its own, at this depth.
    pub fn inflation(&self, slabs: &[Slab], index: usize, depth: usize) -> f64 {
        let margins = self.neighbours(index, slabs.len()).count() * (depth - 1) * self.demand.reach;
        self.slowdown(depth) * (1.0 + margins as f64 / 2.0 / slabs[index].rows.len() as f64)
    }

    /// Prices these slabs at the best depth, or at the one that is given.
    pub fn price(&self, nodes: &[Resource], slabs: Vec<Slab>, depth: Option<usize>) -> Plan {
        let reach = self.demand.reach as f64;
        let costs = slabs.iter().enumerate().map(|(index, slab)| {
            let node = &nodes[slab.node];
            let computing = self.profile.within(&slab.rows) / node.rate;
            let mut cost = SlabCost { computing, margins: 0.0, sending: 0.0, latency: 0.0 };
            if reach == 0.0 {
                return cost;
            }
            for other in self.neighbours(index, slabs.len()) {
                let link = node.link_to(&nodes[slabs[other].node]);
                cost.margins += computing * reach / slab.rows.len() as f64;
                cost.sending += reach * self.demand.halo_bytes / link.bandwidth;
                cost.latency = cost.latency.max(link.latency);
            }
            cost
        });
        let costs: Vec<_> = costs.collect();
        let distance = slabs.iter().map(|slab| nodes[slab.node].far.latency).fold(0.0, f64::max);
        let depths = self.demand.step_seconds.iter().map(|&(depth, _)| depth).chain([1]);
        let depths = depths.filter(|&each| each <= self.steps_at_once.unwrap_or(each).max(1));
        let depths: Vec<_> = depth.map_or_else(|| depths.collect(), |depth| vec![depth]);
        let times =
            depths.into_iter().map(|depth| (depth, self.step_seconds(&costs, depth, distance)));
        let (depth, step_seconds) =
            times.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((1, f64::INFINITY));
        let rate: f64 = slabs.iter().map(|slab| nodes[slab.node].rate).sum();
        Plan { slabs, depth, step_seconds, efficiency: self.profile.total() / rate / step_seconds }
    }

    /// `distance` is the latency from the launching machine to the furthest node.
    fn step_seconds(&self, costs: &[SlabCost], depth: usize, distance: f64) -> f64 {
        let (steps, slowdown) = (depth as f64, self.slowdown(depth));
        let each = costs.iter().map(|cost| {
            let computing = slowdown * (cost.computing + cost.margins * (steps - 1.0) / 2.0);
            let exchange = cost.latency / steps + cost.sending;
            // The interior hides the exchange, at the price of more margins, and the edges follow.
            let edges = slowdown * cost.margins * steps;
            (computing + edges.min(exchange)).max(exchange + computing.min(2.0 * edges))
        });
        let friction = if costs.len() > 1 { self.friction } else { 0.0 };
        let on_nodes = (each.fold(0.0, f64::max) + SWEEP_SECONDS / steps) * (1.0 + friction);
        let batch = steps.max(1.5 * moment(costs.len(), distance) / on_nodes);
        let (steps_per_call, combining) = match self.steps_at_once {
            // The nodes steer single steps themselves. The first round of a reduction goes with the halos.
            Some(_) if depth == 1 => {
                let latency = costs.iter().map(|cost| cost.latency).fold(0.0, f64::max);
                (batch, latency * ((costs.len() as f64).log2().ceil() - 1.0).max(0.0))
            }
            Some(_) => (steps, 0.0),
            None => (batch, 0.0),
        };
        on_nodes + combining + self.steering + (CALL_SECONDS + 2.0 * distance) / steps_per_call
    }

    /// A step's part of what it takes to bring these slabs to the launching machine once.
    pub fn gather_seconds(&self, nodes: &[Resource], slabs: &[Slab]) -> f64 {
        let away = slabs.iter().filter(|slab| nodes[slab.node].machine != 0);
        let rows = away.map(|slab| slab.rows.len() as f64 / nodes[slab.node].far.bandwidth);
        rows.sum::<f64>() * self.demand.moved_bytes / self.steps.max(1.0)
    }

    /// The seconds that it takes to go from some slabs to others.
    pub fn moving_seconds(&self, nodes: &[Resource], from: &[Slab], to: &[Slab]) -> f64 {
        let (mut seconds, mut givers) = (vec![0.0; nodes.len()], from.iter().peekable());
        for slab in to {
            seconds[slab.node] +=
                slab.rows.len() as f64 * self.demand.memory_bytes / SETUP_BYTES_PER_SECOND;
            while let Some(giver) = givers.peek() {
                let rows = giver.rows.start.max(slab.rows.start)..giver.rows.end.min(slab.rows.end);
                if giver.node != slab.node && !rows.is_empty() {
                    let link = nodes[giver.node].link_to(&nodes[slab.node]);
                    let time = link.seconds(rows.len() as f64 * self.demand.moved_bytes);
                    [giver.node, slab.node].into_iter().for_each(|node| seconds[node] += time);
                }
                if givers.next_if(|giver| giver.rows.end <= slab.rows.end).is_none() {
                    break;
                }
            }
        }
        let distance = to.iter().map(|slab| nodes[slab.node].far.latency).fold(0.0, f64::max);
        seconds.into_iter().fold(0.0, f64::max) + 2e-3 + 4.0 * distance
    }
}

impl Plan {
    pub fn nodes(&self) -> Vec<usize> {
        self.slabs.iter().map(|slab| slab.node).collect()
    }
}
