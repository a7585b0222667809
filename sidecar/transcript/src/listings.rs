//! Remembers which agent started which among a host's files, so that reading many sessions lists its folder only once.

use std::{
    cmp::Reverse,
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock, PoisonError},
    time::SystemTime,
};

/// The files of each folder that has been listed, with the latest first. A clone shares them.
#[derive(Clone, Default)]
pub struct Listings(Arc<Mutex<HashMap<PathBuf, Vec<Listed>>>>);

struct Listed {
    path: PathBuf,
    modified: SystemTime,
    /// The id of its agent's parent, once that has been looked for.
    parent: OnceLock<Option<String>>,
}

impl Listings {
    /// The files that were written since some time and whose agents have a parent, each with that parent's id.
    pub(crate) fn written_since(
        &self,
        folder: &Path,
        since: Option<SystemTime>,
        list: impl FnOnce() -> Vec<PathBuf>,
        parent_of: impl Fn(&Path) -> Option<String>,
    ) -> Vec<(PathBuf, String)> {
        let mut folders = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let listed = folders.entry(folder.to_owned()).or_insert_with(|| {
            let dated = |path: PathBuf| {
                Some(Listed {
                    modified: path.metadata().ok()?.modified().ok()?,
                    path,
                    parent: OnceLock::new(),
                })
            };
            let mut listed = Vec::from_iter(list().into_iter().filter_map(dated));
            listed.sort_by_key(|file| Reverse(file.modified));
            listed
        });
        let later = listed
            .iter()
            .take_while(|file| Some(file.modified) >= since);
        later
            .filter_map(|file| {
                Some((
                    file.parent.get_or_init(|| parent_of(&file.path)).clone()?,
                    file,
                ))
            })
            .map(|(parent, file)| (file.path.clone(), parent))
            .collect()
    }
}
