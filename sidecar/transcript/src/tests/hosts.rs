//! Copilot CLI, Pi, Qwen Code and Cline, and the hosts that only resemble a known one.

use super::*;

fn copilot(kind: &str, data: Value) -> Value {
    json!({"type": kind, "data": data, "parentId": null})
}

fn copilot_session(last: Value) -> Vec<Value> {
    let result = json!({"content": "text", "detailedContent": "more"});
    vec![
        copilot("session.start", json!({"sessionId": "s"})),
        copilot("user.message", json!({"content": "Go"})),
        copilot("assistant.message", json!({"reasoningText": "secret"})),
        copilot(
            "tool.execution_start",
            json!({"toolCallId": "1", "toolName": "bash", "arguments": {"command": "cat A"}}),
        ),
        copilot(
            "tool.execution_complete",
            json!({"toolCallId": "1", "success": true, "result": result}),
        ),
        last,
    ]
}

#[test]
fn copilot_gives_what_its_model_got_and_not_what_its_screen_showed() {
    let answer = copilot("assistant.message", json!({"content": "Fine"}));
    assert_plain_conversation("copilot", &copilot_session(answer));
}

#[test]
fn a_compaction_that_copilot_began_may_have_sent_the_last_result() {
    let began = copilot("session.compaction_start", json!({}));
    let words = read_records(&copilot_session(began)).1;
    assert!(words[0].ends_with("text PossibleReply"), "{words:?}");
}

fn pi_session(parent_of_answer: &str) -> [Value; 5] {
    let entry = |id: &str, parent: Option<&str>, mut message: Value| {
        message["timestamp"] = json!(1);
        json!({"type": "message", "id": id, "parentId": parent, "message": message})
    };
    let call =
        json!({"type": "toolCall", "id": "1", "name": "bash", "arguments": {"command": "cat A"}});
    let text = |words: &str| json!([{"type": "text", "text": words}]);
    [
        json!({"type": "session", "id": "s", "cwd": "/p"}),
        entry("a", None, json!({"role": "user", "content": text("Go")})),
        entry(
            "b",
            Some("a"),
            json!({"role": "assistant", "content": [{"type": "thinking", "thinking": "secret"}, call]}),
        ),
        entry(
            "c",
            Some("b"),
            json!({"role": "toolResult", "toolCallId": "1", "content": text("text"), "details": "more"}),
        ),
        entry(
            "d",
            Some(parent_of_answer),
            json!({"role": "assistant", "content": text("Fine")}),
        ),
    ]
}

#[test]
fn a_reply_of_pi_shows_a_result_only_on_its_own_branch() {
    assert_plain_conversation("pi", &pi_session("c"));
    let words = read_records(&pi_session("a")).1;
    assert!(words[0].contains("text PossibleDrop reply"), "{words:?}");
}

#[test]
fn qwen_code_is_not_taken_for_claude_code() {
    let record = |kind: &str, part: Value| json!({"uuid": "u", "sessionId": "s", "cwd": "/p", "type": kind, "message": {"role": "user", "parts": [part]}});
    let call = json!({"id": "1", "name": "run_shell_command", "args": {"command": "cat A"}});
    let records = [
        record("user", json!({"text": "Go"})),
        record("assistant", json!({"functionCall": call})),
        record(
            "tool_result",
            json!({"functionResponse": {"id": "1", "response": {"output": "text"}}}),
        ),
        record("assistant", json!({"text": "Fine"})),
    ];
    assert_plain_conversation("qwen", &records);
}

#[test]
fn cline_sends_only_the_ends_of_a_long_result() {
    let message =
        |role: &str, block: Value| json!({"id": "m", "ts": 1, "role": role, "content": [block]});
    let output = format!("start{0}middle{0}end", " ".repeat(5000));
    let (roster, words) = read_records(&[json!({"version": 1, "sessionId": "s", "messages": [
        message("user", json!({"type": "text", "text": "Go"})),
        message("assistant", json!({"type": "tool_use", "id": "1", "name": "run_commands", "input": {"commands": ["cat A"]}})),
        message("user", json!({"type": "tool_result", "tool_use_id": "1", "name": "run_commands",
            "content": [{"query": "cat A", "result": output, "success": true}]})),
        message("assistant", json!({"type": "text", "text": "Fine"}))]})]);
    assert_eq!(roster.sessions[0].form.code, "cline");
    let is_sent = ["start", "middle", "end"].map(|part| words[0].contains(part));
    assert_eq!(is_sent, [true, false, true]);
}

#[test]
fn a_look_alike_is_refused_with_its_likely_host() {
    let user = json!({"role": "user", "content": "Go"});
    for (record, cause) in [
        (
            json!({"role": "user", "message": {"content": [{"type": "text", "text": "Go"}]}}),
            "Cursor's, whose transcripts hold the agent's calls and none of their results",
        ),
        (
            json!({"type": "system", "subtype": "init", "session_id": "s", "qwen_code_version": "1"}),
            "Qwen Code",
        ),
        (
            json!({"type": "session_start", "id": "s", "title": "Go"}),
            "Droid",
        ),
        (
            json!({"type": "system", "subtype": "init", "session_id": "s", "other_version": "1"}),
            "does not know",
        ),
        (
            json!({"version": 1, "sessionId": "s", "messages": [user]}),
            "does not know",
        ),
    ] {
        let text = format!("{record}\n");
        let (mut roster, mut words) = (Roster::default(), Words::default());
        let read = read_stream(
            &mut roster,
            &mut words,
            text.as_bytes(),
            Path::new("-"),
            &(),
        );
        let error = format!("{:#}", read.unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn an_error_of_pi_with_an_empty_text_is_no_reply() {
    let mut records = pi_session("c");
    records[4]["message"]["stopReason"] = json!("error");
    records[4]["message"]["content"][0]["text"] = json!("");
    assert!(read_records(&records).1[0].ends_with("text stop"));
}
