//! What anyone who is signed in manages for themselves: their connections, and their credentials for the apps.

use std::time::Duration;

use secrecy::SecretString;
use tonic::Status;
use toolgate_ids::TokenId;
use toolgate_manifest::Identity;

use super::tokens::Token;
use crate::{
    actor::{Actor, Person},
    db::{Page, PageRequest},
    failure::Result,
    limits::Limit,
    state::State,
};

/// Each change adds a record to the log's `changes` stream, which a member must not be able to flood.
const CREDENTIAL_CHANGES: Limit = Limit { what: "credential changes", count: 30, per: Duration::from_mins(10) };

/// An upstream that takes each person's own credential.
pub(crate) struct OwnCredential {
    pub upstream: String,
    pub origin: String,
    /// Whether the person has stored one for that origin.
    pub stored: bool,
    pub scheme: Option<String>,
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
        let is_own = |token: &Token| token.workspace == person.workspace && token.user == person.user;
        let token = self.find_token(id).await?.filter(is_own).ok_or_else(unknown_connection)?;
        self.revoke(&Actor::from(person), &token).await
    }

    pub(crate) async fn list_own_credentials(&self, person: &Person) -> Result<Vec<OwnCredential>> {
        let stored = self.managed_user(&Actor::from(person), &person.workspace, &person.user).await?.credentials;
        let upstreams = self.settings(&person.workspace).await?.upstreams;
        let credentials = upstreams.iter().filter_map(|(name, upstream)| match &upstream.identity {
            Identity::Credential { scheme, .. } => Some(OwnCredential {
                upstream: name.clone(),
                origin: upstream.origin(),
                stored: stored.contains(name),
                scheme: scheme.clone(),
            }),
            _ => None,
        });
        Ok(credentials.collect())
    }

    /// `None` removes the stored credential.
    pub(crate) async fn set_own_credential(
        &self,
        person: &Person,
        upstream: &str,
        credential: Option<SecretString>,
    ) -> Result<()> {
        let (actor, Person { workspace, user, .. }) = (Actor::from(person), person);
        let Some(credential) = credential else {
            return self.remove_credential(&actor, workspace, user, upstream).await;
        };
        self.limits.take_for_person(&CREDENTIAL_CHANGES, person).await?;
        self.set_credential(&actor, workspace, user, upstream, credential).await.map(drop)
    }
}
