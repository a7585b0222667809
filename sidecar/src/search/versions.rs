//! Puts what was found of a file's versions side by side, and marks those that an accusation cannot rest on.

use std::{collections::HashMap, path::Path, time::SystemTime};

use sidelight_profile::{Digest, LineSet};

use super::{
    cache::{CachedFile, Version},
    pass::SearchedVersion,
};
use crate::os::files;

/// How many versions that are gone a file's entry keeps.
const MAX_GONE_VERSIONS: usize = 3;

/// When the agent may have got a file.
pub struct Times {
    pub conversation_start: SystemTime,
    pub turn_start: SystemTime,
}

/// What one search knows of one file.
pub struct FileHistory<'a> {
    pub path: &'a Path,
    pub cached: Option<&'a CachedFile>,
    /// A copy from before a change, and when that version came into being.
    pub kept: Option<(SearchedVersion, SystemTime)>,
    pub current: Option<SearchedVersion>,
    pub sealed: Option<Digest>,
}

impl FileHistory<'_> {
    /// Gives each version the lines that a plugin says came of it. Says whether some were of a version that is gone.
    pub fn add_declared(
        &mut self,
        declared: Option<&HashMap<Option<SystemTime>, LineSet>>,
    ) -> bool {
        let Some(declared) = declared else {
            return false;
        };
        let changed_at = self.path.metadata().ok().map(|now| files::changed_at(&now));
        let mut has_lost_version = false;
        for (made, lines) in declared {
            let judged = match (&mut self.kept, &mut self.current) {
                (Some((kept, born)), _) if Some(*born) == *made => kept,
                (_, Some(current)) if changed_at == *made => current,
                _ => {
                    has_lost_version = true;
                    continue;
                }
            };
            let evidence = &mut judged.version.lines;
            evidence.add_shown(&lines.intersection(&evidence.all_lines()));
        }
        has_lost_version
    }

    pub fn settle(self, times: &Times) -> CachedFile {
        let mut file = self.cached.cloned().unwrap_or_default();
        let changed_at = self
            .path
            .metadata()
            .map_or(SystemTime::now(), |now| files::changed_at(&now));
        let mut fresh = Vec::new();
        fresh.extend(self.kept.as_ref().map(|(judged, born)| (judged, *born)));
        fresh.extend(self.current.as_ref().map(|judged| (judged, changed_at)));
        // Text that neither version explains may be of one that came between them.
        let may_have_lost_version = changed_at >= times.turn_start
            && fresh.iter().all(|(judged, _)| judged.has_unexplained_text);
        let mut versions: Vec<Version> = Vec::new();
        for (judged, born) in fresh {
            file.came_unasked |= judged.sightings.came_unasked;
            file.is_loaded |= judged.sightings.came_as_instructions;
            if versions
                .iter()
                .any(|known| known.digest == judged.version.digest)
            {
                continue;
            }
            let mut version = judged.version.clone();
            version.changed = may_have_lost_version || self.is_late(judged, born, times);
            versions.push(version);
        }
        // What one version does not explain may simply be the other.
        if !versions.iter().all(|version| version.other_version_shown) {
            for version in versions.iter_mut() {
                version.other_version_shown = false;
            }
        }
        file.versions.retain(|old| {
            !old.lines.shown.is_empty() && versions.iter().all(|new| new.digest != old.digest)
        });
        file.versions
            .drain(..file.versions.len().saturating_sub(MAX_GONE_VERSIONS));
        // Later text is not held against a version that is gone.
        for old in file.versions.iter_mut() {
            old.changed = true;
        }
        file.versions.extend(versions);
        file.stamp = self.current.and_then(|judged| judged.stamp);
        file
    }

    /// Whether the agent may have had an earlier version than this one.
    fn is_late(&self, judged: &SearchedVersion, born: SystemTime, times: &Times) -> bool {
        let digest = judged.version.digest;
        let mut known = self.cached.iter().flat_map(|file| &file.versions);
        if let Some(same) = known.rfind(|version| version.digest == digest)
            && (same.changed || !judged.has_unexplained_text || born < times.turn_start)
        {
            return same.changed;
        }
        if judged.came_in_earlier_turn && born >= times.conversation_start {
            return true;
        }
        born >= times.turn_start
            && (digest.is_none() || digest != self.sealed || judged.has_unexplained_text)
    }
}
