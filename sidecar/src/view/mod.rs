//! What people read.

pub mod cells;
pub mod summary;
pub mod table;
pub mod text;
