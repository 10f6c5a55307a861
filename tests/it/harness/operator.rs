//! Setting a stack up over gRPC, as its operator. That is quicker than the commands, which each start a process.

use tonic::Request;
use toolgate_proto::{self as pb, Remote, Scope, Surface, registry_service_server::RegistryService};

use super::{Service, Stack, Token, as_holder_of};

/// Acts on the stack's only workspace.
pub struct Operator {
    registry: Remote,
    token: String,
}

impl Stack {
    pub async fn operator(&self) -> Operator {
        Operator { registry: self.grpc(Service::Registry).await, token: self.setting("OPERATOR_TOKEN").into() }
    }
}

impl Operator {
    fn request<T>(&self, message: T) -> Request<T> {
        as_holder_of(&self.token, message)
    }

    /// Applies `manifest`, and switches all its tools on.
    pub async fn apply_and_enable(&self, manifest: String) {
        self.registry.apply_manifest(self.request(pb::ApplyManifestRequest { manifest })).await.unwrap();
        let listed = self.registry.list_tool_switches(self.request(Default::default())).await.unwrap();
        let names = listed.into_inner().tools.into_iter().map(|tool| tool.name).collect();
        let enable = pb::SetToolSwitchesRequest { names, enabled: true, ..Default::default() };
        self.registry.set_tool_switches(self.request(enable)).await.unwrap();
    }

    /// `credential` is theirs for the upstream `app`.
    pub async fn add_member(&self, name: &str, credential: &str) {
        self.add_user(pb::AddUserRequest { name: name.into(), ..Default::default() }, credential).await;
    }

    /// `credential` is theirs for the upstream `app`.
    pub async fn add_admin(&self, name: &str, credential: &str) {
        self.add_user(pb::AddUserRequest { name: name.into(), admin: true, ..Default::default() }, credential).await;
    }

    async fn add_user(&self, user: pb::AddUserRequest, credential: &str) {
        let credential = pb::SetCredentialRequest {
            user: user.name.clone(),
            upstream: "app".into(),
            credential: credential.into(),
            ..Default::default()
        };
        self.registry.add_user(self.request(user)).await.unwrap();
        self.registry.set_credential(self.request(credential)).await.unwrap();
    }

    /// A new token with the scope `full`.
    pub async fn token(&self, user: &str, surface: Surface) -> Token {
        let (scope, surface) = (Scope::Full.into(), surface.into());
        let request = pb::CreateTokenRequest { user: user.into(), scope, surface, ..Default::default() };
        let made = self.registry.create_token(self.request(request)).await.unwrap().into_inner();
        Token { id: made.token.unwrap().id, secret: made.secret }
    }
}
