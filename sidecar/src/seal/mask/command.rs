//! Masks a command line, in which a flag can say what the next word is.

use super::{
    MASK, is_harmless,
    named::{PASSWORD_FLAGS, is_mysql},
    names::Secrecy,
    text,
};

pub fn command(words: &[String]) -> Vec<String> {
    let mut masked = Vec::new();
    let mut program = "";
    let mut previous = "";
    for word in words {
        masked.push(argument(program, previous, word));
        let name = word.rsplit('/').next().unwrap_or_default();
        if name == "curl" || PASSWORD_FLAGS.iter().any(|(known, _)| *known == name) {
            program = name;
        }
        previous = word;
    }
    masked
}

/// `program` is the last one so far whose flags are known.
fn argument(program: &str, previous: &str, word: &str) -> String {
    let is_login = ["-u", "--user"].contains(&previous)
        || word.starts_with("-u")
        || word.starts_with("--user=");
    if program == "curl"
        && is_login
        && let Some((user, _)) = word.split_once(':')
    {
        return format!("{user}:{MASK}");
    }
    if let Some((_, flag)) = PASSWORD_FLAGS.iter().find(|(known, _)| *known == program) {
        if word
            .strip_prefix(flag)
            .is_some_and(|value| !is_harmless(value))
        {
            return format!("{flag}{MASK}");
        }
        if previous == *flag && !is_mysql(program) && !is_harmless(word) {
            return MASK.to_owned();
        }
    }
    if previous.contains(['-', '_']) && !word.starts_with('-') && is_secret(previous, word) {
        return MASK.to_owned();
    }
    // A shell's script, as after `-ec`, may start by setting a variable and go on.
    let is_script =
        previous.starts_with('-') && !previous.starts_with("--") && previous.ends_with('c');
    if !is_script
        && let Some((name, value)) = word.split_once('=')
        && is_secret(name, value)
    {
        return format!("{name}={MASK}");
    }
    text(word).into_owned()
}

fn is_secret(name: &str, value: &str) -> bool {
    let is_a_name = name.chars().all(|c| {
        c.is_ascii_alphanumeric() || "_-".contains(c) || (c == '.' && name.starts_with('-'))
    });
    is_a_name && Secrecy::of_name(name).fits(value) && !is_harmless(value)
}
