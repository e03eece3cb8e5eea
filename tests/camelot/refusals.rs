//! A run that cannot succeed says why before its first step.

use std::fs;

use crate::outputs::with_model;

#[test]
fn mistakes_are_refused_before_the_first_step() {
    let scratch = with_model(
        "refusals",
        r#"cadef { dimension 2; state (float h, flow[4]); parameter (rate 1, int n 1); }
           { } steering { printf("stepped\n"); }"#,
    );
    scratch.write("bad.cpt", "cadef { dimension 2; state (int h); }\n{ update(cell_g, 1); }");
    scratch.write("wide.csv", "1,2,3\n4,5,6\n");
    scratch.write("junk.tif", "not a picture");
    fs::create_dir(scratch.path("folder.csv")).unwrap();
    let run = "run m.cpt --size 4x4 --steps 1";
    scratch.camelot(&format!("{run} -q")).succeeded().printed("stepped\n");
    let flags = [
        ("--load h=absent.asc", 1, "absent.asc"),
        ("--load h=junk.tif", 1, "junk.tif"),
        ("--load h=wide.csv", 1, "3x2"),
        ("--load depth=wide.csv", 1, "depth"),
        ("--set rat=2", 1, "rate"),
        ("--set n=2.5", 1, "2.5"),
        ("--set n=3000000000", 1, "3000000000"),
        ("--clock hours", 1, "hours"),
        ("--domain depth", 1, "depth"),
        ("--save depth=d.csv", 1, "depth"),
        ("--save h=h.xyz", 1, "h.xyz"),
        ("--save flow=f.asc", 1, "f.asc"),
        ("--save h=wide.csv/h.csv", 1, "wide.csv"),
        ("--save h=folder.csv", 1, "folder.csv"),
        ("--save h=same.npy --save flow=same.npy", 1, "same.npy"),
        ("--save h=h.png --shade dem", 1, "dem"),
        ("--report wide.csv/r.json", 1, "wide.csv"),
        ("--records folder.csv", 1, "folder.csv"),
        ("--out wide.csv", 1, "wide.csv"),
        ("--save h", 2, "--save"),
        ("--nodes 0", 2, "--nodes"),
        ("--every 0", 2, "--every"),
        ("--boundary mirror", 2, "mirror"),
        ("--stepz 3", 2, "--stepz"),
    ];
    let commands = [
        ("run absent.cpt --size 4x4 --steps 1", 1, "absent.cpt"),
        ("run bad.cpt --size 4x4 --steps 1", 1, "bad.cpt:2:10"),
        ("check bad.cpt", 1, "bad.cpt:2:10"),
        ("run m.cpt --steps 1", 2, "--size"),
        ("run m.cpt --size 4x4", 2, "--steps"),
        ("run m.cpt --steps 1 --size 4x4x4", 1, "dimension 2"),
        ("run m.cpt --steps 1 --size 0x4", 2, "--size"),
        ("run m.cpt --steps 1 --size 4000000x4000000", 1, " TB"),
        ("info junk.tif", 1, "junk.tif"),
        ("plot wide.csv", 1, "wide.csv"),
    ];
    let cases = flags.map(|(flags, code, word)| (format!("{run} {flags}"), code, word));
    let wrong: Vec<_> = (commands.into_iter())
        .map(|(command, code, word)| (command.to_owned(), code, word))
        .chain(cases)
        .filter_map(|(command, code, word)| {
            let found = scratch.camelot(&command);
            let refused = found.code == Some(code) && found.stderr.contains(word);
            (!refused || !found.stdout.is_empty())
                .then(|| format!("expected exit status {code} and `{word}` of\n{found}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn an_output_may_not_replace_the_model_or_a_table() {
    let model = "cadef { dimension 2; state (int h); parameter (p 0); } { }";
    let table = "step,p\n0,1\n";
    for flags in ["--report m.cpt", "--records s.csv", "--save h=./s.csv"] {
        let scratch = with_model("overwriting", model);
        scratch.write("s.csv", table);
        scratch
            .camelot(&format!("run m.cpt --size 2x2 --steps 1 --series p=s.csv {flags}"))
            .exited_with(1);
        assert_eq!([scratch.read("m.cpt"), scratch.read("s.csv")], [model, table]);
    }
}

#[test]
fn settings_that_have_no_effect_get_a_note() {
    let model = |dimension| {
        format!("cadef {{ dimension {dimension}; state (float h); parameter (rain 0); }} {{ }}")
    };
    let scratch = with_model("unused settings", model(2));
    scratch.write("deep.cpt", model(3));
    scratch.write("rain.csv", "rain\n1\n2\n");
    let flags = "--steps 1 --backend interpreter --slice z=1 --series-every 2";
    let notes = ["`--slice` has no effect", "`--series-every` has no effect"];
    for command in ["run m.cpt", "sweep m.cpt --replicates 3"] {
        let unused = scratch.camelot(&format!("{command} --size 4x4 {flags}")).succeeded();
        assert_eq!(notes.map(|it| unused.stderr.matches(it).count()), [1, 1], "{unused}");
    }
    for run in ["m.cpt --size 4x4 -q", "deep.cpt --size 4x4x4 --series rain=rain.csv"] {
        let silent = scratch.camelot(&format!("run {run} {flags}")).succeeded();
        assert!(!silent.stderr.contains("no effect"), "{silent}");
    }
}
