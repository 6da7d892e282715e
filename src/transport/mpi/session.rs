//! What the engine holds of MPI between its start and `MPI_Finalize`.

use std::sync::Arc;

use mpi::ffi;
use rustc_hash::FxHashMap;

use super::host::SystemHost;
use super::{FRAME_LEN, MpiNetwork, RawComm, call};
use crate::Error;
use crate::transport::shm::{Lanes, Window};
use crate::transport::{Host, Link, Links, ProcessId, Wire};

/// The engine's communicators and its window.
pub(crate) struct Session {
    /// Carries the frames and the bulk transfers, and returns errors.
    traffic: RawComm,
    /// For set-up and shutdown. What is made from it inherits the world's error handler.
    pub control: RawComm,
    node: RawComm,
    window: Option<Window>,
}

/// A new session, and the parts that an engine runs on.
pub(crate) struct Opened {
    pub session: Session,
    pub wire: Wire,
    pub links: Links,
    pub host: Box<dyn Host>,
    /// For each process, the lowest one on its node.
    pub nodes: Arc<[u32]>,
}

const WIDEST_WINDOW: usize = 1 << 20;

fn network_link(same_node: bool) -> Link {
    // On one node MPI copies a long message once, where frames would be copied three times.
    let eager_below = if same_node { 4000 } else { (64 << 10) + 1 };
    Link {
        lane: None,
        frame: FRAME_LEN,
        eager_below,
        // Within a node there is no link for data to queue on.
        window: (if same_node { WIDEST_WINDOW } else { 4 * FRAME_LEN }, WIDEST_WINDOW),
        bulk_from: eager_below,
        swap_bulk_from: eager_below,
        fused_bulk_from: eager_below,
    }
}

impl Session {
    /// Collective over the world, of which this is process `me` of `size`.
    ///
    /// # Safety
    /// This thread must be allowed to call MPI. The wire must be used only by such threads, and
    /// dropped before [`Session::close`].
    pub unsafe fn open(me: ProcessId, size: usize, shared_memory: bool) -> Result<Opened, Error> {
        // SAFETY: the caller's promise; each buffer has the count and the type that its call names.
        unsafe {
            let (traffic, control) = (RawComm::duplicate_world()?, RawComm::duplicate_world()?);
            call!(MPI_Comm_set_errhandler(traffic.0, ffi::RSMPI_ERRORS_RETURN))?;
            let mut node = RawComm(ffi::RSMPI_COMM_NULL);
            call!(MPI_Comm_split_type(
                traffic.0,
                ffi::RSMPI_COMM_TYPE_SHARED,
                me.0 as i32,
                ffi::RSMPI_INFO_NULL,
                &mut node.0
            ))?;
            let (mut leader, mut nodes) = (me.0, vec![0_u32; size]);
            let word = ffi::RSMPI_UINT32_T;
            call!(MPI_Bcast((&raw mut leader).cast(), 1, word, 0, node.0))?;
            call!(MPI_Allgather(
                (&raw const leader).cast(),
                1,
                word,
                nodes.as_mut_ptr().cast(),
                1,
                word,
                control.0
            ))?;
            let nodes = Arc::<[u32]>::from(nodes);
            let local: Vec<_> = (0..size as u32)
                .map(ProcessId)
                .filter(|process| nodes[process.0 as usize] == leader)
                .collect();
            let position = local.partition_point(|&process| process < me);
            let shared =
                if node.all(shared_memory)? { Window::open(node, &local, position)? } else { None };
            let (window, lanes) =
                shared.map_or((None, Lanes::default()), |(window, lanes)| (Some(window), lanes));

            let (lane_links, node_of): (FxHashMap<_, _>, _) =
                (lanes.links().collect(), nodes.clone());
            Ok(Opened {
                session: Self { traffic, control, node, window },
                links: Arc::new(move |peer| {
                    let same_node = node_of[peer.0 as usize] == leader;
                    lane_links.get(&peer).copied().unwrap_or_else(|| network_link(same_node))
                }),
                wire: Wire {
                    uses_network: lanes.len() + 1 < size,
                    lanes,
                    network: Box::new(MpiNetwork::new(traffic)),
                },
                host: Box::new(SystemHost::new(local.len() - 1, local.len() < size)),
                nodes,
            })
        }
    }

    /// Collective over the world.
    ///
    /// # Safety
    /// This thread must be allowed to call MPI, and the wire must be gone.
    pub unsafe fn close(self) {
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(window) = self.window {
                window.free();
            }
            for comm in [self.node, self.traffic, self.control] {
                comm.free();
            }
        }
    }
}
