//! Launches kernels whose regions are written in Rust.

mod barriers;
mod c_api;
mod collectives;
mod grid;
mod kernel;
mod modules;
mod routines;
mod scheduling;
