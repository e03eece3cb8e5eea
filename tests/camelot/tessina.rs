//! The Tessina landslide comes to rest where OpenCAL's does.

use std::fs;
use std::io;

use crate::harness::Scratch;
use crate::outputs::shared_data;

const SIZE: (usize, usize) = (496, 610);

#[test]
fn matches_opencal() {
    let Some(data) = shared_data("terrain/tessina") else { return };
    let scratch = Scratch::new("tessina");
    scratch.camelot("new landslide --from landslide").succeeded();
    for name in ["dem.asc", "source.asc", "width_final.txt"] {
        fs::copy(data.join(name), scratch.path(name)).unwrap();
    }
    let arguments = "run landslide.cpt --steps 4000 --nodes 2 --load dem=dem.asc \
                     --load h=source.asc --save h=h.asc --save h=h.png";
    let command = scratch.camelot(arguments).succeeded().command;

    let [mut found, expected, dem] =
        ["h.asc", "width_final.txt", "dem.asc"].map(|name| cells(&scratch.read(name)));
    for (thickness, height) in found.iter_mut().zip(dem) {
        assert_eq!(*thickness == -9999.0, height == 0.0, "{command}");
        *thickness = thickness.max(0.0);
    }
    assert_eq!([found.len(), expected.len()], [SIZE.0 * SIZE.1; 2], "{command}");
    for (i, (found, expected)) in found.iter().zip(&expected).enumerate() {
        let cell = (i % SIZE.0 + 1, i / SIZE.0 + 1);
        assert!(
            (found - expected).abs() <= 0.002,
            "{cell:?} is {found}, not {expected}\n{command}"
        );
    }
    let sum: f64 = found.iter().sum();
    assert!((sum - 5557.0).abs() < 0.05, "the thickness sums to {sum}\n{command}");

    let picture = io::Cursor::new(fs::read(scratch.path("h.png")).unwrap());
    let picture = png::Decoder::new(picture).read_info().unwrap();
    let (width, height) = picture.info().size();
    assert!(width >= SIZE.0 as u32 && height >= SIZE.1 as u32, "a cell has no pixel\n{command}");
}

fn cells(text: &str) -> Vec<f64> {
    let rows = text.lines().skip_while(|line| line.starts_with(char::is_alphabetic));
    rows.flat_map(str::split_whitespace).map(|word| word.parse().unwrap()).collect()
}
