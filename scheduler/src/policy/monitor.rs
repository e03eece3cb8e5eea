//! What is known of each node, and what a period of steps adds to that.

use camelot_runtime::{Link, LoadSample, Period};
use serde::{Deserialize, Serialize};

use super::cost::{Plan, Resource, Workload};
use super::forecast::Forecaster;
use super::profile::Profile;

/// What is assumed of a link that has not been measured.
const USUAL_LINK: Link = Link { latency: 200e-6, bandwidth: 100e6 };
/// Less computing than this says nothing of a node's share of its processor.
const TELLING: f64 = 0.015;
/// By this part, a period may take longer than the model says before a link is suspected.
const PUZZLING: f64 = 1.0;
/// The bands in which a slab's old profile is kept when the node reports none.
const BANDS: usize = 8;
/// A polite node is left when its share of its processors falls under the first, and taken again
/// from the second.
pub const OWNER_AT: [f64; 2] = [0.7, 0.85];

/// The series that are measured of a node. They are kept between runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Readings {
    /// The part of the time for which its threads get their processors.
    pub cpu: Forecaster,
    pub near: LinkReadings,
    pub far: LinkReadings,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LinkReadings {
    pub latency: Forecaster,
    pub bandwidth: Forecaster,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub site: usize,
    pub machine: usize,
    /// The work that it does in a second with its processors to itself.
    pub speed: f64,
    /// The bytes that its machine has available, and the most that the user lets it take.
    pub memory: f64,
    pub allowance: f64,
    pub readings: Readings,
    /// Whether it is to be left alone while others use its processors.
    pub is_polite: bool,
    pub standing: Standing,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// It is running, with or without rows.
    Present,
    /// It could be started, along with all the others afresh.
    Waiting,
    /// Why it may have no rows, as in "it has left the grid file".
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
            latency: self.latency.forecast().unwrap_or(USUAL_LINK.latency),
            bandwidth: self.bandwidth.forecast().unwrap_or(USUAL_LINK.bandwidth),
        }
    }
}

impl Node {
    /// One of which nothing is known yet.
    pub fn named(name: String) -> Node {
        Node {
            name,
            site: 0,
            machine: 0,
            speed: 1.0,
            memory: f64::INFINITY,
            allowance: f64::INFINITY,
            readings: Readings::default(),
            is_polite: false,
            standing: Standing::Waiting,
        }
    }

    pub fn cpu(&self) -> f64 {
        self.readings.cpu.forecast().unwrap_or(1.0).clamp(1e-3, 1.0)
    }

    /// Whether it is polite, and too busy to be given new work.
    pub fn is_wanted_by_owner(&self) -> bool {
        self.is_polite && self.cpu() < OWNER_AT[1]
    }

    pub fn resource(&self) -> Resource {
        Resource {
            site: self.site,
            machine: self.machine,
            rate: self.speed * self.cpu(),
            memory: self.memory.min(self.allowance),
            near: self.readings.near.forecast(),
            far: self.readings.far.forecast(),
        }
    }

    /// `held` is what the run itself has of its machine's memory.
    pub fn sense(&mut self, vitals: LoadSample, held: f64) {
        self.readings.cpu.add(vitals.cpu);
        self.memory = vitals.memory + held;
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
    puzzles: usize,
}

impl Monitor {
    pub fn new(nodes: Vec<Node>, work: Workload) -> Monitor {
        let (friction, steering) = Default::default();
        Monitor { nodes, work, friction, steering, has_observed: false, puzzles: 0 }
    }

    /// Whether the links should be measured afresh before anything is decided.
    pub fn suspects_links(&self) -> bool {
        self.puzzles == 1
    }

    pub fn resources(&self) -> Vec<Resource> {
        self.nodes.iter().map(Node::resource).collect()
    }

    /// Learns from steps that were taken on `plan`, and gives their efficiency. The ranks of their
    /// usage are the places of the nodes here.
    pub fn observe(&mut self, plan: &Plan, period: &Period) -> f64 {
        let mut as_it_was = self.resources();
        let (seen, believed) = self.weigh(plan, period, &mut as_it_was);
        let steps = period.steps as f64;
        let exact = Workload { profile: seen, steering: 0.0, friction: 0.0, ..self.work.clone() };
        let modelled = exact.price(&as_it_was, plan.slabs.clone(), Some(plan.depth));
        let friction = period.node_seconds / steps / modelled.step_seconds - 1.0;
        self.puzzles =
            if plan.slabs.len() > 1 && friction > PUZZLING { self.puzzles + 1 } else { 0 };
        if self.suspects_links() {
            // It is not put down to friction until they have been measured.
        } else if plan.slabs.len() > 1 {
            self.friction.add(friction);
            self.work.friction = self.friction.forecast().unwrap_or(0.0).max(0.0);
        } else {
            // It cannot be seen on one node, and what caused it may pass.
            self.work.friction *= 0.998;
        }
        self.steering.add((period.seconds - period.node_seconds) / steps);
        self.work.steering = self.steering.forecast().unwrap_or(0.0).max(0.0);
        (self.work.profile, self.has_observed) = (believed, true);
        (modelled.efficiency * modelled.step_seconds * steps / period.seconds).min(1.0)
    }

    /// Parts each node's time into its share of its processor and the work of its rows. Gives the
    /// profile as it was in this period, and as it is now believed to be.
    pub fn weigh(
        &mut self,
        plan: &Plan,
        period: &Period,
        as_it_was: &mut [Resource],
    ) -> (Profile, Profile) {
        let mut usage = vec![None; self.nodes.len()];
        period
            .usage
            .iter()
            .filter(|each| each.computing > 0.0)
            .for_each(|each| usage[each.rank] = Some(each));
        let (mut seen, mut believed) = (Vec::new(), Vec::new());
        for (index, slab) in plan.slabs.iter().enumerate() {
            let (node, before) = (&mut self.nodes[slab.node], self.work.profile.within(&slab.rows));
            let mut shape = self.work.profile.bands(&slab.rows, BANDS);
            // Nothing confirms an old shape, so it fades.
            shape.iter_mut().for_each(|band| *band = 0.8 * *band + 0.2 * before / BANDS as f64);
            let mut work = before;
            if let Some(usage) = usage[slab.node] {
                let cpu = (usage.running / usage.computing).clamp(1e-3, 1.0);
                if usage.computing > TELLING {
                    node.readings.cpu.add(cpu);
                }
                as_it_was[slab.node].rate = node.speed * cpu;
                work = usage.running * node.speed
                    / period.steps as f64
                    / self.work.inflation(&plan.slabs, index, plan.depth);
                if usage.profile.len() > 1 {
                    shape.clone_from(&usage.profile);
                }
            }
            let sum = shape.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            let scaled = |work: f64| {
                (slab.rows.clone(), shape.iter().map(|band| band / sum * work).collect())
            };
            seen.push(scaled(work));
            believed.push(scaled(if self.has_observed { (before + work) / 2.0 } else { work }));
        }
        (Profile::of_bands(seen), Profile::of_bands(believed))
    }

    /// Learns from sweeps that were tried and taken back. Their pauses are not those of a run.
    pub fn observe_trial(&mut self, plan: &Plan, period: &Period) {
        self.has_observed = false;
        self.work.profile = self.weigh(plan, period, &mut self.resources()).0;
    }
}
