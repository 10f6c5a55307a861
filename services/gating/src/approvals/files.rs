//! Parked calls with files. The card only describes them. The exact arguments are stored apart from it, where only an
//! approval reads them, and are removed when the call ends.

use std::{borrow::Cow, time::Duration};

use serde_json::Value;
use tokio::time::Instant;
use toolgate_domain::ActionStatus;
use toolgate_manifest::{Arguments, Described, File};
use toolgate_policy::{Refusal, Tool, text::cut_short};
use toolgate_proto as pb;

use super::{Approvals, HeldAction, KEEP_TIMEOUT};

/// Of the arguments as a card shows them. A call whose exact arguments are longer is a large one.
const MOST_SHOWN_BYTES: usize = 512 << 10;
/// For each user. Each has up to 4 MiB.
const MOST_LARGE_CALLS: usize = 16;
const MOST_LISTED_FILES: usize = 100;
const MOST_LABEL_CHARACTERS: usize = 255;

impl HeldAction {
    /// Puts the arguments on the card. Returns the exact ones if the card only describes them.
    pub(crate) fn show_arguments(
        &mut self,
        tool: Option<&Tool>,
        arguments: &Arguments,
    ) -> Result<Option<String>, Refusal> {
        let described = Described::of(arguments, tool.map(|tool| &tool.input));
        self.card.arguments_json = described.as_ref().map_or(arguments.as_value(), |it| &it.value).to_string();
        if self.card.arguments_json.len() > MOST_SHOWN_BYTES {
            return Err(Refusal::invalid(
                "a call that a person approves may have at most 512 KiB of arguments besides its files",
            ));
        }
        let Some(described) = described else { return Ok(None) };
        let listed = |file: &File| pb::File {
            name: cut_short(file.name, MOST_LABEL_CHARACTERS),
            media_type: cut_short(file.media_type, MOST_LABEL_CHARACTERS),
            size: file.size() as u64,
            ..Default::default()
        };
        self.card.files = described.files.iter().take(MOST_LISTED_FILES).map(listed).collect();
        // A call of an unknown tool is never released.
        let exact = tool.map(|_| arguments.as_value().to_string());
        self.bytes_apart = exact.as_ref().map_or(0, String::len);
        Ok(exact)
    }

    /// About how many bytes it takes to decide it.
    pub(crate) fn size(&self) -> usize {
        self.card.size() + self.bytes_apart
    }
}

impl Approvals {
    /// Stores the exact arguments of a call that is about to park.
    pub(crate) async fn put_arguments(
        &self,
        held: &mut HeldAction,
        exact: String,
        lifetime: Duration,
        deadline: Instant,
    ) -> Result<(), Refusal> {
        let mut stored = Ok(());
        if exact.len() > MOST_SHOWN_BYTES {
            stored = self.take_place(held, lifetime, deadline).await;
        }
        if stored.is_ok() {
            stored = self.store.put_arguments(&held.record, &exact, lifetime, deadline).await;
        }
        if stored.is_err() {
            self.drop_arguments(held).await;
        }
        stored
    }

    async fn take_place(&self, held: &mut HeldAction, lifetime: Duration, deadline: Instant) -> Result<(), Refusal> {
        for place in 0..MOST_LARGE_CALLS as u32 {
            held.place = Some(place);
            if self.store.take_place(&held.record, place, lifetime, deadline).await? {
                return Ok(());
            }
        }
        Err(Refusal::TooManyLargeParked(MOST_LARGE_CALLS))
    }

    /// The arguments to run. The inner error is what the call must end with, since they are gone.
    pub(crate) async fn exact_arguments<'a>(
        &self,
        held: &'a HeldAction,
        deadline: Instant,
    ) -> Result<Result<Cow<'a, str>, Refusal>, Refusal> {
        if held.bytes_apart == 0 {
            return Ok(Ok(held.card.arguments_json.as_str().into()));
        }
        Ok(self.store.arguments(&held.record, deadline).await?.map(Cow::Owned).ok_or_else(|| match held.card.status {
            ActionStatus::Pending => Refusal::invalid("its files are no longer kept; make the call again"),
            // The log has gone back to before the call ended.
            _ => Refusal::OutcomeUnknown("this call has ended before, and was not sent again".into()),
        }))
    }

    /// For a call that can no longer run. What this fails to remove expires.
    pub(crate) async fn drop_arguments(&self, held: &HeldAction) {
        let deadline = Instant::now() + KEEP_TIMEOUT;
        // The place is given up only once the memory that it stands for is free.
        if held.bytes_apart > 0
            && self.store.remove_arguments(&held.record, deadline).await.is_ok()
            && let Some(place) = held.place
        {
            let _ = self.store.leave_place(&held.record, place, deadline).await;
        }
    }
}

/// Puts words in place of each base64 in a request's body, be it JSON, a form, or that text alone.
pub(super) fn describe_body(body: &mut String, described: &Described<'_>) {
    // Base64 has no quote, and in JSON no escape but those of line breaks.
    let of_string = |text: &str| match described.label(&with_line_breaks(text)) {
        Some(label) => Value::from(label).to_string().trim_matches('"').to_owned(),
        None => text.to_owned(),
    };
    let of_pair = |pair: &str| {
        let label = url::form_urlencoded::parse(pair.as_bytes()).next().and_then(|(_, text)| described.label(&text));
        pair.split_once('=').zip(label).map_or_else(|| pair.to_owned(), |((key, _), label)| format!("{key}={label}"))
    };
    *body = match described.label(body) {
        Some(label) => label.into(),
        None if body.starts_with(['{', '[', '"']) => body.split('"').map(of_string).collect::<Vec<_>>().join("\""),
        None => body.split('&').map(of_pair).collect::<Vec<_>>().join("&"),
    };
}

fn with_line_breaks(escaped: &str) -> Cow<'_, str> {
    if escaped.contains('\\') { escaped.replace("\\n", "\n").replace("\\r", "\r").into() } else { escaped.into() }
}
