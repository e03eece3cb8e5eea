//! A run at one step, in one file that does not depend on nodes, threads or kernels.
//!
//! A file is [`MAGIC`], its format as four bytes, and then blocks. A block is its stored length and
//! its full length, of eight bytes each; 16 bytes of the BLAKE3 hash of those, its number and its
//! content; and the content, in LZ4 if it is shorter than in full. All is little-endian.
//!
//! Block 0 is the [`Header`] in JSON. After it, for each band of `band_cells` cells, there is a
//! block for each field in its declared type, and one for the mask if there is a domain.
//!
//! In format 1, the header is the first block and holds the records. Format 2 has the header's
//! offset, of eight bytes, before the blocks, and keeps records and attachments in chains: each of
//! their blocks starts with the offset of the one before it, or 0. Where the records are most of
//! a file, the next checkpoint appends only their new points, a header and the cells, and then
//! changes that first offset.

mod blocks;
mod frozen;
mod pack;
pub mod writer;

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use camelot_rasters::{Georef, Progress};
use carpet_lang::ir::Model;
use carpet_lang::{FieldId, World};
use serde::{Deserialize, Serialize};

use self::blocks::Blocks;
pub use self::blocks::Layout;
use self::frozen::{ProgressFormat, StoredGeoref, StoredJournal, WorldFormat};
pub use self::pack::{Packing, Piece};
use crate::error::{Error, Result, at};
use crate::source::{model_of, sources_of};
use crate::steering::{FileJournal, Record, StoredSteering};

const MAGIC: &[u8; 8] = b"CAMELOT\x1a";
const VERSION: u32 = 2;
/// Where the header's offset stands, or in format 1 the header.
const ROOT: u64 = 12;
pub const BAND_CELLS: usize = 1 << 18;

/// Its names are those of the file, which must not change.
#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    /// The name and text of the model, and of each file that it includes.
    sources: Vec<(String, String)>,
    #[serde(with = "WorldFormat")]
    world: World,
    georef: Option<StoredGeoref>,
    logbook: StoredSteering,
    /// The front end's own.
    settings: serde_json::Value,
    band_cells: usize,
    #[serde(default)]
    animations: Vec<AnimationState>,
    #[serde(default)]
    journal: Option<StoredJournal>,
    /// The offset of the last block of each chain.
    #[serde(default)]
    records: Vec<(String, u64)>,
    #[serde(default)]
    attachments: Vec<u64>,
}

/// What a checkpoint holds for the front end.
#[derive(Clone, Default)]
pub struct Label {
    pub georef: Option<Georef>,
    pub settings: serde_json::Value,
    /// What is too large for `settings`.
    pub attachments: Vec<Arc<Vec<u8>>>,
    pub animations: Vec<AnimationState>,
    pub journal: Option<FileJournal>,
}

/// What a checkpoint keeps of an animation or a stack, so that a resumed run adds to its frames. Its
/// names are those of the file, which must not change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnimationState {
    pub(crate) path: PathBuf,
    pub(crate) last_step: Option<i32>,
    /// The names of the substates in each frame.
    pub(crate) substates: Vec<String>,
    #[serde(with = "ProgressFormat")]
    pub(crate) progress: Progress,
}

/// A checkpoint whose header has been read.
pub struct Checkpoint {
    header: Header,
    model: Arc<Model>,
    stored: Stored,
}

/// The cells of a checkpoint.
#[derive(Clone)]
pub struct Stored {
    blocks: Blocks,
    layout: Layout,
    /// The offset of the first.
    start: u64,
}

/// A checkpoint in a file without a name, which goes when this does.
pub struct Snapshot {
    blocks: Blocks,
    pub(crate) model: Arc<Model>,
}

impl Header {
    pub fn new(model: &Model, world: &World, steering: StoredSteering, label: &Label) -> Header {
        Header {
            sources: sources_of(model),
            world: world.clone(),
            georef: label.georef.clone().map(StoredGeoref),
            logbook: steering,
            settings: label.settings.clone(),
            band_cells: BAND_CELLS,
            animations: label.animations.clone(),
            journal: label.journal.clone().map(StoredJournal),
            records: Vec::new(),
            attachments: Vec::new(),
        }
    }

    pub fn step(&self) -> i32 {
        self.logbook.step
    }
}

impl Snapshot {
    pub(crate) fn new(cells: &Stored, model: Arc<Model>) -> Snapshot {
        Snapshot { blocks: cells.blocks.clone(), model }
    }

    pub fn bytes(&self) -> u64 {
        self.blocks.length
    }

    pub(crate) fn open(&self) -> Result<Checkpoint> {
        Checkpoint::read(self.blocks.clone(), Some(self.model.clone()))
    }
}

