//! The calls of `camelot-run` that `docs/library.md` describes.

use camelot_run::{Context, Project, Run, Settings};

use crate::harness::Scratch;

const COUNTER: &str = "
    cadef { dimension 1; state (long count; float level; unsigned char flag); parameter (rise 1); }
    { update(cell_count, cell_count + 1); update(cell_level, cell_level + rise); }";

fn interpreted(flags: &[&str]) -> Settings {
    Settings::parse([flags, &["--backend", "interpreter"]].concat()).unwrap()
}

fn counter() -> Run {
    Run::of_source("counter.cpt", COUNTER, interpreted(&["--size", "3"])).unwrap()
}

#[test]
fn typed_cells_keep_every_bit() {
    let (mut run, mut counts, mut flags) = (counter(), [0_i64; 3], [0_u8; 3]);
    run.write_cells("count", &[i64::MAX - 2, i64::MIN, 1 << 53]).unwrap();
    run.write_cells("flag", &[255_u8, 0, 1]).unwrap();
    run.run_to(1).unwrap();
    run.copy_cells("count", &mut counts).unwrap();
    run.copy_cells("flag", &mut flags).unwrap();
    assert_eq!(counts, [i64::MAX - 1, i64::MIN + 1, (1 << 53) + 1]);
    assert_eq!(flags, [255, 0, 1]);
}

#[test]
fn a_buffer_of_another_type_or_length_is_refused() {
    let mut run = counter();
    let refusal = |outcome: camelot_run::Result| outcome.unwrap_err().to_string();
    assert_eq!(
        refusal(run.copy_cells("level", &mut [0_f64; 3])),
        "`level` holds `float`, not `double`"
    );
    assert_eq!(refusal(run.write_cells("level", &[0_f32; 4])), "the grid has 3 cells, not 4");
    assert_eq!(refusal(run.set_cells("level", &[0.0; 2])), "the grid has 3 cells, not 2");
}

#[test]
fn numbers_are_converted_as_c_would() {
    let mut run = counter();
    run.set_cells("count", &[1.9, -1.9, 7.0]).unwrap();
    run.run_to(1).unwrap();
    assert_eq!(run.cells("count").unwrap(), [2.0, 0.0, 8.0]);
}

#[test]
fn cells_outside_the_domain_are_passed_over() {
    let scratch = Scratch::new("library domain");
    let header = "ncols 3\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\nNODATA_value -9\n";
    scratch.write("h.asc", format!("{header}1 -9 3\n"));
    let model = "cadef { dimension 2; boundary fixed; state (int h); } { update(cell_h, cell_h); }";
    let load = vec![("h".into(), scratch.path("h.asc"))];
    let settings = Settings { load, ..interpreted(&["--domain", "h"]) };
    let (mut run, mut cells) = (Run::of_source("m.cpt", model, settings).unwrap(), [9; 3]);
    run.write_cells("h", &[4, 5, 6]).unwrap();
    run.copy_cells("h", &mut cells).unwrap();
    assert_eq!(cells, [4, 0, 6]);
    assert!(run.cells("h").unwrap()[1].is_nan());
}

#[test]
fn a_model_a_run_file_and_a_checkpoint_can_be_opened() {
    let scratch = Scratch::new("library open");
    scratch.write("m.cpt", COUNTER);
    scratch.write("r.toml", "model = 'm.cpt'\nsize = 2\nset.rise = 2\ncheckpoint = 'c.ckpt'");
    for (file, flags, level) in [
        ("m.cpt", &["--size", "2"][..], 3.0),
        ("r.toml", &["--set", "rise=4"], 12.0),
        ("c.ckpt", &[], 12.0),
    ] {
        let mut run = Run::open(scratch.path(file), interpreted(flags)).unwrap();
        run.run_to(3).unwrap();
        assert_eq!(run.cells("level").unwrap(), [level; 2], "{file}");
        run.finish().unwrap();
    }
    let project = Project::of_checkpoint(&scratch.path("c.ckpt"), interpreted(&[])).unwrap();
    for _ in 0..2 {
        assert_eq!(project.clone().launch(Context::default()).unwrap().step(), 3);
    }
}

#[test]
fn a_restart_file_is_known_although_its_digest_was_put_off() {
    let scratch = Scratch::new("library restart");
    let launch = |size: &str| {
        let restart_file = Some(scratch.path("restart.ckpt"));
        let settings = Settings { restart_file, ..interpreted(&["--size", size]) };
        let context = Context { is_folder_fresh: true, ..Context::default() };
        Project::of_source("m.cpt".as_ref(), COUNTER, settings, &context)?.launch(context)
    };
    let mut run = launch("3").unwrap();
    run.run_to(5).unwrap();
    run.checkpoint("the test asked").unwrap();
    drop(run);
    assert_eq!(launch("3").unwrap().step(), 5);
    assert!(launch("4").is_err());
}

#[test]
fn the_keys_of_a_run_file_take_the_values_and_give_the_messages_of_their_flags() {
    let scratch = Scratch::new("library keys");
    let (folder, file) = (scratch.path(""), scratch.path("r.toml"));
    // An entry without a value stands for `KEY = true`.
    let check = |entries: &[(&str, Option<&str>)]| {
        let (mut text, mut flags) = ("model = 'm.cpt'\n".to_owned(), Vec::new());
        for (key, value) in entries {
            text += &value.map_or(format!("{key} = true\n"), |it| format!("{key} = '{it}'\n"));
            flags.push(format!(
                "--{}{}",
                key.to_lowercase(),
                value.map_or("".into(), |it| format!("={it}"))
            ));
        }
        scratch.write("r.toml", &text);
        match (Settings::default().resolve(&file), Settings::parse(&flags)) {
            (Ok((_, found)), Ok(mut expected)) => {
                expected.map_paths(|it| folder.join(it), |it| folder.join(it));
                assert_eq!(found, expected, "{text}");
            }
            (Err(found), Err(expected)) => {
                let (found, line) = (found.to_string(), entries.len() + 1);
                assert_eq!(found, format!("{}:{line}: {expected}", file.display()), "{text}");
            }
            (found, expected) => panic!("{text} gives {found:?}, and its flags {expected:?}"),
        }
    };
    let values = "|0|1|-1|0.5|+3|3000000000|99999999999999999999|1,2|1,|4x5|x|a=b|h=0:1|own|torus\
                  |MPI|off|magma|z=3|avx2|fusion,unrolling|interpreter|3 set p=1";
    let command = <camelot_run::Flags as clap::Args>::augment_args(clap::Command::new("run"));
    for key in command.get_arguments().filter_map(|flag| flag.get_long()) {
        check(&[(key, None)]);
        values.split('|').for_each(|value| check(&[(key, Some(value))]));
    }
    // Keys are read in the order of their bytes, so the one in capitals comes first.
    for first in ["NODES", "SHARES", "GRID", "STEPS"] {
        for second in ["nodes", "shares", "grid", "steps"] {
            check(&[(first, Some("2")), (second, Some("3"))]);
        }
    }
}
