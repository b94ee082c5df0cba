// What the drivers of the Rust programs share. Each includes this file and defines `round`.

use std::ffi::{CStr, c_char};
use std::hash::{DefaultHasher, Hash, Hasher};

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn word(&mut self) -> String {
        const SYLLABLES: [&str; 12] = ["ka", "lo", "mi", "ren", "stu", "é", "vor", "an", "ish", "λ", "ten", "o"];
        (0..1 + self.below(4)).map(|_| SYLLABLES[self.below(SYLLABLES.len())]).collect()
    }
}

/// The only argument is the size of the workload; 24 takes about a second.
#[unsafe(no_mangle)]
unsafe extern "C" fn main(count: i32, arguments: *const *const c_char) -> i32 {
    // SAFETY: the loader gives `count` strings.
    let scale = (count > 1).then(|| unsafe { CStr::from_ptr(*arguments.add(1)) });
    let scale = scale.map_or(24, |text| text.to_str().unwrap().parse().unwrap());
    let (mut random, mut checksum) = (Random(1), DefaultHasher::new());
    (0..scale).for_each(|_| round(&mut random, &mut checksum));
    println!("checksum {:016x}", checksum.finish());
    0
}
