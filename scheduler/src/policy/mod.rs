//! Turns measurements into decisions: which nodes to use, and which cells each gets.
//!
//! Nothing here reads a clock or a file, or touches a node, so a simulated grid runs the same code
//! as a real one.

pub mod cost;
pub mod cut;
pub mod event_log;
pub mod forecast;
pub mod isoefficiency;
pub mod manager;
pub mod monitor;
pub mod packing;
pub mod planner;
pub mod profile;
pub mod time_left;
