//! What `coverage` prints, and what it refuses.

use super::*;

fn lab_with_session() -> Lab {
    let lab = lab();
    let session = Claude::new("Review").reads("A", 1, 40).reads("B", 1, 100);
    session.save(&lab, "../t.jsonl");
    lab
}

#[test]
fn json_divides_the_wanted_lines_and_nothing_is_stored() {
    let lab = lab_with_session();
    let covered = Covered::of(&lab, "../t.jsonl");
    let digest = sidelight_profile::Digest::of(text("A", 1, 100).as_bytes());
    assert_eq!(
        covered.file("A"),
        &json!({"path": lab.path("A"), "digest": digest, "wanted": [[1, 100]], "shown": [[1, 40]],
            "not_shown": [[41, 100]], "undecided": [], "written": [], "shown_to": ["main"], "reasons": []})
    );
    assert_eq!(
        covered.0["total"],
        json!({"lines": 200, "shown": 140, "not_shown": 60, "undecided": 0})
    );
    assert_eq!(covered.0["sources"], json!([lab.beside("t.jsonl")]));
    assert!(!lab.beside("store").exists());
}

#[test]
fn path_wants_every_file_that_git_would_and_counts_binary_ones_apart() {
    let lab = lab_with_session();
    lab.sh(
        "mkdir out; cp D out; echo out >.gitignore; printf '%%PDF-1.4 text' >a.pdf; cp a.pdf b.pdf",
    );
    let document = json!([{"type": "document", "source": {"type": "base64", "data": "AA=="}}]);
    Claude::new("Review")
        .calls("Read", json!({"file_path": "a.pdf"}), document)
        .save(&lab, "../pdf.jsonl");
    let covered = Covered::of(&lab, "../t.jsonl ../pdf.jsonl --path .");
    assert_eq!(covered.0["total"]["lines"], 401);
    assert_eq!(covered.file("C")["not_shown"], json!([[1, 100]]));
    let states = [0, 1].map(|place| &covered.0["counted_apart"][place]["state"]);
    assert_eq!(states, ["undecided", "not_shown"]);
    let narrow = Covered::of(&lab, "../t.jsonl --path ./A --path A --path $PWD/C");
    assert_eq!(narrow.total(), [40, 160, 0]);
    lab.try_sh("sidelight coverage ../t.jsonl --path missing")
        .exits(2, "missing: ");
}

#[test]
fn the_table_fits_a_screen_and_starts_with_the_total_and_the_worst() {
    let lab = lab();
    let mut session = Claude::new("Review");
    for count in 1..=60 {
        let name = format!(
            "folder{}/{}file{count}",
            count % 7,
            "-".repeat(count % 20 * 4)
        );
        lab.write(&name, text(&name, 1, 100));
        session = session.reads(&name, 1, count as u32);
    }
    session.save(&lab, "../t.jsonl");
    let table = lab.sh("sidelight coverage ../t.jsonl");
    let lines = Vec::from_iter(table.lines());
    assert_eq!(
        lines[0],
        "1830 of 6000 lines shown (30%), 4170 not shown, 0 undecided"
    );
    assert!(lines.len() <= 24, "{table}");
    assert!(lines.iter().all(|line| line.chars().count() <= 100));
    let worst = lines.iter().find(|line| line.contains("-file")).unwrap();
    let words = Vec::from_iter(worst.split_whitespace());
    assert_eq!(words, ["1%", "100", "0", "folder1/----file1", "2-100"]);
}

#[test]
fn a_files_name_cannot_drive_the_terminal() {
    let lab = lab_with_session();
    lab.write("odd\x1b[2J\nname", text("odd", 1, 3));
    let table = lab.sh("sidelight coverage ../t.jsonl --path .");
    assert!(table.contains("odd") && !table.contains('\x1b'), "{table}");
}

