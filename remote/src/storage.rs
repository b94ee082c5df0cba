//! Moves blobs to and from the server's content-addressable storage.

use crate::action::{Blob, digest_of};
use crate::connection::{Connection, check};
use anyhow::{Result, ensure};
use api::content_addressable_storage_client::ContentAddressableStorageClient;
use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use bazel_remote_apis::google::bytestream::byte_stream_client::ByteStreamClient;
use bazel_remote_apis::google::bytestream::{ReadRequest, WriteRequest};
use futures_util::future::try_join_all;
use futures_util::stream;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use tokio::sync::{Mutex, Semaphore};
use tonic::Status;
use tonic::transport::Channel;

/// What gRPC servers accept in a message unless they say otherwise.
const MESSAGE_LIMIT: usize = 4 << 20;
/// More than a digest and its framing take in a request.
const ENTRY_BYTES: usize = 128;
const CHUNK_BYTES: usize = 256 << 10;
/// Bounds the memory that blobs take on their way.
const TRANSFER_LIMIT: usize = 8;
/// A transfer is given its time limit again for each this many bytes.
const BYTES_PER_TIMEOUT: i64 = 8 << 20;

pub struct Storage<'a> {
    connection: &'a Connection,
    batch_limit: usize,
    /// Zero if there is none.
    blob_limit: i64,
    /// By hash: whether the server is known to have a blob. Whoever holds the lock is finding out, or sending it.
    presence: RefCell<HashMap<String, Rc<Mutex<bool>>>>,
    transfers: Semaphore,
    pub uploaded_bytes: Cell<i64>,
}

impl<'a> Storage<'a> {
    pub fn new(connection: &'a Connection, capabilities: &api::CacheCapabilities) -> Self {
        let stated = usize::try_from(capabilities.max_batch_total_size_bytes).ok().filter(|&limit| limit > 0);
        Storage {
            connection,
            // The rest is for the instance name.
            batch_limit: stated.unwrap_or(usize::MAX).min(MESSAGE_LIMIT - 4096),
            blob_limit: capabilities.max_cas_blob_size_bytes,
            presence: RefCell::default(),
            transfers: Semaphore::new(TRANSFER_LIMIT),
            uploaded_bytes: Cell::new(0),
        }
    }

    fn client(&self) -> ContentAddressableStorageClient<Channel> {
        ContentAddressableStorageClient::new(self.connection.channel.clone())
    }

    fn fits_in_batch(&self, digest: &api::Digest) -> bool {
        (digest.size_bytes as usize).saturating_add(ENTRY_BYTES) <= self.batch_limit
    }

    fn time_limit(&self, digest: &api::Digest) -> std::time::Duration {
        self.connection.timeout * (1 + digest.size_bytes.clamp(0, u32::MAX.into()) / BYTES_PER_TIMEOUT) as u32
    }

    fn resource(&self, upload: &str, digest: &api::Digest) -> String {
        let name = format!("{}/{upload}blobs/{}/{}", self.connection.instance, digest.hash, digest.size_bytes);
        name.trim_start_matches('/').to_owned()
    }

    /// Sends those that the server lacks. With `distrust`, asks again about those that it had before.
    pub async fn upload(&self, blobs: &[Blob], distrust: bool) -> Result<()> {
        // Taking locks in one order rules out deadlock.
        let by_hash: BTreeMap<&String, &Blob> = blobs.iter().map(|blob| (&blob.digest.hash, blob)).collect();
        let locks: Vec<_> =
            by_hash.keys().map(|&hash| self.presence.borrow_mut().entry(hash.clone()).or_default().clone()).collect();
        let (mut unknown, mut guards) = (Vec::new(), Vec::new());
        for (blob, lock) in by_hash.into_values().zip(&locks) {
            let is_present = lock.lock().await;
            if distrust || !*is_present {
                unknown.push(blob);
                guards.push(is_present);
            }
        }
        let missing = self.find_missing(&unknown).await?;
        let (small, large): (Vec<&Blob>, _) = missing.iter().partition(|blob| self.fits_in_batch(&blob.digest));
        let mut batches: Vec<Vec<&Blob>> = Vec::new();
        let mut room = 0;
        for blob in small {
            let size = blob.digest.size_bytes as usize + ENTRY_BYTES;
            if size > room {
                batches.push(Vec::new());
                room = self.batch_limit;
            }
            batches.last_mut().into_iter().for_each(|batch| batch.push(blob));
            room -= size;
        }
        try_join_all(batches.iter().map(|batch| self.send_batch(batch))).await?;
        try_join_all(large.into_iter().map(|blob| self.send_stream(blob))).await?;
        self.uploaded_bytes.update(|bytes| bytes + missing.iter().map(|blob| blob.digest.size_bytes).sum::<i64>());
        guards.into_iter().for_each(|mut is_present| *is_present = true);
        Ok(())
    }

