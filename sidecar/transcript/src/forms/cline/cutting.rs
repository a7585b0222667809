//! What Cline makes of a stored result before it sends it.
//!
//! It cuts the middle out of each long text. And it blanks the reads that it takes for outdated, once those are large
//! enough together. A read of some lines is outdated by any read of the whole file, even an earlier one that was cut
//! short, so a result can be blanked before it has ever been sent.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::{
    builder::SessionBuilder,
    content,
    content::text,
    item::{AgentId, ItemKind, Part},
};

/// Lengths are in UTF-16 units, as JavaScript counts.
const RESULT_LIMIT: usize = 8_000;
const READ_LIMIT: usize = 50_000;
const OUTDATED_BYTES: usize = 65_536;
const READ_TOOLS: [&str; 2] = ["read", "read_files"];

/// One file in the result of a read.
struct Read {
    call: String,
    /// Its path, and after a colon its lines unless it was read whole.
    query: String,
    bytes: usize,
    is_blanked: bool,
}

pub struct Cutter {
    result_limit: usize,
    read_limit: usize,
    outdated_bytes: usize,
    /// The results since the last request.
    held: Vec<Value>,
    reads: Vec<Read>,
    /// The latest call that made each query.
    latest: HashMap<String, String>,
    /// For each path, the places of its reads that are not outdated.
    current: HashMap<String, Vec<usize>>,
    /// The places of those that are outdated, and not yet blanked.
    outdated: Vec<usize>,
    unblanked_bytes: usize,
    all_outdated_bytes: usize,
    prompts: usize,
}

fn setting(name: &str) -> Option<usize> {
    std::env::var(format!("CLINE_MESSAGE_BUILDER_{name}"))
        .ok()?
        .trim()
        .parse()
        .ok()
}

impl Cutter {
    /// A session does not record the variables that move these limits, so they are taken from this process.
    pub fn new() -> Self {
        let limit = setting("MAX_TOOL_RESULT_CHARS").filter(|limit| *limit > 0);
        Self {
            result_limit: limit.unwrap_or(RESULT_LIMIT),
            read_limit: limit.unwrap_or(READ_LIMIT).min(READ_LIMIT),
            outdated_bytes: setting("MIN_OUTDATED_REWRITE_BYTES").unwrap_or(OUTDATED_BYTES),
            held: Vec::new(),
            reads: Vec::new(),
            latest: HashMap::new(),
            current: HashMap::new(),
            outdated: Vec::new(),
            unblanked_bytes: 0,
            all_outdated_bytes: 0,
            prompts: 0,
        }
    }

    pub fn hold(&mut self, result: &Value) {
        self.held.push(result.clone());
    }

    pub fn note_prompt(&mut self) {
        self.prompts += 1;
    }

