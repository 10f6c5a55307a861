//! Answers the built-in tools. `execute` treats them as one more kind of upstream.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value, json};
use toolgate_domain::TokenKind;
use toolgate_policy::{self as policy, BuiltIn, BuiltInRequest, ConsolePages, Lookup, Refusal, Route};

use super::{Call, CallOptions, Completion, Pipeline};
use crate::{
    callers::CallerContext,
    discovery::{
        capabilities::{self, ScopePage},
        chart, current_resource, describe, search,
    },
    peers::{SERVICE_TIMEOUT, service_deadline},
    records::{Provenance, Recorded},
    results::{Outcome, Output},
    upstream::{Delivery, Prepared},
};

pub(super) struct BuiltInCall<'a> {
    pipeline: &'a Pipeline,
    context: &'a CallerContext,
    options: &'a CallOptions,
    provenance: Provenance,
    is_exposed: bool,
    request: BuiltInRequest,
}

#[async_trait]
impl Prepared for BuiltInCall<'_> {
    fn timeout(&self) -> Duration {
        SERVICE_TIMEOUT
    }

    async fn send(self: Box<Self>, _: Recorded) -> Delivery {
        let answer = self.answer().await;
        Delivery::Answered(answer.map_or_else(Outcome::from, |output| Outcome::succeeded(output, String::new())))
    }
}

impl<'a> BuiltInCall<'a> {
    pub(super) fn new(call: &Call<'a>, request: BuiltInRequest) -> Self {
        let Call { pipeline, context, options, .. } = *call;
        let (provenance, is_exposed) = (call.record.provenance.clone(), call.is_exposed());
        Self { pipeline, context, options, provenance, is_exposed, request }
    }

    fn pages(&self) -> ConsolePages<'_> {
        self.pipeline.pages(&self.context.caller.workspace, &self.options.public_url)
    }

    async fn answer(&self) -> Result<Output, Refusal> {
        let (caller, catalog, arguments) = (&self.context.caller, self.context.catalog(), &self.request.arguments);
        match self.request.tool {
            BuiltIn::DescribeCapabilities => {
                let (privileges, notes) = self.privileges().await;
                let page = match self.context.token.kind {
                    TokenKind::Grant => {
                        ScopePage::Own(self.pages().link(&format!("connections/{}", self.context.token.id)))
                    }
                    _ => ScopePage::Administrators(self.pages().link("tokens")),
                };
                let is_exposed = self.options.untrusted_tool.get().is_some() || self.is_exposed;
                let mut output =
                    capabilities::describe(caller, (catalog, &self.context.view()), page, privileges, is_exposed);
                output.notes = notes;
                Ok(output)
            }
            BuiltIn::SearchTools => {
                search::search(caller, catalog, (self.context.search_index(), &self.context.view()), arguments).await
            }
            BuiltIn::DescribeTool => describe::describe(caller, catalog, arguments),
            BuiltIn::SuggestNextSteps => Ok(Output::json(arguments.as_value().to_string(), None)),
            BuiltIn::GetCurrentResource => {
                let Some(view) = catalog.definitions.assistant.view_of(&self.options.view_url) else {
                    return Ok(current_resource::unknown());
                };
                let resource = match &view.tool {
                    Some(tool) => Some(self.read(tool, &view.arguments.canonical()).await?),
                    None => None,
                };
                Ok(current_resource::describe(view, resource.as_ref())?.made_from(resource.unwrap_or_default()))
            }
            BuiltIn::GetAnalyticsChart => {
                let (tool, arguments_json) = chart::source(caller, catalog, arguments)?;
                let rows = self.read(tool, &arguments_json).await?;
                Ok(chart::draw(tool, &rows, arguments)?.made_from(rows))
            }
        }
    }

    /// Reads through one of the app's tools. That is a call of its own, with every step and its own record.
    async fn read(&self, tool: &str, arguments_json: &str) -> Result<Output, Refusal> {
        let (input, provenance) = (policy::Call::from_built_in(tool, arguments_json), self.provenance.clone());
        let mut call = Call::begin(self.pipeline, self.context, &input, self.options, provenance, service_deadline());
        // Boxed, so that the built-in tools that read nothing do not carry a call's state.
        match Box::pin(call.attempt(&input)).await {
            Ok(Completion::Ran { output, .. }) => Ok(output),
            Ok(Completion::Previewed { .. } | Completion::Parked(_) | Completion::RanEarlier(..)) => {
                Err(Refusal::invalid(format!("{tool} asks first, so call it directly")))
            }
            Err(failure) => Err(call.record_failure(failure).await.1),
        }
    }

    /// Each app's own account of the user's privileges, or why there is none, and the notes on them.
    async fn privileges(&self) -> (Map<String, Value>, Vec<String>) {
        let (mut privileges, mut notes) = (Map::new(), Vec::new());
        for (route, lookup) in self.request.privilege_lookups(self.context.catalog(), &self.context.caller) {
            let account = match self.look_up(route, lookup).await {
                Ok(output) => {
                    notes.extend(output.notes.iter().map(|note| format!("Of `{}`: {note}", route.upstream.name)));
                    serde_json::from_str(output.body()).unwrap_or_else(|_| output.body().into())
                }
                Err(refusal) => json!({ "error": refusal.for_member(self.pages()) }),
            };
            privileges.insert(route.upstream.name.clone(), account);
        }
        (privileges, notes)
    }

    async fn look_up(&self, route: &Route, lookup: Result<Lookup, Refusal>) -> Result<Output, Refusal> {
        let (holder, lookup) = (self.pipeline.holder(self.context, &self.options.public_url), lookup?);
        let credential = self.pipeline.identities.obtain(holder, &route.upstream).await?;
        let app = self.context.upstreams().app(&route.upstream)?;
        let slot = app.slot(holder.caller, service_deadline()).await?;
        let answer = app.look_up_route(route, lookup, credential, &slot).await.answer;
        if route.is_untrusted() {
            self.pipeline.expose(self.context, self.options, "describe_capabilities").await?;
        }
        answer
    }
}
