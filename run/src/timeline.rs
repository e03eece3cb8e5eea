//! All that waits for a run's clock: the frames and rows of series, interventions, and the end.

use std::path::Path;

use camelot_rasters::file_and_part;
use camelot_rasters::table::read_date;
use camelot_runtime::files::{
    Calendar, Clock, Layer, RasterSeries, Series, SeriesOptions, Shape, TimedColumn, Times,
};
use camelot_runtime::parameter;
use carpet_lang::ir::{InterpolationNames, Model};

use crate::config::extension::drives_substate;
use crate::config::world::Geometry;
use crate::config::{Config, ParameterConfig};
use crate::error::{Error, Result};
use crate::interventions::TimedIntervention;
use crate::io::file_stamps::FileStamps;
use crate::span::{Span, usual_interval};
use crate::values::reading;

#[derive(Default)]
pub struct Timeline {
    pub calendar: Calendar,
    pub until: Option<f64>,
    pub stacks: Vec<Stack>,
    /// The time of each of the settings' timed interventions, and how many of those have been made.
    pub interventions: Vec<f64>,
    pub made: usize,
    /// Of the measured series, for warnings.
    pub spans: Vec<Span>,
    /// Of the files that are read as the run goes on.
    pub file_stamps: FileStamps,
}

/// A substate that follows rasters.
pub struct Stack {
    pub series: RasterSeries,
    /// As the settings give it.
    pub source: String,
    pub times: Vec<f64>,
    /// The frame that the substate has been given last.
    pub current: Option<usize>,
    /// The frames that had NODATA within the domain, and those that a step has passed over.
    pub with_gaps: usize,
    pub passed_over: usize,
}

/// A table for a parameter, before the run's start is known.
struct Column<'a> {
    name: &'a str,
    source: &'a str,
    rows: TimedColumn,
}

impl Timeline {
    /// Reads the series, and puts the interventions in order. It also gives the series that drive
    /// parameters.
    pub fn read(
        model: &Model,
        config: &Config,
        geometry: &Geometry,
        interventions: &mut Vec<TimedIntervention>,
    ) -> Result<(Timeline, Vec<Series>)> {
        let (clock, settings) =
            (Clock::new(model, config.time.clock.as_deref())?, &config.parameters);
        check_names(model, config)?;
        let (rasters, tables): (Vec<_>, Vec<_>) =
            settings.series.iter().partition(|it| drives_substate(model, &it.0));
        let columns = read_columns(model, settings, &clock, &tables)?;
        let rasters = rasters.into_iter().map(|(name, source)| {
            let nodata = config.inputs.nodata.iter().rfind(|it| it.0 == *name).map(|it| &*it.1);
            let is_linear = settings.interpolate.contains(name);
            let options =
                SeriesOptions { clock: &clock, period: settings.series_every, is_linear, nodata };
            let grid = (&config.inputs.files, geometry.extent());
            Ok((RasterSeries::open(model, (name, source.as_ref()), grid, options)?, source))
        });
        let rasters = rasters.collect::<Result<Vec<_>>>()?;
        let all_times =
            columns.iter().map(|it| &it.rows.times).chain(rasters.iter().map(|it| &it.0.times));
        let first_date = all_times.filter_map(Times::first_date).reduce(f64::min);
        let start =
            config.time.start.as_deref().map(read_date).transpose().map_err(Error::Usage)?;
        let calendar = Calendar { clock, start: start.or(first_date) };
        start.map(|date| calendar.time_of(date, "`--start`")).transpose()?;
        let until = config.time.until.as_ref().map(|it| reading(it, &calendar, "`--until`"));
        let mut timeline = Timeline { until: until.transpose()?, calendar, ..Timeline::default() };
        let mut series = Vec::new();
        for column in columns {
            series.push(timeline.add_column(model, config, column)?);
        }
        for (rasters, source) in rasters {
            series.extend(timeline.add_stack(model, config, rasters, source)?);
        }
        timeline.add_interventions(interventions)?;
        Ok((timeline, series))
    }

    /// The first reading after `now` at which the steps must pause.
    pub fn next_stop(&self, now: f64) -> f64 {
        let clock = &self.calendar.clock;
        let frames = self
            .stacks
            .iter()
            .filter_map(|it| it.times.get(it.frame_at(clock, now).map_or(0, |frame| frame + 1)));
        let times = frames.chain(self.interventions.get(self.made)).chain(&self.until);
        times
            .map(|&time| clock.threshold(time))
            .filter(|&time| time > now)
            .fold(f64::INFINITY, f64::min)
    }

    /// Every time that it knows.
    pub fn times(&self) -> Vec<f64> {
        let frames = self.stacks.iter().flat_map(|stack| &stack.times);
        frames.chain(&self.interventions).chain(&self.until).copied().collect()
    }

    /// The reading at which the run will end, if that is known.
    pub fn end(&self, steps: Option<i32>) -> Option<f64> {
        let by_steps = steps.filter(|_| self.calendar.clock.counts_steps()).map(f64::from);
        self.until.into_iter().chain(by_steps).reduce(f64::min)
    }

    fn add_column(
        &mut self,
        model: &Model,
        config: &Config,
        Column { name, source, rows }: Column,
    ) -> Result<Series> {
        let shape = shape(&config.parameters, name);
        let ty = Series::check(model, name, &self.calendar.clock, shape)?;
        let (values, (times, clock)) = (rows.values(ty)?, rows.times.on(&self.calendar, source)?);
        let is_measured = usual_interval(&times).is_some();
        let is_dated = rows.times.first_date().is_some();
        if clock.name() == self.calendar.clock.name() {
            let ends = is_measured && ty.to_f64(values[values.len() - 1]) != 0.0;
            let mut span = Span::new(name, source, &times, is_held(config, name));
            let value_at =
                |time: f64| ty.to_f64(values[times.partition_point(|&it| it < time) - 1]);
            // Loggers of rain leave out the dry rows.
            span.gaps.retain(|gap| is_dated && value_at(gap[0]) != 0.0);
            let span = Span {
                start: span.start.filter(|_| is_dated),
                end: span.end.filter(|_| ends),
                is_binding: is_dated,
                ..span
            };
            self.add_span(span, config.steps)?;
        }
        Ok(Series::new(model, name, (times, clock), values, shape)?)
    }

