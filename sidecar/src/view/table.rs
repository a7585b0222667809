//! An inspection as a table of at most 100 columns: the findings first, then the three records side by side.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    io::Write,
    path::Path,
};

use sidelight_profile::{
    event::KERNEL,
    inspect::{FileRow, Finding, Inspection},
    vocabulary::{Access, Level, Verdict},
};

use super::{
    cells,
    cells::short,
    lead, terminal,
    terminal::{Palette, hanging},
};
use crate::{
    os::{message, message::plural},
    query::{
        check,
        family::{Descendant, Family},
    },
};

/// Without `--all`, more than this many are summed up.
const MAX_OF_A_CODE: usize = 3;
const MAX_FILES: usize = 12;
const MAX_NAMED_FILES: usize = 30;

/// Without `--all`, a longer list of handoffs or runs shows only this many at each end.
const ENDS_OF_A_LIST: usize = 2;

const SUPPLIED: usize = 18;
const OBSERVED: usize = 25;
const REPORTED: usize = 30;
const FILE: usize = terminal::WIDTH - SUPPLIED - OBSERVED - REPORTED - 8;

pub struct Table<'a> {
    pub inspection: &'a Inspection,
    pub palette: Palette,
    pub all: bool,
    /// Those of `check`.
    pub warnings: &'a [check::Finding],
    /// Of a past session, whose task is in no store.
    pub transcript: Option<&'a Path>,
}

type Written = io::Result<()>;

