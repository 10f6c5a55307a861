//! A call to be decided, and what its origin requires of the tool that it names.

use toolgate_ids::ActionId;

use crate::{admit::Admitted, caller::Caller, quorum::Quorum, refusal::Refusal, target::Pins, wrapper::Wrapper};

pub struct Call<'a> {
    name: String,
    arguments_json: &'a str,
    origin: Origin<'a>,
}

/// A person's approval of a parked call.
#[derive(Clone, Copy)]
pub struct Approval<'a> {
    pub action: ActionId,
    /// The tool's fingerprint when the call was parked. It is empty if the tool was unknown then.
    pub fingerprint: &'a [u8],
    /// Of its target, as that was shown.
    pub pins: &'a Pins,
    pub quorum: &'a Quorum,
    /// Who approves now, with the token that they do it with.
    pub approver: &'a Caller,
    /// They and all who have approved before, each as they are now.
    pub approvers: &'a [Caller],
}

enum Origin<'a> {
    Direct,
    Wrapped(Wrapper),
    /// A wrapper that cannot be read. The call is limited and recorded under the wrapper's name.
    Malformed(Refusal),
    BuiltIn,
    Approval(Approval<'a>),
}

impl<'a> Call<'a> {
    /// A client's call, which may be the confirmation of a preview. A wrapper is replaced by the call inside it.
    pub fn from_client(name: &str, arguments_json: &'a str) -> Self {
        let as_sent = |origin| Self { name: name.into(), arguments_json, origin };
        let Some(wrapper) = Wrapper::named(name) else { return as_sent(Origin::Direct) };
        match wrapper.inner(arguments_json) {
            Ok((name, arguments_json)) => Self { name, arguments_json, origin: Origin::Wrapped(wrapper) },
            Err(refusal) => as_sent(Origin::Malformed(refusal)),
        }
    }

    /// A read that a built-in tool makes for its caller.
    pub fn from_built_in(name: &str, arguments_json: &'a str) -> Self {
        Self { name: name.into(), arguments_json, origin: Origin::BuiltIn }
    }

    /// A parked call that a person has approved. Decide it with the caller who parked it.
    pub fn approved(name: &str, arguments_json: &'a str, approval: Approval<'a>) -> Self {
        Self { name: name.into(), arguments_json, origin: Origin::Approval(approval) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn arguments_json(&self) -> &'a str {
        self.arguments_json
    }

    pub fn wrapper(&self) -> Option<Wrapper> {
        if let Origin::Wrapped(wrapper) = self.origin { Some(wrapper) } else { None }
    }

    /// A built-in tool uses the whole answer of its read.
    pub(crate) fn may_skip(&self) -> bool {
        !matches!(self.origin, Origin::BuiltIn)
    }

    pub(crate) fn is_from_client(&self) -> bool {
        matches!(self.origin, Origin::Direct | Origin::Wrapped(_))
    }

    /// A built-in tool needs its answer at once.
    pub(crate) fn check_may_be_held(&self) -> Result<(), Refusal> {
        match self.origin {
            Origin::BuiltIn => Err(Refusal::invalid(format!("{} asks first, so call it directly", self.name))),
            _ => Ok(()),
        }
    }

    pub(crate) fn approval(&self) -> Option<Approval<'a>> {
        if let Origin::Approval(approval) = self.origin { Some(approval) } else { None }
    }

    /// Refuses a call that can name no tool, whatever the catalog holds.
    pub(crate) fn check_form(&self) -> Result<(), Refusal> {
        match &self.origin {
            Origin::Malformed(refusal) => Err(refusal.clone()),
            Origin::Approval(Approval { fingerprint: [], .. }) => Err(Refusal::UnknownTool(self.name.clone())),
            // It comes first, so that nobody else can end the call by having it refused.
            Origin::Approval(Approval { quorum, approver, .. }) => quorum.admit(approver),
            _ => Ok(()),
        }
    }

    /// Takes an admitted tool, so that its refusal reveals nothing about a hidden one.
    pub(crate) fn check_tool(&self, tool: Admitted<'_>) -> Result<(), Refusal> {
        let (name, right) = (&tool.name, Wrapper::of(tool.effect));
        match &self.origin {
            Origin::Wrapped(wrapper) if *wrapper != right => {
                let does = if right == Wrapper::Read { "only reads" } else { "changes things" };
                Err(Refusal::invalid(format!("{name} {does}, so call it with {}", right.name())))
            }
            Origin::BuiltIn if !tool.is_read_route() => {
                Err(Refusal::invalid(format!("{name} is not one of the app's tools that only read")))
            }
            Origin::Approval(approval) if approval.fingerprint != tool.fingerprint() => {
                Err(Refusal::Redefined(name.clone()))
            }
            _ => Ok(()),
        }
    }
}
