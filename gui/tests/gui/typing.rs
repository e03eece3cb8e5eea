//! Typing a model key by key, and pointing at hexagons.

use eframe::egui::{Event, Key, Modifiers};

use crate::desk::Desk;

const HEAD: &str = "cadef { dimension 2; state (float h, heat); neighbor up ([0,-1]North); }\n";

fn type_keys(desk: &mut Desk, keys: &str) {
    for key in keys.chars() {
        match key {
            '\n' => desk.harness.key_press(Key::Enter),
            '\t' => desk.harness.key_press(Key::Tab),
            '↓' => desk.harness.key_press(Key::ArrowDown),
            '⎋' => desk.harness.key_press(Key::Escape),
            _ => desk.harness.event(Event::Text(key.into())),
        }
        desk.rest();
    }
}

#[test]
fn names_are_completed_and_lines_indented() {
    let mut desk = Desk::running(&format!("{HEAD}{{ }}"), "size = '9x9'\nsteps = 4");
    desk.edit(HEAD);
    type_keys(&mut desk, "{\nif (step)\nupd\t(cell_h, North_");
    assert!(desk.shows("North_h") && desk.shows("North_heat"));
    type_keys(&mut desk, "↓\n + Ge⎋tX);\n}");
    let typed = format!("{HEAD}{{\n  if (step)\n    update(cell_h, North_heat + GetX);\n}}");
    assert_eq!(desk.node("Model text").value().unwrap(), typed);
    desk.press(Modifiers::COMMAND, Key::Enter);
    desk.enter("Step", "2");
    assert_eq!(desk.pointed("h"), "x 5, y 5 h 5 heat 0");
}

#[test]
fn the_second_row_of_hexagons_lies_half_a_cell_to_the_right() {
    let model = "cadef { dimension 2; lattice hexagonal; boundary fixed; state (float h); }
        init { update(cell_h, MapX); } { }";
    let mut desk = Desk::running(model, "size = '6x3'\nsteps = 4");
    // The middle of the pane is between two cells of the other rows.
    assert_eq!(desk.pointed("h"), "x 3, y 2 h 3.5");
}
