//! Writes a task in OpenProse's draft provenance format.

use std::path::PathBuf;
use std::{fs, io, path::Path};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use sidelight_profile::{
    event::KERNEL,
    folder::Records,
    inspect::{Inspection, Observed, Reported},
    record::{Handoff, Sealed},
    vocabulary::{Access, Attribution, Coverage, Scope},
};

use crate::{
    os::{output_file, output_file::Readers, paths::relative},
    seal::mask,
};

pub const LOSSES: &str = "the draft format has no contract version, no partial coverage, no retrospective mark, no `via`, \
    no outputs and no withheld files, so this export loses them. Coverage that is not complete, or not the worker's, is written as telemetry_unavailable.";

/// `folder` stands for `workspace/NODE/__delegate/DELEGATE`.
pub fn write(records: &Records, inspection: &Inspection, folder: &Path) -> Result<()> {
    let has_entries = folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some());
    ensure!(!has_entries, "{} is not empty", folder.display());
    write_files(records, inspection, folder)
        .with_context(|| format!("cannot write in {}", folder.display()))
}

fn write_files(records: &Records, inspection: &Inspection, folder: &Path) -> io::Result<()> {
    let write = |path: PathBuf, text: String| {
        output_file::write(&path, Readers::Owner, |out| out.write_all(text.as_bytes()))
    };
    fs::create_dir_all(folder.join("handoffs"))?;
    for stored in &records.handoffs {
        let path = folder.join(format!("handoffs/{:03}.json", stored.number));
        write(
            path,
            format!("{:#}\n", handoff(stored, records, inspection)),
        )?;
    }
    let lines = String::from_iter(observed(inspection).iter().map(|line| format!("{line}\n")));
    write(folder.join("observed_access.jsonl"), lines)?;
    if let Some(scope) = review_scope(inspection) {
        write(
            folder.join(format!("{}-response.md", inspection.task)),
            format!("```json\n{scope:#}\n```\n"),
        )?;
    }
    Ok(())
}

/// The last worker's claims. A worker that was replaced does not speak for the one that took over.
fn review_scope(inspection: &Inspection) -> Option<Value> {
    let worker = inspection.runs.last()?.worker;
    let is_last_workers = |number: u32| {
        inspection
            .runs
            .iter()
            .any(|run| run.number == number && run.worker == worker)
    };
    if !inspection
        .reports
        .iter()
        .any(|report| report.valid && is_last_workers(report.run))
    {
        return None;
    }
    let mut claims = Map::new();
    for file in &inspection.files {
        if let Some(reported) = file
            .reported
            .iter()
            .rfind(|reported| is_last_workers(reported.run))
        {
            claims.insert(
                relative(&file.path, &inspection.working_folder),
                claim(reported),
            );
        }
    }
    Some(json!({"reported_review_scope": claims}))
}

fn handoff(handoff: &Handoff, records: &Records, inspection: &Inspection) -> Value {
    let input = |file: &Sealed| {
        let name = relative(&file.path, &inspection.working_folder);
        json!({"ref": name, "path": file.path.to_string_lossy(), "version": file.digest})
    };
    json!({
        "handoff_id": format!("{}-{}", inspection.task, handoff.number),
        "sequence": handoff.number,
        "parent_node": inspection.parent,
        "target_delegate": handoff.node.as_ref().map_or(inspection.task.as_str(), |node| &node.name),
        "dispatched_at": handoff.envelope.recorded_at,
        "task_identity": inspection.task,
        "instructions": handoff.message.as_deref().map(mask::text),
        "supplied_inputs": handoff.files().map(|file| input(&file)).collect::<Vec<_>>(),
        "permitted_followup": records.task.permits_follow_up,
    })
}

/// In the draft a file with no event was not accessed, so anything short of a whole watch must say that it is not one.
fn observed(inspection: &Inspection) -> Vec<Value> {
    if !was_wholly_watched(inspection) {
        return vec![json!({"status": "telemetry_unavailable"})];
    }
    let mut events = Vec::new();
    for file in &inspection.files {
        for seen in &file.observed {
            add_events(&mut events, &file.path.to_string_lossy(), seen);
        }
    }
    events
}

fn was_wholly_watched(inspection: &Inspection) -> bool {
    let mut kernel = inspection
        .runs
        .iter()
        .filter_map(|run| run.telemetry.first());
    let mut all_seen = inspection.files.iter().flat_map(|file| &file.observed);
    !inspection.runs.is_empty()
        && kernel.all(|watch| {
            watch.coverage == Coverage::Complete && watch.attribution == Some(Attribution::Worker)
        })
        && !all_seen.any(|seen| seen.source == KERNEL && seen.access == Access::Unknown)
}

fn add_events(events: &mut Vec<Value>, path: &str, seen: &Observed) {
    let tool = seen.programs.first().unwrap_or(&seen.source);
    let open =
        json!({"event": "file_open", "timestamp": seen.first_open, "tool": tool, "path": path});
    // `lines` is only an upper bound, so it stands in where the received text was not searched.
    let ranges = seen.shown.as_ref().or(seen.lines.as_ref());
    for [first, last] in ranges.into_iter().flatten() {
        let mut part = open.clone();
        part["start_line"] = json!(first);
        part["end_line"] = json!(last);
        events.push(part);
    }
    if seen.access == Access::Opened && seen.source == KERNEL {
        events.push(open);
    }
    for check in &seen.hash_checks {
        events.push(json!({"event": "hash_verify", "timestamp": null, "tool": "sidelight", "path": path, "result": check.result}));
    }
}

fn claim(reported: &Reported) -> Value {
    let claim = &reported.claim;
    let mode = if claim.scope == Scope::SelectedSections {
        "partial"
    } else {
        claim.scope.as_str()
    };
    let sections = Some(&claim.sections).filter(|sections| !sections.is_empty());
    let mut entry = json!({
        "mode": mode,
        "scope": sections,
        "hash_verified": claim.digest,
        "prior_handoff_id": claim.prior,
        "reason": claim.reason,
    });
    if let Some(entry) = entry.as_object_mut() {
        entry.retain(|_, value| !value.is_null());
    }
    entry
}
