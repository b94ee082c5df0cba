//! Gets an action's outputs: from the action cache, or by having it executed.

use crate::action::Action;
use crate::connection::{Connection, check};
use crate::storage::Storage;
use anyhow::{Context, Result, bail, ensure};
use api::action_cache_client::ActionCacheClient;
use api::capabilities_client::CapabilitiesClient;
use api::execution_client::ExecutionClient;
use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use bazel_remote_apis::google::longrunning::operation;
use prost::Message;
use std::time::Duration;
use tonic::{Code, Status};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Cached,
    Executed,
}

pub struct Remote<'a> {
    connection: &'a Connection,
    pub storage: Storage<'a>,
    job_timeout: Duration,
}

async fn capabilities(connection: &Connection) -> Result<api::ServerCapabilities> {
    let request = api::GetCapabilitiesRequest { instance_name: connection.instance.clone() };
    let client = || CapabilitiesClient::new(connection.channel.clone());
    let ask = async || client().get_capabilities(connection.request(request.clone())).await;
    Ok(connection.retry("GetCapabilities", connection.timeout, ask).await?.into_inner())
}

/// Ends when the server stops answering. A job's silence says nothing, since it may be queued or just long, and many
/// servers hang up on a client that pings them.
pub async fn watch(connection: &Connection) -> anyhow::Error {
    loop {
        tokio::time::sleep(connection.timeout / 2).await;
        if let Err(error) = capabilities(connection).await {
            return error;
        }
    }
}

impl<'a> Remote<'a> {
    pub async fn open(connection: &'a Connection, job_timeout: u32) -> Result<Self> {
        let cache = capabilities(connection).await?.cache_capabilities.unwrap_or_default();
        let has_sha256 = cache.digest_functions.contains(&api::digest_function::Value::Sha256.into());
        ensure!(has_sha256 || cache.digest_functions.is_empty(), "the server does not take SHA-256 digests");
        Ok(Remote {
            connection,
            storage: Storage::new(connection, &cache),
            job_timeout: Duration::from_secs(job_timeout.into()),
        })
    }

    pub async fn run(&self, action: &Action) -> Result<Outcome> {
        let cached = self.look_up(action).await?;
        let is_cached = cached.is_some();
        // An entry is of no use if it failed, or if its outputs have been evicted.
        if let Some(result) = cached.filter(|result| result.exit_code == 0)
            && self.fetch_outputs(action, result).await?
        {
            return Ok(Outcome::Cached);
        }
        // Inputs too can be evicted, between being uploaded and being used.
        for is_repeat in [false, true] {
            self.storage.upload(&action.blobs, is_repeat).await?;
            let response = match self.execute(action, is_cached).await? {
                Ok(response) => response,
                Err(refusal) if is_repeat => bail!("Execute: {}", refusal.message()),
                Err(_) => continue,
            };
            let result = response.result.context("the server gave no result")?;
            if result.exit_code != 0 {
                bail!("it ended with {} on the worker: {}", result.exit_code, self.messages(&result).await?.trim());
            }
            ensure!(self.fetch_outputs(action, result).await?, "the worker's output is missing or empty");
            return Ok(if response.cached_result { Outcome::Cached } else { Outcome::Executed });
        }
        bail!("the server keeps losing the inputs")
    }

    async fn look_up(&self, action: &Action) -> Result<Option<api::ActionResult>> {
        let connection = self.connection;
        let request = api::GetActionResultRequest {
            instance_name: connection.instance.clone(),
            action_digest: Some(action.digest.clone()),
            ..Default::default()
        };
        let client = || ActionCacheClient::new(connection.channel.clone());
        let ask = async || match client().get_action_result(connection.request(request.clone())).await {
            Ok(result) => Ok(Some(result.into_inner())),
            Err(status) if matches!(status.code(), Code::NotFound | Code::Unimplemented) => Ok(None),
            Err(status) => Err(status),
        };
        connection.retry("GetActionResult", connection.timeout, ask).await
    }

    /// The inner error is a failed precondition, which uploading again may mend.
    async fn execute(&self, action: &Action, skip_cache_lookup: bool) -> Result<Result<api::ExecuteResponse, Status>> {
        let request = api::ExecuteRequest {
            instance_name: self.connection.instance.clone(),
            action_digest: Some(action.digest.clone()),
            skip_cache_lookup,
            ..Default::default()
        };
        let mut running = None;
        let attempt = async || match self.follow(&request, &mut running).await {
            Err(status) if status.code() == Code::FailedPrecondition => Ok(Err(status)),
            other => other.map(Ok),
        };
        self.connection.retry("Execute", self.job_timeout, attempt).await
    }

    /// Follows an operation to its end. `running` keeps its name, so that a broken stream does not start it again.
    async fn follow(
        &self,
        request: &api::ExecuteRequest,
        running: &mut Option<String>,
    ) -> Result<api::ExecuteResponse, Status> {
        let (connection, mut client) = (self.connection, ExecutionClient::new(self.connection.channel.clone()));
        let mut updates = async || {
            let stream = match running.clone() {
                Some(name) => client.wait_execution(connection.request(api::WaitExecutionRequest { name })).await?,
                None => client.execute(connection.request(request.clone())).await?,
            };
            let mut stream = stream.into_inner();
            while let Some(update) = stream.message().await? {
                *running = Some(update.name).filter(|name| !update.done && !name.is_empty());
                if update.done {
                    return Ok(update.result);
                }
            }
            Err(Status::unavailable("the server stopped reporting on the job"))
        };
        match updates().await {
            Ok(Some(operation::Result::Response(packed))) => {
                let mut response = api::ExecuteResponse::decode(&*packed.value)
                    .map_err(|error| Status::data_loss(error.to_string()))?;
                check(response.status.take()).map(|()| response)
            }
            Ok(Some(operation::Result::Error(status))) => Err(Status::new(status.code.into(), status.message)),
            Ok(None) => Err(Status::data_loss("the operation ended without a result")),
            Err(status)
                if matches!(status.code(), Code::NotFound | Code::Unimplemented) && running.take().is_some() =>
            {
                Err(Status::aborted("the server has forgotten the job"))
            }
            Err(status) => Err(status),
        }
    }

    async fn messages(&self, result: &api::ActionResult) -> Result<String> {
        let mut bytes = Vec::new();
        for (digest, inline) in
            [(&result.stdout_digest, &result.stdout_raw), (&result.stderr_digest, &result.stderr_raw)]
        {
            bytes.extend(match digest.as_ref().filter(|digest| digest.size_bytes > 0) {
                Some(digest) => self.storage.download(digest, inline.clone()).await?.unwrap_or_default(),
                None => inline.clone(),
            });
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Writes the outputs, and says whether all were there. A compiler that fails quietly leaves an empty object.
    async fn fetch_outputs(&self, action: &Action, result: api::ActionResult) -> Result<bool> {
        for (position, (name, path)) in action.outputs.iter().enumerate() {
            let Some(file) = result.output_files.iter().find(|file| file.path == *name) else { return Ok(false) };
            let data = self.storage.download(&file.digest.clone().unwrap_or_default(), file.contents.clone()).await?;
            let Some(data) = data.filter(|data| position > 0 || !data.is_empty()) else { return Ok(false) };
            std::fs::write(path, data).with_context(|| format!("cannot write {path}"))?;
        }
        eprint!("{}", self.connection.redact(&self.messages(&result).await?));
        Ok(true)
    }
}
