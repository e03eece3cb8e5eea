//! The columns of a table, by name or number, with every cell checked.

use std::path::{Path, PathBuf};

use camelot_rasters::table::{
    self, Class, Row, Vocabulary, in_plain_spelling, may_have_thousands_comma,
};
use carpet_lang::diagnostic::did_you_mean;

use super::times;
use crate::error::{Result, refuse};

const TOTALS: [&str; 9] =
    ["total", "totals", "subtotal", "grand total", "sum", "average", "totale", "summe", "gesamt"];
/// Loggers write these for a missing value. Among values nowhere near them, that is what they are.
const MARKERS: [f64; 4] = [-999.0, -999.9, -9999.0, -99999.0];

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
        let expected = if header.is_empty() { first.cells.len() } else { header.len() };
        for (index, Row { cells, .. }) in rows.iter().enumerate() {
            if cells.iter().any(|cell| TOTALS.contains(&cell.to_lowercase().trim_end_matches(':')))
                && index + 3 >= rows.len()
            {
                return self.refuse(index, "this row sums up the others, so delete it");
            }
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
        let others: Vec<_> = (0..self.width).filter(|column| !times.contains(column)).collect();
        let fallback = match (chosen, &others[..]) {
            (Some(number), _) => (0..self.width).find(|column| number.parse() == Ok(column + 1)),
            (None, &[only]) => Some(only),
            (None, _) => None,
        };
        let named = match self.find(name)? {
            None => self.find_by(name, |heading| stem(heading).eq_ignore_ascii_case(name))?,
            whole => whole,
        };
        if let Some(column) = named.or(fallback) {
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
        let cells = self.words(column);
        // A number with both marks shows by itself which is the decimal one.
        let has_only =
            |cell: &str, [mark, other]: [char; 2]| cell.contains(mark) && !cell.contains(other);
        let has_points = cells.iter().any(|cell| has_only(cell, ['.', ',']));
        let commas = || cells.iter().filter(|cell| has_only(cell, [',', '.']));
        let may_part_thousands = self.content.is_parted_by_commas
            && commas().all(|cell| may_have_thousands_comma(cell.as_bytes()));
        let numbers = cells.iter().filter_map(|cell| in_plain_spelling(cell).parse::<f64>().ok());
        let has_markers =
            numbers.filter(|it| !MARKERS.contains(it)).reduce(f64::min) > Some(-100.0);
        let read = |cell: &str| {
            let number = in_plain_spelling(cell);
            match Class::of(cell.as_bytes(), Vocabulary::NONE) {
                Class::Empty => Err("the value is missing".into()),
                Class::Missing => Err(format!("the value is missing (`{cell}`)")),
                _ if has_markers && number.parse().is_ok_and(|it| MARKERS.contains(&it)) => {
                    Err(format!("the value is missing (`{cell}`)"))
                }
                _ if has_only(cell, [',', '.']) && (may_part_thousands || has_points) => {
                    Err(format!(
                        "`{cell}` may have a decimal or a thousands comma; save it with neither"
                    ))
                }
                _ if number.parse::<f64>().is_err() => Err(format!("`{cell}` is not a number")),
                _ => parse(&number),
            }
        };
        let values = cells
            .iter()
            .enumerate()
            .map(|(row, cell)| read(cell).or_else(|cause| self.refuse_cell(row, column, &cause)));
        values.collect()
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

/// A heading without its unit in brackets.
pub(super) fn stem(heading: &str) -> &str {
    heading.split(['(', '[', '\u{ff08}']).next().unwrap_or_default().trim()
}
