//! A progress log: `TIME KIND key=VALUE… ;` and a newline, where each value is JSON that holds no line break.

use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    event::{Event, Line, Route},
    folder::{Records, Stream},
    inspect::Inspection,
    record::Return,
};

/// What ends each record. A record without it has been cut off.
pub const TERMINATOR: &str = " ;\n";

macro_rules! kinds {
    ($($constant:ident $name:literal [$($key:literal),*];)+) => {
        $(const $constant: Kind<{ [$($key),*].len() }> = Kind($name, [$($key),*]);)+
        /// Each kind of record, and its keys in order. A whole log ends with `end`.
        pub const KINDS: &[(&str, &[&str])] = &[$(($name, &[$($key),*])),+];
    };
}

/// Its type fixes how many values it takes.
struct Kind<const N: usize>(&'static str, [&'static str; N]);

kinds! {
    TASK "task" ["id", "parent", "folder"];
    HANDOFF "handoff" ["number", "kind", "timing", "files"];
    OPEN "open" ["run", "path", "attribution", "program"];
    WRITE "write" ["run", "path", "how"];
    HASH "hash" ["run", "path", "trigger", "result"];
    LINES "lines" ["run", "path", "lines"];
    SHOWN "shown" ["run", "path", "digest", "shown", "not_shown", "undecided"];
    GAP "gap" ["run", "source", "reason", "path"];
    REPORT "report" ["number", "run", "valid"];
    DEMAND "demand" ["run", "path", "shown", "not_shown", "undecided"];
    OUTPUT "output" ["run", "path", "digest", "size"];
    RETURN "return" ["run", "exit_code", "signal"];
    WITHHELD "withheld" ["path", "result", "reason"];
    FINDING "finding" ["level", "code", "path", "message"];
    END "end" ["returned", "findings"];
}

/// One terminated record.
#[non_exhaustive]
pub struct Entry {
    /// What tells it from every other, however the task grows.
    pub identity: (String, usize),
    pub text: String,
    at: Timestamp,
}

impl<const N: usize> Kind<N> {
    fn record(&self, at: Timestamp, values: [Value; N]) -> String {
        let mut text = format!("{} {}", at.strftime("%Y-%m-%dT%H:%M:%S%.3fZ"), self.0);
        for (key, value) in self.1.iter().zip(values) {
            text += &format!(" {key}=");
            // JSON leaves some characters raw that a terminal, a CI system or another reader would act on.
            for c in value.to_string().chars() {
                if (c.is_ascii() && !c.is_ascii_control() && !";#".contains(c))
                    || c.is_alphanumeric()
                {
                    text.push(c);
                } else {
                    for unit in c.encode_utf16(&mut [0; 2]) {
                        text += &format!("\\u{unit:04x}");
                    }
                }
            }
        }
        text + TERMINATOR
    }

    fn entry(&self, number: u32, at: Timestamp, values: [Value; N]) -> Entry {
        Entry {
            identity: (self.0.to_owned(), number as usize),
            text: self.record(at, values),
            at,
        }
    }
}

fn path(path: &Path) -> Value {
    path.to_string_lossy().into()
}

fn event(stream: &Stream, Line { event, at }: &Line) -> Option<String> {
    let run = json!(stream.run);
    let source = json!(stream.source);
    Some(match event {
        Event::FileOpen(open) => OPEN.record(
            *at,
            [
                run,
                path(&open.path),
                json!(stream.attribution),
                json!(open.program),
            ],
        ),
        Event::FileWrite(write) => WRITE.record(*at, [run, path(&write.path), json!(write.how)]),
        Event::HashVerify(hash) => HASH.record(
            *at,
            [
                run,
                path(&hash.path),
                json!(hash.check.trigger),
                json!(hash.check.result),
            ],
        ),
        Event::LinesReturned(returned) => {
            LINES.record(*at, [run, path(&returned.path), json!(returned.lines)])
        }
        // What a subagent was shown is in its own log.
        Event::PathRoute(entry) if entry.route.route != Route::SUBAGENT => {
            let lines = entry.matched.as_ref()?;
            let values = [
                run,
                path(&entry.path),
                json!(lines.digest),
                json!(lines.shown),
                json!(lines.not_shown),
                json!(lines.undecided),
            ];
            SHOWN.record(*at, values)
        }
        Event::Gap(gap) => GAP.record(*at, [run, source, json!(gap.reason), Value::Null]),
        Event::PathGap(gap) => {
            GAP.record(*at, [run, source, json!(gap.gap.reason), path(&gap.path)])
        }
        _ => return None,
    })
}

