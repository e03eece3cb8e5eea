//! What each panel remembers from one frame to the next.

use std::collections::HashMap;
use std::ops::Range;

use camelot_run::Pattern;
use carpet_lang::analysis::Completions;

use crate::document::file_name;

#[derive(Default)]
pub struct EditorState {
    /// While the search field shows.
    pub search: Option<String>,
    /// Which of the matches was last gone to.
    pub current: usize,
    pub wants_search: bool,
    /// Whether the text is to be checked again although it has not changed.
    pub wants_checking: bool,
    /// Whether the rule is to be applied as soon as it has been checked.
    pub wants_applying: bool,
    pub jump: Option<Jump>,
    /// The completions on offer, and which is chosen.
    pub offer: Option<(Completions, usize)>,
}

/// A part of the text to select and scroll to.
pub struct Jump {
    pub bytes: Range<usize>,
    /// Whether the text then takes the keyboard.
    pub takes_keys: bool,
}

#[derive(Default)]
pub struct PlotsState {
    pub tab: PlotTab,
    /// The index of the series that is drawn first.
    pub first: usize,
    pub counts_zeros: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum PlotTab {
    /// Records if the model has any, and otherwise the histogram.
    #[default]
    Unchosen,
    Records,
    Probe,
    Histogram,
    Messages,
}

#[derive(Default)]
pub struct SliderState {
    /// Values that the engine has not heard of yet, each with the number of its request.
    pub sent: HashMap<String, (f64, usize)>,
    /// Each slider's far end, which stays put while it is dragged.
    pub ends: HashMap<String, f64>,
    /// The parameter that the drag in hand has changed.
    pub dragged: Option<String>,
}

pub const PATTERNS: [(&str, &str); 4] = [
    ("glider", "010;001;111"),
    ("spaceship", "01001;10000;10001;11110"),
    ("R-pentomino", "011;110;010"),
    ("acorn", "0100000;0001000;1100111"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Pan,
    Probe,
    Brush,
    Rectangle,
    Stamp,
}

pub struct ToolsState {
    pub tool: Tool,
    pub value: f64,
    pub radius: u32,
    pub pattern: (String, Pattern),
    /// Where the rectangle began, or the brush last was.
    pub held: Option<[i32; 2]>,
}

impl Default for ToolsState {
    fn default() -> ToolsState {
        ToolsState {
            tool: Tool::Pan,
            value: 1.0,
            radius: 4,
            pattern: built_in(PATTERNS[0]),
            held: None,
        }
    }
}

impl ToolsState {
    pub fn take_pattern(&mut self, pattern: Pattern) {
        self.pattern = (pattern.file.as_deref().map(file_name).unwrap_or_default(), pattern);
    }
}

pub fn built_in((name, rows): (&str, &str)) -> (String, Pattern) {
    let values: Vec<_> =
        rows.chars().filter_map(|digit| digit.to_digit(2)).map(f64::from).collect();
    let height = rows.split(';').count();
    (
        name.into(),
        Pattern { file: None, size: [values.len() / height, height, 1], values: values.into() },
    )
}
