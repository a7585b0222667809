//! `trace`: from a file back through the tasks that it rests on.

use serde_json::Value;

use crate::lab::Lab;

/// Runs a task that makes `output` from `inputs`. Each output differs from all others.
fn make(lab: &Lab, task: &str, inputs: &str, output: &str) {
    let flags = String::from_iter(
        inputs
            .split_whitespace()
            .map(|input| format!(" --input {input}")),
    );
    lab.sh(&format!("sidelight run --id {task}{flags} --produces {output} -- sh -c 'made=$(cat {inputs} </dev/null | cksum); echo {task} $made >{output}'"));
}

/// The file's state, and then each task with its inputs: `paper: finding current study`.
fn traced(lab: &Lab, file: &str) -> Vec<String> {
    let trace = json(lab, file);
    let mut lines = vec![trace["state"].as_str().unwrap().to_owned()];
    for step in trace["tasks"].as_array().unwrap() {
        let inputs = step["inputs"].as_array().unwrap().iter().map(|input| {
            let name = input["path"].as_str().unwrap().rsplit('/').next().unwrap();
            format!(" {name} {} {}", input["state"], input["made_by"])
        });
        lines.push(
            format!("{}:{}", step["task"], Vec::from_iter(inputs).join(",")).replace('"', ""),
        );
    }
    lines
}

fn json(lab: &Lab, file: &str) -> Value {
    serde_json::from_str(&lab.sh(&format!("sidelight trace {file} --format json"))).unwrap()
}

/// Writes `../session`, a transcript in which the model gets the first lines of a file.
fn save_session_that_reads(lab: &Lab, name: &str, lines: u32) {
    let folder = lab.path("").display().to_string();
    crate::transcripts::Claude::in_folder(&folder, "s", "Look")
        .reads(name, 1, lines)
        .save(lab, "../session");
}

fn chain() -> Lab {
    let lab = Lab::unprivileged();
    make(&lab, "study", "A", "finding");
    make(&lab, "paper", "finding", "paper");
    lab
}

#[test]
fn a_result_is_stale_once_an_input_upstream_has_changed_or_gone() {
    let lab = chain();
    assert_eq!(
        traced(&lab, "paper"),
        [
            "current",
            "paper: finding current study",
            "study: A current null"
        ]
    );
    lab.sh("sidelight trace paper --check; echo more >>A");
    assert_eq!(
        traced(&lab, "paper"),
        [
            "stale",
            "paper: finding current study",
            "study: A changed null"
        ]
    );
    let done = lab.try_sh("sidelight trace paper --check").exits(1, "");
    assert!(
        done.out.starts_with("paper is stale: it rests on A,"),
        "{done:?}"
    );
    lab.sh("rm A");
    assert_eq!(traced(&lab, "paper")[2], "study: A gone null");
}

#[test]
fn a_version_that_no_task_made_is_untraced() {
    let lab = chain();
    lab.sh("echo edited >>paper");
    assert_eq!(traced(&lab, "paper"), ["untraced"]);
    let done = lab.try_sh("sidelight trace paper --check").exits(1, "");
    assert!(
        done.out
            .contains("task paper made it, and it has changed since"),
        "{done:?}"
    );
    assert_eq!(traced(&lab, "B"), ["untraced"]);
    lab.try_sh("sidelight trace nothing")
        .exits(2, "cannot trace nothing");
    lab.try_sh("sidelight trace .").exits(2, "cannot trace .");
}

