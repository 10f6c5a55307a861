//! Reads `groups` and `sign_up`, and the lists of groups on tools and upstreams.

use std::time::Duration;

use indexmap::IndexMap;

use super::field::{Field, Keys};
use super::{Upstreams, identity};
use crate::error::{quoted, suggest};
use crate::{Group, Groups, Scope, SignUp};

const MAX_NAME_BYTES: usize = 254;
const LONGEST_GROUPS_TTL: Duration = Duration::from_hours(90 * 24);

/// A group with a mistake is here as `None`, so that what names it is not blamed too.
#[derive(Default)]
pub(super) struct Listed<'a>(IndexMap<&'a str, Option<Group>>);

impl<'a> Listed<'a> {
    pub fn read(field: Option<Field<'a>>) -> Self {
        let Some(field) = field else { return Self::default() };
        let groups = field.entries().into_iter().flatten().map(|entry| {
            if !is_name(entry.key) {
                entry.key_problem(NAME_RULE);
            }
            (entry.key, entry.owning("group").mapping(group))
        });
        let (before, groups) = (field.mistakes(), IndexMap::from_iter(groups));
        // With no group listed, nobody's scope would be capped, which is the opposite of what an empty list suggests.
        if groups.is_empty() && field.mistakes() == before {
            field.key_problem("`groups` lists no group; add one, as `support: { scope: read }`, or remove the key");
        }
        Self(groups)
    }

    /// The `groups` of a tool or an upstream.
    pub fn chosen(&self, field: Option<Field<'_>>) -> Vec<String> {
        field.and_then(|field| field.filled_list(|item| self.name(item))).unwrap_or_default()
    }

    pub fn name(&self, field: Field<'_>) -> Option<String> {
        let name = field.text()?;
        if !is_name(&name) {
            field.problem(NAME_RULE);
        } else if !self.0.is_empty() && !self.0.contains_key(name.as_str()) {
            let fix = || suggest(&name, self.0.keys().copied());
            field.report(|| field.node.at, || format!("{} is not listed under `groups`; {}", quoted(&name), fix()));
        }
        Some(name)
    }

    pub fn sound(self) -> Option<Groups> {
        super::all_sound(self.0).map(Groups)
    }
}

const NAME_RULE: &str = "a group's name is one line of at most 254 bytes, with no space at either end";

fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len()) && name.trim() == name && !name.contains(char::is_control)
}

fn group(keys: &mut Keys<'_>) -> Option<Group> {
    let scope = keys.required("scope").and_then(|field| field.one_of(&Scope::ALL.map(|scope| (scope.name(), scope))));
    let [admin, auditor] = ["admin", "auditor"].map(|key| keys.optional(key).and_then(Field::flag).unwrap_or(false));
    Some(Group { scope: scope?, admin, auditor })
}

pub(super) fn sign_up(field: Field<'_>, groups: &Listed<'_>, upstreams: &Upstreams<'_>) -> Option<SignUp> {
    let sign_up = field.mapping(|keys| {
        let default = SignUp::default();
        let mut claim = |key, default| keys.optional(key).and_then(Field::text).unwrap_or(default);
        Some(SignUp {
            name: claim("name", default.name),
            groups: claim("groups", default.groups),
            subject: claim("subject", default.subject),
            scopes: keys.optional("scopes").and_then(identity::scopes).unwrap_or(default.scopes),
            groups_ttl: (keys.optional("groups_ttl").and_then(|field| field.duration(LONGEST_GROUPS_TTL)))
                .unwrap_or(default.groups_ttl),
            name_is_managed: keys.optional("name_is_managed").and_then(Field::flag).unwrap_or(false),
        })
    })?;
    if groups.0.is_empty() {
        field.key_problem("`sign_up` admits the members of listed groups, and none is listed; add `groups`");
    }
    let by_name = upstreams.iter().find(|(_, upstream)| upstream.iter().any(|it| it.identity.is_by_name()));
    if let Some((upstream, _)) = by_name.filter(|_| !sign_up.name_is_managed) {
        field.key_problem(format!(
            "upstream {} believes the user's name, so whoever can choose the claim {} could be anyone there; use a \
             claim that only the provider's administrators set, and add `name_is_managed: true`",
            quoted(upstream),
            quoted(&sign_up.name)
        ));
    }
    Some(sign_up)
}
