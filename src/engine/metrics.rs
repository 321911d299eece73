//! Counters for Prometheus, which the status call reads too.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::observation::Observation;

pub struct Metrics {
    pub processed: Counter,
    pub dropped: Counter,
    pub(super) source_errors: Counter,
    pub(super) streaming: Gauge,
    detections: Gauge,
    frame_seconds: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        let [processed, dropped, source_errors] = std::array::from_fn(|_| Counter::default());
        Self {
            processed,
            dropped,
            source_errors,
            streaming: Gauge::default(),
            detections: Gauge::default(),
            frame_seconds: Histogram::new(exponential_buckets(0.001, 2.0, 10)),
        }
    }
}

impl Metrics {
    pub(super) fn record(&self, observation: &Observation) {
        self.processed.inc();
        self.detections.set(observation.detections.len() as i64);
        self.frame_seconds.observe(observation.timings.total.as_secs_f64());
    }

    /// In the OpenMetrics text format.
    pub fn encode(&self) -> String {
        let (mut registry, mut text) = (Registry::with_prefix("tablesight"), String::new());
        registry.register("frames_processed", "Frames that were recognised", self.processed.clone());
        registry.register("frames_dropped", "Frames replaced by a newer one while they waited", self.dropped.clone());
        registry.register(
            "source_errors",
            "Times that the camera failed or could not be opened",
            self.source_errors.clone(),
        );
        registry.register("source_up", "Whether frames are coming", self.streaming.clone());
        registry.register("detections", "Objects in the latest frame", self.detections.clone());
        registry.register("frame_seconds", "Time from decoded pixels to the result", self.frame_seconds.clone());
        prometheus_client::encoding::text::encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}
