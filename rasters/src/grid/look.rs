//! The choices that shape a picture.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The colour of cells that hold NaN: a magenta that no colour map has.
pub const NAN_COLOUR: [u8; 3] = [255, 0, 255];

/// How a grid is shown in a PNG or GIF.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Look {
    /// The substate's name, which also names the array in a `.vti`.
    pub title: String,
    /// Such as "step 400".
    pub caption: String,
    pub colours: ColourMap,
    /// The values at the ends of the colour bar; by default those of the `Summary`.
    pub range: Option<[f64; 2]>,
    /// Values no larger than this in size are not drawn.
    #[serde(default)]
    pub threshold: Option<f64>,
    /// Whether equal ratios get equal steps of colour.
    #[serde(default)]
    pub logarithmic: bool,
    /// By default the middle z.
    pub slice: Option<Slice>,
    /// The cells come through `Writer::write_over`, and are drawn on a hill shade.
    pub shaded: bool,
    /// Whether the cells are [`crate::hexagons`].
    #[serde(default)]
    pub hexagonal: bool,
    /// Names for the whole numbers of the range, to stand in the legend in their place.
    pub classes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ColourMap {
    #[default]
    Viridis,
    Magma,
    Inferno,
    Plasma,
    Cividis,
    Turbo,
    Blues,
    Greys,
    RedBlue,
}

impl ColourMap {
    pub const ALL: [ColourMap; 9] = {
        use ColourMap::*;
        [Viridis, Magma, Inferno, Plasma, Cividis, Turbo, Blues, Greys, RedBlue]
    };

    /// The red, green and blue at `fraction` of the way from the low end to the high.
    pub fn colour(self, fraction: f64) -> [u8; 3] {
        self.definition().1.eval_continuous(fraction).into_array()
    }

    fn definition(self) -> (&'static str, colorous::Gradient) {
        match self {
            ColourMap::Viridis => ("viridis", colorous::VIRIDIS),
            ColourMap::Magma => ("magma", colorous::MAGMA),
            ColourMap::Inferno => ("inferno", colorous::INFERNO),
            ColourMap::Plasma => ("plasma", colorous::PLASMA),
            ColourMap::Cividis => ("cividis", colorous::CIVIDIS),
            ColourMap::Turbo => ("turbo", colorous::TURBO),
            ColourMap::Blues => ("blues", colorous::BLUES),
            ColourMap::Greys => ("greys", colorous::GREYS),
            ColourMap::RedBlue => ("red-blue", colorous::RED_BLUE),
        }
    }
}

impl fmt::Display for ColourMap {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.definition().0)
    }
}

impl FromStr for ColourMap {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names = Self::ALL.map(|map| map.definition().0);
        match names.iter().position(|name| name.eq_ignore_ascii_case(text)) {
            Some(index) => Ok(Self::ALL[index]),
            None => Err(format!("`{text}` is not a colour map; choose from {}", names.join(", "))),
        }
    }
}

/// One plane of a three-dimensional grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slice {
    /// 0 for x, 1 for y, 2 for z.
    pub axis: usize,
    /// From 0.
    pub index: usize,
}

const AXES: [&str; 3] = ["x", "y", "z"];

impl fmt::Display for Slice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}={}", AXES[self.axis], self.index + 1)
    }
}

impl FromStr for Slice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let slice = text.split_once('=').and_then(|(name, number)| {
            let axis = AXES.iter().position(|axis| axis.eq_ignore_ascii_case(name.trim()))?;
            Some(Slice { axis, index: number.trim().parse::<usize>().ok()?.checked_sub(1)? })
        });
        slice.ok_or_else(|| {
            format!("`{text}` is not a slice; write x, y or z and a plane from 1, as in z=12")
        })
    }
}
