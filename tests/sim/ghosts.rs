//! Ghosts of an unstructured mesh, against plain loops over all ranks' ids.

use collecta::schedule::{Action, BufferId, Builder, Callback, Region};
use collecta::{Comm, ErrorKind, Ghosts, Hooks, InPlace, Layout, View, op};
use ndarray::{Array1, Axis};

use crate::rig::{assert_blames, assert_fails, assert_usable, simulate, simulators};

/// What every rank owns and wants.
struct Mesh {
    owned: Vec<usize>,
    ids: Vec<Vec<u64>>,
}

/// A value that tells its rank, its array and its place.
fn value(rank: usize, array: usize, at: usize) -> u64 {
    (1_000_000 * (rank + 1) + 100_000 * array + at) as u64
}

/// Neither associative nor commutative, so it shows the order.
fn fold(left: u64, right: u64) -> u64 {
    left.wrapping_mul(31).wrapping_add(right)
}

impl Mesh {
    /// Some ranks own or want nothing. Ids repeat and are the rank's own, and are sorted, shuffled or
    /// one range.
    fn random(ranks: usize, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut owned = Vec::from_iter((0..ranks).map(|_| [0, 1, 7, 90][random.usize(..4)]));
        owned[0] += 1;
        let total = owned.iter().sum::<usize>() as u64;
        let ids = (0..ranks).map(|_| {
            let count = [0, 3, 120][random.usize(..3)];
            let mut ids = Vec::from_iter((0..count).map(|_| random.u64(..total)));
            match random.u8(..3) {
                0 => ids.sort_unstable(),
                1 => ids = (random.u64(..total)..total).collect(),
                _ => {}
            }
            ids
        });
        Self { ids: ids.collect(), owned }
    }

    fn owner(&self, id: u64) -> (usize, usize) {
        let mut places = self
            .owned
            .iter()
            .enumerate()
            .flat_map(|(rank, &count)| (0..count).map(move |at| (rank, at)));
        places.nth(id as usize).unwrap()
    }

    fn ghosts(&self, comm: &Comm) -> Ghosts {
        let me = comm.rank() as usize;
        comm.ghosts(self.owned[me], &self.ids[me]).wait().unwrap()
    }

    /// Array number `array` has `array + 1` values for each entry.
    fn fresh(&self, rank: usize, array: usize) -> Vec<u64> {
        (0..(self.owned[rank] + self.ids[rank].len()) * (array + 1))
            .map(|at| value(rank, array, at))
            .collect()
    }

    fn after_forward(&self, me: usize, array: usize) -> Vec<u64> {
        let (mut values, width) = (self.fresh(me, array), array + 1);
        for (ghost, &id) in values[self.owned[me] * width..].chunks_mut(width).zip(&self.ids[me]) {
            let (owner, at) = self.owner(id);
            ghost.copy_from_slice(&self.fresh(owner, array)[at * width..][..width]);
        }
        values
    }

    fn after_reverse(&self, me: usize, array: usize, combine: fn(u64, u64) -> u64) -> Vec<u64> {
        let (mut values, width) = (self.fresh(me, array), array + 1);
        for (rank, ids) in self.ids.iter().enumerate() {
            let theirs = self.fresh(rank, array);
            for (ghost, &id) in theirs[self.owned[rank] * width..].chunks(width).zip(ids) {
                let (owner, at) = self.owner(id);
                for (entry, &ghost) in
                    values.iter_mut().skip(at * width).zip(ghost).filter(|_| owner == me)
                {
                    *entry = combine(*entry, ghost);
                }
            }
        }
        values
    }
}

fn on_random_meshes(check: impl Fn(&Mesh, &Ghosts, usize) + Sync) {
    for ranks in [1, 2, 5] {
        for (seed, simulator) in simulators(ranks, 16).enumerate() {
            let mesh = Mesh::random(ranks, seed as u64);
            simulator.run(|comm| check(&mesh, &mesh.ghosts(&comm), comm.rank() as usize)).unwrap();
        }
    }
}

#[test]
fn forward_copies_owners_and_reverse_folds_ghosts_in_rank_order() {
    on_random_meshes(|mesh, ghosts, me| {
        let first = mesh.owned[..me].iter().sum::<usize>() as u64;
        assert_eq!(ghosts.owned(), first..first + mesh.owned[me] as u64);
        // The second call of a shape finds its plan, and may run from a tape.
        for array in [0, 0, 1, 2, 4, 4] {
            let forward = ghosts.forward(mesh.fresh(me, array)).wait().unwrap();
            assert_eq!(forward, mesh.after_forward(me, array));
            let summed = ghosts.reverse(mesh.fresh(me, array), op::Sum).wait().unwrap();
            assert_eq!(summed, mesh.after_reverse(me, array, u64::wrapping_add));
            let folded = ghosts.reverse(mesh.fresh(me, array), op::ordered(fold)).wait().unwrap();
            assert_eq!(folded, mesh.after_reverse(me, array, fold));
        }
    });
}

