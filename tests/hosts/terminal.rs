//! The terminal interfaces of Claude Code and Codex, in tmux: several turns, Ctrl-C in a tool, and a resume.

use super::{stage::PROVIDER, *};

/// Shell functions that drive a host in a tmux server of the test's own.
const DRIVER: &str = r#"
export SHELL=/bin/sh TERM=xterm-256color
pane() { tmux -S "$HOME/tmux" "$@"; }
trap 'pane kill-server 2>/dev/null || true' EXIT
until_true() {
    for _ in $(seq 600); do if "$@"; then return; fi; sleep 0.1; done
    echo "never true: $*"; pane capture-pane -p; exit 1
} >&2
is_on_screen() { pane capture-pane -p | grep -q "$1"; }
is_over() { ! pane has-session 2>/dev/null; }
see() { until_true is_on_screen "$1"; }
start() { pane new-session -d -x 160 -y 200 "$1" \; set-option -s exit-empty off; }
say() { pane send-keys -l "$1"; see "$1"; sleep 0.5; pane send-keys Enter; }
leave() { sleep 0.5; say /exit; until_true is_over; }
"#;

/// Gives the host's command, and words that its screen has once it is ready.
fn prepare(stage: &Stage) -> (&'static str, &'static str) {
    let folder = stage.lab.sh("mkdir ../home/.codex; pwd");
    let folder = folder.trim();
    let claude = json!({"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {folder: {"hasTrustDialogAccepted": true}}});
    stage.lab.write("../home/.claude.json", claude.to_string());
    stage.lab.write(
        "../home/.codex/config.toml",
        format!("model_provider = 'X'\nmodel_providers.X = {PROVIDER}\napproval_policy = 'never'\nsandbox_mode = 'workspace-write'\n\
            check_for_update_on_startup = false\nprojects.'{folder}'.trust_level = 'trusted'"),
    );
    match stage.host {
        Claude => (
            "claude --permission-mode dontAsk --allowedTools Read,Bash",
            "Claude Code",
        ),
        _ => ("codex", "OpenAI Codex"),
    }
}

#[test]
fn every_turns_claims_stand_through_ctrl_c_compaction_and_a_resume() {
    needs!("tmux");
    on(&[Claude, Codex], |s| {
        s.mark_files(&["A", "B", "C"].map(|name| (name, 100)));
        let (host, ready) = prepare(&s);
        let resume = if s.host == Claude {
            "--continue"
        } else {
            "resume --last"
        };
        s.lab.write(
            "../drive",
            format!(
                "{DRIVER}
            start 'sidelight run --id t -- {host}'; see '{ready}'
            say 'ROLE=main Review A'; see First-answer
            say 'Review B'; until_true test -e sleeping; pane send-keys C-c; see nterrupted
            say 'Review C'; see Second-answer
            say /compact; see 'ompacted'
            leave
            start 'sidelight run --id next -- {host} {resume}'; see '{ready}'
            say 'ROLE=main Sum it up'; see Third-answer
            leave"
            ),
        );
        let script = json!({"main": [
            [s.read("A", 1, 5)], [s.claim(&["A"])], "First-answer",
            [s.read("B", 1, 100)], [s.shell("touch sleeping; sleep 60")],
            [s.read("A", 1, 100)], [s.read("C", 1, 100)], [s.claim(&["A", "B", "C"])], "Second-answer",
            {"told": "Sum it up", "then": [s.claim(&["B", "C"])]}, "Third-answer"]});
        s.perform("sh -e ../drive", script);
        let first = s.lab.inspect("t");
        let next = s.lab.inspect("next");
        assert_eq!(
            first.errors(),
            ["claim_exceeds_observed A"],
            "{}",
            first.json
        );
        assert_eq!(
            first.message("claim_exceeds_observed"),
            "claimed all, was returned 5 of 100 lines"
        );
        assert_eq!(
            ["A", "B", "C"].map(|name| first.verdict(name)),
            ["consistent"; 3]
        );
        assert_eq!(first.tools()["coverage"], "complete");
        assert_eq!(next.json["continues"], "t");
        assert_eq!(["B", "C"].map(|name| next.verdict(name)), ["consistent"; 2]);
    });
}
