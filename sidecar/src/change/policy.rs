//! Which changed files need no review. All that a repository says of that is read from the diff's base, so that a change cannot excuse itself.

use std::{
    collections::HashMap,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use gix_ignore::{Search, glob::pattern::Case};
use serde::Deserialize;
use sidelight_profile::{Percent, text};

use super::git::Repository;

const POLICY_FILE: &str = ".sidelight.toml";
const ATTRIBUTES: [&str; 3] = ["linguist-generated", "linguist-vendored", "diff"];
const LOCK_FILES: [&str; 32] = [
    ".terraform.lock.hcl",
    "Cargo.lock",
    "Cartfile.resolved",
    "Chart.lock",
    "Gemfile.lock",
    "Gopkg.lock",
    "MODULE.bazel.lock",
    "Package.resolved",
    "Pipfile.lock",
    "Podfile.lock",
    "bun.lock",
    "bun.lockb",
    "composer.lock",
    "conan.lock",
    "deno.lock",
    "flake.lock",
    "go.sum",
    "go.work.sum",
    "gradle.lockfile",
    "mix.lock",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "packages.lock.json",
    "pdm.lock",
    "pixi.lock",
    "pnpm-lock.yaml",
    "poetry.lock",
    "pubspec.lock",
    "pylock.toml",
    "renv.lock",
    "uv.lock",
    "yarn.lock",
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct PolicyFile {
    exclude: Vec<String>,
    include: Vec<String>,
    fail_under: Option<toml::Value>,
}

pub struct Policy {
    by_flag: Globs,
    exclude: Globs,
    include: Globs,
    /// The attribute that excuses each file, and whether git hides its diff.
    attributes: HashMap<PathBuf, (Option<String>, bool)>,
    pub fail_under: Option<Percent>,
}

/// Patterns as `.gitignore` has them.
struct Globs(Search);

impl Globs {
    fn new(patterns: &[String]) -> Self {
        let from_top = |pattern: &String| {
            pattern
                .trim()
                .strip_prefix('.')
                .filter(|rest| rest.starts_with('/'))
                .unwrap_or(pattern.trim())
                .to_owned()
        };
        let mut search = Search::default();
        search.add_patterns_buffer(
            Vec::from_iter(patterns.iter().map(from_top))
                .join("\n")
                .as_bytes(),
            POLICY_FILE,
            None,
            Default::default(),
        );
        Self(search)
    }

    fn hold(&self, name: &Path) -> bool {
        let mut places = name
            .ancestors()
            .filter(|place| !place.as_os_str().is_empty());
        let nearest = places.find_map(|place| {
            self.0.pattern_matching_relative_path(
                place.as_os_str().as_bytes().into(),
                Some(place != name),
                Case::Sensitive,
            )
        });
        nearest.is_some_and(|found| !found.pattern.is_negative())
    }
}

pub fn is_lock_file(name: &Path) -> bool {
    name.file_name()
        .is_some_and(|own| LOCK_FILES.iter().any(|known| own == *known))
}

impl Policy {
    /// `names` are the changed files, and `exclude` the patterns of the flag.
    pub fn read<'a>(
        repository: &Repository,
        base: &str,
        names: impl Iterator<Item = &'a Path>,
        exclude: &[String],
    ) -> Result<Self> {
        let (file, fail_under) = match repository.file_at(base, POLICY_FILE)? {
            Some(bytes) => parse(&bytes)
                .with_context(|| format!("{POLICY_FILE}, as the diff's base has it, is wrong"))?,
            None => Default::default(),
        };
        let mut attributes: HashMap<PathBuf, (Option<String>, bool)> = HashMap::new();
        for (path, attribute, value) in repository.attributes(base, &ATTRIBUTES, names)? {
            match (&*attribute, &*value) {
                ("diff", "unset") => attributes.entry(path).or_default().1 = true,
                ("diff", _) => {}
                (_, "set" | "true") => attributes.entry(path).or_default().0 = Some(attribute),
                _ => {}
            }
        }
        Ok(Self {
            by_flag: Globs::new(exclude),
            exclude: Globs::new(&file.exclude),
            include: Globs::new(&file.include),
            attributes,
            fail_under,
        })
    }

    /// Why a file need not be shown.
    pub fn excuse(&self, name: &Path) -> Option<String> {
        if self.include.hold(name) {
            None
        } else if self.by_flag.hold(name) {
            Some("--exclude".to_owned())
        } else if self.exclude.hold(name) {
            Some(format!("excluded in {POLICY_FILE}"))
        } else if is_lock_file(name) {
            Some("lock file".to_owned())
        } else {
            self.attributes.get(name)?.0.clone()
        }
    }

    pub fn hides_diff(&self, name: &Path) -> bool {
        self.attributes
            .get(name)
            .is_some_and(|(_, is_hidden)| *is_hidden)
    }
}

fn parse(bytes: &[u8]) -> Result<(PolicyFile, Option<Percent>)> {
    let text = text::decode(bytes)?;
    let file: PolicyFile = toml::from_str(&text).map_err(|fault| {
        let line = fault.span().map_or(1, |span| {
            text.bytes()
                .take(span.start)
                .filter(|byte| *byte == b'\n')
                .count()
                + 1
        });
        anyhow!("line {line}: {}", fault.message())
    })?;
    let typed = file
        .fail_under
        .as_ref()
        .map(|value| value.as_str().map_or(value.to_string(), str::to_owned));
    let least = typed
        .map(|typed| typed.parse())
        .transpose()
        .map_err(|fault| anyhow!("fail-under: {fault}"))?;
    Ok((file, least))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_means_what_it_would_in_gitignore() {
        let globs =
            Globs::new(&["*.snap", "./gen/", "docs/**/*.md", "!keep.snap"].map(str::to_owned));
        for name in [
            "a.snap",
            "x/y/a.snap",
            "gen/a/b.rs",
            "docs/a.md",
            "docs/x/a.md",
        ] {
            assert!(globs.hold(name.as_ref()), "{name}");
        }
        for name in ["keep.snap", "src/gen/a.rs", "a.md", "gen"] {
            assert!(!globs.hold(name.as_ref()), "{name}");
        }
    }

    #[test]
    fn a_policy_is_read_as_people_save_it_or_its_fault_is_named() {
        for saved in [
            "fail-under = 90",
            "\u{feff}fail-under = \"90%\"\r\n",
            "fail-under = 90.0",
        ] {
            assert_eq!(
                parse(saved.as_bytes()).unwrap().1,
                Some(90.0.into()),
                "{saved}"
            );
        }
        for (saved, cause) in [
            ("\nexlude = []", "line 2: unknown field `exlude`"),
            ("fail-under = 0.9", "write 90"),
            ("exclude = 1", "expected a sequence"),
        ] {
            let fault = parse(saved.as_bytes()).err().unwrap().to_string();
            assert!(fault.contains(cause), "{fault}");
        }
    }
}
