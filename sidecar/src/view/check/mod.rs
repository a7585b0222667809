//! `check` in each of its forms, and the words that they share. They are a newcomer's words, and never say "did not read".

pub mod github;
pub mod markdown;
pub mod page;
pub mod table;

use std::path::Path;

use sidelight_profile::{text::grouped, vocabulary::Level};

use super::{
    coverage::{CoverageView, percent},
    sessions,
};
use crate::{
    os::message::plural,
    query::{
        check::{Authored, Check, Finding, Left, LeftKind, ReviewFacts, Reviewer, Verdict},
        coverage::AgentRow,
        sessions::SessionRow,
    },
};

const MAX_QUOTE_WIDTH: usize = 50;
const MAX_FILES_NAMED: usize = 3;

pub struct CheckView<'a> {
    pub check: &'a Check,
    /// The folder from which paths are given.
    pub root: &'a Path,
}

/// One row under the verdict.
pub struct Row {
    pub label: &'static str,
    pub path: Option<String>,
    pub words: String,
}

fn count_of(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count),
        if count == 1 { "" } else { "s" }
    )
}

impl CheckView<'_> {
    pub fn coverage(&self) -> CoverageView<'_> {
        CoverageView {
            coverage: &self.check.coverage,
            root: self.root,
        }
    }

    /// `PASS` or `FAIL`.
    pub fn verdict(&self) -> Option<&'static str> {
        self.check.verdict.map(|verdict| {
            if verdict == Verdict::Pass {
                "PASS"
            } else {
                "FAIL"
            }
        })
    }

    pub fn headline(&self) -> String {
        let coverage = &self.check.coverage;
        let (Some(diff), Some(review)) = (&coverage.diff, &self.check.review) else {
            return self.headline_of_answers();
        };
        let (name, total) = (&diff.revisions, &coverage.total);
        let share = format!(
            "{} of {} {} shown ({})",
            grouped(total.shown),
            count_of(total.lines, "changed line"),
            if total.lines == 1 { "was" } else { "were" },
            percent(total)
        );
        match (self.check.verdict, review.fail_under) {
            _ if total.lines == 0 => {
                format!("{name} needs no review: none of its changed files is required")
            }
            (Some(Verdict::Fail), Some(least)) if least.is_reached_by(total.shown, total.lines) => {
                format!("{name} has a file of which nothing was shown, though {share}")
            }
            (Some(Verdict::Fail), Some(least)) => {
                format!("{name} is not reviewed enough: {share}, and {least} is required")
            }
            (Some(Verdict::Fail), None) => format!("{name} is not fully reviewed: {share}"),
            (_, Some(least)) if !review.left.is_empty() => {
                format!("{name} is reviewed enough: {share}, and {least} is required")
            }
            _ if total.shown < total.lines => {
                format!("{name} is reviewed: {share}, and the rest are blank")
            }
            _ if total.lines == 1 => format!("{name} is reviewed: its one changed line was shown"),
            _ => format!(
                "{name} is reviewed: all {} were shown",
                count_of(total.lines, "changed line")
            ),
        }
    }

    fn headline_of_answers(&self) -> String {
        let check = self.check;
        let warnings = check.open_warnings().count();
        if warnings > 0 {
            return format!(
                "{}: an answer rests on text that was not shown.",
                plural(warnings, "warning")
            );
        }
        let cited = |state: &str| {
            check
                .citations
                .iter()
                .filter(|citation| citation.state == state)
                .count() as u64
        };
        let all_cited = check.citations.len() as u64;
        let mut all_shown = Vec::from_iter(
            check
                .reviewed
                .filter(|[shown, all]| shown == all)
                .map(|[_, all]| count_of(all, "changed line")),
        );
        all_shown.extend(
            (all_cited > 0 && cited("shown") == all_cited)
                .then(|| count_of(all_cited, "cited line")),
        );
        let mut rest = Vec::from_iter(check.reviewed.filter(|[shown, all]| shown < all).map(
            |[shown, all]| {
                format!(
                    "{} of {} were shown",
                    grouped(shown),
                    count_of(all, "changed line")
                )
            },
        ));
        if cited("shown") < all_cited {
            rest.push(format!(
                "of {}, {} had been shown before the answer",
                count_of(all_cited, "cited place"),
                cited("shown")
            ));
        }
        let unjudged = Vec::from_iter(
            check
                .citations
                .iter()
                .filter(|citation| matches!(citation.state, "unresolved" | "undecided")),
        );
        if let Some(first) = unjudged.first() {
            let more = if unjudged.len() > 1 { ", …" } else { "" };
            rest.push(format!(
                "{} cannot be judged ({}:{}{more})",
                unjudged.len(),
                first.path,
                first.lines.list(MAX_QUOTE_WIDTH)
            ));
        }
        if !all_shown.is_empty() && rest.is_empty() {
            return format!(
                "All {} were shown before the answer.",
                all_shown.join(" and all ")
            )
            .replace("All 1 cited line were", "The one cited line was");
        }
        rest.splice(
            ..0,
            all_shown
                .iter()
                .map(|words| format!("all {words} were shown")),
        );
        if rest.is_empty() {
            let files = plural(check.coverage.files.len(), "file");
            rest.push(format!(
                "{} of {files} were shown, and none is cited",
                count_of(check.coverage.total.shown, "line")
            ));
        }
        format!("No warning: {}.", rest.join(", and "))
    }

    /// Who wrote a change and who reviewed it, or else which session this is about.
    pub fn people(&self) -> Vec<Row> {
        let row = |label, words| Row {
            label,
            path: None,
            words,
        };
        let Some(ReviewFacts {
            authors, reviewers, ..
        }) = &self.check.review
        else {
            return self
                .check
                .coverage
                .sessions
                .iter()
                .map(|session| row("Session", sessions::name(session)))
                .collect();
        };
        let written = authors.iter().map(|author| {
            row(
                "Written by",
                format!(
                    "{}{}",
                    sessions::host_and_time(author),
                    self.place_of(author)
                ),
            )
        });
        let mut rows = Vec::from_iter(
            written.chain(
                reviewers
                    .iter()
                    .map(|reviewer| row("Reviewed by", words_for_reviewer(reviewer))),
            ),
        );
        rows.dedup_by(|a, b| a.words == b.words);
        rows
    }

    fn place_of(&self, session: &SessionRow) -> String {
        let folder = Path::new(&session.folder);
        let is_worktree = folder != self.root
            && (folder.join(".git").is_file() || session.folder.contains("worktrees/"));
        match folder.file_name() {
            Some(name) if is_worktree => format!(", in worktree {}", name.to_string_lossy()),
            _ => String::new(),
        }
    }

    /// What is left of a change, and then what is not required.
    pub fn files(&self, width: usize) -> Vec<Row> {
        let left = self.check.review.iter().flat_map(|review| &review.left);
        let left = left.map(|left| Row {
            label: label_of(left.kind),
            path: Some(left.name.clone()),
            words: words_for_left(left, width),
        });
        let excused = self.check.coverage.not_required.iter();
        left.chain(excused.map(|file| Row {
            label: "Not required",
            path: Some(self.coverage().name(&file.path)),
            words: format!("({})", file.reason),
        }))
        .collect()
    }

    /// The names of the changed files of which nothing is left.
    pub fn reviewed_files(&self) -> Vec<String> {
        let Some(review) = &self.check.review else {
            return Vec::new();
        };
        let left = std::collections::HashSet::<_>::from_iter(
            review.left.iter().map(|left| self.root.join(&left.name)),
        );
        let files = self
            .check
            .coverage
            .files
            .iter()
            .filter(|file| !left.contains(&*file.path));
        files.map(|file| self.coverage().name(&file.path)).collect()
    }

    /// The open ones that the verdict does not tell, with warnings first. A report that a parent passes on is no news unless it is wrong.
    pub fn findings(&self) -> Vec<&Finding> {
        let is_told =
            |finding: &Finding| self.check.verdict.is_some() && finding.code == "review_gap";
        let is_plain_relay = |finding: &Finding| {
            finding.code == "citation_relayed" && !finding.message.contains("was not shown")
        };
        let mut findings = Vec::from_iter(
            self.check
                .findings
                .iter()
                .filter(|finding| finding.open && !is_told(finding) && !is_plain_relay(finding)),
        );
        findings.sort_by_key(|finding| finding.level);
        findings
    }

    /// A finding's words, behind its session if there are several, and behind its subagent if it has one.
    pub fn words_for(&self, finding: &Finding) -> String {
        let coverage = &self.check.coverage;
        let named = |name: &str| coverage.agents.iter().find(|agent| agent.name == name);
        let Some(agent) = named(&finding.agent) else {
            return finding.message.clone();
        };
        let mut whose = Vec::new();
        let has_several = coverage.sessions.len() > 1 && self.check.verdict.is_none();
        let above = std::iter::successors(Some(agent), |agent| named(agent.parent.as_ref()?));
        let main = above.take(coverage.agents.len()).last().unwrap_or(agent);
        let is_its = |session: &&SessionRow| main.source.as_deref() == session.transcript.to_str();
        if has_several && let Some(session) = coverage.sessions.iter().find(is_its) {
            whose.push(format!(
                "{}, session {}",
                sessions::host_and_time(session),
                session.id
            ));
        }
        if agent.parent.is_some() || (has_several && whose.is_empty()) {
            whose.push(coverage.label_of(self.name_in_session(agent)));
        }
        if whose.is_empty() {
            return finding.message.clone();
        }
        format!("{}: {}", whose.join(", "), finding.message)
    }

    /// Among several sessions, an agent's name starts with its session's number, which nothing here shows.
    fn name_in_session<'a>(&self, agent: &'a AgentRow) -> &'a str {
        match agent.name.split_once('/') {
            Some((_, name)) if self.check.coverage.sessions.len() > 1 => name,
            _ => &agent.name,
        }
    }

    /// For each subagent: its name, what it was asked, what it was shown, and its findings. Those with findings come first.
    pub fn subagents(&self) -> Vec<[String; 4]> {
        let coverage = &self.check.coverage;
        let warnings = |agent: &AgentRow| {
            self.check
                .findings
                .iter()
                .filter(|finding| {
                    finding.open && finding.level == Level::Warning && finding.agent == agent.name
                })
                .count()
        };
        let mut agents = Vec::from_iter(
            coverage
                .agents
                .iter()
                .filter(|agent| agent.parent.is_some() && self.check.verdict.is_none()),
        );
        agents.sort_by_key(|agent| warnings(agent) == 0);
        let row = |agent: &AgentRow| {
            let files = coverage
                .files
                .iter()
                .filter(|file| file.shown_to.contains(&agent.name))
                .count();
            let shown = if agent.source.is_none() {
                "no transcript".to_owned()
            } else {
                format!(
                    "{} of {}",
                    count_of(agent.shown, "line"),
                    plural(files, "file")
                )
            };
            let found = if warnings(agent) == 0 {
                "-".to_owned()
            } else {
                plural(warnings(agent), "warning")
            };
            [
                agent
                    .label
                    .as_deref()
                    .unwrap_or(self.name_in_session(agent))
                    .to_owned(),
                agent.prompt.clone(),
                shown,
                found,
            ]
        };
        agents.into_iter().map(row).collect()
    }

    /// Sentences that come last.
    pub fn notes(&self) -> Vec<String> {
        let check = self.check;
        let mut notes = Vec::from_iter(check.authored.as_ref().map(words_for_authored));
        if let Some(review) = &check.review {
            notes.extend(review.cause.clone());
            if review
                .left
                .iter()
                .any(|left| left.kind == LeftKind::OnlyAuthor)
            {
                notes.push("Only the agent that wrote some lines was shown them, so another agent must review them.".to_owned());
            }
            let is_undecided = |name: &str| {
                review
                    .left
                    .iter()
                    .any(|left| left.kind == LeftKind::Undecided && left.name == name)
            };
            let file = check.coverage.files.iter().find(|file| {
                is_undecided(&self.coverage().name(&file.path)) && !file.reasons.is_empty()
            });
            notes.extend(file.and_then(|file| file.reasons.last()).map(|doubt| {
                format!(
                    "Some lines are not known to be shown, because {}.",
                    doubt.code_and_words().1
                )
            }));
        }
        if let Some(first) = check.incomplete.first() {
            let others = if check.incomplete.len() > 1 {
                format!(
                    " and of {}",
                    plural(check.incomplete.len() - 1, "more agent")
                )
            } else {
                String::new()
            };
            notes.push(format!("The record of {first}{others} is missing or not whole, so more may have been shown than is known."));
        }
        notes
    }
}

