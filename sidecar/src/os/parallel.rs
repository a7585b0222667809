//! Runs one job over many items, on all cores.

use std::{
    collections::BTreeMap,
    num::NonZero,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    thread,
};

use crate::sys::threads;

const MAX_BATCH: usize = 64;

/// It is asked only once, because that reads several files.
static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Hands out the items in numbered batches.
struct Batches<I> {
    items: I,
    next_number: usize,
    thread_count: usize,
}

impl<I: Iterator> Batches<I> {
    fn next(&mut self) -> Option<(usize, Vec<I::Item>)> {
        let number = self.next_number;
        // The first batches are small, or a few large files would all fall to one thread.
        let size = (number / (self.thread_count * 8) + 1).min(MAX_BATCH);
        let batch = Vec::from_iter(self.items.by_ref().take(size));
        if batch.is_empty() {
            return None;
        }
        self.next_number += 1;
        Some((number, batch))
    }
}

/// Passes on the batches' results in the order of their numbers.
struct InOrder<R, F> {
    take: F,
    next_number: usize,
    early: BTreeMap<usize, Vec<R>>,
}

impl<R, F: FnMut(R)> InOrder<R, F> {
    fn add(&mut self, number: usize, results: Vec<R>) {
        self.early.insert(number, results);
        while let Some(results) = self.early.remove(&self.next_number) {
            for result in results {
                (self.take)(result);
            }
            self.next_number += 1;
        }
    }
}

/// Works on `items` as they come, and gives `take` the results in order. Each thread has a scratch value of its own.
///
/// Every thread is joined before it returns, so the caller may fork afterwards.
pub fn each<T: Send, R: Send, S: Default>(
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T, &mut S) -> R + Sync,
    take: impl FnMut(R) + Send,
) {
    let max_items = items.size_hint().1.unwrap_or(usize::MAX);
    let mut items = items.fuse();
    // Most runs have one item or none, and should not pay for a thread.
    let first_two = Vec::from_iter(items.by_ref().take(2));
    let mut thread_count = 1;
    if first_two.len() == 2 {
        thread_count = CORES.min(max_items);
    }
    let batches = Mutex::new(Batches {
        items: first_two.into_iter().chain(items),
        next_number: 0,
        thread_count,
    });
    let in_order = Mutex::new(InOrder {
        take,
        next_number: 0,
        early: BTreeMap::new(),
    });
    threads::run_together(thread_count - 1, || {
        let mut scratch = S::default();
        loop {
            let Some((number, batch)) = locked(&batches).next() else {
                return;
            };
            let results = Vec::from_iter(batch.into_iter().map(|item| work(item, &mut scratch)));
            locked(&in_order).add(number, results);
        }
    });
}

/// The same, with the results in a list.
pub fn map<T: Sync, R: Send, S: Default>(
    items: &[T],
    work: impl Fn(&T, &mut S) -> R + Sync,
) -> Vec<R> {
    let mut results = Vec::with_capacity(items.len());
    each(items.iter(), work, |result| results.push(result));
    results
}
