//! The front end, from text to diagnostics.
//!
//! A file in `cases/` holds models, each under a line `== title`. One without a `cadef` gets
//! [`CADEF`] as its first line.

mod mutations;
mod sizes;

use carpet_lang::ir::Model;
use carpet_lang::{Rejected, limits};

const CADEF: &str = "cadef { dimension 2; state (float h, flow[4]); \
    neighbor cross[2] ([0,-1]North, [0,1]); parameter (p 1); }\n";

const OLD_C: &str = include_str!("cases/old_c.txt");

#[test]
fn mistakes_of_syntax() {
    insta::assert_snapshot!(transcript(include_str!("cases/syntax.txt")));
}

#[test]
fn mistakes_of_meaning() {
    insta::assert_snapshot!(transcript(include_str!("cases/meaning.txt")));
}

#[test]
fn old_c_draws_no_comment() {
    for (title, source) in cases(OLD_C) {
        for source in [source.to_owned(), source.replace('\n', "\r\n")] {
            assert_eq!(check(&source).1, "", "{title}");
        }
    }
}

/// The model, if it is accepted, and all that is said about it.
fn check(source: &str) -> (Option<Model>, String) {
    let text = if source.contains("cadef") { source.into() } else { [CADEF, source].concat() };
    let outcome =
        with_stack(|| carpet_lang::check("model.cpt", &text, &|_| Err("no such file".into())));
    let (sources, diagnostics) = match &outcome {
        Ok((model, warnings)) => (&model.sources, warnings),
        Err(Rejected { sources, diagnostics }) => (sources, diagnostics),
    };
    let said = diagnostics.iter().map(|each| each.render(sources, false) + "\n").collect();
    (outcome.ok().map(|(model, _)| model), said)
}

fn with_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(limits::STACK);
        builder.spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}

fn cases(file: &str) -> impl Iterator<Item = (&str, &str)> {
    file["== ".len()..].split("\n== ").map(|case| case.split_once('\n').unwrap())
}

fn transcript(file: &str) -> String {
    cases(file).map(|(title, source)| format!("== {title}\n{}\n", check(source).1)).collect()
}
