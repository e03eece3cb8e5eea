//! A run that is stopped and goes on leaves the same files as an unbroken one.

use std::fs;

use crate::harness::{Scratch, signal};
use crate::outputs::{with_inputs, with_model};

/// Each file is appended to many times, and the numbered ones are first opened as the run goes.
const DIARIST: &str = r#"
cadef { dimension 2; state (float t); neighbor n = vonneumann(1); }
init { update(cell_t, uniform()); }
{ update(cell_t, (n[0]_t + n[3]_t + uniform()) / 2.01f); }
steering {
  if (step % 50 == 0) {
    char name[32];
    sprintf(name, "part%d.txt", step / 500);
    FILE *part = fopen(name, "a"), *log = fopen("log.txt", "a");
    fprintf(part, "%d\n", step); fprintf(log, "%d %.9g\n", step, region_max(All, t));
    fclose(part); fclose(log);
    printf("%d\n", step);
  }
}"#;
const RUN: &str = "m.cpt --size 200x200 --threads 1 --steps 6000 --every 600";

/// Every file in a folder, with its content, but the frames that are kept beside a checkpoint.
fn contents(scratch: &Scratch, folder: &str) -> Vec<(String, Vec<u8>)> {
    let entries = fs::read_dir(scratch.path(folder)).unwrap().flatten();
    let mut files: Vec<_> = entries
        .filter(|entry| entry.path().extension().is_none_or(|it| it != "frames"))
        .map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap()))
        .collect();
    files.sort();
    files
}

#[track_caller]
fn assert_same_files(scratch: &Scratch, found: &str, expected: &str) {
    let [found, expected] = [found, expected].map(|folder| contents(scratch, folder));
    let names = [&found, &expected].map(|all| all.iter().map(|it| &it.0).collect::<Vec<_>>());
    assert_eq!(names[0], names[1]);
    for (found, expected) in found.iter().zip(&expected) {
        assert!(found == expected, "{} differs", found.0);
    }
}

fn frames(scratch: &Scratch, name: &str) -> usize {
    let decoder = gif::Decoder::new(fs::File::open(scratch.path(name)).unwrap()).unwrap();
    decoder.into_iter().map(Result::unwrap).count()
}

fn unbroken(label: &str) -> Scratch {
    let scratch = with_model(label, DIARIST);
    for folder in ["whole", "broken"] {
        fs::create_dir(scratch.path(folder)).unwrap();
        scratch.write(&format!("{folder}/log.txt"), "from an earlier run\n");
    }
    scratch.camelot(&format!("run {RUN} --out whole --save t=whole/t.gif")).succeeded();
    assert_eq!(frames(&scratch, "whole/t.gif"), 10);
    scratch
}

#[test]
fn a_restart_file_survives_any_signal_at_any_time() {
    let scratch = unbroken("restarts");
    let run = format!("run {RUN} --out broken --save t=broken/t.gif --restart-file broken/x.ckpt");
    // A quick machine may reach the end before a signal does, and another run would append anew.
    let has_ended = || {
        let [last, journal] = ["part11.txt", "x.ckpt.journal"].map(|it| format!("broken/{it}"));
        scratch.path(&last).exists() && !scratch.path(&journal).exists()
    };
    let signals = [(1, "KILL"), (3, "TERM"), (5, "KILL"), (7, "HUP"), (9, "KILL")];
    for (part, name) in signals.into_iter().take_while(|_| !has_ended()) {
        let mut running = scratch.start(&run);
        running.until(|| scratch.path(&format!("broken/part{part}.txt")).exists());
        signal(running.id(), name);
        running.finish();
        if part == 1 {
            // Whatever the speed of this machine, the first kill comes before any checkpoint.
            for name in ["broken/x.ckpt", "broken/x.ckpt.previous"] {
                let _ = fs::remove_file(scratch.path(name));
            }
        }
    }
    if !has_ended() {
        scratch.camelot(&run).succeeded();
    }
    assert_same_files(&scratch, "broken", "whole");
}

