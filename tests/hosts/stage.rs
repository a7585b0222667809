//! Starts a host against the scripted model.

use std::{collections::BTreeSet, fs, time::Duration};

use serde_json::{Value, json};

use crate::lab::{Done, Lab, Running};

const MODEL: &str = "http://127.0.0.1:8765";
pub const PROVIDER: &str =
    r#"{name="X",base_url="http://127.0.0.1:8765/v1",env_key="KEY",wire_api="responses"}"#;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Host {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Opencode2,
    Kilo,
    Copilot,
    Pi,
    Qwen,
    Cline,
}

pub struct Stage {
    pub host: Host,
    pub lab: Lab,
}

impl Stage {
    pub fn new(host: Host, lab: Lab) -> Self {
        eprintln!("on {host:?}, as {}", lab.sh("id -un").trim());
        lab.install("tests/hosts/model.py");
        let stage = Self { host, lab };
        stage.commit();
        stage
    }

    pub fn commit(&self) {
        // Git opens a file that is as new as its index, and the hosts run `git status` by themselves.
        self.lab.sh(
            "touch -d '1 hour ago' *; git init -q; git add .; git -c user.name=t -c user.email=t@t commit -qm files",
        );
    }

    /// Runs the host under `sidelight run`, as task `t`.
    pub fn run(&self, flags: &str, prompt: &str, script: Value) -> Done {
        self.play(&format!("sidelight run --id t {flags} --"), prompt, script)
    }

    pub fn play(&self, wrapper: &str, prompt: &str, script: Value) -> Done {
        self.play_with(wrapper, "", prompt, script)
    }

    /// The same, with more flags for the host.
    pub fn play_with(&self, wrapper: &str, flags: &str, prompt: &str, script: Value) -> Done {
        let prompt = format!("'ROLE=main {prompt}'");
        let provider = format!("'model_providers.X={PROVIDER}'");
        let trust = if wrapper.is_empty() {
            "--dangerously-bypass-hook-trust"
        } else {
            ""
        };
        let host = match self.host {
            Host::Claude => {
                format!(
                    "claude -p {prompt} --permission-mode dontAsk --allowedTools Read,Bash,Agent,SendMessage,mcp__ledger"
                )
            }
            Host::Codex => format!(
                "codex exec {trust} -s workspace-write -c model_provider=X -c {provider} {prompt}"
            ),
            Host::Gemini => format!("gemini -p {prompt} -m gemini-2.5-pro --approval-mode yolo"),
            Host::Opencode | Host::Opencode2 => format!("opencode run {prompt}"),
            Host::Kilo => format!("kilo run --auto {prompt}"),
            Host::Copilot => {
                format!(
                    "copilot -p {prompt} --silent --allow-all-tools --allow-all-paths --no-auto-update"
                )
            }
            Host::Pi => format!("pi --provider stub --model stub -p {prompt}"),
            Host::Qwen => format!("qwen --auth-type openai --yolo -p {prompt}"),
            Host::Cline => format!("cline --yolo {prompt}"),
        };
        self.perform(&format!("{wrapper} {host} {flags}"), script)
    }

    /// Runs the commands on a page of the manual, as they stand.
    pub fn follow(&self, page: &str, script: Value) -> Done {
        let provider = format!("model_provider = 'X'\nmodel_providers.X = {PROVIDER}");
        self.lab
            .write("../commands", crate::manual::blocks(page, "sh host"));
        self.lab.sh("mkdir -p ../home/.codex");
        self.lab.write("../home/.codex/config.toml", provider);
        self.perform("sh -e ../commands", script)
    }

