//! What a model writes and prints is kept, and cut back when the run goes back.

use crate::desk::{COUNTER, Desk};

/// It opens its file once, in this mode.
fn logger(mode: &str) -> String {
    let model = COUNTER.replace("steering {", "steering { fprintf(notes, \"%d\\n\", step);");
    let setup =
        format!("FILE *notes;\nsetup {{ notes = fopen(\"log.txt\", \"{mode}\"); }}\nsteering");
    model.replace("steering", &setup)
}

/// It appends to a file whose name it computes, and opens that for each line.
fn appender() -> String {
    let steering = "steering { char name[20]; sprintf(name, \"log%s\", \".txt\");
        FILE *notes = fopen(name, \"a\"); fprintf(notes, \"%d\\n\", step); fclose(notes);";
    COUNTER.replace("steering {", steering)
}

fn lines(steps: std::ops::Range<i32>) -> String {
    steps.map(|step| format!("{step}\n")).collect()
}

#[test]
fn files_are_kept_beside_the_run_file() {
    let mut desk = Desk::running(&logger("w"), "size = '9x9'");
    desk.enter("Step", "5");
    assert!(desk.shows(&format!("writes its files in {}", desk.path("m-files").display())));
    desk.start_again(false);
    desk.open("m.toml");
    desk.enter("Step", "2");
    desk.start_again(false);
    assert_eq!(
        [desk.read("m-files/log.txt"), desk.read("m-files-2/log.txt")],
        [0..5, 0..2].map(lines)
    );
}

#[test]
fn a_folder_is_made_only_when_a_rule_writes() {
    let mut desk = Desk::running(COUNTER, "size = '9x9'");
    desk.enter("Step", "3");
    assert!(!desk.path("m-files").exists());
    desk.apply(&appender());
    desk.enter("Step", "6");
    assert_eq!(
        (desk.read("m-files/log.txt"), desk.pointed("h")),
        (lines(3..6), "x 5, y 5 h 6".into())
    );
}

#[test]
fn going_back_and_reset_cut_the_files_back() {
    for (model, earlier) in [(logger("w"), ""), (logger("a"), "old\n"), (appender(), "old\n")] {
        let settings = "model = 'm.cpt'\nsize = '9x9'\nout = 'results'";
        let mut desk =
            Desk::with(&[("m.cpt", &model), ("m.toml", settings), ("results/log.txt", earlier)]);
        desk.open("m.toml");
        let check = |desk: &mut Desk, step: i32| {
            desk.enter("Step", &step.to_string());
            assert_eq!(
                desk.read("results/log.txt"),
                earlier.to_owned() + &lines(0..step),
                "{model}"
            );
        };
        // An intervention leaves a snapshot, and before the first the run is loaded again.
        for step in [10, 20] {
            check(&mut desk, step);
            desk.enter("p", &step.to_string());
        }
        [30, 15, 25, 4, 30].into_iter().for_each(|step| check(&mut desk, step));
        desk.click("↺ Reset");
        check(&mut desk, 3);
    }
}

#[test]
fn save_as_gives_the_files_a_folder_of_their_own() {
    let mut desk = Desk::running(&logger("w"), "size = '9x9'\nout = 'results'");
    desk.enter("Step", "5");
    desk.save_as("b");
    desk.enter("Step", "8");
    let found = ["results/log.txt", "b-results/log.txt"].map(|name| desk.read(name));
    assert_eq!(found, [0..5, 0..8].map(lines));
}

#[test]
fn opening_a_finished_run_loses_none_of_its_files() {
    let settings = "model = 'm.cpt'\nsize = '9x9'\nsteps = 9\nout = 'results'";
    let mut desk = Desk::with(&[("m.cpt", &logger("w")), ("m.toml", settings)]);
    desk.camelot("run m.toml --steps 4 --checkpoint c.ckpt");
    desk.camelot("run m.toml");
    desk.open("c.ckpt");
    assert_eq!((desk.step(), desk.read("results/log.txt")), (4, lines(0..9)));

    desk.open("m.toml");
    assert!(desk.shows("What an earlier run wrote is kept as"));
    let files = std::fs::read_dir(desk.path("results")).unwrap().flatten();
    let texts: Vec<_> = files.flat_map(|file| std::fs::read_to_string(file.path())).collect();
    assert!(texts.contains(&lines(0..9)), "{texts:?}");
}

#[test]
fn printed_lines_do_not_repeat() {
    let model = COUNTER.replace("steering {", "steering { printf(\"line %d\\n\", step);");
    let mut desk = Desk::running(&model, "size = '9x9'");
    desk.enter("Step", "10");
    desk.enter("p", "2");
    for step in [20, 12, 5, 15] {
        desk.enter("Step", &step.to_string());
        assert!(desk.shows(&format!("Messages ({step})")), "{step}");
    }
}
