use std::io::Write;

use npyz::{DType, Endianness, WriteOptions, WriterBuilder};

use crate::codec::{Encoder, Saver, convert};
use crate::error::{Result, bail};
use crate::grid::nodata::UNANNOUNCED;
use crate::grid::{Layout, Summary};
use crate::output::Output;
use crate::values::Band;
use crate::values::kind::{FIRST_INEXACT, Kind, Number};

pub const SAVER: Saver = Saver::new(|_| Ok(()), create);

fn create(layout: &Layout, summary: &Summary, output: &mut Output) -> Result<Box<dyn Encoder>> {
    let stored = choose_storage(layout.kind, summary);
    let shape = layout.shape.iter().chain(&layout.components).map(|&length| length as u64);
    WriteOptions::new_header_only()
        .dtype(dtype(stored))
        .shape(&shape.collect::<Vec<_>>())
        .writer(&mut output.file)
        .write_header_only()?;
    Ok(Box::new(Values { kind: layout.kind, stored }))
}

/// Integers have no NaN for missing cells, so they become the least float that holds them exactly,
/// if there is one.
fn choose_storage(kind: Kind, summary: &Summary) -> Kind {
    if kind.is_float() || !summary.any_missing || summary.max.max(-summary.min) >= FIRST_INEXACT {
        return kind;
    }
    if kind.bytes() <= 2 { Kind::F32 } else { Kind::F64 }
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

struct Values {
    kind: Kind,
    stored: Kind,
}

impl Encoder for Values {
    fn write(&mut self, _: usize, band: &Band, output: &mut Output) -> Result<()> {
        let Values { kind, stored } = *self;
        if kind == stored && band.missing.is_empty() {
            return Ok(output.file.write_all(&band.values)?);
        }
        let mut values = convert::values(&band.values, kind, stored).expect("it holds them all");
        let marker = match stored {
            Kind::F32 | Kind::F64 => Number::Real(f64::NAN),
            Kind::I64 => Number::Signed(i64::MIN),
            Kind::U64 => Number::Unsigned(u64::MAX),
            _ if band.missing.contains(&true) => bail!("{UNANNOUNCED}"),
            _ => Number::Signed(0),
        };
        stored.fill(&mut values, &band.missing, marker);
        Ok(output.file.write_all(&values)?)
    }
}
