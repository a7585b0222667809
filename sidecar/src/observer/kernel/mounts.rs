//! The mount table.

use std::{
    ffi::OsString,
    fs, io,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

/// Filesystems whose files come and go without events.
const UNWATCHABLE: [&str; 14] = [
    "autofs",
    "binfmt_misc",
    "bpf",
    "cgroup",
    "cgroup2",
    "configfs",
    "debugfs",
    "devpts",
    "mqueue",
    "nsfs",
    "proc",
    "securityfs",
    "sysfs",
    "tracefs",
];

#[derive(Clone, PartialEq)]
pub struct Mount {
    id: Vec<u8>,
    pub device: u64,
    /// The folder of its filesystem that it shows.
    root: PathBuf,
    pub point: PathBuf,
    kind: String,
}

impl Mount {
    pub fn is_watchable(&self) -> bool {
        !UNWATCHABLE.contains(&self.kind.as_str())
    }

    /// Where this mount shows the folder that is at the top of `other`, unless a third mount hides it.
    pub fn path_to_top_of(&self, other: &Self) -> Option<PathBuf> {
        if self.device != other.device {
            return None;
        }
        with_other_start(&other.root, &self.root, &self.point)
    }
}

/// A mount point, and another path to the same folder.
#[derive(Clone)]
pub struct Alias {
    pub point: PathBuf,
    pub other: PathBuf,
}

/// `path` with `new` in the place of `old`, if it starts with that.
pub fn with_other_start(path: &Path, old: &Path, new: &Path) -> Option<PathBuf> {
    let rest = path.strip_prefix(old).ok()?;
    // `join` would end the path with a slash if the rest is empty.
    Some(new.components().chain(rest.components()).collect())
}

/// This process's mounts. Of two at one point, the later is on top.
pub fn table() -> io::Result<Vec<Mount>> {
    Ok(fs::read("/proc/self/mountinfo")?
        .split(|byte| *byte == b'\n')
        .filter_map(parse)
        .collect())
}

/// The mount that `path` lies on.
pub fn holding<'a>(table: &'a [Mount], path: &Path) -> Option<&'a Mount> {
    path.ancestors().find_map(|place| {
        table
            .iter()
            .rfind(|mount| mount.point.as_os_str() == place.as_os_str())
    })
}

/// The kind of the filesystem with this device number. A btrfs subvolume, or a file of an overlay, may have none here.
pub fn kind_of(table: &[Mount], device: u64) -> Option<&str> {
    let mount = table.iter().find(|mount| mount.device == device)?;
    Some(&mount.kind)
}

fn parse(line: &[u8]) -> Option<Mount> {
    let mut fields = line.split(|byte| *byte == b' ');
    let id = fields.next()?.to_vec();
    let (major, minor) = std::str::from_utf8(fields.nth(1)?).ok()?.split_once(':')?;
    let device = libc::makedev(major.parse().ok()?, minor.parse().ok()?);
    let root = unescape(fields.next()?);
    let point = unescape(fields.next()?);
    let kind =
        String::from_utf8_lossy(fields.skip_while(|field| *field != b"-").nth(1)?).into_owned();
    Some(Mount {
        id,
        device,
        root,
        point,
        kind,
    })
}

/// Undoes the kernel's `\040` for a space, and its like.
fn unescape(mut field: &[u8]) -> PathBuf {
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match field {
            [
                b'\\',
                a @ b'0'..=b'3',
                b @ b'0'..=b'7',
                c @ b'0'..=b'7',
                rest @ ..,
            ] => ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest),
            [byte, rest @ ..] => (*byte, rest),
            [] => return OsString::from_vec(bytes).into(),
        };
        bytes.push(byte);
        field = rest;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mount_point_may_hold_spaces_and_newlines() {
        let mount =
            super::parse(br"36 35 98:0 / /mnt/a\040b\012c rw shared:1 master:2 - ext4 /dev/x rw")
                .unwrap();
        assert_eq!(
            (mount.point.to_str(), mount.kind.as_str()),
            (Some("/mnt/a b\nc"), "ext4")
        );
    }
}
