//! From the values that a binary file stores to those that the caller wants.

use std::ops::Range;

use crate::codec::Decoder;
use crate::error::{Result, bail, place};
use crate::grid::Header;
use crate::grid::nodata::Marker;
use crate::values::Band;
use crate::values::kind::{Kind, Number};
use crate::values::rounding::Rounding;

/// A source of native-endian values of the header's `stored` kind, in C order.
pub trait Source: Send {
    /// Appends at least one value, such as a row, and about `wanted` if it has the choice.
    fn append(&mut self, wanted: usize, stored: &mut Vec<u8>) -> Result<()>;

    /// From now on, gives these bands of each cell in turn.
    fn choose_bands(&mut self, _: Range<usize>) {}
}

/// Cells that are NaN or equal to the header's marker become missing if `has_gaps`. Without it
/// only NaN does, and only where it is read as an integer.
pub fn decoder(
    header: Header,
    source: impl Source + 'static,
    has_gaps: bool,
) -> (Header, Box<dyn Decoder>) {
    let stored = header.stored.expect("a binary format has a kind");
    let marker = header.nodata.map(|marker| match stored {
        Kind::F32 if (marker as f32).is_finite() => (marker as f32).into(),
        _ => marker,
    });
    let marker = (stored.is_float() || marker.is_some()).then(|| Marker::new(marker));
    let (shape, ahead) = (header.shape.clone(), Vec::new());
    (header, Box::new(Converter { source, stored, marker, has_gaps, shape, ahead, used: 0 }))
}

struct Converter<S> {
    source: S,
    stored: Kind,
    marker: Option<Marker>,
    has_gaps: bool,
    shape: Vec<usize>,
    /// What the source gave beyond the last band, of which `used` bytes have been passed on.
    ahead: Vec<u8>,
    used: usize,
}

impl<S: Source> Decoder for Converter<S> {
    fn read(
        &mut self,
        position: usize,
        count: usize,
        kind: Kind,
        rounding: Option<&mut Rounding>,
    ) -> Result<Band> {
        let mut band = Band { values: self.take(count)?, missing: Vec::new() };
        let stored = self.stored;
        if let Some(marker) = self.marker
            && (self.has_gaps || !kind.is_float())
        {
            stored.specialise(
                #[inline(always)]
                |stored| {
                    let is_missing = |bytes| marker.matches(stored.load(bytes).real());
                    let values = band.values.chunks_exact(stored.bytes());
                    // Unlike `any`, a fold vectorises.
                    if values.clone().fold(false, |found, bytes| found | is_missing(bytes)) {
                        band.missing = values.map(is_missing).collect();
                    }
                },
            );
            stored.fill(&mut band.values, &band.missing, Number::Signed(0));
        }
        if let Some(rounding) = rounding
            && stored != kind
            && stored.bytes() >= kind.bytes()
        {
            stored.specialise(
                #[inline(always)]
                |stored| {
                    band.numbers(stored)
                        .for_each(|it| rounding.observe(it.map_or(f64::NAN, Number::real)))
                },
            );
        }
        if kind == stored {
            return Ok(band);
        }

        match values(&band.values, stored, kind) {
            Ok(values) => Ok(Band { values, missing: band.missing }),
            Err(i) => {
                let number = stored.load(band.value_mut(i, stored));
                bail!("{}: {}", place(&self.shape, position + i), kind.refusal(number))
            }
        }
    }

    fn choose_bands(&mut self, bands: Range<usize>) {
        if bands.len() > 1 {
            self.shape.push(bands.len());
        }
        self.source.choose_bands(bands);
    }
}

impl<S: Source> Converter<S> {
    fn take(&mut self, count: usize) -> Result<Vec<u8>> {
        let size = self.stored.bytes();
        let length = count * size;
        let at_hand = length.min(self.ahead.len() - self.used);
        let mut values = Vec::with_capacity(length);
        values.extend_from_slice(&self.ahead[self.used..][..at_hand]);
        self.used += at_hand;
        while values.len() < length {
            self.source.append((length - values.len()) / size, &mut values)?;
        }
        if values.len() > length {
            (self.ahead, self.used) = (values.split_off(length), 0);
        }
        Ok(values)
    }
}

/// The error is the index of the first value that `to` cannot hold.
pub fn values(stored: &[u8], from: Kind, to: Kind) -> Result<Vec<u8>, usize> {
    let mut values = vec![0; stored.len() / from.bytes() * to.bytes()];
    let refused = from.specialise(
        #[inline(always)]
        |from| {
            to.specialise(
                #[inline(always)]
                |to| {
                    let mut pairs =
                        stored.chunks_exact(from.bytes()).zip(values.chunks_exact_mut(to.bytes()));
                    pairs.position(|(old, new)| to.store(from.load(old), new).is_none())
                },
            )
        },
    );
    refused.map_or(Ok(values), Err)
}

/// So many values load from a file however small it is.
pub const ALWAYS_LOADED: usize = 1 << 29;

/// Refuses a decompression bomb, since callers allocate by the shape.
pub fn check_expansion(shape: &[usize], file_bytes: u64) -> Result<()> {
    let values = shape.iter().fold(1u64, |product, &length| product.saturating_mul(length as u64));
    if values > ALWAYS_LOADED as u64 && values / 100 > file_bytes {
        bail!(
            "{file_bytes} bytes claim to hold {values} values; \
             if the grid really is so large, save it without compression"
        );
    }
    Ok(())
}

/// Splits bytes into values of 1, 2, 4 or 8 bits, the highest first.
pub fn unpack_bits(packed: &[u8], bits: usize) -> impl Iterator<Item = u8> {
    packed
        .iter()
        .flat_map(move |&byte| (0..8).step_by(bits).map(move |used| (byte << used) >> (8 - bits)))
}
