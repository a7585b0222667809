//! Keeps what looks like a key or a token out of the record of a command line. The worker still gets it.

use std::{path::Path, sync::LazyLock};

use regex_lite::{Captures, Regex};
use sidelight_profile::record::Handoff;

use crate::cli::SupplyArgs;

const MASK: &str = "[masked]";

/// How the name of a secret ends, as in `--api-key`, `GITHUB_TOKEN` or `clientSecret`.
const NAME: &str = r"(?i:token|secret|pass(?:word|wd|phrase)|credentials?|(?:api|access|secret|private|auth|license)[-_]?key|[-_]key|[-_]pass|[-_]auth)";
const VALUE: &str = r#"("[^"]+"|'[^']+'|[^\s"'&;,]+)"#;

/// The last group that takes part in a match is the secret.
static SECRETS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let issued = r"\b((?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pypi-|AIza|ya29\.)[\w-]{20,}|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)";
    let forms = [
        issued.to_owned(),
        r"(-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?)".to_owned(),
        r"://[^\s/:@]*:([^\s/]+)@".to_owned(),
        r"(?i:authorization)[\x22']?[:=][ \x22']*(?:(?i:bearer|basic|token) +)?([\w.~+/=-]{8,})".to_owned(),
        r"\bBearer +([\w.~+/=-]{16,})".to_owned(),
        format!(r"{NAME}={VALUE}"),
        format!(r#"{NAME}"\s*:\s*"([^"]+)""#),
        format!(r"\b(?i:x-[\w-]*){NAME}: *{VALUE}"),
        format!(r"(?:^|\s)-[\w-]*{NAME} +{VALUE}"),
    ];
    Regex::new(&forms.join("|")).ok()
});
static SECRET_FLAG: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&format!(r"^-[\w-]*{NAME}$")).ok());
static SECRET_SETTING: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&format!(r"^[\w.-]*{NAME}=")).ok());
static LONG_WORD: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"([\w+/.-]{32,}=*)").ok());

/// Masks what came from the command line. It must come after the sealing, which looks for files' texts there.
pub fn handoff(handoff: &mut Handoff, supply: &SupplyArgs) {
    let mut masked = false;
    let mut replace = |text: &mut String, with: String| masked |= std::mem::replace(text, with) != *text;
    let command = handoff.launch.iter_mut().flat_map(|launch| &mut launch.command);
    let mut before = String::new();
    for argument in command {
        let with = value_of(&before, argument).unwrap_or_else(|| word(argument));
        before.clone_from(argument);
        replace(argument, with);
    }
    for words in handoff.message.iter_mut().filter(|_| supply.message_file.is_none()).chain(&mut handoff.reason) {
        replace(words, text(words));
    }
    handoff.masked = masked;
}

/// The mask for an argument that is a secret because of the flag before it.
fn value_of(flag: &str, argument: &str) -> Option<String> {
    if ["-u", "--user"].contains(&flag) {
        // `1000:1000` is a user and a group.
        let (user, _) = argument.split_once(':').filter(|(_, password)| password.parse::<u32>().is_err())?;
        return Some(format!("{user}:{MASK}"));
    }
    (SECRET_FLAG.as_ref()?.is_match(flag) && !argument.starts_with('-') && !is_harmless(argument)).then(|| MASK.into())
}

/// Masks one argument. If it sets a secret, all the rest of it is the value, unless it goes on as a script.
pub fn word(argument: &str) -> String {
    let setting = SECRET_SETTING.as_ref().and_then(|setting| argument.split_at_checked(setting.find(argument)?.end()));
    match setting.filter(|(name, value)| !is_harmless(value) && (name.starts_with('-') || !value.contains(' '))) {
        Some((name, _)) => format!("{name}{MASK}"),
        None => text(argument),
    }
}

fn text(text: &str) -> String {
    let named = replace(&SECRETS, text, |value| !is_harmless(value));
    replace(&LONG_WORD, &named, |word| is_random(word) && !is_harmless(word))
}

