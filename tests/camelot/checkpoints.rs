//! A resumed run ends as the unbroken one does.

use std::fs;
use std::time::Duration;

use crate::harness::{Scratch, signal};
use crate::outputs::with_model;

const RUN: &str = "run steered.cpt --load h=h.asc --series rain=rain.csv --steps 30";
const OUTPUTS: &str = "--save h=end.asc --save flow=flow.npy --records records.csv";

/// A folder in which the model has run from start to end, and what that left.
fn unbroken(label: &str) -> (Scratch, Vec<Vec<u8>>) {
    let scratch = Scratch::new(label);
    scratch.write("steered.cpt", include_str!("samples/steered.cpt"));
    scratch.write("rain.csv", "step,rain\n0,0.01\n20,0.03\n");
    let header = "ncols 5\nnrows 3\nxllcorner 100\nyllcorner 200\ncellsize 10\nNODATA_value -9\n";
    scratch.write("h.asc", format!("{header}1 0 0 0.5 -9\n0 0 1 0 0\n-9 0.25 0 0 0\n"));
    scratch.camelot(&format!("{RUN} {OUTPUTS}")).succeeded();
    let results = results(&scratch);
    (scratch, results)
}

fn results(scratch: &Scratch) -> Vec<Vec<u8>> {
    let names = ["end.asc", "flow.npy", "records.csv", "diary5.txt"];
    names.map(|name| fs::read(scratch.path(name)).unwrap()).into()
}

fn remove(scratch: &Scratch, names: &[&str]) {
    names.iter().for_each(|name| fs::remove_file(scratch.path(name)).unwrap());
}

#[test]
fn resuming_needs_no_input_and_takes_any_placement() {
    let (scratch, expected) = unbroken("resuming");
    scratch.camelot(&format!("{} --checkpoint zero.ckpt", RUN.replace("30", "0"))).succeeded();
    scratch.write("diary5.txt", &expected[3]);
    remove(&scratch, &["steered.cpt", "h.asc", "rain.csv"]);
    let from_zero = format!("zero.ckpt --steps 30 {OUTPUTS} --checkpoint last.ckpt");
    for flags in
        ["twelve.ckpt --nodes 3", "twelve.ckpt --backend interpreter", &from_zero, "last.ckpt"]
    {
        remove(&scratch, &["end.asc", "flow.npy", "records.csv"]);
        scratch.camelot(&format!("resume {flags}")).succeeded();
        assert!(results(&scratch) == expected, "resume {flags}");
    }
    scratch.camelot("resume twelve.ckpt --steps 11").exited_with(1);
    scratch.camelot("resume twelve.ckpt --seed 2").exited_with(2);
}

/// The sample is `twelve.ckpt` as the first release wrote it. It is never written again.
#[test]
fn format_1_still_opens() {
    let (scratch, expected) = unbroken("format 1");
    scratch.write("old.ckpt", include_bytes!("samples/format-1.ckpt"));
    remove(&scratch, &["end.asc", "flow.npy", "records.csv"]);
    scratch.camelot("resume old.ckpt").succeeded();
    assert!(results(&scratch) == expected);
}

#[test]
fn a_damaged_checkpoint_is_refused_by_name() {
    let (scratch, _) = unbroken("damage");
    let sound = fs::read(scratch.path("twelve.ckpt")).unwrap();
    for at in (0..sound.len()).step_by(41).chain([sound.len() - 1]) {
        let mut flipped = sound.clone();
        flipped[at] ^= 0x10;
        for bytes in [&flipped[..], &sound[..at]] {
            scratch.write("bad.ckpt", bytes);
            let outcome = scratch.camelot("resume bad.ckpt").exited_with(1);
            assert!(outcome.stderr.contains("bad.ckpt"), "{outcome}");
        }
    }
}

#[test]
fn the_checkpoint_before_is_kept() {
    let (scratch, _) = unbroken("previous");
    scratch.camelot(&format!("{RUN} --checkpoint run.ckpt --checkpoint-every 7")).succeeded();
    for (file, step) in [("run.ckpt", "30 of 30"), ("run.ckpt.previous", "28 of 30")] {
        let outcome = scratch.camelot(&format!("info {file}")).succeeded();
        assert!(outcome.stdout.contains(step), "{outcome}");
    }
    scratch.camelot(&format!("{RUN} --checkpoint rain.csv")).exited_with(1);
}

#[test]
fn an_interrupt_leaves_a_checkpoint() {
    let scratch = Scratch::new("interrupt");
    let model = "cadef { dimension 1; state (int n); } { update(cell_n, cell_n + 2); }\n\
                 setup { FILE *f = fopen(\"started\", \"w\"); }";
    scratch.write("count.cpt", model);
    let mut run =
        scratch.start("run count.cpt --size 100 --steps 1000000000 --backend interpreter");
    run.until(|| scratch.path("started").exists());
    signal(run.id(), "INT");
    let message = run.finish().exited_with(130).mentions(&["camelot resume count.ckpt"]).stderr;

    let step: u32 = message.split(['.', ' ']).find_map(|word| word.parse().ok()).unwrap();
    scratch.camelot(&format!("resume count.ckpt --steps {} --report r.json", step + 5)).succeeded();
    let report: serde_json::Value = serde_json::from_str(&scratch.read("r.json")).unwrap();
    assert_eq!(report["substates"]["n"]["min"], f64::from(2 * (step + 5)));
}

