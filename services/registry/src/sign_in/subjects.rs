//! Which subject at the provider each user is. Nothing else, such as an e-mail address, ever matches a person.

use serde_json::json;
use tonic::Status;
use toolgate_clock::unix_ms;
use toolgate_proto::{SetUserSubjectRequest, SetUserSubjectResponse, User};

use crate::{Records, actor::Actor, change::Change, failure::Result, names::check_text};

impl Records {
    pub(crate) async fn set_user_subject(
        &self,
        actor: &Actor,
        request: SetUserSubjectRequest,
    ) -> Result<SetUserSubjectResponse> {
        let SetUserSubjectRequest { workspace, name, subject } = request;
        let issuer = self.issuer_of(&subject)?;
        let user = self.managed_user(actor, &workspace, &name).await?;
        let mut change = self.change(actor, &user.workspace).await?;
        if (&user.issuer, &user.subject) != (&issuer, &subject) {
            change.set_subject(&name, &issuer, &subject).await?;
            // Whoever signed in as this user until now may be someone else.
            let delete = sqlx::query("DELETE FROM tokens WHERE workspace = $1 AND user_name = $2 AND kind = 'session'");
            delete.bind(&user.workspace).bind(&name).execute(change.sql()).await?;
            if !user.subject.is_empty() {
                change.withdraw_consents(&name).await?;
            }
        }
        change.commit().await?;
        Ok(SetUserSubjectResponse { user: Some(User { issuer, subject, ..user }) })
    }

    /// Checks a subject, and gives the issuer that it belongs to. An empty one has none.
    pub(crate) fn issuer_of(&self, subject: &str) -> Result<String, Status> {
        check_text("a subject", subject)?;
        if subject.trim() != subject {
            return Err(Status::invalid_argument("a subject cannot start or end with a space"));
        }
        Ok(if subject.is_empty() { "" } else { self.provider()?.issuer() }.to_owned())
    }
}

impl Change<'_> {
    /// Ends the OAuth grants that a user has given, and the codes that would become grants.
    async fn withdraw_consents(&mut self, user: &str) -> Result<()> {
        let codes = sqlx::query("DELETE FROM oauth_codes WHERE token_id IS NULL AND workspace = $1 AND user_name = $2");
        codes.bind(self.workspace()).bind(user).execute(self.sql()).await?;
        let grants = sqlx::query_scalar::<_, String>(
            "SELECT id FROM tokens
             WHERE workspace = $1 AND user_name = $2 AND kind = 'grant' AND revoked_at IS NULL AND expires_at > $3",
        );
        for id in grants.bind(self.workspace()).bind(user).bind(unix_ms(self.now())).fetch_all(self.sql()).await? {
            self.revoke_token(&id, Some("its user's link was changed")).await?;
        }
        Ok(())
    }

    pub(crate) async fn set_subject(&mut self, user: &str, issuer: &str, subject: &str) -> Result<()> {
        let update = sqlx::query(
            "UPDATE users SET issuer = NULLIF($3, ''), subject = NULLIF($4, '') WHERE workspace = $1 AND name = $2",
        );
        match update.bind(self.workspace()).bind(user).bind(issuer).bind(subject).execute(self.sql()).await {
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {
                let words = "another user of this workspace has this subject; `toolgate user list` shows who";
                return Err(Status::already_exists(words).into());
            }
            updated => updated?,
        };
        match subject {
            "" => self.record("user.unlink", json!({ "user": user })),
            _ => self.record("user.link", json!({ "user": user, "issuer": issuer, "subject": subject })),
        }
        Ok(())
    }
}
