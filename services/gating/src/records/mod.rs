//! What the audit log says of calls, and gating's client of it.

mod rate_limited;
mod record;
mod recorder;
mod wire;

pub(crate) use record::{Event, Provenance, Record, Stream};
pub(crate) use recorder::{NotRecorded, OwnSearch, Recorded, Recorder};
