//! Which files a document may refer to. A document may come from a stranger, so it reaches only its own folder tree.

use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::ImportError;
use crate::document::Reason;
use crate::names::{among, clip};

/// Where a document is, and the tree that holds its other files. No path here has a link in it.
pub struct Folder {
    pub(super) document: PathBuf,
    pub(super) root: PathBuf,
}

impl Folder {
    /// `root` is the document's own folder by default. A pipe has none, and so no other files unless `root` is given.
    pub fn of(document: &Path, root: Option<&Path>) -> Result<Option<Self>, ImportError> {
        let document = document.canonicalize().ok().filter(|path| path.is_file());
        let Some(given) = root else {
            return Ok(document.and_then(|document| Some(Self { root: document.parent()?.to_owned(), document })));
        };
        let root = given.canonicalize().ok().filter(|path| path.is_dir());
        let root = root.ok_or_else(|| ImportError(format!("--root {} is not a folder", given.display())))?;
        match document {
            Some(document) if !document.starts_with(&root) => Err(ImportError(format!(
                "the document is not under --root {}; give a folder that holds it and its other files",
                given.display()
            ))),
            document => Ok(Some(Self { document: document.unwrap_or_else(|| root.join("-")), root })),
        }
    }

    pub(super) fn label(&self, file: &Path) -> String {
        file.strip_prefix(&self.root).unwrap_or(file).display().to_string()
    }

    /// The file that `from` names as `written`, or why it is not read.
    pub(super) fn find(&self, from: &Path, written: &str) -> Result<PathBuf, Reason> {
        let relative = percent_decode_str(written).decode_utf8_lossy();
        let unread = |why: &str| Err(format!("it refers to `{}`, {why}", clip(written, 200)));
        if written.starts_with("//") || relative.split('/').next().is_some_and(|first| first.contains(':')) {
            return unread("which is never fetched; save it beside the document, and refer to it by a relative path");
        }
        let mut path = from.parent().unwrap_or(from).to_owned();
        for component in Path::new(&*relative).components() {
            match component {
                Component::Normal(name) => path.push(name),
                Component::ParentDir => drop(path.pop()),
                Component::CurDir => {}
                Component::RootDir | Component::Prefix(_) => {
                    return unread("an absolute path, which is never read; refer to it by a relative path");
                }
            }
        }
        let outside = |how: &str| {
            let root = self.root.display();
            unread(&format!(
                "which {how} outside {root}; if you trust the document, give --root with a folder that holds both"
            ))
        };
        // Before the disk is asked, so that a document cannot learn which files exist.
        if !path.starts_with(&self.root) {
            return outside("is");
        }
        let Ok(file) = path.canonicalize() else { return unread("which is not there; save it beside the document") };
        let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
        match file {
            file if !file.starts_with(&self.root) => outside("is linked to a file"),
            file if file == self.document => Ok(file),
            file if self.is_hidden(&file) => unread("which is hidden or in a hidden folder, and so is never read"),
            file if file.is_file() && among("json yaml yml", &extension.to_string_lossy()) => Ok(file),
            _ => unread("which is not a .json, .yaml or .yml file"),
        }
    }

    /// A document in a home folder must not reach `.docker/config.json`. Those that hold the document do not count.
    fn is_hidden(&self, file: &Path) -> bool {
        let shared = file.components().zip(self.document.components()).take_while(|(one, other)| one == other).count();
        file.iter().skip(shared).any(|name| name.as_encoded_bytes().starts_with(b"."))
    }
}
