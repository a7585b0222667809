//! Reads a git patch that has all of each file as context, and so holds both of its versions.

use std::{ffi::OsString, io::BufRead, os::unix::ffi::OsStringExt, path::PathBuf};

use anyhow::{Result, bail};
use sidelight_lines::{header_names, unquote};
use sidelight_profile::LineSet;

/// A larger file is not searched.
pub const MAX_FILE_BYTES: usize = 64 << 20;
pub const SYMLINK: &str = "120000";
pub const SUBMODULE: &str = "160000";

/// The changes to one file.
#[derive(Default)]
pub struct FilePatch {
    pub old: PatchSide,
    pub new: PatchSide,
}

#[derive(Default)]
pub struct PatchSide {
    /// From the top of the repository. A file that is added or removed has its name on both sides.
    pub name: PathBuf,
    /// Git's, such as `100644`. It is empty for a file that this side lacks, and after a pure rename.
    pub mode: String,
    /// Known for the new side of a tracked file whose bytes changed.
    pub object_id: String,
    /// They are not known where no line changed. Past the limit there are only the first.
    pub bytes: Vec<u8>,
    /// The lines that only this side has.
    pub changed: LineSet,
    pub line_count: u64,
}

impl PatchSide {
    fn push(&mut self, line: &[u8], is_changed: bool) {
        self.line_count += 1;
        if is_changed {
            self.changed.push(self.line_count);
        }
        if self.bytes.len() <= MAX_FILE_BYTES {
            self.bytes.extend(line);
            self.bytes.push(b'\n');
        }
    }
}

pub fn parse(printed: impl BufRead) -> Result<Vec<FilePatch>> {
    let mut patches: Vec<FilePatch> = Vec::new();
    let mut is_in_hunk = false;
    let mut last_sign = b' ';
    for line in printed.split(b'\n') {
        let line = line?;
        if let Some(name) = line.strip_prefix(b"* Unmerged path ") {
            bail!(
                "{} has a conflict that is not resolved",
                String::from_utf8_lossy(name)
            );
        }
        // A file's own lines start with a sign or a space, so none can pass for this.
        if let Some(both) = line.strip_prefix(b"diff --git ") {
            let [old, new] = header_names(both).map(|name| PatchSide {
                name: OsString::from_vec(name).into(),
                ..PatchSide::default()
            });
            patches.push(FilePatch { old, new });
            is_in_hunk = false;
            continue;
        }
        let Some(patch) = patches.last_mut() else {
            continue;
        };
        if !is_in_hunk {
            is_in_hunk = line.starts_with(b"@@ ");
            patch.take_header(&line);
            continue;
        }
        let (sign, text) = line.split_first().unwrap_or((&b' ', &[]));
        for (side, own_sign) in [(&mut patch.old, b'-'), (&mut patch.new, b'+')] {
            if *sign == own_sign || *sign == b' ' {
                side.push(text, *sign == own_sign);
            } else if *sign == b'\\' && [own_sign, b' '].contains(&last_sign) {
                side.bytes.pop();
            }
        }
        last_sign = *sign;
    }
    Ok(patches)
}

impl FilePatch {
    fn take_header(&mut self, line: &[u8]) {
        if let Some(name) = line.strip_prefix(b"rename from ") {
            self.old.name = OsString::from_vec(unquote(name)).into();
        } else if let Some(name) = line.strip_prefix(b"rename to ") {
            self.new.name = OsString::from_vec(unquote(name)).into();
        }
        if let Some((_, rest)) = line
            .strip_prefix(b"index ")
            .and_then(|ids| str::from_utf8(ids).ok()?.split_once(".."))
        {
            rest.split(' ')
                .next()
                .unwrap_or(rest)
                .clone_into(&mut self.new.object_id);
        }
        match Vec::from_iter(String::from_utf8_lossy(line).split(' '))[..] {
            ["old", "mode", mode] | ["deleted", "file", "mode", mode] => {
                mode.clone_into(&mut self.old.mode)
            }
            ["new", "mode", mode] | ["new", "file", "mode", mode] => {
                mode.clone_into(&mut self.new.mode)
            }
            ["index", _, mode] => {
                (self.old.mode, self.new.mode) = (mode.to_owned(), mode.to_owned())
            }
            _ => {}
        }
    }
}
