//! Splits a text into numbered lines, and those into fields.

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

use super::{Text, open_text};
use crate::error::{Result, bail};

const LONGEST_LINE: usize = 16 << 20;

pub struct Lines {
    source: BufReader<Text>,
    /// A blank stands for any run of blanks.
    pub separator: u8,
    /// Of the current line, from 1.
    pub number: usize,
    pub text: Vec<u8>,
    fields: Vec<Range<u32>>,
    follows_return: bool,
}

impl Lines {
    /// Stands before the first line.
    pub fn open(path: &Path, separator: u8) -> Result<Lines> {
        let source = BufReader::with_capacity(1 << 16, open_text(path)?);
        Ok(Lines {
            source,
            separator,
            number: 0,
            text: vec![],
            fields: vec![],
            follows_return: false,
        })
    }

    /// Moves to the next line that is not blank, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        self.fields.clear();
        while self.read_line()? {
            self.split();
            if self.width() > 1 || !matches!(self.field(0), b"" | b"\x1a") {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn width(&self) -> usize {
        self.fields.len()
    }

    /// Without the blanks and quotes around it.
    pub fn field(&self, index: usize) -> &[u8] {
        let Range { start, end } = self.fields.get(index).cloned().unwrap_or_default();
        match self.text[start as usize..end as usize].trim_ascii() {
            [b'"', inner @ .., b'"'] => inner.trim_ascii(),
            field => field,
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.width()).map(|index| self.field(index))
    }

    /// Whether the line has only separators.
    pub fn is_empty(&self) -> bool {
        self.fields().all(<[u8]>::is_empty)
    }

    fn read_line(&mut self) -> Result<bool> {
        if self.follows_return && self.source.fill_buf()?.first() == Some(&b'\n') {
            self.source.consume(1);
        }
        self.text.clear();
        self.number += 1;
        loop {
            let buffer = self.source.fill_buf()?;
            let piece =
                buffer.split(|byte| matches!(byte, b'\r' | b'\n')).next().unwrap_or_default();
            let (length, end) = (piece.len(), buffer.get(piece.len()).copied());
            self.text.extend_from_slice(piece);
            self.source.consume(length + usize::from(end.is_some()));
            if self.text.len() > LONGEST_LINE {
                bail!("line {} is over {} MB long", self.number, LONGEST_LINE >> 20);
            }
            if end.is_some() || length == 0 {
                self.follows_return = end == Some(b'\r');
                return Ok(end.is_some() || !self.text.is_empty());
            }
        }
    }

    fn split(&mut self) {
        let (separator, mut is_quoted, mut start) = (self.separator, false, 0);
        self.fields.clear();
        for field in self.text.split(|&byte| {
            is_quoted ^= byte == b'"';
            !is_quoted && (byte == separator || (separator == b' ' && byte == b'\t'))
        }) {
            let end = start + field.len() as u32;
            if separator != b' ' || !field.is_empty() {
                self.fields.push(start..end);
            }
            start = end + 1;
        }
    }
}
