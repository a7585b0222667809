//! `prune`, and all that it must leave.

use crate::lab::{Lab, NONE};

fn left(lab: &Lab) -> String {
    lab.sh("cd ../store/tasks; echo $(ls)").trim().to_owned()
}

#[test]
fn old_tasks_go_whole_and_a_dry_run_changes_nothing() {
    let lab = Lab::new();
    lab.sh("for id in old resumed new; do sidelight run --id $id -- true; done");
    for id in ["old", "resumed"] {
        lab.backdate(id);
    }
    lab.sh("sidelight handoff resumed --retrospective --message later");
    let all = || lab.sh("find ../store -printf '%p %s %T@\\n' | sort");
    let before = all();
    assert_eq!(
        (lab.sh("sidelight prune --older-than 30d --dry-run"), all()),
        ("would remove old\n".into(), before)
    );
    assert_eq!(
        lab.try_sh("sidelight prune --older-than 30d")
            .exits(0, "removed 1 task from before")
            .out,
        "removed old\n"
    );
    assert_eq!(
        (
            left(&lab),
            lab.sh("cd ../store; find . -path ./tasks -prune -o -type f -print")
        ),
        ("new resumed".into(), "".into())
    );
    for bad in ["", "--older-than 30", "--older-than 3M", "--older-than -1d"] {
        lab.try_sh(&format!("sidelight prune {bad}"))
            .exits(2, "older-than");
    }
    assert_eq!(left(&lab), "new resumed");
}

#[test]
fn a_task_that_runs_or_may_run_stays_with_its_family() {
    let lab = Lab::new();
    let mut running = lab.launch("--id running", "sidelight run --id done -- true; pause");
    let mut killed = lab.launch("--id killed", "pause");
    running.await_pause();
    killed.await_pause();
    killed.kill();
    killed.finish();
    lab.sh("sidelight run --id parent -- sidelight begin --id begun; sidelight begin --id broken; echo { >../store/tasks/broken/handoffs/001.json");
    crate::lab::until("the killed run's lock", || {
        !lab.sh("sidelight list | grep killed").contains("running")
    });
    let said = lab.sh("sidelight prune --older-than 0s");
    let reasons = [
        "kept running: it is running",
        "kept done: its relative running",
        "`sidelight end begun`",
        "kept broken: it cannot be read",
    ];
    assert!(reasons.iter().all(|reason| said.contains(reason)), "{said}");
    assert_eq!(left(&lab), "begun broken done parent running");
    running.go_on().finish().ok();
    assert_eq!(lab.inspect("running").findings(), NONE);
    lab.sh("sidelight end begun; sidelight prune --older-than 0s");
    assert_eq!(left(&lab), "broken");
}

#[test]
fn a_kept_input_goes_with_the_last_task_that_had_it() {
    let lab = Lab::new();
    lab.sh("sidelight run --id old --keep-inputs --input A --input B -- true; sidelight run --id new --keep-inputs --input B -- true");
    lab.backdate("old");
    lab.sh("touch -d '1 year ago' ../store/inputs/*; sidelight prune --older-than 1d");
    assert_eq!(
        lab.sh("ls ../store/inputs"),
        lab.sh("sha256sum B | cut -c-64")
    );
}

#[test]
fn a_kept_input_that_no_task_had_goes_once_no_sealing_can_need_it() {
    let lab = Lab::new();
    lab.sh(
        "sidelight begin --id lost --keep-inputs --input A; rm -r ../store/tasks/lost
        sidelight begin --id stays --keep-inputs --input B; touch ../store/inputs/notes",
    );
    let left_after = |age: &str| {
        lab.sh(&format!(
            "sidelight prune --older-than {age} >&2; ls ../store/inputs"
        ))
    };
    let all = lab.sh("ls ../store/inputs");
    assert_eq!(left_after("0s"), all);
    lab.sh("touch -d '2 hours ago' ../store/inputs/*");
    assert_eq!(left_after("1d"), all);
    assert_eq!(
        left_after("1h"),
        lab.sh("sha256sum B | cut -c-64; echo notes")
    );
}

