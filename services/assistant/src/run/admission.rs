//! Whether a run may start. Nothing is appended here, and the rate limit comes last, so a refusal uses up nothing.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use tonic::Status;
use toolgate_ids::{MessageId, sha256};
use toolgate_proto::{self as pb, Reason, Surface};

use crate::{
    Parts,
    entry::Entry,
    failure::Failure,
    history::History,
    limits::WAIT_FOR_CHAT,
    person::{Person, ask},
    preamble::Preamble,
    request::Asked,
    store::{Chat, Fault},
    wording,
};

const TRY_EVERY: Duration = Duration::from_millis(200);

pub(super) enum Admission<'a> {
    Admitted(Chat<'a>, Box<Admitted>),
    RateLimited(pb::Refusal),
}

pub(super) struct Admitted {
    pub preamble: Arc<Preamble>,
    pub history: History,
    pub message: Message,
}

pub(super) enum Message {
    New(Box<Entry>),
    /// It is new, and no model could answer it.
    Refused(Failure),
    /// There is none, or the chat already holds it.
    None,
}

pub(super) async fn admit<'a>(parts: &'a Parts, person: &Person, asked: &mut Asked) -> Result<Admission<'a>, Status> {
    let mut chat = take_chat(parts, person, &asked.session_id).await?;
    let refused = match prepare(parts, person, asked, &mut chat).await {
        Ok(admitted) => match over_limit(parts, person, &admitted.message).await {
            Ok(None) => return Ok(Admission::Admitted(chat, Box::new(admitted))),
            Ok(Some(refusal)) => Ok(Admission::RateLimited(refusal)),
            Err(status) => Err(status),
        },
        Err(status) => Err(status),
    };
    chat.release().await;
    refused
}

async fn take_chat<'a>(parts: &'a Parts, person: &Person, session_id: &str) -> Result<Chat<'a>, Fault> {
    let give_up = Instant::now() + WAIT_FOR_CHAT;
    loop {
        match parts.store.take(person.chat(session_id), person.transcript_ttl()).await {
            Err(Fault::Taken) if Instant::now() < give_up => tokio::time::sleep(TRY_EVERY).await,
            taken => return taken,
        }
    }
}

async fn prepare(parts: &Parts, person: &Person, asked: &mut Asked, chat: &mut Chat<'_>) -> Result<Admitted, Status> {
    let mut history = History::of(chat.load().await?);
    history
        .ended_cards
        .retain(|card| card.action.as_ref().is_some_and(|ended| asked.decisions.contains_key(&ended.id)));
    let message = match unless_repeated(asked.message.take(), &history)? {
        Some(_) if chat.is_full() => Message::Refused(Failure::ChatFull),
        Some(message) => Message::New(Box::new(in_context(parts, person, message, &asked.view_url, &history).await?)),
        // Beside a new message such a decision is ignored, so that a client whose chat has expired can go on.
        None if asked.decisions.keys().any(|id| !history.parked.contains(id)) => {
            return Err(Status::not_found("this chat has parked no action with this id"));
        }
        None => Message::None,
    };
    let preamble = match chat.preamble().await? {
        Some(frozen) => frozen,
        None => {
            let request = pb::ListToolsRequest { only_surface: Surface::Assistant.into(), ..Default::default() };
            Preamble::write(person, ask("gate", parts.gating.list_tools(person.request(request))).await?.tools)
        }
    };
    Ok(Admitted { preamble: parts.preambles.share(preamble)?, history, message })
}

fn unless_repeated(message: Option<pb::UserMessage>, history: &History) -> Result<Option<pb::UserMessage>, Status> {
    let Some(message) = message else { return Ok(None) };
    match history.messages.get(&message.id) {
        None => Ok(Some(message)),
        Some(held) if *held == sha256(message.text.as_bytes()) => Ok(None),
        Some(_) => Err(Status::failed_precondition(
            "this chat already holds a message with this id and other text; give the new message an id of its own",
        )),
    }
}

async fn in_context(
    parts: &Parts,
    person: &Person,
    mut message: pb::UserMessage,
    url: &str,
    history: &History,
) -> Result<Entry, Status> {
    let view = match url {
        "" => pb::ResolveViewResponse::default(),
        url => {
            ask("gate", parts.gating.resolve_view(person.request(pb::ResolveViewRequest { url: url.into() }))).await?
        }
    };
    if message.id.is_empty() {
        message.id = MessageId::new(parts.clock.now()).to_string();
    }
    let told = wording::message(&message.text, url, &view, parts.clock.now());
    Ok(Entry::user(message, if history.unanswered { format!("{}\n\n{told}", wording::ABANDONED) } else { told }))
}

async fn over_limit(parts: &Parts, person: &Person, message: &Message) -> Result<Option<pb::Refusal>, Status> {
    if !matches!(message, Message::New(_)) {
        return Ok(None);
    }
    let (limit, period_ms) = (person.settings.message_limit, person.settings.message_period_ms);
    let key = format!("messages:{}:{}", person.caller.workspace, person.caller.user);
    let taking = parts.ratelimit.take(parts.service.request(pb::TakeRequest { key, limit, period_ms }));
    // Whatever ratelimit has against us, it is no verdict on the person's token.
    let taking = async { taking.await.map_err(|status| Status::unavailable(status.message())) };
    let pb::TakeResponse { admitted, retry_after_ms } = ask("rate limiter", taking).await?;
    let period = humantime::format_duration(Duration::from_millis(period_ms));
    let seconds = retry_after_ms.div_ceil(1000);
    Ok((!admitted).then(|| pb::Refusal {
        reason: Reason::RateLimited.into(),
        message: format!("the limit of {limit} messages in {period} is used up; try again in {seconds} s"),
        retry_after_ms,
    }))
}
