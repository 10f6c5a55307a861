//! The headers of a template: which of them a manifest may set, and how values get into them.

use http::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::Findings;
use super::pairs::COMMA;
use super::value::{Leaf, Parameter};
use crate::error::quoted;
use crate::{ArgumentError, Arguments, Identity, Request};

const MAX_HEADER_BYTES: usize = 64 << 10;

/// Headers that decide how a request is framed, or which route and method it reaches.
const STEERING: &[&str] = &[
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

/// CGI and the servers modelled on it cannot tell `_` from `-` in a header's name.
fn as_apps_read(name: &str) -> String {
    name.to_ascii_lowercase().replace('_', "-")
}

pub(crate) fn steers_the_request(name: &str) -> bool {
    STEERING.contains(&as_apps_read(name).as_str())
}

pub(super) fn compile(
    request: &Request,
    identity: Option<&Identity>,
    findings: &mut Findings,
) -> Vec<(HeaderName, Parameter)> {
    let compile = |(name, value): (&String, &Value)| {
        findings.under(name, |findings| {
            let parameter = Parameter::compile(value, findings);
            let header = HeaderName::try_from(name).ok();
            let objection = match header {
                Some(_) if as_apps_read(name) == "content-type" => objection_to_type(&parameter, request),
                Some(_) => objection(&as_apps_read(name), &parameter, identity),
                None => Some("is not a valid name; use letters, digits and `-`"),
            };
            if let Some(objection) = objection {
                findings.fault(format!("header {} {objection}", quoted(name)));
            }
            Some((header?, parameter))
        })
    };
    request.headers.iter().filter_map(compile).collect()
}

fn objection(name: &str, Parameter(leaves): &Parameter, identity: Option<&Identity>) -> Option<&'static str> {
    let is_identity = identity.into_iter().flat_map(Identity::headers).any(|header| as_apps_read(header) == name);
    let takes_argument = leaves.iter().any(|leaf| matches!(leaf, Leaf::Argument(_)));
    let is_unfit = |leaf: &Leaf| matches!(leaf, Leaf::Constant(Value::String(text)) if header_value(text).is_none());
    if is_identity || matches!(name, "authorization" | "cookie") {
        Some("says who the user is, which only the upstream's `identity` may do; remove it")
    } else if STEERING.contains(&name) {
        Some("changes how the request is carried or routed; remove it")
    } else if takes_argument && (name.starts_with("x-forwarded-") || matches!(name, "forwarded" | "x-real-ip")) {
        Some("is trusted by apps as a proxy's word, so it cannot take an argument; give it a constant")
    } else if leaves.iter().any(is_unfit) {
        Some("cannot hold a line break or a control character; remove it")
    } else {
        None
    }
}

/// Read as a form, any other body would let a value add parameters.
fn objection_to_type(Parameter(leaves): &Parameter, request: &Request) -> Option<&'static str> {
    let constant = match &leaves[..] {
        [Leaf::Constant(Value::String(text))] => header_value(text).and(Some(text.as_str())),
        _ => None,
    };
    if request.form.is_some() {
        Some("is set by `form`; remove it")
    } else if request.multipart.is_some() {
        Some("is set by `multipart`; remove it")
    } else if request.text.is_some() || request.file.is_some() {
        constant.is_none_or(is_form).then_some("must be a constant such as `application/xml`, and not a form's type")
    } else {
        let objection = "must be a constant JSON type, such as `application/merge-patch+json`, because a body is JSON";
        (!constant.is_some_and(is_json)).then_some(objection)
    }
}

/// Some apps look for these words anywhere in the header.
pub(super) fn is_form(media_type: &str) -> bool {
    let media_type = media_type.to_ascii_lowercase();
    media_type.contains("urlencoded") || media_type.contains("multipart/")
}

fn is_json(media_type: &str) -> bool {
    let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    essence.ends_with("/json") || essence.ends_with("+json")
}

fn header_value(text: &str) -> Option<HeaderValue> {
    let breaks_line = |c: char| (c.is_control() && c != '\t') || matches!(c, '\u{2028}' | '\u{2029}');
    HeaderValue::from_bytes(text.as_bytes()).ok().filter(|_| !text.contains(breaks_line))
}

pub(super) fn fill(
    templates: &[(HeaderName, Parameter)],
    arguments: &Arguments,
    lists: &[String],
    headers: &mut HeaderMap,
) -> Result<(), ArgumentError> {
    let mut bytes = 0;
    for (name, parameter) in templates {
        let mut append = |leaf: &Leaf, text: &str| {
            let too_long = || leaf.refusal("makes the headers longer than the limit of 64 KiB");
            bytes += name.as_str().len() + text.len();
            if bytes > MAX_HEADER_BYTES {
                return Err(too_long());
            }
            let value = header_value(text).ok_or_else(|| {
                leaf.refusal("is sent in a header, so it cannot hold a line break or a control character")
            })?;
            headers.try_append(name, value).map(drop).map_err(|_| too_long())
        };
        for (leaf, value) in parameter.given(arguments) {
            if value.is_array() && matches!(leaf, Leaf::Argument(name) if lists.contains(name)) {
                let items = COMMA.items(value).map_err(|why| leaf.refusal(&why))?;
                if !items.is_empty() {
                    append(leaf, &items.join(","))?;
                }
            } else {
                leaf.each_text(value, "a header", |text| append(leaf, text))?;
            }
        }
    }
    Ok(())
}
