//! Workspaces, and what each offers: its manifest and its tools' switches.

mod apply;
mod difference;
mod revision;
mod snapshot;
mod switch_list;
mod switches;
mod workspaces;

pub(crate) use self::{
    difference::{ApplyReport, credential_origin},
    snapshot::Snapshot,
    workspaces::Workspace,
};
