//! Series, settings, run files and the outputs along a run.

use std::fs;

use serde_json::json;

use crate::harness::Scratch;
use crate::outputs::{PLACEMENTS, shared_data, with_model};

/// `h` sums the rain that cells see, and `t` is a clock whose steps are 0.5 long.
fn gauge(label: &str) -> Scratch {
    let model = r#"
        cadef { dimension 2; state (double h); parameter (double rain 0, double t 0, rate[3]); }
        { update(cell_h, cell_h + rain); }
        steering { record("rain", rain); if (step % 2) record("top", region_max(All, h));
                   cpt_set_param(&t, t + 0.5); }"#;
    with_model(label, model)
}

#[test]
fn a_value_holds_until_the_next_row() {
    let scratch = gauge("series");
    for (table, flags) in [
        ("step,rain\n0,1\n2,0\n4,0\n6,0.25\n", "rain=s.csv"),
        ("mm,step,wind\n1,0,9\n0,2,9\n0.25,6,9\n", "rain=s.csv:mm"),
        ("t,rain\n0,1\n0.75,0\n3,0.25\n", "rain=s.csv --clock t"),
        ("rain\n1\n0\n0\n0.25\n", "rain=s.csv --series-every 2"),
        ("1\n0\n0\n0.25\n", "rain=s.csv --series-every 1 --clock t"),
    ] {
        scratch.write("s.csv", table);
        for placement in PLACEMENTS {
            let run = "run m.cpt --size 300x9 --steps 10 --records r.csv --series";
            let command =
                scratch.camelot(&format!("{run} {flags} {placement}")).succeeded().command;
            let rain = [1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.25, 0.25, 0.25, 0.25];
            assert_eq!(scratch.column("r.csv", "rain"), rain, "{command}");
            assert_eq!(scratch.column("r.csv", "top"), [2.0, 2.0, 2.0, 2.5, 3.0], "{command}");
        }
    }
}

#[test]
fn a_series_wakes_sleeping_cells() {
    let scratch = gauge("late rain");
    scratch.write("s.csv", "step,rain\n0,0\n333,2\n336,0\n");
    for placement in PLACEMENTS {
        let run = "run m.cpt --size 300x9 --steps 500 --series rain=s.csv --save h=h.csv";
        scratch.camelot(&format!("{run} {placement}")).succeeded();
        assert_eq!(scratch.cells("h.csv"), [6.0; 2700], "{placement}");
    }
}

#[test]
fn hourly_weather_drives_a_parameter_as_it_is() {
    let Some(weather) = shared_data("terrain/dogrib/Weather.csv") else { return };
    let scratch = gauge("weather");
    fs::copy(weather, scratch.path("w.csv")).unwrap();
    let run = "run m.cpt --size 2x2 --steps 8 --records r.csv --series rain=w.csv";
    scratch.camelot(&format!("{run}:WS --series-every 2")).succeeded();
    assert_eq!(scratch.column("r.csv", "rain"), [21., 21., 25., 25., 27., 27., 37., 37.]);
    scratch.camelot(&format!("{run}:WS")).exited_with(1).mentions(&["--series-every"]);
    scratch.camelot(&format!("{run} --series-every 2")).exited_with(1).mentions(&["WS", "FFMC"]);
}

#[test]
fn a_faulty_table_is_refused() {
    let scratch = gauge("faulty tables");
    for table in ["", "step,rain\n", "step,rain\n0,1\n5,wet\n", "step,rain\n0,1\n5,2\n3,4\n"] {
        scratch.write("s.csv", table);
        let outcome = scratch.camelot("run m.cpt --size 2x2 --steps 1 --series rain=s.csv");
        outcome.exited_with(1).mentions(&["s.csv"]);
    }
}

#[test]
fn arrays_are_set_from_lists_and_tables() {
    let scratch = gauge("arrays");
    scratch.write("one.txt", "1\n2.5\n-4\n");
    scratch.write("two.csv", "fuel,speed\npine,1\ngrass,2.5\nrock,-4\n");
    let run = "run m.cpt --size 2x2 --steps 0 --report r.json --set rate=";
    for value in ["1,2.5,-4", "@one.txt", "@two.csv:speed"] {
        scratch.camelot(&format!("{run}{value}")).succeeded();
        let rate = scratch.json("r.json")["parameters"]["rate"].take();
        assert_eq!(serde_json::from_value::<[f64; 3]>(rate).unwrap(), [1.0, 2.5, -4.0]);
    }
    scratch.camelot(&format!("{run}1,2,3,4")).exited_with(1).mentions(&["rate", "3"]);
}

