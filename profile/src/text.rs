//! Text and JSON as people, models and Windows write them.

use serde_json::Value;

use crate::{Invalid, limits};

/// Decodes UTF-8 or UTF-16, with or without a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String, Invalid> {
    match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            Err(Invalid("it is UTF-32; save it as UTF-8".into()))
        }
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=0x7f, 0, _, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=0x7f, 0, _, ..] => utf16(bytes, u16::from_be_bytes),
        _ => match std::str::from_utf8(bytes) {
            Ok(text) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
            Err(error) => Err(Invalid(format!(
                "byte {} is not UTF-8; save it as UTF-8",
                error.valid_up_to()
            ))),
        },
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Invalid> {
    let (pairs, rest) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    match text {
        Ok(text) if rest.is_empty() => Ok(text),
        _ => Err(Invalid("it starts as UTF-16 but is cut or damaged".into())),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum JsonSyntax {
    Json,
    /// With comments and trailing commas.
    Commented,
}

/// Decodes and parses JSON that may stand in a Markdown fence. Gives the value, and the text that was parsed.
pub(crate) fn json(
    bytes: &[u8],
    limit: usize,
    dialect: JsonSyntax,
) -> Result<(Value, String), Invalid> {
    check_size(bytes, limit)?;
    let mut text = unfence(decode(bytes)?);
    if text.trim().is_empty() {
        return Err(Invalid("it is empty".into()));
    }
    if dialect == JsonSyntax::Commented {
        text = without_comments(text);
    }
    check_shape(&text)?;
    match serde_json::from_str(&text) {
        Ok(value) => Ok((value, text)),
        Err(error) => Err(Invalid(format!(
            "it is not JSON: {error}{}",
            hint(&text, &error)
        ))),
    }
}

pub(crate) fn check_size(bytes: &[u8], limit: usize) -> Result<(), Invalid> {
    if bytes.len() > limit {
        return Err(Invalid(format!(
            "it is larger than the limit of {} MiB",
            limit >> 20
        )));
    }
    Ok(())
}

/// Blanks comments and trailing commas. Everything else keeps its line and column, for the errors.
fn without_comments(text: String) -> String {
    let mut blanked = text.clone().into_bytes();
    // The parser names a stray slash better than this can.
    if json_strip_comments::strip_slice(&mut blanked).is_err() {
        return text;
    }
    for at in memchr::memchr_iter(b'\n', text.as_bytes()) {
        blanked[at] = b'\n';
    }
    String::from_utf8(blanked).unwrap_or(text)
}

/// Whether an object comes first, or after a short comment.
pub(crate) fn starts_object(text: &str) -> bool {
    const COMMENT_BYTES: usize = 4096;
    let text = text.trim_start();
    if !text.starts_with(['/', '#']) {
        return text.starts_with('{');
    }
    let mut start = text.as_bytes()[..text.len().min(COMMENT_BYTES)].to_vec();
    // The cut may fall in a later string or comment, which is an error only after the first one has been blanked.
    let _may_be_cut = json_strip_comments::strip_slice(&mut start);
    start.trim_ascii_start().starts_with(b"{")
}

/// The inside of the first fence that holds JSON. Blank lines replace what came before, so errors keep their line.
fn unfence(text: String) -> String {
    if starts_object(&text) {
        return text;
    }
    for fence in ["```", "~~~"] {
        let mut from = 0;
        while let Some(at) = text[from..].find(fence) {
            let after = text[from + at..]
                .trim_start_matches(['`', '~'])
                .trim_start_matches([' ', '\t']);
            let body = after.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
            from = text.len() - body.len();
            if starts_object(body) || body.trim_start().starts_with('[') {
                // A JSON string cannot hold a newline, so a fence that starts a line is the closing one.
                let end = body
                    .find(&format!("\n{fence}"))
                    .or_else(|| body.rfind(fence))
                    .unwrap_or(body.len());
                return "\n".repeat(text[..from].matches('\n').count())
                    + body[..end].trim_end_matches(['`', '~']);
            }
        }
    }
    text
}

/// Refuses deep or crowded JSON before any memory is spent on it.
fn check_shape(text: &str) -> Result<(), Invalid> {
    let mut depth = 0_usize;
    let mut values = 0_usize;
    let mut in_string = false;
    let mut escaped = false;
    for byte in text.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'{' | b'[' => (depth, values) = (depth + 1, values + 1),
            b'}' | b']' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => {}
        }
        if depth > limits::NESTING {
            return Err(Invalid(format!(
                "it is nested deeper than the limit of {} levels",
                limits::NESTING
            )));
        }
        if values > limits::JSON_VALUES {
            return Err(Invalid(format!(
                "it holds more than the limit of {} values",
                limits::JSON_VALUES
            )));
        }
    }
    Ok(())
}

fn hint(text: &str, error: &serde_json::Error) -> &'static str {
    let line = text
        .lines()
        .nth(error.line().saturating_sub(1))
        .unwrap_or_default();
    match line
        .as_bytes()
        .get(error.column().saturating_sub(1)..)
        .unwrap_or_default()
    {
        _ if error.is_eof() => " (the text is cut off)",
        [b'\'', ..] | [0xe2, 0x80, 0x98..=0x9d, ..] => " (JSON needs straight double quotes)",
        [b'/' | b'#', ..] => " (JSON has no comments)",
        [0xc2, 0xa0, ..] | [0xe2, 0x80, ..] => " (there is an invisible character there)",
        _ if error.to_string().contains("escape") => " (write a backslash as \\\\)",
        _ => "",
    }
}

/// Foreign text inside a message: quoted, escaped and short.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// A number with commas between its thousands.
pub fn grouped(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}
