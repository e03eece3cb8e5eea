//! Files that GDAL makes, and GDAL's view of ours.

use super::*;

/// A folder with `in.asc`, whose 37 by 21 cells fill no tile evenly, and its values.
pub fn source() -> (TempDir, Vec<f64>) {
    let (folder, path) = scratch("in.asc");
    let values: Vec<_> =
        (0..777).map(|i| f64::from(if i < 600 { i * i / 7 % 251 } else { 0 })).collect();
    let cells: String = values.iter().map(|value| format!("{value}\n")).collect();
    let header = "ncols 37\nnrows 21\nxllcorner 500000\nyllcorner 4000000\ncellsize 30";
    fs::write(path, format!("{header}\n{cells}")).unwrap();
    (folder, values)
}

pub const TILED: &str = "-co TILED=YES -co BLOCKXSIZE=16 -co BLOCKYSIZE=16";

fn copy(folder: &TempDir, from: &str, to: &str) {
    let (header, band) = read_all(&folder.path().join(from), Kind::F64).unwrap();
    let layout = Layout { georef: header.georef, ..layout(&header.shape, Kind::F64) };
    save(&folder.path().join(to), &layout, [0.0, 250.0], &band.values, &[]);
}

#[test]
fn every_way_of_storing_gives_the_same_map() {
    if !has_gdal() {
        return;
    }
    let (folder, values) = source();
    let three = "-b 1 -b 1 -b 1 -scale_2 0 1 0 2 -scale_3 0 1 0 3";
    for options in [
        "-ot Byte -co COMPRESS=PACKBITS -co BLOCKYSIZE=4",
        "-ot Byte -co PHOTOMETRIC=MINISWHITE -mo AREA_OR_POINT=Point -a_srs EPSG:32633",
        "-ot Byte -co PHOTOMETRIC=PALETTE",
        "-ot Int16 -co COMPRESS=LZW -co PREDICTOR=2 -co ENDIANNESS=BIG",
        &format!("-ot UInt32 -co COMPRESS=ZSTD -co PREDICTOR=2 -co BIGTIFF=YES {TILED}"),
        &format!("-ot Int64 -co SPARSE_OK=YES {TILED}"),
        &format!("-ot Float32 -co COMPRESS=DEFLATE -co PREDICTOR=3 {TILED} {three}"),
        "-ot Float64 -co COMPRESS=LZW -co PREDICTOR=2 -co ENDIANNESS=BIG -co BIGTIFF=YES",
        &format!("-ot UInt16 -co COMPRESS=LZW -co PREDICTOR=2 {three}"),
        &format!("-ot Float64 -co INTERLEAVE=BAND -co BLOCKYSIZE=8 {three}"),
        &format!("-ot Int32 -co INTERLEAVE=BAND -co COMPRESS=DEFLATE {TILED} {three}"),
        "-of COG",
    ] {
        gdal(&folder, &format!("gdal_translate {options} in.asc a.tif"));
        let path = folder.path().join("a.tif");
        let (header, band) = read_all(&path, Kind::F64).unwrap();
        assert_eq!(reals(&band), values, "{options}");
        let georef = header.georef.unwrap();
        assert_eq!([georef.west, georef.north, georef.cell_height], [5e5, 4000630.0, 30.0]);
        if options.ends_with(three) {
            let mut reader = open(&path).unwrap();
            reader.all_bands();
            let expected: Vec<_> = values.iter().flat_map(|v| [*v, v * 2.0, v * 3.0]).collect();
            assert_eq!(reals(&reader.read(3 * 777, Kind::F64).unwrap()), expected, "{options}");
        }
    }
}

#[test]
fn a_long_lzw_strip_refills_its_table_many_times() {
    if !has_gdal() {
        return;
    }
    let (folder, _) = source();
    gdal(&folder, "gdal_translate -ot Float32 -r cubic -outsize 600 500 in.asc plain.tif");
    gdal(&folder, "gdal_translate -co COMPRESS=LZW -co BLOCKYSIZE=500 plain.tif packed.tif");
    let cells = |name| read_all(&folder.path().join(name), Kind::F32).unwrap().1;
    assert!(cells("packed.tif") == cells("plain.tif"));
}

