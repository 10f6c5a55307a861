//! Filters CSV and TSV, in which the first line names each column's field.

use csv::{ReaderBuilder, WriterBuilder};
use toolgate_secrets::{HIDDEN, Redactor};

use super::scope::Scope;

const LONGEST_HEADER: usize = 64 << 10;

/// The table with the cells of its secret and dropped columns hidden. `None` if `text` is no table, or has no such column.
pub(super) fn hide_columns(text: &str, scope: &Scope<'_>, redactor: &Redactor<'_>) -> Option<String> {
    let header = text.split_once('\n')?.0;
    let delimiter =
        [b'\t', b';', b','].into_iter().max_by_key(|one| header.bytes().filter(|byte| byte == one).count())?;
    if header.len() > LONGEST_HEADER || !header.contains(char::from(delimiter)) || header.contains(['=', '{', '<']) {
        return None;
    }
    let mut reader = ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(text.as_bytes());
    let names = reader.headers().ok()?.clone();
    let held_back: Vec<_> = names.iter().map(|name| scope.of_label(name.trim(), redactor.masks()).is_some()).collect();
    if !held_back.contains(&true) {
        return None;
    }
    let mut writer = WriterBuilder::new().delimiter(delimiter).flexible(true).from_writer(Vec::new());
    writer.write_record(&names).ok()?;
    let (mut rows, mut uneven) = (0, 0);
    for row in reader.records() {
        let row = row.ok()?;
        (rows, uneven) = (rows + 1, uneven + usize::from(row.len() != names.len()));
        let is_hidden = |column: usize, cell: &str| !cell.is_empty() && held_back.get(column) != Some(&false);
        writer
            .write_record(row.iter().enumerate().map(|(at, cell)| if is_hidden(at, cell) { HIDDEN } else { cell }))
            .ok()?;
    }
    // Prose and source code have commas too, but not as many in each line.
    String::from_utf8(writer.into_inner().ok()?).ok().filter(|_| 2 * uneven < rows)
}
