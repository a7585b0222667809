//! Searches: which files their matches come from.

use std::path::{Path, PathBuf};

use super::Found;

/// What a `grep` or `rg` command will print.
pub enum Plan {
    /// Names or counts.
    Silent,
    NoOperand,
    One {
        path: PathBuf,
        numbered: bool,
    },
    /// Matches that each start with their path.
    Many,
}

/// Flags that leave the form of a match as it is, and those of them that take a value.
const PLAIN: &str = "EFGHIPRSUainorsuvwx";
const VALUED: &str = "ABCTegmt";
const PLAIN_LONG: [&str; 14] = [
    "color",
    "exclude",
    "exclude-dir",
    "extended-regexp",
    "fixed-strings",
    "hidden",
    "ignore-case",
    "include",
    "line-number",
    "no-heading",
    "no-ignore",
    "recursive",
    "smart-case",
    "with-filename",
];
const VALUED_LONG: [&str; 7] = ["after-context", "before-context", "context", "glob", "max-count", "regexp", "type"];
const SILENT_LONG: [&str; 6] =
    ["count", "count-matches", "files", "files-with-matches", "files-without-match", "quiet"];

pub fn plan(program: &str, arguments: &[&str], place: &dyn Fn(&str) -> PathBuf) -> Option<Plan> {
    let (mut words, mut operands) = (arguments.iter().copied().skip(usize::from(program == "git")), Vec::new());
    let (mut letters, mut silent, mut has_pattern) = (String::new(), false, false);
    while let Some(word) = words.next() {
        match (word.strip_prefix("--"), word.strip_prefix('-').filter(|flags| !flags.is_empty())) {
            (Some(""), _) => operands.extend(words.by_ref()),
            (Some(long), _) => {
                let (name, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
                silent |= SILENT_LONG.contains(&name);
                has_pattern |= name == "regexp";
                letters.extend(
                    [("line-number", 'n'), ("with-filename", 'H')]
                        .iter()
                        .find(|known| known.0 == name)
                        .map(|known| known.1),
                );
                if VALUED_LONG.contains(&name) {
                    value.or_else(|| words.next())?;
                } else if value == Some("always") || !(PLAIN_LONG.contains(&name) || SILENT_LONG.contains(&name)) {
                    return None;
                }
            }
            (_, Some(flags)) => {
                let (switches, valued) = flags.split_at(flags.find(|c| VALUED.contains(c)).unwrap_or(flags.len()));
                if valued.len() == 1 {
                    words.next()?;
                }
                has_pattern |= valued.starts_with('e');
                letters += switches;
            }
            _ => operands.push(word),
        }
    }
    // To rg, -I hides paths, -L follows links and -r rewrites matches.
    let unknown = |c: char| !PLAIN.contains(c) || (program == "rg" && "Ir".contains(c));
    if silent || letters.contains(['c', 'l', 'q']) || (program != "rg" && letters.contains('L')) {
        return Some(Plan::Silent);
    } else if letters.contains(unknown) {
        return None;
    }
    Some(match operands.get(usize::from(!has_pattern)..)? {
        // Git may be asked for another revision, whose matches start with its name.
        paths if program == "git" => {
            paths.iter().all(|path| path.contains('*') || place(path).exists()).then_some(Plan::Many)?
        }
        [] => Plan::NoOperand,
        [one] if !place(one).is_dir() && !letters.contains('H') => {
            Plan::One { path: Some(place(one)).filter(|path| path.is_file())?, numbered: letters.contains('n') }
        }
        _ => Plan::Many,
    })
}

/// The number that starts `7:text`, or `7-text` around a match.
fn number(text: &str) -> Option<u64> {
    text.split_once([':', '-'])?.0.parse().ok()
}

/// Finds the lines in a search's output. `only` is the file, when one was searched and matches carry no path.
pub fn read(output: &str, base: &Path, only: Option<&Path>, found: &mut Found) {
    let mut last = "";
    for line in output.lines().filter(|line| !line.is_empty() && *line != "--") {
        let ends = line.match_indices([':', '-']).map(|(at, _)| at).chain([line.len()]).take_while(|at| *at < 1024);
        // The file `a` must not claim the matches of `a-1-b`, so every start that is a file counts.
        let names: Vec<&str> = ends
            .map(|at| &line[..at])
            .filter(|name| (*name == last && !last.is_empty()) || base.join(name).is_file())
            .collect();
        for name in &names {
            match line.get(name.len() + 1..).and_then(number) {
                Some(number) => found.add(&base.join(name), [number; 2], None),
                None if *name == last && found.unnumbered.last() == Some(&base.join(name)) => {}
                None => found.unnumbered.push(base.join(name)),
            }
            last = name;
        }
        match (only, number(line)) {
            (Some(only), Some(number)) => found.add(only, [number; 2], None),
            (Some(only), None)
                if names.is_empty()
                    && !line.starts_with("No matches")
                    && found.unnumbered.last().is_none_or(|path| path != only) =>
            {
                found.unnumbered.push(only.to_owned());
            }
            _ => {}
        }
    }
}
