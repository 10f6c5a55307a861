//! Which groups a user is in: those from the operator and from SCIM or, if neither has set any, those last claimed.

use std::collections::BTreeSet;

use toolgate_domain::TokenKind;

use crate::db::Columns;

/// The columns that [`Membership::from_row`] reads, of the user `u` in the workspace `w`.
macro_rules! membership_columns {
    () => {
        "u.admin, u.operator_groups, u.claimed_groups, u.claimed_at, w.groups_ttl,
         CASE WHEN u.has_scim_groups = 1 THEN COALESCE((
             SELECT string_agg(s.name, '\n') FROM scim_members m JOIN scim_groups s ON s.id = m.group_id
             WHERE m.user_id = u.id
         ), '') END AS scim_groups"
    };
}
pub(crate) use membership_columns;

pub(crate) struct Membership {
    /// Whether the operator has made them an administrator.
    pub admin: bool,
    pub groups: Vec<String>,
    /// When the groups from their last sign-in stopped counting, if they have.
    pub expired_at: Option<i64>,
}

impl Membership {
    pub(crate) fn from_row(row: &impl Columns, now: i64) -> sqlx::Result<Self> {
        let admin = row.column::<i64>("admin")? != 0;
        let set: [Option<String>; 2] = [row.column("operator_groups")?, row.column("scim_groups")?];
        if set.iter().any(Option::is_some) {
            let groups: BTreeSet<_> = set.iter().flatten().flat_map(|list| list.lines()).collect();
            return Ok(Self { admin, groups: groups.into_iter().map(String::from).collect(), expired_at: None });
        }
        let ttl: i64 = row.column("groups_ttl")?;
        let (claimed, end) = (row.text("claimed_groups")?, row.column::<i64>("claimed_at")? + ttl);
        Ok(match ttl > 0 && !claimed.is_empty() {
            true if now < end => Self { admin, groups: claimed.lines().map(String::from).collect(), expired_at: None },
            has_expired => Self { admin, groups: Vec::new(), expired_at: has_expired.then_some(end) },
        })
    }

    /// Once claimed groups have expired, a grant or a session is refused, which sends its person to the provider again.
    pub(crate) fn requires_new_sign_in(&self, kind: TokenKind, created_at: i64) -> bool {
        self.expired_at.filter(|_| !self.admin).is_some_and(|expired_at| match kind {
            TokenKind::Grant => true,
            // A later one came from a link, and so could never be renewed that way.
            TokenKind::Session => created_at < expired_at,
            TokenKind::Api | TokenKind::App => false,
        })
    }
}
