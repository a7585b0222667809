//! A quick first test of whether some bytes were seen before. It may say yes wrongly, and never no.

/// Past this size, 16 MiB, it says yes more often instead of growing.
const MAX_WORDS: usize = 1 << 21;
const BITS_FOR_EACH_ENTRY: usize = 8;

/// A Bloom filter that keeps an entry's two bits in one word, so that a test touches memory once.
pub struct Filter(Vec<u64>);

impl Filter {
    pub fn with_capacity(entries: usize) -> Self {
        let words = (entries * BITS_FOR_EACH_ENTRY / 64).next_power_of_two();
        Self(vec![0; words.clamp(64, MAX_WORDS)])
    }

    /// The hash of at most 16 bytes.
    pub fn hash<const N: usize>(bytes: &[u8; N]) -> u64 {
        let mut padded = [0; 16];
        padded[..N].copy_from_slice(bytes);
        let both = u128::from_le_bytes(padded);
        let low = both as u64 ^ 0x243f_6a88_85a3_08d3;
        let high = (both >> 64) as u64 ^ 0x9e37_79b9_7f4a_7c15;
        let product = u128::from(low) * u128::from(high);
        product as u64 ^ (product >> 64) as u64
    }

    fn place(&self, hash: u64) -> (usize, u64) {
        let word = (hash >> 12) as usize & (self.0.len() - 1);
        (word, 1 << (hash & 63) | 1 << (hash >> 6 & 63))
    }

    pub fn insert(&mut self, hash: u64) {
        let (word, bits) = self.place(hash);
        self.0[word] |= bits;
    }

    pub fn may_contain(&self, hash: u64) -> bool {
        let (word, bits) = self.place(hash);
        self.0[word] & bits == bits
    }
}
