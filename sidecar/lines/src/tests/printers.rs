//! Whatever prints a file's lines, they are found.

use super::*;

#[test]
fn a_range_is_found_whatever_printed_it() {
    for command in [
        "sed -n '11,23p' a.rs",
        "head -23 a.rs | tail -13",
        "awk 'NR >= 11 && NR <= 23' a.rs",
        "awk 'NR >= 11 && NR <= 23 { print NR \": \" $0 }' a.rs",
        "awk 'NR >= 11 && NR <= 23 { printf \"%6d→%s\\n\", NR, $0 }' a.rs",
        "awk 'NR >= 11 && NR <= 23 { printf \"%05d| %s\\n\", NR, $0 }' a.rs",
        "cat -n a.rs | sed -n 11,23p",
        "nl a.rs | sed -n 11,23p",
        "nl -ba a.rs | sed -n 11,23p",
        "for n in $(seq 11 23); do sed -n ${n}p a.rs; done",
        "sed -n 11,23p a.rs | sed 's/^/> /'",
        "sed -n 11,23p a.rs | sed 's/^ *//'",
        "sed -n 11,23p a.rs | sed 's/$/\\r/'",
        "sed -n 11,23p a.rs | grep --color=always -E 'let|call|'",
        "sed -n 11,23p a.rs | jq -Rs .",
        "sed -n 11,23p a.rs | jq -Rsc '{output: .}' | jq -Rc '{result: .}'",
        "f=a; sed -n 11,23p $f.rs",
        "sed -n 11,23p a*",
        "python3 -c \"print(''.join(open('a' + '.rs').readlines()[10:23]), end='')\"",
        "echo building; sed -n 11,23p a.rs; echo 'test result: ok'",
    ] {
        let session = Session::after(command);
        let expected = ["11-23", "1-10 24-100"];
        assert_eq!(session.decided("a.rs"), expected, "{command}");
        assert_eq!(session.decided("b.rs"), ["", "1-100"], "{command}");
    }
}

#[test]
fn files_that_no_word_names_are_found() {
    for command in [
        "cat *.rs",
        "find . -type f | xargs cat",
        "for f in $(ls); do echo \"=== $f\"; cat $f; done",
        "tail -n +1 *",
        "grep -r '' .",
        "grep -rn '' .",
    ] {
        let session = Session::after(command);
        let shown = ["a.rs", "b.rs"].map(|name| session.shown(name));
        assert_eq!(shown, ["1-100"; 2], "{command}");
    }
}

#[test]
fn searches_are_found_with_and_without_numbers() {
    let word = &sentence("a", 12)[..7];
    for (command, shown) in [
        (format!("grep {word} a.rs"), "12"),
        (format!("grep -n {word} a.rs; echo done"), "12"),
        (format!("grep -r {word} ."), "12"),
        (format!("grep -rn --color=always {word} ."), "12"),
        (format!("grep -rn -C2 {word} ."), "10-14"),
        (format!("grep -r -C2 {word} ."), "10-14"),
        (format!("rg --heading -n -A3 {word} ."), "12-15"),
        (format!("rg --vimgrep {word} ."), "12"),
        ("grep -n -m2 } a.rs".to_owned(), "4 9"),
    ] {
        let session = Session::after(&command);
        assert_eq!(session.shown("a.rs"), shown, "{command}");
        assert_eq!(session.decided("b.rs"), ["", "1-100"], "{command}");
    }
}

#[test]
fn a_diff_shows_its_new_side_and_blame_all_that_it_lists() {
    for (command, shown) in [
        ("git diff", "9-15"),
        ("git diff --color=always -U1", "11-13"),
        ("git diff -U0", "12"),
        ("git diff | cat -n", "9-15"),
        ("git show HEAD:a.rs | diff -u - a.rs || true", "9-15"),
        ("git blame -L 6,18 a.rs", "6-18"),
        ("git show HEAD:a.rs", "1-11 13-100"),
    ] {
        let mut session = Session::new();
        session.quietly("commit; sed -i '12s/.*/    quite_another_line(now);/' a.rs");
        session.run(command);
        assert_eq!(session.shown("a.rs"), shown, "{command}");
    }
}

#[test]
fn a_line_that_was_cut_is_neither_shown_nor_ruled_out() {
    let session = Session::after("head -11 a.rs; sed -n 12p a.rs | cut -c-39");
    assert_eq!(session.decided("a.rs"), ["1-11", "13-100"]);
}

#[test]
fn output_that_was_cut_in_the_middle_shows_both_ends() {
    let session = Session::after("head -12 a.rs; echo '… 78 lines truncated …'; tail -10 a.rs");
    assert_eq!(session.decided("a.rs"), ["1-12 91-100", "13-90"]);
}

#[test]
fn a_file_as_people_save_it_gives_the_same_lines() {
    for (saving, printing) in [
        ("sed -i 's/$/\\r/' a.rs", "cat"),
        ("sed -i 's/$/\\r/' a.rs", "tr -d '\\r'"),
        ("sed -i '1s/^/\\xef\\xbb\\xbf/' a.rs", "cat -n"),
        ("sed -i 's/$/  /' a.rs", "cat"),
        ("sed -i 's/^    /\\t/' a.rs", "expand"),
        ("sed -i 's/call/caf\\xe9/' a.rs", "cat"),
        ("sed -i 's/call/caf\\xe9/' a.rs", "iconv -f latin1 -t utf8"),
    ] {
        let mut session = Session::new();
        session.quietly(saving);
        session.run(&format!("head -23 a.rs | {printing}"));
        assert_eq!(session.shown("a.rs"), "1-23", "{saving}; {printing}");
    }
}

