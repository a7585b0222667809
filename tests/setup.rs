//! `setup --install` and `--remove`, on settings files. `hosts` shows that the real hosts obey them.

use std::fs;

use crate::lab::Lab;

const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/config.toml";

const JSON: &str = r#"// My settings.
{
    "model": "large", // It is worth it.
    "hooks": {
        /* Mine first. */
        "Stop": [
            { "hooks": [{ "type": "command", "command": "say done" }] }
        ]
    },
    "price": 1.50
}
"#;

const TOML: &str = r#"# My settings.
model   = 'large' # It is worth it.

[[hooks.Stop]]
[[hooks.Stop.hooks]]
type = "command"
command = "say done"

# A server of my own.
[mcp_servers.own]
command = "serve"
"#;

fn write(lab: &Lab, file: &str, text: impl AsRef<[u8]>) {
    lab.sh(&format!("mkdir -p \"$(dirname ~/{file})\""));
    lab.write(&format!("../home/{file}"), text);
}

fn read(lab: &Lab, file: &str) -> String {
    fs::read_to_string(lab.beside("home").join(file)).unwrap()
}

fn count_hooks(text: &str) -> usize {
    text.matches(" hook --adapter ").count()
}

#[test]
fn the_users_text_is_kept_and_a_second_time_changes_nothing() {
    let inline = "hooks.Stop = [{hooks = [{type = 'command', command = 'say done'}]}] # Mine.\nmcp_servers = {own = {command = 'serve'}}\n";
    for (host, file, before, hooks) in [
        ("claude-code", CLAUDE, JSON.to_owned(), 10),
        (
            "claude-code",
            CLAUDE,
            format!("\u{feff}{}", JSON.replace('\n', "\r\n")),
            10,
        ),
        ("gemini", ".gemini/settings.json", JSON.to_owned(), 1),
        (
            "opencode",
            ".config/opencode/opencode.json",
            JSON.to_owned(),
            0,
        ),
        ("codex", CODEX, TOML.to_owned(), 7),
        ("codex", CODEX, TOML.replace('\n', "\r\n"), 7),
        ("codex", CODEX, inline.to_owned(), 7),
    ] {
        let lab = Lab::unprivileged();
        write(&lab, file, &before);
        let setup = |flag: &str| lab.sh(&format!("sidelight setup {host} {flag}"));
        assert!(setup("--install").starts_with("Added Sidelight to /"));
        let installed = read(&lab, file);
        assert_eq!(count_hooks(&installed), hooks, "{installed}");
        assert!(installed.contains("sidelight") && installed.contains("say done"));
        assert!(!setup("--install").contains("Added"));
        assert_eq!(read(&lab, file), installed);
        assert!(setup("--remove").starts_with("Removed Sidelight from /"));
        assert_eq!(read(&lab, file), before);
        assert!(!setup("--remove").contains("Removed"));
        assert_eq!(lab.sh("grep -rl sidelight ~ || true"), "");
    }
}

#[test]
fn a_program_or_a_store_that_has_moved_replaces_its_old_entries_in_their_places() {
    let lab = Lab::unprivileged();
    lab.sh("sidelight setup codex --install --store ../old");
    let mine = r#", {hooks = [{type = "command", command = "say done"}]}]"#;
    let with_mine = read(&lab, CODEX).replace("}] }]", &format!("}}] }}{mine}"));
    assert_eq!(with_mine.matches("say done").count(), 7, "{with_mine}");
    write(
        &lab,
        CODEX,
        format!("{with_mine}enabled = false # For now.\n"),
    );
    lab.sh("sidelight setup codex --install --store ../new");
    let moved = read(&lab, CODEX);
    assert!(!moved.contains("/old") && moved.contains("enabled = false # For now."));
    for line in moved.lines().filter(|line| line.contains("say done")) {
        assert!(line.find("/new").unwrap() < line.find("say done").unwrap());
    }
    assert_eq!(count_hooks(&moved), 7);
}

