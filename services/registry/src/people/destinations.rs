//! The destinations that are known to each user, by their keyed digests. Only a session lists or forgets them.

use std::{collections::BTreeMap, time::SystemTime};

use serde_json::json;
use sqlx::AssertSqlSafe;
use tonic::Status;
use toolgate_clock::unix_ms;
use toolgate_ids::DestinationId;

use super::users::unknown_user;
use crate::{
    actor::{Actor, Person},
    db::{Columns, Page, PageRequest},
    failure::{Failure, Result},
    names::check_text,
    state::State,
};

const VOUCHED_FOR_MS: i64 = 30 * 24 * 60 * 60 * 1000;
const MOST_VOUCHED: i64 = 10_000;
const MOST_REMEMBERED: i64 = 1_000;
const MOST_IN_A_REQUEST: usize = 2_000;

/// Takes the workspace as `$1` and a person as `$2`.
macro_rules! is_own {
    () => {
        "workspace = $1 AND user_name IN (SELECT name FROM users WHERE workspace = $1 AND owner = $2 UNION SELECT $2)"
    };
}

/// Whose destinations a request is about.
#[derive(Clone, Copy)]
pub(crate) struct Holder<'a> {
    pub workspace: &'a str,
    pub user: &'a str,
}

pub(crate) struct Remembered {
    pub id: String,
    pub user: String,
    pub value: String,
    pub time: SystemTime,
}

impl Holder<'_> {
    fn check<'t>(&self, digests: impl ExactSizeIterator<Item = &'t String>) -> Result<(), Status> {
        if !(1..=MOST_IN_A_REQUEST).contains(&digests.len()) {
            return Err(Status::invalid_argument(format!("a request names 1 to {MOST_IN_A_REQUEST} destinations")));
        }
        [self.workspace, self.user].into_iter().try_for_each(|name| check_text("a name", name))?;
        digests.into_iter().try_for_each(|digest| check_text("a digest", digest))
    }
}

/// What a value is sealed to. It has no user in it, so that it survives a change of name.
fn sealing_key(workspace: &str, digest: &str) -> String {
    format!("destination:{workspace}:{digest}")
}

/// `row` for each of `count` parameters from number `first` on, with commas between.
fn repeated(first: usize, count: usize, row: impl Fn(usize) -> String) -> String {
    (first..first + count).map(row).collect::<Vec<_>>().join(",")
}

