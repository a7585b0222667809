//! Plain readers and their pipelines, on files whose lines are too short to tell anything alone.

use std::collections::BTreeSet;

use sidelight_profile::LineSet;

use super::*;

const FILES: [(&str, &str); 3] = [("A", "A"), ("B", "B"), ("d/c-1-x y", "C")];

/// Each line is a marker, such as `<A7>`.
fn session() -> Session {
    let session = Session::new();
    session.quietly("rm a.rs b.rs");
    for (name, letter) in FILES {
        let lines = (1..=40).map(|number| format!("<{letter}{number}>\n"));
        session.write(name, String::from_iter(lines));
    }
    session
}

/// The markers of the lines that were printed whole, of those shown, and of those not shown.
fn markers(command: &str) -> [BTreeSet<String>; 3] {
    let mut session = session();
    let output = session.quietly(&format!("exec 2>&1; set +e\n{command}\ntrue"));
    session.receive(PieceKind::Input, command, command);
    session.receive(PieceKind::Output, command, &output);
    let mut found: [BTreeSet<String>; 3] = Default::default();
    let all = session.all_lines();
    for (name, letter) in FILES {
        for number in 1..=40 {
            let has = |lines: &LineSet| {
                lines
                    .ranges()
                    .iter()
                    .any(|[first, last]| (*first..=*last).contains(&number))
            };
            let marker = format!("<{letter}{number}>");
            let states = [
                output.contains(&marker),
                has(&all[name].shown),
                has(&all[name].not_shown),
            ];
            for (set, _) in found.iter_mut().zip(states).filter(|(_, holds)| *holds) {
                set.insert(marker.clone());
            }
        }
    }
    found
}

