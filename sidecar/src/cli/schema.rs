//! `schema` and `validate`: the format itself.

use std::{fs, path::Path, process::ExitCode};

use anyhow::{Context, Result};

use super::{exit, lookup::StoreFlag, output};
use crate::os::{output_file, output_file::Readers};
use crate::{os::message, view::terminal};

pub fn schema(flag: &Path) -> Result<ExitCode> {
    output::folder(flag, Readers::Usual, write_schemas)?;
    Ok(ExitCode::SUCCESS)
}

fn write_schemas(folder: &Path) -> Result<()> {
    let failure = || format!("cannot write in {}", folder.display());
    fs::create_dir_all(folder).with_context(failure)?;
    let of_check =
        serde_json::to_string_pretty(&schemars::schema_for!(crate::query::check::Check))? + "\n";
    for (name, text) in sidelight_profile::schema::files()
        .into_iter()
        .chain([("check.schema.json".into(), of_check)])
    {
        output_file::write(&folder.join(name), Readers::Usual, |out| {
            out.write_all(text.as_bytes())
        })
        .with_context(failure)?;
    }
    Ok(())
}

pub fn validate(task: &Path, store: &StoreFlag) -> Result<ExitCode> {
    let faults = store.find_task_to_check(task)?.validate()?;
    terminal::print_lines(
        faults
            .iter()
            .map(|fault| message::printable(&fault.to_string())),
    )?;
    message::say(&format!("{}.", message::plural(faults.len(), "fault")));
    Ok(exit::answer(faults.is_empty()))
}
