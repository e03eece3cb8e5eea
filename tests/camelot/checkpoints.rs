//! A resumed run ends as the unbroken one does.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::harness::Scratch;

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
    let child = Command::new(env!("CARGO_BIN_EXE_camelot"))
        .args("run count.cpt --size 100 --steps 1000000000 --backend interpreter".split(' '))
        .current_dir(scratch.path(""))
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let has_started = (0..6000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        scratch.path("started").exists()
    });
    scratch.execute("sh", &format!("-c kill${{IFS}}-INT${{IFS}}{}", child.id())).succeeded();
    let output = child.wait_with_output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(has_started && output.status.code() == Some(130), "{message}");
    assert!(message.contains("camelot resume count.ckpt"), "{message}");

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
