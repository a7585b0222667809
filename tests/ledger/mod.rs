//! The job ledger, through the real server with real workers.

mod client;

use client::{Client, answer, item, lab, run, text};
use serde_json::{Value, json};

use crate::lab::{Lab, repository, until};

fn edition(value: &str) -> Value {
    json!({"id": "e", "text": "Use this edition", "input": "edition", "rule": "equals", "value": value})
}

#[test]
fn a_rule_holds_until_a_person_changes_it_and_each_task_records_its_version() {
    needs!("script");
    let lab = lab(Lab::unprivileged());
    let no_echo = json!({"id": "w", "text": "No echo", "input": "worker", "rule": "not_one_of", "values": ["echo"]});
    let mut c = Client::open(
        &lab,
        json!([edition("one"), no_echo, {"id": "kind", "text": "Be kind"}]),
        json!([item("a", &["pass"])]),
    );
    c.refused(
        "run_item",
        run("a", "copy", json!({"edition": "two"})),
        "breaks rule e",
    );
    c.refused("run_item", run("a", "copy", json!({})), "needs `edition`");
    c.refused(
        "run_item",
        run("a", "echo", json!({"edition": "one", "worker": "copy"})),
        "breaks rule w",
    );
    let job = c.job();
    assert_eq!(
        [0, 1, 2].map(|n| job["constraints"][n]["enforced"].clone()),
        [true, false, true]
    );
    assert_eq!(
        (
            job["new"].to_string().matches("\"refusal\"").count(),
            &c.job()["new"],
            lab.task("").exists()
        ),
        (3, &json!([]), false)
    );

    let propose = |c: &mut Client, value| {
        c.call(
            "change_constraint",
            json!({"constraint": edition(value), "source": "a memo"}),
        )
    };
    let [declined, change, rival] = ["zero", "two", "three"].map(|value| propose(&mut c, value));
    let shown = lab.sh("sidelight questions | tr -s ' \\n' ' '");
    assert!(
        ["must be \"one\"", "must be \"two\"", "a memo"]
            .iter()
            .all(|words| shown.contains(words)),
        "{shown}"
    );
    c.call(
        "record_evidence",
        json!({"provenance": "user", "note": "They said yes"}),
    );
    answer(&lab, &declined["question_id"], "No").ok();
    c.refused(
        "run_item",
        run("a", "copy", json!({"edition": "zero"})),
        "breaks rule e",
    );
    answer(&lab, &change["question_id"], "perhaps").exits(2, "not one of");
    answer(&lab, &change["question_id"], "y").ok();
    answer(&lab, &rival["question_id"], "yes").exits(2, "expired");
    let done = c.call(
        "run_item",
        run("a", "copy", json!({"edition": "two", "unused": 1})),
    );
    let handoff: Value = serde_json::from_str(&lab.sh(&format!(
        "cat ../store/tasks/{}/handoffs/001.json",
        text(&done["task"])
    )))
    .unwrap();
    assert_eq!(
        (&done["status"], &handoff["payload"]["constraints"][0]),
        (&json!("verified"), &json!({"id": "e", "version": 2}))
    );
    c.refused(
        "run_item",
        run("a", "copy", json!({"edition": "two"})),
        "is verified",
    );
    let digest = lab.sh(&format!(
        "sha256sum <../store/tasks/{}/returns/001.json",
        text(&done["task"])
    ));
    assert_eq!(
        c.job()["items"][0]["task_digest"],
        format!("sha256:{}", &digest[..64])
    );
}

