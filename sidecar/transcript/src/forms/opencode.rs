//! opencode's messages and their parts, from its database or as `opencode export` prints them.
//!
//! Neither has the instruction files that it loads at the start.

mod conversation;
#[cfg(feature = "opencode-database")]
pub(crate) mod database;
#[cfg(feature = "opencode-database")]
mod second_version;

use conversation::Conversation;
use serde_json::Value;

use crate::{
    builder::SessionBuilder,
    content,
    content::text,
    reader::{Format, Home, Reader},
    records,
};

/// `opencode export` may print a line of its own before the document.
pub const FORMAT: Format = Format {
    form: conversation::FORM,
    recognises,
    reader: |agent, _| Box::new(Export(Conversation::new(agent))),
    allows_preamble: true,
    home: Some(Home {
        usual_folder: "~/.local/share/opencode",
        variables: &[("XDG_DATA_HOME", "opencode")],
        candidates: database::candidates,
        session_variable: None,
        start_folder: |_| Ok(None),
        subagent_files: |_, _| Vec::new(),
    }),
};

/// Kilo is built on opencode, and only the name of its database tells them apart.
pub const KILO: Format = Format {
    form: conversation::KILO,
    recognises: |_| false,
    home: Some(Home {
        usual_folder: "~/.local/share/kilo",
        variables: &[("XDG_DATA_HOME", "kilo")],
        candidates: database::candidates,
        session_variable: None,
        start_folder: |_| Ok(None),
        subagent_files: |_, _| Vec::new(),
    }),
    ..FORMAT
};

pub(crate) const DATABASE_SIGNATURE: &[u8] = b"SQLite format 3\0";

#[cfg(not(feature = "opencode-database"))]
pub(crate) mod database {
    use std::path::Path;

    use anyhow::{Result, bail};

    use crate::{item::Sink, places::Places, reader::Candidate, roster::Roster};

    pub fn candidates(_databases: &Path, _places: &Places) -> Vec<Result<Candidate>> {
        Vec::new()
    }

    pub fn read(
        _: &mut Roster,
        _: &mut dyn Sink,
        _: &Path,
        _: Option<&str>,
        _: &Path,
    ) -> Result<()> {
        bail!("it is a database, and this build lacks the feature opencode-database")
    }
}

fn recognises(record: &Value) -> bool {
    record["info"]["role"].is_string() && record["parts"].is_array()
}

struct Export(Conversation);

impl Reader for Export {
    fn take(&mut self, builder: &mut SessionBuilder, bytes: &[u8]) -> serde_json::Result<()> {
        let message: Value = records::parse(bytes)?;
        let info = &message["info"];
        builder.set_session_id(info["sessionID"].as_str());
        builder.set_folder(info["path"]["cwd"].as_str());
        self.0
            .start_message(builder, text(&info["id"]), info.clone());
        for part in content::blocks(&message["parts"]) {
            self.0.take_part(builder, part);
        }
        self.0.end_message(builder);
        Ok(())
    }
}
