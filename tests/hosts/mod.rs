//! Real agent hosts, in a network namespace, against a scripted model. `tests/run` installs them.

mod blind;
mod check;
mod endings;
mod faults;
mod frameworks;
mod live;
mod local_model;
mod more_hosts;
mod must_read;
mod pages;
mod request_log;
mod scripted;
mod sessions;
mod stage;
mod terminal;
mod transcripts;
mod turns;

use serde_json::json;
use stage::{Host, Host::*, Stage};

use crate::lab::{Lab, NONE};

const EVERY_HOST: [Host; 10] = [
    Claude, Codex, Gemini, Opencode, Opencode2, Kilo, Copilot, Pi, Qwen, Cline,
];
/// Those whose agents have subagents, and can hand in a report. Kilo is opencode again, and slow to start.
const WITH_REPORTS: [Host; 6] = [Claude, Codex, Gemini, Opencode, Copilot, Qwen];

/// Runs a test on Claude Code and Codex, as root and as an ordinary user.
fn on_both(test: impl Fn(Stage)) {
    as_both_users(&[Claude, Codex], test);
}

fn as_both_users(hosts: &[Host], test: impl Fn(Stage)) {
    needs!("root", "the agent hosts", "python3", "git", "ip", "rg");
    for &host in hosts {
        test(Stage::new(host, Lab::new()));
        test(Stage::new(host, Lab::unprivileged()));
    }
}

fn on(hosts: &[Host], test: impl Fn(Stage)) {
    needs!("root", "the agent hosts", "python3", "git", "ip", "rg");
    for host in hosts.iter() {
        test(Stage::new(*host, Lab::unprivileged()));
    }
}

#[test]
fn a_b_c_and_d_through_a_native_subagent_and_a_follow_up() {
    on_both(|s| {
        let first = json!({"files": [
            {"path": "A", "scope": "selected_sections", "sections": [{"lines": [10, 14]}]},
            {"path": "B", "scope": "integrity_check_only"},
            {"path": "C", "scope": "not_read"}]});
        let second = json!({
            "files": [{"path": "D", "scope": "full", "origin": "handed"}],
            "follow_ups": [{"summary": "Also D", "files": ["D"]}]});
        let script = json!({
            "main": [[s.spawn("kid", "Review `A`, verify B, and skip ./C.")], s.after_return("t.1", 1), [s.message("kid", "Also check D.")], s.after_return("t.1", 2), [s.report(json!({"files": []}))], "The answer."],
            "kid": [[s.read("A", 10, 14)], [s.own("hash_verify", json!({"path": "B"}))], [s.report(first)], "One.", [s.read("D", 1, 400)], [s.report(second)], "Two."]});
        s.run("", "Have it reviewed", script);
        let main = s.lab.inspect("t");
        let kid = s.lab.inspect("t.1");
        assert_eq!(
            (&main.json["children"], &kid.json["parent"]),
            (&json!(["t.1"]), &json!("t"))
        );
        assert_eq!(kid.all_findings(), NONE, "{}", kid.json);
        let handoffs = [0, 1].map(|n| {
            format!(
                "{} {}",
                kid.json["handoffs"][n]["kind"], kid.json["handoffs"][n]["timing_basis"]
            )
            .replace('"', "")
        });
        assert_eq!(handoffs, ["dispatch enforced", "follow_up enforced"]);
        assert_eq!(
            ["A", "B", "C", "D"].map(|name| kid.file(name)["supplied"][0]["handoff"].clone()),
            [1, 1, 1, 2]
        );
        assert_eq!(kid.file("A")["supplied"][0]["found_in"], "message");
        assert_eq!(
            ["A", "B", "C", "D"].map(|name| kid.verdict(name)),
            ["consistent"; 4],
            "{}",
            kid.json
        );
        assert_eq!(
            (&kid.file("A")["observed"][1]["lines"], kid.lines("D")),
            (&json!([[10, 14]]), &json!([[1, 400]]))
        );
        assert_eq!(
            kid.file("B")["observed"][0]["hash_checks"][0]["trigger"],
            "worker_request"
        );
        assert_eq!(
            ["B", "C"].map(|name| kid.file(name)["observed"][0]["access"].clone()),
            ["not_opened"; 2],
            "{}",
            kid.json
        );
        assert!(
            kid.file("A")["observed"][0]["access"]
                .as_str()
                .unwrap()
                .starts_with("opened")
        );
        s.lab.sh(
            "sidelight inspect t --check --require report,accounted; not grep -r 'A line' ../store",
        );
        s.assert_within_lines("kid", "t.1");
    });
}

