//! What a run has printed and said, and the notes that stay on the screen.

use std::collections::{HashSet, VecDeque};

use crate::engine::{MOST_LINES, MessageKind};

#[derive(Default)]
pub struct Messages {
    pub lines: VecDeque<(MessageKind, String)>,
    /// The notes and warnings of the present run.
    notes: Vec<(MessageKind, String)>,
    dismissed: HashSet<String>,
}

impl Messages {
    /// Going back makes a run repeat its notes, but each is listed once.
    pub fn add(&mut self, line: (MessageKind, String)) {
        if matches!(line.0, MessageKind::Note | MessageKind::Warning) {
            if !self.notes.contains(&line) {
                self.notes.push(line.clone());
            }
            if self.lines.contains(&line) {
                return;
            }
        }
        if self.lines.len() == MOST_LINES {
            self.lines.pop_front();
        }
        self.lines.push_back(line);
    }

    /// Drops what the model printed after this step.
    pub fn drop_printed_after(&mut self, step: i32) {
        self.lines.retain(|line| !line.0.is_printed_after(step));
    }

    /// The notes that have not been dismissed, the latest first.
    pub fn notes(&self) -> impl Iterator<Item = &(MessageKind, String)> {
        self.notes.iter().rev().filter(|note| !self.dismissed.contains(&note.1))
    }

    pub fn dismiss(&mut self, text: String) {
        self.dismissed.insert(text);
    }

    pub fn begin_run(&mut self) {
        self.notes.clear();
    }
}
