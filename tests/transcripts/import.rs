//! `import` of a transcript.

use super::*;
use crate::lab::NONE;

fn import(lab: &Lab, session: &Claude) -> String {
    session.save(lab, "../t.jsonl");
    lab.sh("sidelight import ../t.jsonl").trim().to_owned()
}

fn store_digest(lab: &Lab) -> String {
    lab.sh("find ../store/tasks -type f | sort | xargs sha256sum")
}

#[test]
fn a_session_becomes_retrospective_tasks_with_lines_and_no_kernel_access() {
    let lab = lab();
    Claude::new("Read B")
        .reads("B", 1, 100)
        .reports(json!([{"path": "B", "scope": "full", "origin": "handed"}]))
        .save(&lab, "../t/subagents/agent-critic.jsonl");
    let session = Claude::new("Review A")
        .reads("A", 1, 5)
        .dispatches("critic", "Read B")
        .says("user", json!("And sum up"));
    let id = import(&lab, &session);
    let main = lab.inspect(&id);
    let handoffs = main.json["handoffs"].as_array().unwrap();
    let kinds = Vec::from_iter(handoffs.iter().map(|one| [&one["kind"], &one["timing"]]));
    assert_eq!(
        kinds,
        [
            ["dispatch", "retrospective"],
            ["follow_up", "retrospective"]
        ]
    );
    let tools = &main.file("A")["observed"][1];
    assert_eq!(
        [&tools["shown"], &tools["not_shown"], &tools["lines"]],
        [&json!([[1, 5]]), &json!([[6, 100]]), &json!([[1, 5]])]
    );
    assert_eq!(main.access(["A"]), ["unknown"]);
    assert_eq!(main.file("A")["supplied"], json!([]));

    let child = format!("{id}.1");
    assert_eq!(main.json["children"], json!([child]));
    assert_eq!(lab.inspect(&child).verdict("B"), "consistent");
    assert_eq!(lab.inspect(&child).all_findings(), NONE);
    assert!(
        lab.sh(&format!("sidelight show {child}"))
            .contains("Read B")
    );
    lab.sh(&format!(
        "sidelight validate {id}; sidelight validate {child}; not grep -r 'of this file' ../store"
    ));
}

#[test]
fn no_error_rests_on_todays_version_of_a_file() {
    let lab = lab();
    let digest = sidelight_profile::Digest::of(text("A", 1, 50).as_bytes());
    let session = Claude::new("Review").reads("A", 1, 50).reports(json!([
        {"path": "A", "scope": "full", "digest": digest},
        {"path": "B", "scope": "full", "origin": "handed"},
        {"path": "gone", "scope": "full"}]));
    let id = import(&lab, &session);
    lab.sh(&format!("sidelight inspect {id} --check"));
    let seen = lab.inspect(&id);
    assert_eq!(
        ["A", "B", "gone"].map(|name| seen.verdict(name)),
        ["unchecked"; 3]
    );
}

#[test]
fn secrets_in_prompts_are_masked() {
    let lab = lab();
    let key = format!("sk-ant-api03-{}", "Qx7".repeat(20));
    let session = Claude::new(&format!("Use {key}")).dispatches("critic", &format!("Try {key}"));
    let id = import(&lab, &session);
    lab.sh(&format!(
        "sidelight show {id}.1 | grep Try; not grep -r Qx7Qx7 ../store"
    ));
}

#[test]
fn the_same_transcript_adds_nothing_and_a_longer_one_adds_what_is_new() {
    let lab = lab();
    let session = Claude::new("Review A").reads("A", 1, 5);
    let id = import(&lab, &session);
    let before = store_digest(&lab);
    assert_eq!(import(&lab, &session), id);
    assert_eq!(lab.sh("sidelight import - <../t.jsonl").trim(), id);
    assert_eq!(store_digest(&lab), before);

    let longer = session
        .clone()
        .says("user", json!("Go on"))
        .reads("A", 6, 9);
    assert_eq!(import(&lab, &longer), id);
    let after = store_digest(&lab);
    assert!(before.lines().all(|file| after.contains(file)));
    let seen = lab.inspect(&id);
    assert_eq!(seen.json["handoffs"].as_array().unwrap().len(), 2);
    assert_eq!(seen.lines("A"), &json!([[1, 9]]));
    assert_eq!(import(&lab, &session), id);
    assert_eq!(store_digest(&lab), after);
}

#[test]
fn lists_of_messages_that_start_alike_are_different_tasks() {
    let lab = lab();
    let import = |last: &[&str]| {
        let texts = ["Review"].iter().chain(last);
        let messages = texts.map(|text| json!({"role": "user", "content": text}));
        lab.write("../m.json", Value::from_iter(messages).to_string());
        lab.sh("sidelight import ../m.json")
    };
    let first = import(&["A"]);
    assert_ne!(import(&["B"]), first);
    assert_eq!(import(&["A", "more"]), first);
}

#[test]
fn each_turns_report_stands() {
    let lab = lab();
    let full = |name: &str| json!([{"path": name, "scope": "full"}]);
    let first = Claude::new("One").reports(full("A"));
    let second = first.says("user", json!("Two")).reads("A", 1, 100);
    let seen = lab.inspect(&import(&lab, &second.reports(full("A"))));
    let claims = seen.file("A")["reported"].as_array().unwrap();
    let verdicts = Vec::from_iter(claims.iter().map(|claim| &claim["verdict"]));
    assert_eq!(verdicts, ["unchecked", "consistent"]);
}
