//! A task's life: it is opened, handed more, reported on and closed.

pub mod arrival;
pub mod dispatch;
pub mod follow_up;
pub mod gap;
pub mod opened;
pub mod outputs;
mod prior_readings;
pub mod report_paths;
pub mod supply;
pub mod verify;
