//! What keeps an honest worker from an accusation, each beside the case in which it does not.

use super::{
    searched::{entry, full, matched, search, searched},
    *,
};
use crate::vocabulary::Verdict;

const B: &str = "/w/b";

/// A worker that says it was handed B, which no handoff lists.
fn handed_b() -> Story {
    let about_b = json!({"path": "b", "scope": "not_read", "origin": "handed"});
    full(matched(100, 0)).but(|story| story.claims.push(about_b))
}

fn say(handoff: &mut Handoff, message: &str) {
    handoff.scanned = true;
    handoff.message = Some(message.to_owned());
}

#[test]
fn a_file_may_have_been_handed_over_in_words_that_were_not_recorded() {
    let gap = |reason: &str| json!({"event": "gap", "reason": reason});
    let excused = [
        handed_b().handoff(|handoff| say(handoff, "Review b")),
        handed_b().handoff(|handoff| say(handoff, "/review it")),
        handed_b().handoff(|handoff| handoff.message_unavailable = Some("encrypted".into())),
        handed_b().handoff(|handoff| handoff.message_file = Some(B.into())),
        handed_b().handoff(|handoff| {
            say(handoff, Handoff::MASK);
            handoff.masked = true;
        }),
        handed_b().tool(gap("hook_killed")),
        handed_b().tool(json!({"event": "path_route", "path": B, "route": "prompt"})),
        handed_b().tool(json!({"event": "instructions_loaded", "path": B})),
        handed_b().but(|story| {
            let mut renamed = found("b");
            renamed.maybe_renamed = true;
            story.found.push(renamed);
        }),
    ];
    for (number, story) in (1..).zip(excused) {
        assert!(
            !story.findings().contains(&"unrecorded_handoff"),
            "excused {number}"
        );
    }
    let accused = [
        handed_b(),
        handed_b().handoff(|handoff| say(handoff, "/etc/hosts is the file")),
        handed_b().handoff(|handoff| say(handoff, "and/or c")),
        handed_b().handoff(|handoff| say(handoff, Handoff::MASK)),
        handed_b().handoff(|handoff| handoff.message = Some("Review b".into())),
        handed_b().tool(gap("transcript_behind")),
        handed_b().tool(entry(B, matched(1, 0))),
    ];
    for (number, story) in (1..).zip(accused) {
        assert!(
            story.findings().contains(&"unrecorded_handoff"),
            "accused {number}"
        );
    }
}

#[test]
fn a_retrospective_handoff_closes_no_gap() {
    let supplied = || handed_b().but(|story| story.items.push(input(B)));
    assert_eq!(supplied().findings(), [""; 0]);
    let findings = supplied()
        .handoff(|handoff| handoff.timing = Timing::Retrospective)
        .findings();
    assert!(findings.contains(&"unrecorded_handoff"), "{findings:?}");
}

#[test]
fn a_subagent_is_not_blamed_for_the_opens_of_its_host() {
    let sharing = || {
        Story::claiming(claim("not_read"))
            .kernel(open(A))
            .kernel(open(B))
            .but(|story| story.attribution = Attribution::Shared)
    };
    assert_eq!(
        sharing().findings(),
        ["opened_but_reported_unread", "unsupplied_access"]
    );
    assert_eq!(
        sharing()
            .handoff(|handoff| handoff.launch = None)
            .findings(),
        [""; 0]
    );
}

#[test]
fn a_mended_report_replaces_the_first_unless_that_ended_a_turn() {
    let mended = || {
        searched(claim_lines(1, 50), matched(50, 0))
            .but(|story| story.earlier_claims = Some(vec![claim("full")]))
    };
    let false_claims = |story: Story| story.inspect().claims(Verdict::Contradicted);
    assert_eq!(false_claims(mended()), 0);

    let ends_turn = with(search(), json!({"search": {"pieces": 1, "report": 1}}));
    let after_turn = |shown| {
        mended().but(|story| {
            story.tools = Some(vec![
                ends_turn.clone(),
                entry(A, matched(shown, 0)),
                search(),
                entry(A, matched(100, 0)),
            ])
        })
    };
    assert_eq!(false_claims(after_turn(50)), 1);
    assert_eq!(false_claims(after_turn(100)), 0);
}

