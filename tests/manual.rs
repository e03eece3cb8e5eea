//! Runs the examples in `docs/`, each page in a scratch folder that has a copy of `examples/`.
//!
//! A block fenced with a file name, as in `c rain.cpt`, is written to that file. In a block fenced
//! as `sh`, each line that starts with `camelot ` must succeed without a warning; its words are
//! split as a shell would, and not expanded. Other blocks, such as `console`, are only shown.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[test]
fn the_examples_in_the_manual_run() {
    let pages = files("docs").filter(|page| page.extension().is_some_and(|kind| kind == "md"));
    let commands: usize = pages.map(|page| follow(&page)).sum();
    assert!(commands > 0, "no page has a command to run");
}

fn files(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
}

/// Does what the page says, from top to bottom, and counts its commands.
fn follow(page: &Path) -> usize {
    let scratch = tempfile::tempdir().unwrap();
    let examples = scratch.path().join("examples");
    fs::create_dir(&examples).unwrap();
    for example in files("examples") {
        fs::copy(&example, examples.join(example.file_name().unwrap())).unwrap();
    }
    let text = fs::read_to_string(page).unwrap();
    let (mut lines, mut commands) = (text.lines(), 0);
    while let Some(info) = lines.find_map(|line| line.strip_prefix("```")) {
        let block = lines.by_ref().take_while(|line| !line.starts_with("```"));
        let block: String = block.flat_map(|line| [line, "\n"]).collect();
        match info.split_whitespace().collect::<Vec<_>>()[..] {
            [_, file] => fs::write(scratch.path().join(file), block).unwrap(),
            ["sh"] => {
                let joined = block.replace("\\\n", " ");
                for arguments in joined.lines().filter_map(|line| line.strip_prefix("camelot ")) {
                    run(arguments, scratch.path(), page);
                    commands += 1;
                }
            }
            _ => {}
        }
    }
    commands
}

fn run(arguments: &str, folder: &Path, page: &Path) {
    let output = Command::new(env!("CARGO_BIN_EXE_camelot"))
        .args(shlex::split(arguments).unwrap())
        .current_dir(folder)
        .env("CAMELOT_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"))
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && !said.contains("warning:"),
        "{}: `camelot {arguments}` gave {}\n{said}",
        page.display(),
        output.status
    );
}