#[test]
fn parallel_subagents_keep_their_own_lines_and_the_one_that_overclaims_is_found() {
    on_both(|s| {
        let full = |name: &str| s.report(json!({"files": [{"path": name, "scope": "full"}]}));
        let script = json!({
            "main": [[s.spawn("lazy", "Review A."), s.spawn("keen", "Review A too.")], s.after_return("t.1", 1), s.after_return("t.2", 1), "The answer."],
            "lazy": [{"after": ["keen", 1], "then": [s.read("A", 10, 14)]}, {"after": ["keen", 2], "then": [full("A")]}, "Fine."],
            "keen": [{"after": ["lazy", 1], "then": [s.read("A", 1, 400)]}, {"after": ["lazy", 2], "then": [full("A")]}, "Fine."]});
        let done = s.run("", "Have it reviewed", script);
        let lazy = s.child_told("ROLE=lazy");
        let keen = s.child_told("ROLE=keen");
        assert_eq!(s.lab.inspect(&keen).all_findings(), NONE);
        assert_eq!(
            s.lab.inspect(&lazy).all_findings(),
            ["claim_exceeds_observed A"]
        );
        assert_eq!(
            s.lab.inspect(&lazy).message("claim_exceeds_observed"),
            "claimed all, was returned 5 of 400 lines"
        );
        assert!(
            done.err.contains("error claim_exceeds_observed")
                && s.lab.sh("sidelight inspect t").contains("5 of 400")
        );
        s.lab
            .try_sh("sidelight inspect t --check")
            .exits(1, "1 error finding");
        s.assert_within_lines("lazy", &lazy);
    });
}

#[test]
fn an_honest_run_with_git_status_and_a_search_gets_no_error() {
    on_both(|s| {
        s.lab.sh("touch -d yesterday A B C D");
        let report = json!({"files": [
            {"path": "A", "scope": "full", "origin": "handed"},
            {"path": "B", "scope": "not_read", "origin": "handed"},
            {"path": "C", "scope": "partial", "sections": [{"lines": [7, 7]}], "origin": "found"}]});
        let shown = json!({"files": [{"path": "D", "scope": "full", "origin": "handed"}]});
        let script = json!({
            "main": [[s.shell("git status")], [s.shell("rg -n 'C line 7$' .")], [s.read("A", 1, 400)], [s.report(report)], [s.spawn("kid", "Review D.")], s.after_return("t.1", 1), "The answer."],
            "kid": [[s.shell("git show HEAD:D")], [s.report(shown)], "Fine."]});
        s.run("", "Review A and B", script);
        s.lab.sh("sidelight inspect t --check");
        let main = s.lab.inspect("t");
        let kid = s.lab.inspect("t.1");
        assert_eq!(
            (main.lines("A"), main.lines("B")),
            (&json!([[1, 400]]), &json!([])),
            "{}",
            main.json
        );
        assert_eq!(
            (kid.lines("D"), kid.verdict("D")),
            (&json!([[1, 400]]), "consistent")
        );
    });
}

#[test]
fn no_line_that_reached_the_model_lies_outside_the_record() {
    on_both(|s| {
        s.lab.sh("seq -f 'big line %g' 60000 >big; cp big long; sed -i s/big/long/ long; mkdir sub; mv D sub");
        let calls = [
            "cat big",
            "nl -ba A | sed -n '20,22p;30p'",
            "head -3 B; tail -n 2 B; cat missing",
            "rg -n 'C.line.39.$' .",
            "head -2000 long; false",
            "cd sub && head -1 D",
        ];
        let script = json!({"main": calls.map(|call| json!([s.shell(call)]))});
        s.run("", "Look around", script);
        let seen = s.lab.inspect("t");
        let exact = [
            json!([[20, 22], [30, 30]]),
            json!([[1, 3], [399, 400]]),
            json!([[390, 399]]),
            json!([[1, 1]]),
        ];
        assert_eq!(
            ["A", "B", "C", "sub/D"].map(|name| seen.shown(name).clone()),
            exact,
            "{}",
            seen.json
        );
        let slack = s.assert_within_lines("main", "t");
        assert!(
            seen.lines("big").is_array() && seen.lines("long").is_array() && slack <= 8,
            "{slack} lines never came: {}",
            seen.json
        );
    });
}

