//! Safe helpers that know nothing of tasks, and the log.

pub mod deadline;
pub mod files;
pub mod identity;
pub mod log;
pub mod message;
pub mod output_file;
pub mod parallel;
pub mod paths;
pub mod process;
pub mod procfs;
pub mod progress;
pub mod settings;
pub mod termination;
