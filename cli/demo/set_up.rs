//! Makes the demo's workspace, users and tokens. A later run keeps what the person changed.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use tonic::Code;
use toolgate_demo_cms::{DemoUser, USERS, WORKSPACE};
use toolgate_proto::{
    AddUserRequest, ApplyManifestRequest, CreateTokenRequest, Effect, ListTokensRequest, ListToolSwitchesRequest,
    ListToolSwitchesResponse, ListUsersRequest, ListWorkspacesRequest, RevokeTokenRequest, Scope,
    SetToolSwitchesRequest, Surface, ToolSwitch,
};

use super::{registry_client::RegistryClient, sign_in};
use crate::{
    data_folder::DEMO_MARKER_FILE, files::write_atomically, operate::pages, output, runtime::installation::Installation,
};

/// Marks the tokens that the next server on this folder revokes.
const LABEL: &str = "toolgate demo";
/// The same, in a folder that 0.1.0 made.
const OLD_LABEL: &str = "printed by toolgate demo";

pub struct Ready {
    /// MCP tokens, the least privileged first. A disabled user has none.
    pub tokens: Vec<DemoToken>,
    /// The administrator's assistant token, unless that user is disabled.
    pub assistant_token: Option<String>,
    /// The link that the welcome leads with, for the most privileged user. Using it leaves the others unused.
    pub first_link: Option<String>,
    /// A sign-in link for each user who is not disabled.
    pub console_links: Vec<(&'static str, String)>,
    pub has_model: bool,
    pub write_tools_on: Vec<String>,
    pub write_tools_off: Vec<String>,
    pub disabled_users: Vec<&'static str>,
    pub read_only: bool,
}

impl Ready {
    pub fn admin_token(&self) -> Option<&DemoToken> {
        self.tokens.iter().find(|token| token.is_admin)
    }
}

pub struct DemoToken {
    pub user: &'static str,
    pub is_admin: bool,
    pub secret: String,
}

fn is_demo_label(label: &str) -> bool {
    label == LABEL || label == OLD_LABEL
}

/// Applies the manifest. Every write tool that is new to the workspace is switched on.
pub async fn apply(client: &RegistryClient, manifest: String) -> Result<()> {
    let RegistryClient { registry, operator, .. } = client;
    let applied = registry.apply_manifest(operator.request(ApplyManifestRequest { manifest })).await;
    let applied = applied.context("cannot apply the manifest")?.into_inner();
    let is_new = |tool: &ToolSwitch| applied.created || applied.added.contains(&tool.name);
    let mut names = write_tools(&switches(client).await?.tools, is_new)?;
    // A CMS on another port counts as a change to its tools, but it is the same CMS: what was on stays on.
    names.extend(applied.switched_off);
    if !names.is_empty() {
        let request = SetToolSwitchesRequest { workspace: WORKSPACE.into(), names, enabled: true };
        registry.set_tool_switches(operator.request(request)).await?;
    }
    Ok(())
}

pub async fn run(client: &RegistryClient, manifest: &str, model: Option<String>) -> Result<Ready> {
    apply(client, format!("{}\n{}\n", manifest.trim_end(), model.as_deref().unwrap_or(""))).await?;
    let (mut tokens, mut assistant_token) = (Vec::new(), None);
    for user in USERS {
        tokens.extend(new_token(client, user, Surface::Mcp).await?);
        if user.admin {
            assistant_token = new_token(client, user, Surface::Assistant).await?.map(|token| token.secret);
        }
    }
    let mut console_links = Vec::new();
    for DemoToken { user, .. } in &tokens {
        console_links.push((*user, sign_in::console_link(client, user).await?));
    }
    tokens.sort_by_key(|token| token.is_admin);
    let has_no_token = |name: &&str| tokens.iter().all(|token| token.user != *name);
    let disabled_users = USERS.iter().map(|user| user.name).filter(has_no_token).collect();
    let first_link = match tokens.last() {
        Some(token) => Some(sign_in::console_link(client, token.user).await?),
        None => None,
    };
    let now = switches(client).await?;
    Ok(Ready {
        tokens,
        assistant_token,
        first_link,
        console_links,
        has_model: model.is_some(),
        write_tools_on: write_tools(&now.tools, |tool| tool.enabled)?,
        write_tools_off: write_tools(&now.tools, |tool| !tool.enabled)?,
        disabled_users,
        read_only: now.workspace.is_some_and(|workspace| workspace.read_only),
    })
}

/// Revokes the demo's tokens when `serve all` starts on the demo's folder. A demo that is killed cannot do so itself.
pub async fn retire_tokens(installation: &Installation, folder: &Path) -> Result<()> {
    let client = &RegistryClient::from(installation);
    if folder.join(DEMO_MARKER_FILE).exists() && has_demo_workspace(client).await? {
        sign_in::revoke_earlier_app_keys(client).await?;
        revoke_earlier_tokens(client).await?;
        output::note(&format!(
            "{} also holds the demo's workspace. The tokens that the demo printed are revoked; \
             `toolgate workspace remove {WORKSPACE}` removes the rest.",
            folder.display()
        ));
    }
    Ok(())
}

pub async fn has_demo_workspace(RegistryClient { registry, operator, .. }: &RegistryClient) -> Result<bool> {
    let existing = registry.list_workspaces(operator.request(ListWorkspacesRequest {})).await?.into_inner().workspaces;
    Ok(existing.iter().any(|workspace| workspace.name == WORKSPACE))
}

/// Marks the `demo` workspace as the demo's own. Fails if someone else made one, which must not be overwritten.
pub async fn claim_workspace(client: &RegistryClient, folder: &Path, conflict: &str) -> Result<()> {
    let marker = folder.join(DEMO_MARKER_FILE);
    if marker.exists() {
        return Ok(());
    }
    ensure!(!has_demo_workspace(client).await?, "{conflict}");
    write_atomically(&marker, "`toolgate demo` manages the workspace `demo` in this folder.")
}

async fn switches(RegistryClient { registry, operator, .. }: &RegistryClient) -> Result<ListToolSwitchesResponse> {
    let request = ListToolSwitchesRequest { workspace: WORKSPACE.into() };
    Ok(registry.list_tool_switches(operator.request(request)).await?.into_inner())
}

/// The names of the tools that change state and pass `keep`.
fn write_tools(tools: &[ToolSwitch], keep: impl Fn(&ToolSwitch) -> bool) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for tool in tools {
        if Effect::decode(tool.effect)?.changes_state() && keep(tool) {
            names.push(tool.name.clone());
        }
    }
    Ok(names)
}

