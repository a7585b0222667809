//! The program's own help, which groups the commands by what a person wants to do.

use clap::{Command, CommandFactory};

use super::Cli;

/// Each command that is not hidden is in one of these.
const GROUPS: [(&str, &[&str]); 7] = [
    (
        "See what an agent was given and what it looked at",
        &["check", "sessions", "coverage", "run", "inspect", "trace"],
    ),
    (
        "Get started",
        &["demo", "doctor", "setup", "completions", "man"],
    ),
    (
        "Find and keep tasks",
        &["list", "which", "show", "log", "prune", "export", "import"],
    ),
    (
        "Record a task from your own orchestrator",
        &["begin", "handoff", "end"],
    ),
    ("Inside a worker", &["report", "hash-verify"]),
    ("The record format", &["schema", "validate", "conform"]),
    ("The job ledger", &["mcp", "jobs", "questions", "answer"]),
];

/// The command line's definition, with the grouped help.
pub fn command() -> Command {
    let program = Cli::command();
    let heading = program.get_styles().get_header();
    let literal = program.get_styles().get_literal();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (job, names) in GROUPS {
        template += &format!("\n{heading}{job}:{heading:#}\n");
        for name in names {
            let about = program.find_subcommand(name).and_then(Command::get_about);
            let about = about.cloned().unwrap_or_default();
            template += &format!("  {literal}{name:<11}{literal:#}  {about}\n");
        }
    }
    template += &format!("\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    program.help_template(template)
}
