//! What git knows of one checkout: its tracked files, and the ignore files that lie outside its tree.
//!
//! It does not run git, whose opens of `.gitignore` files would be recorded as a worker's.

use std::{
    env,
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    panic::catch_unwind,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use anyhow::{Result, anyhow, ensure};
use gix_config::{
    Source,
    file::{Metadata, includes, init},
    path::interpolate,
};
use gix_index::hash::{Kind, ObjectId};

use crate::os::{files, log::LogFailure, paths};

const MAX_POINTER_BYTES: usize = 8192;

pub struct Checkout {
    top: PathBuf,
    /// In rising order of precedence.
    pub exclude_files: Vec<PathBuf>,
    pub ignores_case: bool,
    hash: Kind,
    index_path: PathBuf,
    /// It is read when a rule first matches a file.
    index: OnceLock<Option<gix_index::File>>,
}

impl Checkout {
    /// Gives `None` unless `top` is the top of a checkout, a linked worktree or a submodule.
    pub fn at(top: &Path) -> Option<Self> {
        let own = git_folder(top)?;
        // A linked worktree has its own index, and shares the rest.
        let common = follow(&own.join("commondir"), "").unwrap_or_else(|| own.clone());
        let settings = settings(&own, &common);
        let user_excludes = match settings.string("core.excludesFile") {
            Some(path) => Some(top.join(paths::at_home(OsStr::from_bytes(&path).as_ref()))),
            None => usual_user_excludes(),
        };
        let mut exclude_files = Vec::from_iter(user_excludes);
        exclude_files.push(common.join("info/exclude"));
        let hash = match settings.string("extensions.objectFormat") {
            Some(format) if *format == "sha256" => Kind::Sha256,
            _ => Kind::Sha1,
        };
        Some(Self {
            top: top.to_owned(),
            exclude_files,
            ignores_case: is_set(&settings, "core.ignoreCase"),
            hash,
            index_path: own.join("index"),
            index: OnceLock::new(),
        })
    }

    /// For a folder: whether it holds a tracked file, or is a submodule.
    pub fn tracks(&self, path: &Path, is_folder: bool) -> bool {
        let Ok(name) = path.strip_prefix(&self.top) else {
            return false;
        };
        let Some(index) = self.index.get_or_init(|| self.index_if_readable()) else {
            return false;
        };
        let name = name.as_os_str().as_bytes().into();
        if is_folder {
            index.path_is_directory(name)
        } else {
            index.entry_index_by_path(name).is_ok()
        }
    }

    /// Whether it tracks files in a folder, as it does not in a submodule.
    pub fn tracks_files_in(&self, folder: &Path) -> bool {
        self.tracks(folder, true) && !self.tracks(folder, false)
    }

    fn index_if_readable(&self) -> Option<gix_index::File> {
        match self.read_index() {
            Ok(index) => Some(index),
            Err(error) => {
                tracing::info!(%error, path = ?self.index_path, "no file counts as tracked");
                None
            }
        }
    }

    fn read_index(&self) -> Result<gix_index::File> {
        require_index_file(&self.index_path)?;
        self.require_shared_index()?;
        let skips_checksum = false;
        let read = || {
            gix_index::File::at(
                &self.index_path,
                self.hash,
                skips_checksum,
                Default::default(),
            )
        };
        // An index need not have a checksum, and then the library decodes whatever is there.
        Ok(catch_unwind(read).map_err(|_| anyhow!("it is damaged"))??)
    }

    /// A split index holds the id of a second file, which the library opens too. Old ones lie beside that.
    fn require_shared_index(&self) -> Result<()> {
        for entry in fs::read_dir(self.index_path.with_file_name(""))? {
            let entry = entry?;
            if let Some(hex) = entry.file_name().as_bytes().strip_prefix(b"sharedindex.")
                && let Ok(id) = ObjectId::from_hex(hex)
                && let Err(error) = require_index_file(&entry.path())
                && memchr::memmem::find(&fs::read(&self.index_path)?, id.as_bytes()).is_some()
            {
                return Err(error.context("its shared index is damaged"));
            }
        }
        Ok(())
    }
}

/// Gives `None` unless `top` is the top of a checkout. An empty `.git` does not make it one.
pub fn git_folder(top: &Path) -> Option<PathBuf> {
    let dot_git = top.join(".git");
    let own = follow(&dot_git, "gitdir: ").unwrap_or(dot_git);
    own.join("HEAD").symlink_metadata().ok()?;
    Some(own)
}

/// The library would wait for ever on a FIFO, and panics on a file that is shorter than its checksum.
fn require_index_file(path: &Path) -> Result<()> {
    let file = path.metadata()?;
    files::require_regular(&file)?;
    ensure!(file.len() >= 32, "it is cut off");
    Ok(())
}

/// The folder that a file of one line names.
fn follow(pointer: &Path, prefix: &str) -> Option<PathBuf> {
    let line = files::read_followed(pointer, MAX_POINTER_BYTES).ok()?;
    let target = line.strip_prefix(prefix.as_bytes())?.trim_ascii_end();
    let folder = pointer.parent()?.join(OsStr::from_bytes(target));
    folder.canonicalize().ok()
}

fn usual_user_excludes() -> Option<PathBuf> {
    let folder = paths::variable("XDG_CONFIG_HOME")
        .or_else(|| Some(paths::variable("HOME")?.join(".config")))?;
    Some(folder.join("git/ignore"))
}

fn is_set(settings: &gix_config::File, key: &str) -> bool {
    matches!(settings.boolean(key), Some(Ok(true)))
}

/// Git's settings, with what they include. The library's own list of the files would run git to find one of them.
fn settings(own: &Path, common: &Path) -> gix_config::File<'static> {
    let home = paths::variable("HOME");
    let places = interpolate::Context {
        home_dir: home.as_deref(),
        ..Default::default()
    };
    let head = files::read_followed(&own.join("HEAD"), MAX_POINTER_BYTES).unwrap_or_default();
    let head = String::from_utf8_lossy(&head);
    let branch = head.strip_prefix("ref:").map(str::trim_ascii);
    let conditions = includes::conditional::Context {
        git_dir: Some(own),
        branch_name: branch.and_then(|name| name.try_into().ok()),
    };
    let options = init::Options {
        includes: includes::Options::follow(places, conditions),
        ..Default::default()
    };
    // An `includeIf "hasconfig:remote.*.url:…"` in one file asks about the remotes of them all, so read them twice.
    let mut remotes = gix_config::File::default();
    let first = read_settings(own, common, options, &remotes);
    for remote in first.sections_by_name("remote").into_iter().flatten() {
        remotes.push_section(remote.clone());
    }
    read_settings(own, common, options, &remotes)
}

