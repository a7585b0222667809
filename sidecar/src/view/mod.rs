//! What people read. Text from a worker is escaped here.

pub mod cells;
pub mod check;
pub mod coverage;
pub mod file_history;
pub mod handoff;
mod html;
pub mod jobs;
mod lead;
pub mod listing;
mod markdown;
mod outputs;
pub mod page;
pub mod sessions;
pub mod summary;
pub mod table;
pub mod terminal;
pub mod trace;
mod watch;
