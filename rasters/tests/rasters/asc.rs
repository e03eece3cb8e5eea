use camelot_rasters::misalignment;

use super::*;

pub const GRID: &str = "ncols 3\nnrows 2\nxllcorner 10\nyllcorner 20\ncellsize 0.5\n\
                    NODATA_value -9999\n1 2.5 3\n4 -9999 6\n";

pub const GRASS: &str = "north: 45:30N\nsouth: 44:30:00N\neast:1E\nwest: 0:30W\nrows: 2\ncols: 3\n\
                         null: -1\ntype: float\n1 2.5 3\n4 -1 6\n";

#[test]
fn every_spelling_gives_the_same_grid() {
    let texts = [
        GRID.to_owned(),
        GRID.replace('\n', "\r\n"),
        GRID.replace('\n', "\r"),
        GRID.replace('\n', " \n\n"),
        GRID.replace(' ', "\t"),
        GRID.replace('.', ","),
        GRID.to_uppercase(),
        GRID.trim_end().to_owned(),
        format!("\u{feff}{GRID}"),
        format!("{GRID}\x1a"),
        format!("Depth, with ncols 7\n2024 survey\n{GRID}"),
        GRID.replace("ncols 3\nnrows 2", "nrows 2\nncols 3"),
        GRID.replace("corner 10", "center 10.25").replace("corner 20", "center 20.25"),
        GRID.replace("cellsize 0.5", "dx .5\ndy 5e-1"),
        GRID.replace("1 2.5 3\n4 -9999", "+1\n2.5 3. 4\n-9999.0"),
        GRID.replace("-9999", "null"),
        GRID.replace("4 -9999", "4 -NaN"),
        GRID.replacen("-9999", "-3.4028234663852886e+38", 1).replace("-9999", "-3.40282e+38"),
    ];
    let utf16 = format!("\u{feff}{GRID}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let (header, band) = load("a.Asc", &text, Kind::F32).unwrap();
        let georef = Georef {
            west: 10.0,
            north: 21.0,
            cell_width: 0.5,
            cell_height: 0.5,
            ..Georef::default()
        };
        assert_eq!((header.shape, header.georef), (vec![2, 3], Some(georef)));
        assert_eq!(band.values, bytes(&[1f32, 2.5, 3.0, 4.0, 0.0, 6.0]));
        assert_eq!(band.missing, [false, false, false, false, true, false]);
    }
}

