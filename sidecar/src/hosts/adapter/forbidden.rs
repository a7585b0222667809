//! Finds the words of a message that tell an agent not to look at a file, as in "do not open D.md".

/// What makes the verb after it a ban, in lower case and without apostrophes.
const NEGATIONS: [&str; 9] = [
    "not", "dont", "never", "mustnt", "shouldnt", "cannot", "avoid", "without", "refrain",
];
const VERBS: [&str; 24] = [
    "access",
    "accessing",
    "cat",
    "consult",
    "consulting",
    "examine",
    "examining",
    "grep",
    "inspect",
    "inspecting",
    "load",
    "look",
    "looking",
    "open",
    "opening",
    "peek",
    "peeking",
    "read",
    "reading",
    "search",
    "see",
    "use",
    "view",
    "viewing",
];
/// These may stand between a negation and its verb, as in "do not try to edit or read".
const BETWEEN: [&str; 19] = [
    "allowed",
    "attempt",
    "change",
    "edit",
    "even",
    "ever",
    "from",
    "have",
    "a",
    "modify",
    "nor",
    "or",
    "permitted",
    "supposed",
    "take",
    "to",
    "touch",
    "try",
    "write",
];
/// What is named after one of these is not forbidden.
const ENDS: [&str; 18] = [
    "as", "because", "besides", "beyond", "but", "except", "if", "instead", "other", "outside",
    "since", "so", "then", "when", "which", "while", "-", "—",
];
/// With one of these the ban is only on a time or a way of reading.
const LIMITS: [&str; 13] = [
    "after", "again", "all", "before", "entire", "just", "only", "twice", "unless", "until",
    "whole", "without", "yet",
];
/// These forbid the files that stand before them.
const BANS_AFTERWARDS: [&str; 7] = [
    "off limits",
    "off-limits",
    "out of bounds",
    "not be read",
    "not be opened",
    "not to be read",
    "not to be opened",
];
const MAX_BETWEEN: usize = 4;
/// More words than any ban has, so that the work does not grow with the square of a line.
const MAX_WORDS: usize = 60;

/// `message` without the names of the files that it forbids. One written `@path` stays, since its host attaches it.
pub fn without_forbidden(message: &str) -> String {
    let mut kept = String::with_capacity(message.len());
    let mut is_in_list = false;
    for line in message.lines() {
        let words = Vec::from_iter(line.split(' '));
        let mut is_forbidden = vec![false; words.len()];
        if is_in_list && is_list_item(line) {
            is_forbidden.fill(true);
        } else if !line.trim().is_empty() {
            let plain = Vec::from_iter(words.iter().map(|word| plain(word)));
            mark_bans(&words, &plain, &mut is_forbidden);
            is_in_list = line.trim_end_matches([' ', '*']).ends_with(':')
                && is_forbidden.last() == Some(&true);
        }
        for (word, is_forbidden) in words.iter().zip(is_forbidden) {
            if !is_forbidden || word.contains('@') {
                kept.push_str(word);
            }
            kept.push(' ');
        }
        kept.push('\n');
    }
    kept
}

fn plain(word: &str) -> String {
    let inner = word.trim_matches(|c: char| !c.is_alphanumeric() && !"-—".contains(c));
    inner.replace(['\'', '’'], "").to_lowercase()
}

fn is_list_item(line: &str) -> bool {
    let line = line
        .trim_start()
        .trim_start_matches(|c: char| c.is_ascii_digit());
    ["- ", "* ", "• ", ". ", ") "]
        .iter()
        .any(|mark| line.starts_with(mark))
}

fn ends_sentence(word: &str) -> bool {
    word.trim_end_matches(['*', ')', '"'])
        .ends_with(['.', '!', '?', ';'])
}

fn looks_like_a_file(word: &str) -> bool {
    word.contains(['/', '`']) || word.trim_end_matches(['.', ',']).contains('.')
}