fn replace(pattern: &Option<Regex>, text: &str, is_secret: impl Fn(&str) -> bool) -> String {
    let mask = |found: &Captures| match (found.get(0), found.iter().flatten().last()) {
        (Some(all), Some(value)) if is_secret(value.as_str()) => {
            format!("{}{MASK}{}", &text[all.start()..value.start()], &text[value.end()..all.end()])
        }
        _ => found[0].to_owned(),
    };
    pattern.as_ref().map_or_else(|| text.to_owned(), |pattern| pattern.replace_all(text, mask).into_owned())
}

/// A variable's name, or the name of a file that is there, only says where a secret is.
fn is_harmless(value: &str) -> bool {
    let value = value.trim_matches(['"', '\'']);
    let is_variable =
        |name: &str| name.starts_with(['{', '(']) || name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    value.is_empty() || value.strip_prefix('$').is_some_and(is_variable) || Path::new(value).exists()
}

/// Names and paths keep to one kind of character for a syllable at least. A digest has only one case.
fn is_random(word: &str) -> bool {
    let kind = |c: &u8| [c.is_ascii_lowercase(), c.is_ascii_uppercase(), c.is_ascii_digit()].iter().position(|is| *is);
    let kinds: Vec<usize> = word.as_bytes().iter().filter_map(kind).collect();
    let changes = kinds.windows(2).filter(|pair| pair[0] != pair[1]).count();
    !word.trim_end_matches('.').contains('.')
        && (0..3).all(|kind| kinds.contains(&kind))
        && changes * 5 >= kinds.len() * 2
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Made here, so that no scanner finds a key in this file.
    fn key(prefix: &str) -> String {
        format!("{prefix}{}", "k".repeat(24))
    }

    #[test]
    fn keys_are_masked_wherever_they_stand() {
        let random = "aB3d".repeat(9);
        for (argument, masked) in [
            (key("sk-ant-"), "[masked]"),
            (format!("Use {}, please", key("ghp_")), "Use [masked], please"),
            (format!("AKIA{}", "A".repeat(16)), "[masked]"),
            (format!("{0}.{0}.x", key("eyJ")), "[masked]"),
            (format!("Use {random}."), "Use [masked]"),
            ("--api-key=a b;c".into(), "--api-key=[masked]"),
            ("DB_PASSWORD=a&b".into(), "DB_PASSWORD=[masked]"),
            ("TOKEN=abc run --client-secret 'a b' x".into(), "TOKEN=[masked] run --client-secret [masked] x"),
            ("postgres://me:p@ss@db/x".into(), "postgres://me:[masked]@db/x"),
            ("https://h/?a=1&access_token=abc&b=2".into(), "https://h/?a=1&access_token=[masked]&b=2"),
            ("Authorization: Bearer abcdefgh".into(), "Authorization: Bearer [masked]"),
            ("X-Api-Key: abc".into(), "X-Api-Key: [masked]"),
            (r#"{"apiKey": "abc", "n": 1}"#.into(), r#"{"apiKey": "[masked]", "n": 1}"#),
            ("-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----".into(), "[masked]"),
        ] {
            assert_eq!(word(&argument), masked);
        }
        assert_eq!(value_of("--token", "abc").as_deref(), Some(MASK));
        assert_eq!(value_of("-u", "me:abc").as_deref(), Some("me:[masked]"));
    }

    #[test]
    fn ordinary_arguments_stay() {
        for argument in [
            "--max-tokens=100",
            "--token-file=x",
            "--ssh-key=/dev/null",
            "TOKEN=$GITHUB_TOKEN",
            "Explain the token: it is the secret of authorization in task-management-for-everyone.md",
            "3f786850e387550fdab836ed7e6dc881de23001b",
            "123e4567-e89b-12d3-a456-426614174000",
            "src/main/java/Http2ClientConnectionPoolFactory",
            "https://host:8080/a@b",
        ] {
            assert_eq!(word(argument), argument);
        }
        let pairs = [("--max-tokens", "100"), ("--no-auth", "--fast"), ("-u", "1000:1000")];
        assert_eq!(pairs.map(|(flag, argument)| value_of(flag, argument)), [None, None, None]);
    }
}
