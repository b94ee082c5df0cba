//! Turns a job into an action.
//!
//! Files are named in the input root by their position in the job. So absolute paths and a link's temporary names
//! disappear, and equal work is one action whichever link, folder or machine it comes from.

use crate::{Options, worker};
use anyhow::{Context, Result};
use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use prost::Message;
use sha2::{Digest as _, Sha256};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use thinweld_bitcode::Index;
use thinweld_jobs::{Common, Job};

#[derive(Clone)]
pub struct Blob {
    pub digest: api::Digest,
    source: Source,
}

#[derive(Clone)]
enum Source {
    /// Read again if the server lacks it.
    File(PathBuf),
    Memory(Rc<[u8]>),
}

pub fn digest_of(data: &[u8]) -> api::Digest {
    api::Digest { hash: format!("{:x}", Sha256::digest(data)), size_bytes: data.len() as i64 }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

impl Blob {
    fn of(data: Vec<u8>) -> Blob {
        Blob { digest: digest_of(&data), source: Source::Memory(data.into()) }
    }

    pub fn contents(&self) -> Result<Vec<u8>> {
        match &self.source {
            Source::File(path) => read(path),
            Source::Memory(data) => Ok(data.to_vec()),
        }
    }
}

/// Hashes each file once, however many jobs read it.
#[derive(Default)]
pub struct Blobs(RefCell<HashMap<PathBuf, api::Digest>>);

impl Blobs {
    fn of_file(&self, path: &Path) -> Result<Blob> {
        let mut known = self.0.borrow_mut();
        if !known.contains_key(path) {
            known.insert(path.into(), digest_of(&read(path)?));
        }
        Ok(Blob { digest: known[path].clone(), source: Source::File(path.into()) })
    }
}

pub struct Action {
    pub digest: api::Digest,
    /// All that the server must hold to run it.
    pub blobs: Vec<Blob>,
    /// Each output's name on the worker, and its path here.
    pub outputs: Vec<(String, String)>,
}

/// What all actions of a link share.
pub struct Plan<'a> {
    common: &'a Common,
    blobs: &'a Blobs,
    command: Vec<String>,
    tools: BTreeMap<String, Blob>,
    platform: api::Platform,
}

impl<'a> Plan<'a> {
    pub fn new(common: &'a Common, options: &Options, blobs: &'a Blobs) -> Result<Self> {
        let upload = match &options.worker_program {
            Some(program) => worker::Upload { command: vec![program.clone()], files: Vec::new() },
            None => worker::gather(&common.args[0])?,
        };
        let tools = upload.files.into_iter().map(|(place, path)| Ok((place, blobs.of_file(&path)?)));
        let mut properties = options.platform.clone();
        properties.sort();
        let properties = properties.into_iter().map(|(name, value)| api::platform::Property { name, value }).collect();
        let platform = api::Platform { properties };
        Ok(Plan { common, blobs, command: upload.command, tools: tools.collect::<Result<_>>()?, platform })
    }

    pub fn action(&self, job: &Job) -> Result<Action> {
        let mut names: HashMap<&str, String> = HashMap::new();
        let mut files = self.tools.clone();
        for (position, path) in job.inputs.iter().chain(&self.common.inputs).enumerate() {
            // A compiler goes by the extension.
            let extension = Path::new(path).extension().unwrap_or_default().display();
            let name = names.entry(path).or_insert_with(|| format!("input{position}.{extension}"));
            if *path != job.inputs[1] {
                files.insert(name.clone(), self.blobs.of_file(path.as_ref())?);
            }
        }
        let rename =
            |path: &str| names.get(path).cloned().with_context(|| format!("{path} is not an input of the job"));
        let mut index = read(job.inputs[1].as_ref())?;
        if !index.is_empty() {
            index = Index::rename_modules(&index, rename).with_context(|| job.inputs[1].clone())?;
        }
        files.insert(rename(&job.inputs[1])?, Blob::of(index));

        let outputs = job.outputs.iter().zip(0..).map(|(path, position)| (format!("output{position}.o"), path.clone()));
        let outputs: Vec<(String, String)> = outputs.collect();
        names.extend(job.outputs.iter().zip(&outputs).map(|(path, output)| (&**path, output.0.clone())));
        let arguments = self.common.args[1..].iter().chain(&job.args).map(|argument| remap(argument, &names));
        let mut output_paths: Vec<String> = outputs.iter().map(|output| output.0.clone()).collect();
        output_paths.sort();
        #[expect(deprecated, reason = "servers of version 2.0 and 2.1 read only the old fields")]
        let command = api::Command {
            arguments: self.command.iter().cloned().chain(arguments).collect(),
            output_files: output_paths.clone(),
            output_paths,
            platform: Some(self.platform.clone()),
            ..api::Command::default()
        };

        let mut blobs = Vec::new();
        let input_root = self.input_root(files, &mut blobs);
        let action = api::Action {
            command_digest: Some(add(&mut blobs, &command)),
            input_root_digest: Some(input_root),
            platform: Some(self.platform.clone()),
            ..api::Action::default()
        };
        Ok(Action { digest: add(&mut blobs, &action), blobs, outputs })
    }

    /// No file lies more than one folder deep.
    fn input_root(&self, files: BTreeMap<String, Blob>, blobs: &mut Vec<Blob>) -> api::Digest {
        let mut folders: BTreeMap<String, api::Directory> = BTreeMap::new();
        for (path, blob) in files {
            let (folder, name) = path.split_once('/').unwrap_or(("", &path));
            let (digest, is_executable) = (Some(blob.digest.clone()), self.tools.contains_key(&path));
            let node = api::FileNode { name: name.into(), digest, is_executable, node_properties: None };
            folders.entry(folder.into()).or_default().files.push(node);
            blobs.push(blob);
        }
        let mut root = folders.remove("").unwrap_or_default();
        let nodes =
            folders.into_iter().map(|(name, folder)| api::DirectoryNode { name, digest: Some(add(blobs, &folder)) });
        root.directories.extend(nodes);
        add(blobs, &root)
    }
}

fn add(blobs: &mut Vec<Blob>, message: &impl Message) -> api::Digest {
    let blob = Blob::of(message.encode_to_vec());
    blobs.push(blob.clone());
    blob.digest
}

/// A path is a whole argument, or follows `@` or an option's `=`.
fn remap(argument: &str, names: &HashMap<&str, String>) -> String {
    let starts = [Some(0), argument.starts_with('@').then_some(1), argument.find('=').map(|position| position + 1)];
    let renamed = |start: usize| Some(format!("{}{}", &argument[..start], names.get(&argument[start..])?));
    starts.into_iter().flatten().find_map(renamed).unwrap_or_else(|| argument.to_owned())
}
