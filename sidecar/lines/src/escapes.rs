//! Undoes what a terminal or an encoder does to text.

use std::{borrow::Cow, str::Chars};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};

const ESCAPE: char = '\x1b';
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// A shorter word of base64's characters is more likely a name or a digest.
const MIN_BASE64_BYTES: usize = 44;
const MAX_ENTITY_BYTES: usize = 10;

/// `text` without its colours, cursor movements, hyperlinks and byte order marks. It keeps its number of lines.
///
/// Files and received text both pass through this, so that the one can be found in the other.
pub fn visible(text: &str) -> Cow<'_, str> {
    let mut suspects =
        memchr::memchr2_iter(ESCAPE as u8, BYTE_ORDER_MARK.as_bytes()[0], text.as_bytes());
    if !suspects.any(|at| text[at..].starts_with([ESCAPE, '\u{feff}'])) {
        return Cow::Borrowed(text);
    }
    let mut plain = String::with_capacity(text.len() + 1);
    for line in text.lines() {
        // A search that colours its matches can put its sequences inside those of the file.
        let mut outer = String::new();
        remove_sequences(line, "\x1b", &mut outer);
        remove_sequences(&outer, "", &mut plain);
        plain.push('\n');
    }
    Cow::Owned(plain)
}

/// Appends a line without its whole sequences. `broken` takes the place of the escape character of any other.
fn remove_sequences(line: &str, broken: &str, plain: &mut String) {
    let mut parts = line.split(ESCAPE);
    plain.extend(parts.next().unwrap_or_default().split(BYTE_ORDER_MARK));
    for part in parts {
        let rest = part.get(sequence_length(part)..).unwrap_or(part);
        if rest.len() == part.len() {
            plain.push_str(broken);
        }
        plain.extend(rest.split(BYTE_ORDER_MARK));
    }
}

/// Whether a line has a title or a hyperlink, whose words [`visible`] drops.
pub fn may_hide_text(line: &str) -> bool {
    line.contains("\x1b]")
}

/// How much of a line after an escape character belongs to its sequence.
fn sequence_length(after: &str) -> usize {
    match after.as_bytes() {
        [b'[', rest @ ..] => {
            let parameters = rest.iter().take_while(|b| (0x20..0x40).contains(*b));
            parameters.count() + 2
        }
        [b']', ..] => match after.find('\x07') {
            Some(end) => end + 1,
            None => after.len(),
        },
        [b'(', _, ..] => 2,
        [b'\\', ..] => 1,
        _ => 0,
    }
}

/// Whether a line may hold other lines as JSON strings.
pub fn holds_strings(line: &str) -> bool {
    let bytes = line.as_bytes();
    let is_one_string = {
        let (_, unnumbered) = crate::prefix::split_listing_number(line);
        let bare = unnumbered.trim_ascii().trim_end_matches(',');
        bare.len() > 1 && bare.starts_with('"') && bare.ends_with('"')
    };
    is_one_string
        || memchr::memchr_iter(b'\\', bytes)
            .any(|at| matches!(bytes.get(at + 1), Some(b'n' | b'u')))
}

/// Appends what stands between a line's quotes, with its escapes undone and each string on lines of its own.
///
/// A host may have cut the line anywhere, so nothing says which stretches are strings. All are taken.
pub fn append_strings(line: &str, strings: &mut String) {
    let mut start = strings.len();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => {
                end_string(strings, start);
                start = strings.len();
            }
            '\\' => append_escape(&mut characters, strings),
            other => strings.push(other),
        }
    }
    end_string(strings, start);
}

fn end_string(strings: &mut String, start: usize) {
    let string = &strings[start..];
    let is_punctuation = string.chars().all(|c| " \t,:[]{}".contains(c));
    if is_punctuation {
        strings.truncate(start);
    } else if !string.ends_with('\n') {
        strings.push('\n');
    }
}

fn append_escape(characters: &mut Chars, strings: &mut String) {
    match characters.next() {
        Some('n') => strings.push('\n'),
        Some('t') => strings.push('\t'),
        Some('r') => strings.push('\r'),
        Some(literal @ ('"' | '\'' | '\\' | '/')) => strings.push(literal),
        Some('u') => {
            let mut units = Vec::from_iter(take_code_unit(characters, ""));
            if matches!(units[..], [0xd800..0xdc00]) {
                units.extend(take_code_unit(characters, "\\u"));
            }
            strings.push_str(&String::from_utf16_lossy(&units));
        }
        other => {
            strings.push('\\');
            strings.extend(other);
        }
    }
}

