use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::fortran::Transposer;
use crate::codec::Decoder;
use crate::codec::convert::{self, Source};
use crate::error::{Fault, Result, bail};
use crate::grid::Header;
use crate::values::kind::Kind;

/// NumPy's own limit.
const LONGEST_HEADER: u64 = 10_000;

pub fn open(path: &Path) -> Result<(Header, Box<dyn Decoder>)> {
    let mut file = File::open(path)?;
    check_product(&mut file)?;
    // Its parser refuses all text on a stack whose end it cannot find, such as a coroutine's.
    let parse = || NpyHeader::from_reader((&mut file).take(LONGEST_HEADER));
    let header = stacker::maybe_grow(1 << 20, 8 << 20, parse)
        .map_err(|error| Fault(format!("the NumPy header cannot be read: {error}")))?;
    let Some(element) = Element::of(&header.dtype()) else {
        bail!(
            "values of dtype {} cannot be loaded; convert them with astype(float) or astype(int)",
            header.dtype().descr()
        );
    };
    check_length(&mut file, header.shape(), element.kind.bytes())?;

    let shape: Vec<_> = header.shape().iter().map(|&length| length as usize).collect();
    let data: Box<dyn Read + Send> = match header.order() {
        Order::C => Box::new(BufReader::new(file)),
        Order::Fortran => Box::new(Transposer::new(file, &shape, element.kind.bytes())?),
    };
    let stored = if element.half { Kind::F32 } else { element.kind };
    Ok(convert::decoder(
        Header::new("NumPy", &shape, Some(stored)),
        Values { data, element },
        false,
    ))
}

/// `npyz` multiplies the lengths of the axes without a check for overflow.
fn check_product(file: &mut File) -> Result<()> {
    let mut start = Vec::new();
    file.take(LONGEST_HEADER).read_to_end(&mut start)?;
    file.rewind()?;
    for after_key in String::from_utf8_lossy(&start).split("shape").skip(1) {
        let tuple = after_key.split([')', ']']).next().unwrap_or_default();
        let lengths = tuple.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok());
        if lengths.map(|length: f64| length.max(1.0)).product::<f64>() > i64::MAX as f64 {
            bail!("the shape in the NumPy header has more values than any file can hold");
        }
    }
    Ok(())
}

/// Compares the shape with the rest of the file, and returns to the first value.
fn check_length(file: &mut File, shape: &[u64], value_bytes: usize) -> Result<()> {
    if shape.is_empty() || shape.contains(&0) {
        bail!("an array of shape {shape:?} is not a grid");
    }
    let start = file.stream_position()?;
    let present = file.seek(SeekFrom::End(0))? - start;
    let needed = shape.iter().fold(value_bytes as u64, |size, &length| size.saturating_mul(length));
    if present < needed {
        bail!("the file is cut short: {present} bytes of values cannot fill shape {shape:?}");
    }
    file.seek(SeekFrom::Start(start + needed))?;
    for byte in BufReader::new(&*file).bytes() {
        if !byte?.is_ascii_whitespace() {
            bail!("{} more bytes follow the array of shape {shape:?}", present - needed);
        }
    }
    file.seek(SeekFrom::Start(start))?;
    Ok(())
}

/// How the file stores one value.
struct Element {
    kind: Kind,
    /// The `U16` holds the bits of a float16.
    half: bool,
    swapped: bool,
}

impl Element {
    fn of(dtype: &DType) -> Option<Element> {
        let DType::Plain(plain) = dtype else { return None };
        let kind = match (plain.type_char(), plain.size_field()) {
            (TypeChar::Int, 1) => Kind::I8,
            (TypeChar::Int, 2) => Kind::I16,
            (TypeChar::Int, 4) => Kind::I32,
            (TypeChar::Int, 8) => Kind::I64,
            (TypeChar::Uint | TypeChar::Bool, 1) => Kind::U8,
            (TypeChar::Uint | TypeChar::Float, 2) => Kind::U16,
            (TypeChar::Uint, 4) => Kind::U32,
            (TypeChar::Uint, 8) => Kind::U64,
            (TypeChar::Float, 4) => Kind::F32,
            (TypeChar::Float, 8) => Kind::F64,
            _ => return None,
        };
        let half = kind == Kind::U16 && plain.type_char() == TypeChar::Float;
        let swapped = kind.bytes() > 1 && plain.endianness() != Endianness::of_machine();
        Some(Element { kind, half, swapped })
    }
}

fn widen_half(bits: u16) -> f64 {
    let fraction = f64::from(bits & 0x3ff);
    let magnitude = match bits >> 10 & 0x1f {
        0 => fraction / f64::from(1 << 24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => (1024.0 + fraction) * f64::from(1 << exponent) / f64::from(1 << 25),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}

struct Values {
    /// The values in C order.
    data: Box<dyn Read + Send>,
    element: Element,
}

impl Source for Values {
    fn append(&mut self, wanted: usize, stored: &mut Vec<u8>) -> Result<()> {
        let (start, size) = (stored.len(), self.element.kind.bytes());
        stored.resize(start + wanted * size, 0);
        self.data.read_exact(&mut stored[start..])?;
        if self.element.swapped {
            stored[start..].chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        if self.element.half {
            for &half in stored.split_off(start).as_chunks().0 {
                stored.extend((widen_half(u16::from_ne_bytes(half)) as f32).to_ne_bytes());
            }
        }
        Ok(())
    }
}