#[test]
fn only_the_hosts_own_results_verify_an_item() {
    let lab = lab(Lab::new());
    let claim = r#"echo '{"files": [{"path": "A", "scope": "full"}, {"path": "D", "scope": "full", "origin": "handed"}]}' >$SIDELIGHT_REPORT"#;
    let cases = [
        ("cp A $o", "pass", "verified", "passed"),
        ("cp A $o; exit 3", "pass", "failed", "status: 3"),
        ("cat A", "pass", "failed", "is missing"),
        (
            "cat A; ln -s /etc/passwd $o",
            "pass",
            "failed",
            "outside the roots",
        ),
        ("touch $o", "pass", "failed", "never opened"),
        (
            &format!("cp A $o; {claim}"),
            "pass",
            "failed",
            "unrecorded_handoff",
        ),
        ("cp A $o", "fail", "failed", "check fail"),
        ("cp A $o", "slow", "unconfirmed", "timed out"),
        ("cp A $o", "", "unconfirmed", "no check"),
    ];
    let items = cases.iter().enumerate().map(|(n, case)| {
        item(
            &n.to_string(),
            &Vec::from_iter(Some(case.1).filter(|check| !check.is_empty())),
        )
    });
    let mut c = Client::open(
        &lab,
        json!([]),
        items.chain([item("slow", &["pass"])]).collect(),
    );
    for (n, (script, _, status, detail)) in cases.iter().enumerate() {
        let done = c.call(
            "run_item",
            run(
                &n.to_string(),
                "script",
                json!({"script": format!("o={n}.out; {script}")}),
            ),
        );
        assert!(
            done["status"] == *status && text(&done["detail"]).contains(detail),
            "{script}: {done}"
        );
        assert_eq!(done["question_id"].is_string(), *status != "verified");
    }
    assert_eq!(
        c.call("run_item", run("slow", "slow", json!({})))["status"],
        "unconfirmed"
    );
    lab.sh("flock ../lock true");
    until("each question to be notified", || {
        lab.try_sh("grep -c '^q-.* Item' ../notified").out == "9\n"
    });
}

#[test]
fn a_worker_that_was_not_observed_is_unconfirmed() {
    needs!("root", "pkill");
    let lab = lab(Lab::new());
    let mut c = Client::open(&lab, json!([]), json!([item("a", &["pass"])]));
    // In its own PID namespace, the only observer that the worker can see is its own.
    let done = c.call("run_item", run("a", "script", json!({"script": "cp A a.out; grep -qx sidelight-init /proc/1/comm && pkill -KILL -P 1 -x sidelight-watch"})));
    assert_eq!(
        (&done["status"], &done["detail"]),
        (&json!("unconfirmed"), &json!("observation was partial"))
    );
}

