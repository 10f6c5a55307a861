//! Finds the earlier calls that equal a new one, for the card that says when it last ran.

use toolgate_proto::{
    Action,
    ActionStatus::{Approved, AutoRun, Confirmed, Errored, Running, Unknown},
    FindSentCallsRequest,
};
use toolgate_store::Dialect;

use super::{Store, StoreError, find::newest, read::LATEST_EVENT};
use crate::{
    keys::{ActionKey, FilterKeys},
    record,
};

/// How many of the user's newest calls of the tool are looked at, of each status.
const MOST_SIFTED: i64 = 200;
const MOST_FOUND: usize = 32;

impl Store {
    pub async fn find_sent_calls(&self, call: FindSentCallsRequest) -> Result<Vec<Action>, StoreError> {
        self.read(async move |mut session| {
            let FindSentCallsRequest { workspace, user, tool, arguments_digest } = call;
            let (mut found, both) = (Vec::new(), FilterKeys::new(&user, &tool, "", 0).by_both);
            let mut select = session.statement("SELECT body FROM (SELECT (SELECT body").sql(LATEST_EVENT);
            select = select.sql(" AS body FROM (");
            for (index, status) in [AutoRun, Confirmed, Approved, Running, Errored, Unknown].into_iter().enumerate() {
                select = select.sql(if index == 0 { "" } else { " UNION ALL " });
                select = select.sql("SELECT * FROM (SELECT stream_key, last_event ");
                select = newest(select, ("by_both", both ^ status as i64), ActionKey::end_of(&workspace));
                select =
                    select.sql(" ORDER BY by_both DESC, action_key DESC LIMIT ").bind(MOST_SIFTED).sql(") AS newest");
            }
            let digest = arguments_digest.clone().into_bytes();
            let select = match session.dialect() {
                Dialect::Sqlite => select.sql(") AS a) AS calls WHERE instr(body, ").bind(digest).sql(") > 0"),
                Dialect::Postgres => select.sql(") AS a) AS calls WHERE position(").bind(digest).sql(" IN body) > 0"),
            };
            for (body,) in select.fetch::<(Vec<u8>,), _>(&mut session).await? {
                let action = record::decode(&body).ok().and_then(|event| event.action);
                found.extend(action.filter(|it| it.workspace == workspace && it.arguments_digest == arguments_digest));
            }
            found.sort_by(|one, other| other.id.cmp(&one.id));
            found.truncate(MOST_FOUND);
            session.commit().await.map(|()| found)
        })
        .await
    }
}
