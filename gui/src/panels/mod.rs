//! The panels. Each is given only the state that it draws. It changes what it edits in place, such
//! as the text or the view, and for all else it queues commands.

pub mod bars;
mod charts;
mod colours;
mod curves;
pub mod dialogs;
pub mod editor;
mod forms;
pub mod help;
mod highlight;
mod inputs;
pub mod layers;
pub mod map;
mod markdown;
mod measures;
mod members;
pub mod nodes;
pub mod notes;
mod observations;
pub mod plots;
mod series;
pub mod setup;
pub mod start;
pub mod steer;
pub mod study;
mod study_form;
pub mod timeline;
pub mod tools;
mod typing;
