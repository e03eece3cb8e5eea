//! TIFF's LZW. Copying each string from its last place in the output keeps up with GDAL on floats,
//! which the `weezl` crate does not.

use std::io::{self, Read};
use std::ops::Range;

const CLEAR: usize = 256;
const END: usize = 257;
const FIRST_STRING: usize = 258;
/// Some writers go on a little after the table of 4096 strings is full.
const MOST_CODES: usize = 5120;
/// Strings up to this long are copied in one move, whose surplus the next overwrites.
const SHORT: usize = 16;

pub struct Lzw<R> {
    packed: R,
    input: Vec<u8>,
    /// How many bits of `input` are used up.
    bit: usize,
    /// Every single byte, then the strings since the table was last cleared.
    output: Vec<u8>,
    unread: Range<usize>,
    has_ended: bool,
}

impl<R: Read> Read for Lzw<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() && !self.has_ended {
            self.decode_until_clear()?;
        }
        let length = (&self.output[self.unread.clone()]).read(buffer)?;
        self.unread.start += length;
        Ok(length)
    }
}

impl<R: Read> Lzw<R> {
    pub fn new(packed: R) -> Self {
        let output = (0..FIRST_STRING).map(|code| code as u8).collect();
        Lzw { packed, input: Vec::new(), bit: 0, output, unread: 0..0, has_ended: false }
    }

    fn decode_until_clear(&mut self) -> io::Result<()> {
        let Lzw { packed, input, output, .. } = self;
        input.drain(..self.bit / 8);
        packed.take((2 * MOST_CODES - input.len()) as u64).read_to_end(input)?;
        let (mut bit, bits) = (self.bit % 8, 8 * input.len());

        // A code's string reaches from its own start to the next code's. One of the table takes
        // in a byte more, so it is a string that was output and the first byte of the next.
        let mut starts = Vec::with_capacity(FIRST_STRING + 4096);
        starts.extend(0..FIRST_STRING as u32);
        let mut end = FIRST_STRING;
        while starts.len() < MOST_CODES {
            let width = (starts.len().ilog2() as usize + 1).min(12);
            let window = match input[bit / 8..] {
                [a, b, c, d, ..] => [a, b, c, d],
                ref last => std::array::from_fn(|i| last.get(i).copied().unwrap_or(0)),
            };
            let code = (u32::from_be_bytes(window) << (bit % 8) >> (32 - width)) as usize;
            bit += width;
            if bit > bits || code == CLEAR || code == END {
                (self.bit, self.unread) = (bit, FIRST_STRING..end);
                self.has_ended = bit > bits || code == END;
                return Ok(());
            }
            starts.push(end as u32);
            let Some(&[start, next]) = starts.get(code..code + 2) else { break };
            let (start, length) =
                (start as usize, (next - start) as usize + usize::from(code > END));
            if output.len() < end + length + SHORT {
                output.resize(2 * (end + length + SHORT), 0);
            }
            if length <= SHORT {
                output.copy_within(start..start + SHORT, end);
            } else {
                output.copy_within(start..start + length, end);
            }
            if start + length > end {
                output[end + length - 1] = output[start];
            }
            end += length;
        }
        self.has_ended = true;
        Err(io::Error::other("its LZW codes are damaged"))
    }
}
