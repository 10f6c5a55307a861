//! Users' own credentials for an app. Each is sealed for one user, upstream and origin, and is never opened here.

use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use tonic::Status;
use toolgate_keys::CredentialSlot;
use toolgate_manifest::{Identity, Upstream};

use crate::{
    actor::Actor,
    failure::{Failure, Result},
    names::{check_text, is_unprintable, listed},
    state::State,
};

/// More than web servers take in one header.
const MAX_BYTES: usize = 16 << 10;

impl State {
    /// Returns the only origin to which the credential will be sent.
    pub(crate) async fn set_credential(
        &self,
        actor: &Actor,
        workspace: &str,
        user: &str,
        upstream_name: &str,
        credential: SecretString,
    ) -> Result<String> {
        let user = self.managed_user(actor, workspace, user).await?;
        let upstream = self.upstream(&user.workspace, upstream_name).await?;
        let Identity::Credential { scheme, .. } = &upstream.identity else {
            return Err(Status::failed_precondition(format!(
                "upstream `{upstream_name}` takes no stored credential, because its identity is not of type \
                 `credential`"
            ))
            .into());
        };
        check_credential(&credential, scheme.as_deref())?;

        let origin = upstream.origin();
        let slot =
            CredentialSlot { workspace: &user.workspace, user: &user.name, upstream: upstream_name, origin: &origin };
        let sealed = self.keyring.seal_credential(slot, &credential).map_err(Failure::internal)?;
        let mut change = self.change(actor, slot.workspace).await?;
        sqlx::query(
            "INSERT INTO credentials (workspace, user_name, upstream, origin, sealed) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (workspace, user_name, upstream)
             DO UPDATE SET origin = excluded.origin, sealed = excluded.sealed",
        )
        .bind(slot.workspace)
        .bind(slot.user)
        .bind(slot.upstream)
        .bind(slot.origin)
        .bind(sealed)
        .execute(change.sql())
        .await?;
        change.record("user.credential", json!({ "user": slot.user, "upstream": slot.upstream, "origin": origin }));
        change.commit().await?;
        Ok(origin)
    }

    pub(crate) async fn remove_credential(
        &self,
        actor: &Actor,
        workspace: &str,
        user: &str,
        upstream: &str,
    ) -> Result<()> {
        check_text("an upstream's name", upstream)?;
        let workspace = self.managed_user(actor, workspace, user).await?.workspace;
        let mut change = self.change(actor, &workspace).await?;
        let delete = sqlx::query("DELETE FROM credentials WHERE workspace = $1 AND user_name = $2 AND upstream = $3");
        if delete.bind(&workspace).bind(user).bind(upstream).execute(change.sql()).await?.rows_affected() == 0 {
            let words = format!("`{user}` has no credential for `{upstream}`; `toolgate user list` shows theirs");
            return Err(Status::not_found(words).into());
        }
        change.record("user.credential.remove", json!({ "user": user, "upstream": upstream }));
        change.commit().await
    }

    async fn upstream(&self, workspace: &str, name: &str) -> Result<Upstream> {
        check_text("an upstream's name", name)?;
        let upstreams = self.settings(workspace).await?.upstreams;
        upstreams.get(name).cloned().ok_or_else(|| {
            let known = listed(upstreams.keys());
            Status::not_found(format!("workspace `{workspace}` has no upstream `{name}`; it has {known}")).into()
        })
    }
}

fn check_credential(credential: &SecretString, scheme: Option<&str>) -> Result<(), Status> {
    let text = credential.expose_secret();
    let fault = if text.trim().is_empty() {
        "is empty; give the user's own token or password for the app".to_owned()
    } else if text.len() > MAX_BYTES {
        format!("is over the limit of {} KiB", MAX_BYTES >> 10)
    } else if text.contains(is_unprintable) {
        "holds a line break, or another control or invisible character; give it alone, on one line".to_owned()
    } else if scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case("basic")) && !text.contains(':') {
        "has no colon; the Basic scheme takes `name:password`, not encoded".to_owned()
    } else {
        return Ok(());
    };
    Err(Status::invalid_argument(format!("the credential {fault}")))
}
