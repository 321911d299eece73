//! Which object is which, from frame to frame.
//!
//! Tracks live in the table's plane. The camera's motion is taken out first; then objects are
//! matched to tracks by place and looks, and what is left over by looks alone.

mod life;
mod motion;
mod naming;
mod signature;

use ndarray::Array2;
use rayon::prelude::*;

pub use life::Change;

use crate::frame::Frame;
use crate::geometry::{Pose, Rectangle};
use crate::model::{Hypothesis, Label};
use crate::segment::{MAX_OBJECTS, Object, Segmentation};
use life::Track;
use motion::{Motion, Pair, Scenery};
use naming::Naming;
use signature::Signature;

/// The least likeness of a match in the expected place, and of one anywhere else.
const LIKENESS_IN_PLACE: f32 = 0.45;
const LIKENESS_ELSEWHERE: f32 = 0.8;

const FRAMES_TO_SETTLE: u32 = 4;

/// Past this many tracks, those unseen for longest are dropped.
const MAX_TRACKS: usize = 2 * MAX_OBJECTS;

/// An object of the latest frame, as the tracker sees it.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    pub id: u64,
    /// Whether an arm touches it in the picture.
    pub handled: bool,
    /// Whether its label needs a fresh description.
    pub due: bool,
}

/// What is known of a track, smoothed over time.
pub struct State<'a> {
    pub footprint: Rectangle,
    pub height: f32,
    pub label: Option<&'a Label>,
    pub hypotheses: &'a [Hypothesis],
}

#[derive(Default)]
pub struct Tracker {
    /// In order of id.
    tracks: Vec<Track>,
    last_id: u64,
    scenery: Scenery,
    motion: Motion,
    /// Frames until the camera counts as resting.
    unsteady: u32,
    base_from_table: Option<Pose>,
}

impl Tracker {
    /// Returns a sighting for each of the frame's objects, and what changed for which track.
    pub fn update(
        &mut self,
        frame: &Frame,
        found: &Segmentation,
        with_color: bool,
    ) -> (Vec<Sighting>, Vec<(u64, Change)>) {
        self.tracks.retain(|track| track.is_alive(frame.time));
        let is_handled =
            |object: &Object| found.arms.iter().any(|arm| arm.is_near(&object.mask, frame.size().0 / 100 + 1));
        let handled: Vec<bool> = found.objects.iter().map(is_handled).collect();
        let signatures: Vec<Signature> = found
            .objects
            .par_iter()
            .zip(&handled)
            .map(|(object, &handled)| Signature::of(object, frame, with_color, handled))
            .collect();
        let likeness = Array2::from_shape_fn((signatures.len(), self.tracks.len()), |(object, track)| {
            signatures[object].likeness(&self.tracks[track].signature)
        });

        let still = self.follow_camera(frame, found, &likeness, with_color);
        let matches = self.assign(&found.objects, &likeness, &handled);

        let mut changes = Vec::new();
        for (index, track) in self.tracks.iter_mut().enumerate() {
            if !matches.contains(&Some(index)) {
                changes.extend(track.miss(frame, found).map(|change| (track.id, change)));
            }
        }
        let mut sightings = Vec::new();
        for (index, (object, signature)) in found.objects.iter().zip(&signatures).enumerate() {
            let track = matches[index].unwrap_or_else(|| {
                self.last_id += 1;
                self.tracks.push(Track::new(self.last_id, object, signature.clone()));
                self.tracks.len() - 1
            });
            let (track, handled) = (&mut self.tracks[track], handled[index]);
            changes.extend(track.see(object, signature, frame.time, handled, still).map(|change| (track.id, change)));
            sightings.push(Sighting {
                id: track.id,
                handled,
                due: track.naming.is_due(object.mask.region(), signature, handled, track.id as u32),
            });
        }
        changes.extend(self.evict());
        (sightings, changes)
    }