/// What has happened so far, oldest first.
pub fn entries(records: &Records) -> Vec<Entry> {
    let mut all = Vec::new();
    for h in &records.handoffs {
        let values = [
            json!(h.number),
            json!(h.kind),
            json!(h.timing),
            json!(h.file_count()),
        ];
        all.push(HANDOFF.entry(h.number, h.envelope.recorded_at, values));
    }
    for stream in &records.streams {
        // A stream's first events are older than the handoff that they were stored with.
        let start = records
            .handoffs
            .iter()
            .find(|h| h.run == stream.run)
            .map(|h| h.envelope.recorded_at);
        all.extend(
            stream
                .lines
                .iter()
                .enumerate()
                .filter_map(|(number, line)| {
                    let identity = (format!("{}.{}", stream.run, stream.source), number);
                    Some(Entry {
                        text: event(stream, line)?,
                        identity,
                        at: line.at.max(start?),
                    })
                }),
        );
    }
    for (arrival, valid) in records
        .reports
        .iter()
        .map(|report| (&report.arrival, report.content.is_ok()))
    {
        all.push(REPORT.entry(
            arrival.number,
            arrival.envelope.recorded_at,
            [json!(arrival.number), json!(arrival.run), json!(valid)],
        ));
    }
    for end in &records.returns {
        all.extend(entries_of_return(end));
    }
    all.sort_by_key(|entry| entry.at);
    let task = &records.task;
    all.insert(
        0,
        TASK.entry(
            0,
            task.envelope.recorded_at,
            [
                json!(task.envelope.task),
                json!(task.parent),
                path(&task.working_folder),
            ],
        ),
    );
    all
}

/// How the demands stood, what the run made, and then the return itself.
fn entries_of_return(end: &Return) -> Vec<Entry> {
    let at = end.envelope.recorded_at;
    let run = || json!(end.run);
    let mut texts = Vec::new();
    for demand in &end.must_read {
        let values = [
            run(),
            path(&demand.path),
            json!(demand.shown),
            json!(demand.not_shown),
            json!(demand.undecided),
        ];
        texts.push(DEMAND.record(at, values));
    }
    for file in &end.outputs {
        let values = [
            run(),
            path(&file.path),
            json!(file.digest),
            json!(file.size),
        ];
        texts.push(OUTPUT.record(at, values));
    }
    let mut entries = Vec::from_iter(texts.into_iter().enumerate().map(|(number, text)| Entry {
        identity: (format!("return {}", end.run), number),
        text,
        at,
    }));
    let outcome = &end.outcome;
    let values = [run(), json!(outcome.exit_code), json!(outcome.signal)];
    entries.push(RETURN.entry(end.run, at, values));
    entries
}

/// The records that close a log: what became of each withheld file, each finding, and then `end`.
pub fn closing(inspection: &Inspection) -> Vec<String> {
    let returned = inspection.runs.last().and_then(|run| run.returned_at);
    let at = returned.unwrap_or_else(Timestamp::now);
    let findings = inspection.findings.iter().map(|f| {
        FINDING.record(
            at,
            [
                json!(f.level),
                json!(f.code),
                f.path.as_deref().map_or(Value::Null, path),
                json!(f.message),
            ],
        )
    });
    let withheld = inspection.withheld.iter().map(|file| {
        WITHHELD.record(
            at,
            [path(&file.path), json!(file.result), json!(file.reason)],
        )
    });
    withheld
        .chain(findings)
        .chain([END.record(
            at,
            [json!(returned.is_some()), json!(inspection.findings.len())],
        )])
        .collect()
}
