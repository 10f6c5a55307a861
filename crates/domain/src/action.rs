//! What the log says of an action. The `.proto` files describe each value.

named_enum! {
    /// The interface through which an action came.
    Source { Mcp = "mcp", Assistant = "assistant", Grpc = "grpc", Admin = "admin" }
}

named_enum! {
    ActionStatus {
        AutoRun = "auto_run", Previewed = "previewed", Confirmed = "confirmed", Pending = "pending",
        Approved = "approved", Skipped = "skipped", Expired = "expired", Refused = "refused", Errored = "errored",
        Running = "running", Unknown = "unknown",
    }
}

named_enum! {
    /// Why a call did not succeed.
    Reason {
        UnknownTool = "unknown_tool", RateLimited = "rate_limited", Edition = "edition", ReadOnly = "read_only",
        Disabled = "disabled", AdminOnly = "admin_only", InvalidArguments = "invalid_arguments", Rule = "rule",
        NotPreviewed = "not_previewed", NoIdentity = "no_identity", UpstreamRefused = "upstream_refused",
        UpstreamFailed = "upstream_failed", OutcomeUnknown = "outcome_unknown", ResultTooLarge = "result_too_large",
        Unavailable = "unavailable", Changed = "changed",
    }
}
