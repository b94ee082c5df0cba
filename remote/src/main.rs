//! `thinweld-lto distribute`: runs a link's back ends through the Remote Execution API v2.

mod action;
mod connection;
mod execution;
mod storage;
mod worker;

use action::{Blobs, Plan};
use anyhow::{Context, Result};
use clap::Parser;
use connection::Connection;
use execution::{Outcome, Remote};
use futures_util::future::{Either, select};
use futures_util::{StreamExt, TryStreamExt, stream};
use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;
use thinweld_jobs::Description;
use tokio::sync::{Semaphore, SetOnce};

/// Runs ThinLTO back ends on a Remote Execution server. Name it with the linker's --thinlto-distributor.
#[derive(Parser)]
#[command(name = "thinweld-lto distribute", bin_name = "thinweld-lto distribute", version)]
struct Options {
    /// The jobs, as the linker describes them
    description: PathBuf,
    #[command(flatten)]
    connection: connection::Options,
    /// A platform property that workers must have; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = property)]
    platform: Vec<(String, String)>,
    /// Run this program of the worker's, instead of uploading the back end
    #[arg(long, value_name = "PATH")]
    worker_program: Option<String>,
    /// How many jobs the server has at once
    #[arg(long, value_name = "N", default_value = "64")]
    jobs: NonZeroUsize,
    /// How many jobs run here at once if the server fails [default: one for each processor]
    #[arg(long, value_name = "N")]
    local_jobs: Option<NonZeroUsize>,
    /// How long a job may take on the server, waiting included
    #[arg(long, value_name = "SECONDS", default_value_t = 1800)]
    job_timeout: u32,
    /// Print how many jobs ran where
    #[arg(long)]
    summary: bool,
}

fn property(text: &str) -> Result<(String, String)> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).context("it is not NAME=VALUE")
}

/// Decides where each job runs.
struct Dispatcher<'a> {
    description: Arc<Description>,
    connection: &'a Connection,
    /// `None` if the server was of no use from the start.
    remote: Option<(Remote<'a>, Plan<'a>)>,
    has_given_up: SetOnce<()>,
    remote_places: Semaphore,
    local_places: Semaphore,
}

impl Dispatcher<'_> {
    fn give_up(&self, error: &anyhow::Error) {
        if self.has_given_up.set(()).is_ok() {
            let reason = self.connection.redact(&format!("{error:#}"));
            eprintln!("thinweld-lto: warning: remote execution failed, so the remaining jobs run locally: {reason}");
        }
    }

    /// `None` says that the job ran here. A job that fails on a worker is tried here too: the worker may be at fault,
    /// and if the module is, the message then names the user's own files.
    async fn run(&self, position: usize) -> Result<Option<Outcome>> {
        let remote_place = self.remote_places.acquire().await?;
        if let Some((remote, plan)) = self.remote.as_ref().filter(|_| !self.has_given_up.initialized()) {
            let job = &self.description.jobs[position];
            let run = pin!(async { remote.run(&plan.action(job)?).await });
            match select(run, pin!(self.has_given_up.wait())).await {
                Either::Left((Ok(outcome), _)) => return Ok(Some(outcome)),
                Either::Left((Err(error), _)) => self.give_up(&error.context(job.inputs[0].clone())),
                Either::Right(_) => {}
            }
        }
        drop(remote_place);
        let (_place, description) = (self.local_places.acquire().await?, self.description.clone());
        tokio::task::spawn_blocking(move || description.run_locally(&description.jobs[position])).await??;
        Ok(None)
    }
}

async fn distribute(options: &Options) -> Result<()> {
    let description = Arc::new(Description::read(&options.description)?);
    let (connection, blobs) = (Connection::new(&options.connection)?, Blobs::default());
    let local_jobs = options.local_jobs.map_or_else(std::thread::available_parallelism, Ok)?;
    let mut dispatcher = Dispatcher {
        description: description.clone(),
        connection: &connection,
        remote: None,
        has_given_up: SetOnce::new(),
        remote_places: Semaphore::new(options.jobs.get()),
        local_places: Semaphore::new(local_jobs.get()),
    };
    let plan = Plan::new(&description.common, options, &blobs)?;
    match Remote::open(&connection, options.job_timeout).await {
        Ok(remote) => dispatcher.remote = Some((remote, plan)),
        Err(error) => dispatcher.give_up(&error),
    }

    let mut order: Vec<usize> = (0..description.jobs.len()).collect();
    order
        .sort_by_cached_key(|&at| Reverse(std::fs::metadata(&description.jobs[at].inputs[0]).map_or(0, |it| it.len())));
    let runs = stream::iter(order).map(|position| dispatcher.run(position));
    let runs = runs.buffer_unordered(options.jobs.max(local_jobs).get()).try_collect::<Vec<_>>();
    let outcomes = match select(runs, pin!(execution::watch(&connection))).await {
        Either::Left((outcomes, _)) => outcomes?,
        Either::Right((error, runs)) => {
            dispatcher.give_up(&error);
            runs.await?
        }
    };
    if options.summary {
        let count = |wanted| outcomes.iter().filter(|&&outcome| outcome == wanted).count();
        let [cached, executed, local] = [Some(Outcome::Cached), Some(Outcome::Executed), None].map(count);
        let uploaded = dispatcher.remote.as_ref().map_or(0, |(remote, _)| remote.storage.uploaded_bytes.get());
        eprintln!("thinweld-lto: {cached} cached, {executed} executed, {local} local; {uploaded} bytes uploaded");
    }
    Ok(())
}

fn main() -> ExitCode {
    let options = Options::parse();
    let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(distribute(&options));
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("thinweld-lto: error: {error:#}");
    ExitCode::FAILURE
}
