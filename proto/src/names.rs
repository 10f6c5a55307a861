//! The words by which enum values appear in JSON, on the command line and in SQL.

use crate::{ActionStatus, Effect, Period, Reason, Risk, Scope, Source, Stream, Surface, TokenKind, Verdict};

/// An enum whose values have short lower-case names, such as `rate_limited`.
pub trait Named: Copy + 'static {
    /// Every value but the unspecified one.
    const ALL: &[Self];

    /// Empty for the unspecified value.
    fn name(self) -> &'static str;

    fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|value| value.name() == name)
    }
}

macro_rules! named {
    ($($kind:ident { $($value:ident = $name:literal),+ $(,)? })+) => {$(
        impl Named for $kind {
            const ALL: &[Self] = &[$(Self::$value),+];

            fn name(self) -> &'static str {
                match self {
                    Self::Unspecified => "",
                    $(Self::$value => $name),+
                }
            }
        }
    )+};
}

named! {
    Scope { Read = "read", Content = "content", Full = "full" }
    Surface { Mcp = "mcp", Assistant = "assistant" }
    TokenKind { Api = "api", Session = "session", Grant = "grant", App = "app" }
    Effect { Read = "read", Write = "write", Publish = "publish", Bulk = "bulk", Delete = "delete", Approve = "approve" }
    Risk { Low = "low", High = "high" }
    Source { Mcp = "mcp", Assistant = "assistant", Grpc = "grpc", Admin = "admin" }
    Period { Hour = "hour", Day = "day", Week = "week", Month = "month" }
    Stream { Changes = "changes", Others = "others" }
    Verdict { Passed = "passed", Refused = "refused", NotReached = "not_reached", AtCallTime = "at_call_time" }
    Reason {
        UnknownTool = "unknown_tool", RateLimited = "rate_limited", Edition = "edition", ReadOnly = "read_only",
        Disabled = "disabled", AdminOnly = "admin_only", InvalidArguments = "invalid_arguments", Rule = "rule",
        NotPreviewed = "not_previewed", NoIdentity = "no_identity", UpstreamRefused = "upstream_refused",
        UpstreamFailed = "upstream_failed", OutcomeUnknown = "outcome_unknown", ResultTooLarge = "result_too_large",
        Unavailable = "unavailable",
    }
    ActionStatus {
        AutoRun = "auto_run", Previewed = "previewed", Confirmed = "confirmed", Pending = "pending",
        Approved = "approved", Skipped = "skipped", Expired = "expired", Refused = "refused", Errored = "errored",
        Running = "running", Unknown = "unknown",
    }
}
