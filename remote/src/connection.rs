//! Where the server is, what every request tells it, and what happens when a request fails.

use anyhow::{Context, Result, bail, ensure};
use bazel_remote_apis::build::bazel::remote::execution::v2::{RequestMetadata, ToolDetails};
use prost::Message;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tonic::metadata::{AsciiMetadataKey, AsciiMetadataValue, BinaryMetadataValue, MetadataMap};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Request, Status};

/// Headers have no option of their own, since command lines end up in build logs.
const HEADERS_VARIABLE: &str = "THINWELD_REMOTE_HEADERS";
/// Doubles with each retry.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[group(id = "connection")]
pub struct Options {
    /// grpcs://HOST:PORT or HOST:PORT with TLS; grpc://HOST:PORT or unix:PATH without
    #[arg(long, value_name = "ADDRESS")]
    server: String,
    /// The server's instance name
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true)]
    instance: String,
    /// Send these headers, one `NAME: VALUE` a line, and those in the variable THINWELD_REMOTE_HEADERS
    #[arg(long, value_name = "FILE")]
    header_file: Option<PathBuf>,
    /// Trust this PEM certificate instead of the system's
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// The client's PEM certificate
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,
    /// Its PEM key
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
    /// How often a request is repeated after a failure that may pass
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(..=10))]
    retries: u8,
    /// How long the server may take to answer anything but a job
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    timeout: u32,
}

pub struct Connection {
    pub channel: Channel,
    pub instance: String,
    pub timeout: Duration,
    headers: MetadataMap,
    /// Longest first.
    secrets: Vec<String>,
    retries: u8,
}

impl Connection {
    /// Fails only for bad options. The server is first reached by a request.
    pub fn new(options: &Options) -> Result<Self> {
        let mut headers = MetadataMap::new();
        if let Some(path) = &options.header_file {
            add_headers(&mut headers, &read(path)?).with_context(|| path.display().to_string())?;
        }
        if let Some(text) = std::env::var_os(HEADERS_VARIABLE) {
            add_headers(&mut headers, &text.to_string_lossy()).context(HEADERS_VARIABLE)?;
        }
        // A server may quote the token of `Bearer TOKEN` alone.
        let values = headers.as_ref().values().map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        let words = |value: String| {
            value.split_whitespace().last().map(String::from).into_iter().chain([value.clone()]).collect::<Vec<_>>()
        };
        let mut secrets: Vec<String> = values.flat_map(words).filter(|secret| !secret.is_empty()).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));

        let tool = ToolDetails { tool_name: "thinweld".into(), tool_version: env!("CARGO_PKG_VERSION").into() };
        let tool_invocation_id = uuid::Uuid::new_v4().to_string();
        let metadata = RequestMetadata { tool_details: Some(tool), tool_invocation_id, ..RequestMetadata::default() };
        let metadata = BinaryMetadataValue::from_bytes(&metadata.encode_to_vec());
        headers.insert_bin("build.bazel.remote.execution.v2.requestmetadata-bin", metadata);

        let endpoint = endpoint(options)?.connect_timeout(CONNECT_TIMEOUT);
        Ok(Connection {
            channel: endpoint.connect_lazy(),
            instance: options.instance.clone(),
            timeout: Duration::from_secs(options.timeout.into()),
            headers,
            secrets,
            retries: options.retries,
        })
    }

    pub fn request<T>(&self, message: T) -> Request<T> {
        Request::from_parts(self.headers.clone(), Default::default(), message)
    }

    /// Everything that the server says passes through here before it is shown.
    pub fn redact(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }

    /// Repeats `attempt` while it fails in a way that may pass, or takes longer than `limit`.
    pub async fn retry<T>(
        &self,
        what: &str,
        limit: Duration,
        mut attempt: impl AsyncFnMut() -> Result<T, Status>,
    ) -> Result<T> {
        let mut retries = 0;
        loop {
            // Whoever has kept us waiting this long gets no second chance.
            let Ok(result) = tokio::time::timeout(limit, attempt()).await else {
                bail!("{what}: no answer within {} s", limit.as_secs());
            };
            match result {
                Ok(value) => return Ok(value),
                Err(status) if retries < self.retries && may_pass(status.code()) => {
                    tokio::time::sleep(FIRST_PAUSE * (1 << retries)).await;
                    retries += 1;
                }
                Err(status) => bail!("{what}: {:?}: {}", status.code(), status.message()),
            }
        }
    }
}

/// `Unknown` and `Cancelled` are how a broken connection shows.
fn may_pass(code: Code) -> bool {
    use Code::*;
    matches!(code, Unavailable | ResourceExhausted | Aborted | Internal | DeadlineExceeded | Unknown | Cancelled)
}

/// A status that travels inside a response.
pub fn check(status: Option<bazel_remote_apis::google::rpc::Status>) -> Result<(), Status> {
    status
        .filter(|status| status.code != 0)
        .map_or(Ok(()), |status| Err(Status::new(status.code.into(), status.message)))
}

fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// No error shows the address, which may hold a password.
fn endpoint(options: &Options) -> Result<Endpoint> {
    let server = &options.server;
    let (scheme, authority) = server.split_once("://").unwrap_or(("grpcs", server));
    let is_socket = server.starts_with("unix:");
    ensure!(is_socket || !authority.contains('@'), "--server cannot hold a user or password; use --header-file");
    let (address, has_tls) = match scheme {
        _ if is_socket => (server.clone(), false),
        "grpc" | "http" => (format!("http://{authority}"), false),
        "grpcs" | "https" => (format!("https://{authority}"), true),
        _ => bail!("--server must start with grpcs://, grpc:// or unix:"),
    };
    let endpoint = Endpoint::from_shared(address).ok().context("--server is not a valid address")?;
    if !has_tls {
        ensure!(options.tls_ca.is_none() && options.tls_key.is_none(), "the TLS options need a grpcs:// server");
        return Ok(endpoint);
    }
    let mut tls = match &options.tls_ca {
        Some(path) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(path)?)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    if let Some((certificate, key)) = options.tls_certificate.as_ref().zip(options.tls_key.as_ref()) {
        tls = tls.identity(Identity::from_pem(read(certificate)?, read(key)?));
    }
    endpoint.tls_config(tls).context("cannot set up TLS")
}

/// An error gives a line's number and never its text.
fn add_headers(headers: &mut MetadataMap, text: &str) -> Result<()> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
    for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
        let header = line.split_once([':', '=']).and_then(|(name, value)| {
            name.trim().parse::<AsciiMetadataKey>().ok().zip(value.trim().parse::<AsciiMetadataValue>().ok())
        });
        let (name, mut value) =
            header.with_context(|| format!("line {number} is not a header, as in `NAME: VALUE`"))?;
        value.set_sensitive(true);
        headers.append(name, value);
    }
    Ok(())
}
