//! What is particular to Copilot CLI, Pi, Qwen Code, Kilo, Cline and opencode 2.

use super::*;
use crate::transcripts::Covered;

fn tasks(s: &Stage) -> Vec<String> {
    s.lab
        .sh("ls ../store/tasks")
        .lines()
        .map(str::to_owned)
        .collect()
}

#[test]
fn kilo_is_recorded_through_the_plugin_of_opencode() {
    sessions::a_session_is_recorded_and_checked_and_leaks_nothing(Kilo);
}

#[test]
fn setup_records_each_session_once_with_or_without_run() {
    on(&[Copilot, Pi, Qwen, Kilo], |s| {
        s.mark_files(&[("A", 100)]);
        let script = || json!({"main": [[s.read("A", 10, 14)], [s.claim(&["A"])], "The answer."]});
        s.setup("--install");
        s.play("", "Review A", script());
        let [task] = &tasks(&s)[..] else {
            panic!("{:?}", tasks(&s))
        };
        assert!(task.starts_with(&format!("{:?}-", s.host).to_lowercase()));
        s.run("", "Review A", script());
        for task in [task, "t"] {
            let seen = s.lab.inspect(task);
            assert_eq!(seen.shown("A"), &json!([[10, 14]]), "{}", seen.json);
            assert_eq!(seen.errors(), ["claim_exceeds_observed A"], "{}", seen.json);
            assert_eq!(seen.json["handoffs"].as_array().unwrap().len(), 1);
        }
        s.setup("--remove");
        s.play("", "Review A", json!({"main": ["The answer."]}));
        assert_eq!(tasks(&s).len(), 2);
    });
}

#[test]
fn a_session_of_copilot_that_runs_the_hooks_of_claude_code_is_recorded_as_its_own_and_once() {
    on(&[Copilot], |s| {
        s.mark_files(&[("A", 100), ("B", 100)]);
        s.lab
            .sh("CLAUDE_CONFIG_DIR=$PWD/.claude sidelight setup claude-code --install");
        let play = |wrapper: &str| {
            let script = json!({
                "main": [[s.read("A", 10, 14)], [s.spawn("kid", "Review B.")], "The answer."],
                "kid": [[s.read("B", 1, 5)], "One."]});
            s.play(
                &format!("env COPILOT_ALLOW_ALL=true {wrapper}"),
                "Review A",
                script,
            );
            let made = tasks(&s);
            assert_eq!(made.len(), 2, "{made:?}");
            for (task, name, lines) in [(&made[0], "A", [10, 14]), (&made[1], "B", [1, 5])] {
                let seen = s.lab.inspect(task);
                assert_eq!(seen.shown(name), &json!([lines]), "{}", seen.json);
                assert_eq!(seen.json["handoffs"].as_array().unwrap().len(), 1);
            }
            s.lab.sh("rm -r ../store/tasks/*");
            made[0].clone()
        };
        assert!(play("").starts_with("copilot-"));
        assert_eq!(play("sidelight run --id t --"), "t");
        s.setup("--install");
        assert!(play("").starts_with("copilot-"));
    });
}

#[test]
fn parallel_subagents_each_get_their_own_task() {
    on(&[Copilot, Qwen], |s| {
        s.mark_files(&[("A", 100), ("B", 100)]);
        let script = json!({
            "main": [[s.spawn("one", "Review A."), s.spawn("two", "Review B.")], "The answer."],
            "one": [{"after": ["two", 1], "then": [s.read("A", 1, 5)]}, "One."],
            "two": [{"after": ["one", 1], "then": [s.read("B", 1, 9)]}, "Two."]});
        s.run("", "Have them reviewed", script);
        live::assert_exact(&s, "one", &s.child_told("ROLE=one"), &["A"]);
        live::assert_exact(&s, "two", &s.child_told("ROLE=two"), &["B"]);
    });
}

#[test]
fn the_users_own_hooks_stay_and_a_qwen_that_the_agent_starts_is_not_taken_for_it() {
    on(&[Qwen], |s| {
        s.mark_files(&[("A", 100), ("B", 100)]);
        let hooks = |word: &str| json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": format!("echo {word} >>../fired")}]}]}});
        s.lab.sh("mkdir ../home/.qwen");
        s.lab
            .write("../home/.qwen/settings.json", hooks("user").to_string());
        s.lab.write("../defaults.json", hooks("system").to_string());
        let inner = s.shell("qwen --auth-type openai --yolo -p 'ROLE=inner Look' >/dev/null 2>&1");
        let script = json!({"main": [[s.read("A", 1, 5)], [inner], "The answer."], "inner": [[s.read("B", 1, 100)], "One."]});
        let defaults = s.lab.beside("defaults.json");
        s.play(
            &format!(
                "env QWEN_CODE_SYSTEM_DEFAULTS_PATH={} sidelight run --id t --",
                defaults.display()
            ),
            "Review A and B",
            script,
        );
        assert_eq!(s.requests("inner").len(), 2);
        live::assert_exact(&s, "main", "t", &["A", "B"]);
        assert_eq!(s.lab.sh("sort -u ../fired"), "system\nuser\n");
    });
}

