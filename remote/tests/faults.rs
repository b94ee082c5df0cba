//! The distributor against a server that we can make strict or faulty. Its "compiler" copies the module to the object.

use api::{action_cache_server::*, capabilities_server::*, content_addressable_storage_server::*, execution_server::*};
use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use bazel_remote_apis::google::bytestream::{byte_stream_server::*, *};
use bazel_remote_apis::google::longrunning::{Operation, operation};
use bazel_remote_apis::google::protobuf::Any;
use futures_util::stream::{self, BoxStream, StreamExt};
use prost::Message;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use thinweld_jobs::{Common, Description, Job};
use tonic::{Request, Response, Status, Streaming};

const BATCH_LIMIT: usize = 2000;
const JOBS: usize = 6;

type Answer<T> = Result<Response<T>, Status>;
type Stream<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Clone, Copy, Default, PartialEq)]
enum Fault {
    #[default]
    None,
    /// Every kind of request is refused once, and every operation's first stream breaks.
    Flaky,
    Evicts,
    Corrupts,
    RefusesToken,
    FreezesAtExecution,
}

#[derive(Default)]
struct State {
    fault: Fault,
    blobs: HashMap<String, Vec<u8>>,
    calls: HashMap<&'static str, usize>,
    uploads: usize,
    running: usize,
    most_running: usize,
}

#[derive(Clone)]
struct Mock(Arc<Mutex<State>>);

impl Mock {
    fn enter<T>(&self, call: &'static str, request: &Request<T>) -> Result<MutexGuard<'_, State>, Status> {
        let mut state = self.0.lock().unwrap();
        let header = |name| request.metadata().get(name).unwrap().to_str().unwrap();
        assert_eq!((header("authorization"), header("x-team")), ("Bearer hunter2", "a=b"));
        *state.calls.entry(call).or_default() += 1;
        match state.fault {
            Fault::Flaky if state.calls[call] == 1 => Err(Status::unavailable("later")),
            Fault::RefusesToken => Err(Status::unauthenticated("hunter2 has expired")),
            _ => Ok(state),
        }
    }
}

impl State {
    fn get(&self, hash: &str) -> Vec<u8> {
        let mut data = self.blobs[hash].clone();
        data[0] ^= u8::from(self.fault == Fault::Corrupts);
        data
    }

    fn put(&mut self, hash: &str, data: Vec<u8>) {
        self.uploads += 1;
        self.blobs.insert(hash.into(), data);
    }

    fn finish(&self, name: String) -> Result<Operation, Status> {
        let blob =
            |hash: &str| self.blobs.get(hash).map(|data| &data[..]).ok_or(Status::failed_precondition("missing"));
        let action = api::Action::decode(blob(&name)?).unwrap();
        let command = api::Command::decode(blob(&action.command_digest.unwrap().hash)?).unwrap();
        assert_eq!(command.arguments, ["/worker/cp", "input0.o", "output0.o"]);
        assert_eq!(action.platform.unwrap().properties.iter().map(|it| &*it.name).collect::<String>(), "ab");
        let root = api::Directory::decode(blob(&action.input_root_digest.unwrap().hash)?).unwrap();
        let digest = root.files[0].digest.clone();
        blob(&digest.as_ref().unwrap().hash)?;
        let output_files = vec![api::OutputFile { path: "output0.o".into(), digest, ..Default::default() }];
        let result = Some(api::ActionResult { output_files, ..Default::default() });
        let value = api::ExecuteResponse { result, ..Default::default() }.encode_to_vec();
        let result = Some(operation::Result::Response(Any { value, ..Default::default() }));
        Ok(Operation { name, done: true, result, metadata: None })
    }
}

#[tonic::async_trait]
impl Capabilities for Mock {
    async fn get_capabilities(&self, request: Request<api::GetCapabilitiesRequest>) -> Answer<api::ServerCapabilities> {
        assert_eq!(request.get_ref().instance_name, "main");
        if self
            .enter("capabilities", &request)
            .map(|state| state.fault == Fault::FreezesAtExecution && state.running > 0)?
        {
            std::future::pending::<()>().await;
        }
        let cache = api::CacheCapabilities { max_batch_total_size_bytes: BATCH_LIMIT as i64, ..Default::default() };
        Ok(Response::new(api::ServerCapabilities { cache_capabilities: Some(cache), ..Default::default() }))
    }
}

#[tonic::async_trait]
impl ActionCache for Mock {
    async fn get_action_result(&self, request: Request<api::GetActionResultRequest>) -> Answer<api::ActionResult> {
        self.enter("look up", &request).and(Err(Status::not_found("")))
    }

    async fn update_action_result(&self, _: Request<api::UpdateActionResultRequest>) -> Answer<api::ActionResult> {
        Err(Status::unimplemented(""))
    }
}

#[tonic::async_trait]
impl Execution for Mock {
    type ExecuteStream = Stream<Operation>;
    type WaitExecutionStream = Stream<Operation>;

