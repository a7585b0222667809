//! Recognises a line that came with its words in another order, as fields do, or with its bytes escaped.

use foldhash::HashMap;

/// How `cat -v`, `sed -n l` and Python begin a character that is not ASCII.
const ESCAPED_BYTES: [&str; 6] = ["M-", "\\30", "\\32", "\\34", "\\xc", "\\xe"];
/// A line whose rarest word came more often than this is tried in no more places, which keeps the work linear.
const MAX_PLACES: usize = 32;

#[derive(Default)]
pub struct Rearranged<'a> {
    /// For each word, the places of the received lines that have it, in order.
    places: HashMap<&'a str, Vec<usize>>,
    has_escaped_bytes: bool,
}

impl<'a> Rearranged<'a> {
    pub fn new(lines: impl Iterator<Item = &'a str>) -> Self {
        let mut found = Self::default();
        for (place, line) in lines.enumerate() {
            for word in words(line) {
                found.places.entry(word).or_default().push(place);
            }
            found.has_escaped_bytes |= ESCAPED_BYTES.iter().any(|start| line.contains(start));
        }
        found
    }

    /// Whether one received line has all the words of this one.
    pub fn may_hold(&self, line: &str) -> bool {
        if self.has_escaped_bytes && !line.is_ascii() {
            return true;
        }
        if self.places.is_empty() {
            return false;
        }
        let known: Option<Vec<_>> = words(line).map(|word| self.places.get(word)).collect();
        let known = known.unwrap_or_default();
        if known.len() < 2 {
            return false;
        }
        let has_all = |place| known.iter().all(|all| all.binary_search(place).is_ok());
        let rarest = known.iter().min_by_key(|places| places.len());
        rarest.is_some_and(|places| places.iter().take(MAX_PLACES).any(has_all))
    }
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}
