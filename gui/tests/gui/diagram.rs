//! The space-time diagram of one dimension has a row for every step.

use eframe::egui::{Color32, Event, Key, Modifiers};

use crate::desk::{Desk, pixels_of_png, soon};

const RULE_30: &str = include_str!("../../../examples/elementary.cpt");
const WIDTH: usize = 360;
/// The top of viridis.
const YELLOW: [u8; 3] = [0xfd, 0xe7, 0x25];

/// The last 320 states up to this step, by Wolfram's formula: left XOR (centre OR right).
fn rule_30(last: usize) -> Vec<Vec<bool>> {
    let first = (1..=WIDTH).map(|x| x == WIDTH / 2).collect();
    let next = |row: &Vec<bool>| {
        let cell = |x: usize| row[(x + WIDTH - 1) % WIDTH] ^ (row[x] | row[(x + 1) % WIDTH]);
        Some((0..WIDTH).map(cell).collect())
    };
    std::iter::successors(Some(first), next).take(last + 1).skip(last.saturating_sub(319)).collect()
}

#[track_caller]
fn assert_continuous(desk: &Desk) {
    let picture = desk.picture("on");
    let rows = picture.pixels().chunks(WIDTH).take_while(|row| row[0] != Color32::TRANSPARENT);
    let is_on = |pixel: &Color32| pixel.to_array()[..3] == YELLOW;
    let rows: Vec<Vec<_>> = rows.map(|row| row.iter().map(is_on).collect()).collect();
    assert!(rows == rule_30(desk.step() as usize), "{} rows at step {}", rows.len(), desk.step());
}

#[test]
fn jumps_leave_it_continuous_and_the_picture_has_every_row() {
    let mut desk = Desk::running(RULE_30, &format!("size = {WIDTH}"));
    for step in [140, 300, 5000, 4990, 5100, 200] {
        desk.enter("Step", &step.to_string());
        assert_continuous(&desk);
    }
    desk.press(Modifiers::NONE, Key::Comma);
    assert_continuous(&desk);
    let on = u8::from(rule_30(160)[160][180]);
    assert_eq!(desk.pointed("on"), format!("x 181, step 160 on {on}"));

    desk.export("Picture of on…", "p");
    let (width, pixels) = pixels_of_png(&desk.path("p.png"));
    // Each cell has 2 by 2 pixels, from (24, 72).
    let is_on = |x: usize, row: usize| pixels[(72 + 2 * row) * width + 24 + 2 * x] == YELLOW;
    let rows: Vec<Vec<_>> =
        (0..200).map(|row| (0..WIDTH).map(|x| is_on(x, row)).collect()).collect();
    assert!(rows == rule_30(199));
}

#[test]
fn it_is_continuous_after_playing_at_full_speed() {
    let mut desk = Desk::running(RULE_30, &format!("size = {WIDTH}\nsteps = 100000"));
    desk.enter("Speed", "no limit");
    desk.tap("▶ Play");
    soon("the last step", || {
        desk.harness.step();
        desk.step() == 100_000
    });
    desk.rest();
    assert_continuous(&desk);
}

#[test]
fn it_is_continuous_after_a_pause_at_full_speed() {
    let model = "cadef { dimension 1; state (int h); } { update(cell_h, cell_h + 1); }";
    let mut desk = Desk::running(model, "size = 51");
    desk.enter("Speed", "no limit");
    desk.tap("▶ Play");
    soon("many steps", || {
        desk.harness.step();
        desk.step() > 50_000
    });
    desk.click("❚❚ Pause");
    let middle = desk.step() - 319 + 160;
    assert_eq!(desk.pointed("h"), format!("x 26, step {middle} h {middle}"));
}

#[test]
fn zooming_in_on_a_long_line_fetches_its_earlier_rows() {
    let model = "cadef { dimension 1; state (int h); } { update(cell_h, 1000 * GetX + step + 1); }";
    let mut desk = Desk::running(model, "size = 20000");
    desk.enter("Step", "500");
    assert!(desk.label("Legend: ").ends_with("to 20000500 in a sample"));
    desk.harness.hover_at(desk.point("Map of h", [0.501, 0.501]));
    desk.harness.event(Event::Zoom(40.0));
    desk.rest();
    let text = desk.pointed("h");
    let numbers: Vec<i32> = text.split([' ', ',']).flat_map(str::parse).collect();
    let [x, step, value] = numbers[..] else { panic!("{text}") };
    assert!((335..345).contains(&step) && value == 1000 * x + step, "{text}");
}

#[test]
fn rows_keep_their_substate_when_the_rule_adds_one() {
    let mut desk = Desk::running(RULE_30, &format!("size = {WIDTH}"));
    desk.enter("Step", "50");
    desk.apply(&RULE_30.replace("char on", "char before, on"));
    desk.click("Steer");
    desk.enter("Step", "100");
    assert_continuous(&desk);
}
