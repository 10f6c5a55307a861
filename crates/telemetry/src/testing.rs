//! Lets a test have a subscriber of its own.

use parking_lot::Mutex;
use tracing::Subscriber;

/// Tests take turns, because `tracing` enables a call site for all threads if any live subscriber wants it.
pub(crate) fn subscribe_alone(subscriber: impl Subscriber + Send + Sync) -> impl Sized {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock();
    (tracing::subscriber::set_default(subscriber), turn)
}
