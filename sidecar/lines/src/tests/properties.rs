//! Random files, printed at random by a real shell. The same pipeline over the lines' numbers says which lines came.

use std::collections::BTreeSet;

use proptest::{prelude::*, test_runner::RngSeed};
use sidelight_profile::LineSet;

use super::*;
use crate::letters;

const FILES: usize = 3;
/// Lines that tell nothing alone, and that all files have.
const SHORT_LINES: [&str; 5] = ["", "}", "    }", "else {", "  return;"];

/// Programs that choose lines by their place. `A` and `B` stand for numbers.
const SELECTORS: [&str; 6] = [
    "cat",
    "head -n B",
    "tail -n +A",
    "sed -n 'A,Bp'",
    "awk 'NR >= A && NR <= B'",
    "sed 'A,Bd'",
];
/// What puts a prefix before each line, ahead of the choice.
const NUMBERERS: [&str; 5] = [
    "cat",
    "cat -n",
    "grep -n ''",
    "grep -Hn ''",
    "sed 's/^/| /'",
];
/// What changes the text and keeps its lines.
const DRESSINGS: [&str; 4] = [
    "cat",
    "sed 's/$/\\r/'",
    "sed 's/^/\\x1b[32m/; s/$/\\x1b[m/'",
    "jq -Rsc '{output: .}'",
];

#[derive(Debug, Clone)]
struct Step {
    file: usize,
    numberer: &'static str,
    selector: String,
    dressing: &'static str,
    is_named: bool,
}

impl Step {
    fn command(&self) -> String {
        let name = if self.is_named {
            format!("f{}.txt", self.file)
        } else {
            format!("f$((0 + {})).txt", self.file)
        };
        format!(
            "{} {name} | {} | {}",
            self.numberer, self.selector, self.dressing
        )
    }
}

fn step() -> impl Strategy<Value = Step> {
    let choices = (
        0..FILES,
        prop::sample::select(&NUMBERERS[..]),
        prop::sample::select(&SELECTORS[..]),
        prop::sample::select(&DRESSINGS[..]),
    );
    (choices, 1..60_u64, 0..30_u64, any::<bool>()).prop_map(
        |((file, numberer, selector, dressing), first, more, is_named)| Step {
            file,
            numberer,
            selector: selector
                .replace('A', &first.to_string())
                .replace('B', &(first + more).to_string()),
            dressing,
            is_named,
        },
    )
}

/// Each line is one of the short ones, or else a sentence of its own.
fn file() -> impl Strategy<Value = Vec<Option<&'static str>>> {
    let line = prop::option::weighted(0.35, prop::sample::select(&SHORT_LINES[..]));
    prop::collection::vec(line, 1..80)
}

fn numbers(lines: &LineSet) -> BTreeSet<u64> {
    let ranges = lines.ranges().iter();
    ranges.flat_map(|[first, last]| *first..=*last).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_state_is_wrong_and_telling_lines_are_decided(
        files in prop::collection::vec(file(), FILES),
        steps in prop::collection::vec(step(), 1..4),
    ) {
        let mut session = Session::new();
        let mut texts = Vec::new();
        for (place, file) in files.iter().enumerate() {
            let name = format!("f{place}.txt");
            let line = |(number, short): (u64, &Option<&str>)| short.map_or(sentence(&name, number), str::to_owned);
            let lines = Vec::from_iter((1..).zip(file).map(line));
            session.write(&name, lines.join("\n") + "\n");
            texts.push(lines);
        }
        let mut came = vec![BTreeSet::new(); FILES];
        let mut came_by_name = came.clone();
        for step in &steps {
            session.run(&step.command());
            let chosen = session.quietly(&format!("seq {} | {}", files[step.file].len(), step.selector));
            let chosen = Vec::from_iter(chosen.lines().map(|number| number.parse::<u64>().unwrap()));
            came[step.file].extend(&chosen);
            if step.is_named && !step.numberer.contains('|') {
                came_by_name[step.file].extend(chosen);
            }
        }
        let all = session.all_lines();
        for (place, lines) in texts.iter().enumerate() {
            let evidence = &all[&format!("f{place}.txt")];
            let [shown, not_shown, undecided] = [&evidence.shown, &evidence.not_shown, &evidence.undecided].map(numbers);
            prop_assert_eq!(shown.len() + not_shown.len() + undecided.len(), lines.len());
            for (number, line) in (1..).zip(lines) {
                let has_come = came[place].contains(&number);
                prop_assert!(has_come || !shown.contains(&number), "f{place}:{number} is wrongly shown");
                if letters::is_telling(line) {
                    prop_assert_eq!(has_come, !not_shown.contains(&number), "f{}:{}", place, number);
                    let must_be_found = came_by_name[place].contains(&number);
                    prop_assert!(!must_be_found || shown.contains(&number), "f{place}:{number} is not found");
                }
            }
        }
    }
}
