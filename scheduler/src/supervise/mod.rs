//! Runs the policy on real nodes: measures them, carries out decisions, and recovers from losses.

mod inventory;
mod links;
mod nodes;
pub mod probe;
mod repository;
pub mod request;
pub mod scheduler;
