//! What the registry has to tell audit. A message is stored with its change and kept until audit has it, so a stop
//! works while audit is down and is still recorded. Audit ignores repeats, so replicas may deliver the same message.

mod delivery;
mod message;

pub(crate) use self::{
    delivery::Outbox,
    message::{AuditRequest, OutboxMessage, admin_record},
};
