//! Says what an app's HTTP reply means for the caller and for the log.

use http::{
    HeaderMap, StatusCode, Uri,
    header::{CONTENT_TYPE, LOCATION, RETRY_AFTER},
};
use toolgate_manifest::FieldFilter;
use toolgate_policy::{BodyFault, Refusal, Reply, text::cut_short};

use super::{
    body::{self, Body, DAMAGED, header_text},
    bulk::{Bulk, ItemOutcomes},
    excerpt::excerpt,
    failure::{Reported, reported},
    file_label::name_in,
    filter::Filter,
    json,
    output::{Outcome, Output},
    paging::{Paging, SentRequest},
};

const PART_FAILED: &str = "The app also reports errors, so part of this call failed. Do not call it wholly done.";
const DOUBTFUL: &str = "The app's answer may report a failure. Check it before you call this done.";
const ONLY_ACCEPTED: &str = "The app has only accepted this call. Do not call it done.";

/// What is known of a reply before its body is read.
struct Head<'a> {
    status: StatusCode,
    headers: HeaderMap,
    sent: &'a SentRequest<'a>,
    filter: Filter<'a>,
}

pub(crate) fn decode(Reply { status, headers, body }: Reply, sent: &SentRequest<'_>) -> Outcome {
    let size = body.as_ref().map_or(0, Vec::len);
    let body = body.and_then(|bytes| body::read(&headers, bytes));
    let head = Head { status, headers, sent, filter: Filter::new(&sent.route.result, sent.secret) };
    match body {
        _ if status.is_redirection() => redirected(&head),
        body if !status.is_success() => failed(&head, &body.map_or(Body::Empty, |(body, _)| body)),
        Ok((body, is_damaged)) => answered(&head, body, is_damaged, size),
        Err(fault) => unreadable(&head, fault),
    }
}

fn answered(head: &Head<'_>, body: Body, is_damaged: bool, size: usize) -> Outcome {
    let (status, SentRequest { route, is_change, is_dry_run, .. }) = (head.status.as_u16(), *head.sent);
    let reported = reported(&body, route, is_change);
    let items = item_outcomes(head, &body);
    let failed_items = items.in_words(is_dry_run);
    let counted = failed_items.as_ref().map(|words| format!(", {words}"));
    let refusal = every_item_failed(head, &body, &items).or_else(|| reported_failure(head, &body, &reported, &items));
    if let Some(refusal) = refusal {
        let counted = counted.unwrap_or_default();
        return Outcome::failed(refusal, format!("HTTP {status}, {size} bytes that do not report success{counted}"));
    }
    // It is read before the filter, which could drop it.
    let says_dry_run = is_dry_run.then(|| says_dry_run(&body)).flatten();
    // `keep` may remove the app's words on what failed.
    let quoting = |note: &str| match matches!(route.result.fields, Some(FieldFilter::Keep(_))) {
        true => format!("{note} It says: {}", excerpt(&body, &head.filter)),
        false => note.into(),
    };
    let about_items = failed_items.map(|words| match is_dry_run {
        true => format!("{words}."),
        false if items.have_all_failed() => format!("The app reports that {words}. Do not call this done."),
        false => format!("{words}, so part of this call failed. Say which, and do not repeat it for the others."),
    });
    let warning = match (&reported, about_items) {
        (Reported::PartFailed, note) => Some(quoting(note.as_deref().unwrap_or(PART_FAILED))),
        (_, Some(note)) => Some(note),
        (Reported::Doubtful, _) if is_change => Some(DOUBTFUL.into()),
        (Reported::Doubtful, _) => Some(quoting(DOUBTFUL)),
        _ if matches!(body, Body::Empty) && head.status == StatusCode::ACCEPTED => Some(ONLY_ACCEPTED.into()),
        _ => None,
    };
    let in_place = |what: &str| Output::text(format!("{} {what}", heading(head.status)));
    let output = match body {
        Body::Empty => Ok(in_place(&location(head).unwrap_or_else(|| "The app's answer is empty.".into()))),
        Body::Binary(bytes) => {
            let (claimed_type, name) = (header_text(&head.headers, CONTENT_TYPE), name_in(&head.headers));
            Ok(match head.filter.binary(bytes, claimed_type, name.as_deref()) {
                left_out if left_out.content.is_empty() => in_place(&left_out.notes.join(" ")),
                output => with_status_note(head, output),
            })
        }
        Body::Json(json) => head.filter.json(json).map(|output| with_status_note(head, output)),
        Body::Text(text) => head.filter.text(text).map(|output| with_status_note(head, output)),
    };
    let mut output = output.unwrap_or_else(|withheld| in_place(&withheld.to_string()));
    output.notes.extend(is_damaged.then(|| DAMAGED.into()));
    output.notes.extend(warning);
    let errors = counted.as_deref().unwrap_or(if reported == Reported::PartFailed { ", with errors" } else { "" });
    let summary = format!("HTTP {status}, {size} bytes{errors}");
    let paging = Paging::read(&head.headers, head.sent);
    Outcome::succeeded(Output { paging, says_dry_run, items, ..output }, summary)
}

