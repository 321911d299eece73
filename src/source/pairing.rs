//! Pairs colour and depth pictures that arrive apart, by nearest timestamp.

use std::collections::VecDeque;
use std::time::Duration;

/// Pictures further apart than this are never a pair.
const MAX_GAP: Duration = Duration::from_millis(50);

/// The most pictures of one stream that wait for the other.
const MAX_WAITING: usize = 32;

pub(super) struct Stream<T> {
    waiting: VecDeque<(Duration, T)>,
    last: Option<Duration>,
    /// The shortest interval seen, or zero before there is one.
    period: Duration,
}

impl<T> Stream<T> {
    fn new() -> Self {
        Self { waiting: VecDeque::new(), last: None, period: Duration::ZERO }
    }

    pub fn push(&mut self, time: Duration, picture: T) {
        match self.last.replace(time) {
            Some(last) if time < last => self.waiting.clear(),
            Some(last) if self.period.is_zero() || time - last < self.period => self.period = time - last,
            _ => {}
        }
        if self.waiting.len() == MAX_WAITING {
            self.waiting.pop_front();
        }
        self.waiting.push_back((time, picture));
    }

    /// Whether the first picture, which is `gap` older than one at `target`, is this stream's
    /// nearest to that; `None` if a nearer one may yet come.
    fn is_nearest(&self, gap: Duration, target: Duration, ended: bool) -> Option<bool> {
        match self.waiting.get(1) {
            _ if gap > MAX_GAP => Some(false),
            Some((next, _)) => Some(next.abs_diff(target) >= gap),
            None => (ended || gap <= self.period / 2).then_some(true),
        }
    }
}

pub(super) struct Pairing<C, D> {
    pub color: Stream<C>,
    pub depth: Stream<D>,
}

impl<C, D> Pairing<C, D> {
    pub fn new() -> Self {
        Self { color: Stream::new(), depth: Stream::new() }
    }

    /// The next certain pair, with the colour's time. `ended` says that no more pictures will come.
    pub fn pop(&mut self, ended: bool) -> Option<(Duration, C, D)> {
        loop {
            let (color, depth) = (self.color.waiting.front()?.0, self.depth.waiting.front()?.0);
            let gap = color.abs_diff(depth);
            if color < depth && !self.color.is_nearest(gap, depth, ended)? {
                self.color.waiting.pop_front();
            } else if color >= depth && !self.depth.is_nearest(gap, color, ended)? {
                self.depth.waiting.pop_front();
            } else {
                return Some((color, self.color.waiting.pop_front()?.1, self.depth.waiting.pop_front()?.1));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn pictures_pair_with_their_own_instant_at_any_rate_offset_and_start() {
        let mut rng = crate::random::seeded(9);
        for _ in 0..200 {
            let period = [11_111, 33_333, 66_666][rng.random_range(0..3)];
            let (offset, late_start) = (rng.random_range(-0.45..0.45) * period as f64, rng.random_range(0..4));
            let time = |index: u64, offset: f64| {
                Duration::from_micros(((index + 1) * period).saturating_add_signed(offset as i64))
            };
            let (mut pairing, mut pairs) = (Pairing::new(), Vec::new());
            for index in 0..20 {
                pairing.color.push(time(index, 0.0), index);
                pairs.extend(pairing.pop(false));
                if index >= late_start {
                    pairing.depth.push(time(index, offset), index);
                    pairs.extend(pairing.pop(false));
                }
            }
            pairs.extend(std::iter::from_fn(|| pairing.pop(true)));
            assert_eq!(pairs, (late_start..20).map(|index| (time(index, 0.0), index, index)).collect::<Vec<_>>());
        }
    }
}
