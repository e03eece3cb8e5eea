//! Undo brings back whatever took interventions away.

use eframe::egui::{Key, Modifiers};

use crate::desk::{COUNTER, Desk};

/// The middle cell is painted 1 at step 10 and gains 10 a step from step 20, up to step 30.
fn steered() -> Desk {
    let mut desk = Desk::running(COUNTER, "size = '9x9'\nsteps = 30");
    desk.enter("Step", "10");
    desk.click("Brush");
    desk.drag("Map of h", &[[0.4, 0.5], [0.5, 0.5], [0.6, 0.5]]);
    desk.enter("Step", "20");
    desk.enter("p", "10");
    desk.enter("Step", "30");
    assert_steered(&mut desk);
    desk
}

#[track_caller]
fn assert_steered(desk: &mut Desk) {
    assert!(desk.shows("10 brush h=1") && desk.shows("20 set p=10"));
    assert_eq!((desk.step(), desk.pointed("h")), (30, "x 5, y 5 h 111".into()));
}

#[test]
fn a_click_of_the_brush_at_an_earlier_step_is_undone_whole() {
    let mut desk = steered();
    desk.enter("Step", "5");
    desk.drag("Map of h", &[[0.5, 0.5]]);
    desk.rest();
    assert!(desk.shows("5 brush h=1") && !desk.shows("20 set p=10"));
    desk.press(Modifiers::COMMAND, Key::Z);
    assert_eq!((desk.step(), desk.pointed("h")), (5, "x 5, y 5 h 5".into()));
    desk.enter("Step", "30");
    assert_steered(&mut desk);

    desk.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::Z);
    assert_eq!(desk.pointed("h"), "x 5, y 5 h 26");
}

#[test]
fn reset_a_restart_and_a_removal_are_undone() {
    let mut desk = steered();
    desk.click("↺ Reset");
    desk.enter("Step", "2");
    assert_eq!(desk.pointed("h"), "x 5, y 5 h 20");
    desk.press(Modifiers::COMMAND, Key::Z);
    assert_steered(&mut desk);

    desk.click("Setup");
    desk.enter("Size along x", "21");
    desk.click("Restart");
    assert_eq!(desk.pointed("h"), "x 11, y 5 h 0");
    desk.click("Steer");
    desk.click("Undo");
    assert_steered(&mut desk);

    desk.click("Remove 20 set p=10.0");
    assert_eq!(desk.pointed("h"), "x 5, y 5 h 21");
    desk.click("Undo");
    assert_steered(&mut desk);
    desk.save();
    assert_eq!(desk.result_of("m.toml"), 111.0);
}

#[test]
fn quick_undos_take_a_change_each_and_can_all_be_redone() {
    let mut desk = steered();
    desk.drag("p slider", &[[0.1, 0.5], [0.2, 0.5], [0.9, 0.5]]);
    for _ in 0..4 {
        desk.harness.key_press_modifiers(Modifiers::COMMAND, Key::Z);
    }
    desk.rest();
    assert_eq!(desk.pointed("h"), "x 5, y 5 h 30");
    desk.click("Redo");
    desk.click("Redo");
    assert_steered(&mut desk);
    assert!(!desk.shows("30 set p="));
}

#[test]
fn the_run_file_names_the_editors_model_after_its_rule_is_undone() {
    let mut desk = Desk::running(COUNTER, "size = '9x9'\nsteps = 6");
    for (step, gain) in [("2", "+ 10"), ("4", "+ 100")] {
        desk.enter("Step", step);
        desk.apply(&COUNTER.replace("+ p", gain));
    }
    desk.save_as("b");
    assert_eq!(desk.result_of("b.toml"), 222.0);
    desk.click("Steer");
    for (button, expected) in [("Undo", 402.0), ("Undo", 600.0), ("Redo", 402.0), ("Redo", 222.0)] {
        desk.click(button);
        desk.save();
        assert_eq!(desk.result_of("b.toml"), expected, "{}", desk.read("b.toml"));
        assert_eq!(desk.read("b.toml").contains("versions"), expected != 600.0);
    }
}
