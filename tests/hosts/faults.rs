//! What hosts really send, where that is not what their settings or their hooks would suggest.

use super::{live::assert_exact, *};

fn rules_name(stage: &Stage) -> &'static str {
    match stage.host {
        Claude => "CLAUDE.md",
        Gemini => "GEMINI.md",
        _ => "AGENTS.md",
    }
}

#[test]
fn instructions_that_came_whole_support_a_claim() {
    on(&WITH_REPORTS, |s| {
        let rules = rules_name(&s);
        s.mark_files(&[(rules, 30), ("style.md", 30)]);
        let mut claimed = vec![rules];
        if s.host == Opencode {
            s.lab
                .write("opencode.json", r#"{"instructions": ["style.md"]}"#);
            claimed.push("style.md");
        }
        let script = json!({
            "main": [[s.spawn("kid", "Think.")], s.after_subagent(), [s.claim(&claimed)], "The answer."],
            "kid": [[s.claim(&claimed)], s.answer("One.")]});
        s.run("", "Have it reviewed", script);
        for (role, task) in [("main", "t"), ("kid", "t.1")] {
            let seen = s.lab.inspect(task);
            assert_eq!(seen.errors(), NONE);
            // These transcripts lack the instructions.
            if s.host == Qwen || (s.host == Gemini && role == "kid") {
                continue;
            }
            assert_exact(&s, role, task, &claimed);
            assert!(
                claimed
                    .iter()
                    .all(|name| seen.verdict(name) == "consistent"),
                "{}",
                seen.json
            );
        }
    });
}

#[test]
fn output_that_a_host_cut_contradicts_a_claim_with_the_true_counts() {
    let assert_counts = |s: &Stage, name: &str, total: u32| {
        assert_exact(s, "main", "t", &[name]);
        let seen = s.lab.inspect("t");
        let ranges = seen.shown(name).as_array().unwrap().iter();
        let shown: u64 = ranges
            .map(|range| range[1].as_u64().unwrap() + 1 - range[0].as_u64().unwrap())
            .sum();
        let message = seen.message("claim_exceeds_observed");
        assert!(
            message.starts_with(&format!(
                "claimed all, was returned {shown} of {total} lines"
            )),
            "{message}"
        );
    };
    on(&[Codex], |s| {
        s.mark_files(&["A", "B", "C", "D"].map(|name| (name, 500)));
        let code = "for (const name of 'ABCD') text((await tools.exec_command({cmd: 'cat ' + name})).output)";
        s.run(
            "",
            "Review",
            json!({"main": [[["exec", code]], [s.claim(&["C"])], "Fine."]}),
        );
        assert_counts(&s, "C", 500);
    });
    on(&[Opencode], |s| {
        s.mark_files(&[("big", 1900), ("long", 20)]);
        s.lab.sh("seq -s ' and ' 900 >>long");
        let script = json!({"main": [[s.read("big", 1, 1900)], [s.read("long", 1, 21)], [s.claim(&["big", "long"])], "Fine."]});
        s.run("", "Review big and long", script);
        assert_counts(&s, "big", 1900);
        assert_eq!(
            s.lab.inspect("t").findings(),
            ["claim_exceeds_observed big"]
        );
        assert_eq!(s.lab.inspect("t").verdict("long"), "unchecked");
    });
}

#[test]
fn instructions_that_were_never_sent_give_a_warning() {
    on(&[Claude, Codex], |s| {
        let rules = rules_name(&s);
        s.mark_files(&[(rules, 30)]);
        let flags = match s.host {
            Claude => "--setting-sources user".to_owned(),
            _ => format!(
                "-c 'projects={{\"{}\"={{trust_level=\"untrusted\"}}}}'",
                s.lab.sh("pwd").trim()
            ),
        };
        s.play_with(
            "sidelight run --id t --",
            &flags,
            "Think",
            json!({"main": ["Fine."]}),
        );
        assert!(!s.last_request("main").contains("line 7 up to"));
        assert_eq!(
            s.lab.inspect("t").findings(),
            [format!("instructions_not_loaded {rules}")]
        );
    });
}

#[test]
fn instructions_that_nobody_predicted_are_recorded_whole_or_cut() {
    on(&[Claude], |s| {
        let project = s.lab.sh("pwd | tr -c 'a-zA-Z0-9\\n' -");
        let memory = format!("../home/.claude/projects/{}/memory", project.trim());
        s.lab.sh(&format!("mkdir -p {memory} .claude/agents .claude/skills/style; seq -f 'remember the fact numbered %g' 300 >{memory}/MEMORY.md"));
        let body = |name: &str| {
            s.lab
                .sh(&format!("seq -f 'the {name} has the rule numbered %g' 9"))
        };
        s.lab.write(
            ".claude/agents/judge.md",
            format!(
                "---\nname: judge\ndescription: Judges\ntools: Read\nskills: style\n---\n{}",
                body("judge")
            ),
        );
        s.lab.write(
            ".claude/skills/style/SKILL.md",
            format!(
                "---\nname: style\ndescription: Styles\n---\n{}",
                body("skill")
            ),
        );
        s.mark_files(&[("AGENTS.md", 30)]);
        let judge = json!(["Agent", {"description": "kid", "prompt": "ROLE=kid Judge.", "subagent_type": "judge"}]);
        s.run(
            "",
            "Have it judged",
            json!({"main": [[judge], s.after_subagent(), "Fine."], "kid": ["One."]}),
        );
        let main = s.lab.inspect("t");
        let kid = s.lab.inspect("t.1");
        assert_exact(&s, "main", "t", &["AGENTS.md"]);
        assert!(
            main.findings()
                .contains(&"unrecorded_instructions AGENTS.md".into()),
            "{}",
            main.json
        );
        assert!(
            s.last_request("main").contains("numbered 200")
                && !s.last_request("main").contains("numbered 202")
        );
        assert_eq!(
            main.message("instructions_cut"),
            "its host loads only 200 of its 300 lines"
        );
        assert_eq!(kid.shown(".claude/agents/judge.md"), &json!([[7, 15]]));
        assert_eq!(
            kid.shown(".claude/skills/style/SKILL.md"),
            &json!([[5, 13]])
        );
        assert!(
            kid.findings()
                .contains(&"unrecorded_instructions .claude/agents/judge.md".into())
        );
        assert!(
            kid.message("no_report")
                .contains("`tools:` list leaves out"),
            "{}",
            kid.json
        );
        s.lab.sh("not grep -r numbered ../store");
    });
}

#[test]
fn a_subagent_that_gets_another_version_than_the_sealed_one_gives_a_warning() {
    on(&[Claude], |s| {
        s.mark_files(&[("A", 100), ("CLAUDE.md", 30)]);
        s.lab
            .sh("sed -i '40,60s/.*/a line that came in after the commit, number &/' A");
        let mut isolated = s.spawn("kid", "Review A.");
        isolated[1]["isolation"] = "worktree".into();
        let edit = s.shell("seq -f 'a rule that came in since the start, number %g' 5 >>CLAUDE.md");
        let script = json!({
            "main": [[edit], [isolated], s.after_subagent(), "Fine."],
            "kid": [[["Read", {"file_path": "A"}]], [s.claim(&["A", "CLAUDE.md"])], "One."]});
        s.run("", "Have it reviewed", script);
        assert!(!s.last_request("kid").contains("came in "));
        let kid = s.lab.inspect("t.1");
        assert_eq!(
            kid.findings(),
            ["other_version_shown A", "other_version_shown CLAUDE.md"],
            "{}",
            kid.json
        );
    });
}

#[test]
fn a_dispatch_that_the_users_hook_rewrites_is_recorded_as_it_was_sent_too() {
    on(&[Claude], |s| {
        let rewrite = r#"jq '{hookSpecificOutput: {hookEventName: "PreToolUse", permissionDecision: "allow", updatedInput: (.tool_input | .prompt += " Also B.")}}'"#;
        let hooks = json!({"hooks": {"PreToolUse": [{"matcher": "Agent", "hooks": [{"type": "command", "command": rewrite}]}]}});
        s.lab.sh("mkdir ../home/.claude");
        s.lab
            .write("../home/.claude/settings.json", hooks.to_string());
        let report = json!({"files": [{"path": "B", "scope": "full", "origin": "handed"}]});
        let key = format!("ghp_{}", "aB3".repeat(12));
        let script = json!({
            "main": [[s.spawn("kid", &format!("Review A with the token {key} now."))], s.after_subagent(), "Fine."],
            "kid": [[s.read("B", 1, 400)], [s.report(report)], "One."]});
        s.run("", "Have it reviewed", script);
        let kid = s.lab.inspect("t.1");
        let timings = [0, 1].map(|place| kid.json["handoffs"][place]["timing"].clone());
        assert_eq!(
            (timings, kid.errors().len()),
            (["contemporaneous", "retrospective"].map(Into::into), 0)
        );
        s.lab.sh(&format!(
            "cd ../store; grep -q 'Also B' tasks/t.1/handoffs/002.json; not grep -r {key} ."
        ));
    });
}

#[test]
fn the_subagents_of_codexs_older_tools_each_have_their_lines() {
    on(&[Codex], |s| {
        s.mark_files(&["A", "B", "C"].map(|name| (name, 100)));
        let shell = |command: &str| json!(["exec_command", {"cmd": command}]);
        let spawn = |role: &str| json!(["multi_agent_v1.spawn_agent", {"message": format!("ROLE={role} Review.")}]);
        let after = |task: &str| json!({"file": s.lab.task(&format!("{task}/returns/001.json")), "then": [shell("true")]});
        let script = json!({
            "main": [[shell("head -3 A")], [spawn("one"), spawn("two")], after("t.1"), after("t.2"), "Fine."],
            "one": [[shell("head -4 B")], "One."],
            "two": [[shell("head -5 C")], "Two."]});
        s.play_with(
            "sidelight run --id t --",
            "-m gpt-5.5",
            "Have it reviewed",
            script,
        );
        for (role, name) in [("main", "A"), ("one", "B"), ("two", "C")] {
            let task = if role == "main" {
                "t".to_owned()
            } else {
                s.child_told(&format!("ROLE={role}"))
            };
            assert_exact(&s, role, &task, &[name]);
            assert_eq!(s.lab.inspect(&task).tools()["coverage"], "complete");
        }
    });
}

#[test]
fn lines_count_through_a_saved_diff_and_via_excuses_only_another_version() {
    on(&[Claude], |s| {
        s.mark_files(&["A", "B", "C"].map(|name| (name, 100)));
        s.lab.sh("sed -i '50s/$/ changed/' A; sed -i '30,60s/.*/a line that came in after the commit, number &/' B");
        s.lab.sh("git diff A >saved.diff; touch -d '1 hour ago' A; git update-index --assume-unchanged A");
        let report = json!({"files": [
            {"path": "A", "scope": "selected_sections", "sections": [{"lines": [47, 53]}]},
            {"path": "B", "scope": "full", "via": "git show"},
            {"path": "C", "scope": "full", "via": "git show"}]});
        let script = json!({"main": [[s.read("saved.diff", 1, 99)], [s.shell("git show HEAD:B")], [s.report(report)], "Fine."]});
        s.run("", "Review A, B and C", script);
        let seen = s.lab.inspect("t");
        assert_eq!(seen.access(["A"]), ["not_opened"]);
        assert_eq!(
            ["A", "B", "C"].map(|name| seen.verdict(name)),
            ["consistent", "unchecked", "contradicted"]
        );
    });
}

#[test]
fn an_agent_that_has_gone_to_another_folder_may_give_paths_from_there() {
    on(&[Claude], |s| {
        s.lab.sh("mkdir sub");
        s.mark_files(&["A", "sub/A", "sub/F"].map(|name| (name, 40)));
        let script = json!({"main": [[s.shell("cd sub")], [s.shell("cat A; head -3 F")], [s.claim(&["A", "F"])], "Fine."]});
        s.run("", "Review", script);
        let seen = s.lab.inspect("t");
        assert_eq!(seen.errors(), ["claim_exceeds_observed sub/F"]);
        assert_eq!(seen.judged("A"), "unchecked other_folder");
    });
}
