//! The file that describes a simulated grid, the work for it, and what happens to it.
//!
//! These structs are the file's stored form. Their field names are its keys, and must not change.

use std::path::Path;

use camelot_runtime::{Demand, Link, Result};
use carpet_lang::action::Autonomic;
use serde::Deserialize;
use toml::Spanned;

use super::replay::{Change, ChangeKind, SimulatedGrid};
use crate::config::rules::Rules;
use crate::config::toml_file::TomlFile;
use crate::policy::cost::Workload;
use crate::policy::cut::SLABS;
use crate::policy::monitor::{Availability, LinkReadings, Node, Readings};

const MOST_NODES: usize = 10_000;
const MOST_CHANGES: f64 = 1e6;
/// Every check is carried out, so a run that is longer would take too long to replay.
const LONGEST_RUN: f64 = 1e6;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scenario {
    size: Spanned<Vec<usize>>,
    steps: u32,
    cell_bytes: Option<Positive>,
    reach: Option<u8>,
    /// Whether each step hangs on a reduction, and whether the grid may only be cut into slabs.
    #[serde(default)]
    adaptive: bool,
    #[serde(default)]
    slabs: bool,
    efficiency: Option<Fraction>,
    minimum_efficiency: Option<Fraction>,
    deadline: Option<Positive>,
    checkpoint_seconds: Option<Positive>,
    #[serde(default)]
    seed: u64,
    site: Vec<Spanned<SiteTable>>,
    #[serde(default)]
    change: Vec<Spanned<ChangeTable>>,
    random: Option<Spanned<RandomTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SiteTable {
    name: String,
    nodes: usize,
    /// Million cell updates a second, of its slowest node and of its fastest.
    speed: [Positive; 2],
    /// Gigabytes for each node.
    memory: Option<Positive>,
    /// Milliseconds and megabytes a second: within it, and to other sites.
    inside: Option<[Positive; 2]>,
    outside: Option<[Positive; 2]>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ChangeTable {
    /// In seconds.
    at: f64,
    /// A site, or one of its nodes, as in "lab-3".
    node: String,
    cpu: Option<Fraction>,
    outside: Option<[Positive; 2]>,
    up: Option<bool>,
}

/// Changes drawn from the seed. Times are means, in seconds, for each node.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RandomTable {
    until: Positive,
    free_for: Option<Positive>,
    busy_for: Option<Positive>,
    up_for: Option<Positive>,
    down_for: Option<Positive>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Positive(f64);

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Fraction(f64);

impl TryFrom<f64> for Positive {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Positive, Self::Error> {
        (1e-9..=1e15).contains(&value).then_some(Positive(value)).ok_or("expected a number above 0")
    }
}

impl TryFrom<f64> for Fraction {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Fraction, Self::Error> {
        (1e-3..=1.0)
            .contains(&value)
            .then_some(Fraction(value))
            .ok_or("expected a number from 0.001 to 1")
    }
}

impl SimulatedGrid {
    pub fn read(path: &Path) -> Result<SimulatedGrid> {
        let file = TomlFile::read(path)?;
        let scenario: Scenario = file.parse()?;
        let size = scenario.size.get_ref();
        if !(1..=3).contains(&size.len())
            || size.iter().any(|extent| !(1..1 << 30).contains(extent))
        {
            return Err(
                file.fault(scenario.size.span().start, "`size` has one to three extents above 0")
            );
        }
        let count =
            scenario.site.iter().fold(0, |count, site| site.get_ref().nodes.saturating_add(count));
        if !(1..=MOST_NODES).contains(&count) {
            return Err(
                file.fault(0, &format!("the sites have from 1 to {MOST_NODES} nodes together"))
            );
        }
        let mut random = fastrand::Rng::with_seed(scenario.seed);
        let work = scenario.workload();
        let nodes = scenario.nodes(work.demand.cells(), &mut random);
        if f64::from(scenario.steps) / nodes.iter().map(|node| node.speed).sum::<f64>()
            > LONGEST_RUN
        {
            return Err(file.fault(
                0,
                &format!("the run would take over {LONGEST_RUN} s, which is too long to replay"),
            ));
        }
        let mut changes = Vec::new();
        for listed in &scenario.change {
            let named = |node: &Node| {
                [&node.name, &scenario.site[node.site].get_ref().name]
                    .contains(&&listed.get_ref().node)
            };
            if !nodes.iter().any(named) {
                return Err(file.fault(
                    listed.span().start,
                    &format!("no site or node is called {:?}", listed.get_ref().node),
                ));
            }
            changes.extend(
                (0..count)
                    .filter(|&node| named(&nodes[node]))
                    .flat_map(|node| listed.get_ref().changes(node)),
            );
        }
        if let Some(drawn) = &scenario.random {
            let RandomTable { until, free_for, up_for, .. } = drawn.get_ref();
            if [free_for, up_for]
                .into_iter()
                .flatten()
                .any(|mean| until.0 / mean.0 * count as f64 > MOST_CHANGES)
            {
                return Err(file.fault(
                    drawn.span().start,
                    &format!("that would be over {MOST_CHANGES} changes"),
                ));
            }
            (0..count).for_each(|node| drawn.get_ref().draw(node, &mut random, &mut changes));
        }
        changes.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let rules = Autonomic {
            efficiency: scenario.efficiency.map(|it| it.0),
            minimum_efficiency: scenario.minimum_efficiency.map(|it| it.0),
            check_every: None,
            deadline: scenario.deadline.map(|it| it.0),
        };
        Ok(SimulatedGrid {
            nodes,
            work,
            steps: scenario.steps.into(),
            rules: Rules(rules),
            changes,
            checkpoint: scenario.checkpoint_seconds.map_or(1.0, |it| it.0),
            noise: 0.02,
            seed: scenario.seed,
        })
    }
}

impl Scenario {
    fn workload(&self) -> Workload {
        let (size, bytes) = (self.size.get_ref(), self.cell_bytes.map_or(4.0, |it| it.0));
        let work = Workload::dense(Demand {
            dimension: size.len(),
            size: [0, 1, 2].map(|axis| size.get(axis).copied().unwrap_or(1)),
            wraps: [false; 3],
            reach: [self.reach.unwrap_or(1).into(); 3],
            halo_bytes: bytes,
            moved_bytes: bytes,
            memory_bytes: 2.0 * bytes,
            step_seconds: [1, 2, 4, 8, 16, 32].map(|depth| (depth, 1.0)).into(),
            in_place_seconds: None,
        });
        let steps_at_once = self.adaptive.then_some(1);
        Workload { cut: self.slabs.then_some(SLABS), steps_at_once, ..work }
    }

    fn nodes(&self, cells: f64, random: &mut fastrand::Rng) -> Vec<Node> {
        let mut nodes = Vec::new();
        for (index, site) in self.site.iter().map(Spanned::get_ref).enumerate() {
            let near = site.inside.map_or(Link { latency: 50e-6, bandwidth: 1e9 }, link);
            let (far, [slowest, fastest]) =
                (site.outside.map_or(near, link), site.speed.map(|it| it.0));
            for number in 1..=site.nodes {
                nodes.push(Node {
                    site: index,
                    machine: nodes.len(),
                    speed: (slowest + (fastest - slowest) * random.f64()) * 1e6 / cells,
                    memory: site.memory.map_or(f64::INFINITY, |it| it.0 * 1e9),
                    readings: Readings {
                        cpu: vec![1.0].into(),
                        near: LinkReadings::of(near),
                        far: LinkReadings::of(far),
                    },
                    availability: Availability::Present,
                    ..Node::named(format!("{}-{number}", site.name))
                });
            }
        }
        nodes
    }
}

fn link([milliseconds, megabytes]: [Positive; 2]) -> Link {
    Link { latency: milliseconds.0 / 1e3, bandwidth: megabytes.0 * 1e6 }
}

impl ChangeTable {
    fn changes(&self, node: usize) -> impl Iterator<Item = Change> {
        let life = self.up.map(|is_up| if is_up { ChangeKind::Up } else { ChangeKind::Down });
        let shifts = [
            self.cpu.map(|it| ChangeKind::Cpu(it.0)),
            self.outside.map(|it| ChangeKind::Link(link(it))),
            life,
        ];
        shifts.into_iter().flatten().map(move |what| Change {
            seconds: self.at.max(0.0),
            node,
            what,
        })
    }
}

impl RandomTable {
    /// A busy node has one, two or three rivals for each processor.
    fn draw(&self, node: usize, random: &mut fastrand::Rng, changes: &mut Vec<Change>) {
        for (is_load, good, bad) in
            [(true, self.free_for, self.busy_for), (false, self.up_for, self.down_for)]
        {
            let Some(good) = good else { continue };
            let mut seconds = 0.0;
            for (is_good, mean) in [(true, good), (false, bad.unwrap_or(good))].into_iter().cycle()
            {
                seconds -= mean.0 * (1.0 - random.f64()).ln();
                let what = match (is_load, is_good) {
                    _ if seconds > self.until.0 => break,
                    (true, true) => ChangeKind::Cpu(1.0 / f64::from(random.u8(2..=4))),
                    (true, false) => ChangeKind::Cpu(1.0),
                    (false, true) => ChangeKind::Down,
                    (false, false) => ChangeKind::Up,
                };
                changes.push(Change { seconds, node, what });
            }
        }
    }
}
