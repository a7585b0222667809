//! The program's own help, which groups the commands by what a person wants to do.

use clap::{Command, CommandFactory};

use super::Cli;

/// The commands that most people need, each of which gets a line.
const MAIN: [&str; 5] = ["check", "sessions", "coverage", "run", "inspect"];

/// Each other command that is not hidden is in one of these.
const GROUPS: [(&str, &str); 6] = [
    ("To get started", "demo, doctor, setup, completions, man"),
    (
        "For stored tasks",
        "list, which, show, log, trace, prune, export, import",
    ),
    ("For an orchestrator", "begin, handoff, end"),
    ("Inside a worker", "report, hash-verify"),
    ("For the format", "schema, validate, conform"),
    ("For long jobs", "mcp, jobs, questions, answer"),
];

/// The command line's definition, with a help that fits a screen of 24 lines.
pub fn command() -> Command {
    let program = Cli::command();
    let literal = program.get_styles().get_literal();
    let mut template = String::from("{about-with-newline}{usage-heading} {usage}\n\n");
    for name in MAIN {
        let about = program.find_subcommand(name).and_then(Command::get_about);
        let about = about.cloned().unwrap_or_default();
        template += &format!("  {literal}{name:<8}{literal:#}  {about}\n");
    }
    template += "\n";
    for (job, names) in GROUPS {
        template += &format!("  {:<20}  {literal}{names}{literal:#}\n", format!("{job}:"));
    }
    program.help_template(template + "\n{options}{after-help}")
}
