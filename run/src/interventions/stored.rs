//! The JSON form of interventions. Its names and their order are frozen, because checkpoints hold
//! this form, and restart files and study folders hold digests of it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Action, Intervention, Pattern, Values};

#[derive(Serialize, Deserialize)]
pub struct StoredIntervention {
    step: i32,
    action: Action,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StoredAction {
    Set { name: String, value: String },
    Brush { name: String, value: String, radius: u32, path: Vec<Vec<i32>> },
    Fill { name: String, value: String, ranges: Vec<[i32; 2]> },
    Stamp { name: String, corner: Vec<i32>, pattern: Pattern },
    Rule { file: PathBuf, sources: Vec<(String, String)> },
    Load { name: String, file: PathBuf },
}

#[derive(Serialize, Deserialize)]
pub struct StoredPattern {
    file: Option<PathBuf>,
    size: [usize; 3],
    values: Values,
}

impl From<Pattern> for StoredPattern {
    fn from(Pattern { file, size, values }: Pattern) -> StoredPattern {
        StoredPattern { file, size, values }
    }
}

impl From<StoredPattern> for Pattern {
    fn from(StoredPattern { file, size, values }: StoredPattern) -> Pattern {
        Pattern { file, size, values }
    }
}

impl From<Intervention> for StoredIntervention {
    fn from(Intervention { step, action }: Intervention) -> StoredIntervention {
        StoredIntervention { step, action }
    }
}

impl From<StoredIntervention> for Intervention {
    fn from(StoredIntervention { step, action }: StoredIntervention) -> Intervention {
        Intervention { step, action }
    }
}

impl From<Action> for StoredAction {
    fn from(action: Action) -> StoredAction {
        match action {
            Action::Set { name, value } => StoredAction::Set { name, value },
            Action::Brush { name, value, radius, path } => {
                StoredAction::Brush { name, value, radius, path }
            }
            Action::Fill { name, value, ranges } => StoredAction::Fill { name, value, ranges },
            Action::Stamp { name, corner, pattern } => {
                StoredAction::Stamp { name, corner, pattern }
            }
            Action::Rule { file, sources } => StoredAction::Rule { file, sources },
            Action::Load { name, file } => StoredAction::Load { name, file },
        }
    }
}

impl From<StoredAction> for Action {
    fn from(stored: StoredAction) -> Action {
        match stored {
            StoredAction::Set { name, value } => Action::Set { name, value },
            StoredAction::Brush { name, value, radius, path } => {
                Action::Brush { name, value, radius, path }
            }
            StoredAction::Fill { name, value, ranges } => Action::Fill { name, value, ranges },
            StoredAction::Stamp { name, corner, pattern } => {
                Action::Stamp { name, corner, pattern }
            }
            StoredAction::Rule { file, sources } => Action::Rule { file, sources },
            StoredAction::Load { name, file } => Action::Load { name, file },
        }
    }
}
