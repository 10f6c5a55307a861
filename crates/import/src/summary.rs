//! What an import did and left undone, a line for each reason, and then the short list of what a person should review.

use std::collections::BTreeSet;
use std::fmt;

use indexmap::IndexMap;

use crate::unseen::spelt;

/// How many names an item of the review gives.
const EXAMPLES: usize = 5;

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
    /// Each tool whose answer has secrets, with their paths.
    pub secrets: Vec<(String, String)>,
    /// What differs in each tool of an MCP server whose pin has changed.
    pub differences: Vec<(String, Vec<String>)>,
    /// The tools that are reads on a server's word.
    pub claimed_reads: Vec<String>,
    /// The GETs, or the tools that claim to be read-only, that are taken for changes.
    pub changing_gets: Vec<String>,
    /// The POSTs, or the tools with no such claim, that seem only to read.
    pub likely_reads: Vec<String>,
    /// The reads whose answers the document does not describe.
    pub undescribed: Vec<String>,
    /// The reads that have `sends_to: anyone`.
    pub sending_reads: Vec<String>,
    /// Whether this run marked the upstream and its tools for untrusted text.
    pub has_new_marks: bool,
    /// What may keep calls from working.
    pub warnings: BTreeSet<String>,
    pub is_update: bool,
    pub is_mcp: bool,
}

/// The names that share each detail.
fn grouped(lines: &[(String, String)]) -> IndexMap<&str, Vec<&str>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    lines.iter().for_each(|(name, detail)| groups.entry(&**detail).or_default().push(&**name));
    groups
}

pub fn some_of(names: &[impl AsRef<str>]) -> String {
    let first = names.iter().take(EXAMPLES).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if names.len() > EXAMPLES { format!("{first} and {} more", names.len() - EXAMPLES) } else { first }
}

impl Summary {
    fn review(&self) -> Vec<String> {
        let Self { secrets, changing_gets, likely_reads, undescribed, sending_reads, .. } = self;
        let with_secrets: Vec<_> = secrets.iter().map(|(name, _)| name).collect();
        let (source, doubted, unmarked) = if self.is_mcp {
            ("server", "tools claim to be read-only but", "tools do not claim to be read-only, but")
        } else {
            ("document", "GETs", "POSTs")
        };
        let items = [
            (!self.claimed_reads.is_empty()).then(|| {
                format!(
                    "The server claims that these tools are read-only, so they are on at once. Nothing checks that, so \
                     raise the `effect` of any that you doubt: {}.",
                    self.claimed_reads.join(", ")
                )
            }),
            (!secrets.is_empty()).then(|| {
                format!(
                    "Secrets are hidden in the answers of {}. Add any other to `result.hide`.",
                    some_of(&with_secrets)
                )
            }),
            (!undescribed.is_empty()).then(|| {
                format!(
                    "The {source} does not describe what these reads answer, so only secrets of a usual name or form \
                     are hidden: {}.",
                    some_of(undescribed)
                )
            }),
            self.has_new_marks.then(|| {
                format!(
                    "The upstream is {}marked `untrusted` and its changes `sends_to: anyone`, so once an AI has read \
                     an answer, a change asks a person even if you lower its risk. To narrow that, list in `sends_to` \
                     the arguments that say who receives it, or set `result.untrusted: false` on a tool whose \
                     answer no outsider writes.",
                    if self.is_update { "now " } else { "" }
                )
            }),
            (!sending_reads.is_empty()).then(|| {
                format!(
                    "These reads have `sends_to: anyone`, so they ask once an AI has read an answer. Remove it from \
                     those that send nothing: {}.",
                    sending_reads.join(", ")
                )
            }),
            (!changing_gets.is_empty()).then(|| {
                format!("These {doubted} seem to change something, so they are off: {}.", changing_gets.join(", "))
            }),
            (!likely_reads.is_empty()).then(|| {
                format!(
                    "These {unmarked} seem only to read. If they do, run this again with --as-read {}",
                    likely_reads.join(",")
                )
            }),
        ];
        self.warnings.iter().cloned().chain(items.into_iter().flatten()).collect()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { reads, changes, filtered_out, left_out, added, removed, changed, secrets, .. } = self;
        let lists = [
            ("left out", left_out),
            ("hidden in", secrets),
            ("added", added),
            ("removed", removed),
            ("changed", changed),
        ];
        // Names and reasons hold the app's own text.
        let mut line = |text: String| writeln!(f, "{}", spelt(&text));
        for (label, lines) in lists {
            for (detail, names) in grouped(lines) {
                match names.len() {
                    1..=EXAMPLES => line(format!("{label} {}: {detail}", names.join(", ")))?,
                    // After so many names, the reason would not be found.
                    count => line(format!("{label} {count} ({detail}): {}", names.join(", ")))?,
                }
            }
        }
        for (name, differences) in &self.differences {
            line(format!("{name} differs on the server:"))?;
            differences.iter().try_for_each(|difference| line(format!("  {difference}")))?;
        }
        if !self.undescribed.is_empty() {
            line(format!("no response schema for {}", self.undescribed.join(", ")))?;
        }
        self.notes.iter().try_for_each(|note| line(format!("note: {note}")))?;
        let review = self.review();
        if !review.is_empty() {
            let items = review.iter().map(|item| format!("- {item}"));
            [String::new(), "To review:".to_owned()]
                .into_iter()
                .chain(items)
                .chain([String::new()])
                .try_for_each(line)?;
        }
        if self.is_update {
            write!(f, "Tools: {} added, {} removed, {} changed.", added.len(), removed.len(), changed.len())?;
        } else {
            write!(f, "Tools: {reads} that read, and {changes} that change state, which start off and ask a person.")?;
        }
        let all = if self.is_mcp { "The server's tools" } else { "Operations" };
        write!(f, " {all}: {} left out, {filtered_out} filtered out.", left_out.len())
    }
}
