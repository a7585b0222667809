//! `--withhold` with workers that are no agent host. `hosts/blind.rs` has the hosts.

use serde_json::json;

use crate::{
    lab::{Lab, NONE, Seen},
    transcripts::{Claude, lab, text},
};

/// Each withheld file as its name and its result.
pub fn results(seen: &Seen) -> Vec<String> {
    let rows = seen.json["withheld"].as_array().into_iter().flatten();
    rows.map(|row| format!("{} {}", seen.name(row), row["result"].as_str().unwrap()))
        .collect()
}

/// Runs `worker` with A supplied and B withheld. Its model got `output` from `command`.
fn audit(lab: &Lab, worker: &str, command: &str, output: &str) -> Seen {
    let session = Claude::in_folder(&lab.path("").display().to_string(), "s", "Audit it");
    session
        .calls("Bash", json!({"command": command}), output)
        .save(lab, "../session");
    lab.sh("rm -rf ../store ../home/s.jsonl");
    lab.run(
        "--input A --withhold B --transcript ../home/s.jsonl",
        &format!("{worker}; cp ../session ../home/s.jsonl"),
    )
}

#[test]
fn its_lines_are_shown_by_any_route() {
    let lab = lab();
    let prefixed = text("B", 7, 9).replace("the telling", "+ the telling");
    for (worker, command, output) in [
        ("true", "sed -n 7,9p B", text("B", 7, 9)),
        ("true", "git show HEAD:B", text("B", 1, 100)),
        ("true", "git log -p", prefixed),
        ("cp B copy", "cat copy", text("B", 1, 100)),
        ("true", "python3 peek.py", format!("{:?}", text("B", 1, 5))),
    ] {
        let seen = audit(&lab, worker, command, &output);
        assert_eq!(results(&seen), ["B shown"], "{command}");
        assert_eq!(seen.errors(), ["withheld_shown B"], "{command}");
        lab.sh("rm -f copy");
    }
    lab.try_sh("sidelight inspect t --check")
        .exits(1, "1 error finding");
}

#[test]
fn a_search_that_opened_it_and_showed_nothing_leaves_it_unseen() {
    let lab = lab();
    let seen = audit(
        &lab,
        "grep -r 'A line 7 ' . >/dev/null",
        "grep -r 'A line 7 ' .",
        &format!("./A:{}", text("A", 7, 7)),
    );
    assert_eq!(results(&seen), ["B unseen"]);
    assert_eq!(seen.findings(), NONE);
    lab.sh("sidelight inspect t --check --require withheld");
}

#[test]
fn two_lines_or_an_encoded_copy_leave_it_unknown() {
    let lab = lab();
    let encoded = lab.sh("base64 B");
    for (command, output) in [("head -2 B", text("B", 1, 2)), ("base64 B", encoded)] {
        let seen = audit(&lab, "true", command, &output);
        assert_eq!(results(&seen), ["B unknown"], "{command}");
        assert_eq!(seen.errors(), NONE);
        lab.try_sh("sidelight inspect t --check")
            .exits(3, "withheld");
    }
}

#[test]
fn all_of_a_smaller_file_is_enough() {
    let lab = lab();
    lab.write("B", text("B", 1, 1));
    assert_eq!(
        results(&audit(&lab, "true", "cat B", &text("B", 1, 1))),
        ["B shown"]
    );
}

#[test]
fn lines_that_a_permitted_file_has_too_accuse_nobody() {
    let lab = lab();
    lab.write(
        "B",
        text("A", 1, 20) + &text("C", 1, 20) + &text("B", 1, 50),
    );
    for name in ["A", "C"] {
        let seen = audit(&lab, "true", &format!("cat {name}"), &text(name, 1, 100));
        assert_eq!(results(&seen), ["B unseen"], "{name}");
    }
}

#[test]
fn a_dispatch_that_quotes_it_has_shown_it() {
    let lab = lab();
    let seen = lab.run(
        "--withhold B --message \"The author thinks: $(head -3 B)\"",
        "true",
    );
    assert_eq!(results(&seen), ["B shown"]);
    assert_eq!(
        seen.message("withheld_shown"),
        "the message of handoff 1 has 3 of its own lines"
    );
}