#[test]
fn faults_name_their_place_and_cause() {
    let cases = [
        ("2.5", "2;5", "line 7, row 0, column 1 (from 0): `2;5` is not a number"),
        ("2.5", "1e300", "line 7, row 0, column 1 (from 0): `1e300` is too large for a 32-bit"),
        (" 6", "", "the file ends after 5 values, short of 2 rows of 3"),
        (" 6", " 6\r\n\r\n7", "line 10: `7` follows the last of 2 rows of 3 values"),
        ("ncols 3", "ncols 1000000000000", "the file is cut short: 104 bytes cannot hold 2 rows"),
        ("ncols 3", "ncols 1e300", "the file is cut short"),
        ("ncols 3", "ncols 0", "line 1: ncols must be a whole number above 0, not `0`"),
        ("ncols 3", "ncols", "line 1: ncols has no value"),
        ("ncols 3\n", "", "the header has no ncols"),
        ("nrows", "ncols", "line 2: ncols is given twice"),
        ("cellsize 0.5", "cellsize -1", "line 5: cellsize must be a number above 0, not `-1`"),
        ("cellsize 0.5", "cellsize 1\ndx 2", "cellsize and dx contradict each other"),
        ("cellsize", "celsize", "line 5: `celsize` is neither a header key nor a number"),
        ("2.5", &"1".repeat(200_000), "line 7: over 1000 bytes without a blank"),
        (GRID, "", "this is not an ESRI ASCII grid"),
        (GRID, "II*\0\x08\n\0\0", "this is not an ESRI ASCII grid"),
    ];
    for (from, to, expected) in cases {
        let error = load("a.asc", GRID.replace(from, to), Kind::F32).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn values_convert_exactly_or_not_at_all() {
    let cell = |word, kind| load("a.asc", format!("ncols 1\nnrows 1\n{word}"), kind);
    for (word, kind, expected) in [
        ("-128.00", Kind::I8, bytes(&[-128i8])),
        ("1.2e2", Kind::U8, bytes(&[120u8])),
        ("9007199254740993.0", Kind::I64, bytes(&[9007199254740993i64])),
        ("18446744073709551615", Kind::U64, bytes(&[u64::MAX])),
        ("7.038531e-26", Kind::F32, bytes(&[7.038531e-26f32])),
        ("3.4028235e38", Kind::F32, bytes(&[f32::MAX])),
        ("-0", Kind::F64, bytes(&[-0f64])),
        ("-inf", Kind::F32, bytes(&[f32::NEG_INFINITY])),
    ] {
        assert_eq!(cell(word, kind).unwrap().1, Band { values: expected, missing: vec![] });
    }
    for (word, kind, expected) in [
        ("300", Kind::I8, "is not a whole number from -128 to 127"),
        ("1.5", Kind::I8, "is not a whole number from -128 to 127"),
        ("-1", Kind::U16, "is not a whole number from 0 to 65535"),
        ("-9223372036854775809", Kind::I64, "to 9223372036854775807 in plain digits"),
        ("1e999", Kind::F64, "is too large for a 64-bit float"),
    ] {
        let error = cell(word, kind).unwrap_err();
        assert!(error.ends_with(expected), "{error}");
    }
}

#[test]
fn bands_continue_where_the_last_one_ended() {
    let (_folder, path) = scratch("a.asc");
    let cells: String = (0..60_000).map(|value| format!("{value}\r\n")).collect();
    fs::write(&path, format!("ncols 60001\nnrows 1\n{cells}x")).unwrap();
    let mut reader = open(&path).unwrap();
    for band in (0..60_000).collect::<Vec<u16>>().chunks(777) {
        assert_eq!(reader.read(band.len(), Kind::U16).unwrap().values, bytes(band));
    }
    assert!(reader.read(2, Kind::U16).unwrap_err().to_string().ends_with("only 1 are left"));
    let error = reader.read(1, Kind::U16).unwrap_err().to_string();
    assert!(error.contains("line 60003, row 0, column 60000"), "{error}");
}

#[test]
fn a_line_of_cells_is_saved_as_one_row_at_the_origin() {
    let (_folder, path) = scratch("a.asc");
    save(&path, &layout(&[3], Kind::U64), [0.0, 2e19], &bytes(&[0, 7, u64::MAX]), &[]);
    assert_eq!(
        fs::read_to_string(path).unwrap(),
        "ncols 3\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\n0 7 18446744073709551615\n"
    );
}

#[test]
fn a_map_keeps_its_corner_and_projection() {
    let (_folder, path) = scratch("a.asc");
    let crs = Some("PROJCS[\"Gauß\"]\r\n".to_owned());
    let georef = Some(Georef {
        west: -5.5,
        north: 22.1,
        cell_width: 10.0,
        cell_height: 11.0,
        crs,
        geo_keys: None,
    });
    let layout = Layout { georef, ..layout(&[2, 3], Kind::F32) };
    save(&path, &layout, [-2.0, 1e20], &bytes(&[0.1f32, 0.0, -2.0, 1e-20, 0.0, f32::NAN]), &[1]);
    assert_eq!(
        fs::read_to_string(&path).unwrap(),
        "ncols 3\nnrows 2\nxllcorner -5.5\nyllcorner 0.1\ndx 10\ndy 11\nNODATA_value -9999\n\
         0.1 -9999 -2.0\n1e-20 0.0 nan\n"
    );
    assert_eq!(open(&path).unwrap().header().georef, layout.georef);
}

#[test]
fn the_marker_stays_clear_of_the_values() {
    for (range, marker) in [
        ([-9999.0, 5.0], "-99999"),
        ([-9998.9999999, 5.0], "-99999"),
        ([i32::MIN.into(), 0.0], "-1e10"),
        ([f64::MIN, 0.0], "9999"),
        ([f64::MIN, f64::MAX], "nan"),
    ] {
        let (_folder, path) = scratch("a.asc");
        save(&path, &layout(&[3], Kind::F64), range, &bytes(&[range[0], 0.0, range[1]]), &[1]);
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains(&format!("NODATA_value {marker}\n")), "{text}");
        assert_eq!(read_all(&path, Kind::F64).unwrap().1.missing, [false, true, false]);
    }
}

#[test]
fn a_grid_saved_over_a_map_is_not_a_map() {
    let (_folder, path) = scratch("a.asc");
    save(&path, &map(Kind::U8, Some("GEOGCS[]")), [1.0, 1.0], &[1; 6], &[]);
    assert!(path.with_extension("prj").exists());
    save(&path, &layout(&[2, 3], Kind::U8), [1.0, 1.0], &[1; 6], &[]);
    assert_eq!(open(&path).unwrap().header().georef, None);
    fs::write(path.with_extension("prj"), "GEOGCS[]").unwrap();
    assert!(open(&path).unwrap().header().georef.is_some());
}

#[test]
fn maps_agree_within_a_thousandth_of_a_cell() {
    let a = map(Kind::U8, None).georef.unwrap();
    let agrees = |b: Georef, size| misalignment([("a", Some(&a)), ("b", Some(&b))], size).is_none();
    assert!(agrees(Georef { west: 500.009, north: 1000.019, ..a.clone() }, [3, 2, 1]));
    assert!(!agrees(Georef { west: 500.011, ..a.clone() }, [3, 2, 1]));
    assert!(agrees(Georef { cell_height: 20.001, ..a.clone() }, [3, 100, 1]));
    assert!(!agrees(Georef { cell_height: 20.001, ..a.clone() }, [3, 300, 1]));
}

#[test]
fn grass_grids_have_degrees_and_their_own_nulls() {
    let georef = load("a.txt", GRASS, Kind::F32).unwrap().0.georef.unwrap();
    assert_eq!(georef.to_string(), "upper-left corner (-0.5, 45.5), cells 0.5 by 0.5");
    for text in [GRASS.to_owned(), GRASS.replace("null: -1\n", "").replace("-1", "*")] {
        assert_eq!(shown("a.asc", text), "[2, 3] [1.0, 2.5, 3.0, 4.0, NaN, 6.0]");
    }
    for (from, to, expected) in [
        ("45:30N", "40", "line 1: north must be a number above south"),
        ("type: float", "multiplier: 2", "line 8: multiplier must be 1"),
        ("cols: 3\n", "", "the header has no `cols:`"),
    ] {
        assert!(shown("a.txt", GRASS.replace(from, to)).starts_with(expected), "{expected}");
    }
}
