//! Gives a run's parameters their values and their tables.

use std::path::Path;
use std::sync::Arc;

use camelot_rasters::file_and_part;
use camelot_runtime::Simulation;
use camelot_runtime::files::{Series, Table, with_overrides};
use carpet_lang::diagnostic::did_you_mean;
use carpet_lang::ir::Model;
use carpet_lang::source::{Overrides, Sources};

use super::ParameterConfig;
use crate::error::{Error, Result};

/// What `--set` and `--series` come to, with their tables read.
pub struct Parameters {
    values: Vec<(String, Vec<String>)>,
    pub series: Vec<Series>,
}

impl Parameters {
    /// It has no series yet.
    pub fn read(model: &Model, config: &ParameterConfig) -> Result<Parameters> {
        if let Some(name) = model.empty_arrays.first().map(|&it| &model.variables[it].name) {
            return Err(Error::Fault(format!(
                "the parameter `{name}[]` has no values: give it an initialiser, or `--set {name}=@FILE`"
            )));
        }
        let mut values = Vec::new();
        for (name, value) in &config.set {
            let numbers = numbers(name, value)?;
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

/// The model with the macros of `--define`, and with its open arrays as long as `--set` makes them.
pub fn overridden(
    model: &Arc<Model>,
    macros: &[(String, String)],
    set: &[(String, String)],
) -> Result<Arc<Model>> {
    let mut lengths = Vec::new();
    for (name, value) in set.iter().rev().filter(|it| model.is_open_array(&it.0)) {
        lengths.push((name.clone(), numbers(name, value)?.len()));
    }
    with_overrides(model, &Overrides { macros: macros.into(), lengths })
        .map_err(|it| Error::Model(it.into()))
}

/// Refuses a macro that can have no effect, since its name is probably misspelt.
pub fn check_macros_are_used(sources: &Sources, macros: &[(String, String)]) -> Result {
    let Some((name, _)) = macros.iter().find(|it| sources.words().all(|word| word != it.0)) else {
        return Ok(());
    };
    let help = did_you_mean(name, sources.words()).map_or(String::new(), |it| format!("; {it}"));
    Err(Error::Fault(format!(
        "`--define {name}`: {} never mentions it{help}",
        sources.files[0].name
    )))
}

/// Says so if a model fails because a macro has taken the name of one of its parameters.
pub fn check_macros_are_no_parameters(plain: &Model, macros: &[(String, String)]) -> Result {
    match macros.iter().find(|it| plain.parameters().any(|parameter| parameter.name == it.0)) {
        Some((name, value)) => Err(Error::Fault(format!(
            "`--define {name}`: it is a parameter, so write `--set {name}={value}`"
        ))),
        None => Ok(()),
    }
}

fn numbers(name: &str, value: &str) -> Result<Vec<String>> {
    match value.strip_prefix('@') {
        Some(source) => column_of_numbers(source.as_ref(), name),
        None => Ok(value.split(',').map(String::from).collect()),
    }
}

fn column_of_numbers(source: &Path, parameter: &str) -> Result<Vec<String>> {
    let (file, column) = file_and_part(source);
    let table = Table::read(&file, &[column.as_deref().unwrap_or(parameter)])?;
    let column = table.choose(column.as_deref(), parameter, &[])?;
    table.check_no_row_is_empty()?;
    Ok(table.column(column, |cell| Ok(cell.to_owned()))?)
}
