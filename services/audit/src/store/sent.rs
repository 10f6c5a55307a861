//! Finds the earlier calls that equal a new one, for the card that says when it last ran.

use toolgate_proto::{
    Action,
    ActionStatus::{Approved, AutoRun, Confirmed, Errored, Running, Unknown},
    FindSentCallsRequest,
};
use toolgate_store::Dialect;

use super::{
    Store, StoreError,
    find::{Found, newest},
    read::{LATEST_EVENT, latest_bodies, one_page},
};
use crate::{
    keys::{ActionKey, FilterKeys},
    record,
};

/// How many of the user's newest calls of the tool are looked at, of each status.
const MOST_SIFTED: i64 = 200;
/// A larger event is not searched for the digest. It is taken for a match until it is read, within a page's bytes.
const MAX_SIFTED_BYTES: i64 = 64 << 10;
const MOST_FOUND: usize = 32;

impl Store {
    pub async fn find_sent_calls(&self, call: FindSentCallsRequest) -> Result<Vec<Action>, StoreError> {
        self.read(async move |mut session| {
            let FindSentCallsRequest { workspace, user, tool, arguments_digest } = call;
            let both = FilterKeys::new(&user, &tool, "", 0).by_both;
            let digest = arguments_digest.clone().into_bytes();
            let mut select =
                session.statement("SELECT * FROM (SELECT action_key, (SELECT CAST(CASE WHEN length(body) > ");
            select = select.bind(MAX_SIFTED_BYTES).sql(" THEN length(body) WHEN ");
            select = match session.dialect() {
                Dialect::Sqlite => select.sql("instr(body, ").bind(digest).sql(")"),
                Dialect::Postgres => select.sql("position(").bind(digest).sql(" IN body)"),
            };
            select = select.sql(" > 0 THEN length(body) END AS BIGINT)").sql(LATEST_EVENT).sql(" AS size FROM (");
            for (index, status) in [AutoRun, Confirmed, Approved, Running, Errored, Unknown].into_iter().enumerate() {
                select = select.sql(if index == 0 { "" } else { " UNION ALL " });
                select = select.sql("SELECT * FROM (SELECT action_key, stream_key, last_event ");
                select = newest(select, ("by_both", both ^ status as i64), ActionKey::end_of(&workspace));
                select =
                    select.sql(" ORDER BY by_both DESC, action_key DESC LIMIT ").bind(MOST_SIFTED).sql(") AS newest");
            }
            let mut found: Vec<Found> = select.sql(") AS a) AS calls WHERE size > 0").fetch(&mut session).await?;
            found.sort_by(|one, other| other.cmp(one));
            let keys = one_page(&found, MOST_FOUND)?;
            let bodies = latest_bodies(&mut session, &keys).await?;
            session.commit().await?;
            let actions = keys.iter().filter_map(|key| record::decode(bodies.get(key)?).ok()?.action);
            Ok(actions.filter(|it| it.workspace == workspace && it.arguments_digest == arguments_digest).collect())
        })
        .await
    }
}
