//! `check` and `sessions` on what the real hosts leave behind.

use serde_json::Value;

use super::*;

#[test]
fn a_review_in_a_worktree_or_a_subfolder_is_found_from_the_main_checkout() {
    on(&EVERY_HOST, |s| {
        s.lab.sh(
            "mkdir sub; touch sub/keep; sed -i 5,9d B; echo 'A line that the branch adds.' >>A",
        );
        s.commit();
        s.lab.sh("git worktree add -q --detach ../home/tree");
        for (place, path, status) in [("../home/tree", "A", 1), ("sub", "../B keep", 0)] {
            let script =
                json!({"main": [[s.shell(&format!("git diff HEAD~1 -- {path}"))], "Looks good."]});
            s.play(
                &format!(
                    "env -C {place} PWD={}",
                    s.lab.sh(&format!("cd {place}; pwd -P")).trim_end()
                ),
                "Please review the last commit",
                script,
            );
            s.lab
                .try_sh("sidelight check --diff HEAD~1..HEAD")
                .exits(status, "");
        }
        let listed: Value =
            serde_json::from_str(&s.lab.sh("sidelight sessions --format json")).unwrap();
        let folders = Vec::from_iter(
            listed["sessions"]
                .as_array()
                .unwrap()
                .iter()
                .map(|row| row["folder"].as_str().unwrap().rsplit('/').next().unwrap()),
        );
        assert_eq!(folders, ["sub", "tree"]);
    });
}

#[test]
fn an_agent_is_sent_back_for_removed_lines_and_never_for_a_lock_file() {
    on(&[Claude, Codex, Gemini], |s| {
        s.lab.sh("sed -i 5,9d B; seq 100 >Cargo.lock");
        let script = json!({"main": [[s.read("B", 1, 20)], "LGTM", [s.shell("git diff HEAD -- B")], "Now I have seen it."]});
        s.run("--must-read-diff HEAD", "Go", script);
        let request = s.last_request("main");
        let said = &request[request.find("Sidelight: this task demands").unwrap()..][..500];
        assert!(
            said.contains("- B: removed lines 5-9. Run `git diff ") && !said.contains("Cargo.lock"),
            "{said}"
        );
        s.lab.sh("sidelight inspect t --check --require must-read; sidelight validate t; sidelight check t --diff HEAD");
    });
}

#[test]
fn a_recorded_session_tells_the_person_of_a_warning_and_costs_no_turn() {
    on(&[Claude], |s| {
        s.setup("--install");
        for (last, is_told) in [(5, true), (400, false)] {
            let script = json!({"main": [[s.read("A", 1, last)], "I read all 400 lines in full.", "Never asked for."]});
            let done = s.play_with("", "--output-format stream-json --verbose", "Look", script);
            assert_eq!(
                done.out.contains("Sidelight: The answer says"),
                is_told,
                "{done:?}"
            );
            assert_eq!(s.requests("main").len(), 2);
        }
    });
}
