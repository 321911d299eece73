//! The gRPC service. Only this module and the viewer know protobuf.

mod decode;
mod encode;
mod service;

pub use encode::{Context, detection_frame};
pub use service::{MAX_MESSAGE_BYTES, Service, admit_recognize};

/// The messages, client and server generated from `proto/`.
#[allow(clippy::all, reason = "generated code")]
pub mod proto {
    tonic::include_proto!("tablesight.v1");
    include!(concat!(env!("OUT_DIR"), "/tablesight.v1.serde.rs"));

    /// The compiled proto, for reflection.
    pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
}
