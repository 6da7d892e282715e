//! From an exchange's arguments to its mail and its first stage.

use mpi::Rank;

use super::codec::Codec;
use super::options::{Options, check_ranks};
use super::program::ExchangeProgram;
use super::report::ExchangeReport;
use super::schedules::Route;
use super::{Mode, Sources};
use crate::comm::{Ended, check_element};
use crate::engine::{Call, Kind, Launch, Lengths, Mail, Remains};
use crate::{Comm, Error, Op};

/// An exchange of one stage needs no program, unless it is to be reported.
#[inline]
#[track_caller]
pub(super) fn start<C: Codec, B>(
    comm: &Comm,
    options: &Options,
    messages: Vec<(Rank, C::Message)>,
    conclude: fn(Remains) -> Ended<B>,
) -> Op<B> {
    let call = Call { element: C::element(), ..Call::new::<C::Element>(Kind::EXCHANGE) };
    let mut mail =
        Mail::new::<C::Element>(Call { label: comm.label().cloned(), ..call }, options.size_limit);
    let mut report = ExchangeReport::begin(comm, options.sources.name(), &mut mail);
    let refusal = post::<C>(comm, options, messages, &mut mail).err();
    report.iter_mut().for_each(|report| report.note_sent(&mail));

    let route =
        Route::to(matches!(options.sources, Sources::Given(_)), comm.group().size, comm.engine());
    let (terms, window) = (options.terms(), options.max_pending.min(u32::MAX as usize));
    let is_staged = options.takes_census() || options.mode == Mode::Collective;
    let program = (is_staged || report.is_some())
        .then(|| ExchangeProgram::start(comm, options, report, is_staged) as _);
    let draw = |launch: &Launch<'_>| {
        let peers = launch.mail.as_ref().map_or([&[][..]; 2], |mail| mail.peers());
        Ok(route.blueprint((comm.group().rank, comm.group().size), peers, window, terms))
    };
    let (mail, variant, lengths) = (Some(mail), window << 8 | usize::from(terms), Lengths::OfMail);
    let launch = Launch { mail, variant, lengths, program, refusal, ..Launch::new(call) };
    comm.start_mail(launch, (!is_staged).then_some(draw), conclude)
}

/// Checks the call, and delivers the message for this rank.
#[inline]
fn post<C: Codec>(
    comm: &Comm,
    options: &Options,
    mut messages: Vec<(Rank, C::Message)>,
    mail: &mut Mail,
) -> Result<(), Error> {
    comm.check_unforced().and(check_element::<C::Element>())?;
    if options.max_pending == 0 {
        return Err(Error::argument("max_pending must be at least 1"));
    }
    messages.sort_unstable_by_key(|&(to, _)| to);
    check_ranks("destination", messages.iter().map(|&(to, _)| to), comm.size())?;
    let me = comm.rank();
    if let Sources::Given(sources) = &options.sources {
        check_ranks("source", sources.iter().copied(), comm.size())?;
        match (messages.iter().any(|&(to, _)| to == me), sources.contains(&me)) {
            (true, false) => {
                return Err(Error::argument(format_args!(
                    "rank {me} sends to itself, but is not among its own sources"
                )));
            }
            (false, true) => {
                return Err(Error::argument(format_args!(
                    "rank {me} is among its own sources, but does not send to itself"
                )));
            }
            _ => mail
                .sources
                .extend(sources.iter().filter(|&&from| from != me).map(|&from| from as usize)),
        }
    }
    for message in messages {
        match C::seal(message)? {
            (to, elements) if to == me => mail.keep(to as usize, elements)?,
            (to, elements) => mail.post(to as usize, elements),
        }
    }
    Ok(())
}
