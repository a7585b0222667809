//! `check` as workflow commands, of which GitHub Actions makes annotations on a pull request's lines.

use std::{io, io::Write};

use sidelight_profile::vocabulary::Level;

use super::{CheckView, label_of};
use crate::{
    os::message::printable,
    query::check::{Left, Verdict},
};

/// GitHub keeps this many of each level from one step, and drops the rest in silence.
const MAX_OF_A_LEVEL: usize = 10;
const MAX_RANGES_WIDTH: usize = 300;

struct Annotation {
    level: Level,
    place: Option<(String, [u64; 2])>,
    title: String,
    message: String,
}

pub fn write(out: &mut dyn Write, view: &CheckView) -> io::Result<()> {
    let level = if view.check.verdict == Some(Verdict::Fail) {
        Level::Error
    } else {
        Level::Note
    };
    let left = Vec::from_iter(view.check.review.iter().flat_map(|review| &review.left));
    // Each file's first range comes before any file's second, so that as many files as can be are marked.
    let mut ranked = Vec::from_iter(
        left.iter()
            .flat_map(|left| of_left(left, level).into_iter().enumerate()),
    );
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut all = Vec::from_iter(ranked.into_iter().map(|(_, annotation)| annotation));
    for finding in view.findings() {
        let place = finding
            .path
            .clone()
            .filter(|path| !path.starts_with('/') && !path.starts_with("..."));
        let place = place.map(|path| {
            (
                path,
                finding.lines.ranges().first().copied().unwrap_or([1, 1]),
            )
        });
        all.push(Annotation {
            level: finding.level,
            place,
            title: finding.code.to_owned(),
            message: view.words_for(finding),
        });
    }
    for (level, command) in [
        (Level::Error, "error"),
        (Level::Warning, "warning"),
        (Level::Note, "notice"),
    ] {
        let mut own = Vec::from_iter(all.extract_if(.., |annotation| annotation.level == level));
        if own.len() > MAX_OF_A_LEVEL {
            let message = format!(
                "There are {} more like these. The job's summary or `sidelight check` lists all.",
                own.len() - MAX_OF_A_LEVEL + 1
            );
            own.truncate(MAX_OF_A_LEVEL - 1);
            own.push(Annotation {
                level,
                place: None,
                title: "And more".to_owned(),
                message,
            });
        }
        for Annotation {
            place,
            title,
            message,
            ..
        } in own
        {
            let place = place.map_or(String::new(), |(file, [first, last])| {
                format!("file={},line={first},endLine={last},", property(&file))
            });
            writeln!(
                out,
                "::{command} {place}title={}::{}",
                property(&format!("Sidelight: {title}")),
                data(&printable(&message))
            )?;
        }
    }
    writeln!(
        out,
        "{}",
        printable(&format!(
            "Sidelight: {}{}",
            view.verdict()
                .map_or(String::new(), |verdict| format!("{verdict}: ")),
            view.headline()
        ))
    )?;
    for row in view.files(MAX_RANGES_WIDTH) {
        writeln!(
            out,
            "{}",
            printable(&format!(
                "{}: {} {}",
                row.label,
                row.path.unwrap_or_default(),
                row.words
            ))
        )?;
    }
    for name in view.reviewed_files() {
        writeln!(out, "Shown in full: {}", printable(&name))?;
    }
    view.check.message.iter().try_for_each(|message| {
        writeln!(
            out,
            "To have the rest reviewed, send: {}",
            printable(message)
        )
    })
}

/// An annotation can only stand on the new version, so one on removed lines stands where they stood.
fn of_left(left: &Left, level: Level) -> Vec<Annotation> {
    let new = |lines: [u64; 2], what: String| Annotation {
        level,
        place: Some((left.name.clone(), lines)),
        title: label_of(left.kind).to_owned(),
        message: format!("{what}: no review is known to have been shown this."),
    };
    let added = left
        .added
        .ranges()
        .iter()
        .map(|[first, last]| new([*first, *last], format!("Lines {first}-{last}")));
    let removed = left
        .removed
        .ranges()
        .iter()
        .zip(&left.removed_at)
        .map(|([first, last], at)| new([*at; 2], format!("Removed lines {first}-{last}")));
    added
        .chain(removed)
        .chain(
            left.item
                .map(|kind| new([1, 1], format!("A change with no lines ({kind})"))),
        )
        .collect()
}

fn data(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn property(text: &str) -> String {
    crate::os::message::without_ci_commands(data(text).replace(':', "%3A").replace(',', "%2C"))
}
