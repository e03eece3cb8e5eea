//! Saving loses nothing, and what it writes runs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use eframe::egui::{Key, Modifiers};

use crate::desk::{COUNTER, Desk};

/// Every file under a folder, with its content.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = BTreeMap::new();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        match path.is_dir() {
            true => all.extend(contents(&path)),
            false => drop(all.insert(path.clone(), std::fs::read(path).unwrap())),
        }
    }
    all
}

/// Whether a file beside `name`, under another name, has this text.
fn is_kept_aside(desk: &Desk, name: &str, text: &str) -> bool {
    let files = contents(&desk.path("")).into_iter();
    files.filter(|it| it.0 != desk.path(name)).any(|it| it.1 == text.as_bytes())
}

fn with_include() -> String {
    format!("#include \"parts/gain.h\"\n{}", COUNTER.replace("+ p", "+ GAIN"))
}

#[test]
fn save_as_makes_a_model_and_outputs_of_its_own() {
    let settings = "# Mine\nmodel = 'a.cpt'\nsize = '9x9'\nsteps = 4\n\
                    save = ['h=a.csv', 'h=last.csv']\nrecords = 'r.csv'\n";
    let mut desk = Desk::with(&[("a.cpt", COUNTER), ("a.toml", settings)]);
    desk.camelot("run a.toml");
    let originals = ["a.cpt", "a.toml", "a.csv", "last.csv", "r.csv"];
    let before = originals.map(|name| desk.read(name));
    desk.open("a.toml");
    desk.edit(&COUNTER.replace("+ p", "+ 3"));
    desk.save_as("b");
    desk.camelot("run b.toml");
    assert_eq!(["b.csv", "b-last.csv"].map(|name| desk.first_cell(name)), [12.0; 2]);
    assert!(desk.read("b-r.csv").ends_with("3,12\n") && desk.read("b.toml").starts_with("# Mine"));

    desk.edit(&COUNTER.replace("+ p", "+ 5"));
    desk.save();
    assert_eq!(desk.result_of("b.toml"), 20.0);
    assert_eq!(originals.map(|name| desk.read(name)), before);
}

#[test]
fn save_as_leaves_the_old_folder_alone_and_takes_the_included_files_along() {
    let mut desk = Desk::with(&[
        ("old/a.cpt", &with_include()),
        ("old/a.cnf", "5 3 1"),
        ("old/parts/gain.h", "#define GAIN 7\n"),
        ("old/a.toml", "model = 'a.cpt'\nsteps = 4\nsave = ['h=h.csv']\nout = '.'"),
        ("new/taken.cpt", "// another model"),
    ]);
    let before = contents(&desk.path("old"));
    desk.open("old/a.toml");
    desk.enter("Step", "2");
    desk.apply(&with_include().replace("GAIN", "2 * GAIN"));
    desk.save_as("../new/taken");
    assert!(desk.shows("taken.cpt: it exists already") && !desk.path("new/taken.toml").exists());
    desk.save_as("b");
    assert_eq!(contents(&desk.path("old")), before);

    std::fs::remove_dir_all(desk.path("old")).unwrap();
    desk.camelot("run new/b.toml");
    assert_eq!(desk.first_cell("new/b-h.csv"), 2.0 * 7.0 + 2.0 * 14.0);
    assert_eq!(desk.read("new/b-h.csv").lines().count(), 3);
    assert_eq!(desk.read("new/taken.cpt"), "// another model");
}

#[test]
fn comments_and_the_changes_of_another_editor_are_kept() {
    let model = COUNTER.replace("p 1", "p 1, q 0").replace("+ p", "+ p + q");
    let first = "# The title\nmodel = 'm.cpt'\n\nSize = [9, 9] # small\nsteps = 4 # short\n\
                 cell_size = 2.5 # metres\nat = [\n  # The storm\n  '1: set q=10', # begins\n  \
                 '3 set q=0' # ends\n]\n\n[set] # parameters\np = 1 # the rate\n";
    let mut desk = Desk::with(&[("m.cpt", &model), ("m.toml", first)]);
    desk.open("m.toml");
    desk.enter("p", "2");
    desk.click("↺ Reset");
    desk.click("Setup");
    desk.click("Cell size");
    desk.enter("Step", "1");
    desk.click("Steer");
    desk.enter("q", "20");
    let theirs = first.replace("steps = 4", "# By hand\nsteps = 5") + "q = 100\n";
    desk.put("m.toml", &theirs);
    desk.save();
    let expected = "# The title\nmodel = 'm.cpt'\n\nSize = [9, 9] # small\n# By hand\n\
                    steps = 5 # short\nat = [\n  # The storm\n  \"1 set q=20.0\", # begins\n  \
                    '3 set q=0', # ends\n]\n\n[set] # parameters\np = 2.0 # the rate\nq = 100\n\
                    # metres\n";
    assert_eq!(desk.read("m.toml"), expected);
    assert_eq!(desk.result_of("m.toml"), 5.0 * 2.0 + 100.0 + 2.0 * 20.0);

    // The window has taken the changes in, and does not undo them at the next save.
    desk.enter("Step", "5");
    assert_eq!(desk.pointed("h"), "x 5, y 5 h 150");
    desk.save();
    assert_eq!(desk.read("m.toml"), expected);
}

