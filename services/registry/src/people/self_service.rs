//! What anyone who is signed in manages for themselves: their connections, and their credentials for the apps.

use std::{collections::BTreeMap, time::Duration};

use serde_json::json;
use sqlx::any::AnyRow;
use tonic::Status;
use toolgate_domain::{Scope, TokenKind};
use toolgate_ids::TokenId;
use toolgate_manifest::Identity;

use super::{callers::Session, credentials::Pasted, tokens::Token};
use crate::{
    actor::{Actor, Person},
    db::{Columns, Page, PageRequest},
    failure::Result,
    limits::Limit,
    state::State,
};

/// Each change adds a record to the log's `changes` stream, which a member must not be able to flood.
const CREDENTIAL_CHANGES: Limit = Limit { what: "credential changes", count: 30, per: Duration::from_mins(10) };
const SCOPE_CHANGES: Limit = Limit { what: "changes of scope", ..CREDENTIAL_CHANGES };

/// An upstream that takes each person's own credential.
#[derive(Default)]
pub(crate) struct OwnCredential {
    pub upstream: String,
    pub origin: String,
    /// Whether the person has stored one for that origin.
    pub stored: bool,
    pub scheme: Option<String>,
    pub is_oauth: bool,
    /// Whether the app refused the last refresh.
    pub refused: bool,
    pub account: String,
    /// Of a stored credential that is no longer sent.
    pub stale_origin: String,
}

pub(crate) fn unknown_connection() -> Status {
    Status::not_found("you have no connection with this id")
}

impl State {
    pub(crate) async fn list_own_connections(&self, person: &Person, page: PageRequest<'_>) -> Result<Page<Token>> {
        let select = sqlx::query(
            "SELECT * FROM tokens WHERE workspace = $1 AND user_name = $2 AND kind IN ('api', 'grant') AND id > $3
             AND revoked_at IS NULL AND expires_at > $4 ORDER BY id LIMIT $5",
        );
        let select = select.bind(&person.workspace).bind(&person.user).bind(page.after).bind(self.clock.now_ms());
        let rows = select.bind(page.rows_to_fetch()).fetch_all(self.database.reader()).await?;
        let tokens = rows.iter().map(Token::from_row).collect::<sqlx::Result<_>>()?;
        Ok(page.cut(tokens, |token| token.id.to_string()))
    }

    pub(crate) async fn revoke_own_connection(&self, person: &Person, id: TokenId) -> Result<Token> {
        self.revoke(&Actor::from(person), &self.own_token(person, id).await?).await
    }

    pub(crate) async fn set_own_connection_scope(&self, session: &Session, id: TokenId, scope: Scope) -> Result<Token> {
        let (person, token) = (&session.person, self.own_token(&session.person, id).await?);
        if token.kind != TokenKind::Grant {
            let words = "whoever made this token chose its scope; ask an administrator for another token";
            return Err(Status::failed_precondition(words).into());
        }
        session.require_scope(scope)?;
        self.limits.take_for_person(&SCOPE_CHANGES, person).await?;
        let actor = Actor::from(person);
        let mut change = self.change(&actor, &person.workspace).await?;
        // Locks the grant, so that of two equal changes at once only the first is recorded.
        let lock = sqlx::query_scalar(
            "UPDATE tokens SET scope = scope WHERE id = $1 AND revoked_at IS NULL AND expires_at > $2 RETURNING scope",
        );
        let before = lock.bind(id.to_string()).bind(self.clock.now_ms()).fetch_optional(change.sql()).await?;
        let before: String = before.ok_or_else(unknown_connection)?;
        if before != scope.name() {
            let update = sqlx::query("UPDATE tokens SET scope = $2 WHERE id = $1");
            update.bind(id.to_string()).bind(scope.name()).execute(change.sql()).await?;
            let details =
                json!({ "token": id.to_string(), "user": person.user, "scope": scope.name(), "before": before });
            change.record("grant.scope", details);
        }
        change.commit().await?;
        Ok(Token { scope, ..token })
    }

    async fn own_token(&self, person: &Person, id: TokenId) -> Result<Token> {
        let is_own = |token: &Token| token.workspace == person.workspace && token.user == person.user;
        Ok(self.find_token(id).await?.filter(is_own).ok_or_else(unknown_connection)?)
    }

    /// An upstream that the person's groups hide is left out, unless they have a credential there to remove.
    pub(crate) async fn list_own_credentials(&self, person: &Person) -> Result<Vec<OwnCredential>> {
        let select = sqlx::query("SELECT * FROM credentials WHERE workspace = $1 AND user_name = $2");
        let rows = select.bind(&person.workspace).bind(&person.user).fetch_all(self.database.reader()).await?;
        let mut rows: BTreeMap<String, _> =
            rows.into_iter().map(|row| Ok((row.column("upstream")?, row))).collect::<sqlx::Result<_>>()?;
        let mut credentials = Vec::new();
        for (name, upstream) in self.settings(&person.workspace).await?.upstreams {
            let Some(binding) = upstream.credential_binding() else { continue };
            let row = rows.remove(&name);
            if row.is_none() && !upstream.is_open_to(&person.groups) {
                continue;
            }
            let (stored, stale) = match &row {
                Some(row) if row.text("origin")? != binding => (None, Some(row)),
                row => (row.as_ref(), None),
            };
            credentials.push(OwnCredential {
                upstream: name,
                origin: upstream.origin(),
                stored: stored.is_some(),
                is_oauth: matches!(upstream.identity, Identity::Oauth(_)),
                scheme: if let Identity::Credential { scheme, .. } = upstream.identity { scheme } else { None },
                refused: stored.map_or(Ok(0), |row| row.column::<i64>("refused"))? != 0,
                account: stored.map_or(Ok(String::new()), |row| row.column("account"))?,
                stale_origin: stale.map(origin_of).transpose()?.unwrap_or_default(),
            });
        }
        for (upstream, row) in rows {
            credentials.push(OwnCredential { upstream, stale_origin: origin_of(&row)?, ..OwnCredential::default() });
        }
        Ok(credentials)
    }

    /// `None` removes the stored credential.
    pub(crate) async fn set_own_credential(
        &self,
        person: &Person,
        upstream: &str,
        credential: Option<Pasted>,
    ) -> Result<()> {
        let (actor, Person { workspace, user, .. }) = (Actor::from(person), person);
        let Some(credential) = credential else {
            return self.remove_credential(&actor, workspace, user, upstream).await;
        };
        self.limits.take_for_person(&CREDENTIAL_CHANGES, person).await?;
        self.set_credential(&actor, workspace, user, upstream, credential).await.map(drop)
    }
}

/// In a connected account's row, the token endpoint and the client follow the origin.
fn origin_of(credential: &AnyRow) -> sqlx::Result<String> {
    Ok(credential.text("origin")?.split('|').next().unwrap_or_default().into())
}
