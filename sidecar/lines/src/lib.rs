//! Finds which lines of which files reached a model. This API is not yet promised to stay as it is.
//!
//! 1. [`Conversations`] holds the text and knows which of it was sent, and `names` notes which files it is said to be about.
//! 2. `named` finds those files' runs of lines there, and `unnamed` holds what is left against every other file.
//! 3. `credits` gives each received line to its best run. The result is [`Matches`].
//! 4. A [`Judge`] sorts a file's lines into shown, not shown and undecided, for some of the agents. It calls a line
//!    not shown only if `absence` finds no trace of it, and `unexplained` knows no other form in which it could have come.

#![forbid(unsafe_code)]

mod absence;
pub mod answers;
mod batch;
mod by_ending;
mod catalog;
mod change;
mod conversations;
mod credits;
mod crowded;
mod diffs;
mod doubt;
mod edits;
mod escapes;
mod file_text;
mod files;
mod filter;
mod judge;
mod letters;
mod line_evidence;
mod lone_lines;
mod matches;
mod named;
mod names;
mod notebook;
mod own_lines;
mod paths;
mod prefix;
mod prompts;
mod rearranged;
mod received;
mod recipients;
mod reviews;
mod run;
mod shell;
mod sightings;
mod stats;
mod transcripts;
mod unexplained;
mod unnamed;

pub use batch::FileEvidence;
pub use catalog::{Catalog, FileId};
pub use change::{ChangeEvidence, ChangeMatches, Facts, FileChange, Part, Parts};
pub use conversations::{Answer, Conversation, Conversations, Event, EventKind, Moment, Turn};
pub use diffs::{header_names, hunk_header, unquote};
pub use doubt::Doubt;
pub use edits::Edit;
pub use file_text::{BINARY_PROBE_BYTES, FileText, is_binary};
pub use files::{FileContent, Files};
pub use judge::{Judge, MAX_BLANK_STRETCHES};
pub use line_evidence::LineEvidence;
pub use matches::Matches;
pub use own_lines::{Certainty, OtherFile, OwnLines, Tally};
pub use paths::words;
pub use received::{MAX_RECEIVED_BYTES, Overflow, PieceKind, Received};
pub use recipients::{Reach, Recipients};
pub use reviews::Review;
pub use sightings::{OtherVersion, Sightings};
pub use stats::StatRow;
pub use transcripts::Transcripts;

#[cfg(test)]
mod tests;
