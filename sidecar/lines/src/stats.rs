//! The lines in which git names a changed file and gives none of its text: those of `--stat`, `--summary` and `git status`.

use crate::{diffs::unquote, prefix};

const STATUS_WORDS: [&str; 6] = [
    "modified:",
    "new file:",
    "deleted:",
    "renamed:",
    "typechange:",
    "copied:",
];
const SUMMARY_WORDS: [&str; 3] = [" create mode ", " delete mode ", " mode change "];

#[derive(Debug, PartialEq)]
pub struct StatRow {
    /// The file's new name. One that starts with `...` has lost its start.
    pub name: String,
    /// How many of its lines changed, if the row says so.
    pub lines: Option<u64>,
}

impl StatRow {
    pub fn parse(line: &str) -> Option<Self> {
        let line = prefix::split_listing_number(line).1;
        Self::of_stat(line).or_else(|| Self::of_status(line).map(|name| Self::new(name, None)))
    }

    /// The same for a line that is known to have no listing's number, which a row of `--numstat` would seem to have.
    pub fn parse_numstat(line: &str) -> Option<Self> {
        let (added, rest) = line.split_once('\t')?;
        let (removed, name) = rest.split_once('\t')?;
        if (added, removed) == ("-", "-") {
            return Some(Self::new(name, None));
        }
        Some(Self::new(
            name,
            Some(u64::from(added.parse::<u32>().ok()?) + u64::from(removed.parse::<u32>().ok()?)),
        ))
    }

    fn new(name: &str, lines: Option<u64>) -> Self {
        let name = name.trim();
        let name = match name.split_once(" => ").or(name.split_once(" -> ")) {
            // A rename is written `a/{old => new}/b`.
            Some((before, after)) if after.contains('}') => {
                let start = before.rsplit_once('{').map_or("...", |(start, _)| start);
                format!("{start}{}", after.replacen('}', "", 1))
                    .replace("//", "/")
                    .trim_start_matches('/')
                    .to_owned()
            }
            Some((_, after)) => after.to_owned(),
            None => name.to_owned(),
        };
        Self {
            name: String::from_utf8_lossy(&unquote(name.as_bytes())).into_owned(),
            lines,
        }
    }

    fn of_stat(line: &str) -> Option<Self> {
        let (name, size) = line.rsplit_once(" | ")?;
        let (count, bar) = size
            .trim_start()
            .split_once(' ')
            .unwrap_or((size.trim_start(), ""));
        if count == "Bin" {
            return Some(Self::new(name, None));
        }
        let count: u32 = count.parse().ok()?;
        let is_bar =
            bar.bytes().all(|byte| matches!(byte, b'+' | b'-')) && bar.is_empty() == (count == 0);
        is_bar.then(|| Self::new(name, Some(count.into())))
    }

    fn of_status(line: &str) -> Option<&str> {
        if let Some(rest) = SUMMARY_WORDS
            .iter()
            .find_map(|start| line.strip_prefix(start))
        {
            return Some(rest.rsplit(" => ").next()?.split_once(' ')?.1);
        }
        if let Some(rest) = line.strip_prefix(" rename ") {
            return Some(rest.rsplit_once(" (")?.0);
        }
        if let Some(rest) = line.strip_prefix("Submodule ") {
            return rest.split(' ').next();
        }
        if let Some(rest) = line.strip_prefix('\t') {
            let named = STATUS_WORDS.iter().find_map(|word| rest.strip_prefix(word));
            return Some(named.map_or(rest, |name| name.split(" (").next().unwrap_or(name)));
        }
        // `git status --short` and `--name-status`. A host may have trimmed the first line's space.
        let (code, rest) = line.trim_start().split_once([' ', '\t'])?;
        let letters = code.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_code = (1..=2).contains(&letters.len())
            && letters.chars().all(|letter| "MADRCT?m".contains(letter));
        if is_code {
            rest.rsplit('\t').next()
        } else {
            None
        }
    }

    /// Whether it can be the row of the file with this name.
    pub fn may_name(&self, name: &str) -> bool {
        match self.name.strip_prefix("...") {
            Some(end) => name.ends_with(end),
            None => self.name == name,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::StatRow;

    #[test]
    fn each_way_in_which_git_names_a_change_is_read() {
        for (line, name, lines) in [
            (" src/a b.rs |  12 +++---", "src/a b.rs", Some(12)),
            (" x/{old => new}/f | 0", "x/new/f", Some(0)),
            (" {old => }/f | 0", "f", Some(0)),
            (" logo.png | Bin 0 -> 9 bytes", "logo.png", None),
            (" mode change 100644 => 100755 run me.sh", "run me.sh", None),
            (" rename a => b (100%)", "b", None),
            ("\trenamed:    a -> b", "b", None),
            ("R100\ta\tb", "b", None),
            (" M \"\\303\\274\"", "ü", None),
        ] {
            assert_eq!(
                StatRow::parse(line),
                Some(StatRow {
                    name: name.to_owned(),
                    lines
                }),
                "{line}"
            );
        }
        for line in ["| a | 12 |", "a | 12", "let a = b;"] {
            assert_eq!(StatRow::parse(line), None, "{line}");
        }
    }
}
