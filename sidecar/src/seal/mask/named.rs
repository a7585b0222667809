//! Secrets that are known by what stands before them: a name, a flag, a header or a sentence.

use std::{ops::Range, sync::LazyLock};

use regex_lite::{Captures, Regex};

use super::{
    Pattern, is_harmless, last_groups,
    names::{LONG_VALUE, Secrecy, words_of},
};

const MAX_VALUE_BYTES: usize = 4096;
const TYPE_NAMES: [&str; 9] = [
    "string", "bytes", "bool", "boolean", "number", "text", "object", "required", "optional",
];

/// The programs for which a short flag takes a password.
pub const PASSWORD_FLAGS: [(&str, &str); 7] = [
    ("mysql", "-p"),
    ("mysqldump", "-p"),
    ("mysqladmin", "-p"),
    ("mariadb", "-p"),
    ("sshpass", "-p"),
    ("login", "-p"),
    ("redis-cli", "-a"),
];

/// A line without any of these has no secret of this kind. The patterns are too slow to try on every line.
const HINTS: [&str; 18] = [
    "identified",
    "token",
    "secret",
    "pass",
    "pw",
    "credential",
    "key",
    "auth",
    "salt",
    "dsn",
    "_pat",
    "sig=",
    "bearer",
    "cookie",
    "curl",
    "://",
    " -p",
    " -a",
];
const VALUE: &str = r#"(?:[rbf@]?\\?"(?P<double>(?:[^"\\]|\\[^"])*)\\?"|[rbf]?'(?P<single>[^']*)'|`(?P<back>[^`]*)`|“(?P<curly>[^”]*)”|(?P<bare>[^\s"'`]+))"#;

/// A name and what gives it a value: `=`, `:`, `=>` or `:=`, with the quotes, types and Markdown that may stand between.
static NAME_AND_SIGN: Pattern = LazyLock::new(|| {
    let sign = r#"\\?["'`\]*]*\s*(?::\s*[\w&<>'\[\]|]+(?: [\w\[\]|]+)* =|:=|=>|[:=：])(?:\*\*)?"#;
    Regex::new(&format!(
        r"(?P<name>(?i:api key)|\$env:\w+|[?&]?[\w.-]+)(?P<sign>{sign}\s*)"
    ))
    .ok()
});
static FLAG: Pattern = LazyLock::new(|| Regex::new(r"(?:^|\s)(?P<name>-[\w-]+|ENV \w+) +").ok());
static SENTENCE: Pattern = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:password|passphrase|secret|token|key)(?: for(?: \S+){1,4}? is| for \S+| is| was|\b):? +")
        .ok()
});
static VALUE_FIRST: Pattern = LazyLock::new(|| Regex::new(&format!("^{VALUE}")).ok());
/// In each form, the last group is the secret.
static OTHER_FORMS: Pattern = LazyLock::new(|| {
    let mut forms = vec![
        r"://[^\s/:@]*:(\d*[^\s\d/](?:[^\s:]|:[^\s/])*|\d+)@|://([\w-]{20,})@".to_owned(),
        r#"(?i:authorization)["']?[:=][ "']*(?i:bearer|basic|token) +([\w.~+/=-]{8,})"#.to_owned(),
        r#"(?i:authorization)["']?[:=][ "']*([\w.~+/=-]*\d[\w.~+/=-]{7,})"#.to_owned(),
        r#"\bBearer +([\w.~+/=-]{16,})|\bCookie: *(\w+=[^"'\n]+)"#.to_owned(),
        r#"\bcurl\b[^;|\n]{0,400}? (?:-u *|--user[ =])["']?[^\s:]+:([^\s"']+)"#.to_owned(),
        r"(?i)<[\w:-]*(?:password|secret|token|api[-_]?key)>([^<\s]+)</".to_owned(),
        r"\blogin \S+ password (\S+)".to_owned(),
        r"(?i)\bidentified by '([^']+)'".to_owned(),
        r#"\bauth=\(["'][^"']*["'], *["']([^"']+)"#.to_owned(),
        r#"\becho +(?:-n +)?["']?([^\s"']+)["']? *\|[^|]*--password-stdin"#.to_owned(),
    ];
    for (program, flag) in PASSWORD_FLAGS {
        // MySQL takes a word that stands apart from `-p` for the database.
        let gap = if is_mysql(program) { "" } else { " *" };
        forms.push(format!(
            r#"\b{program}(?: [^\s;|]+){{0,12}}? {flag}{gap}["']?([^\s"']+)"#
        ));
    }
    Regex::new(&forms.join("|")).ok()
});

