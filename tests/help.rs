//! The grouped help, the completion of tasks' ids, and `--output -`.

use crate::lab::Lab;

/// The commands in the order in which the help lists them.
pub fn commands(lab: &Lab) -> Vec<String> {
    let help = lab.sh("sidelight --help");
    let [_, main, groups, ..] = Vec::from_iter(help.split("\n\n"))[..] else {
        panic!("{help}");
    };
    let main = main
        .lines()
        .map(|row| row.split_whitespace().next().unwrap());
    let others = groups
        .lines()
        .flat_map(|row| row.split_once(':').unwrap().1.split(','));
    main.chain(others)
        .map(|name| name.trim().to_owned())
        .collect()
}

/// Whether a text fits a terminal of 80 by 24.
pub fn fits_one_screen(text: &str) -> bool {
    let rows = |line: &str| line.chars().count().div_ceil(80).max(1);
    text.lines().map(rows).sum::<usize>() <= 24
}

#[test]
fn the_help_lists_each_command_once_with_the_main_ones_first() {
    let lab = Lab::new();
    let help = lab.sh("sidelight --help");
    assert!(fits_one_screen(&help), "{help}");
    let mut listed = commands(&lab);
    assert_eq!(
        listed[..5],
        ["check", "sessions", "coverage", "run", "inspect"]
    );
    let last = [
        "schema",
        "validate",
        "conform",
        "mcp",
        "jobs",
        "questions",
        "answer",
    ];
    assert_eq!(listed[listed.len() - 7..], last);
    listed.sort();
    let paged =
        lab.sh(r"sidelight man --output - | tar -t | sed -n 's/^sidelight-\(.*\)\.1$/\1/p' | sort");
    assert_eq!(listed, Vec::from_iter(paged.lines()));
    assert_eq!(lab.try_sh("sidelight").err, lab.sh("sidelight help"));
}

/// Each takes a line, and prints what its shell offers at the end of it.
const COMPLETERS: [(&str, &str); 3] = [
    (
        "bash",
        r#". ../bash; read -ra COMP_WORDS <<<"$1"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _sidelight sidelight "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#,
    ),
    ("fish", "source ../fish; complete -C $argv[1]"),
    (
        "zsh",
        r#"zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell 'autoload compinit; compinit -u; . ../zsh; setopt no_list_ambiguous; bindkey -e'
        zpty -w shell "$1"$'\t\C-a'"echo "; zpty -w shell "echo en''ded"
        zpty -r shell seen '*ended*'; print -r -- $seen"#,
    ),
];

#[test]
fn each_shell_offers_the_ids_of_tasks_where_one_may_stand() {
    needs!("bash", "fish", "zsh");
    let lab = Lab::new();
    lab.sh(
        "sidelight begin --id review-one; sidelight begin --id review-two
        sidelight begin --id review-far --store ../other",
    );
    for (shell, completer) in COMPLETERS {
        lab.sh(&format!("sidelight completions {shell} >../{shell}"));
        lab.write("../completer", completer);
        for (line, offered) in [
            ("inspect --all re", &["one", "two"][..]),
            ("run --resume re", &["one", "two"]),
            ("end --store ../other re", &["far"]),
            ("show review-on", &["one"]),
            ("run --id re", &[]),
            ("inspect --output re", &[]),
        ] {
            let mut command = lab.command(&format!("{shell} ../completer 'sidelight {line}'"));
            command.env("TERM", "dumb");
            let printed = crate::lab::Running::new(command).finish().out;
            let mut found = vec!["one", "two", "far"];
            found.retain(|end| printed.contains(&format!("review-{end}")));
            assert_eq!(found, offered, "{shell}: {line}: {printed}");
        }
        let hosts = lab
            .try_sh(&format!(
                "TERM=dumb {shell} ../completer 'sidelight setup cl'"
            ))
            .out;
        assert!(hosts.contains("claude-code"), "{shell}: {hosts}");
    }
}

#[test]
fn a_dash_is_standard_output_for_every_output_flag() {
    let lab = Lab::new();
    lab.run("--input A", "cat A");
    lab.write("chat.json", r#"[{"role": "user", "content": "Hello"}]"#);
    let mut tried = Vec::new();
    for (command, filter, words) in [
        ("check chat.json", "cat", "No warning"),
        ("inspect t", "cat", "no_report"),
        ("coverage t --format json", "cat", "undecided"),
        ("export t --format in-toto", "cat", "predicateType"),
        ("export t --format openprose", "tar -t", "handoffs/001.json"),
        ("schema", "tar -xO", "$schema"),
        ("man", "tar -t", "sidelight-run.1"),
    ] {
        let printed = lab.sh(&format!("sidelight {command} --output - | {filter}"));
        assert!(printed.contains(words), "{command}: {printed}");
        assert!(!lab.path("-").exists(), "{command}");
        tried.extend(command.split(' ').next());
    }
    for name in commands(&lab) {
        let has_flag = lab
            .sh(&format!("sidelight {name} -h"))
            .contains("--output <");
        assert_eq!(has_flag, tried.contains(&&*name), "{name}");
    }
}
