//! The reasons for which this recorder says that it did not see something.

use sidelight_profile::event::{Event, Gap};
use strum::IntoStaticStr;

/// In a stream each is its name in snake case. Readers know these words, so they must stay.
#[derive(Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[allow(
    dead_code,
    reason = "a build with fanotify gives some of them, and one without gives others"
)]
pub enum GapReason {
    // No observer was there.
    NotWrapped,
    NotRequested,
    BackgroundService,
    NotBuilt,
    Imported,
    ObserverLost,
    Upgraded,
    // The kernel could not watch.
    FanotifyRefused,
    OutOfMarks,
    OutOfDescriptors,
    UnsupportedFilesystem,
    CannotWatch,
    HardLink,
    // A watch did not hold.
    QueueOverflow,
    UnreadableEvent,
    UnnamedOpen,
    Replaced,
    MountChanged,
    // A host's hooks did not tell.
    HooksNotAttached,
    HooksSilent,
    HookFailed,
    HookKilled,
    PayloadRefused,
    PayloadChanged,
    ResultMissed,
    Unassigned,
    // Its transcript did not.
    TranscriptMissing,
    TranscriptBehind,
}

impl GapReason {
    pub fn code(self) -> &'static str {
        self.into()
    }

    /// `detail` is the cause in words. It must hold none of a file's content.
    pub fn gap(self, detail: impl Into<String>) -> Gap {
        Gap::new(self.code(), detail)
    }
}

/// Logs an event that makes files `unknown`, and no other.
pub fn log_if_gap(event: &Event) {
    match event {
        Event::Gap(gap) => {
            tracing::info!(
                reason = gap.reason,
                detail = gap.detail,
                "a gap leaves every file unknown or undecided"
            );
        }
        Event::PathGap(at) => {
            tracing::info!(path = ?*at.path, reason = at.gap.reason, detail = at.gap.detail, "a gap leaves this path unknown");
        }
        Event::PathChange(place) => {
            tracing::debug!(path = ?*place.path, "a watch by name no longer speaks for this path, so unsupplied files under it are unknown");
        }
        _ => {}
    }
}
