//! Chooses how cells lie in registers and in memory: as bit planes, or as lanes of some width.
//!
//! The choice is made by running the passes of each layout and comparing the costs.

mod bits;
mod lanes;

use carpet_lang::FieldId;
use carpet_lang::ir::Model;

pub use self::bits::{NotBits, try_bits};
pub use self::lanes::lane_width;
use crate::graph::Range;
use crate::passes::{Pass, narrowest_type};
use crate::program::Stored;
use crate::target::Target;

/// How the cells of a vector lie in a register.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Each lane is a word with one binary digit of 64 cells.
    Bits,
    /// Each lane is a cell. Lanes of this width fill one register, and wider ones several.
    Lanes { width: u32 },
}

impl Layout {
    /// The last passes, which put a rule into this layout.
    pub fn passes(self, target: &Target) -> Vec<Pass> {
        match self {
            Layout::Bits => [&[Pass::BitPlanes], bits::gate_passes(target)].concat(),
            Layout::Lanes { width } => [&lanes::passes(width)[..], &[Pass::Prune]].concat(),
        }
    }

    /// The width of lane at which a vector is one register.
    pub fn floor(self) -> u32 {
        match self {
            Layout::Bits => 64,
            Layout::Lanes { width } => width,
        }
    }

    pub fn cells_per_lane(self) -> usize {
        if self == Layout::Bits { 64 } else { 1 }
    }

    /// The form of each field in memory, given the bounds on its values.
    pub fn storage(self, model: &Model, ranges: &[Range]) -> Vec<Stored> {
        let stored = |(field, &range): (FieldId, &Range)| match (self, model.field_type(field)) {
            (Layout::Bits, _) => Stored::Digits { count: range.digits(), is_signed: range.low < 0 },
            (_, ty) if ty.is_float() || range == Range::of(ty) => Stored::Plain(ty),
            _ => Stored::Plain(narrowest_type(range, 8)),
        };
        FieldId::enumerate(ranges).map(stored).collect()
    }
}
