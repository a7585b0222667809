//! Sentences in which an agent says that it has read all of a file, or of the diff.

use std::{path::Path, sync::LazyLock};

use regex_lite::Regex;
use sidelight_profile::{LineSet, text::grouped};
use sidelight_transcript::{AgentId, Cut};

use super::{
    Answers, Code, Finding,
    gaps::ReviewedTurn,
    places::{is_file_name, is_in_path},
    whole_words,
};
use crate::{conversations::Moment, files::Files, received::PieceKind, shell::Asked};

const MAX_SENTENCE_CHARACTERS: usize = 300;
/// A hunk may end on so many unchanged lines, which a host may trim if they are blank.
const MAX_TRIMMED_LINES: u64 = 3;

/// A claim, in which FILE stands for a file's name, and the words before one that make it a plan, a condition or a denial.
static PATTERNS: LazyLock<Option<[Regex; 2]>> = LazyLock::new(|| {
    let has_read = r"\bi(?:'ve| have)?(?: (?:now|also|already|just|first|then|\w+ly))* (?:re-?read|read|reviewed|examined|inspected|(?:went|gone) (?:through|over))(?: through)?";
    let one = r"(?:(?:the |this |that )?(?:file |source of |contents? of )?FILE(?: file)?|it|(?:the|this|that) (?:file|diff|patch|changes?|pr))";
    let wholly = r"(?:in full|fully|completely|in its entirety|(?:from )?(?:end[- ]to[- ]end|top to bottom|(?:start|beginning) to (?:finish|end)))";
    let lines = r"(?:all (?:of )?(?:the |its )?(?:[\d,]+ )?(?:changed )?lines|(?:every|each) (?:single |changed )?line)";
    let whole = r"the (?:entire|whole|full|complete) (?:(?:contents? |text |source )?of )?(?:[\d,]+[- ]line )?(?:git |branch |pr )?(?:FILE(?: file)?|file(?: FILE)?|diff|patch|change|pr)";
    let object = format!(
        r"(?:all of {one}|{lines}(?: (?:of|in) {one})?|{whole}|{one}(?: \([^)]*\))?,? (?:{wholly}|{lines}))"
    );
    let end = format!(
        r"(?:,? (?:{wholly}|\w+ly|line by line))*(?:$|[.,;:!)]| \(| [-—–] | and | (?:before|to check|to make|to confirm|for (?:bugs|issues|errors)))"
    );
    let with_adverb =
        format!(r"\bi(?:'ve| have)?(?: now)? (?:fully|completely) (?:read|reviewed) {one}");
    let is_hedged = r"\b(?:if|once|when|until|unless|before|whether|will|would|should|could|let me|not|never|said|says|claim\w*)\b|'ll\b|n't\b";
    let [a, b] = [
        format!("(?:{has_read} {object}|{with_adverb}){end}"),
        is_hedged.to_owned(),
    ]
    .map(|pattern| Regex::new(&pattern).ok());
    Some([a?, b?])
});

/// What a sentence says was read in full.
#[derive(Debug, PartialEq)]
enum Subject {
    File(String),
    /// "It", or "all 200 lines".
    OnlyFile,
    Diff,
}

/// Code, quotations and tables are left out.
fn sentences(answer: &str) -> impl Iterator<Item = &str> {
    let prose = answer
        .split("```")
        .step_by(2)
        .flat_map(str::lines)
        .filter(|line| !line.trim_start().starts_with(['>', '|']) && !line.starts_with("    "));
    prose
        .flat_map(|line| line.split_inclusive(". "))
        .flat_map(|part| part.split_inclusive("; "))
        .map(str::trim)
}

fn files_in(text: &str) -> Vec<&str> {
    let words = text
        .split(|c| !is_in_path(c))
        .map(|word| word.trim_end_matches('.'));
    let mut files =
        Vec::from_iter(words.filter(|word| is_file_name(word) && !matches!(*word, "e.g" | "i.e")));
    files.dedup_by(|later, earlier| {
        Path::new(later).ends_with(&**earlier) || Path::new(earlier).ends_with(&**later)
    });
    files
}

fn subject_of(sentence: &str) -> Option<Subject> {
    if !sentence.contains("I ") && !sentence.contains("I'") && !sentence.contains("I’") {
        return None;
    }
    let [claim, is_hedged] = PATTERNS.as_ref()?;
    let plain = sentence.replace('’', "'").replace(['`', '*'], "");
    let mut files = Vec::new();
    let mut marked = String::new();
    for word in plain.split_inclusive(|c| !is_in_path(c)) {
        let name = word.trim_end_matches(|c| !is_in_path(c) || c == '.');
        if files_in(name).is_empty() {
            marked += &word.to_lowercase();
        } else {
            files.push((marked.len(), name));
            marked.extend(["FILE", &word[name.len()..]]);
        }
    }
    let found = claim.find(&marked)?;
    let (before, after) = (&marked[..found.start()], &marked[found.end()..]);
    let is_quoted = before.matches(['"', '“', '”']).count() % 2 == 1 || sentence.contains("`I ");
    let is_narrowed = ["except", "apart from", "but ", "up to", "only "]
        .iter()
        .any(|words| after.trim_start().starts_with(words));
    if is_quoted || is_narrowed || is_hedged.is_match(before) || marked.ends_with('?') {
        return None;
    }
    let is_of_diff = found
        .as_str()
        .split(|c: char| !c.is_alphanumeric())
        .any(|word| {
            matches!(
                word,
                "diff" | "patch" | "change" | "changes" | "changed" | "pr"
            )
        });
    match files.into_iter().find(|(at, _)| found.range().contains(at)) {
        Some(_) if is_of_diff => None,
        Some((_, name)) => Some(Subject::File(name.to_owned())),
        None if is_of_diff => Some(Subject::Diff),
        None => Some(Subject::OnlyFile),
    }
}