impl Table<'_> {
    pub fn write(&self, out: &mut dyn Write, family: &Family) -> Written {
        hanging(
            out,
            &self.palette.heading("Task "),
            &format!(
                "{}: {}.{}",
                lead::name(self.inspection),
                lead::of_family(family),
                lead::of_answers(self.warnings.len())
            ),
        )?;
        self.findings(out, family)?;
        self.answers(out)?;
        self.tree(out, &family.descendants)?;
        self.history(out)?;
        self.files(out)?;
        self.short_list(out, "Withheld", &super::outputs::withheld(self.inspection))?;
        self.short_list(out, "Outputs", &super::outputs::made(self.inspection))?;
        writeln!(
            out,
            "\nThis record is unsigned, and a report is the worker's claim. An open is not reading."
        )
    }

    fn heading(&self, out: &mut dyn Write, title: &str) -> Written {
        writeln!(out, "\n{}", self.palette.heading(title))
    }

    /// A list with no lines gets no heading.
    fn short_list(&self, out: &mut dyn Write, title: &str, lines: &[String]) -> Written {
        if !lines.is_empty() {
            self.heading(out, title)?;
        }
        let shown = if self.all { lines.len() } else { MAX_FILES };
        for line in lines.iter().take(shown) {
            hanging(out, "  ", line)?;
        }
        if lines.len() > shown {
            writeln!(out, "  and {} more; --all lists them", lines.len() - shown)?;
        }
        Ok(())
    }

    fn findings(&self, out: &mut dyn Write, family: &Family) -> Written {
        self.heading(out, "Findings")?;
        let has_inputs = cells::has_inputs(self.inspection);
        let mut findings = Vec::from_iter(&self.inspection.findings);
        findings.retain(|finding| self.all || cells::is_telling(finding, has_inputs));
        if findings.is_empty() {
            let has_others = family.count(Level::Error) + family.count(Level::Warning) > 0;
            writeln!(
                out,
                "  none{}",
                if has_others {
                    " of its own; those of its subagents are below"
                } else {
                    ""
                }
            )?;
        }
        for group in findings.chunk_by(|a, b| (a.level, a.code) == (b.level, b.code)) {
            let shown = if self.all || group.len() <= MAX_OF_A_CODE + 1 {
                group.len()
            } else {
                MAX_OF_A_CODE
            };
            for finding in group.iter().take(shown) {
                self.finding(out, finding)?;
            }
            if let Some(next) = group.get(shown) {
                writeln!(
                    out,
                    "{:11}and {} more {}; --all lists them",
                    "",
                    group.len() - shown,
                    next.code
                )?;
            }
        }
        Ok(())
    }

    fn finding(&self, out: &mut dyn Write, finding: &Finding) -> Written {
        let mut subject = cells::subject(finding, self.inspection);
        if self.inspection.runs.len() > 1
            && let Some(run) = finding.run
        {
            subject += &format!("  (run {run})");
        }
        hanging(
            out,
            &format!(
                "  {}  ",
                self.palette
                    .level(finding.level, &format!("{:7}", finding.level))
            ),
            &subject,
        )?;
        hanging(out, &" ".repeat(11), &finding.message)
    }

    fn history(&self, out: &mut dyn Write) -> Written {
        self.heading(out, "Handoffs")?;
        self.list_ends(out, &self.inspection.handoffs, |out, handoff| {
            // A past session's handoffs are recorded only now.
            let time = match self.transcript {
                Some(_) => String::new(),
                None => format!("{}  ", terminal::time(handoff.recorded_at)),
            };
            let line = format!("{:12}  {time}{}", handoff.kind, cells::handoff(handoff));
            hanging(out, &format!("  {}  ", handoff.number), &line)?;
            for [name, token] in handoff.node.iter().flat_map(|node| &node.opaque_tokens) {
                hanging(out, "     ", &format!("opaque token, {name}: {token}"))?;
            }
            Ok(())
        })?;
        self.heading(out, "Runs")?;
        self.list_ends(out, &self.inspection.runs, |out, run| {
            hanging(out, &format!("  {}  ", run.number), &cells::run(run))
        })
    }

    fn list_ends<T>(
        &self,
        out: &mut dyn Write,
        items: &[T],
        write: impl Fn(&mut dyn Write, &T) -> Written,
    ) -> Written {
        let mut left_out = ENDS_OF_A_LIST..items.len().saturating_sub(ENDS_OF_A_LIST);
        if self.all || left_out.len() < 2 {
            left_out = 0..0;
        }
        for (at, item) in items.iter().enumerate() {
            if !left_out.contains(&at) {
                write(out, item)?;
            } else if at == left_out.start {
                writeln!(out, "     and {} more; --all lists them", left_out.len())?;
            }
        }
        Ok(())
    }

    /// The tasks around this one, with the errors and warnings of those below it.
    fn answers(&self, out: &mut dyn Write) -> Written {
        let warnings = self.warnings;
        if warnings.is_empty() {
            return Ok(());
        }
        let id = &self.inspection.task;
        let source = self
            .transcript
            .map_or(id.as_str().into(), |path| path.to_string_lossy());
        let source = message::printable(&source);
        self.heading(
            out,
            &format!(
                "`sidelight check {source}` has {} on the answers",
                plural(warnings.len(), "warning")
            ),
        )?;
        self.warnings_of(out, id.as_str(), "")
    }

    fn warnings_of(&self, out: &mut dyn Write, task: &str, indent: &str) -> Written {
        let own = self.warnings.iter().filter(|warning| warning.agent == task);
        for warning in own.take(if self.all { usize::MAX } else { MAX_OF_A_CODE }) {
            let lead = format!(
                "{indent}  {} ",
                self.palette.level(Level::Warning, "warning")
            );
            hanging(
                out,
                &lead,
                &format!("{}: {}", warning.code, warning.message),
            )?;
        }
        Ok(())
    }

    fn tree(&self, out: &mut dyn Write, descendants: &[Descendant]) -> Written {
        if let Some(parent) = &self.inspection.parent {
            self.heading(out, "Parent")?;
            writeln!(out, "  {parent}")?;
        }
        if !descendants.is_empty() {
            self.heading(out, "Subagents")?;
        }
        for Descendant {
            id,
            depth,
            inspection,
            ..
        } in descendants
        {
            let indent = "  ".repeat((*depth).min(10));
            let inspection = match inspection {
                Ok(inspection) => inspection,
                Err(cause) => {
                    hanging(out, &indent, &format!("{id}: {cause}"))?;
                    continue;
                }
            };
            hanging(
                out,
                &indent,
                &format!("{}: {}", lead::name(inspection), lead::of_one(inspection)),
            )?;
            let serious = inspection
                .findings
                .iter()
                .filter(|finding| finding.level != Level::Note);
            for finding in serious.take(if self.all { usize::MAX } else { MAX_OF_A_CODE }) {
                let lead = format!(
                    "{indent}  {} ",
                    self.palette.level(finding.level, finding.level.as_str())
                );
                hanging(
                    out,
                    &lead,
                    &format!(
                        "{}: {}",
                        cells::subject(finding, inspection),
                        finding.message
                    ),
                )?;
            }
            self.warnings_of(out, id.as_str(), &indent)?;
        }
        Ok(())
    }

    fn files(&self, out: &mut dyn Write) -> Written {
        let inspection = self.inspection;
        writeln!(out)?;
        hanging(
            out,
            &self.palette.heading("Files "),
            &format!("in {}", inspection.working_folder.display()),
        )?;
        if inspection.files.is_empty() {
            return writeln!(out, "  none");
        }
        let titles = format!(
            "  {:FILE$}  {:SUPPLIED$}  {:OBSERVED$}  REPORTED",
            "FILE", "SUPPLIED", "OBSERVED"
        );
        writeln!(out, "{}", self.palette.heading(&titles))?;
        let (files, dull) = self.files_worth_a_row();
        let is_short = self.all || files.len() <= MAX_FILES;
        let mut rows = 0;
        let mut rest = Vec::new();
        for file in files {
            if is_short
                || ((cells::is_named(file) || has_shown_lines(file)) && rows < MAX_NAMED_FILES)
            {
                rows += 1;
                self.file(out, file)?;
            } else {
                rest.push(file);
            }
        }
        self.sum_up(out, &rest)?;
        if dull > 0 {
            hanging(
                out,
                "  ",
                &format!(
                    "Left out: {} that the worker made, or that only its host or some other process is known to have opened.",
                    plural(dull, "file")
                ),
            )?;
        }
        if dull > 0 || !rest.is_empty() {
            writeln!(out, "  --all gives each file a row.")?;
        }
        Ok(())
    }

    /// Gives the number of the other files too.
    fn files_worth_a_row(&self) -> (Vec<&FileRow>, usize) {
        // An unsupplied file that the worker opened has a note, unless the worker made it.
        let noted = HashSet::<&Path>::from_iter(
            self.inspection
                .findings
                .iter()
                .filter_map(|finding| finding.path.as_deref()),
        );
        let mut files = Vec::from_iter(&self.inspection.files);
        files.retain(|file| {
            self.all
                || !file.supplied.is_empty()
                || !file.reported.is_empty()
                || has_shown_lines(file)
                || noted.contains(&*file.path)
        });
        let dull = self.inspection.files.len() - files.len();
        (files, dull)
    }

    fn file(&self, out: &mut dyn Write, file: &FileRow) -> Written {
        let name = vec![short(&file.path, self.inspection)];
        let has_several_reports = self.inspection.reports.len() > 1;
        if self.all {
            let mut observed = Vec::new();
            for (runs, seen) in
                cells::observed_by_runs(&file.observed, self.inspection.runs.len() > 1)
            {
                let mut lines = cells::observed(seen, cells::all_spans);
                lines[0].insert_str(0, &runs);
                observed.extend(lines);
            }
            let reported = file
                .reported
                .iter()
                .flat_map(|claim| cells::reported(claim, has_several_reports, cells::all_spans));
            return row(
                out,
                [
                    name,
                    file.supplied.iter().flat_map(cells::supplied).collect(),
                    observed,
                    reported.collect(),
                ],
            );
        }

        let mut supplied = file
            .supplied
            .first()
            .map(cells::supplied)
            .unwrap_or_default();
        if file.supplied.len() > 1 {
            supplied.push(format!("and {} more", file.supplied.len() - 1));
        }
        let observed = cells::observed_in_short(file, self.inspection);
        // A false claim is not cleared by a later true one.
        let false_claim = file
            .reported
            .iter()
            .rfind(|claim| claim.verdict == Verdict::Contradicted);
        let mut reported = Vec::new();
        if let Some(claim) = false_claim.or(file.reported.last()) {
            reported = cells::reported(claim, has_several_reports, cells::spans);
        }
        if file.reported.len() > 1 {
            reported.push(format!(
                "and {}",
                plural(file.reported.len() - 1, "other claim")
            ));
        }
        row(out, [name, supplied, observed, reported])
    }

    /// One row for each way in which the three records speak of the files that have no row.
    fn sum_up(&self, out: &mut dyn Write, files: &[&FileRow]) -> Written {
        let mut kinds = BTreeMap::new();
        for file in files {
            let claim = file
                .reported
                .last()
                .map(|last| (last.claim.scope, last.verdict));
            *kinds
                .entry((file.supplied.is_empty(), cells::overall_access(file), claim))
                .or_insert(0) += 1;
        }
        for ((unsupplied, access, claim), count) in kinds {
            row(
                out,
                [
                    vec![plural(count, "other file")],
                    if unsupplied {
                        Vec::new()
                    } else {
                        vec!["supplied".to_owned()]
                    },
                    if cells::is_unwrapped(self.inspection) {
                        Vec::new()
                    } else {
                        access.iter().map(ToString::to_string).collect()
                    },
                    claim
                        .iter()
                        .map(|(scope, verdict)| format!("{scope} -> {verdict}"))
                        .collect(),
                ],
            )?;
        }
        Ok(())
    }
}

