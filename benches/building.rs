//! The time to build one rank's schedule, which a call pays when its schedule is not yet cached.

use std::hint::black_box;

use collecta::algorithms::{Algorithm, Collective, Problem, Topology, catalogue};
use criterion::{Criterion, criterion_group, criterion_main};

fn problem(collective: Collective, ranks: usize, count: usize) -> Problem {
    Problem::new(collective, ranks)
        .topology(Topology::blocked(ranks, 4))
        .element_size(8)
        .count(count)
}

fn bench(criterion: &mut Criterion, group: &str, algorithm: &Algorithm, problem: &Problem) {
    let name = format!("{group}/{}/{algorithm}", algorithm.collective());
    criterion.bench_function(&name, |bencher| {
        bencher.iter(|| algorithm.build(black_box(problem), 0).expect("the problem suits it"));
    });
}

fn every_algorithm(criterion: &mut Criterion) {
    for algorithm in catalogue() {
        bench(criterion, "16-ranks", algorithm, &problem(algorithm.collective(), 16, 128));
    }
}

fn million_ranks(criterion: &mut Criterion) {
    let logarithmic = ["binomial", "recursive-doubling", "circulant", "two-level"];
    for collective in [Collective::Broadcast, Collective::Allreduce] {
        let problem = problem(collective, 1 << 20, 1 << 20);
        for algorithm in Algorithm::of(collective).filter(|it| logarithmic.contains(&it.name())) {
            bench(criterion, "million-ranks", algorithm, &problem);
        }
    }
}

fn most_segments(criterion: &mut Criterion) {
    let segmented = [(Collective::Broadcast, "chain"), (Collective::Allreduce, "segmented-ring")];
    for (collective, name) in segmented {
        let algorithm = Algorithm::find(collective, name).expect("it is in the catalogue");
        bench(criterion, "16-MiB", algorithm, &problem(collective, 8, 2 << 20));
    }
}

criterion_group! {
    name = building;
    config = Criterion::default()
        .warm_up_time(std::time::Duration::from_millis(100))
        .measurement_time(std::time::Duration::from_millis(400));
    targets = every_algorithm, million_ranks, most_segments
}
criterion_main!(building);
