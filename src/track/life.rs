//! One object's life: where it is, and when it appeared, moved and was removed.

use std::time::Duration;

use super::motion::{self, Motion};
use super::naming::Naming;
use super::signature::Signature;
use crate::frame::Frame;
use crate::geometry::{Rectangle, Vec2, transform};
use crate::segment::{Object, Segmentation};

/// An object is announced once it is seen in this many frames running, and removed once its
/// place is seen empty in this many.
const FRAMES_TO_APPEAR: u32 = 3;
const FRAMES_TO_REMOVE: u32 = 8;

/// A move is announced when the object rests this far from its last announced place, and along
/// the way each time it has come this far. In metres.
const MIN_MOVE: f32 = 0.02;
const MOVE_STEP: f32 = 0.1;

/// About how far noise shifts a box, in metres. Smaller steps are smoothed, and larger ones followed.
const JITTER: f32 = 0.008;

/// How long an object is remembered: after its removal, and while its place cannot be seen.
const MEMORY_REMOVED: Duration = Duration::from_secs(60);
const MEMORY_HIDDEN: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Appeared,
    Moved,
    Removed,
}

/// Places are in the table frame of the latest frame.
#[derive(Clone)]
pub(super) struct Track {
    pub id: u64,
    pub signature: Signature,
    pub naming: Naming,
    pub footprint: Rectangle,
    pub height: f32,
    /// Where it was last seen, without smoothing, and whether all of it was measured then.
    pub last_place: Vec2,
    pub is_exact: bool,
    /// Metres a frame.
    pub velocity: Vec2,
    /// Frames in which it was seen, and frames since the last of them.
    pub sightings: u32,
    pub unseen: u32,
    pub last_seen: Duration,
    /// Where clients were last told that it is; `None` before it appears and after its removal.
    pub announced: Option<Vec2>,
    was_measured: bool,
    streak: u32,
    absences: u32,
}

impl Track {
    pub fn new(id: u64, object: &Object, signature: Signature) -> Self {
        let (footprint, height) = (object.footprint, object.height);
        Self {
            id,
            signature,
            naming: Naming::default(),
            footprint,
            height,
            last_place: footprint.centre,
            is_exact: false,
            velocity: Vec2::zeros(),
            sightings: 0,
            unseen: 0,
            last_seen: Duration::ZERO,
            announced: None,
            was_measured: false,
            streak: 0,
            absences: 0,
        }
    }

    pub fn follow_camera(&mut self, motion: &Motion) {
        self.footprint.centre = motion::apply(motion, self.footprint.centre);
        self.last_place = motion::apply(motion, self.last_place);
        self.announced = self.announced.map(|place| motion::apply(motion, place));
        (self.footprint.axis, self.velocity) = (motion.rotation * self.footprint.axis, motion.rotation * self.velocity);
    }

    /// Takes in a sighting. `handled` says that an arm is on the object, `still` that the camera rests.
    pub fn see(
        &mut self,
        object: &Object,
        signature: &Signature,
        time: Duration,
        handled: bool,
        still: bool,
    ) -> Option<Change> {
        let seen = object.footprint_near(self.footprint.axis);
        let step = seen.centre - self.footprint.centre;
        let returned = self.unseen > FRAMES_TO_REMOVE;
        self.velocity = if self.unseen > 0 { Vec2::zeros() } else { self.velocity.lerp(&step, 0.5) };
        // A hand hides a part of the object, which would shrink its box and shift it.
        let resting = (self.footprint.size.x - seen.size.x).max(0.0) / 2.0 + JITTER;
        if !handled || step.norm() > resting {
            self.smooth(
                seen,
                object.height,
                if returned { 1.0 } else { (step.norm() / (2.0 * JITTER)).clamp(0.25, 1.0) },
                handled,
            );
        }
        self.signature.absorb(signature);
        let was_exact = std::mem::replace(&mut self.is_exact, object.measured && !object.truncated && !handled);
        (self.last_place, self.was_measured) = (object.footprint.centre, self.was_measured || object.measured);
        (self.sightings, self.streak, self.unseen, self.absences, self.last_seen) =
            (self.sightings + 1, self.streak + 1, 0, 0, time);

        let place = self.footprint.centre;
        let change = match &mut self.announced {
            None => (self.streak >= FRAMES_TO_APPEAR).then_some(Change::Appeared),
            Some(announced) => {
                let distance = (place - *announced).norm();
                // Seen from elsewhere, or cut by the picture's edge, a box shifts although nothing moved.
                let uncertain = if self.is_exact && was_exact { 0.0 } else { self.footprint.size.x / 2.0 }
                    + if still { 0.0 } else { 2.0 * MIN_MOVE };
                if !still && distance < MIN_MOVE + uncertain {
                    *announced = announced.lerp(&place, if was_exact { 0.3 } else { 1.0 });
                }
                let rests = self.velocity.norm() < 0.002 && !handled;
                (distance > uncertain + if rests { MIN_MOVE } else { MOVE_STEP }).then_some(Change::Moved)
            }
        };
        self.announced = change.map(|_| place).or(self.announced);
        change
    }

