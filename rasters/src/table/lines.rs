//! Splits a text into numbered lines, and those into fields.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::cell::{Class, Vocabulary};
use crate::error::{Result, bail};
use crate::values::text_file::open_text;

const LONGEST_LINE: usize = 16 << 20;
/// In the order in which they are preferred. A blank stands for any run of blanks and tabs.
pub const SEPARATORS: [u8; 5] = [b';', b'|', b'\t', b',', b' '];

#[derive(Clone, Default)]
pub struct Line {
    /// From 1.
    pub number: usize,
    pub text: Vec<u8>,
    fields: Vec<Range<u32>>,
}

pub struct Lines {
    source: BufReader<Box<dyn Read + Send>>,
    pub separator: u8,
    line: Line,
    lines_read: usize,
}

pub fn read_whole(path: &Path, most_bytes: u64) -> Result<Arc<[u8]>> {
    let mut text = Vec::new();
    if open_text(path)?.take(most_bytes + 1).read_to_end(&mut text)? as u64 > most_bytes {
        bail!("a table may have at most {} MB", most_bytes >> 20);
    }
    Ok(text.into())
}

impl Lines {
    /// Stands before the first line.
    pub fn new(text: impl Read + Send + 'static) -> Lines {
        let source = BufReader::with_capacity(1 << 16, Box::new(text) as Box<dyn Read + Send>);
        Lines { source, separator: b' ', line: Line::default(), lines_read: 0 }
    }

    /// Moves to the next line, if there is one. A quoted field may go on over several.
    pub fn next_line(&mut self) -> Result<bool> {
        self.line.text.clear();
        self.line.number = self.lines_read + 1;
        let has_line = self.read_line()?;
        let first_length = self.line.text.len();
        let mut is_open = ends_within_quotes(&self.line.text, false) && !has_ditto(&self.line.text);
        while is_open {
            self.line.text.push(b' ');
            let start = self.line.text.len();
            let has_more = self.read_line()?;
            let (first, next) = (&self.line.text[..first_length], &self.line.text[start..]);
            if !has_more || are_like_rows(first, next, self.separator) {
                bail!("line {}: a quote is opened and not closed in its row", self.line.number);
            }
            is_open = ends_within_quotes(next, true);
        }
        // It is the end-of-file mark of DOS.
        self.line.text.pop_if(|last| *last == 0x1a);
        self.line.split(self.separator);
        Ok(has_line)
    }

