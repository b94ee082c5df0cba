//! Searches a made-up log, counts what it finds, and takes the counts through JSON.

include!("driver.rs");

use regex::{Regex, RegexSet};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const PATTERNS: [&str; 6] = [
    r"(?<level>ERROR|WARN) (?<user>\w+)@",
    r"(?i)\b(ka|LO)[a-z]*ish\b",
    r"([0-9]{1,3}\.){3}[0-9]{1,3}",
    r"\p{Greek}\w*",
    r"(?m)^\d{4}-(\d\d)-\d\d INFO.*stu$",
    r"renren|vorvor|tenten|mimi",
];

fn round(random: &mut Random, checksum: &mut impl Hasher) {
    let mut log = String::new();
    for line in 0..3000 {
        let level = ["INFO", "INFO", "WARN", "ERROR"][random.below(4)];
        let address = [(); 4].map(|()| random.below(256).to_string()).join(".");
        log += &format!("2001-{:02}-{:02} {level} {}@{address}", 1 + line % 12, 1 + line % 28, random.word());
        (0..3 + random.below(9)).for_each(|_| log += &format!(" {}", random.word()));
        log.push('\n');
    }

    let mut counts: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for pattern in PATTERNS {
        for captures in Regex::new(pattern).unwrap().captures_iter(&log) {
            let last = captures.iter().flatten().last().unwrap();
            counts.entry(last.as_str()).or_default().push(last.start());
        }
    }
    let set = RegexSet::new(PATTERNS).unwrap();
    log.lines().for_each(|line| set.matches(line).iter().sum::<usize>().hash(checksum));

    let mut ranked: Vec<_> = counts.iter().collect();
    ranked.sort_by_key(|(_, places)| places.len());
    let records = ranked.iter().map(|(word, places)| json!({"word": word, "at": places, "share": places.len() as f64 / 7.0}));
    let text = serde_json::to_string_pretty(&records.collect::<Value>()).unwrap();
    serde_json::from_str::<Value>(&text).unwrap().to_string().hash(checksum);
}
