//! The top-level modules of each crate form layers: none imports, however indirectly, itself.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// For each top-level module, the others that it imports.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// The first name after each `prefix`, or of each path in the braces after it.
fn names_after(prefix: &str, text: &str) -> BTreeSet<String> {
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let code = code.collect::<Vec<_>>().join(" ");
    let name = |path: &str| {
        path.trim_start()
            .split([':', ';', ' ', '(', ')', '<', '>', '{', '}', ','])
            .next()
            .map(String::from)
    };
    let mut names = BTreeSet::new();
    for rest in code.split(prefix).skip(1) {
        let Some(group) = rest.strip_prefix('{') else {
            names.extend(name(rest));
            continue;
        };
        let mut depth = 0;
        let paths = group[..group.find(';').unwrap()].split(|sign| {
            depth += i32::from(sign == '{') - i32::from(sign == '}');
            sign == ',' && depth == 0
        });
        names.extend(paths.filter_map(name).filter(|name| !name.is_empty()));
    }
    names
}

/// What a module takes from the crate's root counts as an import of the module `root`.
fn imports(source: &Path) -> Imports {
    let mut texts = Vec::new();
    for file in rust_files(source) {
        let relative = file.strip_prefix(source).unwrap().with_extension("");
        let depth = relative.iter().filter(|part| *part != "mod").count();
        let module = relative.iter().next().unwrap().to_string_lossy().into_owned();
        if !["lib", "main"].contains(&&*module) {
            texts.push((module, depth, fs::read_to_string(&file).unwrap()));
        }
    }
    let modules: BTreeSet<_> = texts.iter().map(|text| text.0.clone()).collect();
    let mut imports = Imports::from([("root".into(), modules.clone())]);
    for (module, depth, text) in texts {
        let text = text.split("#[cfg(test)]\nmod tests").next().unwrap();
        let mut names = names_after("crate::", text);
        names.extend(names_after(&format!(" {}", "super::".repeat(depth)), text));
        let targets =
            names.into_iter().map(|it| if modules.contains(&it) { it } else { "root".into() });
        imports.entry(module.clone()).or_default().extend(targets.filter(|it| *it != module));
    }
    imports
}

/// The imports that are left when the layers have been taken away from the bottom and the top.
fn circles(mut imports: Imports) -> Imports {
    loop {
        let before = imports.clone();
        imports.values_mut().for_each(|targets| targets.retain(|it| before.contains_key(it)));
        imports.retain(|module, targets| {
            !targets.is_empty() && before.values().any(|others| others.contains(module))
        });
        if imports == before {
            return imports;
        }
    }
}

#[test]
fn no_module_imports_one_above_it() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = fs::read_dir(repository).unwrap().map(|entry| entry.unwrap().path());
    let crates: Vec<_> =
        folders.chain([repository.into()]).filter(|it| it.join("Cargo.toml").exists()).collect();
    assert!(crates.len() >= 10);
    let found =
        crates.iter().map(|it| (it.file_name().unwrap(), circles(imports(&it.join("src")))));
    let found: Vec<_> = found.filter(|(_, circles)| !circles.is_empty()).collect();
    assert!(found.is_empty(), "these modules import each other in a circle: {found:?}");
}

#[test]
fn a_circle_is_found() {
    let source = tempfile::tempdir().unwrap();
    fs::create_dir(source.path().join("b")).unwrap();
    for (file, text) in [
        ("a.rs", "use crate::{low::{X, Y}, b::Z};"),
        ("b/inner.rs", "fn f() { super::super::a::g(); }"),
        ("low.rs", "// See crate::a."),
        ("top.rs", "use crate::a::g;"),
    ] {
        fs::write(source.path().join(file), text).unwrap();
    }
    assert!(circles(imports(source.path())).keys().eq(["a", "b"]));
}

#[test]
fn one_module_knows_the_operating_system() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = fs::read_dir(repository).unwrap().map(|entry| entry.unwrap().path());
    let sources =
        folders.chain([repository.into()]).map(|it| it.join("src")).filter(|it| it.is_dir());
    let mut files: Vec<_> = sources.flat_map(|source| rust_files(&source)).collect();
    files.retain(|file| {
        let text = fs::read_to_string(file).unwrap();
        ["target_os", "\"/proc/", "\"/sys/"].iter().any(|sign| text.contains(sign))
    });
    let module = repository.join("engine/src/system/os");
    assert!(!files.is_empty() && files.iter().all(|it| it.starts_with(&module)), "{files:?}");
}
