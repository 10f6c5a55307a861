//! Makes the demo's workspace, users and tokens. A later run keeps what the person changed and replaces the tokens.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use tonic::Code;
use toolgate_demo_cms::{DemoUser, USERS, WORKSPACE};
use toolgate_proto::{
    AddUserRequest, ApplyManifestRequest, CreateTokenRequest, Effect, ListTokensRequest, ListToolSwitchesRequest,
    ListToolSwitchesResponse, ListUsersRequest, ListWorkspacesRequest, Registry, RevokeTokenRequest, Scope,
    SetToolSwitchesRequest, SignIn, Surface, ToolSwitch,
};
use toolgate_rpc::credentials::OperatorToken;

use super::people;
use crate::{files::write_atomically, output, pages, serve::all::Installation};

/// Marks the tokens that the next server on this folder revokes.
const LABEL: &str = "printed by toolgate demo";
/// Says that the folder's `demo` workspace is the demo's own.
pub const MARKER_FILE: &str = "demo";

/// The operator's way to the registry, in this process or in another.
pub struct Access {
    pub registry: Registry,
    pub sign_in: SignIn,
    pub operator: OperatorToken,
}

impl From<&Installation> for Access {
    fn from(Installation { registry, sign_in, operator, .. }: &Installation) -> Self {
        Self { registry: registry.clone(), sign_in: sign_in.clone(), operator: operator.clone() }
    }
}

pub struct Ready {
    /// The least privileged comes first. Someone who has been disabled has none.
    pub tokens: Vec<DemoToken>,
    /// The administrator's, unless they have been disabled.
    pub assistant_token: Option<String>,
    /// By user. Someone who has been disabled has none.
    pub console_links: Vec<(&'static str, String)>,
    pub has_model: bool,
    pub write_tools_on: Vec<String>,
    pub read_only: bool,
}

pub struct DemoToken {
    pub user: &'static str,
    pub scope: Scope,
    pub secret: String,
}

pub async fn run(access: &Access, manifest: &str, model: Option<String>) -> Result<Ready> {
    let Access { registry, operator, .. } = access;
    let manifest = format!("{}\n{}\n", manifest.trim_end(), model.as_deref().unwrap_or(""));
    let applied = registry.apply_manifest(operator.request(ApplyManifestRequest { manifest })).await;
    let applied = applied.context("cannot apply the manifest")?.into_inner();
    // A CMS on another port counts as a change to its tools, but it is the same CMS: what was on stays on.
    let names = match applied.created {
        true => names_of(&switches(access).await?.tools, |tool| tool.effect() != Effect::Read),
        false => applied.switched_off,
    };
    if !names.is_empty() {
        let request = SetToolSwitchesRequest { workspace: WORKSPACE.into(), names, enabled: true };
        registry.set_tool_switches(operator.request(request)).await?;
    }
    revoke_earlier_tokens(access).await?;
    let (mut tokens, mut assistant_token) = (Vec::new(), None);
    for user in USERS {
        tokens.extend(new_token(access, user, Surface::Mcp).await?);
        if user.admin {
            assistant_token = new_token(access, user, Surface::Assistant).await?.map(|token| token.secret);
        }
    }
    let mut console_links = Vec::new();
    for DemoToken { user, .. } in &tokens {
        console_links.push((*user, people::console_link(access, user).await?));
    }
    tokens.sort_by_key(|token| token.scope);
    let now = switches(access).await?;
    Ok(Ready {
        tokens,
        assistant_token,
        console_links,
        has_model: model.is_some(),
        write_tools_on: names_of(&now.tools, |tool| tool.enabled && tool.effect() != Effect::Read),
        read_only: now.workspace.is_some_and(|workspace| workspace.read_only),
    })
}

/// For any other server on the demo's folder. Done as it starts, since a demo that is killed cleans nothing up.
pub async fn retire_tokens(installation: &Installation, folder: &Path) -> Result<()> {
    let access = &Access::from(installation);
    if folder.join(MARKER_FILE).exists() && has_demo_workspace(access).await? {
        people::revoke_earlier_app_keys(access).await?;
        revoke_earlier_tokens(access).await?;
        output::note(&format!(
            "{} also holds the demo's workspace. The tokens that the demo printed are revoked; \
             `toolgate workspace remove {WORKSPACE}` removes the rest.",
            folder.display()
        ));
    }
    Ok(())
}

async fn has_demo_workspace(Access { registry, operator, .. }: &Access) -> Result<bool> {
    let existing = registry.list_workspaces(operator.request(ListWorkspacesRequest {})).await?.into_inner().workspaces;
    Ok(existing.iter().any(|workspace| workspace.name == WORKSPACE))
}

/// Someone's own workspace may be called `demo` too, and must not be overwritten.
pub async fn claim_workspace(access: &Access, folder: &Path, conflict: &str) -> Result<()> {
    let marker = folder.join(MARKER_FILE);
    if marker.exists() {
        return Ok(());
    }
    ensure!(!has_demo_workspace(access).await?, "{conflict}");
    write_atomically(&marker, "`toolgate demo` manages the workspace `demo` in this folder.")
}

async fn switches(Access { registry, operator, .. }: &Access) -> Result<ListToolSwitchesResponse> {
    let request = ListToolSwitchesRequest { workspace: WORKSPACE.into() };
    Ok(registry.list_tool_switches(operator.request(request)).await?.into_inner())
}

fn names_of(tools: &[ToolSwitch], keep: impl Fn(&ToolSwitch) -> bool) -> Vec<String> {
    tools.iter().filter(|tool| keep(tool)).map(|tool| tool.name.clone()).collect()
}

async fn revoke_earlier_tokens(Access { registry, operator, .. }: &Access) -> Result<()> {
    let tokens = pages::all(async |page_token| {
        let request = ListTokensRequest { workspace: WORKSPACE.into(), page_token, ..Default::default() };
        let page = registry.list_tokens(operator.request(request)).await?.into_inner();
        Ok((page.tokens, page.next_page_token))
    });
    for token in tokens.await?.into_iter().filter(|token| token.label == LABEL && token.revoke_time.is_none()) {
        let request = RevokeTokenRequest { workspace: token.workspace, id: token.id };
        registry.revoke_token(operator.request(request)).await?;
    }
    Ok(())
}

async fn new_token(
    Access { registry, operator, .. }: &Access,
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
    Ok(Some(DemoToken { user: user.name, scope, secret }))
}
