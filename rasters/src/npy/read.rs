use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::fortran::Transposer;
use crate::error::{Fault, Result, bail, place};
use crate::format::Decoder;
use crate::kind::Number;
use crate::{Band, Header, Kind};

/// NumPy's own limit.
const LONGEST_HEADER: u64 = 10_000;

pub fn open(path: &Path) -> Result<(Header, Box<dyn Decoder>)> {
    let mut file = File::open(path)?;
    let header = NpyHeader::from_reader((&mut file).take(LONGEST_HEADER))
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
    let header = Header { shape: shape.clone(), georef: None, nodata: None };
    Ok((header, Box::new(Values { data, shape, element })))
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

    fn load(&self, bytes: &[u8]) -> Number {
        match self.kind.load(bytes) {
            Number::Signed(bits) if self.half => Number::Real(widen_half(bits as u16)),
            number => number,
        }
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
    shape: Vec<usize>,
    element: Element,
}

impl Decoder for Values {
    fn read(&mut self, position: usize, count: usize, kind: Kind) -> Result<Band> {
        let size = self.element.kind.bytes();
        let mut stored = vec![0; count * size];
        self.data.read_exact(&mut stored)?;
        if self.element.swapped {
            stored.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        if kind == self.element.kind && !self.element.half {
            return Ok(Band { values: stored, missing: Vec::new() });
        }

        let mut values = vec![0; count * kind.bytes()];
        let pairs = stored.chunks_exact(size).zip(values.chunks_exact_mut(kind.bytes()));
        for (position, (from, to)) in (position..).zip(pairs) {
            let number = self.element.load(from);
            if kind.store(number, to).is_none() {
                bail!("{}: {}", place(&self.shape, position), kind.refusal(number));
            }
        }
        Ok(Band { values, missing: Vec::new() })
    }
}
