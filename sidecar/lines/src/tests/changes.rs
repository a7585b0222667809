//! What counts of a change, with diffs that git prints.

use std::path::Path;

use proptest::prelude::*;
use serde_json::json;
use sidelight_profile::LineSet;

use super::{
    chat::{Chat, MAIN},
    memory::ROOT,
    source, written,
};
use crate::{
    ChangeMatches, FileChange, FileEvidence, Judge, LineEvidence, Matches, Part, Parts, hunk_header,
};

const EDIT: &str =
    "sed -i -e '11,15d' -e '52s/let/const/' a.rs; sed -n 1,10p b.rs | tr a-m n-z >>a.rs";

/// A reviewer in a repository in which `edit` has changed a.rs since its one commit.
fn after(edit: &str) -> Chat {
    let chat = Chat::new("Review it");
    chat.session.quietly(&format!("commit; {edit}"));
    chat
}

/// The added and the removed lines of a.rs that do not count for the review.
fn left(chat: Chat) -> [String; 2] {
    let mut wanted: Parts<LineSet> = Parts::default();
    for [old, new] in chat
        .session
        .quietly("git diff -U0 HEAD -- a.rs")
        .lines()
        .filter_map(hunk_header)
    {
        for (part, [first, count]) in [(Part::Removed, old), (Part::Added, new)] {
            wanted[part] = wanted[part].union(&LineSet::from_ranges([[first, first + count - 1]]));
        }
    }
    let (old, files) = (
        chat.session.quietly("git show HEAD:a.rs"),
        chat.session.files(),
    );
    let transcripts = chat.answers("Fine.").transcripts();
    let mut catalog = files.catalog();
    let matches = Matches::find(transcripts.received(), &mut catalog, &files);
    let judge = Judge::new(
        &matches,
        transcripts.recipient(MAIN, transcripts.end_of_review(MAIN)),
    );
    let mut added = LineEvidence::default();
    judge.judge_files(
        &files,
        &catalog,
        &[catalog.find(&format!("{ROOT}/a.rs")).unwrap()],
        &Default::default(),
        |_, evidence| {
            if let FileEvidence::Text { lines, .. } = evidence {
                added = lines;
            }
        },
    );
    let change = FileChange {
        name: "a.rs",
        old_name: "a.rs",
        old: old.as_bytes(),
        new: &files.0["a.rs"],
        wanted: &wanted,
        facts: &Default::default(),
    };
    let evidence =
        ChangeMatches::find(&transcripts, &matches, &catalog, Path::new(ROOT), &[change])
            .judge(0, &added, &judge, true);
    [Part::Added, Part::Removed]
        .map(|part| written(&wanted[part].without(&evidence.parts[part].shown)))
}

#[test]
fn all_of_a_diff_counts_however_it_is_printed() {
    for commands in [
        &["git diff"][..],
        &["git diff -U0"],
        &["git diff --patience --no-prefix --color"],
        &["git diff | cat -n"],
        &[
            "git diff | head -n 10",
            "git diff | sed -n 11,12p",
            "git diff | tail -n +13",
        ],
        &["git show HEAD:a.rs | diff -u --label a.rs --label a.rs - a.rs || true"],
    ] {
        assert_eq!(
            left(
                commands
                    .iter()
                    .fold(after(EDIT), |chat, command| chat.runs(command))
            ),
            ["", ""],
            "{commands:?}"
        );
    }
}

#[test]
fn a_removed_line_counts_only_as_removed_and_an_added_one_never_so() {
    assert_eq!(
        left(after(EDIT).runs("cat a.rs").runs("git show HEAD:a.rs")),
        ["", "11-15 52"]
    );
    assert_eq!(
        left(after(EDIT).runs("git diff -R -U0")),
        ["47 96-105", "11-15 52"]
    );
    assert_eq!(
        left(after(EDIT).runs("git diff | head -n 10")),
        ["47 96-105", "13-15 52"]
    );
}

#[test]
fn a_line_that_moved_counts_at_its_new_place() {
    assert_eq!(
        left(
            after("sed -n 11,15p a.rs >moved; sed -i 11,15d a.rs; cat moved >>a.rs; rm moved")
                .runs("cat a.rs")
        ),
        ["", ""]
    );
}