#[test]
fn several_arrays_travel_together_however_each_is_stored() {
    on_random_meshes(|mesh, ghosts, me| {
        for numbers in [&[2, 0, 1][..], &[1, 0, 2], &[1, 0, 2], &[1], &[]] {
            let each = |make: &dyn Fn(usize) -> Vec<u64>| {
                Vec::from_iter(numbers.iter().map(|&it| make(it)))
            };
            let fresh = || each(&|array| mesh.fresh(me, array));
            let forwarded = each(&|array| mesh.after_forward(me, array));
            assert_eq!(ghosts.forward_all(fresh()).wait().unwrap(), forwarded);
            let folded = ghosts.reverse_all(fresh(), op::ordered(fold)).wait().unwrap();
            assert_eq!(folded, each(&|array| mesh.after_reverse(me, array, fold)));

            for backwards in 0..numbers.len() {
                let mut arrays = Vec::from_iter(fresh().into_iter().map(Array1::from));
                arrays[backwards] = arrays[backwards].iter().rev().copied().collect();
                arrays[backwards].invert_axis(Axis(0));
                let arrays = ghosts.forward_all(arrays).wait().unwrap();
                assert_eq!(Vec::from_iter(arrays.iter().map(|it| it.to_vec())), forwarded);
            }
        }
    });
}

#[test]
fn several_arrays_make_one_message_for_each_neighbour() {
    simulate(3, |comm| {
        let update = ring(&comm, 4).forward_all(vec![vec![0; 8], vec![0; 24]]);
        let status = update.status().unwrap();
        let sends = status
            .schedule
            .as_ref()
            .unwrap()
            .steps()
            .iter()
            .filter(|it| matches!(it.action, Action::Send { .. }));
        assert_eq!(sends.count(), 1);
        update.wait().unwrap();
    });
}

#[test]
fn a_step_of_the_librarys_own_is_refused_in_a_users_schedule() {
    simulate(2, |comm| {
        let update = ring(&comm, 4).forward(vec![0_u8; 8]);
        let taken = update.status().unwrap().schedule.unwrap();
        update.wait().unwrap();
        let mut builder = Builder::new(comm.rank() as usize, 2);
        builder.output(8);
        builder.callback(Callback::User { id: 0, data: Region::new(BufferId::Output, 0) });
        let appended = taken.clone();
        let append = Hooks::new().callback(move |context| {
            context.append(appended.clone());
            Ok(())
        });
        for (schedule, hooks) in [(taken, Hooks::new()), (builder.finish(), append)] {
            let error = comm.run(&schedule, InPlace, vec![0_u8; 8], hooks).wait().unwrap_err();
            assert!(error.to_string().contains("is the library's own"), "{error}");
        }
    });
}

#[test]
fn the_caller_keeps_several_arrays_while_their_update_travels() {
    on_random_meshes(|mesh, ghosts, me| {
        for _ in 0..2 {
            let fresh = || [2, 0, 1].map(|array| mesh.fresh(me, array));
            let mut arrays = fresh();
            let (forward, reverse) =
                (ghosts.begin_forward(&arrays), ghosts.begin_reverse(&arrays, op::ordered(fold)));
            arrays.iter_mut().for_each(|array| array.fill(0));
            let (reverse, forward) = (reverse.wait().unwrap(), forward.wait().unwrap());
            let [mut forwarded, mut reversed] = [fresh(), fresh()];
            forward.apply(&mut forwarded).unwrap();
            reverse.apply(&mut reversed).unwrap();
            assert_eq!(forwarded, [2, 0, 1].map(|array| mesh.after_forward(me, array)));
            assert_eq!(reversed, [2, 0, 1].map(|array| mesh.after_reverse(me, array, fold)));
        }
    });
}

#[test]
fn ranks_may_mix_the_forms_of_an_update() {
    on_random_meshes(|mesh, ghosts, me| {
        let mut array = mesh.fresh(me, 1);
        match me % 3 {
            0 => array = ghosts.reverse(array, op::Max).wait().unwrap(),
            1 => ghosts
                .begin_reverse(&[&array], op::Max)
                .wait()
                .unwrap()
                .apply(&mut [&mut array])
                .unwrap(),
            _ => {
                let spread = Vec::from_iter(array.iter().flat_map(|&value| [value, 7]));
                let view = View::new(spread, Layout::strided(0, array.len(), 1, 2));
                let spread = ghosts.reverse(view, op::Max).wait().unwrap().into_inner();
                assert!(spread.iter().skip(1).step_by(2).all(|&gap| gap == 7));
                array = spread.into_iter().step_by(2).collect();
            }
        }
        assert_eq!(array, mesh.after_reverse(me, 1, u64::max));
    });
}

