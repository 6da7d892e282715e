//! The start and the end of a job.

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;
use std::time::Duration;

use collecta::Engine;
use collecta::mpi::ffi::{self, MPI_Comm};
use collecta::mpi::topology::{Communicator, SimpleCommunicator};

use crate::communicators;
use crate::fault::Fault;
use crate::library::{SUCCESS, is_own_call, on_own_behalf, optional_function, real, stand_in};
use crate::report::{self, Reason};
use crate::{datatype, linkage, packing, requests, standby};

static ENGINE: OnceLock<Engine> = OnceLock::new();
/// The thread level that the program was told of, which may be below the library's.
static GRANTED: OnceLock<c_int> = OnceLock::new();

fn variable(name: &str) -> String {
    std::env::var_os(name).unwrap_or_default().to_string_lossy().trim().to_owned()
}

fn switch(name: &str) -> Result<bool, Fault> {
    match variable(name).as_str() {
        "" | "0" => Ok(false),
        "1" => Ok(true),
        other => Err(Fault::new(
            ffi::MPI_ERR_OTHER,
            format_args!("{name} is {other:?}; it must be 0 or 1"),
        )),
    }
}

/// Whether the program keeps below the library's `MPI_THREAD_MULTIPLE`.
pub fn has_raised_level() -> bool {
    // SAFETY: it is a constant.
    GRANTED.get().is_some_and(|&level| level < unsafe { ffi::RSMPI_THREAD_MULTIPLE })
}

fn wants_progress_thread() -> bool {
    variable("COLLECTA_PROGRESS").eq_ignore_ascii_case("thread")
}

/// The level that the engine needs, for a program that keeps to `level`.
///
/// Open MPI calls the engine while the program blocks. Elsewhere a thread may have to. Below
/// `MPI_THREAD_MULTIPLE` the engine also serves only the main thread.
unsafe fn level_for(level: c_int) -> c_int {
    // SAFETY: these are constants.
    let (serialized, multiple) =
        unsafe { (ffi::RSMPI_THREAD_SERIALIZED, ffi::RSMPI_THREAD_MULTIPLE) };
    let needs_thread = !cfg!(has_progress_hook) || wants_progress_thread();
    if needs_thread || level >= serialized { multiple } else { level }
}

fn takes_device_memory() -> bool {
    let queries = [
        c"MPIX_Query_cuda_support",
        c"MPIX_Query_hip_support",
        c"MPIX_Query_rocm_support",
        c"MPIX_Query_ze_support",
    ];
    let is_set = |name| !matches!(variable(name).as_str(), "" | "0");
    // SAFETY: these functions take nothing, and only answer.
    queries.into_iter().filter_map(optional_function).any(|query| unsafe { query() } != 0)
        || ["MPICH_GPU_SUPPORT_ENABLED", "I_MPI_OFFLOAD", "MV2_USE_CUDA"].into_iter().any(is_set)
}

/// Why the drop-in must take nothing, if any rank has a reason.
unsafe fn obstacle() -> Result<Option<Reason>, Fault> {
    // SAFETY: the caller's promise; both arrays have two `int`s.
    unsafe {
        let mut level = 0;
        ffi::MPI_Query_thread(&mut level);
        let own =
            [!switch("COLLECTA_HOST_MEMORY")? && takes_device_memory(), level_for(level) > level];
        let (own, mut any) = (own.map(c_int::from), [0; 2]);
        let (int, world) = (ffi::RSMPI_INT32_T, ffi::RSMPI_COMM_WORLD);
        let code = ffi::MPI_Allreduce(
            own.as_ptr().cast(),
            any.as_mut_ptr().cast(),
            2,
            int,
            ffi::RSMPI_MAX,
            world,
        );
        Fault::check("MPI_Allreduce", code)?;
        let reasons = [Reason::DeviceMemory, Reason::NoThreads].into_iter().zip(any);
        Ok(reasons.filter(|&(_, holds)| holds != 0).map(|(reason, _)| reason).next())
    }
}

unsafe fn start_engine() -> Result<(), Fault> {
    let mut builder = Engine::builder();
    // A rank that reads files for minutes is normal here.
    if variable("COLLECTA_STALL").is_empty() {
        builder = builder.stall(Duration::ZERO);
    }
    // SAFETY: the caller's promise.
    unsafe {
        datatype::learn_named_types();
        packing::start()?;
        let world = builder.attach(&SimpleCommunicator::world())?;
        let engine = ENGINE.get_or_init(|| world.engine().clone());
        let alone = engine.attach(&SimpleCommunicator::self_comm())?;
        if !cfg!(has_progress_hook) && !wants_progress_thread() {
            standby::start(engine, !has_raised_level())?;
        }
        communicators::add(ffi::RSMPI_COMM_WORLD, world);
        communicators::add(ffi::RSMPI_COMM_SELF, alone);
    }
    Ok(())
}

