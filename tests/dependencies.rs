//! Holds each crate to the column "Must not know" in `docs/architecture.md`.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;
use thinweld_tests::cache::repository;
use thinweld_tests::process::CommandExt;

const TARGETS: &[&str] = &["thinweld-x86", "thinweld-arm64", "iced-x86"];

/// The words of that column, and the crates that they stand for.
const SUBJECTS: &[(&str, &[&str])] = &[
    ("IR", &["thinweld-ir", "thinweld-passes", "thinweld-codegen"]),
    ("options", &["thinweld", "thinweld-lto"]),
    ("passes", &["thinweld-passes"]),
    ("target", TARGETS),
    ("each other", &["thinweld-x86", "thinweld-arm64"]),
    ("file format", &["thinweld-macho", "thinweld-bitcode", "thinweld-dwarf", "object", "gimli"]),
    ("layout", &["thinweld", "thinweld-macho"]),
    ("the linker", &["thinweld", "thinweld-macho"]),
    ("the compiler", &["thinweld-lto", "thinweld-passes", "thinweld-codegen", "thinweld-x86", "thinweld-arm64"]),
];

#[test]
fn no_crate_depends_on_what_it_must_not_know() -> Result<()> {
    let page = std::fs::read_to_string(repository("docs/architecture.md"))?;
    let table = page.lines().skip_while(|line| !line.ends_with("| Must not know |"));
    let rows: Vec<Vec<&str>> =
        table.take_while(|line| line.starts_with('|')).map(|it| it.split('|').collect()).collect();

    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).current_dir(repository(""));
    let metadata: Value = serde_json::from_str(&cargo.read()?)?;
    let packages = metadata["packages"].as_array().unwrap();
    assert!(packages.len() > 1);
    for package in packages {
        let folder = package["manifest_path"].as_str().unwrap().rsplit('/').nth(1).unwrap();
        let row = rows.iter().find(|cells| cells[1].contains(&format!("`{folder}/`")));
        let rule = row.unwrap_or_else(|| panic!("{folder}/ is not in the table"))[3];
        let dependencies = package["dependencies"].as_array().unwrap().iter().filter(|it| it["kind"] != "dev");
        let used: BTreeSet<&str> = dependencies.filter_map(|it| it["name"].as_str()).collect();
        for phrase in rule.split(',').map(str::trim).filter(|phrase| !phrase.is_empty()) {
            let subjects = SUBJECTS.iter().filter(|subject| phrase.contains(subject.0));
            let barred: Vec<&str> = subjects.flat_map(|subject| subject.1).copied().collect();
            assert!(!barred.is_empty(), "say in this file which crates `{phrase}` stands for");
            let found: Vec<_> = barred.into_iter().filter(|name| used.contains(name)).collect();
            assert!(found.is_empty(), "{folder}/ must not know {phrase}, but depends on {found:?}");
        }
    }
    Ok(())
}
