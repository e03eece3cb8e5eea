//! One version of an open model, and its places as the protocol counts them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use camelot_runtime::files::includes_beside;
use carpet_lang::analysis::Index;
use carpet_lang::source::{Sources, Span, normalised};
use lsp_types::{Location, Position, Range, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub struct Document {
    pub uri: Uri,
    pub version: i32,
    pub path: PathBuf,
    /// It is normalised, which changes no line and no column.
    pub text: String,
    pub macros: Arc<[(String, String)]>,
    index: OnceLock<Index>,
}

/// Columns count units of UTF-16.
pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl Document {
    pub fn new(uri: Uri, version: i32, text: &str, macros: &Arc<[(String, String)]>) -> Document {
        let path: Vec<_> = percent_decode_str(uri.path().as_str()).collect();
        let (path, text) = (OsStr::from_bytes(&path).into(), normalised(text));
        Document { uri, version, path, text, macros: macros.clone(), index: OnceLock::new() }
    }

    pub fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            Index::new(&self.path.to_string_lossy(), &self.text, &includes_beside(&self.path))
        })
    }

    pub fn byte_at(&self, position: Position) -> usize {
        Lines::of(&self.text).byte_at(position)
    }

    pub fn locations(&self, sources: &Sources, spans: &[Span]) -> Vec<Location> {
        let folder = self.uri.as_str().rsplit_once('/').unwrap_or_default().0;
        let of_file = |spans: &[Span]| {
            let file = sources.file(spans[0]);
            let name = utf8_percent_encode(&file.name, ESCAPED_IN_PATHS);
            let uri = if spans[0].file == 0 {
                Some(self.uri.clone())
            } else {
                format!("{folder}/{name}").parse().ok()
            };
            let lines = Lines::of(&file.text);
            let located = spans
                .iter()
                .filter_map(|span| Some(Location::new(uri.clone()?, lines.range(*span))));
            located.collect::<Vec<_>>()
        };
        spans.chunk_by(|a, b| a.file == b.file).flat_map(of_file).collect()
    }
}

impl<'a> Lines<'a> {
    pub fn of(text: &'a str) -> Lines<'a> {
        Lines {
            text,
            starts: [0].into_iter().chain(text.match_indices('\n').map(|it| it.0 + 1)).collect(),
        }
    }

    pub fn position(&self, byte: usize) -> Position {
        let line = self.starts.partition_point(|&start| start <= byte) - 1;
        Position::new(line as u32, self.text[self.starts[line]..byte].encode_utf16().count() as u32)
    }

    pub fn range(&self, span: Span) -> Range {
        Range::new(self.position(span.start as usize), self.position(span.end as usize))
    }

    /// What lies beyond a line is its end.
    pub fn byte_at(&self, Position { line, character }: Position) -> usize {
        let Some(&start) = self.starts.get(line as usize) else { return self.text.len() };
        let mut units = 0;
        let before = self.text[start..].chars().take_while(|&letter| {
            units += letter.len_utf16();
            letter != '\n' && units <= character as usize
        });
        start + before.map(char::len_utf8).sum::<usize>()
    }
}
