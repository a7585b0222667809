//! Asks git. It uses only plumbing commands, which write nothing and follow none of the user's settings for diffs.

use jiff::Timestamp;
use std::{
    collections::HashSet,
    ffi::OsStr,
    fs::File,
    io,
    io::{BufReader, Seek, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};

use super::{patch, patch::FilePatch};
use crate::os::{files, paths::real_path};

const PATCH_FLAGS: [&str; 12] = [
    "--patch",
    // With all of a file as context, git gives both of its versions, after any clean filter.
    "--unified=999999999",
    "--indent-heuristic",
    "--find-renames",
    "-l0",
    // An attribute can call a text file binary, and its lines would then not be wanted.
    "--text",
    "--no-ext-diff",
    "--no-textconv",
    "--ignore-submodules=none",
    "--full-index",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];

pub struct Repository {
    pub top: PathBuf,
}

/// The two ends of a diff.
#[derive(Clone)]
pub struct Ends {
    /// An object's id.
    pub base: String,
    pub end: End,
}

#[derive(Clone, PartialEq)]
pub enum End {
    Commit(String),
    Index,
    WorkingTree,
}

impl Ends {
    /// The arguments of `git diff` that give the same diff, whatever becomes of the branches.
    pub fn revisions(&self) -> String {
        let short = |id: &str| id.chars().take(12).collect::<String>();
        match &self.end {
            End::Commit(end) => format!("{} {}", short(&self.base), short(end)),
            End::Index => format!("--cached {}", short(&self.base)),
            End::WorkingTree => short(&self.base),
        }
    }
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .current_dir(folder)
        .stdin(Stdio::null())
        .args(["-c", "core.fsmonitor=false"]);
    command
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env("LC_ALL", "C")
        .env_remove("GIT_DIFF_OPTS");
    command
}

/// What a command prints, or else git's own words for its failure.
fn output(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    output_of(git(folder).args(arguments))
}

fn line(folder: &Path, arguments: &[&str]) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(folder, arguments)?)
        .trim_end()
        .to_owned())
}

/// Some paths as a command reads them under `-z`.
fn list_of<'a>(paths: impl Iterator<Item = &'a Path>) -> io::Result<File> {
    let mut list = tempfile::tempfile()?;
    list.write_all(&Vec::from_iter(paths.flat_map(|path| {
        path.as_os_str().as_bytes().iter().copied().chain([0])
    })))?;
    list.rewind()?;
    Ok(list)
}

fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().context("cannot run git")?;
    if !output.status.success() {
        bail!("{}", complaint(&output.stderr));
    }
    Ok(output.stdout)
}

fn complaint(printed: &[u8]) -> String {
    let printed = String::from_utf8_lossy(printed);
    let fatal = printed
        .lines()
        .find_map(|line| line.strip_prefix("fatal: "));
    fatal
        .unwrap_or(printed.trim())
        .trim_end_matches('.')
        .to_owned()
}

/// Those of `paths` that any of git's rules ignores, whether or not they are tracked. Outside a repository there are none.
pub fn ignored<'a>(
    folder: &Path,
    paths: impl Iterator<Item = &'a Path>,
) -> io::Result<HashSet<PathBuf>> {
    let printed = git(folder)
        .args(["check-ignore", "--no-index", "--stdin", "-z"])
        .stdin(list_of(paths)?)
        .output()?
        .stdout;
    Ok(paths_in(&printed).collect())
}

/// The paths that a command printed under `-z`.
fn paths_in(printed: &[u8]) -> impl Iterator<Item = PathBuf> {
    let names = printed
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty());
    names.map(|name| OsStr::from_bytes(name).into())
}

impl Repository {
    pub fn find(folder: &Path) -> Result<Self> {
        let printed = output(folder, &["rev-parse", "--show-toplevel"])?;
        let top = OsStr::from_bytes(printed.strip_suffix(b"\n").unwrap_or(&printed));
        Ok(Self {
            top: real_path(top.as_ref()),
        })
    }

