//! Finds a report among the prose, the fences and the other JSON that a model writes around it.

use std::ops::Range;

use super::{Report, draft};
use crate::{Invalid, limits, text, text::JsonSyntax};

/// An answer quotes few pieces of JSON, and each costs a parse.
const MAX_CANDIDATES: usize = 1000;

/// A piece of the text that starts as JSON does.
#[derive(Clone)]
struct Candidate {
    place: Range<usize>,
    is_fenced: bool,
}

/// Where in `text` the JSON of its report is, if that is JSON within the limits.
pub fn find_in(text: &str) -> Option<Range<usize>> {
    let place = place_in(text, JsonSyntax::Commented).ok()?;
    text::json(
        text[place.clone()].as_bytes(),
        limits::REPORT_BYTES,
        JsonSyntax::Commented,
    )
    .ok()?;
    Some(place)
}

/// Where the report is. If there is none, the place is that of the piece whose error will help most.
pub(super) fn place_in(text: &str, dialect: JsonSyntax) -> Result<Range<usize>, Invalid> {
    if let Some(part) = draft::part_of(text) {
        let start = text.len() - part.len();
        let first = candidates(text, start).into_iter().next();
        return Ok(first.map_or(start..text.len(), |first| first.place));
    }
    let all = candidates(text, 0);
    let parse = |candidate: &Candidate| {
        Report::of_json(&text[candidate.place.clone()], false, dialect).ok()
    };
    let mut reports = Vec::new();
    for candidate in &all {
        let inner = inner_object(text, candidate);
        if all.len() == 1 && inner.is_none() {
            break;
        }
        if let Some(report) = parse(candidate) {
            reports.push((candidate.clone(), report));
        } else if let Some(inner) = inner {
            reports.extend(parse(&inner).map(|report| (inner, report)));
        }
    }
    // Other JSON may have an empty `files`, as a tsconfig.json does.
    if reports.iter().any(|(_, report)| !report.files.is_empty()) {
        reports.retain(|(_, report)| !report.files.is_empty());
    }
    if let Some((fenced, _)) = reports.iter().rfind(|(candidate, _)| candidate.is_fenced) {
        return Ok(fenced.place.clone());
    }
    let looks_like_one = |candidate: &&Candidate| {
        let piece = text[candidate.place.clone()].to_ascii_lowercase();
        piece.contains("\"scope\"") || piece.contains("\"files\"")
    };
    match &reports[..] {
        [(first, report), others @ ..] if others.iter().all(|(_, other)| other == report) => {
            Ok(first.place.clone())
        }
        [_, _, ..] => Err(Invalid(
            "it holds several reports that differ; give one".into(),
        )),
        _ => {
            let likeliest = all.iter().find(looks_like_one).or(all.first());
            Ok(likeliest.map_or(0..text.len(), |candidate| candidate.place.clone()))
        }
    }
}

fn candidates(text: &str, mut from: usize) -> Vec<Candidate> {
    let mut found = Vec::new();
    while let Some(at) = text[from..].find(['{', '[']) {
        let start = from + at;
        from = start + 1;
        if starts_json(&text[start..]) && found.len() < MAX_CANDIDATES {
            from = start + length_of_json(&text[start..]);
            let line_before = text[..start]
                .trim_end()
                .rsplit('\n')
                .next()
                .unwrap_or_default();
            found.push(Candidate {
                place: start..from,
                is_fenced: is_fence(line_before),
            });
        }
    }
    found
}

/// The object that has the first `files` of a piece, if that is not the piece itself. It may be wrapped, or follow broken JSON.
fn inner_object(text: &str, outer: &Candidate) -> Option<Candidate> {
    let piece = &text[outer.place.clone()];
    let at = piece[..piece.find("\"files\"")?].rfind('{')?;
    if at == 0 {
        return None;
    }
    let start = outer.place.start + at;
    Some(Candidate {
        place: start..start + length_of_json(&text[start..]),
        is_fenced: outer.is_fenced,
    })
}

fn is_fence(line: &str) -> bool {
    line.contains("```") || line.contains("~~~")
}

/// An object whose first key or comment follows, or a list of objects. A bracket in prose or in code is neither.
fn starts_json(text: &str) -> bool {
    let inside = text[1..].trim_start_matches(|c: char| c.is_whitespace() || c == '>');
    if text.starts_with('[') {
        return inside.starts_with('{');
    }
    inside.starts_with(['"', '/', '#', '\'', '“']) || inside.starts_with("files")
}

/// Up to the bracket that closes the first. Broken JSON ends at a fence, at a blank line, or with the text.
fn length_of_json(text: &str) -> usize {
    let mut depth = 0_usize;
    let mut start = 0;
    let mut in_comment = false;
    let mut after_blank_line = false;
    for line in text.split_inclusive('\n') {
        let bare = line.trim();
        let is_prose = after_blank_line && bare.starts_with(char::is_alphabetic);
        if start > 0
            && !in_comment
            && (bare.starts_with("```") || bare.starts_with("~~~") || is_prose)
        {
            return start;
        }
        after_blank_line = bare.is_empty();
        // A JSON string cannot hold a line break.
        let mut in_string = false;
        let mut bytes = line.bytes().enumerate().peekable();
        while let Some((at, byte)) = bytes.next() {
            let next = bytes.peek().map(|(_, next)| *next);
            match (byte, next) {
                (b'*', Some(b'/')) if in_comment => {
                    in_comment = false;
                    bytes.next();
                }
                _ if in_comment => {}
                (b'\\', _) if in_string => {
                    bytes.next();
                }
                (b'"', _) => in_string = !in_string,
                _ if in_string => {}
                (b'/', Some(b'*')) => in_comment = true,
                (b'/', Some(b'/')) | (b'#', _) => break,
                (b'{' | b'[', _) => depth += 1,
                (b'}' | b']', _) if depth == 1 => return start + at + 1,
                (b'}' | b']', _) => depth -= 1,
                _ => {}
            }
        }
        start += line.len();
    }
    text.len()
}
