//! What an agent's calls put into files and took out of them.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use serde_json::Value;

use crate::{
    conversations::{Call, Conversation, Moment},
    shell,
};

const OLD_KEYS: [&str; 3] = ["old_string", "oldString", "old_str"];
const NEW_KEYS: [&str; 3] = ["new_string", "newString", "new_str"];
/// A script that has one of these writes a file.
const SCRIPT_WRITES: [&str; 6] = [
    "write_text(",
    "writeFileSync(",
    ",'w')",
    ", 'w')",
    ",\"w\")",
    ", \"w\")",
];

#[derive(Clone)]
pub struct Edit {
    call: String,
    pub moment: Moment,
    pub path: PathBuf,
    /// Lines, or parts of lines. With none, the call does not tell which.
    pub(crate) added: Option<Vec<String>>,
    pub(crate) removed: Option<Vec<String>>,
}

impl Edit {
    fn new(
        call: &Call,
        path: &Path,
        added: Option<Vec<String>>,
        removed: Option<Vec<String>>,
    ) -> Self {
        let path = Path::new(&call.origin.folder).join(path);
        Self {
            call: call.id.clone(),
            moment: call.moment,
            path,
            added,
            removed,
        }
    }

    /// `writes` are the files that a write tool names, and `strings` all the text in its input.
    pub(crate) fn of_tool(
        call: &Call,
        input: &Value,
        writes: &[PathBuf],
        strings: &str,
    ) -> Vec<Self> {
        if strings.contains("*** Begin Patch")
            && (!writes.is_empty() || strings.contains("*** Delete File: "))
        {
            let patched = Self::of_patch(call, strings);
            if !patched.is_empty() {
                return patched;
            }
        }
        let Some(path) = writes.first() else {
            return Vec::new();
        };
        let steps = input["edits"]
            .as_array()
            .map_or(std::slice::from_ref(input), Vec::as_slice);
        let of_step = |step: &Value| {
            let text = |keys: [&str; 3]| keys.iter().find_map(|key| step[key].as_str());
            match (text(OLD_KEYS), text(NEW_KEYS)) {
                (Some(old), Some(new)) => Self::new(
                    call,
                    path,
                    Some(lines_only_in(new, old)),
                    Some(lines_only_in(old, new)),
                ),
                _ => Self::new(call, path, Some(lines_only_in(strings, "")), None),
            }
        };
        steps.iter().map(of_step).collect()
    }

    fn of_patch(call: &Call, text: &str) -> Vec<Self> {
        // In a script, a patch is one string.
        let unescaped = if text.contains("*** Begin Patch\\n") {
            unescape(text)
        } else {
            text.to_owned()
        };
        let mut edits: Vec<Self> = Vec::new();
        for line in unescaped.lines() {
            match line
                .strip_prefix("*** ")
                .and_then(|heading| heading.split_once(": "))
            {
                Some(("Delete File", path)) => edits.push(Self::new(
                    call,
                    path.trim().as_ref(),
                    Some(Vec::new()),
                    None,
                )),
                Some((_, path)) => edits.push(Self::new(
                    call,
                    path.trim().as_ref(),
                    Some(Vec::new()),
                    Some(Vec::new()),
                )),
                None => {}
            }
            let side = match (edits.last_mut(), line.bytes().next()) {
                (Some(edit), Some(b'+')) => &mut edit.added,
                (Some(edit), Some(b'-')) => &mut edit.removed,
                _ => continue,
            };
            if let Some(lines) = side {
                lines.push(line[1..].trim().to_owned());
            }
        }
        edits
    }

    fn of_commands(call: &Call) -> Vec<Self> {
        let text = &call.origin.arguments;
        let mut edits = Vec::new();
        if call.origin.read.is_some() || text.contains("*** Begin Patch") {
            return edits;
        }
        let mut add = |path: &str, added: Option<Vec<String>>, removed: Option<Vec<String>>| {
            if !path.starts_with("/dev/") && path.contains(|c: char| c.is_alphabetic()) {
                edits.push(Self::new(call, path.as_ref(), added, removed));
            }
        };
        let own_text = || Some(lines_only_in(text, ""));
        for command in shell::pipelines(text).iter().flatten() {
            let command = Vec::from_iter(command.iter().map(String::as_str));
            let operands = || {
                command
                    .iter()
                    .skip(1)
                    .take_while(|word| !word.starts_with(['<', '>']))
                    .filter(|word| !word.starts_with('-'))
            };
            let is_in_place = command.iter().any(|word| {
                word.starts_with("-i") || matches!(*word, "-pi" | "-0pi" | "--in-place")
            });
            match command[..] {
                ["sed" | "perl", ..] if is_in_place => {
                    operands().skip(1).for_each(|path| add(path, None, None))
                }
                ["rm" | "mv", ..] => operands().for_each(|path| add(path, Some(Vec::new()), None)),
                ["git", "rm" | "mv", ..] => operands()
                    .skip(1)
                    .for_each(|path| add(path, Some(Vec::new()), None)),
                ["tee", ..] if text.contains("<<") => {
                    operands().for_each(|path| add(path, own_text(), None))
                }
                ["cat" | "echo" | "printf", ..] => {
                    let added = if command.contains(&"<<") {
                        own_text()
                    } else {
                        None
                    };
                    for pair in command.windows(2) {
                        match pair[0] {
                            ">" => add(pair[1], added.clone(), None),
                            ">>" => add(pair[1], added.clone(), Some(Vec::new())),
                            _ => {}
                        }
                    }
                }
                _ => {}
            }
        }
        if SCRIPT_WRITES.iter().any(|write| text.contains(write)) {
            let is_path = |word: &&str| {
                !word.contains(char::is_whitespace)
                    && Path::new(word).extension().is_some()
                    && !word.contains(['(', ')'])
            };
            let paths = HashSet::from_iter(text.split(['\'', '"']).filter(is_path));
            paths
                .into_iter()
                .take(MAX_SCRIPT_PATHS)
                .for_each(|path| add(path, None, None));
        }
        edits
    }
}

const MAX_SCRIPT_PATHS: usize = 50;

fn lines_only_in(text: &str, other: &str) -> Vec<String> {
    let mut others: foldhash::HashMap<&str, usize> = Default::default();
    for line in other.lines() {
        *others.entry(line.trim_end()).or_default() += 1;
    }
    let mut own = Vec::new();
    for line in text.lines() {
        match others.get_mut(line.trim_end()) {
            Some(count @ 1..) => *count -= 1,
            _ => own.push(line.trim().to_owned()),
        }
    }
    own
}

fn unescape(script: &str) -> String {
    let parts = script.split("\\\\").map(|part| {
        part.replace("\\n", "\n")
            .replace("\\t", "\t")
            .replace("\\\"", "\"")
    });
    Vec::from_iter(parts).join("\\")
}

impl Conversation {
    /// All that its tools and commands are known to have written. A command that fails may have written first.
    pub fn edits(&self) -> Vec<Edit> {
        let by_tools = self
            .edits
            .iter()
            .filter(|edit| !self.failed.contains(&edit.call))
            .cloned();
        by_tools
            .chain(self.calls.iter().flat_map(Edit::of_commands))
            .collect()
    }
}
