//! Reads columns of numbers from a table, as spreadsheets and loggers save them.

use std::path::{Path, PathBuf};

use carpet_lang::diagnostic::did_you_mean;

use super::read_text;
use crate::error::{Result, refuse};

pub struct Table {
    path: PathBuf,
    /// Empty if the table starts with its numbers.
    header: Vec<String>,
    /// Each with its line in the file.
    rows: Vec<(usize, Vec<String>)>,
    has_decimal_commas: bool,
}

impl Table {
    pub fn read(path: &Path) -> Result<Table> {
        Table::read_with(path, |_| false)
    }

    /// For a table whose data may be words too, such as names of files.
    pub fn read_with(path: &Path, is_datum: impl Fn(&str) -> bool) -> Result<Table> {
        let text = read_text(path)?.replace("\r\n", "\n").replace('\r', "\n");
        let is_content = |line: &str| {
            !line.trim_start().starts_with('#') && line.contains(char::is_alphanumeric)
        };
        let lines: Vec<_> = text.lines().zip(1..).filter(|(line, _)| is_content(line)).collect();
        // A title may have any punctuation, so the last line says what separates the columns.
        let last = lines.last().map_or("", |last| last.0);
        let has_rows =
            |separator| lines.iter().rev().take(2).all(|(line, _)| line.contains(separator));
        let separator = ['\t', ';', '|', ',']
            .into_iter()
            .find(|&separator| last.contains(separator) && has_rows(separator));
        let mut rows: Vec<_> =
            lines.iter().map(|&(line, number)| (number, split(line, separator))).collect();
        let is_number =
            |cell: &String| cell.replace(',', ".").parse::<f64>().is_ok() || is_datum(cell);
        // The data start at the first row with a number in it, and the header is just above.
        let width = rows.last().map_or(0, |row| row.1.len());
        let is_data = |(_, cells): &(usize, Vec<String>)| {
            cells.iter().any(is_number) && (separator.is_some() || cells.len() == width)
        };
        let Some(first) = rows.iter().position(is_data) else {
            return refuse(format!("{}: the table has no numbers", path.display()));
        };
        let header = match (first.checked_sub(1), width) {
            (Some(above), 1) => vec![lines[above].0.trim().trim_matches('"').into()],
            (Some(above), _) => rows[above].1.clone(),
            (None, _) => Vec::new(),
        };
        let (rows, has_decimal_commas) = (rows.split_off(first), separator != Some(','));
        if separator == Some(',')
            && header.is_empty()
            && rows.iter().all(|row| row.1.len() == 2 && !row.1.concat().contains('.'))
        {
            let line = rows[0].0;
            return refuse(format!(
                "{}:{line}: two columns, or decimal commas? Give the table a header",
                path.display()
            ));
        }
        Ok(Table { path: path.into(), header, rows, has_decimal_commas })
    }

    /// Empty if the table starts with its numbers.
    pub fn header(&self) -> &[String] {
        &self.header
    }

    /// The column of this name, in any letter case if that is unambiguous.
    pub fn find(&self, name: &str) -> Option<usize> {
        let exact = self.header.iter().position(|heading| heading == name);
        exact.or_else(|| self.header.iter().position(|heading| heading.eq_ignore_ascii_case(name)))
    }

    /// The column that the user chose by name or by number from 1. Without a choice, the one
    /// named after the parameter, or the only one besides `time`.
    pub fn choose(
        &self,
        chosen: Option<&str>,
        parameter: &str,
        time: Option<usize>,
    ) -> Result<usize> {
        let width = self.rows.iter().map(|row| row.1.len()).max().unwrap_or(0);
        let numbered = |name: &str| {
            name.parse::<usize>()
                .ok()
                .filter(|number| (1..=width).contains(number))
                .map(|number| number - 1)
        };
        let others: Vec<_> = (0..width).filter(|&column| Some(column) != time).collect();
        let found = match chosen {
            Some(name) => self.find(name).or(numbered(name)),
            None => self.find(parameter).or(others.first().copied().filter(|_| others.len() == 1)),
        };
        found.map_or_else(
            || {
                let name = chosen.unwrap_or(parameter);
                let listed = format!(
                    "choose one with FILE:COLUMN, by number or from: {}",
                    self.header.join(", ")
                );
                refuse(format!(
                    "{} has no column `{name}`; {}",
                    self.path.display(),
                    did_you_mean(name, &self.header).unwrap_or(listed)
                ))
            },
            Ok,
        )
    }

    /// Every row's cell in a column, as `parse` reads it.
    pub fn column<T>(
        &self,
        column: usize,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Vec<T>> {
        let values = self.rows.iter().map(|(line, cells)| {
            let cell = cells.get(column).map_or("", String::as_str);
            let is_long = !self.header.is_empty() && cells.len() > self.header.len();
            let value = match cell {
                _ if is_long => Err("this row has more cells than the header".into()),
                "" => Err("the cell is empty".into()),
                _ if self.has_decimal_commas => parse(&cell.replace(',', ".")),
                _ => parse(cell),
            };
            value.or_else(|cause| {
                refuse(format!("{}:{line}: column {}: {cause}", self.path.display(), column + 1))
            })
        });
        values.collect()
    }

    /// Every row's cell in a column, as it stands.
    pub fn words(&self, column: usize) -> Vec<String> {
        self.rows.iter().map(|(_, cells)| cells.get(column).cloned().unwrap_or_default()).collect()
    }

    pub(super) fn place(&self, row: usize) -> String {
        format!("{}:{}", self.path.display(), self.rows[row].0)
    }
}

/// A line's cells, without the empty ones at its end.
fn split(line: &str, separator: Option<char>) -> Vec<String> {
    let mut cells: Vec<String> = match separator {
        None => line.split_whitespace().map(|cell| cell.trim_matches('"').into()).collect(),
        Some(separator) => {
            let mut reader = csv::ReaderBuilder::new();
            reader.has_headers(false).delimiter(separator as u8).buffer_capacity(256);
            let record = reader
                .from_reader(line.as_bytes())
                .into_records()
                .flatten()
                .next()
                .unwrap_or_default();
            record.iter().map(|cell| cell.trim().trim_matches('"').into()).collect()
        }
    };
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
    cells
}
