//! Real files, against what GDAL and Golly read from them.

use std::collections::HashMap;

use super::*;

/// Gives `check` each row of a table, and the file that the row names.
fn for_each_row(table: &str, least: usize, check: impl Fn(&HashMap<&str, &str>, Header, Vec<f64>)) {
    let Some(data) = shared_data() else { return };
    let table = fs::read_to_string(data.join(table)).unwrap();
    let lines: Vec<_> = table.lines().collect();
    assert!(lines.len() > least);
    for line in &lines[1..] {
        let row: HashMap<_, _> = lines[0].split('\t').zip(line.split('\t')).collect();
        let (header, band) = read_all(&data.join(row["path"]), Kind::F64).unwrap();
        check(&row, header, reals(&band));
    }
}

#[test]
fn rasters_read_as_in_gdal() {
    for_each_row("expected-rasters.tsv", 46, |row, header, values| {
        let valid = || values.iter().copied().filter(|value| !value.is_nan());
        let top_left = Some(values[0]).filter(|value| !value.is_nan()).or(header.nodata);
        let mut found = vec![
            ("rows", Some(header.shape[0] as f64)),
            ("columns", Some(header.shape[1] as f64)),
            ("bands", Some(header.bands as f64)),
            ("nodata", header.nodata),
            ("valid_cells", Some(valid().count() as f64)),
            ("min", valid().reduce(f64::min)),
            ("max", valid().reduce(f64::max)),
            ("sum", Some(valid().sum())),
            ("top_left", Some(top_left.unwrap_or(f64::NAN))),
        ];
        match header.georef {
            Some(georef) => found.extend([
                ("origin_x", Some(georef.west)),
                ("origin_y", Some(georef.north)),
                ("cell_width", Some(georef.cell_width)),
                ("cell_height", Some(georef.cell_height)),
            ]),
            // The table lends this file the header of another.
            None if row["path"].ends_with("width_final.txt") => {}
            None => assert_eq!(
                [row["origin_x"], row["origin_y"], row["cell_width"]],
                ["0", row["rows"], "1"]
            ),
        }
        if let Some(kind) = header.stored {
            let name = row["data_type"].replace("Byte", "U8").replace("UInt", "U");
            assert_eq!(format!("{kind:?}"), name.replace("Int", "I").replace("Float", "F"));
        }
        for (title, found) in found {
            let agrees = match (found, row[title].parse::<f64>().ok()) {
                // GDAL reports `null` as the lowest float64.
                (Some(a), Some(b)) if b.is_nan() || b == f64::MIN => a.is_nan(),
                (Some(a), Some(b)) if title == "sum" => (a - b).abs() <= b.abs() * 1e-11,
                (found, expected) => found == expected,
            };
            assert!(agrees, "{}: {title} is {found:?}, not {}", row["path"], row[title]);
        }
    });
}

#[test]
fn patterns_read_as_in_golly() {
    for_each_row("expected-patterns.tsv", 17, |row, header, values| {
        let population = values.iter().filter(|&&state| state != 0.0).count();
        let found = [header.shape[1], header.shape[0], population].map(|n| n.to_string());
        assert_eq!(found, [row["width"], row["height"], row["population_0"]], "{}", row["path"]);
        assert!(header.is_pattern);
    });
}
