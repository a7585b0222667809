//! Secrets whose name is apart from them: in the next argument, cell or attribute, or on the line before.

use std::{ops::Range, sync::LazyLock};

use regex_lite::Regex;

use super::{Pattern, is_harmless, names::Secrecy};

const MIN_BYTES: usize = 6;

/// A name, what may stand between it and its value, and that value.
static PAIR: Pattern = LazyLock::new(|| {
    let between = [
        r#"["']?,?\s+["']?(?i:value)["']? *[:=] *["']?"#,
        r#"["'] *, *["']"#,
        r"[`*]* +\| +`?",
        r#"[`*]*:[`*]* *(?:[|>][-+]?)? *\r?\n\s*["'`]?"#,
        r#" +["']?"#,
    ];
    let value = r#"(?P<value>[^\s"'`]{1,400})"#;
    Regex::new(&format!("^(?:{}){value}", between.join("|"))).ok()
});

pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let mut start = 0;
    for word in text.split_inclusive(|c| !is_in_name(c)) {
        let name = word.trim_end_matches(|c| !is_in_name(c));
        if Secrecy::may_be_in(name) && Secrecy::of_name(name) == Secrecy::Secret {
            places.extend(value_after(text, name, start + name.len()));
        }
        start += word.len();
    }
    places
}

fn value_after(text: &str, name: &str, end_of_name: usize) -> Option<Range<usize>> {
    let rest = &text[end_of_name..];
    // After a plain word and a space, it is a sentence.
    if !name.contains('_') && rest.starts_with(' ') && !rest.trim_start().starts_with('|') {
        return None;
    }
    let value = PAIR.as_ref()?.captures(rest)?.name("value")?;
    let secret = value.as_str().trim_end_matches(';');
    let is_mixed = secret.contains(|c: char| c.is_ascii_digit())
        && secret.contains(|c: char| c.is_ascii_alphabetic());
    let is_code = secret.ends_with([':', ',', ')', '{']) || secret.contains(['(', '[']);
    let is_type = secret.starts_with(['i', 'u', '*']) && secret.len() <= MIN_BYTES;
    if secret.len() < MIN_BYTES || !is_mixed || is_code || is_type || is_harmless(secret) {
        return None;
    }
    Some(end_of_name + value.start()..end_of_name + value.start() + secret.len())
}
