use std::io::Write;
use std::path::Path;

use npyz::{DType, Endianness, WriteOptions, WriterBuilder};

use crate::error::Result;
use crate::format::{Encoder, Saver};
use crate::output::Output;
use crate::{Band, Kind, Layout, Summary};

pub const SAVER: Saver = Saver { check: |_, _| Ok(()), create };

fn create(_: &Path, layout: &Layout, _: &Summary, output: &mut Output) -> Result<Box<dyn Encoder>> {
    let shape = layout.shape.iter().chain(&layout.components).map(|&length| length as u64);
    WriteOptions::new_header_only()
        .dtype(dtype(layout.kind))
        .shape(&shape.collect::<Vec<_>>())
        .writer(&mut output.file)
        .write_header_only()?;
    Ok(Box::new(Values(layout.kind)))
}

fn dtype(kind: Kind) -> DType {
    let order = if kind.bytes() == 1 { Endianness::Irrelevant } else { Endianness::of_machine() };
    let letter = match kind {
        _ if kind.is_float() => 'f',
        _ if kind.is_unsigned() => 'u',
        _ => 'i',
    };
    let name = format!("{}{letter}{}", order.to_str(), kind.bytes());
    DType::Plain(name.parse().expect("every kind is a NumPy type"))
}

struct Values(Kind);

impl Encoder for Values {
    fn write(&mut self, _: usize, band: &Band, output: &mut Output) -> Result<()> {
        Ok(output.file.write_all(&band.with_nan(self.0))?)
    }
}
