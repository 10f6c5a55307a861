//! `toolgate audit list --follow`: prints each event once, through restarts of the server and of itself.

use std::{
    convert::Infallible,
    fs::{File, TryLockError},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use futures::TryStreamExt;
use tonic::{Code, Status};
use toolgate_proto::{
    Action, Event, FollowEventsRequest, FollowEventsResponse, ListActionsRequest, Named, Timestamp,
    audit_service_server::AuditService,
};

use crate::{
    files::{read_line, write_atomically},
    operate::connection::Operator,
    output::{self, Row},
    settings::{Settings, environment::AUDIT_URL},
};

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

struct Follower<'a> {
    filters: ListActionsRequest,
    cursor: String,
    cursor_file: Option<&'a Path>,
    settings: &'a Settings,
    /// The connection state that was last reported to the user.
    is_connected: Option<bool>,
}

enum Stop {
    /// Trying again may help.
    Disconnected(String),
    Failed(anyhow::Error),
}

impl From<Status> for Stop {
    fn from(status: Status) -> Self {
        use Code::{FailedPrecondition, InvalidArgument, PermissionDenied, Unauthenticated, Unimplemented};
        match status.code() {
            FailedPrecondition | InvalidArgument | PermissionDenied | Unauthenticated | Unimplemented => {
                Self::Failed(anyhow::Error::new(status).context("cannot follow the log"))
            }
            _ => Self::Disconnected(status.message().into()),
        }
    }
}

pub async fn follow(mut filters: ListActionsRequest, cursor_file: Option<&Path>, settings: &Settings) -> Result<()> {
    let _lock = cursor_file.map(lock).transpose()?;
    let cursor = cursor_file.map(read_line).transpose()?.flatten().unwrap_or_default();
    // `--since` applies only without a cursor, or it would hide events after a longer absence.
    filters.since = filters.since.filter(|_| cursor.is_empty());
    let mut follower = Follower { filters, cursor, cursor_file, settings, is_connected: None };
    // A signal takes effect between two pages, when the cursor's file and the output agree.
    let stop = toolgate_rpc::shutdown::on_signal(Duration::ZERO).context("cannot listen for signals")?.due;
    stop.run_until_cancelled(follower.keep_following()).await.unwrap_or(Ok(()))
}

/// The lock is on a file beside the cursor's, which is replaced at every page.
fn lock(cursor_file: &Path) -> Result<File> {
    let mut path = cursor_file.as_os_str().to_owned();
    path.push(".lock");
    let failed = || format!("cannot lock {}", path.display());
    let file = File::options().append(true).create(true).open(&path).with_context(failed)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            bail!("another follower is using {}; give each its own --cursor-file", cursor_file.display())
        }
        Err(TryLockError::Error(error)) => Err(error).with_context(failed),
    }
}

impl Follower<'_> {
    async fn keep_following(&mut self) -> Result<()> {
        loop {
            let Err(stop) = self.follow().await;
            match stop {
                Stop::Failed(error) => return Err(error),
                Stop::Disconnected(cause) => self.announce(false, &format!("Lost the log ({cause}); reconnecting.")),
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn follow(&mut self) -> Result<Infallible, Stop> {
        // A server that has restarted on its data folder may have a new address.
        let audit =
            Operator::connect(AUDIT_URL, self.settings).map_err(|error| Stop::Disconnected(error.to_string()))?;
        let request = FollowEventsRequest {
            workspace: self.filters.workspace.clone(),
            cursor: self.cursor.clone(),
            from_oldest: self.filters.since.is_some(),
        };
        let mut pages = audit.remote.follow_events(audit.token.request(request)).await?.into_inner();
        while let Some(page) = pages.try_next().await? {
            self.print_page(page).map_err(Stop::Failed)?;
            self.announce(true, &format!("Following the log of {}.", self.filters.workspace));
        }
        Err(Stop::Disconnected("the server ended the stream".into()))
    }

    fn announce(&mut self, is_connected: bool, words: &str) {
        if self.is_connected.replace(is_connected) != Some(is_connected) {
            output::note(words);
        }
    }

    fn print_page(&mut self, page: FollowEventsResponse) -> Result<()> {
        for gap in &page.trimmed {
            output::note(&format!(
                "warning: {} events of the stream {}, from sequence {}, were trimmed before they could be read",
                gap.count,
                gap.stream().name(),
                gap.first_sequence
            ));
        }
        for event in &page.events {
            match &event.action {
                Some(action) if self.wants(event, action) && self.settings.json => output::raw(event.json())?,
                Some(action) if self.wants(event, action) => output::line(&action.cells())?,
                _ => {}
            }
        }
        self.cursor = page.cursor;
        self.cursor_file.map_or(Ok(()), |file| write_atomically(file, &self.cursor))
    }

    fn wants(&self, event: &Event, action: &Action) -> bool {
        let instant = |time: &Option<Timestamp>| time.map(|time| (time.seconds, time.nanos));
        toolgate_audit::matches(&self.filters, event.stream(), action)
            && instant(&self.filters.since) <= instant(&event.time)
    }
}
