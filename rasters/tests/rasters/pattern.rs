use super::*;

pub const GLIDERS: [(&str, &str); 5] = [
    ("a.rle", "#C glider\r\nx = 3, y = 3, rule = B3/S23:T9,9\r\nbo$2b\r\no$3o! The end"),
    ("a.rle", ".A$2.A$3A!"),
    ("a.cells", "!Name: glider\n.O\n..O\nOOO\n\n"),
    ("a.lif", "#Life 1.05\n#N\n#P -1 1\n***\n#P 0 -1\n*\n.*\n"),
    ("a.lif", "#Life 1.06\n1 1\n0 -1\n1 0\n-1 1\n0 1\n"),
];

#[test]
fn every_format_gives_the_same_glider() {
    for (name, text) in GLIDERS {
        let (header, band) = load(name, text, Kind::U8).unwrap();
        assert_eq!((header.shape, band.values), (vec![3, 3], vec![0, 1, 0, 0, 0, 1, 1, 1, 1]));
    }
}

#[test]
fn states_are_saved_in_gollys_letters_and_load_back_in_place() {
    let (_folder, path) = scratch("a.rle");
    for (states, max, expected) in [
        ([0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0], 1.0, "$b2o!"),
        ([1, 24, 25, 0, 0, 0, 0, 255, 0, 49, 49, 49], 255.0, "AXpA2$.yO$3qA!"),
        ([0; 12], 0.0, "!"),
    ] {
        save(&path, &layout(&[4, 3], Kind::U8), [0.0, max], &states, &[]);
        assert_eq!(fs::read_to_string(&path).unwrap(), format!("x = 3, y = 4\n{expected}\n"));
        assert_eq!(read_all(&path, Kind::U8).unwrap().1.values, states);
    }
    let summary = Summary { min: 0.5, max: 0.5, any_missing: false };
    let mut writer = create(&path, &layout(&[1], Kind::F32), &summary).unwrap();
    let error = writer.write(&Band { values: bytes(&[0.5f32]), missing: vec![] }).unwrap_err();
    assert!(error.to_string().contains("0.5 is not a whole number from 0 to 255"));
}

#[test]
fn faults_name_their_place_and_cause() {
    for (text, expected) in [
        ("x = 3, y = 3\nbo$2b", "the file is cut short"),
        ("x = 3, y = 3\n99999999999999999999999o!", "line 2: a run is longer than"),
        ("x = 3, y = 3\n200000000o200000000$o!", "a pattern of 200000000 by 200000001 cells"),
        ("x = 100000, y = 100000\no!", "a pattern of 100000 by 100000 cells is beyond"),
        ("x = -3, y = 3\no!", "line 1: `x = -3, y = 3` is not a header"),
        ("yP!", "line 1: a state is above 255"),
        ("ncols 3", "line 1: `n` has no place in an RLE pattern"),
        ("#Life 1.06\n0 0\n2000000000 -2000000000", "a pattern of 2000000001 by 2000000001"),
        ("#Life 1.06\n0 0\n1", "line 3: `1` is not two 32-bit coordinates"),
        ("!Name\n.O?", "line 2: `?` is not a cell"),
        ("", "the file holds no pattern"),
    ] {
        let error = shown("a.rle", text);
        assert!(error.starts_with(expected), "{error}");
    }
}
