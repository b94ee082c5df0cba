//! `--time-trace`.

use crate::options::Options;
use anyhow::Result;
use std::io::{self, Write};
use std::sync::mpsc::{Receiver, Sender, channel};
use tracing_chrome::{ChromeLayer, ChromeLayerBuilder, FlushGuard};
use tracing_subscriber::Registry;

/// It is kept in memory, since the library's thread would panic at a full disk.
pub struct TimeTrace {
    guard: FlushGuard,
    parts: Receiver<Vec<u8>>,
}

struct Collector(Sender<Vec<u8>>);

impl Write for Collector {
    fn write(&mut self, part: &[u8]) -> io::Result<usize> {
        _ = self.0.send(part.to_vec());
        Ok(part.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl TimeTrace {
    pub fn start() -> (ChromeLayer<Registry>, Self) {
        let (sender, parts) = channel();
        let builder = ChromeLayerBuilder::new().include_args(true).include_locations(false);
        let (layer, guard) = builder.writer(Collector(sender)).build();
        (layer, TimeTrace { guard, parts })
    }

    /// The library counts threads from 0 in process 1, and Perfetto takes thread 0 for thread 1. So 0 is used up first.
    pub fn number_threads(&self) {
        _ = std::thread::spawn(|| tracing::info_span!("start").in_scope(|| ())).join();
    }

    pub fn save(self, options: &Options) -> Result<()> {
        drop(self.guard);
        let path = options.time_trace_path.clone().unwrap_or_else(|| options.output.with_added_extension("time-trace"));
        super::save(&path, self.parts.try_iter().flatten().collect())
    }
}
