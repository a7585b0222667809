//! The places in files that a text gives, such as `src/a.rs:12-20`.

use serde_json::Value;

use crate::catalog::file_name;

const NAMES_WITHOUT_ENDING: [&str; 6] = [
    "Makefile",
    "Dockerfile",
    "Justfile",
    "Gemfile",
    "Rakefile",
    "Containerfile",
];
const MAX_SPACED_CHARACTERS: usize = 200;
/// A number after one of these is a port.
const HOST_ENDINGS: [&str; 9] = [
    "com", "org", "net", "io", "dev", "local", "internal", "test", "example",
];
/// What stands between a path and a line's number in a citation, and what only programs put there.
const CITING: [&str; 3] = [":L", ":", "#L"];
const POINTING: [&str; 4] = ["\", line ", "(", " line ", ", line "];

#[derive(Debug, PartialEq)]
pub struct Place<'a> {
    pub path: &'a str,
    pub lines: [u64; 2],
    /// Where its path starts in the text, and where its numbers end.
    pub start: usize,
    pub end: usize,
}

/// With `takes_all`, also the forms of compilers and tracebacks.
pub fn places_in(text: &str, takes_all: bool) -> Vec<Place<'_>> {
    let bytes = text.as_bytes();
    let separators = CITING
        .iter()
        .chain(if takes_all { &POINTING[..] } else { &[] });
    let mut places = Vec::new();
    for at in (1..bytes.len())
        .filter(|at| bytes[*at].is_ascii_digit() && b":L( ".contains(&bytes[at - 1]))
    {
        let Some(before) = separators
            .clone()
            .find_map(|separator| text[..at].strip_suffix(separator))
        else {
            continue;
        };
        let Some(path) = path_at_end(before) else {
            continue;
        };
        let Some((first, rest)) = number_at_start(&text[at..]) else {
            continue;
        };
        let last = rest
            .strip_prefix(['-', '–'])
            .and_then(|rest| number_at_start(rest.strip_prefix('L').unwrap_or(rest)));
        let (last, rest) = last
            .filter(|(last, _)| *last >= first)
            .unwrap_or((first, rest));
        if first > 0 && !rest.starts_with(|c: char| c.is_ascii_alphabetic() && c != 'C') {
            places.push(Place {
                path,
                lines: [first, last],
                start: before.len() - path.len(),
                end: text.len() - rest.len(),
            });
        }
    }
    places
}

fn number_at_start(text: &str) -> Option<(u64, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse::<u32>().ok()?.into(), rest))
}

pub fn is_in_path(character: char) -> bool {
    character.is_alphanumeric() || "._-/\\@+~$%".contains(character)
}

/// Whether a word can only be a file's name.
pub fn is_file_name(word: &str) -> bool {
    let name = file_name(word);
    let ending = name
        .rsplit_once('.')
        .map(|(_, ending)| ending)
        .filter(|ending| ending.starts_with(|c: char| c.is_ascii_alphabetic()));
    let is_host = !word.trim_start_matches('/').contains('/')
        && ending.is_some_and(|ending| HOST_ENDINGS.contains(&ending));
    (ending.is_some() && !is_host) || NAMES_WITHOUT_ENDING.contains(&name)
}

fn path_at_end(text: &str) -> Option<&str> {
    let mut start = text.trim_end_matches(is_in_path).len();
    // Some frameworks name a folder `[id]` or `(group)`.
    while text[start..].starts_with('/')
        && let Some(folder) = text[..start].strip_suffix([']', ')'])
        && let Some(above) = folder
            .trim_end_matches(is_in_path)
            .strip_suffix(['[', '('])
            .filter(|above| above.ends_with('/'))
    {
        start = above.trim_end_matches(is_in_path).len();
    }
    // A link's target may have spaces between angle brackets.
    let near = &text[text[..start]
        .char_indices()
        .rev()
        .nth(MAX_SPACED_CHARACTERS)
        .map_or(0, |(at, _)| at)..start];
    if let Some((_, spaced)) = near
        .rsplit_once("(<")
        .filter(|(_, spaced)| spaced.ends_with(' ') && !spaced.contains(['>', '\n']))
    {
        start -= spaced.len();
    }
    let path = &text[start..];
    // So it is in an address with a user or a password.
    if path
        .split('/')
        .rfind(|part| !part.is_empty())
        .is_some_and(|name| {
            name.contains('@') && (text[..start].ends_with(':') || path.starts_with("//"))
        })
    {
        return None;
    }
    (is_file_name(path)
        || (path.contains('/') && !path.starts_with("//") && path.ends_with(char::is_alphabetic)))
    .then_some(path)
}

