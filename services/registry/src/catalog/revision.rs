//! Orders the changes to one workspace's catalog, and numbers them so that gating sees each.

use toolgate_clock::unix_ms;
use toolgate_store::Dialect;

use crate::{change::Change, failure::Result};

/// Takes the time as `$1`.
macro_rules! revise {
    () => {
        "catalog_revision = CASE WHEN catalog_revision < $1 THEN $1 ELSE catalog_revision + 1 END"
    };
}

impl Change<'_> {
    /// Makes other changes to the workspace's catalog wait for this one. Gives the manifest's revision.
    pub(super) async fn lock_catalog(&mut self) -> Result<i64> {
        let select = match self.dialect() {
            Dialect::Sqlite => "SELECT manifest_revision FROM workspaces WHERE name = $1",
            Dialect::Postgres => "SELECT manifest_revision FROM workspaces WHERE name = $1 FOR NO KEY UPDATE",
        };
        Ok(sqlx::query_scalar(select).bind(self.workspace()).fetch_one(self.sql()).await?)
    }

    /// Gives the catalog a new revision. It keeps up with the clock, so that a database restored from a backup does
    /// not reuse a number under which gating holds another catalog.
    pub(super) async fn revise_catalog(&mut self) -> Result<i64> {
        let update = sqlx::query_scalar(concat!(
            "UPDATE workspaces SET ",
            revise!(),
            " WHERE name = $2 RETURNING catalog_revision"
        ));
        Ok(update.bind(unix_ms(self.now())).bind(self.workspace()).fetch_one(self.sql()).await?)
    }

    pub(crate) async fn switch_read_only_on_everywhere(&mut self) -> Result<()> {
        let update = sqlx::query(concat!("UPDATE workspaces SET read_only = 1, ", revise!()));
        Ok(update.bind(unix_ms(self.now())).execute(self.sql()).await.map(drop)?)
    }
}
