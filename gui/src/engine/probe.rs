//! The values of one cell at every step.

use super::curve::{Curve, Envelope, Point};
use super::records::Times;

/// When the traces have so many points in all, their older halves make way.
const MOST_POINTS: usize = 1 << 23;

pub struct Probe {
    pub cell: [usize; 3],
    traces: Vec<Trace>,
}

#[derive(Default)]
struct Trace {
    layer: String,
    points: Vec<Point>,
    envelope: Envelope,
}

impl Probe {
    pub fn new(cell: [usize; 3]) -> Probe {
        Probe { cell, traces: Vec::new() }
    }

    /// Takes each layer's value at a step, in place of any from that step on.
    pub fn record(&mut self, step: i32, values: Vec<(String, f64)>) {
        let is_full = self.traces.iter().map(|it| it.points.len()).sum::<usize>() > MOST_POINTS;
        for Trace { points, envelope, .. } in &mut self.traces {
            points.truncate(points.partition_point(|point| point.0 < step));
            if is_full {
                points.drain(..points.len() / 2);
            }
            envelope.cut_back(points.len());
        }
        for (layer, value) in values {
            let trace = match self.traces.iter().position(|trace| trace.layer == layer) {
                Some(index) => &mut self.traces[index],
                None => self.traces.push_mut(Trace { layer, ..Trace::default() }),
            };
            trace.points.push((step, value));
        }
    }

    pub fn curves(&mut self, times: &Times) -> Vec<Curve> {
        let curve =
            |it: &mut Trace| it.envelope.curve(&it.layer, &it.points, |step| times.after(step));
        self.traces.iter_mut().map(curve).collect()
    }
}
