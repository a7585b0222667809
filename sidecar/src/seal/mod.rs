//! Sealing: turns what a dispatcher names into the files, sizes and digests of a handoff.

mod checkout;
pub mod hash;
mod ignore_rules;
pub mod mask;
mod personal;
mod request;
mod targets;

mod quoting;
pub mod recheck;
mod walk;
pub mod withheld;
mod withheld_quotes;

pub use checkout::worktrees;
use std::{
    fs::Metadata,
    io,
    io::Write,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use anyhow::{Result, anyhow};
pub use request::{PathToSeal, SealRequest, SupplyReason};
use serde::{Deserialize, Serialize};
use sidelight_profile::{
    StoredPath, limits,
    record::{Exclusion, Folder, Handoff, Item, Manifest, Sealed},
    vocabulary::{Delivery, Role},
};
use targets::{Target, Targets};
pub use walk::{Ignored, Walk};

use crate::os::{files, message, parallel, progress::Progress, termination};

/// The sealed part of a handoff.
#[derive(Default, Serialize, Deserialize)]
pub struct Supply {
    items: Vec<Item>,
    folders: Vec<Folder>,
    not_carried: Vec<StoredPath>,
    withheld: Vec<sidelight_profile::record::Withheld>,
    /// What the sealer found at the request's paths and the samples'.
    inodes: Vec<Option<(u64, u64)>>,
}

/// How many lines start within the first `limit` bytes, if that cuts the text short.
fn lines_within(bytes: &[u8], limit: u64) -> Option<u64> {
    if limit >= bytes.len() as u64 {
        return None;
    }
    Some(
        bytes[..limit as usize]
            .split_inclusive(|byte| *byte == b'\n')
            .count() as u64,
    )
}

fn inode_at(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().as_ref().map(files::inode)
}

impl Supply {
    /// Only a file that the dispatcher lists now must be there.
    fn do_without(&mut self, asked: &PathToSeal, error: anyhow::Error) -> Result<()> {
        match asked.reason {
            SupplyReason::Listed => {
                return Err(error.context(format!("cannot supply {}", asked.path.display())));
            }
            SupplyReason::Carried => self.not_carried.push(asked.path.clone()),
            SupplyReason::InMessage | SupplyReason::ByAdapter | SupplyReason::MayBeQuoted => {
                tracing::debug!(path = ?*asked.path, cause = message::cause(&error), "a file that nobody listed is not supplied");
            }
        }
        Ok(())
    }

    /// The digest of each file that is supplied by name, under the name that was given.
    pub fn digests(&self) -> std::collections::HashMap<PathBuf, sidelight_profile::Digest> {
        let entry = |item: &Item| {
            (
                item.given.as_ref().unwrap_or(&item.file.path).to_path_buf(),
                item.file.digest,
            )
        };
        self.items.iter().map(entry).collect()
    }

    /// The files that are supplied by name, and one of each folder.
    fn samples(&self) -> impl Iterator<Item = Sealed> {
        let named = self.items.iter().map(|item| item.file.clone());
        let folders = self.folders.iter();
        named.chain(folders.filter_map(|folder| folder.manifest.get(0)))
    }

    /// What this process finds at each path that was asked for, and at each sample's.
    fn inodes_from_here(&self, request: &SealRequest) -> Vec<Option<(u64, u64)>> {
        let asked = request
            .paths
            .iter()
            .map(|asked| request.base.join(&*asked.path));
        let sealed = self.samples().map(|file| file.path.to_path_buf());
        asked.chain(sealed).map(|path| inode_at(&path)).collect()
    }

    /// Makes it fit to be sent to the process that asked for it.
    pub fn with_inodes(mut self, request: &SealRequest) -> Self {
        self.inodes = self.inodes_from_here(request);
        self
    }

    /// Whether another process, which has other descriptors and may have other mounts, sealed the files that this one sees.
    pub fn is_as_seen_from_here(&self, request: &SealRequest) -> bool {
        for item in &self.items {
            if let Some(given) = &item.given
                && inode_at(given) != inode_at(&item.file.path)
            {
                return false;
            }
        }
        self.inodes == self.inodes_from_here(request)
    }

    pub fn into_handoff(self, handoff: &mut Handoff) {
        handoff.items = self.items;
        handoff.folders = self.folders;
        handoff.not_carried = self.not_carried;
        handoff.withheld = self.withheld;
    }
}

impl SealRequest {
    pub fn seal(&self) -> Result<Supply> {
        // A signal must wait until a half-made copy has been removed.
        let _deferral = if self.keep_in.is_some() {
            Some(termination::Deferral::start())
        } else {
            None
        };
        let mut supply = Supply::default();
        let targets = Targets::of(self, &mut supply)?;
        let progress = Progress::of_bytes("hashing");
        let (inputs, texts): (Vec<_>, Vec<_>) = targets
            .files
            .into_iter()
            .partition(|file| file.asked.role == Role::Input);
        // The texts come first, because an input may be quoted in them. The contract stays at the top.
        self.add_items(&texts, &progress, &mut supply)?;
        self.add_items(&inputs, &progress, &mut supply)?;
        supply.items.sort_by_key(|item| item.role);
        for target in &targets.folders {
            match self.seal_folder(target, &progress) {
                Ok(folder) => supply.folders.push(folder),
                Err(error) => supply.do_without(target.asked, error)?,
            }
        }
        self.seal_withheld(&mut supply)?;
        if self.keep_in.is_none() {
            personal::drop_texts(&mut supply.items, &self.project);
        }
        Ok(supply)
    }

    fn add_items(
        &self,
        targets: &[Target],
        progress: &Progress,
        supply: &mut Supply,
    ) -> Result<()> {
        let texts = Vec::from_iter(supply.items.iter().filter_map(|item| item.text.clone()));
        let max_kept_bytes =
            quoting::worth_keeping(self.prompts.iter().chain(&texts), self.scanned);
        let items = parallel::map(targets, |target, buffer| {
            let (file, bytes) = self.seal_file(
                &target.real_path,
                target.asked,
                max_kept_bytes,
                buffer,
                progress,
            )?;
            io::Result::Ok(self.item(target, file, &bytes, &texts))
        });
        for (target, item) in targets.iter().zip(items) {
            match item {
                Ok(item) => {
                    let is_in_message = item.quoted || item.file.delivery == Delivery::Inline;
                    if is_in_message || target.asked.reason != SupplyReason::MayBeQuoted {
                        supply.items.push(item);
                    }
                }
                Err(error) => supply.do_without(target.asked, error.into())?,
            }
        }
        Ok(())
    }

    /// `texts` are those of the contract and the instructions.
    fn item(&self, target: &Target, file: Sealed, bytes: &[u8], texts: &[String]) -> Item {
        let asked = target.asked;
        let mut item = Item::new(file, asked.role);
        item.given = target.given.as_ref().map(StoredPath::from);
        item.carried = asked.is_carried();
        item.found_in = asked.reason.found_in().map(Into::into);
        if asked.role == Role::Input {
            item.quoted = quoting::whole(bytes, texts)
                || (self.scanned && quoting::part(bytes, &self.prompts));
        } else {
            item.set_text(bytes);
            item.cut_to_lines = asked
                .loaded_bytes
                .and_then(|limit| lines_within(bytes, limit));
        }
        item
    }

    /// Hashes the files as the walk finds them, so that only the packed manifest grows with the folder.
    fn seal_folder(&self, target: &Target, progress: &Progress) -> Result<Folder> {
        let max_kept_bytes = quoting::worth_keeping(&self.prompts, false);
        let mut walk = Walk::new(&target.real_path, &self.store);
        let mut folder = Folder::new(
            target.real_path.as_path().into(),
            Vec::new(),
            Manifest::default(),
        );
        let seal_member = |path: Result<PathBuf>, buffer: &mut hash::Buffer| {
            let path = path?;
            if self.withheld_at(&path).is_some() {
                return Ok(Member::LeftOut(path, "withheld"));
            }
            match self.seal_file(&path, target.asked, max_kept_bytes, buffer, progress) {
                Ok((file, _)) => Ok(Member::Sealed(file)),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    Ok(Member::LeftOut(path, "vanished"))
                }
                Err(error) => {
                    Err(anyhow!(error).context(format!("cannot read {}", path.display())))
                }
            }
        };
        let first_failure = OnceLock::new();
        let paths = walk.by_ref().take_while(|_| first_failure.get().is_none());
        parallel::each(paths, seal_member, |member| match member {
            Ok(Member::Sealed(file)) => folder.manifest.push(&file),
            Ok(Member::LeftOut(path, reason)) => {
                folder.exclusions.push(Exclusion::new(path.into(), reason))
            }
            Err(error) => {
                first_failure.get_or_init(|| error);
            }
        });
        if let Some(error) = first_failure.into_inner() {
            return Err(error);
        }
        folder.exclusions.extend(walk.exclusions);
        folder
            .exclusions
            .sort_unstable_by(|a, b| a.path.cmp(&b.path));
        folder.lists_all = true;
        folder.carried = target.asked.is_carried();
        Ok(folder)
    }

    /// The file's bytes come back too, if it is a text or has no more than `max_kept_bytes`.
    fn seal_file(
        &self,
        path: &Path,
        asked: &PathToSeal,
        max_kept_bytes: u64,
        buffer: &mut hash::Buffer,
        progress: &Progress,
    ) -> io::Result<(Sealed, Vec<u8>)> {
        let (file, metadata) = files::open_listed(path)?;
        let mut copy = self
            .keep_in
            .as_deref()
            .map(tempfile::NamedTempFile::new_in)
            .transpose()?;
        let stamp = files::settled_stamp(&metadata);
        let is_text = asked.role != Role::Input;
        let mut bytes = Vec::new();
        progress.expect(metadata.len());
        let measure = hash::measure(&file, buffer, |piece| {
            self.check_wanted()?;
            progress.advance(piece.len());
            if is_text && bytes.len() + piece.len() > limits::TEXT_BYTES {
                return Err(files::too_large(limits::TEXT_BYTES));
            }
            // The file may grow while it is read.
            if is_text
                || (metadata.len() <= max_kept_bytes && (bytes.len() as u64) < max_kept_bytes)
            {
                bytes.extend_from_slice(piece);
            }
            if let Some(copy) = &mut copy {
                copy.write_all(piece)?;
            }
            Ok(())
        })?;
        if let Some(copy) = copy
            && let Some(folder) = &self.keep_in
        {
            copy.as_file().sync_all()?;
            copy.persist(folder.join(measure.digest.hex()))?;
        }
        let mut sealed = Sealed::new(path.into(), measure.digest, measure.size, measure.lines);
        sealed.linked = metadata.nlink() > 1;
        sealed.stamp = stamp;
        sealed.delivery = self.delivery(asked, &metadata, &bytes);
        Ok((sealed, bytes))
    }

    fn delivery(&self, asked: &PathToSeal, metadata: &Metadata, bytes: &[u8]) -> Delivery {
        let is_whole_in_prompt =
            bytes.len() as u64 == metadata.len() && quoting::whole(bytes, &self.prompts);
        if asked.inline || is_whole_in_prompt {
            Delivery::Inline
        } else if self.standard_input == Some(files::inode(metadata)) {
            Delivery::Inherited
        } else {
            Delivery::Path
        }
    }
}

/// What became of a file that a folder's walk had listed.
enum Member {
    Sealed(Sealed),
    LeftOut(PathBuf, &'static str),
}
