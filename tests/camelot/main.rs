//! Black-box tests of the `camelot` program. They need `gcc` and `rustc`, and with the feature
//! `mpi` what `scripts/test` installs.
//!
//! `CAMELOT_TEST_SEEDS=100..200` runs other random programs. A failing test keeps its folder and
//! prints the commands that repeat the failure.

mod generator;
mod grid;
mod harness;
mod outputs;
mod program;
mod scenario;
mod tools;
mod variations;

mod against_c;
mod arm;
mod blocks;
mod checkpoints;
mod compilers;
mod draws;
mod driving;
mod examples;
mod faults;
mod feedback;
mod going_on;
mod gpu;
mod growth;
#[cfg(feature = "mpi")]
mod healing;
#[cfg(feature = "mpi")]
mod hosts;
mod interventions;
#[cfg(feature = "mpi")]
mod launchers;
mod leftovers;
mod library;
mod maps;
mod math;
mod memory_limits;
#[cfg(feature = "mpi")]
mod mpi;
mod old_programs;
mod passes;
mod patterns;
mod python;
mod real_maps;
mod refusals;
mod released;
mod resources;
mod same_bits;
mod saved_files;
mod scheduling;
mod slurm;
mod steering;
mod stepwise;
mod studies;
mod tables;
mod tessina;
mod unmet;
