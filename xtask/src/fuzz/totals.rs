//! What a run has covered, and what went wrong in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Result, ensure};

use super::arc::reported_count;
use super::recipe::{Batch, Module};

/// How much of the linker's work an executable has put to the test: imports, inlined calls and ARC hand-offs taken.
#[derive(Clone, Copy, Default)]
pub struct Exercised([u64; 3]);

impl Exercised {
    /// Takes the linker's statistics and the program's output.
    pub fn read(statistics: &str, printed: &str) -> Self {
        let count = |label| statistics.lines().find_map(|line| line.strip_prefix(label)?.trim().parse().ok());
        let hand_offs = printed.lines().next_back().and_then(|line| reported_count(line, "taken"));
        Self([count("imported functions:"), count("inlined calls:"), hand_offs].map(Option::unwrap_or_default))
    }
}

/// Programs, executables, and then what those have exercised.
type Row = [u64; 5];

#[derive(Default)]
pub struct Totals {
    /// The programs that agree, by each aspect of how they were built.
    rows: BTreeMap<(&'static str, String), Row>,
    agreeing: usize,
    failures: Vec<String>,
    set_aside: Vec<String>,
}

fn report(batch: &Batch, problem: &str) -> String {
    let problem: Vec<_> = problem.split_whitespace().collect();
    format!("{batch}: {}", problem.join(" ").chars().take(400).collect::<String>())
}

impl Totals {
    pub fn pass(&mut self, batch: &Batch, &Exercised([imports, inlines, hand_offs]): &Exercised) {
        let shared = |aspect: fn(&Module) -> String| {
            let mut values: BTreeSet<_> = batch.modules.iter().map(aspect).collect();
            values.pop_first().filter(|_| values.is_empty()).unwrap_or_else(|| "mixed".into())
        };
        let producer = shared(|module| format!("clang-{}", module.producer));
        let aspects = [
            ("kind", batch.kind.to_string()),
            ("kind and producer", format!("{} {producer}", batch.kind)),
            ("producer", producer),
            ("level", shared(|module| module.level.into())),
            ("LTO", shared(|module| module.lto.into())),
            ("link level", batch.link_level.into()),
            ("architecture", batch.architecture.to_string()),
        ];
        self.agreeing += batch.programs.len();
        for key in aspects {
            self.add(key, [batch.programs.len() as u64, 1, imports, inlines, hand_offs]);
        }
    }

    fn add(&mut self, key: (&'static str, String), row: Row) {
        self.rows.entry(key).or_default().iter_mut().zip(row).for_each(|(total, more)| *total += more);
    }

    pub fn fail(&mut self, batch: &Batch, problem: &str) {
        let report = report(batch, problem);
        println!("failed: {report}");
        self.failures.push(report);
    }

    pub fn set_aside(&mut self, batch: &Batch, reason: &str) {
        // A compiler's command line comes first, and is the same every time.
        let reason = reason.split_once("\nended with").map_or(reason, |(_, end)| end);
        self.set_aside.push(report(batch, reason));
    }

    pub fn merge(&mut self, other: Self) {
        other.rows.into_iter().for_each(|(key, row)| self.add(key, row));
        self.agreeing += other.agreeing;
        self.failures.extend(other.failures);
        self.set_aside.extend(other.set_aside);
    }

    pub fn is_clean(&self) -> bool {
        self.failures.is_empty() && self.set_aside.is_empty()
    }

    pub fn summary(&self) -> String {
        format!("{} programs agree, {} failed, {} set aside", self.agreeing, self.failures.len(), self.set_aside.len())
    }

    pub fn conclude(&self) -> Result<()> {
        ensure!(self.failures.is_empty(), "{} programs failed; their files are in target/fuzz", self.failures.len());
        // More than a few would mean that the test itself is broken.
        ensure!(self.set_aside.len() <= self.agreeing / 50, "too many programs are set aside");
        Ok(())
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let headings = ["programs", "links", "imports", "inlines", "hand-offs"].map(|heading| format!("{heading:>10}"));
        writeln!(formatter, "{:52}{}", "", headings.concat())?;
        for ((aspect, value), row) in &self.rows {
            writeln!(formatter, "{aspect:19}{value:33}{}", row.map(|count| format!("{count:10}")).concat())?;
        }
        self.set_aside.iter().try_for_each(|report| writeln!(formatter, "set aside: {report}"))?;
        self.failures.iter().try_for_each(|report| writeln!(formatter, "failed: {report}"))
    }
}
