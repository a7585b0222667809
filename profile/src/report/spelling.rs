//! Turns the many ways of writing a report into the one clean form.

use serde_json::Value;

use super::{Claim, Entry, FollowUp, Report, Section};
use crate::{
    Digest, Invalid, StoredPath, limits,
    text::quote,
    vocabulary::{Origin, Scope},
};

type Parsed<T> = Result<T, Invalid>;

/// A value, and where in the report it stands.
struct Node<'a> {
    value: &'a Value,
    place: String,
}

/// The letters and digits of a word, so that case, hyphens and spaces do not matter.
fn fold(word: &str) -> impl Iterator<Item = char> {
    word.chars()
        .filter(|c| c.is_alphanumeric())
        .map(|c| c.to_ascii_lowercase())
}

fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'))
}

impl<'a> Node<'a> {
    fn fault(&self, what: &str) -> Invalid {
        Invalid(format!(
            "{} {what}",
            if self.place.is_empty() {
                "the report"
            } else {
                &self.place
            }
        ))
    }

    fn wrong(&self, expected: &str) -> Invalid {
        let found = match self.value {
            Value::String(text) => quote(text),
            Value::Array(list)
                if list.len() < 5 && list.iter().all(|v| v.is_number() || v.is_null()) =>
            {
                self.value.to_string()
            }
            Value::Array(_) => "a list".into(),
            Value::Object(_) => "an object".into(),
            scalar => scalar.to_string(),
        };
        self.fault(&format!("is {found}; expected {expected}"))
    }

