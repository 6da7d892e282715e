//! The process's one engine and its wires, from the first attach to `MPI_Finalize`.
#![allow(unsafe_code)]

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockReadGuard};

use mpi::{Threading, ffi};

use super::builder::{Configuration, EngineBuilder};
use super::engine::Engine;
use super::exit::judge_at_exit;
use super::preflight::check_launcher;
use crate::algorithms::Topology;
use crate::engine::{Driver, Handle, Helper, ThreadMark, finalized};
use crate::record::{Clock, Recorder};
use crate::transport::mpi::{self as transport, MpiHooks, Opened, RawComm, SystemHost, call};
use crate::transport::{Links, ProcessId};
use crate::{Error, ErrorKind};

/// What communicators need to know of a wire.
pub(super) struct KnownWire {
    /// The same on all its processes.
    pub id: u64,
    pub first: ProcessId,
    pub control: RawComm,
    pub topology: Topology,
    pub links: Links,
}

struct Process {
    /// It is forgotten if the first attaches all fail, so that other settings can be tried.
    engine: Option<Engine>,
    attaches_under_way: usize,
    wires: Vec<Arc<KnownWire>>,
    has_complained: bool,
}

fn process() -> MutexGuard<'static, Process> {
    static PROCESS: Mutex<Process> = Mutex::new(Process {
        engine: None,
        attaches_under_way: 0,
        wires: Vec::new(),
        has_complained: false,
    });
    PROCESS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The engine once it has a wire, for the hooks, which must take no lock.
static ESTABLISHED: OnceLock<Engine> = OnceLock::new();
/// Shared by the threads that call MPI outside the engine's lock.
static IN_MPI: RwLock<()> = RwLock::new(());

/// Proves that this thread may block in MPI, and keeps MPI from being finalized meanwhile.
pub(super) struct InMpi {
    _guard: RwLockReadGuard<'static, ()>,
}

impl InMpi {
    pub fn enter(engine: Option<&Engine>) -> Result<Self, Error> {
        let _guard = IN_MPI.read().unwrap_or_else(PoisonError::into_inner);
        match engine.or(ESTABLISHED.get()).map(Engine::driver) {
            Some(Handle::Counted(_)) => {
                return Err(Error::argument("a simulated engine has no MPI communicators"));
            }
            Some(driver) => driver.check_may_block()?,
            None => check_mpi()?,
        }
        Ok(Self { _guard })
    }

    pub fn wires(&self) -> Vec<Arc<KnownWire>> {
        process().wires.clone()
    }
}

/// Checks that MPI is running, and that this thread may call it.
fn check_mpi() -> Result<(), Error> {
    let (mut is_initialized, mut is_main) = (0, 0);
    // SAFETY: any thread may ask these, the first at any time and the second while MPI runs.
    unsafe {
        call!(MPI_Initialized(&mut is_initialized))?;
        if is_initialized == 0 {
            return Err(Error::setting("MPI has not been initialized"));
        } else if mpi::environment::is_finalized() {
            return Err(finalized());
        }
        call!(MPI_Is_thread_main(&mut is_main))?;
    }
    if is_main == 0 && !allows_any_thread() {
        let cause = "below `mpi::Threading::Multiple`, only the thread that initialized MPI may start the engine";
        return Err(Error::new(ErrorKind::WrongThread, cause));
    }
    Ok(())
}

fn allows_any_thread() -> bool {
    mpi::environment::threading_support() == Threading::Multiple
}

/// The use of the process's engine by an attach that is under way.
pub(super) struct Attendance {
    pub engine: Engine,
    /// Whether this rank's settings are valid. If not it still attends, so that the others fail too.
    pub validity: Result<(), Error>,
    /// Whether the engine is the process's, and not one that only waits for the others.
    is_counted: bool,
}

impl Attendance {
    pub fn take(in_mpi: &InMpi, builder: &EngineBuilder) -> Result<Self, Error> {
        // SAFETY: this thread may call MPI.
        let (world_rank, world_size) = unsafe { RawComm(ffi::RSMPI_COMM_WORLD).rank_and_size()? };
        let process = &mut *process();
        let (engine, validity) = match &process.engine {
            Some(engine) => (engine.clone(), builder.check_against(engine.configuration())),
            None => {
                check_launcher(world_size)?;
                let configuration = configure(builder);
                let validity = configuration.as_ref().map(drop).map_err(Error::clone);
                let engine = new_engine(world_rank, configuration.unwrap_or_default());
                let validity =
                    validity.and_then(|()| record(in_mpi, &engine, (world_rank, world_size)));
                process.engine = validity.is_ok().then(|| engine.clone());
                (engine, validity)
            }
        };
        let is_counted = process.engine.is_some();
        process.attaches_under_way += usize::from(is_counted);
        Ok(Self { engine, validity, is_counted })
    }

