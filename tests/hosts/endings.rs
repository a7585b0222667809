//! Each host through each way in which a session can end, held against the requests that the model answered.

use serde_json::Value;

use super::*;
use crate::transcripts::Covered;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Stop,
    TurnLimit,
    Refusal,
    Compaction,
    Kill,
    Fork,
    Subagent,
}

/// Starts the host whatever its status will be.
const ANY_STATUS: &str = r#"sh -c '"$@"; true' sh"#;

/// The agent reads A, and then B. The ending falls after the read of B.
fn play(s: &Stage, ending: Ending) {
    let reads = |last: Value| json!({"main": [[s.read("A", 1, 40)], [s.read("B", 1, 400)], last]});
    let run = |flags: &str, script: Value| s.play_with(ANY_STATUS, flags, "Read both", script);
    match ending {
        Ending::Stop => run("", reads(json!("The answer."))),
        Ending::Refusal => run("", reads(json!("REFUSE"))),
        Ending::Kill => run("", reads(json!("KILL"))),
        Ending::TurnLimit => {
            s.lab.write(
                ".gemini/settings.json",
                r#"{"model": {"maxSessionTurns": 2}}"#,
            );
            s.lab
                .write("opencode.json", r#"{"agent": {"build": {"steps": 2}}}"#);
            s.lab
                .write("kilo.json", r#"{"agent": {"code": {"steps": 2}}}"#);
            let flags = match s.host {
                Claude => "--max-turns 2",
                Qwen => "--max-session-turns 2",
                _ => "",
            };
            run(flags, reads(json!("The answer.")))
        }
        Ending::Compaction => {
            let full = json!({"tokens": 990_000, "then": [s.read("B", 1, 400)]});
            run(
                "",
                json!({"main": [[s.read("A", 1, 40)], full, "ROLE=main summary\n## Objective", "The answer."]}),
            )
        }
        Ending::Fork => {
            run("", reads(json!("The answer.")));
            let again = json!({"main": [[s.read("C", 1, 5)], "Another answer."]});
            match s.host {
                Claude | Qwen => run("--continue --fork-session", again),
                Copilot | Pi => run("--continue", again),
                Cline => unreachable!(),
                Gemini => run("--resume latest", again),
                Opencode | Opencode2 | Kilo => run("--continue --fork", again),
                Codex => {
                    let first = Covered::of(&s.lab, "").0["agents"][0]["id"].clone();
                    let provider = format!(
                        "-c model_provider=X -c 'model_providers.X={}'",
                        stage::PROVIDER
                    );
                    s.perform(
                        &format!("codex exec {provider} fork {first} 'ROLE=main Go on'"),
                        again,
                    )
                }
            }
        }
        Ending::Subagent => {
            let main = json!([
                [s.read("A", 1, 40)],
                [s.spawn("kid", "Read B.")],
                s.after_turns("kid", 1),
                [s.shell("sleep 2")],
                "The answer."
            ]);
            run(
                "",
                json!({"main": main, "kid": [[s.read("B", 1, 400)], "REFUSE"]}),
            )
        }
    };
}

fn holds_on_every_host(ending: Ending) {
    let without: &[Host] = match ending {
        Ending::TurnLimit => &[Codex, Copilot, Pi, Cline],
        Ending::Subagent => &[Pi, Cline],
        // Cline goes on with a session only at a terminal.
        Ending::Fork => &[Cline],
        _ => &[],
    };
    on(
        &Vec::from_iter(
            EVERY_HOST
                .into_iter()
                .filter(|host| !without.contains(host)),
        ),
        |s| {
            s.mark_files(&[("A", 400), ("B", 400), ("C", 400)]);
            play(&s, ending);
            let came = s.lines_in_answered_requests();
            let covered = Covered::of(&s.lab, "--path A --path B --path C");
            let [a, b, c] =
                ["A", "B", "C"].map(|name| came.assert_not_contradicted(name, covered.file(name)));
            assert_eq!(a, 40, "{}", covered.0);
            eprintln!(
                "{:?}, {ending:?}: {} of {} delivered lines found",
                s.host,
                a + b + c,
                came.whole.len()
            );
            match ending {
                Ending::Stop | Ending::Fork => assert_eq!(b, 400),
                Ending::Refusal | Ending::Kill | Ending::Subagent => assert_eq!(b, 0),
                Ending::TurnLimit | Ending::Compaction => {}
            }
        },
    );
}

macro_rules! endings {
    ($($name:ident: $ending:ident,)*) => {$(
        #[test]
        fn $name() {
            holds_on_every_host(Ending::$ending);
        }
    )*};
}

endings! {
    a_normal_stop: Stop,
    a_turn_limit: TurnLimit,
    a_refused_request: Refusal,
    a_compaction: Compaction,
    a_kill: Kill,
    a_fork: Fork,
    a_subagent_whose_request_is_refused: Subagent,
}

#[test]
fn a_demand_is_not_met_by_a_result_that_the_turn_limit_kept_from_the_model() {
    on(&[Claude], |s| {
        s.mark_files(&[("A", 400)]);
        let wrapper = format!("{ANY_STATUS} sidelight run --id t --must-read A --");
        s.play_with(
            &wrapper,
            "--max-turns 1",
            "Review",
            json!({"main": [[s.read("A", 1, 400)]]}),
        );
        assert_eq!(s.lab.inspect("t").shown("A"), &json!([]));
        s.lab
            .try_sh("sidelight inspect t --check --require must-read")
            .exits(1, "");
        assert_eq!(s.lab.inspect("t").errors(), ["must_read_unmet A"]);
    });
}

#[test]
fn a_subagent_that_is_sent_the_old_text_of_edited_instructions_is_noticed() {
    on(&[Claude], |s| {
        s.mark_files(&[("CLAUDE.md", 20), ("A", 400)]);
        let edit = s.shell("sed -i 's/line 5 /rule five has quite other words /' CLAUDE.md");
        let main = json!([
            [edit],
            [s.spawn("kid", "Read A.")],
            s.after_subagent(),
            "The answer."
        ]);
        s.run("", "Edit the rules", json!({"main": main, "kid": ["One."]}));
        assert!(s.last_request("kid").contains("CLAUDE.md line 5 "));
        let findings = s.lab.inspect("t.1").all_findings();
        assert!(
            findings.iter().any(|finding| finding.contains("CLAUDE.md")),
            "{findings:?}"
        );
    });
}
