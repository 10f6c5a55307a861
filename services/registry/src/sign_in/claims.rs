//! What a checked ID token says of a person, read by the claims that a manifest names.

use std::collections::BTreeSet;

use serde_json::Value;
use tonic::Status;
use toolgate_manifest::SignUp;

use crate::names::{check_text, check_user_name};

/// Every look-up of a token carries its user's groups.
const MAX_GROUPS: usize = 1000;

pub(super) struct Claims {
    pub subject: String,
    pub all: Value,
}

impl Claims {
    /// A name with dots is a claim of its own, such as a URL, or else a path, such as `realm_access.roles`.
    fn get(&self, name: &str) -> Option<&Value> {
        self.all.get(name).or_else(|| name.split('.').try_fold(&self.all, |within, key| within.get(key)))
    }

    fn text(&self, name: &str) -> Option<&str> {
        let is_unverified = |flag: &Value| flag == false || flag == "false";
        let text = self.get(name)?.as_str().filter(|text| !text.is_empty());
        text.filter(|_| name != "email" || !self.all.get("email_verified").is_some_and(is_unverified))
    }

    /// What SCIM calls their `externalId`.
    pub(super) fn provider_id(&self, sign_up: &SignUp) -> Option<&str> {
        self.text(&sign_up.subject).filter(|id| check_text("", id).is_ok())
    }

    pub(super) fn name(&self, sign_up: &SignUp) -> Result<&str, Status> {
        let claim = &sign_up.name;
        let missing = || Status::failed_precondition(format!("the provider sent no `{claim}`, or has not verified it"));
        self.text(claim).ok_or_else(missing).and_then(|name| check_user_name(name).map(|()| name))
    }

    /// In order. Names that no manifest could list are left out.
    pub(super) fn groups(&self, sign_up: &SignUp) -> Result<Vec<String>, Status> {
        let claimed =
            self.get(&sign_up.groups).map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        let names = claimed.unwrap_or_default().iter().filter_map(Value::as_str);
        let names: BTreeSet<_> = names.filter(|name| !name.is_empty() && check_text("", name).is_ok()).collect();
        if names.len() > MAX_GROUPS {
            return Err(Status::failed_precondition(format!(
                "the provider sent over {MAX_GROUPS} groups; have it send only those that are assigned to toolgate"
            )));
        }
        Ok(names.into_iter().map(String::from).collect())
    }

    /// Why these `groups` admit nobody.
    pub(super) fn no_listed_group(&self, sign_up: &SignUp, groups: &[String]) -> Status {
        let claim = &sign_up.groups;
        Status::failed_precondition(match self.get(claim) {
            // Entra's way of saying that there are more than fit in a token.
            None if self.all.get("_claim_names").is_some_and(|names| names.get(claim).is_some()) => {
                "you are in more groups than the provider sends; it can send only those that are assigned to toolgate"
                    .into()
            }
            None => format!("the provider's ID token has no claim `{claim}`, so you are in no group"),
            Some(_) => format!("none of your groups has access; the provider sent {}", crate::names::listed(groups)),
        })
    }
}
