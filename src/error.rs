//! The one error type of engines, communicators and operations.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

/// Why a call or an operation failed. Its message names the operation, the cause, and the file and
/// line of the call.
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    operation: Option<String>,
    cause: String,
    site: Option<&'static Location<'static>>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument is wrong. No data was sent, and the communicator stays usable.
    Argument,
    /// A setting, in code or in the environment, is wrong or differs between ranks.
    Setting,
    /// The ranks' calls do not fit together.
    Mismatch,
    /// The operation failed on another rank, whose cause the message repeats.
    PeerFailed,
    /// A rank shut down, or dropped the communicator, without joining the operation.
    PeerGone,
    /// MPI reported an error.
    Transport,
    /// An operator or a callback panicked.
    Panic,
    /// A callback returned an error.
    Callback,
    /// A message did not encode or decode.
    Codec,
    /// A message is above a stated limit, or memory for it could not be had.
    TooLarge,
    /// This thread may not call MPI.
    WrongThread,
    /// An operator, callback, waker, destructor or subscriber tried to wait.
    NestedWait,
    /// MPI has been finalized.
    Finalized,
    /// No simulated rank can go on.
    Deadlock,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self(Arc::new(Details { kind, operation: None, cause: cause.to_string(), site: None }))
    }

    pub(crate) fn argument(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Argument, cause)
    }

    pub(crate) fn mismatch(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Mismatch, cause)
    }

    pub(crate) fn setting(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Setting, cause)
    }

    /// The same error, as the failure of the named operation.
    pub(crate) fn of_operation(&self, operation: String) -> Self {
        Self(Arc::new(Details { operation: Some(operation), ..Details::clone(&self.0) }))
    }

    /// The same error, as that of the call at `site`.
    pub(crate) fn called_at(mut self, site: &'static Location<'static>) -> Self {
        Arc::make_mut(&mut self.0).site = Some(site);
        self
    }

    /// The same kind of error, with where it happened put before its cause.
    pub(crate) fn at(&self, place: impl fmt::Display) -> Self {
        Self::new(self.0.kind, format_args!("{place}: {}", self.0.cause))
    }

    /// The message without the name of the operation.
    pub(crate) fn cause(&self) -> &str {
        &self.0.cause
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Where this rank made the call that failed, if the error belongs to one.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.0.site
    }
}

/// `role` is what the caller names the rank as, such as "root".
#[inline]
pub(crate) fn check_rank(role: &str, rank: mpi::Rank, ranks: mpi::Rank) -> Result<(), Error> {
    if (0..ranks).contains(&rank) {
        return Ok(());
    }
    Err(Error::argument(format_args!("{role} {rank} is not one of the {ranks} ranks")))
}

/// The form `{:#}` leaves the file and line out.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(operation) = &self.0.operation {
            write!(f, "{operation}: ")?;
        }
        f.write_str(&self.0.cause)?;
        let site = self.0.site.filter(|_| !f.alternate());
        site.map_or(Ok(()), |site| write!(f, " (at {}:{})", site.file(), site.line()))
    }
}

// `unwrap` and an error returned from `main` print this form, so it has to read well too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {}
