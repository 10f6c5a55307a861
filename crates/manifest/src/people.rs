//! Groups, what they give their members, and how people get an account.

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::Scope;

/// The groups that a manifest lists, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Groups(pub IndexMap<String, Group>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub scope: Scope,
    pub admin: bool,
    pub auditor: bool,
}

/// What a user may do, whichever token they hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Role {
    /// The most that any of their tokens reaches. `None` if they reach nothing.
    pub highest_scope: Option<Scope>,
    pub admin: bool,
    /// Whether they may read and export the log without being an administrator.
    pub auditor: bool,
}

impl Groups {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn lists(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// `is_admin` says whether the operator has made this user an administrator.
    pub fn role_of(&self, member_of: &[String], is_admin: bool) -> Role {
        let listed = || member_of.iter().filter_map(|name| self.0.get(name));
        let without_group = (self.is_empty() || is_admin).then_some(Scope::Full);
        Role {
            highest_scope: listed().map(|group| group.scope).max().or(without_group),
            admin: is_admin || listed().any(|group| group.admin),
            auditor: listed().any(|group| group.auditor),
        }
    }
}

/// How an ID token makes an account. `name`, `groups` and `subject` name its claims.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignUp {
    pub name: String,
    pub groups: String,
    /// The claim that equals SCIM's `externalId`.
    pub subject: String,
    /// Asked for besides `openid`.
    pub scopes: Vec<String>,
    /// How long claimed groups last without a new sign-in.
    pub groups_ttl: Duration,
    /// Whether people cannot choose the claim `name` themselves.
    pub name_is_managed: bool,
}

impl Default for SignUp {
    fn default() -> Self {
        Self {
            name: "preferred_username".into(),
            groups: "groups".into(),
            subject: "sub".into(),
            scopes: vec!["profile".into()],
            groups_ttl: Duration::from_hours(7 * 24),
            name_is_managed: false,
        }
    }
}
