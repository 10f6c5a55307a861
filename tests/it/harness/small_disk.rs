//! A file system that a test can really fill: a tmpfs, which takes root or `sudo` to mount.

use std::{
    fs,
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Command,
};

pub struct SmallDisk(PathBuf);

impl SmallDisk {
    /// Hides what `folder` holds, and keeps its owner.
    pub fn mount(folder: &Path) -> Self {
        let owner = folder.metadata().unwrap();
        let options = format!("size=2g,mode=700,uid={},gid={}", owner.uid(), owner.gid());
        assert!(as_root(&["mount", "-t", "tmpfs", "-o", &options, "tmpfs"], folder), "cannot mount a tmpfs");
        Self(folder.into())
    }

    /// It is shrunk first, so that filling it takes little memory.
    pub fn fill(&self) {
        let fits = |mib: &u32| as_root(&["mount", "-o", &format!("remount,size={mib}m")], &self.0);
        (1..=64).map(|step| step * 32).find(fits).expect("the tmpfs cannot be shrunk");
        let mut filler = fs::File::options().create(true).append(true).open(self.0.join("filler")).unwrap();
        assert_eq!(io::copy(&mut io::repeat(0), &mut filler).unwrap_err().kind(), ErrorKind::StorageFull);
    }

    pub fn free(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
        assert!(as_root(&["mount", "-o", "remount,size=2g"], &self.0));
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        as_root(&["umount", "--lazy"], &self.0);
    }
}

fn as_root(words: &[&str], folder: &Path) -> bool {
    let is_root = fs::metadata("/proc/self").unwrap().uid() == 0;
    let words = [if is_root { &[][..] } else { &["sudo", "-n"] }, words].concat();
    Command::new(words[0]).args(&words[1..]).arg(folder).output().unwrap().status.success()
}
