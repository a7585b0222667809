//! A text's letters and digits, which survive almost any way of printing it.

use unicode_normalization::UnicodeNormalization;

/// A line with fewer letters and digits than this tells nothing alone.
pub const TELLING_LETTERS: usize = 12;
/// Fewer letters than this are found in any text by chance.
pub const MIN_NEEDLE_LETTERS: usize = 4;

/// For each ASCII byte, its lower case if it is a letter or a digit, and otherwise 0.
const FOLDED: [u8; 256] = {
    let mut table = [0; 256];
    let mut byte = 0_u8;
    while byte < 128 {
        if byte.is_ascii_alphanumeric() {
            table[byte as usize] = byte.to_ascii_lowercase();
        }
        byte += 1;
    }
    table
};

/// Appends one byte for each letter or digit, in lower case.
///
/// Letters outside ASCII share 128 values. That can only make two texts look more alike, which is the safe side.
pub fn append(text: &str, letters: &mut Vec<u8>) {
    if text.is_ascii() {
        return append_ascii(text, letters);
    }
    // An accent may come as part of its letter or apart from it.
    for character in text.nfd().filter(|c| c.is_alphanumeric()) {
        let lower = character.to_lowercase().next().unwrap_or(character);
        if lower.is_ascii() {
            letters.push(lower as u8);
        } else {
            letters.push(0x80 | (u32::from(lower) % 127) as u8);
        }
    }
}

/// This runs over all the text there is, so it writes every byte and has no branch.
fn append_ascii(text: &str, letters: &mut Vec<u8>) {
    let mut end = letters.len();
    letters.resize(end + text.len(), 0);
    for byte in text.bytes() {
        let folded = FOLDED[usize::from(byte)];
        letters[end] = folded;
        end += usize::from(folded != 0);
    }
    letters.truncate(end);
}

pub fn count(text: &str) -> usize {
    if text.is_ascii() {
        return text.bytes().filter(u8::is_ascii_alphanumeric).count();
    }
    text.chars().filter(|c| c.is_alphanumeric()).count()
}

pub fn is_telling(line: &str) -> bool {
    count(line) >= TELLING_LETTERS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_punctuation_are_dropped_in_any_script() {
        let letters = |text| {
            let mut letters = Vec::new();
            append(text, &mut letters);
            letters
        };
        assert_eq!(letters("  Foo(bar_1);"), b"foobar1");
        assert_eq!(letters("caf\u{e9}"), letters("cafe\u{301}"));
        assert_eq!(letters("ПРИВЕТ, Bob"), letters("привет bob!"));
        assert_eq!(letters("日本語、ok").len(), count("日本語、ok"));
    }
}
