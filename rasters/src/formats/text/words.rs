//! Splits a text into words and counts its lines, in a fixed amount of memory.

use std::io::Read;
use std::ops::Range;

use crate::error::{Result, bail, quoted};
use crate::values::text_file::Text;

/// Ample for the largest float64 written without an exponent.
const LONGEST_WORD: usize = 1000;
const CHUNK_BYTES: u64 = 1 << 16;

pub struct Words {
    text: Text,
    buffer: Vec<u8>,
    word: Range<usize>,
    line: usize,
}

impl Words {
    /// Stands at the first word.
    pub fn new(text: Text) -> Result<Words> {
        let mut words = Words { text, buffer: Vec::new(), word: 0..0, line: 1 };
        words.advance()?;
        Ok(words)
    }

    /// Empty at the end of the text.
    #[inline]
    pub fn current(&self) -> &[u8] {
        &self.buffer[self.word.clone()]
    }

    /// The line of the current word, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The current word, made fit for a message.
    pub fn quoted(&self) -> String {
        quoted(self.current())
    }

    #[inline]
    pub fn advance(&mut self) -> Result<()> {
        let mut start = self.word.end;
        let mut previous = 0;
        loop {
            while let Some(&byte) = self.buffer.get(start).filter(|&&byte| is_blank(byte)) {
                self.line += usize::from(byte == b'\r' || (byte == b'\n' && previous != b'\r'));
                previous = byte;
                start += 1;
            }
            let rest = &self.buffer[start..];
            let blank = rest.iter().position(|&byte| is_blank(byte));
            let length = blank.unwrap_or(rest.len());
            if length > LONGEST_WORD {
                bail!(
                    "line {}: over {LONGEST_WORD} bytes without a blank; this is not an \
                     ASCII grid, whose values are separated by blanks",
                    self.line
                );
            }
            if blank.is_none() {
                self.buffer.drain(..start);
                start = 0;
                if (&mut self.text).take(CHUNK_BYTES).read_to_end(&mut self.buffer)? > 0 {
                    continue;
                }
            }
            self.word = start..start + length;
            return Ok(());
        }
    }
}

/// 0x1a is the end-of-file mark of DOS.
#[inline]
fn is_blank(byte: u8) -> bool {
    byte <= b' ' && matches!(byte, b' ' | b'\t'..=b'\r' | 0x1a)
}
