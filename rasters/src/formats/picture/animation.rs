//! A GIF whose frames share one colour scale.
//!
//! That scale is known only after the last frame. So until then the cells that show are kept in a
//! file beside the GIF, which a resumed run can add to.

use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use lz4_flex::block::{compress_prepend_size, decompress_size_prepended};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::painter::Cell;
use super::sink::FrameSink;
use super::view::View;
use super::{Picture, gif};
use crate::codec::sidecars::Sidecars;
use crate::error::{Error, Fault, Result};
use crate::grid::{Layout, Summary};
use crate::output::{GrowingFile, Output, Progress};
use crate::values::Band;

const TRAILER: u8 = 0x3b;
/// How far into a frame its delay stands.
const DELAY_OFFSET: usize = 4;
/// In hundredths of a second. The last frame stays longer, to mark where the loop ends.
const LAST_DELAY: u16 = 150;

pub struct Animation {
    path: PathBuf,
    layout: Layout,
    frames: GrowingFile,
    /// The frame in hand, and how many of the grid's cells it has seen.
    current: Option<(Frame, View, usize)>,
    /// The terrain of the last frame that had a new one.
    heights: ByteBuf,
}

/// The cells of a frame that show. In the file, the bytes of each list are compressed.
#[derive(Default, Serialize, Deserialize)]
struct Frame {
    caption: String,
    range: Option<[f64; 2]>,
    extremes: [f64; 2],
    values: ByteBuf,
    missing: ByteBuf,
    /// As floats. In the file there are none if they are those of the frame before.
    heights: ByteBuf,
}

impl Animation {
    /// The file in which the frames of this GIF wait.
    pub fn frames_file(path: &Path) -> PathBuf {
        path.with_added_extension("frames")
    }

    pub fn create(path: &Path, layout: &Layout) -> Result<Animation, Error> {
        let frames = GrowingFile::create(&Animation::frames_file(path), &[]);
        Ok(Animation::of(path, layout, frames.map_err(|error| Fault::from(error).in_file(path))?))
    }

    /// Starts with the frames that it had at `progress`. `None` if they are no longer there.
    pub fn resume(
        path: &Path,
        layout: &Layout,
        progress: Progress,
    ) -> Result<Option<Animation>, Error> {
        let frames = GrowingFile::resume(&Animation::frames_file(path), progress);
        let frames = frames.and_then(|it| it.map(|it| it.cut_back().map(|()| it)).transpose());
        let frames = frames.map_err(|error| Fault::from(error).in_file(path))?;
        Ok(frames.map(|frames| Animation::of(path, layout, frames)))
    }

    fn of(path: &Path, layout: &Layout, frames: GrowingFile) -> Animation {
        Animation {
            path: path.into(),
            layout: layout.clone(),
            frames,
            current: None,
            heights: ByteBuf::new(),
        }
    }

    /// A frame with a `range` keeps that, whatever the others have.
    pub fn begin_frame(&mut self, caption: &str, range: Option<[f64; 2]>, summary: &Summary) {
        let frame = Frame {
            caption: caption.into(),
            range,
            extremes: [summary.min, summary.max],
            ..Frame::default()
        };
        let view = View::new(&self.layout, self.layout.look.slice, gif::Frame::LONGEST_SIDE);
        self.current = Some((frame, view, 0));
    }

    /// Gives the frame in hand its next cells, as [`crate::Writer::write_over`] does.
    pub fn write_over(&mut self, band: &Band, terrain: &[f64]) {
        let (frame, view, position) = self.current.as_mut().expect("a frame has been begun");
        let bytes = self.layout.kind.bytes();
        let first = std::mem::replace(position, *position + band.values.len() / bytes);
        while let Some(at) = view.next_before(*position).map(|shown| shown - first) {
            frame.values.extend_from_slice(&band.values[at * bytes..][..bytes]);
            frame.missing.push(u8::from(band.missing.get(at) == Some(&true)));
            frame
                .heights
                .extend(terrain.get(at).into_iter().flat_map(|&it| (it as f32).to_le_bytes()));
        }
    }

    pub fn end_frame(&mut self) -> Result<(), Error> {
        let (mut frame, ..) = self.current.take().expect("a frame has been begun");
        match frame.heights == self.heights {
            true => frame.heights.clear(),
            false => self.heights = frame.heights.clone(),
        }
        for list in [&mut frame.values, &mut frame.missing, &mut frame.heights] {
            *list = compress_prepend_size(list).into();
        }
        let bytes = postcard::to_stdvec(&frame).expect("every list knows its length");
        let length = (bytes.len() as u64).to_le_bytes();
        let appended = self.frames.append(&length).and_then(|()| self.frames.append(&bytes));
        self.frames.end_frame();
        appended.map_err(|error| Fault::from(error).in_file(&self.path))
    }

