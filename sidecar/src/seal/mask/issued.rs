//! Secrets that are known by their own form: issuers' keys, private keys, and long random words.

use std::{ops::Range, sync::LazyLock};

use leakguard::{Kind, Redactor};

/// The starts of the keys that the library does not know.
const OTHER_STARTS: [&str; 12] = [
    "glpat-",
    "hf_",
    "npm_",
    "pypi-",
    "ya29.",
    "xapp-",
    "SG.",
    "dop_v1_",
    "shpat_",
    "whsec_",
    "hvs.",
    "AGE-SECRET-KEY-",
];
/// All that follows one of these in an address is secret.
const WEBHOOKS: [&str; 2] = ["hooks.slack.com/services/", "discord.com/api/webhooks/"];
/// What stands before a digest in base64, in lock files and in pages.
const DIGEST_NAMES: [&str; 6] = ["sha1-", "sha256-", "sha384-", "sha512-", "h1:", "base64,"];
const MIN_KEY_BYTES: usize = 20;
const MIN_RANDOM_BYTES: usize = 32;
const MAX_PRIVATE_KEY_LINES: usize = 200;

static LIBRARY: LazyLock<Redactor> = LazyLock::new(|| {
    Redactor::only(&[
        Kind::AwsAccessKey,
        Kind::AzureConnectionString,
        Kind::DiscordToken,
        Kind::GitHubToken,
        Kind::GoogleApiKey,
        Kind::Jwt,
        Kind::OpenAiKey,
        Kind::SlackToken,
        Kind::StripeKey,
        Kind::TelegramToken,
    ])
});

pub fn find(text: &str) -> Vec<Range<usize>> {
    // The letter of an escape would join a key to the word before it.
    let text = &text.replace("\\n", "  ").replace("\\t", "  ");
    let found = LIBRARY.find(text);
    let mut places = Vec::from_iter(found.iter().map(|key| key.start..key.end));
    places.extend(other_keys(text));
    places.extend(private_keys(text));
    places.extend(random_words(text));
    places
}

/// The runs of letters, digits and `marks` that have at least `min_bytes`.
fn words<'a>(
    text: &'a str,
    marks: &'a str,
    min_bytes: usize,
) -> impl Iterator<Item = Range<usize>> {
    let all = text.split(move |c: char| !c.is_ascii_alphanumeric() && !marks.contains(c));
    all.filter(move |word| word.len() >= min_bytes)
        .map(move |word| {
            let start = word.as_ptr().addr() - text.as_ptr().addr();
            start..start + word.len()
        })
}

fn other_keys(text: &str) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    for place in words(text, "_-.", MIN_KEY_BYTES) {
        let word = text[place.clone()].trim_end_matches('.');
        let rest = OTHER_STARTS
            .iter()
            .find_map(|start| word.strip_prefix(start));
        // A name such as `hf_hub_download` has only short parts.
        if rest.is_some_and(|rest| rest.split(['_', '-', '.']).any(|part| part.len() >= 16)) {
            places.push(place.start..place.start + word.len());
        }
    }
    for place in words(text, "_-./", MIN_KEY_BYTES) {
        for webhook in WEBHOOKS {
            if let Some((_, secret)) = text[place.clone()].split_once(webhook)
                && !secret.is_empty()
            {
                places.push(place.end - secret.len()..place.end);
            }
        }
    }
    places
}

fn private_keys(text: &str) -> Vec<Range<usize>> {
    const BEGIN: &str = "-----BEGIN ";
    let mut places = Vec::new();
    let mut start = 0;
    for piece in text.split_inclusive(BEGIN) {
        if start > 0
            && let Some((title, body)) = piece.split_once("-----")
            && title.contains("PRIVATE KEY")
            && let Some(length) = key_length(body)
        {
            places.push(start - BEGIN.len()..start + piece.len() - body.len() + length);
        }
        start += piece.len();
    }
    places
}

/// How much of what follows a key's first line is the key. Code that only names that line has none.
fn key_length(body: &str) -> Option<usize> {
    const END: &str = "-----END ";
    if let Some((key, after)) = body.split_once(END)
        && key.matches('\n').count() <= MAX_PRIVATE_KEY_LINES
    {
        let closing = after.find("-----").map_or(0, |at| at + "-----".len());
        return Some(key.len() + END.len() + closing);
    }
    let lines = body
        .split_inclusive('\n')
        .take_while(|line| is_key_material(line));
    let key = body[..lines.map(str::len).sum()].trim_end();
    if key.contains(char::is_alphanumeric) {
        return Some(key.len());
    }
    None
}

fn is_key_material(line: &str) -> bool {
    let bare = line.trim_matches(|c: char| c.is_whitespace() || "\"'`+,;#".contains(c));
    bare.starts_with("Proc-Type:")
        || bare.starts_with("DEK-Info:")
        || bare
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
}

fn random_words(text: &str) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    for place in words(text, "_+/.-", MIN_RANDOM_BYTES) {
        let word = text[place.clone()].trim_end_matches('.');
        let is_digest = DIGEST_NAMES
            .iter()
            .any(|name| word.starts_with(name) || text[..place.start].ends_with(name));
        if !is_digest && is_random(word) && !std::path::Path::new(word).exists() {
            places.push(place.start..place.start + word.len());
        }
    }
    places
}

/// Names and paths keep to one kind of character for a syllable at least. A digest in hex has only one case.
fn is_random(word: &str) -> bool {
    #[derive(PartialEq)]
    enum Class {
        Lower,
        Upper,
        Digit,
    }
    let class_of = |byte: u8| match byte {
        b'a'..=b'z' => Some(Class::Lower),
        b'A'..=b'Z' => Some(Class::Upper),
        b'0'..=b'9' => Some(Class::Digit),
        _ => None,
    };
    let classes = Vec::from_iter(word.bytes().filter_map(class_of));
    let has_each_class = [Class::Lower, Class::Upper, Class::Digit]
        .iter()
        .all(|class| classes.contains(class));
    let runs = classes.chunk_by(|a, b| a == b);
    let in_syllables: usize = runs
        .clone()
        .filter(|run| run[0] == Class::Lower && run.len() >= 3)
        .map(<[Class]>::len)
        .sum();
    has_each_class
        && !word.contains('.')
        && runs.count() * 5 > classes.len() * 2
        && in_syllables * 2 < classes.len()
}
