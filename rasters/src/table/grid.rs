//! Grids without a header of keys: a line of text for each row. A first pass finds the size.

use std::path::Path;

use super::cell::{Vocabulary, may_part_thousands};
use super::layout::Layout;
use super::lines::{Line, Lines};
use crate::codec::Decoder;
use crate::error::{Fault, Result, bail, quoted};
use crate::grid::Header;
use crate::values::kind::Kind;
use crate::values::rounding::Rounding;
use crate::values::text_file::open_text;
use crate::values::{Band, numbers};

const COORDINATES: [[&str; 2]; 6] = [
    ["x", "y"],
    ["lon", "lat"],
    ["lat", "lon"],
    ["longitude", "latitude"],
    ["latitude", "longitude"],
    ["easting", "northing"],
];

/// Headings of a first column that names the rows.
const ROW_LABELS: [&str; 4] = ["", "row", "id", "index"];
/// A grid of three columns is suspected to be a list of points only if it has so many rows.
const FEWEST_POINTS: usize = 16;

pub fn open(path: &Path) -> Result<(Header, Box<dyn Decoder>)> {
    let lines = || open_text(path).map(Lines::new);
    let Some(layout) = Layout::find(lines()?, Vocabulary::NONE)? else {
        bail!("this is not a grid: no line of numbers is found near its start");
    };
    let shape = survey(layout.skip_to_rows(lines()?)?, &layout)?;
    let are_coordinates = |x: &str, y: &str| {
        COORDINATES.iter().any(|it| x.eq_ignore_ascii_case(it[0]) && y.eq_ignore_ascii_case(it[1]))
    };
    let start = Start::of(layout.skip_to_rows(lines()?)?)?;
    if matches!(&layout.header[..], [x, y, _] if are_coordinates(x, y))
        || shape.columns == 3 && shape.rows >= FEWEST_POINTS && start.is_like_points()
    {
        bail!(
            "this is a list of points, not a grid; convert it with `gdal_translate` or `gdal_grid`"
        );
    }
    if layout.header.is_empty() {
        start.check_first_is_a_row()?;
    }
    let format = if layout.separator == b' ' { "text grid" } else { "CSV" };
    let header = Header::new(format, &[shape.rows, shape.columns], None);
    Ok((header, Box::new(Cells { lines: layout.skip_to_rows(lines()?)?, shape })))
}

/// NaN for the usual ways to write a missing value.
fn value(field: &[u8]) -> Option<f64> {
    let is_missing = || {
        matches!(field, b"" | b"NA" | b"N/A" | b"n/a" | b"#N/A" | b"*")
            || field.eq_ignore_ascii_case(b"nodata")
    };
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
    let mut is_last_column_empty = true;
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
            if layout.follows_title {
                under_title = last_empty.take();
            }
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
    shape.labels = usize::from(
        layout.header.first().is_some_and(|it| ROW_LABELS.contains(&&*it.to_lowercase())),
    );
    shape.columns -= shape.labels;
    if shape.columns == 0 {
        bail!("this is not a grid: its rows have names but no values");
    }
    Ok(shape)
}

/// The first rows of a grid, which show whether it has coordinates among its values.
struct Start(Vec<Line>);

impl Start {
    fn of(mut lines: Lines) -> Result<Start> {
        let mut rows = Vec::new();
        while rows.len() < 4 && lines.next_row(Vocabulary::NONE)? {
            if !lines.is_empty() {
                rows.push(Line::clone(&lines));
            }
        }
        Ok(Start(rows))
    }

    fn step_down(&self, column: usize, first_row: usize) -> Option<f64> {
        even_step(self.0[first_row..].iter().map(|row| row.field(column)))
    }

    /// Whether one of the first two columns stays while the other moves on evenly.
    fn is_like_points(&self) -> bool {
        let steps = self.step_down(0, 0).zip(self.step_down(1, 0));
        // A grid of products such as x times y starts with a column of zeros.
        steps.is_some_and(|(x, y)| (x == 0.0) != (y == 0.0)) && self.0[0].field(0) != b"0"
    }

    /// Refuses a first line that moves on evenly, as labels do, where the next does not.
    fn check_first_is_a_row(&self) -> Result<()> {
        let [first, second, ..] = &self.0[..] else { return Ok(()) };
        let (line, step) = (first.number, even_step(first.fields().skip(1)));
        if first.width() < 4 || step.is_none_or(|it| it == 0.0) {
            return Ok(());
        }
        let is_alike = step == even_step(second.fields().skip(1));
        let has_decimals = second.fields().all(|it| it.iter().any(|byte| b".,e".contains(byte)));
        let counts_up = first.fields().enumerate().all(|(at, it)| it == at.to_string().as_bytes());
        if counts_up && (has_decimals || !is_alike) {
            bail!(
                "line {line} may number the columns, as pandas does; delete it, or if it is a \
                 row write its first value as 0.0"
            );
        }
        if first.field(0).is_empty()
            && !is_alike
            && self.step_down(0, 1).is_some_and(|it| it != 0.0)
        {
            bail!(
                "line {line} and the first column may be coordinates; delete them, or if they \
                 are cells write `nan` in the empty corner"
            );
        }
        Ok(())
    }
}

/// The difference from each number to the next, if it is always the same.
fn even_step<'a>(fields: impl Iterator<Item = &'a [u8]>) -> Option<f64> {
    let values: Vec<f64> = fields.map(numbers::real).collect::<Option<_>>()?;
    let step = values.get(1)? - values[0];
    let is_even = |pair: &[f64]| (pair[1] - pair[0] - step).abs() <= 0.01 * step.abs();
    values.windows(2).all(is_even).then_some(step)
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
            if lines.separator == b',' && may_part_thousands(field, b',') {
                let cause = "may have a decimal or a thousands comma; save it with neither";
                return Err(fault(format!("{} {cause}", quoted(field))));
            }
            if let Some(rounding) = &mut rounding {
                rounding.observe(real);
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
