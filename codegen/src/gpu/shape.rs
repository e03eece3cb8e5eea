//! What all kernels of a program have in common: the planes, and how they are read from memory.

use carpet_lang::ir::{Boundary, Model};
use carpet_lang::{FieldId, Ty, World};

use super::arithmetic::in_memory;
use super::cell::Loads;
use crate::graph::PlaneId;
use crate::program::Stored;

pub struct Shape<'a> {
    pub model: &'a Model,
    /// Along the axes of a tile.
    pub boundary: [Boundary; 3],
    pub planes: Vec<Plane>,
    /// Whether a thread takes a word of 64 cells on bit planes, and not one cell.
    pub is_bits: bool,
    pub skips_branches: bool,
}

#[derive(Clone, Copy)]
pub struct Plane {
    pub field: FieldId,
    pub ty: Ty,
}

impl<'a> Shape<'a> {
    pub fn new(model: &'a Model, world: &World, storage: &[Stored], skips: bool) -> Shape<'a> {
        let planes = FieldId::enumerate(storage).flat_map(|(field, stored)| {
            let ty = if let Stored::Plain(ty) = *stored { ty } else { Ty::U64 };
            vec![Plane { field, ty }; stored.planes()]
        });
        Shape {
            model,
            boundary: model.tile_axes().map(|axis| world.boundary[axis]),
            planes: planes.collect(),
            is_bits: matches!(storage.first(), Some(Stored::Digits { .. })),
            skips_branches: skips,
        }
    }

    /// The macros that `grid.h` needs.
    pub fn definitions(&self) -> String {
        let mut text = String::from("#define FIXED 0\n#define CLAMP 1\n#define TORUS 2\n");
        for (axis, boundary) in self.boundary.iter().enumerate() {
            text += &format!("#define BOUNDARY{axis} {}\n", format!("{boundary:?}").to_uppercase());
        }
        let (cut, turns) =
            (if self.model.dimension == 1 { 0 } else { 2 }, carpet_lang::limits::LOOP_TURNS);
        text + &format!("#define CUT {cut}\n#define LOOP_TURNS {turns}\n")
    }

    pub fn element(&self, plane: PlaneId) -> &'static str {
        in_memory(self.planes[plane.index()].ty)
    }

    /// Declares the addresses of these planes' inputs and outputs, and that of the uniform values.
    pub fn addresses(&self, read: &[PlaneId], written: &[PlaneId]) -> String {
        let (mut text, count) = (String::new(), self.planes.len());
        for &plane in read {
            let ty = self.element(plane);
            text += &format!(
                "GLOBAL const {ty} *const in{plane} = INPUT({ty}, words[HEADING + {plane}]);\n"
            );
        }
        for &plane in written {
            let (ty, word) = (self.element(plane), count + plane.index());
            text += &format!(
                "GLOBAL {ty} *const out{plane} = OUTPUT({ty}, words[HEADING + {word}]);\n"
            );
        }
        text + &format!("GLOBAL const u64 *uniforms = words + HEADING + {};\n", 2 * count)
    }

    /// Reads a plane at places that may lie beyond the edge on the axes that have an offset.
    pub fn read(&self, plane: &str, offset: [Option<String>; 3]) -> String {
        let [x, row, slice] = [0, 1, 2].map(|axis| match (AXES[axis], &offset[axis]) {
            (name, None) => name.into(),
            (name, Some(offset)) if axis == 0 && self.is_bits => format!("{name} + {offset}"),
            (name, Some(offset)) => {
                format!("resolved({name} + {offset}, held{axis}, BOUNDARY{axis})")
            }
        });
        format!(
            "{}({plane}, {x}, {row}, {slice})",
            if self.is_bits { "WORD_AT" } else { "CELL_AT" }
        )
    }

    /// Writes the thread's own place in a plane's output.
    pub fn write(&self, plane: PlaneId, value: &str) -> String {
        match self.is_bits {
            true => format!("out{plane}[LINE(row, slice) * ((held0 + 63) / 64) + x] = {value};\n"),
            false => format!("out{plane}[LINE(row, slice) * held0 + x] = {value};\n"),
        }
    }
}

/// The names of a thread's place among the cells that its node holds.
pub const AXES: [&str; 3] = ["x", "row", "slice"];

impl Loads for Shape<'_> {
    fn load(&self, plane: PlaneId, offset: [i32; 3]) -> String {
        self.read(&format!("in{plane}"), offset.map(|it| (it != 0).then(|| it.to_string())))
    }

    fn gather(&self, first: PlaneId, element: &str, offset: [String; 3]) -> String {
        let plane = format!("INPUT({}, words[HEADING + {first} + {element}])", self.element(first));
        self.read(&plane, offset.map(Some))
    }
}
