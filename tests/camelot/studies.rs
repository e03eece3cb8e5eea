//! `sweep` and `fit`.

use std::collections::{BTreeMap, BTreeSet};

use crate::grid::npy;
use crate::harness::{Scratch, signal};
use crate::outputs::with_model;

const DRIFT: &str = r#"
cadef { dimension 2; state (float h); neighbor n = vonneumann(1); parameter (p 0.5, q 1; int k 1); }
init { update(cell_h, uniform()); }
{ update(cell_h, p * cell_h + q * uniform() * n[0]_h / (10 / k)); }
steering { record("total", region_sum(All, h)); if (q == 5 && step == 2) cpt_abort(); }"#;

/// An ellipse with half axes `a` and `b`.
const ELLIPSE: &str = r#"
cadef { dimension 2; state (float h); parameter (a 22, b 9); }
{ update(cell_h, 2 - (GetX - 40) * (GetX - 40) / (a * a) - (GetY - 30) * (GetY - 30) / (b * b)); }
steering { record("sum", a + b); record("product", a * b * b); }"#;

type Row = BTreeMap<String, String>;

fn rows(scratch: &Scratch, name: &str) -> Vec<Row> {
    csv::Reader::from_path(scratch.path(name)).unwrap().deserialize().map(Result::unwrap).collect()
}

fn number(row: &Row, heading: &str) -> f64 {
    row[heading].parse().unwrap()
}

#[test]
fn the_last_preview_is_the_result() {
    let scratch = with_model("preview", ELLIPSE);
    let common = "m.cpt --size 80x60 --steps 1 --preview";
    scratch
        .camelot(&format!("sweep {common} --vary a=10:30:5 --probability h>1=p.npy --out s"))
        .succeeded();
    assert_eq!(scratch.read("s/progress/preview.csv"), scratch.read("s/members.csv"));
    assert_eq!(scratch.bytes("s/progress/preview-1.npy"), scratch.bytes("p.npy"));
    scratch
        .camelot(&format!("fit {common} --vary a=10:30 --target sum=25 --evaluations 9 --out f"))
        .succeeded();
    assert_eq!(scratch.read("f/progress/preview.csv"), scratch.read("f/history.csv"));
}

#[test]
fn a_sweep_is_its_members_run_alone() {
    let scratch = with_model("sweep", DRIFT);
    let sweep = "sweep m.cpt --size 40x30 --steps 6 --vary p=0.1:0.9:3 --vary q=1,5 --replicates 2";
    scratch
        .camelot(&format!("{sweep} --probability h>0.1=p.npy --mean h=m.npy --out s"))
        .succeeded();
    let members = rows(&scratch, "s/members.csv");
    let points: Vec<_> =
        members.iter().step_by(2).map(|row| format!("{} {}", row["p"], row["q"])).collect();
    assert_eq!(points, ["0.1 1", "0.1 5", "0.5 1", "0.5 5", "0.9 1", "0.9 5"]);
    assert_eq!(members.iter().map(|row| &row["seed"]).collect::<BTreeSet<_>>().len(), 12);

    let (mut sums, mut hits) = (vec![0.0; 1200], vec![0.0; 1200]);
    for row in &members {
        let own = format!("--seed {} --set p={} --set q={}", row["seed"], row["p"], row["q"]);
        scratch
            .camelot(&format!("run s/base.toml {own} --save h=h.npy --report r.json"))
            .succeeded();
        let report = scratch.json("r.json");
        assert_eq!(
            (&*row["status"], &report["stopped_by"]),
            ("ok", &row["stopped_by"].clone().into())
        );
        assert_eq!(
            report["records"]["total"].as_array().unwrap().last().unwrap()[1],
            number(row, "total")
        );
        for (cell, value) in scratch.numbers("h.npy").into_iter().enumerate() {
            sums[cell] += value;
            hits[cell] += f64::from(value as f32 > 0.1);
        }
    }
    let means = |sums: Vec<f64>| sums.into_iter().map(|sum| sum / 12.0).collect::<Vec<_>>();
    assert!(scratch.numbers("m.npy") == means(sums) && scratch.numbers("p.npy") == means(hits));
    scratch.camelot(&format!("{sweep} --member 12 --save h=alone.npy")).succeeded();
    assert!(scratch.bytes("alone.npy") == scratch.bytes("h.npy"));
    assert!(scratch.path("s/members.png").exists());

    scratch
        .write("grid.toml", "[[node]]\nname = 'a'\nthreads = 3\n[[node]]\nname = 'b'\nthreads = 1");
    let mpi = cfg!(feature = "mpi").then_some("--nodes 2 --transport mpi");
    for packing in ["--threads 2", "--nodes 3", "--grid grid.toml"].into_iter().chain(mpi) {
        let _ = std::fs::remove_dir_all(scratch.path("t"));
        scratch
            .camelot(&format!("{sweep} {packing} --probability h>0.1=q.npy --mean h=n.npy --out t"))
            .succeeded();
        assert_eq!(scratch.read("t/members.csv"), scratch.read("s/members.csv"), "{packing}");
        assert!(scratch.bytes("n.npy") == scratch.bytes("m.npy"), "{packing}");
    }
}

