//! The checks of a call, in order. Calls, confirmations, approvals, `explain` and `toolgate test` all come here.

use serde_json::Value;
use toolgate_domain::Surface;
use toolgate_manifest::{Arguments, ResultShape};
use toolgate_sql_guard::{Dialect, Guard};

use crate::{
    admit::{Admitted, admit},
    answers::{is_hidden_column, refuse_hidden_values, take_skip},
    call::Call,
    caller::Caller,
    catalog::{Catalog, Confirmation, Database, Kind, Tool},
    facts::Facts,
    permit::{BuiltInRequest, HeldCall, HttpRequest, LogRequest, Permit, Release, Request, SqlRequest},
    refusal::Refusal,
    rules,
    trace::Trace,
};

/// The arguments of a call that is refused whatever they hold are parsed only up to this length.
const MOST_REFUSED_BYTES: usize = 64 << 10;

pub struct Decision<'a, C, P> {
    pub verdict: Verdict<'a, C, P>,
    pub trace: Trace<'a>,
}

/// `C` and `P` are the `Credential` and `Parked` of the [`Facts`] that were used.
pub enum Verdict<'a, C, P> {
    /// Send it, on the permit's terms.
    Run(Permit<'a, C>),
    /// Send nothing, and give the client a preview to confirm.
    Preview(HeldCall<'a, C>),
    /// Send nothing, and park it until a person decides.
    Ask(HeldCall<'a, C>),
    /// Send nothing, and report on the parked call that it repeats.
    Repeat(P),
    Refuse(Refusal),
}

impl<'a, C, P> Verdict<'a, C, P> {
    /// The HTTP request that the call sends, now or once it is released.
    pub fn http_request(&self) -> Option<&HttpRequest<'a, C>> {
        let request = match self {
            Self::Run(permit) => permit.request(),
            Self::Preview(held) | Self::Ask(held) => &held.request,
            Self::Repeat(_) | Self::Refuse(_) => return None,
        };
        if let Request::Http(request) = request { Some(request) } else { None }
    }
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
    let read = read_arguments(call, admitted.as_deref().ok(), confirmation, facts);
    let (tool, (mut arguments, confirmed)) = (admitted?, read?);
    trace.confirmation = confirmation;

    // Step 7.
    call.check_tool(tool)?;
    let skip = if tool.takes_skip() && call.may_skip() { take_skip(&mut arguments)? } else { 0 };
    refuse_hidden_values(&arguments)?;
    tool.check_schema(&arguments)?;
    // An MCP client can only follow a parked call by repeating it. A repeat sends nothing, so it needs no identity.
    // Nor do the rules apply to it, because the approved call may have changed the state that they check.
    let may_repeat = confirmation == Some(Confirmation::Approval) && caller.surface == Surface::Mcp;
    if may_repeat
        && call.approval().is_none()
        && let Some(parked) = facts.parked(&tool, tool.route().and_then(|route| route.object(&arguments))).await?
    {
        return Ok(Verdict::Repeat(parked));
    }
    if let Some(rules) = &tool.get().rules {
        // Boxed, so that calls without rules do not carry its state.
        trace.unchecked_rules =
            Box::pin(rules::check(rules, caller, (&arguments, call.arguments_json().len()), facts)).await?;
    }

    // The request and the identity come before step 8, so that nobody is asked about a call that could not be sent.
    let is_dry_run = confirmation == Some(Confirmation::DryRun) && !confirmed;
    let request = build_request(tool, &arguments, is_dry_run, facts).await?;

    // Step 8.
    let tool = tool.get();
    let release = match (call.approval(), confirmation) {
        (Some(approval), _) if !tool.is_within_role_of(approval.approver) => return Err(Refusal::ApproverRole),
        (Some(approval), _) if approval.approver.scope() < Some(tool.least_scope) => {
            return Err(Refusal::ApproverScope(tool.least_scope));
        }
        (Some(approval), _) => Release::Approved(approval.action),
        (None, None) => Release::AtOnce,
        (None, Some(Confirmation::Approval)) => return Ok(Verdict::Ask(HeldCall { tool, arguments, request })),
        (None, Some(Confirmation::LocalPreview | Confirmation::DryRun)) if confirmed => {
            Release::Confirmed(facts.preview(tool).await?.ok_or_else(|| Refusal::NotPreviewed(tool.name.clone()))?)
        }
        (None, Some(Confirmation::LocalPreview)) => return Ok(Verdict::Preview(HeldCall { tool, arguments, request })),
        (None, Some(Confirmation::DryRun)) => Release::DryRun,
    };
    Ok(Verdict::Run(Permit::new(tool, release, skip, request)))
}

/// The arguments without `confirm`, and whether that was true. Only a two-phase call has it taken out: any other
/// tool's schema refuses it as an undeclared argument.
fn read_arguments(
    call: &Call<'_>,
    tool: Option<&Tool>,
    confirmation: Option<Confirmation>,
    facts: &mut impl Facts,
) -> Result<(Arguments, bool), Refusal> {
    let mut arguments = Arguments::parse(call.arguments_json()).map_err(Refusal::invalid)?;
    let confirm = if confirmation.is_some_and(Confirmation::is_two_phase) { arguments.remove("confirm") } else { None };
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

async fn build_request<'a, F: Facts>(
    tool: Admitted<'a>,
    arguments: &Arguments,
    is_dry_run: bool,
    facts: &mut F,
) -> Result<Request<'a, F::Credential>, Refusal> {
    let result = tool.get().result();
    Ok(match &tool.get().kind {
        Kind::Route(route) => {
            let message = match tool.has_dry_run() {
                true => route.build_with_confirm(arguments, !is_dry_run)?,
                false => route.build(arguments)?,
            };
            let credential = facts.credential(&route.upstream).await?;
            Request::Http(Box::new(HttpRequest { route, message, credential }))
        }
        Kind::SqlSchema(database) => Request::Sql(SqlRequest { database, statement: None, result }),
        Kind::SqlQuery(database) => {
            let statement = Box::pin(guard_sql(database, result, arguments, facts)).await?;
            Request::Sql(SqlRequest { database, statement: Some(statement), result })
        }
        Kind::Logs(logs) => Request::Log(LogRequest { logs, arguments: arguments.clone(), result }),
        Kind::BuiltIn(tool) => Request::BuiltIn(BuiltInRequest { tool: *tool, arguments: arguments.clone() }),
    })
}

/// The statement to send in place of the argument `sql`.
async fn guard_sql(
    database: &Database,
    result: &ResultShape,
    arguments: &Arguments,
    facts: &mut impl Facts,
) -> Result<String, Refusal> {
    let dialect = facts.sql_dialect(database)?;
    let sql = arguments.get("sql").and_then(Value::as_str).unwrap_or_default().to_owned();
    // The extra row shows whether there are more rows than are returned.
    let (tables, row_cap) = (database.settings.tables.clone(), u64::from(database.settings.max_rows) + 1);
    let result = result.clone();
    let rewritten = facts.compute("SQL guard", sql.len(), move || {
        let is_hidden = &|column: &str| is_hidden_column(column, &result);
        let rewrite = |dialect| Guard { dialect, tables: &tables, row_cap, is_hidden }.rewrite(&sql);
        match dialect {
            Some(dialect) => rewrite(dialect),
            // With no dialect known, a statement is refused only if every dialect refuses it.
            None => {
                rewrite(Dialect::Sqlite).or_else(|_| rewrite(Dialect::MySql)).or_else(|_| rewrite(Dialect::Postgres))
            }
        }
    });
    rewritten.await?.map_err(Refusal::invalid)
}