    pub fn attached(&self, file: &Value) -> Vec<Part<'static>> {
        vec![Part::Text(cut(text(file), READ_LIMIT).into())]
    }

    /// Adds the held results as the next request has them.
    pub fn send(&mut self, builder: &mut SessionBuilder, agent: AgentId) {
        let held = std::mem::take(&mut self.held);
        let mut next_read = self.reads.len();
        let may_be_blanked = self.blank_outdated(&held);
        for result in &held {
            let id = text(&result["tool_use_id"]);
            let mut parts = Vec::new();
            for (place, entry) in content::blocks(&result["content"]).iter().enumerate() {
                if !is_read(result, entry) {
                    parts.extend(self.parts_of(entry));
                    continue;
                }
                let read = &self.reads[next_read];
                next_read += 1;
                let listing = with_tabs(&cut(text(&entry["result"]), self.read_limit));
                let mut sent = content::plain(if read.is_blanked { "" } else { &listing });
                if may_be_blanked && self.is_outdated(read) {
                    sent = content::uncertain(sent);
                }
                // Each file gets a call of its own, so that its lines are known to be its.
                let own = &format!("{id} {place}");
                builder.call(agent, own, "read", &arguments_of(&read.query));
                builder.result(agent, own, sent);
            }
            builder.result(agent, id, parts);
            let mut entries = content::blocks(&result["content"]).iter();
            if result["is_error"] == true || entries.all(|entry| entry["success"] == false) {
                builder.add(agent, ItemKind::Failure { id });
            }
        }
    }

    fn parts_of<'a>(&self, entry: &'a Value) -> Vec<Part<'a>> {
        if entry["query"].is_string() && entry["result"].is_string() {
            let sent = ["result", "error"].map(|key| cut(text(&entry[key]), self.result_limit));
            return Vec::from(sent.map(|text| Part::Text(text.into())));
        }
        // The result of an MCP tool is cut as a whole, in a form that is not stored.
        let is_short = entry.to_string().len() < self.result_limit / 2;
        match entry {
            Value::String(whole) => vec![Part::Text(cut(whole, self.result_limit).into())],
            _ if is_short => content::parts(entry),
            _ => content::uncertain(content::parts(entry)),
        }
    }

    fn is_outdated(&self, read: &Read) -> bool {
        let is_by_another = |query: &str| {
            self.latest
                .get(query)
                .is_some_and(|call| *call != read.call)
        };
        is_by_another(&read.query) || is_by_another(split_query(&read.query).0)
    }

    /// Says whether outdated reads may have been blanked beyond that. A resumed session forgets which it had blanked.
    fn blank_outdated(&mut self, results: &[Value]) -> bool {
        let known = self.reads.len();
        for result in results {
            let call = text(&result["tool_use_id"]);
            for entry in content::blocks(&result["content"])
                .iter()
                .filter(|entry| is_read(result, entry))
            {
                let query = text(&entry["query"]);
                self.latest.insert(query.to_owned(), call.to_owned());
                self.reads.push(Read {
                    call: call.to_owned(),
                    query: query.to_owned(),
                    bytes: entry.to_string().len(),
                    is_blanked: false,
                });
            }
        }
        if self.reads.len() == known {
            return false;
        }
        for new in known..self.reads.len() {
            let path = split_query(&self.reads[new].query).0.to_owned();
            let of_path = self.current.remove(&path).unwrap_or_default();
            let (outdated, current): (Vec<usize>, _) = of_path
                .into_iter()
                .chain([new])
                .partition(|at| self.is_outdated(&self.reads[*at]));
            let bytes: usize = outdated.iter().map(|at| self.reads[*at].bytes).sum();
            self.unblanked_bytes += bytes;
            self.all_outdated_bytes += bytes;
            self.outdated.extend(outdated);
            self.current.insert(path, current);
        }
        if self.unblanked_bytes >= self.outdated_bytes {
            self.unblanked_bytes = 0;
            for at in self.outdated.drain(..) {
                self.reads[at].is_blanked = true;
            }
        }
        self.prompts > 1 && self.all_outdated_bytes >= self.outdated_bytes
    }
}

fn is_read(result: &Value, entry: &Value) -> bool {
    READ_TOOLS.contains(&text(&result["name"]))
        && entry["query"].is_string()
        && entry["result"].is_string()
}

/// A query's path, and its first and last lines.
fn split_query(query: &str) -> (&str, Option<(u64, Option<u64>)>) {
    let with_lines = query.rsplit_once(':').and_then(|(path, lines)| {
        let (first, last) = lines.split_once('-')?;
        Some((path, Some((first.parse().ok()?, last.parse().ok()))))
    });
    with_lines.unwrap_or((query, None))
}

fn arguments_of(query: &str) -> Value {
    match split_query(query) {
        (path, Some((first, last))) => json!({"path": path, "start_line": first, "end_line": last}),
        (path, None) => json!({"path": path}),
    }
}

/// Turns each `12 | text` into the form in which other hosts list a file.
fn with_tabs(listing: &str) -> String {
    let mut lines = String::new();
    for line in listing.lines() {
        match line
            .split_once(" |")
            .filter(|(number, _)| number.trim_start().parse::<u64>().is_ok())
        {
            Some((number, text)) => {
                lines.extend([number, "\t", text.strip_prefix(' ').unwrap_or(text), "\n"])
            }
            None => lines.extend([line, "\n"]),
        }
    }
    lines
}

/// Keeps as much of the start and the end as fits in `limit`, with a mark between them.
fn cut(whole: &str, limit: usize) -> String {
    let units = Vec::from_iter(whole.encode_utf16());
    if units.len() <= limit {
        return whole.to_owned();
    }
    let mark = |left_out: usize| format!("\n\n...[truncated {left_out} chars]...\n\n");
    let half_beside = |mark: &str| limit.saturating_sub(mark.len()) / 2;
    let mark = mark(units.len() - 2 * half_beside(&mark(units.len() - limit)));
    let half = half_beside(&mark);
    let [head, tail] = [&units[..half], &units[units.len() - half..]].map(String::from_utf16_lossy);
    format!("{head}{mark}{tail}")
}