#[test]
fn a_person_allows_a_retry_or_accepts_and_the_tally_keeps_that_apart() {
    needs!("script");
    let lab = lab(Lab::new());
    let mut c = Client::open(
        &lab,
        json!([]),
        json!([item("a", &["pass"]), item("b", &[])]),
    );
    let failed = c.call("run_item", run("a", "script", json!({"script": "exit 1"})));
    c.refused(
        "run_item",
        run("a", "copy", json!({})),
        "waits for the answer",
    );
    answer(&lab, &failed["question_id"], "yes").ok();
    c.call("run_item", run("a", "copy", json!({})));
    let unsure = c.call("run_item", run("b", "copy", json!({})));
    assert!(text(&c.job()["next_step"]).contains(&text(&unsure["question_id"])));
    lab.try_sh(&format!("sidelight jobs {} --check", c.job))
        .exits(1, "");
    answer(&lab, &unsure["question_id"], "yes").ok();
    assert_eq!(
        c.call("close_job", json!({})),
        json!({"complete": true, "verified_items": ["a"], "accepted_items": ["b"], "unverified_items": []})
    );
    assert!(
        lab.sh("sidelight jobs --check")
            .contains("closed, complete; 1 verified, 1 accepted")
    );
    assert!(
        lab.sh("sidelight jobs --format json")
            .contains(r#""route":"terminal""#)
    );
    c.refused("add_items", json!({"items": [item("c", &[])]}), "is closed");
    assert_eq!(
        Client::open(&lab, json!([]), json!([])).call("close_job", json!({}))["complete"],
        false
    );
}

#[test]
fn evidence_is_trusted_only_when_it_cites_a_persons_answer() {
    needs!("script");
    let lab = lab(Lab::new());
    let mut c = Client::open(&lab, json!([]), json!([item("a", &["pass"])]));
    let question =
        c.call("ask_user", json!({"question": "Whose?", "item_id": "a"}))["question_id"].clone();
    let trusted = |c: &mut Client, provenance, cited: &Value| {
        c.call(
            "record_evidence",
            json!({"provenance": provenance, "note": "x", "question_id": cited}),
        )["trusted"]
            == true
    };
    assert!(!trusted(&mut c, "user", &question));
    c.refused(
        "run_item",
        run("a", "copy", json!({})),
        "waits for the answer",
    );
    answer(&lab, &question, "It is mine").ok();
    assert_eq!(
        c.call("get_answer", json!({"question_id": question}))["answer"],
        "It is mine"
    );
    let cases = [
        ("user", &question),
        ("app", &question),
        ("document", &question),
        ("user", &json!(null)),
        ("user", &json!("q-made-up")),
    ];
    assert_eq!(
        cases.map(|(provenance, cited)| trusted(&mut c, provenance, cited)),
        [true, false, false, false, false]
    );
    assert!(!trusted(
        &mut Client::open(&lab, json!([]), json!([])),
        "user",
        &question
    ));
}

#[test]
fn an_answer_from_a_worker_the_client_or_no_terminal_is_refused() {
    needs!("script");
    for lab in [lab(Lab::new()), lab(Lab::unprivileged())] {
        let mut c = Client::open(&lab, json!([]), json!([]));
        let question = c.call("ask_user", json!({"question": "Well?"}))["question_id"].clone();
        let typed = format!(
            "script -qec 'sidelight answer {} yes' /dev/null >&2",
            text(&question)
        );
        lab.try_sh(&format!("sidelight answer {} yes", text(&question)))
            .exits(2, "without a terminal");
        lab.try_sh(&format!("sidelight run -- env -u SIDELIGHT_TASK {typed}"))
            .exits(2, "inside a worker");
        lab.write(
            "../client",
            format!("sidelight mcp </dev/null; {typed}; exit $?"),
        );
        lab.try_sh("sh ../client").exits(2, "under the MCP client");
        assert_eq!(
            c.call(
                "get_answer",
                json!({"question_id": question, "wait_seconds": 0.1})
            )["status"],
            "waiting"
        );
    }
}

#[test]
fn a_person_can_answer_over_ssh_with_a_terminal() {
    needs!("root", "sshd", "ssh", "ip");
    let lab = lab(Lab::new());
    let mut c = Client::open(&lab, json!([]), json!([]));
    let question = c.call(
        "ask_user",
        json!({"question": "Which?", "choices": ["red", "blue"]}),
    )["question_id"]
        .clone();
    crate::exchange::over_ssh(
        &lab,
        &format!(
            "! box 'sidelight answer {0} red' && TERMINAL=-tt box 'sidelight answer {0} Blue'",
            text(&question)
        ),
    );
    assert_eq!(
        c.call("get_answer", json!({"question_id": question}))["answer"],
        "blue"
    );
}

#[test]
fn a_question_expires_and_is_asked_again() {
    let lab = lab(Lab::new());
    lab.sh("sed -i '1i question_seconds = 0' ../home/.config/sidelight/policy.toml");
    let mut c = Client::open(&lab, json!([]), json!([item("a", &[])]));
    c.call("run_item", run("a", "copy", json!({})));
    until("the question to expire", || {
        c.job()["settled_questions"][0]["status"] == "expired"
    });
    assert!(text(&c.job()["next_step"]).starts_with("Call run_item"));
    c.refused("run_item", run("a", "copy", json!({})), "asked again");
    assert_eq!(
        c.call("close_job", json!({}))["unverified_items"],
        json!(["a"])
    );
}

#[test]
fn the_policy_alone_says_what_runs_and_where() {
    let lab = lab(Lab::new());
    lab.sh("ln -s .. up; ln -s ../nowhere dangling; cp ../home/.config/sidelight/policy.toml own.toml; echo 'rots = []' >../bad.toml");
    lab.try_sh("sidelight mcp --policy own.toml")
        .exits(2, "in the workspace");
    lab.try_sh("sidelight mcp --policy ../bad.toml")
        .exits(2, "line 1, at `rots`");
    let twin = |id| json!({"item_id": id, "label": "twin", "inputs": ["A"], "outputs": ["out"]});
    let mut c = Client::open(&lab, json!([]), json!([twin("a"), twin("b")]));
    for path in ["../x", "up/x", "/etc/passwd", "dangling", "none/../../x"] {
        c.refused(
            "add_items",
            json!({"items": [{"item_id": "c", "inputs": [], "outputs": [path]}]}),
            "outside the policy's roots",
        );
    }
    c.refused(
        "add_items",
        json!({"items": [item("c", &["rm"])]}),
        "no check",
    );
    c.refused(
        "add_items",
        json!({"items": [item("c", &[]), twin("a")]}),
        "already",
    );
    c.refused(
        "open_job",
        json!({"intent": "x", "constraints": [{"id": "r", "text": "x", "input": "k", "rule": "one_of"}]}),
        "need",
    );
    c.refused(
        "get_answer",
        json!({"question_id": "q", "wait_seconds": 601}),
        "0 to 600",
    );
    c.refused("run_item", run("twin", "echo", json!({})), "ask_user");
    c.refused("run_item", run("a", "sh", json!({})), "no worker");
    c.refused(
        "run_item",
        run("a", "echo", json!({"word": "--flag"})),
        "for a flag",
    );
    c.call(
        "run_item",
        run(
            "a",
            "echo",
            json!({"word": "a b; $(touch pwned)", "inputs": "/etc/passwd"}),
        ),
    );
    assert_eq!(
        lab.sh("test ! -e pwned; cat out"),
        format!("a b; $(touch pwned)|x{{word}}|{}|", lab.path("A").display())
    );
    assert_eq!(
        (
            c.job()["items"].as_array().unwrap().len(),
            c.request("tools/list", json!({}))["tools"]
                .as_array()
                .unwrap()
                .len()
        ),
        (2, 11)
    );
}

#[test]
fn two_servers_never_run_one_item_and_a_dead_one_loses_nothing() {
    needs!("script");
    let lab = lab(Lab::new());
    lab.sh("mkfifo ../hold");
    let first = Client::open(&lab, json!([]), json!([item("a", &["pass"])]));
    let mut servers: Vec<Client> = (0..4).map(|_| Client::connect(&lab, &first.job)).collect();
    let start = || json!({"item_id": "a", "worker": "script", "params": {"script": "echo >>../ran; cat ../hold"}});
    let started: Vec<bool> = std::thread::scope(|scope| {
        let calls: Vec<_> = servers
            .iter_mut()
            .map(|c| scope.spawn(move || c.try_call("run_item", start()).is_ok()))
            .collect();
        calls.into_iter().map(|call| call.join().unwrap()).collect()
    });
    assert_eq!(started.iter().filter(|started| **started).count(), 1);
    until("the worker to start", || lab.beside("ran").exists());
    let winner = &mut servers[started.iter().position(|started| *started).unwrap()];
    winner.call("add_items", json!({"items": [item("b", &[])]}));
    winner.kill_server();

    let mut c = first;
    until("the death to be noticed", || {
        c.job()["items"][0]["status"] == "unconfirmed"
    });
    let job = c.job();
    assert_eq!(job["items"][1]["item_id"], "b");
    answer(&lab, &job["waiting_questions"][0]["question_id"], "no").ok();
    c.refused("run_item", start(), "still runs");
    assert_eq!(lab.sh("echo >../hold; wc -l <../ran"), "1\n");
}

#[test]
fn a_server_that_is_told_to_end_takes_its_workers_with_it() {
    let lab = client::lab(Lab::new());
    let mut c = Client::open(&lab, json!([]), json!([item("a", &[])]));
    let script =
        json!({"script": "exec 7>../lock; flock 7; touch ../ran; exec setsid -w sleep 100"});
    let mut start = run("a", "script", script);
    start["wait_seconds"] = 0.into();
    c.call("run_item", start);
    until("the worker to start", || lab.beside("ran").exists());
    nix::sys::signal::kill(c.server.descendant("sidelight"), nix::sys::signal::SIGTERM).unwrap();
    lab.sh("flock --timeout 10 ../lock true");
    let mut next = Client::connect(&lab, &c.job);
    until("the end to be noticed", || {
        next.job()["items"][0]["status"] == "unconfirmed"
    });
}

#[test]
fn every_released_tool_still_takes_its_arguments_and_requires_no_more() {
    let lab = client::lab(Lab::new());
    let listed = Client::connect(&lab, "").request("tools/list", json!({}));
    let frozen = std::fs::read(repository().join("tests/frozen/sidelight-1/tools.json")).unwrap();
    let released: Vec<Value> = serde_json::from_slice(&frozen).unwrap();
    assert!(released.len() > 2);
    for old in released {
        let mut tools = listed["tools"].as_array().unwrap().iter();
        let schema = &tools.find(|tool| tool["name"] == old["name"]).unwrap()["inputSchema"];
        for argument in old["arguments"].as_array().unwrap() {
            assert!(schema["properties"].get(text(argument)).is_some(), "{old}");
        }
        for required in schema["required"].as_array().into_iter().flatten() {
            assert!(
                old["required"].as_array().unwrap().contains(required),
                "{old}"
            );
        }
    }
}

#[test]
fn the_frozen_ledger_opens_and_one_from_a_later_release_is_refused() {
    needs!("python3");
    let lab = Lab::new();
    let load = |more: &str| {
        let dump = repository().join("tests/frozen/sidelight-1/ledger.sql");
        let python = "import sqlite3, sys; sqlite3.connect('../store/ledger/ledger.sqlite').executescript(sys.stdin.read())";
        lab.sh(&format!(
            "rm -rf ../store; mkdir -p ../store/ledger; (cat {}; echo '{more}') | python3 -c \"{python}\"",
            dump.display()
        ));
    };
    load("");
    let jobs: Value = serde_json::from_str(&lab.sh("sidelight jobs --format json")).unwrap();
    assert_eq!(
        (
            &jobs[0]["tally"]["accepted_items"],
            &jobs[0]["constraints"][0]["value"]
        ),
        (&json!(["25", "26"]), &json!("second"))
    );
    load("PRAGMA user_version = 99;");
    lab.try_sh("sidelight jobs")
        .exits(2, "from a later Sidelight");
}

#[test]
fn with_the_official_client_the_ledger_stops_broken_rules_and_following_it_gets_all_thirty() {
    needs!("the Python packages");
    let python = std::env::var("SIDELIGHT_TEST_PYTHON").unwrap();
    let table = Lab::new().sh(&format!(
        "{python} {}/examples/ledger/measure.py",
        repository().display()
    ));
    let rows: Vec<Vec<u32>> = table
        .lines()
        .skip(1)
        .map(|row| {
            row.split_whitespace()
                .filter_map(|word| word.parse().ok())
                .collect()
        })
        .collect();
    assert!(rows[0][..3].iter().all(|faults| *faults > 0), "{table}");
    assert_eq!(
        (rows[1][0], &rows[2][..]),
        (0, &[0, 0, 0, 30][..]),
        "{table}"
    );
}

#[test]
fn no_rule_is_passed_by_another_spelling_or_a_value_that_the_command_never_gets() {
    let lab = lab(Lab::new());
    let not_five =
        json!({"id": "n", "text": "x", "input": "n", "rule": "not_one_of", "values": [5]});
    let only_b = json!({"id": "b", "text": "x", "input": "input", "rule": "equals", "value": "B"});
    let mut c = Client::open(
        &lab,
        json!([not_five, only_b]),
        json!([item("a", &["pass"])]),
    );
    for five in [json!(5.0), json!("5"), json!("05")] {
        c.refused(
            "run_item",
            run("a", "copy", json!({"n": five, "input": "B"})),
            "breaks rule n",
        );
    }
    c.refused(
        "run_item",
        run("a", "copy", json!({"n": [5], "input": "B"})),
        "needs one value",
    );
    c.refused(
        "run_item",
        run("a", "copy", json!({"n": 6, "input": "B"})),
        "that the host puts in {input}",
    );
    let news = [Client::connect(&lab, &c.job).job(), c.job()]
        .map(|job| job["new"].as_array().unwrap().len());
    assert_eq!(news, [5, 5]);
}

#[test]
fn a_folder_needs_one_of_its_files_opened() {
    let lab = lab(Lab::new());
    lab.sh("mkdir d; cp A B d");
    let items =
        ["idle", "busy"].map(|id| json!({"item_id": id, "inputs": ["d"], "checks": ["pass"]}));
    let mut c = Client::open(&lab, json!([]), json!(items));
    let status = |(id, script)| {
        c.call("run_item", run(id, "script", json!({"script": script})))["status"].clone()
    };
    assert_eq!(
        [("idle", "true"), ("busy", "cat d/A")].map(status),
        ["failed", "verified"]
    );
}

#[test]
fn a_closed_jobs_tally_stays_as_it_was_given() {
    let lab = lab(Lab::new());
    lab.sh("mkfifo ../hold");
    let mut c = Client::open(&lab, json!([]), json!([item("a", &["pass"])]));
    c.call("run_item", json!({"item_id": "a", "worker": "script", "params": {"script": "cat ../hold; cp A a.out"}}));
    let tally = c.call("close_job", json!({}));
    lab.sh("echo >../hold");
    until("the run to be recorded", || {
        c.job()["items"][0]["task_digest"].is_string()
    });
    assert_eq!(
        (&tally["unverified_items"], c.call("close_job", json!({}))),
        (&json!(["a"]), tally.clone())
    );
}

#[test]
fn the_manuals_commands_answer_a_question() {
    needs!("script");
    let lab = lab(Lab::new());
    let mut c = Client::open(&lab, json!([]), json!([]));
    let question = c.call("ask_user", json!({"question": "Well?"}))["question_id"].clone();
    lab.write(
        "../commands",
        crate::manual::blocks("docs/ledger.md", "sh ledger")
            .replace("q-1a2b3c4d", &text(&question)),
    );
    assert!(
        lab.sh("script -qec 'sh -e ../commands' /dev/null")
            .contains("Well?")
    );
    assert_eq!(
        c.call("get_answer", json!({"question_id": question}))["answer"],
        "yes"
    );
}

#[test]
fn prune_leaves_every_run_of_an_open_job() {
    needs!("script");
    let lab = lab(Lab::new());
    let mut c = Client::open(&lab, json!([]), json!([item("a", &["pass"])]));
    let failed = c.call("run_item", run("a", "script", json!({"script": "exit 1"})));
    answer(&lab, &failed["question_id"], "yes").ok();
    assert_eq!(
        c.call("run_item", run("a", "copy", json!({})))["status"],
        "verified"
    );
    let kept = lab.sh("sidelight run --id other -- true; sidelight prune --older-than 0s");
    assert_eq!(
        (
            kept.matches(&format!("the open job {} needs it", c.job))
                .count(),
            kept.matches("removed").count()
        ),
        (2, 1)
    );
    c.call("close_job", json!({}));
    assert_eq!(
        lab.sh("sidelight prune --older-than 0s")
            .matches("removed")
            .count(),
        2
    );
    lab.sh("sidelight jobs --check");
}

#[test]
fn no_text_of_a_job_keeps_a_token() {
    let lab = lab(Lab::new());
    let token = format!("ghp_{}", "aB3".repeat(12));
    let words = format!("Sign in with {token}");
    let rule = json!({"id": "login", "text": words});
    let labelled = json!({"item_id": "a", "label": words, "inputs": ["A"]});
    let mut c = Client::open(&lab, json!([rule]), json!([labelled]));
    c.call(
        "ask_user",
        json!({"question": words, "choices": [words, "no"]}),
    );
    c.call(
        "change_constraint",
        json!({"constraint": rule, "source": words}),
    );
    c.call(
        "record_evidence",
        json!({"provenance": "app", "note": words}),
    );
    assert_eq!(c.job()["items"][0]["label"], "Sign in with [masked]");
    let holders = lab.sh(&format!("grep -rl {token} ../store || test $? = 1"));
    assert_eq!(holders, "");
}
