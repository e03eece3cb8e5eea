//! Tables as spreadsheets, loggers and people write them. Series, members, parameter tables and
//! grids all find their separator, their header and their rows here.
//!
//! No line that may be a row is passed over. A doubtful line counts as a row, so that reading its
//! cells refuses it and names its place.

mod cell;
mod dates;
mod grid;
mod layout;
mod lines;

use std::io::Read;
use std::path::Path;

pub use self::cell::{Class, Vocabulary, may_part_thousands};
pub use self::dates::{
    Reading, check_zone, has_zone, number_of_name, read_date, read_offset, read_times, show_date,
};
pub(crate) use self::grid::open as open_grid;
use self::layout::Layout;
use crate::codec::has_extension;
use crate::error::{Error, Result, bail};
pub use crate::values::numbers::in_plain_spelling;
use crate::values::text_file::open_text;

const MOST_BYTES: u64 = 64 << 20;

/// A table that is held whole, with its cells as they are written.
pub struct Table {
    /// Empty if the table starts with its rows.
    pub header: Vec<String>,
    pub rows: Vec<Row>,
    /// The first empty line before the last row that may stand for a row without values.
    pub first_empty_row: Option<usize>,
    pub is_parted_by_blanks: bool,
    pub is_parted_by_commas: bool,
}

pub struct Row {
    /// From 1.
    pub line: usize,
    /// Without the empty ones at its end.
    pub cells: Vec<String>,
}

pub fn read(path: &Path, vocabulary: Vocabulary) -> Result<Table, Error> {
    read_whole(path, vocabulary).map_err(|fault| fault.in_file(path))
}

/// The first few thousand letters of a file that is named like a table. Any other has none.
pub fn beginning(path: &Path) -> String {
    let mut bytes = Vec::new();
    if path.is_file() && ["csv", "tsv", "txt", "dat"].iter().any(|it| has_extension(path, it)) {
        let _ = open_text(path).and_then(|text| text.take(4096).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).into()
}

fn read_whole(path: &Path, vocabulary: Vocabulary) -> Result<Table> {
    // A table may come through a pipe, which can be read only once.
    let text = lines::read_whole(path, MOST_BYTES)?;
    let open = || lines::Lines::new(std::io::Cursor::new(text.clone()));
    let Some(layout) = Layout::find(open(), vocabulary)? else {
        bail!("the table has no numbers");
    };
    let mut lines = layout.skip_to_rows(open())?;
    let (mut rows, mut empty_row, mut first_empty_row) = (Vec::new(), None, None);
    let (mut rows_above_footer, mut is_under_gap) = (None, false);
    while lines.next_row(vocabulary)? {
        if lines.is_empty() {
            if lines.width() > 1 || layout.width == 1 {
                empty_row.get_or_insert(lines.number);
            }
            is_under_gap = true;
            continue;
        }
        let is_remark = |field| matches!(Class::of(field, vocabulary), Class::Word | Class::Empty);
        if !lines.fields().all(is_remark) || lines.texts().len() >= layout.width {
            rows_above_footer = None;
        } else if is_under_gap {
            rows_above_footer.get_or_insert((rows.len(), first_empty_row));
        }
        is_under_gap = false;
        if !rows.is_empty() || !layout.follows_title {
            first_empty_row = first_empty_row.or(empty_row);
        }
        empty_row = None;
        rows.push(Row { line: lines.number, cells: lines.texts() });
    }
    if let Some((count, empty_row)) = rows_above_footer {
        rows.truncate(count);
        first_empty_row = empty_row;
    }
    Ok(Table {
        header: layout.header,
        rows,
        first_empty_row,
        is_parted_by_blanks: layout.separator == b' ',
        is_parted_by_commas: layout.separator == b',',
    })
}
