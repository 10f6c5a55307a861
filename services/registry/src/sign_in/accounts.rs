//! Finds a person's account in each workspace when they sign in, joins them to one from SCIM, or makes one.
//!
//! Only the subject, or the id that SCIM also sends, ever matches a person to an account. A name never does.

use serde_json::json;
use tonic::Status;
use toolgate_clock::unix_ms;
use toolgate_manifest::{Manifest, SignUp};

use super::{SignIn, claims::Claims};
use crate::{
    actor::Actor,
    change::{Change, NAMES_PER_RECORD},
    db::Columns,
    failure::{Failure, Result},
    people::{Stop, Subject},
};

/// One person's sign-in to one workspace.
struct Arrival<'a> {
    claims: &'a Claims,
    subject: &'a Subject,
    settings: &'a Manifest,
    provider_id: Option<&'a str>,
    groups: Vec<String>,
}

impl SignIn {
    /// The scopes to ask the provider for. The workspace is not known yet, so they are those of all.
    pub(super) async fn scopes(&self) -> Result<String> {
        let select = sqlx::query_scalar::<_, String>("SELECT name FROM workspaces WHERE groups_ttl > 0 ORDER BY name");
        let mut scopes = vec!["openid".to_owned()];
        for workspace in select.fetch_all(self.state.database.reader()).await? {
            for scope in self.state.settings(&workspace).await?.sign_up.into_iter().flat_map(|it| it.scopes) {
                if !scopes.contains(&scope) {
                    scopes.push(scope);
                }
            }
        }
        Ok(scopes.join(" "))
    }

    /// Brings the person's accounts up to date. Returns why any workspace that might have had one for them has none.
    pub(super) async fn update_accounts(&self, subject: &Subject, claims: &Claims) -> Result<Vec<String>> {
        let select = sqlx::query_scalar::<_, String>(
            "SELECT name FROM workspaces WHERE groups_ttl > 0
             UNION SELECT workspace FROM users WHERE provider_id = $1 AND subject IS NULL",
        );
        let mut causes = Vec::new();
        for workspace in select.bind(&subject.id).fetch_all(self.state.database.reader()).await? {
            let (settings, default) = (self.state.settings(&workspace).await?, SignUp::default());
            let provider_id = claims.provider_id(settings.sign_up.as_ref().unwrap_or(&default));
            let groups = settings.sign_up.as_ref().map(|sign_up| claims.groups(sign_up)).transpose()?;
            let arrival =
                Arrival { claims, subject, settings: &settings, provider_id, groups: groups.unwrap_or_default() };
            match self.update_account(&workspace, &arrival).await {
                Err(Failure::Refused(cause)) if !causes.iter().any(|known| known == cause.message()) => {
                    causes.push(cause.message().to_owned());
                }
                Ok(()) | Err(Failure::Refused(_)) => {}
                Err(failure) => return Err(failure),
            }
        }
        Ok(causes)
    }

    async fn update_account(&self, workspace: &str, arrival: &Arrival<'_>) -> Result<()> {
        let mut change = self.state.change(&Actor::SignIn, workspace).await?;
        change.lock_workspace().await?;
        let name = change.find_or_make_account(arrival).await?;
        if change.claim_groups(&name, &arrival.groups).await? {
            change.commit_for(&[name]).await
        } else {
            change.commit_addition().await
        }
    }
}

