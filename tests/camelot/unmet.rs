//! A request that cannot be met is refused, or named in a warning.

use crate::outputs::{with_inputs, with_model};

#[test]
fn an_intervention_that_does_nothing_is_named() {
    let scratch = with_inputs("idle interventions");
    let show = "$CAMELOT run show.cpt --size 4 -q";
    for (flags, words) in [
        ("--clock t --at '20 set rain=5'", ["20 set rain=5", "counts steps"]),
        ("--at '1 fill v=1 7:9'", ["1 fill v=1 7:9", "no cell"]),
        ("--at '1 brush v=1 1 -5'", ["brush v=1", "no cell"]),
        ("--at '1 stamp v 5 [1,2]'", ["stamp v 5", "no cell"]),
        ("--series rain=units.csv --series-every 1 --at '1 set rain=5'", ["set rain=5", "series"]),
    ] {
        scratch
            .shell(&format!("{show} {flags}"))
            .succeeded()
            .mentions(&["warning"])
            .mentions(&words);
    }
    let outside = "$CAMELOT run hold.cpt --steps 1 --load a=no_marker.asc --at '0 fill a=1 2,1'";
    scratch.shell(outside).succeeded().mentions(&["no cell of the domain"]);
    assert_eq!(scratch.shell(&format!("{show} --at '1 fill v=1 4:9'")).succeeded().stderr, "");
}

#[test]
fn the_maps_of_a_sweep_say_how_many_members_failed() {
    let model = "cadef { dimension 2; state (float h); parameter (p 0); } { assert(p < 3); update(cell_h, p); }";
    let scratch = with_model("failed members", model);
    let sweep = "sweep m.cpt --size 2x2 --steps 1 --vary p=1,2,3 --mean h=h.tif --mean h=h.asc";
    let coverage = "2 of 3 members; 1 failed";
    assert!(scratch.camelot(sweep).exited_with(1).stdout.contains(coverage));
    for map in ["h.tif", "h.asc"] {
        assert!(scratch.execute("gdalinfo", map).stdout.contains(coverage), "{map}");
    }
    scratch.camelot(&format!("{} --overwrite", sweep.replace(",3", ""))).succeeded();
    assert!(!scratch.execute("gdalinfo", "h.asc").stdout.contains("failed"));
}

#[test]
fn extreme_numbers_are_exact_or_refused() {
    let model =
        "cadef { dimension 1; state (long n; float x); parameter (double a 0; long k 0); } { }";
    let scratch = with_model("extremes", model);
    for range in ["a=-1e308:1e308:3", "k=9007199254740993:9007199254740995:3"] {
        let outcome = scratch.camelot(&format!("sweep m.cpt --size 2 --steps 0 --vary {range}"));
        outcome.exited_with(1).mentions(&["--vary", "range"]);
    }
    let (large, run) =
        ("9007199254740993,-9223372036854775807\n", "$CAMELOT run m.cpt --size 2 --save n=n.csv");
    scratch.write("large.csv", large);
    scratch.camelot("run m.cpt --steps 0 --load n=large.csv --save n=large.npy").succeeded();
    for source in [&format!("[{}]", large.trim()), "large.csv", "large.npy"] {
        let script = format!(
            "{run} --steps 1 --at '2 stamp n 1 {source}' --checkpoint c.ckpt && $CAMELOT resume c.ckpt --steps 2"
        );
        scratch.shell(&script).succeeded();
        assert_eq!(scratch.read("n.csv"), large, "{source}");
    }
    for stamp in ["x 1 [1e300]", "n 1 [0.5]", "n 1 [18446744073709551615]"] {
        scratch
            .shell(&format!("{run} --steps 1 --at '0 stamp {stamp}'"))
            .exited_with(1)
            .mentions(&["cannot hold"]);
    }
}

#[test]
fn check_warns_of_a_total_that_steering_cannot_see() {
    let model = "cadef { dimension 1; state (int n); }
        int i, counts[4];
        { for (i = 0; i < 2; i++) counts[cell_n & 3] += i; }
        steering { for (i = 0; i < 4; i++) { printf(\"%d\", counts[i]); counts[i] = 0; } }";
    let outcome = with_model("lost total", model).camelot("check m.cpt").succeeded();
    assert_eq!(outcome.stderr.matches("warning:").count(), 1, "{outcome}");
    outcome.mentions(&["m.cpt:4", "`counts`", "region_sum"]);
}

#[test]
fn a_rule_that_does_not_suit_the_frames_is_refused_before_the_first_step() {
    let scratch = with_model(
        "frames",
        "cadef { dimension 2; state (float h); } { } steering { puts(\"step\"); }",
    );
    scratch.write("retyped.cpt", "cadef { dimension 2; state (int h, g); } { }");
    let run = "$CAMELOT run m.cpt --size 2x2 --steps 3 --at '2 rule retyped.cpt' --save";
    for frames in ["h=h.gif", "g=g{step}.csv"] {
        let outcome = scratch.shell(&format!("{run} {frames} --every 1")).exited_with(1);
        outcome.printed("").mentions(&["takes frames", "m.cpt"]);
    }
    scratch.shell(&format!("{run} h=h.gif")).succeeded();
}

#[test]
fn the_summary_counts_the_cells_that_are_not_finite() {
    let model = "cadef { dimension 1; state (float h, fine; double pair[2]); }
        { update(cell_h, GetX < 3 ? 0.0f / 0 : GetX < 4 ? 1.0f / 0 : 1); update(cell_pair[1], 1e308); }";
    let scratch = with_model("not finite", model);
    let summary =
        scratch.camelot("run m.cpt --size 5 --steps 1 --report r.json").succeeded().stdout;
    assert!(
        summary.contains("not finite: 3 cells of h") && summary.matches("finite:").count() == 1,
        "{summary}"
    );
    assert_eq!(scratch.json("r.json")["substates"]["h"]["not_finite"], 3);
}
