//! The forms that no pinned host writes: older versions, lists of messages, ATIF and damaged files.

use super::*;

/// A rollout in which lines 1 to 5 of a file came, and its event holds more.
pub fn codex(id: &str, folder: &str, name: &str) -> Vec<Value> {
    let item = |payload: Value| json!({"type": "response_item", "payload": payload});
    let command = json!({"cmd": format!("cat {name}")}).to_string();
    let output = format!(
        "Exit code: 0\nWall time: 0 seconds\nOutput:\n{}",
        text(name, 1, 5)
    );
    vec![
        json!({"type": "session_meta", "payload": {"id": id, "cwd": folder}}),
        item(json!({"type": "reasoning", "summary": [{"text": text("D", 1, 100)}]})),
        item(
            json!({"type": "function_call", "call_id": "1", "name": "exec_command", "arguments": command}),
        ),
        json!({"type": "event_msg", "payload": {"type": "exec_command_end", "stdout": text(name, 1, 100)}}),
        item(json!({"type": "function_call_output", "call_id": "1", "output": output})),
        item(json!({"type": "message", "role": "assistant", "content": "Done."})),
    ]
}

fn openai_messages() -> Value {
    let function = json!({"name": "read", "arguments": r#"{"path": "A"}"#});
    json!([
        {"role": "system", "content": "Be exact."},
        {"role": "user", "content": "Review A"},
        {"role": "assistant", "reasoning_content": text("D", 1, 100), "tool_calls": [{"id": "1", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": text("A", 1, 5)}])
}

fn anthropic_messages() -> Value {
    let thinking = json!({"type": "thinking", "thinking": text("D", 1, 100)});
    let call = json!({"type": "tool_use", "id": "1", "name": "read", "input": {"path": "A"}});
    let content = json!([{"type": "text", "text": text("A", 1, 5)}]);
    json!([
        {"role": "user", "content": "Review A"},
        {"role": "assistant", "content": [thinking, call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": content}]}])
}

fn atif(id: &str, name: &str) -> Value {
    let call = json!({"tool_call_id": "1", "function_name": "read", "arguments": {"path": name}});
    let results = json!([{"source_call_id": "1", "content": text(name, 1, 5)}]);
    json!({"schema_version": "ATIF-v1.6", "session_id": id, "agent": {"name": id}, "steps": [
        {"step_id": 1, "source": "user", "message": "Review"},
        {"step_id": 2, "source": "agent", "message": "", "reasoning_content": text("D", 1, 100),
         "tool_calls": [call], "observation": {"results": results}},
        {"step_id": 3, "source": "agent", "message": "Done."}]})
}

fn gemini_document() -> Value {
    let result =
        json!([{"functionResponse": {"id": "1", "response": {"output": text("A", 1, 5)}}}]);
    let call = json!({"id": "1", "name": "read_file", "args": {"file_path": "A"}, "result": result,
        "resultDisplay": text("A", 1, 100)});
    json!({"sessionId": "s", "projectHash": "0", "messages": [
        {"id": "1", "type": "user", "content": "Review A"},
        {"id": "2", "type": "gemini", "content": "", "thoughts": [{"description": text("D", 1, 100)}], "toolCalls": [call]},
        {"id": "3", "type": "gemini", "content": "Done."}]})
}

fn opencode_export() -> Value {
    let state = json!({"status": "completed", "input": {"filePath": format!("{FOLDER}/A")},
        "output": text("A", 1, 5), "metadata": {"preview": text("A", 1, 100)}});
    let parts = json!([{"type": "reasoning", "text": text("D", 1, 100)},
        {"type": "tool", "tool": "read", "callID": "1", "state": state}]);
    let info = json!({"role": "assistant", "sessionID": "s", "path": {"cwd": FOLDER}});
    let answer = json!({"info": info, "parts": [{"type": "text", "text": "Done."}]});
    json!({"info": {"id": "s"}, "messages": [{"info": info, "parts": parts}, answer]})
}

fn oldest_codex() -> String {
    let arguments = json!({"command": ["bash", "-lc", "cat A"]}).to_string();
    let output = json!({"output": text("A", 1, 5), "metadata": {"exit_code": 0}}).to_string();
    jsonl(&[
        json!({"id": "s", "timestamp": "2025-08-01T00:00:00Z", "instructions": null}),
        json!({"record_type": "state"}),
        json!({"type": "function_call", "call_id": "1", "name": "shell", "arguments": arguments}),
        json!({"type": "function_call_output", "call_id": "1", "output": output}),
        json!({"type": "message", "role": "assistant", "content": "Done."}),
    ])
}

#[test]
fn every_form_gives_what_the_model_got_and_nothing_of_its_reasoning() {
    let lab = lab();
    let thinking = json!([{"type": "thinking", "thinking": text("D", 1, 100)}]);
    let mut claude = Claude::new("Review")
        .says("assistant", thinking)
        .reads("A", 1, 5)
        .answers("Done.");
    claude.records[3]["toolUseResult"] = json!({"file": {"content": text("A", 1, 100)}});
    for transcript in [
        jsonl(&claude.records),
        jsonl(&codex("s", FOLDER, "A")),
        oldest_codex(),
        format!("{:#}", gemini_document()),
        format!("Exporting session: s\n{:#}", opencode_export()),
        openai_messages().to_string(),
        jsonl(openai_messages().as_array().unwrap()),
        json!({"model": "m", "messages": openai_messages()}).to_string(),
        format!("{:#}", anthropic_messages()),
        json!({"system": "Be exact.", "messages": anthropic_messages()}).to_string(),
        format!("{:#}", atif("s", "A")),
    ] {
        lab.write("../transcript", &transcript);
        let covered = Covered::of(&lab, "../transcript --path .");
        assert_eq!(covered.shown(), ["A [[1,5]]"], "{transcript}");
        assert_eq!(covered.total(), [5, 395, 0], "{transcript}");
    }
}

#[test]
fn a_torn_last_line_is_a_session_still_going_and_a_torn_middle_could_hide_anything() {
    let lab = lab();
    let session = Claude::new("Review").reads("A", 1, 5).reads("B", 1, 5);
    session.save(&lab, "../t.jsonl");
    lab.sh(
        "head -n -1 ../t.jsonl | head -c -30 >../going; sed '3s/.\\{30\\}$//' ../t.jsonl >../torn",
    );
    assert_eq!(Covered::of(&lab, "../going --path .").total(), [5, 395, 0]);
    lab.sh("touch -d '1 hour ago' ../going");
    assert_eq!(Covered::of(&lab, "../going --path .").total(), [5, 0, 395]);
    let torn = Covered::of(&lab, "../torn --path .");
    assert_eq!(torn.total(), [5, 0, 395]);
    assert_eq!(torn.file("A")["reasons"], json!(["damaged"]));
}

#[test]
fn an_unknown_record_leaves_undecided_only_what_it_holds() {
    let lab = lab();
    let record = json!({"type": "from-a-later-version", "body": {"text": text("B", 1, 100)}});
    let session = Claude::new("Review").reads("A", 1, 5).record(record);
    session.save(&lab, "../t.jsonl");
    let covered = Covered::of(&lab, "../t.jsonl --path .");
    assert_eq!(covered.total(), [5, 295, 100]);
    assert_eq!(covered.file("B")["reasons"], json!(["unknown_record"]));
}

#[test]
fn a_missing_subagent_leaves_the_rest_undecided_and_the_table_says_how_to_leave_it_out() {
    let lab = lab();
    let session = Claude::new("Review").reads("A", 1, 5);
    session
        .dispatches("lost", "Read B")
        .save(&lab, "../t.jsonl");
    let covered = Covered::of(&lab, "../t.jsonl");
    assert_eq!(covered.total(), [5, 0, 95]);
    assert_eq!(covered.file("A")["reasons"], json!(["missing_subagent"]));
    assert!(
        lab.sh("sidelight coverage ../t.jsonl")
            .contains("--agent main")
    );
    assert_eq!(
        Covered::of(&lab, "../t.jsonl --agent main").total(),
        [5, 95, 0]
    );
}

#[test]
fn older_claude_code_keeps_a_subagent_as_progress_as_a_sidechain_or_beside_the_session() {
    let lab = lab();
    let main = Claude::new("Review")
        .dispatches("critic", "Read B")
        .answers("Done.");
    let critic = Claude::in_folder(FOLDER, "critic", "Read B")
        .reads("B", 1, 5)
        .answers("Done.");
    let call = &main.records[1]["message"]["content"][0]["id"];
    let progress = |record: &Value| {
        let data = json!({"type": "agent_progress", "agentId": "critic", "message": record});
        json!({"type": "progress", "parentToolUseID": call, "data": data})
    };
    let sidechain = |(place, record): (usize, &Value)| {
        let mut record = record.clone();
        record["isSidechain"] = json!(true);
        record["uuid"] = json!(place.to_string());
        record["parentUuid"] = json!(place.checked_sub(1).map(|above| above.to_string()));
        record
    };
    for (folder, inner) in [
        (
            "progress",
            Vec::from_iter(critic.records[..3].iter().map(progress)),
        ),
        (
            "sidechain",
            critic.records.iter().enumerate().map(sidechain).collect(),
        ),
        ("beside", Vec::new()),
    ] {
        if inner.is_empty() {
            critic.save(&lab, "../beside/agent-critic.jsonl");
        }
        let records = [&main.records[..2], &inner, &main.records[2..]].concat();
        lab.write(&format!("../{folder}/t.jsonl"), jsonl(&records));
        let covered = Covered::of(&lab, &format!("../{folder}/t.jsonl"));
        assert_eq!(covered.total(), [5, 95, 0], "{folder}");
        assert_eq!(covered.file("B")["shown_to"], json!(["critic"]), "{folder}");
    }
}

#[test]
fn an_encrypted_dispatch_leaves_undecided_only_what_the_parent_was_shown() {
    let lab = lab();
    let item = |payload: Value| json!({"type": "response_item", "payload": payload});
    let token = format!("gAAAAAB{}", "x".repeat(90));
    let spawn = json!({"task_name": "critic", "message": token}).to_string();
    let mut parent = codex("top", FOLDER, "A");
    parent.extend([
        item(json!({"type": "function_call", "call_id": "2", "name": "spawn_agent", "arguments": spawn})),
        item(json!({"type": "function_call_output", "call_id": "2", "output": r#"{"task_name": "/root/critic"}"#})),
    ]);
    let mut child = codex("kid", FOLDER, "B");
    child[0]["payload"]["parent_thread_id"] = json!("top");
    child[0]["payload"]["agent_path"] = json!("/root/critic");
    let content = json!([{"type": "encrypted_content", "encrypted_content": token}]);
    child.insert(1, item(json!({"type": "agent_message", "author": "/root", "recipient": "/root/critic", "content": content})));
    lab.write("../rollouts/top.jsonl", jsonl(&parent));
    lab.write("../rollouts/kid.jsonl", jsonl(&child));
    let covered = Covered::of(&lab, "../rollouts/top.jsonl --agent critic --path .");
    assert_eq!(covered.shown(), ["B [[1,5]]"]);
    assert_eq!(covered.total(), [5, 390, 5]);
    assert_eq!(covered.file("A")["undecided"], json!([[1, 5]]));
}

#[test]
fn atif_follows_its_references_to_subagents() {
    let lab = lab();
    let mut main = atif("main", "A");
    main["steps"][1]["observation"]["results"][0]["subagent_trajectory_ref"] =
        json!([{"session_id": "critic", "trajectory_path": "critic.json"}]);
    lab.write("../main.json", main.to_string());
    assert_eq!(Covered::of(&lab, "../main.json").total(), [5, 0, 95]);
    lab.write("../critic.json", atif("critic", "B").to_string());
    let covered = Covered::of(&lab, "../main.json");
    assert_eq!(covered.total(), [10, 190, 0]);
    assert_eq!(covered.file("B")["shown_to"], json!(["critic"]));
}

#[test]
fn instructions_that_a_transcript_lacks_are_undecided() {
    let lab = lab();
    lab.write("AGENTS.md", text("rules", 1, 10));
    lab.write("opencode.json", r#"{"instructions": ["C"]}"#);
    lab.write("../export.json", opencode_export().to_string());
    let covered = Covered::of(&lab, "../export.json --path .");
    for name in ["AGENTS.md", "C"] {
        assert_eq!(covered.file(name)["reasons"], json!(["instructions"]));
    }
    assert_eq!(covered.file("B")["not_shown"], json!([[1, 100]]));
}

#[test]
fn the_results_of_tools_that_the_api_ran_count_and_parts_of_an_unknown_shape_leave_doubt() {
    let lab = lab();
    let call = json!({"type": "mcp_tool_use", "id": "1", "name": "read", "input": {"path": "A"}});
    let resource = json!({"type": "resource", "resource": {"text": text("A", 1, 5)}});
    let result = json!({"type": "mcp_tool_result", "tool_use_id": "1", "content": [resource]});
    let printed = json!({"type": "bash_code_execution_result", "stdout": text("A", 11, 15)});
    let ran = json!({"type": "bash_code_execution_tool_result", "content": printed});
    let messages = json!([
        {"role": "user", "content": "Review A"},
        {"role": "assistant", "content": [call, result, ran]},
        {"role": "user", "parts": [{"text": text("A", 21, 25)}]}]);
    lab.write("t.json", messages.to_string());
    let covered = Covered::of(&lab, "t.json");
    assert_eq!(covered.shown(), ["A [[1,5],[11,15]]"]);
    assert_eq!(covered.file("A")["undecided"], json!([[21, 25]]));
}