    async fn find_missing<'b>(&self, blobs: &[&'b Blob]) -> Result<Vec<&'b Blob>> {
        let (connection, mut missing) = (self.connection, Vec::new());
        for chunk in blobs.chunks((self.batch_limit / ENTRY_BYTES).max(1)) {
            let request = api::FindMissingBlobsRequest {
                instance_name: connection.instance.clone(),
                blob_digests: chunk.iter().map(|blob| blob.digest.clone()).collect(),
                ..Default::default()
            };
            let ask = async || self.client().find_missing_blobs(connection.request(request.clone())).await;
            let answer = connection.retry("FindMissingBlobs", connection.timeout, ask).await?.into_inner();
            let hashes: std::collections::HashSet<_> =
                answer.missing_blob_digests.into_iter().map(|it| it.hash).collect();
            missing.extend(chunk.iter().filter(|blob| hashes.contains(&blob.digest.hash)));
        }
        Ok(missing)
    }

    fn contents(&self, blob: &Blob) -> Result<Vec<u8>> {
        let (size, limit) = (blob.digest.size_bytes, self.blob_limit);
        ensure!(limit == 0 || size <= limit, "an input has {size} bytes, and the server takes at most {limit}");
        blob.contents()
    }

    async fn send_batch(&self, blobs: &[&Blob]) -> Result<()> {
        let (connection, _place) = (self.connection, self.transfers.acquire().await?);
        let entry = |blob: &&Blob| {
            let (digest, data) = (Some(blob.digest.clone()), self.contents(blob)?);
            Ok(api::batch_update_blobs_request::Request { digest, data, ..Default::default() })
        };
        let request = api::BatchUpdateBlobsRequest {
            instance_name: connection.instance.clone(),
            requests: blobs.iter().map(entry).collect::<Result<_>>()?,
            ..Default::default()
        };
        let send = async || {
            let answer = self.client().batch_update_blobs(connection.request(request.clone())).await?.into_inner();
            answer.responses.into_iter().try_for_each(|response| check(response.status))
        };
        connection.retry("BatchUpdateBlobs", connection.timeout, send).await
    }

    async fn send_stream(&self, blob: &Blob) -> Result<()> {
        let (connection, _place) = (self.connection, self.transfers.acquire().await?);
        let (data, step) = (std::sync::Arc::new(self.contents(blob)?), CHUNK_BYTES.min(self.batch_limit));
        let send = async || {
            // Each attempt is an upload of its own, from the start.
            let resource_name = self.resource(&format!("uploads/{}/", uuid::Uuid::new_v4()), &blob.digest);
            let data = data.clone();
            let chunks = (0..data.len().max(1)).step_by(step).map(move |start| WriteRequest {
                resource_name: resource_name.clone(),
                write_offset: start as i64,
                finish_write: start + step >= data.len(),
                data: data[start..data.len().min(start + step)].to_vec(),
            });
            let mut client = ByteStreamClient::new(connection.channel.clone());
            let answer = client.write(connection.request(stream::iter(chunks))).await?.into_inner();
            let is_whole = answer.committed_size == blob.digest.size_bytes;
            if is_whole { Ok(()) } else { Err(Status::aborted("the server took only part of a blob")) }
        };
        connection.retry("ByteStream.Write", self.time_limit(&blob.digest), send).await
    }

    /// `None` if the server no longer has it. `inline` is what a result brought along, if anything.
    pub async fn download(&self, digest: &api::Digest, inline: Vec<u8>) -> Result<Option<Vec<u8>>> {
        if digest_of(&inline) == *digest {
            return Ok(Some(inline));
        }
        let _place = self.transfers.acquire().await?;
        let fetch = async || {
            let data =
                if self.fits_in_batch(digest) { self.read_batch(digest).await } else { self.read_stream(digest).await };
            match data {
                Ok(data) if digest_of(&data) == *digest => Ok(Some(data)),
                Ok(_) => Err(Status::aborted(format!("blob {} does not match its digest", digest.hash))),
                Err(status) if status.code() == tonic::Code::NotFound => Ok(None),
                Err(status) => Err(status),
            }
        };
        self.connection.retry("reading an output", self.time_limit(digest), fetch).await
    }

    async fn read_batch(&self, digest: &api::Digest) -> Result<Vec<u8>, Status> {
        let (instance_name, digests) = (self.connection.instance.clone(), vec![digest.clone()]);
        let request =
            self.connection.request(api::BatchReadBlobsRequest { instance_name, digests, ..Default::default() });
        let response = self.client().batch_read_blobs(request).await?.into_inner().responses.pop().unwrap_or_default();
        check(response.status).map(|()| response.data)
    }

    async fn read_stream(&self, digest: &api::Digest) -> Result<Vec<u8>, Status> {
        let request = ReadRequest { resource_name: self.resource("", digest), ..Default::default() };
        let mut client =
            ByteStreamClient::new(self.connection.channel.clone()).max_decoding_message_size(16 * MESSAGE_LIMIT);
        let (mut chunks, mut data) = (client.read(self.connection.request(request)).await?.into_inner(), Vec::new());
        while data.len() as i64 <= digest.size_bytes
            && let Some(chunk) = chunks.message().await?
        {
            data.extend(chunk.data);
        }
        Ok(data)
    }
}
