//! The time and memory of each phase, for `--print-stats`. A phase is a span directly within the link or within LTO.

use indexmap::IndexMap;
use rustix::time::{ClockId, clock_gettime};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tracing::span::{Attributes, Id};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::{Context, Layer};

/// Within a phase, memory is read when a smaller span ends, and at most this often.
const SAMPLING_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Default)]
struct Phase {
    depth: usize,
    /// Set while it runs, with the process's CPU time. A phase may run several times.
    start: Option<(Instant, Duration)>,
    wall: Duration,
    cpu: Duration,
    resident_bytes: usize,
}

#[derive(Default)]
struct Table {
    phases: IndexMap<&'static str, Phase>,
    sampled: Option<Instant>,
}

#[derive(Clone, Default)]
pub struct Phases(Arc<Mutex<Table>>);

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

impl Phases {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn report(&self) -> String {
        let row = |(name, phase): (&&str, &Phase)| {
            let [wall, cpu] = [phase.wall, phase.cpu].map(|time| time.as_secs_f64() * 1000.0);
            let (name, memory) = ("  ".repeat(phase.depth) + name, phase.resident_bytes as f64 / f64::from(1 << 20));
            format!("{name:24}{wall:10.1}{cpu:10.1}{memory:14.1}\n")
        };
        let heading = format!("{:24}{:>10}{:>10}{:>14}\n", "phase", "wall ms", "CPU ms", "resident MiB");
        heading + &self.table().phases.iter().map(row).collect::<String>()
    }
}

impl Layer<Registry> for Phases {
    fn on_new_span(&self, _: &Attributes, id: &Id, context: Context<Registry>) {
        let Some(span) = context.span(id) else { return };
        if span.name() == "link" || span.parent().is_some_and(|parent| matches!(parent.name(), "link" | "LTO")) {
            let mut table = self.table();
            let phase = table.phases.entry(span.name()).or_default();
            (phase.depth, phase.start) = (span.scope().count() - 1, Some((Instant::now(), cpu_time())));
        }
    }

    fn on_close(&self, id: Id, context: Context<Registry>) {
        let Some(name) = context.metadata(&id).map(|span| span.name()) else { return };
        let Table { phases, sampled } = &mut *self.table();
        if phases.contains_key(name) || sampled.is_none_or(|time| time.elapsed() > SAMPLING_INTERVAL) {
            *sampled = Some(Instant::now());
            let bytes = memory_stats::memory_stats().map_or(0, |memory| memory.physical_mem);
            for phase in phases.values_mut().filter(|phase| phase.start.is_some()) {
                phase.resident_bytes = phase.resident_bytes.max(bytes);
            }
        }
        if let Some(phase) = phases.get_mut(name)
            && let Some((wall, cpu)) = phase.start.take()
        {
            phase.wall += wall.elapsed();
            phase.cpu += cpu_time().saturating_sub(cpu);
        }
    }
}
