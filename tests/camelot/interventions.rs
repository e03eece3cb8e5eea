//! `--at`, and run files as the programs write them.

use std::path::Path;

use camelot_run::Settings;

use crate::harness::Scratch;
use crate::outputs::{PLACEMENTS, with_model};

const COUNTER: &str = "cadef { dimension 2; state (char a; float h); parameter (p 1, q 7); }
    { update(cell_h, cell_h + p); } steering { record(\"sum\", region_sum(All, h)); }";
const NEXT: &str = "cadef { dimension 2; state (short fresh; double h; char a); parameter (q 9, p 1); }
    init { update(cell_fresh, GetX); update(cell_h, -1); }
    { update(cell_h, cell_h + p * q + cell_fresh); } steering { record(\"sum\", region_sum(All, h)); }";

fn with_interventions(label: &str, size: &str, all: &[&str]) -> Scratch {
    let scratch = with_model(label, COUNTER);
    scratch.write("next.cpt", NEXT);
    scratch.write("r.toml", format!("model = 'm.cpt'\nsize = '{size}'\nsteps = 6\nat = {all:?}"));
    scratch
}

#[test]
fn shapes_cover_the_cells_that_they_name() {
    let all = [
        "0 fill a=1 7:99,-3:2",
        "1 brush a=2 1 2,2 2,4",
        "6 stamp a 5,4 [3,0;0,4]",
        "6 stamp a 8,5 p.rle",
        "7 fill a=9 1:8,1:6",
    ];
    let scratch = with_interventions("shapes", "8x6", &all);
    scratch.write("p.rle", "x = 2, y = 2\n2o$bo!");
    let expected =
        ["22200011", "22200011", "22200000", "22203000", "22200401", "00000000"].concat();
    for placement in PLACEMENTS {
        scratch.camelot(&format!("run r.toml {placement} --save a=a.npy")).succeeded();
        let found: String = scratch.numbers("a.npy").iter().map(f64::to_string).collect();
        assert_eq!(found, expected, "{placement}");
    }
}

#[test]
fn a_new_rule_keeps_what_it_can_also_across_a_checkpoint() {
    let scratch = with_interventions("new rule", "3x4", &["4 rule next.cpt", "2 set p=10"]);
    // Two steps of 1 and two of 10, then two of 10 times the edited q, plus x.
    let expected = [1.0, 2.0, 3.0].map(|x| 22.0 + 2.0 * (90.0 + x)).repeat(4);
    let mpi = cfg!(feature = "mpi").then_some("--nodes 2 --transport mpi");
    for placement in PLACEMENTS.into_iter().chain(mpi) {
        scratch
            .camelot(&format!("run r.toml {placement} --save h=h.npy --report r.json"))
            .succeeded();
        assert_eq!(scratch.numbers("h.npy"), expected, "{placement}");
        assert_eq!(scratch.json("r.json")["records"]["sum"].as_array().unwrap().len(), 6);
    }
    for step in 1..=5 {
        scratch.camelot(&format!("run r.toml --steps {step} --checkpoint {step}.ckpt")).succeeded();
    }
    std::fs::remove_file(scratch.path("next.cpt")).unwrap();
    for step in 1..=5 {
        scratch.camelot(&format!("resume {step}.ckpt --steps 6 --save h=h.npy")).succeeded();
        assert_eq!(scratch.numbers("h.npy"), expected, "from step {step}");
    }
}

#[test]
fn wrong_ones_are_refused_before_the_first_step() {
    for (text, words) in [
        ("5 set r=1", "no parameter `r`"),
        ("5 fill a=0.5 1,1", "cannot hold 0.5"),
        ("5 brush a=1 2 3", "2 coordinate(s)"),
        ("5 stamp a 1,1 [1,2;3]", "r.toml:4:"),
        ("5 rule gone.cpt", "gone.cpt"),
        ("set p=1", "expected a step"),
    ] {
        let scratch = with_interventions("wrong intervention", "4x4", &[text]);
        scratch.camelot("run r.toml --records r.csv").exited_with(1).mentions(&[words]);
        assert!(!scratch.path("r.csv").exists());
    }
}

#[test]
fn a_written_run_file_gives_its_settings_back() {
    let scratch = Scratch::new("written run file");
    let folder = scratch.path("").canonicalize().unwrap();
    let flags = "--size=3x4x5|--seed=18446744073709551615|--set=rate=1,2|--set=p=@a b.csv:x|--boundary=fixed,torus\
        |--at=3 stamp h 1,2 \"q\".rle|--at=4 brush h=1e-3 2 1,1 5,-2|--load=h=in/h.tif|--nodata=h=0|--series=q=t.csv\
        |--save=h=a.png|--save=h=b-{step}.npy|--every=2.5|--range=h=-1:2|--slice=y=2|--colours=red-blue|--quiet\
        |--shares=1,2.5|--transport=mpi|--without=fusion,bit-planes|--tile=64x4|--cell-size=30|--efficiency=1";
    let mut settings = Settings::parse(flags.split('|')).unwrap();
    let within = |file: &Path| folder.join(file);
    settings.map_paths(within, within);
    settings.write_run_file(&folder.join("r.toml"), &folder.join("m.cpt")).unwrap();
    assert!(
        !scratch.read("r.toml").contains(folder.to_str().unwrap()),
        "{}",
        scratch.read("r.toml")
    );
    assert_eq!(
        Settings::default().resolve(&folder.join("r.toml")).unwrap(),
        (folder.join("m.cpt"), settings)
    );
}
