//! Copies a grid into another format, to be timed against `gdal_translate`:
//! `cargo run --release -p camelot-rasters --example translate IN OUT`.

use std::path::PathBuf;

use camelot_rasters::{Error, Kind, Layout, Look, Summary, create, open};

const BAND_VALUES: usize = 1 << 16;

fn main() -> Result<(), Error> {
    let paths: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let mut reader = open(&paths[0])?;
    let header = reader.header().clone();
    let (kind, cells) = (header.stored.unwrap_or(Kind::F32), header.shape.iter().product());
    let (shape, georef, look) = (header.shape, header.georef, Look::default());
    // A simulation knows its range without reading the grid; here heights in metres are assumed.
    let summary = Summary { min: 0.0, max: 9000.0, any_missing: header.nodata.is_some() };
    let layout = Layout {
        shape,
        components: None,
        kind,
        georef,
        look,
        description: None,
        compression: camelot_rasters::Compression::None,
    };
    let mut writer = create(&paths[1], &layout, &summary)?;
    for start in (0..cells).step_by(BAND_VALUES) {
        writer.write(&reader.read(BAND_VALUES.min(cells - start), kind)?)?;
    }
    writer.finish()
}
