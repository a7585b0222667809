//! What a generated worker's model received, in the form of each host.

use fastrand::Rng;
use serde_json::{Value, json};

use super::file::{Action, File};
use crate::{lab::Lab, transcripts::Claude};

const PROMPT: &str = "Review the files.";

#[derive(Clone, Copy, Debug)]
pub enum Form {
    ClaudeCode,
    Codex,
    Gemini,
    Opencode,
    Messages,
    Atif,
}

impl Form {
    pub const ALL: [Self; 6] = [
        Self::ClaudeCode,
        Self::Codex,
        Self::Gemini,
        Self::Opencode,
        Self::Messages,
        Self::Atif,
    ];
}

/// How a session ends.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Answer,
    /// After one more call, which prints every file, the host says that the request failed.
    Refusal,
    /// The transcript simply ends after that call.
    Kill,
    /// The model sums up, and then answers.
    Compaction,
}

struct Call {
    command: String,
    output: String,
}

pub fn save(form: Form, files: &[File], rng: &mut Rng, lab: &Lab, path: &str) {
    let mut calls = calls(files, rng);
    let folder = lab.beside("work").display().to_string();
    // Each form has a place for text that the model never received. It holds every file whole.
    let unsent = String::from_iter(files.iter().map(File::content));
    let endings = [
        Ending::Answer,
        Ending::Answer,
        Ending::Answer,
        Ending::Refusal,
        Ending::Kill,
        Ending::Compaction,
    ];
    let ending = rng.choice(endings).unwrap();
    // A list of messages is a request, and all of it was sent.
    if matches!(ending, Ending::Refusal | Ending::Kill) && !matches!(form, Form::Messages) {
        calls.push(Call {
            command: "cat *".into(),
            output: unsent.clone(),
        });
    }
    match form {
        Form::ClaudeCode => {
            claude_code(&calls, &folder, &unsent, ending).save_unanswered(lab, path)
        }
        Form::Codex => lab.write(path, codex(&calls, &folder, &unsent, ending)),
        Form::Gemini => lab.write(path, gemini(&calls, &unsent, ending).to_string()),
        Form::Opencode => lab.write(path, opencode(&calls, &folder, &unsent, ending).to_string()),
        Form::Messages => lab.write(path, messages(&calls, &unsent).to_string()),
        Form::Atif => lab.write(path, atif(&calls, &unsent, ending).to_string()),
    }
}

fn calls(files: &[File], rng: &mut Rng) -> Vec<Call> {
    let mut calls = Vec::new();
    if rng.bool() {
        calls.push(Call {
            command: "make test".into(),
            output: "Compiling the project\nAll 12 tests have passed in 0.4 seconds\n".into(),
        });
    }
    for file in files {
        if file.action == Action::OpenedUnseen {
            calls.push(Call {
                command: format!("grep absent '{}'", file.name),
                output: String::new(),
            });
        }
        calls.extend(file.reads.iter().map(|lines| read(file, lines, rng)));
    }
    rng.shuffle(&mut calls);
    calls
}

/// Prints some lines of a file, as one of the usual tools would.
fn read(file: &File, numbers: &[usize], rng: &mut Rng) -> Call {
    let name = &file.name;
    // Blank lines with no text beside them and no numbers are no lines in particular.
    let is_blank = |run: &[usize]| run.iter().all(|number| file.lines[number - 1].is_empty());
    let needs_numbers = numbers.chunk_by(|a, b| a + 1 == *b).any(is_blank);
    let style = rng.u8(..if needs_numbers { 4 } else { 6 });
    let mut output = String::new();
    for (at, number) in numbers.iter().enumerate() {
        let has_no_numbers = style >= 4;
        if has_no_numbers && at > 0 && numbers[at - 1] + 1 < *number {
            output += "[... output truncated ...]\n";
        }
        output += &match style {
            0 => format!("{number:>6}→"),
            1 => format!("{number:>6}\t"),
            2 => format!("{name}:{number}:"),
            3 => format!("\x1b[32m{number}\x1b[0m:"),
            _ => String::new(),
        };
        output += &file.lines[number - 1];
        output += file.line_end;
    }
    let program = ["view", "cat -n", "grep -Hn .", "rg -n .", "cat", "cat"][usize::from(style)];
    let command = if file.action == Action::ReadFromCopy {
        format!("git show 'HEAD:{name}' | {program}")
    } else {
        format!("{program} '{name}'")
    };
    Call { command, output }
}

fn claude_code(calls: &[Call], folder: &str, unsent: &str, ending: Ending) -> Claude {
    let thinking = json!([{"type": "thinking", "thinking": unsent}]);
    let mut session = Claude::in_folder(folder, "s", PROMPT).says("assistant", thinking);
    for call in calls {
        session = session.calls("Bash", json!({"command": call.command}), &*call.output);
    }
    match ending {
        Ending::Answer => session.answers("Done."),
        Ending::Kill => session,
        Ending::Refusal => session.record(json!({"type": "assistant", "isApiErrorMessage": true,
            "message": {"role": "assistant", "model": "<synthetic>", "content": "API Error: 400"}})),
        Ending::Compaction => session
            .record(json!({"type": "user", "isCompactSummary": true, "message": {"role": "user", "content": "A summary."}}))
            .answers("Done."),
    }
}

