//! Profiles, totals and gauges.

use crate::desk::{Desk, map};

#[test]
fn a_profile_has_the_ground_and_the_flow_along_a_drawn_line() {
    let mut desk = Desk::with_front("");
    desk.enter("Step", "10");
    desk.click("Line");
    desk.use_tool(&[[3.0, 10.0], [20.0, 10.0], [32.0, 10.0]]);
    assert!(desk.shows("Section of z and h") && desk.shows("h from A to B, up to 2"));
    // Another corner, eight rows further south.
    desk.use_tool(&[[32.0, 18.0]]);
    desk.choose("CSV…", "line.csv");
    assert!(desk.read("line.csv").starts_with("distance,x,y,z,h\n"));
    let along = (3..=32).map(|x| (x, 10)).chain((11..=18).map(|y| (32, y)));
    let rows = desk.table("line.csv");
    assert_eq!(rows.len(), 38);
    for (index, (row, (x, y))) in rows.iter().zip(along).enumerate() {
        let (x, y) = (f64::from(x), f64::from(y));
        let depth = if x <= 10.0 { 2.0 } else { 0.0 };
        let expected =
            [10.0 * index as f64, 4995.0 + 10.0 * x, 8205.0 - 10.0 * y, 100.0 - 2.0 * x, depth];
        assert!(row.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9), "{row:?}");
    }
    desk.save();
    assert!(desk.read("m.toml").contains("profile = \"5025,8105 5315,8105 5315,8025\""));
}

#[test]
fn totals_are_those_of_the_map_a_box_or_a_polygon() {
    let mut desk = Desk::with_front("");
    desk.enter("Step", "10");
    desk.click("Totals");
    assert!(desk.shows("volume of h: 20000") && desk.shows("area of h: 10000"));
    desk.click("Region");
    desk.use_tool(&[[8.0, 1.0], [20.0, 5.0], [30.0, 7.0]]);
    assert!(desk.shows("cells of h: 6") && desk.shows("min of h: 0") && desk.shows("max of h: 2"));
    desk.click("Layers");
    desk.click("Threshold");
    assert!(desk.shows("min of h: 2"));
    desk.click("Threshold");
    // A triangle over the cells with x + y up to 12, of which 6 + 5 + … + 1 are wet.
    desk.click("Clear");
    for corner in [[0.6, 0.6], [11.9, 0.6], [0.6, 11.9]] {
        desk.use_tool(&[corner]);
    }
    desk.choose("CSV…", "totals.csv");
    let expected = "substate,step,time,threshold,volume,area,cells,mean,min,max\nh,10,300,0,4200,2100,21,2,0,2\n";
    assert_eq!(desk.read("totals.csv"), expected);
}

#[test]
fn totals_of_a_large_grid_count_every_cell_on_every_node() {
    // Rounding would lose each small value beside the large one.
    let model = "cadef { dimension 2; state (double h); }
        init { update(cell_h, GetX == 1 && GetY == 1 ? 1e17 : GetX == 2 && GetY == 1 ? -1e17 : GetX % 2); } { }";
    let mut desk = Desk::running(model, "size = '1500x1000'\nnodes = 2");
    desk.click("Totals");
    assert!(desk.shows("volume of h: 749999") && desk.shows("cells of h: 750001"));
}

#[test]
fn areas_in_degrees_are_those_on_the_earth() {
    let world = map([360, 180], |_, _| 1.0)
        .replace("5000", "-180")
        .replace("8000", "-90")
        .replace("cellsize 10", "cellsize 1");
    let system = r#"GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]]"#;
    let mut desk = Desk::with(&[("world.asc", &world), ("world.prj", system)]);
    desk.open("world.asc");
    desk.export("Totals…", "totals.csv");
    // The surface of the WGS 84 ellipsoid is 510,065,622 km².
    let area = desk.table("totals.csv")[0][5];
    assert!((area / 510_065_622e6 - 1.0).abs() < 2e-5, "{area}");
}

#[test]
fn a_gauge_that_is_placed_late_has_the_whole_run_and_is_scored() {
    let mut desk = Desk::with_front("");
    desk.enter("Step", "12");
    desk.click("Gauge");
    desk.use_tool(&[[5.0, 8.0]]);
    desk.use_tool(&[[30.0, 8.0]]);
    assert_eq!(desk.step(), 12);
    assert!(desk.shows("h@g1: 2  (min 0, max 2)") && desk.shows("h@g2: 0"));
    assert!(desk.text("Plot of h@g1").ends_with("to 360 seconds"));

    // The water arrives at 150 s. Against a mean of 1, the errors are 1, 0, 1 and 0.
    desk.put("levels.csv", "t;g1\n60;1\n120;0\n180;1\n240;2\n9000;7\n");
    desk.click("Observations");
    desk.choose("Of h@g1…", "levels.csv");
    assert!(desk.shows("h@g1: 2, nse 0.000"));
    desk.click("Layers");
    desk.click("rmse");
    assert!(desk.shows("h@g1: 2, rmse 0.707"));

    desk.choose("CSV…", "window.csv");
    desk.save();
    assert!(desk.read("m.toml").contains("\"g1=5045.0,8125.0\""));
    desk.camelot("run m.toml --steps 12 --records cli.csv");
    assert_eq!(desk.read("window.csv"), desk.read("cli.csv"));
    desk.click("Steer");
    desk.click("Undo");
    assert!(desk.shows("h@g1") && !desk.shows("h@g2"));
}
