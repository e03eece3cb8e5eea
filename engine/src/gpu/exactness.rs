//! Holds a device's arithmetic to the interpreter's, on every operation and every type.

use std::sync::Arc;

use camelot_codegen::gpu::exactness::{Exactness, SYMBOL};
use camelot_codegen::gpu::launch::{COUNT, FLAGS, HEADING, THREADS};
use carpet_lang::{Bits, Ty};

use super::batch::Batch;
use super::drivers::Driver;
use super::pool::Pool;
use crate::error::{Error, Result};
use crate::system::kernel_cache;

/// The triples of operands for each type.
const TRIPLES: usize = 2048;

/// A pass is remembered for this device, this driver and this test.
pub fn check(driver: &dyn Driver) -> Result<()> {
    let (info, test) = (driver.info(), Exactness::new(driver.info().features));
    let source = info.dialect.complete(&test.source);
    let key = format!("passed by {} with {}: {source}", info.name, info.driver);
    kernel_cache::remembered(&key, || run(driver, &test, &source).map(|()| Vec::new())).map(drop)
}

fn run(driver: &dyn Driver, test: &Exactness, source: &str) -> Result<()> {
    let kernel = Arc::from(driver.build(source, &[SYMBOL])?.remove(0));
    let operands: Vec<_> = test.types.iter().flat_map(|&ty| triples(ty)).collect();
    let (mut batch, inputs) = (Batch::default(), 3 * operands.len());
    let words = batch.add(&kernel, TRIPLES / THREADS, inputs + TRIPLES * test.cases.len());
    words[COUNT] = TRIPLES as u64;
    words[HEADING..][..inputs].copy_from_slice(operands.as_flattened());
    let allocation =
        Pool::new(driver, batch.bytes(), 1)?.allocate(0, 1).expect("the pool is empty");
    // SAFETY: the kernel touches only its own words, which are as many as `Exactness` says.
    let words = unsafe { allocation.run(batch) }?;
    for (case, found) in test.cases.iter().zip(words[FLAGS + HEADING + inputs..].chunks(TRIPLES)) {
        let [ty, from] = case.types();
        let first = TRIPLES * test.types.iter().position(|&it| it == from).expect("it is listed");
        for (&triple, &found) in operands[first..].iter().zip(found) {
            let expected = case.expected(triple);
            let is_nan = |bits| ty.is_float() && ty.to_f64(bits).is_nan();
            if found != expected && !(is_nan(found) && is_nan(expected)) {
                let [found, expected] = [found, expected].map(|bits| ty.show(bits));
                let (name, [a, b, c]) = (&driver.info().name, triple.map(|bits| from.show(bits)));
                return Err(Error::Device(format!(
                    "{name} is not exact: {case} on {a}, {b} and {c} gives {found}, not {expected}"
                )));
            }
        }
    }
    Ok(())
}

/// Every pair of the awkward values, and then random ones of like size or of any.
fn triples(ty: Ty) -> Vec<[Bits; 3]> {
    let mut random = blake3::Hasher::new().finalize_xof();
    let mut any = || {
        let mut bytes = [0; 8];
        random.fill(&mut bytes);
        if ty == Ty::Bool { Bits::from(bytes[0] & 1) } else { ty.load(&bytes) }
    };
    let (least, tiny) = (f64::from(f32::MIN_POSITIVE), f64::MIN_POSITIVE);
    let sizes = [0.0, 0.5, 1.0, 2.5, 3.0, 31.0, 64.0, 255.5, 2f64.powi(31), 2f64.powi(63)];
    let sizes =
        sizes.into_iter().chain([least, least / 3.0, tiny, tiny / 3.0, f64::MAX, f64::INFINITY]);
    let awkward = sizes.flat_map(|size| [size, -size]).chain([f64::NAN]).map(|it| ty.of_f64(it));
    let awkward: Vec<_> = awkward.collect();
    let pairs = awkward.iter().flat_map(|&a| awkward.iter().map(move |&b| [a, b]));
    let mut all: Vec<_> = pairs
        .zip(awkward.iter().cycle().skip(5).step_by(2))
        .map(|([a, b], &c)| [a, b, c])
        .collect();
    while all.len() < TRIPLES {
        let triple = [any(), any(), any()];
        all.push(match ty.is_float() && all.len() % 2 == 0 {
            true => triple.map(|bits| ty.of_f64(f64::from(bits as i32) / 3e8)),
            false => triple,
        });
    }
    all
}
