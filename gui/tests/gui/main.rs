//! Whole tasks, clicked through as a user would, and one in a real window.

mod desk;
mod diagram;
mod exports;
mod figures;
mod files;
mod first_hour;
mod inputs;
mod layers;
mod looks;
mod measures;
mod model_files;
mod nodes;
mod relief;
mod saving;
mod steering;
mod studies;
mod typing;
mod undo;
mod window;
