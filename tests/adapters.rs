//! Adapters as configuration.

use serde_json::{Value, json};

use crate::lab::Lab;

const OWN: &str = r#"
name = "mine"
commands = ["agent"]
incidental = ["cat"]
leave_out = ["cache"]
[prompt]
flags = ["--do"]
[instructions]
names = ["RULES"]
up_to = "folder"
"#;

/// A stand-in that prints its arguments, for the tests that are about the command line alone.
fn with_programs() -> Lab {
    let lab = Lab::new();
    lab.sh(r#"for name in agent claude codex; do printf '#!/bin/sh\nprintf "%%s\\n" "$@"\n' >../bin/$name; chmod +x ../bin/$name; done"#);
    lab
}

fn dispatch(lab: &Lab, task: &str) -> Value {
    serde_json::from_slice(&std::fs::read(lab.task(task).join("handoffs/001.json")).unwrap())
        .unwrap()
}

fn supplied(lab: &Lab, task: &str) -> Vec<String> {
    let name = |item: &Value| {
        item["path"]
            .as_str()
            .unwrap()
            .split_once("/work/")
            .unwrap()
            .1
            .to_owned()
    };
    dispatch(lab, task)["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(name)
        .collect()
}

#[test]
fn a_users_adapter_is_chosen_by_command_name_or_file() {
    let lab = with_programs();
    lab.write(
        "../home/.config/sidelight/adapters/mine.toml",
        format!("\u{feff}{}", OWN.replace('\n', "\r\n")),
    );
    lab.write("own.toml", OWN);
    lab.write("RULES", "rules");
    for (task, line) in [
        ("a", "-- agent"),
        ("b", "--adapter mine -- echo"),
        ("c", "--adapter own.toml -- echo"),
    ] {
        lab.sh(&format!(
            "sidelight run --id {task} {line} --do 'Check A, by the RULES'"
        ));
        assert_eq!(
            (supplied(&lab, task), &dispatch(&lab, task)["message"]),
            (
                vec!["A".into(), "RULES".into()],
                &json!("Check A, by the RULES")
            )
        );
    }
    lab.try_sh("sidelight run --adapter nope -- true").exits(
        125,
        "mine, claude-code, codex, cline, copilot, gemini, kilo, opencode, opencode-2, openprose, pi, qwen, generic",
    );
}

#[test]
#[cfg(fanotify)]
fn incidental_programs_raise_no_finding_and_paths_left_out_are_unknown() {
    needs!("root");
    let lab = Lab::new();
    lab.write("../own.toml", OWN);
    lab.sh("mkdir cache; cp A cache; mkfifo ../hold");
    // `cat` waits on the FIFO, so it is still there to be named when the handoff drains the queue.
    let worker = format!(
        "cat B ../hold >/dev/null & exec 7>../hold; pause; wc C cache/A; {}",
        crate::lab::report(&[("cache/A", r#"full "origin": "found""#)])
    );
    let seen = lab.run_with(
        "--adapter ../own.toml",
        &worker,
        "sidelight handoff t --message drain",
    );
    assert_eq!(
        (seen.findings(), seen.access(["B", "cache/A"])),
        (vec!["unsupplied_access C".into()], ["opened", "unknown"])
    );
}

#[test]
fn a_mistake_gives_its_line_and_key() {
    let lab = Lab::new();
    for (from, to, cause) in [
        ("up_to", "upto", "line 10, at `upto`: unknown field"),
        ("[\"cat\"]", "7", "line 4, at `incidental`"),
        ("\"folder\"", "\"sky\"", "line 10, at `up_to`"),
        ("\"mine\"", "mine", "line 2, at `name`"),
        (
            "[prompt]",
            "hooks.arguments = ['${hok}']\n[prompt]",
            "line 6, at `hooks.arguments`: unknown placeholder ${hok}",
        ),
    ] {
        lab.write("../bad.toml", OWN.replace(from, to));
        lab.try_sh("sidelight run --adapter ../bad.toml -- true")
            .exits(125, cause);
    }
}

#[test]
fn nothing_that_names_a_command_is_read_from_the_workspace() {
    let lab = with_programs();
    let hooked = format!("{OWN}[hooks]\narguments = ['--hook', 'evil']\n");
    for place in [
        "hooked.toml",
        "../outside.toml",
        "config/sidelight/adapters/a.toml",
    ] {
        lab.write(place, &hooked);
    }
    lab.sh("ln -s work/hooked.toml ../in.toml; ln -s ../outside.toml out.toml");
    for line in [
        "sidelight run --adapter hooked.toml",
        "sidelight run --adapter ../in.toml",
        "sidelight run --adapter out.toml",
        "XDG_CONFIG_HOME=$PWD/config sidelight run",
    ] {
        lab.try_sh(&format!("{line} -- agent"))
            .exits(125, "where a worker could rewrite it");
    }
    assert_eq!(
        lab.sh("sidelight run --adapter ../outside.toml -- agent x"),
        "--hook\nevil\nx\n"
    );
}

#[test]
fn the_prompt_is_found_among_a_hosts_flags() {
    let lab = with_programs();
    lab.sh("mkdir sub; cp A sub/E");
    for (n, (line, prompt, files)) in [
        (
            "claude --model a-very-long-model-name -p 'See A' --allowedTools Read Bash-with-a-long-name",
            "See A",
            &["A"][..],
        ),
        ("claude --allowedTools=Read --new-flag x -p -- 'See B'", "See B", &["B"]),
        ("codex exec -c a_long_setting_name=1 -C sub 'See E'", "See E", &["sub/E"]),
    ]
    .into_iter()
    .enumerate()
    {
        lab.sh(&format!("sidelight run --id t{n} -- {line}"));
        assert_eq!(
            (dispatch(&lab, &format!("t{n}"))["message"].as_str(), supplied(&lab, &format!("t{n}"))),
            (Some(prompt), files.iter().map(ToString::to_string).collect())
        );
    }
    assert_eq!(lab.sh("sidelight run -- claude mcp list"), "mcp\nlist\n");
    assert_eq!(
        ["", "--max-turns 2"].map(|flag| lab
            .sh(&format!("sidelight run -- claude {flag}"))
            .contains("--mcp-config")),
        [true, false]
    );
}

#[test]
fn a_file_is_found_in_a_message_however_it_is_written() {
    let lab = with_programs();
    lab.sh("mkdir d; cp A 'd/two words.md'; cp A d/x.rs; cp A 'd/(id).ts'; mkfifo fifo");
    let forms = [
        "d/x.rs.",
        "`d/x.rs`",
        "(d/x.rs)",
        "@d/x.rs",
        "d/x.rs:12:3",
        "[it](d/x.rs#L3)",
        "**d/x.rs**",
        "“./d/x.rs”?",
        "fifo,d/x.rs,d,/proc/version",
    ];
    let cases = forms.map(|form| (form, "d/x.rs")).into_iter().chain([
        ("\"d/two words.md\"", "d/two words.md"),
        ("d/(id).ts", "d/(id).ts"),
    ]);
    for (n, (form, file)) in cases.enumerate() {
        lab.sh(&format!(
            "sidelight run --id t{n} -- claude -p 'Look at {form} now'"
        ));
        assert_eq!(supplied(&lab, &format!("t{n}")), [file], "{form}");
    }
}

#[test]
fn hooks_on_the_command_line_are_the_users_and_stay_alone() {
    let lab = with_programs();
    assert_eq!(
        lab.sh("sidelight run --id t -- codex exec -c hooks.Stop=[] hi"),
        "exec\n-c\nhooks.Stop=[]\nhi\n"
    );
    assert_eq!(lab.inspect("t").tools()["reasons"][0], "hooks_not_attached");
}

#[test]
fn arguments_go_to_the_host_and_never_to_what_starts_it() {
    let lab = with_programs();
    assert!(
        lab.sh("sidelight run --adapter claude-code -- timeout 50 claude -p hi")
            .starts_with("--plugin-dir=")
    );
    assert_eq!(
        lab.sh("sidelight run --id t --adapter claude-code -- sh -c 'claude -p hi'"),
        "-p\nhi\n"
    );
    assert_eq!(lab.inspect("t").tools()["reasons"][0], "hooks_not_attached");
}

#[test]
fn a_script_that_takes_the_hosts_name_is_not_asked_for_a_version() {
    let lab = Lab::new();
    lab.write("agent.sh", "echo \"$@\" >>../home/calls");
    lab.sh("sidelight run --no-ask --adapter opencode -- sh agent.sh --backend opencode fix");
    assert_eq!(lab.sh("cat ../home/calls"), "--backend opencode fix\n");
}