    pub fn resolve(&self, revisions: &str) -> Result<Ends> {
        // A date in braces may hold spaces, as in `main@{2 days ago}`.
        let mut is_in_braces = false;
        let mut words = Vec::from_iter(revisions.split(|c: char| {
            is_in_braces = c == '{' || (is_in_braces && c != '}');
            c.is_whitespace() && !is_in_braces
        }));
        words.retain(|word| !word.is_empty());
        let is_of_index = words
            .extract_if(.., |word| matches!(*word, "--cached" | "--staged"))
            .count()
            > 0;
        if is_of_index && words.is_empty() {
            words.push("HEAD");
        }
        if words.is_empty() || words.iter().any(|word| word.starts_with('-')) {
            bail!(
                "give revisions and no option, such as main...HEAD, HEAD~3, or HEAD for what is not committed"
            );
        }
        let mut ends = match self.parse(&words) {
            Err(error) if self.is_shallow() => bail!(
                "{error}. This is a shallow clone, which may lack it; run `git fetch --unshallow`"
            ),
            Err(_) if output(&self.top, &["rev-parse", "--verify", "HEAD"]).is_err() => {
                bail!("this branch has no commit yet")
            }
            ends => ends?,
        };
        if let End::Commit(end) = &ends.end
            && *end != ends.base
            && self.is_ancestor(end, &ends.base)
        {
            bail!("it runs backwards; put the older revision first, as in main...HEAD");
        }
        if is_of_index && ends.end == End::WorkingTree {
            ends.end = End::Index;
        }
        Ok(ends)
    }

    fn parse(&self, words: &[&str]) -> Result<Ends> {
        // The last word keeps git from taking a file's name for a revision.
        let printed = String::from_utf8(output(
            &self.top,
            &[&["rev-parse"], words, &["--"]].concat(),
        )?)?;
        let excluded = printed.lines().find_map(|line| line.strip_prefix('^'));
        let included = Vec::from_iter(printed.lines().filter(|line| !line.starts_with(['^', '-'])));
        let needs_base = words
            .iter()
            .any(|word| word.contains("...") || word.ends_with("^!"));
        let (base, tip) = match (excluded, &included[..]) {
            (Some(base), [tip, ..]) => (base, Some(*tip)),
            (None, _) if needs_base => bail!("the revisions have no ancestor in common"),
            (None, [base]) => (*base, None),
            (None, [base, tip]) => (*base, Some(*tip)),
            _ => bail!("a diff is of one revision or two"),
        };
        Ok(Ends {
            base: base.to_owned(),
            end: tip.map_or(End::WorkingTree, |tip| End::Commit(tip.to_owned())),
        })
    }

    fn is_ancestor(&self, older: &str, newer: &str) -> bool {
        output(&self.top, &["merge-base", "--is-ancestor", older, newer]).is_ok()
    }

    fn is_shallow(&self) -> bool {
        output(&self.top, &["rev-parse", "--is-shallow-repository"])
            .is_ok_and(|answer| answer.starts_with(b"true"))
    }

    pub fn is_commit(&self, revision: &str) -> bool {
        !revision.starts_with('-')
            && output(
                &self.top,
                &["rev-parse", "--verify", &format!("{revision}^{{commit}}")],
            )
            .is_ok()
    }

    pub fn empty_tree(&self) -> Result<String> {
        line(&self.top, &["hash-object", "-t", "tree", "/dev/null"])
    }

    /// The branch that a diff ends on: one that is at its last commit, or else the one that is checked out.
    pub fn branch(&self, end: &End) -> Option<String> {
        let current = line(&self.top, &["symbolic-ref", "--short", "HEAD"]).ok();
        let End::Commit(commit) = end else {
            return current;
        };
        let at_end = line(
            &self.top,
            &[
                "for-each-ref",
                "--format=%(refname:short)",
                "--points-at",
                commit,
                "refs/heads",
            ],
        )
        .ok()?;
        let is_current = |name: &&str| Some(*name) == current.as_deref();
        at_end
            .lines()
            .find(is_current)
            .or(at_end.lines().next())
            .map(str::to_owned)
    }

