//! Chooses nodes, their order, their shares and the cut.

use std::collections::HashMap;

use camelot_runtime::unit_along;

use super::cost::{Plan, Resource, Workload};
use super::cut::{Cut, Cutter, SLABS, Taker, compact_cuts};
use super::profile::Profile;

/// Among up to this many nodes, every set is tried.
const EXHAUSTIVE_UP_TO: usize = 7;
/// Twice the nodes must save this part of the time to be worth having.
const LEAST_SAVING: f64 = 0.02;
/// Another cut must save this part of the time of slabs, which are simpler in every way.
const LEAST_SAVING_OF_BLOCKS: f64 = 0.05;
/// Shares are corrected up to so many times, while that saves this part of the time.
const REFINEMENTS: usize = 3;
const LEAST_REFINEMENT: f64 = 0.005;
/// A node may fill this part of its machine's available memory.
const USABLE_MEMORY: f64 = 0.9;

#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// The fastest nodes that keep this efficiency.
    Efficiency(f64),
    /// The fewest nodes that take no longer than this over a step, or else the fastest.
    StepSeconds(f64),
}

pub struct Planner<'a> {
    pub work: &'a Workload,
    pub nodes: &'a [Resource],
}

impl Planner<'_> {
    /// The best plan on some of the `usable` nodes. `None` if all of them cannot hold the grid.
    pub fn choose(&self, usable: &[usize], goal: Goal) -> Option<Plan> {
        let rank_key = |plan: &Plan| {
            let count = plan.blocks.len() as f64;
            let time = plan.step_seconds * (1.0 + LEAST_SAVING * count.log2())
                + self.work.gather_seconds(self.nodes, &plan.blocks);
            match goal {
                Goal::Efficiency(least) => ((least - plan.efficiency).max(0.0), time),
                Goal::StepSeconds(most) if plan.step_seconds <= most => (count, time),
                Goal::StepSeconds(_) => (f64::INFINITY, time),
            }
        };
        let plans = self
            .sets(usable)
            .into_iter()
            .filter_map(|set| self.share_by_rates(&set, self.work.cut));
        let best = plans
            .map(|plan| (rank_key(&plan), plan))
            .min_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal));
        best.map(|(_, plan)| self.refined(plan))
    }

    /// The plan in which all these nodes take equally long, as far as their memory allows.
    pub fn share(&self, set: &[usize]) -> Option<Plan> {
        self.share_in(set, self.work.cut)
    }

    /// As [`Self::share`], with this cut or else the best.
    pub fn share_in(&self, set: &[usize], cut: Option<Cut>) -> Option<Plan> {
        self.share_by_rates(set, cut).map(|plan| self.refined(plan))
    }

    /// Margins and exchanges weigh more on small blocks, so shares that follow the rates alone leave
    /// some nodes late. This takes cells from those.
    fn refined(&self, mut plan: Plan) -> Plan {
        for _ in 0..REFINEMENTS {
            let seconds = self.work.block_seconds(self.nodes, &plan);
            let works = plan.blocks.iter().map(|block| self.work.profile.within(&block.cells));
            let weights = works.zip(seconds).map(|(work, seconds)| work / seconds).collect();
            match self.takers(&plan.nodes(), weights).and_then(|it| self.priced(&it, plan.cut)) {
                Some(next) if next.step_seconds < plan.step_seconds * (1.0 - LEAST_REFINEMENT) => {
                    plan = next
                }
                _ => break,
            }
        }
        plan
    }

    /// There are none if the nodes cannot hold the grid.
    fn takers(&self, order: &[usize], weights: Vec<f64>) -> Option<Vec<Taker>> {
        let (capacities, cells) = (self.capacities(order), self.work.demand.cells());
        let takers = order.iter().zip(capped(weights, &capacities, cells)).zip(&capacities);
        let takers = takers.map(|((&node, weight), &capacity)| Taker { node, weight, capacity });
        (capacities.iter().sum::<f64>() >= cells).then(|| takers.collect())
    }

    fn priced(&self, takers: &[Taker], cut: Cut) -> Option<Plan> {
        let Workload { demand, profile, .. } = self.work;
        let blocks = Cutter { demand, profile, cut }.blocks(takers);
        // Blocks are in the order of the takers, and the last of a row takes what is left.
        let mut takers = takers.iter();
        let fits = blocks.iter().all(|block| {
            takers.find(|it| it.node == block.node).is_some_and(|it| block.volume() <= it.capacity)
        });
        fits.then(|| self.work.price(self.nodes, (cut, blocks), None))
    }

    fn share_by_rates(&self, set: &[usize], cut: Option<Cut>) -> Option<Plan> {
        let (order, demand) = (self.in_order(set), &self.work.demand);
        let takers =
            self.takers(&order, order.iter().map(|&node| self.nodes[node].rate).collect())?;
        let priced = |cut: Cut| self.priced(&takers, cut);
        if let Some(cut) = cut {
            return priced(cut);
        }
        let slabs = priced(SLABS);
        let is_good = |plan: &Plan| {
            plan.blocks.len() == set.len() && plan.efficiency > 1.0 - LEAST_SAVING_OF_BLOCKS
        };
        if slabs.as_ref().is_some_and(is_good) || self.has_gpu(set) {
            return slabs;
        }
        let most = slabs
            .as_ref()
            .map_or(f64::INFINITY, |it| it.step_seconds * (1.0 - LEAST_SAVING_OF_BLOCKS));
        let others = compact_cuts(demand, set.len()).into_iter().filter_map(priced);
        let others = others.filter(|plan| plan.step_seconds < most);
        others.min_by(|a, b| a.step_seconds.total_cmp(&b.step_seconds)).or(slabs)
    }

    /// A GPU takes halos of whole rows only, so a run on one is cut into slabs.
    pub fn has_gpu(&self, set: &[usize]) -> bool {
        set.iter().any(|&node| self.nodes[node].device_memory.is_finite())
    }

    /// The plan with these relative shares of the cells, in this order, whatever the nodes' rates.
    pub fn with_shares(&self, shares: &[(usize, f64)]) -> Plan {
        self.with_shares_and_cut(shares, self.work.cut.unwrap_or(SLABS))
    }

    pub fn with_shares_and_cut(&self, shares: &[(usize, f64)], cut: Cut) -> Plan {
        let (demand, capacity) = (&self.work.demand, f64::INFINITY);
        let takers: Vec<_> =
            shares.iter().map(|&(node, weight)| Taker { node, weight, capacity }).collect();
        let cutter = Cutter { demand, profile: &Profile::even(demand.size, 1.0), cut };
        self.work.price(self.nodes, (cut, cutter.blocks(&takers)), None)
    }

    /// Puts a machine's nodes side by side, and a site's machines, so that each slow link is
    /// crossed once. Only large differences in distance count, or noise would reorder the blocks.
    pub fn in_order(&self, set: &[usize]) -> Vec<usize> {
        let mut distances = HashMap::new();
        for node in set.iter().map(|&node| &self.nodes[node]) {
            let distance = distances.entry(node.site).or_insert(i32::MAX);
            *distance = (node.far.latency.max(1e-3).log10().round() as i32).min(*distance);
        }
        let mut order = set.to_vec();
        order.sort_by_cached_key(|&index| {
            let node = &self.nodes[index];
            (distances[&node.site], node.site, node.machine, index)
        });
        order
    }

    /// The most cells that each node can hold. `order` has the nodes of a machine side by side.
    fn capacities(&self, order: &[usize]) -> Vec<f64> {
        let demand = &self.work.demand;
        let machines = order.chunk_by(|&a, &b| self.nodes[a].machine == self.nodes[b].machine);
        let capacities = machines.flat_map(|machine| {
            let rate: f64 = machine.iter().map(|&node| self.nodes[node].rate).sum();
            machine.iter().map(move |&node| {
                let Resource { memory, device_memory, rate: own, .. } = self.nodes[node];
                let cells = memory * USABLE_MEMORY / demand.memory_bytes;
                // A machine that can hold the whole grid leaves its nodes free to have any part.
                let ample = demand.cells() * (1 + unit_along(0)) as f64;
                let cells = if cells >= demand.cells() { ample } else { cells * own / rate };
                cells.min(device_memory * USABLE_MEMORY / demand.memory_bytes)
            })
        });
        capacities.collect()
    }

    /// The sets that are worth pricing: the fastest few of all nodes, of those within some
    /// distance, and of each large site.
    fn sets(&self, usable: &[usize]) -> Vec<Vec<usize>> {
        if usable.len() <= EXHAUSTIVE_UP_TO {
            let set = |mask: usize| {
                (0..usable.len()).filter(move |bit| mask >> bit & 1 == 1).map(|bit| usable[bit])
            };
            return (1..1 << usable.len()).map(|mask| set(mask).collect()).collect();
        }
        let mut fastest = usable.to_vec();
        fastest.sort_by(|&a, &b| self.nodes[b].rate.total_cmp(&self.nodes[a].rate));
        let demand = &self.work.demand;
        let rows = 8 * demand.reach[demand.last_axis()];
        let halo = demand.halo_bytes * demand.cells() / demand.rows() as f64 * rows as f64;
        let distance = |node: usize| {
            let Resource { near, far, .. } = self.nodes[node];
            (near.seconds(halo) + far.seconds(halo)).log2().ceil() as i32
        };
        let mut distances: Vec<_> = usable.iter().map(|&node| distance(node)).collect();
        distances.sort_unstable();
        distances.dedup();
        let mut sites: HashMap<usize, f64> = HashMap::new();
        usable.iter().for_each(|&node| {
            *sites.entry(self.nodes[node].site).or_default() += self.nodes[node].rate
        });
        let mut sites: Vec<_> = sites.into_iter().collect();
        sites.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let those = |is_in: &dyn Fn(usize) -> bool| {
            fastest.iter().copied().filter(|&node| is_in(node)).collect()
        };
        let mut lists: Vec<Vec<usize>> =
            distances.iter().map(|&most| those(&|node| distance(node) <= most)).collect();
        lists.extend(
            sites.iter().take(4).map(|site| those(&|node| self.nodes[node].site == site.0)),
        );
        lists.sort();
        lists.dedup();
        let prefixes = |list: &Vec<usize>| {
            let counts =
                std::iter::successors(Some(list.len()), |count| Some(count - count.div_ceil(12)));
            counts
                .take_while(|&count| count > 0)
                .map(|count| list[..count].to_vec())
                .collect::<Vec<_>>()
        };
        lists.iter().flat_map(prefixes).collect()
    }
}

/// Lowers the weights of nodes that would get more of the cells than they have room for.
fn capped(mut weights: Vec<f64>, capacities: &[f64], cells: f64) -> Vec<f64> {
    for _ in 0..16 {
        let (per_cell, mut is_changed) = (weights.iter().sum::<f64>() / cells, false);
        for (weight, &room) in weights.iter_mut().zip(capacities) {
            is_changed |= *weight > room * per_cell * 1.001;
            *weight = weight.min(room * per_cell).max(f64::MIN_POSITIVE);
        }
        if !is_changed {
            break;
        }
    }
    weights
}
