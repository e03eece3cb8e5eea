//! Grids without a header of keys: a line of text for each row. A first pass finds the size.

use std::path::Path;

use super::cell::{Vocabulary, may_have_thousands_comma};
use super::layout::Layout;
use super::lines::{Line, Lines};
use crate::error::{Fault, Result, bail, quoted};
use crate::format::Decoder;
use crate::rounding::Rounding;
use crate::text::{numbers, open_text};
use crate::{Band, Header, Kind};

const COORDINATES: [[&str; 2]; 6] = [
    ["x", "y"],
    ["lon", "lat"],
    ["lat", "lon"],
    ["longitude", "latitude"],
    ["latitude", "longitude"],
    ["easting", "northing"],
];

pub fn open(path: &Path) -> Result<(Header, Box<dyn Decoder>)> {
    let lines = || open_text(path).map(Lines::new);
    let Some(layout) = Layout::find(lines()?, Vocabulary::NONE)? else {
        bail!("this is not a grid: no line of numbers is found near its start");
    };
    if let [x, y, _] = &layout.header[..]
        && COORDINATES
            .iter()
            .any(|it| x.eq_ignore_ascii_case(it[0]) && y.eq_ignore_ascii_case(it[1]))
    {
        bail!(
            "this is a list of points, not a grid; convert it with `gdal_translate` or `gdal_grid`"
        );
    }
    let shape = survey(layout.skip_to_rows(lines()?)?, &layout)?;
    let format = if layout.separator == b' ' { "text grid" } else { "CSV" };
    let header = Header::new(format, &[shape.rows, shape.columns], None);
    Ok((header, Box::new(Cells { lines: layout.skip_to_rows(lines()?)?, shape })))
}

/// NaN for the usual ways to write a missing value.
fn value(field: &[u8]) -> Option<f64> {
    let is_missing = || matches!(field, b"" | b"NA" | b"N/A" | b"n/a" | b"#N/A" | b"*");
    numbers::real(field).or_else(|| is_missing().then_some(f64::NAN))
}

#[derive(Default)]
struct Shape {
    /// 1 if each row starts with its name, as pandas and R write it.
    labels: usize,
    rows: usize,
    columns: usize,
    /// Whether a line of bare separators is a row of missing cells, or only spacing.
    keeps_empty_rows: bool,
}

fn survey(mut lines: Lines, layout: &Layout) -> Result<Shape> {
    let (mut shape, mut first_line) = (Shape::default(), 0);
    let (mut empty_rows, mut last_empty, mut doubtful, mut under_title) = (0, None, None, None);
    let (mut is_last_column_empty, mut may_have_numbered_columns) = (true, false);
    while lines.next_row(Vocabulary::NONE)? {
        let width = lines.width();
        if lines.is_empty() {
            if width > 1 || layout.width == 1 {
                empty_rows += 1;
                last_empty.get_or_insert(lines.number);
            }
            continue;
        }
        if shape.rows == 0 {
            (shape.columns, first_line) = (width, lines.number);
            may_have_numbered_columns = layout.header.is_empty() && counts_up(&lines);
            if layout.follows_title {
                under_title = last_empty.take();
            }
        } else if may_have_numbered_columns {
            may_have_numbered_columns = lines.fields().all(|it| {
                !it.last().is_some_and(u8::is_ascii_digit)
                    || it.iter().any(|byte| b".,e".contains(byte))
            });
        }
        if width != shape.columns {
            let (line, columns) = (lines.number, shape.columns);
            bail!("line {first_line} has {columns} values, but line {line} has {width}");
        }
        doubtful = doubtful.or(last_empty);
        shape.rows += 1;
        shape.keeps_empty_rows |= lines.fields().take(width - 1).any(<[u8]>::is_empty);
        is_last_column_empty &= lines.field(width - 1).is_empty();
    }
    if shape.rows == 0 {
        bail!("this is not a grid: it has no line of numbers");
    }
    if may_have_numbered_columns && shape.rows > 1 {
        bail!(
            "line {first_line} may number the columns, as pandas does; delete it, or if it is a \
             row write its first value as 0.0"
        );
    }
    // A table with empty cells has empty rows too. In any other they are as likely to be spacing.
    if let Some(line) = if shape.keeps_empty_rows { under_title } else { doubtful } {
        bail!(
            "line {line} is empty; delete it, or if it is a row of missing cells write `nan` in each"
        );
    }
    if shape.keeps_empty_rows {
        shape.rows += empty_rows;
    } else if is_last_column_empty {
        shape.columns -= 1;
    }
    // Above the names of the rows, a header has an empty corner or, from R, none.
    let has_corner = layout.header.first().is_some_and(String::is_empty);
    shape.labels = usize::from(
        has_corner || layout.has_quoted_header && layout.header.len() + 1 == shape.columns,
    );
    shape.columns -= shape.labels;
    if shape.columns == 0 {
        bail!("this is not a grid: its rows have names but no values");
    }
    Ok(shape)
}

/// Whether the line is 0, 1, 2, 3 and so on.
fn counts_up(line: &Line) -> bool {
    line.width() >= 4 && line.fields().enumerate().all(|(at, it)| it == at.to_string().as_bytes())
}

struct Cells {
    lines: Lines,
    shape: Shape,
}

impl Decoder for Cells {
    fn read(
        &mut self,
        position: usize,
        count: usize,
        kind: Kind,
        mut rounding: Option<&mut Rounding>,
    ) -> Result<Band> {
        let Cells { lines, shape } = self;
        let mut band = Band::zeros(count, kind);
        for i in 0..count {
            let column = (position + i) % shape.columns;
            if column == 0 {
                let is_spacing =
                    |line: &Line| line.is_empty() && (line.width() <= 1 || !shape.keeps_empty_rows);
                while lines.next_row(Vocabulary::NONE)? && is_spacing(lines) {}
            }
            let (line, index) = (lines.number, shape.labels + column);
            let field = lines.field(index);
            let fault = |cause: String| Fault(format!("line {line}, field {}: {cause}", index + 1));
            let Some(real) = value(field) else {
                return Err(fault(format!("{} is not a number", quoted(field))));
            };
            if lines.separator == b',' && may_have_thousands_comma(field) {
                let cause = "may have a decimal or a thousands comma; save it with neither";
                return Err(fault(format!("{} {cause}", quoted(field))));
            }
            if let Some(rounding) = &mut rounding {
                rounding.see(real);
            }
            if real.is_nan() {
                band.mark_missing(i, kind);
            } else {
                numbers::store(field, real, kind, band.value_mut(i, kind)).map_err(fault)?;
            }
        }
        Ok(band)
    }
}
