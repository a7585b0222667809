//! The two text forms for scripts. Their keys and framing are declared here, and nowhere else.

pub mod log;
pub mod summary;
