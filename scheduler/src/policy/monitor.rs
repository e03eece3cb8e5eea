//! What is known of each node, and what a period of steps adds to that.

use camelot_runtime::{Link, LoadSample, Period};

use super::cost::{Plan, Resource, Workload, stall_at};
use super::forecast::Forecaster;
use super::profile::{Profile, bands};

/// What is assumed of a link that has not been measured.
const DEFAULT_LINK: Link = Link { latency: 200e-6, bandwidth: 100e6 };
/// Fewer seconds of computing than this say nothing of a node's share of its processor.
const SHORTEST_CPU_SAMPLE: f64 = 0.015;
/// By this part, a period may take longer than the model says before a link is suspected.
const SUSPICIOUS_SLOWDOWN: f64 = 1.0;
/// The bands in which a block's old profile is kept when the node reports none.
const BANDS: usize = 8;
/// A polite node is drained when its share of its processors falls under this.
pub const DRAIN_BELOW: f64 = 0.7;
/// A polite node gets rows again once its share of its processors has reached this.
pub const REJOIN_FROM: f64 = 0.85;

/// The series that are measured of a node. They are kept between runs.
#[derive(Clone, Debug, Default)]
pub struct Readings {
    /// The part of the time for which its threads get their processors.
    pub cpu: Forecaster,
    pub near: LinkReadings,
    pub far: LinkReadings,
}

#[derive(Clone, Debug, Default)]
pub struct LinkReadings {
    pub latency: Forecaster,
    pub bandwidth: Forecaster,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub site: usize,
    pub machine: usize,
    /// The work that the node does in a second with its processors to itself.
    pub speed: f64,
    /// The bytes that its machine has available, and the most that the user lets it take.
    pub memory: f64,
    pub allowance: f64,
    /// As in [`Resource`].
    pub device_memory: f64,
    pub readings: Readings,
    /// Whether the node is to be left alone while others use its processors.
    pub is_polite: bool,
    pub availability: Availability,
}

/// Whether a node can be given rows.
#[derive(Clone, Debug, PartialEq)]
pub enum Availability {
    /// The node is running, with or without rows.
    Present,
    /// The node could be started, which means starting all the others again.
    Waiting,
    /// The node may have no rows, for a reason such as "it has left the grid file".
    Barred(String),
}

impl LinkReadings {
    pub fn of(link: Link) -> LinkReadings {
        LinkReadings { latency: vec![link.latency].into(), bandwidth: vec![link.bandwidth].into() }
    }

    pub fn add(&mut self, link: Link) {
        self.latency.add(link.latency);
        self.bandwidth.add(link.bandwidth);
    }

    pub fn forecast(&self) -> Link {
        Link {
            latency: self.latency.forecast().unwrap_or(DEFAULT_LINK.latency),
            bandwidth: self.bandwidth.forecast().unwrap_or(DEFAULT_LINK.bandwidth),
        }
    }
}

impl Node {
    /// A node of which only the name is known.
    pub fn named(name: String) -> Node {
        Node {
            name,
            site: 0,
            machine: 0,
            speed: 1.0,
            memory: f64::INFINITY,
            allowance: f64::INFINITY,
            device_memory: f64::INFINITY,
            readings: Readings::default(),
            is_polite: false,
            availability: Availability::Waiting,
        }
    }

    pub fn cpu(&self) -> f64 {
        self.readings.cpu.forecast().unwrap_or(1.0).clamp(1e-3, 1.0)
    }

    /// Whether the node is polite, and too busy to be given new work.
    pub fn is_wanted_by_owner(&self) -> bool {
        self.is_polite && self.cpu() < REJOIN_FROM
    }

    pub fn resource(&self) -> Resource {
        Resource {
            site: self.site,
            machine: self.machine,
            rate: self.speed * self.cpu(),
            stall: stall_at(self.cpu()),
            memory: self.memory.min(self.allowance),
            device_memory: self.device_memory,
            near: self.readings.near.forecast(),
            far: self.readings.far.forecast(),
        }
    }

    /// Takes in a sample of the node's load. `held` is the bytes that the run has on its machine.
    pub fn observe_load(&mut self, sample: LoadSample, held: f64) {
        self.readings.cpu.add(sample.cpu);
        self.memory = sample.memory + held;
    }
}

/// The measurements of a run, and the forecasts from them.
pub struct Monitor {
    pub nodes: Vec<Node>,
    pub work: Workload,
    friction: Forecaster,
    steering: Forecaster,
    has_observed: bool,
    /// The periods in a row that took far longer than the nodes and links account for.
    slow_periods: usize,
}

/// How the work is spread over the rows.
struct Profiles {
    /// The profile of one period.
    seen: Profile,
    /// That profile blended with earlier ones.
    believed: Profile,
}

