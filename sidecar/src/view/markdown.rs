//! Foreign text in Markdown, for a pull request's comment or a job's summary.

use crate::os::message::printable;

/// GitHub takes 65,536 characters in a comment, and more in a summary. This leaves room for the user's own words.
pub const MAX_BYTES: usize = 56_000;
const MAX_WORDS_CHARS: usize = 400;

/// A paragraph that lists as many `items` as fit in `room` bytes. With none, it is empty.
pub fn names(title: &str, items: impl ExactSizeIterator<Item = String>, room: usize) -> String {
    let count = items.len();
    let mut left = room;
    let mut listed = Vec::from_iter(items.take_while(|item| {
        left = left.saturating_sub(item.len() + 2);
        left > 0
    }));
    listed.extend((listed.len() < count).then(|| format!("{} more", count - listed.len())));
    if count == 0 {
        String::new()
    } else {
        format!("\n{title}: {}.\n", listed.join(", "))
    }
}

/// A name in which nothing is markup, a link or a mention.
pub fn code(name: &str) -> String {
    if name.len() <= MAX_WORDS_CHARS
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "._/- ".contains(c))
    {
        return format!("`{name}`");
    }
    format!("<code>{}</code>", escape(name))
}

pub fn escape(words: &str) -> String {
    let mut escaped = String::new();
    for character in printable(words).chars().take(MAX_WORDS_CHARS) {
        match character {
            // GitHub finds mentions and references after it has read the entities.
            '@' | '#' => escaped += &format!("&#{};&#8203;", u32::from(character)),
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '!' | '$' | '"' => {
                escaped += &format!("&#{};", u32::from(character))
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
