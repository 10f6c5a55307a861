//! What a call adds to its caller's history: exposure before untrusted text is released, and vouched destinations.

use tokio::time::{Instant, sleep_until};
use toolgate_domain::Surface;
use toolgate_manifest::Arguments;
use toolgate_policy::{Refusal, Release, Terms, Tool};

use super::{Call, CallOptions, Pipeline};
use crate::{
    approvals::{CallKey, Card},
    callers::{CallerContext, first_few},
    results::{Outcome, Output, remove_echoes, vouched},
};

/// What a chat holds so far. The message `ChatFacts` in `gating.proto` describes the fields.
pub(crate) struct Chat {
    pub untrusted_tools: Vec<String>,
    pub typed: Vec<String>,
}

impl Pipeline {
    /// Must have succeeded before any text of the untrusted `tool` is released. A chat keeps its own exposure.
    pub(super) async fn expose(
        &self,
        context: &CallerContext,
        options: &CallOptions,
        tool: &str,
    ) -> Result<(), Refusal> {
        if options.chat.is_none() {
            let holds_from = self.directory.expose(context, tool, self.clock.now()).await?;
            if Instant::now() < holds_from {
                sleep_until(holds_from).await;
            }
        }
        options.untrusted_tool.get_or_init(|| tool.into());
        Ok(())
    }

    /// For a card that goes to its caller. If that cannot be exposed, the card loses the app's text.
    pub(super) async fn expose_to_card(&self, context: &CallerContext, options: &CallOptions, card: &mut Card) {
        let has_answer = card.is_untrusted && (card.ending.is_some() || !card.shown.dry_run_json.is_empty());
        // The assistant gives its model only the envelope, which has no target.
        let has_target = card.shown.target.is_some()
            && options.chat.is_none()
            && context.catalog().tool(&card.tool).is_some_and(Tool::has_untrusted_target);
        if (has_answer || has_target) && self.expose(context, options, &card.tool).await.is_err() {
            (card.ending, card.shown) = Default::default();
        }
    }
}

impl Call<'_> {
    pub(super) fn is_exposed(&self) -> bool {
        match &self.options.chat {
            Some(chat) => !chat.untrusted_tools.is_empty(),
            None => self.context.is_exposed(self.pipeline.clock.now()),
        }
    }

    pub(super) fn untrusted_tools(&self) -> Vec<String> {
        match &self.options.chat {
            Some(chat) => first_few(chat.untrusted_tools.iter()),
            None => self.context.untrusted_tools(self.pipeline.clock.now()),
        }
    }

    /// A change is not sent unless its answer can then be released.
    pub(super) async fn expose_before_sending(&self, terms: &Terms<'_>) -> Result<(), Refusal> {
        if terms.tool().effect.changes_state() && answers_untrusted_text(terms) && self.options.chat.is_none() {
            let now = self.pipeline.clock.now();
            Box::pin(self.pipeline.directory.expose(self.context, &terms.tool().name, now)).await?;
        }
        Ok(())
    }

    /// For a call that the app has answered. Returns the outcome that may be released.
    pub(super) async fn take_in(&self, terms: &Terms<'_>, outcome: Outcome) -> Outcome {
        let tool = terms.tool();
        if answers_untrusted_text(terms)
            && let Err(refusal) = self.pipeline.expose(self.context, self.options, &tool.name).await
        {
            let lost = "the call was sent, and its answer is left out because toolgate's registry cannot answer";
            let refusal = if tool.effect.changes_state() { Refusal::OutcomeUnknown(lost.into()) } else { refusal };
            return Outcome::failed(refusal, format!("{}, not released", outcome.summary));
        }
        if let (Ok(output), false) = (&outcome.answer, terms.release() == Release::DryRun) {
            self.vouch(terms, output).await;
        }
        outcome
    }

    /// If the registry does not take the values, they stay unknown, and the answer is released all the same.
    async fn vouch(&self, terms: &Terms<'_>, output: &Output) {
        let Some(route) = terms.tool().route().filter(|route| !route.result.vouches.is_empty()) else { return };
        let (directory, now) = (&self.pipeline.directory, self.pipeline.clock.now());
        let mut values = directory.not_yet_vouched(self.context, vouched(output, &route.result.vouches), now);
        if values.is_empty() {
            return;
        }
        // An approved call does not know what its chat had read, and approving is not remembering.
        let is_own_choice = !self.is_exposed()
            && !self.context.catalog().definitions.trust.always
            && !matches!(terms.release(), Release::Approved(_));
        if !is_own_choice {
            let Ok(arguments) = Arguments::parse(self.arguments_json) else { return };
            remove_echoes(&mut values, &arguments);
        }
        if !values.is_empty() {
            let _ = Box::pin(directory.vouch_for(self.context, route, &values, now)).await;
        }
    }

    /// Comes before a call parks for its caller's exposure, so that its repeat is recognised even if that reason ends.
    pub(super) async fn note_parking(&mut self, tool: &Tool) -> Result<(), Refusal> {
        if self.context.caller.surface == Surface::Mcp {
            let (Pipeline { directory, clock, .. }, started) = (self.pipeline, Instant::now());
            directory.note_parking(self.context, self.key(tool).short(), clock.now()).await?;
            self.deadline += started.elapsed();
        }
        Ok(())
    }

    /// Comes only once such a call has parked: a repeat that finds this mark and no parked call may run at once.
    pub(super) async fn watch(&self, key: &CallKey, card: &Card) {
        // It ends with the card, so it never outlasts the call's own entry.
        let now = self.pipeline.clock.now();
        let Some(lifetime) = card.expires.and_then(|expires| expires.duration_since(now).ok()) else { return };
        // An error is ignored: without the mark, a later repeat parks anew.
        let _ = self.pipeline.approvals.store.put_watched(key, lifetime, self.deadline).await;
    }
}

/// The answer to an approved call is stored, and exposes whoever fetches it.
fn answers_untrusted_text(terms: &Terms<'_>) -> bool {
    terms.tool().is_untrusted() && !matches!(terms.release(), Release::Approved(_))
}
