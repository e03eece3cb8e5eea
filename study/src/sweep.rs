//! Runs every member of a design, and makes a table and maps of them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use camelot_rasters::{Kind, Look, round_up};
use camelot_run::{Error, Project, Result, Run, Settings};
use camelot_runtime::files::real_path;
use serde_bytes::ByteBuf;

use crate::aggregator::{Aggregator, TableColumns};
use crate::comparison::Observations;
use crate::design::Design;
use crate::fingerprint;
use crate::maps::MapGrid;
use crate::measure::{MapRequest, Statistic};
use crate::member::Role;
use crate::outcome::Measurements;
use crate::preview::{Previewer, preview_map, preview_table};
use crate::progress::ProgressStore;
use crate::queue::MemberQueue;
use crate::statistics::MapTotals;
use crate::study::{Study, StudyEvent};
use crate::teams::teams;

const PRODUCTS: [&str; 3] = ["members.csv", "members.png", "base.toml"];

pub struct ParameterSweep {
    pub design: Design,
    /// The table that the design was read from.
    pub table: Option<PathBuf>,
    pub maps: Vec<MapRequest>,
    pub observations: Observations,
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
    pub fn check(&self, study: &Study) -> Result<Project> {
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
            project.check(&context).and_then(|_| self.observations.extend(&project))
        });
        tries.clone().find(Result::is_ok).or(tries.into_iter().next()).expect("there is a member")
    }

    /// Every file that any member reads. A missing one with `{member}` in its name is refused.
    fn inputs(&self, base: &Project) -> Result<Vec<PathBuf>> {
        let mut names: BTreeSet<PathBuf> = self.design.inputs().map(PathBuf::from).collect();
        let (first, mut numbered) = (self.design.member(1), Vec::new());
        let note = |file: &Path| {
            match first.numbered(file) {
                Some(_) => numbered.push(file.to_owned()),
                None => drop(names.insert(file.into())),
            }
            file.to_owned()
        };
        Settings { grid: None, ..base.settings.clone() }.map_paths(note, Path::to_owned);
        let mut files: BTreeSet<_> =
            names.iter().flat_map(|name| camelot_run::files_read(name)).collect();
        for member in (1..=self.design.count())
            .take_while(|_| !numbered.is_empty())
            .map(|it| self.design.member(it))
        {
            for name in numbered.iter().flat_map(|name| member.numbered(name)) {
                let own = camelot_run::files_read(&name);
                if own.first().is_none_or(|file| !file.exists()) {
                    return Err(Error::at(&name)(format!(
                        "member {} needs this file, which is not there",
                        member.number
                    )));
                }
                files.extend(own);
            }
        }
        files.extend(self.table.clone().into_iter().chain(self.observations.files()));
        Ok(files.into_iter().collect())
    }

    /// Refuses an output with `{member}` in its name that is an input of any member.
    fn check_numbered_outputs(&self, base: &Project, inputs: &[PathBuf]) -> Result {
        let first = self.design.member(1);
        let numbered: Vec<_> =
            base.settings.written().filter(|it| first.numbered(it).is_some()).collect();
        let inputs: BTreeSet<_> = inputs.iter().map(|it| real_path(it)).collect();
        for member in (1..=self.design.count())
            .take_while(|_| !numbered.is_empty())
            .map(|it| self.design.member(it))
        {
            let mut outputs = numbered.iter().flat_map(|name| member.numbered(name));
            if let Some(file) =
                outputs.find(|file| file.exists() && inputs.contains(&real_path(file)))
            {
                return Err(Error::at(&file)("it is an input of the study, and would be lost"));
            }
        }
        Ok(())
    }

    pub fn run(&self, study: &Study) -> Result<SweepSummary> {
        let inputs = self.inputs(&study.project)?;
        self.check_numbered_outputs(&study.project, &inputs)?;
        let (typical, count) = (self.check(study)?, self.design.count());
        let parameters = self.design.columns.iter().filter(|column| column.1 == Role::Parameter);
        study.warn_of_replaced_series(parameters.map(|column| &column.0));
        let mut study = study.clone();
        (study.project.model, study.project.records_time) =
            (typical.model.clone(), typical.records_time);
        let (study, mut map_grid) = (&study, MapGrid::of(typical.clone())?);
        let comparison = self.observations.read(&typical, &map_grid)?;
        std::fs::create_dir_all(&study.folder).map_err(Error::at(&study.folder))?;
        let products = PRODUCTS.map(|name| study.folder.join(name));
        let taken: Vec<_> = inputs.iter().chain(&products).map(PathBuf::as_path).collect();
        let map_files: Vec<_> = self.maps.iter().map(|map| map.file.clone()).collect();
        study.check_sidecars(&inputs, &PRODUCTS, &map_files)?;
        map_grid.check(&map_files.iter().map(PathBuf::as_path).collect::<Vec<_>>(), &taken)?;
        let design = fingerprint::of_sweep(&self.design, &self.maps, map_grid.world.size)
            + &fingerprint::of_observations(
                self.observations.footprint.as_ref(),
                &self.observations,
            );
        let store = ProgressStore::open(study, &design, &inputs, &PRODUCTS)?;
        study
            .project
            .settings
            .clone()
            .without_outputs(&study.project.model)
            .write_run_file(&products[2], &study.project.path)?;

        let mut aggregator = Aggregator::open(
            &self.design,
            (&self.maps, self.observations.headings()),
            study,
            &store,
            map_grid.cells(),
        )?;
        let (first, held) =
            (aggregator.totals.members + 1, BTreeSet::from_iter(aggregator.held.keys().copied()));
        let left = count + 1 - first - held.len();
        if left < count {
            (study.reporter)(StudyEvent::Resumed(count - left));
        }
        let (shared, maps) = (map_grid.clone(), self.maps.clone());
        let measure_run = move |run: &mut Run| {
            let grids = maps.iter().enumerate().map(|(index, map)| {
                match MapTotals::grid_of(&maps, index) == index {
                    true => map.measure.take(run, shared.extent()).map(ByteBuf::from),
                    false => Ok(ByteBuf::new()),
                }
            });
            let mut grids = grids.collect::<Result<Vec<_>>>()?;
            if !grids.is_empty() {
                grids.push(run.outside_domain()?.into());
            }
            Ok(Measurements { grids, numbers: comparison.scores(run)? })
        };
        let teams = if left > 0 { teams(study, &typical, left)? } else { Vec::new() };
        let members =
            (first..=count).filter(|it| !held.contains(it)).map(|it| self.design.member(it));
        let mut previewer = Previewer::new(study);
        let mut preview = |aggregator: &mut Aggregator, is_last| {
            previewer.offer(aggregator.totals.members, is_last, || {
                aggregator.save()?;
                aggregator.write_table(&preview_table(&study.folder))?;
                aggregator.map_totals.finish(&aggregator.totals, |index, values| {
                    let file = preview_map(&study.folder, index);
                    map_grid.write(&file, &values, Kind::F64, Look::default())
                })
            })
        };
        let ran =
            MemberQueue::new(study, teams, Arc::new(measure_run), false)?.run(members, |it| {
                aggregator.receive(it)?;
                preview(&mut aggregator, false)
            });
        aggregator.save()?;
        preview(&mut aggregator, true)?;
        let TableColumns { varied, results } = aggregator.write_table(&products[0])?;
        ran?;
        let (failed, failures) = (aggregator.totals.failed, aggregator.totals.failures.clone());
        let mut written = vec![products[0].clone()];
        let coverage = coverage(count, failed);
        if failed > 0 {
            map_grid.description = Some(coverage.clone());
        }
        if failed < count {
            aggregator.map_totals.finish(&aggregator.totals, |index, values| {
                let map = &self.maps[index];
                map_grid.write(&map.file, &values, Kind::F64, look(study, map, &values, &coverage))
            })?;
            written.extend(map_files);
        }
        previewer.finish()?;
        Ok(SweepSummary { failed, failures, varied, results, written })
    }
}

/// The members that the maps are made of. Members that fail are seldom a fair sample.
pub fn coverage(members: usize, failed: usize) -> String {
    let all = camelot_run::words::count(members, "member");
    if failed == 0 { all } else { format!("{} of {all}; {failed} failed", members - failed) }
}

fn look(
    study: &Study,
    map @ MapRequest { measure, statistic, .. }: &MapRequest,
    values: &[f64],
    coverage: &str,
) -> Look {
    let settings = &study.project.settings;
    let given = settings.range.iter().find(|range| range.0 == measure.name).map(|range| range.1);
    // Each of many small fires burns few cells, so the chances are often far below 1.
    let highest = round_up(values.iter().copied().fold(1e-6, f64::max));
    let range = match statistic {
        _ if measure.is_condition() => Some([0.0, highest]),
        Statistic::StandardDeviation => None,
        _ => given,
    };
    let (title, caption, colours) = (map.title(), coverage.into(), settings.colours);
    Look { title, caption, range, colours: colours.unwrap_or_default(), ..Look::default() }
}
