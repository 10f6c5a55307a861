//! A person's chats. A title is not stored: it is read from the chat's first entry, which is sealed.

use std::{fmt, str::FromStr, time::Duration};

use prost::Message;
use toolgate_proto::{self as pb, transcript_entry::Entry};

use super::{
    ChatName, Store, StoreError,
    sealing::{Place, Seal},
};
use crate::limits::{LISTED_CHATS, TITLE_CHARACTERS};

/// A place in the list. The chats after it have changed earlier.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    updated_ms: i64,
    key: i64,
}

impl Position {
    pub(crate) const START: Self = Self { updated_ms: i64::MAX, key: i64::MAX };
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.updated_ms, self.key)
    }
}

impl FromStr for Position {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (updated_ms, key) = text.split_once('_').ok_or(())?;
        Ok(Self { updated_ms: updated_ms.parse().or(Err(()))?, key: key.parse().or(Err(()))? })
    }
}

type Row = (String, i64, i64, i64, String, Option<Vec<u8>>, Vec<u8>);

impl Store {
    pub(crate) async fn list(
        &self,
        workspace: &str,
        owner: &str,
        after: Position,
    ) -> Result<pb::ListSessionsResponse, StoreError> {
        let select = "SELECT session_id, chat_key, updated_ms, lease_ends_ms, unfinished_code, sealed, shown \
                      FROM chats JOIN entries USING (chat_key) LEFT JOIN chat_keys USING (chat_key) \
                      WHERE workspace = $1 AND owner = $2 AND expires_ms > $3 AND sequence = 0 \
                      AND (updated_ms, chat_key) < ($4, $5) ORDER BY updated_ms DESC, chat_key DESC LIMIT $6";
        let now = self.clock.now_ms();
        let select = self.database.statement(select).with(workspace).with(owner).with(now).with(after.updated_ms);
        let rows: Vec<Row> = self.database.fetch(select.with(after.key).with(i64::from(LISTED_CHATS) + 1)).await?;
        let (mut page, mut last) = (pb::ListSessionsResponse::default(), after);
        for (id, key, updated_ms, lease_ends_ms, unfinished_code, sealed, first) in rows {
            if page.sessions.len() == usize::from(LISTED_CHATS) {
                page.next_page_token = last.to_string();
                break;
            }
            last = Position { updated_ms, key };
            // A chat that cannot be read is still listed, so that it can be deleted.
            let title = self.title(ChatName { workspace, owner, session_id: &id }, sealed, first).unwrap_or_default();
            let since_epoch = u64::try_from(updated_ms).ok().filter(|ms| *ms > 0).map(Duration::from_millis);
            let update_time = since_epoch.map(|since| (std::time::UNIX_EPOCH + since).into());
            let running = lease_ends_ms > now;
            let unfinished = !running && !unfinished_code.is_empty();
            page.sessions.push(pb::ChatSession { id, title, update_time, running, unfinished });
        }
        Ok(page)
    }

    /// A chat without a key is still in clear.
    fn title(&self, name: ChatName<'_>, key: Option<Vec<u8>>, first: Vec<u8>) -> Option<String> {
        let first = match key {
            Some(key) => Seal::open(self.key.get()?, &name.bytes(), &key).ok()?.unseal(Place::Shown(0), &first).ok()?,
            None => first,
        };
        let Entry::User(message) = pb::TranscriptEntry::decode(first.as_slice()).ok()?.entry? else { return None };
        let line = message.text.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut characters = line.chars();
        let title: String = characters.by_ref().take(TITLE_CHARACTERS).collect();
        Some(if characters.next().is_some() { format!("{}…", title.trim_end()) } else { title })
    }
}
