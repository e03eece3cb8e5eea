//! Stores a frame in 256 colours, chosen from the look so that an animation does not flicker.

use std::io::{self, Write};

use super::painter::lit;
use super::sink::{FrameSink, Rgb};
use crate::error::Result;
use crate::grid::look::{Look, NAN_COLOUR};

/// In hundredths of a second.
pub const DELAY: u16 = 10;
const GREYS: usize = 52;

/// A whole GIF of one frame.
pub struct Frame {
    size: [u16; 2],
    palette: Palette,
    pixels: Vec<u8>,
}

impl FrameSink for Frame {
    const LONGEST_SIDE: usize = 1024;

    fn new(size: [usize; 2], look: &Look) -> Result<Frame> {
        Ok(Frame {
            size: size.map(|length| length as u16),
            palette: Palette::new(palette(look)),
            pixels: Vec::new(),
        })
    }

    fn add_line(&mut self, line: &[Rgb]) -> Result<()> {
        self.pixels.extend(line.iter().map(|&colour| self.palette.index_of(colour)));
        Ok(())
    }

    fn finish(self, file: &mut dyn Write) -> Result<()> {
        let ([width, height], palette) = (self.size, Some(self.palette.colours.concat()));
        let buffer = self.pixels.into();
        let frame =
            gif::Frame { width, height, delay: DELAY, palette, buffer, ..Default::default() };
        let mut encoder = start(self.size)?;
        encoder.write_frame(&frame).map_err(io::Error::other)?;
        Ok(file.write_all(&encoder.into_inner().map_err(io::Error::other)?)?)
    }
}

/// An encoder that has written all that comes before the first frame.
pub fn start([width, height]: [u16; 2]) -> io::Result<gif::Encoder<Vec<u8>>> {
    let mut encoder =
        gif::Encoder::new(Vec::new(), width, height, &[]).map_err(io::Error::other)?;
    encoder.set_repeat(gif::Repeat::Infinite).map_err(io::Error::other)?;
    Ok(encoder)
}

fn palette(look: &Look) -> Vec<Rgb> {
    let lights: &[f64] = if look.shaded { &[1.0, 0.65, 0.3] } else { &[1.0] };
    let levels = (255 - GREYS) / lights.len();
    let colours = (0..levels).map(|level| look.colours.colour(level as f64 / (levels - 1) as f64));
    let greys = (0..GREYS).map(|level| [(level * 255 / (GREYS - 1)) as u8; 3]);
    greys
        .chain([NAN_COLOUR])
        .chain(colours.flat_map(|colour| lights.iter().map(move |&light| lit(colour, light))))
        .collect()
}

/// Up to 256 colours.
pub struct Palette {
    pub colours: Vec<Rgb>,
    /// The entry for each colour met so far, by the top six bits of its channels.
    nearest: Vec<Option<u8>>,
}

impl Palette {
    pub fn new(colours: Vec<Rgb>) -> Palette {
        Palette { colours, nearest: vec![None; 1 << 18] }
    }

    /// The entry that is most like a colour.
    #[inline]
    pub fn index_of(&mut self, colour: Rgb) -> u8 {
        let key = colour.iter().fold(0, |key, &channel| key << 6 | usize::from(channel >> 2));
        let distance = |entry: &Rgb| -> u32 {
            entry.iter().zip(colour).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
        };
        let entries = (0..=u8::MAX).zip(&self.colours);
        let nearest = || entries.min_by_key(|(_, entry)| distance(entry)).map_or(0, |it| it.0);
        *self.nearest[key].get_or_insert_with(nearest)
    }
}
