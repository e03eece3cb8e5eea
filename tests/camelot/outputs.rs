//! Reads the text that a run leaves, and holds what the tests of `run` have in common.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::{Outcome, REPOSITORY, Scratch};

/// Ways to carry out a run, none of which may change a result.
pub const PLACEMENTS: [&str; 8] = [
    "--threads 1",
    "--backend interpreter --nodes 2",
    "--threads 3 --fuse 1",
    "--threads 2 --fuse 5 --tile 64x4",
    "--threads 1 --nodes 3 --tile 256x8",
    "--threads 2 --shares 1,9,0,4 --fuse 3",
    "--threads 1 --nodes 7 --fuse 16",
    "--nodes 3 --balance random --check-every 7",
];

/// A file or folder under `../shared/data`, or a note that the test is skipped.
#[allow(clippy::explicit_write, reason = "the test runner would swallow `eprintln!`")]
pub fn shared_data(name: &str) -> Option<PathBuf> {
    let path = Path::new(REPOSITORY).join("../shared/data").join(name);
    if !path.exists() {
        writeln!(io::stderr(), "skipped a test: there is no {}", path.display()).unwrap();
    }
    path.exists().then_some(path)
}

/// Whether this user can make a network of its own, or a note that the test is skipped.
#[allow(clippy::explicit_write, reason = "the test runner would swallow `eprintln!`")]
pub fn has_namespaces(scratch: &Scratch) -> bool {
    let has = scratch.execute("unshare", "--net true").code == Some(0);
    if !has {
        writeln!(io::stderr(), "skipped a test: only root can make network namespaces").unwrap();
    }
    has
}

/// A folder that holds this model as `m.cpt`.
pub fn with_model(label: &str, model: impl AsRef<[u8]>) -> Scratch {
    let scratch = Scratch::new(label);
    scratch.write("m.cpt", model);
    scratch
}

/// A folder with a steered model that prints, for runs that last until they are interrupted.
pub fn with_endless_model(label: &str) -> Scratch {
    let scratch = Scratch::new(label);
    scratch.write("endless.cpt", include_str!("samples/endless.cpt"));
    scratch
}

impl Scratch {
    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The reasons of a report's events of one kind.
    pub fn events(&self, report: &str, kind: &str) -> Vec<String> {
        let events = self.json(report)["events"].as_array().unwrap().clone();
        let those = events.iter().filter(|event| event["kind"] == kind);
        those.map(|event| event["reason"].as_str().unwrap().into()).collect()
    }

    /// The rows of each node in a report, by its name.
    pub fn rows(&self, report: &str) -> BTreeMap<String, u64> {
        let nodes = self.json(report)["nodes"].as_array().unwrap().clone();
        nodes
            .iter()
            .map(|node| (node["name"].as_str().unwrap().into(), node["rows"].as_u64().unwrap()))
            .collect()
    }

    /// Checks that `endless.cpt`, which was interrupted and then resumed for a few steps, has
    /// printed and computed what one thread does unbroken.
    #[track_caller]
    pub fn assert_as_if_unbroken(&self, interrupted: Outcome, size: &str) {
        let before = interrupted.exited_with(130);
        let step: u32 = before
            .stderr
            .rsplit_once("at step ")
            .unwrap()
            .1
            .split('.')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        let flags =
            format!("--steps {} --threads 1 --save h=h.npy --records records.csv", step + 3);
        let printed = before.stdout
            + &self.camelot(&format!("resume endless.ckpt {flags}")).succeeded().stdout;
        let found = ["h.npy", "records.csv"].map(|name| self.bytes(name));
        self.camelot(&format!("run endless.cpt --size {size} {flags}"))
            .succeeded()
            .printed(&printed);
        assert!(found == ["h.npy", "records.csv"].map(|name| self.bytes(name)));
    }

    /// The cells of a CSV or ESRI ASCII grid.
    pub fn cells(&self, name: &str) -> Vec<f64> {
        let text = self.read(name).replace(',', " ");
        let is_header =
            |line: &&str| name.ends_with(".asc") && line.starts_with(char::is_alphabetic);
        let rows = text.lines().skip_while(is_header);
        rows.flat_map(str::split_whitespace).map(|word| word.parse().unwrap()).collect()
    }

    /// The filled fields of one column of a `--records` file.
    pub fn column(&self, name: &str, column: &str) -> Vec<f64> {
        let text = self.read(name);
        let mut rows = text.lines().map(|line| line.split(','));
        let index = rows.next().unwrap().position(|title| title == column);
        let index = index.unwrap_or_else(|| panic!("{name} has no column {column}"));
        let fields = rows.filter_map(|mut row| row.nth(index)).filter(|field| !field.is_empty());
        fields.map(|field| field.parse().unwrap()).collect()
    }
}

impl Outcome {
    #[track_caller]
    pub fn mentions(self, words: &[&str]) -> Self {
        for word in words {
            assert!(self.stderr.contains(word), "expected `{word}` in the messages of\n{self}");
        }
        self
    }

    #[track_caller]
    pub fn printed(self, expected: &str) -> Self {
        let mut pairs = self.stdout.lines().zip(expected.lines()).enumerate();
        if let Some((i, (found, expected))) = pairs.find(|(_, (a, b))| a != b) {
            panic!("line {} is\n{found}\nexpected\n{expected}\n{}", i + 1, self.command);
        }
        assert!(self.stdout == expected, "expected {} bytes of\n{self}", expected.len());
        self
    }
}

/// A folder with a copy of `samples/inputs`: small maps and tables as users really have them.
pub fn with_inputs(label: &str) -> Scratch {
    let scratch = Scratch::new(label);
    let samples = Path::new(REPOSITORY).join("tests/camelot/samples/inputs");
    for entry in std::fs::read_dir(samples).unwrap().flatten() {
        scratch.write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
    }
    scratch
}

impl Scratch {
    /// The names in this folder, in order, without those of the harness.
    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.path("")).unwrap().flatten();
        let mut names: Vec<_> = entries.map(|it| it.file_name().into_string().unwrap()).collect();
        names.retain(|name| !["stdout", "stderr"].contains(&&**name));
        names.sort();
        names
    }

    /// The cells of a saved CSV grid, with `_` for NODATA.
    pub fn shown(&self, name: &str) -> String {
        let cells: Vec<_> = self.cells(name).iter().map(f64::to_string).collect();
        cells.join(" ").replace("NaN", "_")
    }
}
