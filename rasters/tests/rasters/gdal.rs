//! Real files, against what GDAL reads from them.

use super::*;

#[test]
fn esri_grids_read_as_in_gdal() {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data");
    let Ok(table) = fs::read_to_string(data.join("expected-rasters.tsv")) else {
        return eprintln!("skipped: {} is absent", data.display());
    };
    let mut rows = table.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    let titles = rows.next().unwrap();
    let is_esri = |name: &str| [".asc", ".ASC", ".grd"].iter().any(|end| name.ends_with(end));
    let rows: Vec<_> = rows.filter(|row| is_esri(row[0])).collect();
    assert!(rows.len() >= 26);

    for row in rows {
        let (header, band) = read_all(&data.join(row[0]), Kind::F64).unwrap();
        let values: Vec<f64> =
            band.values.chunks_exact(8).map(bytemuck::pod_read_unaligned).collect();
        let is_valid = |&i: &usize| band.missing.get(i) != Some(&true);
        let valid: Vec<_> = (0..values.len()).filter(is_valid).map(|i| values[i]).collect();
        let georef = header.georef.unwrap();
        let top_left = if is_valid(&0) { values[0] } else { header.nodata.unwrap_or(f64::NAN) };
        let found = [
            ("rows", Some(header.shape[0] as f64)),
            ("columns", Some(header.shape[1] as f64)),
            ("nodata", header.nodata),
            ("valid_cells", Some(valid.len() as f64)),
            ("min", valid.iter().copied().reduce(f64::min)),
            ("max", valid.iter().copied().reduce(f64::max)),
            ("sum", Some(valid.iter().sum())),
            ("top_left", Some(top_left)),
            ("origin_x", Some(georef.west)),
            ("origin_y", Some(georef.north)),
            ("cell_width", Some(georef.cell_width)),
            ("cell_height", Some(georef.cell_height)),
        ];
        for (title, found) in found {
            let text = row[titles.iter().position(|it| *it == title).unwrap()];
            let agrees = match (found, text.parse::<f64>().ok()) {
                // GDAL reports `null` as the lowest float64.
                (Some(a), Some(b)) if b.is_nan() || b == f64::MIN => a.is_nan(),
                (Some(a), Some(b)) if title == "sum" => (a - b).abs() <= b.abs() * 1e-11,
                (found, expected) => found == expected,
            };
            assert!(agrees, "{}: {title} is {found:?}, not {text}", row[0]);
        }
    }
}
