//! What to do about a refusal. A member is sent to a page of the console, and an operator to a command.

use crate::Refusal;

/// How the message of a call begins that the app has answered with 401.
const UNAUTHORIZED: &str = "the app answered HTTP 401";

/// Makes links to the console. Without `base_url`, they are paths.
#[derive(Clone, Copy, Default)]
pub struct ConsolePages<'a> {
    /// Where people reach the gateway, with no slash at the end.
    pub base_url: &'a str,
    /// Empty if it is not known.
    pub workspace: &'a str,
}

impl ConsolePages<'_> {
    /// `page` is what follows `/console/`.
    pub fn link(self, page: &str) -> String {
        let Self { base_url, workspace } = self;
        let query = if workspace.is_empty() { "" } else { "?workspace=" };
        format!("{base_url}/console/{page}{query}{workspace}")
    }
}

impl Refusal {
    /// The message for whoever made the call. A link comes last, so that no punctuation is taken for a part of it.
    pub fn for_member(&self, pages: ConsolePages<'_>) -> String {
        const RENEW: &str = "if the person has an account of their own at this app, they can connect it again at";
        let (step, page) = match self {
            Self::ReadOnly(_) => ("ask an administrator, who can turn that off at", "tools"),
            Self::Disabled(_) => ("ask an administrator, who can switch it on at", "tools"),
            Self::TooManyParked(_) | Self::TooManyLargeParked(_) => {
                ("approve or skip some of them first, at", "approvals")
            }
            Self::PinMismatch { .. } => {
                ("ask an administrator, who can import it again after reading the difference at", "audit")
            }
            Self::RequesterStopped => ("ask for it again from one of the clients at", "connections"),
            Self::ApproverScope(_) => ("if your groups allow that scope, approve it at", "approvals"),
            Self::RuleReadRefused | Self::ListingRefused(http::StatusCode::UNAUTHORIZED) => (RENEW, "credentials"),
            Self::UpstreamRefused(cause) | Self::TargetRefused(cause) if cause.starts_with(UNAUTHORIZED) => {
                (RENEW, "credentials")
            }
            _ => return self.to_string(),
        };
        format!("{self}; {step} {}", pages.link(page))
    }

    /// The message for `explain` and policy tests.
    pub fn for_operator(&self) -> String {
        let command = match self {
            Self::ReadOnly(_) => "read-only off".into(),
            Self::Disabled(tool) => format!("tool enable {tool}"),
            Self::NoIdentity(missing) if !missing.command.is_empty() => missing.command.clone(),
            _ => return self.to_string(),
        };
        format!("{self}; an administrator can run `toolgate {command}`")
    }
}
