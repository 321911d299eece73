//! A track's label: when to ask the classifier again, and how its answers are smoothed.

use super::signature::Signature;
use crate::image::Region;
use crate::model::{Hypothesis, Label};

/// How much of a score comes from the newest answer.
const RATE: f32 = 0.4;

/// After a change, an object is described in this many frames running.
const SETTLE: u32 = 4;

/// An unchanged object is described again after about this many frames, in case the light drifted.
const REFRESH: u32 = 30;

/// A label stays until its score falls below this share of the threshold, or another leads it by this much.
const KEEP_SHARE: f32 = 0.6;
const LEAD: f32 = 0.15;

#[derive(Clone, Default)]
pub(super) struct Naming {
    /// Best first, but for the label, which leads while it is held.
    pub hypotheses: Vec<Hypothesis>,
    pub label: Option<Label>,
    /// How the object looked when it last changed.
    looks: Option<(Region, Signature)>,
    /// Frames until the next description, and descriptions until it has settled.
    wait: u32,
    unsettled: u32,
}

impl Naming {
    /// Whether the object has to be described in this frame. `stagger` spreads refreshes over frames.
    pub fn is_due(&mut self, region: Region, signature: &Signature, handled: bool, stagger: u32) -> bool {
        if handled && self.looks.is_some() {
            return false;
        }
        if self.looks.as_ref().is_none_or(|(old, looks)| old.iou(&region) < 0.8 || looks.likeness(signature) < 0.93) {
            (self.looks, self.unsettled) = (Some((region, signature.clone())), SETTLE);
        }
        let due = self.unsettled > 0 || self.wait == 0;
        self.wait = if due { REFRESH + stagger % 8 } else { self.wait - 1 };
        self.unsettled = self.unsettled.saturating_sub(1);
        due
    }

    pub fn update(&mut self, answer: Vec<Hypothesis>, min_score: f32) {
        let (count, rate) = (answer.len(), if self.hypotheses.is_empty() { 1.0 } else { RATE });
        let leader = answer.first().map(|best| best.label.clone());
        self.hypotheses.iter_mut().for_each(|old| old.score *= 1.0 - rate);
        for new in answer {
            match self.hypotheses.iter_mut().find(|old| old.label == new.label) {
                Some(old) => old.score += rate * new.score,
                None => self.hypotheses.push(Hypothesis { score: rate * new.score, ..new }),
            }
        }
        self.hypotheses.sort_by(|a, b| b.score.total_cmp(&a.score));
        self.hypotheses.truncate(count);

        let best = self.hypotheses.first().filter(|best| best.score >= min_score);
        let held = self.hypotheses.iter().position(|own| {
            Some(&own.label) == self.label.as_ref()
                && own.score >= KEEP_SHARE * min_score
                && best.is_none_or(|best| best.score < own.score + LEAD)
        });
        match held {
            Some(held) => self.hypotheses[..=held].rotate_right(1),
            None => self.label = best.map(|best| best.label.clone()),
        }
        // An answer that disagrees is checked in the next frame, not at the next refresh.
        if leader.as_ref() != self.hypotheses.first().map(|best| &best.label) {
            self.wait = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_rides_out_one_bad_answer_and_yields_to_two() {
        let answer = |cup: f32| {
            [("cup", cup), ("bowl", 0.95 - cup)]
                .map(|(label, score)| Hypothesis { label: Label::new(label).unwrap(), score })
                .to_vec()
        };
        let mut naming = Naming::default();
        let labels = [0.9, 0.05, 0.9, 0.45, 0.9, 0.9, 0.05, 0.05].map(|cup| {
            naming.update(answer(cup), 0.5);
            naming.label.as_ref().unwrap().to_string()
        });
        assert_eq!(labels, ["cup", "cup", "cup", "cup", "cup", "cup", "cup", "bowl"]);
    }
}
