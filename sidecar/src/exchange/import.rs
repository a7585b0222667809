//! Tells what `import` was given, and adds the tasks of a bundle or an OpenProse run to the store, all or none.

use std::{fs::File, io, io::Read, path::Path};

use anyhow::{Result, bail};
use sidelight_lines::Transcripts;
use sidelight_profile::{TaskId, folder::TaskFolder};

use crate::{
    os::progress::Progress,
    seal::hash,
    store::{Store, drafts::Draft},
};

/// Enough of a source to tell its kind.
const START_BYTES: u64 = 512;

pub enum ImportSource {
    Bundle(Box<dyn Read>),
    OpenProseRun,
    Transcript(Box<Transcripts>),
}

/// Tells a source's kind from its first bytes, and reads it if it is a transcript.
pub fn recognise(path: &Path, here: &Path) -> Result<ImportSource> {
    if path.is_dir() {
        return Ok(ImportSource::OpenProseRun);
    }
    let is_standard_input = path == Path::new("-");
    let (file_path, _) = sidelight_transcript::split_source(path);
    let mut source: Box<dyn Read> = if is_standard_input {
        Box::new(io::stdin().lock())
    } else {
        Box::new(io::BufReader::new(File::open(file_path)?))
    };
    let mut start = Vec::new();
    source.by_ref().take(START_BYTES).read_to_end(&mut start)?;
    let is_transcript = sidelight_transcript::could_start_with(&start);
    let whole = io::Cursor::new(start).chain(source);
    if !is_transcript {
        return Ok(ImportSource::Bundle(Box::new(whole)));
    }
    let mut transcripts = Box::<Transcripts>::default();
    let progress = Progress::of_bytes("reading the transcript");
    if file_path.is_file() && !is_standard_input {
        transcripts.read(path, here, &progress)?;
    } else {
        transcripts.read_stream(whole, path, &progress)?;
    }
    Ok(ImportSource::Transcript(transcripts))
}

/// What shows that a task in the store is the one that is being imported.
#[derive(Clone, Copy, PartialEq)]
pub enum Sameness {
    Bytes,
    /// The id is made from the source, and the records are dated anew at each import.
    Id,
}

/// Every task is made and checked aside, by `stage`, and only then moved in.
pub fn admit(
    store: &Store,
    sameness: Sameness,
    stage: impl FnOnce(&Path) -> Result<Vec<TaskId>>,
) -> Result<Vec<TaskId>> {
    let draft = Draft::new(store)?;
    let ids = stage(draft.path())?;
    let was_just_finished = |id: &TaskId| {
        let staged = TaskFolder::at(draft.path().join(id.as_str()));
        draft.finished.contains(id)
            && (sameness == Sameness::Id || is_copy(&staged, &store.folder(id)))
    };
    if ids.iter().all(was_just_finished) {
        return Ok(ids);
    }
    if let Some(taken) = ids.iter().find(|id| store.is_taken(id)) {
        bail!("task {taken} already exists; import into another store with --store");
    }
    draft.move_in(store, &ids)?;
    Ok(ids)
}

fn is_copy(staged: &TaskFolder, stored: &TaskFolder) -> bool {
    let is_same = |name: &String| {
        hash::digest(&staged.path().join(name)) == hash::digest(&stored.path().join(name))
    };
    staged.files().is_ok_and(|names| names.iter().all(is_same))
}