fn item_outcomes(head: &Head<'_>, body: &Body) -> ItemOutcomes {
    let (Body::Json(json), true) = (body, head.sent.is_change) else { return ItemOutcomes::default() };
    let bulk = Bulk::find(json, head.status == StatusCode::MULTI_STATUS);
    bulk.map(|bulk| bulk.outcomes(&head.filter.value(json))).unwrap_or_default()
}

/// A dry run has done its job by saying so, and a tool's `failed_when` decides in place of this.
fn every_item_failed(head: &Head<'_>, body: &Body, items: &ItemOutcomes) -> Option<Refusal> {
    if !items.have_all_failed() || head.sent.is_dry_run || head.sent.route.result.failed_when.is_some() {
        return None;
    }
    let words = items.failures().unwrap_or_else(|| excerpt(body, &head.filter));
    Some(Refusal::UpstreamFailed(answered_with(head, &format!("but {}", items.in_words(false)?), &words)))
}

/// `what` is toolgate's reading of a 2xx answer, and `words` are the app's.
fn answered_with(head: &Head<'_>, what: &str, words: &str) -> String {
    let colon = if words.is_empty() { "" } else { ": " };
    format!("the app answered HTTP {}, {what}{colon}{words}", head.status.as_u16())
}

fn says_dry_run(body: &Body) -> Option<bool> {
    match body {
        Body::Json(json) => Some(json::members(json).any(|(key, flag)| key == "dryRun" && flag == "true")),
        Body::Text(text) if text.trim_start().starts_with(['{', '[']) => None,
        Body::Text(_) | Body::Empty => Some(false),
        Body::Binary(_) => None,
    }
}

fn reported_failure(head: &Head<'_>, body: &Body, reported: &Reported, items: &ItemOutcomes) -> Option<Refusal> {
    let quoting = |what: &str| answered_with(head, what, &excerpt(body, &head.filter));
    match reported {
        Reported::Success | Reported::PartFailed | Reported::Doubtful => None,
        Reported::Failure => {
            let in_part = items.in_words(false).filter(|_| !items.have_all_failed() && !head.sent.is_dry_run);
            let in_part = in_part.map(|words| format!(". Only {words}, so the others may have been done"));
            Some(Refusal::UpstreamFailed(quoting("but reports a failure") + &in_part.unwrap_or_default()))
        }
        Reported::Undecided(cause) => {
            let cause = quoting(&format!("and the tool's `failed_when` cannot tell whether it failed ({cause})"));
            Some(if head.sent.is_change { Refusal::OutcomeUnknown(cause) } else { Refusal::UpstreamFailed(cause) })
        }
    }
}

/// What a 2xx status says, for an answer that has no body to show.
fn heading(status: StatusCode) -> String {
    match status {
        StatusCode::ACCEPTED => "Accepted, and not yet done (HTTP 202): the app will work on it later.".into(),
        _ => format!("Done (HTTP {}).", status.as_u16()),
    }
}

