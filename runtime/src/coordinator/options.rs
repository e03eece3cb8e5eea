//! The choices of how to carry out a run.

use std::path::PathBuf;

use camelot_codegen::{Technique, Vectors};
use camelot_engine::{Code, Tuning};
use serde::{Deserialize, Serialize};

/// How a run is carried out. None of it changes the result.
#[derive(Clone, Debug)]
pub struct Options {
    pub backend: Backend,
    /// The widest to use. By default each node uses its own widest.
    pub vectors: Option<Vectors>,
    pub without: Vec<Technique>,
    pub tuning: Tuning,
    /// The only folder in which the model can write.
    pub out: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Native,
    Interpreter,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            backend: Backend::Native,
            vectors: None,
            without: Vec::new(),
            tuning: Tuning::default(),
            out: ".".into(),
        }
    }
}

impl Options {
    pub(super) fn tuning_for(&self, code: &Code) -> Tuning {
        let is_single = code.is_init() || self.without.contains(&Technique::Fusion);
        Tuning { fuse: if is_single { Some(1) } else { self.tuning.fuse }, ..self.tuning }
    }
}
