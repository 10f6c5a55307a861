//! What a page of the log shows, as its address has it, and the search that this stands for.

use serde::Deserialize;
use tonic::Status;
use toolgate_proto::{self as pb, ActionStatus, Named, Period, Timestamp};

use super::{PATH, wording::administrative_kind};
use crate::console::{
    Console, Person,
    admin::names::{Kind, Meant},
    time::{End, Zone},
};

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct View {
    pub user: String,
    pub tool: String,
    pub status: String,
    pub session: String,
    pub target: String,
    pub approver: String,
    /// Anything but empty means changes only.
    pub changes: String,
    pub since: String,
    pub until: String,
    pub zone: String,
    /// The period of the chart.
    pub period: String,
    /// The last action of the page before.
    pub before: String,
}

pub struct Search {
    pub request: pb::ListActionsRequest,
    pub user: Meant,
    pub tool: Meant,
    pub approver: Meant,
}

impl View {
    fn filters(&self) -> [(&str, &str); 9] {
        let Self { user, tool, status, session, target, approver, changes, since, until, .. } = self;
        [
            ("user", user),
            ("tool", tool),
            ("status", status),
            ("session", session),
            ("target", target),
            ("approver", approver),
            ("changes", changes),
            ("since", since),
            ("until", until),
        ]
    }

    pub fn is_filtered(&self) -> bool {
        self.filters().iter().any(|(_, value)| !value.is_empty())
    }

    /// The address of `path` with this view.
    pub fn link(&self, person: &Person, path: &str) -> String {
        let others = [("zone", &*self.zone), ("period", &self.period), ("before", &self.before)];
        person.link_with(path, &[&self.filters()[..], &others].concat())
    }

    /// The address of the first page of this view, after a change to it.
    pub fn changed(&self, person: &Person, change: impl FnOnce(&mut Self)) -> String {
        let mut view = Self { before: String::new(), ..self.clone() };
        change(&mut view);
        view.link(person, PATH)
    }

    pub fn unfiltered(&self) -> Self {
        Self { zone: self.zone.clone(), period: self.period.clone(), ..Self::default() }
    }

    pub fn zone(&self, person: &Person) -> Zone {
        Zone::named(&self.zone).unwrap_or(person.zone)
    }

    pub fn period(&self) -> Result<Period, Status> {
        chosen("period", &self.period, Period::Day)
    }

    pub fn time(&self, person: &Person, end: End) -> Result<Option<Timestamp>, Status> {
        let text = if end == End::Since { &self.since } else { &self.until }.trim();
        let unreadable = || Status::invalid_argument("give a day or a time, such as 2030-01-31 or 2030-01-31T14:00");
        (!text.is_empty()).then(|| self.zone(person).parse(text, end).ok_or_else(unreadable)).transpose()
    }

    pub async fn search(&self, console: &Console, person: &Person) -> Result<Search, Status> {
        if !self.zone.is_empty() && Zone::named(&self.zone).is_none() {
            return Err(Status::invalid_argument("there is no such time zone; choose one, such as Europe/Berlin"));
        }
        let (since, until) = (self.time(person, End::Since)?, self.time(person, End::Until)?);
        if since.zip(until).is_some_and(|(since, until)| since.seconds >= until.seconds) {
            return Err(Status::invalid_argument("the time range must end after it begins"));
        }
        let (user, mut tool, approver) = tokio::try_join!(
            Kind::User.meant(console, person, &self.user),
            Kind::Tool.meant(console, person, &self.tool),
            Kind::User.meant(console, person, &self.approver),
        )?;
        if let Some(kind) = administrative_kind(&tool.name) {
            tool = Meant { name: kind.into(), similar: Vec::new() };
        }
        let request = pb::ListActionsRequest {
            user: user.name.clone(),
            tool: tool.name.clone(),
            approved_by: approver.name.clone(),
            status: chosen("status", &self.status, ActionStatus::Unspecified)?.into(),
            session_id: self.session.clone(),
            target: path_of(&self.target),
            changes: !self.changes.is_empty(),
            since,
            until,
            ..Default::default()
        };
        Ok(Search { request, user, tool, approver })
    }
}

fn chosen<E: Named>(field: &str, name: &str, usual: E) -> Result<E, Status> {
    E::from_name(name).or(name.is_empty().then_some(usual)).ok_or_else(|| {
        let names: Vec<_> = E::ALL.iter().map(|value| value.name()).collect();
        Status::invalid_argument(format!("the {field} must be one of: {}", names.join(", ")))
    })
}

/// The path in a target that was copied from the log, with its method, or typed without its first slash.
pub fn path_of(target: &str) -> String {
    let path = match target.trim().split_once(" /") {
        Some((method, path)) if method.chars().all(|it| it.is_ascii_alphabetic()) => format!("/{path}"),
        _ => target.trim().into(),
    };
    if path.is_empty() || path.starts_with('/') || path.contains("://") { path } else { format!("/{path}") }
}
