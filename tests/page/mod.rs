//! The pages, in Chromium. A test makes a task, and names a function of `browse.py`, which looks at its page.

mod lines;

use std::process::Command;

use serde_json::json;

use crate::{
    lab::{Lab, Running, report, repository},
    transcripts::{Claude, session, text},
};

/// `arguments` are those of `inspect`.
pub fn browse(lab: &Lab, arguments: &str, scenario: &str) {
    look_at(
        lab,
        &format!("sidelight inspect {arguments}"),
        "browse.py",
        scenario,
    );
}

/// The same for the page of `coverage`, and `browse_lines.py`.
pub fn browse_lines(lab: &Lab, arguments: &str, scenario: &str) {
    look_at(
        lab,
        &format!("sidelight coverage {arguments}"),
        "browse_lines.py",
        scenario,
    );
}

fn look_at(lab: &Lab, command: &str, script: &str, scenario: &str) {
    needs!("root", "the Python packages", "chromium");
    let mut making = lab.start(&format!("{command} --output ../home/page.HTML"));
    making.limit *= 4;
    making.finish().ok();
    // The lab's user may be one who cannot read the scripts.
    let scratch = tempfile::tempdir().unwrap();
    let mut command = Command::new("unshare");
    command.args([
        "--net",
        &std::env::var("SIDELIGHT_TEST_PYTHON").unwrap(),
        "-B",
    ]);
    command
        .arg(repository().join("tests/page").join(script))
        .arg(lab.beside("home/page.HTML"))
        .arg(scenario);
    command.env("HOME", scratch.path());
    let mut browser = Running::new(command);
    browser.limit *= 4;
    browser.finish().ok();
}

