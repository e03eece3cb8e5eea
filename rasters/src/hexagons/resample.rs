//! Resamples between squares and hexagons, a row at a time.
//!
//! A hexagon stands for the rectangle with its centre and its area, so that the cells of both grids
//! tile the plane. A mean is taken over the parts of the cells that it overlaps, each of which is a
//! plane with minmod slopes. That keeps sums and planes, and makes no new extreme.

use std::collections::VecDeque;
use std::ops::Range;

use super::marks::{Square, mark_for};
use crate::values::Band;
use crate::values::kind::{Kind, Number};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToHexagons,
    ToSquares,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// For floats.
    Mean,
    /// The value at the centre, with care that no vent and no barrier falls between the cells.
    Nearest,
}

/// A cell is missing if the cell at its centre is.
pub struct Resampler {
    kind: Kind,
    elements: usize,
    method: Method,
    source: [usize; 2],
    target: [usize; 2],
    /// A target row's height, in source rows.
    height: f64,
    direction: Direction,
    /// Where each target cell lies in a source row, by the parities of the two rows.
    spans: [[Vec<Span>; 2]; 2],
    /// The source rows that are still needed, the number of the first, and the next as far as it has come.
    rows: VecDeque<Row>,
    first_row: usize,
    partial: Band,
    next_target_row: usize,
}

struct Row {
    band: Band,
    /// For a mean: each value, and how much it changes over a cell's width and over its height.
    planes: Vec<[f64; 3]>,
}

/// A target cell along one axis of the source.
struct Span {
    /// Each cell that it overlaps, by how much, and where the middle of that lies from its centre.
    overlaps: Vec<(usize, f64, f64)>,
    at_centre: usize,
    /// Where it starts and ends. The first and the last reach at least to the edge.
    ends: [f64; 2],
    /// The cells whose centres it covers.
    covered: Range<usize>,
}

impl Span {
    /// What lies beyond the `count` cells is the nearest of them. The first and the last target cell
    /// reach as far as any.
    fn new([start, end]: [f64; 2], count: usize, [is_first, is_last]: [bool; 2]) -> Span {
        let cell = |at: f64| (at.floor().max(0.0) as usize).min(count - 1);
        let at_centre = cell((start + end) / 2.0);
        let overlap = |index: usize| {
            let [low, high] = [start.max(index as f64), end.min(index as f64 + 1.0)];
            (high > low).then_some((index, high - low, (low + high) / 2.0 - (index as f64 + 0.5)))
        };
        let mut overlaps: Vec<_> = (cell(start)..=cell(end)).filter_map(overlap).collect();
        if overlaps.is_empty() {
            overlaps.push((at_centre, 1.0, 0.0));
        }
        let centres_before = |at: f64| ((at - 0.5).ceil().max(0.0) as usize).min(count);
        let ends = [
            if is_first { start.min(0.0) } else { start },
            if is_last { end.max(count as f64) } else { end },
        ];
        Span {
            overlaps,
            at_centre,
            ends,
            covered: centres_before(ends[0])..centres_before(ends[1]),
        }
    }

    fn all(targets: usize, [start, length]: [f64; 2], count: usize) -> impl Iterator<Item = Span> {
        (0..targets).map(move |index| Span::of(index, targets, [start, length], count))
    }

    fn of(index: usize, targets: usize, [start, length]: [f64; 2], count: usize) -> Span {
        let ends = [index, index + 1].map(|at| start + at as f64 * length);
        Span::new(ends, count, [index == 0, index + 1 == targets])
    }

    /// The cells that it needs.
    fn reach(&self) -> Range<usize> {
        let (first, last) = (self.overlaps[0].0, self.overlaps[self.overlaps.len() - 1].0);
        first.min(self.covered.start)..self.covered.end.max(last + 1)
    }
}

fn minmod(before: f64, after: f64) -> f64 {
    match before * after {
        product if !(product > 0.0 && product.is_finite()) => 0.0,
        _ if before.abs() < after.abs() => before,
        _ => after,
    }
}

impl Resampler {
    /// The grids share their upper left corner. `stride` is the distance between the hexagons'
    /// columns and between their rows, in squares. Each cell has so many `elements`.
    pub fn new(
        direction: Direction,
        [squares, hexagons]: [[usize; 2]; 2],
        stride: [f64; 2],
        (kind, elements): (Kind, usize),
        method: Method,
    ) -> Resampler {
        let (source, target, [width, height], [source_shift, target_shift]) = match direction {
            Direction::ToHexagons => (squares, hexagons, stride, [0.0, 0.5]),
            Direction::ToSquares => (hexagons, squares, stride.map(f64::recip), [0.5, 0.0]),
        };
        let spans = [0.0, source_shift].map(|own| {
            [0.0, target_shift].map(|theirs| {
                Span::all(target[0], [theirs * width - own, width], source[0]).collect()
            })
        });
        let method = if kind.is_float() { method } else { Method::Nearest };
        let (rows, first_row, partial, next_target_row) = Default::default();
        Resampler {
            kind,
            elements,
            method,
            source,
            target,
            height,
            direction,
            spans,
            rows,
            first_row,
            partial,
            next_target_row,
        }
    }

    /// Takes the next cells of the source. Gives those of the target that they complete, after the
    /// number of the first.
    pub fn push(&mut self, band: &Band) -> (usize, Band) {
        let (bytes, length) = (self.kind.bytes(), self.source[0] * self.elements);
        let (first, mut done) = (self.next_target_row * self.target[0], Band::default());
        let (mut at, count) = (0, band.values.len() / bytes);
        while at < count {
            let taken = at..count.min(at + length - self.partial.missing.len());
            self.partial.values.extend(&band.values[taken.start * bytes..taken.end * bytes]);
            self.partial
                .missing
                .extend(taken.clone().map(|it| band.missing.get(it) == Some(&true)));
            at = taken.end;
            if self.partial.missing.len() == length {
                self.add_row();
                self.make_rows(&mut done);
            }
        }
        if !done.missing.contains(&true) {
            done.missing.clear();
        }
        (first, done)
    }

