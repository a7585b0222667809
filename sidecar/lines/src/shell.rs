//! What a call's commands print and write, as far as their words tell. It is loose, since a command may stand within a script.

use sidelight_profile::LineSet;
use sidelight_transcript::Origin;

/// One program and its arguments.
pub type Command = Vec<String>;

/// These print a few words of their own, or nothing.
const QUIET_PROGRAMS: [&str; 9] = [
    "cd", "echo", "printf", "pwd", "set", "true", "wc", "text", "const",
];

/// The commands that a text joins with `|`, for each such chain in it.
pub fn pipelines(text: &str) -> Vec<Vec<Command>> {
    let mut all = Vec::new();
    let mut here_document: Option<String> = None;
    for line in text.lines() {
        if here_document
            .take_if(|end| line.trim_start().starts_with(&**end))
            .is_some()
            || here_document.is_some()
        {
            continue;
        }
        let mut pipeline = vec![Command::new()];
        for token in tokens(line) {
            match &*token {
                "|" => pipeline.push(Command::new()),
                // A script names each of its tool's arguments, as in `cmd: "ls", workdir: "/a"`.
                _ if token == ";" || (token.ends_with(':') && token.len() > 1) => {
                    all.push(std::mem::replace(&mut pipeline, vec![Command::new()]))
                }
                _ => {
                    let Some(command) = pipeline.last_mut() else {
                        continue;
                    };
                    if command.last().is_some_and(|last| last == "<<") {
                        here_document = Some(token.trim_start_matches('-').to_owned());
                    }
                    if !command.is_empty() || !is_preamble(&token) {
                        command.push(token);
                    }
                }
            }
        }
        all.push(pipeline);
    }
    all.retain(|pipeline| !pipeline[0].is_empty());
    all
}

fn is_preamble(word: &str) -> bool {
    word.contains('=')
        || matches!(
            word,
            "bash" | "sh" | "zsh" | "-c" | "-lc" | "do" | "then" | "env" | "rtk"
        )
}

/// Words and operators. Double quotes only part words, because a script's cannot be told from its command's.
fn tokens(line: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    let mut word = String::new();
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        let operator = match character {
            '\'' => {
                word.extend(characters.by_ref().take_while(|next| *next != '\''));
                continue;
            }
            '"' if characters.peek() == Some(&':') => continue,
            '|' if characters.next_if_eq(&'|').is_some() => ";",
            '|' => "|",
            '>' if characters.next_if_eq(&'&').is_some() || word == "2" => {
                word.clear();
                while characters
                    .next_if(|next| !next.is_whitespace() && !";|\"".contains(*next))
                    .is_some()
                {}
                ""
            }
            '>' if characters.next_if_eq(&'>').is_some() => ">>",
            '>' => ">",
            '<' if characters.next_if_eq(&'<').is_some() => "<<",
            ';' | '&' | '(' | ')' | '{' | '}' | '`' => ";",
            '"' => "",
            _ if character.is_whitespace() => "",
            _ => {
                word.push(character);
                continue;
            }
        };
        tokens.extend([std::mem::take(&mut word), operator.to_owned()]);
    }
    tokens.push(word);
    tokens.retain(|token| !matches!(&**token, "" | ","));
    tokens
}

/// A file that a call prints as it is, or with numbers.
#[derive(Debug, PartialEq)]
pub struct Print {
    pub path: String,
    /// With none, it is the whole file.
    pub lines: Option<LineSet>,
}

/// What a call asks for.
#[derive(Default)]
pub struct Asked {
    pub prints: Vec<Print>,
    /// The words of each command that prints a diff, or its summary.
    pub diffs: Vec<Command>,
    /// Whether it also runs something else that could print much, such as a search or a test.
    pub has_other_output: bool,
}

impl Asked {
    pub fn by(origin: &Origin) -> Self {
        let mut asked = Self::default();
        if let Some(read) = &origin.read {
            let lines = read.lines.map(|range| LineSet::from_ranges([range]));
            asked.prints.push(Print {
                path: read.path.clone(),
                lines,
            });
            return asked;
        }
        for pipeline in pipelines(&origin.arguments) {
            let first = &pipeline[0];
            let is_plain = pipeline[1..]
                .iter()
                .all(|filter| selection(filter).is_some());
            if pipeline
                .iter()
                .flatten()
                .any(|word| word == ">" || word == ">>")
            {
                continue;
            }
            if is_plain && prints_diff(first) {
                asked.diffs.push(first.clone());
            } else if is_plain && let Some(prints) = prints_of(&pipeline) {
                asked.prints.extend(prints);
            } else {
                let is_brief = first[0] == "git"
                    && first.iter().any(|word| {
                        matches!(&**word, "status" | "rev-parse" | "merge-base" | "branch")
                    });
                // A word by itself is the value of another argument, such as a folder.
                let is_value = pipeline.len() == 1
                    && (first.len() == 1
                        || first[0].starts_with(['/', '.']) && first[0].ends_with(','));
                asked.has_other_output |=
                    !is_brief && !is_value && !QUIET_PROGRAMS.contains(&&*first[0]);
            }
        }
        asked
    }
}

