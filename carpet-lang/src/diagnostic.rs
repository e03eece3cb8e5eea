//! Errors and warnings about a model.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::source::{Sources, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn error(span: Span, message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Error, span, message: message.into(), help: None }
    }

    pub fn warning(span: Span, message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Warning, ..Self::error(span, message) }
    }

    pub fn with_help(self, help: impl Into<Option<String>>) -> Self {
        Diagnostic { help: help.into(), ..self }
    }

    /// The message with `file:line:column` and the marked source.
    pub fn render(&self, sources: &Sources, coloured: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let file = sources.file(self.span);
        let mark = AnnotationKind::Primary.span(self.span.start as usize..self.span.end as usize);
        let snippet = Snippet::source(&file.text).path(&file.name).annotation(mark);
        let help = self.help.iter().map(|help| Level::HELP.message(help));
        let group = level.primary_title(&self.message).element(snippet).elements(help);
        if coloured { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

/// Suggests the known name that `unknown` most resembles, if any is close.
pub fn did_you_mean<S: AsRef<str>>(
    unknown: &str,
    known: impl IntoIterator<Item = S>,
) -> Option<String> {
    let lower = unknown.to_lowercase();
    let distance = |name: &str| strsim::osa_distance(&lower, &name.to_lowercase());
    let most_edits = (unknown.len() + 1) / 3;
    let candidates = known.into_iter().map(|name| name.as_ref().to_owned());
    let candidates = candidates.filter(|name| name.len().abs_diff(unknown.len()) <= most_edits);
    let (edits, name) = candidates.map(|name| (distance(&name), name)).min()?;
    (edits <= most_edits).then(|| format!("did you mean `{name}`?"))
}

/// "1 offset", "2 offsets".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
