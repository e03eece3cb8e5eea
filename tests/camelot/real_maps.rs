//! All that a raster and its sidecars say is honoured, or refused with the cause. GDAL's own
//! programs make the files and read ours.

use crate::harness::{Outcome, Scratch};
use crate::outputs::with_inputs;

const HOLD: &str = "run hold.cpt --steps 0";
const GRID: &str =
    "ncols 3\nnrows 2\nxllcorner 500000\nyllcorner 4000000\ncellsize 10\n1 2 3\n4 5 6\n";

fn with_grid(label: &str) -> Scratch {
    let scratch = with_inputs(label);
    scratch.write("grid.asc", GRID);
    scratch
}

impl Scratch {
    #[track_caller]
    fn gdal(&self, line: &str) -> String {
        let (program, arguments) = line.split_once(' ').unwrap();
        self.execute(program, arguments).succeeded().stdout
    }

    #[track_caller]
    fn loaded(&self, file: &str) -> String {
        self.camelot(&format!("{HOLD} --load a={file} --save a=seen.csv")).succeeded();
        self.shown("seen.csv")
    }

    fn without_gdal(&self, arguments: &str) -> Outcome {
        self.shell(&format!("CAMELOT_GDAL=/nonexistent $CAMELOT {arguments}"))
    }

    fn run_catchment(&self, flags: &str) -> Outcome {
        if !self.path("c.cpt").exists() {
            self.camelot("new c --from catchment").succeeded();
        }
        self.camelot(&format!("run c.cpt --steps 600 --records r.csv --load ground={flags}"))
    }

    /// At steps 29, 59 and so on.
    fn discharge(&self, flags: &str) -> Vec<f64> {
        self.run_catchment(flags).succeeded();
        self.column("r.csv", "discharge m3/s")
    }
}

#[test]
fn the_same_ground_gives_the_same_flood_however_it_is_stored() {
    let scratch = with_inputs("same ground");
    scratch.gdal("gdal_translate -co PROFILE=BASELINE metres.tif beside.tif");
    scratch.gdal("gdal_translate -co PROFILE=BASELINE scaled.tif scale_beside.tif");
    scratch.gdal("gdal_translate -of AAIGrid scaled.tif scale_beside.asc");
    scratch.gdal("gdal_translate -of PNG -ot UInt16 -co WORLDFILE=YES scaled.tif image.png");
    scratch.gdal("gdal_translate -co COMPRESS=LZMA metres.tif lzma.tif");
    scratch.gdal("gdal_translate -co COMPRESS=LERC metres.tif lerc.tif");
    scratch.gdal("gdal_translate -co NBITS=16 metres.tif half.tif");
    let expected = scratch.discharge("metres.tif");
    assert!((expected[2] - 0.0062).abs() < 5e-5, "{expected:?}");
    for file in "scaled.tif world.tif beside.tif scale_beside.tif scale_beside.asc image.png lzma.tif lerc.tif half.tif".split(' ') {
        assert_eq!(scratch.discharge(file), expected, "{file}");
    }
}

