//! Tells robot software what is on the table, where, and which one it is.
//!
//! ```
//! use tablesight::{Model, Pipeline, sim::Scene};
//!
//! let frame = Scene::demo(0.0).shoot(0).frame;
//! let observation = Pipeline::default().process(&frame, &Model::built_in());
//! for detection in &observation.detections {
//!     println!("{:?} at {}", detection.label, detection.bounds.centre());
//! }
//! assert_eq!(observation.detections.len(), 7);
//! ```
//!
//! The modules are listed in layers, and each imports only from those before it.

// Numbers, pixels and files.
pub mod random;
pub mod simd;

pub mod compact;
pub mod files;
pub mod geometry;
pub mod image;
mod kmeans;
pub mod svm;
pub mod weights;

// Cameras and what they see.
pub mod camera;
pub mod frame;

pub mod rectify;
pub mod sim;
pub mod view;

// Recognition. Nothing here opens a socket or depends on the clock.
pub mod describe;
pub mod segment;

pub mod model;

pub mod track;

pub mod observation;
pub mod pipeline;

// Data in, and learning from it.
pub mod bag;
pub mod doctor;
pub mod draw;
pub mod source;

pub mod dataset;

pub mod knowledge;
pub mod train;

pub mod evaluate;

// The daemon.
pub mod config;
pub mod engine;

pub mod grpc;
pub mod web;

pub mod daemon;

pub mod cli;

pub use frame::Frame;
pub use model::Model;
pub use pipeline::Pipeline;
