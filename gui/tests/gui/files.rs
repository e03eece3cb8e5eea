//! Opening, saving and exporting, and work that was not saved.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use eframe::egui::{DroppedFile, Key, Modifiers};

use crate::desk::{COUNTER, Desk, soon};

const MAP: &str =
    "ncols 3\nnrows 3\nxllcorner 1000\nyllcorner 2000\ncellsize 10\n1 2 3\n4 5 6\n7 8 9\n";

#[derive(Debug)]
struct Dropped(PathBuf);

impl DroppedFile for Dropped {
    fn path(&self) -> &Path {
        &self.0
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        unreachable!("files are opened by their paths")
    }
}

fn drop_on(desk: &mut Desk, name: &str) {
    let file = Arc::new(Dropped(desk.path(name)));
    desk.harness.input_mut().dropped_files.push(file);
    desk.rest();
}

#[test]
fn dropped_files_and_settings_become_a_run_file() {
    let mut desk = Desk::with(&[("m.cpt", COUNTER), ("map.asc", MAP)]);
    drop_on(&mut desk, "m.cpt");
    drop_on(&mut desk, "map.asc");
    desk.click("Load into h");
    assert!(desk.shows("a map does not wrap round"));
    desk.click("Setup");
    desk.click("Boundary");
    desk.click("clamp");
    assert_eq!(desk.pointed("h"), "x 2, y 2 map 1015, 2015 h 5");
    desk.click("Steps");
    desk.enter("Steps value", "4");
    desk.node("Save a substate").scroll_to_me();
    desk.rest();
    desk.click("Save a substate");
    desk.click("h…");
    desk.enter("File name", "out.asc");
    desk.press(Modifiers::COMMAND, Key::S);
    desk.enter("File name", "m");
    desk.camelot("run m.toml");
    let numbers: Vec<f64> = desk.read("out.asc").split_whitespace().flat_map(str::parse).collect();
    assert!(numbers.contains(&1000.0) && numbers.ends_with(&[11.0, 12.0, 13.0]), "{numbers:?}");

    desk.start_again(false);
    assert!(!desk.shows("Unsaved work"));
    desk.click("m.toml");
    assert_eq!(desk.pointed("h"), "x 2, y 2 map 1015, 2015 h 5");
}

#[test]
fn checkpoints_frames_and_exports_open_again() {
    let mut desk =
        Desk::running(COUNTER, "size = '9x9'\nsteps = 40\nsave = ['h=h-{step}.npy']\nevery = 10");
    desk.enter("Step", "25");
    assert!(!desk.path("h-10.npy").exists(), "nothing is written unasked");
    for (item, name) in
        [("Checkpoint…", "c"), ("Picture of h…", "p"), ("Animation of h…", "a"), ("Records…", "r")]
    {
        desk.export(item, name);
    }
    assert_eq!((desk.step(), desk.read("r.csv").lines().last()), (25, Some("24,25")));
    let frames = std::fs::read(desk.path("a.gif"))
        .unwrap()
        .windows(3)
        .filter(|it| it == b"\x21\xf9\x04")
        .count();
    assert!(frames >= 26 && desk.path("p.png").exists(), "{frames}");
    desk.export("Records…", "m.toml");
    assert!(desk.shows("m.toml exists already"));
    desk.click("Cancel");

    desk.open("c.ckpt");
    assert_eq!((desk.step(), desk.pointed("h")), (25, "x 5, y 5 h 25".into()));
    desk.enter("p", "2");
    desk.click("▶ Play");
    desk.enter("Step", "0");
    assert_eq!(desk.step(), 25);
    desk.enter("Step", "30");
    desk.export("Run file up to this step…", "on");
    desk.camelot("run on.toml");
    desk.open("on-h-30.npy");
    assert_eq!(desk.pointed("value"), "x 5, y 5 value 35");

    desk.camelot("resume c.ckpt");
    desk.open("h-30.npy");
    desk.drag("Frame 30", &[[0.99, 0.5]]);
    desk.rest();
    assert_eq!(desk.pointed("value"), "x 5, y 5 value 40");
}

#[test]
fn a_checkpoint_keeps_the_stamps_that_are_to_come() {
    let mut desk = Desk::running(COUNTER, "size = '9x9'\nat = ['5 stamp h 5,5 [100]']");
    desk.enter("Step", "2");
    desk.export("Checkpoint…", "c");
    desk.open("c.ckpt");
    desk.enter("Step", "6");
    assert_eq!(desk.pointed("h"), "x 5, y 5 h 101");
}

#[test]
fn unsaved_work_outlives_closing_and_a_crash() {
    for crashes in [false, true] {
        let mut desk = Desk::running(COUNTER, "size = '9x9'");
        desk.enter("Step", "3");
        desk.enter("p", "5");
        desk.click("Model");
        desk.write("Model text", &format!("{COUNTER}// half a thou"));
        let drafts = desk.path(".store/drafts");
        let is_kept = || {
            let mut files = std::fs::read_dir(&drafts).into_iter().flatten().flatten();
            files.any(|file| {
                std::fs::read_to_string(file.path()).is_ok_and(|it| it.contains("half a thou"))
            })
        };
        soon("a draft", || {
            desk.harness.step();
            !crashes || is_kept()
        });
        desk.start_again(crashes);
        desk.click("Restore m.toml");
        desk.enter("Step", "4");
        assert_eq!(desk.pointed("h"), "x 5, y 5 h 8");

        std::fs::write(desk.path("m.cpt"), "// by another editor").unwrap();
        desk.press(Modifiers::COMMAND, Key::S);
        assert!(desk.read("m.cpt").ends_with("half a thou"));
        let mut others = std::fs::read_dir(desk.path("")).unwrap().flatten();
        assert!(others.any(|it| {
            std::fs::read_to_string(it.path()).is_ok_and(|it| it == "// by another editor")
        }));
        desk.start_again(false);
        assert!(!desk.shows("Restore"));
    }
}

#[test]
fn a_run_file_with_a_change_of_rule_can_be_edited_again() {
    let mut desk = Desk::running(COUNTER, "size = '9x9'\nsteps = 4");
    desk.enter("Step", "2");
    desk.click("Model");
    desk.write("Model text", &COUNTER.replace("p 1", "p 1, q 0").replace("+ p", "+ q"));
    desk.press(Modifiers::COMMAND, Key::Enter);
    desk.click("Steer");
    desk.enter("q", "10");
    desk.click("Remove 2 change the rule");
    assert!(desk.shows("A later intervention needs it"));
    desk.press(Modifiers::COMMAND, Key::S);
    assert_eq!(desk.result_of("m.toml"), 22.0);

    desk.open("m.toml");
    desk.edit(&COUNTER.replace("p 1", "p 1, q 0").replace("+ p", "+ 3 * q"));
    desk.save();
    assert_eq!(desk.result_of("m.toml"), 62.0);
}
