//! Lines in wrapped runs of the hosts, against the request log.

use super::*;
use crate::transcripts::Covered;

#[track_caller]
pub fn assert_exact(stage: &Stage, role: &str, task: &str, names: &[&str]) {
    let came = stage.lines_in_requests(role);
    let seen = stage.lab.inspect(task);
    for name in names {
        stage.assert_exact(&came, name, seen.by_tools(name));
    }
}

#[test]
fn ordinary_work_has_exact_lines_and_a_false_full_in_it_is_an_error() {
    as_both_users(&WITH_REPORTS, |s| {
        s.mark_files(&["A", "B", "C", "D", "E", "F"].map(|name| (name, 400)));
        s.lab.sh("sed -i '200s/$/ changed/' C");
        let report = json!({"files": [
            {"path": "A", "scope": "selected_sections", "sections": [{"lines": [10, 14]}, {"lines": [77, 77]}]},
            {"path": "B", "scope": "full"},
            {"path": "C", "scope": "selected_sections", "sections": [{"lines": [197, 203]}]},
            {"path": "D", "scope": "full", "via": "a script"},
            {"path": "E", "scope": "full"},
            {"path": "F", "scope": "not_read"}]});
        let script = json!({"main": [
            [s.read("A", 10, 14)],
            [s.shell("python3 -m unittest; git diff; awk 'NR >= 20 && NR <= 25' A")],
            [s.shell("for f in B D; do head -4 $f; done; grep -n 'line 77 ' A; echo done")],
            [s.read("E", 1, 400)],
            [s.shell("sed -i '1,30d' E; sed -i '5,$d' B")],
            [s.report(report)],
            "The answer."]});
        s.run("", "Review A, B, C, D, E and F", script);
        assert_exact(&s, "main", "t", &["A", "C", "D", "F"]);
        let seen = s.lab.inspect("t");
        assert_eq!(seen.errors(), ["claim_exceeds_observed D"], "{}", seen.json);
        assert_eq!(
            ["A", "B", "C", "E"].map(|name| seen.judged(name)),
            ["consistent lines"; 4]
        );
        assert_eq!(
            (seen.shown("B"), seen.shown("E")),
            (&json!([[1, 4]]), &json!([[1, 400]]))
        );
        assert_eq!(seen.verdict("F"), "consistent");
        s.lab.sh(
            "sidelight validate t; not grep -r 'up to' ../store; ls ../store/live | not grep session",
        );
    });
}

#[test]
fn a_subagent_has_its_own_task_lines_and_report_and_its_parent_cannot_claim_them() {
    as_both_users(&WITH_REPORTS, |s| {
        s.mark_files(&["A", "B", "C", "D"].map(|name| (name, 100)));
        let handed = |name: &str| json!({"path": name, "scope": "full", "origin": "handed"});
        let script = json!({
            "main": [[s.spawn("kid", "Review B and C.")], s.after_subagent(), [s.read("A", 1, 100)], [s.claim(&["A", "B", "D"])], "The answer."],
            "kid": [[s.read("B", 1, 100)], [s.read("C", 10, 14)], [s.report(json!({"files": [handed("B"), handed("C")]}))], s.answer("One.")]});
        s.run("", "Have A, B, C and D reviewed", script);
        assert_exact(&s, "main", "t", &["A", "B", "C", "D"]);
        assert_exact(&s, "kid", "t.1", &["B", "C"]);
        let main = s.lab.inspect("t");
        let kid = s.lab.inspect("t.1");
        assert_eq!(kid.errors(), ["claim_exceeds_observed C"], "{}", kid.json);
        assert_eq!(kid.json["handoffs"].as_array().unwrap().len(), 1);
        assert_eq!(
            ["A", "B"].map(|name| main.judged(name)),
            ["consistent lines", "unchecked subagent"]
        );
        assert_eq!(main.file("B")["reported"][0]["subagent"], "t.1");
        s.lab.sh("sidelight inspect t --all | grep 'subagent t.1'; sidelight inspect t --format html | grep -q 'subagent t.1'");
        assert_eq!(main.verdict("D"), "contradicted");

        let covered = Covered::of(&s.lab, "t");
        assert_eq!(covered.0["sources"], json!(["t", "t.1"]));
        assert_eq!(covered.total(), [205, 195, 0], "{}", covered.0);
        assert_eq!(covered.file("C")["shown_to"], json!(["t.1"]));
        assert_eq!(Covered::of(&s.lab, "").0["sources"], json!(["t", "t.1"]));
        assert_eq!(
            Covered::of(&s.lab, "--since 1h").0["sources"],
            json!(["t", "t.1"])
        );
        assert_eq!(Covered::of(&s.lab, "t --agent t.1").total(), [105, 295, 0]);
        s.lab
            .sh("cp -r ../store/tasks/t.1 ../alone; rm -r ../store; sidelight validate ../alone");
        assert_eq!(s.lab.inspect("../alone").errors(), kid.errors());
    });
}

