//! One run of a chat: close what a crash left open, settle the cards, take the message, and let the model go on.

use std::sync::Arc;

use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};
use tonic::Status;
use toolgate_proto::{self as pb, Reason, run_response::Event, transcript_entry::Entry as Shown};

use self::{
    admission::{Admission, Admitted, Message},
    client::Client,
};
use crate::{
    Parts,
    entry::{Answer, Entry, OpenCall},
    failure::Failure,
    history::History,
    limits::RUN_TIME,
    person::Person,
    preamble::Preamble,
    request::Asked,
    store::Chat,
    wording,
};

mod admission;
mod calls;
mod cards;
mod client;
mod steps;

/// Boxed, because a channel makes room for many events at once.
pub(crate) type Events = mpsc::Receiver<Box<Event>>;

struct Run<'a> {
    parts: &'a Parts,
    person: Person,
    asked: Asked,
    chat: Chat<'a>,
    preamble: Arc<Preamble>,
    client: Client,
    /// Whether the transcript ends with something that the model has not been sent.
    unheard: bool,
    waiting: Vec<pb::Card>,
}

/// `opened` gets the run's events, or why it does not start.
pub(crate) async fn serve(
    parts: &Parts,
    person: Person,
    mut asked: Asked,
    opened: oneshot::Sender<Result<Events, Status>>,
) {
    let admission = Box::pin(admission::admit(parts, &person, &mut asked)).await;
    let (mut client, events) = Client::new(Instant::now() + RUN_TIME, parts.stopping.clone());
    // If nobody waits for them, the events are dropped, and the run sees a client that has hung up.
    let (chat, Admitted { preamble, history, message }) = match admission {
        Err(status) => return drop(opened.send(Err(status))),
        Ok(Admission::RateLimited(refusal)) => {
            client.send(Event::RateLimited(refusal)).await;
            return drop(opened.send(Ok(events)));
        }
        Ok(Admission::Admitted(chat, admitted)) => (chat, *admitted),
    };
    client.send(Event::Started(pb::RunStarted {})).await;
    drop(opened.send(Ok(events)));

    let mut run = Run { parts, person, asked, chat, preamble, client, unheard: history.unheard, waiting: Vec::new() };
    let was_unheard = run.unheard.then(|| run.chat.length());
    let ending = run.go(history, message).await;
    if run.unheard && was_unheard != Some(run.chat.length()) {
        // Without this note, a repeat of the request merely does not wake the model.
        let _ = run.save(vec![Entry::UNHEARD]).await;
    }
    // Released first, so that a client which answers the last event at once finds the chat free.
    run.chat.release().await;
    let last = match ending {
        Ok(()) => Event::Finished(pb::RunFinished { waiting: run.waiting }),
        Err(failure) => {
            let failed = pb::RunFailed::from(failure);
            tracing::info!(workspace = run.person.caller.workspace, code = failed.code, "a run failed");
            Event::Failed(failed)
        }
    };
    run.client.send(last).await;
}

impl Run<'_> {
    async fn go(&mut self, history: History, message: Message) -> Result<(), Failure> {
        let History { open_calls, open_cards, ended_cards, .. } = history;
        // A decision that comes too late changes nothing, and the person is shown why.
        for card in ended_cards {
            self.client.send(Event::Card(card)).await;
        }
        self.close_interrupted(&open_calls).await?;
        let settled = Box::pin(self.settle(open_cards)).await;
        match message {
            Message::New(entry) => {
                self.save(vec![*entry]).await?;
                self.unheard = true;
                // The person has moved on. Their cards stay valid, and hold nothing up.
                self.waiting.clear();
            }
            Message::Refused(failure) => return settled.and(Err(failure)),
            Message::None => {}
        }
        settled?;
        if self.unheard { self.converse().await } else { Ok(()) }
    }

    /// Calls are made one by one, each after the result before it is saved. So only the first can have been sent.
    async fn close_interrupted(&mut self, calls: &[OpenCall]) -> Result<(), Failure> {
        let Some((first, rest)) = calls.split_first() else { return Ok(()) };
        let unknown = Entry::result(first, Answer::error(Reason::OutcomeUnknown, wording::OUTCOME_UNKNOWN));
        self.save([unknown].into_iter().chain(not_made(rest, wording::NOT_MADE)).collect()).await?;
        self.unheard = true;
        Ok(())
    }

    /// Appends to the transcript, and only then shows the person.
    async fn save(&mut self, entries: Vec<Entry>) -> Result<(), Failure> {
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
    calls.iter().map(move |call| Entry::result(call, Answer::error(Reason::Unspecified, why)))
}
