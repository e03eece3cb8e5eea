//! Saves the whole grid as RLE, so that it loads back in the same place.

use std::io::{self, Write};

use super::check_size;
use super::rle::LETTERS;
use crate::codec::{Encoder, Saver, check_flat, check_scalar};
use crate::error::{Result, bail, place};
use crate::grid::{Layout, Summary};
use crate::output::Output;
use crate::values::Band;
use crate::values::kind::Kind;

pub const SAVER: Saver = Saver::new(check, create);

const LINE_WIDTH: usize = 70;

fn check(layout: &Layout) -> Result<()> {
    check_scalar(layout, "an RLE pattern")?;
    check_flat(layout, "an RLE pattern")?;
    let [columns, rows, _] = layout.xyz();
    check_size(columns, rows)
}

fn create(layout: &Layout, summary: &Summary, output: &mut Output) -> Result<Box<dyn Encoder>> {
    let [columns, rows, _] = layout.xyz();
    writeln!(output.file, "x = {columns}, y = {rows}")?;
    let has_two_states = summary.max <= 1.0;
    let (kind, shape) = (layout.kind, [rows, columns]);
    Ok(Box::new(Runs {
        kind,
        shape,
        has_two_states,
        state: 0,
        length: 0,
        rows_ended: 0,
        line_width: 0,
    }))
}

struct Runs {
    kind: Kind,
    shape: [usize; 2],
    has_two_states: bool,
    /// With `length`, the run that is not yet written.
    state: u8,
    length: usize,
    /// The ends of rows that are not yet written.
    rows_ended: usize,
    line_width: usize,
}

impl Encoder for Runs {
    fn write(&mut self, position: usize, band: &Band, output: &mut Output) -> Result<()> {
        for (position, number) in (position..).zip(band.numbers(self.kind)) {
            let mut state = [0];
            if let Some(number) = number.filter(|&it| Kind::U8.store(it, &mut state).is_none()) {
                let (place, cause) = (place(&self.shape, position), Kind::U8.refusal(number));
                bail!("{place}: {cause}, as the states of a pattern are");
            }
            if state[0] != self.state {
                self.end_run(output)?;
            }
            (self.state, self.length) = (state[0], self.length + 1);
            if (position + 1).is_multiple_of(self.shape[1]) {
                if self.state != 0 {
                    self.end_run(output)?;
                }
                (self.length, self.rows_ended) = (0, self.rows_ended + 1);
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, output: &mut Output) -> Result<()> {
        self.item(1, b"!", output)?;
        Ok(writeln!(output.file)?)
    }
}

impl Runs {
    fn end_run(&mut self, output: &mut Output) -> io::Result<()> {
        if self.length == 0 {
            return Ok(());
        }
        let rows_ended = std::mem::take(&mut self.rows_ended);
        if rows_ended > 0 {
            self.item(rows_ended, b"$", output)?;
        }
        let symbol: &[u8] = match (self.state, self.has_two_states) {
            (0, true) => b"b",
            (1, true) => b"o",
            (0, false) => b".",
            (state @ ..=LETTERS, _) => &[b'A' + (state - 1)],
            (state, _) => &[b'o' + (state - 1) / LETTERS, b'A' + (state - 1) % LETTERS],
        };
        let length = std::mem::take(&mut self.length);
        self.item(length, symbol, output)
    }

    fn item(&mut self, count: usize, symbol: &[u8], output: &mut Output) -> io::Result<()> {
        let mut digits = itoa::Buffer::new();
        let count = if count > 1 { digits.format(count) } else { "" };
        if self.line_width + count.len() + symbol.len() > LINE_WIDTH {
            writeln!(output.file)?;
            self.line_width = 0;
        }
        self.line_width += count.len() + symbol.len();
        output.file.write_all(count.as_bytes())?;
        output.file.write_all(symbol)
    }
}
