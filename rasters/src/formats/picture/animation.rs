//! A GIF that grows by a frame at a time, and that a later run can go on with.
//!
//! Viewers stop at a GIF's trailer. So once the file is in place, new frames are written behind
//! the trailer, and one byte written over it makes them all show. The file is whole at any moment.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use flate2::Crc;

use super::{Picture, gif};
use crate::codec::sidecars::Sidecars;
use crate::error::{Error, Fault, Result, bail};
use crate::grid::{Layout, Summary};
use crate::output::Output;
use crate::values::Band;

const TRAILER: u8 = 0x3b;
/// The first byte of a frame, and how far into the frame its delay stands.
const INTRODUCER: u8 = 0x21;
const DELAY_OFFSET: u64 = 4;
/// In hundredths of a second. The last frame stays longer, to mark where the loop ends.
const LAST_DELAY: u16 = 150;

/// How far an animation has got. Checkpoints store it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    /// The bytes up to the trailer.
    pub length: u64,
    /// The CRC-32 of those bytes, with every frame at the usual delay.
    pub checksum: u32,
    /// Where the last frame starts.
    pub last_frame: u64,
}

pub struct Animation {
    path: PathBuf,
    file: File,
    /// Until the file is in place.
    draft: Option<Output>,
    /// What comes before the first frame, which has the size of them all.
    head: Vec<u8>,
    checksum: Crc,
    written: Progress,
    published: Progress,
    /// The frame in hand, and the number of cells that it has.
    frame: Option<(Picture<gif::Frame>, usize)>,
}

impl Animation {
    /// The file appears under its name at the first [`Self::publish`].
    pub fn create(path: &Path) -> Result<Animation, Error> {
        let created = Output::create(path).and_then(|draft| {
            Ok(Animation {
                path: path.into(),
                file: draft.file.get_ref().try_clone()?,
                draft: Some(draft),
                head: Vec::new(),
                checksum: Crc::new(),
                written: Progress::default(),
                published: Progress::default(),
                frame: None,
            })
        });
        created.map_err(|error| Fault::from(error).in_file(path))
    }

    /// Starts with the frames that the file had at `earlier`. `None` if it has them no longer.
    pub fn resume(path: &Path, earlier: Progress) -> Result<Option<Animation>, Error> {
        let mut animation = Animation::create(path)?;
        match File::open(path).and_then(|file| animation.copy(file, earlier)) {
            Ok(()) => Ok((animation.written == earlier).then_some(animation)),
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof
                ) =>
            {
                Ok(None)
            }
            Err(error) => Err(Fault::from(error).in_file(path)),
        }
    }

    fn copy(&mut self, mut source: File, earlier: Progress) -> io::Result<()> {
        self.head = vec![0; head_length()?];
        source.read_exact_at(&mut self.head, 0)?;
        let delay = earlier.last_frame.saturating_add(DELAY_OFFSET);
        io::copy(&mut (&mut source).take(delay), self)?;
        source.read_exact(&mut [0; 2])?;
        self.write_all(&gif::DELAY.to_le_bytes())?;
        io::copy(&mut source.take(earlier.length.saturating_sub(delay + 2)), self)?;
        self.written.last_frame = earlier.last_frame;
        Ok(())
    }

    pub fn begin_frame(&mut self, layout: &Layout, summary: &Summary) -> Result<(), Error> {
        let picture = super::check(layout).and_then(|()| Picture::new(layout, summary));
        self.frame = Some((picture.map_err(|fault| fault.in_file(&self.path))?, 0));
        Ok(())
    }

    /// Gives the frame in hand its next cells, as [`crate::Writer::write_over`] does.
    pub fn write_over(&mut self, band: &Band, terrain: &[f64]) -> Result<(), Error> {
        let (picture, position) = self.frame.as_mut().expect("a frame has been begun");
        let first =
            std::mem::replace(position, *position + band.values.len() / picture.kind.bytes());
        picture.add(first, band, terrain, &mut io::sink()).map_err(|it| it.in_file(&self.path))
    }

    pub fn end_frame(&mut self) -> Result<(), Error> {
        let (picture, _) = self.frame.take().expect("a frame has been begun");
        self.append(picture).map_err(|fault| fault.in_file(&self.path))
    }

    fn append(&mut self, picture: Picture<gif::Frame>) -> Result<()> {
        let mut alone = Vec::new();
        picture.end(&mut alone)?;
        let (head, frame) = alone[..alone.len() - 1].split_at(head_length()?);
        if self.head.is_empty() {
            self.head = head.into();
            self.write_all(head)?;
        } else if self.head != head {
            bail!("every frame must show a slice of the same size");
        }
        self.written.last_frame = self.written.length;
        Ok(self.write_all(frame)?)
    }

    /// Makes the frames so far show in the file, for good.
    pub fn publish(&mut self) -> Result<Progress, Error> {
        if self.written != self.published {
            self.move_trailer().map_err(|fault| fault.in_file(&self.path))?;
        }
        Ok(self.published)
    }

    fn move_trailer(&mut self) -> Result<()> {
        let (file, old, new) = (&self.file, self.published, self.written);
        file.write_all_at(&[TRAILER], new.length)?;
        file.write_all_at(&LAST_DELAY.to_le_bytes(), new.last_frame + DELAY_OFFSET)?;
        if let Some(draft) = self.draft.take() {
            Sidecars::outdated_by(&self.path)?.commit(draft)?;
        } else {
            file.write_all_at(&gif::DELAY.to_le_bytes(), old.last_frame + DELAY_OFFSET)?;
            file.sync_data()?;
            file.write_all_at(&[INTRODUCER], old.length)?;
            file.sync_data()?;
        }
        self.published = new;
        Ok(())
    }
}

impl Write for Animation {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let spares_trailer = self.draft.is_none() && self.written.length == self.published.length;
        let skipped = usize::from(spares_trailer).min(bytes.len());
        self.file.write_all_at(&bytes[skipped..], self.written.length + skipped as u64)?;
        self.checksum.update(bytes);
        self.written.length += bytes.len() as u64;
        self.written.checksum = self.checksum.sum();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Animation {
    /// Frames that were never published go.
    fn drop(&mut self) {
        if self.draft.is_none() && self.written != self.published {
            let _ = self.file.set_len(self.published.length + 1);
        }
    }
}

fn head_length() -> io::Result<usize> {
    Ok(gif::start([1, 1])?.get_ref().len())
}
