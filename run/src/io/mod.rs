//! The files that describe a run: run files, the label of a checkpoint and the digest that ties a
//! restart file to its run. Grids and pictures are read and written by `camelot-rasters`.

pub mod clashes;
pub mod digest;
pub mod file_stamps;
pub mod label;
pub mod run_file;