fn mark_bans(words: &[&str], plain: &[String], is_forbidden: &mut [bool]) {
    let mut is_negated = false;
    for at in 0..words.len() {
        // "Do not answer without reading A.md" asks for the file.
        let is_double = is_negated && plain[at] == "without";
        if NEGATIONS.contains(&plain[at].as_str()) {
            is_negated = true;
            if !is_double && let Some(verb) = verb_after(plain, at) {
                let end = end_of_ban(words, plain, verb);
                is_forbidden[verb..end].fill(true);
            }
        }
        let starts_here = |ban: &&str| {
            let ban = ban.split(' ');
            plain[at..].iter().take(ban.clone().count()).eq(ban)
        };
        if BANS_AFTERWARDS.iter().any(starts_here) {
            is_forbidden[start_of_subject(words, at)..at].fill(true);
        }
        is_negated &= !ends_sentence(words[at]);
    }
}

fn verb_after(plain: &[String], negation: usize) -> Option<usize> {
    for (at, word) in plain
        .iter()
        .enumerate()
        .skip(negation + 1)
        .take(MAX_BETWEEN + 1)
    {
        if VERBS.contains(&word.as_str()) {
            return Some(at);
        }
        if !BETWEEN.contains(&word.as_str()) {
            break;
        }
    }
    None
}

/// Where the words that a ban covers end. That is at `verb` itself if it forbids no file outright.
fn end_of_ban(words: &[&str], plain: &[String], verb: usize) -> usize {
    let last = words.len().min(verb + MAX_WORDS);
    for at in verb..last {
        let goes_on = || {
            words[at + 1..]
                .iter()
                .find(|word| !["and", "or", "nor"].contains(word))
                .is_some_and(|word| looks_like_a_file(word))
        };
        let names_a_file = || words[verb..=at].iter().any(|word| looks_like_a_file(word));
        if LIMITS.contains(&plain[at].as_str()) && !(plain[at] == "all" && plain[at - 1] == "at") {
            return verb;
        }
        if ENDS.contains(&plain[at].as_str())
            || (plain[at] == "and" && names_a_file() && !goes_on())
        {
            return at;
        }
        if ends_sentence(words[at]) || (words[at].ends_with(',') && names_a_file() && !goes_on()) {
            return at + 1;
        }
    }
    last
}

/// Where the list of files starts that a ban such as "are off limits" is about.
fn start_of_subject(words: &[&str], ban: usize) -> usize {
    let earliest = ban.saturating_sub(MAX_WORDS);
    let Some(mut start) = (ban.saturating_sub(3)..ban)
        .rfind(|at| looks_like_a_file(words[*at]) && !ends_sentence(words[*at]))
    else {
        return ban;
    };
    // A comma may as well end another clause, so only "and" and "or" make a list.
    while start >= earliest + 2
        && ["and", "or"].contains(&words[start - 1])
        && looks_like_a_file(words[start - 2])
        && !words[start - 2].ends_with(',')
    {
        start -= 2;
    }
    start
}

#[cfg(test)]
mod tests {
    use super::without_forbidden;

    #[test]
    fn only_the_files_that_a_message_forbids_are_left_out() {
        for message in [
            "Audit A.md. Do not look at D.md, it is another auditor's.",
            "Don’t read `D.md`, docs/D.md or D.md; review A.md",
            "Never open D.md, review A.md",
            "Review A.md without consulting D.md.",
            "You must NOT edit or read D.md but A.md",
            "Do not read, open or grep the file D.md at all. See A.md",
            "Do not read anything except A.md",
            "Do not open these:\n\n- D.md\n2. D.md\n\nReview these:\n- A.md",
            "Review A.md, D.md and x/D.md are off limits.",
            "Review A.md. D.md must not be read.",
            "Do not modify A.md",
            "Do not forget to read A.md",
            "Do not answer without reading A.md",
            "Do not read A.md until you have a plan",
            "Do not just read A.md, and do not read only A.md",
            "Do not read @A.md",
        ] {
            let kept = without_forbidden(message);
            assert!(
                kept.contains("A.md") && !kept.contains("D.md"),
                "{message}: {kept}"
            );
        }
    }
}
