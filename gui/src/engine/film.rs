//! Takes the run to each step that a figure or a film shows, and hands over its frame.

use std::path::PathBuf;

use camelot_run::{Error, Result, Run};
use camelot_runtime::files::frame_name;

use super::driver::{Driver, Motion};
use super::export::Recording;
use super::viewport::{Frame, Viewport};

/// What draws the frames, and writes them.
pub trait FrameSink: Send {
    /// Gets every frame before any is drawn, so that all can have one colour scale.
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

/// The run is taken through its steps twice: to survey the frames, and then to draw them.
pub struct Filming {
    figure: Figure,
    /// The clock's reading at the first frame and at the last, and the last one's step.
    span: [f64; 2],
    last: i32,
    /// The steps of the frames that have been surveyed, and how many of them are drawn.
    steps: Vec<i32>,
    drawn: usize,
    /// While the next frame to survey is looked for: its time.
    pub time_sought: Option<f64>,
}

impl Driver<'_> {
    pub fn begin_figure(&mut self, figure: Figure) {
        let (last, span) = (self.run.step(), [self.run.time(); 2]);
        let first = if figure.frames > 1 { self.history.first } else { last };
        let filming =
            Filming { figure, span, last, steps: Vec::new(), drawn: 0, time_sought: None };
        let motion = std::mem::replace(&mut self.motion, Motion::Seeking(first));
        self.recording = Some(Recording::Figure(filming.into()));
        // The present step is at hand, so the run need not stop for it.
        if first == last {
            while self.recording.is_some() {
                self.record_frame();
            }
            self.motion = motion;
        }
    }

    /// Takes the frame that the run has come to, and sends it to the next.
    pub(super) fn film(&mut self, mut filming: Box<Filming>) -> Result {
        let (step, Figure { file, viewport, sink, .. }) = (self.run.step(), &mut filming.figure);
        self.watcher.statistics.has_time = true;
        let lacking = || {
            Error::at(file)(format!("at step {step}, the rule lacks a substate that is in view"))
        };
        let frame = self.watcher.frame_of(&mut self.run, viewport.clone())?.ok_or_else(lacking)?;
        let (name, count) = (frame_name(file, &frame.stamp), filming.steps.len());
        if filming.steps.last() < Some(&filming.last) {
            sink.survey(frame);
            filming.surveyed(&self.run);
        } else {
            self.refuse_input(file)?;
            sink.draw(frame, count)?;
            filming.drawn += 1;
            if filming.drawn == count {
                return sink.finish().map(|()| self.wrote(if count == 1 { &name } else { file }));
            }
        }
        let is_surveyed = filming.steps.last() >= Some(&filming.last);
        self.motion =
            Motion::Seeking(if is_surveyed { filming.steps[filming.drawn] } else { filming.last });
        self.recording = Some(Recording::Figure(filming));
        Ok(())
    }
}

impl Filming {
    /// Frames are evenly spaced in the model's time, which an adaptive step is not.
    fn surveyed(&mut self, run: &Run) {
        if self.steps.is_empty() {
            self.span[0] = run.time();
        }
        self.steps.push(run.step());
        let ([start, end], gaps) = (self.span, self.figure.frames - 1);
        let mut times =
            (self.steps.len()..gaps).map(|it| start + (end - start) * it as f64 / gaps as f64);
        let is_ahead = |&time: &f64| !run.calendar().clock.has_reached(run.time(), time);
        self.time_sought = times.find(is_ahead);
    }
}
