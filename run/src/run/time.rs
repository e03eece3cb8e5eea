//! Keeps a run in step with its clock.

use std::path::Path;

use camelot_rasters::table::show_date;
use camelot_runtime::files::{Calendar, Clock, Layer, TimeStamp};

use super::{Run, series};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::interventions::Action;
use crate::timeline::{Stack, Timeline};
use crate::values::reading;
use crate::words::count;

/// A frame's time is given as the one that it was meant for, if it is within this part of that.
const NEAR: f64 = 1e-6;

impl Run {
    /// What the clock reads. Without a clock, that is the steps done.
    pub fn time(&self) -> f64 {
        self.timeline.calendar.clock.time(self.step(), self.simulation.values())
    }

    /// Steps until the clock has reached a time or a date, such as `3600` or `2024-03-01 12:00`,
    /// or the model aborts. Unlike `--until`, it changes no `NextTime`.
    pub fn run_until(&mut self, time: &str) -> Result {
        let time = self.reading(time)?;
        self.start()?;
        while self.advance_until(time)? {}
        Ok(())
    }

    /// The clock's reading for a time or a date.
    pub fn reading(&self, time: &str) -> Result<f64> {
        reading(time, self.calendar(), "the time to run to")
    }

    /// As [`Self::advance`], towards a reading of the clock. It says whether steps are left before that.
    pub fn advance_until(&mut self, time: f64) -> Result<bool> {
        let is_due =
            |run: &Run| !run.calendar().clock.has_reached(run.time(), time) && !run.is_aborted();
        if is_due(self) {
            self.advance_towards(i32::MAX, self.calendar().clock.threshold(time))?;
        }
        Ok(is_due(self))
    }

    /// Has checkpoints name `copy` in place of an input that will not outlast the run.
    pub fn name_copy(&mut self, input: &Path, copy: &Path) -> Result {
        let Timeline { stacks, file_stamps, .. } = &mut self.timeline;
        for stack in stacks.iter_mut().filter(|stack| Path::new(&stack.source) == input) {
            file_stamps.remove(input);
            file_stamps.add(copy, Some(&stack.series.layer.name))?;
            stack.source = copy.display().to_string();
        }
        if self.settings.like.as_deref() == Some(input) {
            self.settings.like = Some(copy.into());
        }
        Ok(())
    }

    /// The clock, and the date at which it reads 0.
    pub fn calendar(&self) -> &Calendar {
        &self.timeline.calendar
    }

    /// The reading at which the settings end the run, if they give one.
    pub fn until(&self) -> Option<f64> {
        self.timeline.until
    }

    /// Whether the clock has reached [`Self::until`].
    pub fn is_at_end_time(&self) -> bool {
        self.until().is_some_and(|end| self.calendar().clock.has_reached(self.time(), end))
    }

    /// The times and values of what has been recorded under this name. The clock must count steps
    /// or have a unit, unless the run has gauges.
    pub fn timed_record(&self, name: &str) -> Result<Vec<(f64, f64)>> {
        let points = &self.records()[series(self.model(), name)?];
        let Some(times) = self.model().time_series().map(|index| self.records()[index].points())
        else {
            return match self.calendar().clock.counts_steps() {
                true => {
                    Ok(points.iter().map(|(step, value)| (f64::from(step + 1), value)).collect())
                }
                false => Err(Error::Usage(format!(
                    "no times are recorded, {}",
                    self.calendar().lacks_unit()
                ))),
            };
        };
        // `setup` records at step 0 too.
        let has_setup = points.iter().nth(1).is_some_and(|second| second.0 == 0);
        let timed = points.iter().enumerate().filter_map(|(index, (step, value))| {
            let place = if index == 0 && has_setup {
                0
            } else {
                times.partition_point(|it| it.0 <= step).checked_sub(1)?
            };
            Some((times.get(place)?.1, value))
        });
        Ok(timed.collect())
    }

    /// The present step and time, for the names and the captions of frames.
    pub fn time_stamp(&self) -> TimeStamp {
        let now = self.time();
        let frame = self.config.outputs.every.map(|every| (now / every).round() * every);
        let meant = self
            .until()
            .into_iter()
            .chain(frame)
            .find(|time| (time - now).abs() <= NEAR * now.abs());
        TimeStamp {
            step: self.step(),
            time: meant.unwrap_or(now),
            calendar: self.calendar().clone(),
        }
    }

