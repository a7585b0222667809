//! `sidelight demo`: what it shows, what it leaves, and what it says where it cannot show everything.

use std::fs;

use crate::lab::Lab;

const FALSE_CLAIM: &str = "claimed all, was returned 20 of 37 lines";
const SHARE_OF_DIFF: &str =
    "FAIL  HEAD is not fully reviewed: 4 of 19 changed lines were shown (21%)";

/// The line that follows the one which starts so.
fn line_after<'a>(out: &'a str, start: &str) -> &'a str {
    let mut lines = out.lines().skip_while(|line| !line.starts_with(start));
    lines.nth(1).unwrap_or_else(|| panic!("{out}")).trim()
}

fn pages(out: &str) -> Vec<String> {
    let words = out.split_whitespace();
    let pages = words.filter(|word| word.ends_with(".html"));
    Vec::from_iter(pages.map(|page| fs::read_to_string(page).unwrap()))
}

#[test]
fn it_shows_a_failed_check_on_one_screen_and_leaves_the_store_alone() {
    needs!("git");
    for lab in [Lab::new(), Lab::unprivileged()] {
        let out = lab.sh("sidelight demo 2>&1");
        for words in [SHARE_OF_DIFF, "Never shown    limits.py"] {
            assert!(out.contains(words), "{out}");
        }
        assert!(crate::help::fits_one_screen(&out), "{out}");
        for term in ["task", "handoff", "kernel", "worker", "transcript"] {
            assert!(!out.contains(term), "{out}");
        }
        assert!(pages(&out)[0].contains("refund_as_voucher"));
        assert!(!lab.beside("store").exists());
    }
}

#[test]
fn with_all_it_adds_a_false_claim_and_both_scenarios_in_a_store_of_its_own() {
    needs!("git");
    for lab in [Lab::new(), Lab::unprivileged()] {
        let out = lab.sh("$(command -v sidelight) demo --all");
        let places =
            [SHARE_OF_DIFF, FALSE_CLAIM, "unrecorded_handoff  D.md"].map(|it| out.find(it));
        assert!(places[0].is_some() && places.is_sorted(), "{out}");
        assert!(!lab.beside("store").exists());
        let list = line_after(&out, "The three tasks");
        for (task, status) in [("review", 1), ("recorded", 0), ("unrecorded", 1)] {
            let inspect = list.replace(" list ", " inspect ");
            let check = format!("cd /; {inspect} {task} --check >/dev/null; echo $?");
            assert_eq!(lab.try_sh(&check).ok().trim(), status.to_string(), "{task}");
        }
        let record = &pages(&out)[1];
        assert!(record.contains("claim_exceeds_observed"));
        assert!(!record.contains("Not everything was watched"));

        let next = line_after(&out, "Next");
        let answer = lab.sh(&format!(
            "cd ../tmp/sidelight-demo-*/work; {next} ../chat.json"
        ));
        assert!(answer.contains("17 of the 37 lines"), "{answer}");
    }
}

#[test]
fn it_leaves_alone_the_repository_and_ignores_the_git_settings_of_its_caller() {
    needs!("git");
    let lab = Lab::new();
    lab.sh("git init -q; git config --global commit.gpgsign true; git config --global gpg.program false");
    let out = lab.sh("GIT_DIR=$PWD/.git GIT_INDEX_FILE=$PWD/.git/index sidelight demo");
    assert!(out.contains(SHARE_OF_DIFF), "{out}");
    assert_eq!(lab.sh("git rev-list --all; git ls-files"), "");
}

#[test]
fn without_git_it_says_so_and_shows_the_rest() {
    let lab = Lab::new();
    let out = lab.sh(
        "for tool in sh sed cut wc cat; do ln -s $(command -v $tool) ../bin; done
         PATH=$(cd ../bin; pwd) sidelight demo --all",
    );
    for words in [FALSE_CLAIM, "takes git", "unrecorded_handoff  D.md"] {
        assert!(out.contains(words), "{out}");
    }
}

#[test]
fn a_temporary_folder_that_cannot_be_written_is_named() {
    let ended = Lab::new().try_sh("TMPDIR=A sidelight demo");
    ended.exits(2, "set TMPDIR");
}

#[test]
#[cfg(fanotify)]
fn without_root_it_says_what_it_cannot_show() {
    let out = Lab::unprivileged().sh("sidelight demo --all");
    assert!(out.contains("consistent (not_opened)"), "{out}");
    assert!(out.contains("Without root, the last two tasks"), "{out}");
}

#[test]
#[cfg(fanotify)]
fn under_sudo_opens_are_tied_to_the_worker_and_all_is_the_callers() {
    needs!("root", "sudo");
    let lab = Lab::of(crate::lab::User::Sudoer);
    let out = lab.sh("sudo TMPDIR=$TMPDIR $(command -v sidelight) demo --all");
    assert!(out.contains("tied to the worker"), "{out}");
    assert!(!out.contains("Without root"), "{out}");
    assert_eq!(lab.sh("find ../tmp ! -user nobody"), "");
}

/// With fanotify built in, the test of a seccomp filter calls this.
#[cfg_attr(not(fanotify), test)]
pub fn without_fanotify_it_shows_the_lines_and_says_what_it_cannot_show() {
    let out = Lab::new().sh("sidelight demo --all");
    for words in [
        FALSE_CLAIM,
        "unrecorded_handoff  D.md",
        "cannot all be watched",
    ] {
        assert!(out.contains(words), "{out}");
    }
    assert!(!out.contains("not_opened"), "{out}");
}

#[test]
fn under_uv_the_next_commands_work_without_its_path() {
    let lab = Lab::new();
    let next = |out: String| out.lines().last().unwrap().to_owned();
    assert_eq!(next(lab.sh("sidelight demo")), "  sidelight check");
    assert!(next(lab.sh("UV=/bin/uv sidelight demo")).starts_with("  /"));
}
