//! Puts files below a prefix and keeps a list of them, so that they can be taken away again.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::folders::files_in;

const LIST: &str = "lib/tensorx/installed-files";

/// An install in progress. Paths are relative to its root.
pub struct Prefix {
    root: PathBuf,
    files: BTreeSet<PathBuf>,
}

impl Prefix {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            files: BTreeSet::new(),
        }
    }

    pub fn copy(&mut self, from: &Path, to: impl AsRef<Path>) -> Result<()> {
        let contents = fs::read(from).with_context(|| format!("reading {}", from.display()))?;
        self.write(to, &contents)
    }

    pub fn copy_tree(&mut self, folder: &Path, to: impl AsRef<Path>) -> Result<()> {
        for file in files_in(folder)? {
            self.copy(&file, to.as_ref().join(file.strip_prefix(folder)?))?;
        }
        Ok(())
    }

    /// Replaces the file instead of overwriting it, since a running program may have it mapped.
    pub fn write(&mut self, file: impl AsRef<Path>, contents: &[u8]) -> Result<()> {
        let path = self.add(file.as_ref())?;
        if !path.is_symlink() && fs::read(&path).is_ok_and(|old| old == contents) {
            return Ok(());
        }
        let mode = if contents.starts_with(b"\x7fELF") {
            0o755
        } else {
            0o644
        };
        let partial = path.with_extension("partial");
        fs::write(&partial, contents)
            .and_then(|()| fs::set_permissions(&partial, Permissions::from_mode(mode)))
            .and_then(|()| fs::rename(&partial, &path))
            .with_context(|| format!("installing {}", path.display()))
    }

    pub fn link(&mut self, link: impl AsRef<Path>, target: &str) -> Result<()> {
        let path = self.add(link.as_ref())?;
        if fs::read_link(&path).ok().as_deref() != Some(Path::new(target)) {
            remove_file(&path)?;
            symlink(target, &path).with_context(|| format!("installing {}", path.display()))?;
        }
        Ok(())
    }

    fn add(&mut self, file: &Path) -> Result<PathBuf> {
        let path = self.root.join(file);
        let folder = path.parent().context("an installed file has a folder")?;
        fs::create_dir_all(folder).with_context(|| format!("making {}", folder.display()))?;
        self.files.insert(file.to_owned());
        Ok(path)
    }

    /// Writes the list, and removes what only an earlier install had.
    pub fn finish(mut self) -> Result<()> {
        if self.root.join(LIST).exists() {
            remove(&self.root, listed(&self.root)?.difference(&self.files))?;
        }
        let list: String = self
            .files
            .iter()
            .map(|file| format!("{}\n", file.display()))
            .collect();
        self.write(LIST, list.as_bytes())
    }
}

/// Removes the install below `root`, and nothing else that is there.
pub fn uninstall(root: &Path) -> Result<()> {
    remove(root, listed(root)?.iter().chain([&LIST.into()]))
}

fn listed(root: &Path) -> Result<BTreeSet<PathBuf>> {
    let list = root.join(LIST);
    let text = fs::read_to_string(&list).with_context(|| {
        format!(
            "there is no install in {}: cannot read {LIST}",
            root.display()
        )
    })?;
    let files: BTreeSet<_> = text.lines().map(PathBuf::from).collect();
    for file in &files {
        let is_below = file
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        ensure!(
            is_below,
            "{} names {}, which is outside the install",
            list.display(),
            file.display()
        );
    }
    Ok(files)
}

fn remove<'a>(root: &Path, files: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    for file in files {
        remove_file(&root.join(file))?;
        // Folders such as `lib/pkgconfig` are everyone's. Ours go once they are empty.
        let is_ours = |folder: &&Path| folder.iter().any(|part| part == "tensorx");
        for folder in file.ancestors().skip(1).take_while(is_ours) {
            let _ = fs::remove_dir(root.join(folder));
        }
    }
    Ok(())
}

fn remove_file(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| format!("removing {}", path.display())),
    }
}
