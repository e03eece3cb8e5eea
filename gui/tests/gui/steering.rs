//! Editing, running, steering and going back.

use eframe::egui::{Key, Modifiers};

use crate::desk::{COUNTER, Desk, soon};

#[test]
fn a_steered_example_replays_on_the_command_line() {
    let mut desk = Desk::with(&[]);
    desk.tap("Lava");
    desk.until_it_shows("Map of thickness");
    soon("steps", || {
        desk.harness.step();
        desk.step() > 50
    });
    desk.tap("Brush");
    desk.tap("Add pane");
    desk.until_it_shows("Map of ground");
    desk.drag("Map of ground", &[[0.4, 0.45], [0.5, 0.5], [0.45, 0.55]]);
    desk.drag("strength slider", &[[0.5, 0.5], [0.2, 0.5]]);
    desk.click("❚❚ Pause");
    assert!(desk.shows("brush ground=1") && desk.shows("set strength="));

    desk.click("Model");
    let text = desk.node("Model text").value().unwrap();
    desk.write("Model text", &text.replace("1143.0f", "1200.0f"));
    desk.press(Modifiers::COMMAND, Key::Enter);
    desk.enter("Step", &(desk.step() + 300).to_string());
    desk.click("Rectangle");
    desk.drag("Map of thickness", &[[0.5, 0.5], [0.55, 0.52], [0.6, 0.55]]);
    desk.export("Raster of thickness…", "seen.npy");
    desk.export("Run file up to this step…", "replay");
    desk.press(Modifiers::COMMAND, Key::S);
    desk.enter("File name", "mine");

    let step = desk.step();
    for command in ["run replay.toml --nodes 3".into(), format!("run mine.toml --steps {step}")] {
        desk.camelot(&format!("{command} --save thickness=again.npy"));
        assert!(
            std::fs::read(desk.path("again.npy")).unwrap()
                == std::fs::read(desk.path("seen.npy")).unwrap()
        );
    }
    assert!(
        desk.read("mine.cpt").contains("1200.0f")
            && desk.read("mine.toml").contains(" fill thickness=1 ")
    );
}

#[test]
fn an_error_is_marked_and_mended_and_the_grid_is_kept() {
    let mut desk = Desk::running(COUNTER, "size = '9x9'\nsteps = 20");
    desk.click("▶ Play");
    assert_eq!((desk.step(), desk.pointed("h")), (20, "x 5, y 5 h 20".into()));
    assert!(desk.shows("least: 20"));

    desk.click("Model");
    desk.write("Model text", &COUNTER.replace("+ p", "+ q"));
    desk.press(Modifiers::COMMAND, Key::Enter);
    assert!(desk.shows("Line 2: ") && desk.shows("the old one stays"));
    desk.write("Model text", &COUNTER.replace("+ p", "* 2").replace("float h", "char g; float h"));
    desk.rest();
    assert!(desk.shows("No errors"));
    desk.click("Apply");
    desk.click("▶❙ Step");
    assert_eq!(desk.pointed("h"), "x 5, y 5 g 0 h 40");

    desk.press(Modifiers::COMMAND, Key::F);
    desk.enter("Search", "CELL_H");
    assert!(desk.shows("2 of 2"));
    desk.enter("Step", "7");
    assert_eq!(desk.pointed("h"), "x 5, y 5 h 7");
    desk.enter("Step", "22");
    assert_eq!(desk.pointed("h"), "x 5, y 5 g 0 h 80");
}