    /// Makes a wire of the ranks of `comm`, all of which have come.
    ///
    /// # Safety
    /// The communicator must be live.
    pub unsafe fn open_wire(
        &self,
        _in_mpi: &InMpi,
        comm: RawComm,
        id: u64,
    ) -> Result<Arc<KnownWire>, Error> {
        let (driver, configuration) = (self.engine.driver(), self.engine.configuration());
        let progress =
            || ESTABLISHED.get().iter().for_each(|engine| engine.driver().advance_inside_mpi());
        let before_finalize =
            || ESTABLISHED.get().iter().for_each(|engine| engine.driver().stop_helper());
        // SAFETY: this thread may call MPI. The engine keeps to the thread rule, and drops the wire
        // on the thread that finalizes.
        let Opened { wire, control, topology, complaint } = unsafe {
            transport::install_hooks(MpiHooks { progress, before_finalize, finalize })?;
            transport::open_wire(comm, configuration.shared_memory, configuration.link)?
        };
        let known = Arc::new(KnownWire {
            id,
            first: wire.first,
            control,
            topology,
            links: driver.add_wire(wire),
        });
        ESTABLISHED.get_or_init(|| self.engine.clone());
        let mut process = process();
        process.wires.push(known.clone());
        let complaint = complaint.filter(|_| !std::mem::replace(&mut process.has_complained, true));
        drop(process);
        complaint.iter().for_each(|complaint| driver.report(complaint));
        if let Some(helper) = helper_for(configuration) {
            Driver::spawn_helper(driver, helper)?;
        }
        Ok(known)
    }
}

impl Drop for Attendance {
    fn drop(&mut self) {
        let mut process = process();
        process.attaches_under_way -= usize::from(self.is_counted);
        if process.attaches_under_way == 0 && ESTABLISHED.get().is_none() {
            process.engine = None;
        }
    }
}

fn configure(builder: &EngineBuilder) -> Result<Configuration, Error> {
    let mut configuration = builder.resolve()?;
    if configuration.settings.progress_thread && !allows_any_thread() {
        return Err(Error::setting(
            "the progress thread needs MPI_THREAD_MULTIPLE; initialize MPI with `mpi::initialize_with_threading(mpi::Threading::Multiple)`",
        ));
    }
    configuration.settings.lacks_thread_level =
        !transport::has_progress_hook() && !allows_any_thread();
    Ok(configuration)
}

fn helper_for(configuration: &Configuration) -> Option<Helper> {
    if configuration.settings.progress_thread {
        return Some(Helper::Progress);
    }
    let is_needed = allows_any_thread() && !transport::has_progress_hook();
    (is_needed && transport::stands_in_for_finalize()).then_some(Helper::Standby)
}

fn new_engine(world_rank: usize, configuration: Configuration) -> Engine {
    let owner = (!allows_any_thread()).then(ThreadMark::current);
    let driver =
        Driver::new(world_rank, &configuration.settings, Box::new(SystemHost::new()), owner);
    Engine::from_parts(Handle::Lasting(Box::leak(Box::new(driver))), configuration)
}

/// Begins the record, if the settings ask for one.
fn record(_in_mpi: &InMpi, engine: &Engine, place_in_world: (usize, usize)) -> Result<(), Error> {
    let Some(destination) = &engine.configuration().record else { return Ok(()) };
    // SAFETY: this thread may call MPI, and the handle is only compared.
    let is_spawned = unsafe {
        let mut parent = ffi::RSMPI_COMM_NULL;
        call!(MPI_Comm_get_parent(&mut parent))?;
        parent != ffi::RSMPI_COMM_NULL
    };
    if is_spawned {
        // It inherits the folder, and its ranks have the numbers of its parent's.
        return Ok(());
    }
    engine.driver().begin_recording(|| Recorder::create(destination, place_in_world, Clock::System))
}

/// Ends all wires at once, so that none waits for another.
fn finalize() {
    let Some(engine) = ESTABLISHED.get() else { return };
    if std::thread::panicking() {
        engine.driver().abort("a panic is unwinding out of the program");
    }
    engine.driver().leave();
    // Other threads see that the engine is leaving, and return.
    drop(IN_MPI.write());
    engine.driver().shut_down();
    transport::remove_progress_hook();
    for wire in std::mem::take(&mut process().wires) {
        // SAFETY: this is the thread that finalizes MPI, and no other can enter it any more.
        unsafe { wire.control.free() };
    }
    judge_at_exit(engine.clone());
}
