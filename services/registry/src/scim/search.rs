//! Reads users and groups for SCIM, in the order of their ids. An index finds a filter's candidates where it can.

use serde_json::{Value, json};
use sqlx::any::AnyRow;
use toolgate_proto::Timestamp;
use toolgate_scim::{Error, Filter, Kind, Query, list};

use super::{
    Directory,
    groups::{group_from, select_groups},
    not_found,
    users::{select_users, user_from},
};
use crate::{db::Columns, failure::Result, names::check_text};

/// For a filter that no index serves.
const MAX_CANDIDATES: usize = 2_000;
/// A page of groups ends early once it has this many members.
const MEMBERS_PER_PAGE: usize = 20_000;

/// An attribute, whether its index is in lower case, and the statement that takes its value as `$2`.
type Index = (&'static [&'static str], bool, &'static str);

struct Statements {
    by_id: &'static str,
    count: &'static str,
    /// Takes a limit and an offset.
    page: &'static str,
    indexes: &'static [Index],
}

const USERS: Statements = Statements {
    by_id: select_users!("AND u.id = $2"),
    count: "SELECT COUNT(*) FROM users WHERE workspace = $1 AND owner IS NULL",
    page: select_users!(
        "AND u.id IN (SELECT id FROM users WHERE workspace = $1 AND owner IS NULL ORDER BY id LIMIT $2 OFFSET $3)
         ORDER BY u.id"
    ),
    indexes: &[
        (&["id"], false, select_users!("AND u.id = $2")),
        (&["userName"], true, select_users!("AND u.lower_case_name = $2")),
        (&["externalId"], false, select_users!("AND u.provider_id = $2")),
        (
            &["emails", "value"],
            true,
            select_users!("AND u.id IN (SELECT user_id FROM scim_emails WHERE address = $2) ORDER BY u.id"),
        ),
    ],
};

const GROUPS: Statements = Statements {
    by_id: select_groups!("AND id = $2"),
    count: "SELECT COUNT(*) FROM scim_groups WHERE workspace = $1",
    page: select_groups!("ORDER BY id LIMIT $2 OFFSET $3"),
    indexes: &[
        (&["id"], false, select_groups!("AND id = $2")),
        (&["displayName"], true, select_groups!("AND lower_case_name = $2")),
        (&["externalId"], false, select_groups!("AND external_id = $2 ORDER BY id")),
        (
            &["members", "value"],
            true,
            select_groups!("AND id IN (SELECT group_id FROM scim_members WHERE user_id = $2) ORDER BY id"),
        ),
    ],
};

fn statements(kind: Kind) -> Statements {
    if kind == Kind::User { USERS } else { GROUPS }
}

fn signed(number: usize) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

