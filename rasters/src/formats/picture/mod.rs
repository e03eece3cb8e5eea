//! Pictures of a grid with a legend, made line by line.
//!
//! A `View` picks the cells that show, a `Painter` colours them, a `Page` surrounds them with the
//! legend, and a `FrameSink` stores the lines.

mod animation;
mod axes;
mod gif;
mod lettering;
mod page;
mod painter;
mod png;
mod scale;
mod sink;
mod view;

use std::io::Write;

pub use self::animation::Animation;
pub use self::axes::MapAxes;
pub use self::gif::Palette;
pub use self::lettering::font;
use self::page::Page;
pub use self::painter::paint;
use self::painter::{Cell, Painter};
pub use self::scale::{Scale, round_up, rounded_threshold};
use self::sink::{FrameSink, Rgb};
use self::view::View;
use crate::codec::{Description, Encoder, Saver, check_scalar};
use crate::error::{Result, bail};
use crate::grid::{Layout, Summary};
use crate::output::Output;
use crate::values::Band;
use crate::values::kind::Kind;

pub const PNG_SAVER: Saver = saver::<png::Still>();
pub const GIF_SAVER: Saver = saver::<gif::Frame>();

/// A picture's caption is its description.
const fn saver<F: FrameSink>() -> Saver {
    Saver { description: Description::Within, ..Saver::new(check, create::<F>) }
}

fn check(layout: &Layout) -> Result<()> {
    check_scalar(layout, "a picture")?;
    let is_unsound = |[low, high]: &[f64; 2]| !(low <= high && low.is_finite() && high.is_finite());
    if let Some([low, high]) = layout.look.range.filter(is_unsound) {
        bail!("the colours cannot range from {low} to {high}; give two numbers, the lower first");
    }
    view::check_slice(layout, layout.look.slice)
}

fn create<F: FrameSink>(
    layout: &Layout,
    summary: &Summary,
    _: &mut Output,
) -> Result<Box<dyn Encoder>> {
    Ok(Box::new(Picture::<F>::new(layout, summary)?))
}

struct Picture<F> {
    kind: Kind,
    view: View,
    painter: Painter,
    page: Page,
    row: Vec<Cell>,
    sink: F,
}

impl<F: FrameSink> Picture<F> {
    fn new(layout: &Layout, summary: &Summary) -> Result<Picture<F>> {
        let look = &layout.look;
        let view = View::new(layout, look.slice, F::LONGEST_SIDE);
        let scale = Scale::new(summary, look, layout.kind);
        let slice = view.slice.map(|slice| slice.to_string().replace('=', " = "));
        let caption: Vec<_> =
            slice.iter().chain([&look.caption]).filter(|it| !it.is_empty()).cloned().collect();
        let page = Page::new(
            &view,
            &scale,
            [&look.title, &caption.join(", ")],
            MapAxes::of(layout, &view),
        );
        let painter = Painter::new(scale, look.shaded, view.spacing(layout));
        let sink = F::new(page.size, look)?;
        Ok(Picture { kind: layout.kind, view, painter, page, row: Vec::new(), sink })
    }

    /// Takes the cells from `position` on.
    fn add(
        &mut self,
        position: usize,
        band: &Band,
        terrain: &[f64],
        file: &mut dyn Write,
    ) -> Result<()> {
        let kind = self.kind;
        let end = position + band.values.len() / kind.bytes();
        while let Some(i) = self.view.next_before(end).map(|shown| shown - position) {
            let value = band.number(i, kind).map(|number| number.real());
            self.push(Cell { value, height: terrain.get(i).copied().unwrap_or(f64::NAN) }, file)?;
        }
        Ok(())
    }

    /// Takes the next of the cells that show.
    fn push(&mut self, cell: Cell, file: &mut dyn Write) -> Result<()> {
        self.row.push(cell);
        if self.row.len() == self.view.cells[0] {
            let colours: Vec<Rgb> = self.painter.push(std::mem::take(&mut self.row));
            self.page.add_row(&colours, &mut self.sink)?;
            self.sink.drain(file)?;
        }
        Ok(())
    }

    fn end(mut self, file: &mut dyn Write) -> Result<()> {
        let last_row = self.painter.push(Vec::new());
        self.page.add_row(&last_row, &mut self.sink)?;
        self.page.end(&mut self.sink)?;
        self.sink.finish(file)
    }
}

impl<F: FrameSink> Encoder for Picture<F> {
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
        self.add(position, band, terrain, &mut output.file)
    }

    fn finish(self: Box<Self>, output: &mut Output) -> Result<()> {
        self.end(&mut output.file)
    }
}
