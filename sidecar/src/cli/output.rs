//! `--output`, for which `-` always means standard output.

use std::{io, io::IsTerminal, path::Path};

use anyhow::{Context, Result, ensure};

use crate::os::output_file::Readers;
use crate::view::terminal;

/// The file that the flag names. `None` is standard output.
pub fn file(flag: Option<&Path>) -> Option<&Path> {
    flag.filter(|path| *path != Path::new("-"))
}

/// The ending of an output's name, in lower case.
pub fn ending(file: Option<&Path>) -> Option<String> {
    Some(file?.extension()?.to_string_lossy().to_lowercase())
}

/// Has `write` fill the folder that the flag names. For `-`, the files go to standard output as a tar stream.
pub fn folder(
    flag: &Path,
    readers: Readers,
    write: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    if let Some(folder) = file(Some(flag)) {
        return write(folder);
    }
    ensure!(
        !io::stdout().is_terminal(),
        "these files would be written as a tar stream, which is not text; name a folder, or pipe them to `tar -x`"
    );
    let scratch = tempfile::tempdir().context("cannot use TMPDIR")?;
    write(scratch.path())?;
    terminal::write_to(None, readers, |out| {
        let mut archive = tar::Builder::new(out);
        archive.append_dir_all("", scratch.path())?;
        Ok(archive.finish()?)
    })
}