fn words_for_reviewer(reviewer: &Reviewer) -> String {
    let mut words = Vec::from_iter(reviewer.session.as_ref().map(sessions::host_and_time));
    words.extend(reviewer.name.as_ref().map(|name| {
        format!(
            "{} {name}",
            if reviewer.session.is_some() {
                "subagent"
            } else {
                "task"
            }
        )
    }));
    match &*reviewer.verdict {
        "" => words.join(", "),
        verdict => format!(
            "{}: {}",
            words.join(", "),
            sessions::quoted(verdict, MAX_QUOTE_WIDTH)
        ),
    }
}

fn words_for_authored(
    Authored {
        files,
        lines,
        reviewed,
    }: &Authored,
) -> String {
    let mut named = files
        .iter()
        .take(MAX_FILES_NAMED)
        .cloned()
        .collect::<Vec<_>>()
        .join(", ");
    if files.len() > MAX_FILES_NAMED {
        named += &format!(
            " and {}",
            plural(files.len() - MAX_FILES_NAMED, "more file")
        );
    }
    let review = match *reviewed {
        0 => "No review was shown that".to_owned(),
        all if all == *lines => "A review was shown all of that".to_owned(),
        some => format!(
            "A review was shown {}% of that",
            (some * 100 / lines).max(1)
        ),
    };
    format!(
        "It wrote in {named}. {review}. `sidelight check --diff HEAD` checks what is not committed."
    )
}

pub fn label_of(kind: LeftKind) -> &'static str {
    match kind {
        LeftKind::NeverShown => "Never shown",
        LeftKind::ShownInPart => "Shown in part",
        LeftKind::ChangedSince => "Changed since then",
        LeftKind::OnlyAuthor => "Shown only to its author",
        LeftKind::Undecided => "Not known to be shown",
    }
}

/// Of a file that was never shown it gives the size, and else the lines.
fn words_for_left(left: &Left, width: usize) -> String {
    let sides = [(&left.added, "+", ""), (&left.removed, "-", "removed ")]
        .into_iter()
        .filter(|(lines, ..)| !lines.is_empty());
    let width = width / sides.clone().count().max(1);
    let words = sides.map(|(lines, sign, word)| match left.kind {
        LeftKind::NeverShown => format!("{sign}{}", grouped(lines.count())),
        _ => format!("{word}{}", lines.list(width.saturating_sub(word.len() + 2))),
    });
    let all = Vec::from_iter(words.chain(left.item.map(|kind| format!("({kind})"))));
    all.join(if left.kind == LeftKind::NeverShown {
        " "
    } else {
        "; "
    })
}
