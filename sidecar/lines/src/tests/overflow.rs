//! Text that is too much to stay in memory.

use std::{
    io,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::{Session, sentence};
use crate::{Overflow, PieceKind};

struct Limited {
    text: String,
    room: usize,
    taken: Arc<AtomicUsize>,
}

impl Overflow for Limited {
    fn append(&mut self, text: &str) -> io::Result<()> {
        if self.text.len() + text.len() > self.room {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.text += text;
        self.taken.store(self.text.len(), Relaxed);
        Ok(())
    }

    fn get(&self, range: Range<usize>) -> &str {
        &self.text[range]
    }
}

#[test]
fn lines_are_the_same_however_much_the_overflow_takes() {
    let noise = format!("{}\n\n", "=".repeat(1 << 20));
    for (room, taken_mebibytes) in [(0, 0), (65 << 20, 64), (usize::MAX, 69)] {
        let mut session = Session::new();
        let taken = Arc::new(AtomicUsize::new(0));
        let text = String::new();
        session.received.set_overflow(Box::new(Limited {
            text,
            room,
            taken: Arc::clone(&taken),
        }));
        session.run("sed -n 1,8p a.rs");
        session.receive(
            PieceKind::Output,
            "make",
            &format!("FN {}!", sentence("a", 21).to_uppercase()),
        );
        for _ in 0..69 {
            session.receive(PieceKind::Message, "", &noise);
        }
        session.run("sed -n 31,38p a.rs");
        let lines = session.lines("a.rs");
        assert_eq!(session.shown("a.rs"), "1-8 31-38");
        assert!(
            lines.undecided.contains(21) && lines.not_shown.contains(15),
            "{lines:?}"
        );
        assert_eq!(taken.load(Relaxed) >> 20, taken_mebibytes);
    }
}
