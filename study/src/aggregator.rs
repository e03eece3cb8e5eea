//! Adds the members of a sweep up in the order of their numbers, whatever order they end in.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use camelot_run::words::{as_text, exact};
use camelot_run::{Error, Result};

use crate::design::Design;
use crate::measure::MapRequest;
use crate::member::Role;
use crate::outcome::{Outcome, Totals};
use crate::progress::ProgressStore;
use crate::statistics::{Contribution, MapTotals};
use crate::study::{Study, StudyEvent};

/// Progress is saved no more often than this.
const BETWEEN_SAVES: Duration = Duration::from_secs(1);
/// The time between two saves is also at least so many times what the last one took.
const WORK_PER_SAVE: u32 = 100;
/// Beyond this, outcomes that wait for an earlier one do so on the disk.
const MOST_HELD_BYTES: usize = 32 << 20;

/// Which columns of the table hold varied parameters, and which hold results.
pub struct TableColumns {
    pub varied: Vec<usize>,
    pub results: Vec<usize>,
}

pub struct Aggregator<'a> {
    design: &'a Design,
    maps: &'a [MapRequest],
    /// The headings of the scores.
    scores: Vec<String>,
    study: &'a Study,
    store: &'a ProgressStore,
    pub totals: Totals,
    pub map_totals: MapTotals<'a>,
    rows: BufWriter<File>,
    /// Outcomes whose turn has not come; `None` where they are in the progress store.
    pub held: BTreeMap<usize, Option<Outcome>>,
    /// The stored outcomes that are needless once the totals are saved.
    spent: Vec<usize>,
    next_save: Instant,
    is_saved: bool,
}

impl<'a> Aggregator<'a> {
    pub fn open(
        design: &'a Design,
        (maps, scores): (&'a [MapRequest], Vec<String>),
        study: &'a Study,
        store: &'a ProgressStore,
        cells: usize,
    ) -> Result<Aggregator<'a>> {
        let path = store.path("rows");
        let rows = File::options().create(true).write(true).truncate(false).open(&path);
        let mut rows = rows.map_err(Error::at(&path))?;
        let length = rows.metadata().map_err(Error::at(&path))?.len();
        let cells = if maps.is_empty() { 0 } else { cells };
        let mut map_totals =
            MapTotals::open(maps, design.is_weighted(), store, [cells, design.count()])?;
        let totals = match store.totals().filter(|totals| totals.row_bytes <= length) {
            Some(kept) if map_totals.cut_back_to(&kept)? => kept,
            _ => Totals {
                counts: vec![0; cells],
                sums: map_totals.empty_sums(cells),
                ..Totals::default()
            },
        };
        map_totals.cut_back_to(&totals)?;
        rows.set_len(totals.row_bytes)
            .and_then(|()| rows.seek(SeekFrom::End(0)))
            .map_err(Error::at(&path))?;
        let names = std::fs::read_dir(store.path(""))?.flatten();
        let numbers = names.filter_map(|entry| entry.file_name().to_str()?.parse::<usize>().ok());
        let (spent, later): (Vec<_>, Vec<_>) =
            numbers.partition(|&number| number <= totals.members);
        let sound = later.into_iter().filter(|number| store.outcome(*number).is_some());
        let (held, next_save) =
            (sound.map(|it| (it, None)).collect(), Instant::now() + BETWEEN_SAVES);
        let rows = BufWriter::new(rows);
        let mut aggregator = Aggregator {
            design,
            maps,
            scores,
            study,
            store,
            totals,
            map_totals,
            rows,
            held,
            spent,
            next_save,
            is_saved: false,
        };
        aggregator.receive(None)?;
        Ok(aggregator)
    }

    pub fn receive(&mut self, finished: Option<(usize, Outcome)>) -> Result {
        let mut bytes = 0;
        if let Some((member, outcome)) = finished {
            if let Some(cause) = &outcome.error {
                (self.study.reporter)(StudyEvent::Failed { member, cause });
            }
            bytes = 200 + outcome.measurements.grids.iter().map(|grid| grid.len()).sum::<usize>();
            self.held.insert(member, Some(outcome));
            self.is_saved = false;
        }
        while let Some(next) = self.held.remove(&(self.totals.members + 1)) {
            let number = self.totals.members + 1;
            if next.is_none() {
                self.spent.push(number);
            }
            let outcome = next.or_else(|| self.store.outcome(number));
            self.add(outcome.ok_or_else(|| Error::at(&self.store.path(number))("it has gone"))?)?;
        }
        (self.study.reporter)(StudyEvent::Done(self.totals.members + self.held.len()));
        if self.held.values().rev().take_while(|it| it.is_some()).count() * bytes > MOST_HELD_BYTES
        {
            self.put_held()?;
        }
        if Instant::now() >= self.next_save { self.save() } else { Ok(()) }
    }

