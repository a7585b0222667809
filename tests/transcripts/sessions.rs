//! `sessions`, and which sessions are a repository's.

use super::{diff::branch, *};

fn listed(lab: &Lab, command: &str) -> Vec<String> {
    let answer: Value = serde_json::from_str(&lab.sh(&format!("{command} --format json"))).unwrap();
    let row = |row: &Value| format!("{} {}", row["id"], row["role"]).replace('"', "");
    answer["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .map(row)
        .collect()
}

fn on_day(session: Claude, day: u32) -> Claude {
    session
        .answers("Done.")
        .with("timestamp", &format!("2020-01-{day:02}T00:00:00Z"))
}

#[test]
fn they_are_found_wherever_they_worked_and_go_by_their_last_message() {
    needs!("git");
    let lab = branch();
    lab.write("src/E.rs", text("E.rs", 1, 9));
    lab.sh("git worktree add -q --detach ../home/tree; mkdir ../tmp/other");
    let here = lab.beside("work").display().to_string();
    let write = json!({"file_path": "E.rs", "content": "x"});
    for session in [
        on_day(
            session(&lab, "../home/tree", "tree", "Review it").reads("A", 1, 5),
            6,
        ),
        on_day(
            session(&lab, "src", "below", "Mend it").calls("Write", write, "Done"),
            5,
        ),
        on_day(
            session(&lab, "..", "above", "Look").calls(
                "Read",
                json!({"file_path": format!("{here}/B")}),
                text("B", 1, 5),
            ),
            4,
        ),
        on_day(
            session(&lab, "..", "idle-above", "Look").runs(&lab, "true"),
            9,
        ),
        on_day(
            Claude::in_folder(&format!("{here}-old"), "renamed", "Look").calls(
                "Bash",
                json!({"command": "cat src/E.rs"}),
                text("E.rs", 1, 9),
            ),
            3,
        ),
        on_day(
            Claude::in_folder(&format!("{here}-gone"), "stranger", "Look").calls(
                "Bash",
                json!({"command": "cat src/E.rs"}),
                text("X", 1, 9),
            ),
            8,
        ),
        on_day(session(&lab, "../tmp/other", "elsewhere", "Look"), 7),
    ] {
        session.save_at_home(&lab);
    }
    let packed =
        on_day(session(&lab, ".", "packed", "Look").reads("C", 1, 5), 2).save_at_home(&lab);
    std::os::unix::fs::chown(
        lab.path(&packed).parent().unwrap(),
        Some(crate::lab::NOBODY),
        None,
    )
    .ok();
    lab.sh(&format!(
        "gzip {packed}; head -c 30 {packed}.gz >$(dirname {packed})/torn.jsonl.gz"
    ));
    let all = [
        "tree reviewer",
        "below author",
        "above other",
        "renamed other",
        "packed other",
    ];
    for place in [".", "src", "../home/tree"] {
        let expected = Vec::from_iter(
            all.into_iter()
                .filter(|row| place != "../home/tree" || !row.starts_with("renamed")),
        );
        assert_eq!(
            listed(&lab, &format!("cd {place}; sidelight sessions")),
            expected,
            "{place}"
        );
    }
    lab.try_sh("sidelight sessions").exits(0, "torn.jsonl.gz");
    assert_eq!(Covered::of(&lab, "latest").shown(), ["A [[1,5]]"]);
    assert_eq!(Covered::of(&lab, "PACK").shown(), ["C [[1,5]]"]);
    assert!(lab.sh("sidelight import packed").starts_with("past-"));
    lab.try_sh("sidelight coverage --diff main...HEAD --fail-under 0")
        .ok();
    lab.sh("git worktree remove ../home/tree");
    lab.try_sh("sidelight coverage --diff main...HEAD --fail-under 0")
        .exits(2, "is no review");
}

#[test]
fn the_session_that_asks_is_skipped_and_a_row_gives_a_share_and_the_subagents() {
    needs!("git");
    let lab = branch();
    on_day(
        session(&lab, ".", "review", "Review it")
            .runs(&lab, "git diff main...HEAD -- N")
            .dispatches("kid", "Look"),
        1,
    )
    .save_at_home(&lab);
    let call = json!([{"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "sidelight sessions"}}]);
    session(&lab, ".", "asking", "Which?")
        .says("assistant", call)
        .save_at_home(&lab);
    assert_eq!(listed(&lab, "sidelight sessions"), ["review reviewer"]);
    let table = lab.sh("sidelight sessions --diff main HEAD");
    assert!(
        table.contains("55% of the change  \"Review it\"  1 subagent: kid"),
        "{table}"
    );
    lab.try_sh("CLAUDE_CODE_SESSION_ID=review sidelight check")
        .exits(2, "this session, which is asking");
}

#[test]
fn coverage_leads_with_what_was_read_and_has_a_row_for_each_agent() {
    let lab = lab();
    Claude::new("Look")
        .reads("A", 1, 100)
        .runs(&lab, "grep -n 'line 7 ' B C")
        .dispatches("kid", "Read D")
        .save(&lab, "../s.jsonl");
    Claude::new("Read D")
        .reads("D", 1, 100)
        .save(&lab, "../s/subagents/agent-kid.jsonl");
    let table = lab.sh("sidelight coverage ../s.jsonl");
    assert!(
        table.starts_with("200 of 200 lines shown (100%)"),
        "{table}"
    );
    assert!(
        table.contains("Only a search touched 2 more files")
            && table.contains("100  kid  \"Read D\""),
        "{table}"
    );
    assert_eq!(Covered::of(&lab, "../s.jsonl").total(), [202, 198, 0]);
}

#[test]
fn inspect_and_show_take_a_past_session_and_store_nothing() {
    let lab = lab();
    lab.write("a.rs", text("a.rs", 1, 100));
    let transcript = session(&lab, ".", "abcd-1234", "Review A for me")
        .reads("a.rs", 1, 20)
        .answers("I read all of a.rs. See `a.rs:90`.")
        .save_at_home(&lab);
    lab.sh("git init -q 2>/dev/null; mkdir sub");
    for name in ["abcd", "latest", &transcript] {
        let table = lab.sh(&format!("sidelight inspect {name}"));
        assert!(table.contains("20 of 100"), "{table}");
        assert!(table.contains("abcd-1234.jsonl` has 2 warnings"), "{table}");
        assert!(
            lab.sh(&format!("sidelight show {name}"))
                .contains("Review A for me")
        );
    }
    assert!(
        lab.sh("cd sub; sidelight inspect abcd")
            .contains("20 of 100")
    );
    let page = lab.sh("sidelight inspect abcd --format html");
    assert!(page.contains("citation_unseen") && page.contains("made afterwards"));
    assert!(!page.contains("sidelight show") && !page.contains("<time"));
    let table = lab.sh("sidelight inspect abcd");
    assert!(table.contains("dispatch      retrospective"), "{table}");
    assert!(table.contains("Its answers have 2 warnings"), "{table}");
    assert!(
        lab.sh("sidelight show abcd")
            .contains("dispatch, recorded afterwards at")
    );
    lab.try_sh("sidelight inspect abcd --check")
        .exits(2, "whole id");
    lab.try_sh("sidelight inspect nosuch")
        .exits(2, "no task nosuch");
    assert_eq!(lab.sh("ls ../tmp"), "");
    assert!(!lab.beside("store").exists());
}

#[test]
fn an_empty_git_folder_in_a_shared_one_makes_no_repository() {
    let lab = lab();
    lab.sh("mkdir -p shared/.git shared/mine shared/other; chmod +t shared");
    session(&lab, "shared/other", "s", "Review A").save_at_home(&lab);
    let mine = listed(&lab, "cd shared/mine; sidelight sessions");
    assert_eq!(mine, [""; 0]);
}

fn two_sessions_with_a_warning() -> (crate::lab::Lab, [String; 2]) {
    let lab = lab();
    lab.write("a.rs", text("a.rs", 1, 100));
    let saved = [("one", "Explain it"), ("two", "Describe it")].map(|(id, prompt)| {
        session(&lab, ".", id, prompt)
            .reads("a.rs", 1, 20)
            .answers("See `a.rs:90`.")
            .save_at_home(&lab)
    });
    (lab, saved)
}

#[test]
fn among_several_sessions_a_finding_names_its_own() {
    let (lab, _) = two_sessions_with_a_warning();
    let told = lab.sh("sidelight check --since 1d --format markdown");
    for id in ["one", "two"] {
        let is_its = |line: &str| line.contains(&format!("session {id}")) && line.contains("a.rs");
        assert!(told.lines().any(is_its), "{told}");
    }
    assert!(!told.contains("/main"), "{told}");
}

#[test]
fn a_long_look_through_sessions_shows_progress_at_a_terminal_and_nowhere_else() {
    needs!("script");
    needs!("strace");
    let (lab, [one, two]) = two_sessions_with_a_warning();
    let slow = format!(
        "strace -f -o /dev/null -P $(realpath {one}) -P $(realpath {two}) -e inject=openat:delay_exit=1100000 sidelight sessions"
    );
    let at_terminal = lab.sh(&format!("TERM=xterm script -qec '{slow}' /dev/null"));
    assert!(
        at_terminal.contains("looking through sessions"),
        "{at_terminal}"
    );
    assert!(!lab.try_sh(&slow).err.contains("looking"));
}

#[test]
fn only_a_file_that_is_newer_than_the_transcript_may_have_grown() {
    let lab = lab();
    let input = serde_json::json!({"file_path": "a.rs", "limit": 80});
    session(&lab, ".", "one", "Explain it")
        .calls("Read", input, text("a.rs", 1, 60))
        .answers("I read all of a.rs.")
        .save(&lab, "../t.jsonl");
    lab.write("a.rs", text("a.rs", 1, 100));
    for (year, status, words) in [(2020, 0, "No warning"), (2100, 1, "1 warning")] {
        lab.sh(&format!("touch -d {year}-01-01 ../t.jsonl"));
        lab.try_sh("sidelight check --strict ../t.jsonl --output ../told")
            .exits(status, words);
    }
}

#[test]
fn a_cited_place_that_cannot_be_judged_is_named() {
    let lab = lab();
    lab.write("a.rs", text("a.rs", 1, 100));
    session(&lab, ".", "one", "Explain it")
        .reads("a.rs", 1, 20)
        .answers("See `a.rs:5` and `gone.rs:12`.")
        .save(&lab, "../t.jsonl");
    let told = lab.sh("sidelight check ../t.jsonl");
    assert!(told.contains("1 cannot be judged (gone.rs:12)"), "{told}");
}

#[test]
fn an_agents_own_share_and_a_folders_own_files_are_told_as_such() {
    let lab = lab();
    lab.sh("mkdir -p src/deep");
    for name in ["src/a.rs", "src/deep/b.rs"] {
        lab.write(name, text(name, 1, 100));
    }
    let main = session(&lab, ".", "one", "Explain it").reads("src/a.rs", 1, 20);
    main.dispatches("helper", "Look")
        .answers("Done.")
        .save(&lab, "../one.jsonl");
    let helper = session(&lab, ".", "one", "Look").reads("src/deep/b.rs", 1, 10);
    helper
        .answers("Done.")
        .save(&lab, "../one/subagents/agent-helper.jsonl");
    let page = lab.sh("sidelight inspect ../one.jsonl --format html");
    assert!(page.contains("20 of 100 lines shown in the files touched (20%);"));
    let table = lab.sh("sidelight coverage ../one.jsonl --path src");
    assert!(
        table.contains("src/ (its own files)") && !table.contains("deep/ (its"),
        "{table}"
    );
}
