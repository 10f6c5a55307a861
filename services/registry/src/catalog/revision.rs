//! Numbers the changes to one workspace's catalog, so that gating sees each.

use toolgate_clock::unix_ms;

use crate::{change::Change, failure::Result};

/// Takes the time as `$1`.
macro_rules! revise {
    () => {
        "catalog_revision = CASE WHEN catalog_revision < $1 THEN $1 ELSE catalog_revision + 1 END"
    };
}

impl Change<'_> {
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
