//! Finds the files that a message tells an agent not to look at, as in "do not open D.md".

use std::sync::LazyLock;

use regex_lite::Regex;

const VERB: &str = r"(?:access|cat|consult|examin|grep|inspect|load|look|open|peek|read|search|see|us|view)(?:e|ing)?";
/// These may stand between a negation and its verb, as in "do not try to edit or read".
const BEFORE_VERB: &str = r"(?:allowed|attempt|change|edit|even|ever|from|have|a|modify|nor|or|permitted|supposed|take|to|touch|try|write|under|any|circumstances)";
/// These may stand between a verb and the file that is its object.
const BEFORE_FILE: &str = r"(?:at|in|into|inside|through|under|the|these|those|this|following|any|anything|of|files?|folders?|directory|contents?|or|nor)";
const FILE: &str = r#"[`"'*(]*[^\s,;:`"'*]*(?:\w\.\w|/|\.[a-z])[^\s,;`"'*]*[`"'*)]*"#;
/// With one of these after it, a ban is only on a time or a way of reading.
const LIMITS: [&str; 11] = [
    "after", "again", "before", "entire", "full", "twice", "unless", "until", "whole", "without",
    "yet",
];

/// In each form the first group that takes part holds the forbidden files.
static BANS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let files = format!(r"{FILE}(?:(?:\s*,\s*|,?\s+(?:and|or|nor)\s+){FILE})*");
    let list = r"(?:\s*\n\s*(?:[-*•]|\d+[.)]) [^\n]*)+";
    let object = format!(r"(?:[\s,*]+(?:{BEFORE_FILE}|{VERB}))*[:*]*({list}|\s+{files})");
    let order = r"(?:\b(?:do\s+not|don['’]?t|never|refrain|avoid|without)|\byou(?:['’]re|\s+(?:must|should|may|can|are|shall))\s*(?:not|n['’]?t|['’]t))";
    let start = r"(?:^|[.;:!,\n(]|\b(?:and|but|please)\b)[\s*#-]*";
    let forms = [
        format!(r"{order}(?:[\s,*]+{BEFORE_VERB})*[\s,*]+{VERB}{object}"),
        format!(
            r"{start}(?:ignore|avoid|stay\s+(?:away\s+from|out\s+of)|forbidden|off[ -]limits|never|not){object}"
        ),
        format!(
            r"({FILE}(?:\s+(?:and|or)\s+{FILE})*)\s+(?:is|are|must|should|may)\s+(?:off[ -]limits|out of bounds|forbidden|not (?:to )?be (?:read|opened))"
        ),
        format!(r"({FILE})[\s,;—-]+(?:but\s+)?{order}\s+{VERB}\s+(?:at\s+)?it\b"),
    ];
    Regex::new(&format!("(?i){}", forms.join("|"))).ok()
});

/// `message` without the names of the files that it forbids. One written `@path` stays, since its host attaches it.
pub fn without_forbidden(message: &str) -> String {
    let mut kept = String::with_capacity(message.len());
    let mut copied = 0;
    let mut from = 0;
    while let Some(ban) = BANS
        .as_ref()
        .and_then(|bans| bans.captures_at(message, from))
        && let (Some(whole), Some(files)) = (ban.get(0), ban.iter().skip(1).flatten().next())
    {
        // The stop after a file's name may start the next ban.
        from = whole.start() + whole.as_str().trim_end_matches(['.', '!']).len();
        if is_limited(
            &message[..whole.start()],
            whole.as_str(),
            &message[whole.end()..],
        ) {
            continue;
        }
        kept.push_str(&message[copied..files.start()]);
        for word in files
            .as_str()
            .split_whitespace()
            .filter(|word| word.contains('@'))
        {
            kept.extend([" ", word]);
        }
        kept.push(' ');
        copied = files.end();
    }
    kept + &message[copied..]
}

/// Whether the words around a ban turn it into something less, as in "not until" or "do not answer without".
fn is_limited(before: &str, ban: &str, after: &str) -> bool {
    let ends_clause = |c: char| ".;!?,\n".contains(c);
    let words = |clause: &str| Vec::from_iter(clause.split_whitespace().map(str::to_lowercase));
    if ban.to_lowercase().starts_with("without") {
        let earlier = words(before.rsplit(ends_clause).next().unwrap_or_default());
        let is_negation =
            |word: &String| ["not", "never", "don't", "don’t", "cannot"].contains(&word.as_str());
        if earlier.iter().any(is_negation) {
            return true;
        }
    }
    let later = words(after.split(ends_clause).next().unwrap_or_default());
    !ban.ends_with(ends_clause)
        && later
            .iter()
            .take(3)
            .any(|word| LIMITS.contains(&word.as_str()))
}

#[cfg(test)]
mod tests {
    use super::without_forbidden;

    #[test]
    fn only_the_files_that_a_message_forbids_are_left_out() {
        let messages = [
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
            "Review A.md. Ignore D.md. Avoid D.md, and ignore D.md. Stay away from D.md",
            "Review A.md but not D.md\nForbidden: D.md",
            "Read A.md, never D.md. Do not\nread D.md",
            "Review A.md\n## Do not read\n- D.md",
            "Review A.md. Do not, under any circumstances, read D.md",
            "Review A.md. The answer is in D.md. Do not read it.",
            "Do not modify A.md",
            "Do not forget to read A.md",
            "Do not answer without reading A.md",
            "Do not read A.md until you have a plan",
            "Do not just read A.md",
            "Do not read only A.md",
            "Do not read @A.md",
            "Do not look at style issues in A.md",
            "Never use unwrap in A.md",
            "If you have not read A.md, do so",
            "Why can the parser not read A.md?",
            "I cannot see why A.md fails",
            "The tool does not load A.md",
        ];
        let is_wrong = |message: &&str| {
            let kept = without_forbidden(message);
            !kept.contains("A.md") || kept.contains("D.md")
        };
        assert_eq!(
            Vec::from_iter(messages.into_iter().filter(is_wrong)),
            [""; 0]
        );
    }
}
