//! The chain of digests.

use std::fs;

use proptest::{prelude::*, sample::Index};

use super::*;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_byte_before_the_last_record_changes_unnoticed(file in any::<Index>(), place in any::<Index>(), flip in 1..=255_u8) {
        let honest = || Story::claiming(claim("full")).kernel(open(A));
        let store = tempfile::tempdir().unwrap();
        let folder = honest().but(|story| story.next = Some(Box::new(honest()))).write(store.path());
        prop_assert_eq!(inspect(&folder.read().unwrap()).findings, []);

        let mut names = folder.files().unwrap();
        names.retain(|name| name != "returns/002.json");
        let path = folder.path().join(file.get(&names));
        let mut bytes = fs::read(&path).unwrap();
        let at = place.index(bytes.len());
        bytes[at] ^= flip;
        fs::write(&path, bytes).unwrap();

        // A record that no longer fits the format is refused by name.
        if let Ok(records) = folder.read() {
            let findings = inspect(&records).findings;
            prop_assert!(findings.iter().any(|finding| finding.code == "record_altered"), "{path:?}, byte {at}");
        }
    }
}

#[test]
fn any_changed_byte_of_the_last_record_is_noticed_even_after_the_task_goes_on() {
    let store = tempfile::tempdir().unwrap();
    let story = Story::claiming(claim("not_read"));
    let folder = story.write(store.path());
    let path = folder.path().join("returns/001.json");
    let whole = std::fs::read(&path).unwrap();
    let is_noticed = || {
        !folder
            .read()
            .is_ok_and(|records| records.altered.is_empty())
    };
    assert!(!is_noticed());
    for at in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 1;
        std::fs::write(&path, damaged).unwrap();
        assert!(is_noticed(), "byte {at}");
    }
    let edited = String::from_utf8(whole)
        .unwrap()
        .replace("\"exit_code\": null", "\"exit_code\": 0");
    std::fs::write(&path, edited).unwrap();
    story.write_run(&folder, 2);
    assert_eq!(
        folder.read().unwrap().altered,
        ["returns/001.json does not match its own checksum"]
    );
}
