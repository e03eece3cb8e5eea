//! Encodes and writes grids on a thread of its own, while the run goes on.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use camelot_rasters::{Animation, Band, Layout, Progress, Summary, Writer};

use crate::error::{Error, NodeFailure, Result};
use crate::system::spawn;

/// Each goes with the number of the output that it is about.
pub enum Request {
    BeginFile(PathBuf, Box<Layout>, Summary),
    BeginFrame(PathBuf, Box<Layout>, Summary),
    /// With the heights of the terrain, for a shaded picture.
    Band(Band, Option<Vec<f64>>),
    End,
    /// Goes on with an animation of an earlier run.
    Resume(Box<Animation>),
    /// Makes an animation's frames so far show in its file.
    Publish,
}

pub struct BackgroundWriter {
    requests: Option<Sender<(usize, Request)>>,
    replies: Receiver<(usize, Result<Option<Progress>>)>,
    pending: usize,
    thread: Option<JoinHandle<()>>,
    /// For each animation, how far it was when it was last published.
    pub published: HashMap<usize, Progress>,
}

enum Open {
    File(Writer),
    Animation(Box<Animation>),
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

/// Gives what is open afterwards, and how far an animation has been published.
fn carry_out(request: Request, open: Option<Open>) -> Result<(Option<Open>, Option<Progress>)> {
    let mut progress = None;
    let open = match (request, open) {
        (Request::BeginFile(path, layout, summary), _) => {
            Some(Open::File(camelot_rasters::create(&path, &layout, &summary)?))
        }
        (Request::BeginFrame(path, layout, summary), open) => {
            let mut animation = match open {
                Some(Open::Animation(animation)) => animation,
                _ => Animation::create(&path)?.into(),
            };
            animation.begin_frame(&layout, &summary)?;
            Some(Open::Animation(animation))
        }
        (Request::Resume(animation), _) => Some(Open::Animation(animation)),
        (Request::End, Some(Open::File(writer))) => writer.finish().map(|()| None)?,
        (request, mut open) => {
            match (request, &mut open) {
                (Request::Band(band, None), Some(Open::File(file))) => file.write(&band)?,
                (Request::Band(band, Some(heights)), Some(Open::File(file))) => {
                    file.write_over(&band, &heights)?
                }
                (Request::Band(band, heights), Some(Open::Animation(animation))) => {
                    animation.write_over(&band, &heights.unwrap_or_default())?
                }
                (Request::End, Some(Open::Animation(animation))) => animation.end_frame()?,
                (Request::Publish, Some(Open::Animation(animation))) => {
                    progress = Some(animation.publish()?)
                }
                _ => {}
            }
            open
        }
    };
    Ok((open, progress))
}
