//! Shows on a terminal what a long link is doing. A small link never gets as far as asking whether there is one.
//!
//! The line is drawn here because `indicatif` needs the maths library, which every link would then have to load.

use std::io::{IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

const QUIET_TIME: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);
const BAR_WIDTH: usize = 24;
const ERASE_LINE: &str = "\r\x1b[2K";

struct Display {
    /// Set while something may be shown.
    start: Option<Instant>,
    is_drawn: bool,
    phase: &'static str,
    /// The bytes of bitcode that are compiled, and all of them.
    amounts: Option<(u64, u64)>,
}

/// There is one terminal, which every message must share with the bar.
fn display() -> MutexGuard<'static, Display> {
    static DISPLAY: Mutex<Display> = Mutex::new(Display { start: None, is_drawn: false, phase: "load", amounts: None });
    DISPLAY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Display {
    fn draw(&mut self) {
        let Some(elapsed) = self.start.map(|start| start.elapsed()).filter(|&time| time >= QUIET_TIME) else { return };
        let bar = self.amounts.map_or(String::new(), |(done, all)| {
            let percent = (100 * done / all.max(1)) as usize;
            format!(" [{:BAR_WIDTH$}] {percent}%", "=".repeat(BAR_WIDTH * percent / 100))
        });
        let line = format!("{ERASE_LINE}thinweld: {:.1}s {}{bar}", elapsed.as_secs_f32(), self.phase);
        _ = std::io::stderr().write_all(line.as_bytes());
        self.is_drawn = true;
    }

    fn erase(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            _ = std::io::stderr().write_all(ERASE_LINE.as_bytes());
        }
    }
}

/// Starts the clock. Without this, nothing is ever shown.
pub fn allow() {
    display().start = Some(Instant::now());
}

/// Says that the link has work that could take a second.
pub fn expect_long_link() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if !std::io::stderr().is_terminal() || std::env::var_os("TERM").is_none_or(|kind| kind == "dumb") {
            return finish();
        }
        // If options have asked for a subscriber, it has this layer too.
        _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Follower));
        _ = std::thread::Builder::new().spawn(|| {
            while display().start.is_some() {
                std::thread::sleep(TICK);
                display().draw();
            }
        });
    });
}

/// Takes the bar away while `print` runs.
pub fn aside(print: impl FnOnce()) {
    let mut display = display();
    display.erase();
    print();
}

pub fn finish() {
    let mut display = display();
    display.erase();
    display.start = None;
}

/// Takes the phases from the spans, and the compiler's progress from its events.
pub struct Follower;

impl<S: Subscriber> Layer<S> for Follower {
    fn on_new_span(&self, span: &Attributes, _: &Id, _: Context<S>) {
        // A span with fields is about one module.
        if span.fields().is_empty() {
            let mut display = display();
            (display.phase, display.amounts) = (span.metadata().name(), None);
        }
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        event.record(&mut *display());
    }
}

impl tracing::field::Visit for Display {
    fn record_u64(&mut self, field: &Field, bytes: u64) {
        match (field.name(), &mut self.amounts) {
            ("bytes_to_compile", _) => {
                self.amounts = Some((0, bytes));
                if self.is_drawn {
                    self.draw();
                }
            }
            ("bytes_compiled", Some((done, _))) => *done += bytes,
            _ => {}
        }
    }

    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}
