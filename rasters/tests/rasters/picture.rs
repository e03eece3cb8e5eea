use super::*;

/// The ends of Matplotlib's viridis.
const LOW: [u8; 4] = [0x44, 0x01, 0x54, 255];
const HIGH: [u8; 4] = [0xfd, 0xe7, 0x25, 255];
const CLEAR: [u8; 4] = [0; 4];

/// The size of the picture and the colours of its corners, in reading order.
fn draw(shape: &[usize], range: [f64; 2], values: &[f64]) -> ([usize; 2], [[u8; 4]; 4]) {
    let (_folder, path) = scratch("a.png");
    let missing: Vec<_> = (0..values.len()).filter(|&i| values[i] == 0.0).collect();
    save(&path, &layout(shape, Kind::F64), range, &bytes(values), &missing);
    let file = fs::read(path).unwrap();
    assert!(file.ends_with(b"IEND\xae\x42\x60\x82"));
    let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    let (width, height) = (reader.info().width as usize, reader.info().height as usize);
    let mut pixels = vec![CLEAR; width * height];
    reader.next_frame(pixels.as_flattened_mut()).unwrap();
    ([width, height], [0, width - 1, width * (height - 1), width * height - 1].map(|i| pixels[i]))
}

#[test]
fn the_first_row_is_on_top_and_gaps_are_clear() {
    let picture = draw(&[2, 3], [1.0, 9.0], &[1.0, 5.0, 9.0, 0.0, 5.0, f64::NAN]);
    assert_eq!(picture, ([513, 342], [LOW, HIGH, CLEAR, CLEAR]));
}

#[test]
fn a_volume_shows_its_middle_slice() {
    let picture = draw(&[3, 1, 2], [1.0, 9.0], &[5.0, 5.0, 9.0, 1.0, 5.0, 5.0]);
    assert_eq!(picture, ([512, 256], [HIGH, LOW, HIGH, LOW]));
}

#[test]
fn a_constant_line_is_a_strip_of_one_colour() {
    assert_eq!(draw(&[2000], [3.0, 3.0], &[3.0; 2000]), ([2000, 32], [LOW; 4]));
}
