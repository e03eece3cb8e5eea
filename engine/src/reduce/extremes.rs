//! The least or the greatest of many floats, which most adaptive steps hang on.
//!
//! The order of the cells does not matter here, so whole blocks of rows go through one set of lanes.

use bytemuck::{Pod, cast_slice};
use carpet_lang::action::Reducer;
use carpet_lang::{Bits, Ty};
use multiversion::multiversion;

/// The bytes of some cells, and for each a byte that is not 0 if it lies outside the domain.
pub type Cells<'a> = (&'a [u8], Option<&'a [u8]>);

/// As a `double`. NaN does not count, and -0 is less than 0.
pub fn extreme<'a>(
    reducer: Reducer,
    ty: Ty,
    rows: impl Iterator<Item = Cells<'a>> + Clone,
) -> Bits {
    let found = match (ty, reducer) {
        (Ty::F32, Reducer::Max) => search::<f32, 16, true, _>(rows),
        (Ty::F32, _) => search::<f32, 16, false, _>(rows),
        (_, Reducer::Max) => search::<f64, 8, true, _>(rows),
        _ => search::<f64, 8, false, _>(rows),
    };
    found.to_bits()
}

trait Float: Pod + PartialOrd + Into<f64> + From<f32> {
    fn has_bits_of(self, other: Self) -> bool;
}

macro_rules! floats {
($($ty:ty),+) => {$(
        impl Float for $ty {
            #[inline(always)]
            fn has_bits_of(self, other: Self) -> bool {
                self.to_bits() == other.to_bits()
            }
        }
    )+};
}

floats!(f32, f64);

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn search<
    'a,
    T: Float,
    const LANES: usize,
    const IS_MAX: bool,
    I: Iterator<Item = Cells<'a>> + Clone,
>(
    rows: I,
) -> f64 {
    let found = fold::<T, LANES, IS_MAX, false>(rows.clone());
    if found != 0.0 {
        return found;
    }
    let zero = fold::<T, LANES, IS_MAX, true>(rows);
    match (zero == 0.0, IS_MAX) {
        (true, _) => zero,
        (false, true) => -0.0,
        (false, false) => 0.0,
    }
}

/// If it `SEEKS_ZERO`, only the more extreme of the two zeros counts.
#[inline(always)]
fn fold<'a, T: Float, const LANES: usize, const IS_MAX: bool, const SEEKS_ZERO: bool>(
    rows: impl Iterator<Item = Cells<'a>>,
) -> f64 {
    let nothing = T::from(if IS_MAX { f32::NEG_INFINITY } else { f32::INFINITY });
    let zero = T::from(if IS_MAX { 0.0 } else { -0.0 });
    // Closures would not be inlined into the function for each processor.
    macro_rules! add {
        ($best:expr, $value:expr, $outside:expr) => {{
            let counts = ($outside == 0) & (!SEEKS_ZERO | $value.has_bits_of(zero));
            let value = if counts { $value } else { nothing };
            // This form is one instruction, and passes over NaN.
            let is_better = if IS_MAX { value > $best } else { value < $best };
            $best = if is_better { value } else { $best };
        }};
    }
    macro_rules! add_all {
        ($lanes:expr, $values:expr, $outside:expr) => {
            for lane in 0..LANES {
                add!($lanes[lane], $values[lane], $outside[lane]);
            }
        };
    }
    let (mut lanes, mut odd_lanes, mut rest) = ([nothing; LANES], [nothing; LANES], nothing);
    let inside = [0u8; LANES];
    for (values, outside) in rows {
        let values: &[T] = cast_slice(values);
        let chunks = values.as_chunks::<LANES>().0;
        // A row's last chunk overlaps the one before, which does no harm to an extreme.
        match (values.last_chunk::<LANES>(), outside) {
            (Some(last), None) => {
                let (pairs, single) = chunks.as_chunks::<2>();
                for [even, odd] in pairs {
                    add_all!(lanes, even, inside);
                    add_all!(odd_lanes, odd, inside);
                }
                let single = single.first().unwrap_or(last);
                add_all!(lanes, single, inside);
                add_all!(odd_lanes, last, inside);
            }
            (Some(last), Some(outside))
                if let Some(last_outside) = outside.last_chunk::<LANES>() =>
            {
                for (chunk, outside) in chunks.iter().zip(outside.as_chunks::<LANES>().0) {
                    add_all!(lanes, chunk, outside);
                }
                add_all!(odd_lanes, last, last_outside);
            }
            _ => {
                for (at, value) in values.iter().enumerate() {
                    add!(rest, *value, outside.map_or(0, |outside| outside[at]));
                }
            }
        }
    }
    add_all!(lanes, odd_lanes, inside);
    // Hidden from the optimiser, which would otherwise shape the loops above to suit the end.
    for value in std::hint::black_box(lanes) {
        add!(rest, value, 0);
    }
    rest.into()
}
