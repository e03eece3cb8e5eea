//! How a step's work is spread over the grid. Quiet tiles and branches make cells unequal.

use std::ops::Range;

use camelot_runtime::Cells;

/// A profile that varies along several axes is coarsened to about so many boxes.
const MOST_BOXES: f64 = 2e4;

/// A box whose faces need not lie between cells.
pub type Region = [Range<f64>; 3];

/// A summed-area table of boxes within which the work is even. The work of a step with every cell
/// awake is 1.
#[derive(Clone, Debug)]
pub struct Profile {
    /// Where the boxes end along each axis.
    ends: [Vec<f64>; 3],
    /// For each box, with x fastest: its work and that of all that are no later on any axis.
    sums: Vec<f64>,
}

/// Boxes along one axis, whose weighted sums give the work between two places.
#[derive(Clone, Copy, Default)]
struct Terms {
    all: [(usize, f64); 4],
    count: usize,
}

impl Terms {
    fn of(index: usize, weight: f64) -> Terms {
        Terms { all: [(index, weight); 4], count: 1 }
    }

    fn push(&mut self, index: usize, weight: f64) {
        self.all[self.count] = (index, weight);
        self.count += usize::from(weight != 0.0);
    }

    fn sum(&self, value: impl Fn(usize) -> f64) -> f64 {
        self.all[..self.count].iter().map(|&(index, weight)| weight * value(index)).sum()
    }
}

impl Profile {
    pub fn even(size: [usize; 3], work: f64) -> Profile {
        Profile { ends: size.map(|cells| vec![cells as f64]), sums: vec![work] }
    }

    /// The parts cover the grid once, and each has its work.
    pub fn of_parts(parts: &[(Region, f64)]) -> Profile {
        let mut ends = [0, 1, 2].map(|axis| {
            let mut ends: Vec<_> = parts.iter().map(|it| it.0[axis].end).collect();
            ends.dedup();
            ends.sort_by(f64::total_cmp);
            ends.dedup();
            ends
        });
        if let varying @ 2.. = ends.iter().filter(|ends| ends.len() > 1).count() {
            let most = MOST_BOXES.powf(1.0 / varying as f64) as usize;
            for ends in ends.iter_mut().filter(|ends| ends.len() > most) {
                *ends = (1..=most).map(|at| ends[at * ends.len() / most - 1]).collect();
            }
        }
        let mut profile = Profile { sums: vec![0.0; ends.iter().map(Vec::len).product()], ends };
        let mut hints = [0; 3];
        for (region, work) in parts {
            // No cell is quite free, or there would be no telling where to cut.
            profile.spread(region, work.max(1e-13), &mut hints);
        }
        let mut stride = 1;
        for count in profile.ends.each_ref().map(Vec::len) {
            for line in profile.sums.chunks_mut(stride * count) {
                (stride..line.len()).for_each(|index| line[index] += line[index - stride]);
            }
            stride *= count;
        }
        profile
    }

    /// Adds work to the boxes that a region overlaps. Regions mostly follow each other, so `hints`
    /// keep the last box of the one before.
    fn spread(&mut self, region: &Region, work: f64, hints: &mut [usize; 3]) {
        let Profile { ends, sums } = self;
        let mut overlapped = |axis: usize| {
            let (ends, Range { start, end }) = (&ends[axis], region[axis].clone());
            let first = match ends[hints[axis]] == start {
                true => hints[axis] + 1,
                false => ends.partition_point(|&each| each <= start),
            };
            hints[axis] = first + ends[first..].iter().take_while(|&&each| each < end).count();
            let part = move |at: usize| {
                (ends[at].min(end) - start_of(ends, at).max(start)) / (end - start)
            };
            (first..hints[axis] + 1).map(move |at| (at, part(at)))
        };
        let (xs, ys, zs) = (overlapped(0), overlapped(1), overlapped(2));
        for (z, z_part) in zs {
            for (y, y_part) in ys.clone() {
                let (first, work) =
                    ((z * ends[1].len() + y) * ends[0].len(), work * y_part * z_part);
                xs.clone().for_each(|(x, part)| sums[first + x] += work * part);
            }
        }
    }

    pub fn total(&self) -> f64 {
        self.sums[self.sums.len() - 1]
    }

    pub fn within(&self, cells: &Cells) -> f64 {
        self.within_region(&region_of(cells))
    }

    pub fn within_region(&self, region: &Region) -> f64 {
        self.sum(&self.terms_of(region)).max(0.0)
    }

    /// The place along an axis before which a box that spans that axis has this much of its work.
    pub fn place_after(&self, cells: &Cells, axis: usize, work: f64) -> f64 {
        let (mut terms, ends) = (self.terms_of(&region_of(cells)), &self.ends[axis]);
        let mut up_to = |at: usize| {
            terms[axis] = Terms::of(at, 1.0);
            self.sum(&terms)
        };
        let (mut low, mut high) = (0, ends.len() - 1);
        while low < high {
            let middle = low.midpoint(high);
            if up_to(middle) < work { low = middle + 1 } else { high = middle }
        }
        let (before, start) = (low.checked_sub(1).map_or(0.0, &mut up_to), start_of(ends, low));
        let part = (work - before) / (up_to(low) - before).max(f64::MIN_POSITIVE);
        start + (ends[low] - start) * part.clamp(0.0, 1.0)
    }

    #[inline]
    fn terms_of(&self, [xs, ys, zs]: &Region) -> [Terms; 3] {
        [self.terms(0, xs), self.terms(1, ys), self.terms(2, zs)]
    }

    #[inline]
    fn terms(&self, axis: usize, range: &Range<f64>) -> Terms {
        let (ends, mut terms) = (&self.ends[axis], Terms::default());
        if range.start == 0.0 && range.end == ends[ends.len() - 1] {
            return Terms::of(ends.len() - 1, 1.0);
        }
        for (place, sign) in [(range.end, 1.0), (range.start, -1.0)] {
            let at = ends.partition_point(|&end| end < place).min(ends.len() - 1);
            let part = (place - start_of(ends, at)) / (ends[at] - start_of(ends, at));
            terms.push(at, sign * part);
            if at > 0 {
                terms.push(at - 1, sign * (1.0 - part));
            }
        }
        terms
    }

    #[inline]
    fn sum(&self, [xs, ys, zs]: &[Terms; 3]) -> f64 {
        let (width, height) = (self.ends[0].len(), self.ends[1].len());
        zs.sum(|z| ys.sum(|y| xs.sum(|x| self.sums[(z * height + y) * width + x])))
    }
}

fn start_of(ends: &[f64], index: usize) -> f64 {
    index.checked_sub(1).map_or(0.0, |before| ends[before])
}

fn region_of([xs, ys, zs]: &Cells) -> Region {
    let places = |range: &Range<usize>| range.start as f64..range.end as f64;
    [places(xs), places(ys), places(zs)]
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