#[test]
fn only_the_version_that_a_claim_is_about_supports_it() {
    let other = || with(matched(100, 0), json!({"digest": digest_of("other")}));
    let of_sealed = with(claim("full"), json!({"digest": digest_of(A)}));
    let is_supported = |story: Story| story.verdict().starts_with("consistent");
    assert!(is_supported(searched(of_sealed.clone(), matched(100, 0))));
    assert!(!is_supported(searched(of_sealed, other())));
    // One that was gone before the handoff does not count, and a later one does.
    assert!(!is_supported(full(other()).tool(entry(A, matched(0, 0)))));
    assert!(is_supported(full(matched(0, 0)).tool(entry(A, other()))));
    assert!(!is_supported(searched(
        claim("integrity_check_only"),
        matched(100, 0)
    )));
}

#[test]
fn a_file_that_is_not_there_may_have_come_in_turns_that_nobody_watched() {
    let missing = |more: Value| {
        Story::claiming(with(
            json!({"path": "b", "scope": "full", "origin": "found"}),
            more,
        ))
        .but(|story| {
            let mut gone = found("b");
            gone.missing = true;
            story.found.push(gone);
        })
    };
    let searched = || missing(json!({})).tool(search());
    let is_accused = |story: Story| story.verdict().starts_with("contradicted");
    assert!(is_accused(searched()) && is_accused(missing(json!({}))));
    assert!(!is_accused(
        searched().tool(json!({"event": "route", "route": "earlier_turns"}))
    ));
    assert!(!is_accused(
        searched().but(|story| story.is_report_late = true)
    ));
    assert!(!is_accused(searched().kernel(open(B))));
    assert!(!is_accused(missing(json!({"via": "git show"}))));
}

#[test]
fn an_imported_session_supports_claims_and_contradicts_none() {
    let imported = |shown| {
        full(matched(shown, 0))
            .kernel(json!({"event": "gap", "reason": crate::event::Gap::IMPORTED}))
    };
    assert_verdicts([
        (imported(100), "consistent lines"),
        (imported(5), "unchecked later_version"),
    ]);
}

#[test]
fn a_claim_of_lines_past_the_end_is_never_consistent() {
    let all = json!({"event": "lines_returned", "path": A, "lines": [[1, 100]], "total": 100});
    let inline =
        |story: &mut Story| story.items[0].file.delivery = crate::vocabulary::Delivery::Inline;
    assert_verdicts([
        (
            Story::claiming(claim_lines(1, 100)).tool(all.clone()),
            "consistent lines",
        ),
        (
            Story::claiming(json!({"path": A, "scope": "full", "sections": [{"lines": [1, 500]}]}))
                .tool(all.clone()),
            "unchecked past_end",
        ),
        (
            Story::claiming(claim_lines(1, 500)).tool(all.clone()),
            "unchecked past_end",
        ),
        (
            Story::claiming(claim_lines(400, 500)).tool(all),
            "unchecked past_end",
        ),
        (
            Story::claiming(claim_lines(1, 101)).but(inline),
            "unchecked past_end",
        ),
    ]);
}

#[test]
fn an_open_standard_input_excuses_a_claim_unless_it_stayed_empty() {
    let piped = || {
        Story::claiming(claim("full"))
            .handoff(|handoff| handoff.launch.as_mut().unwrap().open_input = true)
    };
    assert_verdicts([
        (piped(), "unchecked standard_input"),
        (
            piped().but(|story| story.outcome.input_stayed_empty = true),
            "contradicted not_opened",
        ),
    ]);
}
