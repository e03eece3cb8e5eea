//! The desktop program. Panels draw the state and queue commands, which are carried out in one
//! place. The run, the checker and all files are on other threads, so the window never waits.

mod act;
mod app;
mod camera;
mod chooser;
mod command;
mod document;
mod engine;
mod figure;
mod grid;
mod layer_file;
mod layout;
mod messages;
mod panels;
mod prune;
mod rasteriser;
mod saving;
mod scene;
mod session;
mod store;
mod study;
mod tasks;
mod theme;
mod undo;
mod view;
mod window;

pub use app::App;
pub use rasteriser::Rasteriser;
pub use store::Places;
