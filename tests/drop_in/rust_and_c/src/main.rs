use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::{panic, thread};

#[link(name = "part", kind = "static")]
unsafe extern "C" {
    safe fn mix_in_c(left: u32, right: u32) -> u32;
    safe fn count_in_c(value: u32) -> u32;
}

unsafe extern "C-unwind" {
    safe fn call_with_cleanup(function: extern "C-unwind" fn(), has_cleaned: &mut i32);
}

#[unsafe(no_mangle)]
extern "C" fn scale_in_rust(value: u32) -> u32 {
    value * 100
}

static DROPPED: AtomicU32 = AtomicU32::new(0);

struct Total(Cell<u32>);

impl Drop for Total {
    fn drop(&mut self) {
        DROPPED.fetch_add(self.0.get(), Relaxed);
    }
}

thread_local!(static TOTAL: Total = const { Total(Cell::new(0)) });

extern "C-unwind" fn give_up() {
    let _total = Total(Cell::new(1));
    panic::panic_any(black_box(7_u8));
}

fn main() {
    println!("mixed {}", mix_in_c(black_box(1), black_box(11)));

    let count = |times| (0..times).for_each(|value| TOTAL.with(|total| total.0.set(total.0.get() + count_in_c(value))));
    for worker in [2, 3].map(|times| thread::spawn(move || count(times))) {
        worker.join().unwrap();
    }
    println!("threads {}", DROPPED.swap(0, Relaxed));

    panic::set_hook(Box::new(|_| ()));
    let mut has_cleaned = 0;
    let payload = panic::catch_unwind(panic::AssertUnwindSafe(|| call_with_cleanup(give_up, &mut has_cleaned)));
    let payload = payload.unwrap_err().downcast::<u8>().unwrap();
    println!("caught {payload} cleaned {has_cleaned} dropped {}", DROPPED.load(Relaxed));
}
