//! The product as its users meet it: the library on simulated scenes, and the real binary.

mod bad_input;
mod calibration;
mod daemon;
mod faults;
mod fixture;
mod fuzz;
mod learned;
mod liblinear;
mod models;
mod protocols;
mod recordings;
mod segmentation;
mod teaching;
mod tracking;
