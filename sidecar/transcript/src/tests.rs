//! Each form's items, as one line of words for each agent.

mod hosts;
mod programs;

use std::path::Path;

use serde_json::{Value, json};

use crate::{Item, ItemKind, Part, Roster, Sink, read_stream};

#[derive(Default)]
struct Words(Vec<Vec<String>>);

fn texts(parts: &[Part]) -> String {
    let text = |part: &Part| match part {
        Part::Text(text) => text.trim().to_owned(),
        Part::Aside(text) => format!("({})", text.trim()),
        Part::Uncertain(text) => format!("{}?", text.trim()),
        Part::Media => "media".to_owned(),
        Part::Unrecorded => "unrecorded".to_owned(),
    };
    Vec::from_iter(parts.iter().map(text)).join("+")
}

impl Sink for Words {
    fn take(&mut self, item: Item) {
        let word = match &item.kind {
            ItemKind::Prompt { text, .. } => format!("prompt:{}", text.unwrap_or("?")),
            ItemKind::Reply => "reply".to_owned(),
            ItemKind::Answer(text) => format!("answer:{text}"),
            ItemKind::Instructions { parts, .. } | ItemKind::Attachment { parts, .. }
                if parts.is_empty() =>
            {
                return;
            }
            ItemKind::Instructions { parts, .. } => format!("instructions:{}", texts(parts)),
            ItemKind::Attachment { parts, .. } => format!("attachment:{}", texts(parts)),
            ItemKind::Call { origin, .. } => format!("call:{}", origin.arguments.trim()),
            ItemKind::Result { parts, route, .. } => format!("result/{route:?}:{}", texts(parts)),
            ItemKind::Compaction { .. } => "compaction".to_owned(),
            ItemKind::Unknown { text, .. } => format!("unknown:{}", text.trim().replace('\n', "+")),
            ItemKind::Gap(gap) => format!("gap:{gap:?}"),
            ItemKind::Failure { .. } => "failure".to_owned(),
            ItemKind::Withdrawal { .. } => "withdrawal".to_owned(),
            ItemKind::Dispatch { subagent } => format!("dispatch:{}", subagent.0),
            ItemKind::Stop => "stop".to_owned(),
            other => format!("{other:?}"),
        };
        self.0
            .resize(self.0.len().max(item.agent.0 + 1), Vec::new());
        let words = &mut self.0[item.agent.0];
        // Some forms mark each part of a reply.
        if word != "reply" || words.last() != Some(&word) {
            words.push(word);
        }
    }
}

fn read_text(text: &str) -> (Roster, Vec<String>) {
    let mut roster = Roster::default();
    let mut words = Words::default();
    read_stream(
        &mut roster,
        &mut words,
        text.as_bytes(),
        Path::new("-"),
        &(),
    )
    .unwrap();
    (
        roster,
        words.0.iter().map(|words| words.join(" ")).collect(),
    )
}

fn read_records(records: &[Value]) -> (Roster, Vec<String>) {
    read_text(&String::from_iter(
        records.iter().map(|record| format!("{record}\n")),
    ))
}

fn claude(role: &str, content: Value) -> Value {
    json!({"type": role, "sessionId": "s", "cwd": "/p", "message": {"role": role, "content": content}})
}

fn claude_call(id: &str, tool: &str, input: Value) -> Value {
    claude(
        "assistant",
        json!([{"type": "thinking", "thinking": "secret"}, {"type": "tool_use", "id": id, "name": tool, "input": input}]),
    )
}

fn claude_result(id: &str, text: &str) -> Value {
    claude(
        "user",
        json!([{"type": "tool_result", "tool_use_id": id, "content": text}]),
    )
}

fn codex(payload: Value) -> Value {
    json!({"type": "response_item", "payload": payload})
}

/// What every form gives for one prompt, one call and an answer.
#[track_caller]
fn assert_plain_conversation(code: &str, records: &[Value]) {
    let (roster, words) = read_records(records);
    assert_eq!(roster.sessions[0].form.code, code);
    assert_eq!(
        words[0].trim_end_matches(" reply"),
        "prompt:Go reply call:cat A result/Own:text reply answer:Fine",
        "{code}"
    );
}