#[test]
fn interventions_from_both_sides_are_merged() {
    let mut desk = Desk::running(COUNTER, "size = '9x9'\nsteps = 6\nat = ['4 set p=0']");
    desk.enter("Step", "1");
    desk.enter("p", "10");
    desk.put("m.toml", &desk.read("m.toml").replace("'4 set p=0'", "'5 set p=100'"));
    desk.save();
    desk.enter("Step", "6");
    assert_eq!((desk.result_of("m.toml"), desk.pointed("h")), (141.0, "x 5, y 5 h 141".into()));
}

#[test]
fn a_conflict_keeps_both_versions_and_a_broken_file_is_left_alone() {
    let mut desk = Desk::running(COUNTER, "size = '9x9'\nsteps = 4");
    desk.click("Setup");
    desk.enter("Steps value", "6");
    let theirs = desk.read("m.toml").replace("steps = 4", "steps = 50");
    desk.put("m.toml", &format!("{theirs}\nhalf a thou"));
    desk.save();
    assert!(desk.shows("m.toml:4: ") && desk.read("m.toml").ends_with("half a thou"));

    desk.put("m.toml", &theirs);
    desk.save();
    assert!(desk.shows("another program has changed `steps` too"));
    assert!(desk.result_of("m.toml") == 6.0 && is_kept_aside(&desk, "m.toml", &theirs));
}

#[test]
fn a_model_that_only_another_editor_has_changed_is_taken_in() {
    let mut desk = Desk::running(COUNTER, "size = '9x9'\nsteps = 4");
    let theirs = COUNTER.replace("+ p", "+ 3");
    desk.put("m.cpt", &theirs);
    desk.save();
    desk.click("Model");
    assert_eq!([desk.read("m.cpt"), desk.node("Model text").value().unwrap()], [&*theirs; 2]);
}

#[test]
fn an_example_whose_rule_is_replaced_runs_when_saved() {
    let line = "cadef { dimension 1; state (float h); } { update(cell_h, cell_h + 1); }";
    for (example, rule, is_applied) in [
        ("Lava", COUNTER, false),
        ("Landslide", &COUNTER.replace("cell_h", "cell_g").replace(" h)", " g)"), true),
        ("Epidemic", line, true),
    ] {
        let mut desk = Desk::with(&[]);
        desk.tap(example);
        desk.until_it_shows("Map of");
        desk.click("↺ Reset");
        desk.enter("Step", "3");
        if is_applied {
            desk.apply(rule)
        } else {
            desk.edit(rule)
        }
        desk.save_as("mine");
        assert!(desk.shows("mine.toml leaves out") && !desk.shows("cannot run"), "{example}");
        assert!(
            desk.read("mine.toml").contains("=mine.png"),
            "what is left out stays as a comment"
        );
        desk.camelot("run mine.toml");

        desk.click("↺ Reset");
        desk.enter("Step", "5");
        assert!(desk.shows("Map of h") || desk.shows("Map of g"), "{example}");
    }
}

#[test]
fn a_rule_applied_in_mid_run_follows_its_file_and_replays_exactly() {
    let mut desk = Desk::with(&[
        ("m.cpt", &with_include()),
        ("parts/gain.h", "#define GAIN 1\n"),
        ("m.toml", "model = 'm.cpt'\nsize = '9x9'\nsteps = 6"),
    ]);
    desk.open("m.toml");
    desk.enter("Step", "2");
    desk.put("parts/gain.h", "#define GAIN 10\n");
    desk.press(Modifiers::COMMAND, Key::Enter);
    desk.enter("Step", "4");
    desk.put("parts/gain.h", "#define GAIN 100\n");
    let last = with_include().replace("GAIN", "2 * GAIN");
    desk.apply(&last);
    desk.enter("Step", "6");
    desk.export("Run file up to this step…", "replay");
    desk.save();
    assert_eq!((desk.pointed("h"), desk.result_of("m.toml")), ("x 5, y 5 h 422".into(), 422.0));
    assert!(desk.read("m.toml").contains("\"4 rule m.cpt\"") && desk.read("m.cpt") == last);

    desk.put("parts/gain.h", "#define GAIN 1000\n");
    assert_eq!(["m.toml", "replay.toml"].map(|name| desk.result_of(name)), [4022.0, 422.0]);

    // Opened again, the editor has the user's file, and Reset keeps the saved course.
    desk.start_again(false);
    desk.open("m.toml");
    desk.click("Model");
    assert_eq!(desk.node("Model text").value().unwrap(), last);
    desk.edit(&with_include());
    desk.click("↺ Reset");
    desk.enter("Step", "6");
    desk.save();
    assert_eq!((desk.pointed("h"), desk.result_of("m.toml")), ("x 5, y 5 h 2022".into(), 2022.0));
}

