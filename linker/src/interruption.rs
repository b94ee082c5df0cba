//! Holds Ctrl-C back while there is something to clear away.

use signal_hook::consts::SIGINT;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

/// While there is one of these, Ctrl-C waits. It also reaches the programs that we wait for, so the wait is short.
pub struct Delay(());

static DELAYS: AtomicUsize = AtomicUsize::new(0);
static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

impl Delay {
    pub fn new() -> Self {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(|| {
            let note = || {
                IS_INTERRUPTED.store(true, SeqCst);
                end_if_due();
            };
            // SAFETY: all zeros is a valid action, and `note` only uses atomics and calls that are safe in a handler.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(SIGINT, std::ptr::null(), &mut action);
                // A shell has its background jobs ignore the signal.
                if action.sa_sigaction != libc::SIG_IGN {
                    _ = signal_hook::low_level::register(SIGINT, note);
                }
            }
        });
        DELAYS.fetch_add(1, SeqCst);
        Delay(())
    }
}

impl Drop for Delay {
    fn drop(&mut self) {
        DELAYS.fetch_sub(1, SeqCst);
        end_if_due();
    }
}

fn end_if_due() {
    if IS_INTERRUPTED.load(SeqCst) && DELAYS.load(SeqCst) == 0 {
        _ = signal_hook::low_level::emulate_default_handler(SIGINT);
    }
}
