//! Streams a still picture.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, Sender, channel};

use super::sink::{FrameSink, Rgb};
use crate::error::Result;
use crate::grid::look::Look;

pub struct Still {
    stream: png::StreamWriter<'static, Spool>,
    compressed: Receiver<Vec<u8>>,
}

impl FrameSink for Still {
    const LONGEST_SIDE: usize = 10_000;

    fn new([width, height]: [usize; 2], _: &Look) -> Result<Still> {
        let (sender, compressed) = channel();
        let mut encoder = png::Encoder::new(Spool(sender), width as u32, height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let stream = encoder.write_header().and_then(|writer| writer.into_stream_writer());
        Ok(Still { stream: stream.map_err(io::Error::from)?, compressed })
    }

    fn add_line(&mut self, line: &[Rgb]) -> Result<()> {
        Ok(self.stream.write_all(line.as_flattened())?)
    }

    fn drain(&mut self, file: &mut dyn Write) -> Result<()> {
        drain(&self.compressed, file)
    }

    fn finish(self, file: &mut dyn Write) -> Result<()> {
        self.stream.finish().map_err(io::Error::from)?;
        drain(&self.compressed, file)
    }
}

/// The `png` crate owns its sink and writes the last chunk on drop, where a full disk would go
/// unnoticed. So its bytes come here first.
struct Spool(Sender<Vec<u8>>);

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn drain(compressed: &Receiver<Vec<u8>>, file: &mut dyn Write) -> Result<()> {
    Ok(compressed.try_iter().try_for_each(|bytes| file.write_all(&bytes))?)
}
