//! Installed hooks, called as a host would: over several turns, through kills, and across an upgrade.

use serde_json::{Value, json};

use crate::{
    lab::{Lab, NONE, Seen, repository},
    transcripts,
    transcripts::{Claude, Covered},
};

const HOOK: &str = "sidelight hook --adapter claude-code";

struct Host {
    lab: Lab,
    transcript: Claude,
}

impl Host {
    fn new() -> Self {
        let lab = transcripts::lab();
        let transcript = Claude::in_folder(lab.sh("pwd").trim(), "s", "Start");
        Self { lab, transcript }
    }

    fn save_payload(&self, event: &str, mut keys: Value) {
        keys["hook_event_name"] = event.into();
        keys["session_id"] = "s".into();
        keys["cwd"] = self.lab.sh("pwd").trim().into();
        keys["transcript_path"] = json!(self.lab.beside("s.jsonl"));
        self.transcript.save(&self.lab, "../s.jsonl");
        self.lab.write("../payload", keys.to_string());
    }

    fn tell(&self, event: &str, keys: Value) {
        self.save_payload(event, keys);
        let done = self.lab.try_sh(&format!("{HOOK} <../payload"));
        assert_eq!(done.err, "");
    }

    fn prompt(&mut self, text: &str) {
        self.tell("UserPromptSubmit", json!({"prompt": text}));
        self.transcript = self.transcript.clone().says("user", json!(text));
    }

    fn read(&mut self, name: &str, first: u32, last: u32) {
        self.transcript = self.transcript.clone().reads(name, first, last);
    }

    fn claim(&self, name: &str) {
        let report = json!({"files": [{"path": name, "scope": "full"}]});
        self.lab.sh(&format!(
            "echo '{report}' >../report; sidelight report --task {} ../report",
            self.task()
        ));
    }

    fn stop(&self) {
        self.tell("Stop", json!({}));
    }

    /// Takes one more turn, and inspects the task, which must be valid.
    fn go_on_and_claim(&mut self, name: &str) -> Seen {
        self.prompt("Go on");
        self.claim(name);
        self.stop();
        self.lab.sh(&format!("sidelight validate {}", self.task()));
        self.lab.inspect(&self.task())
    }

    fn task(&self) -> String {
        self.lab.sh("ls ../store/tasks | head -1").trim().to_owned()
    }
}

#[test]
fn later_turns_add_to_earlier_lines_and_old_text_is_read_again_only_for_a_new_file() {
    let mut host = Host::new();
    host.prompt("Review A");
    host.read("B", 1, 100);
    host.read("A", 1, 50);
    host.claim("A");
    host.stop();
    // Were the old text read again, these would no longer be lines of A.
    host.prompt("Go on");
    host.read("A", 51, 100);
    host.claim("A");
    host.save_payload("Stop", json!({}));
    host.lab.sh(&format!(
        "sed -i '/ A line 7 /s/telling/TALLING/g' ../s.jsonl; {HOOK} <../payload"
    ));
    let seen = host.lab.inspect(&host.task());
    assert_eq!(
        (seen.errors(), seen.verdict("A")),
        (vec!["claim_exceeds_observed A".into()], "consistent")
    );
    assert_eq!(seen.json["handoffs"][1]["files"], 0);

    host.prompt("And C?");
    host.claim("C");
    host.stop();
    assert_eq!(host.lab.inspect(&host.task()).verdict("C"), "contradicted");
    assert_eq!(Covered::of(&host.lab, "").total(), [100, 100, 0]);
}

#[test]
fn a_session_that_is_resumed_after_a_kill_and_end_gets_a_new_run() {
    let mut host = Host::new();
    host.prompt("Review A");
    host.read("A", 1, 100);
    host.transcript.save(&host.lab, "../s.jsonl");
    host.lab.sh(&format!("sidelight end {}", host.task()));
    host.tell("SessionStart", json!({"source": "resume"}));
    let seen = host.go_on_and_claim("A");
    assert_eq!(
        (
            seen.json["runs"].as_array().unwrap().len(),
            seen.verdict("A")
        ),
        (2, "consistent")
    );
    assert_eq!(seen.findings(), NONE);
}

