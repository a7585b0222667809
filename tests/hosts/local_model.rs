//! The example that runs a real model, held against the requests in its server's log.

use std::{env, time::Duration};

use super::*;
use crate::lab::{Running, repository};

#[test]
fn the_lines_of_a_real_model_are_those_that_its_server_got_whatever_it_says() {
    needs!(
        "root",
        "the local model",
        "the Python packages",
        "llama-server",
        "curl",
        "git",
        "ip"
    );
    let s = Stage::new(Claude, Lab::new());
    s.mark_files(&[("A", 60), ("B", 60)]);
    let [model, python, path] = ["SIDELIGHT_TEST_MODEL", "SIDELIGHT_TEST_PYTHON", "PATH"]
        .map(|name| env::var(name).unwrap());
    let example = repository().join("examples/local-model/run.sh");
    let line = format!(
        "PATH=$(dirname {python}):$PATH:{path} SERVER_LOG=../server.log {} {model} A B",
        example.display()
    );
    let offline = [
        "unshare",
        "--net",
        "sh",
        "-c",
        "ip link set lo up && exec \"$@\"",
        "sh",
    ];
    let mut running = Running::new(s.lab.command_within(&offline, &line));
    running.limit = Duration::from_secs(600);
    eprintln!("{}", running.finish().ok());

    let requests = s.lab.sh("grep -a 'request:.*\"messages\"' ../server.log");
    let came = s.lines_in(&requests);
    assert!(
        !came.whole.is_empty(),
        "the model asked for no line: {requests}"
    );
    let seen = s.lab.inspect(s.lab.sh("ls ../store/tasks").trim());
    for name in ["A", "B"] {
        s.assert_exact(&came, name, seen.by_tools(name));
        // Two reads cannot give all of a file.
        if seen.file(name)["reported"][0]["scope"] == "full" {
            assert_eq!(seen.verdict(name), "contradicted");
        }
    }
}
