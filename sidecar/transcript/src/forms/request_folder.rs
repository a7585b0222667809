//! A folder of the requests that a host sent, one body to a file. Responses may lie among them.

use std::{collections::HashSet, io::Read, path::Path};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    builder::SessionBuilder,
    content, files,
    item::{Gap, Sink},
    read::Progress,
    records::{self, MAX_RECORD_BYTES, Record},
    requests::{Requests, messages_in},
    roster::{Form, Roster},
};

const FORM: Form = Form {
    code: "requests",
    name: "saved requests",
};
/// Claude Code lists each request here once it has been answered.
const INDEX: &str = "index.jsonl";

pub fn read(
    roster: &mut Roster,
    sink: &mut dyn Sink,
    folder: &Path,
    progress: &dyn Progress,
) -> Result<()> {
    if roster.sources.contains(folder) {
        return Ok(());
    }
    let mut bodies = Vec::new();
    for path in
        files::entries_of(folder).filter(|path| files::unpacked_name(path).ends_with(".json"))
    {
        let metadata = path
            .metadata()
            .with_context(|| format!("cannot read {}", path.display()))?;
        progress.expect(metadata.len());
        bodies.push((metadata.modified()?, path));
    }
    bodies.sort();
    let answered = answered_requests(folder)?;
    let mut builder = SessionBuilder::start(roster, sink, FORM, folder.to_owned());
    let agent = builder.main;
    let mut requests = Requests::new(agent);
    let mut has_request = false;
    // A request that was answered, unless the next file is an error.
    let mut held: Option<Vec<Value>> = None;
    for (time, path) in bodies {
        let name = files::unpacked_name(&path);
        let bytes = read_body(&path).with_context(|| format!("cannot read {name}"))?;
        progress.advance(bytes.len());
        let Ok(saved) = records::parse::<Value>(&bytes) else {
            builder.note_gap(agent, Gap::Damaged);
            continue;
        };
        // Some hosts save a request with its response or its error.
        let response = saved.get("response").unwrap_or(&saved);
        let has_failed =
            response.is_null() || !response["error"].is_null() || !saved["error"].is_null();
        let sent = messages_for_model(saved.get("request").unwrap_or(&saved));
        match held.take() {
            Some(earlier) if has_failed && sent.is_none() => {
                requests.take_unanswered(&mut builder, &earlier)
            }
            Some(earlier) => requests.take_request(&mut builder, &earlier),
            None => {}
        }
        builder.set_time(&jiff::Timestamp::try_from(time)?.as_millisecond().into());
        has_request |= sent.is_some();
        let replies = replies_in(response);
        let is_listed = answered.as_ref().is_none_or(|names| names.contains(name));
        match sent {
            Some(messages) if has_failed || !is_listed => {
                requests.take_unanswered(&mut builder, &messages)
            }
            Some(messages) if replies.is_empty() => held = Some(messages),
            Some(messages) => requests.take_request(&mut builder, &messages),
            None if replies.is_empty() => builder.unknown(agent, &saved),
            None => {}
        }
        requests.take_new(&mut builder, replies);
        builder.check_limits()?;
    }
    if let Some(last) = held {
        requests.take_request(&mut builder, &last);
    }
    builder.note_missing_results(agent);
    ensure!(
        has_request,
        "it is a folder, and none of its .json files is the body of a request to a model. To read a transcript, name its file"
    );
    Ok(())
}

/// A request for embeddings or a moderation has a `model` and an `input` too, and shows its text to no agent.
fn messages_for_model(body: &Value) -> Option<Vec<Value>> {
    let names_model = body["model"].is_string() || body["contents"].is_array();
    let has_rules = body.get("instructions").or(body.get("tools")).is_some();
    if !names_model || (body["input"].is_string() && !has_rules) {
        return None;
    }
    messages_in(body)
}

fn read_body(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    records::decoded(files::open_unpacked(path)?)
        .take(MAX_RECORD_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= MAX_RECORD_BYTES,
        "it is larger than the limit of {} MiB",
        MAX_RECORD_BYTES >> 20
    );
    Ok(bytes)
}

/// The model's messages in a response of Anthropic's or OpenAI's.
fn replies_in(response: &Value) -> &[Value] {
    if response["role"] == "assistant" {
        return std::slice::from_ref(response);
    }
    content::blocks(
        response
            .get("output")
            .unwrap_or(&response["choices"][0]["message"]),
    )
}

/// The names of the files whose requests were answered, if the folder tells.
fn answered_requests(folder: &Path) -> Result<Option<HashSet<String>>> {
    let mut names = HashSet::new();
    let Ok(index) = files::open(&folder.join(INDEX)) else {
        return Ok(None);
    };
    records::split(index, |record| {
        if let Record::Json(bytes) = record
            && let Ok(entry) = records::parse::<Value>(bytes)
        {
            names.extend(entry["request_file"].as_str().map(str::to_owned));
        }
        Ok(())
    })?;
    Ok(Some(names))
}
