//! Faults in observing and recording. The worker finishes, and the record says that it is not whole.

use std::{thread, time::Duration};

use nix::sys::signal::{SIGKILL, SIGSTOP, kill};

use crate::lab::{Lab, Running, Seen, report, until};

/// The worker opens A and claims it after `fault` has struck, and must not be accused.
fn survive(lab: &Lab, fault: impl FnOnce(&Running)) -> Seen {
    let mut run = lab.launch(
        "--id t --input A --input C",
        &format!(
            "pause; wc -l <A; {}",
            report(&[("A", "full"), ("C", "not_read")])
        ),
    );
    run.await_pause();
    fault(&run);
    assert_eq!(run.go_on().finish().ok(), "400\n");
    let seen = lab.inspect("t");
    assert_not_whole(&seen);
    seen
}

#[track_caller]
fn assert_not_whole(seen: &Seen) {
    assert_eq!(
        (&seen.telemetry()["coverage"], seen.access(["C"])),
        (&"partial".into(), ["unknown"]),
        "{}",
        seen.json
    );
    assert!(
        seen.json["findings"]
            .as_array()
            .unwrap()
            .iter()
            .all(|finding| finding["level"] != "error"),
        "{}",
        seen.json
    );
}

#[test]
fn a_killed_or_stopped_observer_fails_nobody() {
    for signal in [SIGKILL, SIGSTOP] {
        for lab in [Lab::new(), Lab::unprivileged()] {
            let seen = survive(&lab, |run| {
                kill(run.descendant("sidelight-watch"), signal).unwrap();
                lab.try_sh("sidelight handoff t --message more")
                    .exits(0, "may not be watched");
            });
            assert_eq!(seen.observed("C")["reason"], "observer_lost");
        }
    }
}

#[test]
fn a_stopped_observer_lets_go_of_the_worker_a_sibling_and_an_outsider() {
    needs!("root");
    survive(&Lab::new(), |run| {
        kill(run.descendant("sidelight-watch"), SIGSTOP).unwrap()
    });
    let lab = Lab::new();
    survive(&lab, |run| {
        kill(run.descendant("sidelight-watch"), SIGSTOP).unwrap();
        assert_eq!(lab.sh("unshare --mount wc -l A"), "400 A\n");
    });
    let lab = Lab::new();
    survive(&lab, |run| {
        kill(run.descendant("sidelight-watch"), SIGSTOP).unwrap();
        assert_eq!(lab.sh("wc -l A"), "400 A\n");
    });
}

/// Each further filesystem has a group that is newer than the gate's, and whose end waits for a held open.
#[test]
fn a_stopped_observer_of_two_filesystems_lets_go_of_the_worker() {
    needs!("root");
    let elsewhere = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    let elsewhere = elsewhere.path().display();
    let lab = Lab::new();
    let mut run = lab.launch(
        &format!("--id t --input A --input {elsewhere}"),
        &format!("pause; timeout 20 cat {elsewhere} A | wc -l"),
    );
    run.await_pause();
    kill(run.descendant("sidelight-watch"), SIGSTOP).unwrap();
    assert_eq!(run.go_on().finish().ok(), "400\n");
}

#[test]
fn an_observer_out_of_descriptors_fails_no_open() {
    needs!("root", "prlimit");
    for spare in [0, 1, 3] {
        let lab = Lab::new();
        survive(&lab, |run| {
            let observer = run.descendant("sidelight-watch");
            let is_free =
                |fd: &u32| std::fs::symlink_metadata(format!("/proc/{observer}/fd/{fd}")).is_err();
            lab.sh(&format!(
                "prlimit --pid {observer} --nofile={}",
                (0..).filter(is_free).nth(spare).unwrap()
            ));
        });
    }
}

#[test]
fn under_any_descriptor_limit_the_worker_runs_or_nothing_does() {
    let lab = Lab::new();
    let mut ran = 0;
    for limit in 4..32 {
        let done = lab.try_sh(&format!(
            "ulimit -n {limit}; exec sidelight run --id t{limit} --input A -- wc -l A"
        ));
        if done.status.success() {
            ran += 1;
            assert_eq!(done.out, "400 A\n");
            assert_ne!(
                lab.inspect(&format!("t{limit}")).access(["A"]),
                ["not_opened"]
            );
        } else {
            done.exits(125, "Nothing ran.");
        }
    }
    assert!(ran > 0);
}

