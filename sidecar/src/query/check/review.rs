//! The gate: finds a change's reviews, and says whether they were shown all of it.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    time::SystemTime,
};

use anyhow::Result;
use sidelight_lines::{
    ChangeEvidence, ChangeMatches, Doubt, Moment, Part, Review, Transcripts, answers,
};
use sidelight_profile::{LineSet, Percent, record::is_review_enough, vocabulary::Level};
use sidelight_transcript::AgentId;

use super::{
    Check, Finding, Left, LeftKind, ReviewFacts, Reviewer, Verdict,
    answers::{check_of, with_answers},
};
use crate::{
    change::{Change, ChangedFile},
    os::message::plural,
    query::{
        coverage::{Count, CoverageRequest},
        sessions::{self, Role, SessionRow},
        sources::Sources,
    },
    search::demanded_diff,
};

const MAX_SESSIONS_OFFERED: usize = 5;

/// No review of the change was found. These are the repository's latest sessions.
pub struct NoReview(pub Vec<SessionRow>);

/// What a look through the repository's sessions gave.
#[derive(Default)]
struct Found {
    authors: Vec<SessionRow>,
    latest: Vec<SessionRow>,
    /// The transcripts of the tasks of which a diff was demanded.
    of_review_tasks: HashSet<PathBuf>,
    asking: Option<PathBuf>,
}

/// With no source named, it takes the repository's reviews since `since`. Gives its latest sessions if there is none.
pub fn check_review(
    mut sources: Sources,
    request: &CoverageRequest,
    change: &Change,
    since: SystemTime,
    fail_under: Option<Percent>,
) -> Result<Result<Check, NoReview>> {
    let are_named =
        !sources.transcripts.roster.sessions.is_empty() || !sources.tasks.agents.is_empty();
    let mut found = look_through(&mut sources, change, since, !are_named)?;
    let (mut transcripts, tasks, _) = sources.into_parts();
    let given = transcripts.roster.sessions.len();
    let mut count = Count::new(&mut transcripts, &tasks, request, true)?;
    let transcripts = count.matched.transcripts;
    let mut reviews = Vec::new();
    for session in &transcripts.roster.sessions[..given] {
        let whole = Review {
            agent: session.main,
            end: transcripts.end_of_review(session.main),
        };
        found.authors.extend(
            has_written(transcripts, session.main, change)
                .then(|| SessionRow::of(transcripts, session.main, None)),
        );
        if are_named {
            reviews.push(whole);
            continue;
        }
        let mut own = if found.of_review_tasks.contains(&session.source) {
            vec![whole]
        } else {
            transcripts.reviews(session.main)
        };
        own.retain(|review| {
            review.agent != session.main || found.asking.as_ref() != Some(&session.source)
        });
        let is_on_branch = change
            .branch
            .as_ref()
            .is_some_and(|branch| session.branches.contains(branch));
        let came_as_diff =
            |review: &Review| {
                count.matched.change.as_ref().is_some_and(|(_, matches)| {
                    matches.came_as_diff(&transcripts.limits_of(*review))
                })
            };
        reviews.extend(
            own.into_iter()
                .filter(|review| is_on_branch || came_as_diff(review)),
        );
    }
    let mut limits = BTreeMap::new();
    let of_tasks = count.chosen.limits[count.chosen.agents.len()..]
        .iter()
        .map(|(agent, limit)| (*agent, transcripts.end_of_review(*agent).min(*limit)));
    let of_tasks = Vec::from_iter(of_tasks);
    for (agent, end) in reviews
        .iter()
        .flat_map(|review| transcripts.limits_of(*review))
        .chain(of_tasks.iter().copied())
    {
        let known: &mut Moment = limits.entry(agent).or_default();
        *known = end.max(*known);
    }
    if limits.is_empty() && tasks.agents.is_empty() && !change.files.is_empty() {
        return Ok(Err(NoReview(found.latest)));
    }
    reviews.extend(
        of_tasks
            .iter()
            .filter(|(agent, _)| transcripts.agent(*agent).parent.is_none())
            .map(|(agent, end)| Review {
                agent: *agent,
                end: *end,
            }),
    );
    count
        .chosen
        .agents
        .retain(|agent| limits.contains_key(agent));
    count.chosen.limits = limits.into_iter().collect();
    let mut told = HashSet::new();
    found
        .authors
        .retain(|author| told.insert(author.transcript.clone()));
    Ok(Ok(conclude(
        &count,
        change,
        &reviews,
        found.authors,
        fail_under,
        request,
    )))
}

