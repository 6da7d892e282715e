//! `libcollecta_mpi.so`: MPI's collectives, run by collecta. `docs/dropin.md` is its manual.
//!
//! All ranks must choose alike between taking a call and passing it on to the MPI library. So the
//! choice rests only on what MPI makes equal on all of them: the communicator, the collective, and a
//! reduction's operator, type and count. It never rests on an address, or on any other datatype.
//!
//! Unless it says more, an `unsafe` function here asks what the MPI call behind it asks: MPI is
//! running, this thread may call it, and the program's handles and memory are what it claims.
//!
//! | Modules, each using only those above it | Job |
//! |---|---|
//! | `deferral`, `library`, `linkage`, `fault`, `report` | The MPI library; errors; what was passed on, and why |
//! | `standby`, `wait_all` | Progress while the program waits for the library |
//! | `held`, `datatype`, `packing`, `memory`, `side` | A caller's buffer as the bytes that collecta moves |
//! | `topology`, `communicators` | The `Comm` of each MPI communicator |
//! | `running`, `native`, `fold`, `arguments`, `call`, `prepare` | One collective, from its arguments to its result |
//! | `requests` | Nonblocking and persistent calls |
//! | `job`, `constructors`, `collectives`, `completion` | The functions that the program calls |
//! | `messages`, `handlers`, `generalized`, `farewells`, `others` | The rest of them, where there is no hook |

mod arguments;
mod call;
mod collectives;
mod communicators;
mod completion;
mod constructors;
mod datatype;
mod deferral;
#[cfg(not(has_progress_hook))]
mod farewells;
mod fault;
mod fold;
#[cfg(not(has_progress_hook))]
mod generalized;
#[cfg(not(has_progress_hook))]
mod handlers;
mod held;
mod job;
mod library;
mod linkage;
mod memory;
#[cfg(not(has_progress_hook))]
mod messages;
mod native;
#[cfg(not(has_progress_hook))]
mod others;
mod packing;
mod prepare;
mod report;
mod requests;
mod running;
mod side;
mod standby;
mod topology;
mod wait_all;
