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
    let mut rest = text;
    while !rest.is_empty() {
        let (ascii, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii).count());
        let (other, after) =
            after.split_at(after.bytes().take_while(|byte| !byte.is_ascii()).count());
        append_ascii(ascii, letters);
        append_other(other, letters);
        rest = after;
    }
}

fn append_other(text: &str, letters: &mut Vec<u8>) {
    if text.chars().all(is_common_sign) {
        return;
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

/// Dashes, quotes, arrows and boxes. Hosts put them on every line, and Unicode's tables are slow to ask.
fn is_common_sign(character: char) -> bool {
    matches!(character, '\u{2010}'..='\u{206f}' | '\u{2190}'..='\u{23ff}' | '\u{2500}'..='\u{2775}')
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
    text.chars()
        .filter(|c| !is_common_sign(*c) && c.is_alphanumeric())
        .count()
}

pub fn is_telling(line: &str) -> bool {
    line.len() >= TELLING_LETTERS && count(line) >= TELLING_LETTERS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_common_sign_is_or_holds_a_letter() {
        let signs = (char::MIN..=char::MAX).filter(|c| is_common_sign(*c));
        assert!(
            !signs
                .flat_map(|sign| sign.nfd().chain([sign]))
                .any(char::is_alphanumeric)
        );
    }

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
