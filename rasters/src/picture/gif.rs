//! Stores frames in 256 colours, chosen from the look so that they do not flicker.

use std::io::{self, Write};

use super::film::{Film, Rgb};
use super::painter::lit;
use crate::Look;
use crate::error::Result;
use crate::output::Output;

/// In hundredths of a second. The last frame stays longer, to mark where the loop ends.
const DELAY: u16 = 10;
const LAST_DELAY: u16 = 150;
const GREYS: usize = 52;

pub struct Animation {
    encoder: gif::Encoder<Vec<u8>>,
    size: [u16; 2],
    palette: Vec<Rgb>,
    /// The palette's entry for each colour met so far, by the top six bits of its channels.
    nearest: Vec<Option<u8>>,
    pixels: Vec<u8>,
}

impl Film for Animation {
    const LONGEST_SIDE: usize = 1024;

    fn new(size: [usize; 2], look: &Look) -> Result<Animation> {
        let size = size.map(|length| length as u16);
        let mut encoder =
            gif::Encoder::new(Vec::new(), size[0], size[1], &[]).map_err(io::Error::other)?;
        encoder.set_repeat(gif::Repeat::Infinite).map_err(io::Error::other)?;
        Ok(Animation {
            encoder,
            size,
            palette: palette(look),
            nearest: vec![None; 1 << 18],
            pixels: Vec::new(),
        })
    }

    fn add_line(&mut self, line: &[Rgb]) -> Result<()> {
        for colour in line {
            let key = colour.iter().fold(0, |key, &channel| key << 6 | usize::from(channel >> 2));
            self.pixels
                .push(*self.nearest[key].get_or_insert_with(|| nearest(&self.palette, colour)));
        }
        Ok(())
    }

    fn drain(&mut self, output: &mut Output) -> Result<()> {
        Ok(output.file.write_all(&std::mem::take(self.encoder.get_mut()))?)
    }

    fn next_frame(&mut self, look: &Look) -> Result<()> {
        self.end_frame(DELAY)?;
        let palette = palette(look);
        if palette != self.palette {
            self.palette = palette;
            self.nearest.fill(None);
        }
        Ok(())
    }

    fn finish(mut self, output: &mut Output) -> Result<()> {
        self.end_frame(LAST_DELAY)?;
        Ok(output.file.write_all(&self.encoder.into_inner().map_err(io::Error::other)?)?)
    }
}

impl Animation {
    fn end_frame(&mut self, delay: u16) -> io::Result<()> {
        let ([width, height], palette) = (self.size, Some(self.palette.concat()));
        let buffer = std::mem::take(&mut self.pixels).into();
        let frame = gif::Frame { width, height, delay, palette, buffer, ..Default::default() };
        self.encoder.write_frame(&frame).map_err(io::Error::other)
    }
}

fn palette(look: &Look) -> Vec<Rgb> {
    let lights: &[f64] = if look.shaded { &[1.0, 0.65, 0.3] } else { &[1.0] };
    let levels = (256 - GREYS) / lights.len();
    let colours = (0..levels).map(|level| look.colours.colour(level as f64 / (levels - 1) as f64));
    let greys = (0..GREYS).map(|level| [(level * 255 / (GREYS - 1)) as u8; 3]);
    greys
        .chain(colours.flat_map(|colour| lights.iter().map(move |&light| lit(colour, light))))
        .collect()
}

fn nearest(palette: &[Rgb], colour: &Rgb) -> u8 {
    let distance = |entry: &Rgb| -> u32 {
        entry.iter().zip(colour).map(|(a, b)| u32::from(a.abs_diff(*b)).pow(2)).sum()
    };
    (0..=u8::MAX)
        .zip(palette)
        .min_by_key(|(_, entry)| distance(entry))
        .map_or(0, |(index, _)| index)
}