unsafe fn set_up() -> Result<(), Fault> {
    // SAFETY: the caller's promise. The callback has the type that MPI expects.
    unsafe {
        if switch("COLLECTA_REPORT")? && SimpleCommunicator::world().rank() == 0 {
            report::turn_on();
        }
        match obstacle()? {
            Some(reason) => communicators::stay_off(reason),
            None => start_engine()?,
        }
        // `MPI_Finalize` deletes these attributes, the latest first. So the program's callbacks may
        // still call collectives, and the engine ends after this one.
        let (mut key, nothing) = (0, std::ptr::null_mut());
        ffi::MPI_Comm_create_keyval(Some(do_not_copy), Some(tear_down), &mut key, nothing);
        ffi::MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, nothing);
        ffi::MPI_Comm_free_keyval(&mut key);
    }
    Ok(())
}

type Any = *mut c_void;

unsafe extern "C" fn do_not_copy(
    _: MPI_Comm,
    _: c_int,
    _: Any,
    _: Any,
    _: Any,
    copies: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes a flag for this function to set.
    unsafe { *copies = 0 };
    SUCCESS
}

unsafe extern "C" fn tear_down(_: MPI_Comm, _: c_int, _: Any, _: Any) -> c_int {
    report::print();
    communicators::forget_all();
    // SAFETY: MPI still works, on the thread that finalizes it.
    unsafe {
        requests::free_spare_handles();
        packing::stop();
    }
    SUCCESS
}

/// Runs the library's `initialize`, and sets the drop-in up if that succeeds.
unsafe fn begin(function: &str, initialize: impl FnOnce() -> c_int) -> c_int {
    linkage::check();
    // SAFETY: the caller's promise, and MPI is running once it has been initialized.
    unsafe {
        match initialize() {
            SUCCESS => on_own_behalf(|| set_up())
                .map_or_else(|fault| fault.raise(function, ffi::RSMPI_COMM_WORLD), |()| SUCCESS),
            code => code,
        }
    }
}

type Words = *mut *mut *mut c_char;

stand_in! {
    fn "MPI_Init"(count: *mut c_int, words: Words) {
        begin("MPI_Init", || match level_for(ffi::RSMPI_THREAD_SINGLE) {
            level if level == ffi::RSMPI_THREAD_SINGLE => real!("MPI_Init"(count, words)),
            level => {
                // This is how a program that calls `MPI_Init` is given threads on MPICH.
                let has_threads = variable("MPIR_CVAR_DEFAULT_THREAD_LEVEL") == "MPI_THREAD_MULTIPLE";
                GRANTED.get_or_init(|| if has_threads { level } else { ffi::RSMPI_THREAD_SINGLE });
                let mut provided: c_int = 0;
                real!("MPI_Init_thread"(count, words, level, &raw mut provided))
            }
        })
    }

    fn "MPI_Init_thread"(count: *mut c_int, words: Words, required: c_int, provided: *mut c_int) {
        begin("MPI_Init_thread", || {
            let code = real!("MPI_Init_thread"(count, words, level_for(required), provided));
            if let Some(provided) = provided.as_mut().filter(|_| code == SUCCESS) {
                *provided = *GRANTED.get_or_init(|| required.min(*provided));
            }
            code
        })
    }

    fn "MPI_Query_thread"(provided: *mut c_int) {
        let code = real!("MPI_Query_thread"(provided));
        if let Some(&granted) = GRANTED.get().filter(|_| code == SUCCESS && !is_own_call()) {
            *provided = granted;
        }
        code
    }

    #[cfg(has_sessions)]
    fn "MPI_Session_init"(info: ffi::MPI_Info, handler: ffi::MPI_Errhandler, made: *mut ffi::MPI_Session) {
        linkage::check();
        real!("MPI_Session_init"(info, handler, made))
    }

    fn "MPI_Finalize"() {
        #[cfg(not(has_progress_hook))]
        crate::farewells::run();
        standby::stop();
        ENGINE.get().iter().for_each(|engine| engine.stop_thread());
        real!("MPI_Finalize"())
    }
}
