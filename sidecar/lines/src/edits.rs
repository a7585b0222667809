//! What an agent's calls put into files and took out of them.

use std::path::{Component, Path, PathBuf};

use foldhash::HashSet;
use serde_json::Value;

use std::{cell::RefCell, sync::Arc};

use sidelight_transcript::Origin;

use crate::{received::Moment, shell};

pub struct Call {
    pub id: String,
    pub origin: Arc<Origin>,
    pub moment: Moment,
}

const OLD_KEYS: [&str; 5] = ["oldText", "old_text", "old_string", "oldString", "old_str"];
const NEW_KEYS: [&str; 5] = ["newText", "new_text", "new_string", "newString", "new_str"];
/// A script that has one of these writes a file.
const SCRIPT_WRITES: [&str; 6] = [
    "write_text(",
    "writeFileSync(",
    ",'w'",
    ", 'w'",
    ",\"w\"",
    ", \"w\"",
];
const MAX_SCRIPT_PATHS: usize = 50;
/// A file that is copied back and forth would double its edits each time.
const MAX_COPIED_EDITS: usize = 20;

#[derive(Clone)]
pub struct Edit {
    pub(crate) call: String,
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
        let mut whole = PathBuf::new();
        for part in Path::new(&call.origin.folder).join(path).components() {
            if part != Component::ParentDir || !whole.pop() {
                whole.push(part);
            }
        }
        let path = whole;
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
            let text = |keys: [&str; 5]| keys.iter().find_map(|key| step[key].as_str());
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
                None if line.starts_with("--- ") => continue,
                None => {
                    if let Some(path) = line.strip_prefix("+++ ") {
                        edits.push(Self::new(
                            call,
                            path.strip_prefix("b/").unwrap_or(path).trim().as_ref(),
                            Some(Vec::new()),
                            Some(Vec::new()),
                        ));
                        continue;
                    }
                }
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

    /// Gives the edits of each file that a call copies or moves to the new file too.
    pub(crate) fn follow_copies(edits: &mut Vec<Self>, call: &Call) {
        let arguments = &call.origin.arguments;
        if !arguments.contains("mv ") && !arguments.contains("cp ") {
            return;
        }
        for command in shell::pipelines(arguments).iter().flatten() {
            let words = Vec::from_iter(
                command
                    .iter()
                    .map(String::as_str)
                    .filter(|word| !word.starts_with('-') && *word != "git"),
            );
            if let ["mv" | "cp", from, to] = words[..] {
                let [from, to] =
                    [from, to].map(|path| Self::new(call, path.as_ref(), None, None).path);
                let earlier = edits
                    .iter()
                    .filter(|edit| edit.path == from && edit.moment < call.moment);
                edits.extend(Vec::from_iter(earlier.take(MAX_COPIED_EDITS).map(|edit| {
                    Self {
                        path: to.clone(),
                        ..edit.clone()
                    }
                })));
            }
        }
    }

    pub(crate) fn of_commands(call: &Call) -> Vec<Self> {
        let text = &call.origin.arguments;
        let mut edits = Vec::new();
        if call.origin.read.is_some() || text.contains("*** Begin Patch") {
            return edits;
        }
        let is_diff_applied =
            text.contains("\n+++ ") && (text.contains("git apply") || text.contains("patch "));
        if is_diff_applied {
            return Self::of_patch(call, text);
        }
        let folder = RefCell::new(PathBuf::new());
        let mut add = |path: &str, added: Option<Vec<String>>, removed: Option<Vec<String>>| {
            if !path.starts_with("/dev/") && path.contains(|c: char| c.is_alphabetic()) {
                edits.push(Self::new(call, &folder.borrow().join(path), added, removed));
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
                ["cd", into] => folder.borrow_mut().push(into),
                ["sed" | "perl", ..] if is_in_place => {
                    operands().skip(1).for_each(|path| add(path, None, None))
                }
                ["rm" | "mv", ..] => operands().for_each(|path| add(path, Some(Vec::new()), None)),
                ["git", "rm" | "mv", ..] => operands()
                    .skip(1)
                    .for_each(|path| add(path, Some(Vec::new()), None)),
                ["tee", ..] => operands().for_each(|path| {
                    add(
                        path,
                        if text.contains("<<") {
                            own_text()
                        } else {
                            None
                        },
                        None,
                    )
                }),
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
        for path in written_by_script(text) {
            add(path, None, None);
        }
        edits
    }
}

/// The quoted paths on a script's lines that write a file. If a variable stands there, it may be any of the script's.
fn written_by_script(script: &str) -> HashSet<&str> {
    let is_path = |word: &&str| {
        !word.contains(char::is_whitespace)
            && Path::new(word).extension().is_some()
            && !word.contains(['(', ')'])
    };
    let mut written = HashSet::default();
    for statement in script.split(['\n', ';']) {
        let Some(end) = SCRIPT_WRITES
            .iter()
            .find_map(|write| Some(statement.find(write)? + write.len()))
        else {
            continue;
        };
        let mut before = statement[..end].rsplit(['\'', '"']).filter(is_path);
        match before.next().or(statement[end..]
            .split(['\'', '"'])
            .nth(1)
            .filter(|word| statement[..end].ends_with("Sync(") && is_path(word)))
        {
            Some(path) => written.extend([path]),
            None => {
                return script
                    .split(['\'', '"'])
                    .filter(is_path)
                    .take(MAX_SCRIPT_PATHS)
                    .collect();
            }
        }
    }
    written
}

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
