//! One run of a chat: close what a crash left open, settle the cards, take the message, and let the model go on.

use std::sync::Arc;

use tokio::{sync::oneshot, time::Instant};
use tonic::Status;

use self::{
    admission::{Admission, Admitted, Message},
    client::{Client, Events},
};
use crate::{
    context::Context,
    event::Event,
    failure::Failure,
    limits::RUN_TIME,
    person::Person,
    preamble::Preamble,
    request::RunInput,
    store::Chat,
    transcript::{Answer, Card, ChatFacts, Entry, History, OpenCall, Shown},
    wording,
};

mod admission;
mod ask;
mod calls;
mod cards;
mod client;
mod steps;

struct Run<'a> {
    context: &'a Context,
    person: Person,
    input: RunInput,
    chat: Chat<'a>,
    preamble: Arc<Preamble>,
    client: Client,
    /// Whether the transcript ends with something that the model has not been sent.
    has_unsent: bool,
    waiting: Vec<Card>,
    facts: ChatFacts,
}

/// `opened` gets the run's events, or why it does not start.
pub(crate) async fn serve(
    context: &Context,
    person: Person,
    mut input: RunInput,
    opened: oneshot::Sender<Result<Events, Status>>,
) {
    let admission = Box::pin(admission::admit(context, &person, &mut input)).await;
    let (mut client, events) = Client::new(Instant::now() + RUN_TIME, context.stopping.clone());
    // If nobody waits on `opened`, the events are dropped, and the run sees a client that has hung up.
    let (chat, Admitted { preamble, mut history, message }) = match admission {
        Err(status) => return drop(opened.send(Err(status))),
        Ok(Admission::RateLimited(refusal)) => {
            client.send(Event::RateLimited(refusal)).await;
            return drop(opened.send(Ok(events)));
        }
        Ok(Admission::Admitted(chat, admitted)) => (chat, *admitted),
    };
    (client.stopped, client.may_leave) = (chat.stopped.clone(), input.keep_running);
    client.send(Event::Started).await;
    drop(opened.send(Ok(events)));

    let (has_unsent, facts) = (history.has_unsent, std::mem::take(&mut history.facts));
    let mut run = Run { context, person, input, chat, preamble, client, has_unsent, waiting: Vec::new(), facts };
    let marked_length = run.has_unsent.then(|| run.chat.length());
    let ending = run.advance(history, message).await;
    if run.has_unsent && marked_length != Some(run.chat.length()) {
        // A failure is harmless: without the marker, a repeat of the request only fails to wake the model.
        let _ = run.save(vec![Entry::UNSENT_MARKER]).await;
    }
    // Released first, so that a client which answers the last event at once finds the chat free.
    run.chat.release().await;
    let last = match ending {
        Ok(()) => Event::Finished { waiting: run.waiting },
        Err(failure) => {
            let (code, cause) = failure.code_and_message();
            tracing::info!(workspace = run.person.workspace, code, cause, "a run failed");
            Event::Failed(failure)
        }
    };
    run.client.send(last).await;
}

impl Run<'_> {
    /// A run that adds nothing and does not ask the model leaves the chat as finished or unfinished as it was.
    async fn advance(&mut self, history: History, message: Message) -> Result<(), Failure> {
        let length = self.chat.length();
        let ending = match self.take_input(history, message).await {
            Ok(()) if self.has_unsent => self.converse().await,
            taken if self.chat.length() == length => return taken,
            taken => taken,
        };
        self.chat.unfinished = ending.as_ref().err().map(Into::into);
        ending
    }

    async fn take_input(&mut self, history: History, message: Message) -> Result<(), Failure> {
        let History { open_calls, open_cards, ended_cards, .. } = history;
        // A decision that comes too late changes nothing, and the person is shown why.
        for card in ended_cards {
            self.client.send(Event::Card(card.into())).await;
        }
        self.close_interrupted(&open_calls).await?;
        let settled = Box::pin(self.settle(open_cards)).await;
        match message {
            Message::New(entry) => {
                self.save(vec![*entry]).await?;
                self.has_unsent = true;
                // After a new message, earlier cards stay valid but the run no longer waits for them.
                self.waiting.clear();
            }
            Message::Retry => {
                self.save(vec![Entry::retry()]).await?;
                self.has_unsent = true;
            }
            Message::Refused(failure) => return settled.and(Err(failure)),
            Message::None => {}
        }
        settled
    }

    /// Calls are made one by one, each after the result before it is saved. So only the first can have been sent.
    async fn close_interrupted(&mut self, calls: &[OpenCall]) -> Result<(), Failure> {
        let Some((first, rest)) = calls.split_first() else { return Ok(()) };
        let unknown = Entry::result(first, Answer::outcome_unknown());
        self.save([unknown].into_iter().chain(not_made(rest, wording::NOT_MADE)).collect()).await?;
        self.has_unsent = true;
        Ok(())
    }

    fn files_entry(&self, files: Vec<toolgate_proto::File>, call_id: Option<&str>) -> Option<Entry> {
        self.chat.files.entry(files, call_id, self.person.settings.model.api())
    }

    /// Appends to the transcript, and only then shows the person.
    async fn save(&mut self, entries: Vec<Entry>) -> Result<(), Failure> {
        entries.iter().for_each(|entry| self.facts.add(entry));
        if !entries.is_empty() {
            Box::pin(self.chat.append(&entries, &self.preamble.body)).await?;
        }
        for shown in entries.into_iter().filter_map(|entry| entry.shown) {
            let events = match shown {
                Shown::User(_) => Vec::new(),
                Shown::Model(message) => message.calls.into_iter().map(Event::ToolCall).collect(),
                Shown::ToolResult(result) => vec![Event::ToolResult(result)],
                Shown::Card(card) => vec![Event::Card(card)],
            };
            for event in events {
                self.client.send(event).await;
            }
        }
        Ok(())
    }
}

fn not_made<'a>(calls: &'a [OpenCall], why: &'a str) -> impl Iterator<Item = Entry> + 'a {
    calls.iter().map(move |call| Entry::result(call, Answer::error(None, why)))
}
