//! The values of one cell at every step.

use super::curve::{Curve, Envelope, Point};

/// When the traces have so many points in all, their older halves make way.
const MOST_POINTS: usize = 1 << 23;

pub struct Probe {
    pub cell: [usize; 3],
    traces: Vec<Trace>,
    /// The clock's reading at each of their steps.
    times: Vec<Point>,
}

#[derive(Default)]
struct Trace {
    layer: String,
    points: Vec<Point>,
    envelope: Envelope,
}

impl Probe {
    pub fn new(cell: [usize; 3]) -> Probe {
        Probe { cell, traces: Vec::new(), times: Vec::new() }
    }

    /// Takes each layer's value at a step, in place of any from that step on.
    pub fn record(&mut self, (step, time): Point, values: Vec<(String, f64)>) {
        let is_full = self.traces.iter().map(|it| it.points.len()).sum::<usize>() > MOST_POINTS;
        for Trace { points, envelope, .. } in &mut self.traces {
            points.truncate(points.partition_point(|point| point.0 < step));
            if is_full {
                points.drain(..points.len() / 2);
            }
            envelope.cut_back(points.len());
        }
        let oldest = self.traces.iter().filter_map(|trace| Some(trace.points.first()?.0)).min();
        self.times.truncate(self.times.partition_point(|point| point.0 < step));
        self.times.drain(..self.times.partition_point(|point| point.0 < oldest.unwrap_or(step)));
        self.times.push((step, time));
        for (layer, value) in values {
            let trace = match self.traces.iter().position(|trace| trace.layer == layer) {
                Some(index) => &mut self.traces[index],
                None => self.traces.push_mut(Trace { layer, ..Trace::default() }),
            };
            trace.points.push((step, value));
        }
    }

    pub fn curves(&mut self) -> Vec<Curve> {
        let time_of = |step| self.times[self.times.partition_point(|point| point.0 < step)].1;
        let curve = |it: &mut Trace| it.envelope.curve(&it.layer, &it.points, time_of);
        self.traces.iter_mut().map(curve).collect()
    }
}