fn has_written(transcripts: &Transcripts, main: AgentId, change: &Change) -> bool {
    let written =
        |agent| ChangeMatches::written_by(transcripts, agent, &change.top, &change.file_changes());
    transcripts
        .family(main)
        .into_iter()
        .flat_map(written)
        .any(|lines| lines != Default::default())
}

fn look_through(
    sources: &mut Sources,
    change: &Change,
    since: SystemTime,
    takes_reviews: bool,
) -> Result<Found> {
    let mut found = Found::default();
    let mut recorded = HashSet::new();
    let mut reviews = Vec::new();
    let tasks = if takes_reviews {
        sources.found_tasks(Some(since))
    } else {
        Vec::new()
    };
    for task in tasks {
        match task.demanded_diff() {
            Some(digest) if digest == change.digest() => {
                sources.add_task(&task.folder)?;
                recorded.extend(task.sources());
            }
            Some(_) => found.of_review_tasks.extend(task.sources()),
            None => {}
        }
    }
    // Sessions that ended before the change began cannot have written it.
    let first_written = change
        .first_commit_time
        .and_then(|time| SystemTime::try_from(time - jiff::SignedDuration::from_hours(24)).ok());
    let since = if takes_reviews {
        since
    } else {
        first_written.unwrap_or(since).max(since)
    };
    for session in sources.finder.sessions(Some(since)) {
        if session.row.role != Role::Other
            && has_written(&session.transcripts, session.main(), change)
        {
            found.authors.push(session.row.clone());
        }
        if session.is_asking {
            found.asking = Some(session.row.transcript.clone());
        } else if found.latest.len() < MAX_SESSIONS_OFFERED {
            found.latest.push(session.row.clone());
        }
        // A session may have gone on since its task returned.
        let has_later_review = || {
            session
                .transcripts
                .conversation(session.main())
                .turns()
                .len()
                > 1
        };
        if takes_reviews
            && session.row.role == Role::Reviewer
            && (!recorded.contains(&session.row.transcript) || has_later_review())
        {
            reviews.push(session.row.transcript);
        }
    }
    let mut of_tasks = Vec::from_iter(
        found
            .of_review_tasks
            .iter()
            .filter(|source| sidelight_transcript::split_source(source).0.is_file())
            .cloned(),
    );
    of_tasks.sort();
    for source in reviews.iter().chain(&of_tasks) {
        sources.add_transcript(source)?;
    }
    Ok(found)
}

