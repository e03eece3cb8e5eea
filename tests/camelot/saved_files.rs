//! Saving never costs an input or another dataset's file, and leaves nothing stale or half-written.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::outputs::with_inputs;

const HOLD: &str = "run hold.cpt --steps 0";

#[test]
fn the_prj_of_another_dataset_is_untouched() {
    let scratch = with_inputs("shapefile");
    scratch.write("points.csv", "x,y\n500000,4000000\n");
    let options = "-a_srs EPSG:32633 -oo X_POSSIBLE_NAMES=x -oo Y_POSSIBLE_NAMES=y";
    scratch.execute("ogr2ogr", &format!("{options} site.shp points.csv")).succeeded();
    let prj = scratch.bytes("site.prj");
    for _ in ["new", "replaced"] {
        scratch.camelot(&format!("{HOLD} --size 3x2 --save a=site.asc")).succeeded();
        scratch.camelot(&format!("{HOLD} --load a=metres.tif --save a=site.asc")).succeeded();
        let other = scratch.camelot(&format!("{HOLD} --load a=other_zone.tif --save a=site.asc"));
        other.exited_with(1).mentions(&["site.asc", "site.shp", "32N"]);
        assert_eq!(scratch.bytes("site.prj"), prj);
    }
}

#[test]
fn an_input_is_replaced_only_by_the_last_state_of_its_own_substate() {
    let scratch = with_inputs("inputs");
    scratch.write("dem.csv", "1,2\n3,4\n");
    scratch.write("h10.csv", "1,2\n3,4\n");
    scratch.write("rain2.csv", "step,s\n0,1\n");
    std::os::unix::fs::symlink("dem.csv", scratch.path("link.csv")).unwrap();
    scratch.camelot(&format!("{HOLD} --size 2x2 --save a=picture.png")).succeeded();
    scratch.execute("gdal_translate", "-q -of PNG -ot Byte metres.tif grey.png").succeeded();
    let before: Vec<_> = scratch.names().into_iter().map(|it| (scratch.bytes(&it), it)).collect();
    for (run, victim) in [
        (format!("{HOLD} --load a=dem.csv --save b=dem.csv"), "dem.csv"),
        (format!("{HOLD} --load a=dem.csv --save b=link.csv"), "dem.csv"),
        (format!("{HOLD} --load a=dem.csv --load b=dem.csv --save a=dem.csv"), "dem.csv"),
        (format!("{HOLD} --load a=two_band.tif:1 --save a=two_band.tif"), "two_band.tif"),
        (format!("{HOLD} --load pair=two_band.tif --save pair[0]=two_band.tif"), "two_band.tif"),
        (format!("{HOLD} --load a=grey.png --save a=grey.png"), "grey.png"),
        ("run hold.cpt --steps 20 --load a=h10.csv --every 5 --save a=h{step}.csv".into(), "h10.csv"),
        ("run busy.cpt --size 4x4 --steps 3 --series s=rain2.csv --every 1 --save t=rain{step}.csv".into(), "rain2.csv"),
    ] {
        scratch.camelot(&run).exited_with(1).mentions(&[victim, "would be lost"]);
    }
    let twice = "run hold.cpt --size 2x2 --steps 4 --every 2 --save a=x{step}.csv --records x2.csv";
    scratch.camelot(twice).exited_with(1).mentions(&["saved twice"]);
    assert!(before.iter().all(|(bytes, name)| scratch.bytes(name) == *bytes));
    assert_eq!(scratch.names().len(), before.len());

    scratch.camelot(&format!("{HOLD} --load a=dem.csv --save a=dem.csv")).succeeded();
    scratch
        .camelot("run hold.cpt --steps 9 --load a=h10.csv --every 3 --save a=h{step}.csv")
        .succeeded();
}

