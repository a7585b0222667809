//! Short keys for handles and paths, so that a million files fit in little memory.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasherDefault, Hasher},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use xxhash_rust::xxh3::xxh3_128_with_seed;

/// A 128-bit hash. A collision could hide an open, and at this width it does not happen by chance.
pub type Key = u128;
pub type KeyMap<V> = HashMap<Key, V, BuildHasherDefault<Unchanged>>;
pub type KeySet = HashSet<Key, BuildHasherDefault<Unchanged>>;

/// The key of a file handle on one volume.
pub fn of_handle(volume: usize, handle: &[u8]) -> Key {
    xxh3_128_with_seed(handle, volume as u64 + 1)
}

pub fn of_path(path: &Path) -> Key {
    xxh3_128_with_seed(path.as_os_str().as_bytes(), 0)
}

/// The key of a fact about another key.
pub fn of_fact(about: Key, what: &str, numbers: [u32; 2]) -> Key {
    let seed = u64::from(numbers[0]) << 32 | u64::from(numbers[1]);
    xxh3_128_with_seed(&(about ^ xxh3_128_with_seed(what.as_bytes(), 0)).to_le_bytes(), seed)
}

/// A key is a hash already.
#[derive(Default)]
pub struct Unchanged(u64);

impl Hasher for Unchanged {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.first_chunk().copied().map_or(0, u64::from_ne_bytes);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
