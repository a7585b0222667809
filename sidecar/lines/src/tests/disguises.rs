//! A file that came in another form is never `not_shown`.

use super::*;
use crate::Doubt;

#[test]
fn a_file_that_came_encoded_or_reflowed_is_never_ruled_out() {
    for command in [
        "base64 a.rs",
        "base64 -w0 a.rs",
        "base32 a.rs",
        "od -c a.rs",
        "od -An -tx1 a.rs",
        "rev a.rs",
        "tac a.rs",
        "sort a.rs",
        "gzip -c a.rs | base64",
        "fold -w 17 a.rs",
        "f=a; fold -w 12 $f.rs | cat -n",
        "fmt -w 60 a.rs",
        "tr -d '\\n' <a.rs",
        "tr a-z A-Z <a.rs",
        "tr a-z n-za-m <a.rs",
        "tr -s ' ' '\\n' <a.rs",
        "cat -A a.rs",
        "paste a.rs b.rs",
        "pr -2 -t -w 200 a.rs",
        "jq -R . a.rs",
        "jq -Rr @html a.rs",
        "jq -Rr @uri a.rs",
        "jq -Rr @base64 a.rs",
        "python3 -c \"print(repr(open('a.rs').read()))\"",
        "python3 -c \"print(open('a.rs', 'rb').readlines())\"",
        "python3 -c \"print(open('a.rs', 'rb').read().hex())\"",
        "python3 -c \"print([ord(c) for c in open('a.rs').read()])\"",
        "f=a; base64 $f.rs",
        "f=a; od -An -tx1 $f.rs",
    ] {
        assert_eq!(Session::after(command).not_shown("a.rs"), "", "{command}");
    }
}

#[test]
fn doubt_about_one_file_stays_with_it() {
    let session = Session::after("od -c a.rs");
    assert!(session.lines("a.rs").doubts.contains(&Doubt::Encoded));
    assert_eq!(session.not_shown("b.rs"), "1-100");
}

#[test]
fn a_command_that_names_a_file_and_prints_little_of_it_casts_no_doubt() {
    for command in ["wc -l a.rs", "ls -l a.rs", "sha256sum a.rs", "cp a.rs c"] {
        let mut session = Session::after("head -13 a.rs");
        session.run(command);
        assert_eq!(session.not_shown("a.rs"), "14-100", "{command}");
    }
}

#[test]
fn an_image_of_unknown_origin_could_show_anything_and_one_from_a_file_could_not() {
    for (arguments, not_shown) in [("", ""), ("logo.png", "1-100")] {
        let mut session = Session::new();
        session.receive(PieceKind::Media, arguments, "");
        assert_eq!(session.not_shown("a.rs"), not_shown);
    }
}

#[test]
fn text_that_may_not_have_been_sent_neither_shows_lines_nor_rules_them_out() {
    let mut session = Session::new();
    let text = session.quietly("head -13 a.rs");
    session.receive(PieceKind::Possible, "a.rs", &text);
    assert_eq!(session.shown("a.rs"), "");
    assert_eq!(session.not_shown("a.rs"), "16-100");
}

#[test]
fn a_line_inside_another_files_line_is_not_ruled_out() {
    let mut session = Session::new();
    let line = sentence("quoted", 1);
    session.write("plain", format!("{line}\n"));
    session.write("quoting", format!("{}he said {line} twice\n", source("q")));
    session.run("cat quoting");
    assert_eq!(session.decided("plain"), ["", ""]);
}

#[test]
fn fields_that_came_in_another_order_are_not_ruled_out() {
    for command in [
        "awk -F, '{print $3, $1, $2}' rows.csv",
        "python3 -c \"import csv; print(*csv.DictReader(open('rows.csv')), sep='\\n')\"",
    ] {
        let mut session = Session::new();
        let row = |number| sentence("row", number).replace(' ', ",") + "\n";
        session.write("rows.csv", String::from_iter((1..=9).map(row)));
        session.run(command);
        assert_eq!(session.not_shown("rows.csv"), "", "{command}");
    }
}

#[test]
fn lines_whose_bytes_came_escaped_are_not_ruled_out() {
    for command in [
        "cat -v a.rs",
        "LC_ALL=C sed -n l a.rs",
        "python3 -c \"print(open('a.rs', 'rb').read())\"",
        "jq -Rr @html a.rs",
    ] {
        let mut session = Session::new();
        let odd = "un café très léger à côté\nput(\"x\\ty\", \"one\\ttwo\", \"z\\tw\");\n";
        session.write("a.rs", source("a") + odd);
        session.run(command);
        assert_eq!(session.not_shown("a.rs"), "", "{command}");
    }
}

#[test]
fn a_list_of_digests_is_no_encoded_file() {
    let session = Session::after("sha512sum *.rs");
    assert_eq!(session.not_shown("a.rs"), "1-100");
}
