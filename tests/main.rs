//! Black-box tests of the built binary, with real workers and real fanotify.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::disallowed_methods
)]

#[macro_use]
mod lab;

mod adapters;
#[cfg(fanotify)]
mod attribution;
mod bad_input;
mod commands;
mod demo;
mod everyday;
mod exchange;
#[cfg(fanotify)]
mod faults;
#[cfg(fanotify)]
mod filesystems;
#[cfg(fanotify)]
mod findings;
mod format;
mod forms;
#[cfg(fanotify)]
mod generated_workers;
mod git_list;
#[cfg(fanotify)]
mod hard_workers;
mod help;
mod hooks;
#[cfg(fanotify)]
mod hosts;
mod installed_hooks;
mod integrity;

mod layout;
#[cfg(fanotify)]
mod ledger;
mod log;
#[cfg(fanotify)]
mod manual;
mod mcp_messages;
mod must_read;
#[cfg(target_os = "linux")]
mod no_proc;
mod openprose;
mod otlp;
mod outputs;
#[cfg(fanotify)]
mod page;
mod prune;
#[cfg(fanotify)]
mod ranges;
#[cfg(fanotify)]
mod real_work;
mod recovery;
mod relations;
#[cfg(fanotify)]
mod rewritten_inputs;
mod scale;
mod scenario;
mod secrets;
mod setup;
#[cfg(fanotify)]
mod sharing;
#[cfg(fanotify)]
mod sudo;
mod table;
mod trace;
mod transcripts;
mod transparency;
#[cfg(fanotify)]
mod unprivileged;
mod verdicts;
mod withhold;