#[test]
fn going_back_branches_and_undo_takes_one_change_away() {
    let mut desk = Desk::running(COUNTER, "size = '9x9'\nsteps = 100");
    desk.enter("Step", "50");
    desk.enter("p", "10");
    desk.enter("Step", "100");
    assert_eq!(desk.pointed("h"), "x 5, y 5 h 550");

    desk.drag("Timeline", &[[0.9, 0.5], [0.6, 0.5], [0.2, 0.5]]);
    desk.rest();
    let step = desk.step();
    assert!((17..23).contains(&step), "{step}");
    desk.enter("p", "2");
    desk.enter("Step", "100");
    assert_eq!(desk.pointed("h"), format!("x 5, y 5 h {}", step + 2 * (100 - step)));

    desk.click("Stamp");
    desk.drag("Map of h", &[[0.5, 0.4]]);
    assert_eq!(desk.pointed("h"), "x 5, y 5 h 1");
    desk.press(Modifiers::COMMAND, Key::Z);
    assert_eq!(desk.pointed("h"), format!("x 5, y 5 h {}", step + 2 * (100 - step)));
    desk.click("Undo");
    assert_eq!(desk.pointed("h"), "x 5, y 5 h 550");
    desk.enter("p", "3");
    desk.click("↺ Reset");
    desk.press(Modifiers::NONE, Key::Period);
    assert_eq!((desk.step(), desk.pointed("h")), (1, "x 5, y 5 h 3".into()));
}

#[test]
fn a_fault_stops_at_the_step_before_it() {
    let in_cells = COUNTER.replace("+ p", "+ 1 + 0 * (1 / (step - 30))");
    let in_steering = COUNTER.replace("record(", "assert(step < 30); record(");
    for model in [in_cells, in_steering] {
        let mut desk = Desk::running(&model, "size = '9x9'");
        desk.enter("Step", "500");
        assert!(desk.shows("at step 30"));
        desk.click("Dismiss");
        assert_eq!((desk.step(), desk.pointed("h")), (30, "x 5, y 5 h 30".into()));
    }
}

#[test]
fn slices_lines_and_long_strips_show_their_cells() {
    let model = |dimension: usize| {
        format!(
            "cadef {{ dimension {dimension}; state (int h); }} {{ update(cell_h, GetX + 100 * GetY + 10000 * GetZ); }}"
        )
    };
    let mut desk = Desk::running(&model(3), "size = '5x7x9'\nnodes = 3");
    desk.click("▶❙ Step");
    assert_eq!(desk.pointed("h"), "x 3, y 4, z 5 h 50403");
    desk.click("x");
    desk.enter("Slice", "1");
    assert_eq!(desk.pointed("h"), "x 1, y 4, z 5 h 50401");

    let mut desk = Desk::running(&model(1), "size = 51");
    desk.click("▶❙ Step");
    assert_eq!(desk.pointed("h"), "x 26 h 10126");
    desk.click("Probe");
    desk.drag("Map of h", &[[0.5, 0.5]]);
    desk.until_it_shows("h: 10126");

    let mut desk = Desk::running(&model(2), "size = '20000x63'");
    desk.click("▶❙ Step");
    assert!(desk.pointed("h").contains(", y 32 h 2"));
}

#[test]
fn a_node_is_drained_in_mid_run() {
    let mut desk = Desk::running(
        include_str!("../../../examples/creep.cpt"),
        "size = '300x300'\nnodes = 2\nbackend = 'interpreter'\ncheck-every = 2",
    );
    desk.click("Nodes");
    desk.tap("▶ Play");
    desk.until_it_shows("Drain 1");
    desk.tap("Efficiency");
    desk.write("Efficiency value", "0.2");
    desk.harness.key_press(Key::Enter);
    desk.until_it_shows("target 0.20");
    desk.tap("Drain 1");
    desk.until_it_shows("0 has 300 rows");
    desk.until_it_shows("1 is idle: the user has set it aside");
    desk.click("❚❚ Pause");
    desk.export("Raster of z…", "seen.npy");
    desk.camelot(&format!("run m.cpt --size 300x300 --steps {} --save z=alone.npy", desk.step()));
    assert!(
        std::fs::read(desk.path("alone.npy")).unwrap()
            == std::fs::read(desk.path("seen.npy")).unwrap()
    );
}
