//! What each command stores and refuses.

use std::{
    fs,
    os::unix::{fs::PermissionsExt, process::ExitStatusExt},
};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::lab::{Lab, NONE, until};

fn record(lab: &Lab, name: &str) -> Value {
    serde_json::from_slice(&fs::read(lab.task(name)).unwrap()).unwrap()
}

#[test]
fn begin_and_end_record_a_task_that_something_else_runs() {
    let lab = Lab::new();
    let id = lab.sh("sidelight begin --input A --message 'Review A'");
    let id = id.trim();
    assert_eq!(lab.inspect(id).all_findings(), ["unfinished"]);
    lab.try_sh(&format!("sidelight run --resume {id} -- true"))
        .exits(125, "sidelight end");
    lab.sh(&format!(
        "sidelight handoff {id} --input B; sidelight hash-verify --task {id} B; echo x >>A; sidelight end {id}"
    ));
    let seen = lab.inspect(id);
    assert_eq!(
        (seen.access(["A", "B"]), seen.findings()),
        (["unknown"; 2], vec!["input_modified A".into()])
    );
    assert_eq!(seen.json["handoffs"][0]["timing_basis"], "declared");
    assert_eq!(seen.observed("B")["hash_checks"][0]["result"], "match");
    lab.try_sh(&format!("sidelight end {id}"))
        .exits(2, "returned already");
    lab.sh("sidelight begin --id past --retrospective --input A");
    assert_eq!(
        lab.inspect("past").file("A")["supplied"][0]["timing"],
        "retrospective"
    );
}

#[test]
fn a_forbidden_handoff_is_recorded_and_fails() {
    let lab = Lab::new();
    let mut run = lab.launch("--id t --no-follow-up --no-reassign", "pause");
    run.await_pause();
    lab.try_sh("sidelight handoff t --input D")
        .exits(1, "not permit");
    run.go_on().finish().ok();
    lab.try_sh("sidelight run --resume t -- touch ran")
        .exits(125, "Nothing ran.");
    lab.try_sh("sidelight run --reassign t --reason x -- touch ran")
        .exits(125, "Nothing ran.");
    let seen = lab.inspect("t");
    assert_eq!(seen.findings(), ["handoff_not_permitted"; 3]);
    assert!(seen.json["runs"].as_array().unwrap().len() == 1 && !lab.path("ran").exists());
}

#[test]
fn a_worker_cannot_hand_off_to_itself() {
    for lab in [Lab::new(), Lab::unprivileged()] {
        let hidden = "env -u SIDELIGHT_TASK sidelight handoff t --input D";
        let worker = format!(
            "! sidelight handoff t --input D && ! {hidden} && ! sidelight run -- sidelight handoff t --input D"
        );
        assert_eq!(
            lab.run("", &worker).json["handoffs"]
                .as_array()
                .unwrap()
                .len(),
            1
        );
    }
}

#[test]
fn a_running_task_cannot_be_run_again_or_ended() {
    let lab = Lab::new();
    let mut run = lab.launch("--id t", "pause");
    run.await_pause();
    lab.try_sh("sidelight run --resume t -- true")
        .exits(125, "is running");
    lab.try_sh("sidelight end t").exits(2, "is running");
    assert!(lab.sh("sidelight list").contains("running"));
    run.go_on().finish().ok();
    assert!(lab.sh("sidelight list").contains("exit 0"));
}

