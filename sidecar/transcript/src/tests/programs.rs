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

fn read_folder(files: &[Value]) -> String {
    let folder = tempfile::tempdir().unwrap();
    for (number, saved) in files.iter().enumerate() {
        std::fs::write(
            folder.path().join(format!("{number}.json")),
            saved.to_string(),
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
    words.0.concat().join(" ")
}

#[test]
fn a_folder_of_requests_is_one_conversation_with_each_message_once() {
    let messages = exchange();
    let requests = [1, 3]
        .map(|count| json!({"model": "m", "messages": messages.as_array().unwrap()[..count]}));
    assert_eq!(
        read_folder(&requests),
        "prompt:Go reply call:cat A result/Own:text reply"
    );
}

fn exchange() -> Value {
    json!([
        {"role": "user", "content": "Go"},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "shell", "arguments": "cat A"}}]},
        {"role": "tool", "tool_call_id": "1", "content": "text"},
        {"role": "assistant", "content": "Fine"}])
}

#[test]
fn other_keys_of_a_programs_own_change_nothing() {
    let (messages, log) = (
        exchange(),
        json!([{"role": "user", "content": "never sent"}]),
    );
    for beside in [
        format!(r#""history": {log}"#),
        r#""input": ["A", 1]"#.to_owned(),
        r#""session_id": "s", "version": 1"#.to_owned(),
    ] {
        let before = format!(r#"{{{beside}, "messages": {messages}}}"#);
        let after = format!(r#"{{"messages": {messages}, {beside}}}"#);
        for document in [before, after] {
            let words = read_text(&document).1;
            assert_eq!(words, read_text(&messages.to_string()).1, "{document}");
        }
    }
    for (key, value) in [("ts", json!(1)), ("parent_tool_use_id", json!(null))] {
        let mut messages = exchange();
        messages[0]["id"] = json!("m");
        messages[0][key] = value;
        assert_plain_conversation("messages", &[messages]);
    }
}

#[test]
fn a_request_that_failed_or_was_for_embeddings_shows_nothing() {
    let request = json!({"model": "m", "messages": [{"role": "user", "content": "text"}]});
    let error = json!({"error": {"message": "too long"}});
    for files in [
        vec![json!({"request": request, "response": error})],
        vec![json!({"request": request, "response": null})],
        vec![request, error],
        vec![
            json!({"model": "m", "input": "text"}),
            json!({"model": "m", "messages": []}),
        ],
    ] {
        let words = read_folder(&files);
        assert!(
            words.contains("unknown:") && !words.contains("prompt:"),
            "{words}"
        );
    }
}

#[test]
fn a_history_that_was_stopped_does_not_end_in_a_reply() {
    let read = json!({"type": "tool-read", "toolCallId": "1", "input": {}, "output": "text"});
    let step = json!({"type": "step-start"});
    for history in [
        json!([{"type": "human", "content": "Go"}, {"type": "tool", "id": "m", "tool_call_id": "1", "content": "text"}]),
        json!([{"role": "assistant", "id": "m", "parts": [step, read, step, {"type": "data-status"}]}]),
    ] {
        let words = read_records(&[history]).1;
        assert!(words[0].ends_with("result/Own:text"), "{words:?}");
    }
}

#[test]
fn a_span_that_failed_or_lacks_text_is_not_taken_as_sent_and_whole() {
    let span = |more: Value, body: &str| {
        let mut span = more;
        span["trace_id"] = json!("t");
        span["attributes"] = json!({"openinference.span.kind": "LLM", "input.value": body,
            "llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Go"});
        read_records(&[span]).1.join(" ")
    };
    let hidden = r#"{"messages": [{"role": "user", "content": "__REDACTED__"}]}"#;
    assert_eq!(
        span(json!({"droppedAttributesCount": 0}), hidden),
        "prompt:Go reply"
    );
    assert!(span(json!({"dropped_attributes_count": 5}), "").ends_with("gap:MissingHistory"));
    assert!(span(json!({"status_code": "ERROR"}), "").starts_with("unknown:"));
}

#[test]
fn a_result_that_no_saved_request_holds_is_a_gap() {
    let mut messages = exchange();
    messages.as_array_mut().unwrap().remove(2);
    let words = read_folder(&[json!({"model": "m", "messages": messages})]);
    assert!(words.ends_with("gap:MissingHistory"), "{words}");
}
