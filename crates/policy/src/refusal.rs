//! Every way in which a call does not succeed, with its message, its reason and its status in the log. Where what to do
//! next depends on who reads it, `next_step` adds that.

use std::sync::Arc;

use http::StatusCode;
use toolgate_domain::{ActionStatus, PAUSED, Reason, Scope};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{limit} is used up; retry in {} s", retry_after_ms.div_ceil(1000))]
    RateLimited { limit: String, retry_after_ms: u64 },
    #[error("unknown tool: {0}")]
    UnknownTool(String),
    #[error("{0} is not part of this workspace's edition; an administrator can change `edition` in the manifest")]
    Edition(String),
    #[error("{0} changes things and the workspace is in read-only mode")]
    ReadOnly(String),
    #[error("{0} is switched off")]
    Disabled(String),
    #[error("{0} is for administrators only; ask one to do this")]
    AdminOnly(String),
    #[error("{0}")]
    InvalidArguments(String),
    #[error("{0}")]
    Rule(String),
    #[error(
        "the app answered HTTP 401 to the read that a rule makes first, so the call was not sent; \
         it does not accept this user's credential or identity"
    )]
    RuleReadRefused,
    #[error("a rule has to read from the app first, and {0}; the call was not sent")]
    RuleReadFailed(String),
    #[error(
        "this token has no open preview of {0} with exactly these arguments, so this call changed nothing. A preview \
         serves once: if you have already confirmed it, check in the app. Otherwise call again without `confirm`"
    )]
    NotPreviewed(String),
    #[error("the object that this call acts on has to be read first, and {0}. The call was not sent")]
    TargetRefused(String),
    #[error("the object that this call acts on has to be read first, and {0}. The call was not sent")]
    TargetUnreadable(String),
    #[error(
        "the object has changed since it was shown: {0}. Nothing was sent now; read it again, and ask anew if the \
         change is still wanted"
    )]
    Changed(String),
    /// The difference is text that nobody has reviewed, so only the log gets it.
    #[error("the MCP server has changed its tool `{tool}` since a person reviewed it, so the call was not sent")]
    PinMismatch { tool: String, difference: Arc<str> },
    #[error(
        "the MCP server does not offer its tool `{0}` to this user, so the call was not sent. If the server has \
         renamed or removed it, an administrator must import its tools again"
    )]
    NotOffered(String),
    #[error("the app answered HTTP {0} when it was asked for this user's tools, so the call was not sent")]
    ListingRefused(StatusCode),
    #[error("the MCP server's tools have to be checked first, and {0}. The call was not sent")]
    ListingFailed(String),
    #[error("{0}")]
    NotAnApprover(String),
    #[error("someone who approved this call no longer may, so nothing was sent; ask for it again")]
    ApprovalLapsed,
    #[error("{0} has been redefined since this call was parked, so nothing was changed; ask for it again")]
    Redefined(String),
    #[error("the user or the token that asked for this has been disabled or revoked, so nothing was changed")]
    RequesterStopped,
    #[error("{0} has been removed since this call was parked, or is now beyond its requester's groups or scope")]
    OutOfReach(String),
    #[error("approving this takes the scope {}", .0.name())]
    ApproverScope(Scope),
    #[error(
        "your own groups or role do not reach this tool, so you can only skip this call; ask an administrator to \
         change your groups, or to hand the agent to someone else"
    )]
    ApproverRole,
    #[error("{0} calls of this user already wait for a decision")]
    TooManyParked(usize),
    #[error("{0} calls of this user with large files already wait for a decision")]
    TooManyLargeParked(usize),
    #[error(
        "no more destinations can be remembered for this user, so nothing was sent; approve the call without \
         remembering, or forget some in the console"
    )]
    TooManyRemembered,
    #[error("{}", .0.message)]
    NoIdentity(Box<MissingIdentity>),
    #[error(
        "the user's access to {upstream} has to be renewed, and its token endpoint {cause}. Nothing was changed, and \
         the account stays connected; try again shortly. If this lasts, the person can connect again at {connect_url}"
    )]
    RenewalFailed { upstream: String, cause: String, connect_url: String },
    #[error("{0}")]
    UpstreamRefused(String),
    #[error("{0}")]
    UpstreamFailed(String),
    #[error("{0}. The change may have been made: check in the app before trying again")]
    OutcomeUnknown(String),
    #[error("the app's answer is over the limit of 8 MiB; ask for less, with a filter or a smaller page")]
    ResultTooLarge,
    #[error("toolgate's {0} cannot answer, so nothing was changed; try again shortly")]
    Unavailable(&'static str),
    #[error("{PAUSED}")]
    Paused,
    /// Part of a stored manifest does not compile. The cause is for the operator's log, not for the caller.
    #[error("toolgate's catalog cannot answer, so nothing was changed; try again shortly")]
    BrokenCatalog(String),
    #[error(
        "too many requests to upstream `{0}` are open, in all or for this user, so nothing was sent; try again \
         shortly. If the app can take more, an operator can raise its `max_concurrent`"
    )]
    UpstreamBusy(String),
    #[error("toolgate has too many large calls in flight, so nothing was sent; try again once some have ended")]
    MemoryLimit,
    #[error("another approved change to this object has not ended, so nothing was sent; try again shortly")]
    TargetBusy,
}

