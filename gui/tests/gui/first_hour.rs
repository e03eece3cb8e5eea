//! What a newcomer needs.

use eframe::egui::{Key, Modifiers, Theme};

use crate::desk::{COUNTER, Desk};

#[test]
fn a_new_model_runs_and_is_saved_under_a_name() {
    let mut desk = Desk::with(&[]);
    desk.click("New model");
    assert!(desk.shows("No errors") && desk.step() == 0);
    desk.enter("Step", "30");
    assert!(desk.shows("peak: 0.9") || desk.shows("peak: 1"));
    desk.save();
    desk.enter("File name", "mine");
    desk.camelot("run mine.toml --steps 1 --save h=h.csv");
    assert!(desk.read("mine.cpt").contains("cadef") && desk.first_cell("h.csv") == 0.0);
}

#[test]
fn the_manual_opens_at_the_language_and_can_be_searched() {
    let mut desk = Desk::with(&[]);
    desk.click("Help");
    desk.click("Language reference");
    assert!(desk.shows("Hexagons") && desk.shows("cadef"));
    assert!(desk.harness.ctx.text_edit_focused());
    desk.write("Search the manual", "Nash–SUTCLIFFE");
    desk.rest();
    assert!(desk.shows("the Kling–Gupta efficiency"));
    desk.write("Search the manual", "zebra");
    desk.rest();
    assert!(desk.shows("does not have these words"));
    desk.press(Modifiers::NONE, Key::F1);
    assert!(!desk.shows("Search the manual"));
}

#[test]
fn the_theme_is_remembered() {
    let mut desk = Desk::with(&[]);
    for (name, theme) in [("Light", Theme::Light), ("Dark", Theme::Dark)] {
        desk.click("View");
        desk.click(name);
        desk.start_again(false);
        assert_eq!(desk.harness.ctx.options(|it| it.theme_preference), theme.into());
    }
}

#[test]
fn a_slider_that_a_series_drives_is_marked() {
    let settings = "model = 'm.cpt'\nsize = '4x4'\nseries.p = 'p.csv'";
    let mut desk =
        Desk::with(&[("m.cpt", COUNTER), ("m.toml", settings), ("p.csv", "step,p\n0,1\n5,2\n")]);
    desk.open("m.toml");
    assert!(desk.shows("A series drives p") && !desk.shows("Vary p in a study"));
    desk.click("Setup");
    desk.click("Remove p.csv");
    desk.click("Steer");
    assert!(!desk.shows("A series drives p") && desk.shows("Vary p in a study"));
}