#[test]
fn tasks_that_name_each_other_as_parents_go_together() {
    let lab = Lab::new();
    lab.sh("sidelight run --id a -- sidelight run --id b -- true");
    lab.sh(r#"sed -i 's/"parent": null/"parent": "b"/' ../store/tasks/a/task.json"#);
    lab.backdate("b");
    assert_eq!(
        lab.sh("sidelight prune --older-than 1d"),
        "kept b: its relative a stays\n"
    );
    assert_eq!(
        lab.sh("sidelight prune --older-than 0s | sort"),
        "removed a\nremoved b\n"
    );
}

#[test]
fn a_prune_that_races_with_resumed_runs_never_takes_a_running_task() {
    let lab = Lab::new();
    let pruner = lab.start("while :; do sidelight prune --older-than 0s >/dev/null 2>&1; done");
    let worker = "sh -c 'sleep 0.02; test -e $SIDELIGHT_STORE/tasks/t/task.json'";
    let statuses = lab.sh(&format!(
        "for n in $(seq 30); do for flag in --id --resume; do sidelight run -q $flag t -- {worker} && echo 0 || echo $?; done
        while test -e ../store/tasks/t; do sleep 0.01; done; done"
    ));
    drop(pruner);
    assert!(
        statuses
            .lines()
            .all(|status| ["0", "125"].contains(&status))
            && statuses.contains("0\n"),
        "{statuses}"
    );
}

#[test]
fn a_killed_runs_temporary_folder_goes_and_a_task_that_stays_gets_its_report() {
    for (age, tasks_left) in [("0s", ""), ("1d", "t\n")] {
        let lab = Lab::new();
        let mut run = lab.launch("--id t --input A", r#"report '{"files": []}'; pause"#);
        run.await_pause();
        run.kill();
        run.finish();
        crate::lab::until("the run's processes to end", || {
            lab.try_sh("flock --nonblock --shared ../store/live/t.lock true")
                .status
                .success()
        });
        let left = lab.sh(&format!(
            "ls ../tmp/*/report.json >/dev/null; sidelight prune --older-than {age} >/dev/null
            ls -A ../tmp; find ../store/live -name 't.*'; ls ../store/tasks"
        ));
        assert_eq!(left, tasks_left);
        assert_eq!(
            lab.task("t/reports/001.json").exists(),
            !tasks_left.is_empty()
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_hooked_session_stays_while_its_host_lives_and_goes_whole_once_that_is_killed() {
    let lab = Lab::new();
    let hook = |session: &str, event: serde_json::Value| {
        let mut payload = serde_json::json!({"session_id": session, "cwd": lab.path(""), "transcript_path": lab.beside(session)});
        payload
            .as_object_mut()
            .unwrap()
            .extend(event.as_object().unwrap().clone());
        format!("echo '{payload}' | sidelight hook --adapter claude-code >/dev/null\n")
    };
    let start = serde_json::json!({"hook_event_name": "SessionStart", "source": "startup"});
    let dispatch = serde_json::json!({"hook_event_name": "PreToolUse", "tool_name": "Agent", "tool_use_id": "1", "tool_input": {"prompt": "Go"}});
    let host = [
        hook("silent", start.clone()),
        hook("busy", start),
        hook(
            "busy",
            serde_json::json!({"hook_event_name": "UserPromptSubmit", "prompt": "Hello"}),
        ),
        hook("busy", dispatch),
    ];
    lab.write("../claude", host.concat() + "echo paused; read _");
    let mut host = lab.start("exec sh ../claude");
    host.await_pause();
    let prune = "sidelight prune --older-than 0s >/dev/null; ls ../store/tasks | wc -l; ls -d ../store/live/*.session 2>/dev/null | wc -l";
    assert_eq!(lab.try_sh(prune).ok(), "2\n2\n");
    host.kill();
    host.finish();
    assert_eq!(lab.try_sh(prune).ok(), "0\n0\n");
    assert_eq!(lab.sh("ls -A ../tmp; find ../store/live ! -type d"), "");
}
