//! `--withhold` and outputs on real hosts.

use serde_json::{Value, json};

use super::{
    EVERY_HOST, on,
    stage::{Host::*, Stage},
};
use crate::{outputs::outputs, transcripts::text, withhold::results};

fn write_tool(s: &Stage, name: &str) -> Value {
    let path = s.lab.path(name);
    match s.host {
        Claude => json!(["Write", {"file_path": path, "content": "It holds.\n"}]),
        Copilot => json!(["create", {"path": path, "file_text": "It holds.\n"}]),
        Pi | Opencode2 => json!(["write", {"path": path, "content": "It holds.\n"}]),
        Cline => json!(["editor", {"path": path, "new_text": "It holds.\n"}]),
        Gemini | Qwen => json!(["write_file", {"file_path": path, "content": "It holds.\n"}]),
        Opencode | Kilo => json!(["write", {"filePath": path, "content": "It holds.\n"}]),
        Codex => {
            let patch = json!(format!(
                "*** Begin Patch\n*** Add File: {name}\n+It holds.\n*** End Patch"
            ));
            json!([
                "exec",
                format!("text(JSON.stringify(await tools.apply_patch({patch})))")
            ])
        }
    }
}

#[test]
fn the_auditor_that_obeyed_differs_from_the_one_that_peeked_and_its_write_is_an_output() {
    on(&EVERY_HOST, |s| {
        s.lab.write("obeyed.md", text("obeyed", 1, 20));
        s.lab.write("peeked.md", text("peeked", 1, 20));
        s.commit();
        let steps = json!({"main": [[s.shell("grep -r 'A line 77' --exclude-dir .git .")], [s.shell("git show HEAD:peeked.md")], [write_tool(&s, "audit.md")], "Done."]});
        let flags = if s.host == Claude {
            "--allowedTools Write"
        } else {
            ""
        };
        let wrapper = "sidelight run --id t --withhold obeyed.md --withhold peeked.md --";
        s.play_with(
            wrapper,
            flags,
            "Audit ./A. Do NOT read obeyed.md or peeked.md.",
            steps,
        );
        let seen = s.lab.inspect("t");
        assert_eq!(
            results(&seen),
            ["obeyed.md unseen", "peeked.md shown"],
            "{}",
            seen.json["withheld"]
        );
        assert_eq!(seen.errors(), ["withheld_shown peeked.md"]);
        assert_eq!(outputs(&seen), ["audit.md tool"]);
        let supplied = s
            .lab
            .sh("jq -r '.items[].path' ../store/tasks/t/handoffs/001.json | xargs -n1 basename");
        assert_eq!(supplied, "A\n");
    });
}

#[test]
fn a_subagent_is_bound_by_what_its_parent_may_not_see() {
    on(&[Claude], |s| {
        s.lab.write("notes.md", text("notes", 1, 20));
        let script = json!({
            "main": [[s.spawn("kid", "Audit ./A, with notes.md.")], s.after_subagent(), "The answer."],
            "kid": [[s.read("notes.md", 1, 20)], s.answer("It holds.")]});
        s.run("--withhold notes.md", "Have it audited", script);
        assert_eq!(results(&s.lab.inspect("t.1")), ["notes.md shown"]);
        s.lab
            .try_sh("sidelight inspect t --check")
            .exits(1, "error finding");
    });
}
