//! The installation's keyring is made once, in an empty database, and never again.

use anyhow::Context;
use toolgate_keys::MasterKey;
use toolgate_store::Database;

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
