//! Finding tasks again: `list`, short ids, `which` and `show`; and what comes with the command line.

use serde_json::{Value, json};

use crate::{
    help::commands,
    lab::{Lab, report},
};

fn printed(lab: &Lab, command: &str) -> Value {
    serde_json::from_str(&lab.sh(&format!("sidelight {command} --format json"))).unwrap()
}

fn tasks(lab: &Lab, command: &str) -> String {
    Vec::from_iter(
        printed(lab, command)
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["task"].as_str().unwrap()),
    )
    .join(" ")
}

#[test]
fn list_filters_by_folder_age_parent_and_finding() {
    let lab = Lab::new();
    lab.sh("mkdir sub sub2; ln -s sub link; sidelight begin --id old; (cd sub; sidelight run --id top -- sidelight begin --id kid)");
    lab.launch("--id bad", &report(&[("A", r#"full "origin": "handed""#)]))
        .finish()
        .ok();
    lab.backdate("old");
    for (filter, expected) in [
        ("", "old top kid bad"),
        ("--folder link", "top kid"),
        ("--folder sub2", ""),
        ("--older-than 1w", "old"),
        ("--since '2 Hours'", "top kid bad"),
        ("--parent top", "kid"),
        ("--finding errors", "old bad"),
        ("--finding unrecorded_handoff", "bad"),
        ("--finding No-Report,unrecorded_handoff", "top bad"),
        ("--finding unfinished --folder sub --newer-than 1d", "kid"),
    ] {
        assert_eq!(tasks(&lab, &format!("list {filter}")), expected, "{filter}");
    }
    let rows = printed(&lab, "list --folder sub");
    assert_eq!(
        [&rows[0]["state"], &rows[0]["return"]["exit_code"]],
        [&json!("returned"), &json!(0)]
    );
    assert_eq!(
        [&rows[1]["state"], &rows[1]["parent"]],
        ["unfinished", "top"]
    );
    assert_eq!(rows[1]["working_folder"]["path"], json!(lab.path("sub")));
    assert!(
        lab.sh("sidelight list --finding warning")
            .contains("/sub  (child of top)  unfinished\n")
    );
    lab.try_sh("sidelight list --finding no_such")
        .exits(2, "claim_unsupported");
    lab.try_sh("sidelight list --since 7").exits(2, "a unit");
    lab.try_sh("sidelight list --folder sub2")
        .exits(0, "none fits");
    lab.sh("echo { >../store/tasks/old/task.json");
    assert_eq!(
        printed(&lab, "list --finding error")[0]["state"],
        "unreadable"
    );
}

#[test]
fn an_id_may_be_shortened_to_a_unique_prefix() {
    let lab = Lab::new();
    lab.sh("sidelight run --id review -- sidelight begin --id review.1; for id in rest rest.1 r; do sidelight begin --id $id; done");
    assert_eq!(
        ["rev", "review.", "r"].map(|id| lab.inspect(id).json["task"].clone()),
        ["review", "review.1", "r"]
    );
    lab.try_sh("sidelight inspect res")
        .exits(2, "several tasks: rest, rest.1");
    lab.try_sh("sidelight run --resume re -- touch ran")
        .exits(125, "several tasks");
    lab.try_sh("sidelight run --resume revi -- true")
        .exits(0, "taking revi for task review");
    lab.sh("sidelight begin --id other --input A; sidelight handoff o --input B; sidelight hash-verify --task other B; sidelight end o");
    assert_eq!(
        lab.inspect("other").json["handoffs"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    lab.try_sh("sidelight begin --id job-10-x; sidelight end job-1")
        .exits(2, "there is no task job-1");
    assert_eq!(
        ["job-", "job-10"].map(|id| lab.inspect(id).json["task"].clone()),
        ["job-10-x"; 2]
    );
    // A worker's own task is never short, and a new id is taken as it is.
    lab.try_sh("SIDELIGHT_TASK=oth sidelight report </dev/null")
        .exits(2, "there is no task oth");
    assert_eq!(lab.sh("sidelight begin --id oth"), "oth\n");
}

#[test]
fn which_lists_the_tasks_of_a_file_with_the_version_that_each_had() {
    let lab = Lab::new();
    let version = || format!("sha256:{}", &lab.sh("sha256sum A")[..12]);
    let first = version();
    lab.sh("ln -s A link; sidelight begin --id one --input link; echo more >>A; sidelight begin --id two --input .");
    lab.launch("--id said", &report(&[("A", "not_read")]))
        .finish()
        .ok();
    lab.sh("sidelight run --id other --input B -- true");
    let shown = lab.sh("sidelight which ./link");
    assert!(
        shown.contains(&format!("handoff 1: {first} (not as it is now)")),
        "{shown}"
    );
    assert!(
        shown.contains(&format!("handoff 1: {} (as it is now)", version()))
            && shown.contains("report 1: not_read"),
        "{shown}"
    );
    lab.sh("rm A link");
    assert_eq!(
        [tasks(&lab, "which A"), tasks(&lab, "which link")],
        ["one two said", "one"]
    );
    assert_eq!(printed(&lab, "which .").as_array().unwrap().len(), 7);
    lab.try_sh("sidelight which never")
        .exits(1, "no task was given");
}

#[test]
#[cfg(fanotify)]
fn which_finds_a_file_that_was_only_opened_and_is_itself_no_open() {
    for lab in [Lab::new(), Lab::unprivileged()] {
        lab.sh("sidelight run --id reader -- cat A");
        let shown = lab.sh("sidelight which A");
        assert!(
            shown.starts_with("reader") && shown.contains("version unknown"),
            "{shown}"
        );
        assert_eq!(
            lab.run("--input A", "sidelight which A | grep -q 'as it is now'")
                .access(["A"]),
            ["not_opened"]
        );
    }
}

#[test]
fn show_prints_a_handoff_as_it_was_made() {
    let lab = Lab::new();
    let long = "word ".repeat(50);
    lab.write("task.md", format!("Goal:\r\n\t{long}\n\nMessage\n\x1b[2J"));
    lab.write("rules", "Be brief.");
    lab.sh("sidelight begin --id t --contract task.md --instructions rules --input A --message 'Review A'");
    lab.sh("echo changed >task.md; rm rules; sidelight handoff t --message 'Also B' --input B");
    let shown = lab.sh("sidelight show t 1");
    let contract = format!("    Goal:\n    \t{long}\n\n    Message\n    \\u{{1b}}[2J\n");
    assert!(
        [
            "\nMessage\n    Review A\n",
            &contract,
            "    Be brief.\n",
            "/A  sha256:"
        ]
        .iter()
        .all(|part| shown.contains(part)),
        "{shown}"
    );
    assert!(!shown.contains("Also B") && lab.sh("sidelight show t 2").contains("Also B"));
    assert_eq!(
        printed(&lab, "show t"),
        lab.sh("cat ../store/tasks/t/handoffs/001.json")
            .parse::<Value>()
            .unwrap()
    );
    lab.try_sh("sidelight show t 3").exits(2, "has 2 handoffs");
    lab.sh("sed -i 's/Review A/Review C/' ../store/tasks/t/handoffs/001.json");
    lab.try_sh("sidelight show t 1")
        .exits(0, "may not be the handoff as it was made");
}

#[test]
fn keys_are_masked_in_the_record_and_reach_the_worker() {
    let lab = Lab::new();
    let key = format!("sk-{}", "secret".repeat(5));
    lab.write("../host.toml", "name = 'host'\nprompt.flags = ['-p']");
    lab.write(
        "quoted",
        format!("A text of more than 64 bytes, in which there stands the key {key}\n"),
    );
    let arguments = format!("--token hunter2 -p 'Use {key}' --max-tokens 9");
    let out = lab.sh(&format!(
        "sidelight run --id t --adapter ../host.toml -- echo {arguments}"
    ));
    assert_eq!(out.trim(), arguments.replace('\'', ""));
    let handoff = printed(&lab, "show t");
    assert_eq!(
        handoff["launch"]["command"],
        json!([
            "echo",
            "--token",
            "[masked]",
            "-p",
            "Use [masked]",
            "--max-tokens",
            "9"
        ])
    );
    assert_eq!(
        (
            &handoff["masked"],
            &lab.inspect("t").json["handoffs"][0]["masked"]
        ),
        (&json!(true), &json!(true))
    );
    assert!(lab.sh("sidelight inspect t").contains("keys masked"));
    lab.try_sh(&format!(
        "sidelight run --reassign t --reason {key} -- API_KEY=hunter2 true"
    ))
    .exits(127, "cannot run");
    lab.sh(&format!(
        "sidelight begin --id b --input quoted --message \"$(cat quoted)\"; sidelight handoff b --message {key}"
    ));
    assert_eq!(
        lab.inspect("b").file("quoted")["supplied"][0]["delivery"],
        "inline"
    );
    lab.sh("not grep -r -e hunter2 -e secretsecret ../store");
    lab.sh("sidelight run --id plain -- echo a");
    assert_eq!(printed(&lab, "show plain").get("masked"), None);
}

#[test]
fn a_masked_file_name_accuses_nobody() {
    let lab = Lab::new();
    lab.write("../host.toml", "name = 'host'\nprompt.flags = ['-p']");
    let name = "sk-learn-migration-notes-2024.md";
    lab.sh(&format!("mkdir sub; cp A sub/{name}"));
    let claim = report(&[(&format!("sub/{name}"), r#"full "origin": "handed""#)]);
    let seen = lab.run(
        &format!("--adapter ../host.toml --message 'Read {name}'"),
        &format!("cat sub/{name}; {claim}"),
    );
    assert_eq!(
        (&seen.json["handoffs"][0]["masked"], seen.errors()),
        (&json!(true), vec![])
    );
}

#[test]
fn every_command_has_an_example_whose_flags_it_has_and_a_man_page() {
    needs!("man");
    let lab = Lab::new();
    lab.sh("sidelight man --output ../man/man1");
    assert!(commands(&lab).len() > 20);
    for name in commands(&lab) {
        let help = lab.sh(&format!("sidelight {name} --help"));
        let (options, example) = help
            .split_once("Example:\n")
            .unwrap_or_else(|| panic!("{name} has no example"));
        let own = example
            .split_once(&format!("sidelight {name}"))
            .unwrap()
            .1
            .split(" -- ")
            .next()
            .unwrap();
        assert!(
            own.split_whitespace()
                .filter(|word| word.starts_with("--"))
                .all(|flag| options.contains(flag)),
            "{help}"
        );
        let page = lab.try_sh(&format!("MANPATH=../man man --warnings sidelight-{name}"));
        assert!(
            page.out.contains("EXAMPLE") && page.err.is_empty(),
            "{page:?}"
        );
    }
}

#[test]
fn the_completions_work_in_each_shell() {
    needs!("bash", "fish", "zsh");
    let lab = Lab::new();
    lab.sh("for shell in bash fish zsh; do sidelight completions $shell >../$shell; done");
    let bash = ". ../bash; COMP_WORDS=(sidelight prune --o); COMP_CWORD=2; _sidelight sidelight --o prune; echo $COMPREPLY";
    assert_eq!(lab.sh(&format!("bash -c '{bash}'")), "--older-than\n");
    assert!(
        lab.sh("fish -c 'source ../fish; complete -C \"sidelight inspect --format h\"'")
            .starts_with("html")
    );
    let zsh = "autoload compinit; compinit -u; . ../zsh; echo $_comps[sidelight]";
    assert_eq!(lab.sh(&format!("zsh -c '{zsh}'")), "_sidelight\n");
}
