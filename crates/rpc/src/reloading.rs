//! A value made from files, and made anew when they change. Files that make no value leave the last one in use.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::time::Instant;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A file, and the setting that names it.
pub type NamedFile = (&'static str, PathBuf);

pub struct Reloading<T, const N: usize> {
    files: [NamedFile; N],
    make: fn([&str; N]) -> Result<T>,
    last: Mutex<Option<Made<T, N>>>,
}

struct Made<T, const N: usize> {
    value: T,
    from: [String; N],
    looked: Instant,
}

impl<T: Clone, const N: usize> Reloading<T, N> {
    /// Nothing is read until the value is asked for.
    pub fn new(files: [NamedFile; N], make: fn([&str; N]) -> Result<T>) -> Self {
        Self { files, make, last: Mutex::default() }
    }

    /// Fails only if the files have never made a value.
    pub fn get(&self) -> Result<T> {
        let mut last = self.last.lock();
        let Some(made) = last.as_mut() else {
            let from = self.read()?;
            let value = (self.make)(from.each_ref().map(String::as_str))?;
            return Ok(last.insert(Made { value, from, looked: Instant::now() }).value.clone());
        };
        if made.looked.elapsed() >= LOOK_EVERY {
            made.looked = Instant::now();
            if let Err(error) = self.renew(made) {
                tracing::warn!(cause = format!("{error:#}"), "changed certificates are unusable; the old ones stay");
            }
        }
        Ok(made.value.clone())
    }

    fn renew(&self, made: &mut Made<T, N>) -> Result<()> {
        let from = self.read()?;
        if from != made.from {
            made.value = (self.make)(from.each_ref().map(String::as_str))?;
            made.from = from;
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
    async fn only_a_change_that_makes_a_value_replaces_the_last() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("number");
        let number = Reloading::new([("NUMBER", file.clone())], |[text]| Ok(text.parse::<u8>()?));
        assert!(number.get().unwrap_err().to_string().contains("NUMBER"));
        for (written, expected) in [("\u{feff}1", 1), ("", 1), ("2", 2), ("two", 2)] {
            fs::write(&file, written).unwrap();
            tokio::time::advance(LOOK_EVERY).await;
            assert_eq!(number.get().unwrap(), expected, "{written}");
        }
    }
}
