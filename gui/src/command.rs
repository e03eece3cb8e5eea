//! All that the user can ask for. Buttons, menus and keys queue the same commands.

use std::path::PathBuf;
use std::sync::Arc;

use camelot_run::Pattern;
use camelot_run::examples::Example;
use carpet_lang::analysis::Index;
use carpet_lang::diagnostic::Diagnostic;
use carpet_lang::ir::Model;
use carpet_lang::source::Sources;
use eframe::egui::{Key, KeyboardShortcut, Modifiers, ThemePreference};

use crate::document::Document;
use crate::engine::Request;
use crate::figure::FigureSettings;
use crate::layer_file::SharedCells;
use crate::saving::Saved;
use crate::store::SavedWork;
use crate::study::{Member, Study, StudyFolder, StudyKind};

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
    Theme(ThemePreference),
    /// Of the manual, by the stem of its file.
    ShowPage(&'static str),
    BackToDocument,
    ShowTab(Tab),
    ShowPlot(PlotTab),
    /// Asks how a figure is to look, or with `true` a film.
    AskAboutFigure(bool),
    /// At a point of the map, for this substate.
    PlaceGauge([f64; 2], String),
    Study(StudyCommand),
    // The results of background tasks.
    Opened(Box<Document>),
    Saved(Box<Saved>),
    SavedWorkRead(SavedWork),
    Checked(Box<Checked>),
    Listed(PathBuf, Vec<FolderEntry>),
    PatternRead(Pattern),
    /// With the number of the reading.
    LayerRead(usize, Result<SharedCells, String>),
    /// The system's dialog has been closed without a choice, or with `true` has not opened.
    DialogClosed(bool),
    Inform(String),
    Complain(String),
}

pub enum StudyCommand {
    Start(StudyKind),
    Stop,
    Continue,
    Show(StudyFolder),
    /// Runs the member with this number in place of the document's own run.
    Open(usize),
    /// Makes that member's parameters the document's.
    Take(usize),
    /// Does that for the member that is open.
    TakeOpenMember,
    CloseMember,
    // The results of background tasks.
    /// With whether it is to be started.
    Read(Box<Study>, bool),
    Listed(Vec<StudyFolder>),
    /// With whether it is to be taken.
    MemberRead(Box<Member>, bool),
}

/// The tabs of the side panel.
#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Model,
    Setup,
    Steer,
    Layers,
    Study,
    Nodes,
}

/// The tabs under the map.
#[derive(Clone, Copy, PartialEq)]
pub enum PlotTab {
    Records,
    Gauges,
    Profile,
    Totals,
    Members,
    Probe,
    Histogram,
    Messages,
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
    /// With whether it is a film.
    Figure(FigureSettings, bool),
    Profile,
    Totals,
    Overlay,
    /// The observed extent of the first pane's substate.
    Footprint,
    /// The observations of this record.
    Observed(String),
    /// A saved run, to take from this substate.
    Baseline(String),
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
    New,
    Help,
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
    pub const ALL: [Button; 17] = {
        use Button::*;
        [
            SaveAs,
            Redo,
            New,
            Help,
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

    pub fn needs_document(self) -> bool {
        !matches!(self, Button::Start | Button::New | Button::Help | Button::Open | Button::Quit)
    }

    /// Whether its key is the text's own while something is being typed.
    pub fn yields_to_typing(self) -> bool {
        let is_plain = self.definition().1.is_none() && self != Button::Help;
        is_plain || matches!(self, Button::Undo | Button::Redo)
    }

    fn definition(self) -> (&'static str, Modifiers, Key) {
        let (plain, control) = (Modifiers::NONE, Modifiers::COMMAND);
        match self {
            Button::Start => ("Examples and recent files", control, Key::N),
            Button::New => ("New model", control | Modifiers::SHIFT, Key::N),
            Button::Help => ("Manual", plain, Key::F1),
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
