//! What the command line says about inputs is shown, and Setup can answer what it refuses.

use std::io::Write;
use std::path::Path;

use crate::desk::{COUNTER, Desk};

const STILL: &str = "cadef { dimension 2; boundary fixed; state (float h); } { }";

/// With this model, and `h` loaded from a file that has these bytes.
fn loading(model: &str, name: &str, file: &[u8]) -> Desk {
    let settings = format!("model = 'm.cpt'\nsteps = 0\nload.h = '{name}'");
    let mut desk = Desk::with(&[("m.cpt", model), ("m.toml", &settings)]);
    std::fs::write(desk.path(name), file).unwrap();
    desk.open("m.toml");
    desk
}

#[test]
fn tessina_has_the_notes_of_the_command_line_and_exact_extremes() {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/terrain/tessina");
    if !data.is_dir() {
        // The test runner would swallow `eprintln!`.
        writeln!(std::io::stderr(), "skipped Tessina: there is no {}", data.display()).unwrap();
        return;
    }
    let [dem, source] = ["dem.asc", "source.asc"].map(|name| data.join(name));
    let cells = |path: &Path| -> Vec<f32> {
        let text = std::fs::read_to_string(path).unwrap();
        text.split_whitespace().skip(12).map(|number| number.parse().unwrap()).collect()
    };
    let outside = cells(&dem).iter().filter(|&&height| height == 0.0).count();
    let thickest = cells(&source).into_iter().fold(0.0, f32::max);
    let settings = format!("load = {{ dem = {dem:?}, h = {source:?} }}\nsave.h = 'h.png'");
    let desk = Desk::running(include_str!("../../../examples/landslide.cpt"), &settings);
    desk.node(&format!(
        "NODATA: {outside} cells outside the domain, {} within",
        496 * 610 - outside
    ));
    desk.node(&format!("Legend: h is from 0 to {thickest}"));
}

#[test]
fn warnings_and_notes_stay_in_sight_until_they_are_dismissed() {
    let model = COUNTER.replace("{ update", "init { update(cell_h, 1); }\n{ p + 1; update");
    let mut desk = loading(&model, "h.csv", b"1,2\n3,4\n");
    let said = ["m.cpt:3: nothing uses this value", "so this update in `init` is dropped"];
    for step in ["5", "2"] {
        desk.enter("Step", step);
        assert!(said.iter().all(|words| desk.shows(words)) && desk.shows("Messages (2)"));
    }
    desk.click("Dismiss the note");
    desk.click("Dismiss the note");
    assert!(!said.iter().any(|words| desk.shows(words)));
    desk.click("Messages (2)");
    assert!(said.iter().all(|words| desk.shows(words)));
}

#[test]
fn setup_says_what_a_nodata_marker_of_0_means() {
    let map = "ncols 3\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 10\nNODATA_value 0\n1 0 3\n";
    let mut desk = loading(STILL, "h.asc", map.as_bytes());
    assert!(desk.shows("has the NODATA marker 0"));
    desk.click("Setup");
    desk.click("Domain");
    desk.click("h");
    desk.node("NODATA: 1 cell outside the domain, 2 within");
    desk.click("NODATA in h is");
    desk.enter("NODATA in h is value", "7");
    assert!(desk.pointed("h").ends_with("h 7") && !desk.shows("outside the domain"));
    desk.save();
    desk.camelot("run m.toml --save h=h.csv");
    let saved: Vec<f64> = desk.read("h.csv").trim().split(',').flat_map(str::parse).collect();
    assert_eq!(saved, [1.0, 7.0, 3.0]);

    desk.open("h.asc");
    desk.node("Legend: value is from 1 to 3");
}

#[test]
fn setup_chooses_a_band() {
    let mut desk = loading(STILL, "two.tif", include_bytes!("../data/two_band.tif"));
    assert!(desk.shows("it has 2 bands"));
    desk.click("Setup");
    desk.click("Band for h");
    desk.node("Legend: h is from 1 to 1");
    desk.enter("Band for h value", "2");
    desk.node("Legend: h is from 2 to 2");
    desk.save();
    assert!(desk.read("m.toml").contains("two.tif:2") && !desk.shows("cannot run"));

    desk.open("two.tif");
    desk.click("Add pane");
    assert!(desk.shows("Map of value[0]") && desk.shows("Map of value[1]"));
}

#[test]
fn setup_lets_a_model_work_in_the_maps_own_unit() {
    let model = STILL.replace("{ }", "{ update(cell_h, CellWidth); }");
    let mut desk = loading(&model, "feet.tif", include_bytes!("../data/feet.tif"));
    assert!(desk.shows("`--map-unit own`"));
    desk.click("Setup");
    desk.click("Map unit");
    desk.click("the map's own");
    desk.enter("Step", "1");
    desk.node("Legend: h is from 10 to 10");
    desk.save();
    desk.camelot("run m.toml");
}
