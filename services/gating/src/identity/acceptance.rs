//! Remembers whether an app accepts a credential. Some apps answer a dead one as they would a visitor, and only
//! their `privileges` route shows the difference.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use http::{StatusCode, header::WWW_AUTHENTICATE};
use parking_lot::Mutex;
use serde_json::{Value, value::RawValue};
use tokio::time::Instant;
use toolgate_ids::sha256;
use toolgate_policy::{BodyFault, Reply, Upstream, text::short_name};

use super::Credential;

/// How long the route's answer stands, unless a call's own answer gives cause to ask again.
const VALID_FOR: Duration = Duration::from_secs(5);
const MOST_CREDENTIALS: usize = 4096;
const MOST_TOOLS: usize = 32;
/// A visitor's description is short, so a longer answer is not parsed.
const MOST_PARSED_BYTES: usize = 16 << 10;

/// What the `privileges` route made of a credential. Each text continues "the route …".
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Acceptance {
    Accepted,
    Rejected(String),
    /// The route itself failed.
    Unconfirmed(String),
}

/// The standing of the credentials that are in use under one manifest, by their digest.
#[derive(Default)]
pub(crate) struct Acceptances(Mutex<HashMap<[u8; 32], Arc<Standing>>>);

/// What is known of one credential at one upstream.
#[derive(Default)]
pub(crate) struct Standing {
    /// Held while the route is asked, so that calls at the same moment share one request.
    pub asking: tokio::sync::Mutex<()>,
    known: Mutex<Option<Known>>,
}

struct Known {
    acceptance: Acceptance,
    asked: Instant,
    answered: SystemTime,
    /// By tool, the size of the smallest answer that the route has vouched for.
    least_bytes: HashMap<String, usize>,
}

impl Acceptances {
    /// `None` if there is no credential to ask about.
    pub(crate) fn standing(&self, upstream: &Upstream, credential: &Credential) -> Option<Arc<Standing>> {
        let (header, user) = credential.headers()?;
        let user = user.map(|(_, name)| name.as_bytes()).unwrap_or_default();
        let key = sha256(&[upstream.name.as_bytes(), header.value.as_bytes(), user].join(&0));
        let mut all = self.0.lock();
        if all.len() >= MOST_CREDENTIALS && !all.contains_key(&key) {
            all.clear();
        }
        Some(all.entry(key).or_default().clone())
    }
}

impl Standing {
    /// A rejection is never reused, so a credential works as soon as the app accepts it again.
    pub(crate) fn recent(&self, now: SystemTime) -> Option<Acceptance> {
        let known = self.known.lock();
        let known = known.as_ref().filter(|known| known.is_valid(now))?;
        (!matches!(known.acceptance, Acceptance::Rejected(_))).then(|| known.acceptance.clone())
    }

    pub(crate) fn asked_since(&self, since: Instant) -> Option<Acceptance> {
        self.known.lock().as_ref().filter(|known| known.asked >= since).map(|known| known.acceptance.clone())
    }

    pub(crate) fn set(&self, acceptance: Acceptance, asked: Instant, now: SystemTime) {
        let mut known = self.known.lock();
        let same = known.take().filter(|known| known.is_valid(now) && known.acceptance == acceptance);
        let least_bytes = same.map(|known| known.least_bytes).unwrap_or_default();
        *known = Some(Known { acceptance, asked, answered: now, least_bytes });
    }

    /// Whether `tool` has lately given this credential an answer of no more than `bytes`. A visitor is shown less.
    pub(crate) fn is_usual_size(&self, tool: &str, bytes: usize) -> bool {
        self.known.lock().as_ref().and_then(|known| known.least_bytes.get(tool)).is_some_and(|least| *least <= bytes)
    }

    pub(crate) fn note_size(&self, tool: &str, bytes: usize) {
        if let Some(Known { least_bytes, .. }) = &mut *self.known.lock() {
            if least_bytes.len() >= MOST_TOOLS {
                least_bytes.clear();
            }
            least_bytes.entry(tool.into()).and_modify(|least| *least = bytes.min(*least)).or_insert(bytes);
        }
    }
}

impl Known {
    fn is_valid(&self, now: SystemTime) -> bool {
        now.duration_since(self.answered).is_ok_and(|age| age < VALID_FOR)
    }
}

