//! How much may be on its way to one peer.
//!
//! Whatever exceeds what the link holds only queues there, and delays every credit, notice and other
//! operation behind it. So while both sides poll without pause, the window follows the round trip of
//! the credits and keeps that queue near a millisecond. A side that polls seldom needs a wide one.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

/// The window grows while a round trip exceeds the best by less than half of this, and shrinks
/// while it does by more.
const QUEUEING: Duration = Duration::from_millis(1);

/// A credit comes a poll late, so a window must last for two pauses. This does at 400 Mbit/s.
const BYTES_PER_MICROSECOND_AWAY: usize = 100;
/// After a longer pause the peers are told, and use their widest windows.
const LONG_PAUSE_MICROSECONDS: u32 = 2000;

/// The microseconds for which this process was away before its present poll.
#[derive(Clone, Copy, Default)]
pub(super) struct Pause(u32);

impl Pause {
    #[inline(always)]
    pub fn new(time: Duration) -> Self {
        Self(if time.as_secs() > 0 { 1_000_000 } else { time.subsec_micros() })
    }

    pub fn is_long(self) -> bool {
        self.0 > LONG_PAUSE_MICROSECONDS
    }
}

pub(super) struct Window {
    bounds: RangeInclusive<usize>,
    adapted: usize,
    /// Sent, and not yet given credit for.
    in_flight: usize,
    /// The part of that for which no credit has been asked.
    unasked: usize,
    /// When a credit was asked for, and how much credit is due until it has come.
    probe: Option<(Instant, usize)>,
    best_round_trip: Duration,
    peer_polls_seldom: bool,
}

impl Window {
    pub fn new(least: usize, most: usize) -> Self {
        Self {
            bounds: least..=most,
            adapted: least,
            in_flight: 0,
            unasked: 0,
            probe: None,
            best_round_trip: Duration::MAX,
            peer_polls_seldom: false,
        }
    }

    #[inline(always)]
    fn width(&self, pause: Pause) -> usize {
        let (bridging, widest) =
            (pause.0 as usize * BYTES_PER_MICROSECOND_AWAY, *self.bounds.end());
        if self.peer_polls_seldom { widest } else { self.adapted.max(bridging).min(widest) }
    }

    /// Whether a frame of `cost` may go, and if so whether it asks for credit.
    #[inline(always)]
    pub fn admit(&self, cost: usize, pause: Pause) -> Option<bool> {
        let width = self.width(pause);
        // A window that has shrunk may be full with no credit to come.
        (self.in_flight < width || self.in_flight <= self.unasked)
            .then_some(self.unasked + cost >= width / 4)
    }

    #[inline(always)]
    pub fn count_sent(&mut self, cost: usize, asked: bool) {
        self.in_flight += cost;
        self.unasked = if asked { 0 } else { self.unasked + cost };
        if asked && self.probe.is_none() && self.bounds.start() < self.bounds.end() {
            self.probe = Some((Instant::now(), self.in_flight));
        }
    }

    /// Stops waiting for the credit that was asked for, because a frame may be lost.
    pub fn write_off(&mut self) {
        (self.in_flight, self.unasked, self.probe) = (0, 0, None);
    }

    pub fn count_credit(&mut self, credit: usize, peer_polls_seldom: bool) {
        self.in_flight = self.in_flight.saturating_sub(credit);
        self.peer_polls_seldom = peer_polls_seldom;
        match self.probe.take() {
            Some((asked, due)) if due > credit => self.probe = Some((asked, due - credit)),
            Some((asked, _)) => self.adapt(asked.elapsed()),
            None => {}
        }
    }

    fn adapt(&mut self, round_trip: Duration) {
        self.best_round_trip = self.best_round_trip.min(round_trip);
        let queueing = round_trip - self.best_round_trip;
        if queueing < QUEUEING / 2 {
            self.adapted = (self.adapted + self.adapted / 4).min(*self.bounds.end());
        } else if queueing > QUEUEING {
            self.adapted = (self.adapted / 2).max(*self.bounds.start());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOUNDS: (usize, usize) = (32 << 10, 1 << 20);

    /// The width after many round trips of a link with this latency and rate.
    fn settled(latency: Duration, bytes_per_second: f64) -> usize {
        let mut window = Window::new(BOUNDS.0, BOUNDS.1);
        window.adapt(latency);
        for _ in 0..100 {
            window.adapt(
                latency.max(Duration::from_secs_f64(window.adapted as f64 / bytes_per_second)),
            );
        }
        window.adapted
    }

    #[test]
    fn a_slow_link_gets_a_narrow_window_and_a_fast_or_long_one_a_wide() {
        assert_eq!(settled(Duration::from_micros(100), 25e6), BOUNDS.0);
        assert_eq!(settled(Duration::from_micros(100), 1e10), BOUNDS.1);
        assert_eq!(settled(Duration::from_millis(20), 1e8), BOUNDS.1);
    }

    #[test]
    fn a_credit_from_before_a_write_off_does_not_close_the_window() {
        let mut window = Window::new(BOUNDS.0, BOUNDS.1);
        window.count_sent(20 << 10, true);
        window.write_off();
        window.count_sent(60 << 10, false);
        window.count_credit(20 << 10, false);
        assert_eq!(window.admit(1, Pause(0)), Some(true));
    }

    #[test]
    fn a_window_bridges_the_pauses_of_either_side() {
        let mut window = Window::new(BOUNDS.0, BOUNDS.1);
        let widths = [10, 1_000, 60_000_000]
            .map(|micros| window.width(Pause::new(Duration::from_micros(micros))));
        assert_eq!(widths, [BOUNDS.0, 100_000, BOUNDS.1]);
        window.count_credit(0, true);
        assert_eq!(window.width(Pause(0)), BOUNDS.1);
    }

    #[test]
    fn a_window_that_narrows_still_asks_for_credit() {
        let mut window = Window::new(BOUNDS.0, BOUNDS.1);
        assert_eq!(window.admit(48 << 10, Pause(3000)), Some(false));
        window.count_sent(48 << 10, false);
        assert_eq!(window.admit(1, Pause(0)), Some(true));
        window.count_sent(1, true);
        assert_eq!(window.admit(1, Pause(0)), None);
    }
}
