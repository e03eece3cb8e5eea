//! Writes the frames of a figure: as a PNG, which may be animated, as one for each, or as a GIF.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use camelot_rasters::{ColourMap, Palette, write_file};
use camelot_run::{Error, Result};
use camelot_runtime::files::{TimeStamp, frame_name, has_placeholder};
use color_quant::NeuQuant;
use eframe::egui::ColorImage;

/// 300 dpi.
const PIXELS_A_METRE: u32 = 11_811;

pub struct FigureFile {
    path: PathBuf,
    size: [usize; 2],
    frame_rate: u16,
    is_gif: bool,
    /// One set of colours for all frames, so that they do not flicker.
    palette: Palette,
    /// The frames so far wait in a file without a name, so that nothing is left if the film is stopped.
    draft: std::fs::File,
    encoder: Option<Encoder>,
    frames: u32,
}

enum Encoder {
    Png(png::Writer<std::fs::File>),
    Gif(gif::Encoder<std::fs::File>),
}

impl FigureFile {
    pub fn new(path: &Path, size: [usize; 2], frame_rate: u16) -> Result<FigureFile> {
        let is_gif = camelot_rasters::is_animation(path);
        if !camelot_rasters::is_picture(path) || is_gif && has_placeholder(path, None) {
            let forms =
                "a figure is a .png, and a film a .gif, a .png, or a .png with {step} in its name";
            return Err(Error::at(path)(forms));
        }
        camelot_rasters::check_file(&frame_name(path, &TimeStamp::default()))?;
        let (path, draft, palette) = (path.into(), tempfile::tempfile()?, Palette::new(Vec::new()));
        Ok(FigureFile { path, size, frame_rate, is_gif, palette, draft, encoder: None, frames: 0 })
    }

    pub fn needs_palette(&self) -> bool {
        self.is_gif
    }

    /// From a typical frame, and from the colour maps, of which other frames may show more.
    pub fn choose_palette(&mut self, image: &ColorImage, maps: impl Iterator<Item = ColourMap>) {
        const SAMPLES: usize = 1 << 16;
        let pixels = image.pixels().iter().step_by(image.pixels().len().div_ceil(SAMPLES) | 1);
        let mut samples: Vec<_> = pixels.flat_map(|pixel| pixel.to_array()).collect();
        for map in maps {
            let colours = (0..SAMPLES / 4).map(|at| map.colour((at % 256) as f64 / 255.0));
            samples.extend(colours.flat_map(|[red, green, blue]| [red, green, blue, 255]));
        }
        // Paper and ink are kept as they are.
        let mut colours = vec![[255; 3], [30; 3]];
        colours.extend(NeuQuant::new(1, 254, &samples).color_map_rgb().as_chunks::<3>().0);
        self.palette = Palette::new(colours);
    }

    /// It is one of `count` frames.
    pub fn add(&mut self, image: &ColorImage, stamp: &TimeStamp, count: usize) -> Result {
        let pixels: Vec<_> = image.pixels().iter().map(|it| [it.r(), it.g(), it.b()]).collect();
        if has_placeholder(&self.path, None) {
            return Ok(write_file(&frame_name(&self.path, stamp), |file| {
                let mut writer = png_writer(file, self.size, None)?;
                writer.write_image_data(pixels.as_flattened())?;
                Ok(writer.finish()?)
            })?);
        }
        self.append(&pixels, count).map_err(Error::at(&self.path))
    }

    fn append(&mut self, pixels: &[[u8; 3]], count: usize) -> io::Result<()> {
        let [width, height] = self.size.map(|side| side as u16);
        let encoder = match self.encoder.take() {
            Some(encoder) => encoder,
            None if self.is_gif => {
                let colours = self.palette.colours.as_flattened();
                let gif = gif::Encoder::new(self.draft.try_clone()?, width, height, colours);
                let mut gif = gif.map_err(io::Error::other)?;
                gif.set_repeat(gif::Repeat::Infinite).map_err(io::Error::other)?;
                Encoder::Gif(gif)
            }
            None => {
                let animation = (count > 1).then_some((count as u32, self.frame_rate));
                Encoder::Png(png_writer(self.draft.try_clone()?, self.size, animation)?)
            }
        };
        self.frames += 1;
        match self.encoder.insert(encoder) {
            Encoder::Png(png) => Ok(png.write_image_data(pixels.as_flattened())?),
            Encoder::Gif(gif) => {
                // Delays are whole hundredths of a second, so they alternate to keep the rate.
                let end = |frames: u32| frames * 100 / u32::from(self.frame_rate);
                let delay = (end(self.frames) - end(self.frames - 1)) as u16;
                let buffer = pixels.iter().map(|&colour| self.palette.index_of(colour)).collect();
                let frame = gif::Frame { width, height, delay, buffer, ..Default::default() };
                gif.write_frame(&frame).map_err(io::Error::other)
            }
        }
    }

    pub fn finish(&mut self) -> Result {
        let Some(encoder) = self.encoder.take() else { return Ok(()) };
        Ok(write_file(&self.path, |file| {
            match encoder {
                Encoder::Png(png) => png.finish()?,
                Encoder::Gif(gif) => drop(gif.into_inner().map_err(io::Error::other)?),
            }
            io::Seek::rewind(&mut self.draft)?;
            io::copy(&mut self.draft, file).map(drop)
        })?)
    }
}

/// An animation has so many frames, at so many a second.
fn png_writer<W: Write>(
    file: W,
    [width, height]: [usize; 2],
    animation: Option<(u32, u16)>,
) -> io::Result<png::Writer<W>> {
    let mut encoder = png::Encoder::new(file, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let (xppu, yppu) = (PIXELS_A_METRE, PIXELS_A_METRE);
    encoder.set_pixel_dims(Some(png::PixelDimensions { xppu, yppu, unit: png::Unit::Meter }));
    if let Some((frames, rate)) = animation {
        encoder.set_animated(frames, 0)?;
        encoder.set_frame_delay(1, rate)?;
    }
    Ok(encoder.write_header()?)
}
