//! What to compile for, and with which techniques. None of it changes a result.

use std::fmt;
use std::str::FromStr;

use carpet_lang::diagnostic::did_you_mean;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    pub vectors: Vectors,
    pub without: Vec<Technique>,
    pub architecture: Architecture,
    pub compiler: Compiler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Architecture {
    X86,
    Arm,
    Other,
}

/// What makes the kernels' machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compiler {
    Rustc,
    /// It is built in, and works for this program's own architecture.
    Cranelift,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Vectors {
    /// 128 bits, as every processor has: SSE2 or NEON.
    Baseline,
    Avx2,
    Avx512,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Technique {
    Fusion,
    QuietTiles,
    BitPlanes,
    NarrowLanes,
    BranchSkipping,
    RowSharing,
    Unrolling,
    InPlace,
    UsualCase,
    FaceSharing,
}

impl Target {
    /// For `rustc`, and this program's own architecture.
    pub fn new(vectors: Vectors, without: Vec<Technique>) -> Target {
        let architecture = match std::env::consts::ARCH {
            "x86_64" => Architecture::X86,
            "aarch64" => Architecture::Arm,
            _ => Architecture::Other,
        };
        Target { vectors, without, architecture, compiler: Compiler::Rustc }
    }

    /// The same for Cranelift, which has no use for AVX-512.
    pub fn for_cranelift(self) -> Target {
        Target { vectors: self.vectors.min(Vectors::Avx2), compiler: Compiler::Cranelift, ..self }
    }

    /// In bits.
    pub fn register_width(&self) -> u32 {
        match self.compiler {
            Compiler::Rustc => self.vectors.width(),
            Compiler::Cranelift => 128,
        }
    }

    pub fn uses(&self, technique: Technique) -> bool {
        !self.without.contains(&technique)
    }
}

impl Vectors {
    pub fn width(self) -> u32 {
        128 << self as u32
    }
}

/// Gives an enum its names on the command line.
macro_rules! spellings {
    ($ty:ident { $($variant:ident = $text:literal),+ }) => {
        impl fmt::Display for $ty {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(match self { $($ty::$variant => $text),+ })
            }
        }

        impl FromStr for $ty {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text {
                    $($text => Ok($ty::$variant),)+
                    _ => Err(did_you_mean(text, [$($text),+])
                        .unwrap_or_else(|| format!("expected one of: {}", [$($text),+].join(", ")))),
                }
            }
        }
    };
}

spellings!(Vectors { Baseline = "baseline", Avx2 = "avx2", Avx512 = "avx512" });
spellings!(Technique {
    Fusion = "fusion",
    QuietTiles = "quiet-tiles",
    BitPlanes = "bit-planes",
    NarrowLanes = "narrow-lanes",
    BranchSkipping = "branch-skipping",
    RowSharing = "row-sharing",
    Unrolling = "unrolling",
    InPlace = "in-place",
    UsualCase = "usual-case",
    FaceSharing = "face-sharing"
});