#[test]
fn a_hook_that_was_merged_by_hand_is_found_beside_the_users_own() {
    let lab = Lab::unprivileged();
    let ours = r#"{"command": "/opt/sidelight hook --adapter claude-code --store /s"}"#;
    let mixed =
        format!(r#"{{"hooks": {{"Stop": [{{"hooks": [{{"command": "mine"}}, {ours}]}}]}}}}"#);
    write(&lab, CLAUDE, mixed);
    lab.sh("sidelight setup claude-code --install");
    assert_eq!(count_hooks(&read(&lab, CLAUDE)), 10);
    lab.sh("sidelight setup claude-code --remove");
    let left: serde_json::Value = serde_json::from_str(&read(&lab, CLAUDE)).unwrap();
    assert_eq!(
        left.to_string(),
        r#"{"hooks":{"Stop":[{"hooks":[{"command":"mine"}]}]}}"#
    );
}

#[test]
fn a_file_that_cannot_be_edited_is_named_and_no_file_changes() {
    let deep = "[".repeat(100_000);
    for (text, cause) in [
        (&b"{\"a\": 1 \"b\": 2}"[..], "not JSON"),
        (b"[]", "does not hold an object"),
        (b"{\"mcpServers\": 5}", "`mcpServers`"),
        (b"{\"mcpServers\": {}, \"mcpServers\": {}}", "twice"),
        (b"{\"a\": \"\xff\"}", "not UTF-8"),
        (deep.as_bytes(), "not JSON"),
    ] {
        let lab = Lab::unprivileged();
        write(&lab, ".claude.json", text);
        let done = lab.try_sh("sidelight setup claude-code --install");
        assert!(done.exits(2, cause).err.contains(".claude.json"));
        assert_eq!(lab.sh("ls -A ~"), ".claude.json\n");
        assert_eq!(fs::read(lab.beside("home/.claude.json")).unwrap(), text);
    }
    let lab = Lab::unprivileged();
    write(&lab, CODEX, "key = 'a secret");
    let done = lab.try_sh("sidelight setup codex --install");
    assert!(!done.exits(2, "line 1").err.contains("secret"));
    write(&lab, CODEX, "");
    lab.try_sh("chmod 444 ~/.codex/*; sidelight setup codex --install")
        .exits(2, "denied");
    write(&lab, ".config/opencode/plugins/sidelight.js", "mine");
    lab.try_sh("sidelight setup opencode --install")
        .exits(2, "did not write it");
    lab.sh("sidelight setup opencode --remove; grep mine ~/.config/opencode/plugins/*");
    lab.try_sh("sidelight setup generic --install")
        .exits(2, "no settings to edit");
}

#[test]
fn a_write_that_fails_leaves_the_old_file_whole() {
    let lab = Lab::unprivileged();
    write(&lab, CLAUDE, JSON);
    lab.try_sh("trap '' XFSZ; ulimit -f 1; sidelight setup claude-code --install")
        .exits(2, "settings.json");
    assert_eq!(read(&lab, CLAUDE), JSON);
    assert_eq!(lab.sh("ls -A ~/.claude"), "settings.json\n");
}

#[test]
fn symlinks_modes_and_the_hosts_own_variables_are_honoured() {
    let lab = Lab::unprivileged();
    let script = "sidelight setup codex --remove >/dev/null; ls -A ~
        mkdir ~/codex; echo '# Mine.' >dotfile; chmod 640 dotfile; ln -s $PWD/dotfile ~/codex/config.toml
        CODEX_HOME=~/codex sidelight setup codex --install >/dev/null
        CLAUDE_CONFIG_DIR=~/claude sidelight setup claude-code --install >/dev/null
        stat -c %a dotfile; grep -c ' hook ' dotfile; cd; find . -type f | sort";
    assert_eq!(
        lab.sh(script),
        "640\n7\n./claude/.claude.json\n./claude/settings.json\n"
    );
}

#[test]
fn a_worker_gets_one_plugin_of_ours_after_the_users_unless_the_generic_adapter_is_named() {
    let lab = Lab::new();
    let listed = |runs: &str| {
        lab.sh(&format!(
            "CLAUDE_CODE_PLUGIN_DIRS=/mine {runs} sh -c 'echo $CLAUDE_CODE_PLUGIN_DIRS | tr : \"\\n\" |
            while read -r folder; do grep -rhom1 -e \"--task [a-z]*\" $folder || echo $folder; done'"
        ))
    };
    let nested = "sidelight run --id outer -- sidelight run --id inner --";
    assert_eq!(listed(nested), "/mine\n--task inner\n");
    assert_eq!(
        listed("sidelight run -- sidelight run --adapter generic --"),
        "/mine\n"
    );
}

#[test]
fn a_users_own_server_named_sidelight_is_left_and_they_are_told() {
    let claude = r#"{"mcpServers": {"sidelight": {"command": "sidelight", "args": ["mcp", "--policy", "/p.toml"]}}}"#;
    let opencode = r#"{"mcp": {"sidelight": {"command": ["/bin/sidelight", "mcp"]}}}"#;
    let codex = "[mcp_servers.sidelight]\ncommand = 'sidelight'\nargs = ['mcp']\n";
    for (host, file, before) in [
        ("claude-code", ".claude.json", claude),
        ("opencode", ".config/opencode/opencode.json", opencode),
        ("codex", CODEX, codex),
    ] {
        let lab = Lab::unprivileged();
        write(&lab, file, before);
        for flag in ["--install", "--remove"] {
            let said = lab.sh(&format!("sidelight setup {host} {flag}"));
            assert!(read(&lab, file).contains(before), "{host} {flag}");
            assert!(said.contains(".sidelight` in /") && !said.contains("already"));
        }
        assert_eq!(read(&lab, file), before);
    }
    assert!(
        Lab::unprivileged()
            .sh("sidelight help mcp")
            .contains("mcp add ledger")
    );
}

#[test]
fn a_users_hook_that_only_resembles_ours_is_kept() {
    for command in [
        "notify-send done; sidelight hook --adapter claude-code --store /s",
        "/bin/other-tool hook --adapter claude-code --store /s",
        "/bin/true;/bin/sidelight hook --adapter claude-code --store /s",
        "/bin/sidelight hook --adapter claude-code --store /s;say",
        "/bin/sidelight hook --adapter claude-code --store /s 2>>log",
    ] {
        let lab = Lab::unprivileged();
        let before = JSON.replace("say done", command);
        write(&lab, CLAUDE, &before);
        lab.sh("sidelight setup claude-code --install; sidelight setup claude-code --remove");
        assert_eq!(read(&lab, CLAUDE), before);
    }
    let lab = Lab::unprivileged();
    let plugin = ".config/opencode/plugins/sidelight.js";
    lab.sh(
        "sidelight setup opencode --install --store '../o ld'; sidelight setup opencode --install",
    );
    assert!(!read(&lab, plugin).contains("o ld"));
    write(&lab, plugin, "run(\"mine hook --adapter opencode --x\")");
    lab.sh("sidelight setup opencode --remove");
    assert!(read(&lab, plugin).contains("mine"));
}

#[test]
fn installing_again_updates_the_commands_and_keeps_what_the_user_has_changed() {
    for (host, file, old, new) in [
        ("claude-code", CLAUDE, "\"timeout\": 30", "\"timeout\": 90"),
        (
            "claude-code",
            CLAUDE,
            "\"hooks\": [",
            "\"hooks\": [{\"command\": \"mine\"},",
        ),
        ("codex", CODEX, "timeout = 30", "timeout = 90"),
        ("codex", CODEX, "\"approve\"", "\"prompt\""),
        ("gemini", ".gemini/settings.json", "true", "false"),
    ] {
        let lab = Lab::unprivileged();
        write(&lab, CODEX, TOML);
        let install = |store: &str| {
            lab.sh(&format!(
                "sidelight setup {host} --install --store ../{store}"
            ))
        };
        install("old-store");
        let changed = read(&lab, file).replace(old, new);
        assert!(changed.contains(new));
        write(&lab, file, &changed);
        assert!(!install("old-store").contains("Added"));
        install("new-store");
        assert_eq!(read(&lab, file), changed.replace("old-store", "new-store"));
    }
}

#[test]
fn comments_above_our_entries_outlast_them() {
    for (host, file, before, mark, line_end) in [
        ("codex", CODEX, "", "#", "\n"),
        ("codex", CODEX, TOML, "#", "\n"),
        ("codex", CODEX, TOML, "#", "\r\n"),
        ("gemini", ".gemini/settings.json", JSON, "//", "\n"),
    ] {
        let lab = Lab::unprivileged();
        write(&lab, file, before);
        lab.sh(&format!("sidelight setup {host} --install"));
        let mut commented = String::new();
        for (number, line) in read(&lab, file).lines().enumerate() {
            if mark == "#" || line.contains("\"sidelight\":") || line.contains("AfterAgent") {
                commented += &format!("{mark} Note {number}.{line_end}");
            }
            commented += &format!("{line}{line_end}");
        }
        write(&lab, file, &commented);
        lab.sh(&format!("sidelight setup {host} --remove"));
        let left = read(&lab, file);
        let notes = |text: &str| {
            let lines = text.split_inclusive('\n');
            String::from_iter(
                lines
                    .filter(|line| line.contains(" Note "))
                    .map(str::trim_start),
            )
        };
        assert_eq!(notes(&left), notes(&commented), "{left}");
        assert!(!left.contains("sidelight"), "{left}");
    }
}

/// Gives one prompt to a mock of Claude Code under `run`. It calls the hooks in `settings` and in the plugin.
fn count_recorded_prompts(lab: &Lab, settings: &str) -> usize {
    let host = r#"
        for event in SessionStart UserPromptSubmit; do
            for file in "$1" "$CLAUDE_CODE_PLUGIN_DIRS/hooks/hooks.json"; do
                grep -q $event "$file" || continue
                hook=$(grep -om1 '/[^"]* hook --adapter [^"]*' "$file")
                printf '{"hook_event_name": "%s", "session_id": "s", "cwd": "%s", "prompt": "Hello"}' $event "$PWD" |
                    sh -c "$hook" || true
            done
        done"#;
    lab.write("host.sh", host);
    lab.sh(&format!(
        "sidelight run --id script -- sh host.sh {settings}"
    ));
    lab.sh("find ../store -path '*/handoffs/*' -type f -exec grep -l Hello {} + || true")
        .lines()
        .count()
}

#[test]
fn a_scripts_prompt_is_recorded_once_wherever_the_installed_hook_is() {
    for file in [
        "../home/.claude/settings.json",
        ".claude/settings.json",
        ".claude/settings.local.json",
    ] {
        let lab = Lab::unprivileged();
        lab.sh(&format!(
            "sidelight setup claude-code --install; mkdir .claude; mv ~/{CLAUDE} saved; mv saved {file}"
        ));
        assert_eq!(count_recorded_prompts(&lab, file), 1, "{file}");
    }
}

#[test]
fn the_plugin_records_what_no_working_installed_hook_hears() {
    for change in [
        "s,/bin/sidelight,/gone/sidelight,",
        "s,UserPromptSubmit,Notification,",
    ] {
        let lab = Lab::unprivileged();
        lab.sh(&format!(
            "sidelight setup claude-code --install; sed -i {change} ~/{CLAUDE}"
        ));
        assert_eq!(
            count_recorded_prompts(&lab, &format!("~/{CLAUDE}")),
            1,
            "{change}"
        );
    }
}

#[test]
fn the_hook_of_an_adapter_named_by_its_file_finds_it_from_any_folder() {
    let lab = Lab::unprivileged();
    let adapter = r#"name = "mine"
        hooks.dialect = "sidelight"
        hooks.install = [{folder = "~", file = "mine.json", merge = '{"Stop": [{"command": ${hook}}]}'}]"#;
    lab.write("mine.toml", adapter);
    lab.sh("sidelight setup ./mine.toml --install; mkdir moved; mv mine.toml moved; sidelight setup moved/mine.toml --install");
    assert_eq!(count_hooks(&read(&lab, "mine.json")), 1);
    let settings: serde_json::Value = serde_json::from_str(&read(&lab, "mine.json")).unwrap();
    let hook = settings["Stop"][0]["command"].as_str().unwrap();
    let payload =
        r#"{"session": "s", "folder": "/", "moments": [{"moment": "prompt", "text": "Hello"}]}"#;
    assert_eq!(
        lab.try_sh(&format!("cd /; echo '{payload}' | {hook}")).err,
        ""
    );
    lab.sh("grep -rq Hello ../store; sidelight setup moved/mine.toml --remove");
    assert_eq!(count_hooks(&read(&lab, "mine.json")), 0);
}

#[test]
fn under_uv_it_warns_that_the_program_may_go() {
    let lab = Lab::new();
    let install = "sidelight setup codex --install 2>&1";
    assert!(!lab.sh(install).contains("cache"));
    assert!(lab.sh(&format!("UV=/bin/uv {install}")).contains("cache"));
}
