//! Posted sends or receives, under names that go stale and so are safe to keep.

use slab::Slab;

use crate::transport::Token;

pub(super) struct Posts<E> {
    slab: Slab<(u32, E)>,
    /// Never 0, which the default token has.
    next_serial: u32,
}

impl<E> Posts<E> {
    pub fn new(first_serial: u32) -> Self {
        Self { slab: Slab::with_capacity(32), next_serial: first_serial.max(1) }
    }

    /// The token that the next entry will get.
    #[inline(always)]
    pub fn next_token(&self) -> Token {
        Token { key: self.slab.vacant_key() as u32, serial: self.next_serial }
    }

    pub fn insert(&mut self, entry: E) -> Token {
        let token = self.next_token();
        self.slab.insert((token.serial, entry));
        self.next_serial = token.serial.wrapping_add(1).max(1);
        token
    }

    pub fn get(&self, token: Token) -> Option<&E> {
        let (serial, entry) = self.slab.get(token.key as usize)?;
        (*serial == token.serial).then_some(entry)
    }

    pub fn get_mut(&mut self, token: Token) -> Option<&mut E> {
        let (serial, entry) = self.slab.get_mut(token.key as usize)?;
        (*serial == token.serial).then_some(entry)
    }

    pub fn remove(&mut self, token: Token) -> Option<E> {
        self.get(token)?;
        Some(self.slab.remove(token.key as usize).1)
    }
}
