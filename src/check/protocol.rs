//! Reads an instruction's part in the memory model off its modifiers.

use super::decode::Site;
use crate::ptx::{Protocol, Queue, Scope};

pub fn of(site: &Site) -> Protocol {
    let strong = !site.has("relaxed");
    match site.opcode {
        "cp" | "wgmma" => asynchronous(site),
        "st" | "red" if site.has("mbarrier::complete_tx::bytes") => Protocol::Copy(None),
        "ld" | "st" | "atom" | "red" => scope(site).map_or(Protocol::None, Protocol::Scoped),
        "fence" | "membar" if !site.has("proxy") => Protocol::Fence {
            acquires: !site.has("release"),
            releases: !site.has("acquire"),
            scope: scope(site).unwrap_or(Scope::Device),
        },
        "barrier" if site.has("cluster") && site.has("wait") => Protocol::ClusterWait,
        "barrier" if site.has("cluster") => Protocol::ClusterArrive { releases: strong },
        "barrier" if site.has("aligned") || site.body.header.architecture < 70 => Protocol::Aligned,
        "bar" if !site.has("warp") => Protocol::Aligned,
        "mbarrier" if site.has("test_wait") || site.has("try_wait") => {
            Protocol::MbarrierTest { acquires: strong }
        }
        "mbarrier" if !site.has("init") => {
            Protocol::MbarrierUpdate { releases: strong && (site.has("arrive") || site.has("arrive_drop")) }
        }
        _ => Protocol::None,
    }
}

fn scope(site: &Site) -> Option<Scope> {
    site.pick(&[("cta", Scope::Block), ("cluster", Scope::Cluster)])
}

fn asynchronous(site: &Site) -> Protocol {
    let queue = match site.opcode {
        "wgmma" => Queue::Products,
        _ if site.has("bulk") => Queue::BulkCopies,
        _ => Queue::Copies,
    };
    if site.has("commit_group") {
        Protocol::Commit(queue)
    } else if site.has("wait_group") {
        // The instruction's own check reports a bad operand.
        let pending = site.body.immediate(&site.operands[0], u32::MAX.into()).unwrap_or(0) as u32;
        Protocol::Wait { queue, pending, reads_only: site.has("read") }
    } else if site.has("wait_all") {
        Protocol::WaitAll
    } else if site.has("mbarrier") {
        Protocol::MbarrierAfterCopies
    } else {
        Protocol::Copy((!site.has("mbarrier::complete_tx::bytes")).then_some(queue))
    }
}
