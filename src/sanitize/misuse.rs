//! Copies, fills and frees that the host has been refused. Its call returns an error, which programs often ignore.
//!
//! An address that is in no region is no finding, since a program may be asking whether it is the device's.

use super::environment::Environment;
use super::findings::{Check, Doer, Report};
use super::regions::Region;
use super::wording::access;
use crate::interp::memory::Intent;
use std::ops::Range;

impl Environment {
    pub fn refused_access(&self, bytes: Range<u64>, writes: bool) {
        let regions = self.regions();
        let Some(region) = regions.holding(bytes.start) else { return };
        let title = match region.freed {
            Some(_) => "use after free",
            None if bytes.end > region.bytes.end => "out-of-bounds access",
            None => return,
        };
        let access = access(bytes.end - bytes.start, if writes { Intent::Write } else { Intent::Read });
        self.blame_host(title, format!("{access} at {}", region.describe(bytes.start)), region);
    }

    pub fn refused_free(&self, address: u64) {
        let regions = self.regions();
        let Some(region) = regions.holding(address) else { return };
        let is_repeated = region.freed.is_some() && address == region.bytes.start;
        let title = if is_repeated { "double free" } else { "invalid free" };
        self.blame_host(title, format!("a free of {}", region.describe(address)), region);
    }

    fn blame_host(&self, title: &str, what: String, region: &Region) {
        let doer = Doer::host(self.caller().as_ref());
        let place = vec![doer.identity().to_owned()];
        let report = region.tell_life(Report::default().deed(what, doer));
        self.editor.publish(&[self.editor.finding(Some(Check::Memory), title, title, place, report)]);
    }
}
