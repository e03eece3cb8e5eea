//! The isoefficiency model: what a step takes when cells are shared out in a given way.

use std::ops::Range;

use camelot_runtime::{BRANCHES, Demand, Link, moment, rows_in};

use super::cut::{Block, Cut, volume};
use super::profile::Profile;

/// The fixed cost of a sweep on a node, and of asking the nodes for steps, in seconds.
const SWEEP_SECONDS: f64 = 10e-6;
const CALL_SECONDS: f64 = 60e-6;
/// What a node spends on each message that it sends or receives.
const MESSAGE_SECONDS: f64 = 1e-6;
/// The bytes that the first node sends for each block of a rebalance.
const BLOCK_BYTES: f64 = 32.0;
/// A row that is cut wastes about so many cells of its vectors at each cut end.
const WASTED_CELLS: f64 = 8.0;
/// The bytes a second at which a node sets up a block.
const SETUP_BYTES_PER_SECOND: f64 = 2e9;

/// The seconds for which a system lets one process run while others wait.
pub const TIME_SLICE: f64 = 0.003;
/// With less than this part of its processors, a node is taken to share them with other programs.
const SHARED_BELOW: f64 = 0.7;

/// A node, as the forecasts have it.
#[derive(Clone, Debug)]
pub struct Resource {
    pub site: usize,
    pub machine: usize,
    /// The work that the node does in a second at its available CPU.
    pub rate: f64,
    /// The seconds for which it may stand still while other programs have their turns.
    pub stall: f64,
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
    /// Without one, the planner chooses.
    pub cut: Option<Cut>,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub blocks: Vec<Block>,
    /// The cut that has made them.
    pub cut: Cut,
    /// The steps between exchanges.
    pub depth: usize,
    pub step_seconds: f64,
    /// The time of a step at the nodes' combined rate, divided by `step_seconds`.
    pub efficiency: f64,
}

