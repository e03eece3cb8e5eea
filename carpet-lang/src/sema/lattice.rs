//! The shape of the cells, and the offsets of neighbours.
//!
//! Hexagons are stored in rows like squares. A neighbour in an adjacent row therefore has two
//! offsets: one that holds for cells in rows that are not shifted, and one further right for the rest.

use super::{Checked, Checker};
use crate::diagnostic::{counted, did_you_mean};
use crate::ir::{Expr, Input, Lattice, Neighbour, Neighbourhood, Offset, Op, Storage, Ty};
use crate::limits;
use crate::source::Span;
use crate::syntax::ast::{self, Name};

const ADJACENT: &str = "@adjacent";

/// Whether this row lies half a cell to the right. Rows count from 1.
fn is_shifted(row: Expr) -> Expr {
    let span = row.span;
    row.with(Op::And, Expr::int(1, span)).with(Op::Eq, Expr::int(0, span))
}

/// 0.5 where the condition holds, and otherwise 0.
fn half_if(condition: Expr, ty: Ty) -> Expr {
    let number = |value| Expr::constant(ty, ty.of_f64(value), condition.span);
    let (half, zero) = (number(0.5), number(0.0));
    condition.select(half, zero)
}

fn from_shifted_row([x, y, z]: Offset) -> Offset {
    [x + (y & 1), y, z]
}

fn box_or_diamond(dimension: usize, distance: i32, is_box: bool) -> Vec<Offset> {
    let along = |axis| if axis < dimension { -distance..=distance } else { 0..=0 };
    let all = along(2).flat_map(|z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])));
    let is_near =
        |offset: &Offset| is_box || offset.iter().map(|d| d.abs()).sum::<i32>() <= distance;
    all.filter(|offset| *offset != [0; 3] && is_near(offset)).collect()
}

fn hexagon(distance: i32) -> Vec<Offset> {
    let row = |y: i32| {
        let halves = 2 * distance - y.abs();
        (-halves..=halves).step_by(2).map(move |half| [half >> 1, y, 0])
    };
    (-distance..=distance).flat_map(row).filter(|offset| *offset != [0; 3]).collect()
}

