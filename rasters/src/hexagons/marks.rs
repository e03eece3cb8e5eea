//! Carries marks, the cells that are not 0, from squares to hexagons. The value at a hexagon's
//! centre would leave gaps in a wall, and drop or double a vent.

/// A square of the map. Beyond the edge, the nearest one repeats.
#[derive(Clone, Copy, PartialEq)]
pub enum Square {
    Zero,
    Mark,
    Missing,
}

/// A hexagon's rectangle, as its ends along each axis, in squares.
type Bounds = [[f64; 2]; 2];

/// The square that gives its mark to a hexagon, if one does.
pub fn mark_for(
    bounds: Bounds,
    central: [i64; 2],
    square: impl Fn([i64; 2]) -> Square,
) -> Option<[i64; 2]> {
    let is_zero =
        |[x, y]: [i64; 2], [right, down]: [i64; 2]| square([x + right, y + down]) == Square::Zero;
    let around = || (0..9).filter(|&it| it != 4).map(|it| [it % 3 - 1, it / 3 - 1]);
    if square(central) == Square::Mark && !around().all(|step| is_zero(central, step)) {
        return Some(central);
    }
    let [xs, ys] = bounds.map(|ends| ends.map(|end| (end - 0.5).floor() as i64));
    let is_near =
        |[x, y]: [i64; 2]| (xs[0]..=xs[1] + 1).contains(&x) && (ys[0]..=ys[1] + 1).contains(&y);
    // A line runs between the centres of adjacent squares, and cuts a corner only where it must.
    let is_line = |at: [i64; 2], step @ [right, down]: [i64; 2]| {
        is_near([at[0] + right, at[1] + down])
            && !is_zero(at, step)
            && (right * down == 0 || is_zero(at, [right, 0]) && is_zero(at, [0, down]))
    };
    let near = (ys[0]..=ys[1] + 1).flat_map(|y| (xs[0]..=xs[1] + 1).map(move |x| [x, y]));
    near.filter(|&at| square(at) == Square::Mark).find(|&at| {
        crosses(bounds, at, [0, 0])
            || around().any(|step| is_line(at, step) && crosses(bounds, at, step))
    })
}

/// Whether the line from a square's centre to that of the square `step` away enters the rectangle.
fn crosses(bounds: Bounds, from: [i64; 2], step: [i64; 2]) -> bool {
    let (mut enters, mut leaves) = (0f64, 1f64);
    for axis in 0..2 {
        let [low, high] = bounds[axis].map(|end| end - (from[axis] as f64 + 0.5));
        let [first, last] = match step[axis] {
            0 if (low..high).contains(&0.0) => continue,
            0 => return false,
            1 => [low, high],
            _ => [-high, -low],
        };
        (enters, leaves) = (enters.max(first), leaves.min(last));
    }
    enters < leaves
}
