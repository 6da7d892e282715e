//! Ways to move bytes between ranks.

mod shm;
