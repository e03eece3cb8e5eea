//! The pattern files of Golly and its kin. The text, not the extension, tells them apart.

mod life;
mod rle;
mod write;

pub use write::SAVER;

use std::io::Read;
use std::path::Path;

use crate::codec::Decoder;
use crate::codec::convert::{self, Source};
use crate::error::{Result, bail};
use crate::grid::Header;
use crate::values::kind::Kind;
use crate::values::text_file::open_text;

/// A few bytes can describe a pattern of any size, and callers allocate by the shape.
const MOST_CELLS: usize = 1 << 28;
const MOST_TEXT_BYTES: u64 = 300 << 20;

/// Neighbouring cells of one state in a row. Runs of state 0 only stretch the pattern.
struct Run {
    x: i64,
    y: i64,
    length: i64,
    state: u8,
}

type Parser = fn(&[u8], &mut dyn FnMut(Run)) -> Result<()>;

pub fn open(path: &Path) -> Result<(Header, Box<dyn Decoder>)> {
    if path.metadata()?.len() > MOST_TEXT_BYTES {
        bail!("a pattern file may have at most {} MB", MOST_TEXT_BYTES >> 20);
    }
    let mut text = Vec::new();
    open_text(path)?.read_to_end(&mut text)?;
    let (format, parse) = recognise(&text);

    let [mut left, mut top, mut right, mut bottom] = [i64::MAX, i64::MAX, i64::MIN, i64::MIN];
    parse(&text, &mut |run| {
        (left, right) = (left.min(run.x), right.max(run.x + run.length));
        (top, bottom) = (top.min(run.y), bottom.max(run.y + 1));
    })?;
    if left >= right {
        bail!("the file holds no pattern");
    }
    let (columns, rows) = ((right - left) as usize, (bottom - top) as usize);
    check_size(columns, rows)?;

    let mut cells = vec![0; columns * rows];
    parse(&text, &mut |run| {
        if run.state != 0 {
            let start = (run.y - top) as usize * columns + (run.x - left) as usize;
            cells[start..][..run.length as usize].fill(run.state);
        }
    })?;
    let header =
        Header { is_pattern: true, ..Header::new(format, &[rows, columns], Some(Kind::U8)) };
    Ok(convert::decoder(header, Cells { cells, used: 0 }, false))
}

fn recognise(text: &[u8]) -> (&'static str, Parser) {
    let starts_with = |start: &[u8]| {
        text.trim_ascii_start().get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start))
    };
    let mut body = lines(text).map(|(_, line)| line).filter(|line| !is_comment(line));
    if starts_with(b"#Life 1.06") {
        ("Life 1.06", life::coordinates)
    } else if starts_with(b"#Life 1.05") {
        ("Life 1.05", life::drawing)
    } else if starts_with(b"!") || body.all(|line| line.iter().all(|byte| b".O* \t".contains(byte)))
    {
        ("plaintext pattern", life::drawing)
    } else {
        ("Golly RLE", rle::parse)
    }
}

fn check_size(columns: usize, rows: usize) -> Result<()> {
    if columns.saturating_mul(rows) > MOST_CELLS {
        bail!("a pattern of {columns} by {rows} cells is beyond the limit of {MOST_CELLS} cells");
    }
    Ok(())
}

/// Trimmed and numbered from 1, however they end.
fn lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let text = text.strip_suffix(b"\x1a").unwrap_or(text);
    let lines = text.split(|&byte| byte == b'\n');
    (1..).zip(lines.flat_map(|line| {
        line.trim_ascii_end().split(|&byte| byte == b'\r').map(<[u8]>::trim_ascii)
    }))
}

fn is_comment(line: &[u8]) -> bool {
    matches!(line, [b'#' | b'!', ..])
}

/// 32 bits keep every sum of coordinates and lengths from overflowing.
fn integer(word: &[u8]) -> Option<i64> {
    str::from_utf8(word).ok()?.trim().parse::<i32>().ok().map(i64::from)
}

struct Cells {
    cells: Vec<u8>,
    used: usize,
}

impl Source for Cells {
    fn append(&mut self, wanted: usize, stored: &mut Vec<u8>) -> Result<()> {
        stored.extend_from_slice(&self.cells[self.used..][..wanted]);
        self.used += wanted;
        Ok(())
    }
}
