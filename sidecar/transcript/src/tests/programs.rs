//! What programs save: their frameworks' messages, and their requests.

use super::*;

#[test]
fn each_framework_gives_the_same_items_for_the_same_conversation() {
    let arguments = json!({"command": "cat A"});
    let forms = [
        (
            "langchain",
            json!([
            {"type": "human", "data": {"content": "Go"}},
            {"type": "ai", "data": {"content": "", "tool_calls": [{"id": "1", "name": "shell", "args": arguments}]}},
            {"type": "tool", "data": {"content": "text", "artifact": "more", "tool_call_id": "1", "additional_kwargs": {}}},
            {"type": "ai", "data": {"content": "Fine"}}]),
        ),
        (
            "pydantic-ai",
            json!([
            {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Go"}]},
            {"kind": "response", "parts": [{"part_kind": "tool-call", "tool_call_id": "1", "tool_name": "shell", "args": arguments}]},
            {"kind": "request", "parts": [{"part_kind": "tool-return", "tool_call_id": "1", "content": "text", "metadata": "more"}]},
            {"kind": "response", "parts": [{"part_kind": "text", "content": "Fine"}]}]),
        ),
        (
            "google-genai",
            json!([
            {"role": "user", "parts": [{"text": "Go"}]},
            {"role": "model", "parts": [{"function_call": {"name": "shell", "args": arguments}}]},
            {"role": "user", "parts": [{"function_response": {"name": "shell", "response": {"result": "text"}}}]},
            {"role": "model", "parts": [{"text": "Fine"}]}]),
        ),
        (
            "messages",
            json!({"history": [
            {"role": "user", "content": "Go"},
            {"type": "mcp_call", "id": "1", "name": "shell", "arguments": arguments.to_string(), "output": "text"},
            {"role": "assistant", "content": "Fine"}]}),
        ),
    ];
    for (code, document) in forms {
        assert_plain_conversation(code, &[document]);
    }
}

#[test]
fn a_shells_output_past_its_limit_may_not_have_been_sent() {
    for (limit, result) in [(4, "result/Own:text"), (3, "result/Own:text?")] {
        let (_, words) = read_records(&[json!({"input": [
            {"role": "user", "content": "Go"},
            {"type": "shell_call", "call_id": "1", "action": {"commands": ["cat A"]}},
            {"type": "shell_call_output", "call_id": "1", "max_output_length": limit, "output": [{"stdout": "text"}]}]})]);
        let found = words[0].split([' ', '+']).any(|word| word == result);
        assert!(found, "{words:?}");
    }
}

#[test]
fn a_folder_of_requests_is_one_conversation_with_each_message_once() {
    let messages = [
        json!({"role": "user", "content": "Go"}),
        json!({"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "shell", "arguments": "cat A"}}]}),
        json!({"role": "tool", "tool_call_id": "1", "content": "text"}),
    ];
    let folder = tempfile::tempdir().unwrap();
    for count in [1, 3] {
        let body = json!({"model": "m", "messages": messages[..count]});
        std::fs::write(
            folder.path().join(format!("{count}.json")),
            body.to_string(),
        )
        .unwrap();
    }
    let mut words = Words::default();
    crate::read(
        &mut Roster::default(),
        &mut words,
        folder.path(),
        Path::new("/"),
        &(),
    )
    .unwrap();
    assert_eq!(
        Vec::from_iter(words.0.iter().map(|words| words.join(" "))),
        ["prompt:Go reply call:cat A result/Own:text reply"]
    );
}
