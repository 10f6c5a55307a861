//! Workspaces, and what each offers: its manifest and its tools' switches.

mod apply;
mod description;
mod difference;
mod revision;
mod snapshot;
mod switch_list;
mod switches;
mod workspaces;

pub(crate) use self::{apply::Mode, difference::ApplyReport, snapshot::Snapshot, workspaces::Workspace};
