//! Pictures of a grid with a legend, made line by line.
//!
//! A `View` picks the cells that show, a `Painter` colours them, a `Page` surrounds them with the
//! legend, and a `Film` stores the lines.

mod film;
mod gif;
mod lettering;
mod page;
mod painter;
mod png;
mod scale;
mod view;

use std::path::Path;

use self::film::{Film, Rgb};
use self::page::Page;
pub use self::painter::paint;
use self::painter::{Cell, Painter};
pub use self::scale::{Scale, round_up};
use self::view::View;
use crate::error::{Result, bail};
use crate::format::{Encoder, Saver, check_scalar};
use crate::output::Output;
use crate::{Band, Layout, Look, Summary};

pub const PNG_SAVER: Saver = Saver { check, create: create::<png::Still> };
pub const GIF_SAVER: Saver = Saver { check, create: create::<gif::Animation> };

fn check(_: &Path, layout: &Layout) -> Result<()> {
    check_scalar(layout, "a picture")?;
    check_look(layout, &layout.look)
}

fn check_look(layout: &Layout, look: &Look) -> Result<()> {
    if let Some([low, high]) =
        look.range.filter(|[low, high]| !(low <= high && low.is_finite() && high.is_finite()))
    {
        bail!("the colours cannot range from {low} to {high}; give two numbers, the lower first");
    }
    view::check_slice(layout, look.slice)
}

fn create<F: Film>(
    _: &Path,
    layout: &Layout,
    summary: &Summary,
    _: &mut Output,
) -> Result<Box<dyn Encoder>> {
    let frame = Frame::new(layout, summary, &layout.look, F::LONGEST_SIDE);
    let film = F::new(frame.page.size, &layout.look)?;
    Ok(Box::new(Picture { layout: layout.clone(), frame, film }))
}

struct Picture<F> {
    layout: Layout,
    frame: Frame,
    film: F,
}

struct Frame {
    view: View,
    painter: Painter,
    page: Page,
    row: Vec<Cell>,
}

impl Frame {
    fn new(layout: &Layout, summary: &Summary, look: &Look, longest_side: usize) -> Frame {
        let view = View::new(layout, look.slice, longest_side);
        let scale = Scale::new(summary, look, layout.kind);
        let slice = view.slice.map(|slice| slice.to_string().replace('=', " = "));
        let caption: Vec<_> =
            slice.iter().chain([&look.caption]).filter(|it| !it.is_empty()).cloned().collect();
        let page = Page::new(&view, &scale, &look.title, &caption.join(", "));
        let painter = Painter::new(scale, look.shaded, view.spacing(layout));
        Frame { view, painter, page, row: Vec::new() }
    }

    fn end(&mut self, film: &mut impl Film) -> Result<()> {
        let last_row = self.painter.push(Vec::new());
        self.page.add_row(&last_row, film)?;
        self.page.end(film)
    }
}

impl<F: Film> Encoder for Picture<F> {
    fn write(&mut self, position: usize, band: &Band, output: &mut Output) -> Result<()> {
        self.write_over(position, band, &[], output)
    }

    fn write_over(
        &mut self,
        position: usize,
        band: &Band,
        terrain: &[f64],
        output: &mut Output,
    ) -> Result<()> {
        let (frame, kind) = (&mut self.frame, self.layout.kind);
        let end = position + band.values.len() / kind.bytes();
        while let Some(i) = frame.view.next_before(end).map(|shown| shown - position) {
            let value = band.number(i, kind).map_or(f64::NAN, |number| number.real());
            frame.row.push(Cell { value, height: terrain.get(i).copied().unwrap_or(f64::NAN) });
            if frame.row.len() == frame.view.cells[0] {
                let colours: Vec<Rgb> = frame.painter.push(std::mem::take(&mut frame.row));
                frame.page.add_row(&colours, &mut self.film)?;
                self.film.drain(output)?;
            }
        }
        Ok(())
    }

    fn next_frame(&mut self, summary: &Summary, look: &Look, output: &mut Output) -> Result<()> {
        check_look(&self.layout, look)?;
        let next = Frame::new(&self.layout, summary, look, F::LONGEST_SIDE);
        if next.page.size != self.frame.page.size {
            bail!("every frame must show a slice of the same size");
        }
        std::mem::replace(&mut self.frame, next).end(&mut self.film)?;
        self.film.next_frame(look)?;
        self.film.drain(output)
    }

    fn finish(mut self: Box<Self>, output: &mut Output) -> Result<()> {
        self.frame.end(&mut self.film)?;
        self.film.finish(output)
    }
}
