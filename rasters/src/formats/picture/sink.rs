//! What a picture needs of its file format.

use std::io::Write;

use crate::error::Result;
use crate::grid::look::Look;

pub type Rgb = [u8; 3];

pub trait FrameSink: Sized + Send + 'static {
    /// A grid with more cells on a side is thinned out.
    const LONGEST_SIDE: usize;

    fn new(size: [usize; 2], look: &Look) -> Result<Self>;

    fn add_line(&mut self, line: &[Rgb]) -> Result<()>;

    /// Moves what has been encoded so far into the file.
    fn drain(&mut self, _file: &mut dyn Write) -> Result<()> {
        Ok(())
    }

    fn finish(self, file: &mut dyn Write) -> Result<()>;
}