#[test]
fn a_minified_file_is_shown_only_whole() {
    for (command, expected) in [
        ("cat min.js", ["1", ""]),
        ("head -c 900 min.js", ["", ""]),
        ("tail -c 900 min.js", ["", ""]),
        ("cat b.rs", ["", "1"]),
    ] {
        let mut session = Session::new();
        session.write("min.js", source("min").replace('\n', ""));
        session.run(command);
        assert_eq!(session.decided("min.js"), expected, "{command}");
    }
}

#[test]
fn a_file_with_no_telling_line_counts_only_where_a_call_names_it() {
    for (command, shown) in [("cat ids", "1-30"), ("seq 1001 1030", "")] {
        let mut session = Session::new();
        session.quietly("seq 1001 1030 >ids");
        session.run(command);
        assert_eq!(session.decided("ids"), [shown, ""], "{command}");
    }
}

#[test]
fn a_file_that_the_agent_edits_keeps_the_lines_that_it_saw_and_sets_its_own_apart() {
    let mut session = Session::after("cat -n a.rs");
    let added = "    a_line_of_the_agents_own(first);\n    and_one_more_after_it(second);";
    session.receive(PieceKind::Input, "a.rs", added);
    let line = sentence("a", 13);
    let edited = source("a").replace(&format!("{line});"), &format!("{line});\n{added}"));
    session.write("a.rs", edited);
    let lines = session.lines("a.rs");
    assert_eq!(written(&lines.shown), "1-13 16-102");
    assert_eq!(written(&lines.written), "14-15");

    session.run("sed -n 14,15p a.rs");
    assert_eq!(session.shown("a.rs"), "1-102");
}

fn write_notebook(session: &Session) {
    let cell = |name: &str| {
        let [one, two, three] = [1, 2, 3].map(|number| sentence(name, number));
        let source = [format!("{one}\n"), format!("{two}\n"), three];
        serde_json::json!({"cell_type": "code", "outputs": [], "source": source})
    };
    let notebook = serde_json::json!({"cells": [cell("first"), cell("second")]});
    session.write("n.ipynb", serde_json::to_string_pretty(&notebook).unwrap());
}

#[test]
fn a_notebook_counts_by_its_cells_source() {
    for (command, expected) in [
        ("jq -j '.cells[0].source[]' n.ipynb", ["7-9", "16-18"]),
        ("cat n.ipynb", ["7-9 16-18", ""]),
        ("cat -n n.ipynb | head -12", ["7-9", "16-18"]),
        ("awk '{ print NR \": \" $0 }' n.ipynb", ["7-9 16-18", ""]),
    ] {
        let mut session = Session::new();
        write_notebook(&session);
        session.run(command);
        assert_eq!(session.decided("n.ipynb"), expected, "{command}");
    }
}

#[test]
fn what_a_terminal_hides_neither_hides_a_line_nor_moves_it() {
    for hidden in [
        "\u{feff}",
        "\u{feff}\u{feff}",
        "\x1b[m\u{feff}",
        "\x1b[",
        "\x1b]0;title",
        "\x1b(",
    ] {
        for printing in ["cat", "cat -n", "jq -Rs ."] {
            let mut session = Session::new();
            let [one, two, three] = [1, 2, 3].map(|number| sentence("log", number));
            session.write(
                "log",
                format!("{hidden}\n{one}{hidden}\n{two}\n{hidden}\n{three}"),
            );
            session.run(&format!("{printing} log"));
            assert_eq!(session.decided("log"), ["1-5", ""], "{hidden:?} {printing}");
        }
    }
}

#[test]
fn a_line_that_is_not_utf8_leaves_a_trace_too() {
    let mut session = Session::new();
    session.quietly("sed -i '12s/let/caf\\xe9/' a.rs");
    session.run("sed -n 12p a* | fold -w 13");
    assert_eq!(session.decided("a.rs"), ["", "1-11 13-100"]);
}

#[test]
fn utf16_that_came_as_raw_bytes_is_not_ruled_out() {
    for (command, not_shown) in [
        ("head -2 w", "3-102"),
        ("sed -n 2p w", "3-102"),
        ("cat b.rs", "1-102"),
    ] {
        let mut session = Session::new();
        let text = "Le café est très froid.\nЭто вторая строка файла\n";
        session.write("plain", text.to_owned() + &source("w"));
        session.quietly("iconv -f utf8 -t utf16 plain >w; rm plain");
        session.run(command);
        assert_eq!(session.not_shown("w"), not_shown, "{command}");
    }
}

#[test]
fn colours_that_were_spelled_out_leave_a_trace() {
    for command in [
        "cat -v log",
        "python3 -c \"print(repr(open('log').read()))\"",
    ] {
        let mut session = Session::new();
        session.write(
            "log",
            "the \x1b[1;32mfirst\x1b[0m test has passed\n".repeat(2),
        );
        session.run(command);
        assert_eq!(session.not_shown("log"), "", "{command}");
    }
}
