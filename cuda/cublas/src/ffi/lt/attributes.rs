//! The attributes of each kind of descriptor, with the names that `cublasLt.h` gives them.

/// Each attribute is `NAME = ID: type`, with its default unless that is zero.
macro_rules! kinds {
    ($($kind:ident in $module:ident, $size:literal bytes, $tag:literal {
        $($name:ident = $id:literal: $type:ty $(= $default:literal)?,)*
    })*) => {$(
        pub struct $kind;

        impl Kind for $kind {
            type Bytes = [u8; $size];
            const ZEROS: Self::Bytes = [0; $size];
            const TAG: [u8; 4] = *$tag;
            const ATTRIBUTES: &[(i32, usize, i64)] = &[$(($id, size_of::<$type>(), 0 $(+ $default)?)),*];
        }

        const _: () = assert!($kind::TAG.len() $(+ size_of::<$type>())* <= $size);

        #[allow(dead_code, reason = "those that are only hints are kept for the program to read")]
        pub mod $module {
            use super::*;

            $(pub const $name: Attribute<$kind, $type> = Attribute($id, PhantomData);)*
        }
    )*};
}

use super::descriptor::{Attribute, Kind};
use crate::batch::Pointer;
use std::marker::PhantomData;

kinds! {
    Matmul in matmul, 216 bytes, b"LtMm" {
        COMPUTE_TYPE = 0: i32,
        SCALE_TYPE = 1: i32,
        POINTER_MODE = 2: i32,
        TRANSA = 3: i32,
        TRANSB = 4: i32,
        TRANSC = 5: i32,
        FILL_MODE = 6: i32 = 2,
        EPILOGUE = 7: u32 = 1,
        BIAS_POINTER = 8: Pointer,
        BIAS_BATCH_STRIDE = 10: i64,
        EPILOGUE_AUX_POINTER = 11: Pointer,
        EPILOGUE_AUX_LD = 12: i64,
        EPILOGUE_AUX_BATCH_STRIDE = 13: i64,
        ALPHA_VECTOR_BATCH_STRIDE = 14: i64,
        SM_COUNT_TARGET = 15: i32,
        A_SCALE_POINTER = 17: Pointer,
        B_SCALE_POINTER = 18: Pointer,
        C_SCALE_POINTER = 19: Pointer,
        D_SCALE_POINTER = 20: Pointer,
        AMAX_D_POINTER = 21: Pointer,
        EPILOGUE_AUX_DATA_TYPE = 22: i32 = -1,
        EPILOGUE_AUX_SCALE_POINTER = 23: Pointer,
        EPILOGUE_AUX_AMAX_POINTER = 24: Pointer,
        FAST_ACCUM = 25: i8,
        BIAS_DATA_TYPE = 26: i32 = -1,
        A_SCALE_MODE = 31: i32,
        B_SCALE_MODE = 32: i32,
        C_SCALE_MODE = 33: i32,
        D_SCALE_MODE = 34: i32,
        EPILOGUE_AUX_SCALE_MODE = 35: i32,
        D_OUT_SCALE_POINTER = 36: Pointer,
        D_OUT_SCALE_MODE = 37: i32,
        EMULATION_DESCRIPTOR = 38: Pointer,
        ALPHA_BATCH_STRIDE = 39: i64,
        BETA_BATCH_STRIDE = 40: i64,
        BATCH_INVARIANCE_FLAGS = 41: i32 = 0x8000,
    }

    Layout in layout, 64 bytes, b"LtLy" {
        TYPE = 0: i32,
        ORDER = 1: i32,
        ROWS = 2: i64,
        COLS = 3: i64,
        LD = 4: i64,
        BATCH_COUNT = 5: i32 = 1,
        STRIDED_BATCH_OFFSET = 6: i64,
        PLANE_OFFSET = 7: i64,
        BATCH_MODE = 8: i32,
    }

    Preference in preference, 64 bytes, b"LtPf" {
        SEARCH_MODE = 0: u32,
        MAX_WORKSPACE_BYTES = 1: u64,
        REDUCTION_SCHEME_MASK = 3: u32 = 7,
        MIN_ALIGNMENT_A_BYTES = 5: u32 = 256,
        MIN_ALIGNMENT_B_BYTES = 6: u32 = 256,
        MIN_ALIGNMENT_C_BYTES = 7: u32 = 256,
        MIN_ALIGNMENT_D_BYTES = 8: u32 = 256,
        MAX_WAVES_COUNT = 9: f32,
        IMPL_MASK = 12: u64 = -1,
        A_EQUALS_B = 16: i32,
    }

    Algorithm in algorithm, 64 bytes, b"LtAl" {
        ID = 0: i32,
        TILE_ID = 1: u32,
        SPLITK_NUM = 2: i32 = 1,
        REDUCTION_SCHEME = 3: u32,
        CTA_SWIZZLING = 4: u32,
        CUSTOM_OPTION = 5: u32,
        STAGES_ID = 6: u32,
        INNER_SHAPE_ID = 7: u16,
        CLUSTER_SHAPE_ID = 8: u16,
    }
}
