//! Environment variables, their counterparts in code, and the launcher.
#![allow(unsafe_code)]

use std::env;
use std::time::Duration;

use collecta::algorithms::{Collective, LinkClass};
use collecta::select::{Rules, Selector};
use collecta::{Comm, Engine, Error, ErrorKind};
use mpi::environment::Universe;
use mpi::traits::*;

use crate::coexistence::uses_shared_memory;
use crate::fixture::{assert_fails, assert_usable, attach_world};
use crate::support::{Job, on_ranks};

const SETTING: &[ErrorKind] = &[ErrorKind::Setting];

/// Starts the engine with some variables set. A start that fails can be tried again.
fn start_with(universe: &Universe, variables: &[(&str, &str)]) -> Result<Engine, Error> {
    // SAFETY: the only other threads are the harness's and MPI's, which wait for events by now.
    unsafe {
        variables.iter().for_each(|(name, value)| env::set_var(name, value));
        let engine = Engine::new(universe);
        variables.iter().for_each(|(name, _)| env::remove_var(name));
        engine
    }
}

fn broadcast_algorithm(comm: &Comm) -> &'static str {
    let broadcast = comm.broadcast(0, vec![0_u8; 64]);
    let algorithm = broadcast.status().unwrap().algorithm.unwrap();
    broadcast.wait().unwrap();
    algorithm
}

#[test]
fn bad_or_differing_settings_fail_every_rank() {
    on_ranks(&[3], |universe| {
        let is_odd_one = universe.world().rank() == 1;
        let on_one = |variable| start_with(universe, &[variable][..usize::from(is_odd_one)]);
        let forcing = Vec::from_iter(
            Collective::ALL.iter().map(|each| format!("COLLECTA_{}", each.name().to_uppercase())),
        );
        let bad = [
            ("COLLECTA_SHM", "maybe", "0 or 1"),
            ("COLLECTA_CHECK", "2", "0 or 1"),
            ("COLLECTA_PROGRESS", "threads", "poll or thread"),
            ("COLLECTA_EXCHANGE", "fast", "point-to-point, collective or automatic"),
            ("COLLECTA_LINK", "fast", "fabric, ethernet or slow"),
            ("COLLECTA_STALL", "soon", "seconds"),
            ("COLLECTA_STALL", "-1", "seconds"),
            ("COLLECTA_STALL", "NaN", "seconds"),
            ("COLLECTA_RULES", "no-such-rules", "mpich"),
            ("COLLECTA_BROADCAST", "ring", "scatter-ring-allgather"),
        ];
        let unknown = forcing.iter().map(|name| (name.as_str(), "fastest", "fastest"));
        for (name, value, valid) in bad.into_iter().chain(unknown) {
            let own = [name, value, valid];
            assert_fails(start_with(universe, &[(name, value)]), SETTING, &own);
            let heard = ["rank 1 has an invalid setting"];
            assert_fails(on_one((name, value)), SETTING, if is_odd_one { &own } else { &heard });
        }
        for (name, value, named) in [
            ("COLLECTA_CHECK", "1", "COLLECTA_CHECK"),
            ("COLLECTA_LINK", "slow", "COLLECTA_LINK"),
            ("COLLECTA_RULES", "mpich", "COLLECTA_RULES"),
            ("COLLECTA_EXCHANGE", "automatic", "COLLECTA_EXCHANGE"),
            ("COLLECTA_BROADCAST", "chain", "forced algorithms"),
        ] {
            assert_fails(on_one((name, value)), SETTING, &[named]);
        }
        assert_fails(Engine::builder().window(0).build(universe), SETTING, &["window"]);
        assert_fails(Engine::builder().tags(1 << 15).build(universe), SETTING, &["32767"]);

        // These need not agree.
        let odd = Engine::builder().window(1).tags(0).stall(Duration::ZERO);
        if is_odd_one { odd } else { Engine::builder() }.build(universe).unwrap();
        assert_usable(&attach_world(universe));
        assert_fails(Engine::builder().check(true).build(universe), SETTING, &["`check`"]);
    });
}

#[test]
fn variables_take_effect_and_code_overrides_them() {
    let job = Job::new()
        .env("COLLECTA_BROADCAST", "scatter-ring-allgather")
        .env("COLLECTA_RULES", "mpich")
        .env("COLLECTA_SHM", "0")
        .env("COLLECTA_PROGRESS", "Poll")
        .env("COLLECTA_CHECK", "")
        .env("COLLECTA_STALL", " 1e3 ");
    job.on_ranks(&[2], |universe| {
        let comm = attach_world(universe);
        assert_eq!(broadcast_algorithm(&comm), "scatter-ring-allgather");
        assert!(!uses_shared_memory(&comm));
        // A later handle is refused unless its settings are the engine's.
        let selector = Selector::new(Rules::named("mpich").unwrap());
        Engine::builder()
            .selector(selector.force(Collective::Broadcast, "scatter-ring-allgather").unwrap())
            .stall(Duration::from_secs(1000))
            .check(false)
            .progress_thread(false)
            .build(universe)
            .unwrap();
    });
    job.on_ranks(&[2], |universe| {
        let selector = Selector::default().force(Collective::Broadcast, "chain").unwrap();
        Engine::builder().selector(selector).shared_memory(true).build(universe).unwrap();
        let comm = attach_world(universe);
        assert_eq!(broadcast_algorithm(&comm), "chain");
        assert!(uses_shared_memory(&comm));
    });
}

#[test]
fn a_link_class_that_is_given_holds_for_every_communicator() {
    for (name, class) in [("ethernet", LinkClass::Ethernet), ("slow", LinkClass::Slow)] {
        Job::new().env("COLLECTA_LINK", name).on_ranks(&[3], |universe| {
            let comm = attach_world(universe);
            let half = comm.split(comm.rank() % 2, 0).wait().unwrap();
            for comm in [comm.duplicate(), half, comm] {
                assert_eq!(comm.topology().link(), class);
                assert_usable(&comm);
            }
            let other = Engine::builder().link(LinkClass::Fabric).build(universe);
            assert_fails(other, SETTING, &["`link`"]);
        });
    }
}

/// The variable in which the other library's launcher gives the number of ranks.
fn foreign_size_variable() -> &'static str {
    let is_open_mpi = mpi::environment::library_version().unwrap().contains("Open MPI");
    if is_open_mpi { "PMI_SIZE" } else { "OMPI_COMM_WORLD_SIZE" }
}

#[test]
fn the_wrong_launcher_is_named_and_a_true_job_of_one_rank_runs() {
    // To a process, the wrong launcher is no launcher and that variable. Only one may be installed.
    let unlaunched = Job::new().launcher(&["sh", "-c", r#"shift 2; exec "$@""#, "sh"]);
    unlaunched.on_ranks(&[1], |universe| {
        let refused = start_with(universe, &[(foreign_size_variable(), "4")]);
        assert_fails(refused, SETTING, &["wrong launcher", "4 ranks", "linked to"]);
        assert_usable(&attach_world(universe));
    });
    // A job inside another inherits its variables.
    on_ranks(&[1], |universe| {
        start_with(universe, &[(foreign_size_variable(), "4")]).unwrap();
        assert_usable(&attach_world(universe));
    });
}