    /// Moves to the next line that is no comment, if there is one.
    pub fn next_row(&mut self, vocabulary: Vocabulary) -> Result<bool> {
        while self.next_line()? {
            if !self.line.is_comment(vocabulary) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn lines_read(&self) -> usize {
        self.lines_read
    }

    fn read_line(&mut self) -> Result<bool> {
        let start = self.line.text.len();
        loop {
            let buffer = self.source.fill_buf()?;
            let piece =
                buffer.split(|byte| matches!(byte, b'\r' | b'\n')).next().unwrap_or_default();
            let (length, end) = (piece.len(), buffer.get(piece.len()).copied());
            self.line.text.extend_from_slice(piece);
            self.source.consume(length + usize::from(end.is_some()));
            if self.line.text.len() > LONGEST_LINE {
                bail!("line {} is over {} MB long", self.line.number, LONGEST_LINE >> 20);
            }
            if end == Some(b'\r') {
                self.finish_line_end()?;
            }
            if end.is_some() || length == 0 {
                self.lines_read += 1;
                return Ok(end.is_some() || self.line.text.len() > start);
            }
        }
    }

    /// After a carriage return. Python's `csv` module writes two of them before a line feed on
    /// Windows.
    fn finish_line_end(&mut self) -> Result<()> {
        let length = match self.source.fill_buf()? {
            [b'\n', ..] => 1,
            [b'\r', b'\n', ..] => 2,
            _ => 0,
        };
        self.source.consume(length);
        Ok(())
    }
}

impl std::ops::Deref for Lines {
    type Target = Line;

    fn deref(&self) -> &Line {
        &self.line
    }
}

impl Line {
    pub fn width(&self) -> usize {
        self.fields.len()
    }

    /// Without the blanks and quotes around it.
    pub fn field(&self, index: usize) -> &[u8] {
        let Range { start, end } = self.fields.get(index).cloned().unwrap_or_default();
        match trimmed(&self.text[start as usize..end as usize]) {
            [b'"', inner @ .., b'"'] => trimmed(inner),
            field => field,
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.width()).map(|index| self.field(index))
    }

    /// The fields up to the last that is not empty.
    pub fn texts(&self) -> Vec<String> {
        let count =
            (0..self.width()).rfind(|&at| !self.field(at).is_empty()).map_or(0, |at| at + 1);
        let fields = self.fields().take(count);
        fields.map(|field| String::from_utf8_lossy(field).replace("\"\"", "\"")).collect()
    }

    /// Whether the line has only separators.
    pub fn is_empty(&self) -> bool {
        self.fields().all(<[u8]>::is_empty)
    }

    /// A comment starts with `#`, but so do a spreadsheet's errors and names such as `#1`.
    pub fn is_comment(&self, vocabulary: Vocabulary) -> bool {
        let first = self.field(0);
        let Some(rest) = first.strip_prefix(b"#") else { return false };
        let after_signs = self.text.trim_ascii_start().iter().find(|&&byte| byte != b'#');
        if after_signs.is_none_or(u8::is_ascii_whitespace) {
            return true;
        }
        Class::of(first, vocabulary) != Class::Missing
            && !rest.first().is_some_and(u8::is_ascii_digit)
            && !self.fields().skip(1).any(|field| Class::of(field, vocabulary).is_value())
    }

    /// The same without the `#` of a comment.
    pub fn uncommented(&self, separator: u8) -> Line {
        let signs = self.text.iter().take_while(|byte| matches!(byte, b'#' | b' ')).count();
        let mut line =
            Line { number: self.number, text: self.text[signs..].into(), fields: vec![] };
        line.split(separator);
        line
    }

    pub fn split(&mut self, separator: u8) {
        let (mut quotes, mut start) = (Quotes::default(), 0);
        self.fields.clear();
        for field in self.text.split(|&byte| {
            !quotes.pass(byte) && (byte == separator || (separator == b' ' && byte == b'\t'))
        }) {
            let end = start + field.len() as u32;
            if separator != b' ' || !field.is_empty() {
                self.fields.push(start..end);
            }
            start = end + 1;
        }
    }
}

/// Follows which bytes are within quotes. One in the middle of a field, as in `5" pipe`, opens none.
#[derive(Default)]
struct Quotes {
    is_within: bool,
    is_in_word: bool,
}

impl Quotes {
    #[inline]
    fn pass(&mut self, byte: u8) -> bool {
        if byte == b'"' && (self.is_within || !self.is_in_word) {
            (self.is_within, self.is_in_word) = (!self.is_within, false);
        } else {
            self.is_in_word = !matches!(byte, b';' | b'|' | b'\t' | b',' | b' ');
        }
        self.is_within
    }
}

fn ends_within_quotes(text: &[u8], starts_within: bool) -> bool {
    if !text.contains(&b'"') || !starts_within && text.starts_with(b"#") {
        return starts_within;
    }
    let mut quotes = Quotes { is_within: starts_within, is_in_word: false };
    text.iter().fold(starts_within, |_, &byte| quotes.pass(byte))
}

/// Whether a quote stands alone in a field, where it repeats the cell above.
fn has_ditto(text: &[u8]) -> bool {
    text.split(|byte| SEPARATORS[..4].contains(byte)).any(|field| trimmed(field) == b"\"")
}

/// Whether two lines have a value in the same column, if their quotes count for nothing.
fn are_like_rows(one: &[u8], other: &[u8], separator: u8) -> bool {
    let [one, other] = [one, other].map(|text| {
        let fields = text.split(move |&byte| byte == separator);
        fields.map(|field| Class::of(trimmed(field), Vocabulary::NONE).is_value())
    });
    separator != b' ' && one.zip(other).any(|(a, b)| a && b)
}

/// Without blanks at its ends, including those that do not break.
#[inline]
fn trimmed(field: &[u8]) -> &[u8] {
    const NO_BREAK: &[u8] = "\u{a0}".as_bytes();
    let field = field.trim_ascii();
    let field = field.strip_prefix(NO_BREAK).unwrap_or(field);
    field.strip_suffix(NO_BREAK).unwrap_or(field)
}