    async fn execute(&self, request: Request<api::ExecuteRequest>) -> Answer<Stream<Operation>> {
        let fault = {
            let mut state = self.enter("execute", &request)?;
            state.running += 1;
            state.most_running = state.most_running.max(state.running);
            if state.fault == Fault::Evicts && state.calls["execute"] == 1 {
                state.blobs.remove(&request.get_ref().action_digest.as_ref().unwrap().hash);
            }
            state.fault
        };
        tokio::time::sleep(Duration::from_millis(if fault == Fault::FreezesAtExecution { 1 << 30 } else { 20 })).await;
        let (mut state, name) = (self.0.lock().unwrap(), request.into_inner().action_digest.unwrap().hash);
        state.running -= 1;
        let update =
            if fault == Fault::Flaky { Ok(Operation { name, ..Default::default() }) } else { state.finish(name) };
        Ok(Response::new(stream::iter([update]).boxed()))
    }

    async fn wait_execution(&self, request: Request<api::WaitExecutionRequest>) -> Answer<Stream<Operation>> {
        let update = self.enter("wait", &request)?.finish(request.into_inner().name);
        Ok(Response::new(stream::iter([update]).boxed()))
    }
}

#[tonic::async_trait]
impl ContentAddressableStorage for Mock {
    type GetTreeStream = Stream<api::GetTreeResponse>;
    type GetChunkMappingStream = Stream<api::GetChunkMappingResponse>;

    async fn find_missing_blobs(
        &self,
        request: Request<api::FindMissingBlobsRequest>,
    ) -> Answer<api::FindMissingBlobsResponse> {
        let (state, mut digests) = (self.enter("find", &request)?, request.into_inner().blob_digests);
        digests.retain(|digest| !state.blobs.contains_key(&digest.hash));
        Ok(Response::new(api::FindMissingBlobsResponse { missing_blob_digests: digests }))
    }

    async fn batch_update_blobs(
        &self,
        request: Request<api::BatchUpdateBlobsRequest>,
    ) -> Answer<api::BatchUpdateBlobsResponse> {
        let mut state = self.enter("update", &request)?;
        assert!(request.get_ref().encoded_len() <= BATCH_LIMIT);
        request.into_inner().requests.into_iter().for_each(|blob| state.put(&blob.digest.unwrap().hash, blob.data));
        Ok(Response::new(Default::default()))
    }

    async fn batch_read_blobs(
        &self,
        request: Request<api::BatchReadBlobsRequest>,
    ) -> Answer<api::BatchReadBlobsResponse> {
        let data = self.enter("batch read", &request)?.get(&request.get_ref().digests[0].hash);
        assert!(data.len() <= BATCH_LIMIT);
        let responses = vec![api::batch_read_blobs_response::Response { data, ..Default::default() }];
        Ok(Response::new(api::BatchReadBlobsResponse { responses }))
    }

    async fn get_tree(&self, _: Request<api::GetTreeRequest>) -> Answer<Self::GetTreeStream> {
        Err(Status::unimplemented(""))
    }

    async fn split_blob(&self, _: Request<api::SplitBlobRequest>) -> Answer<api::SplitBlobResponse> {
        Err(Status::unimplemented(""))
    }

    async fn get_chunk_mapping(&self, _: Request<api::GetChunkMappingRequest>) -> Answer<Self::GetChunkMappingStream> {
        Err(Status::unimplemented(""))
    }

    async fn splice_blob(&self, _: Request<api::SpliceBlobRequest>) -> Answer<api::SpliceBlobResponse> {
        Err(Status::unimplemented(""))
    }

    async fn register_chunk_mapping(
        &self,
        _: Request<Streaming<api::RegisterChunkMappingRequest>>,
    ) -> Answer<api::RegisterChunkMappingResponse> {
        Err(Status::unimplemented(""))
    }
}

#[tonic::async_trait]
impl ByteStream for Mock {
    type ReadStream = Stream<ReadResponse>;

    async fn read(&self, request: Request<ReadRequest>) -> Answer<Stream<ReadResponse>> {
        let hash = &request.get_ref().resource_name.strip_prefix("main/blobs/").unwrap()[..64];
        let data = self.enter("read", &request)?.get(hash);
        let chunks: Vec<_> = data.chunks(999).map(|chunk| Ok(ReadResponse { data: chunk.into() })).collect();
        Ok(Response::new(stream::iter(chunks).boxed()))
    }

    async fn write(&self, request: Request<Streaming<WriteRequest>>) -> Answer<WriteResponse> {
        drop(self.enter("write", &request)?);
        let (mut chunks, mut data) = (request.into_inner(), Vec::new());
        loop {
            let chunk = chunks.message().await?.unwrap();
            assert!(chunk.write_offset == data.len() as i64 && chunk.resource_name.starts_with("main/uploads/"));
            data.extend(chunk.data);
            if chunk.finish_write {
                let committed_size = data.len() as i64;
                self.0.lock().unwrap().put(chunk.resource_name.split('/').nth(4).unwrap(), data);
                return Ok(Response::new(WriteResponse { committed_size }));
            }
        }
    }

