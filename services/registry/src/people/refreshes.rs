//! Whose turn it is to refresh a connected account. Gating talks to the app; the registry keeps one attempt at a time.

use tonic::Status;
use toolgate_clock::unix_ms;

use crate::{change::Change, db::Columns, failure::Result, lease::LEASE, names::check_text, state::State};

/// An attempt asks again well within this.
const TURN_MS: i64 = 6_000;
/// An attempt that could not reach the registry may hold a rotated refresh token, so it gets this long to store it.
const EXTRA_MS: i64 = 2_000;

pub(crate) struct Refresh {
    pub workspace: String,
    pub user: String,
    pub upstream: String,
    /// The tokens to replace.
    pub sealed: Vec<u8>,
    pub id: String,
}

pub(crate) enum Turn {
    Granted,
    Taken,
    Replaced(Vec<u8>),
}

impl Refresh {
    /// Binds the row as `$1` to `$3`, its present tokens as `$4`, and the attempt as `$5`.
    fn query(&self, sql: &'static str) -> Result<sqlx::query::Query<'_, sqlx::Any, sqlx::any::AnyArguments>, Status> {
        let Self { workspace, user, upstream, sealed, id } = self;
        [workspace, user, upstream, id].iter().try_for_each(|text| check_text("a part of a refresh", text))?;
        Ok(sqlx::query(sql).bind(workspace).bind(user).bind(upstream).bind(sealed).bind(id))
    }
}

impl State {
    pub(crate) async fn begin_refresh(&self, refresh: &Refresh) -> Result<Turn> {
        let (now, writer) = (self.clock.now_ms(), self.database.writer());
        let take = refresh.query(
            "UPDATE credentials SET refresher = $5, refresh_until = $7, refresh_overdue = 0
             WHERE workspace = $1 AND user_name = $2 AND upstream = $3 AND sealed = $4
             AND (refresher IN ('', $5) OR (refresh_until <= $6 AND refresh_overdue = 1))",
        )?;
        if take.bind(now).bind(now + TURN_MS).execute(writer).await?.rows_affected() > 0 {
            return Ok(Turn::Granted);
        }
        let extend = refresh.query(
            "UPDATE credentials SET refresh_until = $7, refresh_overdue = 1
             WHERE workspace = $1 AND user_name = $2 AND upstream = $3 AND sealed = $4
             AND refresher NOT IN ('', $5) AND refresh_until <= $6 AND refresh_overdue = 0",
        )?;
        extend.bind(now).bind(now + EXTRA_MS).execute(writer).await?;

        let select =
            sqlx::query("SELECT sealed FROM credentials WHERE workspace = $1 AND user_name = $2 AND upstream = $3");
        let select = select.bind(&refresh.workspace).bind(&refresh.user).bind(&refresh.upstream);
        let row = select.fetch_optional(self.database.reader()).await?;
        let stored: Vec<u8> = row.ok_or_else(|| Status::not_found("no account is connected"))?.column("sealed")?;
        Ok(if stored == refresh.sealed { Turn::Taken } else { Turn::Replaced(stored) })
    }

    /// A `replacement` is stored even after its turn has ended, because the tokens that it replaces are spent.
    pub(crate) async fn finish_refresh(&self, refresh: &Refresh, replacement: &[u8], refused: bool) -> Result<()> {
        let update = refresh.query(
            "UPDATE credentials SET sealed = $6, refresher = '', refused = $7
             WHERE workspace = $1 AND user_name = $2 AND upstream = $3 AND sealed = $4
             AND (refresher = $5 OR $6 <> $4)",
        )?;
        let sealed = if replacement.is_empty() { &refresh.sealed } else { replacement };
        update.bind(sealed).bind(i64::from(refused)).execute(self.database.writer()).await?;
        if !replacement.is_empty() {
            // Otherwise a call that follows at once could still be sent with the access token that the app has refused.
            self.lease_timer.sleep(LEASE).await;
        }
        Ok(())
    }
}

impl Change<'_> {
    /// Whether an attempt is under way, whose result could not be stored under another name of its user.
    pub(super) async fn is_refreshing(&mut self, user: &str) -> Result<bool> {
        let select = sqlx::query(
            "SELECT 1 FROM credentials
             WHERE workspace = $1 AND user_name = $2 AND refresher <> '' AND refresh_until > $3",
        );
        let select = select.bind(self.workspace()).bind(user).bind(unix_ms(self.now()) - EXTRA_MS);
        Ok(select.fetch_optional(self.sql()).await?.is_some())
    }
}
