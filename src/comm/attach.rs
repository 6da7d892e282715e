//! From an rsmpi communicator to a `Comm`, and back.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use mpi::ffi;
use mpi::raw::{AsRaw, FromRaw};
use mpi::topology::{Communicator, Group as _, SimpleCommunicator};

use super::engine::Placement;
use super::{Comm, Engine};
use crate::Error;
use crate::algorithms::Topology;
use crate::engine::Group;
use crate::transport::ProcessId;
use crate::transport::mpi::{RawComm, call, test};

/// Shared by the threads that call MPI here, outside the engine's lock.
static IN_MPI: RwLock<()> = RwLock::new(());

/// Returns once no other thread is in a call of this file. After shutdown none can enter one.
pub(super) fn await_callers() {
    drop(IN_MPI.write());
}

impl Engine {
    /// The control communicator and each process's node, if this thread may block in MPI, and a
    /// guard that keeps MPI from being finalized meanwhile.
    fn mpi(&self) -> Result<(RawComm, &[u32], RwLockReadGuard<'static, ()>), Error> {
        let guard = IN_MPI.read().unwrap_or_else(PoisonError::into_inner);
        self.shared().check_may_block()?;
        match self.placement() {
            Placement::Mpi { control, nodes } => Ok((*control, nodes, guard)),
            Placement::Simulated => {
                Err(Error::argument("a simulated engine has no MPI communicators"))
            }
        }
    }

    /// A `Comm` with the ranks of any intracommunicator of the world. Collective over those ranks;
    /// outstanding operations advance while it waits for them.
    ///
    /// The result is independent of `communicator`, which may be used or freed as before.
    pub fn attach<C>(&self, communicator: &C) -> Result<Comm, Error>
    where
        C: Communicator + AsRaw<Raw = ffi::MPI_Comm>,
    {
        let (_, nodes, _in_mpi) = self.mpi()?;
        if communicator.test_inter() {
            return Err(Error::argument("an intercommunicator cannot be attached"));
        }
        let (own, world) = (communicator.group(), SimpleCommunicator::world());
        // SAFETY: this thread may call MPI, and both groups outlive the call.
        let members =
            unsafe { translate(own.as_raw(), communicator.size(), world.group().as_raw())? };

        // Rank 0 names the context after itself and its count of attachments.
        static ATTACHED: AtomicI64 = AtomicI64::new(0);
        let name = if communicator.rank() == 0 {
            i64::from(world.rank()) << 32 | ATTACHED.fetch_add(1, Ordering::Relaxed)
        } else {
            -1
        };
        // On the heap, to be leaked should MPI fail while it holds them.
        let mut names = ManuallyDrop::new(vec![name, -1]);
        let mut outcome = Ok(false);
        // SAFETY: this thread may call MPI, and `names` is freed only once the request has ended.
        unsafe {
            let (send, mut request) = (names.as_mut_ptr(), ffi::RSMPI_REQUEST_NULL);
            call!(MPI_Iallreduce(
                send.cast(),
                send.add(1).cast(),
                1,
                ffi::RSMPI_INT64_T,
                ffi::RSMPI_MAX,
                communicator.as_raw(),
                &mut request
            ))?;
            self.shared().drive_until_joined("attach", || {
                outcome = self.shared().check_may_block().and_then(|()| test(&mut request));
                !matches!(outcome, Ok(false))
            });
        }
        outcome?;
        let id = ManuallyDrop::into_inner(names)[1] as u64;
        let topology =
            Topology::from_labels(members.iter().map(|process| nodes[process.0 as usize]));
        Ok(Comm::new(
            self.clone(),
            id,
            Group::listed(communicator.rank() as usize, members),
            topology,
        ))
    }
}

/// The world's ranks for the `size` ranks of a group.
///
/// # Safety
/// This thread must be allowed to call MPI, and both groups must be live.
unsafe fn translate(
    group: ffi::MPI_Group,
    size: i32,
    world: ffi::MPI_Group,
) -> Result<Box<[ProcessId]>, Error> {
    let (ranks, mut translated): (Vec<i32>, _) = ((0..size).collect(), vec![0; size as usize]);
    // SAFETY: the caller's promise; both arrays are `size` long.
    unsafe {
        call!(MPI_Group_translate_ranks(
            group,
            size,
            ranks.as_ptr(),
            world,
            translated.as_mut_ptr()
        ))?
    };
    let processes = translated.into_iter().map(|rank| u32::try_from(rank).map(ProcessId));
    processes.collect::<Result<_, _>>().map_err(|_| {
        Error::argument("the communicator has processes that are not in this job's world")
    })
}

impl Comm {
    /// An rsmpi communicator with the same ranks, for calls that collecta does not have. Collective
    /// and blocking; outstanding operations advance until all ranks have called it.
    pub fn to_mpi(&self) -> Result<SimpleCommunicator, Error> {
        let (control, _, _in_mpi) = self.engine().mpi()?;
        self.without_options().barrier().wait()?;
        let members: Vec<_> = self.group().processes().map(|process| process.0 as i32).collect();
        // Threads that do this at once for different communicators need different tags.
        let tag = (crate::engine::hash(self.context_id()) % 32_768) as i32;
        // SAFETY: this thread may call MPI, `control` is only borrowed, and the new handle has no
        // other owner.
        unsafe {
            // Not the world's group: MPICH 4.0 crashes on a parent never asked for its own.
            let parent = ManuallyDrop::new(SimpleCommunicator::from_raw(control.0));
            let group = parent.group().include(&members);
            let mut made = ffi::RSMPI_COMM_NULL;
            call!(MPI_Comm_create_group(control.0, group.as_raw(), tag, &mut made))?;
            Ok(SimpleCommunicator::from_raw(made))
        }
    }
}
