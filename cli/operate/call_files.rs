//! The files of `toolgate call`: those that it sends as arguments, and those of the answer that it saves.

use std::{
    fs,
    io::{Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use toolgate_manifest::{Arguments, MAX_ARGUMENT_BYTES};
use toolgate_proto::File;

use crate::output;

/// What fits the arguments as base64.
const MOST_BYTES: usize = MAX_ARGUMENT_BYTES / 4 * 3;

/// Adds each `ARGUMENT=PATH` of `files` to the arguments.
pub fn add_to(arguments_json: String, files: &[String]) -> Result<String> {
    if files.is_empty() {
        return Ok(arguments_json);
    }
    let mut arguments = Arguments::parse(&arguments_json).context("--args")?;
    for file in files {
        let (argument, path) = file.split_once('=').context("--file takes ARGUMENT=PATH")?;
        ensure!(arguments.get(argument).is_none(), "the argument `{argument}` is given twice");
        arguments.insert(argument, read(Path::new(path)).with_context(|| format!("cannot send {path}"))?);
    }
    Ok(arguments.as_value().to_string())
}

fn read(path: &Path) -> Result<Value> {
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(MOST_BYTES as u64).read_to_end(&mut bytes)?;
    ensure!(bytes.len() < MOST_BYTES, "it is not under the limit of {} MiB", MOST_BYTES >> 20);
    let unknown = if str::from_utf8(&bytes).is_ok() { "text/plain" } else { "application/octet-stream" };
    let media_type = infer::get(&bytes).map_or(unknown, |found| found.mime_type());
    Ok(as_argument(&path.file_name().unwrap_or_default().to_string_lossy(), media_type, &bytes))
}

pub fn as_argument(name: &str, media_type: &str, bytes: &[u8]) -> Value {
    json!({ "name": name, "mediaType": media_type, "base64": BASE64_STANDARD.encode(bytes) })
}

/// Refuses before the call what `save` would refuse after it.
pub fn check_free(path: &Path) -> Result<()> {
    ensure!(path.symlink_metadata().is_err(), "{} exists already; give --save a new name", path.display());
    let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    Ok(())
}

/// The first file goes to `path`, and later ones to `path.2` and so on. The app chooses no name.
pub fn save(files: &[File], path: &Path) -> Result<()> {
    if files.is_empty() {
        output::note("Nothing is saved, since the answer has no file.");
    }
    for (number, file) in (1..).zip(files) {
        let path: PathBuf = if number == 1 { path.into() } else { path.with_added_extension(number.to_string()) };
        let written = fs::File::create_new(&path).and_then(|mut saved| saved.write_all(&file.data));
        written.with_context(|| format!("the call was made, but its file cannot be saved as {}", path.display()))?;
        output::note(&format!("Saved as {}.", path.display()));
    }
    Ok(())
}