    pub fn perform(&self, command: &str, script: Value) -> Done {
        self.lab.write("../script.json", script.to_string());
        self.write_settings();
        let mut offline = vec!["unshare", "--net"];
        if self.host == Host::Opencode2 {
            // So that its background service ends with the test.
            offline.extend(["--pid", "--fork", "--mount-proc"]);
        }
        offline.extend(["sh", "-c", "ip link set lo up && exec \"$@\"", "sh"]);
        let packages = std::env::var("SIDELIGHT_TEST_HOSTS").unwrap() + "/node_modules";
        let (own_programs, first) = match self.host {
            Host::Opencode2 => ("@opencode/cli-linux-x64/bin", String::new()),
            Host::Kilo => ("@kilocode/cli-linux-x64/bin", String::new()),
            Host::Cline => (
                ".bin",
                format!(
                    "cline auth -p openai-compatible -k dummy -m stub -b {MODEL}/v1 >/dev/null;"
                ),
            ),
            _ => (".bin", String::new()),
        };
        let line = format!(
            "rm -f ../log; PATH={packages}/{own_programs}:{packages}/.bin:$PATH; {first} exec model.py ../script.json ../log {command}"
        );
        let mut command = self.lab.command_within(&offline, &line);
        command.envs(self.variables());
        let mut running = Running::new(command);
        running.limit = Duration::from_secs(240);
        let done = running.finish();
        assert!(done.status.success(), "{done:?}");
        done
    }

