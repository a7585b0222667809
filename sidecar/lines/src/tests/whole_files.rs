//! Files made of awkward fragments, which came whole. The fuzzer asks the same of any bytes, and seldom builds these.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::{memory::receive, *};

const FRAGMENTS: [&[u8]; 28] = [
    b"\n",
    b"\n\n",
    b"\r\n",
    b" ",
    b"\t",
    b"\xef\xbb\xbf",
    b"\xfe\xff",
    b"\xe9",
    b"\x1b",
    b"\x1b[",
    b"\x1b]",
    b"\x1b[31m",
    b"\"",
    b"\\n",
    b"\\u001b",
    b"@@ -1,2 +1,2 @@",
    b"+",
    b"-",
    b"1",
    b"2",
    b"2\t",
    b"a:2:",
    b"b:1:",
    b"==> b <==",
    b"}",
    b"word",
    b"a line that tells much\n",
    b"and another telling one",
];

/// Three texts from the same few fragments, so that they resemble each other.
fn texts() -> impl Strategy<Value = [Vec<u8>; 3]> {
    prop::sample::subsequence(&FRAGMENTS[..], 1..5).prop_flat_map(|mut few| {
        few.push(b"\n");
        let text = prop::collection::vec(select(few), 0..8).prop_map(|parts| parts.concat());
        prop::array::uniform3(text)
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_file_that_came_whole_keeps_its_lines_and_has_none_ruled_out([a, b, earlier] in texts(), is_numbered: bool) {
        let (decoded, _, _) = encoding_rs::UTF_8.decode(&a);
        let mut printed = String::new();
        for (number, line) in (1..).zip(decoded.split_inclusive('\n')) {
            if is_numbered {
                printed += &format!("{number:>6}\t");
            }
            printed += line;
        }
        let mut received = Received::default();
        receive(&mut received, b"", &earlier);
        receive(&mut received, b"cat a", printed.as_bytes());
        let memory = Memory([("a".to_owned(), a.clone()), ("b".to_owned(), b)].into());
        let lines = &memory.judge(&received)["a"];
        prop_assert_eq!(lines.all_lines().count(), decoded.lines().count() as u64);
        prop_assert_eq!(written(&lines.not_shown), "", "{:?}", decoded);
    }
}
