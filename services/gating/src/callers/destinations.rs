//! The destinations that are known to a user. The registry has their keyed digests, and this replica caches the ones
//! that it has found there. What is not in the cache is always looked up.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    sync::OnceLock,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use tokio::time::Instant;
use tonic::Code;
use toolgate_destinations::{MAX_DESTINATION_BYTES, key};
use toolgate_ids::ActionId;
use toolgate_policy::{Refusal, Route};
use toolgate_proto as pb;

use super::{CallerContext, Directory};
use crate::peers::{ask, service_deadline};

/// After this a vouched value is stored again, which puts off its expiry.
const CACHED_FOR: Duration = Duration::from_hours(1);
const MOST_CACHED_BYTES: usize = 8 << 20;
/// What a cached key takes besides its text.
const ENTRY_BYTES: usize = 48;
const MOST_VOUCHED_AT_ONCE: usize = 2_000;

/// It lasts as long as one revision of a manifest.
#[derive(Default)]
pub(super) struct Known {
    cache: Mutex<Cache>,
    /// Those of the manifest's tools. A value counts only while the marks that vouched for it are unchanged.
    vouchers: OnceLock<HashSet<String>>,
}

#[derive(Default)]
struct Cache {
    users: HashMap<String, OfUser>,
    bytes: usize,
}

struct OfUser {
    revision: u64,
    expires: SystemTime,
    /// Each with whether this replica has stored it as vouched.
    keys: HashMap<Box<str>, bool>,
}

impl Cache {
    fn of<T>(&self, context: &CallerContext<T>, now: SystemTime) -> Option<&HashMap<Box<str>, bool>> {
        let user = self.users.get(&context.caller.user);
        user.filter(|user| user.revision == context.destinations_revision && now < user.expires).map(|user| &user.keys)
    }

    fn add<T>(&mut self, context: &CallerContext<T>, now: SystemTime, keys: &[impl AsRef<str>], is_vouched: bool) {
        if self.bytes > MOST_CACHED_BYTES {
            *self = Self::default();
        }
        if self.of(context, now).is_none() {
            let (revision, expires) = (context.destinations_revision, now + CACHED_FOR);
            self.users.insert(context.caller.user.clone(), OfUser { revision, expires, keys: HashMap::new() });
        }
        let Some(user) = self.users.get_mut(&context.caller.user) else { return };
        for key in keys.iter().map(AsRef::as_ref) {
            *user.keys.entry(key.into()).or_default() |= is_vouched;
            self.bytes += key.len() + ENTRY_BYTES;
        }
    }
}

impl Directory {
    /// Those of `keys` that are known to the user.
    pub(crate) async fn known<T: Sync>(
        &self,
        context: &CallerContext<T>,
        keys: Vec<String>,
        (now, deadline): (SystemTime, Instant),
    ) -> Result<Vec<String>, Refusal> {
        let Known { cache, vouchers } = &context.workspace.manifest.known;
        let (mut known, others): (Vec<_>, Vec<_>) = {
            let cache = cache.lock();
            let cached = cache.of(context, now);
            keys.into_iter().partition(|key| cached.is_some_and(|cached| cached.contains_key(key.as_str())))
        };
        if others.is_empty() {
            return Ok(known);
        }
        let (workspace, user) = (context.caller.workspace.clone(), context.caller.user.clone());
        let mut others: HashMap<_, _> = others.into_iter().map(|key| (self.digest(&workspace, &key), key)).collect();
        let request = pb::FindDestinationsRequest { workspace, user, digests: others.keys().cloned().collect() };
        let answer = ask("registry", deadline, self.registry.find_destinations(self.service.request(request))).await?;
        let vouchers = vouchers.get_or_init(|| {
            let routes = context.catalog().definitions.tools.values().filter_map(|tool| tool.route());
            routes.filter_map(|route| self.voucher(&context.caller.workspace, route)).collect()
        });
        let found = answer.into_inner().destinations.into_iter();
        let found = found.filter(|found| found.voucher.is_empty() || vouchers.contains(&found.voucher));
        let found: Vec<_> = found.filter_map(|found| others.remove(&found.digest)).collect();
        cache.lock().add(context, now, &found, false);
        known.extend(found);
        Ok(known)
    }

    /// Those of `values` that this replica has not lately stored as vouched.
    pub(crate) fn not_yet_vouched<'v>(
        &self,
        context: &CallerContext,
        mut values: Vec<Cow<'v, str>>,
        now: SystemTime,
    ) -> Vec<Cow<'v, str>> {
        let cache = context.workspace.manifest.known.cache.lock();
        let cached = cache.of(context, now);
        // Most values are their own key, and need not be parsed.
        let is_stored = |value: &str| {
            cached.is_some_and(|cached| cached.get(value).or_else(|| cached.get(&*key(value))) == Some(&true))
        };
        values.retain(|value| !is_stored(value));
        values.truncate(MOST_VOUCHED_AT_ONCE);
        values
    }

    pub(crate) async fn vouch_for(
        &self,
        context: &CallerContext,
        route: &Route,
        values: &[Cow<'_, str>],
        now: SystemTime,
    ) -> Result<(), Refusal> {
        let (workspace, user) = (context.caller.workspace.clone(), context.caller.user.clone());
        let keys: Vec<_> = values.iter().map(|value| key(value)).collect();
        let digests = keys.iter().map(|key| self.digest(&workspace, key)).collect();
        let voucher = self.voucher(&workspace, route).unwrap_or_default();
        let request = self.service.request(pb::VouchForDestinationsRequest { workspace, user, voucher, digests });
        ask("registry", service_deadline(), self.registry.vouch_for_destinations(request)).await?;
        context.workspace.manifest.known.cache.lock().add(context, now, &keys, true);
        Ok(())
    }

    /// Makes the new destinations of an action known to whoever asked for it.
    pub(crate) async fn remember(
        &self,
        requester: &CallerContext,
        (approver, action): (&str, ActionId),
        destinations: &[pb::NewDestination],
        deadline: Instant,
    ) -> Result<(), Refusal> {
        let (workspace, user) = (requester.caller.workspace.clone(), requester.caller.user.clone());
        let values = destinations.iter().map(|it| &it.value).filter(|value| value.len() <= MAX_DESTINATION_BYTES);
        let values: HashMap<_, _> = values.map(|value| (self.digest(&workspace, &key(value)), value.clone())).collect();
        if values.is_empty() {
            return Ok(());
        }
        let (approver, action_id) = (approver.into(), action.to_string());
        let request = pb::RememberDestinationsRequest { workspace, user, approver, action_id, values };
        let storing = async {
            match self.registry.remember_destinations(self.service.request(request)).await {
                Err(status) if status.code() == Code::ResourceExhausted => Ok(Err(Refusal::TooManyRemembered)),
                answer => answer.map(|_| Ok(())),
            }
        };
        ask("registry", deadline, storing).await?
    }

    fn digest(&self, workspace: &str, key: &str) -> String {
        self.keyring.digest(workspace, ["destination\0", key].concat().as_bytes())
    }

    fn voucher(&self, workspace: &str, route: &Route) -> Option<String> {
        Some(format!("{:.16}", self.keyring.digest(workspace, route.voucher()?.as_bytes())))
    }
}