pub async fn revoke_earlier_tokens(client: &RegistryClient) -> Result<()> {
    if !has_demo_workspace(client).await? {
        return Ok(());
    }
    let RegistryClient { registry, operator, .. } = client;
    let tokens = pages::all(async |page_token| {
        let request = ListTokensRequest { workspace: WORKSPACE.into(), page_token, ..Default::default() };
        let page = registry.list_tokens(operator.request(request)).await?.into_inner();
        Ok((page.tokens, page.next_page_token))
    });
    for token in tokens.await?.into_iter().filter(|token| is_demo_label(&token.label) && token.revoke_time.is_none()) {
        let request = RevokeTokenRequest { workspace: token.workspace, id: token.id };
        registry.revoke_token(operator.request(request)).await?;
    }
    Ok(())
}

async fn new_token(
    RegistryClient { registry, operator, .. }: &RegistryClient,
    user: &DemoUser,
    surface: Surface,
) -> Result<Option<DemoToken>> {
    let request =
        AddUserRequest { workspace: WORKSPACE.into(), name: user.name.into(), admin: user.admin, ..Default::default() };
    match registry.add_user(operator.request(request)).await {
        Err(status) if status.code() != Code::AlreadyExists => return Err(status.into()),
        _ => {}
    }
    let request = ListUsersRequest { workspace: WORKSPACE.into(), ..Default::default() };
    let known = registry.list_users(operator.request(request)).await?.into_inner().users;
    if known.iter().any(|known| known.name == user.name && known.disabled) {
        return Ok(None);
    }
    let scope = if user.admin { Scope::Full } else { Scope::Content };
    let request = CreateTokenRequest {
        workspace: WORKSPACE.into(),
        user: user.name.into(),
        scope: scope.into(),
        surface: surface.into(),
        label: LABEL.into(),
        ..Default::default()
    };
    let secret = registry.create_token(operator.request(request)).await?.into_inner().secret;
    Ok(Some(DemoToken { user: user.name, is_admin: user.admin, secret }))
}
