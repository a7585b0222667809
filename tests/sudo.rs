//! Root for the observer, and nothing more for the worker.

use std::os::unix::fs::MetadataExt;

use crate::lab::{Lab, NOBODY, User};

const WAYS: [&str; 2] = [
    "sidelight run --sudo",
    "sudo $(command -v sidelight) --store $SIDELIGHT_STORE run",
];

#[test]
fn observation_is_full_and_the_worker_and_the_store_stay_the_callers() {
    needs!("root", "sudo");
    for way in WAYS {
        let lab = Lab::of(User::Sudoer);
        let worker = "head -c 1 A >/dev/null; pwd; grep -E '^(Uid|Gid|Cap(Prm|Eff|Amb))' /proc/self/status; if kill -0 1 2>&-; then exit 1; fi";
        let out = lab.sh(&format!(
            "{way} --id t --require-observer worker --input A --input C -- sh -ec \"{worker}\""
        ));
        assert_eq!(out, lab.sh(worker));
        let seen = lab.inspect("t");
        assert_eq!(
            (seen.access(["A", "C"]), &seen.observed("A")["programs"][0]),
            (["opened", "not_opened"], &"head".into())
        );
        assert_eq!(lab.sh("find ../store ! -user nobody"), "");
        assert_eq!(lab.task("t").metadata().unwrap().uid(), NOBODY);
    }
}

#[test]
fn the_flag_keeps_groups_environment_umask_and_limits() {
    needs!("root", "sudo");
    let lab = Lab::of(User::Sudoer);
    let with = |wrapper| {
        let worker = "id; umask; ulimit -a; env | grep -v -e ^SIDELIGHT_TASK -e ^SIDELIGHT_REPORT -e ^CLAUDE_CODE_PLUGIN_DIRS -e ^_= | sort";
        lab.sh(&format!(
            "umask 027; ulimit -Sn 321; export ODD='a b' LD_LIBRARY_PATH=/none; {wrapper} sh -c '{worker}'"
        ))
    };
    assert_eq!(with("sidelight run --sudo --"), with(""));
}

#[test]
fn follow_ups_and_hash_requests_work_under_sudo() {
    needs!("root", "sudo");
    let lab = Lab::of(User::Sudoer);
    lab.sh("mkdir -p d/e; cp C d/e");
    let seen = lab.run_with(
        "--sudo --input B",
        "pause; sidelight hash-verify B; cat D d/e/C",
        "sidelight handoff t --input D",
    );
    assert_eq!(
        seen.access(["B", "D", "d/e/C"]),
        ["not_opened", "opened", "opened"]
    );
}

#[test]
fn a_symlink_to_a_file_of_roots_reveals_nothing() {
    needs!("root", "sudo");
    for way in WAYS {
        let lab = Lab::of(User::Sudoer);
        lab.sh("sudo sh -c 'umask 077; echo classified >../secret; cp ../secret hard; mkdir ../closed'; ln -s ../secret link");
        for flags in [
            "--input link",
            "--contract link",
            "--message-file link",
            "--store ../closed/store",
        ] {
            lab.try_sh(&format!("{way} {flags} -- true"))
                .exits(125, "permission denied");
        }
        let worker = "ln -sf ../secret A; mv -f hard B; ln -s $PWD/link \\$SIDELIGHT_REPORT; sidelight hash-verify A; sidelight hash-verify B";
        let out = lab
            .try_sh(&format!(
                "{way} --id t --input A --input B -- env PATH=$PATH sh -c \"{worker}\""
            ))
            .out;
        let digest = &lab.sh("echo classified | sha256sum")[..64];
        assert!(
            out.matches("missing").count() == 2 && !out.contains(digest),
            "{out}"
        );
        lab.sh(&format!("not grep -r -e classified -e {digest} ../store"));
    }
}

#[test]
fn a_refused_sudo_runs_nothing() {
    needs!("root", "sudo");
    let lab = Lab::of(User::Sudoer);
    std::fs::write(lab.beside("sudoers"), "Defaults !fqdn\n").unwrap();
    lab.try_sh("setsid -w sidelight run --sudo -- touch ran")
        .exits(125, "Nothing ran.");
    assert!(!lab.path("ran").exists());
}
