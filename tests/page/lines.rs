//! The page of `coverage`.

use super::{browse_lines, look_at};
use crate::{
    lab::Lab,
    transcripts::{Claude, diff, lab, text},
};

#[test]
fn a_diffs_lines_are_marked_in_their_source() {
    needs!("git");
    let lab = diff::branch();
    diff::review(&lab);
    browse_lines(&lab, "../chat.jsonl --diff main...HEAD", "diff");
}

#[test]
fn keys_ignored_files_and_outside_files_stay_off_the_page_and_source_stays_text() {
    needs!("git");
    let lab = lab();
    lab.sh("git init -q; echo ignored >.gitignore; echo local >../home/rules; git config core.excludesFile ~/rules");
    lab.write("local", text("ignored", 4, 6));
    lab.write("ignored", text("ignored", 1, 3));
    lab.write("../home/outside", text("outside", 1, 3));
    lab.write(
        "keys",
        format!(
            "token = \"ghp_{}\"\nthe line after the key\n",
            "0123456789ab".repeat(3)
        ),
    );
    lab.write(
        "<img src=x onerror=window.owned=1>",
        "</script><script>window.owned=1</script>\n",
    );
    Claude::new("Review it")
        .reads("ignored", 1, 3)
        .save(&lab, "../chat.jsonl");
    browse_lines(
        &lab,
        "../chat.jsonl --path . --path ignored --path ../home/outside",
        "private",
    );
}

#[test]
fn ten_thousand_files_stay_usable() {
    let lab = lab();
    lab.sh("mkdir many; cd many; mkdir $(seq 100); for n in $(seq 100); do for m in $(seq 100); do printf '%s\\n' \"first of $n $m\" second third >$n/$m; done; done");
    lab.write("many/77/77", text("many/77/77", 1, 3));
    Claude::new("Review it")
        .reads("many/77/77", 1, 3)
        .save(&lab, "../chat.jsonl");
    browse_lines(&lab, "../chat.jsonl --path many", "large");
}

/// A file that was never touched, a short one with a gap, and a long one whose last gap starts folded.
fn with_gaps() -> Lab {
    let lab = lab();
    lab.sh("rm B C D");
    lab.write("Cargo.lock", text("lock", 1, 20));
    lab.write("long", text("long", 1, 3000));
    Claude::new("Review it")
        .reads("A", 1, 50)
        .reads("long", 1, 10)
        .reads("long", 2901, 2920)
        .save(&lab, "../chat.jsonl");
    lab
}

#[test]
fn the_keys_go_through_the_gaps_of_all_files_and_leave_the_filter() {
    browse_lines(&with_gaps(), "../chat.jsonl --path .", "gaps");
}

#[test]
fn a_click_leaves_the_tree_in_place_and_a_reload_keeps_the_filter_and_the_theme() {
    browse_lines(&with_gaps(), "../chat.jsonl --path .", "steady");
}

#[test]
fn on_a_phone_the_source_has_the_screen_and_back_returns_to_the_tree() {
    browse_lines(&with_gaps(), "../chat.jsonl --path .", "phone");
}

#[test]
fn the_margin_tells_sets_of_agents_apart() {
    let lab = lab();
    let kids = [
        "a-subagent-with-a-long-name-1",
        "a-subagent-with-a-long-name-2",
    ];
    let mut main = Claude::new("Review it").reads("A", 1, 30);
    for (kid, first) in kids.into_iter().zip([11, 21]) {
        main = main.dispatches(kid, kid);
        let path = format!("../chat/subagents/agent-{kid}.jsonl");
        Claude::new(kid).reads("A", first, 30).save(&lab, &path);
    }
    main.save(&lab, "../chat.jsonl");
    browse_lines(&lab, "../chat.jsonl", "agents");
}

#[test]
fn an_empty_diff_says_so() {
    needs!("git");
    let lab = diff::branch();
    diff::review(&lab);
    browse_lines(&lab, "../chat.jsonl --diff HEAD..HEAD", "empty");
}

#[test]
fn the_page_of_check_leads_with_the_verdict_and_links_each_finding_to_its_lines() {
    needs!("git");
    let lab = diff::branch();
    diff::review(&lab);
    lab.sh("printf 'sidelight \"$@\"; test $? = 1' >../home/failing");
    let command = "sh ../home/failing check ../chat.jsonl --diff main...HEAD";
    look_at(&lab, command, "browse_lines.py", "verdict");
}
