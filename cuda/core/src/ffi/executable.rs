//! Instantiating, updating and launching graphs.

use super::arguments::{Out, null_pointer};
use super::graph::graphs;
use super::stream::usable;
use crate::driver::driver;
use crate::error::{Result, invalid, require};
use crate::graph::executable::{DEVICE_LAUNCH, Executable, UPLOAD};
use crate::graph::update::{Outcome, Verdict};
use crate::graph::{Graph, Node};
use crate::handles::Handle;
use crate::status::Status;
use crate::stream::Stream;

// `CUgraphInstantiateResult`
const SUCCESS: u32 = 0;
const ERROR: u32 = 1;
const INVALID_STRUCTURE: u32 = 2;
const OPERATION_NOT_SUPPORTED: u32 = 3;

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`
#[repr(C)]
#[derive(Default)]
struct Instantiation {
    flags: u64,
    upload_stream: Handle<Stream>,
    faulty_node: Handle<Node>,
    result: u32,
}

entry_points!(
    #[export(cuGraphInstantiate = 10000, cuGraphInstantiate_v2 = 11000)]
    fn instantiate_with_log(
        executable: Out<Handle<Executable>>,
        graph: Handle<Graph>,
        faulty_node: Out<Handle<Node>>,
        log: Out<u8>,
        capacity: usize,
    ) -> Result {
        let mut params = Instantiation::default();
        let outcome = instantiate_with(executable, graph, Some(&mut params));
        faulty_node.offer(params.faulty_node);
        // SAFETY: the buffer has that size. The program need not give one.
        let _ = unsafe { log.set_text(outcome.as_ref().err().map_or("", |error| &error.reason), capacity) };
        outcome
    }

    #[export(cuGraphInstantiateWithFlags = 11040)]
    fn instantiate(executable: Out<Handle<Executable>>, graph: Handle<Graph>, flags: u64) -> Result {
        require(flags & UPLOAD == 0, "an upload needs a stream")?;
        instantiate_with(executable, graph, Some(&mut Instantiation { flags, ..Instantiation::default() }))
    }

    #[export(cuGraphInstantiateWithParams = 12000, cuGraphInstantiateWithParams_ptsz = 12000)]
    fn instantiate_with(
        executable: Out<Handle<Executable>>,
        graph: Handle<Graph>,
        params: Option<&mut Instantiation>,
    ) -> Result {
        let (driver, params) = (driver()?, params.ok_or_else(null_pointer)?);
        (params.faulty_node, params.result) = (Handle::NULL, ERROR);
        if params.flags & UPLOAD != 0 {
            usable(params.upload_stream)?;
        }
        executable.set_with(|| match Executable::new(&mut *graphs()?, graph, params.flags) {
            Ok(executable) => {
                let handle = Handle::fresh();
                driver.executables.insert(handle, executable);
                params.result = SUCCESS;
                Ok(handle)
            }
            Err(refusal) => {
                if !refusal.node.is_null() {
                    (params.faulty_node, params.result) = (refusal.node, INVALID_STRUCTURE);
                } else if params.flags & DEVICE_LAUNCH != 0 {
                    params.result = OPERATION_NOT_SUPPORTED;
                }
                Err(refusal.error)
            }
        })
    }

    #[export(cuGraphExecDestroy = 10000)]
    fn destroy(executable: Handle<Executable>) -> Result {
        driver()?.executables.remove(executable).map(drop)
    }

    #[export(cuGraphExecGetFlags = 12000)]
    fn flags(executable: Handle<Executable>, flags: Out<u64>) -> Result {
        flags.set(driver()?.executables.get(executable)?.flags)
    }

    #[export(cuGraphExecGetId = 13010)]
    fn id(executable: Handle<Executable>, id: Out<u32>) -> Result {
        driver()?.executables.get(executable)?;
        id.set(executable.id())
    }

    #[export(cuGraphLaunch = 10000, cuGraphLaunch_ptsz = 10000)]
    fn launch(executable: Handle<Executable>, stream: Handle<Stream>) -> Result {
        let driver = driver()?;
        driver.launch_graph(&*usable(stream)?, &*driver.executables.get(executable)?)
    }

    /// Its kernels were compiled as they were added, so there is nothing to upload.
    #[export(cuGraphUpload = 11010, cuGraphUpload_ptsz = 11010)]
    fn upload(executable: Handle<Executable>, stream: Handle<Stream>) -> Result {
        driver()?.executables.get(executable)?;
        driver()?.streams.pending_in(&*usable(stream)?).map(drop)
    }

    #[export(cuGraphNodeSetEnabled = 11060)]
    fn set_enabled(executable: Handle<Executable>, node: Handle<Node>, is_enabled: u32) -> Result {
        driver()?.executables.get(executable)?.enabled(node, Some(is_enabled != 0)).map(drop)
    }

    #[export(cuGraphNodeGetEnabled = 11060)]
    fn enabled(executable: Handle<Executable>, node: Handle<Node>, is_enabled: Out<u32>) -> Result {
        is_enabled.set(driver()?.executables.get(executable)?.enabled(node, None)?.into())
    }

    #[export(cuGraphExecUpdate = 10020)]
    fn update(
        executable: Handle<Executable>,
        graph: Handle<Graph>,
        node: Out<Handle<Node>>,
        verdict: Out<Verdict>,
    ) -> Result {
        let outcome = try_update(executable, graph)?;
        node.offer(outcome.node);
        verdict.offer(outcome.verdict);
        conclude(outcome)
    }

    #[export(cuGraphExecUpdate_v2 = 12000)]
    fn update_with_info(executable: Handle<Executable>, graph: Handle<Graph>, info: Out<Outcome>) -> Result {
        let outcome = try_update(executable, graph)?;
        info.offer(outcome);
        conclude(outcome)
    }
);

fn try_update(executable: Handle<Executable>, graph: Handle<Graph>) -> Result<Outcome> {
    let Some(executable) = driver()?.executables.find(executable) else {
        return Ok(Verdict::Error.at(Handle::NULL));
    };
    Ok(executable.update(&*graphs()?, graph))
}

fn conclude(outcome: Outcome) -> Result {
    match outcome.verdict {
        Verdict::Success => Ok(()),
        Verdict::Error => Err(invalid("a graph is not live, or has a cycle")),
        verdict => Err(Status::GRAPH_EXEC_UPDATE_FAILURE.because(format_args!("{verdict:?}"))),
    }
}
