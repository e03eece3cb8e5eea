use super::*;

#[test]
fn a_map_runs_from_the_south_with_its_gaps_hidden() {
    let (_folder, path) = scratch("a.vti");
    let mut layout = map(Kind::U8, None);
    layout.look.title = "depth".into();
    save(&path, &layout, [1.0, 6.0], &[1, 0, 3, 4, 5, 6], &[1]);
    let file = fs::read(path).unwrap();
    let text = String::from_utf8_lossy(&file);
    assert!(text.contains(r#"WholeExtent="0 3 0 2 0 0" Origin="500 960 0" Spacing="10 20 10""#));
    assert!(text.contains(r#"type="UInt8" Name="depth""#) && text.contains(r#"offset="14""#));
    let length = 6u64.to_ne_bytes();
    let end = b"\n</AppendedData>\n</VTKFile>\n";
    let arrays: [&[u8]; 6] =
        [b"_", &length, &[4, 5, 6, 1, 0, 3], &length, &[0, 0, 0, 0, 32, 0], end];
    assert!(file.ends_with(&arrays.concat()));
}
