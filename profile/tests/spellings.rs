//! Reports as people, models and Windows write them.
#![allow(clippy::unwrap_used)]

use sidelight_profile::report::Report;

const HEX: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

fn clean() -> String {
    format!(
        r#"{{"files": [
  {{"path": "Ä.md", "scope": "selected_sections", "sections": [{{"lines": [10, 14]}}, {{"heading": "Methods"}}]}},
  {{"path": "B.csv", "scope": "integrity_check_only", "digest": "sha256:{HEX}", "origin": "handed"}}],
 "follow_ups": [{{"summary": "Also ``` D", "files": ["D.md"]}}]}}"#
    )
}

#[test]
fn other_spellings_read_as_the_clean_form() {
    let text = clean();
    let expected = Report::parse(clean().as_bytes()).unwrap();
    assert_eq!(
        (
            expected.files[0].claim.sections[0].lines,
            expected.files[1].claim.digest.is_some()
        ),
        (Some([10, 14]), true)
    );
    let utf16 = |mark: &str, order: fn(u16) -> [u8; 2]| {
        format!("{mark}{text}")
            .encode_utf16()
            .flat_map(order)
            .collect()
    };
    let mut forms: Vec<Vec<u8>> = ["", "\u{feff}"]
        .iter()
        .flat_map(|m| [utf16(m, u16::to_le_bytes), utf16(m, u16::to_be_bytes)])
        .collect();
    let wrapped = [
        ("\u{feff}", "\n"),
        ("```json\n", "\n```"),
        ("``` JSON\r\n", "\r\n```\r\n"),
        ("~~~\n", "\n~~~"),
        ("````json ", "````"),
        (
            "[Done] I ran:\n```sh\nls\n```\n```json\n",
            "\n```\nAsk away!",
        ),
    ];
    forms.extend(wrapped.map(|(before, after)| format!("{before}{text}{after}").into_bytes()));
    let upper = format!("SHA-256:{}", HEX.to_uppercase());
    let line = format!("{HEX}  B.csv");
    for (from, to) in [
        ("\n", "\r\n"),
        ("selected_sections", "Selected Sections"),
        ("selected_sections", " PARTIAL "),
        ("integrity_check_only", "integrity-check-only"),
        ("handed", "Handed"),
        ("\"path\"", "\"Path\""),
        ("follow_ups", "followUps"),
        ("sha256:", ""),
        (&format!("sha256:{HEX}"), &upper),
        (&format!("sha256:{HEX}"), &line),
        (
            "\"scope\"",
            "\"via\": null, \"reason\": \"\", \"lines\": 400, \"confidence\": {\"a\": 1}, \"scope\"",
        ),
        ("[10, 14]", "\"10–14\""),
        ("[10, 14]", "\"Lines 10 to 14\""),
        (
            "{\"lines\": [10, 14]}",
            "{\"start_line\": 10, \"end_line\": 14}",
        ),
        ("[10, 14]", "[\"10\", 14.0]"),
        ("[10, 14]", "{\"start\": 10, \"end\": 14}"),
        ("{\"lines\": [10, 14]}", "\"L10-L14\""),
        ("{\"heading\": \"Methods\"}", "\"Methods\""),
        ("[\"D.md\"]", "\"D.md\""),
        ("{\"lines\": [10, 14]}", "{\"lines\": [[10, 14]]}"),
        (
            "{\"summary\"",
            "{}, \"\", \"None\", {\"summary\": null, \"files\": []}, {\"summary\"",
        ),
    ] {
        assert!(text.contains(from), "{from}");
        forms.push(text.replace(from, to).into_bytes());
    }
    for form in forms {
        assert_eq!(
            Report::parse(&form).as_ref(),
            Ok(&expected),
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
}

#[test]
fn a_fault_is_named_with_its_place() {
    let changed = |from: &str, to: &str| clean().replace(from, to);
    for (text, cause) in [
        (" \n".to_owned(), "it is empty"),
        (
            "7".to_owned(),
            "the report is 7; expected an object with `files`",
        ),
        ("{}".to_owned(), "the report has no `files`"),
        ("I read it all.".to_owned(), "it is not JSON"),
        (clean()[..40].to_owned(), "cut off"),
        (changed("\"files\"", "'files'"), "straight double quotes"),
        (changed("\"files\"", "“files”"), "straight double quotes"),
        (changed("B.csv", r"src\x.rs"), r"write a backslash as \\"),
        (
            format!(
                "Here:\n```json\n{}\n```",
                changed("\"handed\"", "\"handed\",")
            ),
            "trailing comma at line 5",
        ),
        (
            changed("\"path\": \"B.csv\",", ""),
            "files[1] has no `path`",
        ),
        (
            changed("\"B.csv\"", "7"),
            "files[1].path is 7; expected text",
        ),
        (changed("B.csv", r"B\u0000"), "no NUL"),
        (
            changed("handed", "stolen"),
            "files[1].origin is \"stolen\"; expected one of handed, found",
        ),
        (
            changed("[10, 14]", "[14, 10]"),
            "files[0].sections[0].lines is [14,10]",
        ),
        (changed(HEX, "ba78…"), "files[1].digest"),
        (
            changed("\"follow_ups\"", "\"files\""),
            "the key \"files\" stands twice at line 4",
        ),
        ("[".repeat(65), "limit of 64 levels"),
        (
            format!("[{}0]", "0,".repeat(1_000_000)),
            "limit of 1000000 values",
        ),
        (" ".repeat((16 << 20) + 1), "limit of 16 MiB"),
    ] {
        let found = Report::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(found.contains(cause), "{found:?} lacks {cause:?}");
    }
}

#[test]
fn of_a_response_with_several_fences_the_real_scope_is_read() {
    let fence = |json: &str| format!("```json\n{json}\n```\n");
    let scope = |mode: &str| {
        fence(&format!(
            r#"{{"reported_review_scope": {{"A": {{"mode": "{mode}"}}}}}}"#
        ))
    };
    let plain = r#"{"files": [{"path": "A", "scope": "not_read"}]}"#;
    for text in [
        format!(
            "The template:\n{}Mine:\n{}",
            scope("full"),
            scope("not_read")
        ),
        format!(
            "On reported_review_scope:\n{}{}",
            fence(r#"{"A": "full"}"#),
            scope("not_read")
        ),
        format!(
            "## reported_review_scope\n{}",
            fence(r#"{"A": {"mode": "not_read"}}"#)
        ),
        format!("{}I did not use reported_review_scope.", fence(plain)),
    ] {
        assert_eq!(
            Report::parse(text.as_bytes()).unwrap().files,
            Report::parse(plain.as_bytes()).unwrap().files,
            "{text}"
        );
    }
}

#[test]
fn comments_and_trailing_commas_read_as_the_clean_form() {
    // What looks like either is kept inside a string.
    let text = clean().replace("Methods", r#"a//b /* c */ #d ,] \" ,} ```json {} ```"#);
    let expected = Report::parse(text.as_bytes()).unwrap();
    for (from, to) in [
        ("\"handed\"", "\"handed\","),
        ("[10, 14]", "[10, 14,]"),
        ("[\"D.md\"]}]}", "[\"D.md\",],},],}"),
        ("\"handed\"", "\"handed\", // it's \"all\" [[{\n"),
        ("\"handed\"", "\"handed\" /* é, \n \"scope\": 1 **/ , /**/"),
        ("\n", " # so\r\n"),
        ("{\"files\"", "// My report\n{\"files\""),
        ("{\"files\"", "# My report\n{\"files\""),
        ("]}]}", "]}]} // done"),
    ] {
        assert!(text.contains(from), "{from}");
        let changed = text.replace(from, to);
        for form in [format!("Here:\n```jsonc\n{changed}\n```"), changed] {
            assert_eq!(
                Report::read(form.as_bytes()).as_ref(),
                Ok(&expected),
                "{form}"
            );
        }
    }
    let mentions_draft = clean().replace("Methods", "reported_review_scope");
    assert_eq!(
        Report::read(format!("// Mine\n{mentions_draft}").as_bytes()),
        Report::read(mentions_draft.as_bytes())
    );
    let response =
        "## reported_review_scope\n```json\n{\"A\": {\"mode\": \"full\",}, // all\n}\n```";
    assert_eq!(Report::read(response.as_bytes()).unwrap().files.len(), 1);
}

#[test]
fn a_fault_after_a_comment_keeps_its_line_and_a_long_path_is_refused() {
    let long = "a/".repeat(2049);
    for (text, cause) in [
        ("{/* a\nb */\n\"files\": [oops]}".to_owned(), "line 3"),
        ("{\"files\": [] /* never closed".to_owned(), "line 1"),
        (
            clean().replace("B.csv", &long),
            "files[1].path is 4098 bytes",
        ),
        (
            clean().replace("D.md", &long),
            "the limit for a path is 4096",
        ),
    ] {
        let found = Report::read(text.as_bytes()).unwrap_err().to_string();
        assert!(found.contains(cause), "{found:?} lacks {cause:?}");
    }
}

#[test]
fn a_report_is_found_whatever_stands_around_it() {
    let list = r#"[{"path": "a}", "scope": "full"}]"#;
    let object = format!("{{\"files\": {list}}}");
    let clean = Report::read(object.as_bytes()).unwrap();
    for around in [
        "J",
        "Here is my report:\nJ\nThat's all [for now], {thanks}.",
        "The config has:\n```json\n{\"debug\": true, \"files\": [\"dist\"]}\n```\nMy report:\n```json\nJ\n```\n",
        "```toml\n[package]\n```\n```js\nf({\"a\": [\n```\n~~~json title=\"report\"\nJ\n~~~",
        "1. Report:\n   ```json\n   J\n   ```\n2. Fix:\n```\nx\n```\n",
        "{\"a\": 1} is the setting. See [the docs](x) and `J`.",
        "An object starts with {\" and goes on.\n\nHere: J",
        "J\n\nOnce more:\nJ",
        "```json\n{\"files\": [], \"references\": []}\n```\nMy report:\n```json\nJ\n```\n{\"files\": []}",
        "The form:\n```\n{\"files\": [{\"path\": \"PATH\", \"scope\": \"full\"}]}\n```\nMine:\n```\nJ\n```",
    ] {
        for json in [&object, list] {
            let text = around.replace('J', json);
            assert_eq!(Report::read(text.as_bytes()).as_ref(), Ok(&clean), "{text}");
        }
    }
}

#[test]
fn a_report_is_found_in_a_wrapper_a_quotation_and_after_broken_json() {
    let object = r#"{"files": [{"path": "a", "scope": "full"}]}"#;
    let clean = Report::read(object.as_bytes()).unwrap();
    for around in [
        "{\"report\": J}",
        "It starts with \"{\". J",
        "It had {\"a\": 1\nJ",
        "> {\n> \"files\": [{\"path\": \"a\",\n> \"scope\": \"full\"}]}",
    ] {
        let text = around.replace('J', object);
        assert_eq!(Report::read(text.as_bytes()).as_ref(), Ok(&clean), "{text}");
    }
}

#[test]
fn no_part_of_a_broken_or_double_report_is_taken_for_the_whole() {
    let entries = r#"[{"path": "a", "scope": "full"}]"#;
    for (text, cause) in [
        (
            format!("Here: {{\"files\": {entries}, \"follow_ups\": ["),
            "cut off",
        ),
        (
            format!(
                "{{\"files\": {entries}}}\n{}",
                entries.replace("full", "not_read")
            ),
            "several reports",
        ),
        (
            "{\"a\": 1}\n\n{\"files\": [{\"path\": \"a\", \"scope\": \"most\"}]}".to_owned(),
            "files[0].scope",
        ),
    ] {
        let error = Report::read(text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}
