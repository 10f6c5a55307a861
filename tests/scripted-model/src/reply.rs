//! One scripted answer, described without regard to the API that will carry it.

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct Reply {
    pub(crate) text: String,
    /// Each call's name and arguments.
    pub(crate) calls: Vec<(String, String)>,
    pub(crate) ending: Ending,
    pub(crate) tokens: Option<u64>,
    pub(crate) stall: Option<Release>,
    /// A status and body, in place of a stream.
    pub(crate) plain: Option<(u16, Value)>,
    pub(crate) headers: Vec<(&'static str, String)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Ending {
    #[default]
    Whole,
    CutOff,
    OutOfTokens,
    Error,
    Declined,
    /// In good order, and without a reason.
    Unstated,
}

/// Lets every reply that stalls on it go on.
#[derive(Clone, Default)]
pub struct Release(pub(crate) CancellationToken);

impl Release {
    pub fn release(&self) {
        self.0.cancel();
    }
}

impl Reply {
    /// Streamed a word at a time.
    pub fn text(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::default().and_call(name, arguments)
    }

    /// An HTTP error, which asks for any retry to come at once.
    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({ "error": { "type": "api_error", "message": message } }))
            .header("retry-after-ms", "1")
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self { plain: Some((status, body)), ..Self::default() }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    pub fn and_call(self, name: &str, arguments: Value) -> Self {
        self.and_raw_call(name, &arguments.to_string())
    }

    /// A call whose arguments need not be JSON.
    pub fn and_raw_call(mut self, name: &str, arguments: &str) -> Self {
        self.calls.push((name.to_owned(), arguments.to_owned()));
        self
    }

    /// The usage to report, in place of 30 tokens.
    pub fn tokens(self, tokens: u64) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    /// Closes the stream before its final events.
    pub fn cut_off(self) -> Self {
        Self { ending: Ending::CutOff, ..self }
    }

    pub fn out_of_tokens(self) -> Self {
        Self { ending: Ending::OutOfTokens, ..self }
    }

    /// Ends as the API does when the model or a filter stops the answer.
    pub fn declined(self) -> Self {
        Self { ending: Ending::Declined, ..self }
    }

    /// Ends the stream in good order, and gives no reason.
    pub fn without_reason(self) -> Self {
        Self { ending: Ending::Unstated, ..self }
    }

    /// Ends with an error event, after HTTP 200.
    pub fn then_error(self) -> Self {
        Self { ending: Ending::Error, ..self }
    }

    /// Sends the text and calls, and waits for `release` before the final events.
    pub fn stall(self, release: &Release) -> Self {
        Self { stall: Some(release.clone()), ..self }
    }
}
