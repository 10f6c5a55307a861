//! The installation's keyring is made once, in an empty database, and never again. Only its seal changes.

use anyhow::Context;
use serde_json::json;
use tonic::Status;
use toolgate_keys::{MasterKey, Resealed};
use toolgate_store::Database;

use crate::{actor::Actor, failure::Result, state::State};

/// Gives the sealed keyring. Of replicas that race to make it, one wins and all read the winner's.
pub(crate) async fn load_or_make(database: &Database, master_key: &MasterKey) -> anyhow::Result<Vec<u8>> {
    sqlx::query(
        "INSERT INTO keyring (id, sealed) SELECT 1, $1 WHERE NOT EXISTS (SELECT 1 FROM workspaces)
         ON CONFLICT DO NOTHING",
    )
    .bind(master_key.seal_new_keyring()?)
    .execute(database.writer())
    .await
    .context("cannot store the registry's keyring")?;

    let sealed = sqlx::query_scalar("SELECT sealed FROM keyring").fetch_optional(database.reader()).await;
    sealed.context("cannot read the registry's keyring")?.context(
        "the registry has data but no keyring, and a new one could not open that data; \
         restore its database from a backup",
    )
}

impl State {
    pub(crate) async fn sealed_keyring(&self) -> Result<Vec<u8>> {
        Ok(sqlx::query_scalar("SELECT sealed FROM keyring").fetch_one(self.database.reader()).await?)
    }

    pub(crate) async fn reseal(&self, actor: &Actor, resealed: Resealed) -> Result<()> {
        let mut change = self.change(actor, "").await?;
        // An update that changes nothing is the row lock that both databases understand.
        let lock = sqlx::query_scalar("UPDATE keyring SET sealed = sealed RETURNING sealed");
        let stored: Vec<u8> = lock.fetch_one(change.sql()).await?;
        if !self.keyring.vouches_for(&stored, &resealed) {
            let refusal = "this was not made from the keyring that is stored now; run `toolgate rotate-key` again";
            return Err(Status::failed_precondition(refusal).into());
        }
        if stored != resealed.sealed {
            sqlx::query("UPDATE keyring SET sealed = $1").bind(&resealed.sealed).execute(change.sql()).await?;
            change.record_everywhere("master_key.rotate", json!({})).await?;
        }
        change.commit_addition().await?;
        self.erase_old_seal().await
    }

    /// The old key would open the row's earlier value, which a database keeps in its files for a while.
    async fn erase_old_seal(&self) -> Result<()> {
        let erased = self.database.erase_old_rows("keyring").await;
        // Erasing empties the write-ahead log, and with it the room that was reserved there.
        self.database.reserve().await;
        let unfinished = "the new key is in force, but the database is too busy to erase what the old one opens; \
                          run `toolgate rotate-key` again";
        let erased = erased.inspect_err(|error| tracing::error!(%error, "cannot erase the keyring's old seal"));
        erased.map_err(|_| Status::unavailable(unfinished).into())
    }
}