#[test]
fn resume_goes_on_with_the_animation_and_cuts_back_later_text() {
    let scratch = unbroken("resume");
    let run = format!("run {RUN} --out broken --save t=broken/t.gif --checkpoint c.ckpt");
    scratch.camelot(&run.replace("6000", "1500")).succeeded();
    fs::copy(scratch.path("c.ckpt"), scratch.path("early.ckpt")).unwrap();
    let mut running = scratch.start("resume c.ckpt --steps 6000 --checkpoint-every 1200");
    running.until(|| scratch.path("broken/part8.txt").exists());
    drop(running);
    // That of the run that ended is left whole.
    assert_eq!(frames(&scratch, "broken/t.gif"), 3);
    for checkpoint in ["c.ckpt", "early.ckpt --steps 6000"] {
        scratch.camelot(&format!("resume {checkpoint}")).succeeded();
        assert_same_files(&scratch, "broken", "whole");
    }
    fs::remove_file(scratch.path("broken/t.gif")).unwrap();
    scratch.camelot("resume early.ckpt --steps 6000").succeeded();
    assert_same_files(&scratch, "broken", "whole");
    fs::remove_file(scratch.path("broken/t.gif.frames")).unwrap();
    scratch.camelot("resume early.ckpt").succeeded().mentions(&["warning", "t.gif", "frames"]);
}

#[test]
fn a_member_of_a_study_keeps_its_frames_and_prints_each_line_once() {
    let scratch = with_model("member", DIARIST);
    let sweep = format!("sweep {RUN} --save t=t.gif --checkpoint-every 1000 --out");
    scratch.camelot(&format!("{sweep} whole")).succeeded();
    let mut running = scratch.start(&format!("{sweep} broken"));
    running.until(|| {
        scratch.path("broken/1/part5.txt").exists()
            && scratch.path("broken/progress/1.ckpt").exists()
    });
    drop(running);
    scratch.camelot(&format!("{sweep} broken")).succeeded();
    for name in ["printed.txt", "log.txt", "part5.txt", "t.gif"] {
        assert!(
            scratch.bytes(&format!("broken/1/{name}")) == scratch.bytes(&format!("whole/1/{name}")),
            "{name}"
        );
    }
}

#[test]
fn an_interrupt_in_a_read_only_folder_leaves_a_checkpoint_beside_the_outputs() {
    let scratch = with_model(
        "read-only",
        "cadef { dimension 1; state (int n); } { update(cell_n, cell_n + 1); } setup { fputs(\"begun\", stderr); }",
    );
    // Not even root can write in /proc.
    let script = "here=$PWD; cd /proc; exec $CAMELOT run $here/m.cpt --size 9 --steps 2000000000 --save n=$here/n.csv";
    scratch.write("run.sh", script);
    let mut running = scratch.spawn("sh", "run.sh");
    running.until_it_says("begun");
    signal(running.id(), "TERM");
    running.finish().exited_with(130).mentions(&[&scratch.path("m.ckpt").display().to_string()]);
    scratch.camelot("info m.ckpt").succeeded();
}

#[test]
fn under_nohup_a_hang_up_is_no_interrupt() {
    let scratch = with_model("nohup", DIARIST);
    let mut running = scratch
        .spawn("nohup", &format!("{} run {RUN} --save t=t.gif", env!("CARGO_BIN_EXE_camelot")));
    running.until(|| scratch.path("part1.txt").exists());
    signal(running.id(), "HUP");
    running.finish().succeeded();
}

