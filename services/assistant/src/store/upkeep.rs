//! Deletes chats, seals those that were stored in clear, and erases from the files what either leaves behind.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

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
        let due = sqlx::query_scalar("SELECT rewrites_due FROM clear_text").fetch_one(self.database.reader()).await?;
        if let due @ 1_i64.. = due {
            self.database.rewrite(&["entries", "preambles"]).await?;
            let done = sqlx::query("UPDATE clear_text SET rewrites_due = $1 - 1 WHERE rewrites_due = $1");
            done.bind(due).execute(self.database.writer()).await?;
        }
        Ok(())
    }

    /// A few at a time, so that runs can write in between.
    async fn delete_expired(&self) -> Result<(), StoreError> {
        // PostgreSQL checks the outer condition again on a row that a run has taken meanwhile.
        let delete = "DELETE FROM chats WHERE expires_ms <= $1 AND lease_ends_ms <= $1 AND chat_key IN \
                      (SELECT chat_key FROM chats WHERE expires_ms <= $1 AND lease_ends_ms <= $1 LIMIT 32)";
        let now = self.clock.now_ms();
        while sqlx::query(delete).bind(now).execute(self.database.writer()).await?.rows_affected() > 0 {
            self.erasures_due.store(REWRITES, Relaxed);
        }
        Ok(())
    }

    /// Fails while a run has the chat.
    pub(crate) async fn delete(&self, name: ChatName<'_>) -> Result<(), StoreError> {
        let delete =
            "DELETE FROM chats WHERE workspace = $1 AND session_id = $2 AND owner = $3 AND lease_ends_ms <= $4";
        let delete = sqlx::query(delete).bind(name.workspace).bind(name.session_id).bind(name.owner);
        if delete.bind(self.clock.now_ms()).execute(self.database.writer()).await?.rows_affected() == 0 {
            return self.request_stop(name).await.and(Err(StoreError::Taken));
        }
        self.erasures_due.store(REWRITES, Relaxed);
        Ok(())
    }

    /// Each owner is a workspace and a name. A run that has one of the chats fails at its next entry.
    pub(crate) async fn delete_chats_of(&self, owners: &[(String, String)]) -> Result<(), StoreError> {
        let rows: Vec<_> = (1..=owners.len()).map(|row| format!("(${}, ${})", 2 * row - 1, 2 * row)).collect();
        let delete = format!("DELETE FROM chats WHERE (workspace, owner) IN (VALUES {})", rows.join(","));
        let delete = sqlx::query(sqlx::AssertSqlSafe(delete)).persistent(false);
        let delete = owners.iter().fold(delete, |delete, (workspace, owner)| delete.bind(workspace).bind(owner));
        if delete.execute(self.database.writer()).await?.rows_affected() > 0 {
            self.erasures_due.store(REWRITES, Relaxed);
        }
        Ok(())
    }

    async fn seal_clear_chats(&self) -> Result<(), StoreError> {
        let select = "SELECT workspace, owner, session_id FROM chats WHERE expires_ms > $1 AND lease_ends_ms <= $1 \
                      AND NOT EXISTS (SELECT 1 FROM chat_keys WHERE chat_keys.chat_key = chats.chat_key) LIMIT 256";
        loop {
            let clear = sqlx::query_as(select).bind(self.clock.now_ms()).fetch_all(self.database.reader());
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
