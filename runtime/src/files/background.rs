//! Encodes and writes grids on a thread of its own, while the run goes on.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use camelot_rasters::{Animation, Band, Layout, Progress, StackWriter, Summary, Writer};

use crate::error::{Error, NodeFailure, Result};
use crate::system::spawn;

/// Each goes with the number of the output that it is about.
pub enum Request {
    BeginFile(PathBuf, Box<Layout>, Summary),
    /// Hands over a file that takes frames.
    Adopt(Open),
    /// With its caption, and any range of its own.
    BeginPicture(String, Option<[f64; 2]>, Summary),
    /// With its time and its step.
    BeginRecord(f64, i32),
    /// With the heights of the terrain, for a shaded picture.
    Band(Band, Option<Vec<f64>>),
    End,
    /// Puts the frames so far on the disk.
    Publish,
    /// Completes a file that takes frames, and says whether a later run may add to it.
    Close(bool),
}

pub enum Open {
    File(Box<Writer>),
    Animation(Box<Animation>),
    Stack(Box<StackWriter>),
}

pub struct BackgroundWriter {
    requests: Option<Sender<(usize, Request)>>,
    replies: Receiver<(usize, Result<Option<Progress>>)>,
    pending: usize,
    thread: Option<JoinHandle<()>>,
    /// For each file that takes frames, how far it was when it was last published.
    pub published: HashMap<usize, Progress>,
}

impl BackgroundWriter {
    pub fn start() -> Result<BackgroundWriter> {
        let ((requests, inbox), (outbox, replies)) = (channel(), channel());
        let thread = spawn(move || {
            let mut open = HashMap::new();
            for (output, request) in inbox {
                // After a failure the output is no longer open, and its other requests pass.
                let outcome =
                    carry_out(request, open.remove(&output)).map(|(still_open, progress)| {
                        open.extend(still_open.map(|it| (output, it)));
                        progress
                    });
                let _ = outbox.send((output, outcome));
            }
        })?;
        let (requests, thread) = (Some(requests), Some(thread));
        Ok(BackgroundWriter { requests, replies, pending: 0, thread, published: HashMap::new() })
    }

    /// Returns once no more than `backlog` requests are waiting.
    pub fn send(&mut self, output: usize, request: Request, backlog: usize) -> Result<()> {
        // If the thread is gone, so is its reply.
        let _ = self.requests.as_ref().map(|requests| requests.send((output, request)));
        self.pending += 1;
        while self.pending > backlog {
            self.pending -= 1;
            let stopped = |_| Error::Node(NodeFailure::FileWriter);
            let (output, outcome) = self.replies.recv().map_err(stopped)?;
            self.published.extend(outcome?.map(|progress| (output, progress)));
        }
        Ok(())
    }
}

impl Drop for BackgroundWriter {
    /// Frames that are on their way are finished, and half-written files removed.
    fn drop(&mut self) {
        self.requests = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Gives what is open afterwards, and how far it has been published.
fn carry_out(request: Request, open: Option<Open>) -> Result<(Option<Open>, Option<Progress>)> {
    let mut progress = None;
    let open = match (request, open) {
        (Request::BeginFile(path, layout, summary), _) => {
            Some(Open::File(camelot_rasters::create(&path, &layout, &summary)?.into()))
        }
        (Request::Adopt(adopted), _) => Some(adopted),
        (Request::End, Some(Open::File(writer))) => writer.finish().map(|()| None)?,
        (Request::Close(keeps), Some(Open::Animation(it))) => it.finish(keeps).map(|()| None)?,
        (Request::Close(_), Some(Open::Stack(mut stack))) => stack.publish().map(|_| None)?,
        (request, Some(mut open)) => {
            match (request, &mut open) {
                (Request::Band(band, None), Open::File(file)) => file.write(&band)?,
                (Request::Band(band, Some(heights)), Open::File(file)) => {
                    file.write_over(&band, &heights)?
                }
                (Request::BeginPicture(caption, range, summary), Open::Animation(it)) => {
                    it.begin_frame(&caption, range, &summary)
                }
                (Request::Band(band, heights), Open::Animation(it)) => {
                    it.write_over(&band, &heights.unwrap_or_default())
                }
                (Request::End, Open::Animation(it)) => it.end_frame()?,
                (Request::Publish, Open::Animation(it)) => progress = Some(it.publish()?),
                (Request::BeginRecord(time, step), Open::Stack(it)) => {
                    it.begin_frame(time, step)?
                }
                (Request::Band(band, _), Open::Stack(it)) => it.write(&band)?,
                (Request::End, Open::Stack(it)) => it.end_frame()?,
                (Request::Publish, Open::Stack(it)) => progress = Some(it.publish()?),
                _ => {}
            }
            Some(open)
        }
        (_, None) => None,
    };
    Ok((open, progress))
}
