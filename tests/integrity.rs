//! The digest chain, and reading a folder that has been copied, cut short or edited.

use crate::lab::{Lab, NONE, Seen, report};

fn finished() -> Lab {
    let lab = Lab::new();
    lab.run_with(
        "--input A",
        &format!("pause; {}", report(&[("A", "not_read")])),
        "sidelight handoff t --message more",
    );
    lab
}

/// Inspects a copy of the task after `edit` has been run in it.
fn edited(lab: &Lab, edit: &str) -> Seen {
    lab.sh(&format!(
        "rm -rf ../copy; cp -r ../store/tasks/t ../copy; cd ../copy; {edit}"
    ));
    lab.inspect("../copy")
}

#[test]
fn a_copied_folder_inspects_the_same_without_its_inputs_or_store() {
    let lab = finished();
    let before = lab.inspect("t").json;
    assert_eq!(edited(&lab, "rm -r ../work/* ../store").json, before);
}

#[test]
fn sha256sum_checks_every_link() {
    finished().sh("cd ../store/tasks/t; links() { grep -q sha256:$(sha256sum $1 | cut -c-64) $2; }
        links task.json handoffs/001.json && links handoffs/001.json handoffs/002.json &&
        links handoffs/002.json arrivals/001.json && links arrivals/001.json returns/001.json &&
        links reports/001.json arrivals/001.json && links observations/001.kernel.jsonl returns/001.json");
}

#[test]
fn an_edit_of_anything_that_a_later_record_links_to_is_record_altered() {
    let lab = finished();
    for edit in [
        "echo >>task.json",
        "sed -i s/more/less/ handoffs/002.json",
        "echo junk >>handoffs/002.json",
        "rm handoffs/002.json",
        "rm handoffs/001.json",
        "sed -i s/not_read/full/ reports/001.json",
        "rm reports/001.json",
        "rm arrivals/001.json",
        "sed -i 2d observations/*",
        "tail -1 observations/* >../line; cat ../line >>observations/001.kernel.jsonl",
        "rm observations/*",
        r#"sed -i 's/"sequence": 4/"sequence": 5/' returns/001.json"#,
        "sed -i s/kernel/other/ returns/001.json",
    ] {
        let seen = edited(&lab, edit);
        assert_eq!(
            seen.findings()
                .iter()
                .filter(|finding| finding.starts_with("claim"))
                .count(),
            0,
            "{edit}"
        );
        assert!(seen.findings().contains(&"record_altered".into()), "{edit}");
    }
    assert_eq!(
        edited(&lab, "sed -i 2d observations/*").access(["A"]),
        ["unknown"]
    );
    assert_eq!(edited(&lab, "true").findings(), NONE);
}

#[test]
fn an_edit_of_the_last_record_shows_whether_or_not_another_follows_it() {
    let lab = finished();
    let edit = r#"sed -i 's/"exit_code": 0/"exit_code": 1/' returns/001.json"#;
    assert_eq!(edited(&lab, edit).findings(), ["record_altered"]);
    lab.sh("sidelight handoff t --retrospective --message later");
    assert_eq!(edited(&lab, edit).findings(), ["record_altered"]);
}

#[test]
fn a_record_that_stops_short_is_unfinished_and_not_damaged() {
    let lab = finished();
    for edit in [
        "rm returns/*; sed -i '$d' observations/*",
        "rm returns/*; truncate -s -9 observations/*",
    ] {
        let seen = edited(&lab, edit);
        assert_eq!(
            (seen.findings(), seen.access(["A"])),
            (vec!["unfinished".into()], ["unknown"]),
            "{edit}"
        );
    }
    assert_eq!(
        edited(&lab, "echo '{}' >reports/002.json").findings(),
        ["unfinished"]
    );
}

#[test]
fn an_unknown_event_spoils_coverage_and_an_unknown_value_is_refused_by_name() {
    let lab = finished();
    let seen = edited(
        &lab,
        r#"rm returns/*; sed -i '2i {"event": "teleport", "at": "2030-01-01T00:00:00Z"}' observations/*"#,
    );
    assert!(
        seen.telemetry()["reasons"]
            .as_array()
            .unwrap()
            .contains(&"unknown_event".into())
    );
    assert_eq!(seen.access(["A"]), ["unknown"]);
    for (edit, named) in [
        ("s/follow_up/aside/", "aside"),
        ("s,sidelight/1,sidelight/9,", "sidelight/9"),
    ] {
        edited(&lab, "true");
        lab.try_sh(&format!(
            "sed -i {edit} ../copy/handoffs/002.json; sidelight inspect ../copy"
        ))
        .exits(2, named);
    }
}

#[test]
fn twenty_handoffs_at_once_make_one_chain() {
    for lab in [Lab::new(), Lab::unprivileged()] {
        let twenty = "for n in $(seq 20); do echo $n >../f$n; (sidelight handoff t --input ../f$n || touch ../failed) & done; wait; test ! -e ../failed";
        let seen = lab.run_with("", "pause", twenty);
        assert_eq!(
            (
                seen.json["handoffs"].as_array().unwrap().len(),
                seen.findings().len()
            ),
            (21, 0)
        );
        let marks: Vec<_> = lab
            .stream("t")
            .iter()
            .filter(|line| line["event"] == "handoff")
            .map(|line| line["handoff"].as_u64().unwrap())
            .filter(|n| *n > 1)
            .collect();
        assert_eq!(marks, (2..=21).collect::<Vec<_>>());
    }
}

#[test]
fn of_many_runs_with_one_id_exactly_one_starts() {
    let lab = Lab::new();
    lab.sh("for n in $(seq 8); do sidelight run --id t -- sh -c 'echo >>../ran' & done; wait");
    assert_eq!(
        (lab.sh("wc -l <../ran"), lab.inspect("t").findings().len()),
        ("1\n".into(), 0)
    );
}