fn conclude(
    count: &Count,
    change: &Change,
    reviews: &[Review],
    authors: Vec<SessionRow>,
    fail_under: Option<Percent>,
    request: &CoverageRequest,
) -> Check {
    let transcripts = count.matched.transcripts;
    let (coverage, evidence) = count.of_change(change, true);
    let agents = Vec::from_iter(count.chosen.limits.iter().map(|(agent, _)| *agent));
    let (mut checked, cause) = with_answers(&count.matched, &agents, &request.store, |answers| {
        let is_of_review = |cut: &answers::CutShort| {
            count.chosen.limits.iter().any(|(agent, end)| {
                transcripts.received().pieces()[cut.piece].agent == *agent && cut.piece < *end
            })
        };
        let cut = answers.cuts().into_iter().rfind(|cut| {
            is_of_review(cut) && cut.is_diff() && !answers.is_copy_read(cut, Moment::MAX)
        });
        (
            answers.check(&agents),
            cut.map(|cut| format!("{}.", crate::seal::mask::text(&cut.words()))),
        )
    });
    // The verdict takes their place.
    checked.findings.retain(|finding| {
        !matches!(
            finding.code,
            answers::Code::ReviewGap | answers::Code::CutNotFollowed
        )
    });
    let mut check = check_of(count, checked, coverage);
    let last_answer = reviews
        .iter()
        .filter_map(|review| transcripts.conversation(review.agent).last_time)
        .max();
    let results =
        Vec::from_iter(change.files.iter().zip(&evidence).map(|(file, evidence)| {
            demanded_diff::result_of(&file.path, &evidence.parts).counts()
        }));
    let is_enough = is_review_enough(
        results
            .iter()
            .map(|[shown, not_shown, undecided]| [*shown, not_shown + undecided]),
        fail_under,
    );
    let lead = reviews.first().map_or_else(
        || {
            check
                .coverage
                .agents
                .first()
                .map(|agent| agent.name.clone())
                .unwrap_or_default()
        },
        |review| count.chosen.name_of(review.agent),
    );
    let mut left = Vec::new();
    let mut left_files = Vec::new();
    let mut gaps = Vec::new();
    for (file, evidence) in change.files.iter().zip(&evidence) {
        let is_newer = |time: jiff::Timestamp| {
            file.path
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|modified| SystemTime::try_from(time).is_ok_and(|time| modified > time))
        };
        let own = left_of(file, evidence, last_answer.is_some_and(is_newer));
        if !own.is_empty() {
            gaps.push(gap_of(&own, &lead, is_enough));
            left_files.push(file);
        }
        left.extend(own);
    }
    left.sort_by_key(|left| {
        (
            left.kind,
            std::cmp::Reverse(left.added.count() + left.removed.count()),
        )
    });
    check.findings.splice(..0, gaps);
    check.verdict = Some(if is_enough {
        Verdict::Pass
    } else {
        Verdict::Fail
    });
    check.message = (!left_files.is_empty()).then(|| message_for(change, &left_files));
    let reviewer = |review: &Review| {
        let last = transcripts
            .conversation(review.agent)
            .answers
            .iter()
            .rfind(|answer| answer.moment <= review.end);
        let of_host = transcripts
            .reviews(review.agent)
            .into_iter()
            .find(|inner| transcripts.agent(inner.agent).is_in_review_mode);
        let last = of_host
            .and_then(|inner| transcripts.conversation(inner.agent).answers.last())
            .or(last);
        let agent = transcripts.agent(review.agent);
        let mut session = SessionRow::of(
            transcripts,
            transcripts.roster.session_of(review.agent).main,
            None,
        );
        session.time = last.and_then(|answer| answer.time).or(session.time);
        Reviewer {
            session: Some(session),
            name: match agent.labels.first() {
                Some(label) if agent.parent.is_some() && !agent.is_in_review_mode => {
                    Some(sessions::opening(label))
                }
                _ => None,
            },
            verdict: last
                .map(|answer| sessions::opening(&answers::verdict_of(&answer.text)))
                .unwrap_or_default(),
        }
    };
    let is_part_of_another = |review: &&Review| {
        reviews.iter().any(|other| {
            other.agent != review.agent
                && transcripts
                    .limits_of(*other)
                    .iter()
                    .any(|(agent, _)| *agent == review.agent)
        })
    };
    let has_lines = |review: &&Review| {
        transcripts.family(review.agent).iter().any(|agent| {
            evidence
                .iter()
                .flat_map(|file| &file.parts.0)
                .any(|lines| lines.shown_to.contains_key(agent))
        })
    };
    let mut told = HashSet::new();
    let tops = Vec::from_iter(
        reviews
            .iter()
            .filter(|review| !is_part_of_another(review) && told.insert(review.agent)),
    );
    let mut reviewers = Vec::from_iter(tops.iter().copied().filter(has_lines).map(reviewer));
    if reviewers.is_empty() {
        reviewers.extend(tops.first().copied().map(reviewer));
    }
    let unsearched = count
        .chosen
        .unsearched
        .iter()
        .filter(|agent| agent.parent.is_none());
    reviewers.extend(unsearched.map(|agent| Reviewer {
        session: None,
        name: Some(agent.task.to_string()),
        verdict: String::new(),
    }));
    check
        .coverage
        .sessions
        .iter_mut()
        .filter(|row| row.role == Role::Other)
        .for_each(|row| row.role = Role::Reviewer);
    let others = authors.iter().filter(|author| {
        check
            .coverage
            .sessions
            .iter()
            .all(|row| row.transcript != author.transcript)
    });
    check
        .coverage
        .sessions
        .extend(Vec::from_iter(others.cloned()));
    let has_gap = left.iter().any(|left| left.kind <= LeftKind::ShownInPart);
    check.review = Some(ReviewFacts {
        authors,
        reviewers,
        left,
        fail_under,
        cause: if has_gap {
            cause.or_else(|| late_text(count))
        } else {
            None
        },
    });
    check
}

/// Says so if a reviewer was shown a diff too late, since the lines then count as never shown.
fn late_text(count: &Count) -> Option<String> {
    let pieces = count.matched.transcripts.received().pieces();
    let is_late = |(agent, end): &(AgentId, Moment)| {
        let mut later = pieces.iter().skip(*end);
        later.any(|piece| piece.agent == *agent && piece.has_diff)
    };
    let words = "A diff came with no answer of the review after it, and does not count.";
    count
        .chosen
        .limits
        .iter()
        .any(is_late)
        .then(|| words.to_owned())
}