#[test]
fn images_give_their_levels() {
    if !has_gdal() {
        return;
    }
    let (folder, values) = source();
    for (options, name, most) in [
        ("-ot Byte -co NBITS=1", "a.tif", 1.0),
        ("-ot Byte -co NBITS=4 -scale 0 1 0 1 -exponent 1", "a.png", 1.0),
        ("-ot UInt16", "b.png", 255.0),
        ("-ot Byte -b 1 -b 1 -b 1", "c.png", 255.0),
    ] {
        gdal(&folder, &format!("gdal_translate {options} in.asc {name}"));
        let expected: Vec<_> = values.iter().map(|value| value.min(most)).collect();
        assert_eq!(reals(&read_all(&folder.path().join(name), Kind::F64).unwrap().1), expected);
    }
    gdal(&folder, "gdal_translate -ot Byte -b 1 -b 1 -b 1 -scale_3 0 1 0 2 in.asc d.png");
    fs::remove_file(folder.path().join("d.png.aux.xml")).unwrap();
    let error = read_all(&folder.path().join("d.png"), Kind::U8).unwrap_err().to_string();
    assert!(error.contains("row 0, column 3 (from 0) is coloured"), "{error}");
}

#[test]
fn place_and_coordinate_system_survive() {
    if !has_gdal() {
        return;
    }
    let (folder, _) = source();
    fs::write(folder.path().join("custom"), "+proj=laea +lat_0=41 +lon_0=13 +ellps=GRS80").unwrap();
    let facts = |name: &str| {
        let info = gdal(&folder, &format!("gdalinfo -checksum {name}"));
        // The corners come in degrees too, which takes the whole coordinate system.
        let starts = ["Upper Left", "Lower Right", "  Checksum"];
        let lines = info.lines().filter(|line| starts.iter().any(|start| line.starts_with(start)));
        lines.collect::<Vec<_>>().join("\n")
    };
    for (options, route) in [
        ("-a_srs EPSG:32633 -mo AREA_OR_POINT=Point", &["a.tif", "b.tif", "c.asc", "d.tif"][..]),
        ("-a_srs EPSG:4326 -a_ullr 10 45 28.5 34.5", &["e.tif", "f.asc", "g.tif"]),
        ("-a_srs custom", &["h.tif", "i.tif"]),
        ("-a_srs custom", &["j.asc", "k.asc", "l.tif", "m.asc"]),
    ] {
        gdal(&folder, &format!("gdal_translate {options} in.asc {}", route[0]));
        let expected = facts(route[0]);
        assert!(expected.contains("\"E"), "{expected}");
        for pair in route.windows(2) {
            copy(&folder, pair[0], pair[1]);
            assert_eq!(facts(pair[1]), expected, "{pair:?}");
        }
    }
    assert!(gdal(&folder, "gdalinfo d.tif").contains(r#"ID["EPSG",32633]]"#));
}

#[test]
fn bands_and_gaps_are_saved_and_load_back() {
    let (folder, path) = scratch("a.tif");
    let layout = Layout { components: Some(2), ..map(Kind::U8, None) };
    let values = [0, 255, 0, 0, 3, 4, 5, 6, 7, 8, 9, 10];
    save(&path, &layout, [0.0, 255.0], &values, &[2, 3]);
    let mut reader = open(&path).unwrap();
    reader.all_bands();
    assert_eq!((reader.header().bands, &reader.header().georef), (2, &layout.georef));
    let missing = (0..12).map(|i| i == 2 || i == 3).collect();
    assert_eq!(reader.read(12, Kind::U8).unwrap(), Band { values: values.to_vec(), missing });
    if has_gdal() {
        assert!(gdal(&folder, "gdalinfo a.tif").contains("NoData Value=-9999\n"));
        let at = |place| gdal(&folder, &format!("gdallocationinfo -valonly -geoloc a.tif {place}"));
        assert_eq!(
            ["501 999", "511 999", "529 961"].map(at),
            ["0\n255\n", "-9999\n-9999\n", "9\n10\n"]
        );
    }
}

#[test]
fn what_cannot_be_read_right_is_refused() {
    if !has_gdal() {
        return;
    }
    let (folder, _) = source();
    let rotated = r#"<VRTDataset rasterXSize="2" rasterYSize="2">
        <GeoTransform>0, 1, 0.2, 9, 0.2, -1</GeoTransform><VRTRasterBand/></VRTDataset>"#;
    fs::write(folder.path().join("rotated.vrt"), rotated).unwrap();
    for (command, expected) in [
        ("gdal_translate -a_ullr 0 0 37 42 in.asc", "south-up"),
        ("gdal_translate rotated.vrt", "rotated"),
        ("gdal_translate -gcp 0 0 1 1 -gcp 9 0 5 2 -gcp 0 9 2 7 in.asc", "control points"),
        ("gdal_translate -co APPEND_SUBDATASET=YES in.asc", "several images"),
        ("gdal_translate -ot CFloat32 in.asc", "complex numbers"),
        ("gdal_translate -of PNG -ot Byte in.asc", "not a sound TIFF"),
        ("gdal_create -outsize 40000 40000 -co SPARSE_OK=YES -co TILED=YES", "1600000000 values"),
    ] {
        gdal(&folder, &format!("{command} a.tif"));
        let error = open(&folder.path().join("a.tif")).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
