//! Every number that the window shows is exact, or says that it is not.

use eframe::egui::Color32;

use crate::desk::{Desk, pixels_of_png};

const MAGENTA: [u8; 3] = [255, 0, 255];

/// Ones, but for one peak and one trough that no sample would meet.
const SPIKES: &str = "cadef { dimension 2; state (float h); }
init { update(cell_h, GetX == 318 && GetY == 212 ? 17.97 : GetX == 8 && GetY == 662 ? -3 : 1); }
{ update(cell_h, cell_h); }";

#[test]
fn the_legend_and_the_histogram_count_every_cell() {
    for (size, cells) in [("700x700", 490_000), ("1500x1000'\nnodes = '3", 1_500_000)] {
        let desk = Desk::running(SPIKES, &format!("size = '{size}'"));
        desk.node("Legend: h is from -3 to 17.97");
        desk.node(&format!("h in view, from -3 to 17.97: {cells} cells other than 0"));
    }
}

#[test]
fn a_large_grid_is_sampled_only_while_it_runs_and_says_so() {
    let mut desk = Desk::running(SPIKES, "size = '1500x1000'");
    desk.tap("▶ Play");
    desk.until_it_shows(" in a sample: about 1500000 cells");
    assert!(desk.label("Legend: ").ends_with(" in a sample"));
    desk.click("❚❚ Pause");
    desk.node("Legend: h is from -3 to 17.97");
}

#[test]
fn the_figures_of_a_slice_leave_out_the_other_planes() {
    let model = "cadef { dimension 3; state (int h); }
        init { update(cell_h, GetX - 1 + 100 * GetY + 10000 * GetZ); } { }";
    let mut desk = Desk::running(model, "size = '5x7x9'\nnodes = 3");
    desk.node("h in view, from 50100 to 50704: 35 cells other than 0");
    desk.click("x");
    desk.enter("Slice", "2");
    desk.node("h in view, from 10101 to 90701: 63 cells other than 0");
}

#[test]
fn a_long_plot_keeps_its_peak() {
    let model = "cadef { dimension 2; state (float h); }
        { update(cell_h, step == 12345 ? 85.5 : step == 23457 ? -2 : step % 61); }
        steering { record(\"peak\", region_max(All, h)); }";
    let mut desk = Desk::running(model, "size = '9x9'");
    desk.click("Probe");
    desk.drag("Map of h", &[[0.5, 0.5]]);
    for (step, extremes) in [(30_000, "-2, max 85.5"), (20_000, "0, max 85.5"), (9000, "0, max 60")]
    {
        desk.enter("Step", &step.to_string());
        for (tab, name) in [("Records", "peak"), ("Probed cell", "h")] {
            desk.click(tab);
            desk.node(&format!("{name}: {}  (min {extremes})", (step - 1) % 61));
        }
    }
}

#[test]
fn nan_has_a_colour_of_its_own_and_a_warning() {
    let model = "cadef { dimension 2; boundary fixed; state (float h, unseen); }
        { update(cell_h, GetX == 2 ? sqrt(-cell_h) : cell_h); update(cell_unseen, 1 / (cell_h - 1)); }
        steering { record(\"total\", region_sum(All, h)); }";
    let map = "ncols 3\nnrows 3\nxllcorner 0\nyllcorner 0\ncellsize 1\nNODATA_value -9\n\
               1 2 3\n4 5 6\n-9 8 9\n";
    let settings = "model = 'm.cpt'\nload.h = 'h.asc'";
    let mut desk = Desk::with(&[("m.cpt", model), ("h.asc", map), ("m.toml", settings)]);
    desk.open("m.toml");
    assert!(!desk.shows("NaN"));
    desk.enter("Step", "1");
    desk.node("⚠ At step 1, h is NaN in 3 cells");
    desk.node("⚠ At step 1, unseen is infinite in 1 cell");
    desk.node("Legend: h is from 1 to 9");
    desk.node("total: NaN");
    desk.enter("Step", "2");
    assert_eq!(desk.pointed("h"), "x 2, y 2 h NaN unseen NaN");

    for terrain in ["No terrain", "Shade by h"] {
        desk.click("Terrain");
        desk.click(terrain);
        let [_, middle, _, .., outside, _, _] = desk.picture("h").pixels()[..] else { panic!() };
        assert_eq!([middle, outside], [Color32::from_rgb(255, 0, 255), Color32::TRANSPARENT]);
    }
    desk.export("Picture of h…", "p");
    let (width, pixels) = pixels_of_png(&desk.path("p.png"));
    // The map has 720 pixels on a side, from (24, 72).
    let bottom_row = [144, 384].map(|x| pixels[672 * width + x]);
    assert_eq!(bottom_row, [[255; 3], MAGENTA]);
    desk.export("Animation of h…", "a");
    assert!(std::fs::read(desk.path("a.gif")).unwrap().windows(3).any(|it| it == MAGENTA));

    desk.enter("Step", "0");
    assert!(!desk.shows("NaN in"));
}

#[test]
fn diffusion_that_blows_up_is_pointed_out_while_it_runs() {
    let heat = include_str!("../../../examples/heat.cpt");
    let mut desk = Desk::running(heat, "size = '20x20'\nset.alpha = 5");
    desk.tap("▶ Play");
    desk.until_it_shows("t is NaN in 400 cells");
}