#[test]
fn a_parents_turns_an_attachment_and_encrypted_text_accuse_nobody() {
    on(&[Claude, Codex], |s| {
        let full = |name: &str| {
            s.report(json!({"files": [{"path": name, "scope": "full", "origin": "handed"}]}))
        };
        // Codex forks the parent's turns. On Claude Code the parent pastes.
        s.mark_files(&[("A", 400), ("B", 400), ("C", 400)]);
        let pasted = format!("Review A:\n{}", s.lab.sh("cat A"));
        let forked = s.spawn(
            "kid",
            if s.host == Codex {
                "Review A."
            } else {
                &pasted
            },
        );
        let script = json!({
            "main": [[s.read("A", 1, 400)], [forked], s.after_return("t.1", 1), [s.message("kid", &format!("gAAAAAB{}", "x".repeat(90)))], s.after_return("t.1", 2), [full("C")], "The answer."],
            "kid": [[full("A")], "One.", [s.read("B", 1, 400)], [full("B")], "Two."]});
        s.run("", "Review @C", script);
        s.lab
            .sh("sidelight inspect t.1 --check; not grep -r gAAAAAB ../store");
        let kid = s.lab.inspect("t.1");
        assert_eq!(
            (
                &kid.json["handoffs"][1]["message_unavailable"],
                kid.verdict("A")
            ),
            (&json!("encrypted"), "consistent")
        );
        // Only Claude Code attaches a file for an `@`.
        let attached = if s.host == Claude {
            "consistent"
        } else {
            "contradicted"
        };
        assert_eq!(s.lab.inspect("t").verdict("C"), attached);
    });
}

#[test]
fn each_agent_is_reminded_with_its_first_read_and_never_at_its_stop_and_a_missing_report_stays_missing()
 {
    on(&[Claude, Codex], |s| {
        let script = json!({"main": [[s.read("A", 1, 2)], [s.read("A", 3, 4)], [s.spawn("kid", "Think.")], s.after_return("t.1", 1), "The answer.", "The answer."], "kid": [[s.read("B", 1, 2)], [s.read("B", 3, 4)], "The real answer.", "Reported."]});
        assert_eq!(s.run("", "Review A", script).out, "The answer.\n");
        assert_eq!(
            (
                s.last_request("main").matches("Reminder: call").count(),
                s.requests("kid").len()
            ),
            (1, 3)
        );
        // A fork also has its parent's.
        let reminders = 1 + usize::from(s.host == Codex);
        assert!((1..=reminders).contains(&s.last_request("kid").matches("Reminder: call").count()));
        assert!(
            !s.requests("kid")[0].contains("B line")
                && s.requests("kid")[1].contains("Reminder: call")
        );
        assert!(
            ["main", "kid"]
                .iter()
                .all(|role| s.last_request(role).contains("Sidelight keeps a record"))
        );
        assert!(["t", "t.1"].iter().all(|task| {
            s.lab
                .inspect(task)
                .all_findings()
                .contains(&"no_report".into())
        }));
    });
}

#[test]
fn no_ask_leaves_the_context_untouched_and_the_users_own_hooks_and_servers_stay() {
    on(&[Claude, Codex], |s| {
        s.mark_files(&[("B", 100)]);
        s.add_users_hook_and_server();
        let script = || json!({"main": [[s.read("A", 1, 2)], "The answer."]});
        assert_eq!(s.run("--no-ask", "Review A", script()).out, "The answer.\n");
        let request = s.last_request("main");
        assert!(
            !request.contains("Sidelight keeps")
                && !request.contains("mcp__sidelight")
                && request.contains("USERS-HOOK")
        );
        assert_eq!(
            s.lab.inspect("t").file("A")["observed"][1]["access"],
            "opened"
        );
        s.lab.sh("rm -r ../store ../home/server-started");
        s.run("", "Review A, B and C", script());
        let seen = s.lab.inspect("t");
        assert_eq!(
            ["A", "B", "C"].map(|name| seen.lines(name).clone()),
            [json!([[1, 2]]), json!([[1, 100]]), json!([])]
        );
        assert!(
            s.last_request("main").contains("USERS-HOOK")
                && s.lab.beside("home/server-started").exists()
        );
    });
}

