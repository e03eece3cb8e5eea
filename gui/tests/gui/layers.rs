//! What is laid over a result, and how that result is coloured.

use eframe::egui::Color32;

use crate::desk::{Desk, map, pixels_of_png};

fn is_grey(colour: Color32) -> bool {
    colour.r() == colour.g() && colour.g() == colour.b()
}

#[test]
fn the_overlap_with_an_observed_extent_follows_the_run_and_is_that_of_a_study() {
    let mut desk = Desk::with_front("");
    desk.click("Layers");
    desk.choose("Observed extent…", "seen.asc");
    assert!(desk.shows("Key: seen.asc: overlap 0.000"));
    // Of the 200 cells seen, 5 rows of 10 columns are wet, and as many others.
    desk.enter("Step", "10");
    assert!(desk.shows("overlap 0.200: 50 cells in both, 150 only observed, 50 only simulated"));
    desk.enter("Step", "20");
    assert!(desk.shows("Key: seen.asc: overlap 0.333"));
    desk.enter("Level of the observed condition", "2");
    assert!(desk.shows("Key: seen.asc: overlap 0.000"));
    desk.enter("Level of the observed condition", "0.5");

    // Only the outline is drawn, so that the colours within it stay those of the legend.
    assert!(is_grey(desk.colour_of([15.0, 3.0])));
    desk.drag("Opacity of seen.asc", &[[0.5, 0.5], [1.2, 0.5]]);
    desk.rest();
    assert_eq!(desk.colour_of([15.0, 3.0]), Color32::from_rgb(0, 200, 255));

    desk.save();
    assert!(desk.read("m.toml").contains("match = \"h>0.5=seen.asc\""));
    desk.camelot("sweep m.toml --out check");
    assert!(desk.read("check/members.csv").contains(",0.3333333333333333,"));
    desk.start_again(false);
    desk.open("m.toml");
    assert!(desk.shows("Key: seen.asc") && desk.read("m.toml").contains("\"100%=seen.asc\""));
    assert_eq!(desk.colour_of([15.0, 3.0]), Color32::from_rgb(0, 200, 255));
}

#[test]
fn rasters_vectors_and_points_lie_over_the_map_and_are_saved_with_it() {
    let mut desk = Desk::with_front("");
    // It has cells of 20 m, and covers the western half.
    let coarse = map([10, 10], |x, _| x as f64).replace("cellsize 10", "cellsize 20");
    desk.put("depths.asc", &coarse);
    let road = r#"{"type": "Feature", "properties": {}, "geometry": {"type": "LineString", "coordinates": [[5305, 8005], [5305, 8195]]}}"#;
    desk.put("road.geojson", road);
    desk.put("wells.csv", "name;x;y\nold;5355,0;8105,0\n");
    desk.click("Layers");
    for file in ["depths.asc", "road.geojson", "wells.csv"] {
        desk.choose("Add a layer…", file);
    }
    let check = |desk: &Desk| {
        assert!(desk.shows("Legend: depths.asc is drawn from 1 to 10"));
        let [road, well] = [[31.0, 4.0], [36.0, 10.0]].map(|cell| desk.colour_of(cell));
        assert!(road.r() > road.g() + 50 || road.g() > road.r() + 50, "{road:?}");
        assert!(!is_grey(well) && well != road && is_grey(desk.colour_of([33.0, 4.0])));
        assert_eq!(desk.colour_of([5.0, 4.0]), desk.colour_of([6.0, 4.0]));
        assert_ne!(desk.colour_of([6.0, 4.0]), desk.colour_of([7.0, 4.0]));
    };
    check(&desk);
    desk.save_as("copy.toml");
    desk.open("copy.toml");
    check(&desk);
    desk.click("Layers");
    desk.click("Remove road.geojson");
    assert!(is_grey(desk.colour_of([31.0, 4.0])));
    // The wells keep their colour, although the road's is free now.
    let well = desk.colour_of([36.0, 10.0]);
    desk.click("depths.asc");
    desk.save();
    desk.open("copy.toml");
    assert!(desk.colour_of([36.0, 10.0]) == well && !desk.shows("Legend: depths.asc"));
    desk.click("Layers");

    desk.put(
        "broken.asc",
        "ncols 40\nnrows 20\nxllcorner 5000\nyllcorner 8000\ncellsize 10\n1 2 x\n",
    );
    desk.choose("Add a layer…", "broken.asc");
    assert!(desk.shows("broken.asc: ") && !desk.shows("Key: broken.asc"));
    desk.export("Raster of h…", "depths.asc");
    desk.click("Replace");
    assert!(desk.shows("it is an input of this run") && desk.read("depths.asc") == coarse);
}

