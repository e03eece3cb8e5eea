//! Lays out the map, its heading and its colour bar, and renders them a line at a time.

use super::axes::MapAxes;
use super::lettering::TextLine;
use super::scale::Scale;
use super::sink::{FrameSink, Rgb};
use super::view::View;
use crate::error::Result;
use crate::hexagons;

pub const PAPER: Rgb = [255; 3];
const INK: u8 = 30;
const OUTLINE: Rgb = [110; 3];

pub struct Page {
    /// It does not depend on any text, so all frames of an animation share it.
    pub size: [usize; 2],
    marks: Vec<Mark>,
    map_corner: [usize; 2],
    cell_size: [usize; 2],
    hexagons: Option<Hexagons>,
    next_line: usize,
}

/// The lines of a map of hexagons cross two rows.
struct Hexagons {
    cells: [usize; 2],
    pixels: [usize; 2],
    /// The number of rows so far, and the colours of the last.
    rows: usize,
    above: Vec<Rgb>,
}

struct Mark {
    corner: [usize; 2],
    size: [usize; 2],
    fill: Fill,
}

enum Fill {
    Plain(Rgb),
    Text(Vec<u8>),
}

impl Page {
    pub fn new(
        view: &View,
        scale: &Scale,
        [title, caption]: [&str; 2],
        axes: Option<MapAxes>,
    ) -> Page {
        let [width, height] = view.pixels;
        // All lengths are in letters, which grow with the map so as to be legible on a slide.
        let letter = width.max(height) / 30;
        let heading_width = width.max(18 * letter);
        // The room for coordinates on the left, and for those and the scale bar below.
        let [margin, footer] =
            if axes.is_some() { [9 * letter / 2, 5 * letter / 2] } else { [letter, 0] };
        let (left, top) = (margin + (heading_width - width) / 2, 3 * letter);
        let cell_size = [0, 1].map(|axis| view.pixels[axis] / view.cells[axis]);
        let hexagons = view.is_hexagonal.then(|| Hexagons {
            cells: view.cells,
            pixels: view.pixels,
            rows: 0,
            above: vec![],
        });
        let mut page = Page {
            size: [0; 2],
            marks: vec![],
            map_corner: [left, top],
            cell_size,
            hexagons,
            next_line: 0,
        };
        let pen = (letter / 20).max(1);
        page.outline([left, top], view.pixels, pen);

        if let Some(axes) = axes {
            page.axes(axes, view.pixels, letter, pen);
        }

        let caption = TextLine::new(caption, letter, heading_width * 3 / 5);
        let title = TextLine::new(title, letter * 7 / 5, heading_width - caption.size[0] - letter);
        let right = margin + heading_width;
        page.text([margin, letter * 17 / 10], [0, 1], title);
        page.text([right, letter * 18 / 10], [2, 1], caption);

        let is_wide = width > 2 * height;
        let length = if is_wide { width - 4 * letter } else { height };
        let bar = if is_wide {
            [left + 2 * letter, top + height + footer + letter]
        } else {
            [right + letter, top]
        };
        // Gives the corner and size of a part of the bar, whose low end is at the left or bottom.
        let part = |along: usize, long: usize, across: usize, broad: usize| match is_wide {
            true => ([bar[0] + along, bar[1] + across], [long, broad]),
            false => ([bar[0] + across, bar[1] + length - along - long], [broad, long]),
        };
        let (corner, size) = part(0, length, 0, letter);
        page.outline(corner, size, pen);
        for along in 0..length {
            let colour = scale.bar_colour((along as f64 + 0.5) / length as f64);
            page.rectangle(part(along, 1, 0, letter), colour);
        }
        let ticks = scale.ticks();
        let widest = if is_wide {
            (length / ticks.len().max(1)).min(6 * letter) * 9 / 10
        } else {
            4 * letter
        };
        for (fraction, label) in ticks {
            let along = ((fraction * length as f64) as usize).min(length - pen);
            page.rectangle(part(along, pen, letter, letter / 3), OUTLINE);
            let anchor = if is_wide { [1, 0] } else { [0, 1] };
            page.text(
                part(along, 0, letter * 3 / 2, 0).0,
                anchor,
                TextLine::new(&label, letter, widest),
            );
        }
        page.size = match is_wide {
            true => [right + letter, bar[1] + letter * 7 / 2],
            false => [bar[0] + 6 * letter, top + height + footer + letter * 5 / 4],
        };
        page
    }

