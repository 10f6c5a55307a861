//! Creates, changes and deletes users for SCIM. Only `userName`, `externalId` and `active` decide anything.

use serde_json::{Value, json};
use sqlx::any::AnyRow;
use toolgate_clock::unix_ms;
use toolgate_ids::UserId;
use toolgate_manifest::Manifest;
use toolgate_scim::{Error, Kind, Resource};

use super::{Directory, Update, not_found};
use crate::{
    actor::Actor,
    change::Change,
    db::Columns,
    failure::{Failure, Result},
    names::{check_text, check_user_name},
    people::Stop,
};

/// Takes the workspace as `$1`.
macro_rules! select_users {
    ($rest:literal) => {
        concat!(
            "SELECT u.id, u.name, u.disabled, u.provider_id, u.subject, u.created_at, s.attributes,
                    COALESCE(s.modified_at, u.created_at) AS modified_at, (
                 SELECT string_agg(g.id || ' ' || g.name, '\n' ORDER BY g.id) FROM scim_members m
                 JOIN scim_groups g ON g.id = m.group_id WHERE m.user_id = u.id
             ) AS related
             FROM users u LEFT JOIN scim_users s ON s.user_id = u.id WHERE u.workspace = $1 AND u.owner IS NULL ",
            $rest
        )
    };
}
pub(super) use select_users;

/// A user whom SCIM has never written has only what toolgate itself knows.
pub(super) fn user_from(row: &AnyRow) -> Result<Resource> {
    let attributes = match row.column::<Option<String>>("attributes")? {
        Some(stored) => serde_json::from_str(&stored).map_err(Failure::internal)?,
        None => {
            let id = row.column::<Option<String>>("provider_id")?.map(|id| ("externalId", id.into()));
            let known = [("userName", row.text("name")?.into()), ("active", (!Stop::Deactivated.is_set(row)?).into())];
            known.into_iter().chain(id).map(|(name, value)| (name.to_owned(), value)).collect()
        }
    };
    Ok(Resource { kind: Kind::User, attributes })
}

impl Directory<'_> {
    /// Returns the user's id.
    pub(super) async fn update_user(self, id: &str, update: Update) -> Result<String> {
        let mut change = self.state.change(&Actor::Scim, self.workspace).await?;
        change.lock_workspace().await?;
        let id = &match &update {
            Update::Create(user) => match change.account_from_sign_in(user).await? {
                Some(id) => id,
                None => return change.create_user(user.clone()).await,
            },
            _ => id.to_owned(),
        };
        let select = sqlx::query(select_users!("AND u.id = $2")).bind(self.workspace).bind(id);
        let row = select.fetch_optional(change.sql()).await?.ok_or_else(|| not_found(Kind::User))?;
        let user = match update {
            Update::Create(mut user) | Update::Replace(mut user) => {
                user.attributes.entry("active").or_insert((!Stop::Deactivated.is_set(&row)?).into());
                user
            }
            Update::Patch(patch) => patch.apply(user_from(&row)?)?,
            Update::Delete => {
                change.set_active(id, row.text("name")?, false).await?;
                change.delete_user(row.text("name")?).await?;
                return change.commit().await.map(|()| id.into());
            }
        };

        let (old_name, name) = (row.text("name")?, user.text("userName"));
        let mut takes_effect = name != old_name;
        if takes_effect {
            check_user_name(name)?;
            change.rename_user(&self.state.keyring, old_name, name).await?;
        }
        let active = user.attributes.get("active").and_then(Value::as_bool);
        check_text("an externalId", user.text("externalId"))?;
        // An externalId must not hold a deactivation up, so it is judged once the user is active again.
        if active != Some(false) {
            self.set_provider_id(&mut change, &row, &user).await?;
        }
        let mut accounts = vec![name.to_owned()];
        if let Some(active) = active {
            takes_effect |= active == Stop::Deactivated.is_set(&row)?;
            accounts = change.set_active(id, name, active).await?;
        }
        sqlx::query("DELETE FROM scim_emails WHERE user_id = $1").bind(id).execute(change.sql()).await?;
        change.store_attributes(id, &user).await?;
        // A repeat waits too, since the request that it repeats may still be waiting.
        match takes_effect || active == Some(false) {
            true => change.commit_for(&accounts).await?,
            false => change.commit_addition().await?,
        }
        Ok(id.into())
    }

    /// A provider matches accounts by name, so another externalId may mean another person, who must inherit nothing.
    async fn set_provider_id(self, change: &mut Change<'_>, before: &AnyRow, user: &Resource) -> Result<()> {
        let (name, id) = (user.text("userName"), user.text("externalId"));
        let earlier = before.text_or_empty("provider_id")?;
        if id.is_empty() || id == earlier {
            return Ok(());
        }
        let taken = |words: String| Err(Error::new(409, words).into());
        if !earlier.is_empty() && id != before.text_or_empty("subject")? {
            if Stop::Deactivated.is_set(before)? {
                return taken(format!(
                    "`{name}` was deactivated under another externalId, so this may be someone else; give them another \
                     userName or, if it is the same person, run `toolgate user unlink` first"
                ));
            }
            let has_signed_up = before.column::<Option<String>>("attributes")?.is_none();
            if has_signed_up && change.names_are_self_chosen().await? {
                return taken(format!(
                    "`{name}` has signed in with another id, so this may be someone else; map externalId to the claim \
                     that `sign_up.subject` names, and have them sign in again"
                ));
            }
        }
        let select =
            sqlx::query_scalar::<_, String>("SELECT name FROM users WHERE provider_id = $2 AND workspace = $1");
        if let Some(other) = select.bind(self.workspace).bind(id).fetch_optional(change.sql()).await? {
            return taken(format!("the user `{other}` has this externalId"));
        }
        let update = sqlx::query("UPDATE users SET provider_id = $3 WHERE workspace = $1 AND name = $2");
        update.bind(self.workspace).bind(name).bind(id).execute(change.sql()).await?;
        if !earlier.is_empty() {
            change.record("user.external_id", json!({ "user": name, "externalId": id, "before": earlier }));
        }
        Ok(())
    }

    /// Gives an id to each user who was added before users had one.
    pub(super) async fn assign_ids(self) -> Result<()> {
        loop {
            let select = sqlx::query_scalar("SELECT name FROM users WHERE workspace = $1 AND id IS NULL LIMIT 500");
            let names: Vec<String> = select.bind(self.workspace).fetch_all(self.state.database.reader()).await?;
            if names.is_empty() {
                return Ok(());
            }
            let mut change = self.state.change(&Actor::Scim, self.workspace).await?;
            change.lock_workspace().await?;
            for name in names {
                change.assign_id(&name).await?;
            }
            change.commit_addition().await?;
        }
    }
}

