//! What a model asks of the run around it: text output, records, reductions.

use serde::{Deserialize, Serialize};

use super::conversion::{NumberConversion, TextConversion};
use super::ty::Ty;
use super::{FieldId, VariableId};

#[derive(Clone, Debug)]
pub enum Action {
    /// Takes one number for each [`Piece::Number`].
    Print(Sink, Vec<Piece>),
    Open {
        stream: Stream,
        name: Text,
        append: bool,
    },
    Close(Stream),
    /// Adds a `double` to one of [`crate::ir::Model::series`].
    Record(usize),
    /// Adds the value of each gauge to its series. These follow each other from this one on.
    RecordGauges(usize),
    Abort,
    Save(Text),
    /// Takes the low and the high end, as `double`.
    ColourRange(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
    /// A `FILE *` variable.
    Variable(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Sink {
    Stream(Stream),
    /// The `char` array of a `sprintf`.
    Buffer(VariableId),
}

#[derive(Clone, Debug)]
pub enum Text {
    Literal(Vec<u8>),
    Buffer(VariableId),
}

/// Part of a `printf` format.
#[derive(Clone, Debug)]
pub enum Piece {
    Literal(Vec<u8>),
    Number(NumberConversion),
    Text(TextConversion, Text),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reduction {
    pub reducer: Reducer,
    pub region: usize,
    pub field: FieldId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reducer {
    Sum,
    Product,
    Min,
    Max,
    BitAnd,
    BitOr,
    BitXor,
    /// How many are not zero.
    Count,
    /// How many lie in the domain.
    Cells,
}

impl Reducer {
    /// The type of the result for a field of type `field`.
    pub fn ty(self, field: Ty) -> Ty {
        match (self, field) {
            (Reducer::Count | Reducer::Cells, _) => Ty::I64,
            (_, Ty::F32 | Ty::F64) => Ty::F64,
            _ => Ty::I64,
        }
    }
}

/// The rules that a model gives the autonomic manager.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Autonomic {
    pub efficiency: Option<f64>,
    pub minimum_efficiency: Option<f64>,
    /// In steps.
    pub check_every: Option<f64>,
    /// In seconds.
    pub deadline: Option<f64>,
}
