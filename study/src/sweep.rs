//! Runs every member of a design, and makes a table and maps of them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use camelot_rasters::{Kind, Look, file_and_part};
use camelot_run::{Error, Result, Run};
use serde_bytes::ByteBuf;

use crate::aggregator::{Aggregator, TableColumns};
use crate::design::Design;
use crate::fingerprint;
use crate::maps::MapGrid;
use crate::measure::MapRequest;
use crate::outcome::{Measurements, Totals};
use crate::progress::ProgressStore;
use crate::queue::MemberQueue;
use crate::study::{Study, StudyEvent};
use crate::teams::teams;

const PRODUCTS: [&str; 3] = ["members.csv", "members.png", "base.toml"];

pub struct ParameterSweep {
    pub design: Design,
    /// The table that the design was read from.
    pub table: Option<PathBuf>,
    /// Probabilities where they have a condition, and otherwise means.
    pub maps: Vec<MapRequest>,
}

pub struct SweepSummary {
    pub failed: usize,
    /// The first few of those, each with its cause.
    pub failures: Vec<(usize, String)>,
    /// The table's columns with varied parameters, and those with results.
    pub varied: Vec<usize>,
    pub results: Vec<usize>,
    pub written: Vec<PathBuf>,
}

impl ParameterSweep {
    /// Refuses what is wrong with every member, and gives the first whose inputs can be opened.
    pub fn check(&self, study: &Study) -> Result<camelot_run::Project> {
        let base = &study.project;
        self.maps.iter().try_for_each(|map| map.measure.check(&base.model).map(drop))?;
        let context = camelot_run::Context { needs_end: true, ..Default::default() };
        let (count, rows) = (self.design.count(), self.design.inputs().count().max(1));
        let tries = (1..=count).step_by((count / rows).max(1)).map(|number| {
            let mut project = self.design.member(number).project(base);
            let somewhere = |file: &Path| {
                std::env::temp_dir()
                    .join(format!("camelot-{}", file.file_name().unwrap_or_default().display()))
            };
            project.settings.map_paths(Path::to_owned, somewhere);
            project.check(&context).map(|()| project)
        });
        tries.clone().find(Result::is_ok).or(tries.into_iter().next()).expect("there is a member")
    }

    pub fn run(&self, study: &Study) -> Result<SweepSummary> {
        let (typical, count) = (self.check(study)?, self.design.count());
        let mut map_grid = MapGrid::of(typical.clone())?;
        let files =
            self.design.inputs().map(|it| file_and_part(it.as_ref()).0).chain(self.table.clone());
        let inputs: BTreeSet<_> = files.chain(study.project.inputs()).collect();
        let (inputs, maps) = (Vec::from_iter(inputs), self.maps.iter());
        let measures: Vec<_> = maps.clone().map(|map| map.measure.clone()).collect();
        std::fs::create_dir_all(&study.folder).map_err(Error::at(&study.folder))?;
        let products = PRODUCTS.map(|name| study.folder.join(name));
        let taken: Vec<_> = inputs.iter().chain(&products).map(PathBuf::as_path).collect();
        let map_files: Vec<_> = maps.map(|map| map.file.clone()).collect();
        study.check_sidecars(&inputs, &PRODUCTS, &map_files)?;
        map_grid.check(&map_files.iter().map(PathBuf::as_path).collect::<Vec<_>>(), &taken)?;
        let store = ProgressStore::open(
            study,
            &fingerprint::of_sweep(&self.design, &measures, map_grid.size),
            &inputs,
            &PRODUCTS,
        )?;
        study
            .project
            .settings
            .clone()
            .without_outputs()
            .write_run_file(&products[2], &study.project.path)?;

        let mut aggregator =
            Aggregator::open(&self.design, &self.maps, study, &store, map_grid.cells())?;
        let (first, held) =
            (aggregator.totals.members + 1, BTreeSet::from_iter(aggregator.held.keys().copied()));
        let left = count + 1 - first - held.len();
        if left < count {
            (study.reporter)(StudyEvent::Resumed(count - left));
        }
        let shared = map_grid.clone();
        let measure_run = move |run: &mut Run| {
            let grids = measures.iter().map(|it| it.take(run, shared.extent()).map(ByteBuf::from));
            let mut grids = grids.collect::<Result<Vec<_>>>()?;
            if !grids.is_empty() {
                grids.push(run.outside_domain()?.into());
            }
            Ok(Measurements { grids, ..Measurements::default() })
        };
        let teams = if left > 0 { teams(study, &typical, left)? } else { Vec::new() };
        let members =
            (first..=count).filter(|it| !held.contains(it)).map(|it| self.design.member(it));
        let ran = MemberQueue::new(study, teams, Arc::new(measure_run), false)?
            .run(members, |it| aggregator.receive(it));
        aggregator.save()?;
        let TableColumns { varied, results } = aggregator.write_table(&products[0])?;
        ran?;
        let Totals { failed, failures, counts, sums, .. } = aggregator.totals;
        let mut written = vec![products[0].clone()];
        let coverage = coverage(count, failed);
        if failed > 0 {
            map_grid.description = Some(coverage.clone());
        }
        let maps = if failed < count { &self.maps[..] } else { &[] };
        for (map, sums) in maps.iter().zip(sums) {
            let means: Vec<_> =
                sums.iter().zip(&counts).map(|(sum, &n)| sum / f64::from(n)).collect();
            map_grid.write(&map.file, &means, Kind::F64, look(study, map, &coverage))?;
            written.push(map.file.clone());
        }
        Ok(SweepSummary { failed, failures, varied, results, written })
    }
}

/// The members that the maps are made of. Members that fail are seldom a fair sample.
pub fn coverage(members: usize, failed: usize) -> String {
    let all = camelot_run::words::count(members, "member");
    if failed == 0 { all } else { format!("{} of {all}; {failed} failed", members - failed) }
}

fn look(study: &Study, MapRequest { measure, .. }: &MapRequest, coverage: &str) -> Look {
    let settings = &study.project.settings;
    let given = settings.range.iter().find(|range| range.0 == measure.name).map(|range| range.1);
    let (title, range) = match measure.is_condition() {
        true => (format!("probability of {measure}"), Some([0.0, 1.0])),
        false => (format!("mean {measure}"), given),
    };
    let (caption, colours) = (coverage.into(), settings.colours);
    Look { title, caption, range, colours: colours.unwrap_or_default(), ..Look::default() }
}
