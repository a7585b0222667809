//! No check passes for want of evidence, and no honest worker fails one.

use crate::lab::{Lab, report};

#[test]
fn a_plain_check_needs_what_was_demanded_to_be_known() {
    let lab = Lab::new();
    lab.run("--must-read A --transcript ../never.json", ":");
    lab.try_sh("sidelight inspect t --check")
        .exits(3, "must-read is not met");

    let mut killed = lab.launch("--id killed --must-read A", "pause");
    killed.await_pause();
    killed.kill();
    lab.try_sh("sidelight inspect killed --check")
        .exits(3, "has not returned");

    lab.sh("sidelight run --id blind --no-observe --withhold B -- true
        sidelight run --id parent -- sidelight run --id child --must-read A -- true
        sidelight run --id plain --input A -- true; sidelight inspect plain --check");
    lab.try_sh("sidelight inspect blind --check")
        .exits(3, "withheld is not met");
    lab.try_sh("sidelight inspect parent --check")
        .exits(3, "task child: must-read");
}

#[test]
fn a_check_takes_no_other_task_than_the_one_named() {
    let lab = Lab::new();
    lab.sh("sidelight begin --id lint-docs --input A; sidelight inspect lint");
    for check in [
        "inspect lint --check",
        "coverage lint --fail-under 50",
        "validate lint",
        "hash-verify A --task lint",
    ] {
        lab.try_sh(&format!("sidelight {check}"))
            .exits(2, "there is no task lint,");
    }
}

#[test]
fn no_false_claims_is_said_only_of_claims_that_were_checked() {
    let lead = |worker: &str| {
        let lab = Lab::new();
        lab.run("--no-observe --input A --inline B", worker);
        lab.sh("sidelight inspect t")
            .lines()
            .next()
            .unwrap()
            .to_owned()
    };
    for (worker, words) in [
        (":", "t: no report;"),
        ("report junk", "t: no report that can be read;"),
        (&report(&[]), "t: no claim in the report;"),
        (&report(&[("A", "full")]), "t: 1 unchecked claim;"),
        (&report(&[("B", "full")]), "t: 0 false claims;"),
    ] {
        assert!(lead(worker).contains(words), "{}", lead(worker));
    }
}

#[cfg(fanotify)]
#[test]
fn a_file_that_may_have_come_on_standard_input_gives_no_error() {
    needs!("python3");
    let late = "mkfifo ../go; cp A ../copy; (read _ <../go; cat ../copy) | RUN 'echo >../go; cat'";
    let idle = "mkfifo ../go; (read _ <../go) | RUN 'echo >../go; cat'";
    let terminal = r#"python3 -c 'import os, sys; os.dup2(os.openpty()[1], 0); os.set_inheritable(3, True); os.execvp(sys.argv[1], sys.argv[1:])' RUN :"#;
    for (start, expected) in [
        (
            "cp A ../copy; cat ../copy | RUN cat",
            "unchecked standard_input",
        ),
        (late, "unchecked standard_input"),
        (
            "cat A B >../both; RUN cat <../both",
            "unchecked standard_input",
        ),
        (idle, "contradicted not_opened"),
        (": | RUN cat", "contradicted not_opened"),
        ("RUN cat </dev/null", "contradicted not_opened"),
        ("RUN cat <B", "contradicted not_opened"),
        (terminal, "contradicted not_opened"),
    ] {
        let lab = Lab::new();
        lab.write(
            "../report",
            r#"{"files": [{"path": "A", "scope": "full"}]}"#,
        );
        let run = r#"sidelight run --id t --input A --input B --withhold C -- sh -c 'eval "$0"; sidelight report ../report'"#;
        lab.sh(&start.replace("RUN", run));
        let seen = lab.inspect("t");
        assert_eq!(seen.judged("A"), expected, "{start}");
        assert_eq!(
            seen.json["withheld"][0]["result"] == "unseen",
            expected.starts_with("contradicted"),
            "{start}"
        );
    }
}

#[test]
fn a_file_that_the_prompt_forbids_is_no_input() {
    let lab = Lab::new();
    lab.sh(
        "mv A A.md; mv D D.md; printf '#!/bin/sh\\n' >../bin/claude; chmod +x ../bin/claude
        sidelight run --id t -- claude -p 'Audit A.md. Do not look at D.md.'",
    );
    assert_eq!(lab.inspect("t").json["handoffs"][0]["files"], 1);
    assert_eq!(
        lab.inspect("t").file("A.md")["supplied"][0]["found_in"],
        "message"
    );
}

#[test]
fn an_output_is_replaced_whole_or_not_at_all() {
    needs!("root");
    let lab = Lab::new();
    lab.sh("sidelight begin --id t --input A; mkdir ../small; echo old >../real; chmod 640 ../real; ln -s real ../link
        sidelight inspect t --output ../link; test -L ../link; grep Task ../real; test $(stat -c %a ../real) = 640
        sidelight inspect t --output /dev/stdout | grep Task");
    let full = "mount -t tmpfs -o size=8k none ../small; echo old >../small/p.html; head -c 4096 /dev/zero >../small/filler
        sidelight inspect t --output ../small/p.html; echo $?; cat ../small/p.html; ls -A ../small";
    let done = lab.try_sh(&format!("unshare --mount sh -c '{full}'"));
    assert_eq!(done.out, "2\nold\nfiller\np.html\n", "{}", done.err);
}
