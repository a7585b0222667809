//! What people read.

mod cells;
pub mod summary;
pub mod table;
pub mod text;