    fn axes(&mut self, axes: MapAxes, [width, height]: [usize; 2], letter: usize, pen: usize) {
        let ([left, top], tick, small) = (self.map_corner, letter / 4, letter * 4 / 5);
        let ([across, down], bottom) = (axes.ticks, top + height);
        for (at, label) in across {
            self.rectangle(([left + at, bottom], [pen, tick + pen]), OUTLINE);
            self.text(
                [left + at, bottom + tick + pen],
                [1, 0],
                TextLine::new(&label, small, 4 * letter),
            );
        }
        for (at, label) in down {
            self.rectangle(([left - tick - pen, top + at], [tick, pen]), OUTLINE);
            self.text(
                [left - 2 * tick, top + at],
                [2, 1],
                TextLine::new(&label, small, 7 * letter / 2),
            );
        }
        let [start, middle] = [left + width - axes.bar_length.min(width), bottom + 5 * letter / 2];
        self.rectangle(([start, middle - tick / 2], [axes.bar_length, tick]), [INK; 3]);
        self.text(
            [start - 2 * tick, middle],
            [2, 1],
            TextLine::new(&axes.bar_label, small, 4 * letter),
        );
    }

    /// Adds the lines of the next row of cells, and any above the map. An empty row is none.
    pub fn add_row(&mut self, colours: &[Rgb], sink: &mut impl FrameSink) -> Result<()> {
        if colours.is_empty() {
            return Ok(());
        }
        let ([left, top], [cell_width, cell_height]) = (self.map_corner, self.cell_size);
        while self.next_line < top {
            sink.add_line(&self.render_line())?;
        }
        if let Some(hexagons) = self.hexagons.take() {
            return self.add_hexagons(hexagons, colours, sink);
        }
        for _ in 0..cell_height {
            let mut line = self.render_line();
            line[left..]
                .chunks_mut(cell_width)
                .zip(colours)
                .for_each(|(cell, &colour)| cell.fill(colour));
            sink.add_line(&line)?;
        }
        Ok(())
    }

    /// Adds the lines down to the centres of this row, or after the last row to the map's edge.
    fn add_hexagons(
        &mut self,
        map: Hexagons,
        colours: &[Rgb],
        sink: &mut impl FrameSink,
    ) -> Result<()> {
        let (Hexagons { cells, pixels, rows: row, above }, [left, top]) = (map, self.map_corner);
        let place = |axis: usize, pixel: usize| {
            (pixel as f64 + 0.5) * cells[axis] as f64 / pixels[axis] as f64
        };
        let end = if row + 1 == cells[1] { cells[1] as f64 } else { row as f64 + 0.5 };
        while place(1, self.next_line - top) < end {
            let y = place(1, self.next_line - top);
            let mut line = self.render_line();
            for (x, pixel) in line[left..][..pixels[0]].iter_mut().enumerate() {
                let [column, at] = hexagons::cell_at([place(0, x), y]);
                let colours = if at < row as i64 && row > 0 { &above } else { colours };
                *pixel = colours[column.clamp(0, cells[0] as i64 - 1) as usize];
            }
            sink.add_line(&line)?;
        }
        self.hexagons = Some(Hexagons { cells, pixels, rows: row + 1, above: colours.into() });
        Ok(())
    }

    /// Adds the lines below the map.
    pub fn end(&mut self, sink: &mut impl FrameSink) -> Result<()> {
        (self.next_line..self.size[1]).try_for_each(|_| sink.add_line(&self.render_line()))
    }

    fn render_line(&mut self) -> Vec<Rgb> {
        let mut line = vec![PAPER; self.size[0]];
        for Mark { corner: [left, top], size: [width, height], fill } in &self.marks {
            let Some(row) = self.next_line.checked_sub(*top).filter(|row| row < height) else {
                continue;
            };
            let pixels = line[*left..].iter_mut().take(*width);
            match fill {
                Fill::Plain(colour) => pixels.for_each(|pixel| *pixel = *colour),
                Fill::Text(coverage) => {
                    for (pixel, &ink) in pixels.zip(&coverage[row * width..]).filter(|it| *it.1 > 0)
                    {
                        *pixel = [255 - (u16::from(ink) * u16::from(255 - INK) / 255) as u8; 3];
                    }
                }
            }
        }
        self.next_line += 1;
        line
    }

    fn rectangle(&mut self, (corner, size): ([usize; 2], [usize; 2]), colour: Rgb) {
        self.marks.push(Mark { corner, size, fill: Fill::Plain(colour) });
    }

    /// A slightly larger rectangle, of which a rim stays visible.
    fn outline(&mut self, corner: [usize; 2], size: [usize; 2], pen: usize) {
        self.rectangle((corner.map(|at| at - pen), size.map(|length| length + 2 * pen)), OUTLINE);
    }

    /// `halves` says how much of the text lies before `point` on each axis: none, half or all.
    fn text(
        &mut self,
        point: [usize; 2],
        halves: [usize; 2],
        TextLine { size, coverage }: TextLine,
    ) {
        let corner = [0, 1].map(|axis| point[axis].saturating_sub(size[axis] * halves[axis] / 2));
        self.marks.push(Mark { corner, size, fill: Fill::Text(coverage) });
    }
}