impl Checkpoint {
    pub fn is_one(path: &Path) -> bool {
        let mut start = [0; MAGIC.len()];
        path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == *MAGIC
    }

    pub fn open(path: &Path) -> Result<Checkpoint> {
        let file = File::open(path).map_err(at(path))?;
        let length = file.metadata().map_err(at(path))?.len();
        let blocks = Blocks { path: path.into(), file: file.into(), length };
        if !Checkpoint::is_one(path) {
            return Err(blocks.refusal("this is not a checkpoint"));
        }
        Checkpoint::read(blocks, None)
    }

    fn read(blocks: Blocks, known: Option<Arc<Model>>) -> Result<Checkpoint> {
        let mut numbers = [0; 12];
        blocks
            .file
            .read_exact_at(&mut numbers, MAGIC.len() as u64)
            .map_err(|_| blocks.damage(0))?;
        let [a, b, c, d, offset @ ..] = numbers;
        let mut start = match u32::from_le_bytes([a, b, c, d]) {
            1 => ROOT,
            VERSION => u64::from_le_bytes(offset),
            version => {
                return Err(blocks.refusal(&format!(
                    "it has format {version}, so it is damaged or from a later camelot"
                )));
            }
        };
        let header = serde_json::from_slice::<Header>(&blocks.read(0, &mut start)?).ok();
        let header =
            header.filter(|header| header.band_cells > 0).ok_or_else(|| blocks.damage(0))?;
        let model = known.or_else(|| model_of(&header.sources).map(Arc::new));
        let model = model.ok_or_else(|| blocks.refusal("its model has errors"))?;
        let layout = Layout {
            cells: header.world.size.into_iter().fold(1, usize::saturating_mul),
            band_cells: header.band_cells,
            fields: header.world.fields(&model).count,
        };
        Ok(Checkpoint { header, model, stored: Stored { blocks, layout, start } })
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    pub fn world(&self) -> &World {
        &self.header.world
    }

    /// The steps done.
    pub fn step(&self) -> i32 {
        self.header.logbook.step
    }

    pub fn georef(&self) -> Option<&Georef> {
        self.header.georef.as_ref().map(|stored| &stored.0)
    }

    pub fn settings(&self) -> &serde_json::Value {
        &self.header.settings
    }

    pub fn animations(&self) -> &[AnimationState] {
        &self.header.animations
    }

    pub fn file_journal(&self) -> Option<&FileJournal> {
        self.header.journal.as_ref().map(|stored| &stored.0)
    }

    /// The attachments of its [`Label`].
    pub fn attachments(&self) -> Result<Vec<Vec<u8>>> {
        let read = |&last: &u64| {
            let mut bytes = Vec::new();
            self.stored.blocks.read_chain(last, |piece| bytes.extend_from_slice(piece))?;
            Ok(bytes)
        };
        self.header.attachments.iter().map(read).collect()
    }

    pub(crate) fn into_parts(self) -> Result<(Stored, StoredSteering)> {
        let mut logbook = self.header.logbook;
        for (name, last) in self.header.records {
            let mut record = Record::default();
            self.stored.blocks.read_chain(last, |points| record.extend_packed(points))?;
            logbook.records.push((name, record));
        }
        Ok((self.stored, logbook))
    }

    /// Whether a checkpoint could go there without taking the place of any file.
    pub fn is_free(path: &Path) -> bool {
        !path.exists() && !previous(path).exists()
    }

    /// Removes a checkpoint, the one before it and their journal.
    pub fn remove(path: &Path) {
        let _ = std::fs::remove_file(FileJournal::beside(path));
        let files = [path.into(), previous(path)].into_iter();
        files
            .filter(|file| Checkpoint::is_one(file))
            .for_each(|file| drop(std::fs::remove_file(file)));
    }
}

impl Stored {
    /// The error for a header that does not fit its model.
    pub fn damaged_header(&self) -> Error {
        self.blocks.damage(0)
    }

    /// Gives each block's field, its first cell and its values.
    pub fn each_block(
        &self,
        model: &Model,
        mut take: impl FnMut(FieldId, usize, Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let mut offset = self.start;
        for block in 0..self.layout.count() {
            let (field, cells) = self.layout.content(block);
            let values = self.blocks.read(block + 1, &mut offset)?;
            if values.len() != cells.len() * model.field_type(field).bytes() {
                return Err(self.blocks.damage(block + 1));
            }
            take(field, cells.start, values)?;
        }
        Ok(())
    }
}

fn previous(path: &Path) -> PathBuf {
    path.with_added_extension("previous")
}
