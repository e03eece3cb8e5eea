//! A run's parameters, series, records and text.

use std::path::{Path, PathBuf};

use carpet_lang::Bits;
use carpet_lang::ir::Model;

use super::Simulation;
use crate::error::{Error, Result, refuse};
use crate::names::parameter;
use crate::steering::{FileJournal, Record, Timetable};
use crate::tables::{Clock, Series};

impl Simulation {
    /// The steps done.
    pub fn step(&self) -> i32 {
        self.steering.step()
    }

    /// Whether `init` and `setup` have run.
    pub fn has_started(&self) -> bool {
        self.steering.has_started()
    }

    /// Whether the model has ended the run with `cpt_abort`.
    pub fn is_aborted(&self) -> bool {
        self.steering.is_aborted
    }

    /// The points of each of the model's series.
    pub fn records(&self) -> &[Record] {
        &self.steering.records
    }

    /// What `steer_colrange` last said of a substate.
    pub fn colour_range(&self, substate: usize) -> Option<[f64; 2]> {
        self.steering.colour_ranges[substate]
    }

    /// The files that `cpt_save` has asked for since the last call.
    pub fn take_requested_saves(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.steering.requested_saves)
    }

    /// From now on the model prints nothing and touches no file.
    pub fn mute(&mut self) {
        self.steering.is_muted = true;
    }

    /// Takes the place of standard output.
    pub fn print_to(&mut self, sink: Box<dyn std::io::Write + Send>) {
        self.steering.text.print_to(sink);
    }

    /// Appends what the model prints to this file in the output folder, which is then cut back
    /// like the model's own.
    pub fn print_to_file(&mut self, name: &Path) -> Result<()> {
        self.steering.text.print_to_file(name).map_err(Error::Refused)
    }

    /// From now on, notes there each file that the model is about to append to for the first time.
    /// Files that the same run has noted before are cut back when the model opens them again.
    pub fn keep_file_journal(&mut self, journal: FileJournal) {
        self.steering.text.files.keep_journal(journal);
    }

    /// Puts the files that the model prints to back as they were at its checkpoint, or without one
    /// as they were before the run.
    pub fn reopen_files(&mut self) -> Result<()> {
        for name in self.steering.reopen_files()? {
            let text = "lacks what the model printed before the checkpoint";
            self.nodes.coordinator.note(format!("{} {text}", name.display()), false);
        }
        Ok(())
    }

    /// Puts what the model has written on the disk.
    pub fn sync_files(&mut self) -> Result<()> {
        self.steering.text.sync()
    }

    /// Files of the run's own, which the model's `fopen` must leave alone.
    pub fn protect(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        self.steering.text.files.protect(files);
    }

    /// The parameters and steering variables, by slot.
    pub fn values(&self) -> &[Bits] {
        self.steering.values()
    }

    /// Sets `p`, all of the array `rate`, or `rate[2]`, from numbers as the user wrote them.
    pub fn set(&mut self, name: &str, numbers: &[impl AsRef<str>]) -> Result<()> {
        let (ty, slots) = parameter(self.model(), name)?;
        if numbers.len() != slots.len() {
            return refuse(format!(
                "`{name}` takes {} value(s), not {}",
                slots.len(),
                numbers.len()
            ));
        }
        let mut values = self.values().to_vec();
        for (slot, number) in slots.zip(numbers) {
            values[slot] =
                ty.parse(number.as_ref()).or_else(|cause| refuse(format!("`{name}`: {cause}")))?;
        }
        self.steering.set_values(values.into());
        Ok(())
    }

    /// The parameters whose tables could not go on driving them under another model.
    pub fn series_unfit_for(&self, model: &Model) -> Vec<String> {
        let unfit = self.steering.series.iter().filter(|series| !series.fits(self.model(), model));
        unfit.map(|series| series.parameter().into()).collect()
    }

    /// Whether a table sets any of `p`, `rate` or `rate[2]`.
    pub fn is_driven(&self, name: &str) -> bool {
        let slots = parameter(self.model(), name).map_or(0..0, |found| found.1);
        self.steering.series.iter().any(|series| slots.contains(&series.slot))
    }

    /// No table sets it any longer.
    pub fn stop_driving(&mut self, name: &str) -> Result<()> {
        let slots = parameter(self.model(), name)?.1;
        self.steering.series.retain(|series| !slots.contains(&series.slot));
        Ok(())
    }

    /// Has a table set a parameter before each step.
    pub fn drive(&mut self, series: Series) -> Result<()> {
        if self.steering.series.iter().any(|other| other.slot == series.slot) {
            return refuse("two series would drive one parameter");
        }
        self.steering.series.push(series);
        Ok(())
    }

    /// Tells steering how time is counted. `intervals` are those of frames and of gauges, and
    /// `times` are all others that `NextTime` is to know, apart from the rows of series. A new
    /// model, a return to a snapshot and a change of the series each call for this again.
    pub fn set_timetable(
        &mut self,
        clock: Clock,
        intervals: [Option<f64>; 2],
        mut times: Vec<f64>,
    ) {
        times.extend(self.steering.series.iter().flat_map(|series| series.times_on(&clock)));
        if !self.model().reads_next_time {
            times.clear();
        }
        self.steering.timetable = Timetable::new(clock, intervals, times);
    }
}