impl Change<'_> {
    /// Returns the account's name.
    async fn find_or_make_account(&mut self, arrival: &Arrival<'_>) -> Result<String> {
        let Arrival { subject, provider_id, .. } = *arrival;
        let select = sqlx::query("SELECT * FROM users WHERE issuer = $2 AND subject = $3 AND workspace = $1");
        let linked =
            select.bind(self.workspace()).bind(&subject.issuer).bind(&subject.id).fetch_optional(self.sql()).await?;
        let select =
            sqlx::query("SELECT * FROM users WHERE provider_id = $2 AND workspace = $1").bind(self.workspace());
        let provisioned = select.bind(provider_id.unwrap_or_default()).fetch_optional(self.sql()).await?;
        let name = match (&linked, &provisioned) {
            // SCIM could not know the account that they had, so it made another, whose state the first now follows.
            (Some(linked), Some(other)) if linked.text("name")? != other.text("name")? => {
                let name = linked.text("name")?;
                tracing::warn!(linked = name, provisioned = other.text("name")?, "one person has two accounts");
                let update = sqlx::query("UPDATE users SET provisioned_as = $3 WHERE workspace = $1 AND name = $2");
                update.bind(self.workspace()).bind(name).bind(other.text("id")?).execute(self.sql()).await?;
                if Stop::Deactivated.is_set(other)? {
                    self.set_stop(name, Stop::Deactivated, true).await?;
                }
                return Ok(name.into());
            }
            (Some(linked), _) => linked.column("name")?,
            (None, Some(user)) if user.column::<Option<String>>("subject")?.is_some() => {
                let name = user.text("name")?;
                return Err(
                    Status::failed_precondition(format!("your account `{name}` is linked to another subject")).into()
                );
            }
            (None, Some(user)) => user.column("name")?,
            (None, None) => self.sign_up(arrival).await?,
        };
        if linked.is_none() {
            self.set_subject(&name, Some(subject)).await?;
        }
        if let (Some(id), None) = (provider_id, provisioned) {
            let update = sqlx::query(
                "UPDATE users SET provider_id = $3 WHERE workspace = $1 AND name = $2
                 AND (provider_id IS NULL OR NOT EXISTS (SELECT 1 FROM scim_users WHERE user_id = users.id))",
            );
            update.bind(self.workspace()).bind(&name).bind(id).execute(self.sql()).await?;
        }
        Ok(name)
    }

    async fn sign_up(
        &mut self,
        Arrival { claims, subject, settings, provider_id, groups }: &Arrival<'_>,
    ) -> Result<String> {
        let sign_up = settings.sign_up.as_ref().ok_or_else(|| Status::failed_precondition("signing up is off"))?;
        if !groups.iter().any(|group| settings.groups.lists(group)) {
            return Err(claims.no_listed_group(sign_up, groups).into());
        }
        let select = sqlx::query(
            "SELECT 1 FROM retired_names WHERE workspace = $1 AND removed_in IS NOT NULL
             AND ((subject = $3 AND issuer = $2) OR provider_id = $4)",
        );
        let select = select.bind(self.workspace()).bind(&subject.issuer).bind(&subject.id);
        if select.bind(provider_id.unwrap_or_default()).fetch_optional(self.sql()).await?.is_some() {
            return Err(Status::failed_precondition("your account was removed, so signing in makes no new one").into());
        }
        let name = claims.name(sign_up)?;
        self.insert_user(name, false, "").await?;
        Ok(name.into())
    }

    /// False if they are the same as last time, and those had not expired.
    async fn claim_groups(&mut self, user: &str, groups: &[String]) -> Result<bool> {
        let select = sqlx::query_as(
            "SELECT u.claimed_groups, u.claimed_at + w.groups_ttl FROM users u JOIN workspaces w ON w.name = u.workspace
             WHERE u.workspace = $1 AND u.name = $2",
        );
        let (before, end): (String, i64) = select.bind(self.workspace()).bind(user).fetch_one(self.sql()).await?;
        let update =
            sqlx::query("UPDATE users SET claimed_groups = $3, claimed_at = $4 WHERE workspace = $1 AND name = $2");
        let update = update.bind(self.workspace()).bind(user).bind(groups.join("\n")).bind(unix_ms(self.now()));
        update.execute(self.sql()).await?;

        let before: Vec<_> = before.lines().map(String::from).collect();
        for (key, names, others) in [("added", groups, &before[..]), ("removed", &before[..], groups)] {
            let differing: Vec<_> = names.iter().filter(|name| others.binary_search(name).is_err()).collect();
            for names in differing.chunks(NAMES_PER_RECORD) {
                self.record("user.claims", json!({ "user": user, key: names }));
            }
        }
        Ok(before != groups || (!groups.is_empty() && end <= unix_ms(self.now())))
    }
}
