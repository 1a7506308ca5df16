//! `ptxaot exec` preloads this library, which stands in front of a few functions of NVIDIA's other libraries.
//!
//! A program that is linked with those finds the functions that are exported here. One that looks them up is answered by
//! [`lookup`]. It also keeps `exec`'s adjustments within Python's reach.

#![cfg(all(target_os = "linux", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]

mod cudnn;
mod cupti;
mod line_information;
mod lookup;
mod python_path;
