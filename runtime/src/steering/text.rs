//! Carries out a model's `printf`, `fopen` and the like, within the run's output folder.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{CString, OsStr};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use carpet_lang::action::{Piece, Sink, Stream, Text};
use carpet_lang::{Bits, Ty};

use crate::error::{Result, at};

/// The longest string that `sprintf` can make, and the longest result of one conversion.
const LONGEST: usize = 4096;

pub struct TextOutput {
    folder: PathBuf,
    protected: Vec<PathBuf>,
    /// Those that are open, and all that have been, by their names within the folder.
    files: HashMap<Stream, (PathBuf, BufWriter<File>)>,
    written: BTreeSet<PathBuf>,
    pub buffers: HashMap<usize, Vec<u8>>,
    stdout: BufWriter<Box<dyn Write + Send>>,
}

/// The cause alone: the caller knows the line and the step.
type Done<T = ()> = std::result::Result<T, String>;

impl TextOutput {
    pub fn new(folder: PathBuf) -> TextOutput {
        let (protected, files, written, buffers) = Default::default();
        TextOutput {
            folder,
            protected,
            files,
            written,
            buffers,
            stdout: BufWriter::new(Box::new(io::stdout())),
        }
    }

    pub fn protect(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        self.protected = files.into_iter().map(|file| crate::files::real_path(&file)).collect();
    }

    pub fn print_to(&mut self, sink: Box<dyn Write + Send>) {
        self.stdout = BufWriter::new(sink);
    }

    pub fn take_over(&mut self, old: TextOutput) {
        (self.protected, self.stdout) = (old.protected, old.stdout);
    }

    fn bytes<'a>(&'a self, text: &'a Text) -> &'a [u8] {
        match text {
            Text::Literal(bytes) => bytes,
            Text::Buffer(variable) => self.buffers.get(variable).map_or(&[], |bytes| bytes),
        }
    }

    pub fn name(&self, text: &Text) -> PathBuf {
        OsStr::from_bytes(self.bytes(text)).into()
    }

    pub fn name_of(&self, stream: Stream) -> Option<&Path> {
        self.files.get(&stream).map(|(name, _)| &**name)
    }

    /// How far each file has got, and each of these others that the model is free to write.
    pub fn lengths(&mut self, mut names: BTreeSet<PathBuf>) -> Result<Vec<(PathBuf, u64)>> {
        self.flush()?;
        names.retain(|name| self.locate(name, false).is_ok());
        names.extend(self.written.iter().cloned());
        let length =
            |name: &PathBuf| fs::metadata(self.folder.join(name)).map_or(0, |file| file.len());
        Ok(names.iter().map(|name| (name.clone(), length(name))).collect())
    }

    /// Drops what was printed beyond `length`, and says whether the file had that much.
    pub fn cut_back(&mut self, name: &Path, length: u64) -> Done<bool> {
        let path = self.locate(name, false)?;
        self.written.insert(name.into());
        let found = fs::metadata(&path).map_or(0, |file| file.len());
        if found > length {
            let cut = File::options().write(true).open(&path).and_then(|file| file.set_len(length));
            cut.map_err(|error| format!("{}: {error}", path.display()))?;
        }
        Ok(found >= length)
    }

    /// Where a file of this name goes, with the folders on the way made.
    pub fn path(&self, name: &Path) -> Done<PathBuf> {
        self.locate(name, true)
    }

    fn locate(&self, name: &Path, makes_folders: bool) -> Done<PathBuf> {
        let outside =
            || format!("a model can write only inside the output folder, not `{}`", name.display());
        let mut path = self
            .folder
            .canonicalize()
            .map_err(|error| format!("{}: {error}", self.folder.display()))?;
        let mut parts = name.components().filter(|part| *part != Component::CurDir).peekable();
        parts.peek().ok_or("the file has no name")?;
        while let Some(part) = parts.next() {
            let Component::Normal(part) = part else { return Err(outside()) };
            path.push(part);
            if path.is_symlink() {
                return Err(outside());
            }
            if makes_folders && parts.peek().is_some() && !path.is_dir() {
                fs::create_dir(&path).map_err(|error| format!("{}: {error}", path.display()))?;
            }
        }
        match self.protected.contains(&path) {
            true => Err(format!(
                "the model would overwrite `{}`, which this run reads or saves",
                name.display()
            )),
            false => Ok(path),
        }
    }

