//! Bars that show only on a terminal, and go when the work ends.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::messages::BARS;

/// A bar for a run, up to `total` if that is known. Its message is to say how long the rest takes.
pub fn of_run(noun: &str, total: Option<u64>, is_quiet: bool) -> ProgressBar {
    bar(noun, total, "", is_quiet)
}

/// A bar for the members of a study, which works out the time that is left from its own speed.
pub fn of_study(noun: &str, total: u64, is_quiet: bool) -> ProgressBar {
    bar(noun, Some(total), "{eta} left ", is_quiet)
}

fn bar(noun: &str, total: Option<u64>, left: &str, is_quiet: bool) -> ProgressBar {
    let (bar, template) = match total {
        _ if is_quiet => return ProgressBar::hidden(),
        Some(total) => (
            ProgressBar::new(total),
            format!(
                "{{bar:20.cyan/blue}} {noun} {{human_pos}} of {{human_len}}, {left}{{wide_msg}}"
            ),
        ),
        None => (ProgressBar::no_length(), format!("{{spinner}} {noun} {{human_pos}}, {{msg}}")),
    };
    let style = ProgressStyle::with_template(&template).expect("the template is valid");
    BARS.add(bar).with_style(style.progress_chars("=> ")).with_finish(ProgressFinish::AndClear)
}
