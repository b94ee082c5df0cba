//! How the process takes memory from the system.
//!
//! The allocator asks for huge pages. They speed up a large link, but a small one would spend most of its time clearing
//! them, so they stay off until the inputs have proved large.

use memmap2::MmapMut;
use std::sync::atomic::{AtomicUsize, Ordering};

const LARGE_INPUT: usize = 3 << 20;

#[cfg(target_os = "linux")]
mod huge_pages {
    use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};
    use std::sync::atomic::{AtomicBool, Ordering};

    static WERE_ALLOWED: AtomicBool = AtomicBool::new(false);

    /// Rust's runtime allocates before `main`.
    // SAFETY: the section holds functions of this type, and `suspend` needs nothing of the runtime.
    #[used]
    #[unsafe(link_section = ".init_array")]
    static AT_START: extern "C" fn() = suspend;

    extern "C" fn suspend() {
        WERE_ALLOWED.store(transparent_huge_pages_are_disabled() == Ok(false), Ordering::Relaxed);
        _ = disable_transparent_huge_pages(true);
    }

    pub fn resume() {
        _ = disable_transparent_huge_pages(!WERE_ALLOWED.load(Ordering::Relaxed));
    }
}

pub fn note_input(size: usize) {
    static TOTAL: AtomicUsize = AtomicUsize::new(0);
    let before = TOTAL.fetch_add(size, Ordering::Relaxed);
    if (before..before + size).contains(&LARGE_INPUT) {
        crate::progress::expect_long_link();
        #[cfg(target_os = "linux")]
        huge_pages::resume();
    }
}

/// Each page is cleared by the thread that first writes to it, where the allocator would clear all on this one.
pub fn zeros(size: usize) -> std::io::Result<MmapMut> {
    let pages = MmapMut::map_anon(size)?;
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    Ok(pages)
}
