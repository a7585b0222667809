//! The manual: its commands work, print what it shows, and its links lead somewhere.
//!
//! A block that needs more than a shell says so after `sh`. The tests of hosts and of the ledger run theirs, and the
//! two `check.sh` scripts run `install` and `benchmark`.

use std::{collections::BTreeSet, fs};

use sidelight_profile::inspect::FindingKind;

use crate::lab::{Lab, repository};

fn pages() -> Vec<String> {
    let docs = fs::read_dir(repository().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let docs = docs
        .filter(|name| name.ends_with(".md"))
        .map(|name| format!("docs/{name}"));
    docs.chain(
        [
            "README.md",
            "ARCHITECTURE.md",
            "CONTRIBUTING.md",
            "CHANGELOG.md",
        ]
        .map(String::from),
    )
    .collect()
}

fn text(page: &str) -> String {
    fs::read_to_string(repository().join(page)).unwrap()
}

/// Each fenced block's kind and text.
fn fenced(page: &str) -> Vec<(String, String)> {
    let block = |block: &str| {
        block
            .split_once('\n')
            .map(|(kind, body)| (kind.to_owned(), format!("{body}\n")))
            .unwrap()
    };
    text(page)
        .split("\n```")
        .skip(1)
        .step_by(2)
        .map(block)
        .collect()
}

/// A page's blocks of one kind, as one script.
pub fn blocks(page: &str, kind: &str) -> String {
    fenced(page)
        .into_iter()
        .filter(|block| block.0 == kind)
        .map(|block| block.1)
        .collect()
}

/// What a page takes for granted, beyond the first five minutes.
fn setting(page: &str) -> String {
    match page {
        "docs/exchange.md" => format!(
            r#"mv $SIDELIGHT_STORE ~/box; ssh() {{ shift; SIDELIGHT_STORE=~/box "$@"; }}; ln -s {}/examples .
            (mkdir -p runs/20300101-120000-abcdef/sources; cd runs/*; echo '# critic' >sources/critic.prose.md)
            delegate() {{ at=$(echo runs/*)/workspace/critic/__delegate/expert; mkdir -p $at; echo Yes >$at/q1-response.md; }}
            sidelight() {{ test $1 != handoff || delegate; command sidelight "$@"; }}"#,
            repository().display()
        ),
        "README.md" => "rm -r $SIDELIGHT_STORE".into(),
        _ => String::new(),
    }
}

#[test]
fn every_page_runs_after_the_first_five_minutes() {
    needs!("root", "python3");
    let kinds = [
        "sh",
        "sh host",
        "sh ledger",
        "sh install",
        "sh benchmark",
        "text",
        "json",
        "toml",
        "yaml",
        "mermaid",
        "",
    ];
    for page in pages() {
        assert!(
            fenced(&page)
                .iter()
                .all(|(kind, _)| kinds.contains(&kind.as_str())),
            "{page} has a block that nothing runs"
        );
        let is_start = page == "docs/start.md";
        if is_start || !blocks(&page, "sh").is_empty() {
            let own = if is_start {
                String::new()
            } else {
                blocks(&page, "sh")
            };
            let script = format!(
                "set -e\n{}\n{}\n{own}",
                blocks("docs/start.md", "sh"),
                setting(&page)
            );
            let out = Lab::new().sh(&script);
            let missing = blocks(&page, "text")
                .lines()
                .find(|shown| !out.lines().any(|line| line == *shown))
                .map(str::to_owned);
            assert_eq!(
                missing, None,
                "{page} shows what its commands do not print:\n{out}"
            );
        }
    }
}

#[test]
fn the_task_pages_can_be_followed_one_after_another_without_root() {
    needs!("git");
    let pages = ["start", "check", "running", "hosts", "store", "trace"]
        .map(|name| format!("docs/{name}.md"));
    let script = String::from_iter(pages.iter().map(|page| blocks(page, "sh")));
    let out = Lab::unprivileged().sh(&script);
    for page in &pages[1..] {
        for shown in blocks(page, "text").lines() {
            assert!(
                out.lines().any(|line| line == shown),
                "{page} shows {shown:?}:\n{out}"
            );
        }
    }
}

#[test]
fn the_first_five_minutes_need_no_root() {
    let out = Lab::unprivileged().sh(&format!("set -e\n{}", blocks("docs/start.md", "sh")));
    assert!(
        out.contains("claim_unsupported  C.md") && out.contains("opened_unattributed"),
        "{out}"
    );
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        heading
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for page in pages() {
        for link in text(&page)
            .split("](")
            .skip(1)
            .map(|rest| rest.split_once(')').unwrap().0)
        {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                repository().join(&page)
            } else {
                repository().join(&page).with_file_name(file)
            };
            let has_heading = || {
                text(target.to_str().unwrap())
                    .lines()
                    .filter_map(|line| line.split_once("# "))
                    .any(|(_, title)| anchor(title) == wanted)
            };
            assert!(
                target.exists() && (wanted.is_empty() || has_heading()),
                "{page} links to {link}"
            );
        }
    }
}

#[test]
fn the_manual_has_each_finding_at_its_level_with_its_advice() {
    let mut in_manual = BTreeSet::new();
    let mut level = String::new();
    for line in text("docs/findings.md")
        .split("\n## ")
        .next()
        .unwrap()
        .lines()
    {
        match Vec::from_iter(line.split('|').map(str::trim))[..] {
            ["", title, "Means", _, ""] => level = title.to_lowercase(),
            ["", code, _, advice, ""] if code.starts_with('`') => {
                in_manual.insert(format!("{level} {code}: {}", advice.replace('`', "")));
            }
            _ => {}
        }
    }
    let in_table = FindingKind::ALL
        .iter()
        .map(|kind| format!("{} `{}`: {}", kind.level, kind.code, kind.advice));
    assert_eq!(in_manual, in_table.collect());
    let codes = Vec::from_iter(FindingKind::ALL.iter().map(|kind| kind.code));
    Lab::new().sh(&format!("sidelight list --finding {}", codes.join(",")));
}
