//! One result and one file: what the judge says besides the lines, and the edges of its rules.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::{
    Doubt, FileId, FileText, Judge, is_binary,
    prefix::{Side, hunk_start},
};

/// Asks about `a.rs`, which holds `file`, after one call.
fn ask<T>(
    file: &str,
    kind: PieceKind,
    call: &str,
    result: &str,
    question: impl FnOnce(&Judge, FileId, &FileText) -> T,
) -> T {
    let memory = Memory([("a.rs".to_owned(), file.into())].into());
    let call = Origin {
        read: None,
        arguments: call.to_owned(),
        folder: ROOT.to_owned(),
        session_folder: ROOT.to_owned(),
    };
    let mut received = Received::default();
    received.push(AgentId(0), kind, &Arc::new(call), result);
    let text = FileText::new("a.rs", file.as_bytes()).unwrap();
    memory.ask(&received, |judge, catalog| {
        question(judge, catalog.files().next().unwrap(), &text)
    })
}

fn ask_of_output<T>(
    call: &str,
    result: &str,
    question: impl FnOnce(&Judge, FileId, &FileText) -> T,
) -> T {
    ask(&source("a"), PieceKind::Output, call, result, question)
}

fn lines_after(file: &str, call: &str, result: &str) -> LineEvidence {
    ask(
        file,
        PieceKind::Output,
        call,
        result,
        |judge, file, text| judge.conclude(judge.draft(file, text, None)),
    )
}

fn part(text: &str, first: usize, last: usize) -> String {
    text.split_inclusive('\n')
        .take(last)
        .skip(first - 1)
        .collect()
}

fn numbered(text: &str) -> String {
    let line = |(number, line)| format!("{number:>6}\t{line}\n");
    (1..).zip(text.lines()).map(line).collect()
}

#[test]
fn only_a_plain_listing_with_other_text_proves_another_version() {
    let own = numbered(&source("a"));
    let other = numbered(&part(&source("old"), 1, 10));
    let longer = numbered(&(source("a") + &part(&source("old"), 1, 1)));
    for (call, result, expected) in [
        ("cat -n a.rs", &own, (false, false)),
        ("cat -n a.rs", &other, (true, true)),
        ("/project/a.rs", &other, (true, true)),
        ("a.rs", &longer, (true, false)),
        ("cat -n a.rs | tr a-z b-z", &other, (false, true)),
        ("lint -n a.rs", &other, (false, true)),
        ("cat a.rs", &other, (false, true)),
        ("cat -n a.rs", &part(&source("old"), 1, 10), (false, true)),
    ] {
        let found = ask_of_output(call, result, |judge, file, text| {
            judge.other_version(file, text)
        });
        assert_eq!((found.is_listed, found.has_much_text), expected, "{call}");
    }
}

#[test]
fn a_name_may_be_fetched_from_elsewhere() {
    for (call, expected) in [
        ("git show main:a.rs", true),
        ("cat /mnt/a.rs", true),
        ("cat ../a.rs", true),
        ("cat a.rs", false),
    ] {
        let is_fetched = ask_of_output(call, &source("old"), |judge, _, _| {
            judge.names_fetched_from_elsewhere().contains("a.rs")
        });
        assert_eq!(is_fetched, expected, "{call}");
    }
}

#[test]
fn a_sighting_says_how_the_lines_came() {
    for (kind, expected) in [
        (PieceKind::Output, [false, false, false]),
        (PieceKind::Message, [true, false, false]),
        (PieceKind::Instructions, [true, true, true]),
    ] {
        let seen = ask(
            &source("a"),
            kind,
            "a.rs",
            &source("a"),
            |judge, file, _| judge.sightings()[&file],
        );
        assert_eq!(
            [
                seen.came_unasked,
                seen.came_as_instructions,
                seen.is_named_as_instructions
            ],
            expected
        );
    }
}

#[test]
fn a_search_is_conclusive_only_if_all_output_is_explained() {
    let read = part(&source("a"), 1, 10);
    let answers = |result: &str| {
        ask_of_output("head a.rs", result, |judge, _, _| {
            (judge.is_conclusive(), judge.touched_files().len())
        })
    };
    assert_eq!(answers(&read), (true, 1));
    assert_eq!(answers(&(read + "and some other words\n")), (false, 1));
    assert_eq!(answers("no such file or folder\n"), (false, 0));
}

