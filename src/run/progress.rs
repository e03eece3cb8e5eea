//! What a run shows on the terminal while it steps.

use std::time::Duration;

use camelot_runtime::Simulation;
use indicatif::{ProgressBar, ProgressStyle};

use super::report;
use super::settings::Settings;
use crate::messages::{BARS, note};

/// The bar shows only on a terminal, and goes when the run ends.
pub struct Progress {
    bar: ProgressBar,
    is_quiet: bool,
}

impl Progress {
    pub fn new(settings: &Settings) -> Progress {
        let (bar, template) = match settings.steps {
            _ if settings.quiet => (ProgressBar::hidden(), ""),
            Some(steps) => (
                ProgressBar::new(steps as u64),
                "{bar:30.cyan/blue} step {human_pos} of {human_len}, {msg}, {eta} left",
            ),
            None => (ProgressBar::no_length(), "{spinner} step {human_pos}, {msg}"),
        };
        let bar = if settings.quiet { bar } else { BARS.add(bar) };
        bar.set_style(
            ProgressStyle::with_template(template)
                .expect("the template is valid")
                .progress_chars("=> "),
        );
        Progress {
            bar: bar.with_finish(indicatif::ProgressFinish::AndClear),
            is_quiet: settings.quiet,
        }
    }

    pub fn show(&self, simulation: &mut Simulation) {
        let notes = simulation.take_notes().into_iter();
        notes.filter(|each| !self.is_quiet || each.is_urgent).for_each(|each| note(each.text));
        if !self.bar.is_hidden()
            && self.bar.elapsed() > Duration::from_millis(200)
            && simulation.step() > 0
        {
            self.bar.set_message(report::rate(simulation));
            self.bar.set_position(simulation.step() as u64);
        }
    }
}
