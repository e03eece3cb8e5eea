//! A run at one step, in one file that does not depend on nodes, threads or kernels.
//!
//! Format 1 is [`MAGIC`], the version as four bytes, and then blocks. The first block is the
//! [`Header`] in JSON. Then, for each band of `band_cells` cells, there is a block for each field
//! in its declared type, and one for the mask if there is a domain. A block is its stored length
//! and its full length, of eight bytes each; 16 bytes of the BLAKE3 hash of those, its number and
//! its content; and the content, in LZ4 if it is shorter than in full. All is little-endian.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use camelot_rasters::Georef;
use carpet_lang::World;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, at};
use crate::simulation::{Options, Simulation};
use crate::steering::Logbook;

const MAGIC: &[u8; 8] = b"CAMELOT\x1a";
const VERSION: u32 = 1;
const BAND_CELLS: usize = 1 << 18;
/// LZ4 cannot shrink anything further than this.
const BEST_RATIO: u64 = 256;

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
    blocks: Blocks,
}

impl Simulation {
    /// Replaces the file whole or not at all. The one that it replaces gets `.previous` added.
    pub fn save_checkpoint(
        &mut self,
        path: &Path,
        georef: Option<&Georef>,
        settings: serde_json::Value,
    ) -> Result<()> {
        let sources = self
            .model
            .sources
            .files
            .iter()
            .map(|file| (file.name.clone(), file.text.clone()))
            .collect();
        let (world, logbook) = (self.world.clone(), self.helm.logbook(&self.model)?);
        let header = Header {
            sources,
            world,
            georef: georef.cloned(),
            logbook,
            settings,
            band_cells: BAND_CELLS,
        };
        if Checkpoint::is_one(path) {
            let mut previous = path.as_os_str().to_owned();
            previous.push(".previous");
            // Where there are no hard links, the file is still replaced in one step.
            let _ = (fs::remove_file(&previous), fs::hard_link(path, &previous));
        }
        let pieces = pieces(self, BAND_CELLS);
        Ok(camelot_rasters::write_file(path, |file| {
            file.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
            write_block(file, 0, &serde_json::to_vec(&header)?)?;
            for ((field, cells), number) in pieces.zip(1..) {
                write_block(file, number, &self.read(field, cells).map_err(io::Error::other)?)?;
            }
            Ok(())
        })?)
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
        let mut blocks =
            Blocks { path: path.into(), file: BufReader::new(file), length, number: 0 };
        if !Checkpoint::is_one(path) {
            return Err(blocks.refusal("this is not a checkpoint"));
        }
        let [.., a, b, c, d] = blocks.bytes::<12>()?;
        let version = u32::from_le_bytes([a, b, c, d]);
        if version != VERSION {
            return Err(blocks.refusal(&format!(
                "it has format {version}, so it is damaged or from a later camelot"
            )));
        }
        let header = serde_json::from_slice(&blocks.next()?).map_err(|_| blocks.damage())?;
        Ok(Checkpoint { header, blocks })
    }

    pub fn georef(&self) -> Option<&Georef> {
        self.header.georef.as_ref()
    }

    pub fn settings(&self) -> &serde_json::Value {
        &self.header.settings
    }

    /// The run as it was. No file is touched until [`Simulation::reopen_files`].
    pub fn restore(self, options: Options) -> Result<Simulation> {
        let Checkpoint { header, mut blocks } = self;
        let source = |name: &str| {
            header.sources.iter().find(|source| source.0 == name).map(|source| source.1.clone())
        };
        let (name, text) = header
            .sources
            .first()
            .filter(|_| header.band_cells > 0)
            .ok_or_else(|| blocks.damage())?;
        let checked = carpet_lang::check(name, text, &|name| source(name).ok_or_else(String::new));
        let (model, _) = checked.map_err(|_| blocks.refusal("its model has errors"))?;
        let mut simulation = Simulation::new(Arc::new(model), header.world, options)?;
        for (field, cells) in pieces(&simulation, header.band_cells) {
            let values = blocks.next()?;
            if values.len() != cells.len() * simulation.model.field_type(field).bytes() {
                return Err(blocks.damage());
            }
            simulation.write(field, cells.start, values)?;
        }
        simulation
            .helm
            .restore(&simulation.model, header.logbook)
            .ok_or_else(|| blocks.damage())?;
        simulation.timing.first_step = simulation.step();
        Ok(simulation)
    }
}

/// The field and the cells of each block after the header.
fn pieces(
    simulation: &Simulation,
    band_cells: usize,
) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> + use<> {
    let (cells, fields) = (
        simulation.cell_count(),
        simulation.model.field_count() + usize::from(simulation.world.masked),
    );
    let bands = (0..cells)
        .step_by(band_cells)
        .map(move |first| first..cells.min(first.saturating_add(band_cells)));
    bands.flat_map(move |band| (0..fields).map(move |field| (field, band.clone())))
}

fn write_block(file: &mut dyn Write, number: u64, content: &[u8]) -> io::Result<()> {
    // A sample tells whether compressing will pay; the digits of floats mostly do not shrink.
    let sample = &content[content.len() / 2..][..(content.len() / 2).min(1 << 13)];
    let pays = lz4_flex::block::compress(sample).len() * 10 < sample.len() * 8;
    let packed = pays
        .then(|| lz4_flex::block::compress(content))
        .filter(|packed| packed.len() < content.len());
    let stored = packed.as_deref().unwrap_or(content);
    let lengths = [stored.len() as u64, content.len() as u64];
    file.write_all(lengths.map(u64::to_le_bytes).as_flattened())?;
    file.write_all(&digest(lengths, number, stored))?;
    file.write_all(stored)
}

fn digest([stored, full]: [u64; 2], number: u64, content: &[u8]) -> [u8; 16] {
    let mut digest = [0; 16];
    let numbers = [stored, full, number].map(u64::to_le_bytes);
    blake3::Hasher::new()
        .update(numbers.as_flattened())
        .update(content)
        .finalize_xof()
        .fill(&mut digest);
    digest
}

struct Blocks {
    path: PathBuf,
    file: BufReader<File>,
    length: u64,
    number: u64,
}

impl Blocks {
    fn next(&mut self) -> Result<Vec<u8>> {
        let lengths @ [stored, full] = [self.bytes()?, self.bytes()?].map(u64::from_le_bytes);
        let expected = self.bytes()?;
        if stored > self.length || full > stored * BEST_RATIO {
            return Err(self.damage());
        }
        let mut content = vec![0; stored as usize];
        self.file.read_exact(&mut content).map_err(|_| self.damage())?;
        if digest(lengths, self.number, &content) != expected {
            return Err(self.damage());
        }
        self.number += 1;
        if stored < full {
            lz4_flex::block::decompress(&content, full as usize).map_err(|_| self.damage())
        } else {
            Ok(content)
        }
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.file.read_exact(&mut bytes).map_err(|_| self.damage())?;
        Ok(bytes)
    }

    fn damage(&self) -> Error {
        self.refusal(&format!("the checkpoint is damaged or cut short at block {}", self.number))
    }

    fn refusal(&self, cause: &str) -> Error {
        Error::Refused(format!("{}: {cause}", self.path.display()))
    }
}
