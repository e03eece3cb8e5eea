//! What a picture needs of its file format.

use crate::Look;
use crate::error::Result;
use crate::format::ONE_FRAME;
use crate::output::Output;

pub type Rgb = [u8; 3];

pub trait Film: Sized + Send + 'static {
    /// A grid with more cells on a side is thinned out.
    const LONGEST_SIDE: usize;

    fn new(size: [usize; 2], look: &Look) -> Result<Self>;

    fn add_line(&mut self, line: &[Rgb]) -> Result<()>;

    /// Moves what has been encoded so far into the file.
    fn drain(&mut self, output: &mut Output) -> Result<()>;

    fn next_frame(&mut self, _: &Look) -> Result<()> {
        crate::error::bail!("{ONE_FRAME}")
    }

    fn finish(self, output: &mut Output) -> Result<()>;
}
