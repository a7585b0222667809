//! For any files and any received text, the three states divide each file's lines, and a file that came whole has no
//! line ruled out. The input is two files, a call and its output, with a NUL byte between each and the next.
#![no_main]

#[path = "../../sidecar/lines/src/tests/memory.rs"]
mod memory;

use memory::receive;
use sidelight_lines::*;
use sidelight_profile::LineSet;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(4, |byte| *byte == 0);
    let [a, b, arguments, output] = std::array::from_fn(|_| parts.next().unwrap_or_default());
    let files = [("a", a), ("b.ipynb", b)].map(|(name, bytes)| (name.to_owned(), bytes.to_vec()));
    let memory = memory::Memory(files.into());
    let mut received = Received::default();
    receive(&mut received, arguments, output);
    let came_whole = FileText::new("a", a).map(|text| text.text().to_owned());
    receive(
        &mut received,
        b"cat a",
        came_whole.unwrap_or_default().as_bytes(),
    );

    for (name, lines) in memory.judge(&received) {
        let total = FileText::new(&name, &memory.0[&name]).unwrap().line_count() as u64;
        let states = [&lines.shown, &lines.not_shown, &lines.undecided];
        let together = LineSet::from_ranges(states.into_iter().flat_map(LineSet::ranges).copied());
        assert_eq!(states.map(LineSet::count).iter().sum::<u64>(), total);
        assert_eq!(together.count(), total);
        assert!(name != "a" || lines.not_shown.count() == 0);
    }
});
