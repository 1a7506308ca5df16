//! Refuses profiling. Without NVIDIA's driver, some versions of CUPTI recurse until their stack ends.

use std::ffi::{c_char, c_int, c_void};

/// `CUPTI_ERROR_NOT_SUPPORTED`
const NOT_SUPPORTED: c_int = 27;
/// `CUPTI_ERROR_INVALID_PARAMETER`
const INVALID_PARAMETER: c_int = 1;

extern "C" fn refuse() -> c_int {
    NOT_SUPPORTED
}

macro_rules! refused {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> c_int {
            refuse()
        }
    )*};
}

// What tracers use of the interfaces for activities and callbacks.
refused!(
    cuptiActivityDisable cuptiActivityDisable_v2 cuptiActivityEnable cuptiActivityEnable_v2
    cuptiActivityEnableCudaEventDeviceTimestamps cuptiActivityEnableDriverApi cuptiActivityEnableRuntimeApi
    cuptiActivityFlush cuptiActivityFlushAll cuptiActivityFlushPeriod cuptiActivityGetAttribute
    cuptiActivityGetNextRecord cuptiActivityGetNumDroppedRecords cuptiActivityPopExternalCorrelationId
    cuptiActivityPushExternalCorrelationId cuptiActivityRegisterCallbacks cuptiActivityRegisterCallbacks_v2
    cuptiActivityRegisterTimestampCallback cuptiActivitySetAttribute cuptiEnableAllDomains cuptiEnableCallback
    cuptiEnableDomain cuptiFinalize cuptiGetCallbackName cuptiGetTimestamp cuptiGetVersion cuptiSetThreadIdType
    cuptiSubscribe cuptiSubscribe_v2 cuptiUnsubscribe
);

#[unsafe(no_mangle)]
extern "C" fn cuptiGetResultString(_result: c_int, text: Option<&mut *const c_char>) -> c_int {
    let Some(text) = text else { return INVALID_PARAMETER };
    *text = c"ptxaot has no CUPTI, so the device cannot be profiled".as_ptr();
    0
}

/// What a program gets for a function that it has looked up.
pub fn replacement(name: &[u8]) -> Option<*mut c_void> {
    match name {
        b"cuptiGetResultString" | b"cuptiGetErrorMessage" => Some(cuptiGetResultString as _),
        // A name such as `cupti_callback` is some other library's.
        [b'c', b'u', b'p', b't', b'i', b'A'..=b'Z', ..] => Some(refuse as _),
        _ => None,
    }
}