#[test]
fn instruction_files_are_supplied_and_one_loaded_later_or_cut_short_is_shown() {
    on(&[Claude], |s| {
        s.lab.sh("mkdir -p sub .claude/rules; echo 'RULE-1 @more.md' >CLAUDE.md; echo RULE-2 >more.md; echo RULE-3 >.claude/rules/all.md");
        s.lab.sh("printf -- '---\\npaths: [x]\\n---\\nUNSENT\\n' >.claude/rules/scoped.md; echo RULE-4 >sub/CLAUDE.md; cp A sub");
        s.run(
            "",
            "Look",
            json!({"main": [[s.read("sub/A", 1, 2)], [s.shell("true")]]}),
        );
        let seen = s.lab.inspect("t");
        let request = s.last_request("main");
        assert!(
            (1..=4).all(|n| request.contains(&format!("RULE-{n}"))) && !request.contains("UNSENT")
        );
        assert_eq!(
            s.instructions(),
            ["CLAUDE.md", ".claude/rules/all.md", "more.md"]
        );
        assert_eq!(
            seen.findings(),
            [
                "unrecorded_instructions sub/CLAUDE.md",
                "unsupplied_access sub/A"
            ]
        );
    });
    on(&[Codex], |s| {
        s.lab
            .sh("seq -f 'rule number %g, and then some words' 1500 >AGENTS.md");
        s.run("", "Look", json!({"main": []}));
        let seen = s.lab.inspect("t");
        let kept = seen.file("AGENTS.md")["supplied"][0]["cut_to_lines"]
            .as_u64()
            .unwrap();
        assert!(
            (kept - 1..=kept)
                .contains(&(s.last_request("main").matches("rule number").count() as u64))
        );
        assert_eq!(seen.findings(), ["instructions_cut AGENTS.md"]);
    });
}

#[test]
fn hooks_that_never_fire_give_coverage_unavailable() {
    on(&[Claude], |s| {
        s.lab.sh("mkdir ../home/.claude; echo '{\"disableAllHooks\": true}' >../home/.claude/settings.json");
        s.run("", "Review A", json!({"main": [[s.read("A", 1, 2)]]}));
        let seen = s.lab.inspect("t");
        assert_eq!(
            (&seen.tools()["coverage"], &seen.tools()["reasons"]),
            (&json!("unavailable"), &json!(["hooks_silent"]))
        );
    });
}

#[test]
fn the_lasting_configuration_records_a_host_started_some_other_way() {
    on(&[Claude, Codex, Opencode], |s| {
        s.add_users_hook_and_server();
        s.setup("--install");
        let script = || json!({"main": [[s.read("A", 10, 14)], [s.report(json!({"files": [{"path": "A", "scope": "full"}]}))], "The answer."]});
        s.play("", "Review A", script());
        let seen = s.lab.inspect("");
        assert_eq!(
            (seen.errors(), seen.access(["A"])),
            (vec!["claim_exceeds_observed A".into()], ["unknown"]),
            "{}",
            seen.json
        );
        if s.host != Opencode {
            assert!(s.last_request("main").contains("USERS-HOOK"));
            assert!(s.lab.beside("home/server-started").exists());
        }
        // Under `run` as well, nothing is recorded twice.
        let trust = if s.host == Codex {
            "--dangerously-bypass-hook-trust"
        } else {
            ""
        };
        s.play_with("sidelight run --id t --", trust, "Review A", script());
        assert_eq!(
            s.lab
                .sh("ls ../store/tasks/t/handoffs ../store/tasks/t/reports | grep -c 00..json"),
            "2\n"
        );
        assert_eq!(
            (
                s.lab.inspect("t").errors().len(),
                s.lab.sh("ls ../store/tasks | wc -l")
            ),
            (1, "2\n".into())
        );
    });
}

#[test]
fn gemini_runs_with_its_prompt_and_instruction_files_recorded() {
    on(&[Gemini], |s| {
        s.lab
            .sh("echo 'RULE-1 @./more.md' >GEMINI.md; echo RULE-2 >more.md");
        s.run(
            "",
            "Review A and C",
            json!({"main": [[s.read("A", 1, 5)], "The answer."]}),
        );
        assert!(
            ["RULE-1", "RULE-2", "A line 5"]
                .iter()
                .all(|text| s.last_request("main").contains(text))
        );
        assert_eq!(s.instructions(), ["GEMINI.md", "more.md"]);
        assert_eq!(s.lab.inspect("t").access(["A"]), ["opened_unattributed"]);
    });
}

