//! Stand-ins for stages that are not there yet. To hook one up, import `crate::NAME` instead of
//! `super::pending::NAME` and delete it here.

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::ptx::Module;
use crate::source::Sources;

fn missing<T>(stage: &str) -> Result<T, Diagnostics> {
    Err(Diagnostic::unplaced(format!("this build has no {stage}")).into_unsupported().into())
}

pub mod backend {
    pub struct Target;

    impl Target {
        pub fn new(_: Option<&str>, _: Option<&str>) -> Result<Self, String> {
            Ok(Self)
        }
    }

    pub enum Loaded {}

    impl Loaded {
        pub fn descriptor(&self) -> &ptxaot_runtime::abi::Module {
            match *self {}
        }
    }
}

pub mod pipeline {
    use super::*;

    pub struct Settings {
        pub target: backend::Target,
        pub max_lanes: Option<u32>,
    }

    pub enum Form {
        Ssa,
        Regions,
        Vector,
        Clif,
        Asm,
        Remarks,
    }

    pub fn object(_: &Module, _: &Sources, _: &Settings, _: &str) -> Result<Vec<u8>, Diagnostics> {
        missing("back end")
    }

    pub fn load(_: &Module, _: &Sources, _: &Settings) -> Result<backend::Loaded, Diagnostics> {
        missing("back end")
    }

    pub fn print(_: &Module, _: &Sources, _: &Settings, _: Form) -> Result<String, Diagnostics> {
        missing("back end")
    }
}
