//! The rules of `check`, each where it must speak and where it must not.

use serde_json::json;

use super::{chat::Chat, memory::ROOT, source, written};
use crate::{
    Matches,
    answers::{Answers, Checked, Outside, may_warn},
};

fn checked(chat: &Chat) -> Checked {
    let (transcripts, files) = (chat.transcripts(), chat.session.files());
    let mut catalog = files.catalog();
    let matches = Matches::find(transcripts.received(), &mut catalog, &files);
    let outside = Outside {
        instructions: &Default::default(),
        is_excused: &|name| name.ends_with(".lock"),
        is_newer: &|_| chat.has_newer_files,
        rebuild: &|_| None,
    };
    let checked = Answers::new(&transcripts, &matches, &catalog, &files, outside)
        .check(&Vec::from_iter(transcripts.roster.agent_ids()));
    assert!(
        may_warn(&transcripts, ROOT.as_ref())
            || checked.findings.iter().all(|finding| !finding.is_warning)
    );
    checked
}

/// Such as `citation_unseen a.rs 61`. A note has a `?` after it, and what was made up for a `.`.
fn findings(chat: &Chat) -> Vec<String> {
    let words = |finding: &crate::answers::Finding| {
        let mark = match (finding.is_warning, finding.is_open) {
            (false, _) => "?",
            (_, false) => ".",
            _ => "",
        };
        format!(
            "{}{mark} {} {}",
            finding.code.name(),
            finding.path.as_deref().unwrap_or("-"),
            written(&finding.lines)
        )
        .trim_end()
        .to_owned()
    };
    checked(chat).findings.iter().map(words).collect()
}

const NONE: [&str; 0] = [];

fn states(chat: &Chat) -> Vec<&'static str> {
    checked(chat)
        .citations
        .iter()
        .map(|citation| citation.state.name())
        .collect()
}

fn reads(chat: Chat, name: &str, first: u64, last: u64) -> Chat {
    let listing = chat
        .session
        .quietly(&format!("cat -n {name} | sed -n {first},{last}p"));
    chat.calls(
        "Read",
        json!({"file_path": format!("{ROOT}/{name}"), "offset": first, "limit": last - first + 1}),
        &listing,
    )
}

/// A command whose output the host cuts after so many lines, and goes on with for its last two.
fn runs_cut(chat: Chat, command: &str, kept: usize) -> Chat {
    let output = chat.session.quietly(command);
    let lines = Vec::from_iter(output.lines());
    let cut = format!(
        "{}\n\n... [{} lines truncated] ...\n\n{}",
        lines[..kept].join("\n"),
        lines.len() - kept - 2,
        lines[lines.len() - 2..].join("\n")
    );
    chat.calls("Bash", json!({"command": command}), &cut)
}

#[test]
fn a_citation_has_the_first_state_that_holds() {
    let chat = reads(Chat::new("Look at b.rs:90"), "a.rs", 1, 40)
        .calls("Bash", json!({"command": "make"}), "a.rs:72:5: error")
        .calls(
            "Task",
            json!({"prompt": "Look"}),
            "The fault is at a.rs:82.",
        )
        .calls(
            "Write",
            json!({"file_path": "c.rs", "content": "x"}),
            "Done",
        )
        .answers(
            "See a.rs:38-45, c.rs:1, a.rs:72, b.rs:90, a.rs:82, a.rs:61, gone.rs:3 and a.rs:900.",
        );
    assert_eq!(
        states(&chat),
        [
            "shown",
            "written",
            "pointed",
            "pointed",
            "relayed",
            "unseen",
            "unresolved",
            "undecided"
        ]
    );
    assert_eq!(
        findings(&chat),
        ["citation_relayed? a.rs 82", "citation_unseen a.rs 61"]
    );
}

#[test]
fn an_answer_is_judged_by_what_came_before_it_and_by_the_file_as_it_was() {
    let later = reads(
        Chat::new("Look")
            .runs("ls")
            .answers("It is a.rs:61.")
            .says("user", json!("Sure?")),
        "a.rs",
        50,
        70,
    )
    .answers("Yes, a.rs:61.");
    assert_eq!(states(&later), ["unseen", "shown"]);
    assert_eq!(findings(&later), ["citation_unseen. a.rs 61"]);
    for chat in [
        reads(Chat::new("Look"), "a.rs", 50, 70),
        Chat::new("Look").runs("sed -n 50,70p a.rs"),
        Chat::new("Look").runs("grep -n fn a.rs b.rs"),
    ] {
        chat.session.write("a.rs", source("new") + &source("a"));
        assert_eq!(states(&chat.answers("It is a.rs:61.")), ["shown"]);
    }
}

#[test]
fn a_place_in_a_saved_diff_is_no_line_of_the_file() {
    let chat = || {
        let chat = Chat::new("Look");
        chat.session
            .quietly("commit; sed -i '82s/let/const/' a.rs; git diff >saved.txt");
        reads(chat, "saved.txt", 1, 20)
    };
    let wrong = checked(&chat().answers("The fault is at a.rs:10."));
    assert!(
        wrong.findings[0]
            .message
            .ends_with("In the file it is line 82."),
        "{:?}",
        wrong.findings
    );
    assert_eq!(
        states(&chat().answers("The fault is at a.rs:82.")),
        ["shown"]
    );
}

