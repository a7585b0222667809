//! What a dispatcher asks to have in a handoff.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use sidelight_profile::{
    Invalid, limits,
    record::{Handoff, Payload},
    text,
    vocabulary::Role,
};

use crate::{
    os::{files, message, paths, paths::real_path},
    seal::{PathToSeal, SealRequest, SupplyReason, Walk},
    store::Store,
};

#[derive(Default, PartialEq)]
pub struct SupplyRequest {
    pub contract: Option<PathBuf>,
    pub inputs: Vec<PathBuf>,
    /// Inputs whose content travels in the prompt.
    pub inline_inputs: Vec<PathBuf>,
    pub instructions: Vec<PathBuf>,
    pub message: Option<String>,
    pub message_file: Option<PathBuf>,
    pub payload_file: Option<PathBuf>,
    pub keeps_inputs: bool,
    pub withheld: Vec<PathBuf>,
}

impl SupplyRequest {
    /// Puts the message and the payload into `handoff`, and says what is left to seal.
    pub fn prepare(&self, store: &Store, handoff: &mut Handoff) -> Result<SealRequest> {
        handoff.message.clone_from(&self.message);
        if let Some(path) = &self.message_file {
            handoff.message = Some(read_named_file(
                "message",
                path,
                limits::TEXT_BYTES,
                text::decode,
            )?);
            if let Ok(real) = path.canonicalize()
                && real.is_file()
            {
                handoff.message_file = Some(real.into());
            }
        }
        if let Some(path) = &self.payload_file {
            handoff.payload = Some(read_named_file(
                "payload",
                path,
                limits::PAYLOAD_BYTES,
                Payload::parse,
            )?);
        }
        let mut request = SealRequest::new(handoff, &paths::working_folder()?, store);
        request.paths = self.paths_to_seal();
        for path in &self.withheld {
            request.withhold(path);
            tell_what_is_not_withheld(&real_path(path), store);
        }
        if self.keeps_inputs {
            request.keep_in = Some(store.private_folder("inputs")?.into());
        }
        Ok(request)
    }

    fn paths_to_seal(&self) -> Vec<PathToSeal> {
        let mut all = Vec::new();
        if let Some(path) = &self.contract {
            all.push(PathToSeal::new(path, Role::Contract, SupplyReason::Listed));
        }
        for path in &self.inputs {
            all.push(PathToSeal::new(path, Role::Input, SupplyReason::Listed));
        }
        for path in &self.inline_inputs {
            all.push(PathToSeal {
                inline: true,
                ..PathToSeal::new(path, Role::Input, SupplyReason::Listed)
            });
        }
        for path in &self.instructions {
            all.push(PathToSeal::new(
                path,
                Role::Instructions,
                SupplyReason::Listed,
            ));
        }
        all
    }
}

fn read_named_file<T>(
    what: &str,
    path: &Path,
    limit: usize,
    parse: fn(&[u8]) -> Result<T, Invalid>,
) -> Result<T> {
    let failure = || format!("cannot read the {what} in {}", path.display());
    let bytes = read_file_or_pipe(path, limit).with_context(failure)?;
    parse(&bytes).with_context(failure)
}

/// `path` may be a pipe, as from `<(…)`, or `-` for standard input.
fn read_file_or_pipe(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    if path == Path::new("-") {
        return files::read_limited(io::stdin(), limit);
    }
    if path.starts_with("/dev") || path.starts_with("/proc") {
        return files::read_limited(File::open(path)?, limit);
    }
    // A named FIFO may have no writer, and would hang the open.
    files::read_followed(path, limit)
}

/// An empty folder withholds nothing, which is less than the dispatcher means.
fn tell_what_is_not_withheld(folder: &Path, store: &Store) {
    let mut walk = Walk::with_ignored(folder, store.path());
    if folder.is_dir() && walk.next().is_none() && walk.exclusions.is_empty() {
        message::say(&format!(
            "the withheld folder {} has no files yet.",
            folder.display()
        ));
    }
}