#[test]
fn every_saves_numbered_files_and_frames() {
    for flags in ["--every 4", "--every 2 --clock t --nodes 3"] {
        let scratch = gauge("every");
        let saves = "--save h=h{step}.csv --save h=last.csv --save h=h.gif";
        scratch
            .camelot(&format!("run m.cpt --size 3x2 --steps 12 --set rain=1 {saves} {flags}"))
            .succeeded();
        let names = fs::read_dir(scratch.path("")).unwrap().map(|e| e.unwrap().file_name());
        let mut saved: Vec<(u32, String)> = names
            .filter_map(|name| {
                let name = name.into_string().unwrap();
                Some((name.strip_prefix('h')?.strip_suffix(".csv")?.parse().ok()?, name))
            })
            .collect();
        saved.sort();
        assert_eq!(saved.iter().map(|file| file.0).collect::<Vec<_>>(), [4, 8, 12], "{flags}");
        for (step, name) in saved {
            assert_eq!(scratch.cells(&name), [f64::from(step); 6]);
        }
        assert_eq!(scratch.cells("last.csv"), [12.0; 6]);
        // Each frame has one graphic control block.
        let gif = fs::read(scratch.path("h.gif")).unwrap();
        let frames = gif.windows(8).filter(|w| matches!(w, [0x21, 0xf9, 4, _, _, 0, _, 0])).count();
        assert_eq!(frames, 3, "{flags}");
    }
}

#[test]
fn a_run_file_has_paths_of_its_own_and_yields_to_flags() {
    let scratch = gauge("run file");
    fs::create_dir(scratch.path("case")).unwrap();
    scratch.write("case/h.csv", "10,20\n");
    scratch.write("case/rate.txt", "7\n8\n9\n");
    scratch.write("other.csv", "100,200\n");
    let settings = "model = '../m.cpt'\nsteps = 3\nseed = 9\nload = ['h=h.csv']\nreport = 'r.json'
                    set = ['rain=2', 'rate=@rate.txt']\nsave = ['h=end.csv']\n";
    scratch.write("case/run.toml", settings);
    scratch.camelot("run case/run.toml").succeeded();
    assert_eq!(scratch.cells("case/end.csv"), [16.0, 26.0]);
    let flags = "--steps 4 --set rain=1 --load h=other.csv --save h=mine.csv";
    scratch.camelot(&format!("run case/run.toml {flags}")).succeeded();
    assert_eq!(scratch.cells("mine.csv"), [104.0, 204.0]);
    let report = scratch.json("case/r.json");
    assert_eq!(report["seed"], 9);
    assert_eq!(report["parameters"]["rate"][2].as_f64(), Some(9.0));
    scratch.write("case/run.toml", format!("{settings}stpes = 5\n"));
    scratch.camelot("run case/run.toml").exited_with(1).mentions(&["run.toml", "stpes"]);
}

#[test]
fn the_report_describes_the_run_and_can_be_plotted() {
    let scratch = gauge("report");
    scratch.write("h.csv", "1,2\n3,4\n5,6\n");
    let run = "run m.cpt --load h=h.csv --steps 4 --set rain=0.5 --shares 1,2 --report r.json -q";
    assert_eq!(scratch.camelot(run).succeeded().printed("").stderr, "");
    let report = scratch.json("r.json");
    for (field, expected) in [
        ("/size", json!([2, 3])),
        ("/steps", json!(4)),
        ("/seed", json!(1)),
        ("/backend", json!("native")),
        ("/parameters/rain", json!(0.5)),
        ("/substates/h", json!({"min": 3.0, "max": 8.0, "sum": 33.0})),
        ("/records/top", json!([[1, 7.0], [3, 8.0]])),
        ("/nodes/0/rows", json!(1)),
        ("/nodes/1/rows", json!(2)),
        ("/events", json!([])),
    ] {
        assert_eq!(report.pointer(field), Some(&expected), "{field}");
    }
    for field in ["seconds/compile", "seconds/stepping", "seconds/total", "nodes/1/waiting"] {
        assert!(report.pointer(&format!("/{field}")).is_some_and(|v| v.is_number()), "{field}");
    }
    scratch.write("h.csv", "1,2\n3,4\n5,7\n");
    scratch.camelot(run).succeeded();
    let (before, after) = (&report["digests"], &scratch.json("r.json")["digests"]);
    assert!(before["m.cpt"] == after["m.cpt"] && before["h.csv"] != after["h.csv"]);

    scratch.camelot("plot r.json").succeeded();
    assert!(fs::read(scratch.path("r.png")).unwrap().starts_with(b"\x89PNG"));
    scratch.camelot("plot r.json --only top -o top.svg").succeeded();
    let chart = scratch.read("top.svg");
    assert!(chart.contains("\ntop\n") && !chart.contains("\nrain\n"));
    scratch.camelot("plot r.json --only snow").exited_with(1).mentions(&["snow"]);
}
