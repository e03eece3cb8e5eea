//! Gives a run's parameters their values and their tables.

use std::path::Path;

use camelot_rasters::file_and_part;
use camelot_runtime::Simulation;
use camelot_runtime::files::{Series, Table};
use carpet_lang::ir::Model;

use super::ParameterConfig;
use crate::error::Result;

/// What `--set` and `--series` come to, with their tables read.
pub struct Parameters {
    values: Vec<(String, Vec<String>)>,
    pub series: Vec<Series>,
}

impl Parameters {
    /// It has no series yet.
    pub fn read(model: &Model, config: &ParameterConfig) -> Result<Parameters> {
        let mut values = Vec::new();
        for (name, value) in &config.set {
            let numbers = match value.strip_prefix('@') {
                Some(source) => column_of_numbers(source.as_ref(), name)?,
                None => value.split(',').map(String::from).collect(),
            };
            crate::interventions::check_numbers(model, name, &numbers)?;
            values.push((name.clone(), numbers));
        }
        Ok(Parameters { values, series: Vec::new() })
    }

    /// A value or a series takes the place of a series that a checkpoint has for its parameter.
    pub fn apply(self, simulation: &mut Simulation) -> Result {
        for (name, numbers) in &self.values {
            simulation.set(name, numbers)?;
            simulation.stop_driving(name)?;
        }
        self.series.iter().try_for_each(|series| simulation.stop_driving(series.parameter()))?;
        Ok(self.series.into_iter().try_for_each(|series| simulation.drive(series))?)
    }
}

fn column_of_numbers(source: &Path, parameter: &str) -> Result<Vec<String>> {
    let (file, column) = file_and_part(source);
    let table = Table::read(&file, &[column.as_deref().unwrap_or(parameter)])?;
    let column = table.choose(column.as_deref(), parameter, &[])?;
    table.check_no_row_is_empty()?;
    Ok(table.column(column, |cell| Ok(cell.to_owned()))?)
}
