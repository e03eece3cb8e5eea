//! Whole tasks, clicked through as a user would, and one in a real window.

mod desk;
mod files;
mod steering;
mod window;
