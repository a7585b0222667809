//! Verdicts on a `tools` stream that lists the lines which each tool returned.

use super::*;

fn returned(claim: Value, first: u64, last: u64) -> Story {
    let lines =
        json!({"event": "lines_returned", "path": A, "lines": [[first, last]], "total": 100});
    Story::claiming(claim).kernel(open(A)).tool(lines)
}

#[test]
fn a_claim_is_held_to_the_lines_returned() {
    let heading =
        json!({"path": A, "scope": "selected_sections", "sections": [{"heading": "Method"}]});
    assert_verdicts([
        (returned(claim("full"), 1, 100), "consistent lines"),
        (returned(claim("full"), 1, 99), "contradicted lines"),
        (returned(claim_lines(10, 20), 10, 20), "consistent lines"),
        (returned(claim_lines(10, 21), 10, 20), "contradicted lines"),
        (
            returned(claim_lines(90, 101), 90, 101),
            "unchecked past_end",
        ),
        (returned(heading.clone(), 10, 20), "unchecked opened"),
        (returned(heading, 1, 100), "consistent lines"),
        (returned(claim("not_read"), 1, 1), "unchecked opened"),
    ]);
    assert_eq!(
        returned(claim("full"), 1, 5).first_message(),
        "claimed all, was returned 5 of 100 lines"
    );
    assert_eq!(
        returned(claim_lines(1, 9), 1, 5).first_message(),
        "claimed 9 of its 100 lines, was returned 5 of those"
    );
}

#[test]
fn the_lines_are_no_bound_if_there_was_another_way_in() {
    let command = json!({"event": "route", "route": "command"});
    let half = || returned(claim("full"), 1, 50);
    assert_verdicts([
        (half().tool(command.clone()), "unchecked opened"),
        (
            half().tool(json!({"event": "gap", "reason": "hook_failed"})),
            "unchecked opened",
        ),
        (
            half().but(|story| story.items[0].quoted = true),
            "unchecked opened",
        ),
        (
            half().but(|story| story.items[0].role = Role::Instructions),
            "unchecked opened",
        ),
        (
            half().kernel(json!({"event": "file_write", "path": A, "how": "modify"})),
            "unchecked opened",
        ),
        (
            half().but(|story| story.items[0].file.lines = 99),
            "unchecked opened",
        ),
        (
            returned(claim("full"), 1, 100).tool(command.clone()),
            "consistent lines",
        ),
    ]);
    assert_eq!(half().observed(A, TOOLS).lines, Some(vec![[1, 50]]));
    let unbounded = half().tool(command).observed(A, TOOLS);
    assert_eq!(
        (unbounded.lines, unbounded.reason.as_deref()),
        (None, Some("command"))
    );
}