    /// Gives the series of its weight, if it is interpolated.
    fn add_stack(
        &mut self,
        model: &Model,
        config: &Config,
        mut series: RasterSeries,
        source: &str,
    ) -> Result<Option<Series>> {
        let (name, (times, clock)) =
            (series.layer.name.clone(), series.times.on(&self.calendar, source)?);
        let mut span = Span::new(&name, source, &times, is_held(config, &name));
        let may_end = span.end.is_some_and(|last| {
            self.end(config.steps).is_none_or(|end| clock.threshold(end) > last)
        });
        if !may_end || series.ends_with_zeros()? {
            span.end = None;
        }
        self.add_span(span, config.steps)?;
        series.files.iter().try_for_each(|file| self.file_stamps.add(file, Some(&name)))?;
        let weight = series.is_linear.then(|| {
            let (weight, zeros) = (InterpolationNames::of(&name).weight, vec![0; times.len()]);
            Series::new(model, &weight, (times.clone(), clock), zeros, Shape::Sawtooth)
        });
        self.stacks.push(Stack {
            series,
            source: source.into(),
            times,
            current: None,
            with_gaps: 0,
            passed_over: 0,
        });
        Ok(weight.transpose()?)
    }

    /// Refuses one that ends too early.
    pub fn add_span(&mut self, span: Span, steps: Option<i32>) -> Result {
        match (span.end, self.end(steps)) {
            (Some(last), Some(end))
                if span.is_binding && self.calendar.clock.threshold(end) > last =>
            {
                Err(Error::Fault(format!(
                    "the record of {} ends at {}, before the run does at {}. End the run sooner, or let the \
                 last values last with `--hold {}`",
                    span.label,
                    self.calendar.show(last),
                    self.calendar.show(end),
                    span.name
                )))
            }
            _ => {
                self.spans.push(span);
                Ok(())
            }
        }
    }

    fn add_interventions(&mut self, interventions: &mut Vec<TimedIntervention>) -> Result {
        let mut timed = Vec::new();
        for each in interventions.drain(..) {
            let (what, clock) =
                (format!("`--at '{:.60}'`", each.to_string()), self.calendar.clock.name());
            // `t` stands for any clock that counts time.
            let is_general =
                each.clock == "t" && (self.calendar.clock.unit.is_some() || clock != "step");
            if each.clock != clock && !is_general {
                let cure = format!("name `{}` with `--clock`", each.clock);
                return Err(Error::Fault(format!(
                    "{what}: the run counts time in `{clock}`; {cure}"
                )));
            }
            timed.push((reading(&each.time, &self.calendar, &what)?, each));
        }
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        (self.interventions, *interventions) = timed.into_iter().unzip();
        Ok(())
    }
}

impl Stack {
    /// The last frame whose time has come.
    pub fn frame_at(&self, clock: &Clock, now: f64) -> Option<usize> {
        self.times.partition_point(|&time| clock.has_reached(now, time)).checked_sub(1)
    }
}

fn is_held(config: &Config, name: &str) -> bool {
    config.parameters.hold.iter().any(|held| held == name)
}

fn shape(settings: &ParameterConfig, name: &str) -> Shape {
    if settings.interpolate.iter().any(|it| it == name) { Shape::Linear } else { Shape::Held }
}

fn read_columns<'a>(
    model: &Model,
    settings: &ParameterConfig,
    clock: &Clock,
    tables: &[&'a (String, String)],
) -> Result<Vec<Column<'a>>> {
    let mut columns: Vec<Column> = Vec::new();
    for (name, source) in tables {
        Series::check(model, name, clock, shape(settings, name))?;
        let (file, column) = file_and_part(Path::new(source));
        let rows =
            TimedColumn::read((&file, column.as_deref()), name, clock, settings.series_every)?;
        if let Some(timing) = &rows.timing {
            let mut earlier = columns.iter().filter_map(|column| column.rows.timing.as_ref());
            earlier.try_for_each(|it| it.check_agrees_with(timing))?;
        }
        columns.push(Column { name, source, rows });
    }
    Ok(columns)
}

/// Refuses a misspelt name, and a substate with two sources.
fn check_names(model: &Model, Config { parameters: settings, inputs, .. }: &Config) -> Result {
    for name in settings
        .interpolate
        .iter()
        .chain(&settings.hold)
        .filter(|name| !drives_substate(model, name))
    {
        parameter(model, name)?;
    }
    inputs.files.resample.iter().try_for_each(|(name, _)| Layer::find(model, name).map(drop))?;
    let mut sources: Vec<_> =
        inputs.files.load.iter().map(|(name, file)| (name, file.display().to_string())).collect();
    for (name, source) in settings.series.iter().filter(|it| drives_substate(model, &it.0)) {
        let field = Layer::single(model, name)?.fields.first;
        let shares = |other: &&(&String, _)| {
            Layer::find(model, other.0).is_ok_and(|it| it.fields.contains(field))
        };
        if let Some((_, other)) = sources.iter().find(shares) {
            return Err(Error::Fault(format!(
                "`{name}` would come from both {other} and {source}"
            )));
        }
        sources.push((name, source.clone()));
    }
    Ok(())
}
