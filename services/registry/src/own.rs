//! What anyone who is signed in manages for themselves: their connections, and their credentials for the apps.

use std::time::Duration;

use toolgate_manifest::Identity;
use toolgate_proto::{self as pb, Caller};

use crate::{Records, actor::Actor, failure::Result, limits::Limit, paging::Page, tokens::token_from};

/// Each change is a record among the log's changes, which a member must not be able to flood.
const CREDENTIAL_CHANGES: Limit = Limit { what: "credential changes", count: 30, per: Duration::from_mins(10) };

impl Records {
    pub(crate) async fn list_own_connections(
        &self,
        caller: &Caller,
        request: pb::ListOwnConnectionsRequest,
    ) -> Result<pb::ListOwnConnectionsResponse> {
        let page = Page::new(request.page_size, &request.page_token)?;
        let select = sqlx::query(
            "SELECT * FROM tokens WHERE workspace = $1 AND user_name = $2 AND kind IN ('api', 'grant') AND id > $3
             AND revoked_at IS NULL AND expires_at > $4 ORDER BY id LIMIT $5",
        );
        let select = select.bind(&caller.workspace).bind(&caller.user).bind(page.after).bind(self.clock.now_ms());
        let rows = select.bind(page.rows_to_fetch()).fetch_all(self.database.reader()).await?;
        let mut tokens = rows.iter().map(token_from).collect::<sqlx::Result<_>>()?;
        let next_page_token = page.cut(&mut tokens, |token| &token.id);
        Ok(pb::ListOwnConnectionsResponse { tokens, next_page_token })
    }

    pub(crate) async fn revoke_own_connection(
        &self,
        caller: &Caller,
        request: pb::RevokeOwnConnectionRequest,
    ) -> Result<pb::RevokeOwnConnectionResponse> {
        let is_own = |token: &pb::Token| token.workspace == caller.workspace && token.user == caller.user;
        let token = self.find_token(&request.id).await?.filter(is_own);
        let token = token.ok_or_else(|| tonic::Status::not_found("you have no connection with this id"))?;
        Ok(pb::RevokeOwnConnectionResponse { token: Some(self.revoke(&Actor::from(caller), &token).await?) })
    }

    pub(crate) async fn list_own_credentials(&self, caller: &Caller) -> Result<pb::ListOwnCredentialsResponse> {
        let stored = self.managed_user(&Actor::from(caller), &caller.workspace, &caller.user).await?.credentials;
        let upstreams = self.settings(&caller.workspace).await?.upstreams;
        let credentials = upstreams.iter().filter_map(|(name, upstream)| match &upstream.identity {
            Identity::Credential { scheme, .. } => Some(pb::OwnCredential {
                upstream: name.clone(),
                origin: upstream.origin(),
                stored: stored.contains(name),
                scheme: scheme.clone().unwrap_or_default(),
            }),
            _ => None,
        });
        Ok(pb::ListOwnCredentialsResponse { credentials: credentials.collect() })
    }

    pub(crate) async fn set_own_credential(
        &self,
        caller: &Caller,
        request: pb::SetOwnCredentialRequest,
    ) -> Result<pb::SetOwnCredentialResponse> {
        let pb::SetOwnCredentialRequest { upstream, credential, remove } = request;
        let (actor, workspace, user) = (Actor::from(caller), caller.workspace.clone(), caller.user.clone());
        if remove {
            self.remove_credential(&actor, pb::RemoveCredentialRequest { workspace, user, upstream }).await?;
        } else {
            self.limits.take_for_person(&CREDENTIAL_CHANGES, caller).await?;
            self.set_credential(&actor, pb::SetCredentialRequest { workspace, user, upstream, credential }).await?;
        }
        Ok(pb::SetOwnCredentialResponse {})
    }
}
