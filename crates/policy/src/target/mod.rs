//! Reads the object that a call acts on, and pins the fields that a person is shown.

mod settings;

use http::{StatusCode, header};
use serde_json::Value;
use toolgate_limits::parsed_size;
use toolgate_manifest::{Arguments, ETAG, MAX_PARSED_ANSWER_BYTES, TARGET_PREFIX};

pub use self::settings::{Setting, fields_sent, settings};
use crate::{
    catalog::ToolTarget,
    facts::{BodyFault, Facts, Reply},
    permit::Lookup,
    refusal::Refusal,
};
pub use crate::{
    json::{Object, digest, text_of},
    pins::Pins,
};

/// Each is a line on a card.
const MOST_SETTINGS: usize = 1000;

/// A target as the app has just given it. Nothing is hidden in it yet.
pub struct Seen {
    /// The path that was read, below the app's URL.
    pub path: String,
    /// A JSON object, or `None` if there is no such thing yet.
    pub json: Option<String>,
    pub pins: Pins,
    etag: Option<String>,
}

/// `shown` are the pins of the held call that is being released. `None` if `facts` does not answer the read.
pub(crate) async fn read(
    target: &ToolTarget,
    arguments: &Arguments,
    shown: Option<&Pins>,
    facts: &mut impl Facts,
) -> Result<Option<Seen>, Refusal> {
    let lookup = Lookup { upstream: target.upstream.clone(), message: target.request(arguments)? };
    let path = lookup.upstream.below(lookup.message.uri().path()).to_owned();
    // Work inside a parent does not change what is pinned of it.
    if shown.is_some() && !target.written.is_parent {
        let query = lookup.message.uri().query().filter(|_| !target.written.get.contains('{'));
        facts.lock_target(&lookup, query.unwrap_or_default()).await?;
    }
    let reply = facts.read(lookup).await.map_err(|refusal| match refusal {
        Refusal::RuleReadFailed(cause) => Refusal::TargetUnreadable(cause),
        other => other,
    })?;
    let Some(reply) = reply else { return Ok(None) };
    let etag = reply.headers.get(header::ETAG).and_then(|tag| tag.to_str().ok());
    let etag = etag.map(|tag| Value::from(tag).to_string());
    let json = object_in(reply, target.written.may_be_absent, shown.is_some())?;
    let mut seen = Seen { path, pins: Pins::of_object(json.is_some()), json, etag };
    if let Some(json) = &seen.json {
        let not_an_object = || Refusal::TargetUnreadable("the app's answer is not a JSON object".into());
        let object = Object::parse(json).ok_or_else(not_an_object)?;
        let written = &target.written;
        for field in written.name.iter().chain(&written.show).chain(&written.pin).chain(&target.sent) {
            seen.pins.add(field, value_of(field, &object, &seen.etag).as_deref());
        }
        // A misspelt field, or an ETag that a proxy has removed, would otherwise leave the object's content unbound.
        let lacks = |field: &String| value_of(field, &object, &seen.etag).is_none();
        let is_unbound = match &written.pin[..] {
            [] => written.name.iter().chain(&written.show).any(lacks),
            pins => pins.iter().all(lacks) || pins.iter().any(|it| it == ETAG && lacks(it)),
        };
        if is_unbound && !written.is_parent {
            seen.pins.add_whole(json);
        }
    }
    shown.map_or(Ok(()), |shown| seen.pins.check(shown))?;
    Ok(Some(seen))
}

/// No refusal quotes the reply, because nothing has been hidden in it.
fn object_in(
    Reply { status, body, .. }: Reply,
    may_be_absent: bool,
    is_release: bool,
) -> Result<Option<String>, Refusal> {
    let answered = || format!("the app answered HTTP {status}");
    match (status, body) {
        (StatusCode::NOT_FOUND | StatusCode::GONE, _) if may_be_absent || is_release => Ok(None),
        (StatusCode::NOT_FOUND | StatusCode::GONE, _) => Err(Refusal::TargetRefused(format!(
            "{}: it has no such thing, or does not show it to this user",
            answered()
        ))),
        (_, Err(BodyFault::ToolError { says_absent: true })) if may_be_absent || is_release => Ok(None),
        (_, Err(BodyFault::ToolError { says_absent: true })) => {
            Err(Refusal::TargetRefused("the app has no such thing, or does not show it to this user".into()))
        }
        (StatusCode::MOVED_PERMANENTLY | StatusCode::PERMANENT_REDIRECT, _) if is_release => {
            Err(Refusal::Changed("it has moved".into()))
        }
        (StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS, _) => Err(Refusal::TargetUnreadable(answered())),
        _ if status.is_client_error() => Err(Refusal::TargetRefused(format!("{} to this user", answered()))),
        _ if !status.is_success() => Err(Refusal::TargetUnreadable(answered())),
        (_, Ok(body)) if parsed_size(&body) > MAX_PARSED_ANSWER_BYTES => {
            Err(Refusal::TargetUnreadable("the app's answer would take over the limit of 32 MiB in memory".into()))
        }
        (_, body) => {
            let text = body.and_then(|body| String::from_utf8(body).or(Err(BodyFault::Undecodable)));
            text.map(Some).map_err(|fault| Refusal::TargetUnreadable(format!("the app's answer {fault}")))
        }
    }
}

fn value_of(field: &str, object: &Object<'_>, etag: &Option<String>) -> Option<String> {
    if field == ETAG { etag.clone() } else { object.pick(field) }
}

impl Seen {
    /// Also pins the fields that `request` sets.
    pub(crate) fn pin_settings(&mut self, request: &http::Request<String>, target: &ToolTarget) -> Result<(), Refusal> {
        let Some(body) = fields_sent(request, &target.written) else { return Ok(()) };
        let present = self.json.as_deref().and_then(Object::parse);
        let settings = settings(&body, present.as_ref(), &target.written);
        if settings.len() > MOST_SETTINGS {
            return Err(Refusal::invalid(format!("this call may set at most {MOST_SETTINGS} fields; make several")));
        }
        settings.iter().filter(|_| present.is_some()).for_each(|it| self.pins.add(&it.field, it.before));
        Ok(())
    }
}

/// The arguments, and the target's fields that the request sends. Those of an absent target are left out.
pub(crate) fn with_sent_fields(
    arguments: &Arguments,
    target: &ToolTarget,
    seen: Option<&Seen>,
) -> Result<Arguments, Refusal> {
    let mut arguments = arguments.clone();
    for field in &target.sent {
        let value = match seen {
            None => format!("<the target's {field}>").into(),
            Some(Seen { json: None, .. }) => continue,
            Some(Seen { json: Some(json), etag, .. }) => {
                let json = Object::parse(json).and_then(|object| value_of(field, &object, etag));
                // Read like an argument, which refuses a number that would not be sent exactly.
                let parsed = json.and_then(|json| Arguments::parse(&format!(r#"{{"value":{json}}}"#)).ok());
                parsed.and_then(|mut parsed| parsed.remove("value")).ok_or_else(|| {
                    Refusal::TargetUnreadable(format!("the app's answer has no `{field}` that the request can send"))
                })?
            }
        };
        arguments.insert(&format!("{TARGET_PREFIX}{field}"), value);
    }
    Ok(arguments)
}
