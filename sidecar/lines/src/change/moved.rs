//! Lines that moved have the same text at both places. They count as removed where they are shown at the new one, and
//! nowhere by their text alone.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use sidelight_profile::LineSet;

use super::{ByText, Changed, Part, Showing, wanted_lines};
use crate::letters;

/// A shorter block has moved only if the change removes its line once, and adds it once.
const SURE_LINES: u64 = 3;
const MAX_TRIED_PLACES: usize = 8;

/// A file's place in the change, and a line's number.
type Line = (usize, u64);

pub fn add(files: &mut [Changed]) {
    let blocks = blocks(files);
    doubt_unplaced(files, &blocks);
    let old_places = BTreeMap::from_iter(blocks.iter().flat_map(|block| {
        (0..block.length).map(|step| {
            (
                (block.new.0, block.new.1 + step),
                (block.old.0, block.old.1 + step),
            )
        })
    }));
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

/// Lines that moved together.
struct Block {
    old: Line,
    new: Line,
    length: u64,
}

/// A listing of the base, or the diff of the opposite move, has a block's text too. Only its neighbours tell the place.
fn doubt_unplaced(files: &mut [Changed], blocks: &[Block]) {
    for part in [Part::Added, Part::Removed] {
        let first_of = |block: &Block| {
            if part == Part::Added {
                block.new
            } else {
                block.old
            }
        };
        let by_start = BTreeMap::from_iter(blocks.iter().map(|block| (first_of(block), block)));
        for (place, file) in files.iter_mut().enumerate() {
            let mut showings = std::mem::take(&mut file.showings);
            for showing in showings.iter_mut().filter(|showing| showing.part == part) {
                let Some(ByText {
                    span: [first, last],
                    is_named,
                }) = showing.by_text
                else {
                    continue;
                };
                let touched = by_start
                    .range((place, 0)..=(place, last))
                    .rev()
                    .take_while(|((_, start), block)| start + block.length > first);
                for ((_, start), block) in touched {
                    let own = LineSet::from_ranges([[*start, start + block.length - 1]]);
                    let around = LineSet::from_ranges([[first, last]]).without(&own);
                    let has_neighbour = wanted_lines(&around, file.text(part))
                        .any(|(_, line)| letters::is_telling(line));
                    let is_in_other_file = is_named && block.old.0 != block.new.0;
                    if !has_neighbour && !is_in_other_file {
                        file.add(showing.piece, part, showing.lines.intersection(&own), true);
                        showing.lines = showing.lines.without(&own);
                    }
                }
            }
            file.showings.append(&mut showings);
        }
    }
}

fn blocks(files: &[Changed]) -> Vec<Block> {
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
    let mut blocks = Vec::new();
    let mut filled = HashSet::default();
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
                    && !filled.contains(&new)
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
        let candidates = places
            .iter()
            .take(MAX_TRIED_PLACES)
            .filter_map(|new| block_at(*new));
        let Some((new, steps)) = candidates.max_by_key(|(_, steps)| steps.end - steps.start) else {
            continue;
        };
        let is_only = places.len() == 1 && old_places.get(text).is_some_and(|all| all.len() == 1);
        if is_only || steps.end.abs_diff(steps.start) >= SURE_LINES {
            blocks.push(Block {
                old: step(*old, steps.start),
                new: step(new, steps.start),
                length: steps.end.abs_diff(steps.start),
            });
            for by in steps {
                filled.insert(step(new, by));
                taken.insert(step(*old, by));
            }
        }
    }
    blocks
}
