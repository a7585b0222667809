//! The source of a Jupyter notebook's cells, which is all of it that counts.

use serde::Deserialize;
use serde_json::value::RawValue;

pub struct CellSource {
    /// Every cell's lines, each ended by a newline.
    pub text: String,
    /// The line of the file that holds each. A notebook that does not give each a line of its own has none.
    pub line_numbers: Option<Vec<u64>>,
}

#[derive(Deserialize)]
struct Notebook<'a> {
    #[serde(borrow)]
    cells: Vec<Cell<'a>>,
}

#[derive(Deserialize)]
struct Cell<'a> {
    #[serde(borrow)]
    source: &'a RawValue,
}

/// Gives `None` if the file is no notebook after all.
pub fn cell_source(file: &str) -> Option<CellSource> {
    let notebook: Notebook = serde_json::from_str(file).ok()?;
    let mut text = String::new();
    let mut numbers = Vec::new();
    let mut counted_up_to = 0;
    let mut number = 1;
    for cell in notebook.cells {
        let list = serde_json::from_str::<Vec<&RawValue>>(cell.source.get());
        for string in list.unwrap_or_else(|_| vec![cell.source]) {
            let offset = string.get().as_ptr().addr() - file.as_ptr().addr();
            number += file[counted_up_to..offset].matches('\n').count() as u64;
            counted_up_to = offset;
            for line in serde_json::from_str::<String>(string.get()).ok()?.lines() {
                text.push_str(line);
                text.push('\n');
                numbers.push(number);
            }
        }
    }
    let each_has_its_own = numbers.is_sorted_by(|a, b| a < b);
    Some(CellSource {
        text,
        line_numbers: each_has_its_own.then_some(numbers),
    })
}
