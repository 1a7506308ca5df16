//! Streams and events.

use crate::context::enter;
use crate::driver;
use crate::types::{Address, Event, Out, Passed, Stream};

calls! {
    fn cudaStreamCreate(stream: Out<Stream>) {
        enter()?;
        driver::cuStreamCreate(stream, 0)
    }

    fn cudaEventCreate(event: Out<Event>) {
        enter()?;
        driver::cuEventCreate(event, 0)
    }
}

forward! {
    after enter;
    cudaStreamCreateWithFlags => cuStreamCreate(stream: Passed, flags: u32);
    cudaStreamCreateWithPriority => cuStreamCreateWithPriority(stream: Passed, flags: u32, priority: i32);
    cudaStreamDestroy => cuStreamDestroy_v2(stream: Stream);
    cudaStreamQuery | cudaStreamQuery_ptsz => cuStreamQuery(stream: Stream);
    cudaStreamSynchronize | cudaStreamSynchronize_ptsz => cuStreamSynchronize(stream: Stream);
    cudaStreamWaitEvent | cudaStreamWaitEvent_ptsz
        => cuStreamWaitEvent(stream: Stream, event: Event, flags: u32);
    cudaStreamGetDevice | cudaStreamGetDevice_ptsz => cuStreamGetDevice(stream: Stream, device: Passed);
    cudaStreamGetFlags | cudaStreamGetFlags_ptsz => cuStreamGetFlags(stream: Stream, flags: Passed);
    cudaStreamGetId | cudaStreamGetId_ptsz => cuStreamGetId(stream: Stream, id: Passed);
    cudaStreamGetPriority | cudaStreamGetPriority_ptsz
        => cuStreamGetPriority(stream: Stream, priority: Passed);
    cudaStreamGetAttribute | cudaStreamGetAttribute_ptsz
        => cuStreamGetAttribute(stream: Stream, attribute: u32, value: Passed);
    cudaStreamSetAttribute | cudaStreamSetAttribute_ptsz
        => cuStreamSetAttribute(stream: Stream, attribute: u32, value: Passed);
    cudaStreamCopyAttributes | cudaStreamCopyAttributes_ptsz
        => cuStreamCopyAttributes(to: Stream, from: Stream);
    cudaStreamAttachMemAsync | cudaStreamAttachMemAsync_ptsz
        => cuStreamAttachMemAsync(stream: Stream, address: Address, size: usize, flags: u32);

    cudaStreamAddCallback | cudaStreamAddCallback_ptsz
        => cuStreamAddCallback(stream: Stream, callback: Passed, data: Passed, flags: u32);
    cudaLaunchHostFunc | cudaLaunchHostFunc_ptsz
        => cuLaunchHostFunc(stream: Stream, function: Passed, data: Passed);
    cudaLaunchHostFunc_v2 | cudaLaunchHostFunc_v2_ptsz
        => cuLaunchHostFunc_v2(stream: Stream, function: Passed, data: Passed, mode: u32);

    cudaEventCreateWithFlags => cuEventCreate(event: Passed, flags: u32);
    cudaEventDestroy => cuEventDestroy_v2(event: Event);
    cudaEventRecord | cudaEventRecord_ptsz => cuEventRecord(event: Event, stream: Stream);
    cudaEventRecordWithFlags | cudaEventRecordWithFlags_ptsz
        => cuEventRecordWithFlags(event: Event, stream: Stream, flags: u32);
    cudaEventQuery => cuEventQuery(event: Event);
    cudaEventSynchronize => cuEventSynchronize(event: Event);
    cudaEventElapsedTime => cuEventElapsedTime_v2(milliseconds: Passed, start: Event, end: Event);
}
