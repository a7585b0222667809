//! Runs one job over many items, on all cores.

use std::{
    num::NonZero,
    sync::{Mutex, PoisonError},
    thread,
};

/// Maps `items` in order. Every thread is joined before it returns, so the caller may fork afterwards.
///
/// Each thread gets a scratch value of its own.
pub fn map<T: Sync, R: Send, S: Default>(items: &[T], work: impl Fn(&T, &mut S) -> R + Sync) -> Vec<R> {
    let cores = if items.len() < 2 { 1 } else { thread::available_parallelism().map_or(1, NonZero::get) };
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let chunk = (items.len() / (cores * 16)).clamp(1, 64);
    let queue = Mutex::new(items.chunks(chunk).zip(results.chunks_mut(chunk)));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || {
        let mut scratch = S::default();
        while let Some((items, results)) = next() {
            for (item, result) in items.iter().zip(results) {
                *result = Some(work(item, &mut scratch));
            }
        }
    };
    thread::scope(|scope| {
        // A thread that cannot be started only leaves more for this one.
        let helpers =
            (1..cores.min(items.len())).filter_map(|_| thread::Builder::new().spawn_scoped(scope, drain).ok());
        let helpers: Vec<_> = helpers.collect();
        drain();
        helpers.into_iter().for_each(|helper| drop(helper.join()));
    });
    results.into_iter().flatten().collect()
}
