//! Whether a run may start. Nothing is appended here, and the rate limit comes last, so a refusal uses up nothing.

use std::sync::Arc;

use tokio::time::Instant;
use tonic::Status;
use toolgate_ids::{MessageId, sha256};

use crate::{
    context::Context,
    failure::Failure,
    limits::{CHAT_LOCK_INTERVAL, CHAT_LOCK_TIMEOUT},
    peers::RateLimited,
    person::Person,
    preamble::Preamble,
    request::RunInput,
    store::{Chat, StoreError},
    transcript::{Entry, History, UserMessage},
    wording,
};

pub(super) enum Admission<'a> {
    Admitted(Chat<'a>, Box<Admitted>),
    RateLimited(RateLimited),
}

pub(super) struct Admitted {
    pub preamble: Arc<Preamble>,
    pub history: History,
    pub message: Message,
}

pub(super) enum Message {
    New(Box<Entry>),
    /// The model has had the whole chat, and is to take up its unfinished answer again.
    Retry,
    /// The message is new, but the chat is full.
    Refused(Failure),
    /// The request has no message, or the chat already holds it.
    None,
}

pub(super) async fn admit<'a>(
    context: &'a Context,
    person: &Person,
    input: &mut RunInput,
) -> Result<Admission<'a>, Status> {
    let mut chat = take_chat(context, person, &input.session_id).await?;
    let refused = match prepare(context, person, input, &mut chat).await {
        Ok(admitted) => match over_limit(context, person, &admitted.message).await {
            Ok(None) => return Ok(Admission::Admitted(chat, Box::new(admitted))),
            Ok(Some(refusal)) => Ok(Admission::RateLimited(refusal)),
            Err(status) => Err(status),
        },
        Err(status) => Err(status),
    };
    chat.release().await;
    refused
}

async fn take_chat<'a>(context: &'a Context, person: &Person, session_id: &str) -> Result<Chat<'a>, StoreError> {
    let deadline = Instant::now() + CHAT_LOCK_TIMEOUT;
    loop {
        match context.store.take(person.chat(session_id), person.settings.transcript_ttl).await {
            Err(StoreError::Taken) if Instant::now() < deadline => tokio::time::sleep(CHAT_LOCK_INTERVAL).await,
            taken => return taken,
        }
    }
}

async fn prepare(
    context: &Context,
    person: &Person,
    input: &mut RunInput,
    chat: &mut Chat<'_>,
) -> Result<Admitted, Status> {
    let mut history = History::of(chat.load().await?);
    history.ended_cards.retain(|card| input.decisions.on(card.action.id()).is_some());
    let message = match unless_repeated(input.message.take(), &history)? {
        Some(_) if chat.is_full() => Message::Refused(Failure::ChatFull),
        Some(message) => Message::New(Box::new(user_entry(context, person, message, input, &history).await?)),
        // An unknown action is an error only without a new message, so that a client whose chat has expired can go on.
        None if !input.decisions.are_all_on(&history.parked) => {
            return Err(Status::not_found("this chat has parked no action with this id"));
        }
        None if chat.length() == 0 => return Err(StoreError::NoSuchChat.into()),
        None if input.retry && chat.unfinished.is_some() && !history.has_unsent => match chat.is_full() {
            true => Message::Refused(Failure::ChatFull),
            false => Message::Retry,
        },
        None => Message::None,
    };
    let preamble = match chat.preamble().await? {
        Some(frozen) => frozen,
        None => context.gate.new_preamble(person).await?,
    };
    Ok(Admitted { preamble: context.preambles.share(preamble)?, history, message })
}

fn unless_repeated(message: Option<UserMessage>, history: &History) -> Result<Option<UserMessage>, Status> {
    let Some(message) = message else { return Ok(None) };
    match history.messages.get(&message.id) {
        None => Ok(Some(message)),
        Some(held) if *held == sha256(message.text.as_bytes()) => Ok(None),
        Some(_) => Err(Status::failed_precondition(
            "this chat already holds a message with this id and other text; give the new message an id of its own",
        )),
    }
}

async fn user_entry(
    context: &Context,
    person: &Person,
    mut message: UserMessage,
    input: &RunInput,
    history: &History,
) -> Result<Entry, Status> {
    let page = context.gate.resolve_view(person, &input.view_url).await?;
    if message.id.is_empty() {
        message.id = MessageId::new(context.clock.now()).to_string();
    }
    let told = wording::message(&message.text, &page, input.view_is_unsaved, context.clock.now());
    Ok(Entry::user(message, if history.unanswered { format!("{}\n\n{told}", wording::ABANDONED) } else { told }))
}

/// Only a new message counts against the limit, and a retry of what the model has already been sent.
async fn over_limit(context: &Context, person: &Person, message: &Message) -> Result<Option<RateLimited>, Status> {
    match message {
        Message::New(_) | Message::Retry => context.limiter.take(person).await,
        Message::Refused(_) | Message::None => Ok(None),
    }
}
