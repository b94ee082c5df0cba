//! Text stubs (`.tbd`): versions 1 to 4 in YAML, and version 5 in JSON.

use super::yaml::{self, Document, Node};
use super::{Export, Library};
use crate::{Platform, Target, Version};
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

const PLAIN: Export = Export { weak_definition: false, thread_local: false, weak_import: false };
const WEAK: Export = Export { weak_definition: true, ..PLAIN };
const THREAD_LOCAL: Export = Export { thread_local: true, ..PLAIN };

/// Lists of names: their keys in any version, the prefixes that make symbols of them, and what those are.
const SYMBOL_LISTS: &[(&[&str], &[&str], Export)] = &[
    (&["symbols", "global"], &[""], PLAIN),
    (&["weak-symbols", "weak-def-symbols", "weak"], &[""], WEAK),
    (&["thread-local-symbols", "thread_local"], &[""], THREAD_LOCAL),
    (&["objc-classes", "objc_class"], &["_OBJC_CLASS_$_", "_OBJC_METACLASS_$_"], PLAIN),
    (&["objc-eh-types", "objc_eh_type"], &["_OBJC_EHTYPE_$_"], PLAIN),
    (&["objc-ivars", "objc_ivar"], &["_OBJC_IVAR_$_"], PLAIN),
];

/// Returns the library that the stub describes, then those inlined in it that exist for the target.
pub fn parse_text_stub(data: &[u8], target: &Target) -> Result<Vec<Library>> {
    let text = std::str::from_utf8(data)?.trim_start_matches('\u{feff}');
    let libraries: Vec<Option<Library>> = if text.trim_start().starts_with('{') {
        let root = from_json(serde_json::from_str(text).context("malformed text stub")?);
        let version = root.texts("tapi_tbd_version").next();
        ensure!(version == Some("5"), "text stub version {} is not supported", version.unwrap_or("(none)"));
        let nodes = root.items("main_library").iter().chain(root.items("libraries"));
        nodes.map(|node| read_json_library(node, target)).collect::<Result<_>>()?
    } else {
        let documents = yaml::parse(text).context("malformed text stub")?;
        documents.iter().map(|document| read_yaml_library(document, target)).collect::<Result<_>>()?
    };
    let architecture = target.architecture.properties().name;
    ensure!(matches!(libraries[..], [Some(_), ..]), "the text stub has nothing for {architecture}-{}", target.platform);
    let mut libraries: Vec<Library> = libraries.into_iter().flatten().collect();
    libraries.iter_mut().for_each(|library| library.apply_directives(target));
    Ok(libraries)
}

/// Recursion is bounded by the JSON parser's own limit on depth.
fn from_json(value: Value) -> Node<'static> {
    match value {
        Value::Array(items) => Node::List(items.into_iter().map(from_json).collect()),
        Value::Object(map) => Node::Map(map.into_iter().map(|(key, value)| (key.into(), from_json(value))).collect()),
        Value::String(text) => Node::Scalar(text.into()),
        other => Node::Scalar(other.to_string().into()),
    }
}

/// Picks the slice to use among `ARCHITECTURE-PLATFORM` or bare `ARCHITECTURE`. Unknown ones never match.
fn choose_slice<'text>(slices: &[&'text str], target: &Target) -> Option<&'text str> {
    let properties = target.architecture.properties();
    [properties.name].iter().chain(properties.stub_fallbacks).find_map(|&wanted| {
        slices.iter().copied().find(|slice| match slice.split_once('-') {
            Some((name, platform)) => name == wanted && Platform::from_name(platform) == Some(target.platform),
            None => *slice == wanted,
        })
    })
}

fn new_library(install_name: Option<&str>, current: Option<&str>, compatibility: Option<&str>) -> Result<Library> {
    let version = |text: Option<&str>| text.map_or(Ok(Version::new(1, 0)), str::parse);
    Ok(Library {
        install_name: install_name.context("the text stub has no install name")?.to_owned(),
        current_version: version(current)?,
        compatibility_version: version(compatibility)?,
        ..Library::default()
    })
}

/// Before version 3, Objective-C names were listed with a leading underscore.
fn add_symbols(library: &mut Library, lists: &Node, has_underscores: bool) {
    for &(keys, prefixes, export) in SYMBOL_LISTS {
        for name in keys.iter().flat_map(|key| lists.texts(key)) {
            for prefix in prefixes {
                let bare = name.strip_prefix('_').filter(|_| has_underscores && !prefix.is_empty());
                library.add_symbol(prefix, bare.unwrap_or(name).as_bytes(), export);
            }
        }
    }
}

fn read_yaml_library(document: &Document, target: &Target) -> Result<Option<Library>> {
    let root = &document.root;
    let field = |key| root.get(key).and_then(Node::text);
    let (slices_key, has_underscores) = match (document.tag, field("tbd-version")) {
        ("" | "!tapi-tbd-v1" | "!tapi-tbd-v2", _) => ("archs", true),
        ("!tapi-tbd-v3", _) => ("archs", false),
        ("!tapi-tbd", Some("4")) => ("targets", false),
        (tag, version) => bail!("text stub version {} is not supported", version.unwrap_or(tag)),
    };
    let mut library = new_library(field("install-name"), field("current-version"), field("compatibility-version"))?;
    let Some(slice) = choose_slice(&root.texts(slices_key).collect::<Vec<_>>(), target) else { return Ok(None) };
    let groups = ["exports", "reexports", "re-exports", "reexported-libraries"].iter().flat_map(|key| root.items(key));
    for group in groups.filter(|group| group.texts(slices_key).any(|name| name == slice)) {
        add_symbols(&mut library, group, has_underscores);
        library.reexports.extend(group.texts("re-exports").chain(group.texts("libraries")).map(str::to_owned));
    }
    Ok(Some(library))
}

fn read_json_library(root: &Node, target: &Target) -> Result<Option<Library>> {
    let slices: Vec<&str> = root.items("target_info").iter().flat_map(|info| info.texts("target")).collect();
    let Some(slice) = choose_slice(&slices, target) else { return Ok(None) };
    let groups = |key| {
        let applies = |group: &&Node| group.get("targets").is_none() || group.texts("targets").any(|t| t == slice);
        root.items(key).iter().filter(applies)
    };
    let values = |key, field| groups(key).flat_map(move |group| group.texts(field));
    let mut library = new_library(
        values("install_names", "name").next(),
        values("current_versions", "version").next(),
        values("compatibility_versions", "version").next(),
    )?;
    library.reexports = values("reexported_libraries", "names").map(str::to_owned).collect();
    library.rpaths = values("rpaths", "paths").map(str::to_owned).collect();
    for group in groups("exported_symbols").chain(groups("reexported_symbols")) {
        for lists in group.items("data").iter().chain(group.items("text")) {
            add_symbols(&mut library, lists, false);
        }
    }
    Ok(Some(library))
}
