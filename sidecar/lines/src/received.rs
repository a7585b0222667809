//! All the text that some models received, line by line.

use std::{io, ops::Range, sync::Arc};

use sidelight_transcript::{AgentId, Origin};

use crate::escapes;

/// Lines are numbered and placed with 32 bits, and the buffer keeps well within that.
pub const MAX_RECEIVED_BYTES: usize = 2 << 30;

/// Up to this much text, all stays in memory. From then on it is moved to the [`Overflow`], in parts.
const MAX_HELD_BYTES: usize = 64 << 20;
const MOVED_PART_BYTES: usize = 1 << 20;

/// A tool's result may be JSON, and the host may wrap that in JSON again.
const MAX_ESCAPE_DEPTH: u8 = 2;

/// A moment in a transcript, as the number of pieces of text that there were by then.
pub type Moment = usize;

/// A line's place among all the received ones.
pub type LineId = u32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PieceKind {
    /// What a tool returned.
    Output,
    /// A prompt or an attachment, or a result that is known to be no file's text.
    Message,
    /// Standing rules that the host loaded.
    Instructions,
    /// What the agent wrote into a tool call.
    Input,
    /// Text that may or may not have reached the model. It never shows a line.
    Possible,
    /// An image, a PDF or the like, which has no lines.
    Media,
    /// Files that the host sent along, and did not write down. Only its origin says which.
    Unrecorded,
}

/// One result, message or input.
#[derive(Debug)]
pub struct Piece {
    pub agent: AgentId,
    pub kind: PieceKind,
    pub origin: Arc<Origin>,
    pub lines: Range<LineId>,
    /// Whether it has a diff's hunk header.
    pub has_diff: bool,
}

/// Lines that were found inside another line, as JSON strings.
#[derive(Debug)]
pub struct Unescaped {
    pub source: LineId,
    pub lines: Range<LineId>,
}

/// Where text goes when there is much of it, such as a file.
pub trait Overflow: Send + Sync {
    /// After an error, it has what it had before.
    fn append(&mut self, text: &str) -> io::Result<()>;

    /// Any part of all that was appended.
    fn get(&self, range: Range<usize>) -> &str;
}

#[derive(Default)]
pub struct Received {
    /// It has the first `moved_bytes` of the text, and `held` has the rest.
    overflow: Option<Box<dyn Overflow>>,
    moved_bytes: usize,
    held: String,
    /// Once it is full, all further text is held.
    is_overflow_full: bool,
    line_ends: Vec<u32>,
    pieces: Vec<Piece>,
    unescaped: Vec<Unescaped>,
    is_over_limit: bool,
}

impl Received {
    pub(crate) fn set_overflow(&mut self, overflow: Box<dyn Overflow>) {
        self.overflow = Some(overflow);
    }

    pub fn push(&mut self, agent: AgentId, kind: PieceKind, origin: &Arc<Origin>, text: &str) {
        self.move_held_text();
        let mut lines = self.push_lines(text);
        self.push_piece(agent, kind, origin, lines.clone());
        for _ in 0..MAX_ESCAPE_DEPTH {
            lines = self.push_strings_of(lines);
            if lines.is_empty() {
                break;
            }
            self.push_piece(agent, kind, origin, lines.clone());
        }
    }

    fn move_held_text(&mut self) {
        let most = if self.moved_bytes == 0 {
            MAX_HELD_BYTES
        } else {
            MOVED_PART_BYTES
        };
        if self.held.len() > most
            && !self.is_overflow_full
            && let Some(overflow) = &mut self.overflow
        {
            self.is_overflow_full = overflow.append(&self.held).is_err();
            if !self.is_overflow_full {
                self.moved_bytes += self.held.len();
                self.held.clear();
                self.held.shrink_to(2 * MOVED_PART_BYTES);
            }
        }
    }

    fn push_piece(
        &mut self,
        agent: AgentId,
        kind: PieceKind,
        origin: &Arc<Origin>,
        lines: Range<LineId>,
    ) {
        let text = self.text(self.line_start(lines.start)..self.line_start(lines.end));
        self.pieces.push(Piece {
            agent,
            kind,
            origin: Arc::clone(origin),
            has_diff: memchr::memmem::find(text.as_bytes(), b"@@").is_some(),
            lines,
        });
    }

    fn push_lines(&mut self, text: &str) -> Range<LineId> {
        let first = self.line_count();
        // An empty line takes no room in the buffer, but has a number.
        if self.moved_bytes + self.held.len() + self.line_ends.len() + text.len()
            > MAX_RECEIVED_BYTES
        {
            self.is_over_limit = true;
            return first..first;
        }
        let text = escapes::visible(text);
        let unterminated_end = (!text.is_empty() && !text.ends_with('\n')).then_some(text.len());
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text.as_bytes()).chain(unterminated_end) {
            self.held.push_str(text[start..end].trim_ascii_end());
            start = end + 1;
            self.line_ends
                .push((self.moved_bytes + self.held.len()) as u32);
        }
        first..self.line_count()
    }

    fn push_strings_of(&mut self, sources: Range<LineId>) -> Range<LineId> {
        let first = self.line_count();
        let mut strings = String::new();
        for source in sources {
            if escapes::holds_strings(self.line(source)) {
                strings.clear();
                escapes::append_strings(self.line(source), &mut strings);
                let lines = self.push_lines(&strings);
                self.unescaped.push(Unescaped { source, lines });
            }
        }
        first..self.line_count()
    }

    /// Whether text was left out, because there was more than [`MAX_RECEIVED_BYTES`].
    pub fn is_over_limit(&self) -> bool {
        self.is_over_limit
    }

    pub fn line_count(&self) -> LineId {
        self.line_ends.len() as LineId
    }

    fn line_start(&self, id: LineId) -> usize {
        match id.checked_sub(1) {
            Some(previous) => self.line_ends[previous as usize] as usize,
            None => 0,
        }
    }

    /// No piece lies partly in the overflow.
    #[inline]
    fn text(&self, range: Range<usize>) -> &str {
        match &self.overflow {
            Some(overflow) if range.start < self.moved_bytes => overflow.get(range),
            _ => &self.held[range.start - self.moved_bytes..range.end - self.moved_bytes],
        }
    }

    /// A line without colour or trailing white space.
    #[inline]
    pub fn line(&self, id: LineId) -> &str {
        self.text(self.line_start(id)..self.line_ends[id as usize] as usize)
    }

    /// How many bytes a line has, with no look at them.
    pub(crate) fn line_length(&self, id: LineId) -> usize {
        self.line_ends[id as usize] as usize - self.line_start(id)
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    /// The place in [`Self::pieces`] of the piece that has this line.
    pub fn piece_index(&self, id: LineId) -> usize {
        self.pieces.partition_point(|piece| piece.lines.end <= id)
    }

    /// In the order of their lines.
    pub fn unescaped(&self) -> &[Unescaped] {
        &self.unescaped
    }
}
