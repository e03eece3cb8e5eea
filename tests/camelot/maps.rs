//! NODATA and georeference, from the loaded layers to the saved ones.

use crate::harness::Scratch;
use crate::outputs::with_model;

const RUN: &str = "run m.cpt --steps 1 --load z=z.asc --load h=h.asc";

fn layer(marker: i32, cells: &str) -> String {
    format!(
        "ncols 2\nnrows 2\nxllcorner 500010.25\nyllcorner 4100020\ncellsize 2.5\n\
         NODATA_value {marker}\n{cells}\n"
    )
}

fn survey(label: &str) -> Scratch {
    let scratch = with_model(
        label,
        "cadef { dimension 2; state (float z; unsigned char h; int sum, east; double x, y);
                 neighbor n[1] ([1,0]E); }
         { update(cell_sum, cell_z + cell_h); update(cell_east, E_z);
           update(cell_x, MapX); update(cell_y, MapY + CellHeight / 2); }",
    );
    scratch.write("z.asc", layer(-1, "10 -1 30 40"));
    scratch.write("h.asc", layer(-9, "1 -9 3 4"));
    scratch
}

#[test]
fn nodata_follows_the_first_rule_that_applies() {
    let scratch = survey("nodata");
    let run = format!("{RUN} --boundary fixed --save sum=sum.csv");
    for (marker, h, flags, expected) in [
        (-9, "1 -9 3 4", "", "11 _ 33 44"),
        (0, "0 2 3 4", "--domain z", "10 _ 33 44"),
        (0, "0 2 3 4", "--nodata z=7 --nodata h=0", "10 9 33 44"),
        (-9, "-9 2 3 4", "--domain z", "10 _ 33 44"),
        (-9, "-9 2 3 4", "--domain h", "_ 2 33 44"),
        (-9, "-9 2 3 4", "--domain z --nodata h=5", "15 _ 33 44"),
        (-9, "-9 2 3 4", "--nodata z=7 --nodata h=5", "15 9 33 44"),
    ] {
        scratch.write("h.asc", layer(marker, h));
        let command = scratch.camelot(&format!("{run} {flags}")).succeeded().command;
        assert_eq!(scratch.shown("sum.csv"), expected, "{command}");
    }
    scratch.camelot(&run).exited_with(1).mentions(&["z.asc", "h.asc", "--domain", "--nodata"]);
}

#[test]
fn the_boundary_decides_what_a_missing_neighbour_reads_as() {
    let scratch = survey("missing neighbours");
    scratch.camelot(RUN).exited_with(1).mentions(&["--boundary"]);
    for (boundary, expected) in [
        ("fixed", "0 _ 40 0"),
        ("clamp", "10 _ 40 40"),
        ("torus", "10 _ 40 30"),
        ("fixed,clamp", "10 _ 40 0"),
    ] {
        scratch.camelot(&format!("{RUN} --boundary {boundary} --save east=e.csv")).succeeded();
        assert_eq!(scratch.shown("e.csv"), expected, "{boundary}");
    }
}

#[test]
fn a_map_keeps_its_place_and_its_values_through_a_geotiff() {
    let scratch = survey("georeference");
    scratch.write("z.asc", layer(-1, "-9999 -1 30 40"));
    let saves = "--save z=z.tif --save x=x.csv --save y=y.csv";
    scratch.camelot(&format!("{RUN} --boundary fixed {saves}")).succeeded();
    assert_eq!(scratch.shown("x.csv"), "500011.5 _ 500011.5 500014");
    assert_eq!(scratch.shown("y.csv"), "4100025 _ 4100022.5 4100022.5");
    scratch
        .camelot("run m.cpt --steps 0 --boundary fixed --load z=z.tif --save z=b.asc")
        .succeeded();
    let text = scratch.read("b.asc").to_lowercase();
    let key = |key| -> f64 {
        text.lines().find_map(|line| line.strip_prefix(key)).unwrap().trim().parse().unwrap()
    };
    assert_eq!(["xllcorner", "yllcorner", "cellsize"].map(key), [500010.25, 4100020.0, 2.5]);
    assert_eq!(scratch.cells("b.asc"), [-9999.0, key("nodata_value"), 30.0, 40.0]);
    assert_ne!(key("nodata_value"), -9999.0);

    let info = scratch.camelot("info z.tif").succeeded().stdout;
    for fact in ["GeoTIFF", "2x2", "500010.25", "2.5", "3 of 4", "-9929"] {
        assert!(info.contains(fact), "expected {fact} in\n{info}");
    }
}

#[test]
fn layers_that_differ_or_do_not_fit_are_refused() {
    let scratch = survey("unfit layers");
    let run = format!("{RUN} --boundary fixed");
    for (from, to) in [("10.25", "11.5"), ("2.5", "2.6"), ("ncols 2\nnrows 2", "ncols 4\nnrows 1")]
    {
        scratch.write("h.asc", layer(-9, "1 -9 3 4").replace(from, to));
        scratch.camelot(&run).exited_with(1).mentions(&["z.asc", "h.asc"]);
    }
    for value in ["256", "-3", "0.5"] {
        scratch.write("h.asc", layer(-9, &format!("1 -9 3 {value}")));
        scratch.camelot(&run).exited_with(1).mentions(&["h.asc", value]);
    }
    scratch.write("h.asc", layer(-9, "1 -9 3 4"));
    scratch.camelot(&format!("{run} --nodata h=300")).exited_with(1).mentions(&["300"]);
    scratch.write("z.asc", layer(-1, "1e39 -1 3 4"));
    scratch.camelot(&run).exited_with(1).mentions(&["z.asc"]);
}
