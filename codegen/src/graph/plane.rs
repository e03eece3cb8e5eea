//! The arrays in memory that a rule loads from and stores to.

use std::fmt;

use carpet_lang::FieldId;
use serde::{Deserialize, Serialize};

/// One array in memory. Each field is one plane, until `bit_planes` gives it one for each digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PlaneId(usize);

impl PlaneId {
    pub const fn new(index: usize) -> PlaneId {
        PlaneId(index)
    }

    /// Its place among all planes.
    pub fn index(self) -> usize {
        self.0
    }

    /// The plane of a field, in a rule that is not on bit planes.
    pub fn of(field: FieldId) -> PlaneId {
        PlaneId(field.index())
    }

    /// The field of a plane, in a rule that is not on bit planes.
    pub fn field(self) -> FieldId {
        FieldId::new(self.0)
    }
}

impl fmt::Display for PlaneId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
