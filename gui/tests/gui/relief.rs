//! The terrain in three dimensions.

use eframe::egui::{Color32, ColorImage};

use crate::desk::Desk;

/// A hill in the north-west, with a cap of `h` that grows, and a patch of it in the south-east.
const HILL: &str = "cadef { dimension 2; boundary fixed; state (float z, h); }
init { update(cell_z, fmaxf(0, 30 - 2 * hypotf(GetX - 30, GetY - 30))); }
{ update(cell_h, cell_z > 24 ? 2 : hypotf(GetX - 75, GetY - 75) < 4); }";

/// The number and the mean place of the pixels that are like a colour.
fn patch(image: &ColorImage, colour: Color32) -> (usize, [f32; 2]) {
    let is_like = |pixel: &Color32| (0..3).all(|it| pixel[it].abs_diff(colour[it]) < 55);
    let found: Vec<_> =
        image.pixels().iter().enumerate().filter(|it| is_like(it.1)).map(|it| it.0).collect();
    let mean = |part: &dyn Fn(usize) -> usize| {
        found.iter().map(|&at| part(at) as f32).sum::<f32>() / found.len() as f32
    };
    (found.len(), [mean(&|at| at % image.width()), mean(&|at| at / image.width())])
}

#[test]
fn the_flow_is_draped_on_the_terrain_which_turns_while_the_run_goes_on() {
    let settings = "size = '100x100'\nsave.h = 'h.png'\nshade = 'z'\nrange.h = '0:2'";
    let mut desk = Desk::running(HILL, settings);
    desk.click("▶❙ Step");
    desk.click("3-D");
    let patches = |desk: &Desk| {
        let image = desk.screen(desk.node("Relief of h").rect());
        [Color32::from_rgb(235, 215, 35), Color32::from_rgb(33, 145, 140)]
            .map(|it| patch(&image, it))
    };
    let [(_, cap), (area, low)] = patches(&desk);
    assert!(area > 100 && cap[1] + 100.0 < low[1], "{cap:?} {low:?}");

    // Half a turn brings the hill to the front, and from low down it then hides the patch.
    desk.tap("▶ Play");
    let (width, height) = desk.node("Relief of h").rect().size().into();
    let turn = (std::f32::consts::PI * 1.25 - 0.45) * 160.0 / width;
    desk.drag("Relief of h", &[[0.95, 0.5], [0.5, 0.5], [0.95 - turn, 0.5]]);
    let step = desk.step();
    crate::desk::soon("more steps", || {
        desk.harness.step();
        desk.step() > step
    });
    let [(_, cap), (area, low)] = patches(&desk);
    assert!(
        area > 100 && (cap[0] - low[0]).abs() < 8.0 && cap[1] > low[1] - 30.0,
        "{cap:?} {low:?}"
    );
    desk.drag("Relief of h", &[[0.5, 0.5], [0.5, 0.45], [0.5, 0.5 - 70.0 / height]]);
    let [(cap, _), (area, _)] = patches(&desk);
    assert!(cap > 100 && area < 20, "{cap} {area}");
}