/// As [`Resource::stall`], for a node that gets this part of its processors.
pub fn stall_at(cpu: f64) -> f64 {
    if cpu < SHARED_BELOW { TIME_SLICE * (1.0 / cpu - 1.0) } else { 0.0 }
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

#[derive(Clone, Copy)]
pub struct Stepping {
    /// How much longer than at best the same cells take.
    pub slowdown: f64,
    is_in_place: bool,
}

/// The parts of a block's cost that do not depend on the depth. Times are for one step.
struct BlockCost {
    computing: f64,
    /// Along each axis: the cells that a step reaches beyond the block, for each of its own.
    margins: [f64; 3],
    /// The messages that it sends and receives for a sweep, and the time to send a step's halo.
    messages: f64,
    sending: f64,
    latency: f64,
    /// Its own, and the longest of its neighbours'.
    stall: f64,
    others_stall: f64,
}

impl BlockCost {
    fn seconds(&self, depth: usize, Stepping { slowdown, is_in_place }: Stepping) -> f64 {
        let steps = depth as f64;
        let computing = slowdown * self.computing * with_margins(self.margins, depth)
            + self.messages * MESSAGE_SECONDS / steps;
        if is_in_place {
            // Nothing hides the exchange, so a node that may be late should aim to be early.
            let stall = if self.messages > 0.0 { self.stall / 2.0 } else { 0.0 };
            return computing + (self.latency + stall) / steps + self.sending;
        }
        let exchange = (self.latency + self.others_stall) / steps + self.sending;
        // The interior hides the exchange, at the price of more margins, and the edges follow.
        let edges = slowdown * self.computing * self.margins.iter().sum::<f64>() * steps;
        (computing + edges.min(exchange)).max(exchange + computing.min(2.0 * edges))
    }
}

impl Workload {
    /// The workload of a grid in which every cell is awake.
    pub fn dense(demand: Demand) -> Workload {
        let profile = Profile::even(demand.size, 1.0);
        let (steering, friction, steps) = (0.0, 0.0, f64::INFINITY);
        let (steps_at_once, cut) = (None, None);
        Workload { demand, profile, steps_at_once, steering, friction, steps, cut }
    }

    /// The least of the guesses at a step on one core, which is taken for its work.
    pub fn guessed_seconds(&self) -> f64 {
        self.demand.least_seconds().min(1e9)
    }

    /// How slabs or other blocks take their steps at this depth.
    pub fn stepping(&self, are_slabs: bool, depth: usize) -> Stepping {
        let Demand { step_seconds, in_place_seconds, .. } = &self.demand;
        let nearest = step_seconds.iter().min_by_key(|(other, _)| other.abs_diff(depth));
        let in_tiles = nearest.map_or(self.guessed_seconds(), |it| it.1);
        let in_place = in_place_seconds.filter(|&it| are_slabs && (depth == 1 || it < in_tiles));
        Stepping {
            slowdown: in_place.unwrap_or(in_tiles) / self.guessed_seconds(),
            is_in_place: in_place.is_some(),
        }
    }

    fn stepping_of(&self, blocks: &[Block], depth: usize) -> Stepping {
        self.stepping(blocks.first().is_none_or(|block| block.is_slab(&self.demand)), depth)
    }

    /// Whether a block has a neighbour before it along an axis, and one after it.
    fn sides(&self, block: &Block, axis: usize) -> [bool; 2] {
        let (own, size) = (&block.cells[axis], self.demand.size[axis]);
        let has_halo = own.len() < size && self.demand.reach[axis] > 0;
        let wraps = self.demand.wraps[axis];
        [has_halo && (own.start > 0 || wraps), has_halo && (own.end < size || wraps)]
    }

    /// As [`BlockCost::margins`].
    fn margins(&self, block: &Block) -> [f64; 3] {
        let mut margins = [0.0; 3];
        for (axis, margin) in margins.iter_mut().enumerate() {
            let sides = self.sides(block, axis).into_iter().filter(|&it| it).count();
            *margin = (sides * self.demand.reach[axis]) as f64 / block.cells[axis].len() as f64;
        }
        margins
    }

    /// The cells that a block's vectors hold for each of its own.
    fn padding(&self, margins: [f64; 3]) -> f64 {
        1.0 + WASTED_CELLS * margins[0] / (self.demand.reach[0] as f64).max(1.0)
    }

    /// The work that a block does for each unit that is its own, at this depth.
    pub fn inflation(&self, blocks: &[Block], index: usize, depth: usize) -> f64 {
        let margins = self.margins(&blocks[index]);
        self.stepping_of(blocks, depth).slowdown
            * self.padding(margins)
            * with_margins(margins, depth)
    }

    /// `strides` are the distances in the list from a block to the next along each axis.
    fn cost_of(
        &self,
        nodes: &[Resource],
        blocks: &[Block],
        index: usize,
        strides: [usize; 3],
    ) -> BlockCost {
        let (block, count) = (&blocks[index], blocks.len());
        let (node, margins) = (&nodes[block.node], self.margins(block));
        let computing = self.padding(margins) * self.profile.within(&block.cells) / node.rate;
        let (mut sending, mut latency, mut others_stall, mut around) = (0.0, 0.0, 0.0, 1.0);
        for (axis, stride) in strides.into_iter().enumerate().filter(|it| margins[it.0] > 0.0) {
            let face =
                block.volume() / block.cells[axis].len() as f64 * self.demand.reach[axis] as f64;
            let others = [(index + count - stride) % count, (index + stride) % count];
            let sides = self.sides(block, axis);
            for (other, _) in others.into_iter().zip(sides).filter(|side| side.1) {
                let other = &nodes[blocks[other].node];
                let link = node.link_to(other);
                sending += face * self.demand.halo_bytes / link.bandwidth;
                (latency, others_stall) =
                    (link.latency.max(latency), other.stall.max(others_stall));
            }
            around *= 1.0 + f64::from(sides[0]) + f64::from(sides[1]);
        }
        BlockCost {
            computing,
            margins,
            messages: 2.0 * (around - 1.0),
            sending,
            latency,
            stall: node.stall,
            others_stall,
        }
    }

    fn costs_of(&self, nodes: &[Resource], blocks: &[Block]) -> Vec<BlockCost> {
        let strides = [0, 1, 2].map(|axis| {
            blocks.iter().take_while(|it| it.cells[axis..] == blocks[0].cells[axis..]).count()
        });
        (0..blocks.len()).map(|it| self.cost_of(nodes, blocks, it, strides)).collect()
    }

    /// The seconds that each of a plan's blocks needs for a step.
    pub(super) fn block_seconds(&self, nodes: &[Resource], plan: &Plan) -> Vec<f64> {
        let stepping = self.stepping_of(&plan.blocks, plan.depth);
        self.costs_of(nodes, &plan.blocks)
            .iter()
            .map(|it| it.seconds(plan.depth, stepping))
            .collect()
    }

    /// Prices a plan's blocks afresh, at the best depth or at the one that is given.
    pub fn reprice(&self, nodes: &[Resource], plan: &Plan, depth: Option<usize>) -> Plan {
        self.price(nodes, (plan.cut, plan.blocks.clone()), depth)
    }

    pub(super) fn price(
        &self,
        nodes: &[Resource],
        (cut, blocks): (Cut, Vec<Block>),
        depth: Option<usize>,
    ) -> Plan {
        let costs = self.costs_of(nodes, &blocks);
        let distance = blocks.iter().map(|block| nodes[block.node].far.latency).fold(0.0, f64::max);
        let depths = self.demand.step_seconds.iter().map(|&(depth, _)| depth).chain([1]);
        let depths = depths.filter(|&each| each <= self.steps_at_once.unwrap_or(each).max(1));
        let depths: Vec<_> = depth.map_or_else(|| depths.collect(), |depth| vec![depth]);
        let times = depths.into_iter().map(|depth| {
            (depth, self.step_seconds(&costs, depth, self.stepping_of(&blocks, depth), distance))
        });
        let (depth, step_seconds) =
            times.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((1, f64::INFINITY));
        let rate: f64 = blocks.iter().map(|block| nodes[block.node].rate).sum();
        Plan {
            blocks,
            cut,
            depth,
            step_seconds,
            efficiency: self.profile.total() / rate / step_seconds,
        }
    }

    /// `distance` is the latency from the launching machine to the furthest node.
    fn step_seconds(
        &self,
        costs: &[BlockCost],
        depth: usize,
        stepping: Stepping,
        distance: f64,
    ) -> f64 {
        let steps = depth as f64;
        let each = costs.iter().map(|cost| cost.seconds(depth, stepping));
        let friction = if costs.len() > 1 { self.friction } else { 0.0 };
        let on_nodes = (each.fold(0.0, f64::max) + SWEEP_SECONDS / steps) * (1.0 + friction);
        let stall = costs.iter().map(|cost| cost.stall).fold(0.0, f64::max);
        let batch = steps.max(1.5 * moment(costs.len(), distance + stall / 2.0) / on_nodes);
        let latency = costs.iter().map(|cost| cost.latency + cost.others_stall).fold(0.0, f64::max);
        // An order goes down a tree of the nodes, and their replies come back up.
        let levels = ((costs.len() as f64).log(BRANCHES as f64).ceil() - 1.0).max(0.0);
        let call = CALL_SECONDS
            + 2.0 * (distance + levels * (latency + BRANCHES as f64 * MESSAGE_SECONDS));
        let (steps_per_call, combining) = match self.steps_at_once {
            // The nodes steer single steps themselves. The first round of a reduction goes with the halos.
            Some(_) if depth == 1 => {
                let rounds = ((costs.len() as f64).log2().ceil() - 1.0).max(0.0);
                (batch, rounds * (latency + 2.0 * MESSAGE_SECONDS))
            }
            Some(_) => (steps, 0.0),
            None => (batch, 0.0),
        };
        on_nodes + combining + self.steering + call / steps_per_call
    }

    /// A step's part of what it takes to bring these blocks to the launching machine once.
    pub fn gather_seconds(&self, nodes: &[Resource], blocks: &[Block]) -> f64 {
        let away = blocks.iter().filter(|block| nodes[block.node].machine != 0);
        let cells = away.map(|block| block.volume() / nodes[block.node].far.bandwidth);
        cells.sum::<f64>() * self.demand.moved_bytes / self.steps.max(1.0)
    }

    /// The seconds that it takes to go from some blocks to others.
    pub fn moving_seconds(&self, nodes: &[Resource], from: &[Block], to: &[Block]) -> f64 {
        let (mut seconds, last) = (vec![0.0; nodes.len()], self.demand.last_axis());
        for block in to {
            seconds[block.node] +=
                block.volume() * self.demand.memory_bytes / SETUP_BYTES_PER_SECOND;
            let rows = &block.cells[last];
            let later = &from[from.partition_point(|giver| giver.cells[last].end <= rows.start)..];
            for giver in later.iter().take_while(|giver| giver.cells[last].start < rows.end) {
                let shared = volume(&[0, 1, 2].map(|axis| {
                    let (a, b) = (&giver.cells[axis], &block.cells[axis]);
                    a.start.max(b.start)..a.end.min(b.end)
                }));
                if giver.node != block.node && shared > 0.0 {
                    let link = nodes[giver.node].link_to(&nodes[block.node]);
                    let time = link.seconds(shared * self.demand.moved_bytes);
                    [giver.node, block.node].into_iter().for_each(|node| seconds[node] += time);
                }
            }
        }
        let distance = to.iter().map(|block| nodes[block.node].far.latency).fold(0.0, f64::max);
        let telling = to.len() as f64 * BLOCK_BYTES / nodes[to[0].node].far.bandwidth;
        seconds.into_iter().fold(0.0, f64::max) + telling + 2e-3 + 4.0 * distance
    }
}

/// The cells that a sweep computes in a step for each of its own. Its margins shrink with each step.
fn with_margins(margins: [f64; 3], depth: usize) -> f64 {
    margins.iter().map(|margin| 1.0 + margin * (depth - 1) as f64 / 2.0).product()
}

impl Plan {
    pub fn nodes(&self) -> Vec<usize> {
        self.blocks.iter().map(|block| block.node).collect()
    }

    /// A node's cells, counted in whole rows of the grid.
    pub fn rows_of(&self, node: usize, demand: &Demand) -> usize {
        let block = self.blocks.iter().find(|block| block.node == node);
        block.map_or(0, |block| rows_in(&block.cells, &demand.size[..demand.dimension]))
    }

    /// The axes that it takes to describe its blocks: the last alone for slabs, and else all.
    pub fn described_axes(&self, demand: &Demand) -> Range<usize> {
        let are_slabs = self.blocks.iter().all(|block| block.is_slab(demand));
        let first = if are_slabs { demand.last_axis() } else { 0 };
        first..demand.dimension
    }
}
