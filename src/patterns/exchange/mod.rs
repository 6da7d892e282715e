//! Sparse exchanges: each rank names its destinations, and has one message of any size for each.
//!
//! [`Comm::exchange`] is the common case. An [`Exchanger`] has the options, serde types and streams.
//!
//! ```
//! use collecta::exchange::Sources;
//!
//! # collecta::sim::Simulator::new(3).run_async(async |comm| {
//! let exchanger = comm.exchanger().sources(Sources::Allgather).max_pending(4);
//! let greeting = format!("from {}", comm.rank());
//! let exchanged = exchanger.exchange_serialized(vec![(0, greeting)]).await.unwrap();
//! assert_eq!(exchanged.total_messages, Some(3)); // on 3 ranks
//! if comm.rank() == 0 {
//!     assert_eq!(exchanged.messages[2], (2, "from 2".to_string()));
//! }
//! # }).unwrap();
//! ```

mod arrivals;
mod census;
pub(super) mod codec;
mod exchanger;
mod options;
mod program;
mod report;
mod schedules;
mod start;

use bytemuck::Pod;
use mpi::Rank;

pub use arrivals::Arrivals;
pub use exchanger::{Exchanged, Exchanger};
use options::Options;
pub use options::Sources;

pub use crate::comm::Mode;
use crate::{Comm, Op};

impl Comm {
    /// Sends each message to its rank, and gives those that came, by ascending source. No rank needs
    /// to know who sends to it, but all must call this, with no messages if they have none.
    ///
    /// A message may be empty, or for this rank. A destination that is named twice is an argument
    /// error. The options are those of a new [`exchanger`](Self::exchanger).
    ///
    /// ```
    /// # collecta::sim::Simulator::new(3).run_async(async |comm| {
    /// let (me, p) = (comm.rank(), comm.size());
    /// let received = comm.exchange(vec![((me + 1) % p, vec![me; 2])]).await.unwrap();
    /// let previous = (me + p - 1) % p;
    /// assert_eq!(received, [(previous, vec![previous; 2])]);
    /// # }).unwrap();
    /// ```
    #[track_caller]
    pub fn exchange<T: Pod + Send>(
        &self,
        messages: Vec<(Rank, Vec<T>)>,
    ) -> Op<Vec<(Rank, Vec<T>)>> {
        let conclude = |remains| {
            let (exchanged, outcome) = exchanger::conclude::<codec::Plain<T>>(remains);
            (exchanged.map(|exchanged| exchanged.messages), outcome)
        };
        start::start::<codec::Plain<T>, _>(self, &Options::of(self), messages, conclude)
    }

    /// The options of an exchange, each at its default. Nothing is sent.
    pub fn exchanger(&self) -> Exchanger {
        Exchanger::new(self.clone())
    }
}
