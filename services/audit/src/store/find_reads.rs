//! Finds and counts plain reads: among the newest events, which are in no range yet, and then range by range.

use toolgate_store::Statement;

use super::{
    StoreError,
    body::STORED,
    ranges::{RANGE_EVENTS, UNRANGED, decode_offsets, name_keys},
    session::Session,
};
use crate::search::Reads;

const RANGES_PER_STATEMENT: i64 = 128;
/// Up to this many of a range's reads are each looked up. Sifting the whole range is cheaper, row for row.
const MOST_LOOK_UPS: usize = 512;

/// A read's action key, and its sequence.
pub type FoundRead = (Vec<u8>, i64);

/// Events among which there may be matches.
struct Candidates {
    from: i64,
    to: i64,
    /// Of those that have the user and the tool, if either is asked for.
    sequences: Option<Vec<i64>>,
    /// No key among them is greater.
    newest: Vec<u8>,
    /// Set if the index alone tells how many match.
    matches: Option<i64>,
}

/// Gives a stream's candidates, those with the greatest key first.
struct Walk<'a> {
    reads: &'a Reads,
    first_kept: i64,
    waiting: Vec<Candidates>,
    /// The next ranges come before this `newest` and first event. `None` once there are no more.
    below: Option<(Vec<u8>, i64)>,
}

impl<'a> Walk<'a> {
    async fn start(session: &mut Session, reads: &'a Reads) -> Result<Self, StoreError> {
        let select = session.statement("SELECT first_event, next_event, ").sql(UNRANGED);
        let stream = select.sql(" FROM streams WHERE stream_key = ").bind(reads.stream_key).fetch(session).await?.pop();
        let (first_kept, to, from): (i64, i64, i64) = stream.unwrap_or_default();
        // Longer than a key, and so greater than any.
        let newest = vec![u8::MAX; 32];
        let unranged = Candidates { from, to, sequences: None, newest: newest.clone(), matches: None };
        Ok(Self { reads, first_kept, waiting: vec![unranged], below: Some((newest, 0)) })
    }

    async fn next(&mut self, session: &mut Session) -> Result<Option<Candidates>, StoreError> {
        while let Some((newest, first_event)) = self.below.take_if(|_| self.waiting.is_empty()) {
            let Reads { stream_key, user_key, tool_key, from, before } = self.reads;
            let names: Vec<_> = name_keys(*user_key, *tool_key).collect();
            let mut select = session.statement("SELECT first_event, oldest, newest, reads");
            for name in [names.first(), names.get(1)] {
                select = select.sql(", (SELECT offsets FROM read_names n WHERE n.stream_key = r.stream_key");
                select = select.sql(" AND n.first_event = r.first_event AND name_key = ").bind(name.copied()).sql(")");
            }
            let select = select.sql(" FROM read_ranges r WHERE stream_key = ").bind(*stream_key);
            let select = select.sql(" AND (newest, first_event) < (").bind(newest).bind(first_event);
            let select = select.sql(") AND newest >= ").bind(from.clone()).sql(" AND oldest < ").bind(before.clone());
            let select = select.sql(" ORDER BY newest DESC, first_event DESC LIMIT ").bind(RANGES_PER_STATEMENT);
            type Row = (i64, Vec<u8>, Vec<u8>, i64, Option<Vec<u8>>, Option<Vec<u8>>);
            let rows: Vec<Row> = select.fetch(session).await?;
            let last = rows.get(RANGES_PER_STATEMENT as usize - 1);
            self.below = last.map(|(first_event, _, newest, ..)| (newest.clone(), *first_event));

            for (first, oldest, newest, all, of_one, of_other) in rows.into_iter().rev() {
                let listed = |offsets: Option<Vec<u8>>| -> Vec<_> {
                    decode_offsets(&offsets.unwrap_or_default()).map(|offset| first + offset).collect()
                };
                let (mut sequences, others) = (listed(of_one), listed(of_other));
                sequences.retain(|sequence| names.len() < 2 || others.binary_search(sequence).is_ok());
                let sequences = (!names.is_empty()).then_some(sequences);
                let count = sequences.as_ref().map_or(all, |sequences| sequences.len() as i64);
                let matches = (first >= self.first_kept && oldest >= *from && newest < *before).then_some(count);
                let range = Candidates { from: first, to: first + RANGE_EVENTS, sequences, newest, matches };
                self.waiting.extend((count > 0).then_some(range));
            }
        }
        Ok(self.waiting.pop())
    }
}

impl Candidates {
    /// Ends `select` with the conditions on a match.
    fn matching(&self, select: Statement, reads: &Reads) -> Statement {
        let mut select = select.sql(" FROM events WHERE stream_key = ").bind(reads.stream_key).sql(" AND sequence");
        select = match self.sequences.as_ref().filter(|sequences| sequences.len() <= MOST_LOOK_UPS) {
            Some(sequences) => select.among(sequences.iter().copied()),
            None => select.sql(" >= ").bind(self.from).sql(" AND sequence < ").bind(self.to),
        };
        for (column, key) in [(" AND user_key = ", reads.user_key), (" AND tool_key = ", reads.tool_key)] {
            if key.is_some() {
                select = select.sql(column).bind(key);
            }
        }
        let select = select.sql(" AND user_key IS NOT NULL AND action_key >= ").bind(reads.from.clone());
        select.sql(" AND action_key < ").bind(reads.before.clone())
    }
}

/// The newest matches, newest first.
pub async fn find_reads(session: &mut Session, reads: &Reads, most: usize) -> Result<Vec<FoundRead>, StoreError> {
    let (mut walk, mut found) = (Walk::start(session, reads).await?, Vec::<FoundRead>::new());
    while let Some(candidates) = walk.next(session).await? {
        if found.get(most - 1).is_some_and(|(oldest, _)| *oldest > candidates.newest) {
            break;
        }
        let select = candidates.matching(session.statement("SELECT action_key, sequence"), reads);
        found.extend(select.sql(" ORDER BY action_key DESC LIMIT ").bind(most as i64).fetch(session).await?);
        found.sort_by(|one, other| other.cmp(one));
        found.truncate(most);
    }
    Ok(found)
}

/// It stops once it has counted more than `most`.
pub async fn count_reads(session: &mut Session, reads: &Reads, most: i64) -> Result<i64, StoreError> {
    let (mut walk, mut count) = (Walk::start(session, reads).await?, 0);
    while count <= most
        && let Some(candidates) = walk.next(session).await?
    {
        count += match candidates.matches {
            Some(matches) => matches,
            None => {
                let select = candidates.matching(session.statement("SELECT COUNT(*)"), reads);
                select.fetch(session).await?.pop().map_or(0, |(matches,): (i64,)| matches)
            }
        };
    }
    Ok(count)
}

/// Each one's action key, and its body as it is stored.
pub async fn stored_reads(
    session: &mut Session,
    stream_key: i64,
    sequences: Vec<i64>,
) -> Result<Vec<(Vec<u8>, Option<Vec<u8>>)>, StoreError> {
    if sequences.is_empty() {
        return Ok(Vec::new());
    }
    let select = session.statement("SELECT action_key, ").sql(STORED).sql(" FROM events WHERE stream_key = ");
    select.bind(stream_key).sql(" AND sequence").among(sequences).fetch(session).await
}
