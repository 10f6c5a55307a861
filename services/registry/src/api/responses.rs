//! Turns domain values into the messages of responses.

use toolgate_proto::{self as pb, finish_sign_in_response, review_authorization_response};

use crate::{
    actor::Person,
    catalog::{ApplyReport, Snapshot, Workspace},
    oauth::{Client, GrantTokens, Review},
    people::{CallerContext, CallerToken, OwnCredential, SealedCredential, Token, User},
    sign_in::{AppKey, NewSession, SignInOutcome},
};

pub(super) fn list<T: Into<M>, M>(items: Vec<T>) -> Vec<M> {
    items.into_iter().map(Into::into).collect()
}

pub(super) fn caller(Person { workspace, user, admin }: Person, token: Option<CallerToken>) -> pb::Caller {
    match token {
        None => pb::Caller { workspace, user, admin, ..pb::Caller::default() },
        Some(token) => pb::Caller {
            workspace,
            user,
            admin,
            token_id: token.id.to_string(),
            token_label: token.label,
            kind: pb::TokenKind::encode(token.kind),
            scope: pb::Scope::encode(token.scope),
            surface: pb::Surface::encode(token.surface),
        },
    }
}

impl From<CallerContext> for pb::CallerContext {
    fn from(context: CallerContext) -> Self {
        Self {
            caller: Some(caller(context.person, context.token)),
            catalog_revision: context.catalog_revision,
            credentials: list(context.credentials),
            resource: context.resource,
        }
    }
}

impl From<SealedCredential> for pb::SealedCredential {
    fn from(SealedCredential { upstream, origin, sealed }: SealedCredential) -> Self {
        Self { upstream, origin, sealed }
    }
}

impl From<Workspace> for pb::Workspace {
    fn from(Workspace { name, edition, read_only }: Workspace) -> Self {
        Self { name, edition, read_only }
    }
}

impl From<ApplyReport> for pb::ApplyManifestResponse {
    fn from(report: ApplyReport) -> Self {
        Self {
            workspace: report.workspace,
            created: report.created,
            added: report.added,
            changed: report.changed,
            removed: report.removed,
            switched_off: report.switched_off,
            changed_settings: report.changed_settings,
            moved_upstreams: report.moved_upstreams,
        }
    }
}

impl From<Snapshot> for pb::GetCatalogResponse {
    fn from(snapshot: Snapshot) -> Self {
        let Snapshot { catalog_revision, manifest_revision, manifest_json, enabled_tools, read_only } = snapshot;
        Self { catalog_revision, manifest_revision, manifest_json, enabled_tools, read_only }
    }
}

impl From<User> for pb::User {
    fn from(user: User) -> Self {
        let (issuer, subject) = user.subject.map(|subject| (subject.issuer, subject.id)).unwrap_or_default();
        Self {
            workspace: user.workspace,
            name: user.name,
            admin: user.admin,
            disabled: user.disabled,
            create_time: Some(user.created_at.into()),
            credentials: user.credentials,
            stale_credentials: user.stale_credentials,
            issuer,
            subject,
        }
    }
}

impl From<Token> for pb::Token {
    fn from(token: Token) -> Self {
        Self {
            id: token.id.to_string(),
            workspace: token.workspace,
            user: token.user,
            kind: pb::TokenKind::encode(token.kind),
            scope: pb::Scope::encode(token.scope),
            surface: pb::Surface::encode(token.surface),
            label: token.label,
            create_time: Some(token.created_at.into()),
            expire_time: Some(token.expires_at.into()),
            last_use_time: token.last_used_at.map(Into::into),
            revoke_time: token.revoked_at.map(Into::into),
            user_disabled: token.user_disabled,
        }
    }
}

impl From<OwnCredential> for pb::OwnCredential {
    fn from(OwnCredential { upstream, origin, stored, scheme }: OwnCredential) -> Self {
        Self { upstream, origin, stored, scheme: scheme.unwrap_or_default() }
    }
}

impl From<AppKey> for pb::AppKey {
    fn from(key: AppKey) -> Self {
        Self {
            id: key.id.to_string(),
            workspace: key.workspace,
            label: key.label,
            create_time: Some(key.created_at.into()),
            revoke_time: key.revoked_at.map(Into::into),
        }
    }
}

impl From<NewSession> for pb::NewSession {
    fn from(NewSession { bearer, lifetime_seconds }: NewSession) -> Self {
        Self { bearer, lifetime_seconds }
    }
}

impl From<SignInOutcome> for finish_sign_in_response::Outcome {
    fn from(outcome: SignInOutcome) -> Self {
        match outcome {
            SignInOutcome::Session(session) => Self::Session(session.into()),
            SignInOutcome::UnknownSubject(subject) => Self::UnknownSubject(subject),
        }
    }
}

impl From<Client> for pb::RegisterClientResponse {
    fn from(client: Client) -> Self {
        Self { client_id: client.id.to_string(), client_name: client.name, redirect_uris: client.redirect_uris }
    }
}

impl From<Review> for review_authorization_response::Outcome {
    fn from(review: Review) -> Self {
        match review {
            Review::Ask { client_name, publisher, redirect_uri, ceiling } => Self::Question(pb::ConsentQuestion {
                client_name,
                publisher: publisher.unwrap_or_default(),
                redirect_uri: redirect_uri.into(),
                scope: pb::Scope::encode(ceiling),
            }),
            Review::Redirect(url) => Self::RedirectUrl(url),
        }
    }
}

impl From<GrantTokens> for pb::IssueTokensResponse {
    fn from(tokens: GrantTokens) -> Self {
        Self {
            access_token: tokens.access,
            expires_in_seconds: tokens.access_lifetime_seconds,
            refresh_token: tokens.refresh,
            scope: pb::Scope::encode(tokens.scope),
        }
    }
}
