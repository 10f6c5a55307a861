//! Step 8, for a tool that can be held or has a target: reads the target, finds who is asked, and gives the verdict.

use toolgate_manifest::Arguments;

use crate::{
    admit::Admitted,
    asks,
    call::{Approval, Call},
    caller::Caller,
    catalog::{Confirmation, Tool},
    facts::{Facts, Previewed},
    permit::{Permit, Release},
    quorum::Question,
    refusal::Refusal,
    request::build_request,
    target::{self, Pins, Seen},
    trace::Trace,
    verdict::{HeldCall, Verdict},
};

/// A call that has passed step 7.
pub(crate) struct Checked<'a, 'c> {
    pub caller: &'c Caller,
    pub call: &'c Call<'c>,
    pub tool: Admitted<'a>,
    pub arguments: Arguments,
    pub skip: u64,
    /// Whether it came with `confirm: true`.
    pub is_confirmed: bool,
}

pub(crate) async fn decide<'a, F: Facts>(
    checked: Checked<'a, '_>,
    facts: &mut F,
    trace: &mut Trace<'a>,
) -> Result<Verdict<'a, F::Credential, F::Parked>, Refusal> {
    let Checked { call, tool: admitted, skip, .. } = checked;
    let (tool, confirmation, approval) = (admitted.get(), admitted.confirmation(), call.approval());
    // A model that has read untrusted text confirms nothing, whenever it was given the preview.
    let caution = trace.caution.clone();
    let is_confirmation =
        checked.is_confirmed && caution.is_none() && confirmation.is_some_and(Confirmation::is_two_phase);
    let preview = if is_confirmation { facts.preview(tool).await? } else { None };
    // A rule may still park it, and otherwise there is no reason to read the target.
    if is_confirmation && preview.is_none() && tool.asks.is_none() {
        return Err(Refusal::NotPreviewed(tool.name.clone()));
    }
    let shown = approval.map(|it| it.pins).or(preview.as_ref().and_then(|it| it.pins.as_ref()));
    let (mut seen, questions) = look(&checked, shown, facts, trace).await?;

    // The request and the identity come first, so that nobody is asked about a call that could not be sent.
    let mut values = checked.arguments.clone();
    if let (Some(target), Some(route)) = (tool.target(), tool.route()) {
        values = target::with_sent_fields(&values, target, seen.as_ref())?;
        if let Some(seen) = &mut seen {
            seen.pin_settings(&route.build(&values)?, target)?;
            shown.map_or(Ok(()), |shown| seen.pins.check(shown))?;
        }
    }
    let request = build_request(admitted, &values, false, facts).await?;

    let parks = !questions.is_empty() || caution.is_some() || confirmation == Some(Confirmation::Approval);
    let release = match (approval, preview) {
        (Some(approval), _) if is_approved(tool, approval, &questions)? => Release::Approved(approval.action),
        (Some(_), _) => return Ok(Verdict::Wait),
        (None, None) if !parks && confirmation.is_none() => Release::AtOnce,
        (None, Some(Previewed { action, .. })) if !parks => Release::Confirmed(action),
        (None, _) if !parks && is_confirmation => return Err(Refusal::NotPreviewed(tool.name.clone())),
        (None, _) => {
            call.check_may_be_held()?;
            let dry_run = match tool.has_dry_run() {
                true => {
                    Some(Permit::new(tool, Release::DryRun, 0, build_request(admitted, &values, true, facts).await?))
                }
                false => None,
            };
            let arguments = checked.arguments;
            let held = Box::new(HeldCall { tool, arguments, values, skip, seen, questions, caution, dry_run, request });
            return Ok(if parks { Verdict::Ask(held) } else { Verdict::Preview(held) });
        }
    };
    Ok(Verdict::Run(Permit::new(tool, release, skip, request)))
}

/// The target and the questions. A call that runs at once reads its target only if a condition or its request uses it.
async fn look<'a>(
    Checked { caller, call, tool, arguments, .. }: &Checked<'a, '_>,
    shown: Option<&Pins>,
    facts: &mut impl Facts,
    trace: &mut Trace<'a>,
) -> Result<(Option<Seen>, Vec<Question>), Refusal> {
    let (target, asks) = (tool.get().target(), tool.asks.as_ref());
    let is_judged = asks.map_or(Ok(false), |asks| asks.use_target())?;
    let is_due = is_judged || shown.is_some() || tool.confirmation().is_some() || trace.caution.is_some();
    let first = target.filter(|target| is_due || !target.sent.is_empty());
    let mut seen = None;
    if let Some(target) = first {
        seen = target::read(target, arguments, shown, facts).await?;
        trace.lacks_target_for_rules = is_judged && seen.is_none();
    }
    if let Some(asks) = asks {
        let json = seen.as_ref().and_then(|seen| seen.json.as_deref());
        trace.questions = asks::questions(asks, caller, (arguments, call.arguments_json().len()), json, facts).await?;
    }
    let later = target.filter(|_| first.is_none() && !trace.questions.is_empty());
    if let Some(target) = later {
        seen = target::read(target, arguments, shown, facts).await?;
    }
    trace.target = first.or(later).map(|target| &target.written);
    Ok((seen, trace.questions.clone()))
}

/// False if the approval counts, and more are needed. `questions` are those that the rules raise now.
fn is_approved(tool: &Tool, approval: Approval<'_>, questions: &[Question]) -> Result<bool, Refusal> {
    let Approval { approver, quorum, approvers, .. } = approval;
    // Someone who is asked for their group need not be able to call the tool.
    if approver.answers_for(&quorum.requester) && !tool.is_within_role_of(approver) {
        return Err(Refusal::ApproverRole);
    }
    if approver.token_scope < tool.least_scope {
        return Err(Refusal::ApproverScope(tool.least_scope));
    }
    let is_new = |now: &&Question| !quorum.questions.iter().any(|it| it.group == now.group && it.count >= now.count);
    match questions.iter().find(is_new) {
        Some(question) => Err(Refusal::Changed(format!("the call now needs the approval of {question}"))),
        None => Ok(quorum.is_met(tool, approvers)),
    }
}
