//! A set of line numbers.

use serde::{Deserialize, Serialize};

/// Line numbers from 1. In JSON it is a list of inclusive ranges, which are sorted and do not touch.
///
/// ```
/// use sidelight_profile::LineSet;
///
/// let file = LineSet::from_ranges([[1, 60]]);
/// let shown = LineSet::from_ranges([[21, 40], [1, 20]]);
/// assert_eq!(shown.ranges(), [[1, 40]]);
/// assert_eq!(file.without(&shown).count(), 20);
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<[u64; 2]>")]
pub struct LineSet(Vec<[u64; 2]>);

impl From<Vec<[u64; 2]>> for LineSet {
    fn from(ranges: Vec<[u64; 2]>) -> Self {
        Self::from_ranges(ranges)
    }
}

impl From<&Vec<[u64; 2]>> for LineSet {
    fn from(ranges: &Vec<[u64; 2]>) -> Self {
        Self::from_ranges(ranges.iter().copied())
    }
}

impl LineSet {
    /// The lines from the first to the last of each range. They may come in any order, and may overlap.
    pub fn from_ranges(ranges: impl IntoIterator<Item = [u64; 2]>) -> Self {
        let mut sorted = Vec::from_iter(ranges);
        sorted.sort_unstable();
        let mut set = Self::default();
        for [first, last] in sorted {
            if first <= last {
                set.append(first, last);
            }
        }
        set
    }

    /// Adds a line. That is quickest if it comes after all the others.
    pub fn push(&mut self, line: u64) {
        if self.0.last().is_some_and(|[first, _]| line < *first) {
            *self = self.union(&Self(vec![[line, line]]));
        } else {
            self.append(line, line);
        }
    }

    fn append(&mut self, first: u64, last: u64) {
        match self.0.last_mut() {
            Some([_, end]) if first <= end.saturating_add(1) => *end = last.max(*end),
            _ => self.0.push([first, last]),
        }
    }

    /// The first and the last line of each range, in order.
    pub fn ranges(&self) -> &[[u64; 2]] {
        &self.0
    }

    /// Whether it has no line.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The lines that are in either set.
    pub fn union(&self, other: &Self) -> Self {
        Self::from_ranges(self.0.iter().chain(&other.0).copied())
    }

    /// Its lines that are not in `other`.
    pub fn without(&self, other: &Self) -> Self {
        let mut rest = Self::default();
        for &[first, last] in &self.0 {
            let mut next = Some(first);
            let later = &other.0[other.0.partition_point(|[_, end]| *end < first)..];
            for &[start, end] in later.iter().take_while(|[start, _]| *start <= last) {
                if let Some(next) = next
                    && start > next
                {
                    rest.append(next, start - 1);
                }
                next = end.checked_add(1);
            }
            if let Some(next) = next
                && next <= last
            {
                rest.append(next, last);
            }
        }
        rest
    }

    /// The lines that are in both sets.
    pub fn intersection(&self, other: &Self) -> Self {
        self.without(&self.without(other))
    }

    /// As many of its ranges as fit in `width` columns, and how many more there are.
    pub fn list(&self, width: usize) -> String {
        let all = self.ranges();
        let mut listed = String::new();
        for (index, [first, last]) in all.iter().enumerate() {
            let range = if first == last {
                first.to_string()
            } else {
                format!("{first}-{last}")
            };
            let later = all.len() - index - 1;
            let reserved = if later == 0 {
                0
            } else {
                format!(" and {later} more").len()
            };
            if index > 0 && listed.len() + 2 + range.len() + reserved > width {
                return format!("{listed} and {} more", later + 1);
            }
            if index > 0 {
                listed.push_str(", ");
            }
            listed.push_str(&range);
        }
        listed
    }

    /// Whether it has this line.
    pub fn contains(&self, line: u64) -> bool {
        self.0
            .get(self.0.partition_point(|[_, last]| *last < line))
            .is_some_and(|[first, _]| *first <= line)
    }

    /// How many lines it has.
    pub fn count(&self) -> u64 {
        self.0
            .iter()
            .map(|[first, last]| (last - first).saturating_add(1))
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn ranges_that_touch_or_overlap_are_joined() {
        let set = LineSet::from_ranges([[9, 9], [1, 4], [2, 3], [5, 6], [8, 7]]);
        assert_eq!(set.ranges(), [[1, 6], [9, 9]]);
        assert_eq!(set.count(), 7);
    }

    proptest::proptest! {
        #[test]
        fn it_acts_like_a_set_of_numbers(
            a in proptest::collection::vec([0..40_u64, 0..40], 0..6),
            b in proptest::collection::vec(0..40_u64, 0..30),
        ) {
            let numbers = |ranges: &[[u64; 2]]| {
                BTreeSet::from_iter(ranges.iter().flat_map(|[first, last]| *first..=*last))
            };
            let set_a = LineSet::from(&a);
            let mut set_b = LineSet::default();
            for line in &b {
                set_b.push(*line);
            }
            let a = numbers(&a);
            let b = BTreeSet::from_iter(b);
            for (found, expected) in [
                (set_a.union(&set_b), &a | &b),
                (set_a.without(&set_b), &a - &b),
                (set_b.intersection(&set_a), &a & &b),
            ] {
                assert_eq!(numbers(found.ranges()), expected);
                assert_eq!(found.count(), expected.len() as u64);
                assert!(found.ranges().is_sorted_by(|a, b| a[1] + 1 < b[0]));
            }
        }
    }

    #[test]
    fn one_set_can_be_taken_from_another() {
        let all = LineSet::from_ranges([[1, 10], [20, 30]]);
        let some = LineSet::from_ranges([[1, 2], [5, 5], [9, 22], [40, 41]]);
        assert_eq!(
            LineSet::from_ranges([[25, u64::MAX]])
                .intersection(&all)
                .ranges(),
            [[25, 30]]
        );
        assert_eq!(all.without(&some).ranges(), [[3, 4], [6, 8], [23, 30]]);
        assert_eq!(
            all.intersection(&some).ranges(),
            [[1, 2], [5, 5], [9, 10], [20, 22]]
        );
    }
}
