//! Reading and writing users' files, with errors that name them.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

/// A file or folder that could not be used, and why.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    pub path: PathBuf,
    pub cause: String,
}

impl FileError {
    pub fn new(path: &Path, cause: impl Display) -> Self {
        Self { path: path.into(), cause: cause.to_string() }
    }
}

/// Attaches a path to an error.
pub trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T, FileError>;
}

impl<T, E: Display> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T, FileError> {
        self.map_err(|cause| FileError::new(path, cause))
    }
}

/// Reads a file and hands its bytes to `decode`.
pub fn read<T, E: Display>(path: &Path, decode: impl FnOnce(&[u8]) -> Result<T, E>) -> Result<T, FileError> {
    decode(&fs::read(path).in_file(path)?).in_file(path)
}

/// Reads a text file and hands it to `parse`.
pub fn read_text<T, E: Display>(path: &Path, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T, FileError> {
    read(path, |bytes| parse(&encoding_rs::UTF_8.decode(bytes).0))
}

/// The entries of a folder in natural order (`x_2` before `x_10`), hidden ones left out.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.in_file(folder)?;
    paths.retain(|path| !name(path).starts_with('.'));
    paths.sort_by(|a, b| natord::compare_ignore_case(&name(a), &name(b)).then_with(|| a.cmp(b)));
    Ok(paths)
}

/// The PNG and JPEG files of a folder, in natural order.
pub fn pictures(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    Ok(list(folder)?.into_iter().filter(|path| has_extension(path, &["png", "jpg", "jpeg"])).collect())
}

/// The entry of `folder` with this name in any letter case.
pub fn find(folder: &Path, wanted: &str) -> Option<PathBuf> {
    let exact = folder.join(wanted);
    if exact.exists() {
        return Some(exact);
    }
    list(folder).ok()?.into_iter().find(|path| name(path).eq_ignore_ascii_case(wanted))
}

/// The same, or else where it should be, so that reading it fails with its name.
pub fn expect(folder: &Path, wanted: &str) -> PathBuf {
    find(folder, wanted).unwrap_or_else(|| folder.join(wanted))
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

pub fn name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The folder that holds `path`.
pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Replaces a file so that, whenever the process or the power fails, it holds either its old
/// content or all of the new.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    let write = || {
        // Created like any other file, so that the umask decides who may read it.
        let mut draft = tempfile::Builder::new().make_in(parent(path), |draft| File::create_new(draft))?;
        draft.as_file_mut().write_all(bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().in_file(path)?;
    sync_folder(parent(path))
}

/// Makes the creation, renaming and removal of a folder's entries durable.
pub fn sync_folder(folder: &Path) -> Result<(), FileError> {
    File::open(folder).and_then(|folder| folder.sync_all()).in_file(folder)
}
