//! Masks reports and payloads value by value, so that they stay JSON and their paths and digests stay as they are.

use std::borrow::Cow;

use jsonc_parser::{
    CollectOptions, ParseOptions,
    ast::{Object, ObjectPropName, Value},
    common::{Range, Ranged},
};
use sidelight_profile::{report, text::decode, vocabulary::Scope};

use super::{MASK, is_harmless, names::Secrecy, text};

/// The keys of paths, digests and ids, as letters and digits in lower case.
const KEPT_KEYS: [&str; 6] = [
    "path",
    "pathbase64",
    "files",
    "digest",
    "hashverified",
    "prior",
];

/// A report's bytes as they are stored. They are borrowed if nothing was masked.
pub fn report(bytes: &[u8]) -> Cow<'_, [u8]> {
    let whole = decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned());
    let masked = match report::find_in(&whole) {
        Some(place) => [
            text(&whole[..place.start]),
            document(&whole[place.clone()], false),
            text(&whole[place.end..]),
        ]
        .concat(),
        None => text(&whole).into_owned(),
    };
    if masked == whole {
        return Cow::Borrowed(bytes);
    }
    Cow::Owned(masked.into_bytes())
}

/// `json` must be no deeper than a report may be. A report's own keys are not masked, since some are paths.
pub fn document(json: &str, masks_keys: bool) -> Cow<'_, str> {
    let parsed =
        jsonc_parser::parse_to_ast(json, &CollectOptions::default(), &ParseOptions::default());
    let Some(root) = parsed.ok().and_then(|parsed| parsed.value) else {
        return text(json);
    };
    let mut masker = Masker {
        json,
        masked: String::new(),
        copied: 0,
    };
    masker.value(&root, "", masks_keys);
    masker.copy_up_to(json.len());
    Cow::Owned(masker.masked)
}

struct Masker<'a> {
    json: &'a str,
    masked: String,
    /// How much of `json` has been dealt with.
    copied: usize,
}

impl Masker<'_> {
    fn value(&mut self, value: &Value, key: &str, masks_keys: bool) {
        match value {
            Value::Object(object) => {
                for property in &object.properties {
                    let name = property.name.as_str();
                    if let ObjectPropName::String(literal) = &property.name {
                        let masked = if masks_keys { text(name) } else { name.into() };
                        self.literal(literal.range(), name, &masked);
                    }
                    let key = key_for(object, name, key);
                    self.value(&property.value, &key, masks_keys || name == "payload");
                }
            }
            Value::Array(list) => {
                let mut flag = None;
                for member in &list.elements {
                    self.value(member, flag.unwrap_or(key), masks_keys);
                    let word = member.as_string_lit().map(|word| word.value.as_ref());
                    flag = word.filter(|word| word.starts_with('-') && !word.contains('='));
                }
            }
            Value::StringLit(literal) if is_kept(key, &literal.value, masks_keys) => {
                self.literal(literal.range(), &literal.value, &literal.value);
            }
            Value::StringLit(literal) => {
                self.literal(
                    literal.range(),
                    &literal.value,
                    &scalar(key, &literal.value),
                );
            }
            Value::NumberLit(literal) if masks_keys => {
                self.literal(literal.range(), literal.value, &scalar(key, literal.value));
            }
            _ => {}
        }
    }

    fn literal(&mut self, place: Range, original: &str, masked: &str) {
        self.copy_up_to(place.start);
        if masked == original {
            self.masked.push_str(&self.json[place.start..place.end]);
        } else {
            self.masked
                .push_str(&serde_json::Value::from(masked).to_string());
        }
        self.copied = place.end;
    }

    /// What stands between the values may be a comment.
    fn copy_up_to(&mut self, end: usize) {
        let between = &self.json[self.copied..end];
        if between.contains('/') {
            self.masked.push_str(&text(between));
        } else {
            self.masked.push_str(between);
        }
    }
}

/// The name that says what the value under `key` is. That can be the object's own, or its `name`.
fn key_for(object: &Object, key: &str, object_key: &str) -> String {
    if key == "value" {
        let name = object
            .get_string("name")
            .or_else(|| object.get_string("key"));
        return name.map_or(object_key, |name| &name.value).to_owned();
    }
    match key {
        "pass" | "pwd" => "password".to_owned(),
        "tokens" | "secrets" | "passwords" if object.get_array(key).is_some() => {
            "secret".to_owned()
        }
        _ => key.to_owned(),
    }
}

/// A payload is anybody's JSON, so there a key alone does not make a text a path.
fn is_kept(key: &str, value: &str, is_payload: bool) -> bool {
    let folded = key.replace(['_', '-', ' '], "").to_ascii_lowercase();
    let is_address = value.contains("://") && !value.starts_with("file://");
    let is_like_a_path = value.contains(['/', '.']) && !value.contains([' ', '=']);
    KEPT_KEYS.contains(&folded.as_str()) && !is_address && (!is_payload || is_like_a_path)
}

fn scalar<'a>(key: &str, value: &'a str) -> Cow<'a, str> {
    // In OpenProse's draft of a report, a key may be a path such as `src/token`, and its value a scope.
    let is_scope = Scope::ALL.iter().any(|scope| scope.as_str() == value);
    if Secrecy::of_name(key).fits(value) && !is_harmless(value) && !is_scope {
        return Cow::Borrowed(MASK);
    }
    text(value)
}
