//! Creates, changes and deletes groups for SCIM. A group gives something once the manifest lists its name.

use serde_json::json;
use sqlx::{AssertSqlSafe, any::AnyRow};
use toolgate_clock::unix_ms;
use toolgate_ids::{GroupId, UserId};
use toolgate_scim::{Error, Kind, MemberChanges, Resource};

use super::{Directory, Update, not_found};
use crate::{
    actor::Actor,
    change::{Change, NAMES_PER_RECORD},
    db::Columns,
    failure::Result,
    names::check_text,
};

const MEMBERS_PER_STATEMENT: usize = 500;

/// Takes the workspace as `$1`.
macro_rules! select_groups {
    ($rest:literal) => {
        concat!("SELECT id, name, external_id, created_at, modified_at FROM scim_groups WHERE workspace = $1 ", $rest)
    };
}
pub(super) use select_groups;

/// Without its members.
pub(super) fn group_from(row: &AnyRow) -> Result<Resource> {
    let known = [("displayName", row.text("name")?), ("externalId", row.text("external_id")?)];
    let known = known.into_iter().filter(|(_, text)| !text.is_empty());
    Ok(Resource { kind: Kind::Group, attributes: known.map(|(name, text)| (name.to_owned(), text.into())).collect() })
}

impl Directory<'_> {
    /// Returns the group's id.
    pub(super) async fn update_group(self, id: &str, update: Update) -> Result<String> {
        let mut change = self.state.change(&Actor::Scim, self.workspace).await?;
        change.lock_workspace().await?;
        let select = sqlx::query(select_groups!("AND id = $2")).bind(self.workspace).bind(id);
        let before = select.fetch_optional(change.sql()).await?.as_ref().map(group_from).transpose()?;
        let (id, (group, members)) = match (update, &before) {
            (Update::Create(group), _) => (GroupId::new(change.now()).to_string(), split(group)),
            (_, None) => return Err(not_found(Kind::Group)),
            (Update::Replace(group), _) => (id.into(), split(group)),
            (Update::Patch(patch), Some(before)) => (id.into(), (patch.apply(before.clone())?, patch.members)),
            (Update::Delete, Some(before)) => {
                sqlx::query("DELETE FROM scim_groups WHERE id = $1").bind(id).execute(change.sql()).await?;
                change.record("group.remove", json!({ "group": before.text("displayName") }));
                return change.commit().await.map(|()| id.into());
            }
        };

        let (name, old_name) = (group.text("displayName"), before.as_ref().map(|before| before.text("displayName")));
        change.store_group(&id, &group).await?;
        let renamed_from = old_name.filter(|old| *old != name);
        match (old_name, renamed_from) {
            (None, _) => change.record("group.add", json!({ "group": name })),
            (_, Some(old)) => change.record("group.rename", json!({ "group": name, "before": old })),
            _ => {}
        }
        let affected = change.change_members((&id, name), members).await?;
        if renamed_from.is_some() { change.commit().await } else { change.commit_for(&affected).await }?;
        Ok(id)
    }
}

fn split(mut group: Resource) -> (Resource, MemberChanges) {
    let members = MemberChanges::take_from(&mut group);
    (group, members)
}

impl Change<'_> {
    async fn store_group(&mut self, id: &str, group: &Resource) -> Result<()> {
        let (name, external_id) = (group.text("displayName"), group.text("externalId"));
        check_text("a group's name", name)?;
        check_text("an externalId", external_id)?;
        if name.trim().is_empty() {
            return Err(Error::invalid_value("a group's name cannot be empty").into());
        }
        let select = sqlx::query(select_groups!("AND lower_case_name = $2 AND id <> $3")).bind(self.workspace());
        if let Some(other) = select.bind(name.to_lowercase()).bind(id).fetch_optional(self.sql()).await? {
            return Err(Error::new(409, format!("there is already a group `{}`", other.text("name")?)).into());
        }
        let upsert = sqlx::query(
            "INSERT INTO scim_groups (id, workspace, name, lower_case_name, external_id, created_at, modified_at)
             VALUES ($1, $2, $3, $4, $5, $6, $6) ON CONFLICT (id) DO UPDATE
             SET name = $3, lower_case_name = $4, external_id = $5, modified_at = $6",
        );
        let upsert = upsert.bind(id).bind(self.workspace()).bind(name).bind(name.to_lowercase()).bind(external_id);
        Ok(upsert.bind(unix_ms(self.now())).execute(self.sql()).await.map(drop)?)
    }

    /// Returns the users whom it names. An id that no user has is passed over, so that it cannot hold up a removal.
    async fn change_members(&mut self, (id, name): (&str, &str), mut changes: MemberChanges) -> Result<Vec<String>> {
        if changes.replaces {
            let select = sqlx::query_scalar("SELECT user_id FROM scim_members WHERE group_id = $1").bind(id);
            let present: Vec<String> = select.fetch_all(self.sql()).await?;
            changes.removed = present.into_iter().filter(|member| !changes.added.remove(member)).collect();
        }
        let mut named = Vec::new();
        for (key, ids) in [("added", changes.added), ("removed", changes.removed)] {
            // An id that parses has only letters, digits and `_`, so it can stand in a statement.
            let ids: Vec<_> =
                ids.iter().filter_map(|id| id.parse::<UserId>().ok()).map(|id| format!("'{id}'")).collect();
            for ids in ids.chunks(MEMBERS_PER_STATEMENT).map(|ids| ids.join(",")) {
                let people = format!("workspace = $1 AND owner IS NULL AND id IN ({ids})");
                // From now on claims do not count for them, so that they cannot undo a removal.
                let mark = format!("UPDATE users SET has_scim_groups = 1 WHERE {people} RETURNING id, name");
                let mark = sqlx::query_as(AssertSqlSafe(mark)).persistent(false).bind(self.workspace());
                let users: Vec<(String, String)> = mark.fetch_all(self.sql()).await?;
                let write = match key {
                    "added" => format!(
                        "INSERT INTO scim_members (group_id, user_id) SELECT $2, id FROM users WHERE {people}
                         ON CONFLICT DO NOTHING RETURNING user_id"
                    ),
                    _ => format!(
                        "DELETE FROM scim_members WHERE group_id = $2
                         AND user_id IN (SELECT id FROM users WHERE {people}) RETURNING user_id"
                    ),
                };
                let write = sqlx::query_scalar(AssertSqlSafe(write)).persistent(false).bind(self.workspace()).bind(id);
                let changed: Vec<String> = write.fetch_all(self.sql()).await?;
                let names: Vec<_> = users.iter().filter(|(id, _)| changed.contains(id)).map(|(_, name)| name).collect();
                for names in names.chunks(NAMES_PER_RECORD) {
                    self.record("group.members", json!({ "group": name, key: names }));
                }
                named.extend(users.into_iter().map(|(_, name)| name));
            }
        }
        Ok(named)
    }
}
