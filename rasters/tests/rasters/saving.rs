//! What holds for every format that is written.

use camelot_rasters::check_writable;

use super::*;

#[test]
fn impossible_outputs_are_refused_before_a_run() {
    let (folder, taken) = scratch("taken.npy");
    fs::create_dir(taken).unwrap();
    let flat = layout(&[2, 2], Kind::U8);
    let array = Layout { components: Some(4), ..flat.clone() };
    for (name, layout, expected) in [
        ("a.jpg", &flat, "must end in one of .npy, .asc"),
        ("a.asc", &layout(&[2, 2, 2], Kind::U8), "cannot hold three dimensions"),
        ("a.asc", &array, "cannot hold an array substate"),
        ("a.png", &array, "cannot hold an array substate"),
        ("a.tif", &layout(&[2, 2, 2], Kind::U8), "cannot hold three dimensions"),
        ("a.csv", &array, "cannot hold an array substate"),
        ("a.rle", &layout(&[20_000, 20_000], Kind::U8), "beyond the limit"),
        ("absent/a.npy", &flat, "absent does not exist"),
        ("taken.npy", &flat, "is a folder"),
        ("new.npy/", &flat, "is a folder"),
    ] {
        let error = check_writable(&folder.path().join(name), layout).unwrap_err().to_string();
        assert!(error.contains(name) && error.contains(expected), "{error}");
    }
}

#[test]
fn an_old_file_survives_until_the_new_one_is_whole() {
    for name in ["a.npy", "a.asc", "a.png", "a.gif", "a.tif", "a.csv", "a.rle", "a.vti"] {
        let (folder, path) = scratch(name);
        fs::write(&path, "old").unwrap();
        let layout = layout(&[2, 2], Kind::U8);
        check_writable(&path, &layout).unwrap();
        let summary = Summary { min: 1.0, max: 3.0, any_missing: false };
        let mut writer = create(&path, &layout, &summary).unwrap();
        let band = Band { values: vec![1, 2, 3], missing: vec![] };
        writer.write(&band).unwrap();
        assert!(writer.write(&band).unwrap_err().to_string().contains("more than the grid's 4"));
        assert!(writer.finish().unwrap_err().to_string().contains("only 3 of the grid's 4"));
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

#[test]
fn a_writer_can_move_to_another_thread() {
    let (_folder, path) = scratch("a.csv");
    let summary = Summary { min: 1.0, max: 3.0, any_missing: true };
    let mut writer = create(&path, &layout(&[2, 2], Kind::U8), &summary).unwrap();
    writer
        .write(&Band { values: vec![1, 2, 0, 3], missing: vec![false, false, true, false] })
        .unwrap();
    std::thread::spawn(|| writer.finish()).join().unwrap().unwrap();
    assert_eq!(fs::read_to_string(path).unwrap(), "1,2\nnan,3\n");
}

#[cfg(unix)]
#[test]
fn saving_onto_a_link_writes_its_target_with_ordinary_permissions() {
    let (folder, link) = scratch("link.npy");
    std::os::unix::fs::symlink("target.npy", &link).unwrap();
    save(&link, &layout(&[1], Kind::U8), [7.0, 7.0], &[7], &[]);
    let target = folder.path().join("target.npy");
    assert!(link.is_symlink());
    assert_eq!(read_all(&target, Kind::U8).unwrap().1.values, [7]);
    let ordinary = fs::File::create(folder.path().join("ordinary")).unwrap().metadata().unwrap();
    assert_eq!(fs::metadata(target).unwrap().permissions(), ordinary.permissions());
}