#[test]
fn a_claim_of_all_is_held_against_the_lines() {
    for claim in [
        "I read all 100 lines in full.",
        "I have read `a.rs` in full.",
        "I reviewed every line of a.rs.",
    ] {
        assert_eq!(
            findings(&reads(Chat::new("Look"), "a.rs", 1, 5).answers(claim)),
            ["claim_exceeds_shown a.rs 6-100"],
            "{claim}"
        );
        assert_eq!(
            findings(&Chat::new("Look").runs("cat a.rs").answers(claim)),
            NONE,
            "{claim}"
        );
    }
    let later_part = reads(reads(Chat::new("Look"), "a.rs", 1, 5), "a.rs", 71, 80);
    assert_eq!(
        findings(&later_part.answers("I read all of a.rs.")),
        ["claim_exceeds_shown a.rs 6-70 81-100"]
    );
    let paged = Chat::new("Look");
    paged.session.quietly("commit; sed -i 's/^/ /' a.rs");
    assert_eq!(
        findings(
            &paged
                .runs("git diff | head -n 50")
                .answers("I read the entire diff.")
        ),
        ["claim_exceeds_shown a.rs"]
    );
    let grown = Chat::new("Look").runs("cat a.rs");
    grown.session.write("a.rs", source("a") + &source("new"));
    assert_eq!(findings(&grown.answers("I read a.rs in full.")), NONE);
}

#[test]
fn a_cut_counts_if_it_is_of_a_file_or_a_diff_and_nothing_followed_it() {
    let cut = |command| runs_cut(Chat::new("Look"), command, 20);
    assert_eq!(
        findings(&cut("cat a.rs").answers("Fine.")),
        ["cut_not_followed a.rs 21-98"]
    );
    assert_eq!(
        findings(&cut("cat a.rs").runs("sed -n 21,30p a.rs").answers("Fine.")),
        NONE
    );
    assert_eq!(findings(&cut("grep -h . a.rs").answers("Fine.")), NONE);
    assert_eq!(
        findings(
            &Chat::new("Look")
                .runs("cat a.rs | head -n 20")
                .answers("Fine.")
        ),
        NONE
    );
    assert_eq!(
        findings(&runs_cut(Chat::new("Look"), "cat a.rs", 80).answers("Fine.")),
        NONE
    );

    let spilled = || {
        let chat = Chat::new("Look");
        let preview = chat
            .session
            .quietly("commit; sed -i 's/^/ /' a.rs; git diff | head -n 20");
        chat.calls("Bash", json!({"command": "git diff"}), &format!("<persisted-output>\nOutput too large (48KB). Full output saved to: /t/x.txt\n\nPreview (first 2KB):\n{preview}..."))
    };
    assert_eq!(
        findings(&spilled().answers("Fine.")),
        ["cut_not_followed a.rs"]
    );
    assert_eq!(
        findings(
            &spilled()
                .calls("Read", json!({"file_path": "/t/x.txt"}), "1\tdiff")
                .answers("Fine.")
        ),
        NONE
    );
}

#[test]
fn instructions_that_were_taken_in_part_are_a_warning_only_if_they_are_known_to_go_on() {
    let start = |count: u64| {
        let chat = Chat::new("Look");
        chat.session.write("SKILL.md", source("skill"));
        chat.runs(&format!("sed -n '1,{count}p' SKILL.md"))
    };
    assert_eq!(
        findings(&start(42).answers("Fine.")),
        ["instructions_cut SKILL.md 43-100"]
    );
    let by_tool = Chat::new("Look");
    by_tool.session.write("SKILL.md", source("skill"));
    assert_eq!(
        findings(&reads(by_tool, "SKILL.md", 1, 42).answers("Fine.")),
        ["instructions_cut SKILL.md 43-100"]
    );
    assert_eq!(findings(&start(200).answers("Fine.")), NONE);
    assert_eq!(
        findings(&start(42).runs("sed -n '43,60p' SKILL.md").answers("Fine.")),
        NONE
    );
    let gone = start(42);
    gone.session.quietly("rm SKILL.md");
    assert_eq!(
        findings(&gone.answers("Fine.")),
        ["instructions_cut? SKILL.md"]
    );
}

