//! The features that a function may use.
//!
//! clang lists them all, but rustc only names the processor and what it has changed. Inlining compares the features, so
//! those of the processor are filled in.

use std::collections::BTreeSet;

use thinweld_ir::Processor;

/// Names of a processor, an earlier one whose features it has, and what it adds. A name that is missing implies nothing.
const PROCESSORS: &[(&str, &str, &str)] = &[
    ("x86-64", "", "cmov cx8 fxsr mmx sse sse2 x87"),
    ("core2", "x86-64", "cx16 sahf sse3 ssse3"),
    ("penryn", "core2", "sse4.1"),
    ("x86-64-v2 nehalem corei7", "penryn", "crc32 popcnt sse4.2"),
    ("x86-64-v3 x86-64-v4", "x86-64-v2", "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"),
    ("westmere", "nehalem", "pclmul"),
    ("sandybridge corei7-avx", "westmere", "avx xsave xsaveopt"),
    ("ivybridge core-avx-i", "sandybridge", "f16c fsgsbase rdrnd"),
    ("haswell core-avx2", "ivybridge", "avx2 bmi bmi2 fma invpcid lzcnt movbe"),
    ("broadwell", "haswell", "adx prfchw rdseed"),
    ("skylake skylake-avx512 cascadelake icelake-client", "broadwell", "aes clflushopt xsavec xsaves"),
    ("apple-a7 apple-a8 apple-a9 cyclone", "", "aes fp-armv8 neon perfmon sha2 v8a"),
    ("apple-a10", "apple-a7", "crc lor pan rdm vh"),
    ("apple-a11", "apple-a10", "fullfp16 lse ras v8.1a v8.2a"),
    ("apple-a12 apple-s4 apple-s5", "apple-a11", "ccidx complxnum jsconv pauth rcpc v8.3a"),
    ("apple-a13", "apple-a12", "dit dotprod flagm fp16fml sha3 v8.4a"),
    ("apple-a14 apple-m1", "apple-a13", "altnzcv ccdp ccpp fptoint predres sb specrestrict ssbs"),
    ("apple-a15 apple-m2", "apple-a14", "bf16 bti fpac i8mm v8.5a v8.6a"),
    ("apple-a16 apple-a17 apple-m3 apple-m4", "apple-a15", "hcx"),
];

/// What only some versions of clang list: hints on speed, and a name for a group of other features.
const NOT_FEATURES: &[&str] = &["crypto", "zcm", "zcz"];

/// `changes` is a list such as `+avx,-fma`.
pub fn processor(name: String, changes: &str) -> Processor {
    let find = |name: &str| PROCESSORS.iter().find(|(names, ..)| names.split(' ').any(|known| known == name));
    let lineage = std::iter::successors(find(&name), |(_, earlier, _)| find(earlier));
    let mut enabled: BTreeSet<&str> = lineage.flat_map(|(.., added)| added.split(' ')).collect();
    for change in changes.split(',') {
        match change.split_at_checked(1) {
            Some(("+", feature)) => enabled.insert(feature),
            Some((_, feature)) => enabled.remove(feature),
            None => continue,
        };
    }
    let features = enabled.into_iter().filter(|feature| !NOT_FEATURES.contains(feature)).map(String::from).collect();
    Processor { name, features }
}

#[cfg(test)]
mod tests {
    use super::processor;

    #[test]
    fn changes_apply_to_the_features_of_the_processor() {
        let (plain, changed) = (processor("haswell".into(), ""), processor("haswell".into(), "-fma,+sha"));
        assert!(plain.has("fma") && plain.has("sse2") && !plain.has("sha"));
        assert!(!changed.has("fma") && changed.has("avx2") && changed.has("sha"));
        assert!(plain.includes(&processor("penryn".into(), "+sse4.1")) && !changed.includes(&plain));
    }
}
