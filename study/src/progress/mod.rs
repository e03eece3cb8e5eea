//! The folder in which a study keeps its progress, so that it can go on after any stop.

mod records;

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use camelot_run::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::records::{StoredOutcome, StoredTotals};
use crate::fingerprint;
use crate::outcome::{Outcome, Totals};
use crate::study::Study;

/// It changes with the form of what is kept.
const FORMAT: &str = "camelot study 1";

pub struct ProgressStore {
    folder: PathBuf,
    _lock: File,
}

impl ProgressStore {
    /// `design` and `inputs` are all that decides the results, beyond the project. `products` are
    /// the files that it will write in its folder.
    pub fn open(
        study: &Study,
        design: &str,
        inputs: &[PathBuf],
        products: &[&str],
    ) -> Result<ProgressStore> {
        let folder = study.progress_folder();
        let path = folder.join("study");
        let is_own = path.exists();
        let products = products.iter().map(|name| study.folder.join(name));
        if !is_own {
            let has_files = fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some());
            let taken = products.clone().find(|file| file.exists() && !study.overwrites);
            if let Some(file) = taken.or(has_files.then(|| folder.clone())) {
                return Err(Error::at(&file)("it would be lost, so choose another `--out`"));
            }
        }
        let real = camelot_runtime::files::real_path;
        if let Some(input) =
            products.into_iter().find(|it| inputs.iter().any(|input| real(input) == real(it)))
        {
            return Err(Error::at(&input)(
                "it is an input of the study, so choose another `--out`",
            ));
        }
        fs::create_dir_all(&folder).map_err(Error::at(&folder))?;
        let lock =
            File::options().create(true).append(true).open(&path).map_err(Error::at(&path))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::at(&study.folder)("another study is running there"));
        }
        let (own, found) =
            (identity(study, design, inputs)?, fs::read_to_string(&path).unwrap_or_default());
        if found != own {
            if !found.is_empty() && !study.overwrites {
                return Err(Error::at(&study.folder)(
                    "it holds a study with another model, other inputs or other settings. Choose \
                     another `--out`, or give `--overwrite`",
                ));
            }
            let stale =
                fs::read_dir(&folder)?.flatten().map(|it| it.path()).filter(|it| *it != path);
            stale
                .into_iter()
                .try_for_each(|file| fs::remove_file(&file).map_err(Error::at(&file)))?;
            fs::write(&path, own).and_then(|()| lock.sync_data()).map_err(Error::at(&path))?;
        }
        Ok(ProgressStore { folder, _lock: lock })
    }

    pub fn path(&self, name: impl ToString) -> PathBuf {
        self.folder.join(name.to_string())
    }

    pub fn put_outcome(&self, member: usize, outcome: &Outcome) -> Result {
        self.put(member, &StoredOutcome::from(outcome))
    }

    pub fn outcome(&self, member: usize) -> Option<Outcome> {
        self.get::<StoredOutcome>(member).map(Outcome::from)
    }

    pub fn put_totals(&self, totals: &Totals) -> Result {
        self.put("totals", &StoredTotals::from(totals))
    }

    pub fn totals(&self) -> Option<Totals> {
        self.get::<StoredTotals>("totals").map(Totals::from)
    }

    fn put(&self, name: impl ToString, value: &impl Serialize) -> Result {
        let path = self.path(name);
        let bytes = postcard::to_stdvec(value).map_err(Error::at(&path))?;
        let digest = blake3::hash(&bytes);
        Ok(camelot_rasters::write_file(&path, |file| {
            file.write_all(digest.as_bytes()).and_then(|()| file.write_all(&bytes))
        })?)
    }

    /// What is missing or damaged is worked out again.
    fn get<T: DeserializeOwned>(&self, name: impl ToString) -> Option<T> {
        let file = fs::read(self.path(name)).ok()?;
        let (digest, bytes) = file.split_first_chunk::<32>()?;
        (blake3::hash(bytes) == *digest).then(|| postcard::from_bytes(bytes).ok())?
    }
}

/// The text of the file by which a folder is known to hold this study.
fn identity(study: &Study, design: &str, inputs: &[PathBuf]) -> Result<String> {
    let (settings, mut hasher) = (&study.project.settings, blake3::Hasher::new());
    hasher.update(fingerprint::of_study(&study.project.digest()?, settings, design).as_bytes());
    for input in inputs {
        // An input that cannot be read fails its members.
        for path in [input.clone()].into_iter().chain(camelot_rasters::sidecars_read_by_gdal(input))
        {
            let _ = File::open(path).and_then(|file| hasher.update_reader(file).map(drop));
        }
    }
    Ok(format!("{FORMAT}\n{}\n", hasher.finalize()))
}
