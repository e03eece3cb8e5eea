//! Takes the run to each step that a figure or a film shows, and hands over its frame.

use std::collections::VecDeque;
use std::path::PathBuf;

use camelot_run::{Error, Result};
use camelot_runtime::files::frame_name;

use super::driver::{Driver, Motion};
use super::export::Recording;
use super::records::Times;
use super::viewport::{Frame, Viewport};

/// What draws the frames, and writes them.
pub trait FrameSink: Send {
    /// Whether the colour scales depend on frames besides the last.
    fn needs_survey(&self) -> bool;

    /// Gets frames before any is drawn, and the last one last.
    fn survey(&mut self, frame: Frame);

    fn draw(&mut self, frame: Frame, count: usize) -> Result;

    fn finish(&mut self) -> Result;
}

pub struct Figure {
    pub file: PathBuf,
    pub viewport: Viewport,
    /// The most frames to take of the steps so far. One is of the present step.
    pub frames: usize,
    pub sink: Box<dyn FrameSink>,
}

pub struct Filming {
    figure: Figure,
    /// The steps that are still to be visited, each with whether it is drawn or only surveyed.
    stops: VecDeque<(i32, bool)>,
    frames: usize,
}

impl Driver<'_> {
    pub fn begin_figure(&mut self, figure: Figure) {
        let now = self.run.step();
        let steps = Times::of(&self.run).evenly_spaced([self.history.first, now], figure.frames);
        let surveyed = if figure.sink.needs_survey() { &steps[..] } else { &[now] };
        let stops =
            surveyed.iter().map(|&it| (it, false)).chain(steps.iter().map(|&it| (it, true)));
        let filming = Filming { figure, stops: stops.collect(), frames: steps.len() };
        let motion = std::mem::replace(&mut self.motion, Motion::Seeking(filming.stops[0].0));
        self.recording = Some(Recording::Figure(filming.into()));
        // The present step is at hand, so the run need not stop for it.
        if steps == [now] {
            while self.recording.is_some() {
                self.record_frame();
            }
            self.motion = motion;
        }
    }

    /// Takes the frame that the run has come to, and sends it to the next.
    pub(super) fn film(&mut self, mut filming: Box<Filming>) -> Result {
        let Filming { figure: Figure { file, viewport, sink, .. }, stops, frames } = &mut *filming;
        self.watcher.statistics.has_time = true;
        let lacking =
            format!("at step {}, the rule lacks a substate that is in view", self.run.step());
        let frame = self.watcher.frame_of(&mut self.run, viewport.clone())?;
        let frame = frame.ok_or_else(|| Error::at(file)(lacking))?;
        let name = frame_name(file, &frame.stamp);
        match stops.pop_front() {
            Some((_, true)) => self.refuse_input(file).and_then(|()| sink.draw(frame, *frames))?,
            _ => sink.survey(frame),
        }
        let Some(&(next, _)) = stops.front() else {
            sink.finish()?;
            self.wrote(if *frames == 1 { &name } else { file });
            return Ok(());
        };
        (self.motion, self.recording) = (Motion::Seeking(next), Some(Recording::Figure(filming)));
        Ok(())
    }
}