#[test]
fn a_model_in_metres_refuses_a_map_in_any_other_unit() {
    let scratch = with_inputs("units");
    scratch.gdal("gdal_translate -of AAIGrid degrees.tif degrees.asc");
    scratch.gdal("gdal_translate -of AAIGrid feet.tif feet.asc");
    scratch.write("bare.asc", scratch.read("degrees.asc"));
    scratch.write("keywords.asc", GRID);
    scratch.write("keywords.prj", "Projection UTM\nZone 33\nDatum WGS84\nUnits FEET\nParameters\n");
    scratch.write("custom", "+proj=laea +lat_0=41 +lon_0=13 +ellps=GRS80 +units=km");
    scratch.gdal("gdal_translate -a_srs custom metres.tif km.tif");
    scratch.gdal("gdal_translate -a_srs EPSG:3857 metres.tif web.tif");
    scratch.gdal("gdal_translate -a_srs EPSG:26910+6360 metres.tif high_feet.tif");
    for (file, cause) in [
        ("degrees.tif", "--crs EPSG:32633"),
        ("degrees.asc", "in degrees"),
        ("bare.asc", "look like degrees"),
        ("feet.tif", "in feet"),
        ("feet.asc", "in feet"),
        ("keywords.asc", "in feet"),
        ("km.tif", "units of 1000 m"),
        ("web.tif", "1.20 times as long"),
        ("high_feet.tif", "values are in US survey foot"),
    ] {
        scratch.run_catchment(file).exited_with(1).mentions(&[file, cause, "--map-unit own"]);
        scratch.camelot(&format!("{HOLD} --load a={file}")).succeeded();
    }
    let expected = scratch.discharge("metres.tif");
    assert_eq!(scratch.discharge("feet.tif --map-unit own"), expected);
    scratch.write(
        "c.cpt",
        scratch.read("c.cpt").replace("domain ground;", "domain ground; map_unit own;"),
    );
    assert_eq!(scratch.discharge("feet.tif"), expected);
}

/// The factors are those of the formulas for a sphere, such as 1 / cos 46° and cos 30° / cos 46°.
#[test]
fn a_projection_that_stretches_the_cells_is_refused() {
    let scratch = with_grid("stretch");
    let model =
        "cadef { dimension 2; boundary fixed; state (double a); } { update(cell_a, CellWidth); }";
    scratch.write("m.cpt", model);
    let run = "run m.cpt --steps 0 --backend interpreter --load a=map.tif";
    let make = |system: &str, [x, y]: [f64; 2]| {
        let corners = format!("{x} {} {} {y}", y + 0.002, x + 0.003);
        scratch.gdal(&format!("gdal_translate -a_srs EPSG:4326 -a_ullr {corners} grid.asc ll.tif"));
        scratch.gdal(&format!("gdalwarp -overwrite -t_srs {system} ll.tif map.tif"));
    };
    for (system, place, cause) in [
        ("EPSG:3413", [13.0, 30.0], "1.29 times as wide"),
        ("ESRI:54008", [90.0, 30.0], "0.79 times as long"),
        ("EPSG:32633", [50.0, 0.0], "1.22 times as wide"),
        ("EPSG:6933", [13.0, 46.0], "1.25 times as wide"),
        ("EPSG:4087", [13.0, 46.0], "1.44 times as wide"),
    ] {
        make(system, place);
        scratch.camelot(run).exited_with(1).mentions(&[cause, "--crs EPSG:326"]);
    }
    scratch.without_gdal(run).exited_with(1).mentions(&["needs GDAL"]);
    for (code, place) in [
        (3035, [-35.0, 25.0]),
        (5070, [-81.0, 24.5]),
        (3005, [-139.0, 60.0]),
        (3400, [-120.0, 49.0]),
        (27700, [-8.6, 57.8]),
        (2154, [9.2, 41.4]),
        (27572, [2.0, 47.0]),
        (3413, [-44.0, 60.0]),
        (3413, [0.0, 89.9]),
        (32633, [5.0, 60.0]),
    ] {
        make(&format!("EPSG:{code}"), place);
        scratch.camelot(run).succeeded();
        scratch.without_gdal(run).succeeded();
    }
}

