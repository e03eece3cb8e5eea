//! The vectors that arrows show.

use camelot_run::{Result, Run};
use camelot_runtime::Stride;

use super::viewport::{Subject, Viewport};
use crate::grid::axes_of;

/// Up to so many cells along each side of an arrow's block are looked at.
const SAMPLES: usize = 16;

/// For each arrow, the longest vector in the block of cells around it, so that a narrow channel
/// between two arrows is not missed. It is NaN outside the domain.
pub fn longest_vectors(run: &mut Run, viewport: &Viewport) -> Result<Vec<[f64; 2]>> {
    let Some((layers, blocks)) = &viewport.arrows else { return Ok(Vec::new()) };
    let extent = axes_of(viewport.plane).map(|axis| run.size()[axis]);
    let samples @ [across, down] = [0, 1].map(|axis| {
        let Stride { first, step, count } = blocks[axis];
        let (first, side) = (first.saturating_sub(step / 2), step);
        let step = side.div_ceil(SAMPLES);
        Stride { first, step, count: (count * side).min(extent[axis] - first).div_ceil(step) }
    });
    let mut part = |name| Subject::of(name).fetch(run, viewport.cells(samples)).map(|it| it.0);
    let vectors = part(&layers[0])?.into_iter().zip(part(&layers[1])?).map(<[f64; 2]>::from);
    let block = |axis: usize, sample: usize| sample * samples[axis].step / blocks[axis].step;
    let rows = (0..down.count).map(|row| block(1, row) * blocks[0].count);
    let owners = rows.flat_map(|row| (0..across.count).map(move |column| row + block(0, column)));
    let square = |[east, south]: [f64; 2]| east * east + south * south;
    let mut longest = vec![[f64::NAN; 2]; blocks[0].count * blocks[1].count];
    for (owner, vector) in owners.zip(vectors) {
        if square(vector) > square(longest[owner]) || square(longest[owner]).is_nan() {
            longest[owner] = vector;
        }
    }
    Ok(longest)
}
