//! Carries out a model's `printf`, `fopen` and the like, within the run's output folder.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use carpet_lang::Bits;
use carpet_lang::action::{Piece, Sink, Stream, Text};

use super::model_files::ModelFiles;
use super::printf::{self, LONGEST};
use crate::error::{Result, at};

pub struct TextOutput {
    pub files: ModelFiles,
    /// Each with its name within the output folder.
    open: HashMap<Stream, (PathBuf, BufWriter<File>)>,
    pub buffers: HashMap<usize, Vec<u8>>,
    stdout: BufWriter<Box<dyn Write + Send>>,
    /// The file that takes the place of standard output.
    stdout_file: Option<PathBuf>,
}

/// The cause alone: the caller knows the line and the step.
pub type Done<T = ()> = std::result::Result<T, String>;

impl TextOutput {
    pub fn new(folder: PathBuf) -> TextOutput {
        TextOutput {
            files: ModelFiles::new(folder),
            open: HashMap::new(),
            buffers: HashMap::new(),
            stdout: BufWriter::new(Box::new(io::stdout())),
            stdout_file: None,
        }
    }

    pub fn print_to(&mut self, sink: Box<dyn Write + Send>) {
        (self.stdout, self.stdout_file) = (BufWriter::new(sink), None);
    }

    pub fn print_to_file(&mut self, name: &Path) -> Done {
        let file = self.files.open(name, true)?;
        self.print_to(Box::new(file));
        self.stdout_file = Some(name.into());
        Ok(())
    }

    /// Closes the model's files, and forgets its strings.
    pub fn clear(&mut self) {
        self.open.clear();
        self.buffers.clear();
    }

    /// Another run begins, which has written nothing yet.
    pub fn move_to(&mut self, folder: PathBuf) {
        (self.files, self.stdout_file) = (ModelFiles::new(folder), None);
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
        self.open.get(&stream).map(|(name, _)| &**name)
    }

    pub fn open(&mut self, stream: Stream, name: &Path, append: bool) -> Done {
        self.close(stream)?;
        let file = self.files.open(name, append)?;
        self.open.insert(stream, (name.into(), BufWriter::new(file)));
        Ok(())
    }

    pub fn close(&mut self, stream: Stream) -> Done {
        let Some((path, mut file)) = self.open.remove(&stream) else { return Ok(()) };
        self.files.touch(&path);
        file.flush().map_err(|error| format!("{}: {error}", path.display()))
    }

    pub fn print(&mut self, sink: Sink, pieces: &[Piece], values: &[Bits]) -> Done {
        let (mut text, mut values) = (Vec::new(), values.iter());
        for piece in pieces {
            match piece {
                Piece::Literal(bytes) => text.extend(bytes),
                Piece::Text(conversion, string) => {
                    printf::text(conversion, self.bytes(string), &mut text)
                }
                Piece::Number(conversion) => {
                    printf::number(conversion, *values.next().unwrap_or(&0), &mut text)
                }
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
                let (path, file) = self.open.get_mut(&stream).ok_or("this file is not open")?;
                file.write_all(&text).map_err(|error| format!("{}: {error}", path.display()))
            }
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.open.values_mut().try_for_each(|(path, file)| file.flush().map_err(at(path)))?;
        unless_closed(self.stdout.flush()).map_err(at("standard output".as_ref()))
    }

    /// Puts all that has been printed to files on the disk.
    pub fn sync(&mut self) -> Result<()> {
        self.flush()?;
        let open = self.open.values().map(|(name, _)| name).chain(&self.stdout_file);
        open.for_each(|name| self.files.touch(name));
        self.files.sync()
    }
}

/// A reader that has seen enough, such as `head`, does not end the run, nor does a terminal that
/// has hung up.
pub fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    let is_terminal =
        || fs::metadata("/dev/stdout").is_ok_and(|it| it.file_type().is_char_device());
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Err(error) if error.raw_os_error() == Some(libc::EIO) && is_terminal() => Ok(()),
        other => other,
    }
}