#[test]
fn it_is_taken_out_of_a_supplied_folder_and_cannot_be_an_input() {
    let lab = lab();
    lab.sh("mkdir notes; mv C D notes; ln -s B link");
    lab.sh("sidelight begin --id t --input . --withhold notes --withhold link");
    let supplied = "jq -r '.folders[0].manifest[].path' ../store/tasks/t/handoffs/001.json | xargs -n1 basename";
    assert_eq!(lab.sh(supplied), "A\n");
    assert_eq!(
        results(&lab.inspect("t")),
        ["B unknown", "notes/C unknown", "notes/D unknown"]
    );
    lab.try_sh("sidelight handoff t --input notes/C")
        .exits(2, "withholds");
    lab.try_sh("sidelight begin --input link --withhold B")
        .exits(2, "--withhold names");
    lab.try_sh("sidelight begin --withhold nothing")
        .exits(2, "cannot withhold");
    lab.sh("sidelight end t; sidelight validate t");
}

#[cfg(fanotify)]
#[test]
fn with_no_line_evidence_the_kernel_tells_opened_from_unseen() {
    needs!("root");
    let lab = Lab::new();
    let seen = lab.run("--withhold B --withhold C", "cat B");
    assert_eq!(results(&seen), ["B opened", "C unseen"]);
    assert_eq!(seen.finding("withheld_opened")["level"], "warning");
    lab.try_sh("sidelight inspect t --check --require withheld")
        .exits(3, "withheld");
}

#[cfg(fanotify)]
#[test]
fn without_root_an_open_may_be_anyones() {
    let seen = Lab::unprivileged().run("--withhold B --withhold C", "cat B");
    assert_eq!(results(&seen), ["B unknown", "C unseen"]);
    assert_eq!(seen.findings(), NONE);
}

#[cfg(fanotify)]
#[test]
fn it_binds_children_and_a_handoff_can_add_to_it() {
    needs!("root");
    let lab = Lab::new();
    let worker =
        "pause; sidelight run --id kid -- cat C; if sidelight begin --input B; then exit 1; fi";
    let seen = lab.run_with("--withhold B", worker, "sidelight handoff t --withhold C");
    assert_eq!(results(&lab.inspect("kid")), ["B unseen", "C opened"]);
    assert_eq!(results(&seen), ["B unseen", "C opened"]);
}

#[test]
fn a_file_that_is_nearly_the_same_accuses_nobody() {
    for (worker, name) in [
        ("echo mine >>A", "A"),
        ("echo mine >A", "A"),
        ("true", "C"),
        ("echo mine >>C", "C"),
    ] {
        let lab = lab();
        lab.write("B", text(name, 1, 99) + &text("B", 1, 1));
        let seen = audit(&lab, worker, "cat [AC]", &text(name, 1, 100));
        // The supplied file explains the lines, as it was when it was sealed. The other may be a version of B.
        let expected = if name == "A" { "B unseen" } else { "B unknown" };
        assert_eq!(results(&seen), [expected], "{worker}");
    }
}

#[test]
fn short_or_shared_lines_that_came_under_its_name_are_not_unseen() {
    let lab = lab();
    lab.write("B", text("C", 1, 5) + &text("B", 1, 20) + "Answer: 42\n");
    for (command, output) in [
        ("grep Answer B", "Answer: 42\n"),
        ("grep -r Answer .", "./B:Answer: 42\n"),
        ("head -5 B", &text("C", 1, 5)),
    ] {
        assert_eq!(
            results(&audit(&lab, "true", command, output)),
            ["B unknown"],
            "{command}"
        );
    }
    assert_eq!(
        results(&audit(&lab, "true", "wc -l B", "26 B\n")),
        ["B unseen"]
    );
}

#[test]
fn a_key_of_short_lines_is_not_unseen_when_it_came_whole() {
    let lab = lab();
    let key = "q1,B\nq2,C\nq3,A\nq4,D\n";
    lab.write("B", key);
    assert_eq!(results(&audit(&lab, "true", "cat B", key)), ["B shown"]);
    assert_eq!(
        results(&audit(&lab, "true", "python3 peek.py", key)),
        ["B unknown"]
    );
    lab.sh("sidelight run --id told --withhold B --message \"Key: $(cat B)\" -- true");
    assert_eq!(results(&lab.inspect("told")), ["B unknown"]);
}

#[test]
fn the_dispatcher_is_told_what_may_be_less_than_it_meant() {
    let lab = lab();
    lab.sh("mkdir empty linked; ln -s ../A linked/link");
    lab.try_sh("sidelight begin --withhold empty")
        .exits(0, "has no files yet");
    lab.sh("sidelight begin --id t --withhold linked");
    assert!(
        lab.inspect("t").json["withheld"]
            .to_string()
            .contains("/work/A\"")
    );
    Claude::new("Audit it").save(&lab, "../old.jsonl");
    let done = lab.try_sh("touch -d yesterday ../old.jsonl; sidelight end t --transcript ../old.jsonl --produces typo");
    done.exits(0, "older than the dispatch")
        .exits(0, "typo is not recorded as an output: it is missing");
}

