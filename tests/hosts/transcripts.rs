//! Hosts that run with no Sidelight. `coverage` then finds their transcripts, and agrees with the request log.

use super::*;
use crate::transcripts::Covered;

/// Asserts that an agent's lines are those in its requests: each whole one is shown, and each absent one is not shown.
#[track_caller]
fn assert_agrees(stage: &Stage, role: &str, agent: &str) -> Covered {
    let covered = Covered::of(&stage.lab, &format!("--agent {agent} --path ."));
    let came = stage.lines_in_requests(role);
    for name in stage.marked_files() {
        stage.assert_exact(&came, &name, covered.file(&name));
    }
    covered
}

#[test]
fn ordinary_work_has_exact_lines_on_every_host() {
    on(&EVERY_HOST, |s| {
        s.mark_files(&[
            ("A", 400),
            ("B", 400),
            ("C", 400),
            ("D", 400),
            ("big", 9000),
        ]);
        s.lab.sh("sed -i '200s/$/ changed/' C");
        let script = json!({"main": [
            [s.read("A", 10, 14)],
            [s.shell("python3 -m unittest; git diff; awk 'NR >= 20 && NR <= 25' A")],
            [s.shell("for f in B D; do head -4 $f; done; grep -n 'line 77 ' A; echo done")],
            [s.shell("cat big")],
            [s.read("big", 3001, 6000)],
            "The answer."]});
        s.play("", "Look around", script);
        let covered = assert_agrees(&s, "main", "main");
        assert_eq!(
            covered.file("A")["shown"],
            json!([[10, 14], [20, 25], [77, 77]])
        );
        assert_eq!(covered.file("C")["shown"], json!([[197, 203]]));
        assert_ne!(covered.file("big")["not_shown"], json!([]));
    });
}

#[test]
fn a_subagent_has_its_own_lines_and_becomes_a_child_task_on_every_host() {
    on(&[&WITH_REPORTS[..], &[Opencode2, Kilo]].concat(), |s| {
        s.mark_files(&[("A", 400), ("B", 400), ("C", 400)]);
        let script = json!({
            "main": [[s.read("A", 1, 5)], [s.spawn("kid", "Review B.")], s.after_turns("kid", 2), [s.read("C", 1, 5)], "The answer."],
            "kid": [[s.read("B", 10, 14)], s.answer("One.")]});
        s.play("", "Have it reviewed", script);
        let all = Covered::of(&s.lab, "");
        let kid = all.0["agents"][1]["name"].as_str().unwrap();
        assert_eq!(
            assert_agrees(&s, "main", "main").shown(),
            ["A [[1,5]]", "C [[1,5]]"]
        );
        assert!(
            assert_agrees(&s, "kid", kid)
                .shown()
                .contains(&"B [[10,14]]".into())
        );

        let homes = "find ../home -type f | sort | xargs -d '\\n' sha256sum";
        let before = s.lab.sh(homes);
        let id = s
            .lab
            .sh(&format!("sidelight import {}", all.0["sources"][0]));
        let child = format!("{}.1", id.trim());
        assert_eq!(s.lab.inspect(&child).lines("B"), &json!([[10, 14]]));
        assert!(
            s.lab
                .sh(&format!("sidelight show {child}"))
                .contains("Review B.")
        );
        assert_eq!(s.lab.sh(homes), before);
    });
}

#[test]
fn instructions_and_attached_files_count_where_the_transcript_has_them() {
    on(&[Claude, Codex, Gemini, Copilot, Pi], |s| {
        let rules = match s.host {
            Claude => "CLAUDE.md",
            Gemini => "GEMINI.md",
            _ => "AGENTS.md",
        };
        s.mark_files(&[(rules, 900), ("A", 400), ("B", 400)]);
        s.play("", "Review @A please", json!({"main": ["The answer."]}));
        let covered = assert_agrees(&s, "main", "main");
        assert_eq!(covered.file(rules)["shown"][0][0], 1);
    });
}

#[test]
fn a_codex_rollout_that_holds_more_than_was_sent_is_cut_as_codex_cut_it() {
    on(&[Codex], |s| {
        s.mark_files(&[("big", 3000)]);
        let code = "// @exec: {\"max_output_tokens\": 50000}\ntext((await tools.exec_command({cmd: 'cat big', max_output_tokens: 50000})).output)";
        let direct = json!(["exec_command", {"cmd": "cat big", "max_output_tokens": 50000}]);
        for (flags, call) in [("", json!(["exec", code])), ("-m gpt-5.5", direct)] {
            s.play_with("", flags, "Read big", json!({"main": [[call]]}));
            assert_agrees(&s, "main", "main");
        }
    });
}
