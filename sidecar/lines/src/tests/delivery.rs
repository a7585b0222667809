//! A text is shown only once a reply of the model follows it.

use serde_json::{Value, json};

use super::chat::{Chat, MAIN};

fn reads() -> Chat {
    Chat::new("Review").runs("head -3 a.rs")
}

fn hosts_error() -> Value {
    json!({"type": "assistant", "isApiErrorMessage": true, "message": {"role": "assistant", "content": "API Error"}})
}

#[test]
fn a_result_is_shown_after_a_reply_and_undecided_without_one() {
    assert_eq!(
        reads().answers("Fine.").states("a.rs"),
        ["1-3", "4-100", ""]
    );
    assert_eq!(reads().states("a.rs")[0], "");
    assert!(reads().states("a.rs")[2].starts_with("1-"));
}

#[test]
fn a_result_after_which_the_host_stopped_is_not_shown_until_a_later_turn_sends_it() {
    let stopped = || reads().record(hosts_error());
    assert_eq!(stopped().states("a.rs"), ["", "1-100", ""]);
    assert_eq!(
        stopped()
            .says("user", json!("Go on"))
            .answers("Fine.")
            .states("a.rs")[0],
        "1-3"
    );
}

#[test]
fn a_result_that_is_swapped_for_a_preview_is_shown_only_if_it_was_sent_first() {
    let swap = || json!({"type": "content-replacement", "replacements": [{"toolUseId": "1", "replacement": "A preview"}]});
    assert_eq!(
        reads().record(swap()).answers("Fine.").states("a.rs")[0],
        ""
    );
    assert_eq!(
        reads().answers("Fine.").record(swap()).states("a.rs")[0],
        "1-3"
    );
}

#[test]
fn a_compaction_sends_the_last_result() {
    let summary = json!({"type": "user", "isCompactSummary": true, "message": {"role": "user", "content": "So far"}});
    assert_eq!(reads().record(summary).states("a.rs")[0], "1-3");
}

#[test]
fn the_answer_of_a_turn_is_its_last_text() {
    let chat = Chat::new("One")
        .answers("Let me look.")
        .runs("true")
        .answers("First.");
    let transcripts = chat
        .says("user", json!("Two"))
        .answers("Second.")
        .transcripts();
    let answers = transcripts
        .conversation(MAIN)
        .answers
        .iter()
        .map(|answer| &answer.text);
    assert_eq!(Vec::from_iter(answers), ["First.", "Second."]);
}

#[test]
fn a_result_that_the_user_rewound_past_was_never_sent() {
    let record = |uuid: &str, parent: &str, role: &str, content: serde_json::Value| json!({"type": role, "uuid": uuid, "parentUuid": parent, "message": {"role": role, "content": content}});
    let going_on_from = |parent: &str| {
        let chat = Chat::new("Look");
        let output = chat.session.quietly("cat a.rs");
        chat.record(json!({"type": "assistant", "uuid": "0", "message": {"role": "assistant", "content": "Yes?"}}))
            .record(record("1", "0", "assistant", json!([{"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "cat a.rs"}}])))
            .record(record("2", "1", "user", json!([{"type": "tool_result", "tool_use_id": "c", "content": output}])))
            .record(record("3", parent, "user", json!("Go on")))
            .answers("Done.")
    };
    assert_eq!(going_on_from("2").states("a.rs")[0], "1-100");
    assert_eq!(going_on_from("0").states("a.rs")[0], "");
}
