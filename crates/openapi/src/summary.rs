//! What an import did, and all that it left undone.

use std::collections::BTreeSet;
use std::fmt;

#[derive(Debug, Default)]
pub struct Summary {
    pub reads: usize,
    pub changes: usize,
    pub filtered_out: usize,
    /// Each operation, with the reason.
    pub left_out: Vec<(String, String)>,
    /// What an update did to each tool.
    pub added: Vec<(String, String)>,
    pub removed: Vec<(String, String)>,
    pub changed: Vec<(String, String)>,
    pub notes: BTreeSet<String>,
    pub is_update: bool,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { reads, changes, filtered_out, left_out, added, removed, changed, notes, is_update } = self;
        for (label, lines) in [("left out", left_out), ("added", added), ("removed", removed), ("changed", changed)] {
            lines.iter().try_for_each(|(name, detail)| writeln!(f, "{label} {name}: {detail}"))?;
        }
        notes.iter().try_for_each(|note| writeln!(f, "note: {note}"))?;
        if *is_update {
            write!(f, "Tools: {} added, {} removed, {} changed.", added.len(), removed.len(), changed.len())?;
        } else {
            write!(f, "Tools: {reads} that read, and {changes} that change state, which start off and ask a person.")?;
        }
        write!(f, " Operations: {} left out, {filtered_out} filtered out.", left_out.len())
    }
}