    /// Puts the frames so far on the disk, where a resumed run finds them.
    pub fn publish(&mut self) -> Result<Progress, Error> {
        let synced = match self.frames.draft.take() {
            Some(draft) => draft.commit().map(drop),
            None => self.frames.file.sync_data(),
        };
        synced.map_err(|error| Fault::from(error).in_file(&self.path))?;
        Ok(self.frames.progress)
    }

    /// Writes the GIF of the frames so far. Unless `keeps_frames`, no run can add to it afterwards.
    pub fn finish(self, keeps_frames: bool) -> Result<(), Error> {
        self.draw().map_err(|fault| fault.in_file(&self.path))?;
        if !keeps_frames && self.frames.draft.is_none() {
            let _ = std::fs::remove_file(Animation::frames_file(&self.path));
        }
        Ok(())
    }

    fn draw(&self) -> Result<()> {
        let mut all = Summary { min: f64::MAX, max: f64::MIN, any_missing: false };
        for frame in self.stored_frames() {
            let [min, max] = frame?.extremes;
            (all.min, all.max) = (all.min.min(min), all.max.max(max));
        }
        let (mut output, head) = (Output::create(&self.path)?, gif::start([1, 1])?.get_ref().len());
        let (mut frames, mut heights, mut drawn) = (self.stored_frames(), Vec::new(), 0);
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(8);
        while drawn < self.frames.progress.frames {
            let mut group = Vec::new();
            for frame in frames.by_ref().take(threads) {
                let mut frame = frame?;
                let own = unpacked(&frame.heights)?;
                if !own.is_empty() {
                    heights = own;
                }
                frame.heights = heights.clone().into();
                group.push(frame);
            }
            let (layout, all) = (&self.layout, &all);
            let gifs: Vec<_> = std::thread::scope(|scope| {
                let painters: Vec<_> =
                    group.iter().map(|it| scope.spawn(move || it.draw(layout, all))).collect();
                painters.into_iter().map(|it| it.join().expect("drawing does not panic")).collect()
            });
            for gif in gifs {
                let (mut gif, start) = (gif?, if drawn == 0 { 0 } else { head });
                drawn += 1;
                if drawn == self.frames.progress.frames {
                    gif[head + DELAY_OFFSET..][..2].copy_from_slice(&LAST_DELAY.to_le_bytes());
                }
                output.file.write_all(&gif[start..gif.len() - 1])?;
            }
        }
        output.file.write_all(&[TRAILER])?;
        Sidecars::outdated_by(&self.path)?.commit(output).map(drop)
    }

    fn stored_frames(&self) -> impl Iterator<Item = Result<Frame>> {
        let (GrowingFile { file, progress, .. }, mut offset) = (&self.frames, 0);
        (0..progress.frames).map(move |_| {
            let mut length = [0; 8];
            file.read_exact_at(&mut length, offset)?;
            let mut bytes = vec![0; u64::from_le_bytes(length).min(progress.length) as usize];
            file.read_exact_at(&mut bytes, offset + 8)?;
            offset += 8 + bytes.len() as u64;
            postcard::from_bytes(&bytes).map_err(|_| damaged())
        })
    }
}

impl Frame {
    /// A whole GIF of this one frame, whose heights have been unpacked.
    fn draw(&self, layout: &Layout, all: &Summary) -> Result<Vec<u8>> {
        let mut layout = layout.clone();
        (layout.look.caption, layout.look.range) =
            (self.caption.clone(), layout.look.range.or(self.range));
        super::check(&layout)?;
        let mut picture = Picture::<gif::Frame>::new(&layout, all)?;
        let missing = unpacked(&self.missing)?.into_iter().map(|flag| flag == 1).collect();
        let (band, heights) =
            (Band { values: unpacked(&self.values)?, missing }, self.heights.as_chunks().0);
        let cells = picture.view.cells[0] * picture.view.cells[1];
        if band.values.len() != cells * layout.kind.bytes() {
            return Err(Fault("its earlier frames show other cells; give it another name".into()));
        }
        for (at, value) in band.numbers(layout.kind).enumerate() {
            let height = heights.get(at).map_or(f64::NAN, |it| f32::from_le_bytes(*it).into());
            picture.push(Cell { value: value.map(|it| it.real()), height }, &mut io::sink())?;
        }
        let mut gif = Vec::new();
        picture.end(&mut gif).map(|()| gif)
    }
}

fn unpacked(bytes: &[u8]) -> Result<Vec<u8>> {
    decompress_size_prepended(bytes).map_err(|_| damaged())
}

fn damaged() -> Fault {
    Fault("the file of its frames is damaged".into())
}
