//! What a call's tool and arguments tell: which files it names and writes, and what it can return.

use serde_json::Value;

use crate::{content, item::FileRead};

/// Arguments that hold what the agent wrote, and not where.
const PROSE_KEYS: [&str; 24] = [
    "edits",
    "new_text",
    "old_text",
    "summary",
    "content",
    "contents",
    "description",
    "file_text",
    "justification",
    "message",
    "newString",
    "new_source",
    "new_str",
    "new_string",
    "oldString",
    "old_str",
    "old_string",
    "patchText",
    "plan",
    "prompt",
    "questions",
    "result",
    "todos",
    "instruction",
];
/// Arguments that give the folder in which a command runs.
const FOLDER_KEYS: [&str; 4] = ["workdir", "cwd", "dir_path", "directory"];
pub const REPORT_TOOL: &str = "report_reading";
/// An agent that must answer in a given shape does so by calling this.
pub const ANSWER_TOOL: &str = "StructuredOutput";
const READ_TOOLS: [&str; 4] = ["read", "read_file", "view", "view_file"];
/// Tools that return a message or a list of names, and never a file in any form.
const QUIET_TOOLS: [&str; 15] = [
    "agent",
    "subagent",
    "Agent",
    "Glob",
    "SendMessage",
    "Task",
    "TodoWrite",
    "ToolSearch",
    "followup_task",
    "glob",
    "invoke_agent",
    "spawn_agent",
    "task",
    "todowrite",
    "update_plan",
];

const WRITE_TOOLS: [&str; 14] = [
    "create",
    "editor",
    "notebook_edit",
    "create_file",
    "edit",
    "edit_file",
    "multiedit",
    "notebookedit",
    "replace",
    "str_replace_based_edit_tool",
    "str_replace_editor",
    "write",
    "write_file",
    "write_to_file",
];
const PATH_KEYS: [&str; 4] = ["file_path", "filePath", "notebook_path", "path"];
const PATCH_HEADINGS: [&str; 3] = ["*** Add File: ", "*** Update File: ", "*** Move to: "];

/// The paths as the call wrote them.
pub fn files_written(tool: &str, input: &Value) -> Vec<String> {
    if WRITE_TOOLS
        .iter()
        .any(|known| known.eq_ignore_ascii_case(tool))
        && input["command"] != "view"
    {
        return Vec::from_iter(
            PATH_KEYS
                .iter()
                .find_map(|key| input[key].as_str())
                .map(str::to_owned),
        );
    }
    let text = content::strings(input);
    // Codex also takes a patch from a script or a shell command.
    if !text.contains("*** Begin Patch")
        || !(tool.ends_with("patch") || text.contains("apply_patch"))
    {
        return Vec::new();
    }
    let lines = text.lines().flat_map(|line| line.split("\\n"));
    let named = lines.filter_map(|line| {
        PATCH_HEADINGS
            .iter()
            .find_map(|heading| line.strip_prefix(heading))
    });
    named.map(|path| path.trim().to_owned()).collect()
}

pub fn file_read(tool: &str, input: &Value) -> Option<FileRead> {
    if !READ_TOOLS
        .iter()
        .any(|known| known.eq_ignore_ascii_case(tool))
        && input["command"] != "view"
    {
        return None;
    }
    let path = PATH_KEYS
        .iter()
        .chain(&["absolute_path"])
        .find_map(|key| input[key].as_str())?;
    let number = |places: &[&str]| places.iter().find_map(|at| input.pointer(at)?.as_u64());
    let first = number(&["/offset", "/start_line", "/view_range/0"])
        .unwrap_or(1)
        .max(1);
    let has_offset = number(&["/offset"]).is_some_and(|offset| offset > 0);
    // A host that counts an offset from 0 goes one line further. Whoever gives 1 means the file's start.
    let before = if first == 1 { 0 } else { first };
    let by_count = number(&["/limit"]).map(|count| before.saturating_add(count));
    let last = by_count.or(number(&["/end_line", "/view_range/1"]));
    Some(FileRead {
        path: path.to_owned(),
        lines: (first > 1 || last.is_some()).then_some([first, last.unwrap_or(u64::MAX)]),
        has_offset,
    })
}

/// The arguments that can name a file, each on a line of its own.
pub fn naming_arguments(input: &Value) -> String {
    let mut arguments = String::new();
    match input {
        // A patch names its files in headings, and its text may mention any other.
        Value::String(patch) if patch.starts_with("*** Begin Patch") => {}
        Value::String(script) => arguments = script.replace("\\n", "\n").replace("\\\"", "\""),
        Value::Object(object) => {
            for (_, value) in object
                .iter()
                .filter(|(key, _)| !PROSE_KEYS.contains(&key.as_str()))
            {
                arguments.push_str(&content::strings(value));
            }
        }
        other => arguments = content::strings(other),
    }
    arguments
}

/// The folder that a command is told to run in.
pub fn folder(input: &Value) -> Option<&str> {
    FOLDER_KEYS.iter().find_map(|key| input[key].as_str())
}

/// Whether a call returns a message or a list of names, and never a file in any form.
pub fn returns_message(tool: &str, naming_arguments: &str) -> bool {
    let is_own_script = naming_arguments.contains("tools.mcp__sidelight__")
        && naming_arguments.matches("tools.").count() == 1;
    QUIET_TOOLS.contains(&tool)
        || tool.ends_with(REPORT_TOOL)
        || tool.ends_with("hash_verify")
        || is_own_script
}
