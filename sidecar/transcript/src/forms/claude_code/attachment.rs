//! What Claude Code puts before the model with no tool: instructions, `@file`, a selection in the editor.

use std::path::Path;

use serde_json::Value;

use crate::{
    builder::SessionBuilder,
    content, files,
    item::{AgentId, ItemKind, Part},
    tools::REPORT_TOOL,
};

/// Newer versions give the text as it was sent, in `rendered`.
pub fn take(builder: &mut SessionBuilder, agent: AgentId, attachment: &Value, rendered: &Value) {
    let kind = content::text(&attachment["type"]);
    let mut paths = paths(attachment);
    // A version that writes these down writes down all that it attaches.
    if matches!(kind, "prompt_snapshot" | "instructions") {
        builder.agent(agent).has_instructions = true;
    }
    if kind == "prompt_snapshot" {
        paths = agent_definitions(builder);
        let tools = content::blocks(&attachment["tools"]).iter();
        let mut names = tools.map(|tool| content::text(&tool["name"]));
        let can_report = names.any(|name| name.ends_with(REPORT_TOOL) || name == "ToolSearch");
        builder.agent(agent).lacks_report_tool = attachment["tools"].is_array() && !can_report;
    }
    if kind == "max_turns_reached" {
        builder.add(agent, ItemKind::Stop);
    }
    note_loaded(builder, agent, kind, attachment);
    if kind == "queued_command" && attachment["commandMode"] == "prompt" {
        for block in content::blocks(&attachment["prompt"]) {
            match content::text_of(block) {
                Some(text) => builder.prompt(agent, Some(text)),
                None => builder.attachment(agent, "", content::parts(block)),
            }
        }
        return;
    }
    let file = &attachment["content"];
    let is_media =
        kind == "file" && matches!(file["type"].as_str(), Some("image" | "pdf" | "notebook"));
    if is_media {
        builder.attachment(agent, &paths, vec![Part::Media]);
    }
    let sent = match kind {
        _ if rendered.is_array() => Vec::from_iter(
            content::blocks(rendered)
                .iter()
                .map(|message| &message["content"]),
        ),
        "file" if is_media => Vec::new(),
        "file" if file["file"]["content"].is_string() => vec![&file["file"]["content"]],
        "instructions" => Vec::from_iter(
            content::blocks(&attachment["files"])
                .iter()
                .map(|file| &file["content"]),
        ),
        "nested_memory" if file["content"].is_string() => vec![&file["content"]],
        "edited_text_file" => vec![&attachment["snippet"]],
        "prompt_snapshot" => vec![&attachment["systemPrompt"]],
        "hook_additional_context" | "selected_lines_in_ide" => vec![file],
        _ => return builder.unknown(agent, attachment),
    };
    for sent in sent {
        match kind {
            "instructions" | "nested_memory" | "prompt_snapshot" => {
                builder.instructions(agent, &paths, content::parts(sent))
            }
            _ => builder.attachment(agent, &paths, content::parts(sent)),
        }
    }
}

fn note_loaded(builder: &mut SessionBuilder, agent: AgentId, kind: &str, attachment: &Value) {
    let files = match kind {
        "instructions" => content::blocks(&attachment["files"]),
        "nested_memory" => content::blocks(&attachment["content"]),
        _ => return,
    };
    for file in files {
        if let Some(path) = file["path"].as_str() {
            let lines = file["content"].as_str().map(|text| text.lines().count());
            builder.agent(agent).loaded.push((path.into(), lines));
        }
    }
}

/// The files that an agent's system prompt may be from, in the project and beside the host's `projects` folder.
fn agent_definitions(builder: &mut SessionBuilder) -> String {
    let session = builder.session();
    let projects = session
        .source
        .ancestors()
        .find(|folder| folder.ends_with("projects"));
    let folders = [
        Some(Path::new(&session.folder).join(".claude/agents")),
        projects.map(|projects| projects.with_file_name("agents")),
    ];
    let files = folders
        .iter()
        .flatten()
        .flat_map(|folder| files::files_under(folder, 2));
    Vec::from_iter(files.map(|path| path.display().to_string())).join("\n")
}

/// The files that an attachment is from, one on each line.
fn paths(attachment: &Value) -> String {
    let listed = content::blocks(&attachment["files"])
        .iter()
        .map(|file| &file["path"]);
    let all = [&attachment["filename"], &attachment["path"]]
        .into_iter()
        .chain(listed);
    Vec::from_iter(all.filter_map(Value::as_str)).join("\n")
}