    /// The earliest author date among a diff's commits.
    pub fn first_commit_time(&self, ends: &Ends) -> Option<Timestamp> {
        let end = if let End::Commit(end) = &ends.end {
            end
        } else {
            "HEAD"
        };
        let printed = line(
            &self.top,
            &["rev-list", "--format=%at", end, "--not", &ends.base],
        )
        .ok()?;
        Timestamp::from_second(printed.lines().filter_map(|line| line.parse().ok()).min()?).ok()
    }

    /// A file at the top of a commit, if it has one of that name.
    pub fn file_at(&self, commit: &str, name: &str) -> Result<Option<Vec<u8>>> {
        if output(&self.top, &["ls-tree", commit, "--", name])?.is_empty() {
            return Ok(None);
        }
        output(
            &self.top,
            &["cat-file", "blob", &format!("{commit}:{name}")],
        )
        .map(Some)
    }

    /// Each of `paths` that a commit's own attributes give one of `names`: the path, the name and the value.
    pub fn attributes<'a>(
        &self,
        commit: &str,
        names: &[&str],
        paths: impl Iterator<Item = &'a Path>,
    ) -> Result<Vec<(PathBuf, String, String)>> {
        if output(
            &self.top,
            &[
                "grep",
                "-qE",
                "linguist|diff|binary",
                commit,
                "--",
                ":(glob)**/.gitattributes",
            ],
        )
        .is_err()
        {
            return Ok(Vec::new());
        }
        // Before version 2.40, git reads attributes only from a working tree or an index.
        let scratch = tempfile::tempdir().context("cannot use TMPDIR")?;
        let with_index = || {
            let mut command = git(&self.top);
            command
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
                .args([
                    "-c",
                    "core.splitIndex=false",
                    "-c",
                    "core.hooksPath=/dev/null",
                ]);
            command
        };
        output_of(with_index().args(["read-tree", commit]))?;
        let printed = output_of(
            with_index()
                .args(["check-attr", "--cached", "--stdin", "-z"])
                .args(names)
                .stdin(list_of(paths)?),
        )?;
        let fields = Vec::from_iter(printed.split(|byte| *byte == 0));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(fields
            .chunks_exact(3)
            .map(|row| (OsStr::from_bytes(row[0]).into(), text(row[1]), text(row[2])))
            .collect())
    }

    /// They are read as they come, since a diff can be huge.
    pub fn patches(&self, ends: &Ends) -> Result<Vec<FilePatch>> {
        let mut command = git(&self.top);
        match &ends.end {
            End::Commit(end) => command
                .args(["diff-tree", "-r"])
                .args(PATCH_FLAGS)
                .args([&ends.base, end]),
            End::Index => command
                .args(["diff-index", "--cached"])
                .args(PATCH_FLAGS)
                .arg(&ends.base),
            End::WorkingTree => command.arg("diff-index").args(PATCH_FLAGS).arg(&ends.base),
        };
        // A pipe for the warnings could fill up while the patch is being read.
        let mut warnings = tempfile::tempfile().context("cannot make a temporary file")?;
        let mut child = command
            .arg("--")
            .stdout(Stdio::piped())
            .stderr(warnings.try_clone()?)
            .spawn()
            .context("cannot run git")?;
        let patches = patch::parse(BufReader::new(
            child.stdout.take().context("git has no output")?,
        ));
        if !child.wait()?.success() && patches.is_ok() {
            warnings.rewind()?;
            bail!("{}", complaint(&files::read_limited(warnings, 1 << 20)?));
        }
        patches
    }

    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        let printed = output(
            &self.top,
            &["ls-files", "--others", "--exclude-standard", "-z"],
        )?;
        Ok(paths_in(&printed).collect())
    }
}
