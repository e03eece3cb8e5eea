//! The choices of how to carry out a run.

use std::path::PathBuf;

use camelot_codegen::{Target, Technique, Vectors};
use camelot_engine::{Code, Tuning};
use carpet_lang::ir::Model;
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
    Cranelift,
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
    pub(super) fn target(&self, vectors: Vectors) -> Target {
        let target = Target::new(vectors, self.without.clone());
        if self.backend == Backend::Cranelift { target.for_cranelift() } else { target }
    }

    /// A run `is_stepwise` while steering leaves no steps to fuse.
    pub(super) fn tuning_for(&self, model: &Model, code: &Code, is_stepwise: bool) -> Tuning {
        let fuse = match self.tuning.fuse {
            _ if model.phases.is_some() => Some(1),
            _ if code.is_init() || self.without.contains(&Technique::Fusion) => Some(1),
            None if is_stepwise => Some(1),
            chosen => chosen,
        };
        Tuning { fuse, needs_tiles: self.without.contains(&Technique::InPlace), ..self.tuning }
    }
}
