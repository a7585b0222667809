//! One whole session on each host that has hooks of its own kind, with the defaults. These alone run on the real hosts in a quick run of the tests.

use super::*;
use crate::secrets::{PLANTED, assert_nothing_leaks};

pub fn a_session_is_recorded_and_checked_and_leaks_nothing(host: Host) {
    on(&[host], |s| {
        s.lab.sh("mkdir src ../home/.claude ../home/.codex");
        for name in ["CLAUDE.md", "AGENTS.md", "GEMINI.md"] {
            s.lab.write(name, format!("Use DB_PASSWORD={PLANTED}a.\n"));
        }
        for name in ["../home/.claude/CLAUDE.md", "../home/.codex/AGENTS.md"] {
            s.lab.write(name, format!("My own words, {PLANTED}b.\n"));
        }
        s.mark_files(&[("src/A", 400), ("src/B", 400)]);
        let report = json!({"files": [
            {"path": "src/A", "scope": "full"},
            {"path": "src/B", "scope": "not_read", "reason": format!("it needs {PLANTED}env")}]});
        let script =
            json!({"main": [[s.read("src/A", 1, 400)], [s.report(report)], "The answer."]});
        let wrapper = format!("env DEPLOY_TOKEN={PLANTED}env sidelight run --id t --input src --");
        s.play(
            &wrapper,
            &format!("Review src. The password is {PLANTED}c, or {PLANTED}env"),
            script,
        );
        assert!(s.last_request("main").contains(&format!("{PLANTED}c")));
        live::assert_exact(&s, "main", "t", &["src/A", "src/B"]);
        assert_eq!(s.lab.inspect("t").judged("src/A"), "consistent lines");
        s.lab.sh("sidelight inspect t --check --require report");
        assert_nothing_leaks(&s.lab);
    });
}

#[test]
fn claude_code() {
    a_session_is_recorded_and_checked_and_leaks_nothing(Claude);
}

#[test]
fn codex() {
    a_session_is_recorded_and_checked_and_leaks_nothing(Codex);
}

#[test]
fn copilot_cli() {
    a_session_is_recorded_and_checked_and_leaks_nothing(Copilot);
}

#[test]
fn pi() {
    a_session_is_recorded_and_checked_and_leaks_nothing(Pi);
}

#[test]
fn qwen_code() {
    a_session_is_recorded_and_checked_and_leaks_nothing(Qwen);
}

#[test]
fn gemini_cli() {
    a_session_is_recorded_and_checked_and_leaks_nothing(Gemini);
}

#[test]
fn opencode() {
    a_session_is_recorded_and_checked_and_leaks_nothing(Opencode);
}
