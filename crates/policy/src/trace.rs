//! What each step made of a call, as `toolgate explain` shows it.

use toolgate_domain::Reason;
use toolgate_manifest::{Rule, Target};

use crate::{catalog::Confirmation, caution::Caution, quorum::Question, refusal::Refusal};

/// The steps of a call, in order. Their numbers are those in `docs/gate.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Token,
    RateLimit,
    Visibility,
    Edition,
    ReadOnly,
    Switch,
    Administrator,
    Arguments,
    Confirmation,
    AppPermission,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepOutcome<'a> {
    Passed,
    Refused(&'a Refusal),
    /// An earlier step refused the call.
    NotReached,
    /// The step depends on something that only a real call has.
    AtCallTime,
}

#[derive(Default)]
pub struct Trace<'a> {
    pub(crate) refusal: Option<Refusal>,
    /// The rules whose reads were not answered.
    pub unchecked_rules: Vec<&'a Rule>,
    /// What step 8 requires. It is `None` for a call that runs at once, or whose tool was not admitted.
    pub confirmation: Option<Confirmation>,
    /// Those of the `ask` rules that apply.
    pub questions: Vec<Question>,
    /// Set if the call parks because its caller has read untrusted text.
    pub caution: Option<Box<Caution>>,
    /// Set if the call reads its target.
    pub target: Option<&'a Target>,
    /// Whether an `ask` rule looks at the target, and its read was not answered.
    pub lacks_target_for_rules: bool,
}

impl Step {
    pub const ALL: [Self; 10] = [
        Self::Token,
        Self::RateLimit,
        Self::Visibility,
        Self::Edition,
        Self::ReadOnly,
        Self::Switch,
        Self::Administrator,
        Self::Arguments,
        Self::Confirmation,
        Self::AppPermission,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Token => "token",
            Self::RateLimit => "rate limit",
            Self::Visibility => "surface and scope",
            Self::Edition => "edition",
            Self::ReadOnly => "read-only mode",
            Self::Switch => "switch",
            Self::Administrator => "administrator",
            Self::Arguments => "arguments",
            Self::Confirmation => "confirmation",
            Self::AppPermission => "the app's permission",
        }
    }

    fn of(refusal: &Refusal) -> Self {
        use Reason::*;
        match refusal.reason() {
            RateLimited => Self::RateLimit,
            UnknownTool => Self::Visibility,
            Edition => Self::Edition,
            ReadOnly => Self::ReadOnly,
            Disabled => Self::Switch,
            AdminOnly => Self::Administrator,
            InvalidArguments | Rule => Self::Arguments,
            NotPreviewed | Changed => Self::Confirmation,
            NoIdentity | UpstreamRefused | UpstreamFailed | OutcomeUnknown | ResultTooLarge | Unavailable => {
                Self::AppPermission
            }
        }
    }
}

impl Trace<'_> {
    pub fn outcome(&self, step: Step) -> StepOutcome<'_> {
        match (step, &self.refusal) {
            (_, Some(refusal)) if Step::of(refusal) == step => StepOutcome::Refused(refusal),
            (_, Some(refusal)) if Step::of(refusal) < step => StepOutcome::NotReached,
            (Step::Token | Step::RateLimit | Step::AppPermission, _) => StepOutcome::AtCallTime,
            (Step::Arguments, _) if !self.unchecked_rules.is_empty() => StepOutcome::AtCallTime,
            (Step::Confirmation, _)
                if self.confirmation.is_some() || !self.questions.is_empty() || self.caution.is_some() =>
            {
                StepOutcome::AtCallTime
            }
            _ => StepOutcome::Passed,
        }
    }
}
