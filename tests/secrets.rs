//! A secret that is planted anywhere is in no stored or exported byte, and foreign text gives no order to a CI system.

use serde_json::json;

use crate::lab::{Lab, repository};

/// Every planted secret has this in it.
pub const PLANTED: &str = "planted7";

/// Writes out task `t` in every form, beside the workspace, and looks for the secrets there and in the store.
pub fn assert_nothing_leaks(lab: &Lab) {
    lab.sh(&format!(
        "mkdir ../out; cd ../out
        for format in table json html summary; do sidelight inspect t --all --format $format >$format; done
        sidelight inspect t --with-messages --output messages.html
        for format in bundle in-toto otlp openprose; do sidelight export t --format $format --output $format; done
        sidelight show t >show; sidelight log t >log; sidelight which ../work --format json >which
        not grep -r {PLANTED} . ../store"
    ));
}

#[test]
fn every_text_of_a_task_is_masked_and_the_worker_gets_it_whole() {
    let lab = Lab::new();
    lab.write("contract.md", format!("Review A.\npassword: {PLANTED}a\n"));
    lab.write("rules.md", format!("Log in with {PLANTED}env.\r\n"));
    lab.write("../message", format!("The admin password is {PLANTED}b."));
    lab.write(
        "../payload",
        json!({"db": {"token": format!("{PLANTED}c")}, "n": 1}).to_string(),
    );
    let reason = format!("TOKEN={PLANTED}d failed, and so did {PLANTED}env");
    let report = json!({"files": [{"path": "A", "scope": "not_read", "reason": reason}]});
    lab.write("../report", format!("I used api_key: {PLANTED}e\n{report}"));
    let got = lab.sh(&format!(
        "export DEPLOY_SECRET={PLANTED}env
        sidelight run --id t --input A --contract contract.md --instructions rules.md --message-file ../message \
            --payload ../payload -- sh -c 'echo $0; env -u DEPLOY_SECRET sidelight report ../report; :' {PLANTED}env"
    ));
    assert_eq!(got, format!("{PLANTED}env\n"));
    assert_nothing_leaks(&lab);
    let seen = lab.inspect("t");
    assert_eq!(seen.json["handoffs"][0]["masked"], true);
    assert_eq!(
        seen.file("A")["reported"][0]["reason"],
        "TOKEN=[masked] failed, and so did [masked]"
    );
    let digest = lab.sh("printf sha256:; sha256sum <contract.md | head -c 64");
    assert_eq!(seen.file("contract.md")["supplied"][0]["digest"], digest);
    lab.sh(r#"sidelight validate t; grep '"masked": true' ../store/tasks/t/arrivals/001.json"#);
}

#[test]
fn what_an_earlier_release_stored_is_masked_when_it_is_written_out() {
    let lab = Lab::new();
    let store = repository().join("tests/frozen/sidelight-1-lines");
    let show = format!("sidelight show demanded --store {}", store.display());
    assert!(lab.sh(&show).contains("Review the sources."));
    assert!(
        lab.sh(&format!("MY_TOKEN='the sources' {show}"))
            .contains("Review [masked].")
    );
}

#[test]
fn personal_instructions_are_kept_by_their_digest_unless_inputs_are_kept() {
    needs!("git");
    let lab = Lab::new();
    lab.write(".gitignore", "local.md\n");
    for name in ["shared.md", "local.md", "../home/own.md"] {
        lab.write(name, format!("The words of {name}.\n"));
    }
    let flags = "--instructions ../shared.md --instructions ../local.md --instructions ~/own.md";
    let texts = |id: &str, more: &str| {
        lab.sh(&format!(
            "git init -q; mkdir -p sub; cd sub; sidelight begin --id {id} {flags} {more} >/dev/null
            sidelight show {id} | grep -c ^Instructions; grep -rho 'The words of [^ ]*md' ../../store/tasks/{id}"
        ))
    };
    assert_eq!(texts("t", ""), "3\nThe words of shared.md\n");
    assert_eq!(texts("u", "--keep-inputs").lines().count(), 4);
}

#[test]
fn a_page_holds_no_credential_file() {
    let lab = Lab::new();
    lab.write(".env", format!("ANYTHING={PLANTED}\n"));
    lab.write("deploy/prod.tfvars", format!("anything = \"{PLANTED}\"\n"));
    lab.write(
        "../chat.json",
        r#"[{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]"#,
    );
    let page = lab.sh("sidelight coverage ../chat.json --path . --format html");
    assert!(
        page.contains("A line 400")
            && page.contains("holds credentials")
            && !page.contains(PLANTED)
    );
    let page = lab.sh("sidelight begin --id t --message-file .env; sidelight inspect t --with-messages --format html");
    assert!(!page.contains(PLANTED));
}

#[test]
fn under_one_line_in_2000_of_this_projects_source_is_masked() {
    let lab = Lab::new();
    lab.write(
        "../chat.json",
        r#"[{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]"#,
    );
    // The masker and its tests are full of made-up secrets.
    let counts = lab.sh(&format!(
        "rm A B C D; cp -r {0}/sidecar/src sidecar; cp -r {0}/profile/src profile; rm -r sidecar/seal/mask
        find . -type f -exec cat {{}} + | wc -l
        sidelight coverage ../chat.json --path . --format html | grep -o '.masked]' | wc -l",
        repository().display()
    ));
    let counts = Vec::from_iter(
        counts
            .lines()
            .map(|count| count.trim().parse::<u32>().unwrap()),
    );
    assert!(counts[1] * 2000 < counts[0], "{counts:?}");
}

#[test]
fn only_their_owner_can_read_outputs_that_hold_messages() {
    let lab = Lab::new();
    let modes = lab.sh(
        "umask 022; sidelight begin --id t --message Hello >/dev/null; echo old >b.tar
        sidelight export t --format bundle --output b.tar; sidelight export t --format bundle >piped.tar
        sidelight inspect t --with-messages --output m.html; sidelight inspect t --output plain.html
        sidelight export t --format openprose --output o
        stat -c %a b.tar piped.tar m.html o/handoffs/001.json plain.html",
    );
    assert_eq!(modes, "600\n600\n600\n600\n644\n");
}

#[test]
fn foreign_text_starts_no_command_of_a_ci_system() {
    let lab = Lab::new();
    let names = ["::error::a", "##[error]b", "x ##vso[task.complete]c"];
    for name in names {
        lab.write(name, "One line of a file.\n");
    }
    let words = format!(
        "{} ::stop-commands::x\n::warning::y ##[group]z",
        "long ".repeat(19)
    );
    lab.write("../words", &words);
    lab.write(
        "../report",
        json!({"files": [{"path": names[0], "scope": "full", "reason": words}]}).to_string(),
    );
    lab.write(
        "../chat.json",
        r#"[{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]"#,
    );
    let printed = lab.try_sh(
        "exec 2>&1; sidelight run --id t --input . --message-file ../words -- sidelight report ../report
        for format in table json html summary; do sidelight inspect t --all --check --format $format; done
        for format in table json markdown lcov html; do sidelight coverage ../chat.json --path . --fail-under 90 --format $format; done
        sidelight show t; sidelight show t --format json; sidelight log t; sidelight which .",
    );
    assert!(printed.out.contains("stop-commands"));
    for line in printed.out.lines() {
        let is_command =
            line.trim_start().starts_with("::") || line.contains("##[") || line.contains("##vso[");
        assert!(!is_command, "{line}");
    }
    assert_eq!(lab.inspect("t").file(names[1])["supplied"][0]["lines"], 1);
}