fn read_settings(
    own: &Path,
    common: &Path,
    options: init::Options,
    remotes: &gix_config::File<'static>,
) -> gix_config::File<'static> {
    let with_includes = |mut file: gix_config::File<'static>| {
        file.append(remotes.clone());
        file.resolve_includes(options)
            .log_failure("cannot read what git's settings include");
        file
    };
    let mut settings = gix_config::File::default();
    for source in [Source::System, Source::Git, Source::User] {
        if let Some(path) = source.storage_location(&mut |name| env::var_os(name)) {
            settings.append(with_includes(settings_in(&path)));
        }
    }
    settings.append(with_includes(settings_in(&common.join("config"))));
    if is_set(&settings, "extensions.worktreeConfig") {
        settings.append(with_includes(settings_in(&own.join("config.worktree"))));
    }
    let add_variables = |from_variables: Option<_>| {
        settings.append(with_includes(from_variables.unwrap_or_default()));
    };
    gix_config::File::from_env(without_includes())
        .map(add_variables)
        .log_failure("cannot read git's settings in the environment");
    settings
}

fn without_includes() -> init::Options<'static> {
    init::Options {
        includes: includes::Options::no_follow(),
        ..Default::default()
    }
}

fn settings_in(path: &Path) -> gix_config::File<'static> {
    if !path.is_file() {
        return gix_config::File::default();
    }
    gix_config::File::from_paths_metadata([Metadata::api().at(path)], without_includes())
        .inspect_err(|error| tracing::info!(%error, ?path, "cannot read git's settings"))
        .unwrap_or_default()
        .unwrap_or_default()
}

/// The top of each worktree of the repository at `top`, with that one first. One whose folder is gone is listed too.
pub fn worktrees(top: &Path) -> Vec<PathBuf> {
    let mut tops = vec![top.to_owned()];
    let Some(own) = git_folder(top) else {
        return tops;
    };
    let common = follow(&own.join("commondir"), "").unwrap_or(own);
    if common.ends_with(".git") {
        tops.extend(common.parent().map(Path::to_owned));
    }
    for linked in common
        .join("worktrees")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
    {
        if let Ok(line) = files::read_followed(&linked.path().join("gitdir"), MAX_POINTER_BYTES) {
            let dot_git = linked.path().join(OsStr::from_bytes(line.trim_ascii_end()));
            tops.extend(dot_git.parent().map(crate::os::paths::real_path));
        }
    }
    let mut listed = std::collections::HashSet::new();
    tops.retain(|top| listed.insert(top.clone()));
    tops
}