impl State {
    /// Each digest that is known, with its voucher, or with none if it is remembered.
    pub(crate) async fn find_destinations(&self, of: Holder<'_>, digests: &[String]) -> Result<Vec<(String, String)>> {
        of.check(digests.iter())?;
        let listed = repeated(4, digests.len(), |number| format!("${number}"));
        let select = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT digest, voucher FROM vouched_destinations
             WHERE workspace = $1 AND user_name = $2 AND digest IN ({listed}) AND expires_at > $3
             UNION ALL SELECT digest, '' FROM remembered_destinations
             WHERE workspace = $1 AND user_name = $2 AND digest IN ({listed})"
        )));
        let select = select.persistent(digests.len() == 1).bind(of.workspace).bind(of.user).bind(self.clock.now_ms());
        Ok(digests.iter().fold(select, |select, digest| select.bind(digest)).fetch_all(self.database.reader()).await?)
    }

    pub(crate) async fn vouch_for(&self, of: Holder<'_>, voucher: &str, mut digests: Vec<String>) -> Result<()> {
        of.check(digests.iter())?;
        check_text("a voucher", voucher)?;
        if voucher.is_empty() {
            return Err(Status::invalid_argument("a voucher cannot be empty").into());
        }
        // In one order, so that two answers at once do not deadlock.
        digests.sort();
        digests.dedup();
        let rows = repeated(5, digests.len(), |number| format!("($1, $2, ${number}, $3, $4)"));
        let insert = sqlx::query(AssertSqlSafe(format!(
            "INSERT INTO vouched_destinations (workspace, user_name, digest, voucher, expires_at) VALUES {rows}
             ON CONFLICT (workspace, user_name, digest, voucher) DO UPDATE SET expires_at = excluded.expires_at"
        )));
        let insert = insert.persistent(false).bind(of.workspace).bind(of.user).bind(voucher);
        let insert = insert.bind(self.clock.now_ms() + VOUCHED_FOR_MS);
        digests.iter().fold(insert, |insert, digest| insert.bind(digest)).execute(self.database.writer()).await?;

        let count =
            sqlx::query_scalar("SELECT COUNT(*) FROM vouched_destinations WHERE workspace = $1 AND user_name = $2");
        let count: i64 = count.bind(of.workspace).bind(of.user).fetch_one(self.database.reader()).await?;
        if count > MOST_VOUCHED {
            let trim = sqlx::query(
                "DELETE FROM vouched_destinations WHERE workspace = $1 AND user_name = $2 AND (digest, voucher) IN (
                     SELECT digest, voucher FROM vouched_destinations WHERE workspace = $1 AND user_name = $2
                     ORDER BY expires_at LIMIT $3
                 )",
            );
            trim.bind(of.workspace).bind(of.user).bind(count - MOST_VOUCHED).execute(self.database.writer()).await?;
        }
        Ok(())
    }

    /// All of `values` or none. They are by their digests.
    pub(crate) async fn remember(
        &self,
        of: Holder<'_>,
        (approver, action): (&str, &str),
        values: BTreeMap<String, String>,
    ) -> Result<()> {
        of.check(values.keys())?;
        [approver, action].into_iter().try_for_each(|name| check_text("a name", name))?;
        let actor = Actor::Person { workspace: of.workspace.into(), user: approver.into() };
        let mut change = self.change(&actor, of.workspace).await?;
        let lock = sqlx::query("UPDATE users SET admin = admin WHERE workspace = $1 AND name = $2");
        if lock.bind(of.workspace).bind(of.user).execute(change.sql()).await?.rows_affected() == 0 {
            return Err(unknown_user(of.workspace, of.user).into());
        }
        let (now, mut added) = (unix_ms(change.now()), 0);
        for (digest, value) in &values {
            let sealed = self.keyring.seal_held(&sealing_key(of.workspace, digest), value.as_bytes());
            let insert = sqlx::query(
                "INSERT INTO remembered_destinations (workspace, user_name, digest, sealed, id, created_at)
                 VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
            );
            let insert = insert.bind(of.workspace).bind(of.user).bind(digest).bind(sealed.map_err(Failure::internal)?);
            let insert = insert.bind(DestinationId::new(change.now()).to_string()).bind(now);
            added += insert.execute(change.sql()).await?.rows_affected();
        }
        let count =
            sqlx::query_scalar("SELECT COUNT(*) FROM remembered_destinations WHERE workspace = $1 AND user_name = $2");
        let count: i64 = count.bind(of.workspace).bind(of.user).fetch_one(change.sql()).await?;
        if count > MOST_REMEMBERED {
            return Err(Status::resource_exhausted("a user has at most 1,000 remembered destinations").into());
        }
        if added > 0 {
            change.record("destination.remember", json!({ "user": of.user, "count": added, "action": action }));
        }
        change.commit_addition().await
    }

    pub(crate) async fn list_own_destinations(
        &self,
        person: &Person,
        page: PageRequest<'_>,
    ) -> Result<Page<Remembered>> {
        let select = sqlx::query(concat!(
            "SELECT * FROM remembered_destinations WHERE ",
            is_own!(),
            " AND ($3 = '' OR id < $3) ORDER BY id DESC LIMIT $4"
        ));
        let select = select.bind(&person.workspace).bind(&person.user).bind(page.after).bind(page.rows_to_fetch());
        let mut destinations = Vec::new();
        for row in select.fetch_all(self.database.reader()).await? {
            let (key, sealed) = (sealing_key(&person.workspace, row.text("digest")?), row.column::<Vec<u8>>("sealed")?);
            let value = self.keyring.open_held(&key, &sealed).map_err(Failure::internal)?;
            destinations.push(Remembered {
                id: row.column("id")?,
                user: row.column("user_name")?,
                value: String::from_utf8(value).map_err(Failure::internal)?,
                time: row.time("created_at")?,
            });
        }
        Ok(page.cut(destinations, |destination| destination.id.clone()))
    }

    pub(crate) async fn forget_own_destination(&self, person: &Person, id: &str) -> Result<()> {
        check_text("a destination's id", id)?;
        let actor = Actor::from(person);
        let mut change = self.change(&actor, &person.workspace).await?;
        let delete = sqlx::query_scalar::<_, String>(concat!(
            "DELETE FROM remembered_destinations WHERE ",
            is_own!(),
            " AND id = $3 RETURNING user_name"
        ));
        let delete = delete.bind(&person.workspace).bind(&person.user).bind(id);
        if let Some(user) = delete.fetch_all(change.sql()).await?.pop() {
            let revise = sqlx::query(
                "UPDATE users SET destinations_revision = destinations_revision + 1 WHERE workspace = $1 AND name = $2",
            );
            revise.bind(&person.workspace).bind(&user).execute(change.sql()).await?;
            change.record("destination.forget", json!({ "user": user }));
        }
        change.commit().await
    }
}
