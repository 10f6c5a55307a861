//! What a decision says is to become of a call.

use toolgate_manifest::{Arguments, TARGET_PREFIX};

use crate::{
    catalog::Tool,
    caution::Caution,
    permit::{HttpRequest, Permit, Request},
    quorum::Question,
    refusal::Refusal,
    target::Seen,
};

/// `C` and `P` are the `Credential` and `Parked` of the [`Facts`](crate::Facts) that were used.
pub enum Verdict<'a, C, P> {
    /// Send it, on the permit's terms.
    Run(Permit<'a, C>),
    /// Give the client a preview to confirm.
    Preview(Box<HeldCall<'a, C>>),
    /// Park it until people decide.
    Ask(Box<HeldCall<'a, C>>),
    /// Send nothing yet: this approval counts, and the call needs more.
    Wait,
    /// Send nothing, and report on the parked call that it repeats.
    Repeat(P),
    Refuse(Refusal),
}

impl<'a, C, P> Verdict<'a, C, P> {
    /// The first HTTP request that the call sends, now or once it is released.
    pub fn http_request(&self) -> Option<&HttpRequest<'a, C>> {
        let request = match self {
            Self::Run(permit) => permit.request(),
            Self::Preview(held) => held.dry_run.as_ref().map_or(&held.request, Permit::request),
            Self::Ask(held) => &held.request,
            Self::Wait | Self::Repeat(_) | Self::Refuse(_) => return None,
        };
        if let Request::Http(request) = request { Some(request) } else { None }
    }
}

/// A call that has passed every step but 8. It can be shown and stored, but not sent.
pub struct HeldCall<'a, C> {
    pub tool: &'a Tool,
    pub arguments: Arguments,
    /// The arguments, and the target's fields that the request sends.
    pub(crate) values: Arguments,
    /// As in [`Terms::skip`](crate::Terms::skip).
    pub skip: u64,
    pub seen: Option<Seen>,
    /// Those of the `ask` rules that apply.
    pub questions: Vec<Question>,
    pub caution: Option<Box<Caution>>,
    /// For a `confirm: route` tool, the request whose answer is shown with the call.
    pub dry_run: Option<Permit<'a, C>>,
    pub(crate) request: Request<'a, C>,
}

impl<C> HeldCall<'_, C> {
    /// The request as its template has it, with no `confirm`.
    pub fn http_request(&self) -> Option<http::Request<String>> {
        self.tool.route()?.build(&self.values).ok()
    }

    /// The same with other values for the target's fields. `shown` gives each as JSON, and `None` leaves it as it is.
    pub fn http_request_with(&self, shown: impl Fn(&str) -> Option<String>) -> Option<http::Request<String>> {
        let mut values = self.values.clone();
        for field in self.tool.target().iter().flat_map(|target| &target.sent) {
            if let Some(json) = shown(field) {
                values.insert(&format!("{TARGET_PREFIX}{field}"), serde_json::from_str(&json).ok()?);
            }
        }
        self.tool.route()?.build(&values).ok()
    }

    /// The identity that the request would carry.
    pub fn credential(&self) -> Option<&C> {
        if let Request::Http(request) = &self.request { Some(&request.credential) } else { None }
    }
}