impl Checker<'_> {
    pub(super) fn lattice(&mut self, word: &Name) -> Checked<()> {
        self.model.lattice = match &*word.text.to_lowercase() {
            "square" => Lattice::Square,
            "hexagonal" if self.model.dimension == 2 => Lattice::Hexagonal,
            "hexagonal" => return Err(self.error(word.span, "hexagons need `dimension 2`")),
            other => {
                let help = did_you_mean(other, ["square", "hexagonal"]);
                return Err(self.error_with(word.span, "expected `square` or `hexagonal`", help));
            }
        };
        Ok(())
    }

    pub(super) fn offset(&mut self, written: &ast::Offset) -> Checked<Offset> {
        let (mut offset, dimension) = ([0; 3], self.model.dimension);
        let first = usize::from(self.model.is_hexagonal());
        for (slot, component) in offset.iter_mut().zip(&written.components).skip(first) {
            *slot = self.whole_number(component, -limits::RADIUS, limits::RADIUS)? as i32;
        }
        let has_spare = offset[dimension..].iter().any(|&d| d != 0);
        if has_spare || !(dimension..=3).contains(&written.components.len()) {
            let message =
                format!("in dimension {dimension} an offset has {}", counted(dimension, "number"));
            return Err(self.error(written.span, message));
        }
        if self.model.is_hexagonal() {
            let x = self.constant(&written.components[0])?;
            let x = x.ty.to_f64(x.bits().unwrap_or_default());
            if x - x.floor() != 0.5 * f64::from(offset[1] & 1) || x.abs() > limits::RADIUS as f64 {
                let help = "the cells of the next row lie half a cell aside, as in `[0.5,1]`";
                return Err(self.error_with(written.span, "no hexagon lies here", help.to_owned()));
            }
            offset[0] = x.floor() as i32;
        }
        Ok(offset)
    }

    /// The offsets of `moore(2)` and its kin.
    pub(super) fn shape(&mut self, shape: &Name, distance: &ast::Expr) -> Checked<Vec<Offset>> {
        let distance = self.whole_number(distance, 1, limits::RADIUS)? as i32;
        let (dimension, word) = (self.model.dimension, shape.text.to_lowercase());
        self.spend((2 * distance as usize + 1).pow(dimension as u32) / 2, shape.span)?;
        let (message, help) = match (&*word, self.model.lattice) {
            ("moore", Lattice::Square) => return Ok(box_or_diamond(dimension, distance, true)),
            ("vonneumann", Lattice::Square) => {
                return Ok(box_or_diamond(dimension, distance, false));
            }
            ("hexagonal", Lattice::Hexagonal) => return Ok(hexagon(distance)),
            ("hexagonal", _) => ("the cells are square", Some("add `lattice hexagonal;`".into())),
            (_, Lattice::Hexagonal) => ("on this lattice the only shape is `hexagonal`", None),
            _ => ("expected `moore` or `vonneumann`", did_you_mean(&word, ["moore", "vonneumann"])),
        };
        Err(self.error_with(shape.span, message, help))
    }

    /// On hexagons, the list for shifted rows follows it.
    pub(super) fn add_neighbourhood(&mut self, name: &str, offsets: Vec<Offset>) {
        let shifted = offsets.iter().copied().map(from_shifted_row);
        let shifted =
            self.model.is_hexagonal().then(|| (format!("{name}@shifted"), shifted.collect()));
        for (name, offsets) in [(name.to_owned(), offsets)].into_iter().chain(shifted) {
            let tables = [0, 1, 2].map(|axis| {
                let values = offsets.iter().map(|offset: &Offset| offset[axis] as u64).collect();
                self.initialised(&name, Ty::I32, Storage::Constant, values)
            });
            self.model.neighbourhoods.push(Neighbourhood { name, offsets, tables });
        }
    }

    /// The neighbourhood of the cells that touch this one.
    pub(super) fn adjacent_cells(&mut self, span: Span) -> Checked<usize> {
        let lists = &self.model.neighbourhoods;
        let (known, next) = (lists.iter().position(|it| it.name == ADJACENT), lists.len());
        if self.model.dimension != 2 {
            return Err(self.error(span, "slopes need `dimension 2`"));
        } else if known.is_none() {
            let offsets =
                if self.model.is_hexagonal() { hexagon(1) } else { box_or_diamond(2, 1, true) };
            self.add_neighbourhood(ADJACENT, offsets);
        }
        Ok(known.unwrap_or(next))
    }

    /// What `read` gives for this neighbour, wherever that lies from the cell's row.
    pub(super) fn at_neighbour(
        &self,
        neighbour: Neighbour,
        read: impl Fn(Neighbour) -> Expr,
    ) -> Expr {
        let shifted = match neighbour.clone() {
            _ if !self.model.is_hexagonal() => return read(neighbour),
            Neighbour::At(offset) if offset[1] & 1 == 0 => return read(neighbour),
            Neighbour::At(offset) => Neighbour::At(from_shifted_row(offset)),
            Neighbour::Listed { neighbourhood, index } => {
                Neighbour::Listed { neighbourhood: neighbourhood + 1, index }
            }
        };
        let (shifted, plain) = (read(shifted), read(neighbour));
        is_shifted(Expr::input(Input::Coordinate(1), plain.span)).select(shifted, plain)
    }

    /// A coordinate along x as a `double`, with the shift of its row.
    pub(super) fn along_row(&self, column: Expr, row: Expr) -> Expr {
        match self.model.lattice {
            Lattice::Square => column.to(Ty::F64),
            Lattice::Hexagonal => {
                column.to(Ty::F64).with(Op::Add, half_if(is_shifted(row), Ty::F64))
            }
        }
    }

    /// `OffsetX` on hexagons, from the stored offsets.
    pub(super) fn offset_in_widths(x: Expr, y: Expr) -> Expr {
        let is_odd = is_shifted(y).unary(Op::Not);
        x.to(Ty::F32).with(Op::Add, half_if(is_odd, Ty::F32))
    }
}
