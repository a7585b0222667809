//! `inspect`, `coverage` and `--must-read` add up a family's lines in one way.

use fastrand::Rng;

use super::*;

fn reads_some(mut session: Claude, rng: &mut Rng) -> Claude {
    for name in ["A", "B"] {
        if rng.u8(..3) > 0 {
            let first = rng.u32(1..=100);
            session = session.reads(name, first, rng.u32(first..=100));
        }
    }
    session
}

/// The lines shown, not shown and undecided in the summary of `inspect`.
fn inspected(lab: &Lab, task: &str) -> [u64; 3] {
    let summary = lab.sh(&format!("sidelight inspect {task} --format summary"));
    ["SHOWN", "NOT_SHOWN", "UNDECIDED"].map(|state| {
        let key = format!("SIDELIGHT_LINES_{state}=");
        let line = summary.lines().find_map(|line| line.strip_prefix(&key));
        line.unwrap_or_else(|| panic!("{summary}"))
            .trim_matches('\'')
            .parse()
            .unwrap()
    })
}

#[test]
fn the_three_agree_whoever_read_what_and_however_the_transcripts_end() {
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let lab = lab();
        let start = || Claude::in_folder(lab.sh("pwd").trim(), "s", "Review");
        let mut main = reads_some(start(), &mut rng);
        lab.sh("mkdir -p ../t/subagents");
        for kid in ["one", "two"].into_iter().take(rng.usize(..=2)) {
            main = main.dispatches(kid, "Look");
            let path = format!("../t/subagents/agent-{kid}.jsonl");
            match rng.u8(..4) {
                0 => {}
                1 => reads_some(start(), &mut rng).save_unanswered(&lab, &path),
                _ => reads_some(start(), &mut rng).save(&lab, &path),
            }
        }
        main.save(&lab, "../prepared");
        for (task, flag) in [("supplied", "--input"), ("demanded", "--must-read")] {
            lab.sh(&format!("sidelight run --id {task} {flag} A {flag} B --transcript ../t.jsonl -- sh -c 'cp ../prepared ../t.jsonl; touch -c ../t/subagents/*'"));
        }
        let of_transcript = Covered::of(&lab, "../t.jsonl --path A --path B").total();
        let others = [
            Covered::of(&lab, "supplied").total(),
            inspected(&lab, "supplied"),
            inspected(&lab, "demanded"),
        ];
        assert_eq!(others, [of_transcript; 3], "seed {seed}");
    }
}
