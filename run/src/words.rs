//! Numbers and tables, as messages have them.

use camelot_scheduler::Forecast;

/// "1 step", "2 steps".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Seven digits, as a person would write them.
pub fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.6e}").parse().unwrap_or(value);
    match value.abs() {
        size if value.fract() == 0.0 && size < 1e15 => value.to_string(),
        1e-4..1e15 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// Three digits, in the unit that suits.
pub fn duration(seconds: f64) -> String {
    let (value, unit) = match seconds {
        ..1e-3 => (seconds * 1e6, "µs"),
        ..1.0 => (seconds * 1e3, "ms"),
        ..600.0 => (seconds, "s"),
        ..36e3 => (seconds / 60.0, "min"),
        _ => (seconds / 3600.0, "h"),
    };
    format!("{value:.0$} {unit}", usize::from(value < 10.0) + usize::from(value < 100.0))
}

/// Rows with their columns lined up: the first to the left, the others to the right.
pub fn table(rows: &[Vec<String>]) -> String {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let rest = row
            .iter()
            .enumerate()
            .skip(1)
            .map(|(column, cell)| format!("  {cell:>0$}", width(column)));
        format!("  {:1$}{2}", row[0], width(0), rest.collect::<String>()).trim_end().to_owned()
            + "\n"
    };
    rows.iter().map(line).collect()
}

/// A text that a spreadsheet will not take for a formula.
pub fn as_text(text: &str) -> String {
    let is_formula =
        text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}") } else { text.into() }
}

/// The shortest text that gives the number back.
pub fn exact(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        value.to_string()
    } else {
        format!("{value:?}")
    }
}

/// So many cell updates a second.
pub fn rate(updates: f64) -> String {
    match updates {
        1e7.. => format!("{:.0} million cell updates a second", updates / 1e6),
        1e6.. => format!("{:.1} million cell updates a second", updates / 1e6),
        _ => format!("{updates:.0} cell updates a second"),
    }
}

/// Such as "42 s left (38 to 51 s)".
pub fn time_left(Forecast { left, low, high, .. }: Forecast) -> String {
    let (length, unit) = match left {
        ..120.0 => (1.0, "s"),
        ..7200.0 => (60.0, "min"),
        _ => (3600.0, "h"),
    };
    let [left, low, high] = [left, low, high].map(|seconds| seconds / length);
    let digits = usize::from(left < 10.0);
    format!("{left:.digits$} {unit} left ({low:.digits$} to {high:.digits$} {unit})")
}
