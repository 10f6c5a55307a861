//! Says what an app's HTTP reply means for the caller and for the log.

use http::{
    StatusCode, Uri,
    header::{CONTENT_TYPE, HeaderName, LOCATION, RETRY_AFTER},
};
use toolgate_manifest::ResultShape;
use toolgate_policy::{BodyFault, Refusal, Reply, text::cut_short};

use super::{
    filter::filter,
    output::{Outcome, Output},
    paging::{Paging, SentRequest},
};

const EXCERPT_CHARACTERS: usize = 500;

pub(crate) fn decode(reply: Reply, shape: &ResultShape, is_change: bool, sent: &SentRequest) -> Outcome {
    if reply.status.is_success() {
        let paging = Paging::read(&reply.headers, shape, sent);
        let outcome = succeeded(reply, shape, is_change);
        Outcome { answer: outcome.answer.map(|output| Output { paging, ..output }), ..outcome }
    } else if reply.status.is_redirection() {
        redirected(&reply, is_change)
    } else {
        failed(&reply, shape, is_change, sent.secret)
    }
}

fn succeeded(reply: Reply, shape: &ResultShape, is_change: bool) -> Outcome {
    let status = reply.status.as_u16();
    let textual = ["text/", "json", "xml"].iter().any(|kind| header(&reply, CONTENT_TYPE).contains(kind));
    let body = match reply.body {
        Ok(body) => body,
        Err(fault) => {
            let trouble = match fault {
                BodyFault::TooLarge => "is over the limit of 8 MiB",
                BodyFault::CutOff => "was cut off",
            };
            let summary = format!("HTTP {status}; the answer {trouble}");
            let done =
                format!("Done (HTTP {status}). The app's answer {trouble}, and is left out. Do not repeat the call.");
            return match fault {
                // The app has said that the change is made, and no answer may suggest otherwise.
                _ if is_change => Outcome::succeeded(Output::text(done), summary),
                BodyFault::TooLarge => Outcome::failed(Refusal::ResultTooLarge, summary),
                BodyFault::CutOff => {
                    Outcome::failed(Refusal::UpstreamFailed("the app's answer was cut off".into()), summary)
                }
            };
        }
    };
    let size = body.len();
    let note = |what: &str| Output::text(format!("Done (HTTP {status}). {what}"));
    let output = match String::from_utf8(body) {
        Ok(text) if text.trim().is_empty() => Ok(note("The app's answer is empty.")),
        Ok(text) => filter(text, shape.fields.as_ref()),
        Err(bytes) if textual => filter(String::from_utf8_lossy(bytes.as_bytes()).into(), shape.fields.as_ref()),
        Err(_) => Ok(note(&format!("The app's answer is {size} bytes that are not text, and is left out."))),
    };
    let output = output.unwrap_or_else(|withheld| note(&withheld.to_string()));
    Outcome::succeeded(output, format!("HTTP {status}, {size} bytes"))
}

fn redirected(reply: &Reply, is_change: bool) -> Outcome {
    // A query may hold a signature, so nobody gets it. A path may hold arguments, so the log does not get it.
    let address = cut_short(header(reply, LOCATION).split(['?', '#']).next().unwrap_or_default(), 200);
    let host = address.parse::<Uri>().ok().and_then(|uri| uri.host().map(String::from));
    let status = reply.status.as_u16();
    let summary = format!("HTTP {status}, a redirect to {}", host.as_deref().unwrap_or("another path"));
    let cause = format!(
        "the app answered HTTP {status} with a redirect to {address}, which toolgate does not follow; \
         if the app has moved, an operator can put the new address in the manifest"
    );
    // Many apps answer with one of these two after they have accepted a form.
    let maybe_made = is_change && matches!(reply.status, StatusCode::FOUND | StatusCode::SEE_OTHER);
    Outcome::failed(if maybe_made { Refusal::OutcomeUnknown(cause) } else { Refusal::UpstreamFailed(cause) }, summary)
}

fn failed(reply: &Reply, shape: &ResultShape, is_change: bool, secret: Option<&str>) -> Outcome {
    let status = reply.status.as_u16();
    let summary = format!("HTTP {status}");
    let wait = asked_wait(reply).unwrap_or_default();
    let cause = match excerpt(reply, secret) {
        excerpt if excerpt.is_empty() => format!("the app answered HTTP {}{wait}", reply.status),
        excerpt => format!("the app answered HTTP {}{wait}: {excerpt}", reply.status),
    };
    match status {
        403 | 404 if shape.forbidden_is_empty => Outcome {
            answer: Ok(Output::json("[]".into(), Some(0))),
            ..Outcome::failed(Refusal::UpstreamRefused(cause), format!("{summary}, passed on as an empty list"))
        },
        400..500 => Outcome::failed(Refusal::UpstreamRefused(cause), summary),
        // A proxy in front of the app gives these when it has lost the app's answer.
        502 | 504 | 520 | 524 if is_change => Outcome::failed(Refusal::OutcomeUnknown(cause), summary),
        _ if is_change => {
            let cause = format!("{cause}. Part of the change may have been made: check before trying again");
            Outcome::failed(Refusal::UpstreamFailed(cause), summary)
        }
        _ => Outcome::failed(Refusal::UpstreamFailed(cause), summary),
    }
}

/// `Retry-After` in words. It holds seconds or a date.
fn asked_wait(reply: &Reply) -> Option<String> {
    let value = header(reply, RETRY_AFTER);
    match value.parse::<u32>() {
        _ if !matches!(reply.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) => None,
        Ok(seconds) => Some(format!(" and asks for a wait of {seconds} s")),
        Err(_) => value.ends_with(" GMT").then(|| format!(" and asks for a wait until {}", cut_short(value, 40))),
    }
}

/// The start of an error's body, or of an HTML page its title.
fn excerpt(reply: &Reply, secret: Option<&str>) -> String {
    let mut body = String::from_utf8_lossy(reply.body.as_deref().unwrap_or_default());
    if let Some(secret) = secret.filter(|secret| body.contains(*secret)) {
        body = body.replace(secret, "[credential]").into();
    }
    let words = match body.trim_start().starts_with('<') || header(reply, CONTENT_TYPE).contains("html") {
        true => body.split_once("<title>").and_then(|(_, rest)| rest.split('<').next()).unwrap_or_default(),
        false => &body,
    };
    cut_short(words.trim(), EXCERPT_CHARACTERS)
}

fn header(reply: &Reply, name: HeaderName) -> &str {
    reply.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