fn prints_diff(command: &Command) -> bool {
    let has = |word: &str| command.iter().any(|own| own == word);
    match &*command[0] {
        "git" => {
            has("diff")
                || (has("show") && !command.iter().any(|word| word.contains(':')))
                || (has("log") && has("-p"))
        }
        "gh" | "jj" | "glab" => has("diff"),
        _ => false,
    }
}

fn prints_of(pipeline: &[Command]) -> Option<Vec<Print>> {
    let (mut lines, paths) = selection(&pipeline[0])?;
    for filter in &pipeline[1..] {
        if let Some(narrower) = selection(filter)?.0 {
            // A second selection counts from the first one's start.
            let skipped = lines
                .as_ref()
                .and_then(|lines| lines.ranges().first())
                .map_or(0, |[first, _]| first.saturating_sub(1));
            let moved = LineSet::from_ranges(
                narrower
                    .ranges()
                    .iter()
                    .map(|range| range.map(|line| line.saturating_add(skipped))),
            );
            lines = Some(lines.map_or(moved.clone(), |lines| lines.intersection(&moved)));
        }
    }
    Some(
        paths
            .into_iter()
            .map(|path| Print {
                path: path.to_owned(),
                lines: lines.clone(),
            })
            .collect(),
    )
}

/// For a command that passes lines on unchanged: which of them, and the files that it names.
fn selection(command: &Command) -> Option<(Option<LineSet>, Vec<&str>)> {
    let (program, arguments) = command.split_first()?;
    let mut operands = arguments
        .iter()
        .map(String::as_str)
        .filter(|word| !word.starts_with('-'));
    let lines = match &**program {
        "cat" | "nl" | "bat" => None,
        "sed" if arguments.first().is_some_and(|flag| flag == "-n") => {
            Some(sed_ranges(operands.next()?)?)
        }
        "head" if !arguments.iter().any(|word| word.starts_with("-c")) => {
            let count = arguments
                .iter()
                .find_map(|word| word.trim_start_matches(['-', 'n']).parse().ok());
            Some(LineSet::from_ranges([[1, count.unwrap_or(10)]]))
        }
        "tail" => {
            let first = arguments
                .iter()
                .find_map(|word| word.strip_prefix('+')?.parse().ok())?;
            Some(LineSet::from_ranges([[first, u64::MAX]]))
        }
        _ => return None,
    };
    Some((
        lines,
        operands
            .filter(|word| word.parse::<u64>().is_err())
            .collect(),
    ))
}

/// The lines of a script such as `1,20p;40,$p`.
fn sed_ranges(script: &str) -> Option<LineSet> {
    let mut ranges = Vec::new();
    for part in script
        .split(';')
        .map(str::trim)
        .filter(|part| !part.is_empty())
    {
        let range = part.strip_suffix('p')?;
        let (first, last) = range.split_once(',').unwrap_or((range, range));
        ranges.push([
            first.parse().ok()?,
            if last == "$" {
                u64::MAX
            } else {
                last.parse().ok()?
            },
        ]);
    }
    Some(LineSet::from_ranges(ranges))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asked(arguments: &str) -> (String, bool) {
        let asked = Asked::by(&Origin {
            arguments: arguments.to_owned(),
            ..Origin::default()
        });
        let words = |print: &Print| {
            format!(
                "{} {:?}",
                print.path,
                print.lines.as_ref().map_or(&[][..], LineSet::ranges)
            )
        };
        (
            Vec::from_iter(asked.prints.iter().map(words)).join("; "),
            asked.has_other_output,
        )
    }

    #[test]
    fn the_lines_that_a_command_prints_are_known_in_a_script_too() {
        for (command, prints, has_other) in [
            (
                "cd x && nl -ba a.go | sed -n '10,20p;30p'",
                "a.go [[10, 20], [30, 30]]",
                false,
            ),
            (
                "head -n 5 a.md 2>/dev/null; cat b c",
                "a.md [[1, 5]]; b []; c []",
                false,
            ),
            ("tail -n +11 a | head -5", "a [[11, 15]]", false),
            (
                "const r = await tools.exec_command({cmd: \"sed -n '1,9p' a.rs\", workdir: \"/w\"});",
                "a.rs [[1, 9]]",
                false,
            ),
            ("cat a | grep x", "", true),
            ("cat >a <<'EOF'\ncat b\nEOF\ncat c", "c []", false),
        ] {
            assert_eq!(asked(command), (prints.to_owned(), has_other), "{command}");
        }
    }
}
