//! Runs of cells within rows: copying them, and changing their form.
//!
//! A row of a bit plane is a whole number of 64-bit words, with the first cell in the lowest bit.

use std::ops::Range;

use camelot_codegen::Stored;
use carpet_lang::{Bits, Ty};
use multiversion::multiversion;

/// Copies `cells` of the row `source` to the row `target`, from its cell `to` on.
#[inline(always)]
pub fn copy_cells(
    target: &mut [u8],
    to: usize,
    source: &[u8],
    cells: Range<usize>,
    cell_bits: usize,
) {
    let (from, to, length) = (cells.start * cell_bits, to * cell_bits, cells.len() * cell_bits);
    if (from | to | length) % 8 == 0 {
        target[to / 8..][..length / 8].copy_from_slice(&source[from / 8..][..length / 8]);
    } else {
        copy_bits(target, to..to + length, source, from);
    }
}

fn copy_bits(target: &mut [u8], to: Range<usize>, source: &[u8], from: usize) {
    let (target, source) = (target.as_chunks_mut::<8>().0, source.as_chunks::<8>().0);
    let word =
        |index: usize| source.get(index).map_or(0, |bytes| u128::from(u64::from_le_bytes(*bytes)));
    for (index, mask) in words(to.clone()) {
        let first = (index * 64).max(to.start);
        let at = from + first - to.start;
        let bits =
            (((word(at / 64) | word(at / 64 + 1) << 64) >> (at % 64)) as u64) << (first % 64);
        target[index] = (u64::from_le_bytes(target[index]) & !mask | bits & mask).to_le_bytes();
    }
}

/// Each word that holds some of the bits, with the mask of those.
#[inline]
fn words(bits: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (bits.start / 64..bits.end.div_ceil(64)).map(move |index| {
        let below = |end: usize| ((1u128 << end.saturating_sub(index * 64).min(64)) - 1) as u64;
        (index, below(bits.end) & !below(bits.start))
    })
}

/// How many of these cells are set in any of the rows of bits.
#[multiversion(targets("x86_64+popcnt"))]
pub fn ones(rows: &[&[u8]], cells: Range<usize>) -> u32 {
    let any = |index: usize| rows.iter().fold(0, |any, row| any | Ty::U64.load(&row[index * 8..]));
    words(cells).map(|(index, mask)| (any(index) & mask).count_ones()).sum()
}

/// The greatest or the least of up to 256 cells, found digit by digit from the top.
pub fn extreme(stored: Stored, planes: &[&[u8]], cells: Range<usize>, is_greatest: bool) -> Bits {
    let mut candidates = [(0, 0); 5];
    candidates.iter_mut().zip(words(cells)).for_each(|(slot, word)| *slot = word);
    let mut byte = 0;
    for (position, plane) in planes.iter().enumerate().rev() {
        let is_sign = byte_type(stored).is_signed() && position + 1 == planes.len();
        let wanted = is_greatest != is_sign;
        let flip = if wanted { 0 } else { !0 };
        let having = candidates
            .map(|(index, mask)| (index, mask & (flip ^ Ty::U64.load(&plane[index * 8..]))));
        let is_found = having.iter().any(|word| word.1 != 0);
        candidates = if is_found { having } else { candidates };
        byte |= u8::from(is_found == wanted) << position;
    }
    byte_type(stored).load(&[extended(byte, stored)])
}

/// One cell as a number of type `ty`. `plane` gives the cell's row in each plane of the field.
pub fn get_cell<'a>(stored: Stored, plane: impl Fn(usize) -> &'a [u8], x: usize, ty: Ty) -> Bits {
    match stored {
        Stored::Plain(own) => ty.convert(own, own.load(&plane(0)[x * own.bytes()..])),
        Stored::Digits { count, .. } => {
            let digit = |position: usize| (plane(position)[x / 8] >> (x % 8) & 1) << position;
            let byte = (0..count as usize).map(digit).sum();
            ty.convert(byte_type(stored), byte_type(stored).load(&[extended(byte, stored)]))
        }
    }
}

