//! `cudaError_t`, and each thread's last error.

use std::cell::Cell;
use std::ffi::CStr;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;

pub type Result<T = ()> = std::result::Result<T, Error>;

/// A `cudaError_t`. Each `CUresult` has the number of the one that means the same.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(u32);

thread_local! {
    static LAST: Cell<Error> = const { Cell::new(Error::NONE) };
}

impl Error {
    pub const NONE: Self = Self(0);

    pub fn into_result(self) -> Result {
        if self == Self::NONE { Ok(()) } else { Err(self) }
    }

    pub fn last() -> Self {
        LAST.get()
    }

    pub fn take_last() -> Self {
        LAST.replace(Self::NONE)
    }

    /// Makes this the thread's last error, as the failure of `function`.
    pub fn record(self, function: &str) -> Self {
        // Unfinished work is an answer, not a failure.
        if self != Self::NotReady {
            LAST.set(self);
            log(format_args!("{function}: {}", self.name().unwrap_or(UNRECOGNIZED).to_string_lossy()));
        }
        self
    }
}

/// The name and the meaning of a number that is no error's.
pub const UNRECOGNIZED: &CStr = c"unrecognized error code";

/// Writes a line if `PTXAOT_LOG` asks for it.
fn log(message: impl Display) {
    static IS_ON: LazyLock<bool> = LazyLock::new(|| {
        std::env::var_os("PTXAOT_LOG").is_some_and(|value| !value.is_empty() && value != "0")
    });
    if *IS_ON {
        report(message);
    }
}

/// Writes a line that the user must see.
pub fn report(message: impl Display) {
    let _ = io::stderr().write_all(format!("ptxaot: {message}\n").as_bytes());
}

macro_rules! errors {
    ($($name:ident = $code:literal $(, $meaning:literal)?;)*) => {
        #[allow(non_upper_case_globals, reason = "they are named as in CUDA")]
        impl Error {
            $(pub const $name: Self = Self($code);)*

            pub fn name(self) -> Option<&'static CStr> {
                let name = match self {
                    Self::NONE => "cudaSuccess\0",
                    $(Self::$name => concat!("cudaError", stringify!($name), "\0"),)*
                    _ => return None,
                };
                CStr::from_bytes_with_nul(name.as_bytes()).ok()
            }

            /// What the error means, where the driver cannot say.
            pub fn own_meaning(self) -> Option<&'static CStr> {
                match self {
                    $($(Self::$name => Some($meaning),)?)*
                    _ => None,
                }
            }
        }
    };
}