#[test]
fn a_run_that_the_model_ended_goes_on_when_a_parameter_changes() {
    let scratch = with_inputs("after abort");
    scratch.camelot("run show.cpt --size 4 -q --checkpoint e.ckpt").succeeded().printed("0 0 0 0 ");
    let unchanged = scratch.camelot("resume e.ckpt --steps 9").succeeded().printed("");
    unchanged.mentions(&["warning", "cpt_abort", "--set"]);
    scratch.camelot("resume e.ckpt --set last=80").succeeded().printed("0 0 0 0 ");

    scratch
        .shell("$CAMELOT run show.cpt --size 4 --checkpoint e.ckpt --at '4 set rain=5'")
        .succeeded();
    scratch.camelot("resume e.ckpt").succeeded();
    scratch.camelot("resume e.ckpt --set last=80").succeeded().printed("5 5 5 5 ");

    // What steering does after the call must not be left out for that one step.
    let model = r#"cadef { dimension 1; state (double v); parameter (double t 0, dt 1, last 4); }
        FILE *log;
        setup { log = fopen("log.txt", "w"); }
        { update(cell_v, cell_v + dt * t); }
        steering {
          fprintf(log, "%g\n", t);
          if (t >= last) { fclose(log); cpt_abort(); }
          dt = 1 / (1 + region_max(All, v) / 100); t += dt; record("t", t);
        }"#;
    scratch.write("m.cpt", model);
    let (run, files) =
        ("run m.cpt --size 3 --save v=v.csv --records r.csv", ["v.csv", "r.csv", "log.txt"]);
    scratch.camelot(&format!("{run} --set last=9")).succeeded();
    let expected = files.map(|name| scratch.read(name));
    scratch.camelot(&format!("{run} --checkpoint m.ckpt")).succeeded();
    scratch.camelot("resume m.ckpt --set last=9").succeeded();
    assert_eq!(files.map(|name| scratch.read(name)), expected);
}

#[test]
fn a_value_given_to_resume_takes_the_place_of_a_series() {
    let scratch = with_inputs("set over series");
    let run = "run show.cpt --size 4 -q --steps 2 --series-every 1 --series rain=units.csv";
    scratch.camelot(&format!("{run} --checkpoint e.ckpt")).succeeded().printed("1 2 ");
    scratch.camelot("resume e.ckpt --steps 4 --set rain=7").succeeded().printed("7 7 ");
}

#[test]
fn only_what_the_run_will_write_again_is_cut_back() {
    let model = r#"cadef { dimension 1; state (int v); } { }
        steering {
          char name[16];
          sprintf(name, "r%d.txt", step);
          FILE *own = fopen(name, "a"), *log = fopen("log.txt", "a");
          fprintf(own, "x"); fprintf(log, "%d", step);
          fclose(own); fclose(log);
          if (step == 1) cpt_save("s.ckpt");
        }"#;
    let scratch = with_model("cutting back", model);
    scratch.camelot("run m.cpt --size 1 --steps 6 --out a").succeeded();
    scratch.execute("cp", "-r a copy").succeeded();
    fs::create_dir(scratch.path("b")).unwrap();
    for name in ["b/r3.txt", "b/r5.txt", "b/log.txt"] {
        scratch.write(name, "the user's ");
    }
    scratch.camelot("resume a/s.ckpt --out b --steps 4").succeeded();
    let found = ["b/r3.txt", "b/r5.txt", "b/log.txt"].map(|name| scratch.read(name));
    assert_eq!(found, ["the user's x", "the user's ", "the user's 23"]);

    scratch.shell("cd copy && $CAMELOT resume s.ckpt --out . --steps 4").succeeded();
    assert_eq!(["copy/log.txt", "copy/r3.txt"].map(|name| scratch.read(name)), ["0123", "x"]);
    scratch.camelot("resume a/s.ckpt --steps 4").succeeded();
    assert_eq!(["a/r3.txt", "a/r5.txt"].map(|name| scratch.read(name)), ["x", "x"]);
}

#[test]
fn two_signals_at_once_are_one_interrupt() {
    let scratch = crate::outputs::with_endless_model("two signals");
    let mut running = scratch.start("run endless.cpt --size 900x900 --steps 2000000000");
    running.until(|| !scratch.read("stdout").is_empty());
    scratch.write(
        "twice",
        format!("kill -INT {0}; sleep 0.005; kill -TERM {0} || true", running.id()),
    );
    std::process::Command::new("sh").arg(scratch.path("twice")).output().unwrap();
    scratch.assert_as_if_unbroken(running.finish(), "900x900");
}
