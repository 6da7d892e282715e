//! The running MPI job: starting it, agreeing across it, and failing with one message.
#![allow(unsafe_code)]

use std::env;
use std::fmt::{self, Display};

use collecta::{Comm, Engine};
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::request::{self, Request, Scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};
use serde::Serialize;

use crate::Result;

pub struct Job {
    pub comm: Comm,
    world: SimpleCommunicator,
    pub has_thread: bool,
}

/// What a figure was measured on.
#[derive(Serialize)]
pub struct Setting {
    library: String,
    ranks: usize,
    nodes: usize,
    /// Of the links between nodes, if there are any.
    link_class: Option<String>,
    /// Of rank 0's node.
    cores: usize,
    progress_thread: bool,
}

/// Whether a launcher started this process as other than its first. MPI need not be initialized.
pub fn is_follower() -> bool {
    let ranks = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"].map(env::var);
    ranks.into_iter().flatten().next().is_some_and(|rank| rank != "0")
}

/// Whether `COLLECTA_PROGRESS` asks for the thread, which must be known before MPI starts.
fn thread_is_asked() -> Option<bool> {
    let mode = env::var("COLLECTA_PROGRESS").ok().filter(|mode| !mode.trim().is_empty())?;
    Some(mode.trim().eq_ignore_ascii_case("thread"))
}

impl Job {
    /// Runs `body` on every rank, with the progress thread if the environment asks for it, or says
    /// nothing and the caller `prefers_thread`.
    ///
    /// `body` must fail on all ranks alike, or on rank 0 after its last collective call. Only rank 0
    /// returns the error: a launcher would kill it unheard if another rank failed first.
    pub fn run(
        subcommand: &str,
        prefers_thread: bool,
        body: impl FnOnce(&Job) -> Result,
    ) -> Result {
        super::alignment::turn_on();
        let asked = thread_is_asked();
        let wanted = asked.unwrap_or(prefers_thread);
        let level = if wanted { Threading::Multiple } else { Threading::Single };
        let (universe, level) =
            mpi::initialize_with_threading(level).ok_or("MPI is already initialized")?;
        let has_thread = wanted && level == Threading::Multiple;
        let builder = match asked {
            None => Engine::builder().progress_thread(has_thread),
            Some(_) => Engine::builder(),
        };
        let world = universe.world();
        // Under the wrong launcher every process is rank 0 of a world of its own.
        let reports = world.rank() == 0 && (world.size() > 1 || !is_follower());
        let comm = builder.build(&universe).and_then(|engine| engine.attach(&world));
        let result = agree(&world, comm).and_then(|comm| match comm.size() {
            1 => Err(format!(
                "{subcommand} needs at least 2 ranks; start it with `mpirun -n 2 collecta {subcommand}`"
            )
            .into()),
            _ => body(&Job { comm, world, has_thread }),
        });
        if reports { result } else { Ok(()) }
    }

    pub fn rank(&self) -> usize {
        self.comm.rank() as usize
    }

    pub fn ranks(&self) -> usize {
        self.comm.size() as usize
    }

    pub fn setting(&self) -> Setting {
        let version = mpi::environment::library_version().unwrap_or_default();
        let name = version.split(['\n', ',', '\0']).next().unwrap_or_default();
        // SAFETY: `sysconf` has no preconditions.
        let cores = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
        let topology = self.comm.topology();
        Setting {
            library: name.split_whitespace().collect::<Vec<_>>().join(" "),
            ranks: self.ranks(),
            nodes: topology.nodes(),
            link_class: (topology.nodes() > 1).then(|| topology.link().to_string()),
            cores: cores.max(1) as usize,
            progress_thread: self.has_thread,
        }
    }

    /// Fails on every rank if `result` is an error on any.
    pub fn agree<T>(&self, result: std::result::Result<T, impl Display>) -> Result<T> {
        self.drain();
        agree(&self.world, result)
    }

    /// The greatest of the ranks' values.
    pub fn max(&self, value: f64) -> f64 {
        self.drain();
        max(&self.world, value)
    }

    pub fn barrier(&self) {
        self.drain();
        wait_yielding(self.world.immediate_barrier());
    }

    /// Ends the job over an error that the other ranks may not have seen.
    pub fn abort(&self, error: collecta::Error) -> ! {
        eprintln!("error: on rank {}: {error}", self.rank());
        // The engine ends a job that unwinds, once the launcher has taken the message.
        std::panic::resume_unwind(Box::new(error))
    }

    /// The engine may stand still inside MPI's calls, so nothing may be left for it to do.
    fn drain(&self) {
        self.comm.engine().drain().unwrap_or_else(|error| self.abort(error));
    }
}

/// MPI's own waits may spin, which takes whole time slices when ranks outnumber cores.
fn wait_yielding<'a, D: ?Sized, S: Scope<'a>>(mut request: Request<'a, D, S>) {
    while let Err(pending) = request.test() {
        request = pending;
        std::thread::yield_now();
    }
}

fn max(world: &SimpleCommunicator, value: f64) -> f64 {
    let mut greatest = 0.0;
    request::scope(|scope| {
        let max = SystemOperation::max();
        wait_yielding(world.immediate_all_reduce_into(scope, &value, &mut greatest, max));
    });
    greatest
}

/// The error has each distinct message of the ranks once.
fn agree<T>(world: &SimpleCommunicator, result: std::result::Result<T, impl Display>) -> Result<T> {
    let failed = max(world, f64::from(result.is_err())) > 0.0;
    let own = match result {
        Ok(value) if !failed => return Ok(value),
        Ok(_) => String::new(),
        Err(error) => error.to_string(),
    };
    let mut messages = Vec::new();
    for rank in 0..world.size() {
        let (source, mut bytes, mut len) =
            (world.process_at_rank(rank), own.clone().into_bytes(), own.len());
        source.broadcast_into(&mut len);
        // Open MPI would take an empty vector's address for `MPI_IN_PLACE`.
        if len == 0 {
            continue;
        }
        bytes.resize(len, 0);
        source.broadcast_into(&mut bytes[..]);
        let message = String::from_utf8_lossy(&bytes).into_owned();
        if !messages.contains(&message) {
            messages.push(message);
        }
    }
    Err(messages.join("\n").into())
}

impl Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { library, ranks, nodes, link_class, cores, progress_thread } = self;
        let plural = |count: &usize| if *count == 1 { "" } else { "s" };
        write!(f, "{library}, {ranks} ranks on {nodes} node{}", plural(nodes))?;
        write!(f, " of {cores} core{}", plural(cores))?;
        link_class.iter().try_for_each(|class| write!(f, ", link class {class}"))?;
        f.write_str(if *progress_thread { ", with the progress thread" } else { "" })
    }
}
