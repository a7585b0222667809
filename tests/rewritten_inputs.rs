//! Named inputs that change between opens. The benchmark's `inserts` times this.

use crate::lab::{Lab, Seen};

/// A worker's command that prints how many hash checks have been recorded so far.
const COUNT_HASHES: &str =
    "grep -c hash_verify $SIDELIGHT_STORE/tasks/t/observations/001.kernel.jsonl || true";

fn checks_at_open(seen: &Seen, name: &str) -> Vec<String> {
    let checks = seen.observed(name)["hash_checks"].as_array().unwrap();
    let at_open = checks.iter().filter(|check| check["trigger"] == "open");
    at_open
        .map(|check| check["result"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn an_input_that_the_worker_has_changed_is_not_hashed_at_each_open() {
    needs!("root");
    let worker = "echo more >>A
        until grep -q modify $SIDELIGHT_STORE/tasks/t/observations/*; do :; done
        for n in $(seq 20); do echo more >>A; done";
    let seen = Lab::new().run("--input A", worker);
    assert_eq!(checks_at_open(&seen, "A"), ["match"]);
    assert_eq!(seen.findings(), ["input_modified A"]);
}

#[test]
fn a_large_input_that_another_has_changed_is_hashed_before_the_worker_can_write() {
    needs!("root");
    let lab = Lab::new();
    lab.sh("truncate -s 5M large");
    let seen = lab.run_with(
        "--input large",
        "pause; echo mine >>large",
        "echo theirs >>large",
    );
    assert_eq!(checks_at_open(&seen, "large"), ["mismatch"]);
    assert_eq!(seen.errors(), ["input_changed large"]);
}

#[test]
fn a_long_hash_lets_the_open_go_and_finishes_afterwards() {
    needs!("root");
    let worker = format!("pause; exec 7<A; {COUNT_HASHES}");
    // Processors and their load differ, so the file doubles until its hash outlasts the wait.
    for megabytes in [128, 256, 512, 1024, 2048, 4096] {
        let lab = Lab::new();
        let mut run = lab.launch("--id t --input A", &worker);
        run.await_pause();
        lab.sh(&format!("truncate -s {megabytes}M A"));
        let hashes_after_open = run.go_on().finish().ok();
        assert_eq!(checks_at_open(&lab.inspect("t"), "A"), ["mismatch"]);
        if hashes_after_open == "0\n" {
            return;
        }
    }
    panic!("each open waited for the end of its hash");
}

#[test]
fn a_large_input_that_has_not_changed_is_hashed_at_the_return() {
    needs!("root");
    let lab = Lab::new();
    lab.sh("truncate -s 5M large");
    let worker = format!("exec 7<large; {COUNT_HASHES}");
    let hashes_after_open = lab.launch("--id t --input large", &worker).finish().ok();
    assert_eq!(hashes_after_open, "0\n");
    assert_eq!(checks_at_open(&lab.inspect("t"), "large"), ["match"]);
}

#[test]
fn a_worker_can_take_a_lease_on_a_large_input_which_is_still_hashed() {
    needs!("root", "python3");
    for meanwhile in ["true", "touch large"] {
        let lab = Lab::new();
        lab.install("tests/workers/hard.py");
        lab.sh("truncate -s 5M large");
        let seen = lab.run_with(
            "--input large",
            "pause; hard.py take_a_lease large",
            meanwhile,
        );
        assert_eq!(seen.json["runs"][0]["return"]["exit_code"], 0);
        assert_eq!(checks_at_open(&seen, "large"), ["match"], "{meanwhile}");
    }
}

#[test]
fn a_large_input_that_is_swapped_for_the_workers_first_open_is_found_out() {
    needs!("root");
    let lab = Lab::new();
    lab.sh("truncate -s 5M large; truncate -s 6M ../other");
    let seen = lab.run_with(
        "--input large",
        "pause; echo mine >>large",
        // The observer answers once it has caught up.
        "mv ../other large; not sidelight hash-verify --task t large",
    );
    assert_eq!(checks_at_open(&seen, "large"), ["mismatch"]);
}

#[test]
fn a_large_input_that_changes_unseen_after_its_open_is_not_said_to_have_changed_before() {
    needs!("root", "python3");
    let lab = Lab::new();
    lab.install("tests/workers/hard.py");
    lab.sh("truncate -s 5M large");
    let mut outsider = lab.start("exec hard.py map_and_write_later large");
    outsider.await_pause();
    let mut run = lab.launch("--id t --input large", "cat large >/dev/null; pause");
    run.await_pause();
    outsider.go_on().finish().ok();
    run.go_on().finish().ok();
    let seen = lab.inspect("t");
    assert_eq!(seen.findings(), ["input_modified large"]);
    assert_eq!(checks_at_open(&seen, "large"), crate::lab::NONE);
}