/// `is_newer` says that the file was written after the last review.
fn left_of(file: &ChangedFile, evidence: &ChangeEvidence, is_newer: bool) -> Vec<Left> {
    let parts = &evidence.parts;
    let has_shown = parts.0.iter().any(|lines| !lines.shown.is_empty());
    let mut rest = Part::ALL.map(|part| {
        file.wanted[part]
            .without(&parts[part].shown)
            .without(&parts[part].blank)
    });
    let all = || LineSet::from_ranges([[1, u64::MAX]]);
    let of_parts = |lines: &dyn Fn(Part) -> LineSet| Part::ALL.map(lines);
    // They had all of the file's diff, and it was another one then.
    let is_rewritten = is_newer && evidence.had_whole_diff;
    let only_author = |part: Part| {
        if parts[part].doubts.contains(&Doubt::OnlyAuthor) {
            parts[part].written.clone()
        } else {
            LineSet::default()
        }
    };
    let changed_since = |part: Part| match part {
        _ if is_rewritten => all(),
        Part::Added => evidence.replaced.clone(),
        _ => LineSet::default(),
    };
    let kinds = [
        (LeftKind::OnlyAuthor, of_parts(&only_author)),
        (LeftKind::ChangedSince, of_parts(&changed_since)),
        (
            if has_shown {
                LeftKind::ShownInPart
            } else {
                LeftKind::NeverShown
            },
            of_parts(&|part| parts[part].not_shown.clone()),
        ),
        (LeftKind::Undecided, of_parts(&|_| all())),
    ];
    let mut left = Vec::new();
    for (kind, lines) in kinds {
        let own = [0, 1, 2].map(|part| rest[part].intersection(&lines[part]));
        rest = [0, 1, 2].map(|part| rest[part].without(&own[part]));
        if own.iter().any(|lines| !lines.is_empty()) {
            let [added, removed, item] = own;
            let removed_at = file.places_of_removed(&removed);
            left.push(Left {
                kind,
                name: file.name.clone(),
                added,
                removed,
                item: if item.is_empty() {
                    None
                } else {
                    file.item.map(Into::into)
                },
                removed_at,
            });
        }
    }
    left
}

/// `left` is all that is left of one file.
fn gap_of(left: &[Left], agent: &str, is_enough: bool) -> Finding {
    let sum = |lines: fn(&Left) -> &LineSet| {
        left.iter()
            .fold(LineSet::default(), |sum, left| sum.union(lines(left)))
    };
    let sentence = |left: &Left| {
        let count = (left.added.count() + left.removed.count()) as usize;
        let what = match left.item {
            Some(kind) if count == 0 => format!("The change to {} ({kind})", left.name),
            _ => format!("{} of {}", plural(count, "changed line"), left.name),
        };
        let [was, has, is] = if count > 1 {
            ["were", "have", "are"]
        } else {
            ["was", "has", "is"]
        };
        match left.kind {
            LeftKind::NeverShown | LeftKind::ShownInPart => {
                format!("{what} {was} not shown to any reviewer.")
            }
            LeftKind::ChangedSince => format!("{what} {has} changed since the review."),
            LeftKind::OnlyAuthor => {
                format!("{what} {was} shown only to the author, so another agent must review that.")
            }
            LeftKind::Undecided => format!("{what} {is} not known to be shown."),
        }
    };
    Finding {
        code: answers::Code::ReviewGap.name(),
        level: if is_enough { Level::Note } else { Level::Error },
        agent: agent.to_owned(),
        path: left.first().map(|left| left.name.clone()),
        lines: sum(|left| &left.added),
        removed: sum(|left| &left.removed),
        message: Vec::from_iter(left.iter().map(sentence)).join(" "),
        open: true,
    }
}

fn message_for(change: &Change, files: &[&ChangedFile]) -> String {
    let (command, apart) = change.how_to_show(&change.revisions, files, &change.top);
    let names = Vec::from_iter(apart.iter().map(|file| file.name.as_str())).join(", ");
    match command {
        Some(command) if apart.is_empty() => format!("Review the rest of this change: {command}"),
        Some(command) => {
            format!("Review the rest of this change. Read {names}, and run: {command}")
        }
        None => format!("Review the rest of this change. Read {names}"),
    }
}