#[test]
fn what_described_the_old_grid_goes_and_its_mode_stays() {
    let scratch = with_inputs("stale sidecars");
    scratch.camelot(&format!("{HOLD} --load a=metres.tif --save a=out.tif")).succeeded();
    scratch.execute("gdaladdo", "-ro out.tif 2").succeeded();
    scratch.execute("gdalinfo", "-stats out.tif").succeeded();
    scratch.write("out.tfw", scratch.read("world.tfw"));
    fs::set_permissions(scratch.path("out.tif"), fs::Permissions::from_mode(0o600)).unwrap();
    let own =
        || scratch.names().into_iter().filter(|it| it.starts_with("out.")).collect::<Vec<_>>();
    assert_eq!(own().len(), 4);
    scratch.camelot(&format!("{HOLD} --size 3x2 --save a=out.tif")).succeeded();
    assert_eq!(own(), ["out.tif"]);
    assert_eq!(fs::metadata(scratch.path("out.tif")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_sidecar_stays_while_another_dataset_of_its_stem_may_own_it() {
    let scratch = with_inputs("shared sidecars");
    let save = |flags: &str| scratch.camelot(&format!("{HOLD} {flags}")).succeeded();
    let info = |name: &str| scratch.execute("gdalinfo", name).succeeded().stdout;
    let translate = |line: &str| scratch.execute("gdal_translate", line).succeeded();
    translate("-of AAIGrid metres.tif dem.txt");
    translate("-of AAIGrid metres.tif odd.anything");
    for name in ["dem.asc", "dem.asc", "odd.asc", "odd.asc"] {
        save(&format!("--size 3x2 --save a={name}"));
    }
    assert!(info("dem.txt").contains("33N") && info("odd.anything").contains("33N"));

    for (stem, world) in [("t", "t.tfw"), ("w", "w.wld")] {
        translate(&format!("-co PROFILE=BASELINE metres.tif {stem}.tiff"));
        fs::remove_file(scratch.path(&format!("{stem}.tiff.aux.xml"))).unwrap();
        scratch.write(world, scratch.read("world.tfw"));
        for _ in ["new", "replaced"] {
            save(&format!("--load a={stem}.tiff --save b={stem}.tif"));
        }
        assert!(info(&format!("{stem}.tiff")).contains("Origin ="));
    }

    // A model and a picture own no sidecars, and an ASCII grid owns no `.tfw`.
    scratch.write("own.cpt", "");
    save("--load a=metres.tif --save a=own.asc --save a=own.png");
    save("--load a=other_zone.tif --save a=own.asc");
    assert!(info("own.asc").contains("32N"));
    for (name, world) in [("j.tif", "j.wld"), ("k.png", "k.pgw"), ("own.tif", "own.tfw")] {
        save(&format!("--size 3x2 --save a={name}"));
        scratch.write(world, scratch.read("world.tfw"));
        assert!(info(name).contains("Origin ="));
        save(&format!("--size 3x2 --save a={name}"));
        assert!(!info(name).contains("Origin ="), "{name}");
    }
    scratch.write("j.prj", scratch.read("own.prj"));
    scratch.write("bare.asc", scratch.read("own.asc"));
    save("--load a=bare.asc --save a=j.tif");
    assert!(!scratch.path("j.prj").exists());
}

#[test]
fn no_output_takes_the_name_of_a_sidecar() {
    let scratch = with_inputs("sidecars as outputs");
    scratch.execute("gdal_translate", "-of AAIGrid metres.tif dem.asc").succeeded();
    let model = "cadef { dimension 2; boundary fixed; state (float a); } { } \
                 steering { FILE *f = fopen(\"dem.prj\", \"w\"); fprintf(f, \"lost\"); }";
    scratch.write("writer.cpt", model);
    let before: Vec<_> = scratch.names().into_iter().map(|it| (scratch.bytes(&it), it)).collect();
    for (flags, grid) in [
        ("--load a=dem.asc --report dem.prj", "dem.asc"),
        ("--load a=world.tif --records world.tfw", "world.tif"),
        ("--load a=metres.tif:1 --checkpoint metres.tif.msk", "metres.tif"),
        ("--load a=metres.tif --save a=o.asc --report o.prj", "o.asc"),
        ("--load a=metres.tif --every 2 --save a=o{step}.asc --report o2.prj", "o{step}.asc"),
    ] {
        let outcome = scratch.camelot(&format!("run hold.cpt --steps 4 {flags}"));
        outcome.exited_with(1).mentions(&["sidecar", grid]);
    }
    scratch
        .camelot("run writer.cpt --steps 1 --load a=dem.asc")
        .exited_with(1)
        .mentions(&["dem.prj"]);
    assert!(before.iter().all(|(bytes, name)| scratch.bytes(name) == *bytes));
    assert_eq!(scratch.names().len(), before.len());
}

#[test]
fn the_first_step_is_a_frame_only_if_the_run_can_end_there() {
    let scratch = with_inputs("frame 0");
    let model = "cadef { dimension 1; state (float v); } { update(cell_v, cell_v + 1); }";
    scratch.write("late.cpt", format!("{model} steering {{ cpt_abort(); }}"));
    scratch.write(
        "early.cpt",
        format!("{model} setup {{ if (region_max(All, v) > 0) cpt_abort(); }}"),
    );
    scratch.write("v0.csv", "1,2\n");
    let flags = "--load v=v0.csv --every 2 --save v=v{step}.csv";
    for run in ["early.cpt", "late.cpt --steps 0"] {
        scratch.camelot(&format!("run {run} {flags}")).exited_with(1).mentions(&["would be lost"]);
    }
    scratch.camelot(&format!("run late.cpt {flags}")).succeeded();
    assert_eq!([scratch.read("v0.csv"), scratch.read("v1.csv")], ["1,2\n", "2.0,3.0\n"]);
}

/// As on NFS, the writes succeed and the sync fails.
#[test]
fn a_failure_to_sync_is_an_error_and_spares_the_old_file() {
    let scratch = with_inputs("full quota");
    let quota = "#include <errno.h>\nint fdatasync(int file) { errno = EDQUOT; return -1; }";
    scratch.write("quota.c", quota);
    scratch.execute("gcc", "-shared -fPIC quota.c -o quota.so").succeeded();
    let run = "LD_PRELOAD=./quota.so $CAMELOT run busy.cpt --backend interpreter --size 4x4";
    for flag in
        ["--save t=o.asc", "--save t=o.tif", "--save t=o.gif", "--save t=o.png", "--records o.csv"]
    {
        let name = flag.rsplit(['=', ' ']).next().unwrap();
        scratch.write(name, "old");
        scratch.shell(&format!("{run} --steps 0 {flag}")).exited_with(1).mentions(&[name, "uota"]);
        assert_eq!(scratch.read(name), "old");
    }
    scratch.shell(&format!("{run} --steps 1")).exited_with(1).mentions(&["log.txt", "uota"]);
    assert!(!scratch.names().iter().any(|name| name.starts_with('.')));
}

#[test]
fn a_later_run_clears_the_drafts_of_a_killed_one_but_not_of_a_live_one() {
    let scratch = with_inputs("drafts");
    let drafts = || scratch.names().into_iter().filter(|name| name.ends_with(".part")).count();
    let endless = "run busy.cpt --size 40x40 --steps 2000000000 --every 100000 --save t=t.gif";
    let mut running = scratch.start(endless);
    running.until(|| scratch.path("log.txt").exists() && drafts() == 1);
    let short = format!("{HOLD} --size 2x2 --save a=a.csv");
    scratch.camelot(&short).succeeded();
    drop(running);
    assert_eq!(drafts(), 1);
    scratch.camelot(&short).succeeded();
    assert_eq!(drafts(), 0);
}

#[test]
fn records_are_appended_to_an_open_file_or_a_pipe() {
    let scratch = with_inputs("streams");
    let run = "$CAMELOT run busy.cpt --size 1x1 --steps 1";
    scratch.shell(&format!("{run} --records expected.csv")).succeeded();
    let expected = scratch.read("expected.csv");
    scratch.write("my.log", "before\n");
    let script = format!(
        "{run} --records /dev/stdout >> my.log && {run} --records /dev/fd/3 3>> my.log >/dev/null \
         && {run} --records /dev/stdout --report /dev/null | cat"
    );
    scratch.shell(&script).succeeded().printed(&expected);
    assert_eq!(scratch.read("my.log"), format!("before\n{expected}{expected}"));
}
