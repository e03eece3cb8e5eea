//! A run file is edited in place, in whatever style it was written.

use camelot_run::{ExtraKeys, Settings};

/// Rewrites the entries `before` to say these flags, and expects the entries `after`.
#[track_caller]
fn check(before: &str, flags: &str, after: &str) {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().canonicalize().unwrap();
    let (path, model) = (folder.join("r.toml"), folder.join("m.cpt"));
    let mut settings = Settings::parse(flags.split('|')).unwrap();
    settings.map_paths(|file| folder.join(file), |file| folder.join(file));
    let template = format!("model = './m.cpt'\n{before}");
    settings.write_run_file_from(&template, &path, &model, &Default::default()).unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), format!("model = './m.cpt'\n{after}"));
}

#[test]
fn tables_keep_their_style() {
    check(
        "set = { p = 1, q = 2 } # rates\n",
        "--set=p=1|--set=q=0.5",
        "set = { p = 1, q = 0.5 } # rates\n",
    );
    check(
        "set.rate = [1, 2] # two\nset.p = 1 # one\n",
        "--set=rate=1,2|--set=rate2=3,4",
        "set.rate = [1, 2] # two\nset.rate2 = \"3,4\"\n# one\n",
    );
    check(
        "[save] # maps\nh = 'a.png'\n",
        "--save=h=a.png|--save=h=a.tif|--steps=3",
        "steps = 3\n[save] # maps\nh = [\"a.png\", \"a.tif\"]\n",
    );
    check("range.h = [0, 1]\n", "--range=h=0:2", "range.h = \"0.0:2.0\"\n");
}

#[test]
fn arrays_keep_the_comments_of_their_elements() {
    check(
        "load = [ # layers\n  'z=./z.tif', # ground\n  # old\n  'h=h.tif'\n  # the end\n]\n",
        "--load=z=z.tif|--load=w=w#1.tif",
        "load = [ # layers\n  'z=./z.tif', # ground\n  \"w=w#1.tif\",\n  # the end\n]\n# old\n",
    );
    check("save = 'h=a.png' # one\n", "--save=h=b.png", "save = [\"h=b.png\"] # one\n");
}

#[test]
fn switches_and_other_spellings_of_a_key_are_found() {
    check(
        "quiet = false\nCELL_SIZE = 1\n",
        "--quiet|--cell-size=2",
        "quiet = true\nCELL_SIZE = 2.0\n",
    );
    check("quiet = false\nset = []\n", "--seed=2", "quiet = false\nset = []\nseed = 2\n");
}

#[test]
fn a_merge_takes_both_sides_and_names_their_conflicts() {
    let parse = |flags: &str| Settings::parse(flags.split(' ')).unwrap();
    let base = parse("--steps=1 --seed=1 --set=a=1 --set=b=1 --set=c=1");
    let ours = parse("--steps=2 --seed=1 --set=a=2 --set=b=1 --set=c=1 --nodes=2");
    let theirs = parse("--steps=3 --set=a=3 --set=b=3 --threads=3 --grid=g.toml");
    let merged = ours.merge(&base, &theirs).unwrap();
    assert_eq!(merged.settings, parse("--steps=2 --set=a=2 --set=b=3 --threads=3 --nodes=2"));
    assert_eq!(merged.conflicts, ["steps", "set", "nodes"]);
}

#[test]
fn the_keys_of_studies_and_the_window_follow_their_files_to_another_folder() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().canonicalize().unwrap();
    let text = "model = 'm.cpt'\nmatch = 'h>=0.1=seen.tif'\noverlay = 'roads.gpkg'\nsamples = 5\n";
    std::fs::write(folder.join("r.toml"), text).unwrap();
    std::fs::create_dir(folder.join("below")).unwrap();
    let (keys, copy) = (ExtraKeys::read(&folder.join("r.toml")), folder.join("below/r.toml"));
    Settings::default().write_run_file_from("", &copy, &folder.join("m.cpt"), &keys).unwrap();
    let expected = r#"model = "../m.cpt"
samples = 5
match = "h>=0.1=../seen.tif"
overlay = ["../roads.gpkg"]
"#;
    assert_eq!(std::fs::read_to_string(&copy).unwrap(), expected);
}
