use camelot_rasters::{ColourMap, check_writable};

use super::*;

/// The ends of Matplotlib's viridis.
const LOW: [u8; 3] = [0x44, 0x01, 0x54];
const HIGH: [u8; 3] = [0xfd, 0xe7, 0x25];
const WHITE: [u8; 3] = [255; 3];

/// Where the map starts on the page when its longer side has 720 pixels.
const CORNER: [usize; 2] = [24, 72];

/// The width and the pixels.
fn decode(path: &Path) -> (usize, Vec<[u8; 3]>) {
    let file = fs::read(path).unwrap();
    assert!(file.ends_with(b"IEND\xae\x42\x60\x82"));
    let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    let (width, height) = (reader.info().width as usize, reader.info().height as usize);
    let mut pixels = vec![WHITE; width * height];
    reader.next_frame(pixels.as_flattened_mut()).unwrap();
    (width, pixels)
}

/// The colours of a map of 2 by 2 cells, in reading order.
fn quarters((width, pixels): (usize, Vec<[u8; 3]>)) -> [[u8; 3]; 4] {
    [(0, 0), (719, 0), (0, 719), (719, 719)]
        .map(|(x, y)| pixels[(CORNER[1] + y) * width + CORNER[0] + x])
}

fn draw(shape: &[usize], look: Look, values: &[u8], missing: &[usize]) -> (usize, Vec<[u8; 3]>) {
    let (_folder, path) = scratch("a.png");
    save(&path, &Layout { look, ..layout(shape, Kind::U8) }, [1.0, 9.0], values, missing);
    decode(&path)
}

#[test]
fn the_first_row_is_on_top_and_gaps_are_white() {
    assert_eq!(
        quarters(draw(&[2, 2], Look::default(), &[1, 9, 0, 9], &[2])),
        [LOW, HIGH, WHITE, HIGH]
    );
    let clipped = Look { range: Some([3.0, 4.0]), ..Look::default() };
    assert_eq!(quarters(draw(&[2, 2], clipped, &[1, 3, 4, 9], &[])), [LOW, LOW, HIGH, HIGH]);
}

#[test]
fn a_threshold_hides_small_values_and_a_log_scale_spaces_ratios() {
    let above = Look { threshold: Some(3.0), range: Some([4.0, 9.0]), ..Look::default() };
    assert_eq!(quarters(draw(&[2, 2], above, &[1, 3, 4, 9], &[])), [WHITE, WHITE, LOW, HIGH]);
    // 3 is to 1 and 9 by ratio what 5 is by difference.
    let by_ratio = Look { logarithmic: true, ..Look::default() };
    let [low, middle, high, _] = quarters(draw(&[2, 2], by_ratio, &[1, 3, 9, 9], &[]));
    let expected = quarters(draw(&[2, 2], Look::default(), &[1, 5, 9, 9], &[]))[1];
    assert_eq!([low, high], [LOW, HIGH]);
    assert!(middle.iter().zip(expected).all(|(a, b)| a.abs_diff(b) <= 2), "{middle:?}");
}

#[test]
fn a_log_scale_is_labelled_with_powers_of_ten() {
    let labels = |max: f64, threshold: Option<f64>| {
        let look = Look { logarithmic: true, threshold, ..Look::default() };
        let summary = Summary { min: 0.0, max, any_missing: false };
        let ticks = camelot_rasters::Scale::new(&summary, &look, Kind::F64).ticks();
        ticks.into_iter().map(|tick| tick.1).collect::<Vec<_>>()
    };
    assert_eq!(labels(40.0, Some(0.01)), ["0.01", "0.1", "1", "10", "40"]);
    assert_eq!(labels(100.0, None), ["≤ 0.01", "0.1", "1", "10", "100"]);
}

#[test]
fn a_tiny_end_of_a_scale_has_a_short_label() {
    let summary = Summary { min: 2e-12, max: 1.0, any_missing: false };
    let ticks = camelot_rasters::Scale::new(&summary, &Look::default(), Kind::F64).ticks();
    assert_eq!(ticks[0].1, "2e−12");
}

#[test]
fn a_volume_shows_the_chosen_slice() {
    for (slice, expected) in [
        (None, [HIGH, HIGH, LOW, HIGH]),
        ("z=1".parse().ok(), [LOW, HIGH, LOW, LOW]),
        ("y=2".parse().ok(), [LOW, LOW, LOW, HIGH]),
        ("x=2".parse().ok(), [HIGH, LOW, HIGH, HIGH]),
    ] {
        let look = Look { slice, ..Look::default() };
        assert_eq!(quarters(draw(&[2, 2, 2], look, &[1, 9, 1, 1, 9, 9, 1, 9], &[])), expected);
    }
}

#[test]
fn the_heading_is_lettered() {
    let ink = |title: &str, caption: &str| {
        let look = Look { title: title.into(), caption: caption.into(), ..Look::default() };
        let (width, pixels) = draw(&[2000], look, &[1; 2000], &[]);
        pixels[..width * 180].iter().filter(|&&pixel| pixel != WHITE).count()
    };
    assert_eq!(ink("", ""), 0);
    assert!(ink("h", "") > 0 && ink("", "step 1") > 0 && ink(&"long".repeat(40), "") > 0);
}