pub fn is_mysql(program: &str) -> bool {
    program.starts_with("mysql") || program == "mariadb"
}

pub fn find(line: &str) -> Vec<Range<usize>> {
    let lower = line.to_ascii_lowercase();
    if !HINTS.iter().any(|hint| lower.contains(hint)) {
        return Vec::new();
    }
    let mut places = Vec::new();
    let has_other_form = [
        "://",
        "authorization",
        "bearer",
        "cookie",
        "curl",
        "</",
        "login",
        "identified",
        "auth=(",
        "-stdin",
    ]
    .into_iter()
    .chain(PASSWORD_FLAGS.map(|(program, _)| program))
    .any(|hint| lower.contains(hint));
    if has_other_form {
        places = last_groups(&OTHER_FORMS, line);
    }
    add_values(&mut places, &NAME_AND_SIGN, line, assigned_secret);
    add_values(&mut places, &FLAG, line, secret_after_flag);
    add_values(&mut places, &SENTENCE, line, secret_in_sentence);
    places.retain(|place| !is_harmless(&line[place.clone()]));
    places
}

/// What follows a name.
struct Value<'a> {
    text: &'a str,
    start: usize,
    is_quoted: bool,
    /// The rest of the line.
    rest: &'a str,
}

impl<'a> Value<'a> {
    fn at(line: &'a str, start: usize) -> Option<Self> {
        // No secret is longer, and a line of a million names must not be read once for each.
        let mut end = line.len().min(start + MAX_VALUE_BYTES);
        while !line.is_char_boundary(end) {
            end -= 1;
        }
        let found = VALUE_FIRST.as_ref()?.captures(&line[start..end])?;
        let value = found.iter().flatten().last()?;
        Some(Self {
            text: value.as_str(),
            start: start + value.start(),
            is_quoted: found.name("bare").is_none(),
            rest: &line[start + found.get(0)?.end()..],
        })
    }

    /// Without the punctuation of the sentence or the code around it.
    fn trimmed(&self) -> &'a str {
        if self.is_quoted {
            return self.text;
        }
        self.text
            .trim_end_matches([',', ';', '.', ')', '}', ']', '\\', ':'])
    }

    fn ends_line(&self) -> bool {
        let rest = self.rest.trim_start();
        self.trimmed() == self.text && (rest.is_empty() || rest.starts_with('#'))
    }
}

/// `secret` is given each match and the value after it, and says which start of that value is secret.
fn add_values(
    places: &mut Vec<Range<usize>>,
    pattern: &Pattern,
    line: &str,
    secret: for<'a> fn(&Captures, &Value<'a>) -> Option<&'a str>,
) {
    // A name within a secret is masked with it.
    let mut masked_until = 0;
    for found in pattern.iter().flat_map(|regex| regex.captures_iter(line)) {
        let name = found.name("name").map(|name| name.as_str());
        if name.is_none_or(|name| Secrecy::of_name(name) != Secrecy::None)
            && let Some(whole) = found.get(0)
            && whole.end() >= masked_until
            && let Some(value) = Value::at(line, whole.end())
            && let Some(secret) = secret(&found, &value)
        {
            masked_until = value.start + secret.len();
            places.push(value.start..masked_until);
        }
    }
}

fn assigned_secret<'a>(found: &Captures, value: &Value<'a>) -> Option<&'a str> {
    let name = &found["name"];
    let sign = &found["sign"];
    let secrecy = Secrecy::of_name(name);
    let is_as_in_a_shell = sign == "="
        && (name.starts_with(['-', '?', '&'])
            || name == "Pwd"
            || !name.contains(char::is_lowercase));
    let secret = if value.is_quoted {
        value.text
    } else if name.starts_with(['?', '&']) || value.text.contains("&") && value.text.contains('=') {
        value.text.split('&').next()?
    } else if let Some((first_line, _)) = value.text.split_once("\\n") {
        first_line
    } else if is_as_in_a_shell {
        value.text.trim_end_matches([';', '\\'])
    } else {
        value.trimmed()
    };
    if !secrecy.fits(secret) || is_stand_in(secret, name) {
        return None;
    }
    let is_secret = if secrecy == Secrecy::Vague && !is_as_in_a_shell {
        has_digit(secret) && (value.is_quoted || !is_code(secret))
    } else if value.is_quoted {
        !is_words_about(secret, name)
    } else if is_as_in_a_shell {
        !is_code(secret.trim_end_matches(',')) || !is_expression(secret)
    } else if is_code(secret) {
        false
    } else if name.starts_with(['x', 'X']) && name.contains('-') || name.contains("-TOKEN") {
        // A header's value.
        true
    } else if secret.contains(|c: char| !c.is_ascii_alphabetic() && !"_-/".contains(c)) {
        secret.len() >= 4
    } else {
        value.ends_line() && is_plain_password(secret, name, sign)
    };
    if is_secret { Some(secret) } else { None }
}

fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

/// A call, an index, a member, a type with parameters, or the rest of an operator.
fn is_code(bare: &str) -> bool {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_?!".contains(c))
    };
    let head = bare.split(['(', '[', '<', '{']).next().unwrap_or_default();
    let parts = Vec::from_iter(head.split(['.', ':']).filter(|part| !part.is_empty()));
    let is_chain = parts.iter().all(|part| is_name(part));
    bare.starts_with(['=', ':', '&', '*', '!', '(', '[', '{', '<', '>'])
        || bare.contains("->")
        || (is_chain && (parts.len() > 1 || head.len() < bare.len()))
}

/// Whether what follows `NAME=` and looks like code is an expression, as in `TOKEN=os.environ["X"]` or `KEY=settings.KEY,`.
fn is_expression(bare: &str) -> bool {
    bare.ends_with(['(', '[', '{', ')', ']', '}', ',', '='])
        || bare.starts_with(['=', '<', '{', '(', '['])
        || (bare.contains('.')
            && bare
                .rsplit('.')
                .next()
                .is_some_and(|last| Secrecy::of_variable(last) != Secrecy::None))
}

/// Plain words in a secret's place, such as the name of a variable or `test-token`. A password may be plain words.
fn is_stand_in(value: &str, name: &str) -> bool {
    const MADE_UP: [&str; 8] = [
        "token", "bearer", "test", "example", "fake", "dummy", "mock", "your",
    ];
    if has_digit(value) {
        return false;
    }
    let words = words_of(value);
    let is_variable =
        value.contains('_') && value.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    let is_made_up = words.iter().any(|word| MADE_UP.contains(&word.as_str()))
        && words.iter().all(|word| word.len() < LONG_VALUE);
    is_variable
        || words == words_of(name)
        || (is_made_up && !name.to_ascii_lowercase().contains("pass"))
}

/// A quoted text that is a label, as in `PASSWORD: "Enter a password"`.
fn is_words_about(quoted: &str, name: &str) -> bool {
    let has_the_word = words_of(name)
        .last()
        .is_some_and(|last| words_of(quoted).contains(last));
    quoted.starts_with(' ') || (quoted.contains(' ') && has_the_word)
}

/// Whether a word of letters alone is a setting's value, and no variable or type.
fn is_plain_password(word: &str, name: &str, sign: &str) -> bool {
    let is_type = TYPE_NAMES.contains(&word.to_ascii_lowercase().as_str())
        || (word.starts_with(char::is_uppercase) && Secrecy::of_name(word) != Secrecy::None);
    if word.len() < 4 || is_type {
        return false;
    }
    let is_one_word = words_of(word).len() == 1 && Secrecy::of_name(word) == Secrecy::None;
    !sign.contains('=') || (name.to_ascii_lowercase().contains("pass") && is_one_word)
}

fn secret_after_flag<'a>(found: &Captures, value: &Value<'a>) -> Option<&'a str> {
    let secret = value.trimmed();
    // In a prompt, "a --password option" is only words.
    let is_prose = !value.is_quoted
        && found["name"].starts_with('-')
        && secret.chars().all(char::is_alphabetic)
        && !value.ends_line()
        && !value.text.ends_with(';')
        && !value.rest.trim_start().starts_with(['-', '|', '&']);
    if Secrecy::of_name(&found["name"]).fits(secret) && !is_prose && !secret.starts_with('-') {
        return Some(secret);
    }
    None
}

/// As in "the admin password is hunter22".
fn secret_in_sentence<'a>(found: &Captures, value: &Value<'a>) -> Option<&'a str> {
    let secret = value.trimmed();
    let words = found[0].to_ascii_lowercase();
    let is_stated = words.contains(" is") || words.contains(" was");
    let is_password = words.starts_with("pass");
    let min_bytes = if is_password { 6 } else { LONG_VALUE };
    let is_mixed = has_digit(secret) && secret.contains(char::is_alphabetic) && !is_code(secret);
    let is_quoted_password = is_password && is_stated && value.is_quoted;
    if is_quoted_password
        || (is_mixed && secret.len() >= min_bytes && !secret.contains([' ', '=', ']']))
    {
        return Some(secret);
    }
    None
}