/// Takes `lead` and four hex digits, if they come next.
fn take_code_unit(characters: &mut Chars, lead: &str) -> Option<u16> {
    let (digits, rest) = characters
        .as_str()
        .strip_prefix(lead)?
        .split_at_checked(4)?;
    let unit = u16::from_str_radix(digits, 16).ok()?;
    *characters = rest.chars();
    Some(unit)
}

/// Appends what else a line could say: without the escapes of HTML, URLs, `repr` and `cat -A`, or decoded as base64.
pub fn append_other_readings(line: &str, readings: &mut String) {
    let bytes = line.as_bytes();
    let mut copied = 0;
    for (at, byte) in bytes.iter().enumerate() {
        if matches!(byte, b'&' | b'^' | b'\\' | b'%')
            && at >= copied
            && let Some(length) = escape_length(&bytes[at..])
        {
            readings.push_str(&line[copied..at]);
            copied = at + length;
        }
    }
    if copied > 0 {
        readings.push_str(&line[copied..]);
    }
    for word in base64_words(bytes) {
        let decode = |length| BASE64_STANDARD_NO_PAD.decode(&word[..length]);
        if let Ok(decoded) = decode(word.len()).or_else(|_| decode(word.len() / 4 * 4)) {
            readings.push_str(&String::from_utf8_lossy(&decoded));
        }
    }
}

/// The stretches of base64's characters that are long enough. Each try looks at a word's far end first, and so skips most bytes.
fn base64_words(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_other = |byte: &u8| !byte.is_ascii_alphanumeric() && !matches!(byte, b'+' | b'/');
    std::iter::from_fn(move || {
        while let Some(other) = bytes.get(..MIN_BASE64_BYTES)?.iter().rposition(is_other) {
            bytes = &bytes[other + 1..];
        }
        let word;
        (word, bytes) = bytes.split_at(bytes.iter().position(is_other).unwrap_or(bytes.len()));
        Some(word)
    })
}

/// The length of the escape that `bytes` start with. All of it is ASCII.
fn escape_length(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [b'&', rest @ ..] => {
            let name = rest
                .iter()
                .take_while(|b| b.is_ascii_alphanumeric() || **b == b'#');
            let length = name.take(MAX_ENTITY_BYTES).count();
            (rest.get(length) == Some(&b';')).then_some(length + 2)
        }
        [b'^', b'[', b'[', rest @ ..] | [b'\\', b'x', b'1', b'b', b'[', rest @ ..] => {
            let parameters = rest
                .iter()
                .take_while(|b| b.is_ascii_digit() || **b == b';');
            let end = bytes.len() - rest.len() + parameters.count();
            Some(end + usize::from(bytes.get(end).is_some_and(u8::is_ascii_alphabetic)))
        }
        [b'%', a, b, ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit() => Some(3),
        [b'\\', b'x', a, b, ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit() => Some(4),
        [b'\\', b't' | b'r' | b'n', ..] | [b'^', b'I' | b'M', ..] => Some(2),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_and_hyperlinks_go() {
        let text = "\x1b[1;31mred\x1b[m\x1b[K \x1b]8;;file:///a\x1b\\link\x1b]8;;\x07\x1b(B.";
        assert_eq!(visible(text), "red link.\n");
    }

    #[test]
    fn colours_inside_colours_go() {
        let coloured = String::from_iter(
            "a \x1b[32mb"
                .chars()
                .map(|c| format!("\x1b[01;31m\x1b[K{c}\x1b[m\x1b[K")),
        );
        assert_eq!(visible(&coloured), "a b\n");
        assert_eq!(visible("\x1b[3\x1b[01;31m2\x1b[mmb"), "b\n");
    }

    #[test]
    fn a_last_line_with_nothing_visible_is_still_a_line() {
        assert_eq!(visible("a\n\x1b[m"), "a\n\n");
        assert_eq!(visible("\u{feff}"), "\n");
    }

    #[test]
    fn each_long_word_of_base64_is_found_whole() {
        let [short, long, longer] = [43, 44, 100].map(|length| "a".repeat(length));
        let line = format!("{long} {short}.{longer}, x {long}");
        let found = Vec::from_iter(base64_words(line.as_bytes()).map(<[u8]>::len));
        assert_eq!(found, [44, 100, 44]);
    }

    #[test]
    fn strings_come_out_of_a_line_that_was_cut_at_both_ends() {
        let mut strings = String::new();
        append_strings(
            r#"t\n\u00e9\ud83d\ude00 \"b\"", "key": "c\td\u12"#,
            &mut strings,
        );
        assert_eq!(strings, "t\né😀 \"b\"\nkey\nc\td12\n");
    }
}
