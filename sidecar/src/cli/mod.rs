//! The command line. Each command has a module, with its flags beside its function.
//!
//! Flags become plain requests here, and no other module sees a `clap` type.

mod age;
mod check;
mod completions;
mod conform;
mod coverage;
mod demo;
mod doctor;
mod entry;
mod exchange;
mod exit;
mod help;
mod hook;
mod inspect;
mod jobs;
mod list;
mod log;
mod lookup;
mod manual;
mod output;
mod prune;
mod question;
mod run;
mod schema;
mod scratch;
mod sessions;
mod setup;
mod show;
mod subject;
mod supply;
mod trace;
mod unwrapped;
mod which;
mod worker;

use std::{ffi::OsString, path::PathBuf};

use clap::{Parser, Subcommand, ValueEnum};
use coverage::CoverageArgs;
pub use entry::main;
use exchange::ExportArgs;
use hook::HookArgs;
use inspect::InspectArgs;
use jobs::JobsArgs;
use list::ListArgs;
use prune::PruneArgs;
use run::RunArgs;
use setup::SetupArgs;
use show::ShowArgs;
use unwrapped::{BeginArgs, HandoffArgs};
use which::WhichArgs;
use worker::McpArgs;

/// Records what an AI agent was given, what it looked at, and what it says it read.
#[derive(Parser)]
#[command(
    name = "sidelight",
    version,
    after_help = "Start with `sidelight demo`. For one command, see `sidelight help COMMAND`.\nFor a log of what went wrong, set SIDELIGHT_LOG_FILE to a file."
)]
pub struct Cli {
    /// Where tasks are kept
    /// [default: $SIDELIGHT_STORE, else $XDG_STATE_HOME/sidelight]
    #[arg(long, global = true, value_name = "DIR", verbatim_doc_comment)]
    pub store: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Say whether a change was reviewed, and what an answer rests on
    #[command(
        after_help = "It needs no set-up, calls no model and stores nothing. With --diff, it exits 1 unless all of the change was shown to a reviewer.\n\nExample:\n  sidelight check --diff main...HEAD"
    )]
    Check(check::CheckArgs),
    /// List this repository's agent sessions, newest first
    #[command(after_help = "Example:\n  sidelight sessions --diff main...HEAD")]
    Sessions(sessions::SessionsArgs),
    /// Run an agent or any command, and record what it was given and saw
    #[command(
        after_help = "Example:\n  sidelight run --id review-1 --input A.md --input src -- ./review.sh"
    )]
    Run(Box<RunArgs>),
    /// Say which lines of this folder's files an agent was shown
    #[command(
        after_help = "It needs no set-up, and stores nothing.\n\nExample:\n  sidelight coverage --diff main...HEAD --fail-under 90"
    )]
    Coverage(CoverageArgs),
    /// Record what a worker is given before your own program starts it, and print the task's id
    #[command(after_help = "Example:\n  id=$(sidelight begin --input A.md --message 'Review A')")]
    Begin(BeginArgs),
    /// Record that the worker of a task made by `begin` has finished
    #[command(after_help = "Example:\n  sidelight end review-1")]
    End(unwrapped::EndArgs),
    /// Record a further message or file that a running worker is given
    #[command(
        after_help = "Example:\n  sidelight handoff review-1 --input D.md --message 'Also check D'"
    )]
    Handoff(HandoffArgs),
    /// Check that a supplied file is unchanged, without opening it yourself
    #[command(
        after_help = "Exits 0 on a match, and 1 otherwise.\n\nExample:\n  sidelight hash-verify B.csv"
    )]
    HashVerify {
        /// A supplied file
        path: PathBuf,
        /// The task [default: $SIDELIGHT_TASK]
        #[arg(long, value_name = "ID")]
        task: Option<String>,
    },
    /// Hand in a report of which files you read
    #[command(
        after_help = "Example:\n  echo '{\"files\": [{\"path\": \"A.md\", \"scope\": \"full\"}]}' | sidelight report"
    )]
    Report {
        /// The report, or - for standard input [default: -]
        file: Option<PathBuf>,
        /// The task [default: $SIDELIGHT_TASK]
        #[arg(long, value_name = "ID")]
        task: Option<String>,
    },
    /// Compare what a worker was given, what it saw and what it claims
    #[command(
        after_help = "Example:\n  sidelight inspect review-1 --check --require report,accounted"
    )]
    Inspect(InspectArgs),
    /// Walk back from a file to the tasks and inputs that it rests on, and say whether any has changed
    #[command(after_help = "Example:\n  sidelight trace paper.md --check")]
    Trace(trace::TraceArgs),
    /// List the tasks in the store, oldest first
    #[command(after_help = "Example:\n  sidelight list --folder . --newer-than 7d --finding error")]
    List(ListArgs),
    /// List the tasks that were given, opened, reported or made a file, and the version that each had
    #[command(after_help = "Exits 1 if there is none.\n\nExample:\n  sidelight which A.md")]
    Which(WhichArgs),
    /// Print a handoff as it was made: its message, contract and instructions
    #[command(after_help = "Example:\n  sidelight show review-1 2")]
    Show(ShowArgs),
    /// Remove old tasks, but none that is running or that an open job needs
    #[command(after_help = "Example:\n  sidelight prune --older-than 30d --dry-run")]
    Prune(PruneArgs),
    /// Print a task's progress, one event to a line, for a script to follow
    #[command(after_help = "Example:\n  sidelight log review-1 --follow")]
    Log {
        /// A task's id, or its folder
        #[arg(value_name = "ID|FOLDER")]
        task: PathBuf,
        /// Go on until the task returns
        #[arg(long, short)]
        follow: bool,
    },
    /// Write a task for another machine or tool
    #[command(
        after_help = "Example:\n  ssh box sidelight export review-1 --format bundle | sidelight import -"
    )]
    Export(ExportArgs),
    /// Add the tasks in a bundle, an agent's transcript or a finished OpenProse run, and print their ids
    #[command(after_help = "Example:\n  sidelight import review-1.tar")]
    Import {
        /// A bundle, a transcript, a session's id, - for standard input, or a run's folder
        path: PathBuf,
    },
    /// Write the format's JSON Schemas and vocabularies
    #[command(after_help = "Example:\n  sidelight schema --output schemas")]
    Schema {
        /// The folder to write in, or - for a tar stream on standard output
        #[arg(long, value_name = "DIR")]
        output: PathBuf,
    },
    /// Name each way in which a task's folder departs from the format
    #[command(after_help = "Exits 1 if there is any.\n\nExample:\n  sidelight validate ./review-1")]
    Validate {
        /// A task's folder, or its id
        folder: PathBuf,
    },
    /// Grade a program that writes these records
    #[command(
        after_help = "Exits 1 if a scenario fails.\n\nExample:\n  sidelight conform -- python3 recorder.py"
    )]
    Conform {
        /// It is called with SCENARIO_FILE and OUTPUT_DIR added
        #[arg(required = true, trailing_var_arg = true)]
        recorder: Vec<OsString>,
    },
    /// Serve the job ledger, and the tools with which a worker reports, over MCP on standard input and output
    #[command(after_help = "Example:\n  claude mcp add ledger -- sidelight mcp")]
    Mcp(McpArgs),
    /// Show the ledger's jobs, or one of them in full
    #[command(after_help = "Example:\n  sidelight jobs job-1a2b3c4d --check")]
    Jobs(JobsArgs),
    /// Show the questions that wait for a person
    #[command(after_help = "Example:\n  sidelight questions")]
    Questions {
        /// How to show them
        #[arg(long, default_value = "table")]
        format: ListFormat,
    },
    /// Answer a question, at a terminal
    #[command(after_help = "Example:\n  sidelight answer q-1a2b3c4d yes")]
    Answer {
        /// The question's id
        #[arg(value_name = "QUESTION_ID")]
        question: String,
        /// One of its choices, or any text if it has none
        #[arg(required = true)]
        answer: Vec<String>,
    },
    /// Have an agent host record every session, with no `run` in front of it
    #[command(
        after_help = "With neither flag, it prints the settings and changes nothing.\n\nExample:\n  sidelight setup claude-code --install"
    )]
    Setup(SetupArgs),
    /// For an agent host: record one hook, read from standard input
    #[command(
        hide = true,
        after_help = "Example:\n  sidelight hook --adapter claude-code <payload.json"
    )]
    Hook(HookArgs),
    /// Say what this machine and user can observe, and how to get more
    #[command(after_help = "Example:\n  sidelight doctor")]
    Doctor,
    /// See what Sidelight does, on a made-up review that needs no agent or key
    #[command(
        after_help = "It works in a temporary folder, and leaves nothing in your store.\n\nExample:\n  sidelight demo --all"
    )]
    Demo {
        /// Go on to a false claim, and to what the kernel adds on Linux
        #[arg(long)]
        all: bool,
    },
    /// Print a shell's completions
    #[command(
        after_help = "Example:\n  sidelight completions fish >~/.config/fish/completions/sidelight.fish"
    )]
    Completions(completions::CompletionsArgs),
    /// Write the man pages
    #[command(after_help = "Example:\n  sidelight man --output ~/.local/share/man/man1")]
    Man {
        /// The folder to write in, or - for a tar stream on standard output
        #[arg(long, value_name = "DIR")]
        output: PathBuf,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ListFormat {
    Table,
    Json,
}
