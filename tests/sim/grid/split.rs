use collecta::{ErrorKind, Rank};

use super::checks::members;
use super::{assert_fails, assert_refused, assert_refused_by_rank_0, simulate};

#[test]
fn ranks_of_a_color_are_ordered_by_key_and_then_by_rank() {
    let (colors, keys) = ([5, -1, 5, 5, i32::MIN, -1, 5], [2, 0, -3, 2, 9, 0, 1]);
    let groups: [&[Rank]; 3] = [&[2, 6, 0, 3], &[1, 5], &[4]];
    simulate(7, |comm| {
        let me = comm.rank();
        let group = groups.into_iter().find(|group| group.contains(&me)).unwrap();
        let child = comm.split(colors[me as usize], keys[me as usize]).wait().unwrap();
        assert_eq!(members(&child, comm), group);
        let reversed = child.split(0, -child.rank()).wait().unwrap();
        assert!(members(&reversed, comm).iter().eq(group.iter().rev()));
    });
}

#[test]
fn splits_may_be_awaited_in_any_order() {
    simulate(4, |comm| {
        let mut splits: Vec<_> = (0..3).map(|number| (number, comm.split(0, 0))).collect();
        splits.rotate_left(comm.rank() as usize % 3);
        let told = splits.into_iter().map(|(number, split)| {
            let own = if comm.rank() == 0 { number } else { -1 };
            (number, split.wait().unwrap().broadcast(0, vec![own]))
        });
        for (number, told) in told.collect::<Vec<_>>() {
            assert_eq!(told.wait().unwrap(), [number]);
        }
    });
}

#[test]
fn a_failed_split_leaves_each_rank_alone() {
    simulate(3, |comm| {
        let view = if comm.rank() == 0 { comm.with_algorithm("bogus") } else { comm.clone() };
        let (alone, result) = view.split(0, 0).finish().wait();
        assert_refused_by_rank_0(comm, result, "bogus");
        assert_eq!(members(&alone, comm), [comm.rank()]);
        assert_eq!(members(&comm.split(0, 0).wait().unwrap(), comm), [0, 1, 2]);
    });
}

#[test]
fn a_split_does_not_meet_an_allgather_of_its_size() {
    simulate(2, |comm| {
        let result = match comm.rank() {
            0 => comm.split(0, 0).wait().map(drop),
            _ => comm.allgather(vec![[0i32; 4]], vec![[0; 4]; 2]).wait().map(drop),
        };
        assert_fails(result, ErrorKind::Mismatch, "split");

        // Only rank 0 has tried a split, and the ranks still name their new communicators alike.
        let made =
            [comm.split(0, 0).wait().unwrap(), comm.split(0, 0).wait().unwrap(), comm.duplicate()];
        for child in made {
            assert_eq!(members(&child, comm), [0, 1]);
        }
    });
}

#[test]
fn a_new_communicator_keeps_the_label_and_not_the_algorithm() {
    simulate(2, |comm| {
        let view = comm.with_label("ocean").with_algorithm("ring");
        let grid = view.grid(&[2]).unwrap();
        for child in [&view.duplicate(), &view.split(0, 0).wait().unwrap(), grid.comm()] {
            child.barrier().wait().unwrap();
            assert_refused(child.broadcast(2, vec![0]).wait(), "\"ocean\"");
        }
    });
}