#[test]
fn a_line_of_single_cells_stays_whole_on_a_large_map() {
    let model = "cadef { dimension 2; state (char h); } { }";
    let road = r#"{"type": "LineString", "coordinates": [[1001.5, 0], [1001.5, 3000]]}"#;
    let settings = "model = 'm.cpt'\nsize = '3000x3000'\ncell-size = 1\noverlay = ['road.geojson']";
    let mut desk = Desk::with(&[("m.cpt", model), ("m.toml", settings), ("road.geojson", road)]);
    desk.open("m.toml");
    let picture = desk.picture("h");
    assert!(picture.width() < 1000);
    assert!(picture.pixels().chunks(picture.width()).all(|row| row.iter().any(|it| it.r() == 255)));
}

#[test]
fn the_difference_from_a_saved_run_is_exact() {
    let mut desk = Desk::with_front("set.depth = 0.1");
    desk.camelot("run m.toml --save h=old.asc --checkpoint old.ckpt");
    desk.enter("Step", "20");
    desk.click("Layers");
    for saved in ["old.asc", "old.ckpt"] {
        desk.choose("Difference from a saved run…", saved);
        assert!(desk.shows(&format!("Legend: h − {saved} is from 0 to 0")), "{saved}");
    }
    desk.enter("Step", "15");
    desk.click("Totals");
    // Five columns of ten rows are still dry.
    assert!(desk.shows("Legend: h − old.asc is from -0.1 to 0"));
    assert!(desk.shows("area of h − old.asc: 5000") && desk.shows("volume of h − old.ckpt: -500"));
    desk.save();
    desk.open("m.toml");
    assert!(desk.shows("Legend: h − old.ckpt is from -0.1 to 0"));
}

#[test]
fn a_threshold_and_a_log_scale_colour_the_map_and_the_command_lines_pictures() {
    // 0.001, 0.01 and so on up to 10, in five columns.
    let model =
        "cadef { dimension 2; state (double h); } init { update(cell_h, pow(10, GetX - 4)); } { }";
    let mut desk =
        Desk::running(model, "size = '5x1'\nsteps = 0\nsave.h = 'h.png'\nrange.h = '0.001:10'");
    // Matplotlib's viridis at 0, a half and 1.
    let [low, middle, high] = [[68, 1, 84], [33, 145, 140], [253, 231, 37]];
    let is_near =
        |found: [u8; 3], expected: [u8; 3]| (0..3).all(|it| found[it].abs_diff(expected[it]) < 4);
    let colours = |desk: &Desk| {
        Vec::from_iter(desk.picture("h").pixels().iter().map(|it| [it.r(), it.g(), it.b()]))
    };
    assert!(is_near(colours(&desk)[0], low) && !is_near(colours(&desk)[2], middle));
    desk.click("Layers");
    desk.click("Log scale");
    assert!(is_near(colours(&desk)[2], middle) && is_near(colours(&desk)[4], high));
    desk.click("Threshold");
    desk.enter("Threshold value", "0.05");
    let hidden: Vec<_> = desk.picture("h").pixels().iter().map(|it| it.a() == 0).collect();
    assert_eq!(hidden, [true, true, false, false, false]);

    desk.save();
    desk.camelot("run m.toml");
    let (width, pixels) = pixels_of_png(&desk.path("h.png"));
    let row = pixels.chunks(width).find(|row| row.contains(&colours(&desk)[4])).unwrap();
    assert!(row.contains(&colours(&desk)[2]) && !row.iter().any(|&it| is_near(it, low)));
}

#[test]
fn arrows_point_the_way_of_a_pair_of_substates() {
    let mut desk = Desk::with_front("range.h = '0:100'");
    desk.enter("Step", "20");
    desk.click("Layers");
    desk.click("Arrows for a pair of substates");
    assert!(desk.shows("Key: 5 (u, v)"));
    // Whether more white pixels follow each other downwards to the right than upwards.
    let slopes_down = |desk: &Desk| {
        let corners = [[3.0, 7.0], [18.0, 14.0]].map(|it| desk.cell("Map of h", [40.0, 20.0], it));
        let [from, to] = corners.map(|corner| desk.point("Map of h", corner).round());
        let image = desk.screen([from, to].into());
        let is_white = |at: usize| image.pixels().get(at).is_some_and(|it| it.g() > 170);
        let pairs = |offset: usize| {
            (0..image.pixels().len()).filter(|&at| is_white(at) && is_white(at + offset)).count()
        };
        pairs(8 * image.width() + 6) > pairs(8 * image.width() - 6)
    };
    assert!(slopes_down(&desk));
    desk.click("The second counts northwards");
    assert!(!slopes_down(&desk));
    desk.save();
    assert!(desk.read("m.toml").contains("arrows = \"u,-v\""));
}