    pub fn open(&mut self, stream: Stream, name: &Path, append: bool) -> Done {
        self.close(stream)?;
        let (path, mut options) = (self.path(name)?, File::options());
        options
            .create(true)
            .write(true)
            .append(append)
            .truncate(!append)
            .custom_flags(libc::O_NOFOLLOW);
        let file = options.open(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        self.files.insert(stream, (name.into(), BufWriter::new(file)));
        self.written.insert(name.into());
        Ok(())
    }

    pub fn close(&mut self, stream: Stream) -> Done {
        let Some((path, mut file)) = self.files.remove(&stream) else { return Ok(()) };
        file.flush().map_err(|error| format!("{}: {error}", path.display()))
    }

    pub fn print(&mut self, sink: Sink, pieces: &[Piece], values: &[Bits]) -> Done {
        let (mut text, mut values) = (Vec::new(), values.iter());
        for piece in pieces {
            match piece {
                Piece::Literal(bytes) => text.extend(bytes),
                Piece::Text { conversion, text: string } if conversion == "%s" => {
                    text.extend(self.bytes(string))
                }
                Piece::Text { conversion, text: string } => {
                    convert(conversion, Argument::Text(self.bytes(string)), &mut text)
                }
                Piece::Number { conversion, ty } => convert(
                    conversion,
                    Argument::Number(*ty, *values.next().unwrap_or(&0)),
                    &mut text,
                ),
            }
        }
        match sink {
            Sink::Buffer(_) if text.len() > LONGEST => {
                Err(format!("the string is over {LONGEST} characters long"))
            }
            Sink::Buffer(variable) => {
                self.buffers.insert(variable, text);
                Ok(())
            }
            Sink::Stream(Stream::Stdout) => unless_closed(self.stdout.write_all(&text))
                .map_err(|error| format!("standard output: {error}")),
            Sink::Stream(Stream::Stderr) => {
                io::stderr().write_all(&text).map_err(|error| format!("standard error: {error}"))
            }
            Sink::Stream(stream) => {
                let (path, file) = self.files.get_mut(&stream).ok_or("this file is not open")?;
                file.write_all(&text).map_err(|error| format!("{}: {error}", path.display()))
            }
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.files.values_mut().try_for_each(|(path, file)| file.flush().map_err(at(path)))?;
        unless_closed(self.stdout.flush()).map_err(at("standard output".as_ref()))
    }
}

/// A reader that has seen enough, such as `head`, does not end the run.
pub fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    written.or_else(
        |error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) },
    )
}

enum Argument<'a> {
    Number(Ty, Bits),
    Text(&'a [u8]),
}

/// One conversion, by C's own `snprintf`, so that old programs print as they always did.
fn convert(conversion: &str, argument: Argument, text: &mut Vec<u8>) {
    let terminated = |bytes: &[u8]| {
        CString::new(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).unwrap_or_default()
    };
    let (format, mut buffer) = (terminated(conversion.as_bytes()), [0u8; LONGEST]);
    let (out, format) = (buffer.as_mut_ptr().cast(), format.as_ptr());
    // SAFETY: the checker builds each conversion to take exactly one argument, of the type that is
    // passed here; both strings are terminated; and the length given is the buffer's.
    let length = unsafe {
        match argument {
            Argument::Text(bytes) => {
                libc::snprintf(out, LONGEST, format, terminated(bytes).as_ptr())
            }
            Argument::Number(Ty::F64, bits) => {
                let number = f64::from_bits(bits);
                libc::snprintf(
                    out,
                    LONGEST,
                    format,
                    if number.is_nan() { f64::NAN } else { number },
                )
            }
            Argument::Number(Ty::I64, bits) => {
                libc::snprintf(out, LONGEST, format, bits as libc::c_longlong)
            }
            Argument::Number(_, bits) => libc::snprintf(out, LONGEST, format, bits as libc::c_int),
        }
    };
    text.extend(&buffer[..(length.max(0) as usize).min(LONGEST - 1)]);
}
