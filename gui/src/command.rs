//! All that the user can ask for. Buttons, menus and keys queue the same commands.

use std::path::PathBuf;
use std::sync::Arc;

use camelot_run::Pattern;
use camelot_run::examples::Example;
use carpet_lang::analysis::Index;
use carpet_lang::diagnostic::Diagnostic;
use carpet_lang::ir::Model;
use carpet_lang::source::Sources;
use eframe::egui::{Key, KeyboardShortcut, Modifiers};

use crate::document::Document;
use crate::engine::Request;
use crate::saving::Saved;
use crate::store::SavedWork;

pub enum Command {
    Button(Button),
    OpenExample(&'static Example),
    /// Asks for a file.
    Choose(Purpose),
    /// Lists a folder for the chooser.
    Browse(PathBuf),
    /// Looks at what has been typed. A file that is to be written has a usual extension.
    Examine(Purpose, PathBuf, Option<&'static str>),
    /// It exists, and would be replaced.
    Doubted(PathBuf),
    Chosen(Purpose, PathBuf),
    Dropped(PathBuf),
    Discard(u128),
    ShowFrame(PathBuf),
    Request(Request),
    // The results of background tasks.
    Opened(Box<Document>),
    Saved(Box<Saved>),
    SavedWorkRead(SavedWork),
    Checked(Box<Checked>),
    Listed(PathBuf, Vec<FolderEntry>),
    PatternRead(Pattern),
    Inform(String),
    Complain(String),
}

/// What a file is wanted for.
#[derive(Clone, PartialEq)]
pub enum Purpose {
    Open,
    SaveAs,
    /// For a model that has none yet.
    RunFile,
    Replay,
    Checkpoint,
    Records,
    /// A picture of the pane with this index.
    Picture(usize),
    Animation(usize),
    Raster(usize),
    /// For this substate.
    Layer(String),
    Output(String),
    /// For this parameter or substate.
    Series(String),
    /// The raster whose grid the run is to have.
    Like,
    Gauges,
    Grid,
    Pattern,
}

#[derive(Clone)]
pub struct FolderEntry {
    pub name: String,
    pub is_folder: bool,
}

pub struct Checked {
    pub text: String,
    pub model: Option<Arc<Model>>,
    pub diagnostics: Vec<Diagnostic>,
    pub sources: Sources,
    pub index: Index,
}

/// The commands that have keys.
#[derive(Clone, Copy, PartialEq)]
pub enum Button {
    Start,
    Open,
    Save,
    SaveAs,
    WriteOutputs,
    Quit,
    PlayOrPause,
    Step,
    StepBack,
    Reset,
    Apply,
    Undo,
    Redo,
    Find,
    Fit,
}

impl Button {
    /// Buttons with more modifiers come first, since a shortcut also answers with Shift held.
    pub const ALL: [Button; 15] = {
        use Button::*;
        [
            SaveAs,
            Redo,
            Start,
            Open,
            Save,
            WriteOutputs,
            Quit,
            PlayOrPause,
            Step,
            StepBack,
            Reset,
            Apply,
            Undo,
            Find,
            Fit,
        ]
    };

    pub fn label(self) -> &'static str {
        self.definition().0
    }

    pub fn shortcut(self) -> KeyboardShortcut {
        KeyboardShortcut::new(self.definition().1, self.definition().2)
    }

    /// Whether its key is the text's own while something is being typed.
    pub fn yields_to_typing(self) -> bool {
        matches!(self, Button::Undo | Button::Redo) || self.definition().1.is_none()
    }

    fn definition(self) -> (&'static str, Modifiers, Key) {
        let (plain, control) = (Modifiers::NONE, Modifiers::COMMAND);
        match self {
            Button::Start => ("Examples and recent files", control, Key::N),
            Button::Open => ("Open…", control, Key::O),
            Button::Save => ("Save", control, Key::S),
            Button::SaveAs => ("Save as…", control | Modifiers::SHIFT, Key::S),
            Button::WriteOutputs => ("Write the outputs now", control, Key::E),
            Button::Quit => ("Quit", control, Key::Q),
            Button::PlayOrPause => ("Play or pause", plain, Key::Space),
            Button::Step => ("Step", plain, Key::Period),
            Button::StepBack => ("Step back", plain, Key::Comma),
            Button::Reset => ("Reset", control, Key::R),
            Button::Apply => ("Apply the rule", control, Key::Enter),
            Button::Undo => ("Undo", control, Key::Z),
            Button::Redo => ("Redo", control | Modifiers::SHIFT, Key::Z),
            Button::Find => ("Find", control, Key::F),
            Button::Fit => ("Fit the map", plain, Key::F),
        }
    }
}