/// Why an app cannot be called as this user.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MissingIdentity {
    pub message: String,
    /// The page on which the person can put that right. Empty if there is none.
    pub connect_url: String,
    /// What follows `toolgate` in the command with which an operator can. Empty if there is none.
    pub command: String,
    /// Whether the call's own request had been sent, and the app refused it.
    pub was_sent: bool,
}

impl Refusal {
    /// For a call that was not sent, and that only an operator can help.
    pub fn no_identity(message: String) -> Self {
        Self::NoIdentity(Box::new(MissingIdentity { message, ..MissingIdentity::default() }))
    }

    pub fn invalid(cause: impl ToString) -> Self {
        Self::InvalidArguments(cause.to_string())
    }

    /// The same refusal, for a call whose request the app has been sent and has refused.
    pub fn after_sending(self) -> Self {
        match self {
            Self::NoIdentity(missing) => Self::NoIdentity(Box::new(MissingIdentity { was_sent: true, ..*missing })),
            Self::RenewalFailed { .. } => Self::UpstreamFailed(self.to_string()),
            other => other,
        }
    }

    pub(crate) fn broken_catalog(cause: impl ToString) -> Self {
        Self::BrokenCatalog(cause.to_string())
    }

    /// No wildcard arm: a new refusal does not compile until it has a reason and a status.
    fn classify(&self) -> (Reason, ActionStatus) {
        use ActionStatus::{Errored, Refused, Unknown};
        match self {
            Self::RateLimited { .. } => (Reason::RateLimited, Refused),
            Self::UnknownTool(_) | Self::OutOfReach(_) => (Reason::UnknownTool, Refused),
            Self::Edition(_) => (Reason::Edition, Refused),
            Self::ReadOnly(_) => (Reason::ReadOnly, Refused),
            Self::Disabled(_) => (Reason::Disabled, Refused),
            Self::AdminOnly(_) | Self::ApproverScope(_) | Self::ApproverRole | Self::NotAnApprover(_) => {
                (Reason::AdminOnly, Refused)
            }
            Self::InvalidArguments(_) => (Reason::InvalidArguments, Refused),
            Self::Rule(_) => (Reason::Rule, Refused),
            Self::Changed(_) | Self::PinMismatch { .. } => (Reason::Changed, Refused),
            Self::RuleReadRefused | Self::TargetRefused(_) | Self::NotOffered(_) | Self::ListingRefused(_) => {
                (Reason::UpstreamRefused, Refused)
            }
            Self::RuleReadFailed(_)
            | Self::TargetUnreadable(_)
            | Self::ListingFailed(_)
            | Self::RenewalFailed { .. } => (Reason::UpstreamFailed, Refused),
            Self::NotPreviewed(_) => (Reason::NotPreviewed, Refused),
            Self::Redefined(_) | Self::RequesterStopped | Self::ApprovalLapsed => (Reason::Disabled, Refused),
            Self::TooManyParked(_) | Self::TooManyLargeParked(_) | Self::TooManyRemembered => {
                (Reason::RateLimited, Refused)
            }
            Self::NoIdentity(missing) => (Reason::NoIdentity, if missing.was_sent { Errored } else { Refused }),
            Self::Unavailable(_)
            | Self::Paused
            | Self::BrokenCatalog(_)
            | Self::UpstreamBusy(_)
            | Self::TargetBusy
            | Self::MemoryLimit => (Reason::Unavailable, Refused),
            Self::UpstreamRefused(_) => (Reason::UpstreamRefused, Errored),
            Self::UpstreamFailed(_) => (Reason::UpstreamFailed, Errored),
            Self::ResultTooLarge => (Reason::ResultTooLarge, Errored),
            Self::OutcomeUnknown(_) => (Reason::OutcomeUnknown, Unknown),
        }
    }

    /// What the log says of it besides its reason.
    pub fn summary(&self) -> &str {
        match self {
            Self::PinMismatch { difference, .. } => difference,
            Self::NotOffered(_) => "the MCP server does not list this tool for the user",
            Self::ListingFailed(cause) => cause,
            _ => "",
        }
    }

    pub fn reason(&self) -> Reason {
        self.classify().0
    }

    pub fn status(&self) -> ActionStatus {
        self.classify().1
    }
}