#[test]
fn a_full_store_fails_no_worker_and_loses_no_report() {
    needs!("root");
    let lab = Lab::new();
    for n in 0..200 {
        lab.write(&format!("many/{n}"), "x");
    }
    let worker = r#"cat /dev/zero >../store/filler; cat many/* C >/dev/null; echo '{"files": []}' >$SIDELIGHT_REPORT; exit 7"#;
    lab.write("../worker", worker);
    lab.write(
        "../script",
        "mkdir ../store; mount -t tmpfs -o size=256k none ../store
        sidelight run --id t --input C -- sh ../worker; status=$?; cp -r ../store/tasks/t ../copy; exit $status",
    );
    lab.try_sh("unshare --mount sh ../script")
        .exits(7, "the report is kept");
    let seen = lab.inspect("../copy");
    assert_not_whole(&seen);
    assert!(seen.findings().contains(&"unfinished".into()));
    assert_eq!(lab.sh("cat ../tmp/*/report.json"), "{\"files\": []}\n");
}

#[test]
fn a_limit_on_file_size_fails_no_worker() {
    let lab = Lab::new();
    for n in 0..200 {
        lab.write(&format!("many/{n}"), "x");
    }
    lab.try_sh(
        "ulimit -f 8; sidelight run --id t --input C -- sh -c 'cat many/* >/dev/null; exit 7'",
    )
    .exits(7, "unfinished");
    assert_not_whole(&lab.inspect("t"));
}

#[test]
fn killed_at_200_moments_every_task_inspects_and_keeps_its_acknowledged_handoffs() {
    let lab = Lab::new();
    let worker = format!("cat A >/dev/null; sleep 0.02; {}", report(&[("A", "full")]));
    // The moments are spread over the length of a whole run on this machine.
    let started = std::time::Instant::now();
    lab.launch("--input A", &worker).finish().ok();
    let span = started.elapsed().as_micros() as u64 * 2;
    let mut seed = 1_u64;
    let mut states = [0; 3];
    for n in 0..200 {
        seed = seed
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        let mut run = lab.launch(&format!("--id t{n} --input A"), &worker);
        let mut coordinator = lab.start(&format!(
            "while :; do sidelight handoff t{n} --input B 2>&- && echo; done"
        ));
        thread::sleep(Duration::from_micros((seed >> 33) % span));
        run.kill();
        coordinator.kill();
        let acknowledged = coordinator.finish().out.len();
        run.finish();
        if !lab.task(&format!("t{n}")).exists() {
            assert_eq!(acknowledged, 0);
            states[0] += 1;
            continue;
        }
        let seen = lab.inspect(&format!("t{n}"));
        assert!(seen.json["handoffs"].as_array().unwrap().len() > acknowledged);
        assert!(
            seen.json["findings"]
                .as_array()
                .unwrap()
                .iter()
                .all(|finding| finding["level"] != "error"),
            "{}",
            seen.json
        );
        let returned = !seen.json["runs"][0]["return"].is_null();
        assert!(returned || seen.findings().contains(&"unfinished".into()));
        states[1 + usize::from(returned)] += 1;
    }
    assert!(states[1] > 0, "no kill fell within a run: {states:?}");
}

#[test]
fn a_killed_run_leaves_no_process_and_can_be_resumed() {
    for lab in [Lab::new(), Lab::unprivileged()] {
        let mut run = lab.launch("--id t --input A", "pause");
        run.await_pause();
        let helpers = ["sidelight-watch", "signal-witness"].map(|name| run.descendant(name));
        run.kill();
        let is_running = |pid| {
            std::fs::read_to_string(format!("/proc/{pid}/stat"))
                .is_ok_and(|stat| !stat.contains(") Z"))
        };
        until("the helpers to exit", || {
            !helpers.into_iter().any(is_running)
        });
        lab.try_sh("sidelight handoff t --input B")
            .exits(2, "--resume");
        lab.sh("sidelight run --resume t -- true");
        assert_eq!(lab.inspect("t").findings(), ["unfinished"]);
    }
}

#[test]
fn a_long_return_can_be_interrupted() {
    let lab = Lab::new();
    let mut run = lab.launch(
        "--id t --input A",
        "truncate -s 1T A; trap '' TERM; echo ready",
    );
    run.line();
    let pid = nix::unistd::Pid::from_raw(run.pid());
    until("the wrapper to end", || {
        kill(pid, nix::sys::signal::SIGTERM).unwrap();
        std::fs::read_to_string(format!("/proc/{pid}/stat"))
            .unwrap()
            .contains(") Z")
    });
    assert!(lab.inspect("t").findings().contains(&"unfinished".into()));
}

#[test]
fn a_fifo_among_the_streams_does_not_hang_the_return() {
    let fifo = "mkfifo $SIDELIGHT_STORE/tasks/t/observations/001.x.jsonl; exit 7";
    Lab::new()
        .launch("--id t", fifo)
        .finish()
        .exits(7, "not a regular file");
}
