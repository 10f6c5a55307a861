//! `toolgate restore`: fills an empty data folder from a backup.

use std::{
    fs::{self, DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::Path,
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use toolgate_store::Location;

use super::{contents::Contents, copy_privately};
use crate::{
    data_folder::{self, DataFolder, LOCK_FILE, RESTORING_FOLDER},
    output,
    settings::Settings,
};

/// What an unused data folder, or a new volume, may hold.
const IGNORED_ENTRIES: [&str; 3] = [LOCK_FILE, ".gitignore", "lost+found"];

pub async fn restore(source: &Path, settings: &Settings) -> Result<()> {
    let (data, shown) = (&settings.data, settings.data.display());
    ensure!(
        !data_folder::is_held(data)?,
        "the data folder {shown} is in use by a running toolgate; restore into a new folder with --data"
    );
    refuse_unless_empty(data)?;
    let contents = Contents::check(source).await?;
    let _lock = DataFolder::lock(data).await?;
    refuse_unless_empty(data)?;

    // No server starts while this folder exists, so a crash leaves nothing half restored to serve from.
    let draft = data.join(RESTORING_FOLDER);
    let failed = || format!("cannot restore into {shown}");
    if let Err(error) = prepare(source, &contents, &draft).await {
        // The cause matters more than a failure to tidy up.
        let _ = fs::remove_dir_all(&draft);
        return Err(error.context(failed()));
    }
    move_up(&draft, data).with_context(failed)?;

    let words = format!("Restored {shown} to how it stood at {}.\n{}", contents.time, contents.about_secrets());
    output::result(settings, contents.json(data), &words)?;
    output::note(
        "Every change since then is undone, revocations included, so toolgate is paused: it serves no call and no \
         sign-in. Start the server, and run `toolgate resume`.\n\
         Calls that were waiting then may have run since. `toolgate audit list --status unknown` shows them.",
    );
    Ok(())
}

fn refuse_unless_empty(data: &Path) -> Result<()> {
    if !data.exists() {
        return Ok(());
    }
    for entry in data.read_dir().with_context(|| format!("cannot read {}", data.display()))? {
        let name = entry?.file_name();
        ensure!(
            IGNORED_ENTRIES.iter().any(|harmless| name == *harmless),
            "the data folder {} is not empty, and a restore overwrites nothing; move it aside, or choose a new one \
             with --data",
            data.display()
        );
    }
    Ok(())
}

async fn prepare(source: &Path, contents: &Contents, draft: &Path) -> Result<()> {
    DirBuilder::new().mode(0o700).create(draft)?;
    for name in contents.files() {
        copy_privately(&source.join(name), &draft.join(name))?;
    }
    let location = Location::Folder(draft.into());
    toolgate_audit::note_restore(&location).await?;
    toolgate_registry::record_restore(&location, &contents.time, SystemTime::now()).await
}

/// File by file, since the data folder may be a mounted volume, which cannot be replaced.
fn move_up(draft: &Path, data: &Path) -> Result<()> {
    let folder = File::open(data)?;
    folder.sync_all()?;
    for entry in draft.read_dir()?.collect::<Result<Vec<_>, _>>()? {
        fs::rename(entry.path(), data.join(entry.file_name()))?;
    }
    folder.sync_all()?;
    fs::remove_dir(draft)?;
    Ok(folder.sync_all()?)
}
