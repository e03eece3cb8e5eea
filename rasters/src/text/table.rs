//! Grids without a header: a line of text for each row. A first pass finds the size.

use std::path::Path;

use super::lines::Lines;
use super::numbers;
use crate::error::{Fault, Result, bail, quoted};
use crate::format::Decoder;
use crate::{Band, Header, Kind};

const MOST_HEADINGS: usize = 100;

pub fn open(path: &Path) -> Result<(Header, Box<dyn Decoder>)> {
    let separator = find_separator(path)?;
    let table = survey(Lines::open(path, separator)?)?;
    let mut lines = Lines::open(path, separator)?;
    for _ in 0..table.headings {
        lines.advance()?;
    }
    let format = if separator == b' ' { "text grid" } else { "CSV" };
    let header = Header::new(format, &[table.rows, table.columns], None);
    Ok((header, Box::new(Cells { lines, table })))
}

/// Judges by the first line of numbers. A blank stands for any run of blanks.
fn find_separator(path: &Path) -> Result<u8> {
    let is_separator = |byte: &u8| b",;|\t \"".contains(byte);
    let mut lines = Lines::open(path, b' ')?;
    for _ in 0..MOST_HEADINGS {
        if lines.advance()? && !is_heading(lines.text.split(is_separator)) {
            let mut candidates = [b';', b'|', b'\t', b','].into_iter();
            let found = candidates
                .find(|byte| lines.text.contains(byte) && !has_blanks(&lines.text, *byte));
            return Ok(found.unwrap_or(b' '));
        }
    }
    bail!("this is not a grid: no line of numbers is found near its start")
}

/// Whether blanks still part numbers once `separator` has split the line, as in `1,5 2,5`.
fn has_blanks(line: &[u8], separator: u8) -> bool {
    let mut fields = line.split(|&byte| byte == separator);
    fields.any(|field| field.trim_ascii().iter().any(u8::is_ascii_whitespace))
        && line.split(u8::is_ascii_whitespace).all(|word| value(word).is_some())
}

/// A line that is mostly numbers is a row, so that a slip in it is reported and not skipped.
fn is_heading<'a>(fields: impl Iterator<Item = &'a [u8]>) -> bool {
    let mut fields = fields.filter(|field| !field.is_empty()).peekable();
    if fields.peek().is_some_and(|first| first.starts_with(b"#") && value(first).is_none()) {
        return true;
    }
    let (mut words, mut values) = (0, 0);
    for field in fields {
        let starts_as_number =
            matches!(field, [b'0'..=b'9', ..] | [b'-' | b'+' | b'.', b'0'..=b'9', ..]);
        *if starts_as_number || value(field).is_some() { &mut values } else { &mut words } += 1;
    }
    words > 0 && words >= values
}

/// NaN for the usual ways to write a missing value.
fn value(field: &[u8]) -> Option<f64> {
    let is_missing = || matches!(field, b"" | b"NA" | b"N/A" | b"n/a" | b"#N/A" | b"*");
    numbers::real(field).or_else(|| is_missing().then_some(f64::NAN))
}

#[derive(Default)]
struct Table {
    headings: usize,
    /// 1 if each row starts with its name, as pandas and R write it.
    labels: usize,
    rows: usize,
    columns: usize,
    /// Whether a line of bare separators is a row of missing cells, or only spacing.
    keeps_empty_rows: bool,
}

fn survey(mut lines: Lines) -> Result<Table> {
    let mut table = Table::default();
    let (mut empty_rows, mut first_line, mut is_last_column_empty) = (0, 0, true);
    let (mut lines_read, mut labelled_width) = (0, 0);
    while lines.advance()? {
        lines_read += 1;
        let width = lines.width();
        if lines.is_empty() {
            empty_rows += 1;
            continue;
        }
        if table.rows == 0 {
            if is_heading(lines.fields()) || is_pandas_heading(&lines) {
                // Above the names of the rows, a heading has an empty corner or, from R, none.
                labelled_width = match lines.text[0] {
                    _ if lines.field(0).is_empty() => width,
                    b'"' if lines.separator == b' ' => width + 1,
                    _ => 0,
                };
                (table.headings, empty_rows) = (lines_read, 0);
                continue;
            }
            table.labels = usize::from(labelled_width == width);
            (table.columns, first_line) = (width, lines.number);
        }
        if width != table.columns {
            let (line, columns) = (lines.number, table.columns);
            bail!("line {first_line} has {columns} values, but line {line} has {width}");
        }
        table.rows += 1;
        table.keeps_empty_rows |= lines.fields().take(width - 1).any(<[u8]>::is_empty);
        is_last_column_empty &= lines.field(width - 1).is_empty();
    }
    if table.rows == 0 {
        bail!("this is not a grid: it has no line of numbers");
    }
    // Empty fields are missing cells, unless they only pad the table or end each of its lines.
    if table.keeps_empty_rows {
        table.rows += empty_rows;
    } else if is_last_column_empty {
        table.columns -= 1;
    }
    table.columns -= table.labels;
    if table.columns == 0 {
        bail!("this is not a grid: its rows have names but no values");
    }
    Ok(table)
}

/// An empty corner, then the columns numbered from 0.
fn is_pandas_heading(lines: &Lines) -> bool {
    let mut names = lines.fields().skip(1).enumerate();
    lines.field(0).is_empty()
        && lines.width() > 2
        && names.all(|(index, name)| name == index.to_string().as_bytes())
}

struct Cells {
    lines: Lines,
    table: Table,
}

impl Decoder for Cells {
    fn read(&mut self, position: usize, count: usize, kind: Kind) -> Result<Band> {
        let Cells { lines, table } = self;
        let mut band = Band::zeros(count, kind);
        for i in 0..count {
            let column = (position + i) % table.columns;
            if column == 0 {
                while lines.advance()? && lines.is_empty() && !table.keeps_empty_rows {}
            }
            let field = lines.field(table.labels + column);
            let fault = |cause: String| {
                Fault(format!(
                    "line {}, field {}: {cause}",
                    lines.number,
                    table.labels + column + 1
                ))
            };
            match value(field) {
                None => return Err(fault(format!("{} is not a number", quoted(field)))),
                Some(_) if lines.separator == b',' && may_be_thousands(field) => {
                    let cause = "may have a decimal or a thousands comma; save it with neither";
                    return Err(fault(format!("{} {cause}", quoted(field))));
                }
                Some(real) if real.is_nan() => band.mark_missing(i, kind),
                Some(real) => {
                    numbers::store(field, real, kind, band.value_mut(i, kind)).map_err(fault)?
                }
            }
        }
        Ok(band)
    }
}

fn may_be_thousands(field: &[u8]) -> bool {
    matches!(field, [.., b',', _, _, _]) && !matches!(field, [b'0', ..] | [b'-', b'0', ..])
}
