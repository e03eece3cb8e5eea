//! The columns of a table, by name or number, with every cell checked.

use std::path::{Path, PathBuf};

use camelot_rasters::table::{self, Class, Row, Vocabulary, in_plain_spelling, may_part_thousands};
use carpet_lang::diagnostic::did_you_mean;

use super::times;
use crate::error::{Result, refuse};

const TOTALS: [&str; 8] =
    ["total", "totals", "subtotal", "grand total", "sum", "totale", "summe", "gesamt"];
/// These may name a case too, so their row counts as a summary only if its numbers are one.
const SUMMARIES: [&str; 7] = ["average", "avg", "mean", "all", "media", "mittel", "moyenne"];
/// Loggers and NetCDF write these for a missing value. Among values nowhere near them, that is what
/// they are.
const MARKERS: [f64; 11] = [
    -99.0, -99.9, -999.0, -999.9, -6999.0, -7999.0, -9999.0, -9999.9, -32768.0, -99999.0,
    9.96921e36,
];

pub struct Table {
    path: PathBuf,
    content: table::Table,
    width: usize,
}

impl Table {
    /// For columns of numbers. `wanted` are headings to look for, besides those of times.
    pub fn read(path: &Path, wanted: &[&str]) -> Result<Table> {
        let is_heading = |cell: &str| {
            wanted.iter().any(|name| {
                stem(cell).eq_ignore_ascii_case(name) || cell.eq_ignore_ascii_case(name)
            }) || times::is_heading(cell)
        };
        Table::read_with(path, Vocabulary { is_heading: &is_heading, ..Vocabulary::NONE })
    }

    pub fn read_with(path: &Path, vocabulary: Vocabulary) -> Result<Table> {
        let content = table::read(path, vocabulary)?;
        let width = content.rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        let table = Table { path: path.into(), content, width };
        table.check_rows()?;
        Ok(table)
    }

    fn check_rows(&self) -> Result<()> {
        let table::Table { header, rows, .. } = &self.content;
        let Some(first) = rows.first() else {
            return refuse(format!("{}: the table has no rows", self.path.display()));
        };
        let is_whole_pair = |row: &Row| {
            row.cells.len() == 2
                && row.cells[1].bytes().all(|digit| digit.is_ascii_digit())
                && row.cells[0].parse::<i64>().is_ok()
        };
        if self.content.is_parted_by_commas && header.len() < 2 && rows.iter().all(is_whole_pair) {
            return self.refuse(0, "two columns, or decimal commas? Give each column a heading");
        }
        let lacks_first = |row: &Row| row.cells[0].is_empty();
        if header.is_empty() && lacks_first(first) && !rows[1..].iter().any(lacks_first) {
            let cure = "give its columns headings that are not numbers, or fill its first cell";
            return self.refuse(0, &format!("this row may be a header; {cure}"));
        }
        if let Some(row) = (rows.len().saturating_sub(3)..rows.len()).find(|&it| self.sums_up(it)) {
            return self.refuse(row, "this row sums up the others, so delete it");
        }
        let expected = if header.is_empty() { first.cells.len() } else { header.len() };
        for (index, Row { cells, .. }) in rows.iter().enumerate() {
            // Without separators, nothing shows which cell a short row lacks.
            let is_short =
                cells.len() < expected && (self.content.is_parted_by_blanks || header.is_empty());
            if is_short || cells.len() > expected {
                let other = if header.is_empty() { "the first" } else { "the header" };
                let problem =
                    format!("this row has {} cells, but {other} has {expected}", cells.len());
                return self.refuse(index, &problem);
            }
        }
        Ok(())
    }

    fn sums_up(&self, row: usize) -> bool {
        let is_called = |words: &[&str]| {
            let mut cells = self.content.rows[row].cells.iter();
            cells.any(|cell| words.contains(&cell.to_lowercase().trim_end_matches(':')))
        };
        let is_sum_or_mean = |column: usize| {
            let numbers: Vec<_> = self.words(column).into_iter().map(number).collect();
            let (own, sum) = (numbers[row]?, numbers[..row].iter().copied().sum::<Option<f64>>()?);
            let is_near = |it: f64| (it - own).abs() <= 0.02 * it.abs();
            // A parameter that all cases share is its own mean.
            let is_shared = numbers[..row].iter().all(|it| *it == Some(own));
            Some(!is_shared && (is_near(sum) || is_near(sum / row as f64)))
        };
        is_called(&TOTALS)
            || is_called(&SUMMARIES) && (0..self.width).any(|it| is_sum_or_mean(it) == Some(true))
    }

