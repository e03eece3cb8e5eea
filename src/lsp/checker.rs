//! Checks and compiles models on a thread of its own, for their errors and for hints about speed.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use camelot_codegen::Target;
use camelot_runtime::files::check_model;
use carpet_lang::World;
use carpet_lang::diagnostic::{Diagnostic, Severity};
use carpet_lang::source::{Sources, Span};
use lsp_server::{ErrorCode, Message, Notification, RequestId, Response};
use lsp_types::notification::{Notification as _, PublishDiagnostics};
use lsp_types::{DiagnosticSeverity, InlayHint, Position, PublishDiagnosticsParams, Uri};

use super::document::{Document, Lines};

pub enum Job {
    Check(Arc<Document>),
    Hints(Arc<Document>, RequestId),
    Forget(Uri),
}

pub fn serve(inbox: &Receiver<Job>, send: impl Fn(Message)) {
    let publish = |uri, diagnostics, version| {
        let params = PublishDiagnosticsParams { uri, diagnostics, version };
        send(Notification::new(PublishDiagnostics::METHOD.into(), params).into());
    };
    while let Ok(first) = inbox.recv() {
        let jobs: Vec<_> = [first].into_iter().chain(inbox.try_iter()).collect();
        for (place, job) in jobs.iter().enumerate() {
            let is_outdated = |document: &Document| {
                jobs[place + 1..]
                    .iter()
                    .any(|it| matches!(it, Job::Check(later) if later.uri == document.uri))
            };
            match job {
                Job::Check(document) if is_outdated(document) => {}
                Job::Check(it) => publish(it.uri.clone(), diagnostics(it), Some(it.version)),
                Job::Hints(document, id) if is_outdated(document) => {
                    let code = ErrorCode::ContentModified as i32;
                    send(Response::new_err(id.clone(), code, "the text has changed".into()).into());
                }
                Job::Hints(document, id) => {
                    send(Response::new_ok(id.clone(), hints(document)).into())
                }
                Job::Forget(uri) => publish(uri.clone(), Vec::new(), None),
            }
        }
    }
}

fn diagnostics(document: &Document) -> Vec<lsp_types::Diagnostic> {
    let (sources, found) = match check_model(&document.path, &document.text, &document.macros) {
        Ok((model, warnings)) => (model.sources, warnings),
        Err(rejected) => (rejected.sources, rejected.diagnostics),
    };
    let lines = Lines::of(&sources.files[0].text);
    let converted = found.into_iter().map(|Diagnostic { severity, span, message, help }| {
        let place =
            if span.file == 0 { String::new() } else { format!("{}: ", sources.place(span)) };
        let help = help.map_or(String::new(), |help| format!("\n{help}"));
        lsp_types::Diagnostic {
            range: lines.range(in_model(&sources, span)),
            severity: Some(if severity == Severity::Error {
                DiagnosticSeverity::ERROR
            } else {
                DiagnosticSeverity::WARNING
            }),
            source: Some("camelot".into()),
            message: format!("{place}{message}{help}"),
            ..Default::default()
        }
    });
    converted.collect()
}

/// What lies in an included file is shown where the model names that, or else at its start.
fn in_model(sources: &Sources, span: Span) -> Span {
    if span.file == 0 {
        return span;
    }
    let name = &sources.file(span).name;
    let start = sources.files[0].text.find(name);
    start.map_or(Span::default(), |start| Span {
        file: 0,
        start: start as u32,
        end: (start + name.len()) as u32,
    })
}

/// What `check --explain` says of the lines that block an optimisation.
fn hints(document: &Document) -> Vec<InlayHint> {
    let Ok((model, _)) = check_model(&document.path, &document.text, &document.macros) else {
        return Vec::new();
    };
    let (world, lines) = (World::new(&model, [1; 3]), Lines::of(&document.text));
    let target = Target::new(camelot_runtime::widest_vectors(), Vec::new());
    let ranges = camelot_codegen::likely_ranges(&model, &world);
    let notes = camelot_codegen::compile(&model, &world, &target, Some(&ranges)).notes;
    let hints = notes.into_iter().filter(|note| !note.applies).filter_map(|note| {
        let line = lines.range(in_model(&model.sources, note.span?)).start.line;
        Some(InlayHint {
            position: lines.position(lines.byte_at(Position::new(line, u32::MAX))),
            label: format!("no {}: {}", note.topic, note.text).into(),
            padding_left: Some(true),
            kind: None,
            text_edits: None,
            tooltip: None,
            padding_right: None,
            data: None,
        })
    });
    hints.collect()
}