    fn add(&mut self, outcome: Outcome) -> Result {
        let (totals, maps) = (&mut self.totals, self.maps);
        totals.members += 1;
        let member = self.design.member(totals.members);
        let status = if outcome.error.is_none() { "ok" } else { "failed" };
        let mut row = vec![member.number.to_string(), member.seed.to_string(), status.into()];
        row.extend([outcome.stopped_by, outcome.steps.to_string()]);
        row.extend(
            member.values.iter().filter(|it| it.role != Role::Seed).map(|it| as_text(&it.value)),
        );
        let records =
            (0..self.study.project.model.series.len()).map(|it| *outcome.records.get(it)?);
        row.extend(records.map(|last| last.map(exact).unwrap_or_default()));
        let grids = &outcome.measurements.grids;
        let outside = grids.get(maps.len()).map_or(&[][..], |mask| mask);
        for index in (0..maps.len()).filter(|&index| maps[index].measure.is_condition()) {
            let flags = grids.get(MapTotals::grid_of(maps, index));
            let cells =
                flags.map(|flags| flags.iter().map(|&flag| usize::from(flag)).sum::<usize>());
            row.push(cells.map(|cells| cells.to_string()).unwrap_or_default());
        }
        let scores = (0..self.scores.len()).map(|index| outcome.measurements.numbers.get(index));
        row.extend(scores.map(|score| score.copied().map(exact).unwrap_or_default()));
        row.push(outcome.error.as_deref().map(as_text).unwrap_or_default());
        match outcome.error {
            Some(cause) => {
                totals.failed += 1;
                if totals.failed <= 5 {
                    totals.failures.push((member.number, cause));
                }
            }
            None => self
                .map_totals
                .add(totals, Contribution { weight: member.weight(), grids, outside })?,
        }
        let line = csv_line(&row);
        totals.row_bytes += line.len() as u64;
        self.rows.write_all(&line).map_err(Error::at(&self.store.path("rows")))
    }

    fn put_held(&mut self) -> Result {
        let mut held = self.held.iter_mut().filter_map(|(number, it)| Some((number, it.take()?)));
        held.try_for_each(|(number, outcome)| self.store.put_outcome(*number, &outcome))
    }

    pub fn save(&mut self) -> Result {
        let start = Instant::now();
        if !std::mem::replace(&mut self.is_saved, true) {
            let synced = self.rows.flush().and_then(|()| self.rows.get_ref().sync_data());
            synced.map_err(Error::at(&self.store.path("rows")))?;
            self.map_totals.sync()?;
            self.store.put_totals(&self.totals)?;
            self.put_held()?;
            self.spent.drain(..).for_each(|it| drop(std::fs::remove_file(self.store.path(it))));
            self.next_save = Instant::now() + BETWEEN_SAVES.max(start.elapsed() * WORK_PER_SAVE);
        }
        Ok(())
    }

    /// Writes the table of all members so far.
    pub fn write_table(&self, path: &Path) -> Result<TableColumns> {
        let mut headings =
            ["member", "seed", "status", "stopped_by", "steps"].map(String::from).to_vec();
        let mut varied = Vec::new();
        for (name, role) in self.design.columns.iter().filter(|it| it.1 != Role::Seed) {
            if *role == Role::Parameter {
                varied.push(headings.len());
            }
            headings.push(as_text(name));
        }
        let conditions = self.maps.iter().filter(|map| map.measure.is_condition());
        let (first, series) = (headings.len(), self.study.project.model.series.iter().cloned());
        for name in series
            .chain(conditions.map(|map| format!("cells {}", map.measure)))
            .chain(self.scores.clone())
        {
            let is_taken = headings.contains(&name) || name == "error";
            headings.push(if is_taken { format!("last {name}") } else { as_text(&name) });
        }
        let results = (first..headings.len()).collect();
        headings.push("error".into());
        camelot_rasters::write_file(path, |file| {
            file.write_all(&csv_line(&headings))?;
            std::io::copy(&mut File::open(self.store.path("rows"))?, file).map(drop)
        })?;
        Ok(TableColumns { varied, results })
    }
}

pub(crate) fn csv_line(cells: &[String]) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    writer.write_record(cells).expect("memory takes it");
    writer.into_inner().expect("memory takes it")
}
