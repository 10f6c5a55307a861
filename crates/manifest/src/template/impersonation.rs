//! Keeps a request from naming a user. Under `impersonate`, an app may let a parameter win over toolgate's header.

use std::collections::HashMap;

use http::header::CONTENT_TYPE;
use serde::de::IgnoredAny;
use url::form_urlencoded;

use super::{FORM, Findings, Payload};
use crate::error::quoted;
use crate::{ArgumentError, Impersonation, Request};

const OBJECTION: &str = "may tell the app whom to act as, which only the upstream's `identity` may do";

pub(super) fn check_template(request: &Request, impersonation: &Impersonation, findings: &mut Findings) {
    let places = [
        ("query", request.query.keys().collect::<Vec<_>>()),
        ("form", request.form.iter().flat_map(|form| form.keys()).collect()),
        ("multipart", request.multipart.iter().flat_map(|parts| parts.keys()).collect()),
        ("body", request.body.iter().filter_map(|body| body.as_object()).flat_map(|body| body.keys()).collect()),
    ];
    for (place, keys) in places {
        for key in keys.into_iter().filter(|key| impersonation.is_overridden_by(key)) {
            let fault = format!("{} {OBJECTION}; remove it", quoted(key));
            findings.under(place, |findings| findings.under(key, |findings| findings.fault(fault)));
        }
    }
    if request.credential.is_some() {
        let fault = "this would send the administrator's credential in a parameter; remove it";
        findings.under("credential", |findings| findings.fault(fault));
    }
}

/// An argument can also bring keys of its own, as a whole body or a `spread` parameter does.
pub(super) fn check_built(request: &http::Request<String>, impersonation: &Impersonation) -> Result<(), ArgumentError> {
    let keys_of = |pairs: &str| form_urlencoded::parse(pairs.as_bytes()).map(|(key, _)| key.into_owned()).collect();
    let mut keys: Vec<String> = keys_of(request.uri().query().unwrap_or_default());
    match request.headers().get(CONTENT_TYPE) {
        Some(media_type) if media_type == FORM => keys.extend(keys_of(request.body())),
        _ => keys.extend(
            serde_json::from_str::<HashMap<String, IgnoredAny>>(request.body()).unwrap_or_default().into_keys(),
        ),
    }
    if let Some(Payload(bytes)) = request.extensions().get() {
        keys.extend(serde_json::from_slice::<HashMap<String, IgnoredAny>>(bytes).unwrap_or_default().into_keys());
    }
    match keys.iter().find(|key| impersonation.is_overridden_by(key)) {
        Some(key) => Err(ArgumentError(format!("{} {OBJECTION}; leave it out", quoted(key)))),
        None => Ok(()),
    }
}
