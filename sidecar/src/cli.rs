//! The command line.

use std::{ffi::OsString, path::PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum};

/// Wraps a worker, and keeps apart what it was given, what it was seen to touch, and what it says it read.
#[derive(Parser)]
#[command(name = "sidelight", version, after_help = "Example:\n  sidelight demo")]
pub struct Cli {
    /// Where tasks are kept [default: $SIDELIGHT_STORE, else $XDG_STATE_HOME/sidelight]
    #[arg(long, global = true, value_name = "DIR")]
    pub store: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Seal a task, start watching, and run its worker
    #[command(after_help = "Example:\n  sidelight run --id review-1 --input A.md --input src -- ./review.sh")]
    Run(Box<RunArgs>),
    /// Seal a task that something else dispatches, and print its id
    #[command(after_help = "Example:\n  id=$(sidelight begin --input A.md --message 'Review A')")]
    Begin(BeginArgs),
    /// Record the return of a task made by `begin`
    #[command(after_help = "Example:\n  sidelight end review-1")]
    End {
        /// The task
        id: String,
    },
    /// Record a follow-up to a worker that has not returned
    #[command(after_help = "Example:\n  sidelight handoff review-1 --input D.md --message 'Also check D'")]
    Handoff(HandoffArgs),
    /// For the worker: have the sidecar hash a supplied file
    #[command(after_help = "Exits 0 on a match, and 1 otherwise.\n\nExample:\n  sidelight hash-verify B.csv")]
    HashVerify {
        /// A supplied file
        path: PathBuf,
        /// The task [default: $SIDELIGHT_TASK]
        #[arg(long, value_name = "ID")]
        task: Option<String>,
    },
    /// For the worker: hand in a report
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
    /// Lay a task's three records side by side, and name the gaps
    #[command(after_help = "Example:\n  sidelight inspect review-1 --check --require report,accounted")]
    Inspect(InspectArgs),
    /// List the tasks in the store, oldest first
    #[command(after_help = "Example:\n  sidelight list")]
    List,
    /// Print a task's progress, one terminated record at a time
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
    #[command(after_help = "Example:\n  ssh box sidelight export review-1 --format bundle | sidelight import -")]
    Export(ExportArgs),
    /// Add the tasks in a bundle, or in a finished OpenProse run, and print their ids
    #[command(after_help = "Example:\n  sidelight import review-1.tar")]
    Import {
        /// A bundle, - for standard input, or a run's folder
        path: PathBuf,
    },
    /// Write the format's JSON Schemas and vocabularies
    #[command(after_help = "Example:\n  sidelight schema --output schemas")]
    Schema {
        /// The folder to write in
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
    #[command(after_help = "Exits 1 if a scenario fails.\n\nExample:\n  sidelight conform -- python3 recorder.py")]
    Conform {
        /// It is called with SCENARIO_FILE and OUTPUT_DIR added
        #[arg(required = true, trailing_var_arg = true)]
        recorder: Vec<OsString>,
    },
    /// Serve the job ledger, and the tools with which a worker reports, over MCP on standard input and output
    #[command(after_help = "Example:\n  claude mcp add sidelight -- sidelight mcp")]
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
    /// Print the lasting configuration for an agent host that you start without `run`
    #[command(after_help = "Example:\n  sidelight setup claude-code")]
    Setup {
        /// claude-code, codex, gemini, opencode, or an adapter of your own
        host: OsString,
    },
    /// For an agent host: record one hook, read from standard input
    #[command(hide = true)]
    Hook(HookArgs),
    /// Say what this machine and user can observe, and how to get more
    #[command(after_help = "Example:\n  sidelight doctor")]
    Doctor,
    /// Run two small tasks in a scratch store, and show their records
    #[command(after_help = "Example:\n  sidelight demo")]
    Demo,
}

/// What a handoff gives the worker.
#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "What is supplied")]
pub struct SupplyArgs {
    /// The file that states the work; its text is kept
    #[arg(long, value_name = "FILE")]
    pub contract: Option<PathBuf>,
    /// A file, or a folder with the files that its ignore files allow
    #[arg(long, value_name = "PATH")]
    pub input: Vec<PathBuf>,
    /// A file of standing rules; its text is kept
    #[arg(long, value_name = "PATH")]
    pub instructions: Vec<PathBuf>,
    /// An input whose content travels in the prompt
    #[arg(long, value_name = "PATH")]
    pub inline: Vec<PathBuf>,
    /// What the worker was told; Sidelight records it and delivers nothing
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub message: Option<OsString>,
    /// The same, from a file
    #[arg(long, value_name = "FILE", conflicts_with = "message")]
    pub message_file: Option<PathBuf>,
    /// Any JSON, to keep with the handoff
    #[arg(long, value_name = "FILE")]
    pub payload: Option<PathBuf>,
    /// Keep the supplied files' bytes in the store, by digest
    #[arg(long)]
    pub keep_inputs: bool,
    /// An OpenProse run, whose frozen contract and bound inputs for --node are supplied
    #[arg(long, value_name = "DIR", requires = "node")]
    pub run_folder: Option<PathBuf>,
    /// A node of that run
    #[arg(long, value_name = "NAME", requires = "run_folder")]
    pub node: Option<String>,
}

/// What a new task forbids.
#[derive(Args)]
pub struct Permits {
    /// Make any follow-up to this task an error
    #[arg(long)]
    pub no_follow_up: bool,
    /// Make any reassignment of this task an error
    #[arg(long)]
    pub no_reassign: bool,
}

#[derive(Args)]
pub struct RunArgs {
    /// The new task's id [default: made from the time]
    #[arg(long)]
    pub id: Option<String>,
    /// Give a follow-up to the worker of a task that has returned
    #[arg(long, value_name = "ID", conflicts_with_all = ["id", "reassign", "no_follow_up", "no_reassign"])]
    pub resume: Option<String>,
    /// Give a task that has returned to a new worker
    #[arg(long, value_name = "ID", requires = "reason", conflicts_with_all = ["id", "no_follow_up", "no_reassign"])]
    pub reassign: Option<String>,
    /// Why the task is reassigned
    #[arg(long, value_name = "TEXT", requires = "reassign", conflicts_with_all = ["id", "resume"])]
    pub reason: Option<String>,
    #[command(flatten)]
    pub permits: Permits,
    /// A folder under which every open is recorded [default: the working folder]
    #[arg(long, value_name = "DIR")]
    pub watch: Vec<PathBuf>,
    /// The agent host's adapter [default: chosen by the command's name]
    #[arg(long, value_name = "NAME|FILE")]
    pub adapter: Option<OsString>,
    /// Leave the agent's context untouched: no request for a report, and no tools
    #[arg(long)]
    pub no_ask: bool,
    /// Watch nothing; every file is `unknown`
    #[arg(long, conflicts_with_all = ["require_observer", "sudo"])]
    pub no_observe: bool,
    /// Run nothing unless opens can be watched this well
    #[arg(long, value_name = "ATTRIBUTION")]
    pub require_observer: Option<Required>,
    /// Observe as root, through sudo; the worker still runs as you
    #[arg(long)]
    pub sudo: bool,
    /// Print no summary after the return
    #[arg(long, short)]
    pub quiet: bool,
    /// The worker
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub supply: SupplyArgs,
    #[arg(from_global)]
    pub store: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Required {
    /// Each open is tied to this worker, which needs root
    Worker,
    /// Opens by any process are seen
    Anyone,
}

#[derive(Args)]
pub struct BeginArgs {
    /// The new task's id [default: made from the time]
    #[arg(long)]
    pub id: Option<String>,
    /// The worker has been dispatched already
    #[arg(long)]
    pub retrospective: bool,
    #[command(flatten)]
    pub permits: Permits,
    #[command(flatten)]
    pub supply: SupplyArgs,
}

#[derive(Args)]
pub struct HandoffArgs {
    /// The task
    pub id: String,
    /// The worker has been told already; such a record never closes a gap
    #[arg(long)]
    pub retrospective: bool,
    #[command(flatten)]
    pub supply: SupplyArgs,
}

#[derive(Args)]
pub struct McpArgs {
    /// The task that reports go to [default: $SIDELIGHT_TASK]
    #[arg(long, value_name = "ID")]
    pub task: Option<String>,
    /// Serve only the worker's tools
    #[arg(long)]
    pub no_ledger: bool,
    /// What the ledger may run [default: ~/.config/sidelight/policy.toml]
    #[arg(long, value_name = "FILE", conflicts_with = "no_ledger")]
    pub policy: Option<PathBuf>,
}

#[derive(Args)]
pub struct JobsArgs {
    /// One job [default: all]
    pub job: Option<String>,
    /// How to show them
    #[arg(long, default_value = "table")]
    pub format: ListFormat,
    /// Exit 1 unless there is a job, and each one shown is complete
    #[arg(long)]
    pub check: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ListFormat {
    Table,
    Json,
}

#[derive(Args)]
pub struct HookArgs {
    /// In a lasting configuration: the host's adapter
    #[arg(long)]
    pub adapter: Option<OsString>,
    /// Under `run`: the form of the payload, and the task
    #[arg(long)]
    pub dialect: Option<crate::adapter::Dialect>,
    #[arg(long)]
    pub task: Option<String>,
}

#[derive(Args)]
pub struct InspectArgs {
    /// A task's id, or its folder [default: the latest task]
    #[arg(value_name = "ID|FOLDER")]
    pub task: Option<PathBuf>,
    /// How to show it
    #[arg(long, default_value = "table")]
    pub format: Format,
    /// Write to a file instead of standard output
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Show every file and finding in the table, however many
    #[arg(long)]
    pub all: bool,
    /// Exit 1 on any error finding
    #[arg(long, requires = "task")]
    pub check: bool,
    /// With --check, exit 3 unless each of these holds
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "check", value_parser = requirement)]
    pub require: Vec<Requirement>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Json,
    /// SIDELIGHT_*=value lines, safe to eval
    Summary,
}

#[derive(Args)]
pub struct ExportArgs {
    /// A task's id, or its folder
    #[arg(value_name = "ID|FOLDER")]
    pub task: PathBuf,
    /// What to write
    #[arg(long)]
    pub format: ExportFormat,
    /// Write to a file instead of standard output or an endpoint
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ExportFormat {
    /// The task and its children as one tar stream
    Bundle,
    /// An unsigned in-toto Statement v1
    InToto,
    /// Spans, sent to OTEL_EXPORTER_OTLP_ENDPOINT if that is set and --output is not
    Otlp,
    /// OpenProse's draft provenance format, as a folder
    Openprose,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Requirement {
    /// Each run has a report
    Report,
    /// Every named input is in the report
    Accounted,
    /// No supplied file is `unknown`
    Observed,
}

fn requirement(word: &str) -> Result<Requirement, String> {
    Requirement::from_str(word.trim(), true).map_err(|_| "expected report, accounted or observed".to_owned())
}
