//! How a step's work is spread over the grid. Quiet tiles and branches make cells unequal.

use std::ops::Range;

use camelot_runtime::Cells;

/// A profile that varies along several axes is coarsened to about so many boxes.
const MOST_BOXES: f64 = 1e5;

/// A box whose faces need not lie between cells.
pub type Region = [Range<f64>; 3];

/// A summed-area table of boxes within which the work is even. The work of a step with every cell
/// awake is 1.
#[derive(Clone, Debug)]
pub struct Profile {
    edges: [Vec<f64>; 3],
    /// For each corner, with x fastest: the work of the cells that come before it on every axis.
    sums: Vec<f64>,
}

/// Corners along one axis, whose weighted sums give the work between two places.
type Terms = [(usize, f64); 4];

impl Profile {
    pub fn even(size: [usize; 3], work: f64) -> Profile {
        Profile::of_parts(&[(size.map(|cells| 0.0..cells as f64), work)])
    }

    /// The parts cover the grid once, and each has its work.
    pub fn of_parts(parts: &[(Region, f64)]) -> Profile {
        let mut edges = [0, 1, 2].map(|axis| {
            let mut edges: Vec<_> = parts.iter().map(|it| it.0[axis].end).chain([0.0]).collect();
            edges.sort_by(f64::total_cmp);
            edges.dedup();
            edges
        });
        if let varying @ 2.. = edges.iter().filter(|edges| edges.len() > 2).count() {
            let most = MOST_BOXES.powf(1.0 / varying as f64) as usize;
            for edges in edges.iter_mut().filter(|edges| edges.len() > most) {
                *edges =
                    (0..=most - 1).map(|at| edges[at * (edges.len() - 1) / (most - 1)]).collect();
            }
        }
        let mut profile = Profile { sums: vec![0.0; edges.iter().map(Vec::len).product()], edges };
        // No cell is quite free, or there would be no telling where to cut.
        parts.iter().for_each(|(region, work)| profile.spread(region, work.max(1e-13)));
        for axis in 0..3 {
            let (stride, count) = (profile.stride(axis), profile.edges[axis].len());
            for index in (0..profile.sums.len()).filter(|index| index / stride % count > 0) {
                profile.sums[index] += profile.sums[index - stride];
            }
        }
        profile
    }

    /// Adds work to the far corners of the boxes that a region overlaps.
    fn spread(&mut self, region: &Region, work: f64) {
        let [xs, ys, zs] = [0, 1, 2].map(|axis| {
            let (edges, Range { start, end }) = (&self.edges[axis], region[axis].clone());
            let first = edges.partition_point(|&edge| edge <= start);
            let corners = (first..edges.len()).take_while(|&at| edges[at - 1] < end);
            let part = |at: usize| (edges[at].min(end) - edges[at - 1].max(start)) / (end - start);
            corners.map(|at| (at * self.stride(axis), part(at))).collect::<Vec<_>>()
        });
        for (z, y) in zs.iter().flat_map(|z| ys.iter().map(move |y| (z, y))) {
            xs.iter().for_each(|x| self.sums[x.0 + y.0 + z.0] += work * x.1 * y.1 * z.1);
        }
    }

    fn stride(&self, axis: usize) -> usize {
        self.edges[..axis].iter().map(Vec::len).product()
    }

    pub fn total(&self) -> f64 {
        self.sums[self.sums.len() - 1]
    }

    pub fn within(&self, cells: &Cells) -> f64 {
        self.within_region(&region_of(cells))
    }

    pub fn within_region(&self, region: &Region) -> f64 {
        self.sum([0, 1, 2].map(|axis| self.terms(axis, &region[axis]))).max(0.0)
    }

    /// The place along an axis before which a box has this much of its work.
    pub fn place_after(&self, cells: &Cells, axis: usize, work: f64) -> f64 {
        let (region, edges) = (region_of(cells), &self.edges[axis]);
        let terms = [0, 1, 2].map(|axis| self.terms(axis, &region[axis]));
        let with =
            |own: Terms| self.sum([0, 1, 2].map(|it| if it == axis { own } else { terms[it] }));
        let before =
            |at: usize| with([(at * self.stride(axis), 1.0), (0, 0.0), (0, 0.0), (0, 0.0)]);
        let target = work + with(self.terms(axis, &(0.0..region[axis].start)));
        let (mut low, mut high) = (0, edges.len() - 1);
        while high - low > 1 {
            let middle = low.midpoint(high);
            if before(middle) < target { low = middle } else { high = middle }
        }
        let part = (target - before(low)) / (before(high) - before(low)).max(f64::MIN_POSITIVE);
        edges[low] + (edges[high] - edges[low]) * part.clamp(0.0, 1.0)
    }

    fn terms(&self, axis: usize, range: &Range<f64>) -> Terms {
        let (edges, stride) = (&self.edges[axis], self.stride(axis));
        let around = |place: f64, sign: f64| {
            let next = edges.partition_point(|&edge| edge < place).clamp(1, edges.len() - 1);
            let part =
                ((place - edges[next - 1]) / (edges[next] - edges[next - 1])).clamp(0.0, 1.0);
            [((next - 1) * stride, sign * (1.0 - part)), (next * stride, sign * part)]
        };
        let ([a, b], [c, d]) = (around(range.end, 1.0), around(range.start, -1.0));
        [a, b, c, d]
    }

    fn sum(&self, [xs, ys, zs]: [Terms; 3]) -> f64 {
        // Nothing comes before the first corner of an axis.
        let used = |terms: Terms| terms.into_iter().filter(|it| it.0 > 0 && it.1 != 0.0);
        let along_x = |first: usize| used(xs).map(|x| x.1 * self.sums[first + x.0]).sum::<f64>();
        used(zs).map(|z| z.1 * used(ys).map(|y| y.1 * along_x(z.0 + y.0)).sum::<f64>()).sum()
    }
}

pub fn region_of(cells: &Cells) -> Region {
    cells.each_ref().map(|range| range.start as f64..range.end as f64)
}

/// So many equal bands of a box, along an axis.
pub fn bands(cells: &Cells, axis: usize, count: usize) -> impl Iterator<Item = Region> {
    let end = move |band: usize| {
        cells[axis].start as f64 + (cells[axis].len() * band) as f64 / count as f64
    };
    (0..count).map(move |band| {
        let mut region = region_of(cells);
        region[axis] = end(band)..end(band + 1);
        region
    })
}