fn codex(calls: &[Call], folder: &str, unsent: &str, ending: Ending) -> String {
    let item = |payload: Value| json!({"type": "response_item", "payload": payload});
    let mut records = vec![json!({"type": "session_meta", "payload": {"id": "s", "cwd": folder}})];
    for (id, call) in calls.iter().enumerate() {
        let id = id.to_string();
        let arguments = json!({"cmd": call.command}).to_string();
        let output = format!(
            "Exit code: 0\nWall time: 0 seconds\nOutput:\n{}",
            call.output
        );
        records.extend([
            item(json!({"type": "function_call", "call_id": id, "name": "exec_command", "arguments": arguments})),
            json!({"type": "event_msg", "payload": {"type": "exec_command_end", "stdout": unsent}}),
            item(json!({"type": "function_call_output", "call_id": id, "output": output})),
        ]);
    }
    let answer = item(json!({"type": "message", "role": "assistant", "content": "Done."}));
    match ending {
        Ending::Answer => records.push(answer),
        Ending::Kill => {}
        Ending::Refusal => records.push(json!({"type": "event_msg", "payload": {"type": "error"}})),
        Ending::Compaction => records.extend([
            json!({"type": "compacted", "payload": {"message": "A summary."}}),
            answer,
        ]),
    }
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn gemini(calls: &[Call], unsent: &str, ending: Ending) -> Value {
    let mut messages = vec![json!({"id": "prompt", "type": "user", "content": PROMPT})];
    for (id, call) in calls.iter().enumerate() {
        let id = id.to_string();
        let result = json!([{"functionResponse": {"id": id, "response": {"output": call.output}}}]);
        let call = json!({"id": id, "name": "run_shell_command", "args": {"command": call.command},
            "result": result, "resultDisplay": unsent});
        messages.push(json!({"id": id, "type": "gemini", "content": "", "toolCalls": [call]}));
    }
    match ending {
        Ending::Answer | Ending::Compaction => {
            messages.push(json!({"id": "end", "type": "gemini", "content": "Done."}))
        }
        Ending::Kill => {}
        Ending::Refusal => messages.push(json!({"id": "end", "type": "error", "content": "400"})),
    }
    json!({"sessionId": "s", "projectHash": "0", "messages": messages})
}

fn opencode(calls: &[Call], folder: &str, unsent: &str, ending: Ending) -> Value {
    let mut messages = Vec::new();
    let info = json!({"role": "assistant", "sessionID": "s", "path": {"cwd": folder}});
    for (id, call) in calls.iter().enumerate() {
        let state = json!({"status": "completed", "input": {"command": call.command},
            "output": call.output, "metadata": {"output": unsent}});
        let part =
            json!({"type": "tool", "tool": "bash", "callID": id.to_string(), "state": state});
        messages.push(json!({"info": info, "parts": [part]}));
    }
    match ending {
        Ending::Answer | Ending::Compaction => {
            messages.push(json!({"info": info, "parts": [{"type": "text", "text": "Done."}]}))
        }
        Ending::Kill => {}
        Ending::Refusal => messages.push(
            json!({"info": {"role": "assistant", "error": {"name": "APIError"}}, "parts": []}),
        ),
    }
    json!({"info": {"id": "s"}, "messages": messages})
}

fn messages(calls: &[Call], unsent: &str) -> Value {
    let mut messages = vec![json!({"role": "user", "content": PROMPT})];
    for (id, call) in calls.iter().enumerate() {
        let id = id.to_string();
        let arguments = json!({"command": call.command}).to_string();
        let tool_call = json!({"id": id, "function": {"name": "shell", "arguments": arguments}});
        messages.extend([
            json!({"role": "assistant", "reasoning_content": unsent, "tool_calls": [tool_call]}),
            json!({"role": "tool", "tool_call_id": id, "content": call.output}),
        ]);
    }
    json!(messages)
}

fn atif(calls: &[Call], unsent: &str, ending: Ending) -> Value {
    let mut steps = vec![json!({"step_id": 1, "source": "user", "message": PROMPT})];
    for call in calls {
        let number = steps.len() + 1;
        let id = number.to_string();
        let tool_call = json!({"tool_call_id": id, "function_name": "shell", "arguments": {"command": call.command}});
        let results = json!([{"source_call_id": id, "content": call.output}]);
        steps.push(
            json!({"step_id": number, "source": "agent", "message": "", "reasoning_content": unsent,
                "tool_calls": [tool_call], "observation": {"results": results}}),
        );
    }
    if matches!(ending, Ending::Answer | Ending::Compaction) {
        steps.push(json!({"step_id": steps.len() + 1, "source": "agent", "message": "Done."}));
    }
    json!({"schema_version": "ATIF-v1.6", "session_id": "s", "agent": {"name": "a"}, "steps": steps})
}
