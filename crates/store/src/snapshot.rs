//! Copies a service's SQLite file while it is in use.

use std::{io, path::Path};

use sqlx::Connection;

use crate::{
    error::OpenError,
    location::{Location, create_private, database_file},
    target::Target,
};

/// Copies a database as it stands at one moment into the folder `to`. Writers do not wait for it.
pub async fn snapshot(from: &Path, service: &'static str, to: &Path) -> Result<(), OpenError> {
    let mut target = Target::new(&Location::Folder(from.into()), service, "ro")?;
    let (mut connection, _) = target.connect().await?;
    let copy = async {
        let file = std::path::absolute(database_file(to, service))?;
        create_private(&file)?;
        let name = file.to_str().ok_or_else(|| io::Error::other("the copy's path is not UTF-8"))?;
        sqlx::query("VACUUM INTO $1").bind(name).execute(&mut connection).await?;
        connection.close().await
    };
    copy.await.map_err(|error| OpenError::Copy { store: target.store, cause: error.to_string() })
}
