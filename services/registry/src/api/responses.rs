//! Turns domain values into the messages of responses.

use toolgate_domain::Scope;
use toolgate_proto::{self as pb, finish_sign_in_response::Outcome, review_authorization_response};

use crate::{
    actor::Person,
    catalog::{ApplyReport, Snapshot, Workspace},
    keys::Key,
    oauth::{Client, GrantTokens, Review},
    people::{
        CallerContext, CallerToken, Exposure, OwnCredential, Remembered, SealedCredential, Session, Token, Turn, User,
    },
    sign_in::{NewSession, SignInOutcome},
};

pub(super) fn list<T: Into<M>, M>(items: Vec<T>) -> Vec<M> {
    items.into_iter().map(Into::into).collect()
}

fn caller(Person { workspace, user, admin, groups }: Person, token: Option<CallerToken>) -> pb::Caller {
    let person = pb::Caller { workspace, user, admin, groups, ..pb::Caller::default() };
    match token {
        None => person,
        Some(token) => pb::Caller {
            token_id: token.id.to_string(),
            token_label: token.label,
            kind: pb::TokenKind::encode(token.kind),
            scope: pb::Scope::encode(token.scope),
            surface: pb::Surface::encode(token.surface),
            ..person
        },
    }
}

impl From<Session> for pb::Caller {
    fn from(Session { person, mut token, role }: Session) -> Self {
        token.scope = role.highest_scope.unwrap_or(token.scope).min(token.scope);
        let highest_scope = role.highest_scope.map_or(0, pb::Scope::encode);
        Self { admin: role.admin, auditor: role.auditor, highest_scope, ..caller(person, Some(token)) }
    }
}

impl From<CallerContext> for pb::CallerContext {
    fn from(context: CallerContext) -> Self {
        Self {
            caller: Some(caller(context.person, context.token)),
            catalog_revision: context.catalog_revision,
            credentials: list(context.credentials),
            resource: context.resource,
            owner: context.owner.unwrap_or_default(),
            agents: context.agents,
            token_maker: context.token_maker,
            exposure: Some(context.exposure.into()),
            destinations_revision: context.destinations_revision,
        }
    }
}

impl From<Exposure> for pb::Exposure {
    fn from(Exposure { read_at, tools, parked_calls, parked_until }: Exposure) -> Self {
        Self { read_time_ms: read_at, tools, parked_calls, parked_until_ms: parked_until }
    }
}

impl From<Remembered> for pb::RememberedDestination {
    fn from(Remembered { id, user, value, time }: Remembered) -> Self {
        Self { id, user, value, time: Some(time.into()) }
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
            switched_on: report.switched_on,
            kept_off: report.kept_off,
            sha256: report.sha256,
            remarks: report.remarks,
            changed_settings: report.changed_settings,
            moved_upstreams: report.moved_upstreams,
        }
    }
}

impl From<Snapshot> for pb::GetCatalogResponse {
    fn from(snapshot: Snapshot) -> Self {
        let Snapshot { catalog_revision, manifest_revision, manifest_json, enabled_tools, read_only, .. } = snapshot;
        Self { catalog_revision, manifest_revision, manifest_json, enabled_tools, read_only }
    }
}

impl From<User> for pb::User {
    fn from(user: User) -> Self {
        let (issuer, subject) = user.subject.map(|subject| (subject.issuer, subject.id)).unwrap_or_default();
        Self {
            workspace: user.workspace,
            name: user.name,
            admin: user.membership.admin,
            admin_by_group: user.role.admin && !user.membership.admin,
            auditor: user.role.auditor,
            highest_scope: user.role.highest_scope.map_or(0, pb::Scope::encode),
            groups: user.membership.groups,
            groups_expired: user.membership.expired_at.is_some(),
            owner: user.owner.unwrap_or_default(),
            disabled: user.disabled || user.deactivated || user.owner_stopped,
            deactivated: user.deactivated,
            owner_stopped: user.owner_stopped,
            connections: user.connections,
            last_use_time: user.last_used_at.map(Into::into),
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
    fn from(credential: OwnCredential) -> Self {
        let OwnCredential { upstream, origin, stored, scheme, is_oauth, refused, account, stale_origin } = credential;
        let scheme = scheme.unwrap_or_default();
        Self { upstream, origin, stored, scheme, oauth: is_oauth, refused, account, stale_origin }
    }
}

impl From<Turn> for pb::BeginRefreshResponse {
    fn from(turn: Turn) -> Self {
        match turn {
            Turn::Granted => Self { granted: true, ..Self::default() },
            Turn::Taken => Self::default(),
            Turn::Replaced(replacement) => Self { replacement, ..Self::default() },
        }
    }
}

macro_rules! key_messages {
    ($($message:ident),+) => {$(
        impl From<Key> for pb::$message {
            fn from(Key { id, workspace, label, created_at, revoked_at }: Key) -> Self {
                let (create_time, revoke_time) = (Some(created_at.into()), revoked_at.map(Into::into));
                Self { id: id.to_string(), workspace, label, create_time, revoke_time }
            }
        }
    )+};
}

key_messages!(AppKey, ScimKey);

impl From<NewSession> for pb::NewSession {
    fn from(NewSession { bearer, lifetime_seconds }: NewSession) -> Self {
        Self { bearer, lifetime_seconds }
    }
}

pub(super) fn finished_sign_in(outcome: SignInOutcome, next: String) -> pb::FinishSignInResponse {
    let (outcome, causes) = match outcome {
        SignInOutcome::Session(session) => (Outcome::Session(session.into()), Vec::new()),
        SignInOutcome::UnknownSubject(subject, causes) => (Outcome::UnknownSubject(subject), causes),
    };
    pb::FinishSignInResponse { outcome: Some(outcome), next, causes }
}

impl From<Client> for pb::RegisterClientResponse {
    fn from(client: Client) -> Self {
        Self { client_id: client.id.to_string(), client_name: client.name, redirect_uris: client.redirect_uris }
    }
}

impl From<Review> for review_authorization_response::Outcome {
    fn from(review: Review) -> Self {
        match review {
            Review::Ask { client_name, publisher, redirect_uri, asked } => Self::Question(pb::ConsentQuestion {
                client_name,
                publisher: publisher.unwrap_or_default(),
                redirect_uri: redirect_uri.into(),
                scope: pb::Scope::encode(asked.unwrap_or(Scope::Full)),
                scope_is_named: asked.is_some(),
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
