//! `coverage --diff` and `--fail-under`, on a real repository.

use serde_json::json;

use super::{Claude, Covered, lab, line, text};
use crate::lab::Lab;

pub const COMMIT: &str = "git add -A && git -c user.name=t -c user.email=t@t commit -qm change";

/// A branch that changes lines 11-20 of A, removes 3 lines of B, and adds the file N of 30 lines and an image.
pub fn branch() -> Lab {
    let lab = lab();
    lab.sh(&format!(
        "git init -q -b main; {COMMIT}; git checkout -qb topic"
    ));
    lab.write(
        "A",
        text("A", 1, 10) + &text("new", 11, 20) + &text("A", 21, 100),
    );
    lab.write("B", text("B", 1, 49) + &text("B", 53, 100));
    lab.write("N", text("N", 1, 30));
    lab.write("image.png", b"\x89PNG\r\n\x1a\n\0\0\0");
    lab.sh(COMMIT);
    lab
}

/// An agent that was shown lines 11-15 of A, and 1-10 of N.
pub fn reviewer() -> Claude {
    Claude::new("Review it")
        .calls(
            "Bash",
            json!({"command": "sed -n 11,15p A"}),
            text("new", 11, 15),
        )
        .reads("N", 1, 10)
}

/// Saves its session, in which it also reads a file that the branch leaves alone.
pub fn review(lab: &Lab) {
    reviewer().reads("C", 1, 100).save(lab, "../chat.jsonl");
}

#[test]
fn added_and_removed_lines_are_wanted_and_so_is_a_change_with_none() {
    needs!("git");
    let lab = branch();
    review(&lab);
    for revisions in [
        "main...HEAD",
        "main..topic",
        "HEAD~1",
        "'main HEAD'",
        "HEAD^!",
        "main HEAD",
        "main...",
    ] {
        let covered = Covered::of(&lab, &format!("../chat.jsonl --diff {revisions}"));
        assert_eq!(covered.total(), [15, 39, 0], "{revisions}");
        assert_eq!(covered.file("A")["wanted"], json!([[11, 20]]));
        assert_eq!(covered.file("B")["removed"]["not_shown"], json!([[50, 52]]));
        assert_eq!(
            covered.file("image.png")["item"],
            json!({"kind": "binary", "state": "not_shown"})
        );
        assert_eq!(
            [
                &covered.0["diff"]["removed_lines"],
                &covered.0["diff"]["binary_files"]
            ],
            [13, 1]
        );
    }
    let table = lab.sh("sidelight coverage ../chat.jsonl --diff main...HEAD");
    assert!(table.starts_with("15 of 54 lines shown (27%)"), "{table}");
    assert!(
        table.contains("16-20; removed 11-20") && table.contains("image.png  (binary)"),
        "{table}"
    );
}

#[test]
fn one_revision_takes_the_working_tree_with_its_untracked_files() {
    needs!("git");
    let lab = branch();
    review(&lab);
    lab.write("untracked", text("U", 1, 7));
    lab.write(".git/info/exclude", "ignored\n");
    lab.write("ignored", text("I", 1, 9));
    lab.write("D", text("D", 1, 102));
    let covered = Covered::of(&lab, "../chat.jsonl --diff HEAD");
    assert_eq!(covered.total(), [0, 9, 0]);
    assert_eq!(covered.file("D")["wanted"], json!([[101, 102]]));
    assert_eq!(
        Covered::of(&lab, "../chat.jsonl --diff main...HEAD").total(),
        [15, 39, 0]
    );
}

#[test]
fn renames_odd_names_and_the_users_settings_change_nothing() {
    needs!("git");
    let lab = branch();
    let names = [
        "with space",
        "quote\"and\\slash",
        "tab\there",
        "line\nbreak",
        "ünïcode",
        "-dash",
        "b/a b/c",
    ];
    for name in names {
        lab.write(name, "++ a/x\n@@ -1 +1 @@\n-- no end");
    }
    lab.sh("git mv C moved; printf 'one\\n' >\"$(printf 'bad\\377')\"");
    lab.write("moved", text("C", 1, 101));
    lab.sh(COMMIT);
    review(&lab);
    let plain = Covered::of(&lab, "../chat.jsonl --diff HEAD~1");
    assert_eq!(plain.file("moved")["wanted"], json!([[101, 101]]));
    for name in names {
        assert_eq!(plain.file(name)["wanted"], json!([[1, 3]]), "{name:?}");
    }
    assert_eq!(plain.0["total"]["lines"], 23);

    lab.write(".git/info/attributes", "* diff=upper\nmoved -diff\n");
    lab.sh("for setting in diff.noprefix=true diff.mnemonicPrefix=true diff.renames=false diff.context=9 diff.interHunkContext=50 \
            diff.external=false diff.upper.textconv=false diff.relative=true diff.suppressBlankEmpty=true color.ui=always core.quotePath=false; do
            git config \"${setting%=*}\" \"${setting#*=}\"; done");
    for revisions in ["HEAD~1", "HEAD~1..HEAD"] {
        let json = lab.sh(&format!(
            "GIT_DIFF_OPTS=-u7 sidelight coverage ../chat.jsonl --diff {revisions} --format json"
        ));
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(&json).unwrap()["files"],
            plain.0["files"]
        );
    }
}

