//! Hands an algorithm its regions. The in-place forms are settled here, so no algorithm sees them.

use super::parts::{Blocks, Draft, Team, disseminate};
use super::sizes::MAX_BYTES;
use super::{Counts, PlanError, Problem};
use crate::schedule::{Region, Schedule};

/// The function that writes an algorithm's steps, by the regions that it takes. Its team has at
/// least two members.
#[derive(Clone, Copy)]
pub(super) enum Body {
    Barrier(fn(&mut Team)),
    /// The root, and the one buffer.
    Rooted(fn(&mut Team, usize, Region)),
    /// The one buffer.
    Unrooted(fn(&mut Team, Region)),
    /// The root, the rank's block, and all blocks. Only the root may touch the last.
    Gather(fn(&mut Team, usize, Region, &Blocks)),
    /// As `Gather`.
    Scatter(fn(&mut Team, usize, Region, &Blocks)),
    /// The rank's block, which may already be in its place, and all blocks.
    Allgather(fn(&mut Team, Region, &Blocks)),
    /// The blocks to send and to receive. The rank's block for itself is left to the driver.
    Alltoall(fn(&mut Team, &Blocks, &Blocks)),
    /// The input, and where the result goes, which may be the rank's block of the input.
    ReduceScatter(fn(&mut Team, &Blocks, Region)),
}

/// Builds the schedule of `rank` for a valid problem.
pub(super) fn build(body: Body, problem: &Problem, rank: usize) -> Result<Schedule, PlanError> {
    problem.validate_rank(rank)?;
    let mut draft = Draft::new(problem, rank);
    let (input, output) = (draft.input, draft.output);
    let has_no_data = !matches!(body, Body::Barrier(_)) && problem.agreed_size() == Some(0);
    if problem.ranks() == 1 {
        // A lone rank's result is its input, which in place is already there.
        if !output.is_empty() {
            Team::whole(&mut draft).copy(input, output);
        }
    } else if has_no_data {
        // With no message to carry its size, a rank would succeed although its peers have data.
        disseminate(&mut Team::whole(&mut draft), &mut Vec::new());
    } else if matches!(body, Body::Barrier(_)) || problem.counts != Counts::Uniform(0) {
        run(body, &mut Team::whole(&mut draft), input, output);
    }
    let schedule = draft.finish();
    if schedule.shape().scratch_len > MAX_BYTES { Err(PlanError::TooLarge) } else { Ok(schedule) }
}

fn run(body: Body, team: &mut Team, input: Region, output: Region) {
    let (problem, me) = (team.problem(), team.me);
    let (root, in_place) = (problem.root, problem.in_place);
    let per_rank = |region| blocks(problem, region, |rank| problem.block_count(rank));
    match body {
        Body::Barrier(barrier) => barrier(team),
        Body::Rooted(collective) => collective(team, root, output),
        Body::Unrooted(collective) => collective(team, output),
        Body::Gather(gather) => {
            let all = per_rank(output);
            gather(team, root, if in_place && me == root { all.block(me) } else { input }, &all);
        }
        Body::Scatter(scatter) => {
            let all = per_rank(input);
            scatter(team, root, if in_place && me == root { all.block(me) } else { output }, &all);
        }
        Body::Allgather(allgather) => {
            let all = per_rank(output);
            allgather(team, if in_place { all.block(me) } else { input }, &all);
        }
        Body::Alltoall(alltoall) => {
            let recv = blocks(problem, output, |from| problem.recv_count(from, me));
            if in_place {
                let send = set_aside(team, &recv);
                alltoall(team, &send, &recv);
            } else {
                let send = blocks(problem, input, |to| problem.send_count(me, to));
                alltoall(team, &send, &recv);
                team.copy(send.block(me), recv.block(me));
            }
        }
        Body::ReduceScatter(reduce_scatter) if in_place => {
            // The start of the buffer is input until its block has been sent.
            let all = per_rank(output);
            let own = all.block(me);
            let result = if own.offset == 0 { own } else { team.scratch(own.len) };
            reduce_scatter(team, &all, result);
            team.copy(result, output.slice(0..own.len));
        }
        Body::ReduceScatter(reduce_scatter) => reduce_scatter(team, &per_rank(input), output),
    }
}

fn blocks(problem: &Problem, region: Region, count: impl Fn(usize) -> usize) -> Blocks {
    let (ranks, element_size) = (problem.ranks(), problem.element_size);
    match problem.counts {
        Counts::Uniform(count) => Blocks::equal(region, ranks, count * element_size),
        Counts::Own(_) => Blocks::equal(region, ranks, 0),
        _ => Blocks::listed(region, (0..ranks).map(|rank| count(rank) * element_size)),
    }
}

/// Copies the blocks for other ranks to scratch, one by one so that each can leave when ready.
fn set_aside(team: &mut Team, blocks: &Blocks) -> Blocks {
    let aside = blocks.moved(0..team.size, team.scratch(blocks.whole().len));
    for peer in team.others() {
        team.copy(blocks.block(peer), aside.block(peer));
    }
    aside
}
