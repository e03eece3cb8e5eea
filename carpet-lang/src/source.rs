//! The text of a model and of the files that it includes.

use serde::{Deserialize, Serialize};

/// Bytes that are not UTF-8 stand as private characters from here on.
const RAW_BYTES: u32 = 0x10_fe00;

/// Source text from which [`bytes_of`] gets every byte back, so that a string in Latin-1 prints
/// as it was written.
pub fn text_of(bytes: &[u8]) -> String {
    let raw = |&byte: &u8| char::from_u32(RAW_BYTES + u32::from(byte));
    bytes
        .utf8_chunks()
        .flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().filter_map(raw)))
        .collect()
}

/// Without a byte order mark, and with one kind of line end.
pub fn normalised(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

pub fn bytes_of(text: &str) -> Vec<u8> {
    let bytes = |letter: char| match u8::try_from(u32::from(letter).wrapping_sub(RAW_BYTES)) {
        Ok(raw) => vec![raw],
        Err(_) => letter.to_string().into_bytes(),
    };
    text.chars().flat_map(bytes).collect()
}

/// A stretch of one source file, in bytes.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct Span {
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// From the start of `self` to the end of `last`, where both lie in one file.
    pub fn through(self, last: Span) -> Span {
        let end = if last.file == self.file { last.end.max(self.end) } else { self.end };
        Span { end, ..self }
    }
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub name: String,
    pub text: String,
}

/// Every file that a [`Span`] can point into. The model itself comes first.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub files: Vec<SourceFile>,
}

impl Sources {
    pub(crate) fn add(&mut self, name: &str, text: &str) -> u32 {
        self.files.push(SourceFile { name: name.into(), text: normalised(text) });
        self.files.len() as u32 - 1
    }

    pub fn file(&self, span: Span) -> &SourceFile {
        &self.files[span.file as usize]
    }

    /// The line on which `span` starts, from 1.
    pub fn line(&self, span: Span) -> usize {
        self.file(span).text[..span.start as usize].matches('\n').count() + 1
    }

    /// Every word of every file, comments included.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.files.iter().flat_map(|file| file.text.split(|letter| !is_word_letter(letter)))
    }

    /// `file:line`.
    pub fn place(&self, span: Span) -> String {
        format!("{}:{}", self.file(span).name, self.line(span))
    }
}

/// What a run's settings change in a model's text. Checkpoints store it, so its names must not change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overrides {
    /// Each name with its value. These hold throughout, whatever the text defines.
    pub macros: Vec<(String, String)>,
    /// The numbers that parameters declared with `[]` are to hold.
    pub lengths: Vec<(String, usize)>,
}

pub(crate) fn is_word_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// Whether this is spelt like a name of C's.
pub fn is_identifier(text: &str) -> bool {
    text.chars().all(is_word_letter) && text.starts_with(|first: char| !first.is_ascii_digit())
}
