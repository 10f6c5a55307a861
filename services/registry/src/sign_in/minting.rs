//! Short-lived assistant tokens, which an app key mints for the people of its workspace.

use std::time::Duration;

use serde_json::json;
use toolgate_domain::{Scope, Surface, TokenKind};
use toolgate_ids::USER_TOKEN_PREFIX;

use super::SignIn;
use crate::{
    actor::Actor,
    failure::Result,
    keys::{Key, KeyKind},
    limits::Limit,
    names::check_text,
    people::{IssuedToken, NewToken, Parent},
};

const PER_KEY: Limit = Limit { what: "tokens from this app key", count: 1200, per: Duration::from_mins(1) };
const PER_USER: Limit = Limit { what: "tokens for this user", count: 60, per: Duration::from_mins(1) };

impl SignIn {
    pub(crate) async fn mint(&self, key: &Key, user: &str, scope: Scope, lifetime: Duration) -> Result<IssuedToken> {
        check_text("a user's name", user)?;
        let id = key.id.to_string();
        // The user's limit is checked first, so that one busy page cannot use up the whole app's limit.
        self.state.limits.take(&PER_USER, &format!("{id}/{user}")).await?;
        self.state.limits.take(&PER_KEY, &id).await?;
        let actor = Actor::Person { workspace: key.workspace.clone(), user: user.to_owned() };
        let user = self.state.enabled_person(&actor, &key.workspace, user).await?;
        let secret = self.state.new_secret(USER_TOKEN_PREFIX);
        let token = NewToken {
            secret: &secret,
            user: &user.name,
            kind: TokenKind::App,
            scope,
            surface: Surface::Assistant,
            label: &key.label,
            lifetime,
            parent: Some(Parent::AppKey(key.id)),
            kept_for: Some(self.state.settings(&key.workspace).await?.limits.approval_ttl),
            made_by: "",
        };

        let mut change = self.state.change(&actor, &key.workspace).await?;
        // Locks the key, so that a revocation either comes first or sees this token.
        let lock = sqlx::query("UPDATE app_keys SET label = label WHERE id = $1 AND revoked_at IS NULL");
        if lock.bind(&id).execute(change.sql()).await?.rows_affected() == 0 {
            return Err(KeyKind::APP.missing().into());
        }
        let token = change.add_token(token).await?;
        let details = json!({ "token": token.id.to_string(), "appKey": id, "scope": scope.name() });
        change.record_routine("token.mint", details);
        change.commit_addition().await?;
        Ok(IssuedToken { token, secret, user_is_admin: user.role.admin })
    }
}
