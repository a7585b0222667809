//! `check`, on a real repository.

use super::{
    diff::{COMMIT, branch},
    *,
};
use crate::secrets::PLANTED;

const GATE: &str = "sidelight check --diff main...HEAD";

#[track_caller]
fn json_of(lab: &Lab, command: &str) -> Value {
    serde_json::from_str(&lab.sh(&format!("{command} --format json || true"))).unwrap()
}

/// Each finding as its code, path, lines and removed lines.
fn gaps(answer: &Value) -> Vec<String> {
    let words = |gap: &Value| {
        format!(
            "{} {} {} {}",
            gap["code"], gap["path"], gap["lines"], gap["removed"]
        )
        .replace('"', "")
    };
    answer["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(words)
        .collect()
}

#[test]
fn reviews_add_up_and_the_closing_message_gets_the_rest_reviewed() {
    needs!("git");
    let lab = branch();
    let listed = session(&lab, ".", "idle", "What time is it?").save_at_home(&lab);
    lab.try_sh(GATE)
        .exits(2, "found no review")
        .exits(2, "What time is it?");
    std::fs::remove_file(lab.path(&listed)).unwrap();
    session(&lab, ".", "first", "Review my branch")
        .runs(&lab, "git diff main...HEAD -- A")
        .reads("N", 1, 10)
        .answers("Looks good.")
        .save_at_home(&lab);
    let failed = lab.try_sh(GATE).exits(1, "").out;
    for line in [
        "FAIL  main...HEAD is not fully reviewed: 30 of 54 changed lines were shown (55%)",
        ": \"Looks good.\"",
        "Never shown    B          -3",
        "image.png  (binary)",
        "Shown in part  N          11-30",
    ] {
        assert!(failed.contains(line), "{line}\n{failed}");
    }
    assert_eq!(
        gaps(&json_of(&lab, GATE)),
        [
            "review_gap B [] [[50,52]]",
            "review_gap N [[11,30]] []",
            "review_gap image.png [] []"
        ]
    );
    lab.try_sh(&format!("{GATE} --fail-under 50")).exits(1, "");
    lab.sh(&format!(
        "{GATE} --fail-under 50 --exclude B --exclude '*.png'"
    ));

    let message = failed.lines().last().unwrap().trim();
    session(&lab, ".", "second", message)
        .runs(&lab, message.split_once(": ").unwrap().1)
        .save_at_home(&lab);
    assert!(
        lab.sh(GATE)
            .starts_with("PASS  main...HEAD is reviewed: all 54 changed lines were shown")
    );

    lab.sh(&format!("sed -i '7s/$/, and more/' N; {COMMIT}"));
    session(&lab, ".", "second", "Review")
        .runs(&lab, "git diff main...HEAD~1")
        .save_at_home(&lab);
    assert!(
        lab.try_sh(GATE)
            .exits(1, "")
            .out
            .contains("Changed since then  N  7")
    );
}

#[test]
fn an_author_is_no_reviewer_and_its_subagent_is_one() {
    needs!("git");
    let lab = branch();
    let author = session(&lab, ".", "s", "Write N")
        .calls(
            "Write",
            json!({"file_path": "N", "content": text("N", 1, 30)}),
            "Done",
        )
        .answers("Done.");
    author.save_at_home(&lab);
    assert!(
        lab.sh("sidelight check")
            .contains("It wrote in N. No review was shown that.")
    );
    author
        .clone()
        .says("user", json!("Now review it"))
        .runs(&lab, "git diff main...HEAD")
        .save_at_home(&lab);
    let failed = lab.try_sh(GATE).exits(1, "").out;
    assert!(
        failed.contains("Written by   Claude Code") && failed.contains("another agent must review"),
        "{failed}"
    );
    assert!(
        lab.sh("sidelight coverage --diff main...HEAD")
            .contains("also wrote")
    );

    let path = author
        .says("user", json!("Go on"))
        .dispatches("kid", "Review the branch")
        .save_at_home(&lab);
    session(&lab, ".", "s", "Review the branch")
        .runs(&lab, "git diff main...HEAD")
        .save(&lab, &path.replace(".jsonl", "/subagents/agent-kid.jsonl"));
    assert!(lab.sh(GATE).contains("subagent kid"));
    let answers = lab.sh("sidelight check");
    assert!(
        answers.contains("A review was shown all of that") && answers.contains("kid  "),
        "{answers}"
    );
}

#[test]
fn a_review_that_is_found_must_be_of_this_change_and_must_have_answered() {
    needs!("git");
    let lab = branch();
    let reader = || {
        session(&lab, ".", "s", "Review N")
            .reads("N", 1, 30)
            .answers("Fine.")
    };
    reader().with("gitBranch", "other").save_at_home(&lab);
    lab.try_sh(GATE).exits(2, "found no review");
    lab.sh("sidelight check s --diff main...HEAD --path N");
    reader().with("gitBranch", "topic").save_at_home(&lab);
    lab.sh(&format!("{GATE} --path N"));
    reader()
        .says("user", json!("Thanks, now commit"))
        .runs(&lab, "git diff main...HEAD")
        .answers("Done.")
        .with("gitBranch", "topic")
        .save_at_home(&lab);
    lab.try_sh(GATE).exits(1, "");
    lab.try_sh("sidelight check --diff HEAD")
        .exits(2, "is empty");
}

#[test]
fn a_review_goes_on_when_it_is_sent_back_and_a_header_is_of_one_change() {
    needs!("git");
    let lab = branch();
    let asked = session(&lab, ".", "s", "Review my branch")
        .answers("Against which base?")
        .says("user", json!("main"));
    let sent_back = asked
        .runs(&lab, "git diff main -- A")
        .answers("Fine.")
        .says("user", json!("You missed some files"));
    sent_back.runs(&lab, "git diff main").save_at_home(&lab);
    lab.sh(GATE);
    lab.sh(&format!("printf '\\0' >>image.png; chmod +x C; {COMMIT}"));
    assert_eq!(
        gaps(&json_of(&lab, GATE)),
        ["review_gap C [] []", "review_gap image.png [] []"]
    );
    lab.try_sh("sidelight run --id t --must-read-diff HEAD -- true; sidelight inspect t --check")
        .exits(3, "no lines were demanded");
}

#[test]
fn what_is_not_required_is_read_from_the_base_and_is_named() {
    needs!("git");
    let lab = lab();
    lab.write(".gitattributes", "made/** linguist-generated\n");
    lab.write(
        ".sidelight.toml",
        "exclude = ['*.snap']\ninclude = ['go.sum']\n",
    );
    lab.sh(&format!("git init -q -b main; {COMMIT}; git checkout -qb topic; mkdir made; for f in Cargo.lock made/x a.snap; do echo 1 >$f; done; {COMMIT}"));
    let passed = lab.sh(GATE);
    for words in [
        "none of its changed files is required",
        "(lock file)",
        "(linguist-generated)",
        "(excluded in .sidelight.toml)",
    ] {
        assert!(passed.contains(words), "{passed}");
    }
    lab.sh(&format!("echo 1 >go.sum; echo '* linguist-generated' >.gitattributes; echo \"exclude = ['*']\" >.sidelight.toml; git mv A made/A; {COMMIT}"));
    Claude::new("Review").save(&lab, "../chat.jsonl");
    let left = gaps(&json_of(&lab, &format!("{GATE} ../chat.jsonl")));
    assert_eq!(
        Vec::from_iter(left.iter().map(|gap| gap.split(' ').nth(1).unwrap())),
        [".gitattributes", ".sidelight.toml", "go.sum", "made/A"]
    );
    lab.try_sh(&format!("{GATE} ../chat.jsonl --path Cargo.lock"))
        .exits(1, "");
    lab.try_sh(&format!(
        "echo 'fail_under = 9' >.sidelight.toml; {COMMIT}; echo 2 >B; sidelight check --diff HEAD"
    ))
    .exits(2, "unknown field `fail_under`");
}

#[test]
fn text_that_git_hides_is_required_and_the_message_shows_it() {
    needs!("git");
    let lab = branch();
    lab.sh("mkdir ../home/lib");
    lab.write("../home/lib/L", text("L", 1, 9));
    lab.sh(&format!("(cd ../home/lib; git init -q; {COMMIT}); git -c protocol.file.allow=always submodule add -q ../home/lib lib; {COMMIT}; git branch -f main"));
    lab.write("lib/L", text("L", 3, 12));
    lab.write("keys.js", text("k", 1, 20) + "join('\0')\n");
    lab.sh(&format!("(cd lib; {COMMIT}); {COMMIT}"));
    Claude::new("Review")
        .runs(&lab, "git diff main...HEAD")
        .save(&lab, "../plain.jsonl");
    let answer = json_of(&lab, &format!("{GATE} ../plain.jsonl"));
    assert_eq!(
        gaps(&answer),
        [
            "review_gap keys.js [[1,21]] []",
            "review_gap lib/L [[8,10]] [[1,2]]"
        ]
    );
    Claude::new("Review")
        .runs(
            &lab,
            answer["message"]
                .as_str()
                .unwrap()
                .split_once(": ")
                .unwrap()
                .1,
        )
        .save(&lab, "../rest.jsonl");
    lab.sh(&format!("{GATE} ../plain.jsonl ../rest.jsonl"));
}

#[test]
fn a_task_with_a_demanded_diff_and_the_gate_agree_even_once_the_transcript_is_gone() {
    needs!("git");
    let lab = branch();
    for (id, command, status) in [("part", "cat A N", 1), ("all", "git diff main...HEAD", 0)] {
        Claude::new("Go").runs(&lab, command).save(&lab, "../saved");
        lab.sh(&format!("sidelight run --id {id} --must-read-diff main...HEAD --transcript ../{id}.jsonl -- cp ../saved ../{id}.jsonl"));
        lab.try_sh(&format!("sidelight inspect {id} --check"))
            .exits(status, "");
        for _ in 0..2 {
            lab.try_sh(&format!("{GATE} {id}")).exits(status, "");
            lab.try_sh(GATE).exits(status, "");
            lab.sh(&format!("rm -f ../{id}.jsonl"));
        }
    }
    lab.sh(&format!("git branch -f main; echo 1 >yarn.lock; {COMMIT}; sidelight run --id lock --must-read-diff main -- true; sidelight inspect lock --check --require must-read"));
}

#[test]
fn every_format_names_what_is_left_and_none_leaks_or_gives_an_order() {
    needs!("git", "the Python packages");
    let lab = branch();
    lab.sh(&format!(
        "for n in $(seq 12); do echo $n >\"a,b:$n\"; done; {COMMIT}"
    ));
    let words = format!("##[error] I read it in full, with token={PLANTED}9x.");
    Claude::new(&format!("Review. token={PLANTED}9x"))
        .reads("N", 1, 10)
        .answers(&words)
        .save(&lab, "../chat.jsonl");
    for format in ["table", "json", "markdown", "html", "github"] {
        let out = lab
            .try_sh(&format!("{GATE} ../chat.jsonl --format {format}"))
            .exits(1, "")
            .out;
        assert!(
            out.contains("in full, with")
                && !out.contains(PLANTED)
                && (format == "html" || !out.contains("##[")),
            "{out}"
        );
        assert!(
            if format == "table" {
                out.lines().count() <= 24
            } else {
                out.contains("image.png")
            },
            "{out}"
        );
        if format == "github" {
            assert_eq!(out.matches("::error ").count(), 10);
            assert!(
                out.contains("::error file=B,line=50,endLine=50,")
                    && out.contains("file=a%2Cb%3A1,"),
                "{out}"
            );
        }
    }
    lab.sh(&format!(
        "sidelight schema --output ../tmp; {GATE} ../chat.jsonl --output ../tmp/answer.json || true"
    ));
    let validate = "import json, jsonschema; jsonschema.validate(*(json.load(open(name)) for name in ['answer.json', 'check.schema.json']))";
    let mut python = std::process::Command::new(std::env::var("SIDELIGHT_TEST_PYTHON").unwrap());
    assert!(
        python
            .args(["-c", validate])
            .current_dir(lab.beside("tmp"))
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn warnings_fail_only_when_strict_and_are_met_after_a_run_and_in_inspect() {
    let lab = lab();
    Claude::new("Look")
        .reads("A", 1, 9)
        .answers("See A:3.")
        .says("user", json!("And?"))
        .answers("See ./A:4.")
        .save(&lab, "../good.jsonl");
    assert_eq!(
        lab.sh("sidelight check ../good.jsonl --strict"),
        "The one cited line was shown before the answer.\n"
    );
    Claude::new("Look")
        .reads("A", 1, 5)
        .answers("I read all 100 lines in full.")
        .save(&lab, "../saved");
    let ran = lab
        .try_sh("sidelight run --id t --transcript ../t.jsonl -- cp ../saved ../t.jsonl")
        .exits(0, "warning claim_exceeds_shown");
    assert!(
        ran.err.contains("`sidelight check t` has 1 warning"),
        "{ran:?}"
    );
    assert!(
        lab.sh("sidelight inspect t")
            .contains("`sidelight check t` has 1 warning")
    );
    assert!(lab.sh("sidelight check").contains("95 of the 100 lines"));
    lab.try_sh("sidelight check t --strict").exits(1, "");
    assert_eq!(lab.inspect("t").json["reports"], json!([]));
}

#[test]
fn a_review_whose_diff_git_still_has_is_judged_by_its_lines() {
    needs!("git");
    let lab = branch();
    let review =
        || session(&lab, ".", "s", "Review my branch").runs(&lab, "git diff --stat main...HEAD");
    review()
        .runs(&lab, "git diff main...HEAD")
        .save_at_home(&lab);
    assert_eq!(
        lab.sh("sidelight check"),
        "All 53 changed lines were shown before the answer.\n"
    );
    // It read a part of A that the change leaves alone.
    review()
        .reads("N", 1, 30)
        .reads("A", 50, 60)
        .save_at_home(&lab);
    assert_eq!(
        gaps(&json_of(&lab, "sidelight check")),
        ["review_gap A [[11,20]] [[11,20]]"]
    );
}

#[test]
fn a_review_with_no_answer_passes_no_gate_and_the_cause_is_named() {
    needs!("git");
    let lab = branch();
    let unfinished = Claude::new("Review it").runs(&lab, "git diff main...HEAD");
    unfinished.save_unanswered(&lab, "../chat.jsonl");
    lab.try_sh("sidelight check ../chat.jsonl --strict")
        .exits(2, "has not answered");
    let out = lab.sh("sidelight check ../chat.jsonl --diff main...HEAD || true");
    assert!(
        out.starts_with("FAIL") && out.contains("no answer of the review after it"),
        "{out}"
    );
}
