//! `completions`: a shell's script for the commands and flags, which asks this program for the ids of tasks.

use std::{ffi::OsString, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Arg, Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use crate::{os::paths::at_home, store::Store, view::terminal};

/// How the generated function starts, in bash and in zsh.
const FUNCTION_START: &str = "_sidelight() {\n";
const BASH_TASKS: &str = r#"    local ids
    ids=$("$1" completions bash --ids-after -- "${COMP_WORDS[@]:1:COMP_CWORD-1}" 2>/dev/null)
    COMPREPLY=($(compgen -W "$ids" -- "$2")) && return 0
"#;
const ZSH_TASKS: &str = r#"    compadd -- $(${(Q)words[1]} completions zsh --ids-after -- "${(@Q)words[2,CURRENT-1]}" 2>/dev/null) && return 0
"#;
const FISH_TASKS: &str =
    "-a '(sidelight completions fish --ids-after -- (commandline -opc)[2..-1] 2>/dev/null)'";
const HOSTS: [&str; 8] = [
    "claude-code",
    "codex",
    "copilot",
    "gemini",
    "kilo",
    "opencode",
    "pi",
    "qwen",
];
/// It stands in for the word that is being typed.
const NEXT_WORD: &str = "the-next-word";

#[derive(Args)]
pub struct CompletionsArgs {
    /// The shell. In bash, zsh and fish, the ids of tasks are completed too.
    #[arg(ignore_case = true)]
    shell: Shell,
    /// For the scripts: print the ids of the tasks, if one may follow these words
    #[arg(long, hide = true)]
    ids_after: bool,
    #[arg(last = true, hide = true, requires = "ids_after")]
    words: Vec<OsString>,
}

pub fn completions(args: &CompletionsArgs) -> Result<ExitCode> {
    if !args.ids_after {
        let script = script(args.shell);
        terminal::print(|out| out.write_all(script.as_bytes()))?;
    } else if let Some(store) = store_of_next_word(&args.words) {
        let mut ids = store.ids()?;
        ids.sort();
        terminal::print_lines(ids)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn script(shell: Shell) -> String {
    // The generator panics if it cannot write.
    let mut bytes = Vec::new();
    // The command itself also takes an adapter's file.
    let with_hosts = |setup: clap::Command| setup.mut_arg("host", |host| host.value_parser(HOSTS));
    let mut program = Cli::command().mut_subcommand("setup", with_hosts);
    clap_complete::generate(shell, &mut program, "sidelight", &mut bytes);
    let script = String::from_utf8_lossy(&bytes).into_owned();
    let starting_with =
        |lines| script.replacen(FUNCTION_START, &[FUNCTION_START, lines].concat(), 1);
    match shell {
        Shell::Bash => starting_with(BASH_TASKS),
        Shell::Zsh => starting_with(ZSH_TASKS),
        Shell::Fish => {
            let hosts = HOSTS.join(" ");
            let setup = format!(
                "complete -c sidelight -n '__fish_sidelight_using_subcommand setup' -a '{hosts}'\n"
            );
            script + &fish_tasks() + &setup
        }
        _ => script,
    }
}

/// Fish takes the values of each flag from a line of their own.
fn fish_tasks() -> String {
    let mut lines = String::new();
    for command in Cli::command().get_subcommands() {
        let condition = format!("__fish_sidelight_using_subcommand {}", command.get_name());
        for argument in command.get_arguments().filter(|one| names_a_task(one)) {
            let flag = argument.get_long().map(|name| format!("-l {name} -r "));
            let flag = flag.unwrap_or_default();
            lines += &format!("complete -c sidelight -n '{condition}' {flag}{FISH_TASKS}\n");
        }
    }
    lines
}

/// Its value is called `ID` or `ID|…`. That of `--id` is for a task that is not there yet.
fn names_a_task(argument: &Arg) -> bool {
    let name = argument.get_value_names().and_then(<[_]>::first);
    let is_id = name.is_some_and(|name| name.split('|').next() == Some("ID"));
    is_id && argument.get_long() != Some("id")
}

/// The store whose tasks the next word could name, if it could name one.
fn store_of_next_word(words: &[OsString]) -> Option<Store> {
    let mut line = vec![OsString::from("sidelight")];
    // Bash makes a word of the `=` in `--store=DIR`.
    line.extend(words.iter().filter(|word| *word != "=").cloned());
    line.push(NEXT_WORD.into());
    let program = Cli::command().ignore_errors(true);
    let matches = program.clone().try_get_matches_from(line).ok()?;
    let (name, given) = matches.subcommand()?;
    let mut arguments = program.find_subcommand(name)?.get_arguments();
    let taker = arguments.find(|argument| {
        let values = given.try_get_raw(argument.get_id().as_str()).ok().flatten();
        values.is_some_and(|mut values| values.any(|value| value == NEXT_WORD))
    })?;
    if !names_a_task(taker) {
        return None;
    }
    let flag = given.get_one::<PathBuf>("store");
    Store::locate(flag.map(|path| at_home(path)).as_deref()).ok()
}
