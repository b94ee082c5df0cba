//! Keeps the cache within its limits, by removing the entries that have gone unused the longest.

use super::folder::{self, Folder};
use anyhow::{Context, Result, bail};
use std::fs::{self, File};
use std::io;
use std::time::{Duration, SystemTime};

const HOUR: u64 = 60 * 60;

/// Its time is that of the last pruning.
const STAMP: &str = "thinweld.timestamp";

/// Zero lifts a limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CachePolicy {
    /// The least time between two prunings; `None` never prunes.
    pub interval: Option<Duration>,
    /// How long an entry may go unused.
    pub expiry: Duration,
    /// Of the space that the cache could take.
    pub percent: u64,
    pub bytes: u64,
    pub files: u64,
}

impl Default for CachePolicy {
    fn default() -> Self {
        let [interval, expiry] = [HOUR / 3, 7 * 24 * HOUR].map(Duration::from_secs);
        CachePolicy { interval: Some(interval), expiry, percent: 75, bytes: 0, files: 1_000_000 }
    }
}

/// A whole number and one of `units`, each with its worth.
fn quantity(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    units.iter().find_map(|(unit, worth)| text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(*worth))
}

impl CachePolicy {
    /// Takes over `KEY=VALUE` pairs with colons between them, as `--thinlto-cache-policy=` has them.
    pub fn amend(&mut self, text: &str) -> Result<()> {
        for pair in text.split(':').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            let wrong = |expected: &str| format!("{key} takes {expected}, not '{value}'");
            let time = || {
                let seconds = quantity(value, &[("s", 1), ("m", 60), ("h", HOUR)]);
                seconds.map(Duration::from_secs).with_context(|| wrong("a time such as 30s, 20m or 24h"))
            };
            match key {
                "prune_interval" => self.interval = Some(time()?),
                "prune_after" => self.expiry = time()?,
                "cache_size" => {
                    let percent = quantity(value, &[("%", 1)]).filter(|&percent| percent <= 100);
                    self.percent = percent.with_context(|| wrong("0% to 100%"))?;
                }
                "cache_size_bytes" => {
                    let bytes = quantity(value, &[("", 1), ("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30)]);
                    self.bytes = bytes.with_context(|| wrong("a size such as 4096, 500m or 40g"))?;
                }
                "cache_size_files" => self.files = value.parse().ok().with_context(|| wrong("a number"))?,
                _ => bail!(
                    "unknown key '{key}'; there are prune_interval, prune_after, cache_size, cache_size_bytes and \
                    cache_size_files"
                ),
            }
        }
        Ok(())
    }
}

pub fn run(folder: &Folder, policy: &CachePolicy) -> io::Result<()> {
    let (now, stamp) = (SystemTime::now(), folder.path.join(STAMP));
    let since_last = stamp.metadata().ok().and_then(|stamp| now.duration_since(stamp.modified().ok()?).ok());
    if policy.interval.is_none_or(|interval| since_last.is_some_and(|since| since < interval)) {
        return Ok(());
    }
    // A new file, since the old one may be another user's.
    _ = fs::remove_file(&stamp);
    File::create_new(&stamp)?;

    let (mut spare, mut bytes, mut files, used) = (Vec::new(), 0, 0, folder.used());
    for entry in fs::read_dir(&folder.path)?.flatten() {
        let text = entry.file_name().into_string().unwrap_or_default();
        let name = folder::parse_name(&text);
        let metadata = (name.is_some() || folder::is_unfinished(&text)).then(|| entry.metadata().ok()).flatten();
        let Some(metadata) = metadata.filter(fs::Metadata::is_file) else { continue };
        let age = now.duration_since(metadata.modified()?).unwrap_or_default();
        match name {
            // A link that was killed has left it.
            None if age.as_secs() > HOUR => _ = fs::remove_file(entry.path()),
            None => {}
            Some(name) => {
                (bytes, files) = (bytes + metadata.len(), files + 1);
                spare.extend((!used.contains(&name)).then_some((age, metadata.len(), text)));
            }
        }
    }

    let space = rustix::fs::statvfs(&folder.path)?;
    let share = (space.f_bavail.saturating_mul(space.f_frsize).saturating_add(bytes) / 100) * policy.percent;
    let exceeds = |amount: u64, limit: u64| limit != 0 && amount > limit;
    spare.sort_unstable();
    for (age, size, name) in spare.into_iter().rev() {
        let is_expired = !policy.expiry.is_zero() && age > policy.expiry;
        if !(is_expired || exceeds(bytes, share) || exceeds(bytes, policy.bytes) || exceeds(files, policy.files)) {
            break;
        }
        _ = fs::remove_file(folder.path.join(name));
        (bytes, files) = (bytes - size, files - 1);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_changes_only_what_it_names() {
        let mut policy = CachePolicy::default();
        policy.amend("cache_size=10%:cache_size_bytes=40G:prune_after=2h:").unwrap();
        let expiry = Duration::from_secs(7200);
        assert_eq!(policy, CachePolicy { percent: 10, bytes: 40 << 30, expiry, ..CachePolicy::default() });
        for wrong in ["cache_size=10", "cache_size=101%", "prune_after=5", "cache_size_files=-1", "size=1"] {
            assert!(policy.amend(wrong).is_err(), "{wrong}");
        }
    }
}