/// Each rank of a ring owns `owned` entries, and has ghosts of the next one's in reverse order.
fn ring(comm: &Comm, owned: u64) -> Ghosts {
    let next = (comm.rank() as u64 + 1) % comm.size() as u64;
    comm.ghosts(owned as usize, &Vec::from_iter((next * owned..(next + 1) * owned).rev()))
        .wait()
        .unwrap()
}

#[test]
fn a_long_update_reaches_a_loan_whose_op_was_dropped() {
    const OWNED: usize = 20_000;
    let simulator = simulators(2, 3).last().unwrap();
    simulator
        .run(|comm| {
            let (ghosts, mut array) = (ring(&comm, OWNED as u64), Vec::from_iter(0..2 * OWNED));
            comm.engine().scope(|scope| drop(ghosts.reverse(scope.lend(&mut array), op::Sum)));
            assert!(array[..OWNED].iter().all(|&sum| sum == 2 * OWNED - 1));
        })
        .unwrap();
}

#[test]
fn an_index_that_nobody_owns_is_named_on_every_rank() {
    simulate(3, |comm| {
        let ids = if comm.rank() == 1 { [0, 12, 11] } else { [0, 1, 2] };
        let (ghosts, result) = comm.ghosts(4, &ids).finish().wait();
        assert_blames(&comm, 1, result, ErrorKind::Argument, "nobody owns index 12 (ids[1])");
        assert!(ghosts.forward(vec![0; 7]).wait().is_err());
        assert!(comm.ghosts(usize::MAX, &[]).wait().is_err());
        let too_many = comm.ghosts(isize::MAX as usize, &[]).wait().unwrap_err();
        assert!(too_many.to_string().contains("more entries than a u64"), "{too_many}");
        assert_usable(&comm);
    });
}

#[test]
fn a_bad_array_or_operator_is_refused() {
    simulate(1, |comm| {
        let ghosts = ring(&comm, 2);
        for len in [0, 3, 5] {
            let words =
                [&format!("has {len} elements")[..], "4 entries: 2 owned and 2 ghosts", file!()];
            assert_fails(ghosts.forward(vec![0; len]).wait(), ErrorKind::Argument, &words);
            let update = ghosts.begin_forward(&[vec![0; 4], vec![0; len]]);
            assert_fails(update.wait(), ErrorKind::Argument, &words);
        }
        assert_fails(ghosts.reverse(vec![0.0; 4], op::Mean).wait(), ErrorKind::Argument, &["mean"]);
        let (update, refusal) = ghosts.begin_reverse(&[[1.0; 4]], op::Mean).finish().wait();
        assert!(refusal.is_err() && update.apply(&mut [[0.0; 4]]).is_err());
        let update = ghosts.begin_forward(&[[1; 4]]).wait().unwrap();
        assert_fails(
            update.apply(&mut [[0; 8]]),
            ErrorKind::Argument,
            &["of [4] elements", "to [8]"],
        );
        let panics = op::ordered(|_: i32, _| std::panic::resume_unwind(Box::new("no")));
        assert_fails(
            ghosts.reverse(vec![0; 4], panics).wait(),
            ErrorKind::Panic,
            &["the operator"],
        );
    });
}

#[test]
fn ranks_that_differ_in_their_ghosts_or_their_arrays_get_a_mismatch() {
    simulate(2, |comm| {
        let (me, other) = (comm.rank() as usize, 1 - comm.rank() as u64);
        let both = [0, 1].map(|at| comm.ghosts(2, &[2 * other + at]).wait().unwrap());
        let mut arrays = [vec![0; 3], vec![0; 6]];
        arrays.rotate_left(me);
        for result in [
            both[me].forward(vec![0; 3]).wait().map(drop),
            both[0].forward(arrays[0].clone()).wait().map(drop),
            both[0].begin_forward(&arrays).wait().map(drop),
        ] {
            let kind = result.unwrap_err().kind();
            assert!(matches!(kind, ErrorKind::Mismatch | ErrorKind::PeerFailed), "{kind:?}");
        }
        let (update, result) = both[me].begin_reverse(&[[1; 3]], op::Sum).finish().wait();
        assert!(result.is_err());
        assert_fails(update.apply(&mut [[0; 3]]), ErrorKind::Argument, &["has failed"]);
    });
}