fn row(out: &mut dyn Write, mut cells: [Vec<String>; 4]) -> Written {
    let widths = [FILE, SUPPLIED, OBSERVED, REPORTED];
    // A name that is too long for its column gets a line of its own, so that it can still be searched for.
    if let Some(name) = cells[0]
        .first_mut()
        .filter(|name| terminal::width(&message::printable(name)) > FILE)
    {
        hanging(out, "  ", &std::mem::take(name))?;
    }
    let columns = cells
        .iter()
        .zip(widths)
        .map(|(cell, width)| match &cell[..] {
            [] => vec!["-".to_owned()],
            lines => lines
                .iter()
                .flat_map(|line| terminal::wrap(line, width))
                .collect(),
        });
    let columns: Vec<Vec<String>> = columns.collect();
    for number in 0..columns.iter().map(Vec::len).max().unwrap_or(0) {
        let parts = columns.iter().zip(widths).map(|(column, width)| {
            let part = column.get(number).map_or("", String::as_str);
            format!(
                "  {part}{}",
                " ".repeat(width.saturating_sub(terminal::width(part)))
            )
        });
        writeln!(out, "{}", parts.collect::<String>().trim_end())?;
    }
    Ok(())
}

fn has_shown_lines(file: &FileRow) -> bool {
    file.observed
        .iter()
        .any(|seen| seen.source != KERNEL && seen.access == Access::Opened)
}
