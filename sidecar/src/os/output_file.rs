//! Writes a file that a user asked for, whole or not at all.

use std::{
    fs,
    fs::{File, Permissions},
    io,
    io::{BufWriter, Write},
    os::{
        fd::AsFd,
        unix::fs::{OpenOptionsExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use super::log::LogFailure;

const BUFFER_BYTES: usize = 1 << 16;
const MAX_LINKS: usize = 40;

/// Who may read an output.
#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    /// Whoever could read the file that it replaces, or else whoever the umask allows.
    Usual,
    Owner,
}

/// What was at `path` stays as it is unless `content` succeeds. A symlink is followed, and a pipe or a device is written to.
pub fn write<E: From<io::Error>>(
    path: &Path,
    readers: Readers,
    content: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    let path = without_links(path);
    let old = path.metadata().ok();
    if is_descriptor(&path) || old.as_ref().is_some_and(|old| !old.is_file()) {
        return fill(&File::create(&path)?, readers, content);
    }
    if old.is_some() {
        // To replace a file needs no right to write it, and the user may have made it read-only.
        File::options().append(true).open(&path)?;
    }
    let draft = tempfile::Builder::new()
        .prefix(".sidelight-")
        .make_in(path.parent().unwrap_or(&path), |name| create(name, readers))?;
    if let (Some(old), Readers::Usual) = (old, readers) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    fill(draft.as_file(), readers, content)?;
    draft.as_file().sync_all()?;
    draft.persist(&path).map_err(|failure| failure.error)?;
    Ok(())
}

/// The same for standard output, which may be a file too.
pub fn write_standard_output<E: From<io::Error>>(
    readers: Readers,
    content: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    let out = io::stdout();
    if readers == Readers::Owner {
        keep_to_owner(&out.as_fd().try_clone_to_owned()?.into());
    }
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out.lock());
    content(&mut out)?;
    Ok(out.flush()?)
}

fn create(path: &Path, readers: Readers) -> io::Result<File> {
    let mode = match readers {
        Readers::Usual => 0o666,
        Readers::Owner => 0o600,
    };
    File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)
}

fn fill<E: From<io::Error>>(
    file: &File,
    readers: Readers,
    content: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    if readers == Readers::Owner {
        keep_to_owner(file);
    }
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, file);
    content(&mut out)?;
    Ok(out.flush()?)
}

fn keep_to_owner(file: &File) {
    if file.metadata().is_ok_and(|found| found.is_file()) {
        file.set_permissions(Permissions::from_mode(0o600))
            .log_failure("cannot close an output to others");
    }
}

/// Where a chain of symlinks ends, even if nothing is there yet.
fn without_links(path: &Path) -> PathBuf {
    let mut path = Path::new(".").join(path);
    for _ in 0..MAX_LINKS {
        match fs::read_link(&path) {
            Ok(target) if !is_descriptor(&path) => path = path.with_file_name(target),
            _ => break,
        }
    }
    path
}

/// The caller holds such a file open, and would not see one that took its name.
fn is_descriptor(path: &Path) -> bool {
    path.starts_with("/dev/fd") || path.starts_with("/proc") || path == Path::new("/dev/stdout")
}
