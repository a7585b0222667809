//! `--must-read` on real hosts: the agent is sent back, and the return says what is left.

use serde_json::{Value, json};

use super::{Host::*, Stage, as_both_users, on};
use crate::lab::NONE;

const SENT_BACK: &str = "have not been shown to you";

fn handoff_kinds(s: &Stage) -> Vec<String> {
    let seen = s.lab.inspect("t");
    let kind = |handoff: &Value| handoff["kind"].as_str().unwrap().to_owned();
    seen.json["handoffs"]
        .as_array()
        .unwrap()
        .iter()
        .map(kind)
        .collect()
}

/// Claude Code repeats each message within a request.
fn times_sent_back(s: &Stage) -> usize {
    let mut counts = Vec::from_iter(
        s.requests("main")
            .iter()
            .map(|request| request.matches(SENT_BACK).count()),
    );
    counts.dedup();
    counts.len() - 1
}

#[test]
fn an_agent_that_stops_early_is_told_the_ranges_and_goes_on() {
    as_both_users(&[Claude, Codex, Gemini, Copilot, Pi, Qwen], |s| {
        let script = json!({"main": [[s.read("A", 1, 100)], "LGTM", [s.read("A", 101, 400)], "Now I have seen it."]});
        let done = s.run("--must-read A", "Review it", script);
        assert!(done.out.contains("Now I have seen it."), "{done:?}");
        assert!(
            done.err.contains("400 of 400 demanded lines shown (100%)"),
            "{done:?}"
        );
        assert!(s.last_request("main").contains("- A: lines 101-400"));
        assert_eq!(times_sent_back(&s), 1);
        assert_eq!(handoff_kinds(&s), ["dispatch", "follow_up"]);
        assert!(
            s.lab
                .sh("sidelight show t 2")
                .contains("- A: lines 101-400")
        );
        assert_eq!(s.lab.inspect("t").errors(), NONE);
        s.lab
            .sh("sidelight inspect t --check; sidelight validate t");
    });
}

#[test]
fn an_agent_that_makes_no_progress_is_let_go_and_the_check_fails() {
    on(&[Claude, Codex, Gemini], |s| {
        s.lab.sh("sed -i '11,20s/$/ was changed on the branch/' B");
        let script = json!({"main": ["LGTM", [s.read("B", 11, 14)], "LGTM", [s.read("A", 1, 9)], "LGTM", "Never asked for."]});
        let done = s.run("--must-read-diff HEAD", "Review it", script);
        assert!(!done.out.contains("Never asked for."), "{done:?}");
        assert_eq!(times_sent_back(&s), 2);
        let seen = s.lab.inspect("t");
        assert_eq!(seen.errors(), ["must_read_unmet B"]);
        assert_eq!(
            seen.message("must_read_unmet"),
            "no agent was shown 16 of the 20 lines demanded: 15-20; removed 11-20"
        );
        s.lab
            .try_sh("sidelight inspect t --check")
            .exits(1, "1 error finding");
    });
}

#[test]
fn send_back_sets_the_limit() {
    on(&[Claude], |s| {
        let script = json!({"main": ["LGTM", [s.read("A", 1, 9)], "LGTM", [s.read("A", 10, 400)], "Never asked for."]});
        s.run("--must-read A --send-back 1", "Review it", script.clone());
        assert_eq!(times_sent_back(&s), 1);
        assert_eq!(s.lab.inspect("t").errors(), ["must_read_unmet A"]);

        s.play(
            "sidelight run --id u --must-read A --send-back 0 --",
            "Review it",
            script,
        );
        assert_eq!(times_sent_back(&s), 0);
        assert_eq!(s.lab.inspect("u").errors(), ["must_read_unmet A"]);
    });
}

#[test]
fn a_subagents_lines_count_and_its_parent_is_told_how_many_it_saw() {
    on(&[Claude, Codex, Opencode, Copilot, Qwen], |s| {
        let script = json!({
            "main": [[s.spawn("kid", "Review `A`.")], s.after_subagent(), [s.shell("true")], [s.read("A", 151, 400)], "The answer."],
            "kid": [[s.read("A", 1, 150)], s.answer("I read all of it.")]});
        let done = s.run("--must-read A", "Have it reviewed", script);
        let request = s.last_request("main");
        assert_eq!(
            request
                .matches("was shown 150 of the 400 lines of its files")
                .count(),
            1
        );
        assert!(request.contains("- A: lines 151-400"));
        assert_eq!(times_sent_back(&s), 0);
        assert!(
            done.err.contains("400 of 400 demanded lines shown"),
            "{done:?}"
        );
        assert_eq!(s.lab.inspect("t").errors(), NONE);
    });
}

#[test]
fn without_the_flags_no_agent_is_told_anything() {
    on(&[Claude], |s| {
        let script = json!({
            "main": [[s.spawn("kid", "Review `A`.")], s.after_subagent(), "The answer."],
            "kid": [[s.read("A", 1, 150)], s.answer("I read all of it.")]});
        s.run("--input A", "Have it reviewed", script);
        assert!(!s.last_request("main").contains("Sidelight:"));
    });
}

#[test]
fn undecided_lines_give_a_warning_and_send_nobody_back() {
    on(&[Claude], |s| {
        let script = json!({"main": [[s.shell("base64 A")], "LGTM"]});
        s.run("--must-read A", "Review it", script);
        assert_eq!(times_sent_back(&s), 0);
        assert_eq!(
            s.lab.inspect("t").finding("must_read_undecided")["level"],
            "warning"
        );
        s.lab
            .try_sh("sidelight inspect t --check")
            .exits(3, "must-read is not met");
    });
}

#[test]
fn with_no_sending_back_the_return_is_checked_and_a_resume_can_meet_the_demand() {
    on(&[Gemini, Opencode], |s| {
        s.run(
            "--must-read A --send-back 0",
            "Review it",
            json!({"main": [[s.read("A", 1, 100)], "LGTM"]}),
        );
        assert_eq!(
            s.lab.inspect("t").message("must_read_unmet"),
            "no agent was shown 300 of the 400 lines demanded: 101-400"
        );
        s.play(
            "sidelight run --resume t --",
            "Read the rest",
            json!({"main": [[s.read("A", 101, 400)], "LGTM"]}),
        );
        s.lab.sh("sidelight inspect t --check");
        assert!(
            s.lab
                .sh("sidelight inspect t")
                .contains("400 of 400 demanded lines shown")
        );
    });
}

#[test]
fn gemini_is_not_sent_back_for_lines_that_its_subagent_had() {
    on(&[Gemini], |s| {
        let script = json!({"main": [[s.spawn("kid", "Review `A`.")], "The answer."], "kid": [[s.read("A", 1, 400)], s.answer("Fine.")]});
        s.run("--must-read A", "Have it reviewed", script);
        assert_eq!(times_sent_back(&s), 0);
        s.lab.sh("sidelight inspect t --check --require must-read");
    });
}
