//! Finds a running server, and calls it with the operator token.

use std::{error::Error, time::Duration};

use anyhow::{Context, Result, anyhow};
use tonic::{Code, Request, Response, Status};
use toolgate_proto::{Remote, is_paused};
use toolgate_rpc::{Peer, credentials::OperatorToken};

use crate::{
    data_folder,
    settings::{
        Settings,
        environment::{self, AUDIT_URL, GATING_URL, OPERATOR_TOKEN, REGISTRY_URL},
    },
};

/// Long enough to apply the largest manifest.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);

/// A client of one service that sends the operator token.
pub(super) struct Operator {
    pub peer: Peer,
    pub remote: Remote,
    pub token: OperatorToken,
}

impl Operator {
    /// `variable` is the one that holds the service's URL, for a remote operator.
    pub(super) fn connect(variable: &str, settings: &Settings) -> Result<Self> {
        if is_remote()? {
            environment::require_all("this command", &[variable, OPERATOR_TOKEN])?;
        }
        let peer = find(variable, settings)?;
        let token = match environment::optional(OPERATOR_TOKEN)? {
            Some(token) => token,
            None => data_folder::stored_operator_token(&settings.data)?
                .with_context(|| format!("set {OPERATOR_TOKEN} to the value that the server was started with"))?,
        };
        Ok(Self { remote: peer.remote(REQUEST_TIMEOUT), peer, token: OperatorToken::new(&token)? })
    }

    pub(super) fn registry(settings: &Settings) -> Result<Self> {
        Self::connect(REGISTRY_URL, settings)
    }

    pub(super) async fn ask<'a, Q, A, F>(
        &'a self,
        method: impl FnOnce(&'a Remote, Request<Q>) -> F,
        message: Q,
    ) -> Result<A>
    where
        F: Future<Output = Result<Response<A>, Status>>,
    {
        let answer = method(&self.remote, self.token.request(message)).await;
        answer.map(Response::into_inner).map_err(|status| match status.code() {
            Code::Unauthenticated => {
                anyhow!("{} does not accept this operator token; set {OPERATOR_TOKEN} to the server's", self.peer)
            }
            _ => failure(&self.peer, &status),
        })
    }
}

/// Once any service's URL is set the data folder is left alone, so that no command mixes two installations.
pub(super) fn is_remote() -> Result<bool> {
    [REGISTRY_URL, GATING_URL, AUDIT_URL]
        .into_iter()
        .try_fold(false, |any, variable| Ok(any || environment::optional(variable)?.is_some()))
}

pub(super) fn find(variable: &str, settings: &Settings) -> Result<Peer> {
    if is_remote()? {
        return environment::peer(variable, settings);
    }
    // The server runs on this machine, whichever of its addresses it listens on.
    let address = data_folder::server_address(&settings.data)?;
    let tls = if address.starts_with("https:") { environment::tls()? } else { None };
    Peer::new(&address, tls.as_ref(), true)
        .map_err(|error| anyhow!("the address in {} {error}", settings.data.display()))
}

/// Tells a request that never left from one whose answer was lost, and both from the server's own refusal.
pub(super) fn failure(peer: &Peer, status: &Status) -> anyhow::Error {
    let transport = std::iter::successors(status.source(), |&error| error.source()).last();
    let cause = transport.map_or_else(|| status.message().to_owned(), ToString::to_string);
    let is_lost = matches!(status.code(), Code::Cancelled | Code::DeadlineExceeded | Code::Unknown | Code::Internal);
    if Remote::never_sent(status) {
        anyhow!("cannot reach {peer} ({cause}), so nothing was sent; check that the server is running")
    } else if transport.is_some() || is_lost {
        anyhow!("no answer from {peer} ({cause}), so the outcome is unknown; check before trying again")
    } else if is_paused(status) {
        anyhow!("{cause}, which `toolgate resume` does")
    } else if status.code() == Code::Unimplemented {
        anyhow!("{peer} does not offer this; check that it is the gRPC address of the right service")
    } else {
        anyhow!(cause)
    }
}
