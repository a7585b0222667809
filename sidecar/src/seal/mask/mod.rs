//! The one masker. Every text that is stored or written out passes through it; the worker still gets the original.
//!
//! `issued`, `named`, `paired` and `environment` find secrets. `command`, `json` and `records` know where each kind of text has them.

mod command;
mod credential_files;
mod environment;
mod issued;
mod json;
mod named;
mod names;
mod paired;
mod records;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, ops::Range, path::Path, sync::LazyLock};

pub use command::command;
pub use credential_files::is_credential_file;
pub use json::report;
pub use records::{handoff, inspection};
use regex_lite::Regex;
use sidelight_profile::record::Handoff;

const MASK: &str = Handoff::MASK;

/// It is compiled when a text first has a word that it needs, so most runs pay for none.
type Pattern = LazyLock<Option<Regex>>;

/// `text` with [`MASK`] in place of each secret. Every line keeps its number.
pub fn text(text: &str) -> Cow<'_, str> {
    let mut secrets = environment::find(text, environment::secret_values());
    secrets.extend(issued::find(text));
    secrets.extend(paired::find(text));
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let found = named::find(line).into_iter();
        secrets.extend(found.map(|place| start + place.start..start + place.end));
        start += line.len();
    }
    hide(text, secrets)
}

/// Says whether anything was masked.
fn in_place(words: &mut Option<String>) -> bool {
    let Some(Cow::Owned(masked)) = words.as_deref().map(text) else {
        return false;
    };
    *words = Some(masked);
    true
}

/// The result is borrowed if it is the same as `text`.
fn hide(text: &str, mut secrets: Vec<Range<usize>>) -> Cow<'_, str> {
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    secrets.sort_unstable_by_key(|place| place.start);
    let mut merged: Vec<Range<usize>> = Vec::new();
    for place in secrets {
        match merged.last_mut() {
            Some(last) if place.start <= last.end => last.end = last.end.max(place.end),
            _ => merged.push(place),
        }
    }
    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;
    for place in merged {
        masked.push_str(text.get(copied..place.start).unwrap_or_default());
        let secret = text.get(place.clone()).unwrap_or_default();
        masked.push_str(MASK);
        for _ in secret.matches('\n') {
            masked.push('\n');
            masked.push_str(MASK);
        }
        copied = place.end;
    }
    masked.push_str(text.get(copied..).unwrap_or_default());
    if masked == text {
        return Cow::Borrowed(text);
    }
    Cow::Owned(masked)
}

/// For each match, the place of the last group that takes part in it.
fn last_groups(pattern: &Pattern, text: &str) -> Vec<Range<usize>> {
    let matches = pattern.iter().flat_map(|regex| regex.captures_iter(text));
    matches
        .filter_map(|found| Some(found.iter().flatten().last()?.range()))
        .collect()
}

/// A variable, a placeholder or a file's name only says where a secret is. A switch or a digest is none.
fn is_harmless(value: &str) -> bool {
    const PLAIN_WORDS: &str = "true false none null nil undefined yes no on off 0 1 read write enabled disabled \
        pass password secret token include omit same-origin sha256 sha512 base64";
    let value = value.trim_matches(['"', '\'']);
    let is_variable = |name: &str| {
        name.starts_with(['{', '(']) || name.chars().all(|c| c.is_ascii_uppercase() || c == '_')
    };
    let is_placeholder = [("{", "}"), ("<", ">"), ("#{", "}")]
        .iter()
        .any(|(open, close)| value.starts_with(open) && value.ends_with(close));
    PLAIN_WORDS
        .split(' ')
        .any(|word| word.eq_ignore_ascii_case(value))
        || value.strip_prefix('$').is_some_and(is_variable)
        || (is_placeholder && !value.contains(['"', ':']) && value.len() < 40)
        || value.chars().all(|c| "*.…-_=|>".contains(c))
        || value.ends_with("...")
        || value.starts_with("%s")
        || value.starts_with(MASK)
        || value.starts_with("sha256:")
        || is_path(value)
}

/// A bare word is taken for a secret even if a folder happens to have that name.
fn is_path(value: &str) -> bool {
    value.contains(['/', '.']) && Path::new(value).exists()
}
