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

/// Returns the library that the stub describes, then those inlined in it. An indirect one is there because another
/// re-exports it.
pub fn parse_text_stub(data: &[u8], target: &Target, is_indirect: bool) -> Result<Vec<Library>> {
    let text = std::str::from_utf8(data)?.trim_start_matches('\u{feff}');
    let wanted = |index: usize| Wanted { target, is_indirect: is_indirect || index > 0, is_inlined: index > 0 };
    let mut libraries: Vec<Library> = if text.trim_start().starts_with('{') {
        let root = from_json(serde_json::from_str(text).context("malformed text stub")?);
        let version = root.texts("tapi_tbd_version").next();
        ensure!(version == Some("5"), "text stub version {} is not supported", version.unwrap_or("(none)"));
        let nodes = root.items("main_library").iter().chain(root.items("libraries"));
        nodes.enumerate().map(|(index, node)| read_json_library(node, wanted(index))).collect::<Result<_>>()?
    } else {
        let documents = yaml::parse(text).context("malformed text stub")?;
        let documents = documents.iter().enumerate();
        documents.map(|(index, document)| read_yaml_library(document, wanted(index))).collect::<Result<_>>()?
    };
    ensure!(!libraries.is_empty(), "the text stub describes no library");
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

#[derive(Clone, Copy)]
struct Wanted<'link> {
    target: &'link Target,
    is_indirect: bool,
    is_inlined: bool,
}

impl Wanted<'_> {
    /// Picks the slice to use among `ARCHITECTURE-PLATFORM` or bare `ARCHITECTURE`. Unknown ones never match.
    /// Before version 4 a stub has one `platform`, which does not tell a device from its simulator.
    /// An inlined library may have no slice, and then adds nothing.
    fn choose<'text>(self, slices: &[&'text str], platform: Option<&str>, name: &str) -> Result<Option<&'text str>> {
        let (target, properties) = (self.target, self.target.architecture.properties());
        let is_for = |slice: &str, architecture: &str, wanted: Platform| match (slice.split_once('-'), platform) {
            (Some((name, platform)), _) => name == architecture && Platform::from_name(platform) == Some(wanted),
            (None, _) if slice != architecture => false,
            (None, Some("zippered")) => wanted == Platform::MACOS || wanted == Platform::MAC_CATALYST,
            (None, platform) => platform.and_then(Platform::from_name).is_none_or(|is| is.device() == wanted.device()),
        };
        let borrowed = (self.is_indirect && target.borrows_from_macos(name)).then_some(Platform::MACOS);
        let found = [target.platform].into_iter().chain(borrowed).find_map(|platform| {
            let mut architectures = [&properties.name].into_iter().chain(properties.stub_fallbacks);
            architectures.find_map(|wanted| slices.iter().copied().find(|slice| is_for(slice, wanted, platform)))
        });
        let has = || format!("{}{}", slices.join(", "), platform.map(|name| format!(" on {name}")).unwrap_or_default());
        let wanted = format_args!("{}-{}", properties.name, target.platform);
        ensure!(found.is_some() || self.is_inlined, "the text stub has nothing for {wanted}, only {}", has());
        Ok(found)
    }
}

fn new_library(install_name: Option<&str>, current: Option<&str>, compatibility: Option<&str>) -> Result<Library> {
    let version = |text: Option<&str>| text.map_or(Ok(Version::new(1, 0)), Version::parse_saturating);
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
        let names = || keys.iter().flat_map(|key| lists.texts(key));
        library.exports.reserve(names().count(), names().map(str::len).sum());
        for name in names() {
            for prefix in prefixes {
                let bare = name.strip_prefix('_').filter(|_| has_underscores && !prefix.is_empty());
                library.add_symbol(prefix, bare.unwrap_or(name).as_bytes(), export);
            }
        }
    }
}

fn apply_flags<'node, 'text: 'node>(
    library: &mut Library,
    flags: impl Iterator<Item = &'node str>,
    undefined: impl Iterator<Item = &'node Node<'text>>,
) {
    let flags: Vec<&str> = flags.collect();
    library.is_extension_safe = !flags.contains(&"not_app_extension_safe");
    for lists in undefined.filter(|_| flags.contains(&"flat_namespace")) {
        let names = ["symbols", "weak-ref-symbols", "weak-symbols", "global", "weak"].map(|key| lists.texts(key));
        library.flat_imports.extend(names.into_iter().flatten().map(Vec::from));
    }
}

fn read_yaml_library(document: &Document, wanted: Wanted) -> Result<Library> {
    let root = &document.root;
    let field = |key| root.get(key).and_then(Node::text);
    let (slices_key, has_underscores) = match (document.tag, field("tbd-version")) {
        ("" | "!tapi-tbd-v1" | "!tapi-tbd-v2", _) => ("archs", true),
        ("!tapi-tbd-v3", _) => ("archs", false),
        ("!tapi-tbd", Some("4")) => ("targets", false),
        (tag, version) => bail!("text stub version {} is not supported", version.unwrap_or(tag)),
    };
    let mut library = new_library(field("install-name"), field("current-version"), field("compatibility-version"))?;
    let slices: Vec<&str> = root.texts(slices_key).collect();
    let Some(slice) = wanted.choose(&slices, field("platform"), &library.install_name)? else { return Ok(library) };
    let groups = |key| root.items(key).iter().filter(|group| group.texts(slices_key).any(|name| name == slice));
    for group in ["exports", "reexports", "re-exports", "reexported-libraries"].into_iter().flat_map(groups) {
        add_symbols(&mut library, group, has_underscores);
        library.reexports.extend(group.texts("re-exports").chain(group.texts("libraries")).map(str::to_owned));
        let clients = group.texts("allowable-clients").chain(group.texts("allowed-clients"));
        library.allowable_clients.extend(clients.map(str::to_owned));
    }
    library.allowable_clients.extend(groups("allowable-clients").flat_map(|g| g.texts("clients")).map(str::to_owned));
    let umbrella = || groups("parent-umbrella").find_map(|group| group.texts("umbrella").next());
    library.umbrella = field("parent-umbrella").or_else(umbrella).map(str::to_owned);
    apply_flags(&mut library, root.texts("flags"), groups("undefineds"));
    Ok(library)
}

fn read_json_library(root: &Node, wanted: Wanted) -> Result<Library> {
    let slices: Vec<&str> = root.items("target_info").iter().flat_map(|info| info.texts("target")).collect();
    let any_name = root.items("install_names").iter().find_map(|group| group.texts("name").next());
    let Some(slice) = wanted.choose(&slices, None, any_name.unwrap_or_default())? else {
        return new_library(any_name, None, None);
    };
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
    library.umbrella = values("parent_umbrellas", "umbrella").next().map(str::to_owned);
    library.allowable_clients = values("allowable_clients", "clients").map(str::to_owned).collect();
    let lists = |key| groups(key).flat_map(|group| group.items("data").iter().chain(group.items("text")));
    for lists in lists("exported_symbols").chain(lists("reexported_symbols")) {
        add_symbols(&mut library, lists, false);
    }
    apply_flags(&mut library, values("flags", "attributes"), lists("undefined_symbols"));
    Ok(library)
}