impl Monitor {
    pub fn new(nodes: Vec<Node>, work: Workload) -> Monitor {
        let (friction, steering) = Default::default();
        Monitor { nodes, work, friction, steering, has_observed: false, slow_periods: 0 }
    }

    /// Forgets by how much steps on several nodes have been slower than the model says.
    pub fn forget_friction(&mut self) {
        (self.friction, self.work.friction) = Default::default();
    }

    /// Whether the links should be measured afresh before anything is decided.
    pub fn suspects_links(&self) -> bool {
        self.slow_periods == 1
    }

    pub fn resources(&self) -> Vec<Resource> {
        self.nodes.iter().map(Node::resource).collect()
    }

    /// Learns from steps that were taken on `plan`, and gives their efficiency. The period's usage
    /// has indices into [`Self::nodes`] in place of ranks.
    pub fn observe(&mut self, plan: &Plan, period: &Period) -> f64 {
        let mut actual = self.resources();

        let Profiles { seen, believed } = self.attribute_time(plan, period, &mut actual);
        let steps = period.steps as f64;
        let exact = Workload { profile: seen, steering: 0.0, friction: 0.0, ..self.work.clone() };
        let modelled = exact.reprice(&actual, plan, Some(plan.depth));
        let friction = period.node_seconds / steps / modelled.step_seconds - 1.0;
        self.slow_periods = if plan.blocks.len() > 1 && friction > SUSPICIOUS_SLOWDOWN {
            self.slow_periods + 1
        } else {
            0
        };
        if self.suspects_links() {
            // The delay is not put down to friction until the links have been measured.
        } else if plan.blocks.len() > 1 {
            self.friction.add(friction);
            self.work.friction = self.friction.forecast().unwrap_or(0.0).max(0.0);
        } else {
            // Friction cannot be seen on one node, and what caused it may pass.
            self.work.friction *= 0.998;
        }
        self.steering.add((period.seconds - period.node_seconds) / steps);
        self.work.steering = self.steering.forecast().unwrap_or(0.0).max(0.0);
        (self.work.profile, self.has_observed) = (believed, true);
        (modelled.efficiency * modelled.step_seconds * steps / period.seconds).min(1.0)
    }

    /// Splits each node's time into its share of its processor and the work of its rows. The rates
    /// in `actual` are set to those of this period.
    fn attribute_time(
        &mut self,
        plan: &Plan,
        period: &Period,
        actual: &mut [Resource],
    ) -> Profiles {
        let mut usage = vec![None; self.nodes.len()];
        period
            .usage
            .iter()
            .filter(|each| each.computing > 0.0)
            .for_each(|each| usage[each.rank] = Some(each));
        let (mut seen, mut believed) = (Vec::new(), Vec::new());
        for (index, block) in plan.blocks.iter().enumerate() {
            let (node, before) =
                (&mut self.nodes[block.node], self.work.profile.within(&block.cells));
            let axis = self.work.demand.last_axis();
            let old_bands = bands(&block.cells, axis, BANDS);
            let mut shape: Vec<_> =
                old_bands.map(|it| self.work.profile.within_region(&it)).collect();
            // Nothing confirms an old shape, so it fades.
            shape.iter_mut().for_each(|band| *band = 0.8 * *band + 0.2 * before / BANDS as f64);
            let mut work = before;
            if let Some(usage) = usage[block.node] {
                let cpu = (usage.running / usage.computing).clamp(1e-3, 1.0);
                if usage.computing > SHORTEST_CPU_SAMPLE {
                    node.readings.cpu.add(cpu);
                }
                let actual = &mut actual[block.node];
                (actual.rate, actual.stall) = (node.speed * cpu, stall_at(cpu));
                work = usage.running * node.speed
                    / period.steps as f64
                    / self.work.inflation(&plan.blocks, index, plan.depth);
                if usage.profile.len() > 1 {
                    shape.clone_from(&usage.profile);
                }
            }
            let sum = shape.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            let scaled = |work: f64| {
                bands(&block.cells, axis, shape.len())
                    .zip(shape.iter().map(move |band| band / sum * work))
            };
            seen.extend(scaled(work));
            believed.extend(scaled(if self.has_observed { (before + work) / 2.0 } else { work }));
        }
        Profiles { seen: Profile::of_parts(&seen), believed: Profile::of_parts(&believed) }
    }

    /// Learns from sweeps that were tried and taken back. Their pauses are not those of a run.
    pub fn observe_trial(&mut self, plan: &Plan, period: &Period) {
        self.has_observed = false;
        self.work.profile = self.attribute_time(plan, period, &mut self.resources()).seen;
    }
}