#[test]
fn samples_fill_a_latin_hypercube() {
    let scratch = with_model("samples", DRIFT);
    scratch.camelot("sweep m.cpt --size 8x8 --steps 1 --vary p=1,inf --out endless").succeeded();
    let ranges = "--vary p=-1:1 --vary q=0.001:10:log --vary k=1:4";
    scratch
        .camelot(&format!("sweep m.cpt --size 8x8 --steps 0 {ranges} --samples 40 --out s"))
        .succeeded();
    let members = rows(&scratch, "s/members.csv");
    let strata = |part: &dyn Fn(&Row) -> f64| {
        members.iter().map(|row| (part(row) * 40.0) as usize).collect::<Vec<_>>()
    };
    let [p, q] = [
        strata(&|row| (number(row, "p") + 1.0) / 2.0),
        strata(&|row| (number(row, "q").log10() + 3.0) / 4.0),
    ];
    assert!(
        [&p, &q].iter().all(|axis| BTreeSet::from_iter(axis.iter().copied()).into_iter().eq(0..40))
    );
    assert!(p.iter().zip(&q).filter(|(p, q)| p == q).count() < 6, "the axes go together");
    assert!(
        (1..=4)
            .all(|k| members.iter().filter(|row| number(row, "k") == f64::from(k)).count() == 10)
    );
}

#[test]
fn a_table_names_files_and_failed_members_do_not_stop_the_rest() {
    let scratch = with_model("members", DRIFT);
    std::fs::create_dir(scratch.path("in")).unwrap();
    for (name, value) in [("in/a.npy", 2.0f32), ("in/b.npy", 6.0)] {
        scratch.write(name, npy(&[3, 4], [value; 12]));
    }
    scratch.write("in/list.csv", "Cases\r\n\r\nName;H;P;k\r\n=x;gone.npy;1;1\r\ny;a.npy;0,5;1\r\nz;a.npy;1;20\r\nw;b.npy;1;1\r\nv;a.npy;1;1\r\n");
    let command = "sweep m.cpt --steps 1 --set q=0 --members in/list.csv --mean h=m.npy --out s";
    scratch.camelot(command).exited_with(1).mentions(&["1 of 5 failed", "member 1: in/gone.npy"]);
    let members = rows(&scratch, "s/members.csv");
    assert_eq!(
        members.iter().map(|row| &*row["status"]).collect::<Vec<_>>(),
        ["failed", "ok", "ok", "ok", "ok"]
    );
    assert_eq!(members[0]["Name"], "'=x");

    let command = "sweep m.cpt --steps 1 --set q=0 --load h=in/a.npy --vary k=1,0,2 --vary p=1,2 --mean h=m.npy";
    scratch
        .camelot(&format!("{command} --out s"))
        .exited_with(1)
        .mentions(&["s: it holds a study"]);
    let outcome = scratch.camelot(&format!("{command} --out s --overwrite")).exited_with(1);
    outcome.mentions(&["2 of 6 failed", "member 3: m.cpt:4: ", "member 4"]);
    assert_eq!(scratch.numbers("m.npy"), [3.0; 12]);
}

