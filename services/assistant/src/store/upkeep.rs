//! Deletes chats, seals those that were stored in clear, and erases from the files what either leaves behind.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use toolgate_store::Statement;

use super::{ChatName, Store, StoreError};

/// PostgreSQL carries a deleted row over while an open transaction may see it, so each erasure is done twice.
pub(super) const REWRITES: i64 = 2;

impl Store {
    pub(crate) async fn sweep(&self) -> Result<(), StoreError> {
        self.delete_expired().await?;
        // Without its key, whatever is left of a chat in the files cannot be read.
        let due = self.erasures_due.load(Relaxed);
        if due > 0 {
            self.database.erase_old_rows("chat_keys").await?;
            let _ = self.erasures_due.compare_exchange(due, due - 1, Relaxed, Relaxed);
        }
        self.seal_clear_chats().await?;
        let due = self.database.fetch(self.database.statement("SELECT rewrites_due FROM clear_text")).await?.pop();
        if let Some((due @ 1_i64..,)) = due {
            self.database.rewrite(&["entries", "preambles"]).await?;
            let done = self.database.statement("UPDATE clear_text SET rewrites_due = $1 - 1 WHERE rewrites_due = $1");
            self.database.execute(done.with(due)).await?;
        }
        Ok(())
    }

    /// A few at a time, so that runs can write in between.
    async fn delete_expired(&self) -> Result<(), StoreError> {
        // PostgreSQL checks the outer condition again on a row that a run has taken meanwhile.
        let delete = "DELETE FROM chats WHERE expires_ms <= $1 AND lease_ends_ms <= $1 AND chat_key IN \
                      (SELECT chat_key FROM chats WHERE expires_ms <= $1 AND lease_ends_ms <= $1 LIMIT 32)";
        let now = self.clock.now_ms();
        while self.delete_some(self.database.statement(delete).with(now)).await? {}
        Ok(())
    }

    /// Says whether there were any. A deletion that timed out may have been made, so it is erased too.
    async fn delete_some(&self, delete: Statement) -> Result<bool, StoreError> {
        let deleted = self.database.execute(delete).await;
        if !matches!(deleted, Ok(0)) {
            self.erasures_due.store(REWRITES, Relaxed);
        }
        Ok(deleted? > 0)
    }

    /// Fails while a run has the chat.
    pub(crate) async fn delete(&self, name: ChatName<'_>) -> Result<(), StoreError> {
        let delete =
            "DELETE FROM chats WHERE workspace = $1 AND session_id = $2 AND owner = $3 AND lease_ends_ms <= $4";
        let delete = self.database.statement(delete).with(name.workspace).with(name.session_id).with(name.owner);
        if !self.delete_some(delete.with(self.clock.now_ms())).await? {
            return self.request_stop(name).await.and(Err(StoreError::Taken));
        }
        Ok(())
    }

    /// Each owner is a workspace and a name. A run that has one of the chats fails at its next entry.
    pub(crate) async fn delete_chats_of(&self, owners: &[(String, String)]) -> Result<(), StoreError> {
        let delete = self.database.statement("DELETE FROM chats WHERE (workspace, owner) IN (");
        let delete = delete.values(owners, |row, (workspace, owner)| row.bind(&**workspace).bind(&**owner)).sql(")");
        self.delete_some(delete).await.map(drop)
    }

    async fn seal_clear_chats(&self) -> Result<(), StoreError> {
        let select = "SELECT workspace, owner, session_id FROM chats WHERE expires_ms > $1 AND lease_ends_ms <= $1 \
                      AND NOT EXISTS (SELECT 1 FROM chat_keys WHERE chat_keys.chat_key = chats.chat_key) LIMIT 256";
        loop {
            let clear = self.database.fetch(self.database.statement(select).with(self.clock.now_ms()));
            let clear: Vec<(String, String, String)> = clear.await?;
            if clear.is_empty() {
                return Ok(());
            }
            for (workspace, owner, session_id) in &clear {
                match self.seal_chat(ChatName { workspace, owner, session_id }).await {
                    Ok(()) | Err(StoreError::Taken) => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }

    /// Taking a chat seals it.
    pub(super) async fn seal_chat(&self, name: ChatName<'_>) -> Result<(), StoreError> {
        self.take(name, Duration::ZERO).await?.release().await;
        Ok(())
    }
}
