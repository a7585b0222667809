//! Tells from a name whether its value is a secret.

/// A name that ends in one of these is a secret's.
const SECRET_ENDINGS: [&str; 8] = [
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "credential",
    "credentials",
    "apikey",
];
/// The same, as the last of several words.
const SHORT_WORDS: [&str; 3] = ["pass", "pwd", "pw"];
const KINDS_OF_KEY: [&str; 13] = [
    "anthropic",
    "openai",
    "stripe",
    "license",
    "api",
    "access",
    "secret",
    "private",
    "signing",
    "encryption",
    "storage",
    "master",
    "account",
];
/// These often stand for something else, as in `--sort-key`.
const VAGUE_WORDS: [&str; 6] = ["key", "auth", "salt", "dsn", "pat", "sig"];
/// A name that ends in one of these says something about a secret, as `TOKEN_FILE` does.
const ABOUT_A_SECRET: [&str; 22] = [
    "file", "path", "dir", "name", "url", "uri", "id", "type", "count", "limit", "length", "size",
    "header", "env", "var", "prefix", "endpoint", "error", "pattern", "ref", "sock", "helper",
];
pub const LONG_VALUE: usize = 12;

/// What a name says of its value.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Secrecy {
    Secret,
    /// Only a long value counts.
    Vague,
    None,
}

impl Secrecy {
    /// A quick first test, which passes every name that is [`Self::Secret`].
    pub fn may_be_in(name: &str) -> bool {
        let ends_with = |end: &&str| {
            let start = name.len().checked_sub(end.len());
            start
                .and_then(|start| name.get(start..))
                .is_some_and(|last| last.eq_ignore_ascii_case(end))
        };
        SECRET_ENDINGS
            .iter()
            .chain(&SHORT_WORDS)
            .chain(&["key"])
            .any(ends_with)
    }

    pub fn of_name(name: &str) -> Self {
        let words = words_of(name);
        let Some((last, before)) = words.split_last() else {
            return Self::None;
        };
        let is_ending = |word: &String| SECRET_ENDINGS.iter().any(|end| word.ends_with(end));
        let is_kind_of_key = |word: &String| KINDS_OF_KEY.contains(&word.as_str());
        let is_qualified = !before.is_empty() || name.starts_with(['-', '?', '&']) || name == "Pwd";
        let is_capitals = !name.contains(char::is_lowercase) && !before.is_empty();
        // The second is how a test in Go names the value that it expects.
        if before
            .first()
            .is_some_and(|first| first == "no" || first == "want")
        {
            Self::None
        } else if is_ending(last)
            || (is_qualified && SHORT_WORDS.contains(&last.as_str()))
            || (last == "key" && before.last().is_some_and(is_kind_of_key))
            || (is_capitals && (last == "pat" || words.ends_with(&["key".into(), "base".into()])))
        {
            Self::Secret
        } else if ABOUT_A_SECRET.contains(&last.as_str()) {
            Self::None
        } else if (is_qualified && VAGUE_WORDS.contains(&last.as_str()))
            || before.iter().any(is_ending)
            || before
                .windows(2)
                .any(|pair| is_kind_of_key(&pair[0]) && pair[1] == "key")
        {
            Self::Vague
        } else {
            Self::None
        }
    }

    /// In the environment, even `KEY` alone is a secret's name.
    pub fn of_variable(name: &str) -> Self {
        if name == "PWD" {
            return Self::None;
        }
        Self::of_name(&format!("-{name}"))
    }

    pub fn fits(self, value: &str) -> bool {
        match self {
            Self::Secret => true,
            Self::Vague => value.len() >= LONG_VALUE && !value.contains(' '),
            Self::None => false,
        }
    }
}

/// The words of `DB_PASSWORD`, `--api-key` or `clientSecret`, in lower case.
pub fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in name.chars() {
        if character.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(character.to_ascii_lowercase());
        previous = character;
    }
    let words = spaced.split(|c: char| !c.is_ascii_alphabetic());
    words
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}
