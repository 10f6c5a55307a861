//! A value parsed from files, and parsed again when they change. If the new files are invalid, the last value stays.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::time::Instant;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// A file, and the setting that names it.
pub type NamedFile = (&'static str, PathBuf);

pub struct Reloading<T, const N: usize> {
    files: [NamedFile; N],
    parse: fn([&str; N]) -> Result<T>,
    last: Mutex<Option<Loaded<T, N>>>,
}

struct Loaded<T, const N: usize> {
    value: T,
    texts: [String; N],
    checked_at: Instant,
}

impl<T: Clone, const N: usize> Reloading<T, N> {
    /// Nothing is read until the value is asked for.
    pub fn new(files: [NamedFile; N], parse: fn([&str; N]) -> Result<T>) -> Self {
        Self { files, parse, last: Mutex::default() }
    }

    /// Fails only if the files have never been valid.
    pub fn get(&self) -> Result<T> {
        let mut last = self.last.lock();
        let Some(loaded) = last.as_mut() else {
            let texts = self.read()?;
            let value = (self.parse)(texts.each_ref().map(String::as_str))?;
            return Ok(last.insert(Loaded { value, texts, checked_at: Instant::now() }).value.clone());
        };
        if loaded.checked_at.elapsed() >= CHECK_INTERVAL {
            loaded.checked_at = Instant::now();
            if let Err(error) = self.reload(loaded) {
                tracing::warn!(cause = format!("{error:#}"), "changed certificates are unusable; the old ones stay");
            }
        }
        Ok(loaded.value.clone())
    }

    fn reload(&self, loaded: &mut Loaded<T, N>) -> Result<()> {
        let texts = self.read()?;
        if texts != loaded.texts {
            loaded.value = (self.parse)(texts.each_ref().map(String::as_str))?;
            loaded.texts = texts;
            tracing::info!("changed certificates are now in use");
        }
        Ok(())
    }

    fn read(&self) -> Result<[String; N]> {
        let mut texts = [const { String::new() }; N];
        for (text, (setting, path)) in texts.iter_mut().zip(&self.files) {
            let read = fs::read_to_string(path).with_context(|| format!("cannot read {setting} ({})", path.display()));
            *text = read?.trim_start_matches('\u{feff}').into();
        }
        Ok(texts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_valid_change_replaces_the_last_value() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("number");
        let number = Reloading::new([("NUMBER", file.clone())], |[text]| Ok(text.parse::<u8>()?));
        assert!(number.get().unwrap_err().to_string().contains("NUMBER"));
        for (written, expected) in [("\u{feff}1", 1), ("", 1), ("2", 2), ("two", 2)] {
            fs::write(&file, written).unwrap();
            tokio::time::advance(CHECK_INTERVAL).await;
            assert_eq!(number.get().unwrap(), expected, "{written}");
        }
    }
}
