//! What a card or a preview shows of a held call besides its arguments. All of it passes the tool's redaction.

use std::time::{Duration, Instant};

use serde_json::Value;
use toolgate_manifest::{Arguments, Described, FieldFilter, Link, ResultShape, Target};
use toolgate_policy::{
    HeldCall, Refusal,
    target::{Object, Seen, Setting, digest, fields_sent, settings, text_of},
    text::cut_short,
};
use toolgate_proto as pb;
use toolgate_secrets::HIDDEN;
use url::Url;

use super::{diff, files::describe_body};
use crate::results::Filter;

/// Of the app's values together. They are stored, and a person must be able to see all that is pinned.
const MOST_TARGET_BYTES: usize = 512 << 10;
const MOST_DIFF_BYTES: usize = 256 << 10;
const MOST_BODY_BYTES: usize = 16 << 10;
const MOST_NAME_CHARACTERS: usize = 200;
const MOST_LINK_BYTES: usize = 2000;
const DIFF_TIMEOUT: Duration = Duration::from_millis(50);

/// The message `OwnAction` in `gating.proto` describes the fields.
#[derive(Clone, Default)]
pub(crate) struct Shown {
    pub description: String,
    pub app: String,
    pub request: Option<pb::ShownRequest>,
    pub target: Option<pb::Target>,
    pub dry_run_json: String,
    pub dry_run_failures: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    Person,
    /// It is given no field that the tool's `keep` leaves out, unless the target names that field.
    Model,
}

impl Shown {
    /// `secret` is the credential with which the target was read.
    pub(crate) fn of<C>(held: &HeldCall<'_, C>, secret: Option<&str>, reader: Reader) -> Result<Self, Refusal> {
        let (tool, description) = (held.tool, held.tool.description.trim().into());
        let (Some(route), Some(mut request)) = (tool.route(), held.http_request()) else {
            return Ok(Self { description, ..Self::default() });
        };
        let shape = hiding_only(&route.result);
        let filter = Filter::new(&shape, secret);
        let described = Described::of(&held.arguments, Some(&tool.input));
        let without_base64 = |mut body| {
            described.iter().for_each(|described| describe_body(&mut body, described));
            body
        };
        let mut target = None;
        if let (Some(written), Some(seen)) = (tool.target().map(|it| &it.written), &held.seen) {
            let keeps = reader == Reader::Model && matches!(route.result.fields, Some(FieldFilter::Keep(_)));
            let kept = seen.json.as_ref().filter(|_| keeps).map(|json| Filter::new(&route.result, secret).value(json));
            let sent = fields_sent(&request, written).unwrap_or_default();
            let redacted = seen.json.as_deref().map(|json| filter.value(json));
            let [present, redacted, kept] =
                [seen.json.as_deref(), redacted.as_deref(), kept.as_deref()].map(|it| it.and_then(Object::parse));
            let views = Views { written, present, redacted, kept };
            request = held.http_request_with(|field| views.pick(field)).ok_or_else(|| {
                Refusal::TargetUnreadable("the request cannot be shown without the target's hidden fields".into())
            })?;
            let shown = without_base64(fields_sent(&request, written).unwrap_or_default());
            target = Some(show_target(&views, seen, (&sent, &shown), &held.arguments, &filter)?);
        }
        let request = request.map(without_base64);
        let body = match Object::parse(request.body()) {
            Some(_) => filter.value(request.body()),
            None => filter.words(request.body()),
        };
        let (method, url) = match route.server_tool() {
            Some(tool) => (format!("{} {}", request.method(), tool.name), route.upstream.settings.url.to_string()),
            None => (request.method().to_string(), filter.words(&request.uri().to_string())),
        };
        let request = pb::ShownRequest { method, url, body: cut(body, MOST_BODY_BYTES) };
        Ok(Self { description, app: route.upstream.name.clone(), request: Some(request), target, ..Self::default() })
    }

    pub(crate) fn size(&self) -> usize {
        let messages = [
            self.request.as_ref().map(prost::Message::encoded_len),
            self.target.as_ref().map(prost::Message::encoded_len),
        ];
        let texts = self.description.len() + self.dry_run_json.len() + self.dry_run_failures.len();
        texts + messages.into_iter().flatten().sum::<usize>()
    }

    /// Cuts the target's long values, so that together they take about `most_bytes`.
    pub(crate) fn fit(&mut self, most_bytes: usize) {
        let Some(pb::Target { fields, changes, .. }) = &mut self.target else { return };
        let each = (most_bytes / (fields.len() + 3 * changes.len()).max(1)).max(MOST_NAME_CHARACTERS);
        changes.iter_mut().for_each(|change| change.diff = cut(std::mem::take(&mut change.diff), each));
        let values = changes.iter_mut().flat_map(|change| [&mut change.before_json, &mut change.after_json]);
        for json in values.chain(fields.iter_mut().map(|it| &mut it.value_json)).filter(|json| json.len() > each) {
            *json = Value::from(cut(text_of(json).unwrap_or_else(|| json.clone()), each)).to_string();
        }
    }
}

/// A field that `drop` names is hidden instead, so that a change to it still has its line.
fn hiding_only(shape: &ResultShape) -> ResultShape {
    let mut shape = shape.clone();
    if let Some(FieldFilter::Drop(paths)) = shape.fields.take() {
        shape.hide.extend(paths);
    }
    shape
}

/// A target as the app gave it, with its secrets hidden, and with only what `keep` passes if that applies.
struct Views<'a> {
    written: &'a Target,
    present: Option<Object<'a>>,
    redacted: Option<Object<'a>>,
    kept: Option<Object<'a>>,
}

