//! A file that grows by a frame at a time, and that a later run can go on with.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::Crc;

use super::Output;

/// How far a growing file has got. Checkpoints store it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    pub frames: u64,
    /// Where the last frame starts, and where it ends.
    pub last_frame: u64,
    pub length: u64,
    /// The CRC-32 of the last frame.
    pub checksum: u32,
}

pub struct GrowingFile {
    pub file: File,
    /// Until the file is under its name.
    pub draft: Option<Output>,
    /// Of the whole frames.
    pub progress: Progress,
    /// Where the frame in hand has got to.
    end: u64,
    checksum: Crc,
}

impl GrowingFile {
    /// `head` comes before the first frame.
    pub fn create(path: &Path, head: &[u8]) -> io::Result<GrowingFile> {
        let draft = Output::create(path)?;
        let (file, end) = (draft.file.get_ref().try_clone()?, head.len() as u64);
        file.write_all_at(head, 0)?;
        let progress = Progress { length: end, ..Progress::default() };
        Ok(GrowingFile { file, draft: Some(draft), progress, end, checksum: Crc::new() })
    }

    /// Opens the file to go on after `progress`, unless it no longer has that frame. What lies
    /// beyond stays until [`Self::cut_back`].
    pub fn resume(path: &Path, progress: Progress) -> io::Result<Option<GrowingFile>> {
        let file = match File::options().read(true).write(true).open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        if file.metadata()?.len() < progress.length {
            return Ok(None);
        }
        let (mut checksum, mut piece) = (Crc::new(), vec![0; 1 << 20]);
        for start in (progress.last_frame..progress.length).step_by(piece.len()) {
            let piece = &mut piece[..(progress.length - start).min(1 << 20) as usize];
            file.read_exact_at(piece, start)?;
            checksum.update(piece);
        }
        let (end, is_same) = (progress.length, checksum.sum() == progress.checksum);
        Ok(is_same.then(|| GrowingFile { file, draft: None, progress, end, checksum: Crc::new() }))
    }

    pub fn cut_back(&self) -> io::Result<()> {
        self.file.set_len(self.progress.length)
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, self.end)?;
        self.end += bytes.len() as u64;
        self.checksum.update(bytes);
        Ok(())
    }

    pub fn end_frame(&mut self) {
        let Progress { frames, length: last_frame, .. } = self.progress;
        let checksum = std::mem::take(&mut self.checksum).sum();
        self.progress = Progress { frames: frames + 1, last_frame, length: self.end, checksum };
    }
}