    /// Looks the clock up in the present model, and tells steering what is to come.
    pub(crate) fn set_timetable(&mut self) -> Result {
        let clock = Clock::new(
            self.model(),
            Some(&self.calendar().clock.setting().unwrap_or("step".into())),
        )?;
        self.timeline.calendar.clock = clock.clone();
        let intervals = [self.config.outputs.every, self.config.gauges.every];
        self.simulation.set_timetable(clock, intervals, self.timeline.times());
        Ok(())
    }

    /// Refuses an end or an intervention among these settings that is earlier than `limit`.
    pub(crate) fn refuse_times_before(&self, limit: f64, given: &Settings) -> Result {
        let ends = given.until.iter().map(|time| ("--until".to_owned(), time));
        for (flag, time) in ends.chain(
            given.at_times.iter().map(|it| (format!("--at '{:.60}'", it.to_string()), &it.time)),
        ) {
            let calendar = self.calendar();
            if reading(time, calendar, &flag)? < calendar.clock.threshold(limit) {
                let now = calendar.show(self.time());
                return Err(Error::Fault(format!(
                    "`{flag}`: the run is at {now}, which is past {time}"
                )));
            }
        }
        Ok(())
    }

    /// The cells have come from a checkpoint, with the frames that were due by then. A substate
    /// whose series is not kept starts afresh.
    pub(crate) fn assume_frames(&mut self, is_kept: impl Fn(&str) -> bool) -> Result {
        let (now, clock) = (self.time(), &self.timeline.calendar.clock);
        for stack in &mut self.timeline.stacks {
            match is_kept(&stack.series.layer.name) {
                true => stack.current = stack.frame_at(clock, now),
                false => stack.series.clear(&mut self.simulation)?,
            }
        }
        Ok(())
    }

    pub(crate) fn write_due_frames(&mut self) -> Result {
        let (now, mut warnings, mut has_written) = (self.time(), Vec::new(), false);
        let Run { timeline, simulation, config, .. } = self;
        for stack in &mut timeline.stacks {
            let due = stack.frame_at(&timeline.calendar.clock, now);
            let Some(frame) = due.filter(|_| due != stack.current) else { continue };
            let name = stack.series.layer.name.clone();
            let gaps = stack.series.write(simulation, frame);
            // A change while the frame was being read shows only afterwards.
            timeline.file_stamps.check(stack.series.file_of(frame))?;
            let gaps = gaps?;
            if gaps > 0
                && stack.with_gaps == 0
                && config.inputs.nodata.iter().all(|it| it.0 != name)
            {
                warnings.push(format!(
                    "{}: frame {} has no value in {}, where `{name}` is 0. `--nodata {name}=VALUE` says what such cells are",
                    stack.source,
                    frame + 1,
                    count(gaps, "cell")
                ));
            }
            let passed_over =
                stack.current.replace(frame).map_or(0, |last| frame.saturating_sub(last + 1));
            if passed_over > 0 && stack.passed_over == 0 {
                let cure = "Take shorter steps, or let them end at `NextTime`";
                warnings.push(format!(
                    "{}: a step has passed over frame {frame}. {cure}",
                    stack.source
                ));
            }
            stack.with_gaps += usize::from(gaps > 0);
            stack.passed_over += passed_over;
            has_written = true;
        }
        warnings.into_iter().for_each(|text| self.warn(text));
        if has_written && self.simulation.has_started() {
            self.simulation.refresh_regions()?;
        }
        Ok(())
    }

    /// The next timed intervention, if its time has come.
    pub(crate) fn due_timed_intervention(&self) -> Option<&Action> {
        let time = *self.timeline.interventions.get(self.timeline.made)?;
        let is_due = self.calendar().clock.has_reached(self.time(), time);
        is_due.then(|| &self.settings.at_times[self.timeline.made].action)
    }

