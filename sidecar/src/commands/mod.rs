//! One module for each command, or for a pair that belong together.

pub mod demo;
pub mod doctor;
pub mod exchange;
pub mod format;
pub mod handoff;
pub mod hook;
pub mod inspect;
pub mod jobs;
pub mod list;
pub mod log;
pub mod manual;
pub mod prune;
pub mod run;
mod scratch;
pub mod show;
pub mod unwrapped;
pub mod which;
pub mod worker;
