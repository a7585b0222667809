//! Transcripts that resemble a known form, and would be misread as one.

use serde_json::Value;

pub const CURSOR: &str = "it seems to be Cursor's, whose transcripts hold the agent's calls and none of their results. \
    So it cannot tell which lines were shown";

pub const UNKNOWN_HOST: &str = "it seems to be the session of a host that Sidelight does not know. A host may store text \
    that it never sent, so its messages prove nothing. Save the requests that it sends, and name their folder. \
    If your own program saved them as it sent them, save the bare list";

/// Why a file that has this record before any of a known form is refused.
pub fn refusal(record: &Value) -> Option<&'static str> {
    let has = |key: &str| record.get(key).is_some();
    if has("role") && !has("content") && !has("type") && record["message"].get("content").is_some()
    {
        return Some(CURSOR);
    }
    if record["subtype"] == "init" && has("qwen_code_version") {
        return Some(
            "it is what Qwen Code prints, which has results as its screen shows them. Name the session's file in \
            ~/.qwen/projects, or leave the name out",
        );
    }
    if record["type"] == "session_start" && has("title") {
        return Some("it seems to be a session of Factory's Droid, which Sidelight does not read");
    }
    let is_version = |key: &String| key.ends_with("_version") && key != "claude_code_version";
    if record["subtype"] == "init"
        && !has("claude_code_version")
        && record.as_object()?.keys().any(is_version)
    {
        return Some(UNKNOWN_HOST);
    }
    None
}

/// Why a database that has this table, and none of opencode's, is refused.
#[cfg(feature = "opencode-database")]
pub const DATABASES: [(&str, &str); 3] = [
    (
        "cursorDiskKV",
        "it seems to be Cursor's database, which Sidelight does not read",
    ),
    (
        "checkpoints",
        "it seems to hold LangGraph's checkpoints. Save `dumps(graph.get_state(config).values[\"messages\"])`, and name that file",
    ),
    (
        "agent_messages",
        "it seems to be a session of the OpenAI Agents SDK. Save `json.dumps(await session.get_items())`, and name that file",
    ),
];
