//! The command, driven from outside as its users drive it. Linking needs `cc`.

mod bindings;
mod build_script;
mod compile;
mod config;
mod examples;
mod hosts;
mod inputs;
mod link;
mod reproducible;
mod run;
mod support;
