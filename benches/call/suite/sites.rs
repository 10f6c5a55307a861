//! The installations that the suite calls, with their workspaces and people.

use anyhow::Context;
use futures::{StreamExt, TryStreamExt, stream};
use toolgate_proto::{
    AddUserRequest, ApplyManifestRequest, CreateTokenRequest, Scope, SetCredentialRequest, Surface,
    registry_service_client::RegistryServiceClient,
};
use toolgate_scripted_model::{Reply, ScriptedModel};

use super::client::{Client, Person};
use crate::{
    server::Server,
    services::Separate,
    upstream::{self, Upstream},
};

pub const PEOPLE: usize = 300;
/// Each change waits out the registry's lease, so many are made at once.
const IN_FLIGHT: usize = 64;

enum Running {
    All(Server),
    Separate(Separate),
}

pub struct Site {
    running: Running,
    pub client: Client,
    _model: Option<ScriptedModel>,
}

impl Site {
    /// One workspace of 300 people, with a tool for each case.
    pub async fn small(upstream: &Upstream, is_separate: bool) -> anyhow::Result<Self> {
        let model = ScriptedModel::start("openai-chat").await;
        model.always(Reply::text("It gives the opening hours."));
        let manifest = include_str!("manifest.yaml").replace("MODEL", &model.url());
        let manifest = manifest.replace("ADDRESS", &upstream.address.to_string());
        Ok(Self { _model: Some(model), ..Self::start(&manifest, (1, PEOPLE), is_separate).await? })
    }

    /// Every workspace has `manifest`, and so many people.
    pub async fn start(
        manifest: &str,
        (workspaces, people): (usize, usize),
        is_separate: bool,
    ) -> anyhow::Result<Self> {
        let running = match is_separate {
            true => Running::Separate(Separate::start(manifest).await?),
            false => Running::All(Server::start(manifest).await?),
        };
        let server = match &running {
            Running::All(server) | Running::Separate(Separate { server, .. }) => server,
        };
        let (channel, operator) = server.as_the_operator().await?;
        let registry = || RegistryServiceClient::new(channel.clone());
        let name = |workspace| if workspace == 0 { "bench".into() } else { format!("bench-{workspace}") };
        let apply = async |workspace| {
            let manifest = manifest.replace("workspace: bench", &format!("workspace: {}", name(workspace)));
            registry().apply_manifest(operator.request(ApplyManifestRequest { manifest })).await.map(drop)
        };
        stream::iter(1..workspaces).map(apply).buffered(IN_FLIGHT).try_collect::<()>().await?;

        let add = async |number: usize| {
            let (workspace, user) = (name(number % workspaces), format!("user_{number}"));
            let added =
                AddUserRequest { workspace: workspace.clone(), name: user.clone(), admin: true, ..Default::default() };
            registry().add_user(operator.request(added)).await?;
            let credential = SetCredentialRequest {
                workspace: workspace.clone(),
                user: user.clone(),
                upstream: upstream::NAME.into(),
                credential: upstream::CREDENTIAL.into(),
            };
            registry().set_credential(operator.request(credential)).await?;
            let token = async |surface: Surface| {
                let (workspace, user, scope, surface) =
                    (workspace.clone(), user.clone(), Scope::Full.into(), surface.into());
                let token = CreateTokenRequest { workspace, user, scope, surface, ..Default::default() };
                anyhow::Ok(registry().create_token(operator.request(token)).await?.into_inner().secret)
            };
            anyhow::Ok(Person { mcp: token(Surface::Mcp).await?, assistant: token(Surface::Assistant).await? })
        };
        let people = stream::iter(0..workspaces * people).map(add).buffered(IN_FLIGHT).try_collect();
        let people = people.await.context("cannot add the people")?;
        let client = Client::new(server.address, server.channel("GATING").await?, people);
        Ok(Self { running, client, _model: None })
    }

    pub fn processes(&self) -> Vec<u32> {
        match &self.running {
            Running::All(server) => vec![server.process_id()],
            Running::Separate(separate) => separate.processes(),
        }
    }
}