    /// Empty if the table starts with its rows.
    pub fn header(&self) -> &[String] {
        &self.content.header
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    /// The column of this name, in any letter case if that is unambiguous.
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        match self.find_by(name, |heading| heading == name)? {
            None => self.find_by(name, |heading| heading.eq_ignore_ascii_case(name)),
            exact => Ok(exact),
        }
    }

    /// As [`Self::find`], but the heading may end in a unit.
    pub(super) fn find_with_unit(&self, name: &str) -> Result<Option<usize>> {
        match self.find(name)? {
            None => self.find_by(name, |heading| stem(heading).eq_ignore_ascii_case(name)),
            whole => Ok(whole),
        }
    }

    fn find_by(&self, name: &str, is_it: impl Fn(&str) -> bool) -> Result<Option<usize>> {
        let mut found = (0..self.header().len()).filter(|&column| is_it(&self.header()[column]));
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => refuse(format!(
                "{}: columns {} and {} are both `{name}`; choose one by its number",
                self.path.display(),
                first + 1,
                second + 1
            )),
            (first, _) => Ok(first),
        }
    }

    /// The column that the user chose by name or by number from 1. Without a choice, the one
    /// named after the parameter, or the only one besides `times`. A heading may end in a unit.
    pub fn choose(&self, chosen: Option<&str>, parameter: &str, times: &[usize]) -> Result<usize> {
        let name = chosen.unwrap_or(parameter);
        // pandas and R write the names of the rows under an empty heading.
        let first = usize::from(self.header().first().is_some_and(String::is_empty));
        let others: Vec<_> = (first..self.width).filter(|column| !times.contains(column)).collect();
        let fallback = match (chosen, &others[..]) {
            (Some(number), _) => (0..self.width).find(|column| number.parse() == Ok(column + 1)),
            (None, &[only]) => Some(only),
            (None, _) => None,
        };
        if let Some(column) = self.find_with_unit(name)?.or(fallback) {
            return Ok(column);
        }
        let listed = match self.header() {
            [] => "it has no header, so choose one by number with FILE:COLUMN".into(),
            all => format!("choose one with FILE:COLUMN, by number or from: {}", all.join(", ")),
        };
        let help = did_you_mean(name, self.header()).unwrap_or(listed);
        refuse(format!("{} has no column `{name}`; {help}", self.path.display()))
    }

    /// Refuses an empty row, where only their order tells the rows apart.
    pub fn check_no_row_is_empty(&self) -> Result<()> {
        self.content.first_empty_row.map_or(Ok(()), |line| {
            refuse(format!(
                "{}:{line}: this row has no value, so the later ones would come early. Fill it \
                 in, or delete it",
                self.path.display()
            ))
        })
    }

    /// Every row's number in a column, as `parse` reads it once it has a decimal point.
    pub fn column<T>(
        &self,
        column: usize,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Vec<T>> {
        self.column_with_gaps(column, parse, Err)
    }

    /// A column of observations, with NaN for those that are missing.
    pub(super) fn measurements(&self, column: usize) -> Result<Vec<f64>> {
        let is_marker = self.marker_test(column);
        let parse = |cell: &str| Ok(number(cell).filter(|&it| !is_marker(it)).unwrap_or(f64::NAN));
        self.column_with_gaps(column, parse, |_| Ok(f64::NAN))
    }

    /// `gap` is told why a value is missing.
    fn column_with_gaps<T>(
        &self,
        column: usize,
        parse: impl Fn(&str) -> Result<T, String>,
        gap: impl Fn(String) -> Result<T, String>,
    ) -> Result<Vec<T>> {
        let cells = self.words(column);
        let doubtful = self.doubtful_marks(&cells);
        let read = |cell: &str| {
            let is_doubtful =
                |mark: &&u8| has_only(cell, **mark) && may_part_thousands(cell.as_bytes(), **mark);
            match (Class::of(cell.as_bytes(), Vocabulary::NONE), doubtful.iter().find(is_doubtful))
            {
                (Class::Empty, _) => gap("the value is missing".into()),
                (Class::Missing, _) => gap(format!("the value is missing (`{cell}`)")),
                _ if number(cell).is_none() => Err(format!("`{cell}` is not a number")),
                (_, Some(mark)) => Err(format!(
                    "`{cell}` may have a decimal or a thousands {}; save it with neither",
                    if *mark == b',' { "comma" } else { "point" }
                )),
                _ => parse(&in_plain_spelling(cell)),
            }
        };
        let values = cells
            .iter()
            .enumerate()
            .map(|(row, cell)| read(cell).or_else(|cause| self.refuse_cell(row, column, &cause)));
        values.collect()
    }

    /// Which of the point and the comma may part thousands in this column.
    fn doubtful_marks(&self, column: &[&str]) -> Vec<u8> {
        let is_decimal = |cell: &str, mark: u8| {
            has_only(cell, mark)
                && !may_part_thousands(cell.as_bytes(), mark)
                && number(cell).is_some()
        };
        let is_doubtful = |&[mark, other]: &[u8; 2]| {
            let mut all_cells = self.content.rows.iter().flat_map(|row| &row.cells);
            // Beside 950, a comma in 1,200 is more likely to part thousands.
            let is_hundreds = |cell: &&str| cell.len() == 3 && cell.parse::<u16>().is_ok();
            let is_suspect = mark == b','
                && (self.content.is_parted_by_commas || column.iter().any(is_hundreds));
            column.iter().any(|cell| has_only(cell, mark))
                && (column.iter().any(|cell| has_only(cell, other))
                    || !column.iter().any(|cell| is_decimal(cell, mark))
                        && (is_suspect || all_cells.any(|cell| is_decimal(cell, other))))
        };
        [*b",.", *b".,"].into_iter().filter(is_doubtful).map(|marks| marks[0]).collect()
    }

    /// Refuses a number in a column of measurements that stands for a missing one.
    pub(super) fn check_for_markers(&self, column: usize) -> Result<()> {
        let (cells, is_marker) = (self.words(column), self.marker_test(column));
        match cells.iter().position(|cell| number(cell).is_some_and(&is_marker)) {
            Some(row) => {
                self.refuse_cell(row, column, &format!("the value is missing (`{}`)", cells[row]))
            }
            None => Ok(()),
        }
    }

    fn marker_test(&self, column: usize) -> impl Fn(f64) -> bool + use<> {
        let measured =
            self.words(column).into_iter().filter_map(number).filter(|it| !MARKERS.contains(it));
        let lowest = measured.reduce(f64::min).unwrap_or(f64::MIN);
        move |it: f64| MARKERS.contains(&it) && lowest > -(it.abs() / 2.0).min(100.0)
    }

    /// Every row's cell in a column, as it stands.
    pub fn words(&self, column: usize) -> Vec<&str> {
        let rows = self.content.rows.iter();
        rows.map(|row| row.cells.get(column).map_or("", String::as_str)).collect()
    }

    pub fn refuse_cell<T>(&self, row: usize, column: usize, cause: &str) -> Result<T> {
        let heading = self.header().get(column).filter(|heading| !heading.is_empty());
        let name = heading.map_or((column + 1).to_string(), |heading| format!("`{heading}`"));
        self.refuse(row, &format!("column {name}: {cause}"))
    }

    pub(super) fn refuse<T>(&self, row: usize, cause: &str) -> Result<T> {
        refuse(format!("{}:{}: {cause}", self.path.display(), self.content.rows[row].line))
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }
}

pub(super) fn number(cell: &str) -> Option<f64> {
    in_plain_spelling(cell).parse().ok()
}

/// A number with both a point and a comma shows by itself which is the decimal mark.
fn has_only(cell: &str, mark: u8) -> bool {
    cell.bytes().filter(|byte| b".,".contains(byte)).eq([mark])
}

/// A heading without its unit in brackets.
pub(super) fn stem(heading: &str) -> &str {
    heading.split(['(', '[', '\u{ff08}']).next().unwrap_or_default().trim()
}
