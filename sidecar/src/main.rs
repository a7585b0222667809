//! Sidelight: wraps a worker, and keeps apart what it was given, what it touched and what it says it read.

mod change;
mod cli;
mod control;
mod exchange;
mod hosts;
mod ledger;
mod mcp;
mod observer;
mod os;
mod query;
mod recorder;
mod seal;
mod search;
mod store;
mod sys;
mod task;
mod view;
mod wrapper;

use std::process::ExitCode;

fn main() -> ExitCode {
    let inheritance = wrapper::Inheritance::note();
    // A limit on file size must give an error that can be told, and not end the process.
    sys::signals::set_ignored(libc::SIGXFSZ, true);
    cli::main(inheritance)
}
