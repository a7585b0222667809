//! A demand that some lines reach a model, and what was left of it at a return.

use crate::Percent;
use derive_new::new;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, LineSet, StoredPath};

/// Lines of one version of a file that some agent of the task must be shown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct Demand {
    #[serde(flatten)]
    pub path: StoredPath,
    /// The version.
    pub digest: Digest,
    /// Inclusive ranges, from 1.
    #[schemars(with = "Vec<[u64; 2]>")]
    pub lines: LineSet,
    /// Present if it is one file of the handoff's `must_read_diff`. Then `lines` are those that the diff adds.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<DemandedChange>,
}

/// What a diff demands of one file, beside its added lines.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct DemandedChange {
    /// The lines that it removes, numbered as its base has them.
    #[schemars(with = "Vec<[u64; 2]>")]
    pub removed: LineSet,
    /// For a change that has no lines, such as a rename, `[[1, 1]]`.
    #[schemars(with = "Vec<[u64; 2]>")]
    pub item: LineSet,
}

/// A git diff that the task's agents must be shown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct DemandedDiff {
    /// The arguments of `git diff` that give it, with commits by their ids.
    pub revisions: String,
    /// By this the recorder knows the same change again.
    pub digest: Digest,
    /// The patterns of files that the dispatcher left out.
    pub exclude: Vec<String>,
    /// The changed files that are not demanded.
    pub not_required: Vec<NotRequired>,
    /// The share, in per cent, that is enough if some of each file was shown. With null, every line is needed.
    #[schemars(with = "Option<f64>")]
    pub fail_under: Option<Percent>,
}

/// A changed file of which nothing need be shown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct NotRequired {
    #[serde(flatten)]
    pub path: StoredPath,
    /// Why, in a few words.
    pub reason: String,
}

/// Some lines, divided exactly by whether they were shown. Inclusive ranges, from 1.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct LineStates {
    /// Those that some agent was shown.
    #[schemars(with = "Vec<[u64; 2]>")]
    pub shown: LineSet,
    /// Those that no agent was shown.
    #[schemars(with = "Vec<[u64; 2]>")]
    pub not_shown: LineSet,
    /// The rest.
    #[schemars(with = "Vec<[u64; 2]>")]
    pub undecided: LineSet,
}

impl LineStates {
    /// All of its lines.
    pub fn all(&self) -> LineSet {
        self.shown.union(&self.not_shown).union(&self.undecided)
    }
}

/// How the demands of a `DemandedChange` stand.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct ChangeResult {
    /// A removed line is shown if it came behind `-` in a diff, or moved and was shown at its new place.
    pub removed: LineStates,
    /// A change with no lines is shown if git's header for it came, or its row in a summary.
    pub item: LineStates,
}

/// Whether a review is enough, given how many changed lines of each file were shown and how many are left.
pub fn is_review_enough(
    files: impl IntoIterator<Item = [u64; 2]>,
    fail_under: Option<Percent>,
) -> bool {
    let (mut all_shown, mut all) = (0_u64, 0_u64);
    for [shown, left] in files {
        if left > 0 && (shown == 0 || fail_under.is_none()) {
            return false;
        }
        all_shown = all_shown.saturating_add(shown);
        all = all.saturating_add(shown).saturating_add(left);
    }
    fail_under.is_none_or(|least| least.is_reached_by(all_shown, all))
}

/// How far the task's agents, taken together, had met one demand. The three lists divide the lines that count.
/// A notebook counts by its source, and `blank` lines that nobody was shown count only beside others that are `not_shown`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct DemandResult {
    #[serde(flatten)]
    pub path: StoredPath,
    /// The lines that some agent was shown. Inclusive ranges, from 1.
    #[schemars(with = "Vec<[u64; 2]>")]
    pub shown: LineSet,
    /// The lines that no agent was shown.
    #[schemars(with = "Vec<[u64; 2]>")]
    pub not_shown: LineSet,
    /// The rest.
    #[schemars(with = "Vec<[u64; 2]>")]
    pub undecided: LineSet,
    /// Present for a file of a demanded diff. No line of it counts for the agent that wrote it, or after the last answer.
    #[new(default)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<ChangeResult>,
}

impl DemandResult {
    /// One of which nothing is known.
    pub fn unchecked(demand: &Demand) -> Self {
        let undecided = |lines: &LineSet| LineStates {
            undecided: lines.clone(),
            ..LineStates::default()
        };
        Self {
            change: demand.change.as_ref().map(|change| {
                ChangeResult::new(undecided(&change.removed), undecided(&change.item))
            }),
            ..Self::new(
                demand.path.clone(),
                LineSet::default(),
                LineSet::default(),
                demand.lines.clone(),
            )
        }
    }

    /// How many lines are shown, not shown and undecided, with those that a diff removes.
    pub fn counts(&self) -> [u64; 3] {
        let mut counts = [&self.shown, &self.not_shown, &self.undecided].map(LineSet::count);
        for lines in self
            .change
            .iter()
            .flat_map(|change| [&change.removed, &change.item])
        {
            for (count, more) in
                counts
                    .iter_mut()
                    .zip([&lines.shown, &lines.not_shown, &lines.undecided])
            {
                *count = count.saturating_add(more.count());
            }
        }
        counts
    }

    /// Those of `results` that keep a task from meeting its demands.
    pub fn unmet<'a>(results: &'a [Self], diff: Option<&DemandedDiff>) -> Vec<&'a Self> {
        let shown_and_left = |result: &Self| {
            let [shown, not_shown, undecided] = result.counts();
            [shown, not_shown.saturating_add(undecided)]
        };
        let of_diff = results
            .iter()
            .filter(|result| result.change.is_some())
            .map(shown_and_left);
        let is_reviewed = is_review_enough(of_diff, diff.and_then(|diff| diff.fail_under));
        results
            .iter()
            .filter(|result| {
                shown_and_left(result)[1] > 0 && !(is_reviewed && result.change.is_some())
            })
            .collect()
    }
}