    async fn query_write_status(&self, _: Request<QueryWriteStatusRequest>) -> Answer<QueryWriteStatusResponse> {
        Err(Status::unimplemented(""))
    }
}

/// Checks that every object is right, and gives what the distributor said and what the server saw.
fn distribute(fault: Fault) -> (String, State) {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    let (mock, runtime) = (
        Mock(Arc::new(Mutex::new(State { fault, ..State::default() }))),
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(),
    );
    let listener = runtime.block_on(async { tokio::net::UnixListener::bind(path("socket")).unwrap() });
    let server = tonic::transport::Server::builder()
        .add_service(CapabilitiesServer::new(mock.clone()))
        .add_service(ActionCacheServer::new(mock.clone()))
        .add_service(ExecutionServer::new(mock.clone()))
        .add_service(ContentAddressableStorageServer::new(mock.clone()))
        .add_service(ByteStreamServer::new(mock.clone()));
    runtime.spawn(server.serve_with_incoming(stream::poll_fn(move |context| {
        listener.poll_accept(context).map(|it| Some(it.map(|it| it.0)))
    })));

    let module = |number: usize| vec![number as u8; 900 * (number + 1)];
    std::fs::write(path("index"), "").unwrap();
    std::fs::write(path("headers"), "\u{feff}# A token\r\nAuthorization: Bearer hunter2 \r\n\r\n").unwrap();
    let job = |number| {
        let args = vec![path(&format!("{number}.o")), path(&format!("{number}.native"))];
        std::fs::write(&args[0], module(number)).unwrap();
        Job { inputs: vec![args[0].clone(), path("index"), path("0.o")], outputs: vec![args[1].clone()], args }
    };
    let common = Common { linker_output: path("program"), args: vec!["cp".into()], inputs: Vec::new() };
    Description { common, jobs: (0..JOBS).map(job).collect() }.write(path("jobs.json").as_ref()).unwrap();
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_thinweld-remote"));
    command
        .args([
            format!("--server=unix:{}", path("socket")),
            format!("--header-file={}", path("headers")),
            path("jobs.json"),
        ])
        .args([
            "--instance=main",
            "--platform=b=1",
            "--platform=a=2",
            "--worker-program=/worker/cp",
            "--jobs=2",
            "--summary",
        ])
        .args((fault == Fault::FreezesAtExecution).then_some("--timeout=1"))
        .env("THINWELD_REMOTE_HEADERS", "x-team=a=b");
    let output = runtime.block_on(runtime.spawn_blocking(move || command.output())).unwrap().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{said}");
    assert!((0..JOBS).all(|number| std::fs::read(path(&format!("{number}.native"))).unwrap() == module(number)));
    (said, std::mem::take(&mut *mock.0.lock().unwrap()))
}

fn assert_falls_back(said: &str, reason: &str) {
    assert!(
        said.matches("warning").count() == 1 && said.contains(reason) && said.contains("0 executed, 6 local"),
        "{said}"
    );
}

#[test]
fn each_blob_is_sent_once_within_the_limits() {
    let (said, state) = distribute(Fault::None);
    assert!(said.starts_with("thinweld-lto: 0 cached, 6 executed, 0 local"), "{said}");
    assert_eq!((state.uploads, state.calls["write"], state.calls["read"]), (state.blobs.len(), 4, 4));
    assert!(state.most_running <= 2);
}

#[test]
fn passing_failures_are_retried_and_a_job_is_not_started_twice() {
    let (said, state) = distribute(Fault::Flaky);
    assert!(said.starts_with("thinweld-lto: 0 cached, 6 executed, 0 local"), "{said}");
    assert_eq!((state.calls["execute"], state.calls["wait"]), (JOBS + 1, JOBS + 1));
}

#[test]
fn evicted_inputs_are_sent_again() {
    let (said, state) = distribute(Fault::Evicts);
    assert!(said.starts_with("thinweld-lto: 0 cached, 6 executed, 0 local"), "{said}");
    assert_eq!(state.uploads, state.blobs.len() + 1);
}

#[test]
fn a_corrupt_output_is_never_used() {
    assert_falls_back(&distribute(Fault::Corrupts).0, "does not match its digest");
}

#[test]
fn a_refusal_is_not_retried_and_shows_no_token() {
    let (said, state) = distribute(Fault::RefusesToken);
    assert_falls_back(&said, "Unauthenticated: [redacted] has expired");
    assert_eq!(state.calls["capabilities"], 1);
}

#[test]
fn a_silent_server_is_given_up() {
    assert_falls_back(&distribute(Fault::FreezesAtExecution).0, "no answer within 1 s");
}