#[test]
fn every_form_gives_the_same_items_for_the_same_conversation() {
    let arguments = json!({"command": "cat A"});
    let part = |kind: &str, text: &str| json!([{"type": kind, "text": text}]);
    let gemini_call = json!({"id": "1", "name": "run_shell_command", "args": arguments, "resultDisplay": "more",
        "result": [{"functionResponse": {"id": "1", "response": {"output": "text"}}}]});
    let opencode_call = json!({"type": "tool", "tool": "bash", "callID": "1",
        "state": {"status": "completed", "input": arguments, "output": "text", "metadata": {"output": "more"}}});
    let opencode = |role: &str, parts: Value| json!({"info": {"role": role, "sessionID": "s"}, "parts": parts});
    let forms = [
        (
            "claude-code",
            vec![
                claude("user", json!("Go")),
                claude_call("1", "Bash", arguments.clone()),
                claude_result("1", "text"),
                claude("assistant", part("text", "Fine")),
            ],
        ),
        (
            "codex",
            vec![
                json!({"type": "session_meta", "payload": {"id": "s", "cwd": "/p"}}),
                codex(
                    json!({"type": "message", "role": "user", "content": part("input_text", "Go")}),
                ),
                codex(json!({"type": "reasoning", "summary": part("text", "secret")})),
                codex(
                    json!({"type": "function_call", "call_id": "1", "name": "shell", "arguments": arguments.to_string()}),
                ),
                json!({"type": "event_msg", "payload": {"type": "exec_command_end", "stdout": "more"}}),
                codex(
                    json!({"type": "function_call_output", "call_id": "1", "output": "Exit code: 0\nWall time: 0\nOutput:\ntext"}),
                ),
                codex(
                    json!({"type": "message", "role": "assistant", "content": part("output_text", "Fine")}),
                ),
            ],
        ),
        (
            "gemini",
            vec![json!({"sessionId": "s", "projectHash": "0", "messages": [
            {"id": "1", "type": "user", "content": "Go"},
            {"id": "2", "type": "gemini", "content": "", "thoughts": ["secret"], "toolCalls": [gemini_call]},
            {"id": "3", "type": "gemini", "content": "Fine"}]})],
        ),
        (
            "opencode",
            vec![json!({"info": {"id": "s"}, "messages": [
            opencode("user", part("text", "Go")),
            opencode("assistant", json!([{"type": "reasoning", "text": "secret"}, opencode_call])),
            opencode("assistant", part("text", "Fine"))]})],
        ),
        (
            "atif",
            vec![
                json!({"schema_version": "ATIF-v1.6", "session_id": "s", "agent": {"name": "a"}, "steps": [
            {"step_id": 1, "source": "user", "message": "Go"},
            {"step_id": 2, "source": "agent", "message": "", "reasoning_content": "secret",
             "tool_calls": [{"tool_call_id": "1", "function_name": "shell", "arguments": arguments}],
             "observation": {"results": [{"source_call_id": "1", "content": "text"}]}},
            {"step_id": 3, "source": "agent", "message": "Fine"}]}),
            ],
        ),
        (
            "messages",
            vec![json!([
            {"role": "user", "content": "Go"},
            {"role": "assistant", "reasoning_content": "secret", "tool_calls": [{"id": "1", "function": {"name": "shell", "arguments": arguments.to_string()}}]},
            {"role": "tool", "tool_call_id": "1", "content": "text"},
            {"role": "assistant", "content": "Fine"}])],
        ),
    ];
    for (code, records) in forms {
        assert_plain_conversation(code, &records);
    }
}

#[test]
fn a_message_that_the_host_writes_in_the_models_name_is_no_reply() {
    let mut error = claude("assistant", json!("API Error"));
    error["message"]["model"] = json!("<synthetic>");
    let (_, words) = read_records(&[claude("user", json!("Go")), error]);
    assert_eq!(words, ["prompt:Go stop"]);
}

#[test]
fn a_subagents_report_is_relayed() {
    let dispatch = claude_call("1", "Task", json!({"description": "kid", "prompt": "Look"}));
    let (roster, words) = read_records(&[dispatch, claude_result("1", "Seen")]);
    assert_eq!(words, ["reply call: dispatch:1 result/Relayed:Seen"]);
    assert_eq!(roster.agents[1].presence, crate::Presence::Missing);
}

#[test]
fn a_result_for_the_models_program_has_no_text() {
    let call = json!({"type": "tool_use", "id": "1", "name": "read", "input": {"path": "A"}, "caller": {"type": "code_execution"}});
    let result = json!({"type": "tool_result", "tool_use_id": "1", "content": "text"});
    let (_, words) = read_records(&[
        json!([{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]),
    ]);
    assert!(
        words[0].starts_with("reply call:A result/Own: reply"),
        "{words:?}"
    );
}

#[test]
fn what_a_transcript_lacks_is_a_gap() {
    let prompt = claude("user", json!("Go"));
    let mut trimmed = prompt.clone();
    trimmed["uuid"] = json!("2");
    trimmed["parentUuid"] = json!("1");
    assert_eq!(read_records(&[trimmed]).1, ["gap:MissingHistory prompt:Go"]);
    assert_eq!(
        read_text(&format!("{prompt}\n{{\"type\": \"us")).1,
        ["prompt:Go gap:Damaged"]
    );
}

#[test]
fn a_record_after_nul_padding_is_read() {
    let [first, second] = ["One", "Two"].map(|text| claude("user", json!(text)));
    let (_, words) = read_text(&format!("{first}\n\0\0\0\0{second}\n"));
    assert!(
        words[0].starts_with("prompt:One") && words[0].ends_with("prompt:Two"),
        "{words:?}"
    );
}