#[test]
fn a_copy_and_an_imported_bundle_still_link() {
    let lab = chain();
    lab.sh("cp paper copy");
    make(&lab, "talk", "copy", "talk");
    assert_eq!(
        traced(&lab, "talk")[..2],
        ["current", "talk: copy current paper"]
    );
    lab.sh("for task in study paper talk; do sidelight export $task --format bundle --output ../$task.tar; done; rm -r ../store
        for task in talk study paper; do sidelight import ../$task.tar; done");
    assert_eq!(
        traced(&lab, "talk"),
        [
            "current",
            "talk: copy current paper",
            "paper: finding current study",
            "study: A current null"
        ]
    );
}

#[test]
fn a_file_that_each_cycle_rewrites_does_not_make_the_result_stale() {
    let lab = chain();
    make(&lab, "study-2", "paper B", "finding");
    make(&lab, "paper-2", "paper finding", "paper");
    assert_eq!(
        traced(&lab, "paper"),
        [
            "current",
            "paper-2: finding current study-2, paper superseded paper",
            "study-2: B current null, paper superseded paper",
            "paper: finding superseded study",
            "study: A current null"
        ]
    );
    // This one is no step of the paper's chain.
    make(&lab, "study-3", "C", "finding");
    assert_eq!(
        traced(&lab, "paper")[..2],
        [
            "stale",
            "paper-2: finding changed study-2, paper superseded paper"
        ]
    );
}

#[test]
fn of_two_makers_of_the_same_bytes_the_one_that_came_before_the_use_counts() {
    let lab = Lab::unprivileged();
    let same = |task: &str| {
        lab.sh(&format!(
            "sidelight run --id {task} --produces same -- sh -c 'echo the same >same'"
        ))
    };
    same("first");
    make(&lab, "user", "same", "result");
    same("second");
    assert_eq!(
        traced(&lab, "result"),
        ["current", "user: same current first", "first:"]
    );
    assert_eq!(traced(&lab, "same"), ["current", "second:"]);
    assert_eq!(json(&lab, "same")["also_made_by"][0], "first");
}

#[test]
fn a_trace_says_that_it_ends_at_a_pruned_task() {
    let lab = chain();
    lab.backdate("study");
    lab.sh("sidelight prune --older-than 30d; test ! -e ../store/tasks/study");
    assert_eq!(
        traced(&lab, "paper"),
        ["current", "paper: finding current null"]
    );
    assert_eq!(
        json(&lab, "paper")["tasks"][0]["inputs"][0]["pruned_maker"],
        "study"
    );
    assert!(
        lab.sh("sidelight trace paper")
            .contains("made by study, which has been pruned")
    );
}

#[test]
fn a_prior_task_is_a_step_and_each_step_has_its_errors() {
    let lab = Lab::unprivileged();
    lab.sh(r#"sidelight run --id early --input A --input B -- sh -c 'cat A; echo "{\"files\": [{\"path\": \"A\", \"scope\": \"full\"}], and" >$SIDELIGHT_REPORT'"#);
    lab.run("--produces result", r#"echo 1 >result; report '{"files": [{"path": "A", "scope": "reused_prior", "prior": "early"}]}'"#);
    lab.sh("echo more >>B");
    assert_eq!(
        traced(&lab, "result"),
        ["stale", "t:", "early: A current null, B changed null"]
    );
    assert_eq!(
        json(&lab, "result")["tasks"][1]["errors"][0],
        "invalid_report"
    );
}

#[test]
fn a_file_that_was_shown_and_not_supplied_is_an_input() {
    let lab = crate::transcripts::lab();
    save_session_that_reads(&lab, "B", 25);
    lab.run(
        "--input A --produces result --transcript ../home/s.jsonl",
        "cp ../session ../home/s.jsonl; echo 1 >result",
    );
    lab.sh("echo more >>B");
    assert_eq!(
        traced(&lab, "result"),
        ["stale", "t: A current null, B changed null"]
    );
    assert!(lab.sh("sidelight trace result").contains("lines shown ("));
}

#[test]
fn a_files_name_stays_text_in_a_diagram() {
    let lab = Lab::unprivileged();
    lab.sh(r#"echo 1 >'a"] --> x["<b>'; sidelight run --id t --input a*x* --produces result -- sh -c 'echo 2 >result'"#);
    let diagram = lab.sh("sidelight trace result --format mermaid");
    assert!(
        diagram.contains(r#"f0["a#34;#93; --#62; x#91;#34;#60;b#62;"]"#),
        "{diagram}"
    );
}

#[test]
fn the_index_can_be_deleted_or_damaged_and_follows_the_store() {
    let lab = chain();
    let ask = "sidelight trace paper; sidelight which A --format json; sidelight list --finding no_report --format json";
    let answer = lab.sh(ask);
    for harm in [
        "rm ../store/index.sqlite",
        "echo no database >../store/index.sqlite",
        "truncate -s 5000 ../store/index.sqlite",
        "rm ../store/index.sqlite; chmod a-w ../store",
    ] {
        assert_eq!(lab.sh(&format!("{harm}; {ask}")), answer, "{harm}");
    }
    lab.sh("chmod u+w ../store");
    let tasks_with_a = "sidelight which A --format json | jq -r '.[].task' | xargs";
    assert_eq!(lab.sh(tasks_with_a), "study\n");
    lab.sh("sidelight begin --id later --input B");
    assert_eq!(lab.sh(tasks_with_a), "study\n");
    lab.sh("sidelight handoff later --input A; rm -r ../store/tasks/study");
    assert_eq!(lab.sh(tasks_with_a), "later\n");
}

#[cfg(fanotify)]
#[test]
fn the_observatory_goes_stale_and_its_diagram_is_the_manuals() {
    needs!("python3");
    let lab = Lab::unprivileged();
    lab.install("examples/observatory/cycles.sh");
    lab.install("examples/observatory/agent.py");
    let out = lab.sh("cycles.sh sky");
    assert!(
        out.starts_with("paper.md is current")
            && out.contains("paper.md is stale: it rests on night-1.csv"),
        "{out}"
    );
    assert_eq!(
        lab.sh("cd sky; sidelight trace paper.md --format mermaid"),
        crate::manual::blocks("docs/trace.md", "mermaid")
    );
}

#[test]
fn an_agent_that_reads_and_edits_a_file_rests_on_its_last_maker() {
    let lab = crate::transcripts::lab();
    lab.sh(
        "sidelight run --id study --input A --produces paper -- sh -c 'sed s/A/paper/ A >paper'",
    );
    save_session_that_reads(&lab, "paper", 100);
    lab.run(
        "--produces paper --transcript ../home/s.jsonl",
        "cp ../session ../home/s.jsonl; echo The end. >>paper",
    );
    lab.sh("echo more >>A");
    assert_eq!(
        traced(&lab, "paper"),
        [
            "stale",
            "t: paper superseded study",
            "study: A changed null"
        ]
    );
}

#[test]
fn each_run_of_a_resumed_task_rests_on_the_version_that_it_had() {
    let lab = Lab::unprivileged();
    make(&lab, "a", "A", "first");
    lab.sh("echo more >>A; sidelight run --resume a --produces second -- sh -c 'echo 2 >second'");
    make(&lab, "b", "first second", "both");
    assert_eq!(
        ["first", "second", "both"].map(|file| traced(&lab, file).remove(0)),
        ["stale", "current", "stale"]
    );
}

#[test]
fn runs_that_share_a_declared_folder_do_not_hide_each_others_inputs() {
    for lab in [Lab::new(), Lab::unprivileged()] {
        let meanwhile = "sidelight run --id fast --input A --produces out -- sh -c 'echo a >out/a'";
        lab.run_with(
            "--input B --produces out",
            "mkdir out; pause; echo b >out/b",
            meanwhile,
        );
        lab.sh("echo more >>A");
        assert_eq!(traced(&lab, "out/a")[0], "stale");
        assert_eq!(traced(&lab, "out/b"), ["current", "t: B current null"]);
    }
}

#[test]
fn a_parent_that_declares_its_childs_file_is_a_step_too() {
    let lab = Lab::unprivileged();
    lab.run(
        "--input A --produces result",
        "sidelight run --id kid --produces result -- sh -c 'echo 1 >result'",
    );
    lab.sh("sidelight trace result --check; echo more >>A");
    assert_eq!(
        traced(&lab, "result"),
        ["stale", "kid:", "t: A changed null"]
    );
}

#[test]
fn a_task_that_only_wrote_the_same_bytes_again_does_not_hide_the_maker() {
    let lab = chain();
    lab.sh("cp paper ../saved; sidelight run --id tidy -- cat ../saved >paper");
    assert_eq!(traced(&lab, "paper")[1], "paper: finding current study");
    assert_eq!(json(&lab, "paper")["also_made_by"][0], "tidy");
}

#[test]
fn a_child_that_cannot_be_read_stops_the_check() {
    let lab = Lab::unprivileged();
    lab.run(
        "--produces result",
        "sidelight run --id kid --input A -- cat A | sort >result",
    );
    lab.sh("rm -r ../store/tasks/kid");
    lab.try_sh("sidelight trace result --check")
        .exits(2, "task kid cannot be read");
}

#[test]
fn an_input_that_was_supplied_by_a_symlink_changes_with_the_link() {
    let lab = Lab::unprivileged();
    lab.sh("ln -s A latest");
    make(&lab, "study", "latest", "result");
    lab.sh("sidelight trace result --check; ln -sf B latest");
    assert_eq!(traced(&lab, "result"), ["stale", "study: A changed null"]);
}

#[test]
fn a_step_says_that_its_worker_failed() {
    let lab = Lab::unprivileged();
    lab.try_sh("sidelight run --id t --produces half -- sh -c 'echo 1 >half; exit 3'")
        .exits(3, "");
    assert!(
        lab.sh("sidelight trace half")
            .contains("Task t: ended with exit 3;")
    );
}

#[test]
fn a_damaged_task_stops_the_check_if_it_may_be_upstream() {
    for (record, is_indexed) in [("handoffs", true), ("handoffs", false), ("returns", false)] {
        let lab = chain();
        make(&lab, "aside", "B", "aside");
        lab.sh("echo x >../store/tasks/aside/handoffs/001.json; sidelight trace paper --check");
        lab.sh(&format!("echo x >../store/tasks/study/{record}/001.json"));
        if !is_indexed {
            lab.sh("rm ../store/index.sqlite");
        }
        lab.try_sh("sidelight trace paper --check")
            .exits(2, "cannot check paper: task study cannot be read");
    }
}

#[test]
fn a_child_that_its_parent_no_longer_lists_stops_the_check() {
    let lab = Lab::unprivileged();
    lab.run(
        "--produces result",
        "sidelight run --id kid --input A -- cat A | sort >result",
    );
    lab.sh("cd ../store/tasks/t; rm children/kid.json; jq 'del(.children)' returns/001.json >new; mv new returns/001.json");
    lab.try_sh("sidelight trace result --check")
        .exits(2, "task kid cannot be read");
}

#[test]
fn a_version_that_a_child_had_does_not_hide_its_parents() {
    let lab = Lab::unprivileged();
    let worker = "cp A result; pause; sidelight run --id kid --input A -- true";
    lab.run_with("--input A --produces result", worker, "echo more >>A");
    assert_eq!(traced(&lab, "result")[0], "stale");
}

#[test]
fn an_input_that_goes_back_to_an_earlier_runs_version_has_changed() {
    let lab = Lab::unprivileged();
    make(&lab, "t", "B", "data");
    lab.sh("cp data ../first; echo more >>data; sidelight run --resume t --input data --produces result -- cp data result
        echo end >>result; sidelight run --resume t --produces result -- sh -c 'echo 3 >>result'
        sidelight trace result --check; cp ../first data");
    assert_eq!(traced(&lab, "result")[0], "stale");
}

#[test]
fn a_project_that_has_moved_is_judged_in_its_new_place() {
    let lab = Lab::unprivileged();
    lab.sh("mkdir -p old/code old/out; mv A old; cd old/code
        sidelight run --id t --input ../A --produces ../out -- sh -c 'wc ../A >../out/result'");
    lab.sh("mv old new; sidelight trace new/out/result --check; echo more >>new/A");
    assert_eq!(
        traced(&lab, "new/out/result"),
        ["stale", "t: A changed null"]
    );
}

#[test]
fn a_scratch_file_that_the_agent_wrote_and_read_is_no_input() {
    let lab = crate::transcripts::lab();
    lab.sh("git init -q; echo scratch >.gitignore");
    let write = serde_json::json!({"file_path": lab.path("scratch"), "content": "…"});
    crate::transcripts::Claude::in_folder(&lab.path("").display().to_string(), "s", "Look")
        .calls("Write", write, "File created successfully")
        .reads("scratch", 1, 25)
        .save(&lab, "../session");
    lab.run(
        "--input A --produces result --transcript ../home/s.jsonl",
        "sed s/A/scratch/ A >scratch; cp ../session ../home/s.jsonl; echo 1 >result",
    );
    lab.sh("rm scratch");
    assert_eq!(traced(&lab, "result"), ["current", "t: A current null"]);
}

#[test]
fn a_result_is_stale_once_a_supplied_folder_gains_a_file_from_outside_its_chain() {
    let lab = Lab::new();
    lab.write("data/one.csv", "1\n");
    lab.write("data/.gitignore", "*.log\n");
    lab.sh("sidelight run --id sum --input data --produces data/sum -- sh -c 'cat data/*.csv >data/sum'
        sidelight run --id paper --input data/sum --produces data/paper -- sh -c 'wc data/sum >data/paper'
        echo 2 >data/noise.log; sidelight trace data/paper --check; echo 2 >data/two.csv");
    let done = lab
        .try_sh("sidelight trace data/paper --check")
        .exits(1, "");
    assert!(done.out.contains("has gained data/two.csv"), "{}", done.out);
}

#[cfg(fanotify)]
#[test]
fn a_result_is_stale_once_a_file_changes_that_a_worker_with_no_transcript_opened() {
    for lab in [Lab::new(), Lab::unprivileged()] {
        lab.sh(
            "sidelight run --id t --produces out -- sh -c 'wc A >out; echo x >>D'
            touch A; echo more >>B; echo more >>D; sidelight trace out --check; echo more >>A",
        );
        let done = lab.try_sh("sidelight trace out --check").exits(1, "");
        assert!(done.out.contains("it rests on A,"), "{}", done.out);
    }
}

#[cfg(fanotify)]
#[test]
fn gits_own_opens_make_no_result_stale() {
    needs!("root", "git");
    Lab::new().sh(
        "git init -q; git add .; git -c user.name=t -c user.email=t@t commit -qm files; touch B
        sidelight run --id t --produces out -- sh -c 'git status; wc A >out'
        sidelight which B | grep opened; echo more >>B; sidelight trace out --check",
    );
}

#[cfg(fanotify)]
#[test]
fn past_the_limit_on_hashing_an_opened_files_time_tells_of_a_change() {
    let lab = Lab::new();
    lab.sh("mkdir many; (cd many; seq 1000 3100 | xargs touch)
        sidelight run --id t --produces out -- sh -c 'cat many/* A >out'
        sidelight trace out --check; sleep 0.02; echo more >>many/3100");
    let done = lab.try_sh("sidelight trace out --check").exits(1, "");
    assert!(done.out.contains("touched     many/3100"), "{}", done.out);
}

#[test]
fn a_task_of_the_first_release_is_traced_as_it_was() {
    needs!("root");
    let lab = Lab::new();
    let frozen = crate::lab::repository().join("tests/frozen/sidelight-1-lines");
    let script = format!(
        "mount -t tmpfs none /srv; cp -r {0} /srv/store; mkdir /srv/project; cd /srv/project; tar -xf {0}/project.tar
        echo new >src/c.txt; echo more >>rules.md; sidelight trace count.txt --check --store /srv/store",
        frozen.display()
    );
    lab.sh(&format!("unshare --mount sh -ec '{script}'"));
}
