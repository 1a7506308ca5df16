//! The command, driven from outside as its users drive it. Linking needs `cc`.

mod arrays;
mod bindings;
mod build_script;
mod compile;
mod config;
mod cublas;
mod cudart;
mod examples;
mod exec;
mod failures;
mod hosts;
mod inputs;
mod inspect;
mod link;
mod outputs;
mod progress;
mod reproducible;
mod run;
mod support;
mod usage;
mod variables;
mod whole;
