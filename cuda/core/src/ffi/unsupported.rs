//! The functions that are not implemented. Programs look them up all the same.

use super::{Symbol, conclude};
use crate::status::Status;

/// C lets a function ignore its arguments, so none are declared.
macro_rules! unsupported {
    ($($symbol:ident = $version:literal,)*) => {
        $(
            #[unsafe(no_mangle)]
            extern "C" fn $symbol() -> Status {
                refuse(stringify!($symbol))
            }
        )*
        pub const SYMBOLS: &[Symbol] =
            &[$(Symbol { name: stringify!($symbol), version: $version, address: $symbol as *const () },)*];
    };
}

fn refuse(name: &str) -> Status {
    conclude(name, Err(Status::NOT_SUPPORTED.because("ptxaot does not implement this function")))
}

unsupported! {
    // The forms with 32-bit device pointers.
    cuCtxCreate = 2000, cuDeviceTotalMem = 2000, cuMemAlloc = 2000, cuMemAllocHost = 2000,
    cuMemAllocPitch = 2000, cuMemFree = 2000, cuMemGetInfo = 2000, cuMemHostGetDevicePointer = 2020,
    cuMemcpy2D = 2000, cuMemcpy2DAsync = 2000, cuMemcpy2DUnaligned = 2000, cuMemcpy3D = 2000,
    cuMemcpy3DAsync = 2000, cuMemcpyDtoD = 2000, cuMemcpyDtoDAsync = 3000, cuMemcpyDtoH = 2000,
    cuMemcpyDtoHAsync = 2000, cuMemcpyHtoD = 2000, cuMemcpyHtoDAsync = 2000, cuMemsetD16 = 2000,
    cuMemsetD2D16 = 2000, cuMemsetD2D32 = 2000, cuMemsetD2D8 = 2000, cuMemsetD32 = 2000, cuMemsetD8 = 2000,
    cuModuleGetGlobal = 2000, cuVDPAUCtxCreate = 3010,

    // Graphics and video.
    cuDestroyExternalMemory = 10000, cuDestroyExternalSemaphore = 10000, cuDeviceGetLuid = 10000,
    cuDeviceGetNvSciSyncAttributes = 10020, cuEGLStreamConsumerAcquireFrame = 7000,
    cuEGLStreamConsumerConnect = 7000, cuEGLStreamConsumerConnectWithFlags = 8000,
    cuEGLStreamConsumerDisconnect = 7000, cuEGLStreamConsumerReleaseFrame = 7000,
    cuEGLStreamProducerConnect = 7000, cuEGLStreamProducerDisconnect = 7000,
    cuEGLStreamProducerPresentFrame = 7000, cuEGLStreamProducerReturnFrame = 7000,
    cuEventCreateFromEGLSync = 9000, cuExternalMemoryGetMappedBuffer = 10000,
    cuExternalMemoryGetMappedMipmappedArray = 10000, cuGLCtxCreate = 2000, cuGLCtxCreate_v2 = 3020,
    cuGLGetDevices = 4010, cuGLGetDevices_v2 = 6050, cuGLInit = 2000, cuGLMapBufferObject = 2000,
    cuGLMapBufferObjectAsync = 2030, cuGLMapBufferObjectAsync_v2 = 3020,
    cuGLMapBufferObjectAsync_v2_ptsz = 7000, cuGLMapBufferObject_v2 = 3020,
    cuGLMapBufferObject_v2_ptds = 7000, cuGLRegisterBufferObject = 2000, cuGLSetBufferObjectMapFlags = 2030,
    cuGLUnmapBufferObject = 2000, cuGLUnmapBufferObjectAsync = 2030, cuGLUnregisterBufferObject = 2000,
    cuGraphAddExternalSemaphoresSignalNode = 11020, cuGraphAddExternalSemaphoresWaitNode = 11020,
    cuGraphExecExternalSemaphoresSignalNodeSetParams = 11020,
    cuGraphExecExternalSemaphoresWaitNodeSetParams = 11020,
    cuGraphExternalSemaphoresSignalNodeGetParams = 11020,
    cuGraphExternalSemaphoresSignalNodeSetParams = 11020, cuGraphExternalSemaphoresWaitNodeGetParams = 11020,
    cuGraphExternalSemaphoresWaitNodeSetParams = 11020, cuGraphicsEGLRegisterImage = 7000,
    cuGraphicsGLRegisterBuffer = 3000, cuGraphicsGLRegisterImage = 3000, cuGraphicsMapResources = 3000,
    cuGraphicsMapResources_ptsz = 7000, cuGraphicsResourceGetMappedEglFrame = 7000,
    cuGraphicsResourceGetMappedMipmappedArray = 5000, cuGraphicsResourceGetMappedPointer = 3000,
    cuGraphicsResourceGetMappedPointer_v2 = 3020, cuGraphicsResourceSetMapFlags = 3000,
    cuGraphicsResourceSetMapFlags_v2 = 6050, cuGraphicsSubResourceGetMappedArray = 3000,
    cuGraphicsUnmapResources = 3000, cuGraphicsUnmapResources_ptsz = 7000,
    cuGraphicsUnregisterResource = 3000, cuGraphicsVDPAURegisterOutputSurface = 3010,
    cuGraphicsVDPAURegisterVideoSurface = 3010, cuImportExternalMemory = 10000,
    cuImportExternalSemaphore = 10000, cuSignalExternalSemaphoresAsync = 10000,
    cuSignalExternalSemaphoresAsync_ptsz = 10000, cuStreamBeginCaptureToCig = 13010,
    cuStreamBeginCaptureToCig_ptsz = 13010, cuStreamEndCaptureToCig = 13010,
    cuStreamEndCaptureToCig_ptsz = 13010, cuVDPAUCtxCreate_v2 = 3020, cuVDPAUGetDevice = 3010,
    cuWaitExternalSemaphoresAsync = 10000, cuWaitExternalSemaphoresAsync_ptsz = 10000,

    // Capturing a graph again.
    cuStreamBeginRecaptureToGraph = 13030, cuStreamBeginRecaptureToGraph_ptsz = 13030,

    // Arrays and textures with 32-bit sizes, sparse and planar arrays, and references of no module.
    cuArray3DCreate = 2000, cuArray3DGetDescriptor = 2000, cuArrayCreate = 2000, cuArrayGetDescriptor = 2000,
    cuArrayGetMemoryRequirements = 11060, cuArrayGetPlane = 11020, cuArrayGetSparseProperties = 11010,
    cuMemMapArrayAsync = 11010, cuMemMapArrayAsync_ptsz = 11010, cuMemcpyAtoA = 2000, cuMemcpyAtoD = 2000,
    cuMemcpyAtoH = 2000, cuMemcpyAtoHAsync = 2000, cuMemcpyDtoA = 2000, cuMemcpyHtoA = 2000,
    cuMemcpyHtoAAsync = 2000, cuMipmappedArrayGetMemoryRequirements = 11060,
    cuMipmappedArrayGetSparseProperties = 11010, cuTexRefCreate = 2000,
    cuTexRefDestroy = 2000, cuTexRefGetAddress = 2000, cuTexRefSetAddress = 2000, cuTexRefSetAddress2D = 2020,

    // Sharing with other processes and devices.
    cuDeviceGetCliqueCount = 13040, cuDeviceGetCliqueInfo = 13040, cuDeviceGetFabricClusterUuid = 13040,
    cuDeviceGetP2PAtomicCapabilities = 13000, cuDeviceGetP2PAttribute = 8000, cuFabricCpyBatchAsync = 13050,
    cuFabricCpyBatchAsync_ptsz = 13050, cuFlushGPUDirectRDMAWrites = 11030, cuIpcCloseMemHandle = 4010,
    cuIpcGetEventHandle = 4010, cuIpcGetMemHandle = 4010, cuIpcOpenEventHandle = 4010,
    cuIpcOpenMemHandle = 4010, cuIpcOpenMemHandle_v2 = 11000, cuLaunchCooperativeKernelMultiDevice = 9000,
    cuLogicalEndpointAddDevice = 13030, cuLogicalEndpointBindAddr = 13030, cuLogicalEndpointBindMem = 13030,
    cuLogicalEndpointCreate = 13030, cuLogicalEndpointDestroy = 13030, cuLogicalEndpointExport = 13030,
    cuLogicalEndpointGetLimits = 13030, cuLogicalEndpointIdRelease = 13030,
    cuLogicalEndpointIdReserve = 13030, cuLogicalEndpointImport = 13030, cuLogicalEndpointQuery = 13030,
    cuLogicalEndpointUnbind = 13030, cuMemExportToShareableHandle = 10020,
    cuMemGetHandleForAddressRange = 11070, cuMemImportFromShareableHandle = 10020,
    cuMemPoolExportPointer = 11020, cuMemPoolExportToShareableHandle = 11020,
    cuMemPoolImportFromShareableHandle = 11020, cuMemPoolImportPointer = 11020, cuMulticastAddDevice = 12010,
    cuMulticastBindAddr = 12010, cuMulticastBindAddr_v2 = 13010, cuMulticastBindMem = 12010,
    cuMulticastBindMem_v2 = 13010, cuMulticastCreate = 12010, cuMulticastGetGranularity = 12010,
    cuMulticastUnbind = 12010,

    // Parts of a device.
    cuCtxFromGreenCtx = 12040, cuCtxGetDevResource = 12040, cuCtxGetExecAffinity = 11040,
    cuDevResourceGenerateDesc = 12040, cuDevSmResourceSplit = 13010, cuDevSmResourceSplitByCount = 12040,
    cuDeviceGetDevResource = 12040, cuGreenCtxCreate = 12040, cuGreenCtxDestroy = 12040,
    cuGreenCtxGetDevResource = 12040, cuGreenCtxGetId = 12090, cuGreenCtxRecordEvent = 12040,
    cuGreenCtxStreamCreate = 12050, cuGreenCtxWaitEvent = 12040, cuStreamGetDevResource = 13010,
    cuStreamGetDevResource_ptsz = 13010,

    // Tools.
    cuCheckpointOperationComplete = 13040, cuCheckpointProcessCheckpoint = 12080,
    cuCheckpointProcessGetRestoreThreadId = 12080, cuCheckpointProcessGetState = 12080,
    cuCheckpointProcessLock = 12080, cuCheckpointProcessRestore = 12080, cuCheckpointProcessUnlock = 12080,
    cuCoredumpDeregisterCompleteCallback = 13020, cuCoredumpDeregisterStartCallback = 13020,
    cuCoredumpGetAttribute = 12010, cuCoredumpGetAttributeGlobal = 12010,
    cuCoredumpRegisterCompleteCallback = 13020, cuCoredumpRegisterStartCallback = 13020,
    cuCoredumpSetAttribute = 12010, cuCoredumpSetAttributeGlobal = 12010,
    cuDeviceRegisterAsyncNotification = 12040, cuDeviceUnregisterAsyncNotification = 12040,
    cuLogsCurrent = 12090, cuLogsDumpToFile = 12090, cuLogsDumpToMemory = 12090,
    cuLogsRegisterCallback = 12090, cuLogsUnregisterCallback = 12090, cuProfilerInitialize = 4000,

    // The rest.
    cuDeviceGetHostAtomicCapabilities = 13000, cuLibraryGetUnifiedFunction = 12000,
    cuMemBatchDecompressAsync = 12060, cuMemBatchDecompressAsync_ptsz = 12060,
    cuMemDiscardAndPrefetchBatchAsync = 13000, cuMemDiscardAndPrefetchBatchAsync_ptsz = 13000,
    cuMemDiscardBatchAsync = 13000, cuMemDiscardBatchAsync_ptsz = 13000, cuMemGetAddressRange = 2000,
    cuMemGetLocationInfo = 13040, cuMemPrefetchBatchAsync = 13000, cuMemPrefetchBatchAsync_ptsz = 13000,
    cuMemRangeGetAttribute = 8000, cuMemRangeGetAttributes = 8000, cuMemcpy3DBatchAsync = 12080,
    cuMemcpy3DBatchAsync_ptsz = 12080, cuMemcpy3DBatchAsync_v2 = 13000, cuMemcpy3DBatchAsync_v2_ptsz = 13000,
    cuMemcpy3DWithAttributesAsync = 13020, cuMemcpy3DWithAttributesAsync_ptsz = 13020,
}
