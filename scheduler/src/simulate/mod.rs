//! Runs the policy on a simulated grid, which a scenario file describes.

pub mod replay;
mod scenario;