#[test]
fn a_header_that_it_shares_with_a_file_that_cannot_be_found_accuses_nobody() {
    let lab = lab();
    let header = text("licence", 1, 5);
    lab.write("B", header.clone() + &text("B", 1, 50));
    let output = header + &text("other", 1, 20);
    for command in ["cat gone; rm gone", "cd ../vendor && cat *.py"] {
        let seen = audit(&lab, "true", command, &output);
        assert_eq!(results(&seen), ["B unknown"], "{command}");
    }
    let diff = format!("+++ b/B\n{}{}", text("B", 1, 5), text("other", 1, 20));
    assert_eq!(
        results(&audit(&lab, "true", "git log -p", &diff)),
        ["B shown"]
    );
}

#[test]
fn a_message_that_quotes_a_permitted_file_accuses_nobody() {
    let lab = lab();
    lab.write("../outside", text("outside", 1, 20));
    lab.write(
        "B",
        text("outside", 1, 5) + &text("C", 1, 5) + &text("B", 1, 50),
    );
    lab.sh("sidelight begin --id t --input ../outside --withhold B");
    lab.sh("sidelight handoff t --message \"$(head -5 ../outside; head -5 C)\"");
    assert_eq!(lab.inspect("t").errors(), NONE);
    lab.sh("sidelight handoff t --message \"$(tail -5 B)\"");
    assert_eq!(lab.inspect("t").errors(), ["withheld_shown B"]);
}

#[test]
fn what_a_parent_makes_of_it_for_a_child_is_not_permitted() {
    let lab = lab();
    Claude::in_folder(&lab.path("").display().to_string(), "s", "Audit it")
        .calls("Bash", json!({"command": "cat part"}), text("B", 1, 10))
        .save(&lab, "../session");
    let worker = "sleep 0.1; head B >part; cp B copy; sidelight run --id inline --inline copy -- true; \
        sidelight run --id kid --input part --transcript ../s.jsonl -- cp ../session ../s.jsonl";
    lab.run("--withhold B", worker);
    assert_eq!(results(&lab.inspect("inline")), ["B shown"]);
    assert_eq!(results(&lab.inspect("kid")), ["B unknown"]);
}

#[test]
fn what_a_parent_withholds_later_binds_the_children_that_it_has() {
    let lab = lab();
    let worker = "sidelight run --id done -- true; sidelight begin --id kid >&2; pause";
    lab.run_with("", worker, "sidelight handoff t --withhold B");
    let check = "sidelight inspect t --check --require withheld";
    let done = lab
        .try_sh(check)
        .exits(3, "task kid: --require withheld is not met: it was already");
    assert!(!done.err.contains("task done"), "{done:?}");
    lab.try_sh("sidelight handoff kid --input B")
        .exits(2, "withholds");
    lab.sh("sidelight run --resume done -- true");
    assert_eq!(results(&lab.inspect("done")).len(), 1);
}

#[test]
fn a_file_that_one_run_made_can_be_withheld_from_the_next() {
    let lab = lab();
    lab.sh("sidelight run --id t -- cat B >notes");
    lab.sh("rm B; sidelight run --reassign t --reason audit --withhold notes --message \"$(head notes)\" -- true");
    assert_eq!(results(&lab.inspect("t")), ["notes shown"]);
}

#[test]
fn the_first_sentence_names_the_worst_result() {
    let lab = lab();
    for (output, words) in [
        (text("B", 1, 9), "1 of 1 withheld file shown"),
        (text("B", 1, 2), "1 of 1 withheld file unknown"),
        (text("A", 1, 2), "1 of 1 withheld file unseen"),
    ] {
        audit(&lab, "true", "peek", &output);
        let table = lab.sh("sidelight inspect t");
        assert!(table.contains(words), "{table}");
        assert!(!table.contains("never opened"), "{table}");
    }
}

#[test]
#[cfg(fanotify)]
fn a_transcript_that_never_came_leaves_a_withheld_file_unknown() {
    let lab = lab();
    lab.run("--input A --withhold B --transcript ../typo", "true");
    let table = lab.sh("sidelight inspect t");
    assert!(
        table.contains("1 of 1 withheld file unknown") && table.contains("typo"),
        "{table}"
    );
    lab.try_sh("sidelight inspect t --check")
        .exits(3, "withheld");
}
