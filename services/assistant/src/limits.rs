//! The bounds on a request, a run and a chat. docs/assistant.md states each.

use std::time::Duration;

pub(crate) const ID_BYTES: usize = 128;
pub(crate) const MESSAGE_BYTES: usize = 32 << 10;
pub(crate) const URL_BYTES: usize = 8 << 10;
pub(crate) const DECISIONS: usize = 200;

/// Concurrent runs in one process.
pub(crate) const RUNS: usize = 2000;
/// Concurrent token checks at the gate.
pub(crate) const AUTHENTICATIONS: usize = 32;
/// Requests to the model in one run.
pub(crate) const STEPS: usize = 20;
pub(crate) const RUN_TIME: Duration = Duration::from_mins(10);
/// Model tokens, input and output together, over all of a run's steps.
pub(crate) const RUN_TOKENS: u64 = 1_000_000;
/// Unless the manifest sets another limit.
pub(crate) const STEP_OUTPUT_TOKENS: u32 = 8192;
pub(crate) const STEP_CALLS: usize = 16;

/// A chat's stored size, without its files. Calls that were begun still get their results once it is reached.
pub(crate) const CHAT_BYTES: usize = 4 << 20;
/// The files of a chat's answers, as base64. Every request to the model holds them all.
pub(crate) const CHAT_FILE_BYTES: usize = 8 << 20;
pub(crate) const CHAT_FILES: usize = 20;
/// A longer call of the model's is kept without its files.
pub(crate) const KEPT_CALL_BYTES: usize = 32 << 10;
/// Chats on one page of a list.
pub(crate) const LISTED_CHATS: u16 = 50;
pub(crate) const TITLE_CHARACTERS: usize = 80;
/// How often a process with runs asks whether another replica was told to stop one.
pub(crate) const STOP_INTERVAL: Duration = Duration::from_millis(250);
/// How long a crashed run keeps its chat.
pub(crate) const LEASE: Duration = Duration::from_secs(15);
/// How long a second run waits for the chat, or a deletion for a run to stop.
pub(crate) const CHAT_LOCK_TIMEOUT: Duration = Duration::from_secs(2);
pub(crate) const CHAT_LOCK_INTERVAL: Duration = Duration::from_millis(200);
/// A client that takes no event for this long has hung up.
pub(crate) const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long to queue for a token check or a database write, when many runs start or end at once.
pub(crate) const QUEUE_TIMEOUT: Duration = Duration::from_secs(30);
/// Bounds a request to another service that dispatches nothing.
pub(crate) const SERVICE_TIMEOUT: Duration = Duration::from_millis(4800);
