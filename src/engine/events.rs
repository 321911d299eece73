//! The run's recent events, so that a reader who skips frames can catch up on them.

use std::collections::VecDeque;
use std::ops::Range;

use crate::observation::Event;

const CAPACITY: usize = 65_536;

#[derive(Debug, thiserror::Error)]
#[error("the reader fell more than {CAPACITY} events behind; subscribe again")]
pub struct Lagged;

#[derive(Default)]
pub(super) struct Log {
    events: VecDeque<Event>,
    /// How many have been dropped from the front.
    dropped: u64,
}

impl Log {
    /// Returns how many events there have been.
    pub fn append(&mut self, events: &[Event]) -> u64 {
        self.events.extend(events.iter().cloned());
        let excess = self.events.len().saturating_sub(CAPACITY);
        self.events.drain(..excess);
        self.dropped += excess as u64;
        self.dropped + self.events.len() as u64
    }

    pub fn range(&self, range: Range<u64>) -> Result<Vec<Event>, Lagged> {
        let start = range.start.checked_sub(self.dropped).ok_or(Lagged)?;
        Ok(self.events.range(start as usize..(range.end - self.dropped) as usize).cloned().collect())
    }
}
