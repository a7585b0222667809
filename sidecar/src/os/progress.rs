//! Shows on a terminal that long work is going on, once it has taken a second.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub struct Progress {
    template: String,
    started: Instant,
    expected: AtomicU64,
    done: AtomicU64,
    bar: OnceLock<ProgressBar>,
}

impl Progress {
    fn new(template: String) -> Self {
        Self {
            template,
            started: Instant::now(),
            expected: AtomicU64::new(0),
            done: AtomicU64::new(0),
            bar: OnceLock::new(),
        }
    }

    pub fn of_bytes(activity: &str) -> Self {
        Self::new(format!(
            "sidelight: {activity}, {{bytes}} of {{total_bytes}}"
        ))
    }

    pub fn of_files(activity: &str, files: usize) -> Self {
        let progress = Self::new(format!("sidelight: {activity}, {{pos}} of {{len}} files"));
        progress.expect(files as u64);
        progress
    }

    /// For work whose end is not known.
    pub fn of_sessions() -> Self {
        Self::new("sidelight: looking through sessions, {pos} so far".to_owned())
    }

    pub fn expect(&self, amount: u64) {
        self.expected.fetch_add(amount, Relaxed);
    }

    pub fn advance(&self, amount: usize) {
        let done = self.done.fetch_add(amount as u64, Relaxed);
        if self.started.elapsed() < Duration::from_secs(1) {
            return;
        }
        // The bar draws nothing unless standard error is a terminal.
        let bar = self.bar.get_or_init(|| {
            let style = ProgressStyle::with_template(&self.template);
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
            ProgressBar::no_length()
                .with_style(style)
                .with_finish(ProgressFinish::AndClear)
        });
        bar.update(|state| {
            state.set_len(self.expected.load(Relaxed).max(done));
            state.set_pos(done);
        });
    }
}

impl sidelight_transcript::Progress for Progress {
    fn expect(&self, bytes: u64) {
        self.expect(bytes);
    }

    fn advance(&self, bytes: usize) {
        self.advance(bytes);
    }
}