#[test]
fn runs_say_nothing_of_a_version_that_came_after_them() {
    let later = source("later");
    let lines = ask_of_output("cat a.rs", &source("a"), |judge, file, _| {
        judge.conclude(judge.draft(
            file,
            &FileText::new("a.rs", later.as_bytes()).unwrap(),
            None,
        ))
    });
    assert_eq!(
        (written(&lines.undecided), Vec::from_iter(lines.doubts)),
        ("1-100".to_owned(), vec![Doubt::Changed])
    );
}

#[test]
fn a_binary_file_is_ruled_out_only_if_no_call_names_it() {
    assert!(is_binary(b"a\0b") && is_binary(b"%PDF-1.7") && !is_binary(b"\xff\xfea\0"));
    let doubt = |call| ask_of_output(call, "done\n", |judge, file, _| judge.doubt_of_binary(file));
    assert_eq!(
        [doubt("strings a.rs"), doubt("true")],
        [Some(Doubt::Encoded), None]
    );
}

#[test]
fn base64_and_escapes_amid_other_text_leave_a_trace_of_their_lines_alone() {
    let file = source("a");
    let line = part(&file, 12, 12);
    for result in [
        format!("content=\"{}\" sent\n", BASE64_STANDARD.encode(&line)),
        format!(
            "content {}\n",
            &BASE64_STANDARD.encode(line.repeat(2))[..81]
        ),
        line.replace(' ', "&nbsp;"),
        line.replace(' ', "%20"),
        line.replace(' ', "\\x20"),
        line.replace(' ', "^I"),
    ] {
        let not_shown = lines_after(&file, "fetch", &result).not_shown;
        assert!(
            written(&not_shown.intersection(&LineSet::from_ranges([[12, 12], [52, 52]]))) == "52",
            "{result}"
        );
    }
}

#[test]
fn a_programs_ordinary_messages_cast_no_doubt_on_the_file_that_it_names() {
    let result = "warning: the tests passed with errors in output\n".repeat(20);
    assert_eq!(
        written(&lines_after(&source("a"), "check a.rs", &result).not_shown),
        "1-100"
    );
    let scrambled = source("b").replace(['\n', ' '], "");
    assert_eq!(
        written(&lines_after(&source("a"), "check a.rs", &scrambled).not_shown),
        ""
    );
}

#[test]
fn a_hunk_of_short_lines_alone_does_not_rule_them_out() {
    let header = "@@ -8,0 +9,2 @@ fn near()";
    assert_eq!(
        [Side::Old, Side::New].map(|side| hunk_start(header, side)),
        [Some(8), Some(9)]
    );
    for (start, added) in [(9, "+}\n+\n"), (9, "-old\n+}\n"), (10, "+\n")] {
        let patch = format!(
            "diff --git a/a.rs b/a.rs\n--- a/a.rs\n+++ b/a.rs\n@@ -8,0 +{start} @@\n{added}"
        );
        let lines = lines_after(&source("a"), "git diff -U0", &patch);
        let in_hunk =
            LineSet::from_ranges([[start, start + added.matches('+').count() as u64 - 1]]);
        assert_eq!(lines.undecided.intersection(&in_hunk), in_hunk, "{added}");
        assert!(lines.not_shown.count() >= 98, "{added}");
    }
}

#[test]
fn a_brace_in_a_listing_of_another_version_is_not_shown() {
    let old = numbered(&part(&source("old"), 1, 10));
    assert_eq!(
        written(&lines_after(&source("a"), "cat -n a.rs", &old).shown),
        ""
    );
}

#[test]
fn a_blank_line_that_a_command_adds_is_not_the_files() {
    let result = part(&source("a"), 1, 9) + "\n";
    assert_eq!(
        written(&lines_after(&source("a"), "sed -n 1,9p a.rs; echo", &result).shown),
        "1-9"
    );
}

#[test]
fn a_short_line_that_was_reprinted_is_not_ruled_out() {
    let file = "port 8080\nmode fast\n";
    let lines = lines_after(file, "settings", "the service has PORT=8080 and more\n");
    assert_eq!(
        [written(&lines.undecided), written(&lines.not_shown)],
        ["1", "2"]
    );
}