#[test]
fn a_hook_that_is_killed_at_any_write_leaves_a_valid_task_and_accuses_nobody() {
    needs!("strace");
    let mut kills = 0;
    for (event, keys) in [
        ("Stop", json!({})),
        ("UserPromptSubmit", json!({"prompt": "And B"})),
    ] {
        for call in [
            "pwrite64",
            "write",
            "fsync",
            "renameat,renameat2,rename,linkat",
        ] {
            for when in 1.. {
                let mut host = Host::new();
                host.prompt("Review A");
                host.read("A", 1, 100);
                host.claim("A");
                if event != "Stop" {
                    host.stop();
                }
                host.save_payload(event, keys.clone());
                let strace =
                    format!("strace -o /dev/null -e inject={call}:signal=KILL:when={when}");
                if host
                    .lab
                    .try_sh(&format!("{strace} {HOOK} <../payload"))
                    .status
                    .success()
                {
                    break;
                }
                kills += 1;
                let seen = host.go_on_and_claim("A");
                assert_eq!(
                    (seen.errors().len(), seen.verdict("A")),
                    (0, "consistent"),
                    "{event} {call} {when}"
                );
            }
        }
    }
    assert!(kills > 15, "{kills}");
}

#[test]
fn a_large_payload_is_handled_or_refused_in_words_under_a_memory_cap() {
    let mut host = Host::new();
    host.prompt("Review A");
    let call = |response: Value| json!({"tool_calls": [{"tool_use_id": "1", "tool_name": "Bash", "tool_response": response}]});
    for (response, words) in [
        (json!("a line\n".repeat(7_500_000)), ""),
        (json!("x".repeat(70_000_000)), "limit of 64 MiB"),
        (json!("many"), "limit of 2000000 values"),
    ] {
        host.save_payload("PostToolBatch", call(response));
        if words.contains("values") {
            let payload = std::fs::read_to_string(host.lab.beside("payload")).unwrap();
            host.lab.write(
                "../payload",
                payload.replace("\"many\"", &format!("[{}0]", "0,".repeat(30_000_000))),
            );
        }
        let done = host
            .lab
            .try_sh(&format!("ulimit -v 1000000; {HOOK} <../payload"))
            .exits(0, words);
        assert_eq!(done.err.is_empty(), words.is_empty(), "{done:?}");
    }
}

#[test]
fn a_session_that_another_version_began_gets_a_gap_and_goes_on_recording() {
    let mut host = Host::new();
    let frozen = repository().join("tests/frozen/sidelight-1/session");
    let copied = std::process::Command::new("tar")
        .arg("-cf")
        .arg(host.lab.beside("frozen.tar"))
        .arg("-C")
        .arg(frozen)
        .arg(".")
        .status();
    assert!(copied.unwrap().success());
    host.lab.sh("mkdir -p ../store; tar -xf ../frozen.tar -C ../store; sed -i \"s,/srv/project,$PWD,g\" ../store/live/*.agents");
    host.read("A", 1, 100);
    host.tell("SubagentStop", json!({"agent_id": "kid"}));
    host.stop();
    host.prompt("Review B");
    host.read("B", 1, 5);
    host.stop();
    let task = host.task();
    host.lab.sh(&format!(
        "sidelight validate {task}; sidelight validate {task}.1; sidelight inspect {task} --check"
    ));
    let seen = host.lab.inspect(&task);
    assert_eq!(seen.shown("B"), &json!([[1, 5]]));
    for task in [task.clone(), format!("{task}.1")] {
        let first_run = &host.lab.inspect(&task).json["runs"][0];
        assert!(first_run["return"].is_object());
        assert!(
            first_run["telemetry"][1]["reasons"]
                .as_array()
                .unwrap()
                .contains(&json!("upgraded"))
        );
    }
}

