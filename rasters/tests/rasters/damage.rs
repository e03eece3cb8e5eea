//! Seeded mutations of sound files: each must load or be refused, soon and in little memory.
//! `MUTATIONS=100000 cargo test -p camelot-rasters damage` searches for longer.

use std::time::Instant;

use super::*;

fn sound_files() -> Vec<(&'static str, Vec<u8>)> {
    let texts = [
        ("a.asc", asc::GRID),
        ("a.txt", asc::GRASS),
        ("a.txt", "1 2\n3 4\n"),
        ("a.csv", ",a,b\n0,1,\"2\"\n1,,4\n"),
    ];
    let texts = texts.into_iter().chain(pattern::GLIDERS);
    let mut files: Vec<_> = texts.map(|(name, text)| (name, text.as_bytes().to_vec())).collect();
    files.push(("a.npy", npy::file("<f2", "True", "(2, 3, 2)", &[0; 24])));
    files.extend(picture::inputs().map(|(file, _)| ("a.png", file)));

    let (folder, _) = geotiff::source();
    let path = folder.path().join("a.tif");
    save(&path, &map(Kind::U8, Some("GEOGCS[]")), [0.0, 1.0], &[0; 6], &[1]);
    files.push(("a.tif", fs::read(&path).unwrap()));
    if has_gdal() {
        for options in [
            "-co COMPRESS=LZW -co PREDICTOR=2 -co ENDIANNESS=BIG -a_srs EPSG:4326",
            "-ot Byte -co COMPRESS=PACKBITS -co BLOCKYSIZE=4",
            "-ot Float32 -co COMPRESS=DEFLATE -co PREDICTOR=3 -b 1 -b 1 -co BIGTIFF=YES",
            &format!("-co COMPRESS=ZSTD -b 1 -b 1 -co INTERLEAVE=BAND {}", geotiff::TILED),
        ] {
            gdal(&folder, &format!("gdal_translate {options} in.asc a.tif"));
            files.push(("a.tif", fs::read(&path).unwrap()));
        }
    }
    files
}

fn mutate(file: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let words: [&[u8]; 8] =
        [b"0", b"-", b"99999", b"4294967296", b"1e308", b"\n", b",", b"\xff\xff\xff\x7f"];
    let word = words[random.usize(..words.len())];
    // Headers come first, and hold most of what can go wrong.
    let reach = if random.bool() { 300 } else { usize::MAX };
    let at = random.usize(..=file.len().min(reach));
    let end = |length: usize| file.len().min(at + length);
    let (replaced, new) = match random.u8(..12) {
        0 => (at..file.len(), vec![]),
        1 => (at..end(random.usize(1..9)), vec![]),
        2 | 3 => (at..at, word.to_vec()),
        4 | 5 => (at..end(word.len()), word.to_vec()),
        6..9 => (at..end(1), vec![random.u8(..18)]),
        _ => (at..end(1), vec![random.u8(..)]),
    };
    file.splice(replaced, new);
}

fn read_some(path: &Path, all_bands: bool) -> Result<Band, Error> {
    let mut reader = open(path)?;
    let mut count: usize = reader.header().shape.iter().product();
    if all_bands {
        reader.all_bands();
        count *= reader.header().bands;
    }
    assert!((1..=1 << 29).contains(&count));
    reader.read(count.min(10_000), Kind::F32)
}

#[test]
fn damaged_files_never_panic() {
    let rounds = std::env::var("MUTATIONS").map_or(300, |text| text.parse().unwrap());
    let folder = TempDir::new().unwrap();
    for (index, (name, sound)) in sound_files().into_iter().enumerate() {
        let path = folder.path().join(name);
        fs::write(&path, &sound).unwrap();
        read_some(&path, true).unwrap();
        for seed in 0..rounds {
            let (mut file, mut random) = (sound.clone(), fastrand::Rng::with_seed(seed));
            (0..random.u8(1..5)).for_each(|_| mutate(&mut file, &mut random));
            fs::write(&path, &file).unwrap();
            let start = Instant::now();
            let has_ended =
                std::panic::catch_unwind(|| drop(read_some(&path, seed % 2 == 0))).is_ok();
            assert!(
                has_ended && start.elapsed().as_secs() < 10,
                "file {index} ({name}), seed {seed}"
            );
        }
    }
}

#[test]
fn binary_files_that_lose_cells_are_refused() {
    for (name, sound) in sound_files() {
        if [".tif", ".npy", ".png"].iter().any(|end| name.ends_with(end)) {
            for length in [0, 5, sound.len() / 2, sound.len() - 30] {
                assert!(load(name, &sound[..length], Kind::F64).is_err(), "{name}, {length} bytes");
            }
        }
    }
}

#[test]
fn an_lzw_strip_without_cells_is_refused() {
    // One cell of 8 bits, in a strip at offset 8 that holds only the codes for clear and end.
    let tags = [(256u16, 1u32), (257, 1), (258, 8), (259, 5), (262, 1), (273, 8), (279, 3)];
    let mut file = b"II*\0\x0c\0\0\0\x80\x40\x40\0\x07\0".to_vec();
    for (tag, value) in tags {
        file.extend([&tag.to_le_bytes()[..], b"\x04\0\x01\0\0\0", &value.to_le_bytes()].concat());
    }
    file.extend([0; 4]);
    assert!(
        shown("a.tif", file).starts_with("row 0 (from 0) cannot be read: the file is cut short")
    );
}
