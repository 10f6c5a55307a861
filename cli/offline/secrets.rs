//! `toolgate secrets init`: the secrets of a container stack, each in a folder that can be mounted by itself.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Subcommand;
use serde_json::json;
use toolgate_ids::random_secret;
use url::Url;

use crate::{
    files::{read_secret, write_atomically},
    output,
    settings::Settings,
};

/// Stored records depend on these keys. They are made first, so if another secret exists without them, a key was lost.
const KEYS: [&str; 2] = ["master-key", "audit-key"];
const OTHERS: [&str; 4] = ["operator-token", "service-token", "database", "redis"];
const VALUE_FILE: &str = "value";

#[derive(Subcommand)]
pub enum Command {
    /// Make the secrets that are missing in DIR, and keep the rest
    Init {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// PostgreSQL's URL with a user and no password; it is written with the generated one
        #[arg(long, value_name = "URL", value_parser = store_url)]
        database_url: Url,
        /// Redis's URL, likewise
        #[arg(long, value_name = "URL", value_parser = store_url)]
        redis_url: Url,
    },
}

fn store_url(text: &str) -> Result<Url> {
    let url = Url::parse(text)?;
    ensure!(url.has_host() && url.password().is_none(), "give a URL with a host and no password");
    Ok(url)
}

impl Command {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let Self::Init { folder, database_url, redis_url } = self;
        claim(&folder).with_context(|| format!("cannot keep secrets in {}", folder.display()))?;
        let file = |name: &str| folder.join(name).join(VALUE_FILE);
        let mut made = Vec::new();
        let mut secret = |name: &'static str| -> Result<String> {
            let path = file(name);
            if let Some(secret) = read_secret(&path)? {
                return Ok(secret);
            }
            if KEYS.contains(&name) && OTHERS.iter().any(|other| file(other).exists()) {
                bail!("{} is missing, and a new key would not fit existing records; restore it", path.display());
            }
            let secret = random_secret("");
            write(&path, &secret)?;
            made.push(name);
            Ok(secret)
        };
        for name in KEYS.into_iter().chain(OTHERS) {
            secret(name)?;
        }
        let (database, redis) = (secret("database")?, secret("redis")?);
        write(&folder.join("database/url"), &with_password(database_url, &database)?)?;
        write(&folder.join("redis/url"), &with_password(redis_url, &redis)?)?;
        write(&folder.join("redis/redis.conf"), &format!("requirepass {}", json!(redis)))?;
        let words = if made.is_empty() { "Every secret is there".into() } else { format!("Made {}", made.join(", ")) };
        output::result(settings, json!({ "made": made }), &words)
    }
}

/// Makes the folder private. Its mode is all that protects the secrets, so it must hold nothing else.
fn claim(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        let is_ours = KEYS.iter().chain(&OTHERS).any(|known| name == *known);
        ensure!(is_ours, "it holds {}; name a folder that is new or empty", name.display());
    }
    // In a container the folder is already private, and cannot be changed.
    if fs::metadata(folder)?.permissions().mode() & 0o077 != 0 {
        fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    }
    for name in KEYS.iter().chain(&OTHERS) {
        fs::create_dir_all(folder.join(name))?;
    }
    Ok(())
}

/// Writes a file that any user can read, since PostgreSQL and Redis run as users of their own.
fn write(file: &Path, line: &str) -> Result<()> {
    write_atomically(file, line)?;
    fs::set_permissions(file, Permissions::from_mode(0o644)).with_context(|| format!("cannot write {}", file.display()))
}

fn with_password(mut url: Url, password: &str) -> Result<String> {
    url.set_password(Some(password)).map_err(|()| anyhow!("{url} cannot hold a password"))?;
    Ok(url.into())
}