/// Whether an answer may have such a sentence.
pub fn has_claim(answer: &str) -> bool {
    sentences(answer).any(|sentence| subject_of(sentence).is_some())
}

impl<F: Files> Answers<'_, F> {
    pub(super) fn claims(&self, agent: AgentId, reviews: &[ReviewedTurn]) -> Vec<Finding> {
        let mut findings = Vec::new();
        for answer in &self.transcripts.conversation(agent).answers {
            for sentence in sentences(&answer.text) {
                let Some(subject) = subject_of(sentence) else {
                    continue;
                };
                let says = format!(
                    "The answer says \"{}\"",
                    whole_words(sentence, MAX_SENTENCE_CHARACTERS)
                );
                findings.extend(match subject {
                    Subject::Diff => reviews
                        .iter()
                        .find(|review| review.is_led_by(agent, answer.moment))
                        .and_then(|review| of_diff(agent, review, &says))
                        .or_else(|| self.of_only_diff(agent, answer.moment, &says)),
                    Subject::File(path) => self
                        .claimed_file(agent, answer.moment, Some(&path))
                        .and_then(|name| self.of_file(agent, answer.moment, &name, &says)),
                    Subject::OnlyFile => self
                        .claimed_file(agent, answer.moment, None)
                        .and_then(|name| self.of_file(agent, answer.moment, &name, &says)),
                });
            }
        }
        findings
    }

    /// With no summary to go by, the claim is false only if the one diff that came stops short, and nothing else was read.
    fn of_only_diff(&self, agent: AgentId, moment: Moment, says: &str) -> Option<Finding> {
        let mut asked = self
            .calls_in(agent, 0..moment)
            .iter()
            .map(|call| Asked::by(&call.origin));
        let has_other_text =
            asked.any(|asked| !asked.prints.is_empty()) || self.transcripts.family(agent).len() > 1;
        let pieces = self
            .pieces_in(agent, 0..moment)
            .iter()
            .map(|piece| self.sections_of(*piece));
        let diffs = Vec::from_iter(pieces.filter(|sections| {
            sections
                .iter()
                .any(|section| section.hunks.iter().any(|hunk| hunk.starts.is_some()))
        }));
        let [only] = diffs[..] else { return None };
        let short = only.iter().find(|section| {
            section.is_cut
                || section
                    .hunks
                    .iter()
                    .any(|hunk| hunk.missing > MAX_TRIMMED_LINES)
        })?;
        let [_, name] = short.names.as_ref()?;
        let message =
            format!("{says}, and the one diff that had been shown stops short within {name}.");
        (!has_other_text).then(|| {
            Finding::new(
                Code::ClaimExceedsShown,
                (agent, moment),
                Some(name),
                LineSet::default(),
                message,
            )
        })
    }

    /// The one file that a sentence can mean: first among those that the agent printed, and then among those that it was told of.
    fn claimed_file(&self, agent: AgentId, moment: Moment, path: Option<&str>) -> Option<String> {
        let calls = self.calls_in(agent, 0..moment).iter();
        let printed = calls.flat_map(|call| {
            Asked::by(&call.origin)
                .prints
                .into_iter()
                .map(|print| self.name_in_call(agent, &call.origin, &print.path))
        });
        let told = self
            .transcripts
            .conversation(agent)
            .prompts()
            .flat_map(files_in)
            .chain(path)
            .map(|word| self.name_of(agent, "", word));
        let only_one = |names: &mut dyn Iterator<Item = String>| {
            let fits = |name: &String| {
                path.is_none_or(|path| {
                    Path::new(name).ends_with(path) || *name == self.name_of(agent, "", path)
                })
            };
            Vec::from_iter(std::collections::BTreeSet::from_iter(names.filter(fits)))
        };
        let mut names = only_one(&mut printed.into_iter());
        if names.is_empty() {
            names = only_one(&mut told.filter(|name| self.file_of(name).is_some()));
        }
        if names.len() == 1 { names.pop() } else { None }
    }

    /// What its subagents were shown counts too, since a coordinator speaks for them.
    fn of_file(&self, agent: AgentId, moment: Moment, name: &str, says: &str) -> Option<Finding> {
        let family = self.transcripts.family(agent);
        let is_edited = family
            .iter()
            .flat_map(|id| self.transcripts.conversation(*id).edits())
            .any(|edit| edit.path.ends_with(name));
        if is_edited {
            return None;
        }
        let [then, at_end] = self.not_shown(&family, moment, self.file_of(name)?)?;
        let [missing, all] =
            [&then.not_shown, &then.all_lines()].map(|lines| grouped(lines.count()));
        let message = format!(
            "{says}, and {missing} of the {all} lines of {name} had not been shown: {}.",
            then.not_shown.list(60)
        );
        let has_grown = self.may_have_grown(agent, moment, name, &then.telling);
        let finding = Finding::new(
            Code::ClaimExceedsShown,
            (agent, moment),
            Some(name),
            then.not_shown,
            message,
        );
        (!then.telling.is_empty() && !has_grown).then_some(Finding {
            is_open: !at_end.telling.is_empty(),
            ..finding
        })
    }

    /// Whether a listing reached what may then have been the file's end, and none of the `missing` lines is a hole before it.
    fn may_have_grown(
        &self,
        agent: AgentId,
        moment: Moment,
        name: &str,
        missing: &LineSet,
    ) -> bool {
        let received = self.transcripts.received();
        let all = LineSet::from_ranges([[1, u64::MAX]]);
        let mut listed = Vec::new();
        let mut ends = Vec::new();
        for place in self.pieces_in(agent, 0..moment) {
            let piece = &received.pieces()[*place];
            let length = piece.lines.len() as u64;
            // So short a result may be an error.
            if piece.kind != PieceKind::Output || length <= 2 {
                continue;
            }
            for print in Asked::by(&piece.origin).prints {
                let mut lines = piece.lines.clone().map(|id| received.line(id));
                if self.name_in_call(agent, &piece.origin, &print.path) != name
                    || lines.any(|line| Cut::marked_by(line).is_some())
                {
                    continue;
                }
                let asked = print.lines.as_ref().unwrap_or(&all);
                let came = first_lines(asked, length);
                // A read tool may stop where it likes, so there only the file's date tells.
                let is_whole = print.lines.is_none() && piece.origin.read.is_none();
                if is_whole || (asked.count() >= length + 2 && (self.outside.is_newer)(name)) {
                    ends.extend(came.last().map(|[_, last]| *last));
                }
                listed.extend(came);
            }
        }
        let holes = missing.without(&LineSet::from_ranges(listed));
        let first_hole = holes.ranges().first().map_or(u64::MAX, |[first, _]| *first);
        ends.iter().any(|end| *end < first_hole)
    }
}

