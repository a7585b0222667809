//! A removed line that moved counts wherever it is shown at its new place.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use sidelight_profile::LineSet;

use super::{Changed, Part, Showing};
use crate::letters;

/// A shorter block has moved only if the change removes its line once, and adds it once.
const SURE_LINES: u64 = 3;
const MAX_TRIED_PLACES: usize = 8;

/// A file's place in the change, and a line's number.
type Line = (usize, u64);

pub fn add(files: &mut [Changed]) {
    let old_places = pairs(files);
    let mut more = Vec::new();
    for (place, file) in files.iter().enumerate() {
        for showing in file
            .showings
            .iter()
            .filter(|showing| showing.part == Part::Added)
        {
            let mut by_file: BTreeMap<usize, Vec<[u64; 2]>> = BTreeMap::new();
            for [first, last] in showing.lines.ranges() {
                for (_, (from, number)) in old_places.range((place, *first)..=(place, *last)) {
                    by_file.entry(*from).or_default().push([*number; 2]);
                }
            }
            for (from, lines) in by_file {
                more.push((
                    from,
                    Showing {
                        part: Part::Removed,
                        lines: LineSet::from(lines),
                        ..*showing
                    },
                ));
            }
        }
    }
    for (from, showing) in more {
        files[from].showings.push(showing);
    }
}

/// Each added line that has moved, and the removed line that it was.
fn pairs(files: &[Changed]) -> BTreeMap<Line, Line> {
    let [added, removed] = [Part::Added, Part::Removed].map(|part| {
        let of_file = |(place, file)| {
            Changed::wanted_lines(file, part)
                .map(move |(number, text)| ((place, number), text.trim_start()))
        };
        BTreeMap::<Line, &str>::from_iter(files.iter().enumerate().flat_map(of_file))
    });
    let [new_places, old_places] = [&added, &removed].map(|lines| {
        let mut places: HashMap<&str, Vec<Line>> = HashMap::default();
        for (line, text) in lines.iter().filter(|(_, text)| letters::is_telling(text)) {
            places.entry(*text).or_default().push(*line);
        }
        places
    });
    let mut pairs = BTreeMap::new();
    let mut taken = HashSet::default();
    for (old, text) in &removed {
        let places = match new_places.get(text) {
            Some(places) if !taken.contains(old) => places,
            _ => continue,
        };
        let step = |(file, number): Line, by: i64| (file, number.wrapping_add_signed(by));
        let block_at = |new: Line| {
            let fits = |by: &i64| {
                let (old, new) = (step(*old, *by), step(new, *by));
                !taken.contains(&old)
                    && !pairs.contains_key(&new)
                    && removed
                        .get(&old)
                        .is_some_and(|text| added.get(&new) == Some(text))
            };
            let after = (0..).take_while(fits).last()?;
            Some((
                new,
                (1..).map(|by| -by).take_while(fits).last().unwrap_or(0)..after + 1,
            ))
        };
        let blocks = places
            .iter()
            .take(MAX_TRIED_PLACES)
            .filter_map(|new| block_at(*new));
        let Some((new, steps)) = blocks.max_by_key(|(_, steps)| steps.end - steps.start) else {
            continue;
        };
        let is_only = places.len() == 1 && old_places.get(text).is_some_and(|all| all.len() == 1);
        if is_only || steps.end.abs_diff(steps.start) >= SURE_LINES {
            for by in steps {
                pairs.insert(step(new, by), step(*old, by));
                taken.insert(step(*old, by));
            }
        }
    }
    pairs
}