    /// Carries the tracks into this frame's table coordinates. Returns whether the camera rests.
    fn follow_camera(&mut self, frame: &Frame, found: &Segmentation, likeness: &Array2<f32>, with_color: bool) -> bool {
        let looks_still = self.scenery.is_still(frame, found, with_color);
        let base_from_table =
            frame.base_from_camera.map(|base_from_camera| base_from_camera * found.support.table_from_camera.inverse());
        let still;
        (self.motion, still) = match (base_from_table, std::mem::replace(&mut self.base_from_table, base_from_table)) {
            (Some(now), Some(before)) => (motion::flatten(now.inverse() * before), looks_still),
            _ => {
                let pair = |((object, track), &likeness): ((usize, usize), &f32)| {
                    let (seen, known) = (&found.objects[object], &self.tracks[track]);
                    let is_exact = !seen.truncated && seen.measured && known.is_exact;
                    let weight =
                        likeness * if is_exact { 1.0 } else { 0.3 } * if known.announced.is_some() { 1.0 } else { 0.6 };
                    (likeness > LIKENESS_IN_PLACE).then_some(Pair {
                        object,
                        before: known.last_place,
                        now: seen.footprint.centre,
                        weight,
                    })
                };
                let pairs: Vec<Pair> = likeness.indexed_iter().filter_map(pair).collect();
                let estimate = motion::estimate(&pairs, self.motion);
                // Over a bare table the scenery shows no motion, and only the objects do.
                if looks_still && !motion::is_unanimous(&estimate, &pairs) {
                    (Motion::identity(), true)
                } else {
                    (estimate, false)
                }
            }
        };
        self.tracks.iter_mut().for_each(|track| track.follow_camera(&self.motion));
        self.unsteady = if still { self.unsteady.saturating_sub(1) } else { FRAMES_TO_SETTLE };
        self.unsteady == 0
    }

    /// For each object, the index of its track. The best matches are made first.
    fn assign(&self, objects: &[Object], likeness: &Array2<f32>, handled: &[bool]) -> Vec<Option<usize>> {
        let rate = |((object, index), &likeness): ((usize, usize), &f32)| {
            let (seen, track) = (&objects[object].footprint, &self.tracks[index]);
            let expected =
                [0.0, 1.0].map(|frames| (seen.centre - track.footprint.centre - track.velocity * frames).norm());
            let reach = 0.04 + seen.size.x.max(track.footprint.size.x) / 2.0 + track.velocity.norm();
            let miss = expected[0].min(expected[1]) / reach;
            // An established track is preferred to a glimpse that may be a piece of it.
            let standing = 0.85 + 0.15 * (track.sightings.min(20) as f32 / 20.0);
            if miss < 1.0 && likeness > LIKENESS_IN_PLACE * if handled[object] { 0.6 } else { 1.0 } {
                Some((2.0 + likeness * standing * (1.0 - 0.6 * miss), object, index))
            } else {
                // One that is merely out of sight is still where it was, so a twin is not taken for it.
                let is_free = track.announced.is_none() || track.unseen < 10 || miss < 2.0;
                (likeness > LIKENESS_ELSEWHERE && is_free).then_some((
                    likeness * standing + 0.2 / (1.0 + miss),
                    object,
                    index,
                ))
            }
        };
        let mut rated: Vec<(f32, usize, usize)> = likeness.indexed_iter().filter_map(rate).collect();
        rated.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut matches, mut taken) = (vec![None; objects.len()], vec![false; self.tracks.len()]);
        for (_, object, track) in rated {
            if matches[object].is_none() && !taken[track] {
                (matches[object], taken[track]) = (Some(track), true);
            }
        }
        matches
    }

    /// Retires the tracks past the limit; the next frame drops them.
    fn evict(&mut self) -> Vec<(u64, Change)> {
        let excess = self.tracks.len().saturating_sub(MAX_TRACKS);
        let mut oldest: Vec<&mut Track> = self.tracks.iter_mut().collect();
        oldest.sort_by_key(|track| std::cmp::Reverse(track.unseen));
        let retire = |track: &mut Track| {
            (track.sightings, track.unseen) = (0, u32::MAX);
            track.announced.take().map(|_| (track.id, Change::Removed))
        };
        oldest.into_iter().take(excess).filter_map(retire).collect()
    }

    fn index(&self, id: u64) -> usize {
        self.tracks.binary_search_by_key(&id, |track| track.id).expect("the id is from the latest update")
    }

    /// Takes in the classifier's answer for a track of the latest update.
    pub fn name(&mut self, id: u64, answer: Vec<Hypothesis>, min_score: f32) {
        let index = self.index(id);
        self.tracks[index].naming.update(answer, min_score);
    }

    /// Forgets every label, for a new model.
    pub fn clear_names(&mut self) {
        self.tracks.iter_mut().for_each(|track| track.naming = Naming::default());
    }

    /// The state of a track of the latest update.
    pub fn state(&self, id: u64) -> State<'_> {
        let track = &self.tracks[self.index(id)];
        State {
            footprint: track.footprint,
            height: track.height,
            label: track.naming.label.as_ref(),
            hypotheses: &track.naming.hypotheses,
        }
    }
}
