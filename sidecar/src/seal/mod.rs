//! Sealing: turns what a dispatcher names into the files, sizes and digests of a handoff.

pub mod hash;
mod progress;
pub mod recheck;
mod walk;

use std::{
    collections::HashSet,
    fs::{self, Metadata},
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use progress::Progress;
use serde::{Deserialize, Serialize};
use sidelight_profile::{
    StoredPath, limits,
    record::{Exclusion, Folder, Handoff, Item, Sealed},
    text,
    vocabulary::{Delivery, Role, Timing},
};

use crate::{files, parallel};

/// A shorter text could turn up in a prompt by chance.
const SHORTEST_INLINE: u64 = 64;

/// What to seal. It is plain data, because the observer sometimes does the sealing.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub wanted: Vec<Wanted>,
    /// The message and the arguments, in which a file's whole text may travel.
    pub prompts: Vec<String>,
    /// Where relative paths start.
    pub base: StoredPath,
    /// The store, which is never part of a supplied folder.
    pub store: StoredPath,
    /// Where to keep the files' bytes, if anywhere.
    pub keep_in: Option<StoredPath>,
    /// The file on the worker's standard input.
    pub standard_input: Option<(u64, u64)>,
}

/// One file or folder to supply.
#[derive(Clone, Serialize, Deserialize)]
pub struct Wanted {
    pub path: StoredPath,
    pub role: Role,
    pub inline: bool,
    pub carried: bool,
}

/// The sealed part of a handoff.
#[derive(Default, Serialize, Deserialize)]
pub struct Supply {
    items: Vec<Item>,
    folders: Vec<Folder>,
    not_carried: Vec<StoredPath>,
}

impl Supply {
    /// Whether another process, which may have other mounts, sealed the files that this one sees.
    pub fn is_as_seen_from_here(&self) -> bool {
        let samples = self.folders.iter().filter_map(|folder| folder.manifest.first());
        let same = |file: &Sealed| fs::metadata(&*file.path).is_ok_and(|now| files::settled_stamp(&now) == file.stamp);
        self.items.iter().map(|item| &item.file).chain(samples).all(same)
    }

    pub fn into_handoff(self, handoff: &mut Handoff) {
        (handoff.items, handoff.folders, handoff.not_carried) = (self.items, self.folders, self.not_carried);
    }
}

impl Order {
    /// Adds what earlier handoffs supplied, to be sealed again.
    pub fn carry(&mut self, earlier: &[Handoff]) {
        let mut seen = HashSet::new();
        for handoff in earlier.iter().filter(|h| h.permitted && h.timing == Timing::Contemporaneous) {
            let items = handoff.items.iter().map(|item| (item.given.as_ref().unwrap_or(&item.file.path), item.role));
            for (path, role) in items.chain(handoff.folders.iter().map(|folder| (&folder.path, Role::Input))) {
                if seen.insert((path, role)) {
                    self.wanted.push(Wanted { path: path.clone(), role, inline: false, carried: true });
                }
            }
        }
    }

    pub fn seal(&self) -> Result<Supply> {
        let mut supply = Supply::default();
        let mut named: Vec<(PathBuf, &Wanted, Option<PathBuf>)> = Vec::new();
        let mut folders: Vec<(PathBuf, &Wanted, walk::Listing)> = Vec::new();
        for wanted in &self.wanted {
            let found = self.find(wanted).with_context(|| format!("cannot supply {}", wanted.path.display()));
            match found {
                Err(_) if wanted.carried => supply.not_carried.push(wanted.path.clone()),
                Err(e) => return Err(e),
                Ok((real, None)) => {
                    let given = Some(wanted.path.lexical(&self.base)).filter(|given| *given != real);
                    named.push((real, wanted, given));
                }
                Ok((_, Some(listing))) if wanted.role == Role::Instructions => {
                    named.extend(listing.files.into_iter().map(|path| (path, wanted, None)));
                }
                Ok((real, Some(listing))) => folders.push((real, wanted, listing)),
            }
        }
        // One file or folder named twice is supplied once, and inline if either naming says so.
        named.sort_by_key(|(_, wanted, _)| (wanted.carried, !wanted.inline));
        folders.sort_by_key(|(_, wanted, _)| (wanted.carried, !wanted.inline));
        let mut seen = HashSet::new();
        named.retain(|(real, wanted, _)| seen.insert((real.clone(), wanted.role)));
        folders.retain(|(real, wanted, _)| seen.insert((real.clone(), wanted.role)));

        let progress = Progress::new();
        let sealed = parallel::map(&named, |(real, wanted, _), buffer| self.file(real, wanted, buffer, &progress));
        for ((_, wanted, given), sealed) in named.into_iter().zip(sealed) {
            let (file, bytes) = sealed.with_context(|| format!("cannot supply {}", wanted.path.display()))?;
            let mut item = Item::new(file, wanted.role);
            (item.given, item.carried) = (given.map(StoredPath::from), wanted.carried);
            if wanted.role != Role::Input {
                item.set_text(&bytes);
            }
            supply.items.push(item);
        }
        for (real, wanted, listing) in folders {
            supply.folders.push(self.folder(real, wanted, listing, &progress)?);
        }
        Ok(supply)
    }

