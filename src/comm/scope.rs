//! Lending slices to operations.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::engine::Engine;
use crate::buffer::{Loan, ScopeTag, SharedLoan};

/// Lends slices to operations, and waits for those operations before it ends. See [`Engine::scope`].
pub struct Scope<'scope, 'env: 'scope> {
    ticket: ScopeTag,
    // Invariant, as in `std::thread::scope`, so that neither lifetime can be shortened.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// Waits for the loans even if the closure unwinds.
struct Closing<'a> {
    engine: &'a Engine,
    ticket: ScopeTag,
    /// The thread may be panicking all the same, if a destructor opened the scope.
    has_returned: bool,
}

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.engine.driver().close_scope(self.ticket, !self.has_returned);
    }
}

impl Engine {
    /// Runs `body`, in which operations may use borrowed slices, and then blocks until all those
    /// operations have ended, even if their [`Op`](super::Op)s were dropped or forgotten.
    ///
    /// A panic that unwinds the scope while a loan is in flight ends the job.
    ///
    /// ```
    /// # collecta::sim::Simulator::new(3).run(|comm| {
    /// let mut field = [1.0, 2.0, 3.0, 4.0];
    /// let (summed, rest) = field.split_at_mut(2);
    /// comm.engine().scope(|scope| {
    ///     let sum = comm.allreduce(scope.lend(summed), collecta::op::Sum);
    ///     rest.fill(0.0);
    ///     sum.wait().map(drop)
    /// }).unwrap();
    /// assert_eq!(field, [3.0, 6.0, 0.0, 0.0]);
    /// # }).unwrap();
    /// ```
    ///
    /// What an operation computed can leave the scope, and its loan cannot:
    ///
    /// ```
    /// # fn f(comm: collecta::Comm) {
    /// let mut field = [1, 2];
    /// let first = comm.engine().scope(|scope| comm.broadcast(0, scope.lend(&mut field)).wait().unwrap()[0]);
    /// # }
    /// ```
    ///
    /// ```compile_fail
    /// # fn f(comm: collecta::Comm) {
    /// let mut field = [1, 2];
    /// let loan = comm.engine().scope(|scope| comm.broadcast(0, scope.lend(&mut field)).wait().unwrap());
    /// # }
    /// ```
    ///
    /// A lent slice is out of reach until the scope ends, even if its `Op` is gone:
    ///
    /// ```
    /// # fn f(comm: collecta::Comm) {
    /// let mut field = [1, 2];
    /// comm.engine().scope(|scope| {
    ///     drop(comm.broadcast(0, scope.lend(&mut field)));
    /// });
    /// field[0] = 3;
    /// # }
    /// ```
    ///
    /// ```compile_fail,E0506
    /// # fn f(comm: collecta::Comm) {
    /// let mut field = [1, 2];
    /// comm.engine().scope(|scope| {
    ///     drop(comm.broadcast(0, scope.lend(&mut field)));
    ///     field[0] = 3;
    /// });
    /// # }
    /// ```
    pub fn scope<'env, R>(
        &self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> R {
        let scope = Scope { ticket: self.driver().open_scope(), lifetimes: PhantomData };
        let mut closing = Closing { engine: self, ticket: scope.ticket, has_returned: false };
        let result = body(&scope);
        closing.has_returned = true;
        drop(closing);
        result
    }
}

impl<'scope> Scope<'scope, '_> {
    /// A buffer that operations may send from and receive into.
    pub fn lend<T: Pod>(&'scope self, slice: &'scope mut [T]) -> Loan<'scope, T> {
        // SAFETY: `Engine::scope` waits for the ticket's operations before `'scope` ends.
        unsafe { Loan::new(slice, self.ticket) }
    }

    /// A buffer that operations may send from.
    pub fn lend_shared<T: Pod>(&'scope self, slice: &'scope [T]) -> SharedLoan<'scope, T> {
        // SAFETY: as in `lend`.
        unsafe { SharedLoan::new(slice, self.ticket) }
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