impl Change<'_> {
    /// The id of the account that the same person has already, though SCIM has never written it.
    async fn account_from_sign_in(&mut self, user: &Resource) -> Result<Option<String>> {
        check_text("an externalId", user.text("externalId"))?;
        let select = sqlx::query_as(
            "SELECT name, (SELECT COUNT(*) FROM scim_users WHERE user_id = same.id) FROM (
                 SELECT name, id FROM users WHERE provider_id = $2 AND workspace = $1
                 UNION ALL SELECT name, id FROM users WHERE subject = $2 AND workspace = $1 AND provider_id IS NULL
             ) same",
        );
        let select = select.bind(self.workspace()).bind(user.text("externalId"));
        match select.fetch_optional(self.sql()).await? {
            None::<(String, i64)> => Ok(None),
            Some((name, 0)) => self.assign_id(&name).await.map(Some),
            Some((name, _)) => Err(Error::new(409, format!("the user `{name}` has this externalId")).into()),
        }
    }

    /// Returns their id.
    async fn create_user(mut self, mut user: Resource) -> Result<String> {
        let is_active = *user.attributes.entry("active").or_insert(true.into()) == true;
        let name = user.text("userName");
        check_user_name(name)?;
        let id = self.insert_user(name, false, user.text("externalId")).await?;
        if !is_active {
            self.set_stop(name, Stop::Deactivated, true).await?;
        }
        self.store_attributes(&id, &user).await?;
        self.commit_one_of_many().await.map(|()| id)
    }

    /// Returns the id that the user has, or else a new one.
    async fn assign_id(&mut self, name: &str) -> Result<String> {
        let update = sqlx::query_scalar(
            "UPDATE users SET id = COALESCE(id, $3) WHERE workspace = $1 AND name = $2 RETURNING id",
        );
        let update = update.bind(self.workspace()).bind(name).bind(UserId::new(self.now()).to_string());
        Ok(update.fetch_all(self.sql()).await?.pop().unwrap_or_default())
    }

    async fn names_are_self_chosen(&mut self) -> Result<bool> {
        let select = sqlx::query_scalar::<_, String>("SELECT without_tools FROM manifests WHERE workspace = $1");
        let stored = select.bind(self.workspace()).fetch_one(self.sql()).await?;
        let settings = Manifest::from_stored(&stored).map_err(Failure::internal)?;
        Ok(settings.sign_up.is_some_and(|sign_up| !sign_up.name_is_managed))
    }

    /// Returns the names of the person's accounts: this one, and any that they had before it.
    async fn set_active(&mut self, id: &str, name: &str, active: bool) -> Result<Vec<String>> {
        let select = sqlx::query_scalar("SELECT name FROM users WHERE provisioned_as = $1");
        let mut accounts: Vec<String> = select.bind(id).fetch_all(self.sql()).await?;
        accounts.push(name.into());
        for account in &accounts {
            self.set_stop(account, Stop::Deactivated, !active).await?;
        }
        Ok(accounts)
    }

    async fn store_attributes(&mut self, id: &str, user: &Resource) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO scim_users (user_id, workspace, attributes, modified_at) VALUES ($1, $2, $3, $4)
             ON CONFLICT (user_id) DO UPDATE SET attributes = excluded.attributes, modified_at = excluded.modified_at",
        );
        let upsert = upsert.bind(id).bind(self.workspace()).bind(json!(user.attributes).to_string());
        upsert.bind(unix_ms(self.now())).execute(self.sql()).await?;
        for address in user.values("emails").filter(|address| check_text("", address).is_ok()) {
            let insert =
                sqlx::query("INSERT INTO scim_emails (user_id, address) VALUES ($1, $2) ON CONFLICT DO NOTHING");
            insert.bind(id).bind(address.to_lowercase()).execute(self.sql()).await?;
        }
        Ok(())
    }
}