/// The paths and lines that an answer cites. Codex's review is JSON.
pub fn cited_in(answer: &str) -> Vec<(String, [u64; 2])> {
    let mut cited = Vec::new();
    for finding in review_json(answer)["findings"]
        .as_array()
        .into_iter()
        .flatten()
    {
        let location = &finding["code_location"];
        let [first, last] = ["start", "end"].map(|key| location["line_range"][key].as_u64());
        if let (Some(path), Some(first @ 1..)) = (location["absolute_file_path"].as_str(), first) {
            cited.push((path.to_owned(), [first, last.unwrap_or(first).max(first)]));
        }
    }
    let text = answer.replace("\\n", "\n");
    // A link's words repeat its target, with less of the path.
    let is_label = |place: &Place, next: Option<&Place>| {
        next.is_some_and(|next| {
            next.start >= place.end && text[place.end..next.start].trim_matches(['`', '<']) == "]("
        })
    };
    let places = places_in(&text, false);
    for (at, place) in places
        .iter()
        .enumerate()
        .filter(|(at, place)| !is_label(place, places.get(at + 1)))
    {
        let label = at
            .checked_sub(1)
            .map(|before| &places[before])
            .filter(|before| is_label(before, Some(place)) && before.lines[0] == place.lines[0]);
        cited.push((
            place.path.replace("%20", " "),
            label.map_or(place.lines, |label| label.lines.max(place.lines)),
        ));
    }
    cited
}

fn review_json(answer: &str) -> Value {
    serde_json::from_str(
        answer
            .trim()
            .trim_start_matches("```json")
            .trim_end_matches("```"),
    )
    .unwrap_or_default()
}

/// The words in which a review gives its result: Codex's verdict, or else its first line of prose.
pub fn verdict_of(answer: &str) -> String {
    let is_prose =
        |line: &&str| !line.starts_with(['#', '`', '{', '|']) && line.contains(char::is_alphabetic);
    let first_line = answer
        .lines()
        .map(str::trim)
        .find(is_prose)
        .unwrap_or(answer.trim());
    review_json(answer)["overall_correctness"]
        .as_str()
        .unwrap_or(first_line)
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::cited_in;

    #[test]
    fn each_form_of_citation_is_found_and_nothing_else() {
        for (answer, path, lines) in [
            ("See `src/a.rs:12`.", "src/a.rs", [12, 12]),
            ("**a.py:3-9**: wrong", "a.py", [3, 9]),
            ("a.py:3–9", "a.py", [3, 9]),
            ("at a.go:7:15", "a.go", [7, 7]),
            ("(docs/a.md#L4-L6)", "docs/a.md", [4, 6]),
            ("[a.rs:5-8](/w/src/a.rs:5)", "/w/src/a.rs", [5, 8]),
            ("[it](</w/my app/a.rs:5>)", "/w/my app/a.rs", [5, 5]),
            ("app/[id]/page.tsx:2", "app/[id]/page.tsx", [2, 2]),
            (
                r#"{"findings":[{"code_location":{"absolute_file_path":"/w/a","line_range":{"start":2,"end":4}}}]}"#,
                "/w/a",
                [2, 4],
            ),
        ] {
            assert_eq!(cited_in(answer), [(path.to_owned(), lines)], "{answer}");
        }
        for answer in [
            "line 12 of a.rs",
            "at 12:30",
            "http://localhost:8080/a",
            "example.com:443",
            "127.0.0.1:80",
            "node:18",
            "a.rs:0",
            "v1.2:3",
            "pg://app:password@db.cloud:5432",
        ] {
            assert_eq!(cited_in(answer), [], "{answer}");
        }
    }
}
