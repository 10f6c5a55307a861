//! Joins a document that is split over local files. Each file is read once, so references may go in circles.

mod folder;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::Value;
use toolgate_manifest::MAX_MANIFEST_BYTES;

pub use self::folder::Folder;
use crate::ImportError;
use crate::document::{Document, Lenient, MAX_VALUES, Reason, parse_value};
use crate::parts::{self, Part};

const MAX_FILES: usize = 10_000;
/// The specification allows no `$ref` here, but bundlers do. A section comes before those inside it.
const SECTIONS: &str = "/info /servers /paths /definitions /parameters /responses /securityDefinitions /components \
    /components/schemas /components/parameters /components/responses /components/requestBodies \
    /components/securitySchemes";

struct Joiner<'a> {
    folder: &'a Folder,
    files: IndexMap<PathBuf, Part>,
    unread: BTreeMap<String, Reason>,
    bytes: usize,
    values: usize,
}

/// Puts every file that the document reaches into it.
pub fn join(document: &mut Document, folder: &Folder) -> Result<(), ImportError> {
    let mut joiner = Joiner { folder, files: IndexMap::new(), unread: BTreeMap::new(), bytes: 0, values: 0 };
    joiner.link(&mut document.root, &folder.document)?;
    let mut entries = Vec::new();
    while let Some(file) = joiner.files.get_index(entries.len()).map(|(file, _)| file.clone()) {
        let label = folder.label(&file);
        let mut value = joiner.read(&file).map_err(|cause| ImportError(format!("{label}: {cause}")))?;
        joiner.link(&mut value, &file)?;
        entries.push(joiner.files.get(&file).map(|part| part.entry(&label, value)).unwrap_or_default());
    }
    document.unread = joiner.unread;
    if let Value::Object(root) = &mut document.root {
        root.insert(parts::KEY.into(), entries.into());
    }
    for pointer in SECTIONS.split(' ') {
        let Some(section) = document.root.pointer(pointer).filter(|it| it.at("$ref").is_string()) else { continue };
        let mut joined = match document.resolve(section) {
            Ok(target) => target.clone(),
            Err(why) if pointer == "/paths" => return Err(ImportError(format!("its `paths` are missing: {why}"))),
            Err(_) => continue,
        };
        if let (Value::Object(joined), Value::Object(beside)) = (&mut joined, section) {
            joined.extend(beside.clone().into_iter().filter(|(key, _)| key != "$ref"));
        }
        if let Some(section) = document.root.pointer_mut(pointer) {
            *section = joined;
        }
    }
    Ok(())
}

impl Joiner<'_> {
    fn read(&mut self, file: &Path) -> Result<Value, String> {
        let mut bytes = Vec::new();
        let room = MAX_MANIFEST_BYTES.saturating_sub(self.bytes);
        let read = File::open(file).and_then(|file| file.take(room as u64 + 1).read_to_end(&mut bytes));
        self.bytes += read.map_err(|error| format!("it cannot be read: {error}"))?;
        if bytes.len() > room {
            return Err(format!(
                "with it, the document's files are over the limit of {} MiB",
                MAX_MANIFEST_BYTES >> 20
            ));
        }
        let text = String::from_utf8(bytes).or(Err("it must be saved as UTF-8"))?;
        parse_value(&text).map_err(|error| error.to_string())
    }

    /// Makes each reference in the value of the file `from` a local one.
    fn link(&mut self, value: &mut Value, from: &Path) -> Result<(), ImportError> {
        let mut found = HashMap::new();
        let count = parts::each_reference(value, |reference| {
            let (written, pointer) = reference.split_once('#').unwrap_or((reference, ""));
            if !found.contains_key(written) {
                let file = if written.is_empty() { Ok(from.to_owned()) } else { self.folder.find(from, written) };
                found.insert(written.to_owned(), file);
            }
            match found.get(written) {
                Some(Ok(file)) if *file == self.folder.document => *reference = format!("#{pointer}"),
                Some(Ok(file)) => *reference = self.part(file)?.reference(pointer),
                Some(Err(why)) => drop(self.unread.entry(written.to_owned()).or_insert_with(|| why.clone())),
                None => {}
            }
            Ok(())
        })?;
        self.values += count;
        if self.values > MAX_VALUES {
            return Err(ImportError("the document's files are over the limit of 8 million values".to_owned()));
        }
        Ok(())
    }

    fn part(&mut self, file: &Path) -> Result<&Part, ImportError> {
        let index = self.files.len();
        if index == MAX_FILES && !self.files.contains_key(file) {
            return Err(ImportError("the document refers to more than 10,000 files; bundle it first".to_owned()));
        }
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        Ok(self.files.entry(file.to_owned()).or_insert_with(|| Part::new(index, &name)))
    }
}