fn with_status_note(head: &Head<'_>, mut output: Output) -> Output {
    match head.status {
        StatusCode::ACCEPTED => output.notes.extend([heading(head.status)].into_iter().chain(location(head))),
        StatusCode::PARTIAL_CONTENT => output.notes.push("The app says that this is only a part (HTTP 206).".into()),
        StatusCode::MULTI_STATUS => output.notes.push("Each part has its own status, and some may have failed.".into()),
        _ => {}
    }
    output
}

fn location(head: &Head<'_>) -> Option<String> {
    let address = String::from_utf8_lossy(head.headers.get(LOCATION)?.as_bytes());
    let subject = if head.status == StatusCode::ACCEPTED { "Its progress is" } else { "What it made is" };
    Some(format!("{subject} at {}", cut_short(&head.filter.words(&address), 500)))
}

fn unreadable(head: &Head<'_>, fault: BodyFault) -> Outcome {
    let (status, SentRequest { route, is_change, .. }) = (head.status.as_u16(), *head.sent);
    let (summary, cause) = (format!("HTTP {status}; the answer {fault}"), format!("the app's answer {fault}"));
    match fault {
        _ if is_change && route.result.failed_when.is_some() => Outcome::failed(
            Refusal::OutcomeUnknown(format!("{cause}, and only it says whether the call failed")),
            summary,
        ),
        // The app has said that the change is made, and no answer may suggest otherwise.
        _ if is_change => {
            let done =
                format!("{} The app's answer {fault}, and is left out. Do not repeat the call.", heading(head.status));
            Outcome::succeeded(Output::text(done), summary)
        }
        BodyFault::TooLarge => Outcome::failed(Refusal::ResultTooLarge, summary),
        BodyFault::CutOff | BodyFault::Undecodable | BodyFault::ToolError { .. } => {
            Outcome::failed(Refusal::UpstreamFailed(cause), summary)
        }
    }
}

fn redirected(head: &Head<'_>) -> Outcome {
    // A query may hold a signature, so nobody gets it. A path may hold arguments, so the log does not get it.
    let address = header_text(&head.headers, LOCATION).split(['?', '#']).next().unwrap_or_default();
    let address = cut_short(&head.filter.words(address), 200);
    let host = address.parse::<Uri>().ok().and_then(|uri| uri.host().map(String::from));
    let status = head.status.as_u16();
    let summary = format!("HTTP {status}, a redirect to {}", host.as_deref().unwrap_or("another path"));
    let cause = format!(
        "the app answered HTTP {status} with a redirect to {address}, which toolgate does not follow; \
         if the app has moved, an operator can put the new address in the manifest"
    );
    // Many apps answer with one of these two after they have accepted a form.
    let maybe_made = head.sent.is_change && matches!(head.status, StatusCode::FOUND | StatusCode::SEE_OTHER);
    Outcome::failed(if maybe_made { Refusal::OutcomeUnknown(cause) } else { Refusal::UpstreamFailed(cause) }, summary)
}

fn failed(head: &Head<'_>, body: &Body) -> Outcome {
    let (status, SentRequest { route, is_change, .. }) = (head.status.as_u16(), *head.sent);
    let summary = format!("HTTP {status}");
    let wait = asked_wait(head).unwrap_or_default();
    let cause = match excerpt(body, &head.filter) {
        excerpt if excerpt.is_empty() => format!("the app answered HTTP {}{wait}", head.status),
        excerpt => format!("the app answered HTTP {}{wait}: {excerpt}", head.status),
    };
    match status {
        403 | 404 if route.result.forbidden_is_empty => Outcome {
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
fn asked_wait(head: &Head<'_>) -> Option<String> {
    let value = header_text(&head.headers, RETRY_AFTER);
    match value.parse::<u32>() {
        _ if !matches!(head.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) => None,
        Ok(seconds) => Some(format!(" and asks for a wait of {seconds} s")),
        Err(_) => value.ends_with(" GMT").then(|| format!(" and asks for a wait until {}", cut_short(value, 40))),
    }
}