    fn write_settings(&self) {
        if self.host == Host::Gemini {
            let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}});
            self.lab.sh("mkdir -p ../home/.gemini");
            self.lab.write(
                "../home/.gemini/settings.json",
                format!("// The user's own.\n{settings}"),
            );
            self.setup("--install");
        }
        if self.host == Host::Pi {
            let stub = json!({"baseUrl": format!("{MODEL}/v1"), "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "stub"}]});
            self.lab.sh("mkdir -p ../home/.pi/agent");
            self.lab.write(
                "../home/.pi/agent/models.json",
                json!({"providers": {"stub": stub}}).to_string(),
            );
        }
    }

    /// They aim each host at the scripted model, and keep it from asking for anything else.
    fn variables(&self) -> Vec<(&'static str, String)> {
        let address = format!("{MODEL}/v1");
        let mut opencode = json!({"model": "anthropic/claude-sonnet-4-5", "provider": {"anthropic": {"options": {"baseURL": address}}}});
        if matches!(self.host, Host::Opencode2 | Host::Kilo) {
            let models = json!({"stub": {"limit": {"context": 200_000, "output": 8000}}});
            let stub = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": address, "apiKey": "dummy"}, "models": models});
            opencode = json!({"model": "stub/stub", "provider": {"stub": stub}});
        }
        let mut groups: Vec<(&[&'static str], String)> = vec![
            (
                &["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "KEY"],
                "dummy".into(),
            ),
            (
                &["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"],
                MODEL.into(),
            ),
            (&["COPILOT_PROVIDER_BASE_URL"], address.clone()),
            (&["COPILOT_MODEL", "OPENAI_MODEL"], "stub".into()),
            (
                &[
                    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
                    "OPENCODE_DISABLE_MODELS_FETCH",
                    "KILO_DISABLE_MODELS_FETCH",
                    "PI_OFFLINE",
                ],
                "1".into(),
            ),
            (
                &[
                    "GEMINI_CLI_TRUST_WORKSPACE",
                    "COPILOT_OFFLINE",
                    "npm_config_offline",
                ],
                "true".into(),
            ),
            (&["npm_config_fetch_retries"], "0".into()),
            (
                &["OPENCODE_CONFIG_CONTENT", "KILO_CONFIG_CONTENT"],
                opencode.to_string(),
            ),
        ];
        if self.host == Host::Qwen {
            groups.extend([
                (&["OPENAI_API_KEY"][..], "dummy".into()),
                (&["OPENAI_BASE_URL"], address),
            ]);
        }
        let of_group = |(names, value): (&[&'static str], String)| {
            Vec::from_iter(names.iter().map(|name| (*name, value.clone())))
        };
        groups.into_iter().flat_map(of_group).collect()
    }

    /// `flag` is `--install` or `--remove`.
    pub fn setup(&self, flag: &str) {
        let host = format!("{:?}", self.host).to_lowercase();
        self.lab.sh(&format!("sidelight setup {host} {flag}"));
    }

    /// A hook that adds to the context, and an MCP server that leaves a file.
    pub fn add_users_hook_and_server(&self) {
        let hook = "echo USERS-HOOK; cat B";
        let server = format!("touch {}", self.lab.beside("home/server-started").display());
        self.lab.sh("cd ../home; mkdir -p .claude .codex");
        let hooks =
            json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": hook}]}]}});
        self.lab
            .write("../home/.claude/settings.json", hooks.to_string());
        self.lab.write(
            "../home/.claude.json",
            json!({"mcpServers": {"own": {"command": "sh", "args": ["-c", server]}}}).to_string(),
        );
        let config = self.lab.beside("home/.codex/config.toml");
        let trusted = json!({"event_name": "session_start", "hooks": [{"async": false, "command": hook, "timeout": 9, "type": "command"}]});
        let hash = sidelight_profile::Digest::of(trusted.to_string().as_bytes());
        self.lab.write(
            "../home/.codex/config.toml",
            format!(
                "mcp_servers.own = {{command = 'sh', args = ['-c', '{server}']}}
             hooks.SessionStart = [{{hooks = [{{type = 'command', command = '{hook}', timeout = 9}}]}}]
             hooks.state.'{}:session_start:0:0'.trusted_hash = '{hash}'",
                config.display()
            ),
        );
    }

    pub fn requests(&self, role: &str) -> Vec<String> {
        let log = fs::read_to_string(self.lab.beside("log")).unwrap();
        log.lines()
            .filter(|line| line.starts_with(&format!("{{\"role\": \"{role}\"")))
            .map(str::to_owned)
            .collect()
    }

    pub fn last_request(&self, role: &str) -> String {
        self.requests(role).pop().unwrap()
    }

    /// The child of `t` whose dispatch holds these words.
    pub fn child_told(&self, words: &str) -> String {
        self.lab
            .sh(&format!(
                "cd ../store/tasks; grep -l {words} t.*/handoffs/001.json | cut -d/ -f1"
            ))
            .trim()
            .to_owned()
    }

    /// The instruction files in the dispatch.
    pub fn instructions(&self) -> Vec<String> {
        let dispatch: Value =
            serde_json::from_slice(&fs::read(self.lab.task("t/handoffs/001.json")).unwrap())
                .unwrap();
        let items = dispatch["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|item| item["role"] == "instructions");
        items
            .map(|item| {
                item["path"]
                    .as_str()
                    .unwrap()
                    .split_once("/work/")
                    .unwrap()
                    .1
                    .to_owned()
            })
            .collect()
    }

    /// Asserts that each line in a role's requests is in its task's record. Gives how many recorded lines never came.
    pub fn assert_within_lines(&self, role: &str, task: &str) -> usize {
        let mut came = BTreeSet::new();
        for request in self.requests(role) {
            for (at, _) in request.match_indices(" line ") {
                let name = ["A", "B", "C", "D", "big", "long"]
                    .into_iter()
                    .find(|name| request[..at].ends_with(name));
                let digits: String = request[at + 6..]
                    .chars()
                    .take_while(char::is_ascii_digit)
                    .collect();
                came.extend(name.map(str::to_owned).zip(digits.parse::<u64>().ok()));
            }
        }
        let mut recorded = BTreeSet::new();
        for file in self.lab.inspect(task).json["files"].as_array().unwrap() {
            let name = file["path"].as_str().unwrap().rsplit('/').next().unwrap();
            for range in file["observed"]
                .as_array()
                .unwrap()
                .iter()
                .flat_map(|seen| seen["lines"].as_array())
                .flatten()
            {
                recorded.extend(
                    (range[0].as_u64().unwrap()..=range[1].as_u64().unwrap())
                        .map(|line| (name.to_owned(), line)),
                );
            }
        }
        assert!(!came.is_empty());
        assert_eq!(
            came.difference(&recorded).take(5).collect::<Vec<_>>(),
            Vec::<&(String, u64)>::new()
        );
        recorded.difference(&came).count()
    }
}
