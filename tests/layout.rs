//! The source keeps the order and the style that ARCHITECTURE.md gives.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use regex_lite::Regex;

use crate::lab::repository;

/// The program's modules, in the order of the table that lists them.
fn documented_order() -> Vec<String> {
    let page = fs::read_to_string(repository().join("ARCHITECTURE.md")).unwrap();
    let section = page
        .split("\n## ")
        .find(|section| section.starts_with("The program"))
        .unwrap();
    let first_cells = section
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split_once('`'));
    first_cells.map(|(name, _)| name.to_owned()).collect()
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = glob::glob(&format!(
        "{}/**/*.rs",
        glob::Pattern::escape(folder.to_str().unwrap())
    ));
    paths.unwrap().map(Result::unwrap).collect()
}

/// The top-level modules that a source text names. `depth` is how far below the crate's root its own module is.
fn modules_named(source: &str, depth: usize) -> BTreeSet<String> {
    let code = Regex::new("//.*").unwrap().replace_all(source, "");
    let root = Regex::new(&format!(r"\bcrate::|(?:super::){{{depth}}}")).unwrap();
    let mut named = BTreeSet::new();
    for found in root.find_iter(&code) {
        named.extend(first_names(&code[found.end()..]));
    }
    named
}

/// The first name of a path, or of each path in a `{…}` list.
fn first_names(path: &str) -> Vec<String> {
    let word = |text: &str| {
        String::from_iter(
            text.trim_start()
                .chars()
                .take_while(|c| c.is_alphanumeric() || *c == '_'),
        )
    };
    if !path.starts_with('{') {
        return vec![word(path)];
    }
    let mut names = Vec::new();
    let mut depth = 0;
    for (at, character) in path.char_indices() {
        match character {
            '{' => depth += 1,
            '}' if depth == 1 => break,
            '}' => depth -= 1,
            _ => {}
        }
        if depth == 1 && "{,".contains(character) {
            names.push(word(&path[at + 1..]));
        }
    }
    names
}

#[test]
fn the_table_lists_every_module_and_main_is_the_only_loose_file() {
    let entries = fs::read_dir(repository().join("sidecar/src")).unwrap();
    let found =
        BTreeSet::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    let expected = documented_order().into_iter().chain(["main.rs".to_owned()]);
    assert_eq!(found, expected.collect());
}

#[test]
fn a_module_uses_only_those_above_it() {
    let order = documented_order();
    let source = repository().join("sidecar/src");
    let mut faults = Vec::new();
    for (place, module) in order.iter().enumerate() {
        for file in rust_files(&source.join(module)) {
            let name = file.strip_prefix(&source).unwrap();
            let depth = name.components().count() - usize::from(name.ends_with("mod.rs"));
            let text = fs::read_to_string(&file).unwrap();
            let named = modules_named(&text, depth);
            for below in order[place + 1..]
                .iter()
                .filter(|below| named.contains(*below))
            {
                faults.push(format!("{} uses {below}", name.display()));
            }
            if module != "cli" && text.contains("clap::") {
                faults.push(format!("{} uses clap", name.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_way_to_name_a_module_is_seen() {
    let source = "use crate::{os::{files, view}, store};\nfn f() { crate::cli::g(); super::super::mcp::h(); super::own(); } // crate::ledger";
    assert_eq!(
        Vec::from_iter(modules_named(source, 2)),
        ["cli", "mcp", "os", "store"]
    );
}

#[test]
fn no_decision_hides_in_a_combinator_and_no_result_is_thrown_away() {
    let hidden = Regex::new(r"\.filter\(\|_\||match \(\) \{|let _ =|\| _ =").unwrap();
    for folder in [
        "sidecar/src",
        "sidecar/lines/src",
        "sidecar/transcript/src",
        "profile/src",
    ] {
        for file in rust_files(&repository().join(folder)) {
            let text = fs::read_to_string(&file).unwrap();
            assert_eq!(
                hidden.find(&text).map(|found| found.as_str()),
                None,
                "in {}",
                file.display()
            );
            assert!(
                text.starts_with("//! "),
                "{} does not say what its job is",
                file.display()
            );
        }
    }
}
