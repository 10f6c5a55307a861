//! `toolgate pause` and `toolgate resume`.

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;
use toolgate_proto::{
    ListToolSwitchesRequest, ListUsersRequest, PauseRequest, ResumeRequest, registry_service_server::RegistryService,
};
use toolgate_store::{Location, stored_format};

use super::{
    connection::{Operator, is_remote},
    pages, workspace,
};
use crate::{
    data_folder::{self, DataFolder},
    output,
    settings::{
        Settings,
        environment::{self, DATABASE_URL},
    },
};

/// It goes to the database itself where it can, so that no service need be started on restored data first.
pub async fn pause(settings: &Settings) -> Result<()> {
    let is_served = || anyhow::Ok(is_remote()? || data_folder::is_held(&settings.data)?);
    let through_the_server = async || {
        Operator::registry(settings)?.ask(RegistryService::pause, PauseRequest {}).await?;
        anyhow::Ok("the running server".to_owned())
    };
    let paused = match environment::optional(DATABASE_URL)? {
        Some(url) => match pause_stored(&Location::Postgres(url.into()), DATABASE_URL).await {
            Ok(()) => format!("the database at {DATABASE_URL}"),
            // A server can pause even while its database takes no write.
            Err(_) if is_served()? => through_the_server().await?,
            Err(error) => return Err(error.context("nothing was paused")),
        },
        None if is_served()? => through_the_server().await?,
        None => {
            let (shown, setting) = (settings.data.display(), format!("--data, or for PostgreSQL set {DATABASE_URL}"));
            ensure!(settings.data.is_dir(), "there is no data folder {shown}; check {setting}");
            let folder = DataFolder::lock(&settings.data).await?;
            pause_stored(&Location::Folder(folder.path().into()), &setting).await.context("nothing was paused")?;
            format!("the SQLite databases in {shown}")
        }
    };
    let words = format!("Paused {paused}: no call and no sign-in is served, in any workspace, until `toolgate resume`");
    output::result(settings, json!({ "paused": true }), &words)
}

/// Each service may have a login of its own, which sees only that service's data.
async fn pause_stored(location: &Location, setting: &str) -> Result<()> {
    let (has_registry, has_log) =
        (stored_format(location, "registry").await? > 0, stored_format(location, "audit").await? > 0);
    ensure!(has_registry || has_log, "no data of toolgate's was found; check {setting}");
    if has_registry {
        toolgate_registry::pause_stored(location, SystemTime::now()).await?;
    }
    if has_log {
        toolgate_audit::note_restore(location).await?;
    }
    if has_registry != has_log {
        let other = if has_log { "the registry" } else { "audit" };
        output::note(&format!("The data of {other} is not here. Run this with its {setting} too, before it starts."));
    }
    Ok(())
}

#[derive(Args)]
pub struct Resume {
    /// Keep tokens, grants, sessions and keys, although any that were revoked in the lost time work again
    #[arg(long)]
    keep_tokens: bool,
}

impl Resume {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        ensure!(
            settings.workspace().is_empty(),
            "`resume` acts on every workspace, so nothing was changed; leave out --workspace and TOOLGATE_WORKSPACE"
        );
        let (registry, keep_tokens) = (Operator::registry(settings)?, self.keep_tokens);
        let cause = registry.ask(RegistryService::resume, ResumeRequest { keep_tokens }).await?.cause;
        let tokens = match keep_tokens {
            true => "Tokens, grants, sessions and keys are kept. Repeat any revocation that was lost or has failed.",
            false => "Every earlier token, grant, session, sign-in link, app key and SCIM key has ended.",
        };
        let mut words = format!("Resumed. It was paused because {cause}.\n{tokens}\n");
        let mut listed = Vec::new();
        for workspace in workspace::all(settings).await?.into_iter().map(|workspace| workspace.name) {
            let (users, tools) = (users_on(&registry, &workspace).await?, tools_on(&registry, &workspace).await?);
            let labelled =
                users.iter().map(|(name, admin)| if *admin { format!("{name} (admin)") } else { name.clone() });
            let [people, names] = [labelled.collect(), tools.clone()]
                .map(|all: Vec<_>| if all.is_empty() { "none".into() } else { all.join(", ") });
            words += &format!(
                "\nWorkspace {workspace}, in read-only mode\n  users who are on: {people}\n  tools that are on: {names}\n"
            );
            let users: Vec<_> = users.iter().map(|(name, admin)| json!({ "name": name, "admin": admin })).collect();
            listed.push(json!({ "name": workspace, "readOnly": true, "users": users, "tools": tools }));
        }
        words += "\nDisable any of these that should be off, check `toolgate audit list --status unknown` in the app, and \
                  then run `toolgate read-only off --workspace NAME` for each workspace.";
        output::result(settings, json!({ "cause": cause, "keptTokens": keep_tokens, "workspaces": listed }), &words)
    }
}

/// Each name, and whether that user is an administrator.
async fn users_on(registry: &Operator, workspace: &str) -> Result<Vec<(String, bool)>> {
    let users = pages::all(async |page_token| {
        let request = ListUsersRequest { workspace: workspace.into(), page_token, ..Default::default() };
        registry.ask(RegistryService::list_users, request).await.map(|page| (page.users, page.next_page_token))
    });
    Ok(users
        .await?
        .into_iter()
        .filter(|user| !user.disabled)
        .map(|user| (user.name, user.admin || user.admin_by_group))
        .collect())
}

async fn tools_on(registry: &Operator, workspace: &str) -> Result<Vec<String>> {
    let request = ListToolSwitchesRequest { workspace: workspace.into() };
    let tools = registry.ask(RegistryService::list_tool_switches, request).await?.tools;
    Ok(tools.into_iter().filter(|tool| tool.enabled).map(|tool| tool.name).collect())
}