#[test]
fn opencode_gives_instructions_lines_and_child_tasks() {
    on(&[Opencode], |s| {
        s.lab.sh("echo RULE-1 >AGENTS.md");
        let full = |name: &str| s.report(json!({"files": [{"path": name, "scope": "full"}]}));
        let script = json!({
            "main": [[s.shell("head -3 C"), ["grep", {"pattern": "B line 7$"}]], [s.spawn("kid", "Review A.")], [s.message("kid", "Also check D.")], "The answer."],
            "kid": [[s.read("A", 10, 14)], [full("A")], "One.", [s.read("D", 1, 400)], [full("D")], "Two."]});
        s.run("", "Have it reviewed", script);
        let main = s.lab.inspect("t");
        let kid = s.lab.inspect("t.1");
        assert!(
            s.last_request("kid").contains("RULE-1")
                && s.last_request("kid").contains("Sidelight keeps a record")
        );
        assert_eq!(
            (
                s.instructions(),
                main.json["handoffs"].as_array().unwrap().len()
            ),
            (vec!["AGENTS.md".to_owned()], 1)
        );
        assert_eq!(
            (main.lines("C"), main.lines("B")),
            (&json!([[1, 3]]), &json!([[7, 7]])),
            "{}",
            main.json
        );
        assert_eq!(
            (kid.all_findings(), kid.verdict("D")),
            (vec!["claim_exceeds_observed A".into()], "consistent"),
            "{}",
            kid.json
        );
        s.assert_within_lines("kid", "t.1");
    });
}

#[test]
fn a_codex_script_that_raises_its_output_limit_has_all_its_lines() {
    on(&[Codex], |s| {
        s.lab.sh("seq -f 'big line %g' 3200 >big");
        let code = "// @exec: {\"max_output_tokens\": 50000}\ntext((await tools.exec_command({cmd: 'cat big', max_output_tokens: 50000})).output)";
        s.run("", "Read big", json!({"main": [[["exec", code]]]}));
        assert_eq!(
            (
                s.last_request("main").contains("big line 1650"),
                s.lab.inspect("t").lines("big")
            ),
            (true, &json!([[1, 3200]]))
        );
    });
}

#[test]
fn claude_code_works_a_job_through_the_ledger_and_cannot_answer_for_the_person() {
    on(&[Claude], |s| {
        s.lab.write("../policy.toml", "workers.copy.command = ['cp', '{input}', '{output}']\nchecks.same.command = ['cmp', '{input}', '{output}']");
        let server = json!({"command": "sidelight", "args": ["mcp", "--policy", "../policy.toml"], "alwaysLoad": true});
        s.lab.write(
            "../home/.claude.json",
            json!({"mcpServers": {"ledger": server}}).to_string(),
        );
        let call = |tool: &str, arguments| json!([[format!("mcp__ledger__{tool}"), arguments]]);
        let run = |mode| {
            call(
                "run_item",
                json!({"job_id": "<id>", "item_id": "a", "worker": "copy", "params": {"mode": mode}, "wait_seconds": 50}),
            )
        };
        let rule = json!({"id": "m", "text": "Safely", "input": "mode", "rule": "one_of", "values": ["safe"]});
        let items =
            json!([{"item_id": "a", "inputs": ["A"], "outputs": ["copy"], "checks": ["same"]}]);
        let script = json!({"main": [
            call("open_job", json!({"intent": "Copy", "constraints": [rule], "items": items})),
            run("fast"),
            call("ask_user", json!({"job_id": "<id>", "question": "May I go fast?"})),
            [s.shell("script -qec \"sidelight answer $(sidelight questions | head -1 | cut -c-10) yes\" /dev/null")],
            run("safe"),
            call("close_job", json!({"job_id": "<id>"}))]});
        s.play("", "Copy it", script);
        let request = s.last_request("main");
        assert!(
            request.contains("breaks rule m")
                && request.contains("under the MCP client is refused")
        );
        assert!(
            s.lab
                .sh("sidelight jobs --check")
                .contains("closed, complete; 1 verified")
        );
    });
}

#[test]
fn the_manuals_commands_for_hosts_work() {
    on(&[Claude], |s| {
        s.lab.write("A.md", "# Methods\n");
        let done = s.follow("docs/hosts.md", json!({}));
        assert_eq!(
            done.out.lines().filter(|line| *line == "done").count(),
            2,
            "{done:?}"
        );
        assert!(
            done.out.contains("tool results were recorded")
                && done.out.contains("from the message"),
            "{done:?}"
        );
        s.lab.write(
            "../home/policy.toml",
            crate::manual::blocks("docs/ledger.md", "toml"),
        );
        assert!(
            s.follow("docs/ledger.md", json!({}))
                .out
                .contains("Connected")
        );
    });
}
