//! `math.h`, the random draws and the standard library. They are written in CARPET, so the
//! interpreter and the kernels run one definition, and the optimiser sees through them.

pub mod libm;

pub(crate) const SOURCE: &str = concat!(
    include_str!("random.cpt"),
    include_str!("math.cpt"),
    include_str!("special.cpt"),
    include_str!("standard.cpt")
);

/// The part of a draw's key that column `x` contributes: a bijection that scatters neighbours.
/// Kernels read it from a table, since it is the same on every row and step.
#[inline]
pub fn column_key(x: i32) -> u32 {
    let mut key = (x as u32).wrapping_mul(0x9e37_79b1);
    key = (key ^ key >> 16).wrapping_mul(0x85eb_ca6b);
    key = (key ^ key >> 13).wrapping_mul(0xc2b2_ae35);
    key ^ key >> 16
}
