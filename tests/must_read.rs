//! `--must-read` with workers that are no agent host. `hosts/must_read.rs` has the hosts.

use serde_json::json;

use crate::{
    lab::{Lab, NONE},
    transcripts::{diff, lab, text},
};

/// Runs a worker whose model was shown this text, by a command that names this file.
fn run_shown(lab: &Lab, flags: &str, name: &str, shown: String) {
    let call = json!({"id": "1", "function": {"name": "sh", "arguments": format!("head {name}")}});
    let messages = json!([
        {"role": "user", "content": "Review it"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": shown}]);
    lab.write("../messages", messages.to_string());
    lab.sh(&format!(
        "sidelight run {flags} --transcript ../home/chat.json -- cp ../messages ../home/chat.json"
    ));
}

#[test]
fn the_demand_is_sealed_and_only_the_last_return_counts() {
    needs!("git");
    let lab = diff::branch();
    run_shown(
        &lab,
        "--id t --must-read-diff main...HEAD",
        "N",
        text("N", 1, 30),
    );
    assert_eq!(
        lab.sh("jq -c '.must_read[] | [.lines, .change.removed, .change.item]' ../store/tasks/t/handoffs/001.json"),
        "[[[11,20]],[[11,20]],[]]\n[[],[[50,52]],[]]\n[[[1,30]],[],[]]\n[[],[],[[1,1]]]\n"
    );
    assert_eq!(
        lab.inspect("t").errors(),
        [
            "must_read_unmet A",
            "must_read_unmet B",
            "must_read_unmet image.png"
        ]
    );
    run_shown(
        &lab,
        "--resume t",
        "A",
        lab.sh("git diff main...HEAD -- A B image.png"),
    );
    assert_eq!(lab.inspect("t").errors(), NONE);
    let table = lab.sh("sidelight inspect t --check --require must-read");
    assert!(
        table.contains("54 of 54 demanded lines shown") && table.contains("30 of 30 lines shown"),
        "{table}"
    );
}

#[test]
fn what_was_shown_of_an_old_version_meets_no_demand_on_the_new() {
    let lab = lab();
    run_shown(&lab, "--id t --must-read A", "A", text("A", 1, 100));
    assert_eq!(lab.inspect("t").errors(), NONE);
    lab.write("A", text("other", 1, 100));
    run_shown(&lab, "--resume t", "A", text("other", 1, 50));
    assert_eq!(
        lab.inspect("t").message("must_read_unmet"),
        "no agent was shown 50 of the 100 lines demanded: 51-100"
    );
}

#[test]
fn a_worker_whose_text_is_not_recorded_is_not_accused_and_meets_no_requirement() {
    let lab = lab();
    lab.write("../messages", r#"[{"role": "user", "content": "Wait"}]"#);
    let recorded = "--transcript ../home/chat.json -- sh -c 'cp ../messages ../home/chat.json";
    let runs = [
        "-- cat A".to_owned(),
        format!("-- sidelight run --input A {recorded}'"),
        format!("{recorded}; sidelight run -- cat A'"),
    ];
    for (task, run) in runs.iter().enumerate() {
        lab.sh(&format!("sidelight run --id t{task} --must-read A {run}"));
        lab.try_sh(&format!("sidelight inspect t{task} --check"))
            .exits(3, "0 error findings");
        assert_eq!(
            lab.inspect(&format!("t{task}"))
                .finding("must_read_undecided")["level"],
            "warning"
        );
        lab.try_sh(&format!(
            "sidelight inspect t{task} --check --require must-read"
        ))
        .exits(3, "not known to have been shown");
    }
}

#[test]
fn the_requirement_needs_a_demand_and_a_return() {
    let lab = lab();
    lab.try_sh("mkdir empty; sidelight run --id none --must-read empty -- true")
        .exits(0, "nothing is demanded");
    lab.try_sh("sidelight inspect none --check --require must-read")
        .exits(3, "no lines were demanded");
    lab.try_sh(
        "sidelight run --id t --must-read A -- sidelight inspect t --check --require must_read",
    )
    .exits(3, "has not returned");
}

#[test]
fn a_file_that_has_left_the_diff_is_no_longer_demanded() {
    needs!("git");
    let lab = diff::branch();
    run_shown(&lab, "--id t --must-read-diff main", "N", text("N", 1, 30));
    lab.sh("git checkout -q main -- A B; git rm -q image.png");
    run_shown(&lab, "--resume t --must-read-diff main", "B", String::new());
    lab.sh("sidelight inspect t --check --require must-read");
}

#[test]
fn a_demand_that_cannot_be_made_runs_nothing() {
    needs!("git");
    let lab = diff::branch();
    for (flags, cause) in [
        ("--must-read gone", "gone"),
        ("--must-read-diff mian...HEAD", "bad revision"),
        ("--send-back 2", "--must-read"),
    ] {
        lab.try_sh(&format!("sidelight run {flags} -- touch ran"))
            .exits(125, cause);
    }
    assert!(!lab.path("ran").exists());
}

#[test]
fn a_trimmed_result_meets_a_demand_on_a_short_or_a_blank_file() {
    let lab = lab();
    for (id, saved) in [("short", "\na\nb\n\n"), ("blank", "\n")] {
        lab.write("A", saved);
        run_shown(
            &lab,
            &format!("--id {id} --must-read A"),
            "A",
            saved.trim().to_owned(),
        );
        lab.sh(&format!(
            "sidelight inspect {id} --check --require must-read"
        ));
    }
}

#[test]
fn a_trimmed_line_is_no_error_beside_an_undecided_one() {
    needs!("git");
    let lab = diff::branch();
    lab.sh("git add -A; git -c user.name=t -c user.email=t@t commit -qm more --allow-empty");
    let added = text("added", 1, 9);
    lab.write("B", format!("{added}\n{}", lab.sh("cat B")));
    let shown = added.replacen("telling", "TELLING", 1);
    run_shown(
        &lab,
        "--id t --must-read-diff HEAD",
        "B",
        shown.trim().to_owned(),
    );
    let seen = lab.inspect("t");
    assert_eq!(seen.errors(), NONE);
    assert_eq!(
        seen.message("must_read_undecided"),
        "it is undecided whether any agent was shown 1 of the 9 lines demanded: 1"
    );
}

#[test]
fn a_trimmed_result_shows_a_short_withheld_file() {
    let lab = lab();
    lab.write("V", "1.2.3\n\n");
    run_shown(&lab, "--id t --withhold V", "V", "1.2.3".to_owned());
    assert_eq!(lab.inspect("t").errors(), ["withheld_shown V"]);
}
