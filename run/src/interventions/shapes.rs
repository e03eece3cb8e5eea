//! The cells that a brush, a box or a stamp covers, as runs along x, numbered as in a plain loop.

use std::ops::Range;

use super::Pattern;

type Point = [i64; 3];

/// From 0, on three axes.
fn point(coordinates: impl IntoIterator<Item = i32>) -> Point {
    let mut point = [0; 3];
    point.iter_mut().zip(coordinates).for_each(|(slot, given)| *slot = i64::from(given) - 1);
    point
}

/// The part of a box that is on the grid: for each of its rows the xs, y, z, and the number of
/// the cell at x = 0.
fn rows(
    size: [usize; 3],
    low: Point,
    high: Point,
) -> impl Iterator<Item = (Range<i64>, [i64; 2], i64)> {
    let [xs, ys, zs] =
        [0, 1, 2].map(|axis| low[axis].max(0)..(high[axis] + 1).min(size[axis] as i64));
    let lines = zs.flat_map(move |z| ys.clone().map(move |y| [y, z]));
    let rows =
        lines.map(move |[y, z]| (xs.clone(), [y, z], size[0] as i64 * (y + size[1] as i64 * z)));
    rows.filter(|row| !row.0.is_empty())
}

pub fn block(size: [usize; 3], ranges: &[[i32; 2]]) -> Vec<Range<usize>> {
    let low = point(ranges.iter().map(|[a, b]| *a.min(b)));
    let high = point(ranges.iter().map(|[a, b]| *a.max(b)));
    let runs = rows(size, low, high);
    runs.map(|(xs, _, row)| (row + xs.start) as usize..(row + xs.end) as usize).collect()
}

pub fn stroke(size: [usize; 3], path: &[Vec<i32>], radius: u32) -> Vec<Range<usize>> {
    let points: Vec<_> = path.iter().map(|each| point(each.iter().copied())).collect();
    let segments = points.iter().take(1).chain(&points).zip(&points);
    let (reach, limit) = (i64::from(radius), (f64::from(radius) + 0.5).powi(2));
    let runs = segments.flat_map(|(&from, &to)| {
        let low = [0, 1, 2].map(|axis| from[axis].min(to[axis]) - reach);
        let high = [0, 1, 2].map(|axis| from[axis].max(to[axis]) + reach);
        rows(size, low, high).filter_map(move |(xs, [y, z], row)| {
            let mut within = xs.filter(|&x| squared_distance([x, y, z], from, to) <= limit);
            let first = within.next()?;
            Some((row + first) as usize..(row + within.next_back().unwrap_or(first)) as usize + 1)
        })
    });
    runs.collect()
}

fn squared_distance(cell: Point, from: Point, to: Point) -> f64 {
    let [offset, along] = [cell, to].map(|it| [0, 1, 2].map(|axis| (it[axis] - from[axis]) as f64));
    let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    let part = (dot(offset, along) / dot(along, along).max(1.0)).clamp(0.0, 1.0);
    let gap = [0, 1, 2].map(|axis| offset[axis] - part * along[axis]);
    dot(gap, gap)
}

/// For each run of values that are not 0, its first cell and its places in the pattern.
pub fn stamp(
    size: [usize; 3],
    corner: &[i32],
    pattern: &Pattern,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let (low, extent) = (point(corner.iter().copied()), pattern.size.map(|it| it as i64));
    let high = [0, 1, 2].map(|axis| low[axis] + extent[axis] - 1);
    rows(size, low, high).flat_map(move |(xs, [y, z], row)| {
        let start =
            (xs.start - low[0] + extent[0] * (y - low[1] + extent[1] * (z - low[2]))) as usize;
        let (first, end, mut next) = ((row + xs.start) as usize, start + xs.count(), start);
        std::iter::from_fn(move || {
            let from = (next..end).find(|&at| pattern.values.number(at) != 0.0)?;
            next = (from..end).find(|&at| pattern.values.number(at) == 0.0).unwrap_or(end);
            Some((first + from - start, from..next))
        })
    })
}