#[test]
fn the_text_of_a_block_at_its_old_place_shows_no_move() {
    let swap = "sed -n 11,20p a.rs >moved; sed -i 11,20d a.rs; sed -i '50r moved' a.rs; rm moved";
    let before = after("true").runs("cat a.rs");
    before.session.quietly(swap);
    let of_opposite = after(swap).runs("git diff");
    of_opposite
        .session
        .quietly("git commit -qam b; git show HEAD~1:a.rs >a.rs");
    for chat in [before, of_opposite] {
        assert!(left(chat).iter().all(|lines| lines.contains('-')));
    }
}

#[test]
fn a_review_outlives_a_shift_and_not_an_edit() {
    let reviewed = || after(EDIT).runs("git diff");
    let shifted = reviewed();
    shifted.session.quietly("cp a.rs new; git checkout -q a.rs; sed -i '1i // above' a.rs new; git commit -qam b; mv new a.rs");
    assert_eq!(left(shifted), ["", ""]);
    let edited = reviewed();
    edited.session.quietly("sed -i '97s/$/ \\/\\/ x/' a.rs");
    assert_eq!(left(edited), ["97", ""]);
}

#[test]
fn no_line_counts_for_the_agent_that_wrote_or_removed_it() {
    let lines = Vec::from_iter(source("a").lines().map(str::to_owned));
    let edit = json!({"file_path": format!("{ROOT}/a.rs"), "old_string": lines[51], "new_string": lines[51].replace("let", "const")});
    assert_eq!(
        left(after(EDIT).calls("Edit", edit, "Done").runs("git diff")),
        ["47", "52"]
    );
    assert_eq!(
        left(after("true").runs(EDIT).runs("git diff")),
        ["47 96-105", "11-15 52"]
    );
    for command in [
        "cd . && cat >>./a.rs <<'E'\nTEXT\nE",
        "dd of=a.rs oflag=append conv=notrunc <<'E'\nTEXT\nE",
    ] {
        let command = command.replace(
            "TEXT",
            source("new")
                .lines()
                .take(3)
                .collect::<Vec<_>>()
                .join("\n")
                .as_str(),
        );
        assert_eq!(
            left(after("true").runs(&command).runs("git diff")),
            ["101-103", ""],
            "{command}"
        );
    }
    let draft = after("true").calls(
        "Write",
        json!({"file_path": "draft", "content": source("new")}),
        "Done",
    );
    draft.session.write("draft", source("a") + &source("new"));
    assert!(left(draft.runs("mv draft a.rs").runs("git diff"))[0].starts_with("101-200"));
    let scratch = after(EDIT).calls("Bash", json!({"command": "sed -i s/a/b/ /tmp/copy/a.rs; python3 -c \"open('/tmp/o.txt', 'w').write(open('a.rs').read())\""}), "");
    assert_eq!(left(scratch.runs("git diff")), ["", ""]);
    let patch = format!(
        "*** Begin Patch\n*** Update File: a.rs\n-{}\n*** End Patch",
        lines[11]
    );
    assert_eq!(
        left(
            after(EDIT)
                .calls("apply_patch", json!(patch), "Done")
                .runs("git diff")
        ),
        ["", "12"]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    /// Short lines that repeat are the hardest to place.
    #[test]
    fn any_change_is_shown_by_its_diff_and_by_nothing_less(
        [old, new] in prop::array::uniform2(prop::collection::vec(prop::sample::select(vec!["}", "", "-- x", "++ y", " 22", "return True", "@@ -1 +1 @@"]), 0..25)),
    ) {
        let chat = || {
            let chat = Chat::new("Review it");
            chat.session.write("a.rs", old.join("\n"));
            chat.session.quietly("commit");
            chat.session.write("a.rs", new.join("\n"));
            chat
        };
        prop_assert_eq!(left(chat().runs("git diff")), ["", ""]);
        let has_lines = chat().session.quietly("git diff").contains("\n@@");
        prop_assert_eq!(left(chat().runs("git diff --stat")) != ["", ""], has_lines);
    }
}
