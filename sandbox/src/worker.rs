//! One sandboxed process tree, and the frames that it exchanges: a little-endian u32 length, then the bytes.

use std::fmt;
use std::io::IoSlice;
use std::time::{Duration, Instant};

use crate::WorkerError;
use crate::policy::MIB;

const HEADER: usize = 4;
const SEND_DEADLINE: Duration = Duration::from_secs(30);
const LONGEST_DEADLINE: Duration = Duration::from_secs(365 * 24 * 3600);

/// A worker's stdin and stdout, as an enforcer provides them. Dropping it ends the worker.
pub(crate) trait Channel: Send {
    /// Waits until it can write some of `outgoing` or add to `inbox`, and does so.
    fn exchange(&mut self, outgoing: &[IoSlice<'_>], inbox: Option<&mut Vec<u8>>, until: Instant) -> Progress;

    /// After `Progress::Closed`: ends the worker, and says why it stopped.
    fn last_words(&mut self) -> String;

    /// After `Progress::Closed`: whether it closed because the engine went away.
    fn has_lost_engine(&self) -> bool {
        false
    }

    /// The id of its container, if it has one.
    fn container(&self) -> Option<&str> {
        None
    }
}

pub(crate) enum Progress {
    /// This many bytes were written; some may have been read.
    Moved(usize),
    TimedOut,
    Closed,
}

/// One process tree with its own empty scratch folder, ended whole on drop.
pub struct Worker {
    /// Once it has ended, why.
    channel: Result<Box<dyn Channel>, WorkerError>,
    inbox: Vec<u8>,
    limit: u64,
}

impl Worker {
    pub(crate) fn new(channel: Box<dyn Channel>, limit: u64) -> Self {
        Self { channel: Ok(channel), inbox: Vec::new(), limit }
    }

    pub(crate) fn container(&self) -> Option<&str> {
        self.channel.as_ref().ok()?.container()
    }

    /// Writes one frame to its stdin. A worker that has not taken it after 30 s is ended.
    pub fn send(&mut self, payload: &[u8]) -> Result<(), WorkerError> {
        self.send_within(payload, SEND_DEADLINE)
    }

    pub fn send_within(&mut self, payload: &[u8], deadline: Duration) -> Result<(), WorkerError> {
        let too_long = |_| WorkerError::Oversized { size: payload.len() as u64, limit: u32::MAX.into() };
        let header = u32::try_from(payload.len()).map_err(too_long)?.to_le_bytes();
        let until = Instant::now() + deadline.min(LONGEST_DEADLINE);
        let mut slices = [IoSlice::new(&header), IoSlice::new(payload)];
        let mut outgoing = &mut slices[..];
        while !outgoing.is_empty() {
            match self.exchange(outgoing, until) {
                Ok(written) => IoSlice::advance_slices(&mut outgoing, written),
                Err(WorkerError::TimedOut) => {
                    self.end("it was ended because it did not read its input".into());
                    return Err(WorkerError::TimedOut);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Reads one frame from its stdout. Frames that it finished before it ended are still delivered.
    pub fn receive(&mut self, deadline: Duration) -> Result<Vec<u8>, WorkerError> {
        let until = Instant::now() + deadline.min(LONGEST_DEADLINE);
        loop {
            if let Some(header) = self.inbox.first_chunk() {
                let size = u32::from_le_bytes(*header) as usize;
                if size as u64 > self.limit {
                    self.inbox = Vec::new();
                    self.end("it was ended because it hit the output cap".into());
                    return Err(WorkerError::Oversized { size: size as u64, limit: self.limit });
                }
                if let Some(frame) = self.inbox.get(HEADER..HEADER + size).map(<[u8]>::to_vec) {
                    self.inbox.drain(..HEADER + size);
                    return Ok(frame);
                }
                self.inbox.reserve(HEADER + size - self.inbox.len());
            }
            self.exchange(&[], until)?;
        }
    }

    fn exchange(&mut self, outgoing: &[IoSlice<'_>], until: Instant) -> Result<usize, WorkerError> {
        let channel = self.channel.as_mut().map_err(|error| error.clone())?;
        // Reading while we write lets a worker answer one request while the next is on its way.
        let has_room = (self.inbox.len() as u64) < self.limit.saturating_add(HEADER as u64);
        match channel.exchange(outgoing, has_room.then_some(&mut self.inbox), until) {
            Progress::Moved(written) => Ok(written),
            Progress::TimedOut => Err(WorkerError::TimedOut),
            Progress::Closed => {
                let stderr = channel.last_words();
                if channel.has_lost_engine() {
                    self.channel = Err(WorkerError::EngineLost);
                    return Err(WorkerError::EngineLost);
                }
                Err(self.end(stderr))
            }
        }
    }

    fn end(&mut self, stderr: String) -> WorkerError {
        let error = WorkerError::Ended { stderr };
        self.channel = Err(error.clone());
        error
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("ended", &self.channel.as_ref().err()).finish_non_exhaustive()
    }
}

/// The end of what a worker wrote to stderr.
#[derive(Default)]
pub(crate) struct Tail(Vec<u8>);

impl Tail {
    const LIMIT: usize = 8 * 1024;

    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(&bytes[bytes.len().saturating_sub(Self::LIMIT)..]);
        self.0.drain(..self.0.len().saturating_sub(Self::LIMIT));
    }

    pub fn followed_by(&self, ending: &Ending) -> String {
        format!("{}\n{ending}", String::from_utf8_lossy(&self.0).trim_end()).trim_start().to_owned()
    }
}

/// Why a worker stopped, worded alike under every enforcer.
pub(crate) enum Ending {
    Exited(i32),
    Signalled(i32),
    MemoryCap(u64),
    #[cfg(target_os = "linux")]
    DiskCap(u64),
    Stopped,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "exit status {status}"),
            Self::Signalled(signal) => write!(f, "killed by signal {signal}"),
            Self::MemoryCap(bytes) => write!(f, "hit the memory cap of {} MiB", bytes / MIB),
            #[cfg(target_os = "linux")]
            Self::DiskCap(bytes) => write!(f, "hit the disk cap of {} MiB", bytes / MIB),
            Self::Stopped => write!(f, "stopped by the sandbox"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    struct Pieces(std::vec::IntoIter<Vec<u8>>);

    impl Channel for Pieces {
        fn exchange(&mut self, _: &[IoSlice<'_>], inbox: Option<&mut Vec<u8>>, _: Instant) -> Progress {
            let Some(piece) = self.0.next() else { return Progress::Closed };
            inbox.expect("a worker reads on until a frame is whole").extend(piece);
            Progress::Moved(0)
        }

        fn last_words(&mut self) -> String {
            String::new()
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn frames_arrive_whole_however_they_are_cut_and_whatever_follows(
            frames in vec(vec(any::<u8>(), 0..=32), 0..6),
            noise in vec(prop_oneof![Just(0), 0..40_u8, any::<u8>()], 0..40),
            size in 1..50_usize,
        ) {
            let framed = frames.iter().flat_map(|frame| [&(frame.len() as u32).to_le_bytes()[..], frame].concat());
            let stream: Vec<u8> = framed.chain(noise).collect();
            let pieces = Vec::from_iter(stream.chunks(size).map(<[u8]>::to_vec));
            let mut worker = Worker::new(Box::new(Pieces(pieces.into_iter())), 32);
            let received = Vec::from_iter(std::iter::from_fn(|| worker.receive(Duration::ZERO).ok()));
            prop_assert!(received.starts_with(&frames) && received.iter().all(|frame| frame.len() <= 32));
            let has_ended = matches!(worker.receive(Duration::ZERO), Err(WorkerError::Ended { .. }));
            prop_assert!(has_ended);
        }
    }
}
