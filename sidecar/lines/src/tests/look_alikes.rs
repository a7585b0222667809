//! Lines that resemble others are credited to the right place, or to none.

use super::*;

#[test]
fn look_alike_lines_are_decided_after_a_plain_read() {
    let mut session = Session::new();
    session.quietly("seq -f 'the very same long words in row %g of the table' 400 >table");
    session.run("sed -n 10,14p table");
    assert_eq!(session.decided("table"), ["10-14", "1-9 15-400"]);
}

#[test]
fn a_copy_is_credited_only_if_it_is_named() {
    for (command, shown) in [
        ("cat a.rs", ["1-100", ""]),
        ("cat copy", ["", "1-100"]),
        ("f=a; cat $f.rs", ["", ""]),
    ] {
        let mut session = Session::new();
        session.quietly("cp a.rs copy");
        session.run(command);
        for (name, shown) in ["a.rs", "copy"].into_iter().zip(shown) {
            assert_eq!(session.decided(name), [shown, ""], "{command}");
        }
    }
}

#[test]
fn a_header_that_files_share_is_credited_to_the_file_that_came() {
    let mut session = Session::new();
    session.quietly("(head -20 a.rs; cat b.rs) >c.rs");
    session.run("f=c; cat $f.rs");
    let shown = ["a.rs", "b.rs", "c.rs"].map(|name| session.shown(name));
    assert_eq!(shown, ["", "", "1-120"]);
}

#[test]
fn code_that_was_read_in_a_file_which_is_gone_or_changed_is_not_credited_to_another() {
    for command in [
        "sed -n 1,160p old.rs",
        "cat -n old.rs",
        "sed -n 1,40p old.rs",
    ] {
        for since in ["rm old.rs", "echo 'all of it has moved' >old.rs"] {
            let mut session = Session::new();
            session.write("old.rs", source("a")[..1500].to_owned() + &source("old"));
            session.run(command);
            session.quietly(since);
            assert_eq!(session.shown("a.rs"), "", "{command}; {since}");
            assert!(!session.not_shown("a.rs").starts_with("1-"));
        }
    }
}

#[test]
fn a_saved_diff_shows_the_lines_that_it_holds() {
    let mut session = Session::new();
    session.quietly("commit; sed -i '12s/.*/    quite_another_line(now);/' a.rs");
    session.quietly("git diff >.git/saved.diff");
    session.run("cat -n .git/saved.diff");
    assert_eq!(session.shown("a.rs"), "9-15");
}

#[test]
fn the_function_in_a_hunks_header_is_not_counted() {
    let mut session = Session::new();
    session.quietly("commit; sed -i '13s/.*/    quite_another_line(now);/' a.rs");
    session.run("git diff -U0");
    assert_eq!(session.shown("a.rs"), "13");
}

#[test]
fn a_number_in_prose_confirms_no_blank_line() {
    let mut session = Session::new();
    let text = "a.rs\nThe fault is at line\n15.\nIt was found in step\n20)\n";
    session.receive(PieceKind::Output, "", text);
    assert_eq!(session.shown("a.rs"), "");
}

#[test]
fn a_brace_that_a_search_showed_is_not_ruled_out_when_its_neighbours_have_changed() {
    let word = &sentence("a", 13)[..7];
    for command in [
        format!("grep -n -A2 {word} a.rs"),
        format!("grep -rn -A2 {word} ."),
    ] {
        let session = Session::after(&command);
        session.quietly("sed -i '13s/.*/    quite_another_line(now);/' a.rs");
        assert_eq!(session.not_shown("a.rs"), "1-13 16-100", "{command}");
    }
}

#[test]
fn a_blank_line_of_a_file_that_is_not_here_is_not_credited_to_one_that_it_mentions() {
    let mut session = Session::new();
    let text = "/outside/README:14:see a.rs\n/outside/README-15-\n";
    session.receive(PieceKind::Output, "", text);
    assert_eq!(session.shown("a.rs"), "");
}

#[test]
fn lines_that_were_uncommented_or_dedented_since_are_not_shown_as_they_are_now() {
    for command in ["cat a.rs", "cat -n a.rs"] {
        for (edit, shown) in [
            ("s,^,// ,", "1-5 21-100"),
            ("s,^.,    &,", "1-5 10 15 20-100"),
        ] {
            let mut session = Session::new();
            session.quietly(&format!("sed -i '6,20{edit}' a.rs"));
            session.run(command);
            session.write("a.rs", source("a"));
            assert_eq!(session.shown("a.rs"), shown, "{command}; {edit}");
        }
    }
}

#[test]
fn a_line_that_is_not_utf_8_does_not_outweigh_the_line_that_really_came() {
    let mut session = Session::new();
    let start = format!("{}\n}}", sentence("a", 1));
    session.write(
        "odd",
        [start.as_bytes(), &[0xa2; 60], b"\nodd:2:}\n"].concat(),
    );
    session.run("cat odd");
    // The letters of the second line came as U+FFFD.
    assert_eq!(session.decided("odd"), ["1 3", ""]);
}

#[test]
fn a_header_that_came_from_a_file_which_is_gone_is_not_credited_to_one_of_another_kind() {
    let mut session = Session::new();
    session.quietly("(head -12 a.rs; cat b.rs) >old.md; rm b.rs");
    session.run("head -30 old.md");
    session.quietly("rm old.md");
    assert_eq!(session.shown("a.rs"), "");
}

#[test]
fn a_name_with_a_space_is_found_after_a_revision() {
    let mut session = Session::new();
    session.quietly("cp a.rs 'two words.rs'");
    let output = session.quietly("head -12 a.rs");
    session.receive(PieceKind::Output, "git show 'HEAD:two words.rs'", &output);
    assert_eq!(session.shown("two words.rs"), "1-12");
}

#[test]
fn a_digit_in_a_files_path_does_not_choose_between_twin_lines() {
    for name in ["notes-1.md", "part 1.md", "day1/notes.md"] {
        let mut session = Session::new();
        let twin = sentence("twin", 7);
        session.write(name, format!("{twin}\n{}\n{twin}\n", sentence("other", 8)));
        session.receive(
            PieceKind::Output,
            &format!("grep twin '{name}' | tail -n +9"),
            &twin,
        );
        assert_eq!(session.decided(name), ["", "2"], "{name}");
    }
}
