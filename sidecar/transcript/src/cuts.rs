//! The marks that hosts leave where they cut a result short. Source code often has such words, so each is held to its exact form.

/// What a mark tells.
#[derive(Debug, Clone, PartialEq)]
pub struct Cut {
    /// How much is missing, and in what unit, if it says so.
    pub amount: Option<(u64, &'static str)>,
    /// The file in which the host saved all of the result.
    pub saved_copy: Option<String>,
    /// Whether it stands at the place of what is missing. If not, it is a notice before or after the result.
    pub is_in_place: bool,
}

/// Whole lines: the text before a number, the text after it, and its unit.
const COUNTING_LINES: [(&str, &str, &str); 8] = [
    ("...[truncated ", " chars]...", "character"),
    ("... [", " lines truncated] ...", "line"),
    ("... [", " characters truncated] ...", "character"),
    ("... [", " characters omitted] ...", "character"),
    ("[... omitted ", " lines ...]", "line"),
    ("...", " lines truncated...", "line"),
    ("...", " bytes truncated...", "byte"),
    ("... ", " bytes omitted ...", "byte"),
];
/// Codex cuts within a line, and puts a number and one of these there, after an ellipsis.
const COUNTING_ENDS: [(&str, &str); 2] = [
    (" tokens truncated…", "token"),
    (" chars truncated…", "character"),
];
/// How a notice starts, and what stands before the path of the saved copy if it has one.
const NOTICES: [(&str, &str); 9] = [
    ("Output too large to read at once (", "Saved to: "),
    ("The full output has been saved to: ", "saved to: "),
    ("Output too large (", "Full output saved to: "),
    ("Output too large. Showing first ", "For full output see: "),
    (
        "The tool call succeeded but the output was truncated. ",
        "Full output saved to: ",
    ),
    ("Full output saved to: ", "Full output saved to: "),
    ("IMPORTANT: The file content has been truncated.", "\n"),
    ("Output capped at ", "\n"),
    ("[Truncated: PARTIAL view", "\n"),
];

impl Cut {
    pub fn marked_by(line: &str) -> Option<Self> {
        let in_place = |amount| Self {
            amount,
            saved_copy: None,
            is_in_place: true,
        };
        if line.starts_with(['.', '[']) {
            for (before, after, unit) in COUNTING_LINES {
                let inside = line
                    .strip_prefix(before)
                    .and_then(|rest| rest.strip_suffix(after));
                if let Some(count) = inside
                    .and_then(|inside| inside.split(' ').next()?.replace(',', "").parse().ok())
                {
                    return Some(in_place(Some((count, unit))));
                }
            }
        }
        if let Some((_, before_path)) = NOTICES.iter().find(|(start, _)| line.starts_with(start)) {
            let saved_copy = line
                .split_once(before_path)
                .map(|(_, path)| path.to_owned());
            return Some(Self {
                amount: None,
                saved_copy,
                is_in_place: false,
            });
        }
        if line.is_ascii() {
            return None;
        }
        for (end, unit) in COUNTING_ENDS {
            let count = line
                .split_once(end)
                .and_then(|(start, _)| start.rsplit_once('…')?.1.parse().ok());
            if let Some(count) = count {
                return Some(in_place(Some((count, unit))));
            }
        }
        line.contains("…truncated…").then(|| in_place(None))
    }
}

#[cfg(test)]
mod tests {
    use super::Cut;

    #[test]
    fn only_a_hosts_exact_mark_is_a_cut() {
        let amount = |line| Cut::marked_by(line).map(|cut| cut.amount);
        assert_eq!(
            amount("+let a…3065 tokens truncated…b;"),
            Some(Some((3065, "token")))
        );
        assert_eq!(
            amount("... [1,200 characters omitted] ..."),
            Some(Some((1200, "character")))
        );
        assert_eq!(
            amount("[... omitted 40 of 296 lines ...]"),
            Some(Some((40, "line")))
        );
        let spilled =
            Cut::marked_by("Output too large (48.1KB). Full output saved to: /t/a b.txt").unwrap();
        assert_eq!(spilled.saved_copy.as_deref(), Some("/t/a b.txt"));
        for line in [
            "12\t... [5 lines truncated] ...",
            "format!(\"…{n} tokens truncated…\")",
            "// truncated",
            "... [some lines truncated] ...",
        ] {
            assert_eq!(amount(line), None, "{line}");
        }
    }
}