#[test]
fn heights_in_parts_of_a_metre_are_refused_but_rain_is_not() {
    let scratch = with_grid("small units");
    let model =
        "cadef { dimension 2; boundary fixed; state (double a); } { update(cell_a, CellWidth); }";
    scratch.write("m.cpt", model);
    let run = |unit: &str| {
        let band =
            format!(r#"<PAMRasterBand band="1"><UnitType>{unit}</UnitType></PAMRasterBand>"#);
        scratch.write("grid.asc.aux.xml", format!("<PAMDataset>{band}</PAMDataset>"));
        scratch.gdal("gdal_translate grid.asc map.tif");
        scratch.camelot("run m.cpt --steps 0 --backend interpreter --load a=map.tif")
    };
    for (unit, scale) in [("cm", "0 0.01`"), ("dm", "0 0.1`"), ("Centimeters", "0 0.01`")] {
        run(unit).exited_with(1).mentions(&[&format!("values are in {unit}"), scale]);
    }
    run("mm").succeeded();
    run("cm/h").succeeded();
}

#[test]
fn a_later_rule_in_metres_is_refused_before_the_first_step() {
    let scratch = with_inputs("later rule");
    scratch.write(
        "later.cpt",
        scratch.read("hold.cpt").replace("{ }", "{ update(cell_b, CellWidth); }"),
    );
    let run = "$CAMELOT run hold.cpt --steps 9 --load a=degrees.tif --at '5 rule later.cpt' --records r.csv";
    scratch.shell(run).exited_with(1).mentions(&["in degrees"]);
    assert!(!scratch.path("r.csv").exists());
}

#[test]
fn the_catchment_is_right_on_long_cells_and_with_a_low_corner() {
    let scratch = with_inputs("catchment");
    let last = |file| *scratch.discharge(file).last().unwrap();
    let [square, long] = ["valley_10x10.tif", "valley_10x30.tif"].map(last);
    assert!((square - 1.77).abs() < 0.01 && (long / square - 1.0).abs() < 0.05, "{square} {long}");
    let [plain, with_corner] = ["metres.tif", "corner.tif"].map(last);
    assert!((with_corner / plain - 1.0).abs() < 0.02, "{plain} {with_corner}");
}

#[test]
fn masks_alpha_bands_and_markers_all_mean_missing() {
    let scratch = with_grid("missing cells");
    let masked = scratch.loaded("masked.tif");
    let mask = scratch.gdal("gdal_translate -q -b mask -of XYZ masked.tif /vsistdout/");
    let hidden = mask.lines().map(|line| line.ends_with(" 0"));
    assert!(
        hidden.eq(masked.split(' ').map(|cell| cell == "_")) && masked.contains('_'),
        "{masked}"
    );

    scratch.gdal("gdal_translate -a_nodata 2 -a_srs EPSG:32633 grid.asc marked.tif");
    scratch.gdal("gdal_translate -a_nodata none -mask mask,1 --config GDAL_TIFF_INTERNAL_MASK NO marked.tif outer.tif");
    scratch.gdal("gdalwarp -ot Byte -dstalpha -dstnodata none marked.tif alpha.tif");
    scratch.gdal("gdalwarp -ot Float32 -dstalpha -dstnodata none marked.tif real_alpha.tif");
    scratch.gdal("gdal_translate -co PROFILE=BASELINE marked.tif beside.tif");
    scratch.write("rounded.asc", GRID.replace("1 2", "NODATA_value -9999.9\n1 -9999.900390625"));
    for file in
        ["outer.tif", "alpha.tif", "real_alpha.tif", "beside.tif", "no_marker.asc", "rounded.asc"]
    {
        assert_eq!(scratch.loaded(file), "1 _ 3 4 5 6", "{file}");
    }
    assert_eq!(scratch.loaded("marker.asc"), "1.5 _ 3 4 5 6");
}

#[test]
fn a_marker_of_zero_needs_a_meaning() {
    let scratch = with_inputs("zero");
    let refused = scratch.camelot(&format!("{HOLD} --load a=zero.asc")).exited_with(1);
    refused.mentions(&["zero.asc", "row 1, column 2", "--domain a", "--nodata a=0"]);
    assert_eq!(scratch.loaded("zero.asc --domain a"), "1 _ 3 4 5 _");
    assert_eq!(scratch.loaded("zero.asc --nodata a=0"), "1 0 3 4 5 0");
}

#[test]
fn doubtful_values_get_a_warning() {
    let scratch = with_grid("doubtful values");
    let load = |file: &str| scratch.camelot(&format!("{HOLD} -q --load a={file}")).succeeded();
    scratch.gdal("gdal_translate -of AAIGrid ramp.tif ramp.asc");
    scratch.write("down.csv", "1000,1000\n1000.000001,1000.000001\n1000.000002,1000.000002\n");
    for file in ["ramp.tif", "ramp.asc", "down.csv"] {
        load(file).mentions(&["warning", file, "flattens 100%", "double"]);
    }
    scratch.gdal("gdal_translate -a_nodata none no_marker.asc undeclared.tif");
    load("undeclared.tif").mentions(&["warning", "-9999", "NODATA"]);
    scratch.write("nan.npy", crate::grid::npy(&[2, 1], [1.0, f32::NAN]));
    load("nan.npy").mentions(&["warning", "NaN is loaded into 1 cell", "--domain a"]);
    assert_eq!(scratch.loaded("nan.npy --nodata a=7"), "1 7");
    scratch.gdal("gdal_translate -ot Float64 metres.tif wide.tif");
    assert_eq!(load("wide.tif").stderr, "");
}

#[test]
fn layers_agree_if_they_cover_the_same_ground() {
    let scratch = with_grid("alignment");
    let both = |a: &str, b: &str| scratch.camelot(&format!("{HOLD} --load a={a} --load b={b}"));
    scratch.gdal("gdal_translate -of AAIGrid other_zone.tif other_zone.asc");
    for other in ["other_zone.tif", "other_zone.asc"] {
        both(other, "metres.tif").exited_with(1).mentions(&[other, "metres.tif", "32N", "33N"]);
    }
    // ESRI's WKT has no code and other names, and ETRS89 is WGS 84 to within a step.
    scratch.gdal("gdal_translate -of AAIGrid metres.tif esri.asc");
    scratch.gdal("gdal_translate -a_srs EPSG:25833 metres.tif etrs.tif");
    scratch.without_gdal(&format!("{HOLD} --load a=esri.asc --load b=metres.tif")).succeeded();
    both("etrs.tif", "metres.tif").succeeded();

    for (name, size) in [("a.asc", 30.0), ("b.asc", 30.029)] {
        let header = format!(
            "ncols 10000\nnrows 1\nxllcorner 0\nyllcorner {}\ncellsize {size}\n",
            99.0 - size
        );
        scratch.write(name, header + &"1 ".repeat(10_000));
    }
    both("a.asc", "b.asc").exited_with(1).mentions(&["a.asc", "b.asc", "30.029"]);

    scratch.write("members.csv", "a\nmetres.tif\nother_zone.tif\n");
    let sweep = scratch.camelot("sweep hold.cpt --steps 0 --members members.csv --mean a=mean.tif");
    sweep.exited_with(1).mentions(&["member 2", "32N"]);
}

#[test]
fn a_band_is_chosen_and_a_cell_needs_all_of_its_bands() {
    let scratch = with_inputs("bands");
    let refused = scratch.camelot(&format!("{HOLD} --load a=two_band.tif")).exited_with(1);
    refused.mentions(&["2 bands", "two_band.tif:1"]);
    scratch
        .camelot(&format!("{HOLD} --load a=two_band.tif:3"))
        .exited_with(1)
        .mentions(&["no band `3`"]);
    scratch.gdal("gdal_translate -co INTERLEAVE=BAND two_band.tif planar.tif");
    scratch.gdal("gdal_translate -co COMPRESS=LZMA two_band.tif lzma.tif");
    let bands = [1, 2].map(|band| {
        let points =
            scratch.gdal(&format!("gdal_translate -q -b {band} -of XYZ two_band.tif /vsistdout/"));
        let cells: Vec<_> = points.lines().map(|line| line.rsplit(' ').next().unwrap()).collect();
        let expected = cells.join(" ").replace("-9999", "_");
        for file in ["two_band.tif", "planar.tif", "lzma.tif"] {
            assert_eq!(scratch.loaded(&format!("{file}:{band}")), expected, "{file}");
        }
        expected
    });
    scratch
        .camelot(&format!("{HOLD} --load pair=two_band.tif --domain pair --save b=b.csv"))
        .succeeded();
    let pairs = bands[0].split(' ').zip(bands[1].split(' '));
    let expected: Vec<_> =
        pairs.map(|pair| if pair.0 == "_" || pair.1 == "_" { "_" } else { "0" }).collect();
    assert!(
        bands[0].matches('_').count() != bands[1].matches('_').count()
            || bands[0].find('_') != bands[1].find('_')
    );
    assert_eq!(scratch.shown("b.csv"), expected.join(" "));
}

#[test]
fn only_what_is_beyond_the_fast_readers_needs_gdal() {
    let scratch = with_inputs("no gdal");
    scratch.gdal("gdalinfo -stats metres.tif");
    scratch.gdal("gdaladdo metres.tif 2");
    scratch
        .without_gdal(&format!("{HOLD} --load a=metres.tif --save a=a.asc --save a=a.tif"))
        .succeeded();
    for (file, reason) in
        [("scaled.tif", "scale and offset"), ("masked.tif", "mask"), ("world.tif", "world.tfw")]
    {
        let outcome = scratch.without_gdal(&format!("{HOLD} --load a={file}")).exited_with(1);
        outcome.mentions(&[file, reason, "apt-get install gdal-bin"]);
    }
}

#[test]
fn a_custom_coordinate_system_outlives_saving() {
    let scratch = with_grid("custom system");
    scratch.write("custom", "+proj=laea +lat_0=41 +lon_0=13 +ellps=GRS80");
    scratch.gdal("gdal_translate -a_srs custom grid.asc custom.tif");
    scratch.write("grid.prj", "Projection UTM\nZone 33\nDatum WGS84\nUnits METERS\nParameters\n");
    // The corners come in degrees too, which takes the whole coordinate system.
    let corner = |file: &str| {
        let info = scratch.gdal(&format!("gdalinfo {file}"));
        info.lines()
            .find(|line| line.starts_with("Upper Left") && line.contains("\"E"))
            .unwrap()
            .to_owned()
    };
    for (from, to) in [("custom.tif", "out.asc"), ("grid.asc", "out.tif")] {
        let run = format!("{HOLD} --load a={from} --save a={to}");
        scratch.without_gdal(&run).exited_with(1).mentions(&[to, "GDAL"]);
        scratch.camelot(&run).succeeded();
        assert_eq!(corner(to), corner(from));
    }
}

#[test]
fn what_is_saved_loads_back_the_same() {
    let scratch = with_grid("round trip");
    scratch.write("whole.cpt", "cadef { dimension 2; boundary fixed; state (short a); } { }");
    scratch.camelot("run whole.cpt --steps 0 --load a=no_marker.asc --save a=a.npy").succeeded();
    assert!(scratch.numbers("a.npy")[1].is_nan());
    scratch.camelot("run whole.cpt --steps 0 --load a=a.npy --save a=a.csv").succeeded();
    assert_eq!(scratch.shown("a.csv"), "1 _ 3 4 5 6");

    scratch.write("low.csv", "1,-9999\n3,4\n");
    scratch.camelot(&format!("{HOLD} --load a=low.csv --save a=low.asc")).succeeded();
    assert_eq!(scratch.loaded("low.asc"), "1 -9999 3 4");

    scratch.write("nearly.asc", GRID.replace("cellsize 10", "dx 10\ndy 10.000000000000002"));
    scratch.camelot(&format!("{HOLD} --load a=nearly.asc --save a=square.asc")).succeeded();
    assert!(scratch.read("square.asc").contains("cellsize 10\n"));

    assert!(scratch.camelot("info nobang.rle").succeeded().stdout.contains("9 of 9, 5 not zero"));
}
