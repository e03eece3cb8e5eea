//! A grid that the program around the library has in memory, and lends under a name.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::codec::Decoder;
use crate::codec::convert::{self, Source};
use crate::error::Result;
use crate::grid::Header;

type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// While it lives, its [`Self::path`] can be opened like a file's.
pub struct HeldGrid(PathBuf);

struct Values {
    bytes: Bytes,
    position: usize,
    value_bytes: usize,
}

fn all() -> MutexGuard<'static, Vec<(PathBuf, Header, Bytes)>> {
    static ALL: Mutex<Vec<(PathBuf, Header, Bytes)>> = Mutex::new(Vec::new());
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

impl HeldGrid {
    /// The values are of the header's `stored` kind, in C's order. NaN counts as missing.
    pub fn new(
        name: &str,
        header: Header,
        values: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> HeldGrid {
        static COUNT: AtomicUsize = AtomicUsize::new(1);
        let bytes =
            header.shape.iter().product::<usize>() * header.stored.map_or(0, |kind| kind.bytes());
        assert_eq!(values.as_ref().len(), bytes, "the values fill the shape");
        let path =
            PathBuf::from(format!("array {} for {name}", COUNT.fetch_add(1, Ordering::Relaxed)));
        all().push((path.clone(), header, Arc::new(values)));
        HeldGrid(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn is_one(path: &Path) -> bool {
        all().iter().any(|each| each.0 == path)
    }
}

impl Drop for HeldGrid {
    fn drop(&mut self) {
        // Whoever has lent the values may need locks of its own to take them back.
        let _dropped_later: Vec<_> = all().extract_if(.., |each| each.0 == self.0).collect();
    }
}

pub fn open(path: &Path) -> Result<(Header, Box<dyn Decoder>)> {
    let found = all().iter().find(|each| each.0 == path).cloned();
    let (_, header, bytes) = found.ok_or(std::io::Error::from(std::io::ErrorKind::NotFound))?;
    let value_bytes = header.stored.map_or(1, |kind| kind.bytes());
    Ok(convert::decoder(header, Values { bytes, position: 0, value_bytes }, true))
}

impl Source for Values {
    fn append(&mut self, wanted: usize, stored: &mut Vec<u8>) -> Result<()> {
        let rest = &(*self.bytes).as_ref()[self.position..];
        let length = rest.len().min(wanted.max(1) * self.value_bytes);
        stored.extend_from_slice(&rest[..length]);
        self.position += length;
        Ok(())
    }
}
