//! A run at one step, in one file that does not depend on nodes, threads or kernels.
//!
//! Format 1 is [`MAGIC`], the version as four bytes, and then blocks. The first block is the
//! [`Header`] in JSON. Then, for each band of `band_cells` cells, there is a block for each field
//! in its declared type, and one for the mask if there is a domain. A block is its stored length
//! and its full length, of eight bytes each; 16 bytes of the BLAKE3 hash of those, its number and
//! its content; and the content, in LZ4 if it is shorter than in full. All is little-endian.

mod blocks;
mod pack;
mod save;
mod writer;

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use camelot_rasters::Georef;
use carpet_lang::World;
use carpet_lang::ir::Model;
use serde::{Deserialize, Serialize};

use self::blocks::{Blocks, Layout};
pub use self::pack::{Packing, Piece};
pub use self::save::{Label, Saved, Saver};
use crate::error::{Result, at};
use crate::files::model_of;
use crate::recovery::Origin;
use crate::simulation::Simulation;
use crate::steering::Logbook;

const MAGIC: &[u8; 8] = b"CAMELOT\x1a";
const VERSION: u32 = 1;
const BAND_CELLS: usize = 1 << 18;

#[derive(Serialize, Deserialize)]
struct Header {
    /// The name and text of the model, and of each file that it includes.
    sources: Vec<(String, String)>,
    world: World,
    georef: Option<Georef>,
    logbook: Logbook,
    /// The front end's own.
    settings: serde_json::Value,
    band_cells: usize,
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

impl Snapshot {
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
        let (mut version, mut start) = ([0; 4], MAGIC.len() as u64 + 4);
        blocks
            .file
            .read_exact_at(&mut version, MAGIC.len() as u64)
            .map_err(|_| blocks.damage(0))?;
        let version = u32::from_le_bytes(version);
        if version != VERSION {
            return Err(blocks.refusal(&format!(
                "it has format {version}, so it is damaged or from a later camelot"
            )));
        }
        let header = serde_json::from_slice::<Header>(&blocks.read(0, &mut start)?).ok();
        let header =
            header.filter(|header| header.band_cells > 0).ok_or_else(|| blocks.damage(0))?;
        let model = known.or_else(|| model_of(&header.sources).map(Arc::new));
        let model = model.ok_or_else(|| blocks.refusal("its model has errors"))?;
        let layout = Layout {
            cells: header.world.size.into_iter().fold(1, usize::saturating_mul),
            band_cells: header.band_cells,
            fields: model.field_count() + usize::from(header.world.masked),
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
        self.header.georef.as_ref()
    }

    pub fn settings(&self) -> &serde_json::Value {
        &self.header.settings
    }

    /// Makes a new simulation of its model and world the run that it was. No file is touched until
    /// [`Simulation::reopen_files`].
    pub fn restore(self, simulation: &mut Simulation) -> Result<()> {
        let damage = self.stored.blocks.damage(0);
        simulation.fill(Origin::Checkpoint(self.stored.clone()), |to| self.stored.load(to))?;
        simulation.helm.restore(&simulation.model, self.header.logbook).ok_or(damage)?;
        simulation.timing.first_step = simulation.step();
        Ok(())
    }

    pub(crate) fn into_parts(self) -> (Stored, Logbook) {
        (self.stored, self.header.logbook)
    }

    /// Whether a checkpoint could go there without taking the place of any file.
    pub fn is_free(path: &Path) -> bool {
        !path.exists() && !previous(path).exists()
    }

    /// Removes a checkpoint and the one before it.
    pub fn remove(path: &Path) {
        let files = [path.into(), previous(path)].into_iter();
        files
            .filter(|file| Checkpoint::is_one(file))
            .for_each(|file| drop(std::fs::remove_file(file)));
    }
}

impl Stored {
    pub fn load(&self, simulation: &mut Simulation) -> Result<()> {
        let model = simulation.model.clone();
        self.each_block(&model, |field, first, values| simulation.write(field, first, values))
    }

    /// Gives each block's field, its first cell and its values.
    pub fn each_block(
        &self,
        model: &Model,
        mut take: impl FnMut(usize, usize, Vec<u8>) -> Result<()>,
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
