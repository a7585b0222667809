//! A quick first test of whether some bytes were seen before. It may say yes wrongly, and never no.

/// Past this size, 12 MiB, it says yes more often instead of growing.
const MAX_WORDS: usize = 3 << 19;
const BITS_FOR_EACH_ENTRY: usize = 12;

/// A Bloom filter that keeps an entry's two bits in one word, so that a test touches memory once.
pub struct Filter(Vec<u64>);

impl Filter {
    pub fn with_capacity(entries: usize) -> Self {
        let words = entries * BITS_FOR_EACH_ENTRY / 64;
        Self(vec![0; words.clamp(64, MAX_WORDS)])
    }

    /// The hash of 4 to 16 bytes.
    #[inline]
    pub fn hash<const N: usize>(bytes: &[u8; N]) -> u64 {
        // Two loads that overlap are quicker than a copy into a padded buffer.
        let (first, last) = match (bytes.first_chunk(), bytes.last_chunk()) {
            (Some(first), Some(last)) => (u64::from_le_bytes(*first), u64::from_le_bytes(*last)),
            _ => {
                let word = |four: Option<&[u8; 4]>| {
                    four.map_or(0, |four| u32::from_le_bytes(*four).into())
                };
                (word(bytes.first_chunk()), word(bytes.last_chunk()))
            }
        };
        let low = first ^ 0x243f_6a88_85a3_08d3;
        let high = last ^ 0x9e37_79b9_7f4a_7c15;
        let product = u128::from(low) * u128::from(high);
        product as u64 ^ (product >> 64) as u64
    }

    #[inline]
    fn place(&self, hash: u64) -> (usize, u64) {
        let word = (((hash >> 32) * self.0.len() as u64) >> 32) as usize;
        (word, 1 << (hash & 63) | 1 << (hash >> 6 & 63))
    }

    #[inline]
    pub fn insert(&mut self, hash: u64) {
        let (word, bits) = self.place(hash);
        self.0[word] |= bits;
    }

    #[inline]
    pub fn may_contain(&self, hash: u64) -> bool {
        let (word, bits) = self.place(hash);
        self.0[word] & bits == bits
    }
}
