use super::*;

/// A file of format 1.0, from NumPy's specification.
pub fn file(dtype: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': {fortran}, 'shape': {shape}}}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

#[test]
fn dtypes_convert() {
    let halves = [0xc1, 0, 0, 1, 0x7c, 0];
    for (dtype, data, kind, expected) in [
        ("|b1", &[1, 0, 1][..], Kind::F32, bytes(&[1f32, 0.0, 1.0])),
        ("|i1", &[0xff, 0x80, 1], Kind::I64, bytes(&[-1i64, -128, 1])),
        (">i2", &[1, 2, 0xff, 0xfe, 0, 0], Kind::I16, bytes(&[258i16, -2, 0])),
        ("<u2", &[1, 2, 0xff, 0xff, 0, 0], Kind::I32, bytes(&[513, 65535, 0])),
        (">f2", &halves, Kind::F64, bytes(&[-2.5, 1.0 / 16777216.0, f64::INFINITY])),
        ("<f2", &[0, 0x3c, 0, 0x40, 0, 0], Kind::U16, bytes(&[1u16, 2, 0])),
        ("<u8", &[0x11; 24], Kind::I64, vec![0x11; 24]),
        ("<f4", &[0xff; 12], Kind::F32, vec![0xff; 12]),
    ] {
        let (_, band) = load("a.npy", file(dtype, "False", "(3,)", data), kind).unwrap();
        assert_eq!(band, Band { values: expected, missing: vec![] }, "{dtype}");
    }
}

#[test]
fn fortran_order_is_read_in_c_order() {
    // np.arange(12).reshape(2, 3, 2).ravel('F')
    let data = [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11];
    let (header, band) = load("a.npy", file("|u1", "True", "(2, 3, 2)", &data), Kind::U8).unwrap();
    assert_eq!((header.shape, band.values), (vec![2, 3, 2], (0..12).collect()));
}

#[test]
fn fortran_order_spans_several_blocks() {
    let (rows, columns) = (2100, 2048);
    let data: Vec<u64> = (0..rows * columns).map(|i| i % rows * columns + i / rows).collect();
    let dtype = if cfg!(target_endian = "little") { "<u8" } else { ">u8" };
    let (_, band) =
        load("a.npy", file(dtype, "True", "(2100, 2048)", &bytes(&data)), Kind::U64).unwrap();
    assert!(band.values == bytes(&(0..rows * columns).collect::<Vec<_>>()));
}

#[test]
fn faults_name_their_place_and_cause() {
    let with_half = [0.0, 1.0, 0.5, 3.0].map(f32::to_le_bytes).concat();
    for (dtype, shape, data, expected) in [
        ("<f4", "(2, 2)", &with_half[..], "row 1, column 0 (from 0): 0.5 is not a whole number"),
        ("|u1", "(2, 1, 1)", &[1, 200], "index [1, 0, 0]: 200 is not a whole number from -128"),
        ("<i2", "(2,)", &[0; 3], "the file is cut short: 3 bytes of values cannot fill shape [2]"),
        ("<f8", "(1000000000000,)", &[], "the file is cut short"),
        ("<f8", "(4294967296, 4294967296, 2)", &[], "the shape in the NumPy header has more"),
        ("|i1", "(2,)", &[0; 5], "3 more bytes follow the array of shape [2]"),
        ("|i1", "(0, 4)", &[], "an array of shape [0, 4] is not a grid"),
        ("<c8", "(1,)", &[0; 8], "values of dtype '<c8' cannot be loaded"),
        ("|i1", "(-1,)", &[], "the NumPy header cannot be read"),
    ] {
        let error = load("a.npy", file(dtype, "False", shape, data), Kind::I8).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn an_array_substate_is_saved_with_a_last_axis_and_nan_for_missing() {
    let (_folder, path) = scratch("a.npy");
    let layout = Layout { components: Some(2), ..layout(&[1, 2], Kind::F32) };
    save(&path, &layout, [1.0, 2.0], &bytes(&[1f32, 2.0, 0.0, 0.0]), &[2, 3]);
    let saved = npyz::NpyFile::new(fs::File::open(path).unwrap()).unwrap();
    assert_eq!(saved.shape(), [1, 2, 2]);
    assert_eq!(format!("{:?}", saved.into_vec::<f32>().unwrap()), "[1.0, 2.0, NaN, NaN]");
}
