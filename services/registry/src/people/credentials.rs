//! Users' own credentials for an app. Each is sealed for one user, upstream and origin, and is opened here only
//! to be sealed under its user's new name.

use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use tonic::Status;
use toolgate_keys::{CredentialSlot, Keyring};
use toolgate_manifest::{Identity, Upstream, read_credential};

use crate::{
    actor::Actor,
    change::Change,
    failure::{Failure, Result},
    names::{check_text, listed},
    state::State,
};

pub(crate) struct SealedCredential {
    pub upstream: String,
    /// The upstream's `credential_binding`.
    pub origin: String,
    pub sealed: Vec<u8>,
}

pub(crate) struct Pasted {
    pub credential: SecretString,
    /// Whose it is, by the app's own word. May be empty.
    pub account: String,
}

impl State {
    /// Returns the only origin to which the credential will be sent.
    pub(crate) async fn set_credential(
        &self,
        actor: &Actor,
        workspace: &str,
        user: &str,
        upstream_name: &str,
        Pasted { credential, account }: Pasted,
    ) -> Result<String> {
        let user = self.managed_user(actor, workspace, user).await?;
        let upstream = self.upstream(&user.workspace, upstream_name).await?;
        let Identity::Credential { header, scheme } = &upstream.identity else {
            return Err(Status::failed_precondition(format!(
                "upstream `{upstream_name}` takes no stored credential, because its identity is not of type \
                 `credential`"
            ))
            .into());
        };
        let credential = read_credential(credential.expose_secret(), header, scheme.as_deref())
            .map_err(|fault| Status::invalid_argument(fault.to_string()))?;
        let credential = SecretString::from(credential);

        let origin = upstream.origin();
        let slot =
            CredentialSlot { workspace: &user.workspace, user: &user.name, upstream: upstream_name, origin: &origin };
        let sealed = self.keyring.seal_credential(slot, &credential).map_err(Failure::internal)?;
        let credential = SealedCredential { upstream: upstream_name.into(), origin: origin.clone(), sealed };
        let mut change = self.change(actor, slot.workspace).await?;
        change.store_credential(slot.user, credential, &account).await?;
        change.record("user.credential", json!({ "user": slot.user, "upstream": slot.upstream, "origin": origin }));
        change.commit().await?;
        Ok(origin)
    }

    /// Gating has sealed the tokens. It limits how often a person connects.
    pub(crate) async fn connect_account(
        &self,
        workspace: &str,
        user: &str,
        credential: SealedCredential,
        account: &str,
    ) -> Result<()> {
        let actor = Actor::Person { workspace: workspace.into(), user: user.into() };
        self.enabled_person(&actor, workspace, user).await?;
        let upstream = self.upstream(workspace, &credential.upstream).await?;
        if upstream.credential_binding().as_ref() != Some(&credential.origin) {
            return Err(Status::failed_precondition("the manifest has just changed; connect again").into());
        }
        let details =
            json!({ "user": user, "upstream": credential.upstream, "origin": upstream.origin(), "account": account });
        let mut change = self.change(&actor, workspace).await?;
        change.store_credential(user, credential, account).await?;
        change.record("user.connect", details);
        change.commit().await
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

impl Change<'_> {
    async fn store_credential(&mut self, user: &str, credential: SealedCredential, account: &str) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO credentials (workspace, user_name, upstream, origin, sealed, account)
             VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (workspace, user_name, upstream) DO UPDATE
             SET origin = excluded.origin, sealed = excluded.sealed, account = excluded.account,
             refresher = '', refused = 0",
        );
        let upsert = upsert.bind(self.workspace()).bind(user).bind(credential.upstream).bind(credential.origin);
        // The name is only shown, so an unfit one is no cause to lose the credential.
        let account = if check_text("", account).is_ok() { account } else { "" };
        Ok(upsert.bind(credential.sealed).bind(account).execute(self.sql()).await.map(drop)?)
    }

    /// For the credentials that have just moved from the name `old` to `new`.
    pub(super) async fn reseal_credentials(&mut self, keyring: &Keyring, old: &str, new: &str) -> Result<()> {
        let workspace = self.workspace();
        if self.is_refreshing(new).await? {
            return Err(Status::unavailable("this user's token at an app is being refreshed; try again").into());
        }
        let select =
            sqlx::query_as("SELECT upstream, origin, sealed FROM credentials WHERE workspace = $1 AND user_name = $2");
        let rows: Vec<(String, String, Vec<u8>)> = select.bind(workspace).bind(new).fetch_all(self.sql()).await?;
        for (upstream, origin, sealed) in &rows {
            let slot = |user| CredentialSlot { workspace, user, upstream, origin };
            let Ok(credential) = keyring.open_credential(slot(old), sealed) else { continue };
            let sealed = keyring.seal_credential(slot(new), &credential).map_err(Failure::internal)?;
            let update = sqlx::query(
                "UPDATE credentials SET sealed = $4, refresher = ''
                 WHERE workspace = $1 AND user_name = $2 AND upstream = $3",
            );
            update.bind(workspace).bind(new).bind(upstream).bind(sealed).execute(self.sql()).await?;
        }
        Ok(())
    }
}
