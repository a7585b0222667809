//! The forms of `coverage` for other programs. `page` has the HTML.

use serde_json::json;

use super::{
    Claude,
    diff::{branch, review, reviewer},
    lab, text,
};

#[test]
fn the_summary_is_one_line_and_nothing_else() {
    needs!("git");
    let lab = branch();
    review(&lab);
    let printed = lab.sh("sidelight coverage ../chat.jsonl --diff main --format summary 2>&1");
    assert_eq!(
        printed,
        "15 of 54 lines shown (27%), 39 not shown, 0 undecided\n"
    );
}

#[test]
fn markdown_keeps_names_as_text_and_fits_a_comment() {
    let lab = lab();
    lab.write("odd/a|b `c` <img> [d](e) @team #1\n", text("odd", 1, 3));
    Claude::new("Review it")
        .reads("A", 1, 40)
        .save(&lab, "../chat.jsonl");
    let comment = lab.sh("sidelight coverage ../chat.jsonl --path A --path odd --output ../home/out.md; cat ../home/out.md");
    assert!(
        comment.starts_with("### Sidelight: 40 of 103 lines shown (38%)"),
        "{comment}"
    );
    assert!(
        comment.contains("| `A` | 40% | 100 | 41-100 |"),
        "{comment}"
    );
    let row = comment.lines().find(|row| row.contains("odd/")).unwrap();
    assert_eq!(row.matches('|').count(), 6, "{row}");
    for markup in ["`", "<img", "[", "@", "#1 "] {
        assert!(!row.contains(markup), "{markup} in {row}");
    }

    lab.sh("mkdir many; for n in $(seq 2000); do echo \"the only line of this file, $n\" >many/a-file-with-a-long-name-$n; done");
    let comment = lab.sh("sidelight coverage ../chat.jsonl --path many --format markdown");
    assert!(comment.len() < 65_536, "{}", comment.len());
    let listed = comment.matches("| `many/").count();
    assert!(
        listed > 500 && comment.contains(&format!("no room here for {} more files", 2000 - listed)),
        "{listed}"
    );
}

#[test]
fn genhtml_and_diff_cover_read_the_tracefile_in_which_undecided_lines_are_not_hit() {
    needs!("git", "genhtml", "the Python packages");
    let lab = branch();
    reviewer()
        .calls(
            "Edit",
            json!({"file_path": "N", "old_string": "", "new_string": text("N", 21, 30)}),
            "Edited.",
        )
        .save(&lab, "../chat.jsonl");
    lab.try_sh("sidelight coverage ../chat.jsonl --diff main...HEAD --output ../home/shown.info")
        .exits(0, "counts 10 undecided lines as not hit");
    let printed = lab.sh("genhtml ../home/shown.info --output-directory ../home/html");
    assert!(printed.contains("37.5% (15 of 40 lines)"), "{printed}");

    // The packages may be where only root can read them, and git refuses another user's repository.
    let python = std::env::var("SIDELIGHT_TEST_PYTHON").unwrap();
    let output = std::process::Command::new(python)
        .args([
            "-m",
            "diff_cover.diff_cover_tool",
            "../home/shown.info",
            "--compare-branch",
            "main",
        ])
        .current_dir(lab.path(""))
        .envs([
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", "safe.directory"),
            ("GIT_CONFIG_VALUE_0", "*"),
        ])
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        printed.contains("A (50.0%): Missing lines 16-20")
            && printed.contains("N (33.3%): Missing lines 11-30"),
        "{output:?}"
    );
}
