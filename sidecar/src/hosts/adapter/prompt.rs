//! Finds the prompt on a host's command line, and the files that a message names.

use std::{
    collections::HashSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use sidelight_profile::vocabulary::Role;

use super::forbidden::without_forbidden;
use crate::{
    os::paths::at_home,
    seal::{PathToSeal, SupplyReason},
};

/// A mention must not make a run wait for a disk image to be hashed.
const MAX_FOUND_BYTES: u64 = 256 << 20;
const MAX_FOUND: usize = 500;
const MAX_TRIED: usize = 20_000;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prompt {
    /// Flags whose value is the prompt.
    flags: Vec<String>,
    positional: Positional,
    /// Subcommands, which are not the prompt.
    words: Vec<String>,
    value_flags: Vec<String>,
    /// Flags that take every word up to the next flag.
    list_flags: Vec<String>,
    /// Flags that name the host's working folder.
    folder_flags: Vec<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Positional {
    #[default]
    None,
    /// The value of a flag that the adapter does not know looks positional too, and is seldom the longest.
    Longest,
    Joined,
}

/// What a command line tells its host.
#[derive(Default)]
pub struct HostCommandLine {
    pub prompt: Option<String>,
    pub folder: Option<PathBuf>,
}

impl Prompt {
    pub fn read(&self, command: &[OsString]) -> HostCommandLine {
        let mut told = HostCommandLine::default();
        let mut positional = Vec::new();
        let mut words = command
            .iter()
            .skip(1)
            .map(|word| word.to_string_lossy().into_owned())
            .peekable();
        let is_value = |word: &String| !word.starts_with('-');
        while let Some(word) = words.next() {
            let (flag, attached) = match word.split_once('=') {
                Some((flag, value)) => (flag, Some(value.to_owned())),
                None => (word.as_str(), None),
            };
            let is_among = |flags: &[String]| flags.iter().any(|known| known == flag);
            let is_subcommand = positional.is_empty() && self.words.contains(&word);
            if word == "--" {
                positional.extend(words.by_ref());
            } else if is_among(&self.flags) {
                told.prompt = attached.or_else(|| words.next());
            } else if is_among(&self.folder_flags) {
                told.folder = attached.or_else(|| words.next()).map(PathBuf::from);
            } else if is_among(&self.value_flags) {
                if attached.is_none() {
                    words.next_if(is_value);
                }
            } else if is_among(&self.list_flags) && attached.is_none() {
                while words.next_if(is_value).is_some() {}
            } else if is_value(&word) && !is_subcommand {
                positional.push(word);
            }
        }
        if told.prompt.is_none() {
            told.prompt = match self.positional {
                Positional::None => None,
                Positional::Longest => positional.into_iter().max_by_key(String::len),
                Positional::Joined => {
                    Some(positional.join(" ")).filter(|prompt| !prompt.is_empty())
                }
            };
        }
        told
    }
}

/// An existing file that a message names.
pub struct Mention {
    pub path: PathBuf,
}

impl Mention {
    pub fn path_to_seal(&self) -> PathToSeal {
        PathToSeal::new(&self.path, Role::Input, SupplyReason::InMessage)
    }
}

/// A file that the message only forbids is not among them.
pub fn mentions(message: &str, base: &Path) -> Vec<Mention> {
    files_named(&without_forbidden(message), base, |_| true)
}

/// Only the files that are written `@path`. A host puts their content in the prompt, even where the message forbids them.
pub fn attached_files(message: &str, base: &Path) -> Vec<Mention> {
    if !message.contains('@') {
        return Vec::new();
    }
    files_named(message, base, |attached| attached)
}

/// `is_wanted` is told whether a word is attached.
fn files_named(message: &str, base: &Path, is_wanted: fn(bool) -> bool) -> Vec<Mention> {
    let quoted = ['`', '"', '\''].into_iter().flat_map(|quote| {
        message
            .lines()
            .flat_map(move |line| line.split(quote).skip(1))
    });
    let attached_in_quotes = HashSet::<&str>::from_iter(
        message
            .split("@\"")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once('"')?.0)),
    );
    let is_attached = |word: &str| {
        word.trim_start_matches('*').starts_with('@') || attached_in_quotes.contains(word)
    };
    let is_gap = |c: char| c.is_whitespace() || ",;()[]{}<>|=`\"'“”‘’，。、".contains(c);
    let words = message
        .split_whitespace()
        .chain(message.split(is_gap))
        .chain(quoted);
    let mut tried = HashSet::new();
    let mut found = Vec::<Mention>::new();
    for word in words
        .filter(|word| {
            (1..1024).contains(&word.len()) && is_wanted(is_attached(word)) && tried.insert(*word)
        })
        .take(MAX_TRIED)
    {
        let word = word.trim_start_matches('*');
        let name = word
            .strip_prefix("file://")
            .or(word.strip_prefix('@'))
            .unwrap_or(word);
        // A sentence may end after it, or a line number or an anchor may follow.
        let mut forms = vec![
            word,
            name,
            name.trim_end_matches(['.', ':', '!', '?', '*']),
            name.split([':', '#']).next().unwrap_or(name),
        ];
        forms.dedup();
        let Some(path) = forms
            .into_iter()
            .map(|form| base.join(at_home(form.as_ref())))
            .find(|path| is_suppliable(path))
        else {
            continue;
        };
        if found.iter().all(|known| known.path != path) {
            found.push(Mention { path });
        }
        if found.len() == MAX_FOUND {
            break;
        }
    }
    found
}

fn is_suppliable(path: &Path) -> bool {
    if !path
        .metadata()
        .is_ok_and(|file| file.is_file() && file.len() <= MAX_FOUND_BYTES)
    {
        return false;
    }
    let Ok(real) = path.canonicalize() else {
        return false;
    };
    // Reading a kernel's file can act on it, or never end.
    let is_the_kernels = ["/proc", "/sys", "/dev"]
        .iter()
        .any(|place| real.starts_with(place));
    !is_the_kernels || real.starts_with("/dev/shm")
}
