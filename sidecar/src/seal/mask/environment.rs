//! The values of the environment variables whose names say that they are secret.

use std::{collections::HashSet, env, ops::Range, sync::LazyLock};

use super::{is_harmless, names::Secrecy};
use crate::os::procfs;

/// A shorter value is in every text.
const MIN_BYTES: usize = 4;
/// A shorter value counts only as a whole word.
const MIN_BYTES_WITHIN_WORDS: usize = 8;
const MAX_ANCESTORS: usize = 8;

/// A host may strip secrets from the environment of its hooks and MCP servers, so the processes above count too.
pub fn secret_values() -> &'static [String] {
    static VALUES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let above = procfs::ancestors(std::process::id() as i32).take(MAX_ANCESTORS);
        let own = env::vars_os().map(|(name, value)| {
            let [name, value] = [name, value].map(|text| text.to_string_lossy().into_owned());
            (name, value)
        });
        // Most of them are the same in each process.
        let distinct = HashSet::<_>::from_iter(own.chain(above.flat_map(procfs::environment)));
        secrets_among(distinct.into_iter())
    });
    &VALUES
}

pub(super) fn secrets_among(variables: impl Iterator<Item = (String, String)>) -> Vec<String> {
    let mut values = Vec::new();
    for (name, value) in variables {
        let value = value.trim();
        if Secrecy::of_variable(&name).fits(value)
            && value.len() >= MIN_BYTES
            && !is_harmless(value)
        {
            values.push(value.to_owned());
        }
    }
    values.sort_unstable();
    values.dedup();
    values
}

pub fn find(text: &str, values: &[String]) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    for value in values {
        for start in memchr::memmem::find_iter(text.as_bytes(), value) {
            let end = start + value.len();
            let is_within_a_word = text[..start].ends_with(char::is_alphanumeric)
                || text[end..].starts_with(char::is_alphanumeric);
            if value.len() >= MIN_BYTES_WITHIN_WORDS || !is_within_a_word {
                places.push(start..end);
            }
        }
    }
    places
}
