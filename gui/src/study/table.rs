//! The table of a study's members so far, as far as it can be plotted.

use camelot_run::{Error, Result};

use super::{StudyFolder, StudyKind, varied};

/// Of more rows, an evenly spread part is kept.
const MOST_ROWS: usize = 4000;

pub struct Table {
    pub headings: Vec<String>,
    /// The columns with varied parameters, and those with results.
    pub varied: Vec<usize>,
    pub results: Vec<usize>,
    pub rows: Vec<Row>,
    pub count: usize,
    pub failed: usize,
    /// Of a fit, the first row with the least misfit.
    pub best: Option<Row>,
}

#[derive(Clone)]
pub struct Row(csv::StringRecord);

impl Row {
    /// Members count from 1.
    pub fn member(&self) -> usize {
        self.0[0].parse().unwrap_or(0)
    }

    pub fn text(&self, column: usize) -> &str {
        &self.0[column]
    }

    pub fn number(&self, column: usize) -> Option<f64> {
        self.0[column].parse().ok().filter(|number: &f64| number.is_finite())
    }

    pub fn has_failed(&self) -> bool {
        !self.0[self.0.len() - 1].is_empty()
    }
}

impl Table {
    pub fn read(folder: &StudyFolder) -> Result<Table> {
        let mut table = Table::empty(folder)?;
        let (misfit, mut spacing) = (table.results.first().copied(), 1);
        for row in rows(folder)? {
            table.count += 1;
            table.failed += usize::from(row.has_failed());
            let misfit_of = |row: &Row| row.number(misfit?);
            if folder.kind == StudyKind::Fit
                && let Some(own) = misfit_of(&row)
                && table.best.as_ref().and_then(misfit_of).is_none_or(|best| own < best)
            {
                table.best = Some(row.clone());
            }
            if table.rows.len() == MOST_ROWS {
                spacing *= 2;
                table.rows.retain(|row| is_kept(row, spacing));
            }
            if is_kept(&row, spacing) {
                table.rows.push(row);
            }
        }
        Ok(table)
    }

    fn empty(folder: &StudyFolder) -> Result<Table> {
        let path = camelot_study::preview_table(&folder.path);
        let headings = csv::Reader::from_path(&path).and_then(|mut it| it.headers().cloned());
        let headings: Vec<_> =
            headings.map_err(Error::at(&path))?.iter().map(String::from).collect();
        // The columns before these say which member it was, and how it ended.
        let first = if folder.kind == StudyKind::Fit { 1 } else { 5 };
        let names: Vec<_> = varied(&folder.keys).into_iter().map(|it| it.name).collect();
        let columns = first..headings.len() - 1;
        let (varied, results) = columns.partition(|&column| names.contains(&headings[column]));
        Ok(Table { headings, varied, results, rows: Vec::new(), count: 0, failed: 0, best: None })
    }

    /// The row of a member, even if it is not among those that are kept.
    pub fn row_of(folder: &StudyFolder, member: usize) -> Result<(Table, Option<Row>)> {
        Ok((Table::empty(folder)?, rows(folder)?.find(|row| row.member() == member)))
    }

    /// The name and the value of each varied parameter.
    pub fn values(&self, row: &Row) -> Vec<(String, String)> {
        self.varied.iter().map(|&it| (self.headings[it].clone(), row.text(it).into())).collect()
    }
}

fn rows(folder: &StudyFolder) -> Result<impl Iterator<Item = Row>> {
    let path = camelot_study::preview_table(&folder.path);
    let reader = csv::Reader::from_path(&path).map_err(Error::at(&path))?;
    Ok(reader.into_records().map_while(Result::ok).map(Row))
}

/// A hash does not keep to one value of the parameter that changes fastest.
fn is_kept(row: &Row, spacing: u64) -> bool {
    (row.member() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) <= u64::MAX / spacing
}