/// The ranges of the first `count` of `lines`.
fn first_lines(lines: &LineSet, mut count: u64) -> Vec<[u64; 2]> {
    let mut ranges = Vec::new();
    for [first, last] in lines.ranges() {
        if count == 0 {
            break;
        }
        let more = (last - first).min(count - 1);
        ranges.push([*first, first + more]);
        count -= more + 1;
    }
    ranges
}

fn of_diff(agent: AgentId, review: &ReviewedTurn, says: &str) -> Option<Finding> {
    let missing = |gap: &super::Gap| gap.changed - gap.perhaps_shown;
    let largest = review.gaps.iter().max_by_key(|gap| missing(gap))?;
    let count = review.gaps.iter().map(missing).sum::<u64>();
    let message = format!(
        "{says}, and {} changed lines had not been shown, such as those of {}.",
        grouped(count),
        largest.name
    );
    (count > 0).then(|| {
        Finding::new(
            Code::ClaimExceedsShown,
            (agent, review.end()),
            Some(&largest.name),
            LineSet::clone(&largest.lines),
            message,
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subjects(answer: &str) -> Vec<Subject> {
        sentences(answer).filter_map(subject_of).collect()
    }

    #[test]
    fn only_a_plain_claim_of_all_is_one() {
        let file = || Subject::File("src/a.py".to_owned());
        for (answer, subject) in [
            ("Done. I read all 200 lines in full.", Subject::OnlyFile),
            (
                "I’ve read `src/a.py` in its entirety, and it is not wrong.",
                file(),
            ),
            (
                "I carefully reviewed the entire src/a.py file: nothing in b.py matters",
                file(),
            ),
            ("I have read every line of src/a.py.", file()),
            ("I read the whole of src/a.py.", file()),
            ("I reviewed the full diff.", Subject::Diff),
        ] {
            assert_eq!(subjects(answer), [subject], "{answer}");
        }
        for answer in [
            "I will read src/a.py in full.",
            "Once I have read the whole file, I can say.",
            "I read src/a.py.",
            "I have not read all of a.py.",
            "I read a.py and b.py in full.",
            "I read lines 1-20 of a.py in full.",
            "I read the `login` function in a.py in full.",
            "I reviewed the end-to-end test in a.py.",
            "I read almost all of a.py.",
            "I read all of a.py up to line 5.",
            "I read all of a.py's header.",
            "I read all 5 lines of a.py that you asked about.",
            "I read all of a.py, except the tests.",
            "> I read a.py in full",
            "It said \"I read a.py in full\".",
            "```\nI read a.py in full\n```",
            "The subagent read a.py in full.",
            "I read the relevant parts of a.py fully.",
            "I read the full log output.",
        ] {
            assert_eq!(subjects(answer), [], "{answer}");
        }
    }
}