impl From<Reply> for Acceptance {
    fn from(Reply { status, headers, body }: Reply) -> Self {
        if let Err(fault @ BodyFault::ToolError { .. }) = body {
            return Self::Unconfirmed(fault.to_string());
        }
        let body = body.as_deref().ok().filter(|body| body.len() <= MOST_PARSED_BYTES).unwrap_or_default();
        let challenges = headers.get_all(WWW_AUTHENTICATE).into_iter().map(|value| value.as_bytes());
        let mut words = challenges.chain([body]).map(|text| String::from_utf8_lossy(text).to_lowercase());
        let answered = format!("answered HTTP {}", status.as_u16());
        match status {
            // The app knows the token, which only lacks the scope for this one route.
            StatusCode::FORBIDDEN if words.any(|text| text.contains("scope")) => Self::Accepted,
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Self::Rejected(answered),
            _ if !status.is_success() => Self::Unconfirmed(answered),
            _ if describes_nobody(body) => Self::Rejected("says that nobody is signed in".into()),
            _ => Self::Accepted,
        }
    }
}

/// The app's name for the account that a `privileges` route describes.
pub(crate) fn account_name(reply: &Reply) -> Option<String> {
    const NAMES: [&str; 10] =
        ["login", "username", "user_name", "userName", "slug", "email", "name", "display_name", "displayName", "id"];
    let body =
        reply.body.as_ref().ok().filter(|body| reply.status.is_success() && body.len() <= 16 * MOST_PARSED_BYTES)?;
    let whole: Value = serde_json::from_slice(body).ok()?;
    let objects = ["/user", "/data/user", "/data", ""].into_iter().filter_map(|path| whole.pointer(path));
    let values =
        objects.flat_map(|object| [object].into_iter().chain(NAMES.iter().filter_map(|name| object.get(name))));
    let mut names =
        values.filter_map(|value| value.as_str().map(short_name).or(value.as_u64().map(|id| id.to_string())));
    names.find(|name| !name.is_empty())
}

/// Whether the body is `null`, or has a field such as `"authenticated": false` or `"isAnonymous": true`.
fn describes_nobody(body: &[u8]) -> bool {
    let says_so =
        |(name, value): (&String, &&RawValue)| match name.to_lowercase().replace('_', "").trim_start_matches("is") {
            "authenticated" | "loggedin" | "signedin" => value.get() == "false",
            "anonymous" => value.get() == "true",
            _ => false,
        };
    let fields = serde_json::from_slice::<Option<HashMap<String, &RawValue>>>(body);
    fields.is_ok_and(|fields| fields.is_none_or(|fields| fields.iter().any(says_so)))
}

#[cfg(test)]
mod tests {
    use toolgate_clock::{Clock, ManualClock};

    use super::*;

    #[test]
    fn only_a_refusal_of_the_credential_itself_rejects_it() {
        for (status, body, expected) in [
            (200, r#"{"id": 1, "anonymous": false}"#, "Accepted"),
            (200, "editor", "Accepted"),
            (403, r#"{"message": "token does not have at least one of required scope(s)"}"#, "Accepted"),
            (401, "", "Rejected"),
            (403, r#"{"detail": "Authentication credentials were not provided."}"#, "Rejected"),
            (200, "null", "Rejected"),
            (200, r#"{"isAnonymous": true}"#, "Rejected"),
            (200, r#"{"logged_in": false}"#, "Rejected"),
            (302, "", "Unconfirmed"),
            (404, "", "Unconfirmed"),
            (429, "", "Unconfirmed"),
            (503, "null", "Unconfirmed"),
        ] {
            let reply =
                Reply { status: status.try_into().unwrap(), headers: Default::default(), body: Ok(body.into()) };
            assert!(format!("{:?}", Acceptance::from(reply)).starts_with(expected), "{status} {body}");
        }
    }

    #[test]
    fn an_acceptance_lasts_five_seconds_and_a_rejection_not_at_all() {
        let (standing, clock) = (Standing::default(), ManualClock::at_noon());
        standing.set(Acceptance::Accepted, Instant::now(), clock.now());
        clock.advance(Duration::from_millis(4999));
        assert_eq!(standing.recent(clock.now()), Some(Acceptance::Accepted));
        clock.advance(Duration::from_millis(1));
        assert_eq!(standing.recent(clock.now()), None);
        standing.set(Acceptance::Rejected(String::new()), Instant::now(), clock.now());
        assert_eq!(standing.recent(clock.now()), None);
    }
}