/// The values of `cells`, as native-endian numbers of type `ty`, with every NaN the same.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub fn decode(stored: Stored, planes: &[&[u8]], cells: Range<usize>, ty: Ty, values: &mut [u8]) {
    match stored {
        Stored::Plain(own) => {
            recode(&planes[0][cells.start * own.bytes()..cells.end * own.bytes()], own, values, ty)
        }
        Stored::Digits { .. } => {
            let mut bytes = vec![[0; 8]; cells.end.div_ceil(8) - cells.start / 8];
            for (position, plane) in planes.iter().enumerate() {
                for (eight, &bits) in bytes.iter_mut().zip(&plane[cells.start / 8..]) {
                    // The product puts a copy of the bits in each byte; the mask keeps one of each.
                    let apart = (u64::from(bits) * 0x0101_0101_0101_0101) & 0x8040_2010_0804_0201;
                    let flags = (apart + 0x7f7f_7f7f_7f7f_7f7f) >> 7 & 0x0101_0101_0101_0101;
                    *eight = (u64::from_le_bytes(*eight) | flags << position).to_le_bytes();
                }
            }
            let bytes = &mut bytes.as_flattened_mut()[cells.start % 8..][..cells.len()];
            bytes.iter_mut().for_each(|byte| *byte = extended(*byte, stored));
            recode(bytes, byte_type(stored), values, ty);
        }
    }
}

/// Writes numbers of type `ty`, all of which the stored form can hold, from cell `first` on.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub fn encode(values: &[u8], ty: Ty, stored: Stored, planes: &mut [&mut [u8]], first: usize) {
    let count = values.len() / ty.bytes();
    match stored {
        Stored::Plain(own) => {
            recode(values, ty, &mut planes[0][first * own.bytes()..][..count * own.bytes()], own)
        }
        Stored::Digits { .. } => {
            let mut bytes = vec![[0; 8]; count.div_ceil(64) * 8];
            recode(values, ty, &mut bytes.as_flattened_mut()[..count], Ty::U8);
            for (position, plane) in planes.iter_mut().enumerate() {
                // The product gathers one bit from each byte in its top byte.
                let flags = bytes
                    .iter()
                    .map(|&eight| u64::from_le_bytes(eight) >> position & 0x0101_0101_0101_0101);
                let packed: Vec<_> = flags
                    .map(|flags| (flags.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8)
                    .collect();
                copy_cells(plane, first, &packed, 0..count, 1);
            }
        }
    }
}

fn byte_type(stored: Stored) -> Ty {
    Ty::integer(8, matches!(stored, Stored::Digits { is_signed: true, .. }))
}

#[inline]
fn extended(byte: u8, stored: Stored) -> u8 {
    match stored {
        Stored::Digits { count, is_signed: true } => {
            ((byte << (8 - count)) as i8 >> (8 - count)) as u8
        }
        _ => byte,
    }
}

/// Between integer types, or from a float type to itself.
#[inline(always)]
fn recode(source: &[u8], from: Ty, target: &mut [u8], to: Ty) {
    #[inline(always)]
    fn each<const A: usize, const B: usize>(
        source: &[u8],
        target: &mut [u8],
        map: impl Fn([u8; A]) -> [u8; B],
    ) {
        let pairs = source.as_chunks().0.iter().zip(target.as_chunks_mut().0);
        pairs.for_each(|(value, slot)| *slot = map(*value));
    }
    macro_rules! real {
        ($ty:ident) => {
            each(source, target, |bytes| {
                if $ty::from_le_bytes(bytes).is_nan() { $ty::NAN.to_le_bytes() } else { bytes }
            })
        };
    }
    macro_rules! integer {
        ($ty:ident) => {
            match to.bytes() {
                1 => each(source, target, |bytes| ($ty::from_le_bytes(bytes) as u8).to_le_bytes()),
                2 => each(source, target, |bytes| ($ty::from_le_bytes(bytes) as u16).to_le_bytes()),
                4 => each(source, target, |bytes| ($ty::from_le_bytes(bytes) as u32).to_le_bytes()),
                _ => each(source, target, |bytes| ($ty::from_le_bytes(bytes) as u64).to_le_bytes()),
            }
        };
    }
    match from {
        Ty::F32 => real!(f32),
        Ty::F64 => real!(f64),
        Ty::I8 => integer!(i8),
        Ty::U8 | Ty::Bool => integer!(u8),
        Ty::I16 => integer!(i16),
        Ty::U16 => integer!(u16),
        Ty::I32 => integer!(i32),
        Ty::U32 => integer!(u32),
        Ty::I64 | Ty::U64 => integer!(u64),
    }
}