    fn smooth(&mut self, new: Rectangle, height: f32, rate: f32, keep_size: bool) {
        let old = self.footprint;
        self.footprint.centre = old.centre.lerp(&new.centre, rate);
        if keep_size {
            return;
        }
        // A box is the same after a half turn, and after a quarter turn with its sides exchanged.
        let across = Vec2::new(-new.axis.y, new.axis.x);
        let (axis, size) = if new.axis.dot(&old.axis).abs() >= across.dot(&old.axis).abs() {
            (new.axis, new.size)
        } else {
            (across, new.size.yx())
        };
        let rate = if (size - old.size).amax().max((height - self.height).abs()) > 2.0 * JITTER {
            rate.max(0.6)
        } else {
            rate
        };
        self.footprint.axis = old.axis.lerp(&(axis * axis.dot(&old.axis).signum()), rate).normalize();
        self.footprint.size = old.size.lerp(&size, rate);
        self.height += rate * (height - self.height);
        if self.footprint.size.y > 1.1 * self.footprint.size.x {
            self.footprint = Rectangle {
                axis: Vec2::new(-self.footprint.axis.y, self.footprint.axis.x),
                size: self.footprint.size.yx(),
                ..self.footprint
            };
        }
    }

    /// Takes in a frame that does not show the object.
    pub fn miss(&mut self, frame: &Frame, found: &Segmentation) -> Option<Change> {
        (self.streak, self.unseen) = (0, self.unseen.saturating_add(1));
        self.absences += u32::from(self.place_is_in_view(frame, found));
        let gone = self.absences >= FRAMES_TO_REMOVE || frame.time.abs_diff(self.last_seen) > MEMORY_HIDDEN;
        self.announced.take_if(|_| gone).map(|_| Change::Removed)
    }

    fn place_is_in_view(&self, frame: &Frame, found: &Segmentation) -> bool {
        let centre =
            transform(&found.support.table_from_camera.inverse(), self.footprint.centre.push(self.height / 2.0));
        let pixel = frame.intrinsics().project(centre);
        let Some(z) = frame.depth().nearest(pixel.x, pixel.y).filter(|_| centre.z > 0.0) else { return false };
        let spot = crate::image::Region { x: pixel.x as usize, y: pixel.y as usize, width: 1, height: 1 }
            .grown(frame.size().0 / 50, frame.size());
        // Something too near the camera has no depth, and so cannot be seen to be in front.
        let blind =
            found.objects.iter().filter(|object| !object.measured && self.was_measured).map(|object| &object.mask);
        let is_covered =
            found.arms.iter().chain(blind).any(|cover| spot.pixels().step_by(7).any(|(x, y)| cover.contains(x, y)));
        let is_blank = self.was_measured && spot.pixels().all(|pixel| frame.depth()[pixel] == 0.0);
        !is_covered
            && !is_blank
            && (z == 0.0 || z > centre.z - self.footprint.size.push(self.height).norm() / 2.0 - 0.03)
    }

    /// Whether it is worth remembering. A glimpse is not, and a removed object is for a while.
    pub fn is_alive(&self, now: Duration) -> bool {
        self.announced.is_some()
            || if self.sightings < FRAMES_TO_APPEAR {
                self.unseen < FRAMES_TO_APPEAR
            } else {
                now.abs_diff(self.last_seen) < MEMORY_REMOVED
            }
    }
}
