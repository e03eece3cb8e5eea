//! What users stored with the release a896883 opens whole. That release made all the files in
//! `samples/released`, and those named `expected` are its own results.

use std::os::unix::fs::MetadataExt;

use crate::harness::{REPOSITORY, Scratch};

fn stored(label: &str) -> Scratch {
    let scratch = Scratch::new(label);
    scratch
        .execute("cp", &format!("-r {REPOSITORY}/tests/camelot/samples/released/. ."))
        .succeeded();
    scratch
}

#[track_caller]
fn assert_same(scratch: &Scratch, found: &str, expected: &str) {
    assert_eq!(scratch.read(found), scratch.read(expected), "{found}");
}

#[test]
fn a_run_file_and_its_grids_give_the_same_results() {
    let scratch = stored("released run file");
    scratch.camelot("run run.toml --records records.csv --save h=h.csv").succeeded();
    assert_same(&scratch, "h.csv", "expected.csv");
    assert_same(&scratch, "records.csv", "expected-records.csv");
    for grid in ["saved.tif", "saved.asc", "saved.npy"] {
        let run = format!("run m.cpt --steps 0 --load h={grid} --domain h --save h=h.csv");
        scratch.camelot(&run).succeeded();
        assert_same(&scratch, "h.csv", "expected.csv");
    }
}

#[test]
fn a_checkpoint_keeps_its_series_records_and_pending_interventions() {
    let scratch = stored("released checkpoint");
    for input in ["m.cpt", "later.cpt", "h.tif", "rain.csv", "stamp.csv"] {
        std::fs::remove_file(scratch.path(input)).unwrap();
    }
    scratch.camelot("resume at-10.ckpt --steps 20").succeeded();
    assert_same(&scratch, "h.csv", "expected.csv");
    assert_same(&scratch, "records.csv", "expected-records.csv");
}

#[test]
fn a_checkpoint_keeps_its_open_files() {
    let scratch = stored("released open files");
    let resumed = scratch.camelot("resume printing.ckpt --steps 4").succeeded();
    assert!(!resumed.stderr.contains("warning"), "{resumed}");
    assert_same(&scratch, "printing.txt", "expected-printing.txt");
}

#[test]
fn a_restart_file_is_known_as_that_of_its_run() {
    let scratch = stored("released restart file");
    let run = "run run.toml --restart-file restart.ckpt --steps 2330 --save h=h.csv";
    scratch.camelot(run).succeeded().mentions(&["going on from step 2320"]);
    assert_same(&scratch, "h.csv", "expected-2330.csv");
}

#[test]
fn a_study_goes_on_from_its_folder() {
    let scratch = stored("released studies");
    let sweep =
        "sweep run.toml --members members.csv --vary rain=0:1:2 --mean h=mean.csv --out study";
    scratch.camelot(sweep).succeeded().mentions(&["going on after 4"]);
    assert_same(&scratch, "mean.csv", "expected-mean.csv");
    assert_same(&scratch, "study/members.csv", "expected-members.csv");

    scratch.camelot("run fit/best.toml").succeeded();
    std::fs::remove_file(scratch.path("fit/progress/6")).unwrap();
    let fit = "fit run.toml --vary gain=0:1 --target most=9 --evaluations 6 --out fit";
    let inode = || std::fs::metadata(scratch.path("fit/progress/5")).unwrap().ino();
    let before = inode();
    scratch.camelot(fit).succeeded();
    assert_eq!(inode(), before, "a stored evaluation was run again");
    assert_same(&scratch, "fit/history.csv", "expected-history.csv");
}

/// A study's digest takes in the digest of its project, which is also that of a restart file.
#[test]
fn studies_of_every_kind_have_the_digests_that_the_release_gave_them() {
    let studies = [
        (
            "sweep run.toml --vary gain=0.1,0.2 --replicates 2 \
             --probability h>0.5=p.csv --mean h=mean.csv",
            "d31a651b8210d540acc21334e92d8fc7ddf0417982ce4756fec98a54010f4f9f",
        ),
        (
            "sweep run.toml --vary gain=1e-7:1:log --vary hours=0:1 --samples 2 --steps 2",
            "1185d1a3c2b89b030389d36f771172bac6eda91329b234a84320e85968e57437",
        ),
        (
            "sweep run.toml --members mixed.csv --vary rain=0:1:2 \
             --save h=h{step}.csv --every 10 \
             --records r.csv --report r.json --checkpoint c.ckpt",
            "685e3e349a97e5fc2604fa0f0a9dd93e79e4df4ca5509ad279cc7ee8b15a479d",
        ),
        (
            "sweep m.cpt --size 4x3 --cell-size 2.5 --boundary torus,fixed --set gain=0.2 \
             --steps 2 --replicates 2",
            "74e6193119cc791bd91c37270b7e6a9aa840f569a813d4ee3028c079974f5931",
        ),
        (
            "fit run.toml --vary gain=0.01:1:log --vary rain=0:1 --match h>=0.5=h.tif \
             --target most=9 --evaluations 2",
            "41d5fcf45631d81bdec3b3e75832cbe0da29dbaab43042ac0f8d009f2b64c027",
        ),
    ];
    let scratch = stored("released digests");
    scratch.write("mixed.csv", "name,h,seed,gain\n\"a \"\"é\",h.tif,3,0.1\nb,saved.tif,4,0.2\n");
    for (index, (study, digest)) in studies.into_iter().enumerate() {
        scratch.camelot(&format!("{study} --backend interpreter --out s{index}")).succeeded();
        let found = scratch.read(&format!("s{index}/progress/study"));
        assert_eq!(found, format!("camelot study 1\n{digest}\n"), "{study}");
    }
}