    /// The value of a key in any letter case. Null and empty text count as absent.
    fn key(&self, name: &str) -> Option<Node<'a>> {
        let object = self.value.as_object()?;
        let present = |value: &&Value| {
            !value.is_null() && value.as_str().is_none_or(|text| !trim(text).is_empty())
        };
        let spelled = || {
            object
                .iter()
                .filter(|(key, _)| fold(key).eq(fold(name)))
                .map(|(_, v)| v)
                .find(present)
        };
        let value = object.get(name).filter(present).or_else(spelled)?;
        let dot = if self.place.is_empty() { "" } else { "." };
        Some(Node {
            value,
            place: format!("{}{dot}{name}", self.place),
        })
    }

    fn required(&self, name: &str) -> Parsed<Node<'a>> {
        if !self.value.is_object() {
            return Err(self.wrong(&format!("an object with `{name}`")));
        }
        self.key(name)
            .ok_or_else(|| self.fault(&format!("has no `{name}`")))
    }

    fn optional<T>(&self, name: &str, read: impl Fn(&Node<'a>) -> Parsed<T>) -> Parsed<Option<T>> {
        self.key(name).as_ref().map(read).transpose()
    }

    /// Reads each member of a list. A lone value is a list of one: PowerShell writes them so.
    fn each<T>(&self, read: impl Fn(&Node<'a>) -> Parsed<T>) -> Parsed<Vec<T>> {
        let Some(list) = self.value.as_array() else {
            return Ok(vec![read(self)?]);
        };
        let members = list
            .iter()
            .enumerate()
            .filter(|(_, value)| !value.is_null());
        members
            .map(|(index, value)| {
                read(&Node {
                    value,
                    place: format!("{}[{index}]", self.place),
                })
            })
            .collect()
    }

    fn text(&self) -> Parsed<String> {
        self.value
            .as_str()
            .map(str::to_owned)
            .ok_or_else(|| self.wrong("text"))
    }

    fn word<T: Copy + ToString>(&self, clean: &[T], others: &[(&str, T)]) -> Parsed<T> {
        let text = self.value.as_str().unwrap_or_default();
        let named = clean
            .iter()
            .copied()
            .find(|value| fold(&value.to_string()).eq(fold(text)));
        named
            .or_else(|| {
                others
                    .iter()
                    .find(|(word, _)| fold(word).eq(fold(text)))
                    .map(|other| other.1)
            })
            .ok_or_else(|| {
                self.wrong(&format!(
                    "one of {}",
                    clean
                        .iter()
                        .map(T::to_string)
                        .collect::<Vec<_>>()
                        .join(", ")
                ))
            })
    }
}

pub(super) fn report(value: &Value) -> Parsed<Report> {
    let root = Node {
        value,
        place: String::new(),
    };
    let files = match value {
        Value::Array(_) => root.each(entry)?,
        _ => root.required("files")?.each(entry)?,
    };
    Ok(Report {
        files,
        follow_ups: root.optional("follow_ups", follow_ups)?.unwrap_or_default(),
        payload: root.key("payload").map(|node| node.value.clone()),
        by_name: false,
    })
}

fn entry(node: &Node) -> Parsed<Entry> {
    let path = match node.key("path_base64") {
        Some(exact) => {
            let is_path = |path: &StoredPath| {
                !trim(&path.to_string_lossy()).is_empty() && !path.to_string_lossy().contains('\0')
            };
            let path = StoredPath::from_base64(&exact.text()?)
                .ok()
                .filter(is_path)
                .ok_or_else(|| exact.wrong("a path in base64"))?;
            check_path_length(&exact, path.as_os_str().len())?;
            path
        }
        None => path(&node.required("path")?)?.into(),
    };
    let mut sections = node.optional("sections", sections)?.unwrap_or_default();
    // `lines` beside `scope` is an extra key, so it counts only when it is plainly a range.
    let beside = node
        .key("lines")
        .filter(|lines| !lines.value.is_number())
        .and_then(|node| lines(&node).ok());
    if sections.is_empty() {
        sections.extend(beside.map(|lines| Section {
            lines: Some(lines),
            heading: None,
        }));
    }
    let claim = Claim {
        scope: node
            .required("scope")?
            .word(Scope::ALL, &[("partial", Scope::SelectedSections)])?,
        sections,
        digest: node.optional("digest", digest)?,
        reason: node.optional("reason", Node::text)?,
        origin: node.optional("origin", |origin| {
            origin.word(
                Origin::ALL,
                &[("supplied", Origin::Handed), ("given", Origin::Handed)],
            )
        })?,
        via: node.optional("via", Node::text)?,
        prior: node.optional("prior", |prior| {
            Ok(trim(&prior.text()?).to_ascii_lowercase())
        })?,
    };
    Ok(Entry { path, claim })
}

fn path(node: &Node) -> Parsed<String> {
    if let Some(inner) = node.key("path") {
        return path(&inner);
    }
    let text = node.text()?;
    if text.contains('\0') {
        return Err(node.wrong("a path with no NUL"));
    }
    check_path_length(node, text.len())?;
    Ok(text)
}

fn check_path_length(node: &Node, bytes: usize) -> Parsed<()> {
    if bytes > limits::PATH_BYTES {
        return Err(node.fault(&format!(
            "is {bytes} bytes long; the limit for a path is {}",
            limits::PATH_BYTES
        )));
    }
    Ok(())
}

fn sections(node: &Node) -> Parsed<Vec<Section>> {
    if node
        .value
        .as_array()
        .is_some_and(|list| list.len() == 2 && list.iter().all(Value::is_number))
    {
        return Ok(vec![section(node)?]);
    }
    Ok(node
        .each(|node| several_ranges(node).map_or_else(|| section(node).map(|one| vec![one]), Ok))?
        .concat())
}

/// `"1-5, 9-12"` and `[[1, 5], [9, 12]]`, alone or as the value of `lines`.
fn several_ranges(node: &Node) -> Option<Vec<Section>> {
    let parts: Vec<Value> = match node.key("lines").map_or(node.value, |lines| lines.value) {
        Value::String(text) if text.contains(',') && text.contains(['-', '–']) => {
            text.split(',').map(Value::from).collect()
        }
        Value::Array(list) if !list.is_empty() && list.iter().all(Value::is_array) => list.clone(),
        _ => return None,
    };
    let range = |value| {
        lines(&Node {
            value,
            place: String::new(),
        })
        .ok()
    };
    parts
        .iter()
        .map(|part| {
            Some(Section {
                lines: Some(range(part)?),
                heading: None,
            })
        })
        .collect()
}

fn section(node: &Node) -> Parsed<Section> {
    let (lines, heading) = match node.value {
        Value::Object(_) if node.key("start").or(node.key("start_line")).is_none() => (
            node.optional("lines", lines)?,
            node.optional("heading", Node::text)?,
        ),
        Value::String(text) => lines(node).map_or(
            (
                None,
                Some(text.clone()).filter(|text| !trim(text).is_empty()),
            ),
            |lines| (Some(lines), None),
        ),
        _ => (Some(lines(node)?), None),
    };
    Ok(Section { lines, heading })
}

fn lines(node: &Node) -> Parsed<[u64; 2]> {
    let from_text = |text: &str| {
        trim(
            trim(&text.to_lowercase())
                .trim_start_matches("lines")
                .trim_start_matches("line")
                .trim_start_matches('l'),
        )
        .parse::<u64>()
        .ok()
    };
    let number = |value: &Value| match value {
        Value::String(text) => from_text(text),
        _ => value.as_u64().or_else(|| {
            value
                .as_f64()
                .filter(|n| n.fract() == 0.0 && *n >= 0.0)
                .map(|n| n as u64)
        }),
    };
    let numbers: Option<Vec<u64>> = match node.value {
        Value::Array(list) => list.iter().map(number).collect(),
        Value::String(text) => text
            .replace("..", "-")
            .replace(" to ", "-")
            .split(['-', '–', '—', ',', ':'])
            .map(from_text)
            .collect(),
        Value::Object(_) => ["start", "end"]
            .iter()
            .map(|key| {
                number(
                    node.key(key)
                        .or_else(|| node.key(&format!("{key}_line")))?
                        .value,
                )
            })
            .collect(),
        one => number(one).map(|line| vec![line]),
    };
    match numbers.as_deref() {
        // Some workers count from 0. The range then claims no more than lines 1 to `last`.
        Some(&[line]) => Ok([line.max(1); 2]),
        Some(&[first, last]) if first <= last => Ok([first.max(1), last.max(1)]),
        _ => Err(node.wrong("a first and a last line, such as [10, 14]")),
    }
}

fn digest(node: &Node) -> Parsed<Digest> {
    let text = trim(&node.text()?).to_ascii_lowercase();
    let named = ["sha256", "sha-256"]
        .iter()
        .find_map(|name| text.strip_prefix(name));
    let rest = named.map_or(text.as_str(), |rest| {
        rest.trim_start_matches([':', '=', '-', ' '])
    });
    // A whole line from sha256sum has the file's name after the digits.
    let hex = rest.split_whitespace().next().unwrap_or_default();
    format!("sha256:{hex}")
        .parse()
        .map_err(|_| node.wrong("a SHA-256 digest of 64 hex digits"))
}

/// An entry that says nothing, or says "none", is no follow-up.
fn follow_ups(node: &Node) -> Parsed<Vec<FollowUp>> {
    let says_none = |text: &String| {
        ["", "none", "n/a", "no"]
            .iter()
            .any(|none| fold(none).eq(fold(text)))
    };
    let mut all = node.each(follow_up)?;
    all.retain(|follow_up| {
        !(follow_up.files.is_empty() && follow_up.summary.as_ref().is_none_or(says_none))
    });
    Ok(all)
}

fn follow_up(node: &Node) -> Parsed<FollowUp> {
    match node.value {
        Value::String(summary) => Ok(FollowUp {
            summary: Some(summary.clone()),
            files: Vec::new(),
        }),
        Value::Object(_) => Ok(FollowUp {
            summary: ["summary", "message", "text"]
                .iter()
                .find_map(|key| node.key(key))
                .map(|key| key.text())
                .transpose()?,
            files: node
                .optional("files", |files| files.each(path))?
                .unwrap_or_default(),
        }),
        _ => Err(node.wrong("an object with `summary` and `files`")),
    }
}