errors! {
    InvalidValue = 1;
    MemoryAllocation = 2;
    InitializationError = 3, c"CUDA could not be initialized";
    CudartUnloading = 4;
    ProfilerDisabled = 5;
    ProfilerNotInitialized = 6;
    ProfilerAlreadyStarted = 7;
    ProfilerAlreadyStopped = 8;
    InvalidConfiguration = 9, c"invalid configuration argument";
    VersionTranslation = 10, c"the driver's data is too new for the runtime";
    InvalidPitchValue = 12, c"invalid pitch argument";
    InvalidSymbol = 13, c"invalid device symbol";
    InvalidHostPointer = 16, c"invalid host pointer";
    InvalidDevicePointer = 17, c"invalid device pointer";
    InvalidTexture = 18, c"invalid texture";
    InvalidTextureBinding = 19, c"invalid texture binding";
    InvalidChannelDescriptor = 20, c"invalid channel descriptor";
    InvalidMemcpyDirection = 21, c"invalid direction for a copy";
    AddressOfConstant = 22, c"a constant's address was taken";
    TextureFetchFailed = 23, c"a texture fetch failed";
    TextureNotBound = 24, c"the texture is not bound";
    SynchronizationError = 25, c"a synchronization failed";
    InvalidFilterSetting = 26, c"the texture cannot be filtered so";
    InvalidNormSetting = 27, c"the texture cannot be normalized";
    MixedDeviceExecution = 28, c"device and emulated code are mixed";
    NotYetImplemented = 31, c"not yet implemented";
    MemoryValueTooLarge = 32, c"the pointer does not fit in 32 bits";
    StubLibrary = 34;
    InsufficientDriver = 35, c"libcuda.so.1 is missing or too old";
    CallRequiresNewerDriver = 36;
    InvalidSurface = 37, c"invalid surface";
    DuplicateVariableName = 43, c"two variables have one name";
    DuplicateTextureName = 44, c"two textures have one name";
    DuplicateSurfaceName = 45, c"two surfaces have one name";
    DevicesUnavailable = 46;
    IncompatibleDriverContext = 49, c"the runtime cannot use the current context";
    MissingConfiguration = 52, c"the launch has no configuration";
    PriorLaunchFailure = 53, c"an earlier launch failed";
    LaunchMaxDepthExceeded = 65, c"launches are nested too deeply";
    LaunchFileScopedTex = 66, c"a nested launch uses a texture of file scope";
    LaunchFileScopedSurf = 67, c"a nested launch uses a surface of file scope";
    SyncDepthExceeded = 68, c"a kernel waits at too great a depth";
    LaunchPendingCountExceeded = 69, c"too many nested launches are pending";
    InvalidDeviceFunction = 98, c"invalid device function";
    NoDevice = 100;
    InvalidDevice = 101;
    DeviceNotLicensed = 102;
    SoftwareValidityNotEstablished = 103, c"the software's integrity is not established";
    StartupFailure = 127, c"the runtime could not start";
    InvalidKernelImage = 200;
    DeviceUninitialized = 201;
    MapBufferObjectFailed = 205;
    UnmapBufferObjectFailed = 206;
    ArrayIsMapped = 207;
    AlreadyMapped = 208;
    NoKernelImageForDevice = 209;
    AlreadyAcquired = 210;
    NotMapped = 211;
    NotMappedAsArray = 212;
    NotMappedAsPointer = 213;
    ECCUncorrectable = 214;
    UnsupportedLimit = 215;
    DeviceAlreadyInUse = 216;
    PeerAccessUnsupported = 217;
    InvalidPtx = 218;
    InvalidGraphicsContext = 219;
    NvlinkUncorrectable = 220;
    JitCompilerNotFound = 221;
    UnsupportedPtxVersion = 222;
    JitCompilationDisabled = 223;
    UnsupportedExecAffinity = 224;
    UnsupportedDevSideSync = 225;
    Contained = 226;
    InsufficientLoaderVersion = 227;
    InvalidSource = 300;
    FileNotFound = 301;
    SharedObjectSymbolNotFound = 302;
    SharedObjectInitFailed = 303;
    OperatingSystem = 304;
    InvalidResourceHandle = 400;
    IllegalState = 401;
    LossyQuery = 402;
    SymbolNotFound = 500;
    NotReady = 600;
    IllegalAddress = 700;
    LaunchOutOfResources = 701;
    LaunchTimeout = 702;
    LaunchIncompatibleTexturing = 703;
    PeerAccessAlreadyEnabled = 704;
    PeerAccessNotEnabled = 705;
    SetOnActiveProcess = 708;
    ContextIsDestroyed = 709;
    Assert = 710;
    TooManyPeers = 711;
    HostMemoryAlreadyRegistered = 712;
    HostMemoryNotRegistered = 713;
    HardwareStackError = 714;
    IllegalInstruction = 715;
    MisalignedAddress = 716;
    InvalidAddressSpace = 717;
    InvalidPc = 718;
    LaunchFailure = 719;
    CooperativeLaunchTooLarge = 720;
    TensorMemoryLeak = 721;
    NotPermitted = 800;
    NotSupported = 801;
    SystemNotReady = 802;
    SystemDriverMismatch = 803;
    CompatNotSupportedOnDevice = 804;
    MpsConnectionFailed = 805;
    MpsRpcFailure = 806;
    MpsServerNotReady = 807;
    MpsMaxClientsReached = 808;
    MpsMaxConnectionsReached = 809;
    MpsClientTerminated = 810;
    CdpNotSupported = 811;
    CdpVersionMismatch = 812;
    StreamCaptureUnsupported = 900;
    StreamCaptureInvalidated = 901;
    StreamCaptureMerge = 902;
    StreamCaptureUnmatched = 903;
    StreamCaptureUnjoined = 904;
    StreamCaptureIsolation = 905;
    StreamCaptureImplicit = 906;
    CapturedEvent = 907;
    StreamCaptureWrongThread = 908;
    Timeout = 909;
    GraphExecUpdateFailure = 910;
    ExternalDevice = 911;
    InvalidClusterSize = 912;
    FunctionNotLoaded = 913;
    InvalidResourceType = 914;
    InvalidResourceConfiguration = 915;
    StreamDetached = 917;
    GraphRecaptureFailure = 918;
    FabricNotReady = 919;
    Unknown = 999;
    ApiFailureBase = 10000, c"unhandled driver error";
}