#[test]
fn odd_shapes_and_ranges_still_make_a_picture() {
    let ranges = [
        [0.0; 2],
        [f64::MIN, f64::MAX],
        [f64::INFINITY, f64::NAN],
        [0.0, 5e-324],
        [1e16, 1e16 + 2.0],
    ];
    for (shape, range) in [[1, 1], [3000, 1], [1, 30_000], [2, 900], [900, 2]].iter().zip(ranges) {
        let (_folder, path) = scratch("a.png");
        save(&path, &layout(shape, Kind::F32), range, &vec![0; 4 * shape[0] * shape[1]], &[]);
        let (width, pixels) = decode(&path);
        assert!(width >= 500 && pixels.len() / width >= 200, "{shape:?}");
    }
}

#[test]
fn wrong_choices_say_what_is_possible() {
    assert!("jet".parse::<ColourMap>().unwrap_err().contains("viridis, magma"));
    assert!("z=0".parse::<camelot_rasters::Slice>().unwrap_err().contains("from 1"));
    let (_folder, path) = scratch("a.gif");
    for (shape, slice, range, expected) in [
        (&[4, 5, 6][..], "z=5", None, "no slice z=5: the planes go from 1 to 4"),
        (&[5, 6], "x=1", None, "does not have three dimensions"),
        (&[5, 6], "", Some([2.0, 1.0]), "cannot range from 2 to 1"),
    ] {
        let look = Look { slice: slice.parse().ok(), range, ..Look::default() };
        let error = check_writable(&path, &Layout { look, ..layout(shape, Kind::U8) }).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn slopes_that_face_north_west_are_lit() {
    let shade = |terrain: [f64; 4]| {
        let (_folder, path) = scratch("a.png");
        let look = Look { shaded: true, ..Look::default() };
        let summary = Summary { min: 0.0, max: 9.0, any_missing: false };
        let mut writer =
            create(&path, &Layout { look, ..layout(&[2, 2], Kind::U8) }, &summary).unwrap();
        writer.write_over(&Band { values: vec![0, 0, 0, 9], missing: vec![] }, &terrain).unwrap();
        writer.finish().unwrap();
        quarters(decode(&path))
    };
    let [level, _, outside, wet] = shade([5.0, 5.0, f64::NAN, 5.0]);
    assert_eq!([outside, wet, level], [WHITE, HIGH, [level[0]; 3]]);
    assert!(shade([0.0, 0.0, 0.5, 0.5])[0] > level && shade([0.0, 0.5, 0.0, 0.5])[0] > level);
    assert!(shade([1.0, 0.5, 0.5, 0.0])[0] < level);
}

#[test]
fn an_animation_has_a_reduced_frame_for_each_grid() {
    let (_folder, path) = scratch("a.gif");
    let mut animation = Animation::create(&path, &layout(&[2000, 3000], Kind::U8)).unwrap();
    // Each frame is level, so only a scale that they share tells them apart.
    for value in [1, 9] {
        let summary = Summary { min: value.into(), max: value.into(), any_missing: false };
        animation.begin_frame("", None, &summary);
        animation.write_over(&Band { values: vec![value; 6_000_000], missing: vec![] }, &[]);
        animation.end_frame().unwrap();
    }
    animation.finish(false).unwrap();

    let decoder = gif::Decoder::new(fs::File::open(path).unwrap()).unwrap();
    let width = usize::from(decoder.width());
    assert!((1000..1300).contains(&width));
    let colours = decoder.into_iter().map(Result::unwrap).map(|frame| {
        frame.palette.unwrap().as_chunks::<3>().0[usize::from(frame.buffer[400 * width + 400])]
    });
    assert_eq!(colours.collect::<Vec<_>>(), [LOW, HIGH]);
}

/// Images of one row, and what loads from them.
pub fn inputs() -> [(Vec<u8>, &'static str); 3] {
    use png::{BitDepth, ColorType};
    let encode = |colour, depth, data: &[u8]| {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, 2, 1);
        encoder.set_color(colour);
        encoder.set_depth(depth);
        encoder.set_palette(&[200; 12][..]);
        encoder.write_header().unwrap().write_image_data(data).unwrap();
        file
    };
    [
        (encode(ColorType::Indexed, BitDepth::Two, &[0b1101_0000]), "[1, 2] [3.0, 1.0]"),
        (encode(ColorType::Grayscale, BitDepth::Sixteen, &[1, 2, 0, 3]), "[1, 2] [258.0, 3.0]"),
        (
            encode(ColorType::Rgba, BitDepth::Eight, &[7, 7, 7, 255, 9, 8, 9, 0]),
            "[1, 2] [7.0, 0.0]",
        ),
    ]
}

#[test]
fn an_image_loads_as_its_levels_or_indices() {
    for (file, expected) in inputs() {
        assert_eq!(shown("a.png", file), expected);
    }
}