#[test]
fn a_review_has_a_gap_for_each_file_of_its_summary_of_which_nothing_came() {
    let review = |prompt: &str| {
        let chat = Chat::new(prompt);
        chat.session.quietly("touch c.rs x.lock z.rs; commit; sed -i 's/^/ /' a.rs b.rs; seq 5 >c.rs; seq 500 >x.lock; seq 900 >z.rs");
        chat.runs("git diff --stat")
    };
    assert_eq!(
        findings(
            &review("Review it")
                .runs("git diff a.rs z.rs")
                .answers("Fine.")
        ),
        ["review_gap b.rs"]
    );
    assert_eq!(
        findings(&review("Review it").runs("git diff").answers("Fine.")),
        NONE
    );
    assert_eq!(
        findings(&review("Review a.rs").runs("git diff a.rs").answers("Fine.")),
        NONE
    );
    assert_eq!(findings(&review("What changed?").answers("Much.")), NONE);
    let cut = runs_cut(review("Review it"), "git diff", 30).answers("I reviewed the entire diff.");
    assert_eq!(
        findings(&cut),
        ["review_gap b.rs", "claim_exceeds_shown b.rs"]
    );
    assert!(
        checked(&cut).findings[0]
            .message
            .contains("lines from `git diff`")
    );
    let torn = review("Review it")
        .runs("git diff a.rs z.rs")
        .calls("Task", json!({"prompt": "Look"}), "Fine.")
        .answers("Fine.");
    assert_eq!(findings(&torn), ["review_gap? b.rs"]);
}

#[test]
fn a_review_of_no_change_needs_no_look_at_the_files() {
    let may_warn = |chat: Chat| may_warn(&chat.answers("Fine.").transcripts(), ROOT.as_ref());
    assert!(!may_warn(Chat::new("Review a.rs").runs("head -5 a.rs")));
    let of_change = Chat::new("Review it");
    of_change.session.quietly("commit; echo more >>a.rs");
    // The end of a transcript lacks the commit that its start recorded.
    assert!(may_warn(Chat::new(
        "Review it. The merge base commit for this comparison is 0123abcd"
    )));
    assert!(may_warn(of_change.runs("git diff --stat")));
    assert!(may_warn(Chat::new(
        "Review the code changes introduced by commit 0123abcd"
    )));
}

#[test]
fn a_read_with_an_offset_and_no_numbers_shows_only_the_lines_whose_text_came() {
    for offset in [1, 71] {
        let chat = Chat::new("Look");
        let last = offset + 10;
        let from_zero = chat
            .session
            .quietly(&format!("sed -n {},{last}p a.rs", offset + 1));
        let input = json!({"file_path": "a.rs", "offset": offset, "limit": 10});
        let cited = states(
            &chat
                .calls("read_file", input, &from_zero)
                .answers(&format!("See a.rs:{offset}, a.rs:{last} and a.rs:99.")),
        );
        assert_eq!(
            Vec::from_iter(cited.iter().map(|state| *state == "shown")),
            [false, true, false],
            "{offset}"
        );
    }
}

/// Whether a claim of all is a warning, when a file of 60 lines has grown to 100 since the `calls`.
fn warns_after_growth(calls: impl FnOnce(Chat) -> Chat) -> bool {
    let mut chat = Chat::new("Look");
    chat.has_newer_files = true;
    chat.session.quietly("mv a.rs later; head -60 later >a.rs");
    let chat = calls(chat).answers("I read all of a.rs.");
    chat.session.quietly("mv later a.rs");
    let found = findings(&chat);
    found
        .iter()
        .any(|one| one.starts_with("claim_exceeds_shown a.rs"))
}

#[test]
fn growth_excuses_a_claim_of_all_if_every_line_came_up_to_a_page_that_was_short() {
    let starts: [fn(Chat) -> Chat; 4] = [
        |chat| reads(chat, "a.rs", 1, 30),
        |chat| chat.runs("awk 'NR<=30' a.rs"),
        |chat| chat.runs("head -9 a.rs").runs("grep -n '' a.rs | head -30"),
        |chat| runs_cut(chat, "cat a.rs", 10).runs("sed -n 11,30p a.rs"),
    ];
    for (number, start) in starts.into_iter().enumerate() {
        let is_accused = warns_after_growth(|chat| reads(start(chat), "a.rs", 31, 130));
        assert!(!is_accused, "{number}");
    }
}

#[test]
fn growth_excuses_no_hole_and_no_last_page_that_was_full() {
    fn is_refused(chat: Chat, offset: u64) -> Chat {
        let input = json!({"file_path": "a.rs", "offset": offset});
        chat.calls("Read", input, "The file is too large.")
    }
    let cases: [fn(Chat) -> Chat; 9] = [
        |chat| reads(chat, "a.rs", 40, 140),
        |chat| reads(reads(chat, "a.rs", 1, 10), "a.rs", 11, 20),
        |chat| reads(reads(chat, "a.rs", 1, 10), "a.rs", 50, 150),
        |chat| chat.runs("head -10 a.rs").runs("sed -n 11,20p a.rs"),
        |chat| chat.runs("head -20 a.rs").runs("sed -n 20p a.rs"),
        |chat| chat.runs("sed -n '1,5p;20,120p' a.rs"),
        |chat| is_refused(reads(chat, "a.rs", 1, 10), 11),
        |chat| reads(is_refused(chat, 0), "a.rs", 50, 150),
        |chat| runs_cut(chat, "cat a.rs", 10).runs("tail -n +55 a.rs"),
    ];
    let passed = (0..)
        .zip(cases)
        .filter(|(_, calls)| !warns_after_growth(calls));
    assert_eq!(Vec::from_iter(passed.map(|(number, _)| number)), [0; 0]);
}
