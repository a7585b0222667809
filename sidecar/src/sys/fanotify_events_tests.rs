//! Property tests of the event decoder.

use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};

use super::fanotify_events::{Malformed, RawEvent, events};

type EventParts = (
    u64,
    i32,
    Option<(Vec<u8>, Vec<u8>)>,
    Option<Vec<u8>>,
    Option<(u64, u64)>,
);

fn handle() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), 0..40).prop_map(|id| {
        [
            &(id.len() as u32).to_ne_bytes()[..],
            &1_i32.to_ne_bytes(),
            &id,
        ]
        .concat()
    })
}

fn parts() -> impl Strategy<Value = EventParts> {
    let named = option::of((handle(), vec(1_u8.., 0..255)));
    (
        any::<u64>(),
        any::<i32>(),
        named,
        option::of(handle()),
        option::of(any::<(u64, u64)>()),
    )
}

fn record(kind: u8, body: &[&[u8]]) -> Vec<u8> {
    let mut body = body.concat();
    body.resize(body.len().next_multiple_of(4), 0);
    [
        &[kind, 0][..],
        &(body.len() as u16 + 4).to_ne_bytes(),
        &body,
    ]
    .concat()
}

/// Lays an event out as fanotify(7) describes it.
fn encode((mask, pid, named, file, range): &EventParts) -> Vec<u8> {
    let mut records = record(200, &[b"from a later kernel"]);
    records.extend(
        named
            .iter()
            .flat_map(|(folder, name)| record(2, &[&[7; 8], folder, name, &[0]])),
    );
    records.extend(file.iter().flat_map(|file| record(1, &[&[7; 8], file])));
    records.extend(
        range
            .iter()
            .flat_map(|(at, count)| record(6, &[&[0; 4], &at.to_ne_bytes(), &count.to_ne_bytes()])),
    );
    let length = (records.len() as u32 + 24).to_ne_bytes();
    let fixed = 24_u16.to_ne_bytes();
    [
        &length[..],
        &[3, 0],
        &fixed,
        &mask.to_ne_bytes(),
        &(-1_i32).to_ne_bytes(),
        &pid.to_ne_bytes(),
        &records,
    ]
    .concat()
}

fn expected((mask, pid, named, file, range): &EventParts) -> RawEvent<'_> {
    let (folder, name) = named
        .as_ref()
        .map_or((None, &[][..]), |(folder, name)| (Some(&folder[..]), name));
    RawEvent {
        mask: *mask,
        fd: -1,
        pid: *pid,
        folder,
        name,
        file: file.as_deref(),
        range: *range,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn events_decode_to_what_was_encoded(all in vec(parts(), 0..8)) {
        let bytes: Vec<u8> = all.iter().flat_map(encode).collect();
        prop_assert_eq!(events(&bytes).collect::<Result<Vec<_>, _>>(), Ok(all.iter().map(expected).collect()));
    }

    #[test]
    fn a_cut_event_is_a_fault_and_not_a_shorter_event(one in parts(), cut in any::<prop::sample::Index>()) {
        let bytes = encode(&one);
        let cut = &bytes[..1 + cut.index(bytes.len() - 1)];
        prop_assert_eq!(events(cut).collect::<Vec<_>>(), [Err(Malformed)]);
    }

    #[test]
    fn damaged_bytes_end_in_at_most_one_fault(all in vec(parts(), 1..4), damage in vec(any::<(usize, u8)>(), 1..6)) {
        let mut bytes: Vec<u8> = all.iter().flat_map(encode).collect();
        let length = bytes.len();
        damage.iter().for_each(|(at, byte)| bytes[at % length] = *byte);
        let decoded: Vec<_> = events(&bytes).take(length).collect();
        prop_assert!(decoded.len() <= length / 24 + 1);
        prop_assert!(decoded.iter().rev().skip(1).all(Result::is_ok));
    }
}
