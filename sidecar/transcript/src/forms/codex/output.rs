//! A tool's output as Codex sent it.
//!
//! A rollout has the output as the tool gave it. Past a limit, Codex cuts it once more before the model gets it.

use serde_json::Value;

use crate::{content, item::Part};

/// Codex counts a token for each four bytes.
const TOKEN_BYTES: usize = 4;
/// The limit of the versions that write it down. Older ones do not, and a setting can change it.
const USUAL_TOKEN_LIMIT: usize = 12_000;

/// `token_limit` is the one in the item's metadata.
pub fn as_sent(output: &Value, token_limit: Option<usize>) -> Vec<Part<'_>> {
    let mut tokens_left = token_limit.unwrap_or(USUAL_TOKEN_LIMIT);
    let mut parts = Vec::new();
    for block in content::blocks(output.get("content").unwrap_or(output)) {
        let Some(text) = content::text_of(block) else {
            parts.extend(content::parts(block));
            continue;
        };
        let tokens = text.len().div_ceil(TOKEN_BYTES);
        if tokens <= tokens_left {
            parts.push(Part::Text(without_header(text).into()));
        } else {
            let half = tokens_left * TOKEN_BYTES / 2;
            let head_end = (0..=half)
                .rfind(|at| text.is_char_boundary(*at))
                .unwrap_or(0);
            let tail_start = (text.len() - half..=text.len())
                .find(|at| text.is_char_boundary(*at))
                .unwrap_or(text.len());
            let sent = format!(
                "{}…truncated…{}",
                without_header(&text[..head_end]),
                &text[tail_start..]
            );
            parts.push(Part::Text(sent.into()));
            if token_limit.is_none() {
                parts.push(Part::Uncertain(text.into()));
            }
        }
        tokens_left = tokens_left.saturating_sub(tokens);
    }
    parts
}

/// The lines before a command's own. They can repeat the command, and with it all that the agent wrote to a file.
fn header(output: &str) -> &str {
    let starts = [
        "Command: ",
        "Chunk ID: ",
        "Exit code: ",
        "Script ",
        "Wall time",
    ];
    if !starts.iter().any(|start| output.starts_with(start)) {
        return "";
    }
    let Some(timing) = output.find("Wall time") else {
        return "";
    };
    let marker = "\nOutput:\n";
    output[timing..]
        .find(marker)
        .map_or("", |at| &output[..timing + at + marker.len()])
}

fn without_header(output: &str) -> &str {
    &output[header(output).len()..]
}

/// Codex's number for the command, if an output says that it is still running.
pub fn running_process(output: &Value) -> Option<String> {
    let (_, rest) = header(output.as_str()?).rsplit_once("Process running with session ID ")?;
    rest.lines().next().map(str::to_owned)
}
