//! OpenProse: supplying a node of a run, importing finished runs, and exporting to its draft format.
//!
//! Sidelight writes nothing in a run's folder.

pub mod export;
pub mod import;
pub mod node;
mod receipts;

const SYSTEM: &str = "openprose";
