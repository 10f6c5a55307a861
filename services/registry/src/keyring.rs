//! The installation's keyring is made once, in an empty database, and never again. Only its seal changes.

use anyhow::Context;
use serde_json::json;
use tonic::Status;
use toolgate_keys::{MasterKey, Resealed};
use toolgate_store::{Database, Dialect};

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
            let names: Vec<String> = sqlx::query_scalar("SELECT name FROM workspaces").fetch_all(change.sql()).await?;
            for name in names {
                change.record_in(&name, "master_key.rotate", json!({}));
            }
        }
        change.commit_addition().await?;
        self.erase_old_seal().await
    }

    /// Both databases keep a row's earlier value in their files for a while, where the old key would open it.
    async fn erase_old_seal(&self) -> Result<()> {
        let writer = self.database.writer();
        let is_erased = match self.database.dialect() {
            // A value of the same length is overwritten in place by the checkpoint of the write-ahead log.
            Dialect::Sqlite => {
                let busy = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(writer).await;
                busy.map(|busy: i64| busy == 0)
            }
            Dialect::Postgres => sqlx::raw_sql("VACUUM FULL keyring").execute(writer).await.map(|_| true),
        };
        let is_erased = is_erased.inspect_err(|error| tracing::error!(%error, "cannot erase the keyring's old seal"));
        let unfinished = "the new key is in force, but the database is too busy to erase what the old one opens; \
                          run `toolgate rotate-key` again";
        if matches!(is_erased, Ok(true)) { Ok(()) } else { Err(Status::unavailable(unfinished).into()) }
    }
}
