//! Writes the recorded series as a table.

use std::io::{self, Write};

use camelot_rasters::table::show_date;
use camelot_runtime::Simulation;
use camelot_runtime::files::Calendar;

use crate::words::{as_text, exact};

/// A row for each step that recorded anything, and more if it recorded one name several times. Any
/// time and date follow the step.
pub fn write(file: &mut dyn Write, simulation: &Simulation, calendar: &Calendar) -> io::Result<()> {
    let (model, records) = (simulation.model(), simulation.records());
    // A front end may have had the time recorded for itself, which must not change the table.
    let recorded = model.time_series();
    let is_wanted = calendar.clock.unit.is_some() || !model.extension.gauges.is_empty();
    let time = if is_wanted { recorded } else { None };
    let order: Vec<_> =
        time.into_iter().chain((0..records.len()).filter(|&it| Some(it) != recorded)).collect();
    let has_dates = time.is_some() && calendar.date_of(0.0).is_some();
    let mut headings = vec!["step".to_owned()];
    headings.extend(order.iter().map(|&series| as_text(&model.series[series])));
    if has_dates {
        headings.insert(
            2,
            if headings.iter().any(|it| it == "date") { "date@clock" } else { "date" }.into(),
        );
    }
    // What `setup` has recorded is at step 0 too, but at an earlier time.
    let has_two_at_start =
        |series: usize| records[series].iter().nth(1).is_some_and(|it| it.0 == 0);
    let mut is_setup = time.is_some_and(has_two_at_start);
    let mut columns: Vec<_> =
        order.iter().map(|&series| records[series].iter().peekable()).collect();

    let mut table = csv::Writer::from_writer(file);
    table.write_record(headings)?;
    while let Some(step) = columns.iter_mut().filter_map(|points| Some(points.peek()?.0)).min() {
        table.write_field(step.to_string())?;

        for (column, points) in columns.iter_mut().enumerate() {
            let is_due = !is_setup || has_two_at_start(order[column]);
            let value = points.next_if(|point| is_due && point.0 == step).map(|point| point.1);
            table.write_field(value.map(exact).unwrap_or_default())?;

            if has_dates && column == 0 {
                table.write_field(
                    value.and_then(|it| calendar.date_of(it)).map(show_date).unwrap_or_default(),
                )?;
            }
        }
        table.write_record(None::<&[u8]>)?;
        is_setup = false;
    }
    table.flush()
}