fn review() -> Lab {
    let lab = Lab::new();
    lab.sh("seq 100000 >big; mkdir -p src/deep/er; cp A src/a; cp A src/deep/er/b");
    let claims = report(&[
        (
            "big",
            r#"selected_sections "sections": [{"lines": [25001, 50000]}, {"heading": "Methods"}]"#,
        ),
        ("B", r#"not_read "reason": "out of scope""#),
        ("C", "full"),
        ("../elsewhere", r#"full "origin": "found""#),
    ]);
    lab.run_with(
        "--input big --input B --input C --input src",
        &format!("head -c 10 big >/dev/null; pause; cat src/a; {claims}"),
        "sidelight handoff t --input D",
    );
    lab
}

#[test]
fn findings_come_first_and_the_records_stay_apart_without_colour() {
    browse(&review(), "t", "review");
}

#[test]
fn a_strip_says_no_more_than_the_records_do() {
    let lab = Lab::new();
    let claims = report(&[
        ("A", "full"),
        ("B", "not_read"),
        ("C", r#"partial "sections": [{"lines": [201, 400]}]"#),
    ]);
    let worker = format!("cat C D >/dev/null; {claims}; pause");
    lab.run_with(
        "--inline A --input B --input C --input D",
        &worker,
        "seq 10 >C; sidelight handoff t --input C",
    );
    lab.sh("sidelight run --resume t -- cat B");
    browse(&lab, "t", "strips");
}

#[test]
fn the_keyboard_alone_is_enough() {
    browse(&review(), "t", "keyboard");
}

#[test]
fn it_is_readable_in_light_and_dark_on_a_phone_and_without_scripts() {
    browse(&review(), "t", "looks");
}

#[test]
fn markup_and_scripts_in_names_and_reports_stay_text() {
    let lab = Lab::new();
    let evil = "\"'><img src=x onerror=window.owned=1><!--<script>\u{202e}";
    let words =
        format!("</script></template></noscript></style>{evil}window.owned=1</script>&amp;");
    lab.write(&format!("d/{evil}/{evil}\n"), "x");
    lab.write("d/__proto__/constructor", "x");
    lab.sh("printf x >d/$(printf '\\377')");
    let claim = |path: &str| serde_json::json!({"path": path, "scope": "selected_sections", "origin": "handed", "reason": words, "via": words, "prior": words, "sections": [{"heading": words}, {"lines": [1, u64::MAX]}]});
    let said = serde_json::json!({"files": [claim(&format!("d/{evil}/{evil}\n")), claim(&words)], "follow_ups": [{"summary": words}]});
    lab.write("../report", said.to_string());
    lab.write("../reason", &words);
    lab.sh("sidelight run --id t --input d -- true; sidelight run --reassign t --reason \"$(cat ../reason)\" -- sh -c 'cat d/*/*; sidelight report ../report'");
    browse(&lab, "t", "hostile");
}

#[test]
fn subagents_form_a_tree_and_their_lines_lie_under_their_claims() {
    let lab = crate::transcripts::lab();
    lab.sh("sidelight run --id top -- sh -c 'sidelight run --id a -- sidelight begin --id a.deep; sidelight begin --id gone; sidelight begin --id host --input A --input B'");
    let session = || Claude::in_folder(&lab.path("").display().to_string(), "s", "Check ./A");
    session()
        .reads("B", 1, 9)
        .dispatches("kid", "Check ./A")
        .save(&lab, "../s.jsonl");
    let claim = json!([{"path": "A", "scope": "full"}]);
    session()
        .reads("A", 1, 5)
        .reports(claim)
        .save(&lab, "../s/subagents/agent-kid.jsonl");
    lab.sh("sidelight end host --transcript ../s.jsonl; rm -r ../store/tasks/gone");
    browse(&lab, "top", "family");

    // The first release stored only an upper bound on the lines.
    let frozen = repository().join("tests/frozen/sidelight-1/tasks/host");
    let page = Lab::new().sh(&format!(
        "sidelight inspect {} --format html",
        frozen.display()
    ));
    assert!(page.contains("claims all; was returned lines"));
}

#[test]
fn ninety_thousand_files_stay_usable() {
    needs!("root", "the Python packages", "chromium");
    let lab = Lab::new();
    let mut making = lab.start(
        "mkdir flat; (cd flat; seq 45000 | xargs touch); for n in $(seq 450); do mkdir -p tree/$n; (cd tree/$n; touch $(seq 100)); done
        sidelight run --id t --input flat --input tree --input tree/77/7 -- cat flat/44444",
    );
    making.limit *= 4;
    making.finish().ok();
    browse(&lab, "t", "large");
}

#[test]
fn folders_keep_true_totals_come_worst_first_and_stay_as_they_were_left() {
    let lab = Lab::new();
    lab.sh("for n in $(seq 12); do mkdir -p d/$n; for m in $(seq 25); do echo $n $m >d/$n/$m; done; done");
    let mut claims = Vec::new();
    for folder in 1..=12 {
        for file in 1..=25 {
            let path = format!("d/{folder}/{file}");
            let is_claimed = (folder <= 5 && file <= 20) || path == "d/12/1";
            claims.push(if is_claimed {
                json!({"path": path, "scope": "full"})
            } else {
                json!({"path": path, "scope": "not_read", "reason": "out of scope"})
            });
        }
    }
    lab.write("../report", json!({"files": claims}).to_string());
    let worker = "for n in $(seq 5); do (cd d/$n; cat $(seq 20) >/dev/null); done; mkdir made; (cd made; touch $(seq 100)); sidelight report ../report";
    lab.run("--input d", worker);
    browse(&lab, "t", "folders");
}

#[test]
fn a_rootless_runs_words_do_not_overprint_and_rows_without_folders_take_the_keyboard() {
    let lab = Lab::unprivileged();
    lab.run(
        "--input A --input B",
        &format!(
            "cat A >/dev/null; {}",
            report(&[("A", "integrity_check_only")])
        ),
    );
    browse(&lab, "t", "rootless");
}

fn with_sources() -> Lab {
    let lab = crate::transcripts::lab();
    for name in ["src/auth/login", "src/auth/token", "src/main"] {
        lab.write(name, text(name, 1, 100));
    }
    lab
}

#[test]
fn the_tree_adds_up_to_the_headline_and_names_the_subagent_that_was_shown_a_file() {
    let lab = with_sources();
    lab.sh("sidelight begin --id t --input src");
    let start = |prompt| session(&lab, ".", "s", prompt);
    start("Review src")
        .reads("src/main", 1, 10)
        .dispatches("kid", "Check the rest")
        .save(&lab, "../s.jsonl");
    start("Check the rest")
        .reads("src/auth/login", 1, 100)
        .reads("src/auth/token", 1, 5)
        .reports(json!([{"path": "src/auth/token", "scope": "full", "origin": "found"}]))
        .save(&lab, "../s/subagents/agent-kid.jsonl");
    lab.sh("sidelight end t --transcript ../s.jsonl");
    browse(&lab, "t", "delegated");
}

#[test]
fn every_share_of_a_demanded_diff_has_the_headlines_denominator() {
    needs!("git");
    let lab = with_sources();
    lab.sh(
        "git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm base",
    );
    lab.write("src/auth/login", text("src/auth/login", 1, 130));
    lab.write("src/main", text("src/main", 1, 110));
    session(&lab, ".", "s", "Review it")
        .reads("src/auth/login", 83, 130)
        .save(&lab, "../made.jsonl");
    lab.sh("sidelight run --id t --input src --must-read-diff HEAD --transcript ../home/s.jsonl -- cp ../made.jsonl ../home/s.jsonl");
    browse(&lab, "t", "demanded");
}

#[test]
fn a_rows_words_strip_and_badges_agree() {
    let lab = Lab::new();
    let claim = report(&[("C", "full")]);
    lab.run("", &format!("cat A >/dev/null; {claim}"));
    lab.write(
        "../claim",
        json!({"files": [{"path": "C", "scope": "full"}]}).to_string(),
    );
    lab.sh("sidelight run --resume t -- sidelight report ../claim </dev/null");
    browse(&lab, "t", "consistent_rows");
}

#[test]
fn many_files_with_no_transcript_have_a_share_and_start_unfolded_in_natural_order() {
    let lab = Lab::new();
    lab.sh("mkdir src; for n in $(seq 300); do echo $n >src/cli_$n; done");
    lab.run("--input src", "cat src/cli_300 >/dev/null");
    browse(&lab, "t", "no_transcript");
}

#[test]
fn a_long_message_is_labelled_and_its_end_is_folded() {
    let lab = Lab::new();
    lab.sh("sidelight begin --id t --message \"$(seq -f 'step %g' 40)\"");
    browse(&lab, "t --with-messages", "long_message");
}