impl<'a> Views<'a> {
    fn showing(&self, field: &str) -> Option<&Object<'a>> {
        let is_named = self.written.name.iter().chain(&self.written.show).any(|named| named == field);
        self.kept.as_ref().filter(|_| !is_named).or(self.redacted.as_ref())
    }

    /// `None` if the target has no such field.
    fn pick(&self, field: &str) -> Option<String> {
        self.present.as_ref()?.pick(field)?;
        Some(self.showing(field).and_then(|object| object.pick(field)).unwrap_or_else(hidden))
    }
}

/// `bodies` are the request's fields as they are sent, and with the target's values as they are shown.
fn show_target<'a>(
    views: &Views<'a>,
    seen: &Seen,
    bodies: (&'a str, &str),
    arguments: &Arguments,
    filter: &Filter<'_>,
) -> Result<pb::Target, Refusal> {
    let (Views { written, present, redacted, .. }, pick) = (views, |path: &str| views.pick(path));
    let name = written.name.as_deref().and_then(pick).filter(|json| json != "null");
    let name = name.map(|json| text_of(&json).unwrap_or(json)).filter(|name| !name.trim().is_empty());
    let link = match &written.link {
        Some(Link::Template(template)) => Link::fill(template, arguments).filter(|_| present.is_some()),
        Some(Link::Field(path)) => redacted.as_ref().and_then(|it| it.pick(path)).as_deref().and_then(text_of),
        None => None,
    };
    let field = |field: &String| Some(pb::TargetField { field: field.clone(), value_json: pick(field)? });
    let fields: Vec<_> = written.show.iter().filter_map(field).collect();

    let before = |field: &str| views.showing(field)?.field(field);
    let mut changes = changes(settings(bodies.0, present.as_ref(), written), before, (bodies.1, arguments), filter);
    let values = fields.iter().map(|it| &it.value_json).chain(changes.iter().map(|it| &it.before_json));
    if values.map(String::len).sum::<usize>() + seen.pins.size() > MOST_TARGET_BYTES {
        return Err(Refusal::TargetUnreadable("the fields to show are over the limit of 512 KiB".into()));
    }
    add_diffs(&mut changes);
    Ok(pb::Target {
        name: cut_short(&name.unwrap_or_else(|| filter.words(&seen.path)), MOST_NAME_CHARACTERS),
        link: link.and_then(web_address).unwrap_or_default(),
        fields,
        changes,
        is_new: present.is_none(),
    })
}

/// `shown_before` gives a field of the redacted target, and `body` has the target's values as they are shown.
fn changes<'a>(
    settings: Vec<Setting<'_>>,
    shown_before: impl Fn(&str) -> Option<&'a str>,
    (body, arguments): (&str, &Arguments),
    filter: &Filter<'_>,
) -> Vec<pb::TargetChange> {
    let redacted_body = if settings.is_empty() { String::new() } else { filter.value(body) };
    let (redacted_body, arguments) = (Object::parse(&redacted_body), arguments.as_value().to_string());
    let body = Object::parse(body);
    let change = |Setting { field, key, before, after: sent }| {
        let after = body.as_ref().and_then(|body| body.field(&key)).unwrap_or(sent);
        // A value that only goes back to where it came from is no change, and no guess.
        if after != sent && before.is_some_and(|before| is_same(before, sent)) {
            return None;
        }
        let before_json = before.as_ref().map(|_| shown_before(&field).map_or_else(hidden, String::from));
        // Leaving out a hidden value that stays the same would confirm a guess at it.
        if before.zip(before_json.as_ref()).is_some_and(|(raw, shown)| is_same(raw, shown) && is_same(raw, after)) {
            return None;
        }
        // The arguments are shown as they are, so only what the manifest or the app has added is hidden.
        let after_json = match redacted_body.as_ref().and_then(|body| body.field(&key)) {
            Some(redacted) if redacted == after => after.into(),
            _ if arguments.contains(after) => after.into(),
            redacted => redacted.map_or_else(hidden, String::from),
        };
        let before_json = before_json.unwrap_or_default();
        Some(pb::TargetChange { field, before_json, after_json, diff: String::new() })
    };
    settings.into_iter().filter_map(change).collect()
}

/// A form sends `true` and `7` as text.
fn is_same(before: &str, after: &str) -> bool {
    digest(Some(before)) == digest(Some(after))
        || (!before.starts_with('"') && text_of(after).as_deref() == Some(before))
}

/// A diff that does not fit is left out, since `before` and `after` say it all.
fn add_diffs(changes: &mut [pb::TargetChange]) {
    let (deadline, mut room) = (Instant::now() + DIFF_TIMEOUT, MOST_DIFF_BYTES);
    for change in changes {
        let texts = text_of(&change.before_json).filter(|text| text != HIDDEN).zip(text_of(&change.after_json));
        let diff = texts.and_then(|(before, after)| diff::of_lines(&before, &after, deadline));
        change.diff = diff.filter(|diff| diff.len() <= room).unwrap_or_default();
        room -= change.diff.len();
    }
}

fn web_address(link: String) -> Option<String> {
    let url = Url::parse(&link).ok().filter(|_| link.len() <= MOST_LINK_BYTES && !link.contains(HIDDEN))?;
    (matches!(url.scheme(), "http" | "https") && url.username().is_empty()).then(|| url.into())
}

fn hidden() -> String {
    Value::from(HIDDEN).to_string()
}

fn cut(mut text: String, most_bytes: usize) -> String {
    if text.len() > most_bytes {
        let note = format!("… (cut short, from {} bytes)", text.len());
        text.truncate(text.floor_char_boundary(most_bytes));
        text.push_str(&note);
    }
    text
}
