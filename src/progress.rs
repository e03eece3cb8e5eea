//! Bars that show only on a terminal, and go when the work ends.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::messages::BARS;

/// A bar that counts steps or members, up to `total` if that is known.
pub fn bar(noun: &str, total: Option<u64>, is_quiet: bool) -> ProgressBar {
    let (bar, template) = match total {
        _ if is_quiet => return ProgressBar::hidden(),
        Some(total) => (
            ProgressBar::new(total),
            format!(
                "{{bar:30.cyan/blue}} {noun} {{human_pos}} of {{human_len}}, {{eta}} left {{msg}}"
            ),
        ),
        None => (ProgressBar::no_length(), format!("{{spinner}} {noun} {{human_pos}} {{msg}}")),
    };
    let style = ProgressStyle::with_template(&template).expect("the template is valid");
    BARS.add(bar).with_style(style.progress_chars("=> ")).with_finish(ProgressFinish::AndClear)
}
