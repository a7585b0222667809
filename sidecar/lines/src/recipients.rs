//! Whose text a question is about.

use crate::doubt::Doubt;

/// Whether one piece of text reached some agents' models.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    No,
    Perhaps(Doubt),
    Yes,
}

/// The agents that a question is about.
pub struct Recipients {
    /// One for each piece.
    pub pieces: Vec<Reach>,
    /// Why they may have received more than those pieces.
    pub gap: Option<Doubt>,
}
