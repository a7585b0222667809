//! Coverage as an LCOV tracefile, in which a line that was shown has been "hit". It has no way to give a line that a diff removes.

use std::{io, io::Write, path::Path};

use super::CoverageView;
use crate::os::{message::printable, paths};

pub fn write(out: &mut dyn Write, view: &CoverageView) -> io::Result<()> {
    for file in &view.coverage.files {
        let missing = file.missing();
        let lines = file.shown.count() + missing.count();
        // `genhtml` refuses a file with no lines.
        if lines == 0 {
            continue;
        }
        // The format has no escapes, so no reader will find a file with an odd name. Its lines count all the same.
        let name = printable(&paths::relative(&file.path, Path::new("")));
        writeln!(out, "TN:\nSF:{name}")?;
        let shown = file.shown.ranges().iter().map(|range| (range, 1));
        let mut ranges =
            Vec::from_iter(shown.chain(missing.ranges().iter().map(|range| (range, 0))));
        ranges.sort_unstable();
        for ([first, last], hits) in ranges {
            for line in *first..=*last {
                writeln!(out, "DA:{line},{hits}")?;
            }
        }
        writeln!(out, "LF:{lines}\nLH:{}\nend_of_record", file.shown.count())?;
    }
    Ok(())
}
