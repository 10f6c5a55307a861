//! `toolgate backup`: a copy of an embedded data folder, whether or not a server is running on it.

mod contents;
mod restore;

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::Path,
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use toolgate_store::{Location, database_file};

use self::contents::{Contents, DATABASES, OTHER_FILES};
pub use self::restore::restore;
use crate::{
    data_folder::{self, LastStart, formats},
    output,
    settings::{
        Settings,
        environment::{self, DATABASE_URL},
    },
};

pub async fn backup(destination: &Path, settings: &Settings) -> Result<()> {
    let (data, shown) = (&settings.data, destination.display());
    let last_start = LastStart::read(data)?;
    ensure!(
        !last_start.on_postgres && environment::optional(DATABASE_URL)?.is_none(),
        "with {DATABASE_URL} the records are in PostgreSQL, not in a data folder; back them up with pg_dump"
    );
    ensure!(
        DATABASES.iter().all(|service| database_file(data, service).exists()),
        "{} does not hold toolgate's databases; name the server's folder with --data",
        data.display()
    );
    formats::refuse_newer_databases(&Location::Folder(data.clone())).await?;
    ensure!(
        destination.symlink_metadata().is_err(),
        "{shown} exists, and a backup overwrites nothing; choose a new name"
    );
    let absolute = std::path::absolute(destination)?;
    let parent = absolute.parent().unwrap_or(&absolute);
    check_parent(parent, data)?;
    let _key_lock = data_folder::lock_keys(data, File::try_lock_shared)?;
    let interrupted = toolgate_rpc::shutdown::on_signal(std::time::Duration::ZERO)?.due;

    let copy = async {
        let mut draft = tempfile::Builder::new();
        let draft =
            draft.prefix(".unfinished-backup-").permissions(Permissions::from_mode(0o700)).tempdir_in(parent)?;
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        for service in DATABASES {
            toolgate_store::snapshot(data, service, draft.path()).await?;
        }
        for name in last_start.secret_files().into_iter().chain(OTHER_FILES).filter(|name| data.join(name).exists()) {
            copy_privately(&data.join(name), &draft.path().join(name))?;
        }
        let contents = Contents::write(draft.path(), time)?;
        fs::write(draft.path().join(".gitignore"), "*\n")?;
        // Renaming a folder replaces neither a file nor a folder with anything in it.
        fs::rename(draft.path(), &absolute)?;
        File::open(parent)?.sync_all()?;
        anyhow::Ok(contents)
    };
    let copied = interrupted.run_until_cancelled(copy).await.context("interrupted; no backup was made")?;
    let contents = copied.with_context(|| format!("cannot write the backup {shown}"))?;
    let words = format!("Backed up {} to {shown}, as of {}.", data.display(), contents.time);
    output::result(settings, contents.json(destination), &format!("{words}\n{}", contents.about_secrets()))
}

fn check_parent(parent: &Path, data: &Path) -> Result<()> {
    let (shown, data) = (parent.display(), data.canonicalize()?);
    let nearest = parent.ancestors().find_map(|folder| folder.canonicalize().ok());
    ensure!(
        !nearest.is_some_and(|folder| folder.starts_with(&data)),
        "a backup inside the data folder {} would be lost with it; choose a place outside",
        data.display()
    );
    let exists = parent.try_exists().with_context(|| format!("cannot read {shown}"))?;
    ensure!(exists, "the folder {shown} does not exist; create it, or choose another place for the backup");
    Ok(())
}

fn copy_privately(from: &Path, to: &Path) -> io::Result<()> {
    let mut copy = File::options().write(true).create_new(true).mode(0o600).open(to)?;
    io::copy(&mut File::open(from)?, &mut copy)?;
    copy.sync_all()
}