    fn add_row(&mut self) {
        let (band, kind, elements) = (std::mem::take(&mut self.partial), self.kind, self.elements);
        let mut planes = Vec::new();
        if self.method == Method::Mean {
            let numbers =
                band.numbers(kind).map(|it| [it.map_or(f64::NAN, Number::real), 0.0, 0.0]);
            planes.extend(numbers);
            for at in elements..planes.len().saturating_sub(elements) {
                let [left, own, right] = [at - elements, at, at + elements].map(|it| planes[it][0]);
                planes[at][1] = minmod(own - left, right - own);
            }
        }
        self.rows.push_back(Row { band, planes });
        let number = self.first_row + self.rows.len();
        if let [.., above, own, below] = self.rows.make_contiguous() {
            // Among hexagons, what lies straight above a cell is midway between two.
            let is_shifted = number % 2 == 1;
            let across = |at: usize| match self.direction == Direction::ToSquares {
                true if is_shifted => at + elements,
                true => at.wrapping_sub(elements),
                false => at,
            };
            for (at, [value, _, slope]) in own.planes.iter_mut().enumerate() {
                let [above, below] = [&*above, &*below].map(|row| {
                    (row.planes[at][0] + row.planes.get(across(at)).map_or(f64::NAN, |it| it[0]))
                        / 2.0
                });
                *slope = minmod(*value - above, below - *value);
            }
        }
    }

    /// Those whose source rows have come, and the row after them, which their slopes need.
    fn make_rows(&mut self, done: &mut Band) {
        while self.next_target_row < self.target[1] {
            let down =
                Span::of(self.next_target_row, self.target[1], [0.0, self.height], self.source[1]);
            if self.first_row + self.rows.len() < self.source[1].min(down.reach().end + 1) {
                return;
            }
            while self.first_row + 2 < down.reach().start {
                self.rows.pop_front();
                self.first_row += 1;
            }
            for column in 0..self.target[0] {
                (0..self.elements)
                    .for_each(|element| self.make_value(&down, column, element, done));
            }
            self.next_target_row += 1;
        }
    }

    fn make_value(&self, down: &Span, column: usize, element: usize, done: &mut Band) {
        let in_row = |row: usize| {
            (
                &self.rows[row - self.first_row],
                &self.spans[row % 2][self.next_target_row % 2][column],
            )
        };
        let (bytes, place) = (self.kind.bytes(), |cell: usize| cell * self.elements + element);
        let (row, across) = in_row(down.at_centre);
        let (central, is_missing) =
            (place(across.at_centre), row.band.missing[place(across.at_centre)]);
        let start = done.values.len();
        done.values.extend(&row.band.values[central * bytes..][..bytes]);
        done.missing.push(is_missing);
        if is_missing {
            return;
        }
        let value = &mut done.values[start..];
        let is_zero = |value: &[u8]| value.iter().all(|&byte| byte == 0);
        if self.method == Method::Nearest && self.direction == Direction::ToHexagons {
            // Most of a map of vents or walls is empty.
            let [xs, ys] = [(across, 0), (down, 1)].map(|(span, axis)| {
                let reach = span.reach();
                reach.start.saturating_sub(1)..self.source[axis].min(reach.end + 1)
            });
            let near = xs.start * self.elements * bytes..xs.end * self.elements * bytes;
            if ys.map(in_row).all(|(row, _)| is_zero(&row.band.values[near.clone()])) {
                return;
            }
            let read = |at: [i64; 2]| {
                let [x, y] = [0, 1].map(|it| (at[it].max(0) as usize).min(self.source[it] - 1));
                let band = &self.rows[y - self.first_row].band;
                (&band.values[place(x) * bytes..][..bytes], band.missing[place(x)])
            };
            let square = |at| match read(at) {
                (_, true) => Square::Missing,
                (value, _) if is_zero(value) => Square::Zero,
                _ => Square::Mark,
            };
            let central = [across.at_centre as i64, down.at_centre as i64];
            match mark_for([across.ends, down.ends], central, square) {
                Some(at) => value.copy_from_slice(read(at).0),
                None => value.fill(0),
            }
        } else if self.method == Method::Nearest && is_zero(value) {
            let mut covered = down.covered.clone().map(in_row).flat_map(|(row, across)| {
                across
                    .covered
                    .clone()
                    .map(move |cell| &row.band.values[place(cell) * bytes..][..bytes])
            });
            covered
                .find(|other| !is_zero(other))
                .into_iter()
                .for_each(|it| value.copy_from_slice(it));
        } else if self.method == Method::Mean {
            let (mut sum, mut area, mut is_level) = (0.0, 0.0, true);
            for &(number, height, y) in &down.overlaps {
                let (other, across) = in_row(number);
                for &(cell, width, x) in
                    across.overlaps.iter().filter(|it| !other.band.missing[place(it.0)])
                {
                    let [mean, along_x, along_y] = other.planes[place(cell)];
                    let here = mean + along_x * x + along_y * y;
                    (sum, area) = (sum + here * width * height, area + width * height);
                    is_level &= here == row.planes[central][0];
                }
            }
            // Rounding must not roughen a plain.
            if !is_level {
                self.kind.store(Number::Real(sum / area), value);
            }
        }
    }
}