#[test]
fn a_study_that_is_stopped_goes_on_where_it_was() {
    let scratch = with_model("stopped study", DRIFT);
    let sweep =
        "sweep m.cpt --size 40x30 --steps 40 --backend interpreter --vary p=0.1:0.9 --samples 250";
    scratch.camelot(&format!("{sweep} --mean h=whole.npy --out whole")).succeeded();
    let (command, mut done) = (format!("{sweep} --mean h=m.npy --out s"), 0);
    for (name, status) in [("KILL", None), ("INT", Some(130))] {
        let mut running = scratch.start(&command);
        let saved = || {
            std::fs::metadata(scratch.path("s/progress/totals")).and_then(|it| it.modified()).ok()
        };
        let before = saved();
        running.until(|| saved() != before);
        signal(running.id(), name);
        let code = running.finish().code;
        assert!(code == status || code == Some(0));
        done += usize::from(code == Some(0));
    }
    assert!(done < 2, "the study was too short to stop");
    scratch.camelot(&command).succeeded().mentions(&["going on after"]);
    assert_eq!(scratch.read("s/members.csv"), scratch.read("whole/members.csv"));
    assert!(scratch.bytes("m.npy") == scratch.bytes("whole.npy"));
}

#[test]
fn a_fit_that_is_stopped_in_its_first_round_reports_what_it_has_done() {
    let scratch = with_model("stopped fit", DRIFT);
    let mut running = scratch.start(
        "fit m.cpt --size 40x30 --steps 100 --backend interpreter --vary p=0.1:0.9 \
         --target total=1 --evaluations 100000 --preview --out f",
    );
    running.until(|| scratch.path("f/progress/preview.csv").exists());
    signal(running.id(), "INT");
    running.finish().exited_with(130);
    assert!(!rows(&scratch, "f/history.csv").is_empty() && scratch.path("f/best.toml").exists());
    assert!(!scratch.path("f/progress/preview.end").exists());
}

#[test]
fn mistakes_are_refused_before_any_member_runs() {
    let scratch = with_model("study mistakes", DRIFT);
    scratch.write("list.csv", "p,qq\n1,2\n");
    scratch.write("sums.csv", "Remarks,p\nlow,1\nhigh,2\nTotal,3\n");
    for (flags, status, words) in [
        ("sweep --vary r=1,2", 1, "no parameter `r`"),
        ("sweep --vary k=0.5,1", 1, "`--vary k`: `int` cannot hold 0.5"),
        ("sweep --vary p=0:1", 2, "give `--samples N`"),
        ("sweep --vary p=0:1:3:log", 2, "above 0"),
        ("sweep --vary p=1,2 --vary p=3", 2, "varied twice"),
        ("sweep --vary p=0:1:99999 --vary q=0:1:99999", 2, "at most"),
        (
            "sweep --members list.csv",
            1,
            "list.csv: `qq` is no parameter or substate; did you mean `q`?",
        ),
        ("sweep --members sums.csv", 1, "sums.csv:4: this row sums up"),
        ("sweep --set r=1", 1, "no parameter `r`"),
        ("sweep --mean z=m.npy", 1, "no substate `z`"),
        ("sweep --mean h=nowhere/m.npy", 1, "does not exist"),
        ("fit --vary p=1,2 --target total=1", 2, "searches a range"),
        ("fit --vary p=1:2 --target totl=1", 1, "did you mean `total`?"),
        ("fit --vary p=1:2 --match h>1=list.csv", 1, "list.csv"),
    ] {
        scratch
            .camelot(&format!("{flags} m.cpt --size 8x8 --steps 1 --out s"))
            .exited_with(status)
            .mentions(&[words]);
        assert!(!scratch.path("s/progress").exists(), "{flags}");
    }
}

