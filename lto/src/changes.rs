//! Notices when another program rewrites an input that is mapped.
//!
//! A mapping shows each change at once, so what was read from it may be part old and part new. A file that is replaced
//! by renaming, or removed, does no harm: the mapping keeps the old one.

use anyhow::{Result, bail};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

const COMPLAINT: &str = ": the file changed during the link";

struct Mapped {
    path: PathBuf,
    metadata: Metadata,
}

impl Mapped {
    fn has_changed(&self) -> bool {
        let identity = |it: &Metadata| (it.dev(), it.ino());
        let version = |it: &Metadata| (it.len(), it.mtime(), it.mtime_nsec());
        let then = &self.metadata;
        self.path.metadata().is_ok_and(|now| identity(&now) == identity(then) && version(&now) != version(then))
    }
}

/// By address. It belongs to the process, as the signal handler does. No mapping is read while this is held.
fn mappings() -> MutexGuard<'static, BTreeMap<usize, Arc<Mapped>>> {
    static ALL: Mutex<BTreeMap<usize, Arc<Mapped>>> = Mutex::new(BTreeMap::new());
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

fn mapping_at(address: usize) -> Option<Arc<Mapped>> {
    let all = mappings();
    let (start, mapped) = all.range(..=address).next_back()?;
    (((address - start) as u64) < mapped.metadata.len()).then(|| mapped.clone())
}

/// Keeps an eye on one mapping until it is dropped.
#[derive(Debug)]
pub struct Watch(usize);

impl Watch {
    pub fn new(path: &Path, metadata: Metadata, map: &[u8]) -> Self {
        EARLIER_ACTION.get_or_init(handle_bus_errors);
        mappings().insert(map.as_ptr().addr(), Arc::new(Mapped { path: path.to_owned(), metadata }));
        Watch(map.as_ptr().addr())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        mappings().remove(&self.0);
    }
}

/// Whether the input that holds these bytes has changed since it was opened.
pub fn has_changed(bytes: &[u8]) -> bool {
    mapping_at(bytes.as_ptr().addr()).is_some_and(|mapped| mapped.has_changed())
}

/// Fails if any input has changed since it was opened.
pub fn check_inputs() -> Result<()> {
    let all: Vec<Arc<Mapped>> = mappings().values().cloned().collect();
    let changed = all.par_iter().with_min_len(64).filter(|mapped| mapped.has_changed());
    match changed.map(|mapped| &mapped.path).min() {
        Some(path) => bail!("{}{COMPLAINT}", path.display()),
        None => Ok(()),
    }
}

static EARLIER_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

/// Reading past the end of a file that has been cut short raises `SIGBUS`.
fn handle_bus_errors() -> libc::sigaction {
    // SAFETY: all zeros is a valid action, and the handler has the signature that `SA_SIGINFO` calls for.
    unsafe {
        let (mut action, mut earlier): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        action.sa_sigaction = (on_bus_error as *const ()).addr();
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &action, &mut earlier);
        earlier
    }
}

extern "C" fn on_bus_error(signal: c_int, information: &libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the information of this signal has an address.
    let Some(mapped) = mapping_at(unsafe { information.si_addr() }.addr()) else {
        // The access is made again and goes to Rust's own handler, which knows the overflow of a stack.
        // SAFETY: the action is one that the system gave us.
        unsafe { libc::sigaction(signal, EARLIER_ACTION.wait(), std::ptr::null_mut()) };
        return;
    };
    // Other threads that meet the same fault wait here for the end.
    let _alone = mappings();
    for part in [b"thinweld: error: ", mapped.path.as_os_str().as_bytes(), COMPLAINT.as_bytes(), b"\n"] {
        _ = rustix::io::write(rustix::stdio::stderr(), part);
    }
    // SAFETY: it ends the process, and runs no code of ours.
    unsafe { libc::_exit(1) }
}
