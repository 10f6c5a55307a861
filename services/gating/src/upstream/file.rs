//! Which files a manifest may have read: ordinary ones, and none of toolgate's own.

use std::path::{Path, PathBuf};

/// A folder with one of these is the data folder of this toolgate, or of another.
const OWN_FILES: [&str; 5] = ["registry.db", "master-key", "audit-key", "operator-token", "service-token"];

/// The file behind any links. The error completes "… cannot be read: ", and does not name the path.
pub(super) fn resolve(path: &Path) -> Result<PathBuf, String> {
    let path = path.canonicalize().map_err(|error| format!("{}; check its path on gating's machine", error.kind()))?;
    if !path.is_file() || path.starts_with("/proc") || path.starts_with("/sys") {
        return Err("it is not an ordinary file; name one in the manifest".into());
    }
    if OWN_FILES.iter().any(|own| path.with_file_name(own).exists()) {
        return Err("it is in toolgate's own data folder, which no tool reads".into());
    }
    Ok(path)
}