    /// Warns once of a series that has not begun, has gaps, or ends before the run does.
    pub(crate) fn warn_of_spans(&mut self) {
        let (now, calendar) = (self.time(), self.calendar().clone());
        let reached = calendar.clock.threshold(self.timeline.end(self.config.steps).unwrap_or(now));
        let mut warnings = Vec::new();
        for span in &mut self.timeline.spans {
            if let Some(start) =
                span.start.take().filter(|&start| !calendar.clock.has_reached(now, start))
            {
                let [start, now] = [start, now].map(|time| calendar.show(time));
                warnings.push(format!(
                    "the record of {} begins at {start}, after the run does at {now}",
                    span.label
                ));
            }
            span.gaps.retain(|gap| gap[1] > now);
            if let Some(&gap) = span.gaps.first().filter(|gap| gap[0] < reached) {
                let ([from, to], name) = (gap.map(|time| calendar.show(time)), &span.name);
                let gaps = count(std::mem::take(&mut span.gaps).len(), "gap");
                warnings.push(format!(
        "the record of {} has {gaps}, the first from {from} to {to}, which the values before \
         it fill. `--hold {name}` says that this is meant", span.label));
            }
            if let Some(end) = span.end.take_if(|end| reached > *end) {
                let (label, end, name) = (&span.label, calendar.show(end), &span.name);
                warnings.push(format!(
                    "the record of {label} ends at {end}, before the run does, and its last values last. \
                     `--hold {name}` says that this is meant"
                ));
            }
        }
        warnings.into_iter().for_each(|text| self.warn(text));
    }

    /// What has been done to each series of rasters, for people.
    pub(crate) fn series_notes(&self) -> Vec<String> {
        let notes = self.timeline.stacks.iter().map(|stack| {
            let [first, last] =
                [0, stack.times.len() - 1].map(|it| self.calendar().show(stack.times[it]));
            let mut parts =
                vec![format!("{} from {first} to {last}", count(stack.times.len(), "frame"))];
            parts.extend(stack.series.unit.iter().map(|unit| format!("in {unit}")));
            parts.extend(stack.series.treatment.clone());
            if stack.series.is_linear {
                parts.push("interpolated in time".into());
            }
            if stack.with_gaps > 0 {
                parts.push(format!("{} with NODATA", stack.with_gaps));
            }
            if stack.passed_over > 0 {
                parts.push(format!("{} passed over", stack.passed_over));
            }
            format!("{}: {}", stack.series.layer.name, parts.join(", "))
        });
        notes.collect()
    }

    /// Ends the series of rasters whose substates the present model lacks, or has in another type.
    pub(crate) fn drop_unfit_stacks(&mut self) {
        let model = self.model().clone();
        let is_unfit = |stack: &mut Stack| {
            let Layer { name, ty, .. } = &stack.series.layer;
            !Layer::single(&model, name).is_ok_and(|layer| layer.ty == *ty)
                || stack.series.is_linear && !model.extension.interpolated.contains(name)
        };
        for stack in self.timeline.stacks.extract_if(.., is_unfit).collect::<Vec<_>>() {
            let name = stack.series.layer.name;
            self.warn(format!("the series of `{name}` ends here, since the new rule lacks that substate or changes its type"));
        }
    }

    /// These settings, with what a checkpoint must know of time and of the files still to be read.
    pub(crate) fn with_timeline(&self, settings: &Settings) -> Settings {
        let (own, timeline) = (self.settings.clone(), &self.timeline);
        let absolute = |file: &Path| std::path::absolute(file).unwrap_or(file.into());
        let stacks = timeline.stacks.iter().map(|it| {
            (it.series.layer.name.clone(), absolute(it.source.as_ref()).display().to_string())
        });
        let series: Vec<_> = stacks.collect();
        let is_stack = |name: &String| series.iter().any(|it| it.0 == *name);
        let is_known = |name: &String| is_stack(name) || self.simulation.is_driven(name);
        let mut kept = Settings {
            clock: timeline.calendar.clock.setting(),
            start: timeline.calendar.start.map(show_date),
            at_times: own.at_times[timeline.made..].into(),
            series_every: own.series_every,
            interpolate: own.interpolate.into_iter().filter(is_known).collect(),
            hold: own.hold.into_iter().filter(is_known).collect(),
            nodata: own.nodata.into_iter().filter(|it| is_stack(&it.0)).collect(),
            resample: own
                .resample
                .into_iter()
                .filter(|it| Layer::find(self.model(), &it.0).is_ok())
                .collect(),
            like: own.like,
            crs: own.crs,
            series,
            ..settings.clone()
        };
        let actions = kept
            .at
            .iter_mut()
            .map(|it| &mut it.action)
            .chain(kept.at_times.iter_mut().map(|it| &mut it.action));
        for action in actions {
            if let Action::Load { file, .. } = action {
                *file = absolute(file);
            }
        }
        kept
    }
}