#[test]
fn a_line_that_changed_after_it_was_shown_is_not_credited_and_one_that_moved_is() {
    needs!("git");
    let lab = branch();
    review(&lab);
    let edited =
        text("N", 1, 30).replace(&line("N", 5), "something quite different stands here now\n");
    lab.write("N", text("above", 1, 2) + &edited);
    let covered = Covered::of(&lab, "../chat.jsonl --diff main");
    assert_eq!(covered.file("N")["wanted"], json!([[1, 32]]));
    assert_eq!(covered.file("N")["shown"], json!([[3, 6], [8, 12]]));
}

#[test]
fn a_diff_that_cannot_be_taken_gets_its_cause() {
    needs!("git");
    let bare = lab();
    review(&bare);
    bare.try_sh("sidelight coverage ../chat.jsonl --diff HEAD")
        .exits(2, "not a git repository");

    let lab = branch();
    review(&lab);
    for (revisions, cause) in [
        ("mian...HEAD", "bad revision"),
        ("A", "bad revision"),
        ("''", "give revisions"),
        ("--output=x", "give revisions and no option"),
    ] {
        lab.try_sh(&format!(
            "sidelight coverage ../chat.jsonl --diff {revisions}"
        ))
        .exits(2, cause);
    }
    lab.try_sh("git clone -q --depth 1 file://$PWD ../home/shallow; chat=$PWD/../chat.jsonl; cd ../home/shallow; sidelight coverage $chat --diff HEAD~1")
        .exits(2, "shallow clone");
}

#[test]
fn fail_under_lists_what_is_left_and_never_passes_on_nothing() {
    needs!("git");
    let lab = branch();
    lab.try_sh("sidelight coverage --diff main --fail-under 0")
        .exits(2, "no ");
    review(&lab);
    let gate = |least: &str| {
        lab.try_sh(&format!(
            "sidelight coverage ../chat.jsonl --diff main --fail-under {least}"
        ))
    };
    for least in ["27.7", "27%", "0"] {
        gate(least).ok();
    }
    let failed = gate("27.8").exits(1, "15 of 54 lines shown, which is under");
    assert!(
        failed.err.contains("A: 16-20") && failed.err.contains("N: 11-30"),
        "{failed:?}"
    );
    for least in ["101", "-1", "NaN", "most", "0.9"] {
        gate(least).exits(2, "--fail-under");
    }

    Claude::new("Review it")
        .says("assistant", json!("LGTM"))
        .save(&lab, "../chat.jsonl");
    gate("1").exits(1, "0 of 54 lines");
    lab.try_sh("sidelight coverage ../chat.jsonl --fail-under 1")
        .exits(2, "nothing is named to count");
}

#[test]
fn lines_that_cannot_be_counted_never_pass_the_gate() {
    needs!("git");
    for (change, wanted, cause) in [
        ("true", "--diff HEAD", "is empty"),
        ("true", "--diff HEAD..main", "runs backwards"),
        (
            "yes 'a line of a large file' | head -c 70M >large",
            "--diff HEAD",
            "cannot read large",
        ),
        ("mkdir empty", "--path empty", "no lines of text"),
        ("rm -rf .git; git init -q", "--diff HEAD", "no commit yet"),
    ] {
        let lab = branch();
        review(&lab);
        lab.try_sh(&format!(
            "{change}; sidelight coverage ../chat.jsonl {wanted} --fail-under 0"
        ))
        .exits(2, cause);
    }
}

#[test]
fn what_became_of_the_working_tree_changes_nothing_in_a_committed_range() {
    needs!("git");
    for change in [
        "mv N renamed",
        "git rm -q --cached N",
        "git update-index --skip-worktree N; rm N",
        "git checkout -q main",
    ] {
        let lab = branch();
        review(&lab);
        lab.sh(change);
        assert_eq!(
            Covered::of(&lab, "../chat.jsonl --diff main...topic").total(),
            [15, 39, 0],
            "{change}"
        );
    }
}

#[test]
fn text_that_git_takes_for_binary_is_wanted() {
    needs!("git");
    let lab = branch();
    review(&lab);
    let wide = format!("\u{feff}{}", text("wide", 1, 20));
    lab.write(
        "wide.ps1",
        Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes)),
    );
    lab.write("image.png", text("plain", 1, 4));
    lab.sh(COMMIT);
    let covered = Covered::of(&lab, "../chat.jsonl --diff HEAD~1..HEAD");
    assert_eq!(covered.file("wide.ps1")["wanted"], json!([[1, 20]]));
    assert_eq!(covered.total(), [0, 24, 0]);
}

#[test]
fn an_edit_of_every_line_does_not_widen_a_committed_range() {
    needs!("git");
    let lab = branch();
    review(&lab);
    lab.sh("sed -i 's/$/ too/' A");
    assert_eq!(
        Covered::of(&lab, "../chat.jsonl --diff main...HEAD").file("A")["wanted"],
        json!([[11, 20]])
    );
}
