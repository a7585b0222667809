//! Short keys for handles and paths, so that a million files fit in little memory.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasherDefault, Hash, Hasher},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use xxhash_rust::xxh3::xxh3_128_with_seed;

/// A 96-bit hash. A collision could hide an open, and among ten million keys its chance is below one in 10^15.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct HashKey([u8; 12]);

pub type KeyMap<V> = HashMap<HashKey, V, BuildHasherDefault<IdentityHasher>>;
pub type KeySet = HashSet<HashKey, BuildHasherDefault<IdentityHasher>>;

fn of(bytes: &[u8], seed: u64) -> HashKey {
    let [key @ .., _, _, _, _] = xxh3_128_with_seed(bytes, seed).to_le_bytes();
    HashKey(key)
}

/// The key of a file handle on one volume.
pub fn of_handle(volume: usize, handle: &[u8]) -> HashKey {
    of(handle, volume as u64 + 1)
}

pub fn of_path(path: &Path) -> HashKey {
    of(path.as_os_str().as_bytes(), 0)
}

/// One key for all the spellings that a filesystem which ignores letter case takes for one path.
pub fn of_path_in_any_case(path: &Path) -> HashKey {
    of(path.to_string_lossy().to_lowercase().as_bytes(), 0)
}

/// The key of a fact about another key.
pub fn of_fact(about: HashKey, what: &str, numbers: [u32; 2]) -> HashKey {
    let seed = u64::from(numbers[0]) << 32 | u64::from(numbers[1]);
    of([about.0, of(what.as_bytes(), seed).0].as_flattened(), 0)
}

impl Hash for HashKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(&self.0);
    }
}

/// A key is a hash already.
#[derive(Default)]
pub struct IdentityHasher(u64);

impl Hasher for IdentityHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.first_chunk().copied().map_or(0, u64::from_ne_bytes);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
