//! OpenProse's draft `reported_review_scope`, as an ordinary report.

use serde_json::{Value, json};

pub(super) const KEY: &str = "reported_review_scope";

/// The part of a response that holds the scope: the fence that it stands in, or else the one after its name.
pub(super) fn part_of(text: &str) -> Option<&str> {
    let at = text.find(KEY).filter(|_| !text.trim_start().starts_with('{'))?;
    let fences: Vec<usize> = text[..at].match_indices("```").map(|(at, _)| at).collect();
    let start = fences.last().filter(|_| fences.len() % 2 == 1).copied();
    Some(&text[start.unwrap_or(at)..])
}

/// `named` says that the text around `value` gave it the name.
pub(super) fn translate(value: &Value, named: bool) -> Option<Value> {
    let scope = value.get(KEY).or(Some(value).filter(|_| named)).filter(|_| value.get("files").is_none())?;
    let entry = |(name, claim): (&String, &Value)| {
        let sections =
            claim["scope"].as_str().map_or(claim["scope"].clone(), |text| text.trim_start_matches("lines").into());
        json!({
            "path": name,
            "scope": claim.get("mode").unwrap_or(claim),
            "sections": sections,
            "digest": claim["hash_verified"].as_str(),
            "prior": claim["prior_handoff_id"],
            "reason": claim["reason"],
        })
    };
    Some(json!({"files": scope.as_object()?.iter().map(entry).collect::<Vec<_>>()}))
}
