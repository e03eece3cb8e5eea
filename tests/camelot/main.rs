//! Black-box tests of the `camelot` program. They need `gcc` and `rustc`.
//!
//! `CAMELOT_TEST_SEEDS=100..200` runs other random programs. A failing test keeps its folder and
//! prints the commands that repeat the failure.

mod generator;
mod grid;
mod harness;
mod program;
mod scenario;
mod variations;

mod against_c;
mod draws;
mod faults;
mod math;
mod same_bits;
mod tessina;
