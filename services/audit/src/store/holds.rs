//! Reads and writes holds. The caller has locked the heads of their streams.

use std::collections::HashMap;

use super::{StoreError, session::Session, stored_key};
use crate::{
    batch::Batch,
    holds::{Hold, Holds},
    keys::ActionKey,
};

pub async fn read_holds(session: &mut Session, keys: &[ActionKey]) -> Result<Holds, StoreError> {
    if keys.is_empty() {
        return Ok(Holds::default());
    }
    let select = session.statement("SELECT action_key, deadline_ms, hold_group FROM holds WHERE action_key");
    let rows: Vec<(Vec<u8>, i64, Option<i64>)> = select.among(keys).fetch(session).await?;
    let holds = rows.into_iter().map(|(key, deadline_ms, group)| Ok((stored_key(&key)?, Hold { deadline_ms, group })));
    Ok(Holds { stored: holds.collect::<Result<HashMap<_, _>, StoreError>>()?, ..Holds::default() })
}

pub async fn store_holds(session: &mut Session, batch: &Batch<'_>) -> Result<(), StoreError> {
    let Holds { added, ended, ended_groups, .. } = &batch.holds;
    if !ended.is_empty() {
        session.statement("DELETE FROM holds WHERE action_key").among(ended).execute(session).await?;
    }
    if !ended_groups.is_empty() {
        let delete = session.statement("DELETE FROM holds WHERE hold_group");
        delete.among(ended_groups.iter().copied()).execute(session).await?;
    }
    let added: Vec<_> = added.iter().filter_map(|(key, hold)| Some((key, hold, batch.states.get(key)?))).collect();
    for run in session.runs(&added) {
        let statement = session
            .statement("INSERT INTO holds (action_key, stream_key, first_event, deadline_ms, hold_group)")
            .values(run, |row, (key, hold, state)| {
                let row = row.bind(key.to_bytes()).bind(state.stream_key).bind(state.first_event);
                row.bind(hold.deadline_ms).bind(hold.group)
            });
        statement.execute(session).await?;
    }
    Ok(())
}