    /// The real path of what is wanted, and its listing if it is a folder.
    fn find(&self, wanted: &Wanted) -> Result<(PathBuf, Option<walk::Listing>)> {
        let path = self.base.join(&*wanted.path);
        let metadata = fs::metadata(&path)?;
        if !metadata.is_dir() {
            files::require_regular(&metadata)?;
            return Ok((path.canonicalize()?, None));
        }
        if wanted.role == Role::Contract {
            bail!("it is a folder, and a contract is one file");
        }
        let real = path.canonicalize()?;
        let listing = walk::list(&real, &self.store)?;
        Ok((real, Some(listing)))
    }

    fn folder(&self, real: PathBuf, wanted: &Wanted, listing: walk::Listing, progress: &Progress) -> Result<Folder> {
        let sealed = parallel::map(&listing.files, |path, buffer| Ok(self.file(path, wanted, buffer, progress)?.0));
        let mut folder = Folder::new(real.into(), listing.exclusions, Vec::with_capacity(sealed.len()));
        folder.carried = wanted.carried;
        for (path, sealed) in listing.files.into_iter().zip::<Vec<io::Result<Sealed>>>(sealed) {
            match sealed {
                Ok(file) => folder.manifest.push(file),
                Err(e) if e.kind() == io::ErrorKind::NotFound => {
                    folder.exclusions.push(Exclusion::new(path.into(), "vanished"));
                }
                Err(e) => return Err(e).context(format!("cannot supply {}", path.display())),
            }
        }
        Ok(folder)
    }

    /// Seals one file. Its bytes come back too, where the handoff or the search of the prompts needs them.
    fn file(
        &self,
        path: &Path,
        wanted: &Wanted,
        buffer: &mut hash::Buffer,
        progress: &Progress,
    ) -> io::Result<(Sealed, Vec<u8>)> {
        let (file, metadata) = files::open_listed(path)?;
        // UTF-16 and CRLF make a file longer than its text.
        let longest_inline = self.prompts.iter().map(|prompt| prompt.len() as u64 * 4).max().unwrap_or(0);
        let may_be_inline = (SHORTEST_INLINE..=longest_inline).contains(&metadata.len());
        let mut copy = self.keep_in.as_deref().map(tempfile::NamedTempFile::new_in).transpose()?;
        let (mut bytes, stamp) = (Vec::new(), files::settled_stamp(&metadata));
        progress.expect(metadata.len());
        let measure = hash::measure(&file, buffer, |piece| {
            progress.advance(piece.len());
            if wanted.role != Role::Input && bytes.len() + piece.len() > limits::TEXT_BYTES {
                return Err(files::too_large(limits::TEXT_BYTES));
            }
            if wanted.role != Role::Input || (may_be_inline && (bytes.len() as u64) < metadata.len()) {
                bytes.extend_from_slice(piece);
            }
            copy.as_mut().map_or(Ok(()), |copy| copy.write_all(piece))
        })?;
        if let (Some(copy), Some(folder)) = (copy, &self.keep_in) {
            copy.as_file().sync_all()?;
            copy.persist(folder.join(measure.digest.hex()))?;
        }
        let mut sealed = Sealed::new(path.into(), measure.digest, measure.size, measure.lines);
        (sealed.linked, sealed.stamp) = (metadata.nlink() > 1, stamp);
        sealed.delivery = self.delivery(wanted, &metadata, may_be_inline.then_some(&bytes));
        Ok((sealed, bytes))
    }

    fn delivery(&self, wanted: &Wanted, metadata: &Metadata, bytes: Option<&Vec<u8>>) -> Delivery {
        if wanted.inline || bytes.is_some_and(|bytes| self.in_prompts(bytes)) {
            Delivery::Inline
        } else if self.standard_input == Some(files::inode(metadata)) {
            Delivery::Inherited
        } else {
            Delivery::Path
        }
    }

    fn in_prompts(&self, bytes: &[u8]) -> bool {
        let whole = text::decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned());
        // `$(cat FILE)` drops the last newlines, and a script that reads text may drop each CR.
        let forms = [whole.trim().to_owned(), whole.trim().replace("\r\n", "\n")];
        !forms[0].is_empty() && forms.iter().any(|form| self.prompts.iter().any(|prompt| prompt.contains(form)))
    }
}
