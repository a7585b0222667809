//! Masks each text in a record that a person or a model wrote.

use sidelight_profile::{
    inspect::{FindingKind, Inspection},
    record::{Handoff, Payload},
};

use super::{MASK, command, in_place, is_credential_file, json, text};

/// It must come after the sealing, which looks for files' texts in the message. The digests stay those of the files.
pub fn handoff(handoff: &mut Handoff) {
    if let Some(launch) = &mut handoff.launch {
        let masked = command(&launch.command);
        handoff.masked |= masked != launch.command;
        launch.command = masked;
    }
    handoff.masked |= in_place(&mut handoff.reason);
    handoff.masked |= in_place(&mut handoff.message);
    if handoff.message.is_some()
        && handoff
            .message_file
            .as_deref()
            .is_some_and(is_credential_file)
    {
        handoff.message = Some(MASK.to_owned());
        handoff.masked = true;
    }
    for item in &mut handoff.items {
        if item.text.is_some() && is_credential_file(&item.file.path) {
            item.text = Some(MASK.to_owned());
            item.text_base64 = None;
            handoff.masked = true;
        }
        if in_place(&mut item.text) {
            item.text_base64 = None;
            handoff.masked = true;
        }
    }
    if let Some(payload) = &handoff.payload {
        let masked = json::document(payload.as_str(), true);
        if masked != payload.as_str() {
            // Masking can take it past the limit on a payload's size, and then none is stored.
            handoff.payload = Payload::parse(masked.as_bytes()).ok();
            handoff.masked = true;
        }
    }
}

/// For what is written out. The task may have been stored by another recorder, or before a secret was known as one.
pub fn inspection(task: &mut Inspection) {
    in_place(&mut task.name);
    for handoff in &mut task.handoffs {
        handoff.masked |= in_place(&mut handoff.reason);
    }
    for follow_up in task
        .reports
        .iter_mut()
        .flat_map(|report| &mut report.follow_ups)
    {
        in_place(&mut follow_up.summary);
    }
    for reported in task.files.iter_mut().flat_map(|file| &mut file.reported) {
        in_place(&mut reported.claim.reason);
        in_place(&mut reported.claim.via);
        for section in &mut reported.claim.sections {
            in_place(&mut section.heading);
        }
    }
    let quoting = [
        FindingKind::UNRECORDED_HANDOFF.code,
        FindingKind::INVALID_REPORT.code,
    ];
    for finding in &mut task.findings {
        if quoting.contains(&finding.code) {
            finding.message = text(&finding.message).into_owned();
        }
    }
}
