//! Which subject at the provider each user is, and what ends when that changes.

use serde_json::json;
use tonic::Status;
use toolgate_clock::unix_ms;

use super::users::{Subject, User};
use crate::{actor::Actor, change::Change, db::Columns, failure::Result, state::State};

impl State {
    /// `None` unlinks the user.
    pub(crate) async fn set_user_subject(
        &self,
        actor: &Actor,
        workspace: &str,
        name: &str,
        subject: Option<Subject>,
    ) -> Result<User> {
        let user = self.managed_user(actor, workspace, name).await?;
        if subject.is_some() {
            user.require_person()?;
        }
        let mut change = self.change(actor, &user.workspace).await?;
        change.lock_workspace().await?;
        if subject.is_none() {
            // Otherwise the next sign-in would join them to the account again.
            let forget = sqlx::query("UPDATE users SET provider_id = NULL WHERE workspace = $1 AND name = $2");
            forget.bind(&user.workspace).bind(name).execute(change.sql()).await?;
        }
        if user.subject != subject {
            change.set_subject(name, subject.as_ref()).await?;
            // Whoever signed in as this user until now may be someone else.
            let delete = sqlx::query("DELETE FROM tokens WHERE workspace = $1 AND user_name = $2 AND kind = 'session'");
            delete.bind(&user.workspace).bind(name).execute(change.sql()).await?;
            if user.subject.is_some() {
                change.withdraw_consents(name).await?;
            }
        }
        change.commit().await?;
        self.managed_user(actor, &user.workspace, name).await
    }
}

impl Change<'_> {
    /// Ends the OAuth grants that a user has given, and the codes that would become grants.
    async fn withdraw_consents(&mut self, user: &str) -> Result<()> {
        let codes = sqlx::query("DELETE FROM oauth_codes WHERE token_id IS NULL AND workspace = $1 AND user_name = $2");
        codes.bind(self.workspace()).bind(user).execute(self.sql()).await?;
        let grants = sqlx::query(
            "SELECT id FROM tokens
             WHERE workspace = $1 AND user_name = $2 AND kind = 'grant' AND revoked_at IS NULL AND expires_at > $3",
        );
        for grant in grants.bind(self.workspace()).bind(user).bind(unix_ms(self.now())).fetch_all(self.sql()).await? {
            self.revoke_token(grant.id("id")?, Some("its user's link was changed")).await?;
        }
        Ok(())
    }

    /// The groups that were claimed for anyone else go too.
    pub(crate) async fn set_subject(&mut self, user: &str, subject: Option<&Subject>) -> Result<()> {
        let (issuer, id) = subject.map_or(("", ""), |subject| (&subject.issuer, &subject.id));
        let update = sqlx::query(
            "UPDATE users SET issuer = NULLIF($3, ''), subject = NULLIF($4, ''), claimed_groups = '',
             provisioned_as = NULL WHERE workspace = $1 AND name = $2",
        );
        match update.bind(self.workspace()).bind(user).bind(issuer).bind(id).execute(self.sql()).await {
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {
                let words = "another user of this workspace has this subject; `toolgate user list` shows who";
                return Err(Status::already_exists(words).into());
            }
            updated => updated?,
        };
        match subject {
            None => self.record("user.unlink", json!({ "user": user })),
            Some(_) => self.record("user.link", json!({ "user": user, "issuer": issuer, "subject": id })),
        }
        Ok(())
    }
}
