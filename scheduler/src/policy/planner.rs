//! Chooses nodes, their order and their shares.

use std::collections::HashMap;

use super::cost::{Plan, Resource, Slab, Workload};

/// Among up to this many nodes, every set is tried.
const EXHAUSTIVE_UP_TO: usize = 7;
/// Twice the nodes must save this part of the time to be worth having.
const LEAST_SAVING: f64 = 0.02;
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
            let count = plan.slabs.len() as f64;
            let time = plan.step_seconds * (1.0 + LEAST_SAVING * count.log2())
                + self.work.gather_seconds(self.nodes, &plan.slabs);
            match goal {
                Goal::Efficiency(least) => ((least - plan.efficiency).max(0.0), time),
                Goal::StepSeconds(most) if plan.step_seconds <= most => (count, time),
                Goal::StepSeconds(_) => (f64::INFINITY, time),
            }
        };
        let plans = self.sets(usable).into_iter().filter_map(|set| self.share(&set));
        plans.min_by(|a, b| {
            rank_key(a).partial_cmp(&rank_key(b)).unwrap_or(std::cmp::Ordering::Equal)
        })
    }

    /// The plan in which all these nodes take equally long, as far as their memory allows.
    pub fn share(&self, set: &[usize]) -> Option<Plan> {
        let (order, demand, profile) = (self.in_order(set), &self.work.demand, &self.work.profile);
        let capacities = self.capacities(&order);
        let mut room: usize = capacities.iter().sum();
        if room < demand.rows {
            return None;
        }
        let weights = capped(
            order.iter().map(|&node| self.nodes[node].rate).collect(),
            &capacities,
            demand.rows,
        );
        let (mut weight, mut start, mut slabs) = (weights.iter().sum::<f64>(), 0, Vec::new());
        for ((&node, own_capacity), own_weight) in order.iter().zip(capacities).zip(weights) {
            let done = profile.before(start as f64);
            let even = profile.row_after(done + (profile.total() - done) * own_weight / weight);
            (weight, room) = (weight - own_weight, room - own_capacity);
            let end = ((even / demand.unit as f64).round() as usize * demand.unit)
                .max(demand.rows.saturating_sub(room).next_multiple_of(demand.unit))
                .clamp(start, demand.rows.min(start + own_capacity));
            if start < end {
                slabs.push(Slab { node, rows: start..end });
            }
            start = end;
        }
        Some(self.work.price(self.nodes, slabs, None))
    }

    /// The plan with these relative shares, in this order, whatever the nodes' rates.
    pub fn with_shares(&self, shares: &[(usize, f64)]) -> Plan {
        let (demand, total) =
            (&self.work.demand, shares.iter().map(|&(_, share)| share).sum::<f64>());
        let (mut before, mut start, mut slabs) = (0.0, 0, Vec::new());
        for &(node, share) in shares {
            before += share;
            let units = (demand.rows.div_ceil(demand.unit) as f64 * before / total).round();
            let end = demand.rows.min(units as usize * demand.unit);
            if start < end {
                slabs.push(Slab { node, rows: start..end });
            }
            start = end;
        }
        self.work.price(self.nodes, slabs, None)
    }

    /// Puts a machine's nodes side by side, and a site's machines, so that each slow link is
    /// crossed once. Only large differences in distance count, or noise would reorder the slabs.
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

    /// The most rows that each node can hold. `order` has the nodes of a machine side by side.
    fn capacities(&self, order: &[usize]) -> Vec<usize> {
        let demand = &self.work.demand;
        let machines = order.chunk_by(|&a, &b| self.nodes[a].machine == self.nodes[b].machine);
        let capacities = machines.flat_map(|machine| {
            let rate: f64 = machine.iter().map(|&node| self.nodes[node].rate).sum();
            machine.iter().map(move |&node| {
                let Resource { memory, device_memory, rate: own, .. } = self.nodes[node];
                let rows = (memory * USABLE_MEMORY / demand.memory_bytes) as usize;
                // A machine that can hold the whole grid leaves its nodes free to have any part.
                let rows = if rows >= demand.rows {
                    demand.rows + demand.unit
                } else {
                    (rows as f64 * own / rate) as usize
                };
                rows.min((device_memory * USABLE_MEMORY / demand.memory_bytes) as usize)
                    / demand.unit
                    * demand.unit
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
        let halo = self.work.demand.halo_bytes * self.work.demand.reach as f64 * 8.0;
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

/// Lowers the weights of nodes that would get more of the rows than they have room for.
fn capped(mut weights: Vec<f64>, capacities: &[usize], rows: usize) -> Vec<f64> {
    for _ in 0..16 {
        let (per_row, mut is_changed) = (weights.iter().sum::<f64>() / rows as f64, false);
        for (weight, &room) in weights.iter_mut().zip(capacities) {
            is_changed |= *weight > room as f64 * per_row * 1.001;
            *weight = weight.min(room as f64 * per_row).max(f64::MIN_POSITIVE);
        }
        if !is_changed {
            break;
        }
    }
    weights
}