#[test]
fn the_timeline_and_the_plots_have_the_models_time() {
    let mut desk = Desk::with_front("start = '2024-03-01 12:00'");
    desk.enter("Step", "10");
    assert!(desk.shows("2024-03-01 12:05") && desk.shows("Plot of wet, from 30 to 300 seconds"));

    // A clock without a unit, whose steps grow: 1, 3, 6, 10 and 15.
    let model = "cadef { dimension 1; state (int n); parameter (t 0); } { }
        steering { cpt_set_param(t, t + step + 1); record(\"s\", step); }";
    let mut desk = Desk::running(model, "size = '4'\nclock = 't'\nsteps = 5\nrecords = 'cli.csv'");
    desk.enter("Step", "5");
    assert!(desk.shows("t = 15") && desk.shows("Plot of s, from 1 to 15 t"));
    desk.click("Probe");
    desk.drag("Map of n", &[[0.5, 0.05]]);
    desk.enter("Step", "7");
    assert!(desk.shows("Plot of n, from 15 to 28 t"));
    desk.enter("Step", "5");
    desk.export("Records…", "window.csv");
    desk.camelot("run m.toml");
    assert_eq!(desk.read("window.csv"), desk.read("cli.csv"));
}

#[test]
fn nodata_in_a_saved_raster_counts_as_it_would_if_it_were_loaded() {
    let mut desk = Desk::with_front("");
    let source = map([40, 20], |x, y| if x <= 5 && y == 1 { 3.0 } else { -9999.0 });
    desk.put("source.asc", &source);
    desk.enter("Step", "10");
    desk.click("Layers");
    desk.choose("Difference from a saved run…", "source.asc");
    desk.click("Totals");
    assert!(desk.shows("volume of h: 20000") && desk.shows("volume of h − source.asc: 18500"));
}

#[test]
fn arrows_find_a_channel_that_is_one_cell_wide() {
    let model = "cadef { dimension 2; state (float u, v); }
        init { update(cell_u, GetY == 78 ? 4 : 0.01); update(cell_v, GetY == 78 ? 3 : 0); } { }";
    let desk = Desk::running(model, "size = '200x150'\narrows = 'u,v'");
    assert!(desk.shows("Key: 5 (u, v)"));
}

#[test]
fn a_point_on_a_large_map_gets_a_dot() {
    let model = "cadef { dimension 2; state (char h); } { }";
    let settings = "model = 'm.cpt'\nsize = '3000x3000'\ncell-size = 1\noverlay = ['well.csv']";
    let mut desk =
        Desk::with(&[("m.cpt", model), ("m.toml", settings), ("well.csv", "x,y\n1500,1500\n")]);
    desk.open("m.toml");
    let around = [[0.4, 0.4], [0.6, 0.6]].map(|corner| desk.point("Map of h", corner).round());
    let red = desk.screen(around.into()).pixels().iter().filter(|it| it.r() == 255).count();
    assert!((15..80).contains(&red), "{red}");
}

#[test]
fn panes_labels_and_the_relief_are_as_they_were_left() {
    let view = [
        r#"pane = ["z 0:50", "h >0.5 log magma 'It's deep (m)'"]"#,
        r#"terrain = "h""#,
        r#"relief = "30.0 45.0 2""#,
        r#"overlay = ["seen.asc"]"#,
        r#"style = ["20% #00ff00 'Seen in 2006'=seen.asc"]"#,
        r#"difference = ["h >0.25=seen.asc"]"#,
    ];
    let mut desk = Desk::with_front(&view.join("\n"));
    assert!(desk.shows("Relief of z") && desk.shows("Key: heights × 2"));
    assert!(desk.shows("Key: Seen in 2006"));
    desk.click("Close pane 1");
    desk.click("Export");
    desk.click("Figure of the view…");
    desk.write("Label of the difference in h", "Change");
    desk.click("Cancel");
    desk.save();
    let changed =
        [r#"pane = ["h >0.5 log magma 'It's deep (m)'"]"#, r#"["h >0.25 'Change'=seen.asc"]"#];
    let saved = desk.read("m.toml");
    assert!(view[1..5].iter().chain(&changed).all(|line| saved.contains(line)), "{saved}");
    desk.open("m.toml");
    assert!(!desk.shows("Relief of z") && desk.shows("Relief of h"));
}