#[test]
fn a_rule_file_of_the_users_stays_named() {
    let mut desk = Desk::with(&[
        ("m.cpt", COUNTER),
        ("later.cpt", &COUNTER.replace("+ p", "+ 10")),
        ("m.toml", "model = 'm.cpt'\nsize = '9x9'\nsteps = 4\nat = ['2 rule later.cpt']\n"),
    ]);
    let before = desk.read("m.toml");
    desk.open("m.toml");
    for gain in [2.0, 3.0] {
        desk.edit(&COUNTER.replace("+ p", &format!("+ {gain}")));
        desk.save();
        assert_eq!(
            (desk.read("m.toml"), desk.result_of("m.toml")),
            (before.clone(), 2.0 * gain + 20.0)
        );
    }
}

#[test]
fn an_intervention_beyond_the_last_step_is_reached() {
    let mut desk = Desk::running(COUNTER, "size = '9x9'\nsteps = 4");
    desk.enter("Step", "6");
    desk.enter("p", "10");
    desk.enter("Step", "8");
    desk.save();
    assert_eq!(desk.result_of("m.toml"), 26.0);
}

#[test]
fn a_rule_applied_to_a_checkpoint_or_a_raster_is_saved() {
    let mut desk = Desk::with(&[("m.cpt", COUNTER), ("h.csv", "1,2\n3,4\n")]);
    desk.camelot("run m.cpt --size 9x9 --steps 4 --checkpoint c.ckpt");
    desk.open("c.ckpt");
    desk.enter("Step", "5");
    desk.apply(&COUNTER.replace("+ p", "+ 10"));
    desk.enter("Step", "7");
    desk.save_as("on");
    assert_eq!((desk.result_of("on.toml"), desk.read("m.cpt")), (25.0, COUNTER.into()));

    desk.open("h.csv");
    desk.apply(
        "cadef { dimension 2; state (double value, h); } { update(cell_h, 5 * cell_value); }",
    );
    desk.click("Setup");
    desk.enter("Steps value", "1");
    desk.save_as("five");
    assert_eq!(desk.result_of("five.toml"), 5.0);
}

#[test]
fn an_export_does_not_replace_an_input() {
    let map = "1,2\n3,4\n";
    let settings = "model = 'm.cpt'\nload.h = 'h.csv'\nsave.h = 'h.csv'";
    let mut desk = Desk::with(&[("m.cpt", COUNTER), ("h.csv", map), ("m.toml", settings)]);
    desk.open("m.toml");
    desk.enter("Step", "1");
    desk.press(Modifiers::COMMAND, Key::E);
    assert!(desk.shows("is an input of this run") && desk.read("h.csv") == map);
}

/// As version 0.1.0 wrote them, after a rule was applied at step 2.
#[test]
fn run_files_and_drafts_of_the_first_release_open_whole() {
    let later = COUNTER.replace("+ p", "+ 10 * p");
    let mut desk = Desk::with(&[
        ("m.cpt", COUNTER),
        ("m.0123abcd.cpt", COUNTER),
        ("m.4567cdef.cpt", &later),
        ("m.toml", "model = \"m.cpt\"\nsize = \"9x9\"\nsteps = 4\n"),
        (
            "old.toml",
            "model = \"m.0123abcd.cpt\"\nsize = \"9x9\"\nsteps = 4\nat = [\"2 rule m.4567cdef.cpt\"]\n",
        ),
    ]);
    desk.open("old.toml");
    desk.enter("Step", "4");
    assert_eq!(desk.pointed("h"), "x 5, y 5 h 22");
    desk.edit(&later.replace("10", "20"));
    for _ in 0..2 {
        desk.save();
        assert_eq!(desk.result_of("old.toml"), 42.0);
    }
    assert_eq!([desk.read("m.cpt"), desk.read("m.4567cdef.cpt")], [COUNTER, &later]);

    let (model, settings) = (desk.path("m.cpt"), serde_json::json!({"size": [9, 9], "steps": 4}));
    let stamp = serde_json::json!({"file": null, "size": [1, 1, 1], "values": [7.0]});
    let draft = serde_json::json!({
        "id": 1, "origin": "Files", "model": model, "run_file": desk.path("m.toml"),
        "text": later, "settings": settings, "saved": [COUNTER, settings],
        "history": [COUNTER, [
            {"step": 1, "action": {"stamp": {"name": "h", "corner": [5, 5], "pattern": stamp}}},
            {"step": 2, "action": {"rule": {"file": model, "sources": [[model, later]]}}},
            {"step": 3, "action": {"set": {"name": "p", "value": "2"}}},
        ]],
    });
    desk.put(".store/drafts/1.json", &draft.to_string());
    desk.start_again(false);
    desk.click("Discard m.toml");
    desk.click("Keep it");
    desk.click("Restore m.toml");
    desk.enter("Step", "4");
    desk.save();
    assert_eq!((desk.pointed("h"), desk.result_of("m.toml")), ("x 5, y 5 h 38".into(), 32.0));
}
