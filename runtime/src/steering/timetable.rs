//! The times at which something happens to a run, which steering sees as `NextTime`.

use serde::{Deserialize, Serialize};

use crate::tables::Clock;

/// The times that replicas get for one batch of steps.
const WINDOW_TIMES: usize = 512;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timetable {
    pub(super) clock: Clock,
    /// The time from one frame to the next.
    every: Option<f64>,
    /// The time from one reading of the gauges to the next, unless they are read after each step.
    gauge_every: Option<f64>,
    /// Of all else, in rising order.
    times: Vec<f64>,
    /// Whether there are times before these, and after them.
    has_more: [bool; 2],
}

impl Timetable {
    pub fn new(
        clock: Clock,
        [every, gauge_every]: [Option<f64>; 2],
        mut times: Vec<f64>,
    ) -> Timetable {
        times.sort_by(f64::total_cmp);
        times.dedup();
        Timetable { clock, every, gauge_every, times, has_more: [false; 2] }
    }

    /// The first time that the clock has not reached, or infinity. A window may not know it.
    pub(super) fn next(&self, now: f64) -> Option<f64> {
        let reached = self.reached(now);
        if reached == 0 && self.has_more[0] || reached == self.times.len() && self.has_more[1] {
            return None;
        }
        let frame = self.every.map_or(f64::INFINITY, |every| self.clock.next_multiple(now, every));
        Some(self.times.get(reached).map_or(frame, |time| time.min(frame)))
    }

    /// Whether the gauges are to be read after a step between these two readings of the clock.
    pub(super) fn are_gauges_due(&self, before: f64, now: f64) -> bool {
        let clock = &self.clock;
        self.gauge_every
            .is_none_or(|every| clock.has_reached(now, clock.next_multiple(before, every)))
    }

    /// The times from the last one that has been reached on.
    pub(super) fn window(&self, now: f64) -> Timetable {
        let first = self.reached(now).saturating_sub(1);
        let part = first..self.times.len().min(first + WINDOW_TIMES);
        Timetable {
            clock: self.clock.clone(),
            has_more: [part.start > 0, part.end < self.times.len()],
            times: self.times[part].into(),
            ..*self
        }
    }

    pub(super) fn bytes(&self) -> usize {
        8 * self.times.len()
    }

    fn reached(&self, now: f64) -> usize {
        self.times.partition_point(|&time| self.clock.has_reached(now, time))
    }
}