impl Directory<'_> {
    pub(super) async fn get(self, kind: Kind, id: &str, query: &Query) -> Result<Value> {
        let select = sqlx::query(statements(kind).by_id).bind(self.workspace).bind(id);
        let row = select.fetch_optional(self.state.database.reader()).await?.ok_or_else(|| not_found(kind))?;
        Ok(query.select(kind, self.resource(kind, &row, query.wants(kind, "members")).await?))
    }

    /// One page of the resources of these kinds, one kind after the other.
    pub(super) async fn search(self, kinds: &[Kind], query: &Query) -> Result<Value> {
        let filters = kinds.iter().map(|&kind| query.filter.as_ref().map(|text| Filter::parse(kind, text)).transpose());
        // An attribute that only one kind has matches nothing of the other.
        let (filters, mut faults): (Vec<_>, Vec<_>) = kinds.iter().zip(filters).partition(|(_, filter)| filter.is_ok());
        if let (true, Some((_, Err(fault)))) = (filters.is_empty(), faults.pop()) {
            return Err(fault.into());
        }
        let (mut total, mut page, mut members) = (0, Vec::new(), 0);
        for (&kind, filter) in filters {
            let (skipped, room) = ((query.start_index - 1).saturating_sub(total), query.count - page.len());
            let (count, rows) = match filter? {
                None => (self.count(kind).await?, self.rows(kind, room, skipped).await?),
                Some(filter) => {
                    let rows = self.matching(kind, &filter).await?;
                    (rows.len(), rows.into_iter().skip(skipped).take(room).collect())
                }
            };
            total += count;
            for row in rows {
                if members < MEMBERS_PER_PAGE {
                    let resource = self.resource(kind, &row, query.wants(kind, "members")).await?;
                    members += resource.get("members").and_then(Value::as_array).map_or(0, Vec::len);
                    page.push(query.select(kind, resource));
                }
            }
        }
        Ok(list(total, query.start_index, page))
    }

    async fn count(self, kind: Kind) -> Result<usize> {
        let select = sqlx::query_scalar::<_, i64>(statements(kind).count).bind(self.workspace);
        Ok(select.fetch_one(self.state.database.reader()).await?.try_into().unwrap_or_default())
    }

    async fn rows(self, kind: Kind, limit: usize, offset: usize) -> Result<Vec<AnyRow>> {
        self.assign_ids().await?;
        let select = sqlx::query(statements(kind).page).bind(self.workspace).bind(signed(limit)).bind(signed(offset));
        Ok(select.fetch_all(self.state.database.reader()).await?)
    }

    async fn matching(self, kind: Kind, filter: &Filter) -> Result<Vec<AnyRow>> {
        let indexed = |(path, is_folded, select): &Index| Some((filter.required(path)?, *is_folded, *select));
        let candidates = match statements(kind).indexes.iter().find_map(indexed) {
            Some((value, ..)) if check_text("", value).is_err() => Vec::new(),
            Some((value, is_folded, select)) => {
                let value = if is_folded { value.to_lowercase() } else { value.into() };
                let fetch =
                    || sqlx::query(select).bind(self.workspace).bind(&value).fetch_all(self.state.database.reader());
                let mut rows = fetch().await?;
                if rows.iter().any(|row| row.text("id").is_err()) {
                    self.assign_ids().await?;
                    rows = fetch().await?;
                }
                rows
            }
            None if self.count(kind).await? > MAX_CANDIDATES => {
                let fix = "ask with `eq` for an id, a userName, an externalId, an e-mail address or a displayName";
                return Err(Error::bad_request(
                    "tooMany",
                    format!("over {MAX_CANDIDATES} would have to be read; {fix}"),
                )
                .into());
            }
            None => self.rows(kind, MAX_CANDIDATES, 0).await?,
        };
        let mut matching = Vec::new();
        for row in candidates {
            if filter.matches(&self.resource(kind, &row, filter.mentions("members")).await?) {
                matching.push(row);
            }
        }
        Ok(matching)
    }

    async fn resource(self, kind: Kind, row: &AnyRow, with_members: bool) -> Result<Value> {
        let id = row.text("id")?;
        let (mut resource, name, related) = match kind {
            Kind::User => {
                let group =
                    |(id, name)| json!({ "value": id, "$ref": format!("{}/Groups/{id}", self.url), "display": name });
                let groups = row.text_or_empty("related")?;
                (user_from(row)?, "groups", groups.lines().filter_map(|line| line.split_once(' ')).map(group).collect())
            }
            Kind::Group if with_members => (group_from(row)?, "members", self.members(id).await?),
            Kind::Group => (group_from(row)?, "members", Vec::new()),
        };
        // Okta expects the list of members even if it is empty.
        if !related.is_empty() || (kind == Kind::Group && with_members) {
            resource.attributes.insert(name.into(), related.into());
        }
        let times = [row.time("created_at")?, row.time("modified_at")?];
        Ok(resource.into_json(self.url, id, times.map(|time| Timestamp::from(time).to_string())))
    }

    async fn members(self, group: &str) -> Result<Vec<Value>> {
        let select = sqlx::query_scalar("SELECT user_id FROM scim_members WHERE group_id = $1 ORDER BY user_id");
        let ids: Vec<String> = select.bind(group).fetch_all(self.state.database.reader()).await?;
        Ok(ids
            .iter()
            .map(|id| json!({ "value": id, "$ref": format!("{}/Users/{id}", self.url), "type": "User" }))
            .collect())
    }
}
