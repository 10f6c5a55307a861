//! The checks of a call, in order. Calls, confirmations, approvals, `explain` and `toolgate test` all come here.

use serde_json::Value;
use toolgate_domain::Surface;
use toolgate_manifest::Arguments;

use crate::{
    admit::admit,
    answers::{refuse_hidden_values, take_skip},
    call::Call,
    caller::Caller,
    catalog::{Catalog, Tool},
    caution::{self, Caution},
    facts::Facts,
    hold::{self, Checked},
    permit::{Permit, Release},
    refusal::Refusal,
    request::build_request,
    rules,
    trace::Trace,
    verdict::Verdict,
};

/// The arguments of a call that is refused whatever they hold are parsed only up to this length.
const MOST_REFUSED_BYTES: usize = 64 << 10;

pub struct Decision<'a, C, P> {
    pub verdict: Verdict<'a, C, P>,
    pub trace: Trace<'a>,
}

/// Takes a call through steps 2 to 8, and obtains the identity for step 9. It only ever waits for `facts`.
pub async fn decide<'a, F: Facts>(
    caller: &Caller,
    catalog: &'a Catalog,
    call: &Call<'_>,
    facts: &mut F,
) -> Decision<'a, F::Credential, F::Parked> {
    let mut trace = Trace::default();
    let verdict = steps(caller, catalog, call, facts, &mut trace).await.unwrap_or_else(|refusal| {
        let refusal = if let Some(tool) = catalog.tool(call.name()) { tool.reword(refusal) } else { refusal };
        trace.refusal = Some(refusal.clone());
        Verdict::Refuse(refusal)
    });
    Decision { verdict, trace }
}

async fn steps<'a, F: Facts>(
    caller: &Caller,
    catalog: &'a Catalog,
    call: &Call<'_>,
    facts: &mut F,
    trace: &mut Trace<'a>,
) -> Result<Verdict<'a, F::Credential, F::Parked>, Refusal> {
    // Steps 2 to 6. Small arguments are read before a refusal is returned, so that its record has their names.
    call.check_form()?;
    let admitted = match admit(catalog, caller, call.name()) {
        Err(refusal) if call.arguments_json().len() > MOST_REFUSED_BYTES => return Err(refusal),
        admitted => admitted,
    };
    let confirmation = admitted.as_ref().ok().and_then(|tool| tool.confirmation());
    let read = read_arguments(call, admitted.as_deref().ok(), caller.surface, facts);
    let (tool, (mut arguments, is_confirmed)) = (admitted?, read?);
    trace.confirmation = confirmation;

    // Step 7.
    call.check_tool(tool)?;
    let skip = if tool.takes_skip() && call.may_skip() { take_skip(&mut arguments)? } else { 0 };
    refuse_hidden_values(&arguments)?;
    tool.check_schema(&arguments)?;
    if let Some(route) = tool.route().filter(|_| tool.effect.changes_state() && catalog.definitions.records_targets) {
        facts.note_target(route.method_and_path(&arguments).unwrap_or_default());
    }
    let is_guarded = call.approval().is_none() && catalog.asks_when_exposed(&tool);
    if is_guarded && (catalog.definitions.trust.always || facts.is_exposed()) {
        let sized = (&arguments, call.arguments_json().len());
        trace.caution = Box::pin(caution::of_call(catalog, &tool, sized, facts)).await?.map(Box::new);
    }
    // An MCP client can only follow a parked call by repeating it. A repeat sends nothing, so it needs no identity.
    // Nor do the rules apply to it, because the approved call may have changed the state that they check.
    if caller.surface == Surface::Mcp && call.is_from_client() {
        let may_park = tool.may_park_on(Surface::Mcp) || trace.caution.is_some();
        // Its destination may have become known since, and it would then be sent a second time.
        let was_parked = trace.caution.is_none() && tool.may_do_harm() && facts.was_parked(&tool);
        if (may_park || was_parked)
            && let Some(parked) = facts.parked(&tool, tool.route().and_then(|route| route.object(&arguments))).await?
        {
            return Ok(Verdict::Repeat(parked));
        }
        if was_parked && tool.effect.changes_state() && facts.has_lapsed(&tool).await? {
            trace.caution = Some(Box::new(Caution { may_have_run: true, ..Caution::default() }));
        }
    }
    if let Some(rules) = &tool.get().rules {
        // Boxed, so that calls without rules do not carry its state.
        trace.unchecked_rules =
            Box::pin(rules::check(rules, caller, (&arguments, call.arguments_json().len()), facts)).await?;
    }

    let needs_person = trace.caution.is_some() || call.approval().is_some();
    if needs_person || confirmation.is_some() || tool.asks.is_some() || tool.target().is_some() {
        return Box::pin(hold::decide(Checked { caller, call, tool, arguments, skip, is_confirmed }, facts, trace))
            .await;
    }
    let request = build_request(tool, &arguments, false, facts).await?;
    Ok(Verdict::Run(Permit::new(tool.get(), Release::AtOnce, skip, request)))
}

/// The arguments without `confirm`, and whether that was true. Only a two-phase call has it taken out: any other
/// tool's schema refuses it as an undeclared argument.
fn read_arguments(
    call: &Call<'_>,
    tool: Option<&Tool>,
    surface: Surface,
    facts: &mut impl Facts,
) -> Result<(Arguments, bool), Refusal> {
    let mut arguments = Arguments::parse(call.arguments_json()).map_err(Refusal::invalid)?;
    let confirm =
        if tool.is_some_and(|tool| tool.takes_confirm_on(surface)) { arguments.remove("confirm") } else { None };
    let restored = tool.map_or(Ok(()), |tool| tool.to_original(&mut arguments));
    // An approved call's arguments were noted when it was parked.
    if call.approval().is_none() {
        facts.note_arguments(&arguments);
    }
    restored?;
    match confirm {
        None | Some(Value::Null) => Ok((arguments, false)),
        Some(Value::Bool(confirmed)) => Ok((arguments, confirmed)),
        Some(_) => Err(Refusal::invalid("`confirm` must be a boolean: true or false, with no quotes")),
    }
}