#[test]
fn a_save_outlives_a_fault_in_the_same_steering() {
    let scratch = Scratch::new("save, then fault");
    let model = "cadef { dimension 1; state (int n); } { update(cell_n, cell_n + 2); }\n\
                 steering { if (step == 3) { cpt_save(\"why.ckpt\"); assert(0); } }";
    scratch.write("m.cpt", model);
    scratch.camelot("run m.cpt --size 8 --steps 9").exited_with(1);
    scratch.camelot("resume why.ckpt --steps 9 --report r.json").succeeded();
    assert_eq!(scratch.json("r.json")["substates"]["n"]["min"], 18.0);
}

/// Bands of the format end inside slabs, the terrain never changes, and half of `h` stays 0.
#[test]
fn a_checkpoint_does_not_depend_on_the_nodes_or_on_the_one_before() {
    let scratch = with_model(
        "same file",
        "cadef { dimension 2; boundary fixed; state (float h; double terrain); neighbor n[1] ([0,-1]N); }
         init { update(cell_terrain, uniform()); update(cell_h, GetY < 9); }
         { update(cell_h, (cell_h + N_h * cell_terrain) / 2); }",
    );
    let run = "run m.cpt --size 700x1500 --steps 20 --checkpoint c.ckpt --checkpoint-every";
    let mut files = Vec::new();
    for flags in
        ["20", "20 --nodes 3", "3 --threads 2", "4 --nodes 4 --balance random --check-every 3"]
    {
        scratch.camelot(&format!("{run} {flags} --save h=h.npy")).succeeded();
        // The header names the settings. The blocks of cells come after it.
        let file = fs::read(scratch.path("c.ckpt")).unwrap();
        let number = |at: usize| u64::from_le_bytes(file[at..at + 8].try_into().unwrap()) as usize;
        files.push(file[number(12) + 32 + number(number(12))..].to_vec());
    }
    assert!(files.iter().all(|file| *file == files[0]));
    // Of the 12 bytes of a cell, the random digits cannot shrink, and the zeros must.
    assert!((700 * 1500 * 3..700 * 1500 * 9).contains(&files[0].len()), "{} bytes", files[0].len());
}

/// A checkpoint is begun every few steps, so most kills come while one is being written.
#[test]
fn a_run_that_is_killed_at_any_moment_resumes_to_the_same_result() {
    let model = "cadef { dimension 2; state (float h; char wet); neighbor near = moore(1); parameter (gain 0.1); }
         FILE *diary;
         init { update(cell_h, uniform()); }
         { update(cell_h, cell_h + gain * (near_h[step % 8] - cell_h)); update(cell_wet, cell_h > uniform()); }
         setup { diary = fopen(\"diary.txt\", \"w\"); }
         steering {
           cpt_set_param(&gain, 0.3f / (1 + region_max(All, h)));
           record(\"wet\", region_count(All, wet));
           fprintf(diary, \"%d %.9g\\n\", step, gain);
           if (step % 50 == 49) { FILE *late = fopen(\"late.txt\", \"a\"); fprintf(late, \"%d\\n\", step); fclose(late); }
         }";
    let scratch = with_model("kill -9", model);
    let outputs =
        ["h.npy", "h-40.npy", "h-80.npy", "h-120.npy", "records.csv", "diary.txt", "late.txt"];
    let run = "run m.cpt --size 600x500 --steps 120 --save h=h.npy --save h=h-{step}.npy --every 40 \
               --records records.csv --checkpoint c.ckpt --checkpoint-every 6";
    let collect = || {
        let files = outputs.map(|name| fs::read(scratch.path(name)).unwrap());
        remove(&scratch, &outputs);
        remove(&scratch, &["c.ckpt"]);
        files
    };
    scratch.camelot(run).succeeded();
    let (expected, mut rng) = (collect(), fastrand::Rng::with_seed(9));
    let (mut kills, mut in_writing) = (0, 0);
    while kills < 100 {
        let mut running = scratch.start(run);
        running.until(|| scratch.path("c.ckpt").exists());
        // It is killed and resumed until it gets to the end.
        loop {
            std::thread::sleep(Duration::from_micros(rng.u64(..80_000)));
            if running.is_over() {
                break drop(running.finish().succeeded());
            }
            drop(running);
            kills += 1;
            in_writing += usize::from(scratch.names().iter().any(|name| name.ends_with(".part")));
            running = scratch.start(&format!("resume c.ckpt --nodes {}", rng.usize(1..4)));
            if kills % 5 == 0 {
                break drop(running.finish().succeeded());
            }
        }
        assert!(collect() == expected, "after {kills} kills");
    }
    assert!(in_writing > 0, "no kill came during a write");
}

#[test]
fn a_restart_file_serves_only_its_own_run() {
    let scratch = crate::outputs::with_endless_model("restart file");
    let run = "run endless.cpt --size 40x30 --restart-file r.ckpt";
    for also in ["", "--checkpoint-every 64"] {
        let mut running = scratch.start(&format!("{run} --steps 2000000000 {also}"));
        running.until(|| scratch.path("r.ckpt").exists());
        drop(running);
        let info = scratch.camelot("info r.ckpt").succeeded().stdout;
        let step: i32 =
            info.split("step").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
        scratch
            .camelot(&format!("{run} --steps 5 --seed 2"))
            .exited_with(1)
            .mentions(&["r.ckpt: it is of a run with another"]);
        scratch
            .camelot("resume r.ckpt --report r.ckpt")
            .exited_with(1)
            .mentions(&["would be lost"]);
        scratch
            .camelot(&format!("{run} --steps {}", step + 1))
            .succeeded()
            .mentions(&[&format!("going on from step {step}")]);
        assert!(!scratch.path("r.ckpt").exists());
    }
}
