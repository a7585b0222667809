//! The agents inside a host: what its hooks tell, turned into child tasks and `tools` streams.
//!
//! A `dialect` reads a host's payload into `moment`s. `events` acts on each, on the `session` that the hook's
//! processes share. `tasks` writes the agents' records, `reading` finds the lines in a tool's result, and `mirror`
//! gives a subagent its part of the kernel's stream.

pub mod dialect;
mod events;
mod mirror;
pub mod moment;
mod reading;
pub mod session;
pub mod tasks;
pub mod tickets;
