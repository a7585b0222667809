//! What really reached the scripted model, by the marks that its files' lines carry.

use std::{collections::BTreeSet, fs};

use serde_json::Value;

use super::stage::Stage;

const MARKED_FILES: &str = "../marked";

/// The lines that came whole, and those of which the start or the end came. Each is a file and a number.
#[derive(Default)]
pub struct Came {
    pub whole: BTreeSet<(String, u64)>,
    in_part: BTreeSet<(String, u64)>,
}

fn numbers(ranges: &Value) -> BTreeSet<u64> {
    let range = |range: &Value| range[0].as_u64().unwrap()..=range[1].as_u64().unwrap();
    ranges.as_array().unwrap().iter().flat_map(range).collect()
}

impl Came {
    /// Asserts that no line is `shown` which did not come, and none `not_shown` which did. Gives how many are shown.
    #[track_caller]
    pub fn assert_not_contradicted(&self, name: &str, evidence: &Value) -> usize {
        let came = |number: &u64| self.whole.contains(&(name.to_owned(), *number));
        let shown = numbers(&evidence["shown"]);
        assert!(
            shown.iter().all(came),
            "{name} has a line as shown that never came: {evidence}"
        );
        assert!(
            !numbers(&evidence["not_shown"]).iter().any(came),
            "{name} has a line as not shown that came: {evidence}"
        );
        shown.len()
    }
}

impl Stage {
    /// Makes and commits files of so many lines. Each line starts and ends with its file and number.
    pub fn mark_files(&self, files: &[(&str, u32)]) {
        for (name, count) in files {
            let line = |number| format!("from {name} line {number} up to {name} end {number}.\n");
            self.lab
                .write(name, String::from_iter((1..=*count).map(line)));
        }
        let names = String::from_iter(files.iter().map(|(name, _)| format!("{name}\n")));
        self.lab.write(MARKED_FILES, names);
        self.commit();
    }

    pub fn marked_files(&self) -> Vec<String> {
        let names = fs::read_to_string(self.lab.path(MARKED_FILES)).unwrap();
        names.lines().map(str::to_owned).collect()
    }

    pub fn lines_in_requests(&self, role: &str) -> Came {
        self.lines_in(&self.requests(role).concat())
    }

    /// The lines in the requests that the model answered, whichever agent made them. One for a title is no agent's.
    pub fn lines_in_answered_requests(&self) -> Came {
        let log = fs::read_to_string(self.lab.beside("log")).unwrap();
        self.lines_in(&String::from_iter(log.lines().filter(|line| {
            line.contains(r#""answered": true"#) && !line.contains("You are a title generator")
        })))
    }

    pub fn lines_in(&self, requests: &str) -> Came {
        // The line at the end of a hunk's header comes with no place in its file, so it counts as a part.
        let requests = requests.replace("@@ from", "@@");
        let marks = |before: &str, after: char| {
            let rests = requests.split(before).skip(1);
            BTreeSet::from_iter(
                rests.filter_map(|rest| rest.split_once(after)?.0.parse::<u64>().ok()),
            )
        };
        let mut came = Came::default();
        for name in self.marked_files() {
            let starts = marks(&format!("from {name} line "), ' ');
            let ends = marks(&format!("up to {name} end "), '.');
            let named = |number: &u64| (name.clone(), *number);
            came.whole.extend(starts.intersection(&ends).map(named));
            came.in_part
                .extend(starts.symmetric_difference(&ends).map(named));
        }
        came
    }

    /// Asserts that `shown` has exactly the lines that came whole, and `not_shown` the rest but for the edges of a cut.
    #[track_caller]
    pub fn assert_exact(&self, came: &Came, name: &str, evidence: &Value) {
        let own = |lines: &BTreeSet<(String, u64)>| {
            BTreeSet::from_iter(
                lines
                    .iter()
                    .filter(|line| line.0 == name)
                    .map(|line| line.1),
            )
        };
        let shown = numbers(&evidence["shown"]);
        let not_shown = numbers(&evidence["not_shown"]);
        let wrong = Vec::from_iter(
            shown
                .symmetric_difference(&own(&came.whole))
                .copied()
                .take(9),
        );
        assert!(wrong.is_empty(), "{name} {wrong:?}: {evidence}");
        let total = fs::read_to_string(self.lab.path(name))
            .unwrap()
            .lines()
            .count();
        let undecided = total - shown.len() - not_shown.len();
        assert!(
            undecided <= own(&came.in_part).len() + 2,
            "{name}: {evidence}"
        );
    }
}
