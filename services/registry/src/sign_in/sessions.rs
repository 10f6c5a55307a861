//! Sessions. One sign-in has one secret, and a row of `tokens` in each of the person's workspaces.

use std::time::Duration;

use serde_json::json;
use toolgate_domain::{Scope, Surface, TokenKind};
use toolgate_ids::SignInId;

use super::SignIn;
use crate::{
    actor::Actor,
    db::Columns,
    failure::Result,
    people::{NewToken, Parent, Session},
};

const LIFETIME_SECONDS: u32 = 12 * 60 * 60;
/// For one user. A further sign-in ends their oldest.
const MAX_SESSIONS: i64 = 20;

/// A workspace, the person's name in it, and the subject that this user was linked to when the person was identified.
pub(super) type Membership = (String, String, String);

pub(crate) struct NewSession {
    pub bearer: String,
    pub lifetime_seconds: u32,
}

impl SignIn {
    /// The bearer is for the first workspace. With no workspace there is no session. A repeat adds nothing.
    pub(super) async fn start_session(
        &self,
        secret: &str,
        memberships: &[Membership],
        method: &str,
    ) -> Result<Option<NewSession>> {
        let (mut sign_in_id, mut first) = (SignInId::new(self.state.clock.now()), None);
        for (workspace, user, subject) in memberships {
            let bearer = format!("{secret}.{workspace}");
            let session = NewToken {
                secret: &bearer,
                user,
                kind: TokenKind::Session,
                scope: Scope::Full,
                surface: Surface::Assistant,
                label: "Console",
                lifetime: Duration::from_secs(LIFETIME_SECONDS.into()),
                parent: Some(Parent::SignIn(sign_in_id)),
                kept_for: Some(self.state.settings(workspace).await?.limits.approval_ttl),
                made_by: "",
            };
            let actor = Actor::Person { workspace: workspace.clone(), user: user.clone() };
            let mut change = self.state.change(&actor, workspace).await?;
            // Locks the user, so that a change of their subject either comes first or sees this session.
            let lock = sqlx::query(
                "UPDATE users SET admin = admin WHERE workspace = $1 AND name = $2 AND COALESCE(subject, '') = $3",
            );
            if lock.bind(workspace).bind(user).bind(subject).execute(change.sql()).await?.rows_affected() == 0 {
                continue;
            }
            if let Some(earlier) = change.token_with_secret(&bearer).await? {
                sign_in_id = earlier.id("parent_id")?;
                first.get_or_insert(bearer);
                continue;
            }
            let token_id = change.add_token(session).await?.id.to_string();
            let evict = sqlx::query(
                "DELETE FROM tokens WHERE id IN (
                     SELECT id FROM tokens WHERE workspace = $1 AND user_name = $2 AND kind = 'session' AND id <> $3
                     ORDER BY id DESC LIMIT 1000 OFFSET $4
                 )",
            );
            evict.bind(workspace).bind(user).bind(&token_id).bind(MAX_SESSIONS - 1).execute(change.sql()).await?;
            change.record_routine("session.start", json!({ "token": token_id, "method": method }));
            change.commit_addition().await?;
            first.get_or_insert(bearer);
        }
        Ok(first.map(|bearer| NewSession { bearer, lifetime_seconds: LIFETIME_SECONDS }))
    }

    /// The workspaces in which the same sign-in has a live session.
    pub(crate) async fn session_workspaces(&self, session: &Session) -> Result<Vec<String>> {
        let select = sqlx::query_scalar(
            "SELECT t.workspace FROM tokens t JOIN users u ON u.workspace = t.workspace AND u.name = t.user_name
             WHERE t.parent_id = (SELECT parent_id FROM tokens WHERE id = $1)
             AND t.revoked_at IS NULL AND u.disabled = 0 ORDER BY t.workspace",
        );
        Ok(select.bind(session.token.id.to_string()).fetch_all(self.state.database.reader()).await?)
    }

    pub(crate) async fn sign_out(&self, session: &Session) -> Result<()> {
        let actor = Actor::from(&session.person);
        let mut change = self.state.change(&actor, &session.person.workspace).await?;
        let delete = sqlx::query_as(
            "DELETE FROM tokens WHERE parent_id = (SELECT parent_id FROM tokens WHERE id = $1)
             RETURNING id, workspace, user_name",
        );
        let ended: Vec<(String, String, String)> =
            delete.bind(session.token.id.to_string()).fetch_all(change.sql()).await?;
        for (id, workspace, user) in ended {
            change.record_routine_of(&workspace, &user, "session.end", json!({ "token": id }));
        }
        change.commit().await
    }
}