#[test]
fn texts_are_kept_and_input_contents_and_the_environment_are_not() {
    let lab = Lab::new();
    lab.write("payload", r#"{"n": 123456789012345678901234567890}"#);
    lab.sh("SECRET=hunter2 sidelight run --id t --input A --contract B --instructions C --message hello --payload payload -- cat A");
    let handoff = record(&lab, "t/handoffs/001.json");
    assert_eq!(
        (&handoff["message"], &handoff["items"][0]["lines"]),
        (&"hello".into(), &400.into())
    );
    lab.sh("cd ../store; grep -rq 'B line 7' .; grep -rq 'C line 7' .; grep -rq 123456789012345678901234567890 .");
    lab.sh("cd ../store; not grep -r -e 'A line' -e hunter2 .");
    assert_eq!(
        fs::metadata(lab.task("")).unwrap().permissions().mode() & 0o777,
        0o700
    );
    lab.sh(
        "sidelight begin --keep-inputs --input A; cmp A ../store/inputs/$(sha256sum A | cut -c-64)",
    );
}

#[test]
fn a_folder_supplies_what_its_ignore_files_allow() {
    let lab = Lab::new();
    lab.sh("mkdir -p .git src/target src/odd; echo target >.gitignore; printf '*.log\\n!keep.log\\n' >src/.gitignore");
    lab.sh("cd src; touch a .hidden x.log keep.log target/t; ln -s a link; mkfifo odd/.gitignore");
    lab.sh("sidelight run --store src/store --id t --input src -- true; mv src/store ..");
    let folder = &record(&lab, "t/handoffs/001.json")["folders"][0];
    let names = |key: &str, of: fn(&Value) -> &str| {
        folder[key]
            .as_array()
            .unwrap()
            .iter()
            .map(|v| of(v).rsplit('/').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        names("manifest", |file| file["path"].as_str().unwrap()),
        [".gitignore", ".hidden", "a", "keep.log"]
    );
    assert_eq!(
        names("exclusions", |entry| entry["reason"].as_str().unwrap()),
        ["symlink", "special_file", "store", "ignored", "ignored"]
    );
    assert_eq!(lab.inspect("t").findings(), NONE);
}

#[test]
fn the_store_comes_from_the_flag_then_the_environment() {
    let lab = Lab::new();
    lab.sh("sidelight --store ../one begin --id a && sidelight begin --id b --store ../one && sidelight begin --id c");
    lab.sh("unset SIDELIGHT_STORE; XDG_STATE_HOME=$HOME/state sidelight begin --id d && sidelight begin --id e");
    lab.sh("cd ..; ls one/tasks/a one/tasks/b store/tasks/c home/state/sidelight/tasks/d home/.local/state/sidelight/tasks/e");
    let long = format!("../{}", "long".repeat(50));
    let worker = "sidelight hash-verify A && case $SIDELIGHT_REPORT in $SIDELIGHT_STORE/*) exit 9;; /*) echo $SIDELIGHT_TASK; esac";
    assert!(
        lab.launch(&format!("--store {long} --id t --input A"), worker)
            .finish()
            .ok()
            .ends_with("match  A\nt\n")
    );
}

#[test]
fn inspect_takes_the_latest_task_by_default() {
    let lab = Lab::new();
    lab.try_sh("sidelight inspect").exits(2, "there is no task");
    lab.sh("sidelight begin --id z; sidelight run --id m -- sidelight begin --id child");
    assert_eq!(lab.inspect("").json["task"], "m");
    lab.try_sh("sidelight inspect nope")
        .exits(2, "there is no task nope");
    lab.sh("sidelight inspect z --format json --output ../out; grep -q sidelight/1 ../out");
    lab.sh("sidelight inspect z --output ../z.html; grep -q '^<!DOCTYPE' ../z.html");
}

#[test]
fn hash_verify_exits_1_on_a_change_and_2_on_a_file_never_supplied() {
    let lab = Lab::new();
    let worker = "echo x >>A; rm B; for file in A B C; do sidelight hash-verify $file >/dev/null || echo $?; done";
    assert_eq!(
        lab.launch("--input A --input B", worker).finish().ok(),
        "1\n1\n2\n"
    );
    lab.try_sh("sidelight hash-verify A").exits(2, "--task");
}

#[test]
fn a_command_that_cannot_run_exits_as_env_does() {
    let lab = Lab::new();
    lab.try_sh("sidelight run --id t -- no-such-program")
        .exits(127, "cannot run no-such-program: no such file");
    lab.try_sh("sidelight run --input A B -- true")
        .exits(127, "an --input of its own");
    lab.try_sh("sidelight run -- ./A")
        .exits(126, "permission denied");
    assert_eq!(
        lab.inspect("t").json["runs"][0]["return"]["exit_code"],
        json!(127)
    );
}

#[test]
fn the_summary_goes_to_standard_error_unless_quiet() {
    let lab = Lab::new();
    assert_eq!(
        lab.try_sh("sidelight run --id t -- echo hi")
            .exits(0, "sidelight inspect t")
            .out,
        "hi\n"
    );
    assert_eq!(lab.try_sh("sidelight run --quiet -- true").err, "");
}

#[test]
fn slow_hashing_shows_progress_on_a_terminal_only() {
    needs!("script");
    let lab = Lab::new();
    // Each is stopped once hashing has been going for a while, so the file's size costs no time.
    lab.sh("truncate -s 1T huge");
    let mut on_terminal = lab.start("TERM=xterm script -qec 'stty cols 80; exec sidelight begin --input huge' /dev/null | stdbuf -o0 tr '\\r' '\\n'");
    let piped = lab.start("exec sidelight begin --input huge");
    while !on_terminal.line().contains("hashing") {}
    for pid in [
        on_terminal.descendant("sidelight"),
        piped.descendant("sidelight"),
    ] {
        nix::sys::signal::kill(pid, nix::sys::signal::SIGKILL).unwrap();
    }
    assert_eq!(piped.finish().err, "");
}

#[test]
fn a_signal_during_keep_inputs_leaves_no_partial_copy() {
    let lab = Lab::new();
    lab.sh("truncate -s 50G big");
    for (name, worker) in [("run", "-- true"), ("begin", "")] {
        let sealing = lab.start(&format!(
            "exec sidelight {name} --keep-inputs --input big {worker}"
        ));
        let copies = || std::fs::read_dir(lab.beside("store/inputs")).map_or(0, Iterator::count);
        until("the copy to start", || copies() == 1);
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(sealing.pid()), Signal::SIGTERM).unwrap();
        assert_eq!(sealing.finish().status.signal(), Some(libc::SIGTERM));
        assert_eq!(copies(), 0);
        assert_eq!(lab.sh("sidelight list --format json"), "[]\n");
    }
}
