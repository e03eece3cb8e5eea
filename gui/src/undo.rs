//! The earlier states of a run that Undo and Redo go between.

use std::collections::VecDeque;

use camelot_run::Settings;

use crate::engine::Revision;
use crate::study::Member;

/// Older entries make way.
const MOST_ENTRIES: usize = 500;

/// How a run began.
#[derive(Clone)]
pub struct Launch {
    /// Tells it from the other runs of its document.
    pub id: usize,
    /// The model, and the name and text of each file that it includes.
    pub text: String,
    pub includes: Vec<(String, String)>,
    /// The settings that a running model cannot take on.
    pub settings: Settings,
    /// A member of a study that runs in its place, and how far the document's own run had come.
    pub member: Option<(Member, Revision)>,
}

/// All that it takes to work a run out again.
pub struct Entry {
    pub launch: Launch,
    pub revision: Revision,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Undo,
    Redo,
}

#[derive(Default)]
pub struct UndoStack {
    undo: VecDeque<Entry>,
    redo: VecDeque<Entry>,
    /// Requests wait until the engine has reported every change that came before them.
    pub requests: VecDeque<Direction>,
}

impl UndoStack {
    /// Takes the state from before a change.
    pub fn push(&mut self, entry: Entry) {
        if self.undo.len() == MOST_ENTRIES {
            self.undo.pop_front();
        }
        self.undo.push_back(entry);
        self.redo.clear();
    }

    pub fn can(&self, direction: Direction) -> bool {
        match direction {
            Direction::Undo => !self.undo.is_empty(),
            Direction::Redo => !self.redo.is_empty(),
        }
    }

    /// Gives the state to go to, if there is one, and keeps the present one for the way back.
    pub fn go(&mut self, direction: Direction, present: Entry) -> Option<Entry> {
        let (from, to) = match direction {
            Direction::Undo => (&mut self.undo, &mut self.redo),
            Direction::Redo => (&mut self.redo, &mut self.undo),
        };
        let entry = from.pop_back()?;
        to.push_back(present);
        Some(entry)
    }

    pub fn launches(&mut self) -> impl Iterator<Item = &mut Launch> {
        self.undo.iter_mut().chain(&mut self.redo).map(|entry| &mut entry.launch)
    }
}
