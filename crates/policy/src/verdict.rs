//! What a decision says is to become of a call.

use crate::{
    permit::{HeldCall, HttpRequest, Permit, Request},
    refusal::Refusal,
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
