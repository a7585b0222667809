//! `man`: the pages that are generated from the command line's own definition.

use std::{fs, io, path::Path, process::ExitCode};

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_mangen::Man;

use super::{Cli, output};
use crate::os::{output_file, output_file::Readers};

pub fn man(flag: &Path) -> Result<ExitCode> {
    output::folder(flag, Readers::Usual, write_pages)?;
    Ok(ExitCode::SUCCESS)
}

fn write_pages(folder: &Path) -> Result<()> {
    let failure = || format!("cannot write in {}", folder.display());
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    fs::create_dir_all(folder).with_context(failure)?;
    let commands = program
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    for command in commands.chain([&program]) {
        write_page(command, folder).with_context(failure)?;
    }
    Ok(())
}

fn write_page(command: &Command, folder: &Path) -> io::Result<()> {
    let man = Man::new(command.clone());
    let mut page = Vec::new();
    man.render(&mut page)?;
    // What follows the options is an example, whose lines must stay as they are.
    let page = String::from_utf8_lossy(&page)
        .replace(".SH EXTRA\n", ".SH EXAMPLE\n.nf\n")
        .replace("\nExample:\n", "\n");
    output_file::write(&folder.join(man.get_filename()), Readers::Usual, |out| {
        out.write_all(page.as_bytes())
    })
}
