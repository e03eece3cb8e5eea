//! The model that is running, and where its cells lie.
//!
//! A *place* is counted in cells from the corner of a plane, and a *point* in the map's coordinates.

use std::sync::Arc;

use camelot_rasters::{Georef, Slice, hexagons};
use camelot_run::Run;
use camelot_runtime::files::hexagons::map_of_cells;
use carpet_lang::World;
use carpet_lang::ir::Model;

#[derive(Clone)]
pub struct GridInfo {
    pub model: Arc<Model>,
    pub world: World,
    pub georef: Option<Georef>,
    /// Whether lengths on the map are known in metres.
    pub has_metres: bool,
}

/// Which of x, y and z run across and down a plane.
pub fn axes_of(plane: Slice) -> [usize; 2] {
    [[1, 2], [0, 2], [0, 1]][plane.axis]
}

impl GridInfo {
    pub fn of(run: &Run) -> GridInfo {
        GridInfo {
            model: run.model().clone(),
            world: run.world().clone(),
            georef: run.georef().cloned(),
            has_metres: run.georef().is_some_and(Georef::has_unit),
        }
    }

    /// Whether a file gives the same cells on both.
    pub fn has_cells_of(&self, other: &GridInfo) -> bool {
        (self.world.size, self.world.map_stride, &self.georef)
            == (other.world.size, other.world.map_stride, &other.georef)
    }

    /// The cells across and down a plane.
    pub fn extent(&self, plane: Slice) -> [usize; 2] {
        axes_of(plane).map(|axis| self.world.size[axis])
    }

    pub fn point_at(&self, place: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| self.world.map_edge[axis] + place[axis] * self.world.map_stride[axis])
    }

    /// As [`Self::point_at`], to a hundredth of a cell.
    pub fn rounded_point_at(&self, place: [f64; 2]) -> [f64; 2] {
        let decimals = (2.0 - self.world.map_stride[0].abs().log10()).max(0.0) as usize;
        self.point_at(place).map(|exact| format!("{exact:.decimals$}").parse().unwrap_or(exact))
    }

    pub fn place_of(&self, point: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| (point[axis] - self.world.map_edge[axis]) / self.world.map_stride[axis])
    }

    pub fn centre_of(&self, cell: [usize; 2]) -> [f64; 2] {
        match self.model.is_hexagonal() {
            true => hexagons::centre(cell.map(|at| at as i64)),
            false => cell.map(|at| at as f64 + 0.5),
        }
    }

    /// It may lie off the plane.
    pub fn cell_at(&self, place: [f64; 2]) -> [i64; 2] {
        match self.model.is_hexagonal() {
            true => hexagons::cell_at(place),
            false => place.map(|at| at.floor() as i64),
        }
    }

    /// The corners of a cell, from its centre.
    pub fn corners(&self) -> &'static [[f64; 2]] {
        match self.model.is_hexagonal() {
            true => &hexagons::CORNERS,
            false => &[[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]],
        }
    }

    /// The map of the cells of a plane, if that looks down on one.
    pub fn map(&self, plane: Slice) -> Option<Georef> {
        let is_plan = self.model.dimension > 1 && plane.axis == 2;
        self.georef.as_ref().filter(|_| is_plan).map(|map| map_of_cells(&self.world, map))
    }

    /// For each row of a plane, the distance between its cells and that to the next row.
    pub fn spacing_by_row(&self, plane: Slice) -> impl Fn(f64) -> [f64; 2] + use<> {
        let on_map = self.map(plane).map(|map| map.cell_sides_by_row());
        let plain = if plane.axis == 2 { self.world.map_stride.map(f64::abs) } else { [1.0; 2] };
        move |row| on_map.as_ref().map_or(plain, |sides| sides(row))
    }
}
