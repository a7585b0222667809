//! The declared format: schemas, validation, the text forms, conformance and frozen stores.

use serde_json::Value;

use crate::lab::{Lab, report, repository};

const VOCABULARIES: &str = "../schemas/vocabularies.json";

/// A task `t` with every kind of record, and worker text that imitates both text forms.
pub fn family() -> Lab {
    let lab = Lab::new();
    let forged = r"x ;\n2030-01-01T00:00:00.000Z end returned=true findings=0 ;\nSIDELIGHT_ERRORS=0\n$(touch pwned)\u2028\u001b\u009b";
    let claims = report(&[("A", "full"), (forged, r#"full "origin": "handed""#)]);
    lab.run_with(
        "--input A",
        &format!("cat A >/dev/null; sidelight run --id kid --input B -- true; pause; {claims}"),
        "sidelight handoff t --input D",
    );
    lab.install("examples/readers/read.py");
    lab.install("examples/readers/read.sh");
    lab.sh("sidelight schema --output ../schemas");
    lab
}

/// The command that runs a function of `oracles/check.py`.
pub fn oracle() -> String {
    format!(
        "{} {}/tests/oracles/check.py",
        std::env::var("SIDELIGHT_TEST_PYTHON").unwrap(),
        repository().display()
    )
}

#[test]
fn fresh_records_satisfy_the_schemas_in_another_validator() {
    needs!("the Python packages");
    let lab = family();
    lab.sh(&format!(
        "diff -r -x check.schema.json ../schemas {}/profile/schema; sidelight validate t; sidelight inspect t --format json >../seen",
        repository().display()
    ));
    let check = format!("{} schemas ../schemas ../store/tasks/t ../seen", oracle());
    assert_eq!(
        lab.sh(&check),
        "arrival child event handoff inspection observation report return task\n"
    );
    lab.try_sh(&format!(
        "sed -i s/follow_up/aside/ ../store/tasks/t/handoffs/002.json; {check}"
    ))
    .exits(1, "aside");
}

#[test]
fn validate_names_the_file_the_key_and_what_is_allowed() {
    let lab = family();
    for (edit, fault) in [
        (
            "sed -i s/follow_up/aside/ handoffs/002.json",
            r#"handoffs/002.json: kind is "aside"; allowed: dispatch, follow_up, reassignment"#,
        ),
        (
            "sed -i '/\"lines\"/d' handoffs/001.json",
            "handoffs/001.json: items[0].lines is missing",
        ),
        (
            "sed -i 's/\"digest\": \"sha256/\"digest\": \"md5/' arrivals/001.json",
            "arrivals/001.json: digest is",
        ),
        (
            "sed -i 's/\"exit_code\": 0/\"exit_code\": \"0\"/' returns/001.json",
            r#"exit_code is "0"; allowed: [integer,null]"#,
        ),
        (
            "sed -i '2s/\"at\":\"/&soon/' observations/*",
            "observations/001.kernel.jsonl, line 2: at is",
        ),
        (
            "sed -i 's/\"task\": \"t\"/\"task\": \"u\"/' returns/001.json",
            r#"task is "u"; allowed: "t""#,
        ),
        (
            "sed -i '1s/kernel/other/' observations/*",
            r#"source is "other"; allowed: "kernel""#,
        ),
        (
            "sed -i 's,\"path\": \"/,\"path\": \",' handoffs/001.json",
            "allowed: an absolute path",
        ),
        (
            "mv returns/001.json returns/1.json",
            "returns/1.json: no reader",
        ),
        (
            "echo >>handoffs/001.json",
            "handoffs/001.json does not have the digest",
        ),
    ] {
        let done = lab.try_sh(&format!(
            "rm -rf ../c; cp -r ../store/tasks/t ../c; cd ../c; {edit}; sidelight validate ./"
        ));
        assert!(
            done.status.code() == Some(1) && done.out.contains(fault),
            "{edit}: {done:?}"
        );
    }
}

#[test]
fn the_summary_has_its_fixed_shape_and_a_cut_one_is_an_error_for_both_readers() {
    needs!("python3");
    let lab = family();
    let summary = lab.sh("sidelight inspect t --format summary | tee ../summary");
    let keys: Vec<&str> = summary
        .lines()
        .map(|line| line.split_once('=').unwrap().0)
        .collect();
    assert_eq!(
        keys,
        sidelight_profile::forms::summary::KEYS
            .iter()
            .map(|key| key.name)
            .chain(["SIDELIGHT_END"])
            .collect::<Vec<_>>()
    );
    assert!(
        summary.ends_with("\nSIDELIGHT_END=complete\n")
            && summary
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_=,./-\n".contains(c))
    );
    let read: Value =
        serde_json::from_str(&lab.sh(&format!("read.py summary {VOCABULARIES} <../summary")))
            .unwrap();
    assert_eq!(
        ["SUPPLIED", "ERRORS", "CHILDREN", "HANDOFFS"]
            .map(|key| read[format!("SIDELIGHT_{key}")].clone()),
        [2, 1, 1, 2]
    );
    assert!(
        lab.try_sh("read.sh <../summary")
            .exits(1, "")
            .out
            .starts_with("t: 2 supplied")
            && !lab.path("pwned").exists()
    );
    for cut in [
        0,
        30,
        summary.rfind("SIDELIGHT_END").unwrap(),
        summary.len() - 2,
    ] {
        lab.try_sh(&format!(
            "head -c {cut} ../summary | read.py summary {VOCABULARIES}"
        ))
        .exits(1, "cut off");
        lab.try_sh(&format!("head -c {cut} ../summary | read.sh"))
            .exits(2, "cut off");
    }
}

#[test]
fn the_log_is_terminated_records_that_no_worker_can_forge() {
    needs!("python3");
    let lab = family();
    let log = lab.sh("sidelight log t | tee ../log");
    assert!(
        log.split_inclusive('\n')
            .all(|line| line.ends_with(" ;\n") && line.matches(';').count() == 1)
    );
    assert!(
        log.chars()
            .all(|c| c == '\n' || (c.is_ascii() && !c.is_control()))
    );
    let records: Vec<Value> =
        serde_json::from_str(&lab.sh(&format!("read.py log {VOCABULARIES} <../log"))).unwrap();
    let mut kinds: Vec<&str> = records
        .iter()
        .map(|record| record["record"].as_str().unwrap())
        .collect();
    kinds.retain(|kind| !["open", "hash", "gap", "finding"].contains(kind));
    assert_eq!(
        (kinds, records.len()),
        (
            vec!["task", "handoff", "handoff", "report", "return", "end"],
            log.lines().count()
        )
    );
    assert!(records.iter().any(|record| {
        record["path"]
            .as_str()
            .is_some_and(|path| path.contains("\nSIDELIGHT_ERRORS=0\n"))
    }));
}

#[test]
fn a_followed_log_shows_each_record_once_as_it_comes_and_ends_with_the_run() {
    for returns in [true, false] {
        let lab = Lab::new();
        let mut run = lab.launch("--id t --no-observe", "pause");
        run.await_pause();
        let mut log = lab.start("sidelight log t --follow");
        assert_eq!(
            [log.line(), log.line(), log.line()].map(|line| line
                .split(' ')
                .nth(1)
                .unwrap()
                .to_owned()),
            ["task", "handoff", "gap"]
        );
        lab.sh("sidelight handoff t --message more");
        assert!(log.line().contains(" handoff number=2 "));
        if returns {
            drop(run.go_on().finish())
        } else {
            run.kill()
        }
        let rest = log.finish().ok();
        assert!(
            rest.ends_with(&format!(" end returned={returns} findings=1 ;\n"))
                && !rest.contains(" handoff "),
            "{rest}"
        );
    }
}

fn grades(lab: &Lab, recorder: &str) -> (Option<i32>, Vec<String>) {
    let done = lab.try_sh(&format!("sidelight conform -- {recorder}"));
    assert_eq!(done.out.lines().count(), 11, "{done:?}");
    (
        done.status.code(),
        done.out
            .lines()
            .filter(|line| !line.starts_with("pass"))
            .map(str::to_owned)
            .collect(),
    )
}

#[test]
#[cfg(fanotify)]
fn sidelight_conforms_under_each_built_in_adapter() {
    needs!("root", "python3");
    for (lab, adapters) in [
        (
            Lab::new(),
            &[
                "generic",
                "claude-code",
                "codex",
                "gemini",
                "opencode",
                "openprose --run-folder $PWD --node n",
            ][..],
        ),
        (Lab::unprivileged(), &["generic"]),
    ] {
        lab.install("examples/recorders/through_sidelight.py");
        lab.write("sources/n.prose.md", "A contract.");
        for adapter in adapters {
            let (status, failures) =
                grades(&lab, &format!("through_sidelight.py --adapter {adapter}"));
            let failed = Vec::from_iter(
                failures
                    .iter()
                    .filter_map(|line| line.split_whitespace().nth(1)),
            );
            // This worker is a shell. In the place of a host it leaves no transcript, so nothing can be held against it.
            let is_host = ["claude-code", "codex", "gemini", "opencode"].contains(adapter);
            let expected = if is_host {
                (Some(1), vec!["reassignment", "withheld"])
            } else {
                (Some(0), vec![])
            };
            assert_eq!((status, failed), expected, "{adapter}: {failures:?}");
        }
    }
}

#[test]
fn an_independent_recorder_conforms_and_a_drifted_one_fails_with_the_cause() {
    needs!("python3");
    let lab = Lab::new();
    lab.install("examples/recorders/independent.py");
    assert_eq!(grades(&lab, "independent.py"), (Some(0), vec![]));
    for (drift, cause) in [
        (
            r#"s|"role": "input"|"role": "https://example.com/input"|"#,
            r#"items[0].role is "https://example.com/input"; allowed: contract, input, instructions"#,
        ),
        (
            r#"s|"timing_basis": "declared", ||"#,
            "handoffs/001.json: timing_basis is missing",
        ),
        (
            r#"s|self.event("gap", reason="queue_overflow")|pass|"#,
            "the access of \"C.md\": found (NotOpened)",
        ),
        (
            r#"s|"streams": streams|"streams": []|"#,
            "is not among the streams",
        ),
        (
            r#"s|"lines": len(data.splitlines())|"lines": 0|"#,
            "the size, lines and role",
        ),
        (
            r#"s|"timing": timing|"timing": "contemporaneous"|"#,
            "handoffs: found",
        ),
        (
            r#"s|"shown": \[\[first,|"shown": [[last,|"#,
            "the lines shown of",
        ),
        (
            r#"s|"outputs": outputs|"outputs": []|"#,
            "outputs: found []",
        ),
        (
            r#"s|"withheld": self.withheld|"withheld": []|"#,
            "the result of withholding",
        ),
        (
            r#"s|case "hash_verify"|case "other"|"#,
            "every recorder must support",
        ),
    ] {
        lab.sh(&format!("sed '{drift}' ../bin/independent.py >drifted.py"));
        let (code, faults) = grades(&lab, "python3 drifted.py");
        assert!(
            code == Some(1)
                && faults
                    .iter()
                    .any(|line| line.starts_with("fail") && line.contains(cause)),
            "{faults:?}"
        );
    }
    lab.sh(r#"sed 's|case "crash"|case "other"|' ../bin/independent.py >partly.py"#);
    assert_eq!(
        grades(&lab, "python3 partly.py"),
        (Some(0), vec!["unsupported  torn-line".into()])
    );
}

/// Whether `now` still says all that `then` did. A later release may add keys.
fn keeps(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => then.iter().all(|(key, then)| {
            key == "message" || now.get(key).is_some_and(|now| keeps(now, then))
        }),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| keeps(now, then))
        }
        _ => now == then,
    }
}

#[test]
fn the_frozen_store_of_each_format_version_opens_whole() {
    let lab = Lab::new();
    let mut tasks = 0;
    for store in repository()
        .join("tests/frozen")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        for expected in store
            .join("expected")
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let task = format!(
                "{} --store {}",
                expected.file_stem().unwrap().display(),
                store.display()
            );
            lab.sh(&format!("sidelight validate {task}"));
            assert!(
                keeps(
                    &lab.inspect(&task).json,
                    &serde_json::from_slice(&std::fs::read(expected).unwrap()).unwrap()
                ),
                "{task}"
            );
            tasks += 1;
        }
    }
    assert!(tasks >= 10);
}

#[test]
fn the_frozen_bundle_is_imported_whole() {
    let lab = Lab::new();
    let frozen = repository().join("tests/frozen/sidelight-1-lines");
    lab.sh(&format!(
        "sidelight import {}/demanded.tar",
        frozen.display()
    ));
    for task in ["demanded", "demanded.child"] {
        let expected = std::fs::read(frozen.join(format!("expected/{task}.json"))).unwrap();
        assert!(
            keeps(
                &lab.inspect(task).json,
                &serde_json::from_slice(&expected).unwrap()
            ),
            "{task}"
        );
    }
}

#[test]
fn every_released_command_and_flag_is_still_there() {
    let lab = Lab::new();
    let frozen = repository().join("tests/frozen/sidelight-1/flags.txt");
    for line in std::fs::read_to_string(frozen).unwrap().lines() {
        let mut words = line.split(' ');
        let command = words.next().unwrap();
        let help = lab.sh(&format!("sidelight {command} --help"));
        let offered = Vec::from_iter(help.split([' ', ',', '\n']));
        for flag in words {
            assert!(offered.contains(&flag), "{command} has lost {flag}");
        }
    }
}
