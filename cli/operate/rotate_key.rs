//! `toolgate rotate-key`: seals the keyring with a new master key. Both keys stay in this process.
//!
//! The new key is saved before the registry reseals, and the old one is removed after. In between a server opens
//! the keyring with either, and running the command again finishes the work.

use std::fs::{self, File};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use toolgate_ids::random_secret;
use toolgate_keys::{MasterKey, Resealed};
use toolgate_proto::{GetKeyringRequest, ResealKeyringRequest, registry_service_server::RegistryService};

use super::connection::{Operator, is_remote};
use crate::{
    data_folder::{self, LastStart, MASTER_KEY_FILE, NEXT_MASTER_KEY_FILE},
    files::{read_secret, write_atomically},
    output,
    settings::{
        Settings,
        environment::{self, MASTER_KEY, NEXT_MASTER_KEY},
    },
};

pub async fn run(settings: &Settings) -> Result<()> {
    let registry = Operator::registry(settings)?;
    if is_remote()? || !LastStart::read(&settings.data)?.secret_files().contains(&MASTER_KEY_FILE) {
        in_environment(&registry, settings).await
    } else {
        in_folder(&registry, settings).await
    }
}

async fn in_environment(registry: &Operator, settings: &Settings) -> Result<()> {
    environment::require_all("`toolgate rotate-key`", &[MASTER_KEY, NEXT_MASTER_KEY])?;
    let (old, next) = (environment::required(MASTER_KEY)?, environment::required(NEXT_MASTER_KEY)?);
    ensure!(old != next, "{NEXT_MASTER_KEY} is the same as {MASTER_KEY}; `openssl rand -hex 32` makes a new one");
    let next = environment::next_master_key()?.context("there is no next master key")?;
    reseal(registry, MasterKey::new(&old)?, next).await?;
    let words = format!(
        "The master key is rotated. Give every service the new one as {MASTER_KEY}, and unset {NEXT_MASTER_KEY}: \
         none starts with the old one alone."
    );
    output::result(settings, json!({ "keyFile": null }), &words)
}

async fn in_folder(registry: &Operator, settings: &Settings) -> Result<()> {
    let folder = &settings.data;
    let (file, next_file) = (folder.join(MASTER_KEY_FILE), folder.join(NEXT_MASTER_KEY_FILE));
    ensure!(
        environment::optional(NEXT_MASTER_KEY)?.is_none(),
        "this server keeps its master key in {}, where a new one is generated; unset {NEXT_MASTER_KEY}",
        file.display()
    );
    let _lock = data_folder::lock_keys(folder, File::try_lock)?;
    let old = read_secret(&file)?.with_context(|| format!("{} is missing; put it back", file.display()))?;
    let old = MasterKey::new(&old)?;
    // Reuse a key left by an earlier attempt: the keyring may already be sealed with it.
    let next = read_secret(&next_file)?.unwrap_or_else(|| random_secret(""));
    write_atomically(&next_file, &next)?;
    reseal(registry, old, MasterKey::new(&next)?).await.context("the rotation is unfinished, and safe to run again")?;
    fs::rename(&next_file, &file)
        .and_then(|()| File::open(folder)?.sync_all())
        .with_context(|| format!("cannot replace {}; run this command again", file.display()))?;
    let words = format!("The master key is rotated. The new one is in {}; take a new backup.", file.display());
    output::result(settings, json!({ "keyFile": file.to_string_lossy() }), &words)
}

async fn reseal(registry: &Operator, old: MasterKey, next: MasterKey) -> Result<()> {
    let stored = registry.ask(RegistryService::get_keyring, GetKeyringRequest {}).await?.sealed_keyring;
    let Resealed { sealed, proof } = old.or(Some(next.clone())).reseal_keyring(&stored, &next)?;
    registry.ask(RegistryService::reseal_keyring, ResealKeyringRequest { sealed_keyring: sealed, proof }).await?;
    Ok(())
}
