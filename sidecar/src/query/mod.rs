//! Questions over tasks and transcripts.

mod agents;
pub mod check;
mod counts;
pub mod coverage;
pub mod delegated;
pub mod family;
pub mod file_history;
mod index;
pub mod listing;
pub mod requirements;
pub mod retention;
pub mod session_list;
pub mod sessions;
pub mod sources;
mod tasks;
pub mod trace;