#[test]
fn fit_recovers_known_parameters() {
    let scratch = with_model("fit", ELLIPSE);
    let inside = |cell: i32| {
        ((cell % 80 - 39) as f32 / 31.0).powi(2) + ((cell / 80 - 29) as f32 / 14.0).powi(2) < 1.0
    };
    scratch.write("seen.npy", npy(&[60, 80], (0..4800).map(|cell| u8::from(inside(cell)))));
    let fit = "fit m.cpt --size 80x60 --steps 1 --vary a=2:60 --vary b=2:60:log";
    for (aim, tolerance) in
        [("--match h>1=seen.npy", 0.02), ("--target sum=45 --target product=6076", 0.1)]
    {
        for seed in 1..=3 {
            scratch
                .camelot(&format!(
                    "{fit} {aim} --seed {seed} --evaluations 400 --out f --overwrite"
                ))
                .succeeded();
            scratch.camelot("run f/best.toml --report r.json").succeeded();
            let [a, b] =
                ["a", "b"].map(|name| scratch.json("r.json")["parameters"][name].as_f64().unwrap());
            // The sum and the product have a second solution, with `b` the larger.
            let is_near = |[x, y]: [f64; 2]| {
                (a / x - 1.0).abs() < tolerance && (b / y - 1.0).abs() < tolerance
            };
            assert!(
                is_near([31.0, 14.0]) || is_near([3.53, 41.47]) && aim.contains("sum"),
                "{aim}, seed {seed}: {a} {b}"
            );
            assert!(
                (380..=400).contains(&rows(&scratch, "f/history.csv").len())
                    && scratch.path("f/best.png").exists()
            );
        }
    }
    let command = format!("{fit} --match h>1=seen.npy --evaluations 30");
    scratch.camelot(&format!("{command} --out one --threads 2")).succeeded();
    scratch.camelot(&format!("{command} --out two --threads 1")).succeeded();
    std::fs::remove_file(scratch.path("two/progress/17")).unwrap();
    scratch.camelot(&format!("{command} --out two")).succeeded();
    assert_eq!(scratch.read("one/history.csv"), scratch.read("two/history.csv"));
}

#[test]
fn members_start_in_empty_folders_and_leave_others_alone() {
    let model = r#"cadef { dimension 1; state (char a); } { }
    steering { FILE *f = fopen("log.txt", "a"); fprintf(f, "%d;", step); fclose(f); }"#;
    let scratch = with_model("member files", model);
    for steps in [3, 2] {
        scratch.camelot(&format!("sweep m.cpt --size 4 --steps {steps} --replicates 2 --save a=o/{{member}}/a.npy --out s --overwrite")).succeeded();
    }
    assert!(scratch.read("s/2/log.txt") == "0;1;" && scratch.path("o/2/a.npy").exists());
    scratch
        .camelot("sweep m.cpt --size 4 --steps 1 --out o")
        .exited_with(1)
        .mentions(&["o/1: it is not the study's"]);
    scratch
        .camelot("sweep m.cpt --size 4 --steps 1 --save b=b.npy")
        .exited_with(1)
        .mentions(&["no substate `b`"]);
    assert!(scratch.path("o/1/a.npy").exists() && !scratch.path("m-sweep").exists());
}

#[test]
fn the_outputs_of_a_study_keep_clear_of_its_inputs_sidecars() {
    let scratch = with_model("study sidecars", DRIFT);
    let common = "m.cpt --steps 1 --backend interpreter";
    scratch.camelot(&format!("run {common} --size 3x2 --save h=h.tif")).succeeded();
    let refused = |study: &str, file: &str, grid: &str| {
        let message = format!("{file} is the name of a sidecar of {grid}");
        scratch.camelot(study).exited_with(1).mentions(&[&message]);
    };

    // Saving the map would remove the table, as a stale world file.
    scratch.write("mean.tfw", "p\n0.1\n");
    let sweep = format!("sweep {common} --load h=h.tif --members mean.tfw");
    refused(&format!("{sweep} --mean h=mean.tif"), "mean.tfw", "mean.tif");
    assert_eq!(scratch.read("mean.tfw"), "p\n0.1\n");

    std::os::unix::fs::symlink("h.tif.aux.xml", scratch.path("linked.csv")).unwrap();
    scratch.write("h.tif.aux.xml", "<PAMDataset/>");
    let sweep = format!("sweep {common} --load h=h.tif --replicates 2");
    refused(&format!("{sweep} --mean h=linked.csv"), "linked.csv", "h.tif");

    std::fs::create_dir(scratch.path("fit")).unwrap();
    scratch.write("fit/best.pgw", "step,q\n0,1\n");
    let fit = "--size 3x2 --series q=fit/best.pgw --vary p=0:1 --target total=1 --out fit";
    refused(&format!("fit {common} {fit}"), "fit/best.pgw", "fit/best.png");
}
