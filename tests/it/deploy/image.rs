//! Checks of the image that need no build.

use std::{fs, path::Path};

use super::repository;

/// A crate embeds files from its own folder, but the binary's package is the whole repository.
#[test]
fn the_build_context_lets_in_every_crate_and_what_the_binary_embeds() {
    let ignore = fs::read_to_string(repository().join(".dockerignore")).unwrap();
    let let_in: Vec<_> = ignore.lines().filter_map(|line| line.strip_prefix('!')).collect();
    let output = std::process::Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
        .current_dir(repository())
        .output();
    let metadata: serde_json::Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let mut needed = Vec::new();
    for package in super::items(&metadata["packages"]) {
        needed.push(Path::new(super::text(&package["manifest_path"])).to_owned());
    }
    embedded_by(&repository().join("cli"), &mut needed);
    assert!(needed.contains(&repository().join("manifest.schema.json")), "{needed:?}");
    for file in needed {
        let file = file.strip_prefix(repository()).unwrap();
        assert!(let_in.iter().any(|path| file.starts_with(path)), "{} is not let in", file.display());
    }
}

fn embedded_by(folder: &Path, found: &mut Vec<std::path::PathBuf>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            embedded_by(&path, found);
            continue;
        }
        for rest in fs::read_to_string(&path).unwrap().split("include_str!(\"").skip(1) {
            found.push(folder.join(rest.split('"').next().unwrap()).canonicalize().unwrap());
        }
    }
}
