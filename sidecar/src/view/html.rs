//! What the pages share: the frame, and the escaping of foreign text.
//!
//! Whatever came from a worker or a file is escaped, and the scripts only ever set it as text. Behind that stands a
//! content security policy which lets a page load nothing, and run only its own script.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sidelight_profile::Digest;

use super::terminal;
use crate::{
    os::{log::LogFailure, message},
    query::coverage::Counts,
};

const SHARED_STYLE: &str = include_str!("html/shared.css");
const SHARED_SCRIPTS: [&str; 2] = [include_str!("html/shared.js"), include_str!("html/tree.js")];

/// One page that needs no network.
pub fn document(title: &str, style: &str, script: &str, body: Markup) -> String {
    let style = [SHARED_STYLE, style].concat();
    let script = SHARED_SCRIPTS.concat() + script;
    let hash = |text: &str| {
        format!(
            "'sha256-{}'",
            BASE64_STANDARD.encode(Digest::of(text.as_bytes()).bytes())
        )
    };
    let policy = format!(
        "default-src 'none'; style-src {}; script-src {}; base-uri 'none'; form-action 'none'",
        hash(&style),
        hash(&script)
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Sidelight" }
                style { (PreEscaped(style)) }
            }
            body { (body) script { (PreEscaped(script)) } }
        }
    };
    page.into_string()
}

/// Foreign text. It cannot hide characters, or turn the direction of what follows it.
pub fn foreign(words: &str) -> Markup {
    html! { bdi { (Vec::from_iter(terminal::lines(words)).join("\n")) } }
}

/// The same, for a name, in which a line break is shown as an escape.
pub fn name(words: &str) -> Markup {
    html! { code { bdi { (message::printable(words)) } } }
}

/// Data for the page's script.
pub fn data(value: &impl serde::Serialize) -> Markup {
    let mut json = Vec::new();
    terminal::write_json(&mut json, value).log_failure("cannot write a page's data");
    // Only `<` can end a script element early.
    let json = String::from_utf8_lossy(&json).replace('<', "\\u003c");
    html! { script type="application/json" { (PreEscaped(json)) } }
}

/// The filter above a tree of files. `tags` are what it can be narrowed to: each one's value, and its words.
pub fn tree_controls<'a>(all: &str, tags: impl Iterator<Item = (&'a str, String)>) -> Markup {
    html! {
        div.controls hidden {
            input type="search" aria-label="Filter" placeholder="Filter by path (press /)" autocomplete="off";
            select aria-label="Show" autocomplete="off" {
                option value="" { (all) }
                @for (tag, words) in tags { option value=(tag) { (words) } }
            }
            button.fold type="button" { "Fold all" }
            output {}
        }
    }
}

pub fn theme_button() -> Markup {
    html! { button #theme type="button" hidden { "Light / dark" } }
}

/// The lines shown and those undecided, as parts of a bar. `shareBar` in the script draws the same.
pub fn share_bar(counts: &Counts) -> Markup {
    let percent = |lines: u64| format!("{:.2}%", lines as f64 * 100.0 / counts.lines.max(1) as f64);
    html! {
        svg.bar aria-hidden="true" {
            rect.done width=(percent(counts.shown)) height="100%" {}
            rect.doubt x=(percent(counts.shown)) width=(percent(counts.undecided)) height="100%" {}
        }
    }
}
