//! Whole tasks, clicked through as a user would, and one in a real window.

mod desk;
mod diagram;
mod figures;
mod files;
mod inputs;
mod model_files;
mod saving;
mod steering;
mod typing;
mod undo;
mod window;
