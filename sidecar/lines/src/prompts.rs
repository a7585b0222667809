//! Tells a prompt that asks for a review or an audit from one that only speaks of one.

use std::sync::LazyLock;

use regex_lite::Regex;

/// A request stands near a prompt's start.
const MAX_OPENING_CHARACTERS: usize = 600;

/// Where a request can start, and the words that may lead up to its verb.
const LEAD: &str = r"(?:^|[.!?:;,\n] *|\b(?:please|pls|you|you to|and|then|now|is to|let's|lets|bitte|peux-tu|pouvez-vous|puedes|pode|puoi|favor) )[-*#>\d. ]*(?:(?:please|just|now|also|independently|re-?|\w+ly) ?)*";
const VERBS: &str = r"(?:code[- ]?review|peer[- ]review|review|audit|revisa|revisar|revise|revisiona|rivedi|rivedere|relis|relire|relisez|r(?:é|e)vise[rz]?|audite[rz]?|audita|auditar|überprüfe|prüfe|begutachte|reviewe|beoordeel|przejrzyj|granska)";
/// What follows the word where it is a noun, or where the thing to review is no work of anybody's.
const NOT_WORK: &str = r"^(?:s\b|-|_|/|\.\w|:? (?:(?:the|these|this|those|my|all|any|its|their|our) )?(?:\w+ )?(?:comments?|feedback|findings?|results?|notes|memo|threads?|logs?|trail|plans?|suggestions?|reviews?)\b| (?:is|was|has|found|says|said|from|complete|completed|done|passed|failed)\b)";

static REQUEST: LazyLock<Option<[Regex; 3]>> = LazyLock::new(|| {
    let as_noun = r"\b(?:do|perform|run|conduct|give me|provide|need|want|start|haz|haga|fais|faites|faça|faz|fai|mach|mache|führe) (?:an?|another|one|the|une?|una|uma|eine?n?) (?:[\w-]+,? ){0,4}?(?:code[- ]?review|review|audit|revue|relecture|revisión|revisão|revisione|überprüfung)";
    let as_title = r"^[#*\s]*(?:(?:quick|final|full|fresh|independent|adversarial|thorough|deep|security|code|pr|read-only|second|careful),? )+(?:review|audit)";
    let as_role = r"\b(?:you are|you're|act as|acting as) (?:[\w-]+,? ){0,6}?(?:reviewer|auditor|reviewing|auditing)\b|(?:^|<command-name>)[/$](?:[\w-]+:)?(?:[a-z]+-)?(?:review|audit)(?:-pr|-code)?(?:$|[\s<])|\b(?:kannst du|bitte)\b.*\b(?:reviewen|überprüfen|prüfen)\b";
    let [a, b, c] = [
        format!("{LEAD}{VERBS}|{as_noun}|{as_title}"),
        NOT_WORK.to_owned(),
        as_role.to_owned(),
    ]
    .map(|pattern| Regex::new(&pattern).ok());
    Some([a?, b?, c?])
});

/// In these scripts a word's place tells little. The second list is of the words for acting on a review.
const OTHER_WORDS: [&str; 16] = [
    "レビューして",
    "レビューをお願い",
    "レビューお願い",
    "監査して",
    "审查",
    "審查",
    "评审",
    "审阅",
    "审核",
    "审计",
    "리뷰해",
    "리뷰 해",
    "검토해",
    "ревью",
    "проверь",
    "аудит",
];
const OTHER_REPLIES: [&str; 9] = [
    "意见",
    "意見",
    "反馈",
    "根据",
    "指摘",
    "反映",
    "반영",
    "замечани",
    "исправь",
];
/// With one of these first, a review is only a step of other work.
const OTHER_WORK: [&str; 12] = [
    "address",
    "fix",
    "apply",
    "resolve",
    "implement",
    "add",
    "create",
    "write",
    "build",
    "update",
    "refactor",
    "commit",
];

/// After a review, a prompt with one of these sends the reviewer back.
const MORE_WORDS: [&str; 10] = [
    "missed",
    "skipped",
    "overlooked",
    "the rest",
    "remaining",
    "continue",
    "go on",
    "keep going",
    "also look",
    "look at",
];

pub fn asks_for_more(prompt: &str) -> bool {
    let opening = String::from_iter(prompt.chars().take(MAX_OPENING_CHARACTERS)).to_lowercase();
    let is_other_work = opening
        .split(|c: char| !c.is_alphabetic())
        .any(|word| OTHER_WORK.contains(&word));
    !is_other_work && MORE_WORDS.iter().any(|words| opening.contains(words))
}

pub fn asks_for_review(prompt: &str) -> bool {
    let opening =
        String::from_iter(prompt.trim_start().chars().take(MAX_OPENING_CHARACTERS)).to_lowercase();
    if OTHER_WORDS.iter().any(|word| opening.contains(word)) {
        return !OTHER_REPLIES.iter().any(|word| opening.contains(word));
    }
    // Most prompts end here, and need no pattern.
    if ![
        "rev", "rév", "audit", "rived", "rel", "prüf", "begut", "beoord", "przej", "granska",
    ]
    .iter()
    .any(|stem| opening.contains(stem))
    {
        return false;
    }
    let Some([request, not_work, role]) = &*REQUEST else {
        return false;
    };
    let first_word = opening
        .split(|c: char| !c.is_alphabetic())
        .find(|word| !matches!(*word, "" | "please" | "now" | "can" | "could" | "you"));
    if first_word.is_some_and(|word| OTHER_WORK.contains(&word)) {
        return false;
    }
    let is_request = |found: regex_lite::Match| {
        let rest = &opening[found.end()..];
        !rest.starts_with(char::is_alphanumeric) && !not_work.is_match(rest)
    };
    role.is_match(&opening) || request.find_iter(&opening).any(is_request)
}

#[cfg(test)]
mod tests {
    use super::asks_for_review;

    #[test]
    fn a_request_for_a_review_is_told_from_talk_of_one() {
        for prompt in [
            "review",
            "Review the rest of this change: git diff main...HEAD -- a",
            "Can you review my branch?",
            "Thoroughly audit src/auth",
            "Quick review of the parser",
            "Please do a careful code review.",
            "You are a senior code reviewer.",
            "Look at the diff and review it",
            "<command-message>x</command-message>\n<command-name>/code-review</command-name>",
            "/security-review",
            "Revisa los cambios",
            "Fais une revue de cette branche",
            "Bitte überprüfe den Diff",
            "この変更をレビューしてください",
            "请审查这个改动",
            "코드 리뷰해 주세요",
            "Сделай ревью",
        ] {
            assert!(asks_for_review(prompt), "{prompt}");
        }
        for prompt in [
            "Address the review",
            "Please address the review comments, then review the result",
            "Here's my review of it",
            "How is the review going?",
            "Review the findings below",
            "Review comments are in",
            "Add an audit log",
            "Show a preview",
            "Open review.md",
            "根据审查意见修改",
            "Implement b",
        ] {
            assert!(!asks_for_review(prompt), "{prompt}");
        }
    }
}