#[test]
fn inspect_and_coverage_show_the_lines_so_far_and_leave_no_open_behind() {
    on(&WITH_REPORTS, |s| {
        s.mark_files(&["A", "B"].map(|name| (name, 100)));
        // The host's sandbox may keep a command from the store, so another process looks.
        let mut onlooker = s.lab.start(
            "echo ready; until [ -e asked ]; do sleep 0.1; done; sleep 0.5
             sidelight inspect t --format json >../so-far; sidelight coverage t --format json >../covered; touch ../looked",
        );
        onlooker.line();
        let script = json!({"main": [
            [s.read("A", 10, 14)], [s.shell("touch asked")], {"file": s.lab.beside("looked"), "then": [s.read("A", 20, 21)]}, "The answer."]});
        s.run("", "Review A and B", script);
        onlooker.finish().ok();
        let query = r#"jq -c '.files[] | select(.path | endswith("/A")) | (.observed[1] // .) | [.shown, .not_shown]'"#;
        let expected = "[[[10,14]],[[1,9],[15,100]]]\n";
        assert_eq!(
            s.lab.sh(&format!("{query} ../so-far ../covered")),
            expected.repeat(2)
        );
        let seen = s.lab.inspect("t");
        assert_eq!(seen.shown("A"), &json!([[10, 14], [20, 21]]));
        // opencode's indexer opens every file.
        if s.host != Opencode {
            assert_eq!(seen.access(["B"]), ["not_opened"]);
        }
    });
}

#[test]
fn a_conversation_that_goes_on_keeps_its_lines_and_a_new_one_gets_none() {
    on(&[Claude], |s| {
        s.mark_files(&[("A", 100)]);
        s.run(
            "",
            "Review A",
            json!({"main": [[s.read("A", 1, 100)], "One."]}),
        );
        let claim = || json!({"main": [[s.claim(&["A"])], "Two."]});
        s.play_with(
            "sidelight run --id next --",
            "--continue",
            "And now?",
            claim(),
        );
        let next = s.lab.inspect("next");
        assert_eq!(
            (&next.json["continues"], next.judged("A")),
            (&json!("t"), "consistent lines".into())
        );
        s.play("sidelight run --resume t --", "Start afresh", claim());
        assert_eq!(s.lab.inspect("t").verdict("A"), "contradicted");
    });
}

#[test]
fn with_no_transcript_the_payloads_show_lines_and_nobody_is_accused() {
    on(&[Claude, Codex], |s| {
        s.mark_files(&[("A", 100), ("B", 100)]);
        let script = json!({"main": [[s.read("A", 1, 100)], [s.read("B", 1, 5)], [s.claim(&["A", "B"])], "The answer."]});
        // Codex's hook has a command's output before the script that may drop it.
        let (flag, whole) = match s.host {
            Claude => ("--no-session-persistence", "consistent"),
            _ => ("--ephemeral", "unchecked"),
        };
        s.play_with("sidelight run --id t --", flag, "Review A and B", script);
        let seen = s.lab.inspect("t");
        assert_eq!(seen.tools()["reasons"], json!(["transcript_missing"]));
        assert_eq!(
            ["A", "B"].map(|name| seen.verdict(name)),
            [whole, "unchecked"]
        );
    });
}

#[test]
fn the_example_orchestrator_gets_line_evidence_with_no_adapter() {
    on(&[Claude], |s| {
        s.mark_files(&[("A", 100), ("B", 100)]);
        s.lab.install("examples/orchestrator/review.py");
        let read = |path: &str, last: u32| json!([["read_lines", {"path": path, "first": 1, "last": last}]]);
        let files = json!([{"path": "A", "scope": "full"}, {"path": "B", "scope": "full"}]);
        let script = json!({"main": [read("A", 100), read("B", 5), [["report_reading", {"files": files}]], "Fine."]});
        let command = "sidelight run --id t --input A --input B --transcript ../messages.json -- review.py ../messages.json 'ROLE=main Review'";
        assert_eq!(s.perform(command, script).out, "Fine.\n");
        assert_exact(&s, "main", "t", &["A", "B"]);
        assert_eq!(
            s.lab.inspect("t").all_findings(),
            ["claim_exceeds_observed B"]
        );
    });
}