#[test]
fn agent_chooses_by_name_and_lists_the_names_when_there_is_no_such_one() {
    let lab = lab();
    let main = Claude::new("Review").reads("A", 1, 5);
    main.dispatches("critic", "Read B").save(&lab, "../t.jsonl");
    let critic = Claude::new("Read B").reads("B", 1, 9);
    critic.save(&lab, "../t/subagents/agent-critic.jsonl");
    let all = Covered::of(&lab, "../t.jsonl");
    assert_eq!(all.shown(), ["A [[1,5]]", "B [[1,9]]"]);
    assert_eq!(all.file("B")["shown_to"], json!(["critic"]));
    for name in ["critic", "explore"] {
        let alone = Covered::of(
            &lab,
            &format!("../t.jsonl --agent {name} --path A --path B"),
        );
        assert_eq!(alone.total(), [9, 191, 0]);
    }
    lab.try_sh("sidelight coverage ../t.jsonl --agent nobody")
        .exits(2, r#"the agents are "main", "critic""#);
}

#[test]
fn a_transcript_gives_the_same_however_it_was_saved_or_sent() {
    let lab = lab_with_session();
    for saving in [
        "sed 's/$/\\r/'",
        "sed '1s/^/\\xef\\xbb\\xbf/'",
        "sed G",
        "head -c -1",
        "iconv -f utf8 -t utf16",
        "jq .",
        "jq -s .",
    ] {
        lab.sh(&format!("{saving} <../t.jsonl >../saved"));
        assert_eq!(
            Covered::of(&lab, "../saved").total(),
            [140, 60, 0],
            "{saving}"
        );
    }
    for source in [
        "- <../t.jsonl",
        "<(cat ../t.jsonl)",
        "../t.jsonl ../t.jsonl",
    ] {
        assert_eq!(Covered::of(&lab, source).total(), [140, 60, 0], "{source}");
    }
}

#[test]
fn what_is_no_transcript_gets_its_cause_and_the_list_of_forms() {
    let lab = lab_with_session();
    lab.sh(": >empty; echo '{\"a\": 1}' >other; tar -cz A >packed");
    for (name, cause) in [
        ("A", "not a transcript"),
        ("other", "not a transcript"),
        ("empty", "empty"),
        ("packed", "not text"),
    ] {
        lab.try_sh(&format!("sidelight coverage {name}"))
            .exits(2, cause)
            .exits(2, "Claude Code, Codex, Copilot CLI, Gemini CLI, opencode");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let lab = lab_with_session();
    lab.write("deep", "[".repeat(100_000));
    lab.sh("cp ../t.jsonl huge; truncate -s 5G huge; mkfifo pipe");
    for (name, cause) in [
        ("deep", "limit of 100 levels"),
        ("huge", "limit of 4096 MiB"),
        (".", "folder"),
    ] {
        lab.try_sh(&format!("sidelight coverage {name}"))
            .exits(2, cause);
    }
}

#[test]
fn long_work_shows_progress_at_a_terminal_and_nowhere_else() {
    needs!("script");
    let lab = lab_with_session();
    let slow = "(head -1 ../t.jsonl; sleep 1.5; tail -n +2 ../t.jsonl) | sidelight coverage -";
    let at_terminal = lab.sh(&format!("TERM=xterm script -qec '{slow}' /dev/null"));
    assert!(at_terminal.contains("reading transcripts"), "{at_terminal}");
    assert_eq!(lab.try_sh(slow).err, "");
}

#[test]
fn much_text_gives_the_same_lines_with_a_temporary_folder_or_without_and_leaves_nothing_there() {
    let lab = lab();
    lab.write("A", text("A", 1, 60));
    let mut session = Claude::new("Review it").reads("A", 1, 20);
    for _ in 0..68 {
        session = session.says("user", "=".repeat(1 << 20).into());
    }
    session.reads("A", 41, 50).save(&lab, "../t.jsonl");
    for folder in ["$TMPDIR", "/nowhere"] {
        let table = lab.sh(&format!("TMPDIR={folder} sidelight coverage ../t.jsonl"));
        assert!(
            table.starts_with("30 of 60 lines shown (50%), 30 not shown"),
            "{table}"
        );
    }
    assert_eq!(lab.sh("ls ../tmp"), "");
}
