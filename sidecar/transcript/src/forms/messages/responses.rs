//! The items of OpenAI's Responses API for its own tools: the shells, MCP, patches, searches and the like.

use serde_json::{Value, json};

use crate::{
    builder::SessionBuilder,
    content,
    content::text,
    item::{AgentId, Gap, Part},
};

fn id(item: &Value) -> &str {
    item["call_id"].as_str().unwrap_or(text(&item["id"]))
}

pub fn take_call(builder: &mut SessionBuilder, agent: AgentId, item: &Value) {
    let id = id(item);
    match text(&item["type"]) {
        "shell_call" => builder.call(agent, id, "shell", &item["action"]["commands"]),
        "local_shell_call" => {
            let action = &item["action"];
            let input =
                json!({"command": action["command"], "workdir": action["working_directory"]});
            builder.call(agent, id, "shell", &input);
        }
        "apply_patch_call" => {
            let operation = &item["operation"];
            let input = json!({"path": operation["path"], "patchText": operation["diff"]});
            builder.call(agent, id, "edit", &input);
        }
        // The API ran the next three itself, and the item holds the result too.
        "mcp_call" => {
            builder.call(
                agent,
                id,
                text(&item["name"]),
                &content::arguments(&item["arguments"]),
            );
            let parts = ["output", "error"]
                .iter()
                .flat_map(|key| content::parts(&item[key]));
            builder.result(agent, id, parts.collect());
        }
        "file_search_call" => {
            let found = content::blocks(&item["results"]);
            let names = Value::from_iter(found.iter().map(|file| file["filename"].clone()));
            let parts = found.iter().flat_map(|file| content::parts(&file["text"]));
            builder.call(agent, id, "file_search", &names);
            builder.result(agent, id, parts.collect());
            note_if_left_out(builder, agent, &item["results"]);
        }
        "code_interpreter_call" => {
            let outputs = content::blocks(&item["outputs"]).iter();
            let parts =
                outputs.flat_map(|output| content::parts(output.get("logs").unwrap_or(output)));
            builder.call(agent, id, "python", &item["code"]);
            builder.result(agent, id, parts.collect());
            note_if_left_out(builder, agent, &item["outputs"]);
        }
        _ => builder.unknown(agent, item),
    }
}

/// The API gives such results only to a request that asks for them.
fn note_if_left_out(builder: &mut SessionBuilder, agent: AgentId, results: &Value) {
    if results.is_null() {
        builder.note_gap(agent, Gap::UnknownRecord);
    }
}

pub fn take_output(builder: &mut SessionBuilder, agent: AgentId, item: &Value) {
    let output = &item["output"];
    let parts = match text(&item["type"]) {
        "shell_call_output" => {
            let streams = content::blocks(output)
                .iter()
                .flat_map(|ran| [&ran["stdout"], &ran["stderr"]]);
            let streams = Vec::from_iter(streams.map(text));
            let length: usize = streams.iter().map(|stream| stream.chars().count()).sum();
            let parts = streams.into_iter().flat_map(content::plain).collect();
            // Past this length the API cuts the output, and does not say where.
            match item["max_output_length"].as_u64() {
                Some(limit) if length as u64 > limit => content::uncertain(parts),
                _ => parts,
            }
        }
        "computer_call_output" => vec![Part::Media],
        _ => content::parts(output),
    };
    builder.result(agent, id(item), parts);
}
