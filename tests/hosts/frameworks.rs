//! Programs built on real frameworks save their messages as the manual says. Their lines are those in their requests.

use serde_json::Value;

use super::*;
use crate::transcripts::Covered;

/// The expressions in a row of the manual's table.
fn expressions(framework: &str) -> Vec<String> {
    let page = std::fs::read_to_string(crate::lab::repository().join("docs/hosts.md")).unwrap();
    let row = page
        .lines()
        .find(|line| line.starts_with(&format!("| {framework} |")))
        .unwrap();
    row.split('`')
        .skip(1)
        .step_by(2)
        .map(str::to_owned)
        .collect()
}

fn stage() -> Stage {
    let s = Stage::new(Claude, Lab::new());
    s.mark_files(&[("A", 100), ("B", 100), ("C", 100)]);
    s.lab.sh("mkdir ../saved");
    s
}

fn script() -> Value {
    let read = |path: &str, last: u32| json!(["read", {"path": path, "last": last}]);
    json!({"main": [[read("A", 100), read("B", 5)], [read("C", 30)], "The answer."]})
}

/// Runs a program that saves one file for each of a framework's expressions, and gives what is found in each.
fn saved_by(s: &Stage, program: &str, framework: &str, script: Value) -> Vec<Covered> {
    let expressions = expressions(framework);
    s.perform(&format!("{program} '{}'", expressions.join("' '")), script);
    let covered = |number| {
        Covered::of(
            &s.lab,
            &format!("../saved/{number}.json --path A --path B --path C"),
        )
    };
    (0..expressions.len()).map(covered).collect()
}

fn python(s: &Stage, agent: &str) -> String {
    s.lab.install("tests/frameworks/agents.py");
    // Under its own name, it would hide the package `agents`.
    s.lab.sh("mv ../bin/agents.py ../bin/program.py");
    format!(
        "{} ../bin/program.py {agent}",
        std::env::var("SIDELIGHT_TEST_FRAMEWORKS").unwrap()
    )
}

#[track_caller]
fn assert_exact(s: &Stage, covered: &Covered) {
    let came = s.lines_in_answered_requests();
    for name in ["A", "B", "C"] {
        s.assert_exact(&came, name, covered.file(name));
    }
    assert_eq!(covered.total(), [135, 165, 0], "{}", covered.0);
}

macro_rules! frameworks {
    ($($agent:ident: $framework:literal,)*) => {$(
        #[test]
        fn $agent() {
            needs!("root", "the agent hosts", "the frameworks", "git", "ip");
            let s = stage();
            for covered in saved_by(&s, &python(&s, stringify!($agent)), $framework, script()) {
                assert_exact(&s, &covered);
            }
        }
    )*};
}

frameworks! {
    openai_chat: "The SDKs of OpenAI and Anthropic",
    openai_responses: "The SDKs of OpenAI and Anthropic",
    anthropic_messages: "The SDKs of OpenAI and Anthropic",
    openai_agents: "OpenAI Agents",
    langgraph: "LangChain and LangGraph",
    pydantic: "Pydantic AI",
    google: "google-genai",
    gen_ai_spans: "OpenTelemetry",
    openinference_spans: "OpenTelemetry",
}

#[test]
fn the_claude_agent_sdk_shows_lines_and_lacks_the_prompt() {
    needs!("root", "the agent hosts", "the frameworks", "git", "ip");
    let s = stage();
    let script = json!({"main": [[s.read("A", 1, 100), s.read("B", 1, 5)], "The answer."]});
    let saved = saved_by(
        &s,
        &python(&s, "claude_sdk"),
        "The Claude Agent SDK",
        script,
    );
    assert_eq!(saved[0].total(), [105, 0, 195], "{}", saved[0].0);
}

#[test]
fn the_vercel_ai_sdk_is_not_credited_with_the_results_of_its_last_step() {
    needs!("root", "the agent hosts", "git", "ip");
    let s = stage();
    s.lab.install("tests/frameworks/vercel.mjs");
    s.lab.sh(&format!(
        "ln -s {}/node_modules ../bin",
        std::env::var("SIDELIGHT_TEST_HOSTS").unwrap()
    ));
    for covered in saved_by(
        &s,
        "node ../bin/vercel.mjs 9",
        "The Vercel AI SDK",
        script(),
    ) {
        assert_exact(&s, &covered);
    }
    for covered in saved_by(
        &s,
        "node ../bin/vercel.mjs 2",
        "The Vercel AI SDK",
        script(),
    ) {
        assert_eq!(covered.total(), [105, 165, 30], "{}", covered.0);
    }
}

#[test]
fn the_spans_that_copilot_writes_add_up() {
    on(&[Copilot], |s| {
        s.mark_files(&[("A", 100), ("B", 100), ("C", 100)]);
        let script = json!({"main": [[s.read("A", 1, 100), s.read("B", 1, 5)], [s.read("C", 1, 30)], "The answer."]});
        let spans = s.lab.beside("home/spans.jsonl");
        let wrapper = format!(
            "env OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true COPILOT_OTEL_FILE_EXPORTER_PATH={}",
            spans.display()
        );
        s.play(&wrapper, "Review", script);
        assert_exact(
            &s,
            &Covered::of(&s.lab, "../home/spans.jsonl --path A --path B --path C"),
        );
    });
}

#[test]
fn the_requests_that_claude_code_saves_are_one_conversation_without_the_refused_one() {
    on(&[Claude], |s| {
        s.mark_files(&[("A", 100), ("B", 100), ("C", 100)]);
        let script = json!({"main": [[s.read("A", 1, 100)], [s.read("B", 1, 5)], [s.read("C", 1, 30)], "REFUSE"]});
        let folder = s.lab.beside("home/requests");
        let wrapper = format!(
            r#"env CLAUDE_CODE_ENABLE_TELEMETRY=1 OTEL_LOG_RAW_API_BODIES=file:{} sh -c '"$@"; true' sh"#,
            folder.display()
        );
        s.play(&wrapper, "Review", script);
        let covered = Covered::of(&s.lab, "../home/requests --path A --path B --path C");
        assert_eq!(covered.0["agents"].as_array().unwrap().len(), 1);
        assert_eq!(covered.total(), [105, 165, 30], "{}", covered.0);
    });
}