#[test]
fn plain_readers_and_their_pipelines_give_exactly_the_lines_printed() {
    let mut wrong = Vec::new();
    for command in [
        "cat A",
        "cat -n A B",
        "cat <A",
        "cat A | cat -",
        "cat ./*[AB]",
        "nl -ba A | sed -n '10,14p'",
        "nl -b a -w 3 A",
        "head A",
        "head -3 A",
        "head -n 3 A B",
        "head -n -37 A",
        "head --lines=2 -- A",
        "head -c 10 A",
        "tail -n +38 A",
        "tail -2 A",
        "tail -c 12 A",
        "head -14 A | tail -n5",
        "cat A B | sed -n 39,42p",
        "sed -n '1p;5,6p;$p' A",
        "sed -n -e 3p -e '38,$p' A",
        "sed -ne \"7,+2p\" A",
        "sed 3q A",
        "sed -n '2,9p;4q' A",
        "sed -n 9,3p A",
        "sed -n 39,99p A",
        "cd d && head -1 'c-1-x y'",
        "tail -1 d/c-1-x\\ y",
        "head -1 A; echo ---; tail -1 B # both",
        "head -1 A &&\n  head -2 B |\n tail -1",
        "bash -lc 'head -2 A'",
        "LC_ALL=C /usr/bin/head -1 A 2>/dev/null",
        "cat nope; head -1 A",
        "cat A >/dev/null",
        "cat A | wc -l",
        "wc -l A; ls -l; git status; sha256sum B; find . -name A",
        "grep -n '<A7>' A",
        "grep -rn -C1 \"7>$\" .",
        "grep -rn 7 . | head -4",
        "grep -rl 7 .",
        "grep -c 7 A",
        "grep -n 1 A; grep -n absent B",
        "grep -r absent .",
        "ls | grep A | sort",
    ] {
        let [printed, shown, not_shown] = markers(command);
        // Such lines are ruled out only where nothing else was printed.
        let is_divided = not_shown.is_empty() || not_shown.len() + printed.len() >= 118;
        if shown != printed || !not_shown.is_disjoint(&printed) || !is_divided {
            wrong.push(format!(
                "{command}: {} printed, {} shown, {} not shown",
                printed.len(),
                shown.len(),
                not_shown.len()
            ));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn where_nothing_else_was_printed_the_other_lines_are_ruled_out() {
    let [printed, _, not_shown] = markers("head -14 A | tail -n5");
    assert_eq!((printed.len(), not_shown.len()), (5, 115));
}

#[test]
fn no_other_command_has_a_line_wrongly_shown_or_wrongly_ruled_out() {
    let mut wrong = Vec::new();
    for command in [
        "grep 7 A",
        "grep 7 A B",
        "cat A | grep 7",
        "sort <B",
        "git show HEAD:A",
        "python3 x.py",
        "cat A >copy",
        "cp A copy",
        "cat $PWD/A",
        "cat \"$(echo A)\"",
        "for f in A; do cat $f; done",
        "cat A &",
        "sed s/A/Z/ A",
        "sed -n /7/p A",
        "grep -h 7 A B",
        "find . -name A -exec cat {} +",
        "git log -p",
        "cat <<E\nx\nE",
        "false && cat A",
        "head -2 A B | head -4",
        "grep -rn 7 . | cut -d: -f3",
        "cat -A A",
        "cat A | rev",
    ] {
        let [printed, shown, not_shown] = markers(command);
        if !shown.is_subset(&printed) || !not_shown.is_disjoint(&printed) {
            wrong.push(command);
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn after_a_cut_only_the_whole_lines_on_either_side_count() {
    let mut session = session();
    session.receive(PieceKind::Output, "cat A", "<A1>\n<A2>\n<A…\n…9>\n<A40>\n");
    assert_eq!(session.shown("A"), "1-2 40");
}

#[test]
fn output_from_another_folder_is_not_taken_for_this_ones() {
    for command in ["head -1 A", "cat elsewhere", "grep -rn other ."] {
        let mut session = session();
        session.receive(PieceKind::Output, command, "other\n");
        assert_eq!(session.shown("A"), "", "{command}");
    }
}

#[test]
fn a_date_is_no_line_number() {
    let mut session = session();
    session.write("log", "1-01-06 failed\n2024-01-06 failed\n");
    session.run("grep -r 2024 .");
    assert_eq!(session.shown("log"), "2");
}

#[test]
fn a_short_line_that_came_alone_does_not_follow_its_neighbours() {
    for (command, not_shown) in [
        ("grep -n '^}' f.rs | head -1", "1 3-5"),
        ("grep -Hn '^$' f.rs", "1-3 5"),
        ("sed -n 2p f.rs", "1 3-5"),
    ] {
        let mut session = Session::new();
        let [one, three, five] = [1, 3, 5].map(|number| sentence("f", number));
        session.write("f.rs", format!("{one}\n}}\n{three}\n\n{five}\n"));
        session.run(command);
        assert_eq!(session.not_shown("f.rs"), not_shown, "{command}");
    }
}

#[test]
fn a_line_that_looks_like_a_prefix_is_not_ruled_out() {
    for saved in ["2\n\n\n\n", "B:2:\n", "B:2:\n\n"] {
        let mut session = Session::new();
        session.write("A", saved);
        session.write("B", "\n\n");
        session.run("cat A");
        assert_eq!(session.not_shown("A"), "", "{saved:?}");
    }
}

#[test]
fn blank_lines_that_a_host_may_have_trimmed_are_set_apart() {
    let mut session = Session::after("sed -n 6,9p a.rs");
    session.run("sed -n 11,14p a.rs");
    session.write("empty", "\n");
    let lines = session.lines("a.rs");
    assert_eq!(lines.blank.count(), 20);
    assert_eq!(written(&lines.not_shown), "1-5 15-100");
    assert_eq!(session.decided("empty"), ["", ""]);
    assert_eq!(written(&session.lines("b.rs").blank), "");
    // Amid other text only telling lines have weight, so blank ones that are far from any shown line need no excuse.
    session.run("echo other text");
    assert_eq!(written(&session.lines("a.rs").blank), "5 10 15");
    session.run("cat a.rs");
    assert_eq!(written(&session.lines("a.rs").blank), "");
}

#[test]
fn a_line_whose_string_is_another_files_line_is_not_ruled_out() {
    let mut session = Session::new();
    let first = sentence("A", 1);
    session.write("A", format!("{first}\n\"B:1:}}\"\n"));
    session.write("B", "}\n");
    session.run("tail -1 A");
    assert_eq!(session.not_shown("A"), "1");
}

#[test]
fn a_blank_line_is_one_that_trimming_would_take() {
    for (last, blank) in [
        ("\u{3000}\u{a0}", "2"),
        ("\x1b[m", "2"),
        ("\x1b]; echo hidden", ""),
    ] {
        let mut session = Session::new();
        session.write("A", format!("{}\n{last}\n", sentence("A", 1)));
        session.run("head -1 A");
        assert_eq!(written(&session.lines("A").blank), blank, "{last:?}");
    }
}
