//! The process's one engine, from its first handle to `MPI_Finalize`.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use mpi::Threading;
use mpi::ffi;
use mpi::topology::{Communicator, SimpleCommunicator};

use super::engine::Placement;
use super::preflight::{agree, check_launcher};
use super::{Engine, EngineBuilder};
use crate::engine::{Shared, ThreadMark};
use crate::transport::ProcessId;
use crate::transport::mpi::{Opened, Session, call, test};
use crate::{Error, ErrorKind};

struct Running {
    engine: Engine,
    session: Session,
    thread: Option<JoinHandle<()>>,
}

fn running() -> MutexGuard<'static, Option<Running>> {
    static RUNNING: Mutex<Option<Running>> = Mutex::new(None);
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A handle to the engine, which is started if there is none.
pub(super) fn engine(builder: &EngineBuilder) -> Result<Engine, Error> {
    let mut running = running();
    if let Some(running) = &*running {
        return builder
            .check_against(running.engine.configuration())
            .map(|()| running.engine.clone());
    }
    if mpi::environment::is_finalized() {
        return Err(Error::new(ErrorKind::Finalized, "MPI has been finalized"));
    }
    let any_thread = mpi::environment::threading_support() == Threading::Multiple;
    let mut is_main = 0;
    // SAFETY: MPI is initialized, and any thread may ask this.
    unsafe { call!(MPI_Is_thread_main(&mut is_main))? };
    if !any_thread && is_main == 0 {
        return Err(Error::new(
            ErrorKind::WrongThread,
            "below `mpi::Threading::Multiple`, only the thread that initialized MPI may start the engine",
        ));
    }
    // SAFETY: this thread may call MPI.
    let started = unsafe { start(builder, any_thread)? };
    // Kept even if its thread cannot start, because the other ranks count on it at finalize.
    let Running { engine, thread, .. } = running.insert(started);
    if engine.configuration().settings.progress_thread {
        *thread = Some(engine.shared().spawn_progress_thread()?);
    }
    Ok(engine.clone())
}

/// # Safety
/// This thread must be allowed to call MPI.
unsafe fn start(builder: &EngineBuilder, any_thread: bool) -> Result<Running, Error> {
    let world = SimpleCommunicator::world();
    let (me, size) = (ProcessId(world.rank() as u32), world.size() as usize);
    check_launcher(size)?;
    let configuration = builder.resolve().and_then(|configuration| {
        if configuration.settings.progress_thread && !any_thread {
            return Err(Error::setting(
                "the progress thread needs MPI_THREAD_MULTIPLE; initialize MPI with `mpi::initialize_with_threading(mpi::Threading::Multiple)`",
            ));
        }
        Ok(configuration)
    });
    // SAFETY: the caller's promise. The engine keeps to the thread rule, and `finalize` drops the
    // wire before it closes the session.
    unsafe {
        let configuration = agree(me, configuration)?;
        let Opened { session, wire, links, host, nodes } =
            Session::open(me, size, configuration.shared_memory)?;
        let driver = (!any_thread).then(ThreadMark::current);
        let shared =
            Arc::new(Shared::new(me, configuration.settings.clone(), wire, links, host, driver));
        // Attributes of MPI_COMM_SELF are deleted at the start of MPI_Finalize, while MPI still works.
        let mut key = 0;
        call!(MPI_Comm_create_keyval(
            Some(do_not_copy),
            Some(finalize),
            &mut key,
            std::ptr::null_mut()
        ))?;
        call!(MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, std::ptr::null_mut()))?;
        call!(MPI_Comm_free_keyval(&mut key))?;
        let placement = Placement::Mpi { control: session.control, nodes };
        Ok(Running {
            engine: Engine::from_parts(shared, configuration, placement),
            session,
            thread: None,
        })
    }
}

extern "C" fn do_not_copy(
    _: ffi::MPI_Comm,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copied: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes a flag for this function to set.
    unsafe { copied.write(0) };
    ffi::MPI_SUCCESS as c_int
}

extern "C" fn finalize(_: ffi::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    let Some(Running { engine, session, thread, .. }) = running().take() else {
        return ffi::MPI_SUCCESS as c_int;
    };
    if std::thread::panicking() {
        engine.shared().abort("a panic is unwinding out of the program");
    }
    engine.shared().shut_down(thread, || {
        // SAFETY: this is the thread that finalizes MPI, and the request is tested until it ends.
        unsafe {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            let started = call!(MPI_Ibarrier(session.control.0, &mut request));
            move || started.is_err() || test(&mut request).unwrap_or(true)
        }
    });
    super::attach::await_callers();
    // SAFETY: as above, and shutting down dropped the wire.
    unsafe { session.close() };
    super::exit::judge_at_exit(engine);
    ffi::MPI_SUCCESS as c_int
}