#[test]
fn the_sidelight_dialects_lines_count_as_shown_and_what_it_leaves_open_accuses_nobody() {
    let shell = json!({"is": "shell", "command": "awk 1 B", "output": {"head": transcripts::text("B", 1, 100)}});
    let lines = json!({"is": "lines", "path": "A", "lines": [[10, 14]], "total": 100});
    let places = json!({"is": "search", "output": "A:20:\nA:30:"});
    for (last, verdict) in [
        (json!({"is": "nothing"}), "contradicted"),
        (json!({"is": "files", "paths": ["A"]}), "unchecked"),
        (json!({"is": "unknown"}), "unchecked"),
    ] {
        let lab = transcripts::lab();
        lab.write(
            "../plugin.toml",
            "name = 'plugin'\nhooks.dialect = 'sidelight'\n",
        );
        let moments = [&shell, &lines, &places, &last]
            .map(|given| json!({"moment": "result", "call": "c", "given": given}));
        lab.write(
            "../payload",
            json!({"session": "s", "folder": lab.sh("pwd").trim(), "moments": moments}).to_string(),
        );
        let claim = crate::lab::report(&[("A", "full"), ("B", "full")]);
        let worker =
            format!("cat A B; sidelight hook --dialect sidelight --task t <../payload; {claim}");
        let seen = lab.run("--adapter ../plugin.toml --input A --input B", &worker);
        assert_eq!(seen.shown("A"), &json!([[10, 14], [20, 20], [30, 30]]));
        assert_eq!(
            ["A", "B"].map(|name| seen.verdict(name)),
            [verdict, "consistent"]
        );
    }
}

#[test]
fn the_lines_of_a_version_that_is_gone_do_not_support_a_claim_on_the_next() {
    let mut host = Host::new();
    host.prompt("Review A");
    host.read("A", 1, 100);
    host.stop();
    host.lab.write("A", transcripts::text("new", 1, 60));
    host.prompt("Review A again");
    host.claim("A");
    host.stop();
    assert_eq!(host.lab.inspect(&host.task()).verdict("A"), "unchecked");
}

#[test]
fn a_dispatch_that_was_refused_excuses_no_claim() {
    let mut host = Host::new();
    host.prompt("Review A");
    host.tell(
        "PreToolUse",
        json!({"tool_use_id": "d", "tool_name": "Agent", "tool_input": {"prompt": "Go"}}),
    );
    host.claim("A");
    host.save_payload("Stop", json!({}));
    host.lab.sh(&format!("sidelight end {}", host.task()));
    assert_eq!(host.lab.inspect(&host.task()).verdict("A"), "contradicted");
}

#[test]
fn a_subagent_that_no_call_dispatched_gets_one_task_however_many_hooks_name_it_at_once() {
    let mut host = Host::new();
    host.prompt("Run the workflow");
    let call = json!({"tool_use_id": "1", "tool_name": "Glob", "tool_response": ""});
    host.save_payload(
        "PostToolBatch",
        json!({"agent_id": "kid", "tool_calls": [call]}),
    );
    host.lab.sh(&format!(
        "for _ in 1 2 3 4 5 6; do {HOOK} <../payload & done; wait"
    ));
    assert_eq!(
        host.lab.inspect(&host.task()).json["children"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn a_plugins_lines_are_of_the_version_that_was_there_and_a_lost_payload_leaves_a_gap() {
    let lab = transcripts::lab();
    let folder = lab.sh("mkdir ../own; pwd");
    let tell = |moment: Value| {
        lab.write(
            "../payload",
            json!({"session": "s", "folder": folder.trim(), "moments": [moment]}).to_string(),
        );
        lab.sh("TMPDIR=$PWD/../own sidelight hook --adapter opencode <../payload");
    };
    let claim_and_end = |name: &str| {
        let report = json!({"files": [{"path": name, "scope": "full"}]});
        lab.sh(&format!("t=$(ls ../store/tasks); echo '{report}' | sidelight report --task $t; sidelight end $t; rmdir ../own; mkdir ../own"));
        lab.inspect("")
    };
    tell(json!({"moment": "prompt", "text": "Trim A"}));
    lab.sh("sed -i '21,$d' A");
    tell(
        json!({"moment": "result", "call": "1", "given": {"is": "lines", "path": "A", "lines": [[1, 20]]}}),
    );
    assert_eq!(claim_and_end("A").verdict("A"), "consistent");

    tell(json!({"moment": "prompt", "text": "Review B"}));
    lab.sh(r#"echo '{"session": "s", "moments": [' | sidelight hook --adapter opencode"#);
    let seen = claim_and_end("B");
    assert_eq!(
        (seen.verdict("B"), &seen.tools()["reasons"]),
        ("unchecked", &json!(["payload_changed"]))
    );
}