#[test]
fn a_file_that_a_host_puts_in_the_prompt_is_shown_and_not_stored() {
    for (host, prompt, flags) in [
        (Pi, "Review", "@A"),
        (Qwen, "Review @A", ""),
        (Opencode2, "Review", "-f A"),
    ] {
        on(&[host], |s| {
            s.mark_files(&[("A", 100)]);
            s.play_with(
                "sidelight run --id t --input A --",
                flags,
                prompt,
                json!({"main": ["The answer."]}),
            );
            assert_eq!(s.lab.inspect("t").shown("A"), &json!([[1, 100]]));
            s.lab
                .sh("sidelight import latest; not grep -r 'up to' ../store");
        });
    }
}

#[test]
fn what_the_service_of_opencode_2_does_is_never_not_opened_or_unseen() {
    on(&[Opencode2], |s| {
        s.mark_files(&[("A", 100), ("B", 100), ("C", 100), ("answers", 100)]);
        s.lab
            .write("../script", "opencode run 'An earlier session'\n\"$@\"");
        let script = || {
            json!({
            "main": [[s.read("A", 10, 14)], [s.read("answers", 1, 100)], [s.spawn("kid", "Review B.")], "The answer."],
            "kid": [[s.read("B", 1, 5)], "One."]})
        };
        let flags = "--input A --input B --input C --withhold answers --";
        s.play(
            &format!("sh ../script sidelight run --id t {flags}"),
            "Review",
            script(),
        );
        let seen = s.lab.inspect("t");
        assert_eq!(seen.access(["A", "C"]), ["unknown"; 2]);
        assert_eq!(seen.observed("A")["reason"], "background_service");
        assert_eq!(seen.json["withheld"][0]["result"], "shown");
        live::assert_exact(&s, "main", "t", &["A", "B", "C"]);
        live::assert_exact(&s, "kid", "t.1", &["B"]);

        s.play_with(
            &format!("sidelight run --id own {flags}"),
            "--standalone",
            "Review",
            script(),
        );
        let seen = s.lab.inspect("own");
        assert!(seen.access(["A"])[0].starts_with("opened"), "{}", seen.json);
        assert_eq!(seen.shown("A"), &json!([[10, 14]]));
    });
}

#[test]
fn after_an_upgrade_of_opencode_the_sessions_of_both_versions_are_read() {
    on(&[Opencode], |mut s| {
        s.mark_files(&[("A", 100), ("B", 100)]);
        s.play(
            "",
            "Review A",
            json!({"main": [[s.read("A", 1, 5)], "One."]}),
        );
        let first = Covered::of(&s.lab, "").0["agents"][0]["id"].clone();
        s.host = Opencode2;
        s.play(
            "",
            "Review B",
            json!({"main": [[s.read("B", 1, 9)], "Two."]}),
        );
        assert_eq!(Covered::of(&s.lab, "").shown(), ["B [[1,9]]"]);
        assert_eq!(
            Covered::of(&s.lab, &first.to_string()).shown(),
            ["A [[1,5]]"]
        );
        assert_eq!(
            Covered::of(&s.lab, "--since 1h").0["sources"]
                .as_array()
                .unwrap()
                .len(),
            2
        );
    });
}

#[test]
fn cline_is_credited_only_with_what_it_sends_of_a_result() {
    on(&[Cline], |s| {
        s.mark_files(&[("A", 800), ("big", 6000)]);
        let whole = json!(["read_files", {"files": [{"path": s.lab.path("big")}]}]);
        // The third read makes the second outdated enough, and itself too.
        let script = json!({"main": [
            [s.shell("cat A")], [whole], [s.read("big", 1100, 2000)], [s.read("big", 2001, 2900)], [s.read("big", 3001, 3900)], "The answer."]});
        s.run("--must-read A --input big", "Review them", script);
        assert!(!s.requests("main").concat().contains("big line 2500 "));
        live::assert_exact(&s, "main", "t", &["A", "big"]);
        s.lab.try_sh("sidelight inspect t --check").exits(1, "");
    });
}

#[test]
fn each_hosts_session_is_listed_found_by_its_id_and_checked() {
    on(&[Copilot, Pi, Qwen, Cline, Kilo, Opencode2], |s| {
        s.lab.sh("mkdir src");
        s.mark_files(&[("src/A.py", 400)]);
        s.play("", "Look at it", json!({"main": [[s.read("src/A.py", 1, 5)], "I read all 400 lines of src/A.py in full."]}));
        let id = Covered::of(&s.lab, "").0["agents"][0]["id"]
            .as_str()
            .unwrap()
            .to_owned();
        let listed = s.lab.sh("sidelight sessions --format json");
        assert!(
            listed.contains(&id) && listed.contains("Look at it"),
            "{listed}"
        );
        let checked = s.lab.try_sh(&format!("sidelight check {id} --format json"));
        assert!(checked.out.contains("claim_"), "{checked:?}");
        s.lab
            .try_sh("mkdir ../other; cd ../other; git init -q; sidelight coverage")
            .exits(2, "");
    });
}
