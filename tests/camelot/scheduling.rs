//! The scheduler as a user meets it. What it decides from timings is tested in `scheduler/`.

use crate::harness::{Scratch, signal};
use crate::outputs::{with_endless_model, with_model};

const TWO: &str = "[[node]]\nname = 'a'\n\n[[node]]\nname = 'b'\n";

#[test]
fn nodes_follow_the_grid_file_while_the_run_goes_on() {
    let scratch = with_endless_model("grid changes");
    scratch.write("grid.toml", "[[node]]\nname = 'a'\n");
    let mut running = scratch.start(
        "run endless.cpt --size 200x150 --steps 1000000000 --grid grid.toml --report r.json",
    );
    running.until(|| !scratch.read("stdout").is_empty());
    scratch.write("grid.toml", "[[node]]\nname = ");
    running.until_it_says("grid.toml:2");
    scratch.write("grid.toml", "[[node]]\nname = 'b'\nthreads = 1\n");
    running
        .until_it_says("`a` is drained, since it has been taken out of the grid file; `b` is in");
    signal(running.id(), "INT");
    let interrupted = running.finish();
    assert_eq!(scratch.rows("r.json"), [("a".into(), 0), ("b".into(), 150)].into());
    scratch.camelot("plot r.json --out r.svg").succeeded();
    assert!(
        ["efficiency", "share of the rows", "forecast", "sum"]
            .iter()
            .all(|title| scratch.read("r.svg").contains(title))
    );
    scratch.assert_as_if_unbroken(interrupted, "200x150");
}

#[test]
fn memory_decides_where_rows_can_go() {
    let scratch = with_endless_model("memory limits");
    let run = "endless.cpt --size 1000x1000 --steps 3 --grid grid.toml";
    scratch
        .write("grid.toml", "[[node]]\nname = 'small'\nmemory = 0.002\n[[node]]\nname = 'large'\n");
    scratch.camelot(&format!("run {run} --report r.json")).succeeded();
    // A row takes 8,000 bytes.
    assert!(scratch.rows("r.json")["small"] <= 250 && !scratch.path("endless.ckpt").exists());
    scratch.write("grid.toml", "[[node]]\nname = 'small'\nmemory = 0.002\n");
    scratch
        .camelot(&format!("plan {run}"))
        .exited_with(1)
        .mentions(&["needs 8.0 MB", "`small`: its machine has 2.0 MB"]);
}

#[test]
fn a_plan_explains_itself_and_touches_nothing() {
    let scratch = with_model(
        "plan",
        "cadef { dimension 2; state (float h); neighbor n[1] ([0,-1]N); }
         { update(cell_h, N_h + uniform()); }
         setup { FILE *f = fopen(\"diary\", \"w\"); printf(\"hello\"); }",
    );
    scratch.write("grid.toml", TWO);
    let plan = "plan m.cpt --size 64x64 --grid grid.toml --save h=h.npy";
    let said = scratch
        .camelot(&format!("{plan} --steps 10 --deadline 1000 --chart c.svg"))
        .succeeded()
        .stdout;
    assert!(
        said.contains("on 1 of 2 nodes") && said.contains("left out `") && said.contains("256*"),
        "{said}"
    );
    assert!(
        !said.contains("hello")
            && !scratch.path("diary").exists()
            && !scratch.path("h.npy").exists()
    );
    assert!(scratch.read("c.svg").contains("rows that a grid of this shape needs"));
    for command in [plan.into(), plan.replace("plan", "run")] {
        scratch
            .camelot(&format!("{command} --steps 2000000000 --deadline 1"))
            .exited_with(1)
            .mentions(&["deadline of 1.00 s"]);
    }
}

#[test]
fn balance_off_keeps_equal_shares() {
    let scratch = with_endless_model("balance off");
    scratch.write("grid.toml", TWO);
    scratch
        .camelot(
            "run endless.cpt --size 8x8 --steps 50 --grid grid.toml --balance off --report r.json",
        )
        .succeeded();
    assert_eq!(scratch.rows("r.json").into_values().collect::<Vec<_>>(), [4, 4]);
    assert!(scratch.json("r.json")["predicted"]["stepping"].as_f64().unwrap() > 0.0);
}

#[test]
fn a_grid_file_is_read_as_people_type_it_or_refused_by_line() {
    let scratch = Scratch::new("grid files");
    scratch.write(
        "grid.toml",
        "\u{feff}# lab\r\n\r\n[[Node]]\r\nName = 'a'\r\nCPUs = [0]\r\nThreads = 3\r\n",
    );
    let said = scratch.camelot("probe --grid grid.toml").succeeded().stdout;
    assert_eq!(said.lines().nth(1).unwrap().split_whitespace().nth(2), Some("3"), "{said}");
    for (text, complaint) in [
        ("", "grid.toml:1: a grid has from 1"),
        (
            "[[node]]\nname = 'a'\n[[node]]\nname = 'a'",
            "grid.toml:3: node \"a\" has the name of another",
        ),
        ("[[node]]\nname = 'a'\nhots = 'x'", "grid.toml:3: unknown field `hots`"),
        ("[[node]]\nname = 'a'\nhost = '-oProxyCommand=x'", "needs a `host` like"),
        ("[[node]]\nname = 'a'\nhost = 'x; touch y'", "needs a `host` like"),
        ("[[node]]\nname = 'a'\nthreads = 0", "at least one thread"),
        (
            "[[node]]\nname = 'a'\n[[node]]\nname = 'b'\ncpus = [999]",
            "node `b`: its machine has no CPU 999",
        ),
    ] {
        scratch.write("grid.toml", text);
        scratch.camelot("probe --grid grid.toml").exited_with(1).mentions(&[complaint]);
    }
}

/// The compiler sees one turn of the loop, and each cell takes thousands.
#[test]
fn a_deadline_rests_on_a_timing_even_if_the_rule_looks_cheap() {
    let scratch = with_model(
        "long loops",
        "cadef { dimension 2; state (float h, int turns); }
         init { update(cell_turns, 100000 + GetX); }
         { float h = cell_h; for (int i = 0; i < cell_turns; i++) h = h * 0.5f + 1; update(cell_h, h + step); }",
    );
    // A step has 400 million dependent operations, which no core does in a hundredth of a second.
    let run = "run m.cpt --size 64x32 --steps 2000 --threads 1 --fuse 1 --deadline 5";
    scratch.write("earlier.csv", "kept");
    let refused = scratch.camelot(&format!("{run} --records earlier.csv")).exited_with(1);
    refused.mentions(&["no nodes will meet the deadline of 5.00 s"]);
    assert_eq!(scratch.read("earlier.csv"), "kept");
}

#[test]
fn the_report_has_forecasts_and_the_reason_of_each_idle_node() {
    let scratch = with_endless_model("forecasts");
    let run = "run endless.cpt --size 64x64 --steps 3000 --shares 1,0 --report r.json";
    scratch
        .camelot(run)
        .succeeded()
        .mentions(&["left out `1`: its fixed share is less than a row"]);
    let report = scratch.json("r.json");
    assert_eq!(report["idle"][0]["name"], "1");
    assert!((1..3000).contains(&report["predicted"]["step"].as_i64().unwrap()));
    let forecasts = report["forecasts"].as_array().unwrap();
    let is_sound =
        |it: &serde_json::Value| ["low", "left", "high"].map(|key| it[key].as_f64()).is_sorted();
    assert!(forecasts.len() > 1 && forecasts.iter().all(is_sound), "{forecasts:?}");
}
