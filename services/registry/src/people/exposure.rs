//! When each user last read untrusted text. The times only ever rise, so no request ends an exposure.

use tonic::Status;
use toolgate_clock::unix_ms;

use super::users::unknown_user;
use crate::{change::Change, db::Columns, failure::Result, names::check_text, state::State};

const MOST_NAMED: usize = 16;
/// Room for the latest 128 of gating's digests, which is more calls than a user may have parked.
const PARKED_CALLS_BYTES: i32 = 128 * 17;

/// The message `Exposure` in `registry.proto` describes the fields.
pub(crate) struct Exposure {
    pub read_at: i64,
    pub tools: Vec<String>,
    pub parked_calls: Vec<String>,
    pub parked_until: i64,
}

impl Exposure {
    pub(super) fn from_row(row: &impl Columns) -> sqlx::Result<Self> {
        Ok(Self {
            read_at: row.column("untrusted_read_at")?,
            tools: row.text("untrusted_tools")?.lines().map(String::from).collect(),
            parked_calls: row.text("parked_calls")?.lines().map(String::from).collect(),
            parked_until: row.column("parked_until")?,
        })
    }
}

impl State {
    /// Gating waits out the lease itself, while it has the call to make.
    pub(crate) async fn raise_exposure(&self, workspace: &str, user: &str, exposure: Exposure) -> Result<()> {
        let Exposure { read_at, tools, parked_calls, parked_until } = exposure;
        if tools.len() + parked_calls.len() > MOST_NAMED {
            return Err(
                Status::invalid_argument(format!("an exposure names at most {MOST_NAMED} tools and calls")).into()
            );
        }
        let mut names = [workspace, user].into_iter().chain(tools.iter().chain(&parked_calls).map(String::as_str));
        names.try_for_each(|name| check_text("a name", name))?;
        let update = sqlx::query(
            "UPDATE users SET
                 untrusted_read_at = CASE WHEN untrusted_read_at < $3 THEN $3 ELSE untrusted_read_at END,
                 untrusted_tools = COALESCE(NULLIF($4, ''), untrusted_tools),
                 parked_calls = substr($6 || CASE WHEN parked_until > $7 THEN parked_calls ELSE '' END, 1, $8),
                 parked_until = CASE WHEN parked_until < $5 THEN $5 ELSE parked_until END
             WHERE workspace = $1 AND name = $2",
        );
        let update = update.bind(workspace).bind(user).bind(read_at).bind(tools.join("\n")).bind(parked_until);
        let calls: String = parked_calls.iter().flat_map(|call| [call, "\n"]).collect();
        let update = update.bind(calls).bind(self.clock.now_ms()).bind(PARKED_CALLS_BYTES);
        match update.execute(self.database.writer()).await?.rows_affected() {
            0 => Err(unknown_user(workspace, user).into()),
            _ => Ok(()),
        }
    }
}

impl Change<'_> {
    /// For a database that has gone back, and so may have lost anyone's exposure.
    pub(crate) async fn expose_everyone(&mut self) -> Result<()> {
        let update = sqlx::query(
            "UPDATE users SET untrusted_read_at = $1, untrusted_tools = '', destinations_revision = $1
             WHERE untrusted_read_at < $1",
        );
        Ok(update.bind(unix_ms(self.now())).execute(self.sql()).await.map(drop)?)
    }
}
