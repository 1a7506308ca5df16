//! The rest of the symbols of NVIDIA's libraries, so that every program loads. They fail.

use super::conclude;
use crate::error::{Status, unsupported};

/// In C's calling conventions the caller removes the arguments, so they need no declaration.
macro_rules! unsupported {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Status {
            refuse(stringify!($name))
        }
    )*};
}

#[inline(never)]
fn refuse(name: &str) -> Status {
    conclude(name, &|| Err(unsupported("ptxaot's cuBLAS does not have this function")))
}

unsupported! {
    // Banded and packed matrices
    cublasCgbmv_v2 cublasCgbmv_v2_64 cublasChbmv_v2 cublasChbmv_v2_64 cublasChpmv_v2 cublasChpmv_v2_64
    cublasChpr2_v2 cublasChpr2_v2_64 cublasChpr_v2 cublasChpr_v2_64 cublasCtbmv_v2 cublasCtbmv_v2_64
    cublasCtbsv_v2 cublasCtbsv_v2_64 cublasCtpmv_v2 cublasCtpmv_v2_64 cublasCtpsv_v2 cublasCtpsv_v2_64
    cublasCtpttr cublasCtrttp cublasDgbmv_v2 cublasDgbmv_v2_64 cublasDsbmv_v2 cublasDsbmv_v2_64 cublasDspmv_v2
    cublasDspmv_v2_64 cublasDspr2_v2 cublasDspr2_v2_64 cublasDspr_v2 cublasDspr_v2_64 cublasDtbmv_v2
    cublasDtbmv_v2_64 cublasDtbsv_v2 cublasDtbsv_v2_64 cublasDtpmv_v2 cublasDtpmv_v2_64 cublasDtpsv_v2
    cublasDtpsv_v2_64 cublasDtpttr cublasDtrttp cublasSgbmv_v2 cublasSgbmv_v2_64 cublasSsbmv_v2
    cublasSsbmv_v2_64 cublasSspmv_v2 cublasSspmv_v2_64 cublasSspr2_v2 cublasSspr2_v2_64 cublasSspr_v2
    cublasSspr_v2_64 cublasStbmv_v2 cublasStbmv_v2_64 cublasStbsv_v2 cublasStbsv_v2_64 cublasStpmv_v2
    cublasStpmv_v2_64 cublasStpsv_v2 cublasStpsv_v2_64 cublasStpttr cublasStrttp cublasZgbmv_v2
    cublasZgbmv_v2_64 cublasZhbmv_v2 cublasZhbmv_v2_64 cublasZhpmv_v2 cublasZhpmv_v2_64 cublasZhpr2_v2
    cublasZhpr2_v2_64 cublasZhpr_v2 cublasZhpr_v2_64 cublasZtbmv_v2 cublasZtbmv_v2_64 cublasZtbsv_v2
    cublasZtbsv_v2_64 cublasZtpmv_v2 cublasZtpmv_v2_64 cublasZtpsv_v2 cublasZtpsv_v2_64 cublasZtpttr
    cublasZtrttp

    // The rest of cublas_v2.h
    cublasCherk3mEx cublasCherk3mEx_64 cublasCherkEx cublasCherkEx_64 cublasCmatinvBatched cublasCopyEx
    cublasCopyEx_64 cublasCrotg_v2 cublasCsyrk3mEx cublasCsyrk3mEx_64 cublasCsyrkEx cublasCsyrkEx_64
    cublasDgemmGroupedBatched cublasDgemmGroupedBatched_64 cublasDmatinvBatched cublasDrotg_v2 cublasDrotm_v2
    cublasDrotm_v2_64 cublasDrotmg_v2 cublasGemmGroupedBatchedEx cublasGemmGroupedBatchedEx_64
    cublasGetEmulationSpecialValuesSupport cublasGetFixedPointEmulationMantissaBitCountPointer
    cublasGetFixedPointEmulationMantissaBitOffset cublasGetFixedPointEmulationMantissaControl
    cublasGetFixedPointEmulationMaxMantissaBitCount cublasGetLoggerCallback cublasIamaxEx cublasIamaxEx_64
    cublasIaminEx cublasIaminEx_64 cublasLoggerConfigure cublasRotEx cublasRotEx_64 cublasRotgEx cublasRotmEx
    cublasRotmEx_64 cublasRotmgEx cublasSetEmulationSpecialValuesSupport
    cublasSetFixedPointEmulationMantissaBitCountPointer cublasSetFixedPointEmulationMantissaBitOffset
    cublasSetFixedPointEmulationMantissaControl cublasSetFixedPointEmulationMaxMantissaBitCount
    cublasSetLoggerCallback cublasSgemmGroupedBatched cublasSgemmGroupedBatched_64 cublasSmatinvBatched
    cublasSrotg_v2 cublasSrotm_v2 cublasSrotm_v2_64 cublasSrotmg_v2 cublasSwapEx cublasSwapEx_64
    cublasUint8gemmBias cublasXerbla cublasZmatinvBatched cublasZrotg_v2

    // The rest of cublasLt.h
    cublasLtDisableCpuInstructionsSetMask cublasLtEmulationDescCreate cublasLtEmulationDescDestroy
    cublasLtEmulationDescGetAttribute cublasLtEmulationDescInit_internal cublasLtEmulationDescSetAttribute
    cublasLtGroupedMatrixLayoutCreate cublasLtGroupedMatrixLayoutInit_internal
    cublasLtHeuristicsCacheGetCapacity cublasLtHeuristicsCacheSetCapacity cublasLtLoggerForceDisable
    cublasLtLoggerOpenFile cublasLtLoggerSetCallback cublasLtLoggerSetFile cublasLtLoggerSetLevel
    cublasLtLoggerSetMask cublasLtMatmulAlgoCapGetAttribute cublasLtMatrixTransform
    cublasLtMatrixTransformDescCreate cublasLtMatrixTransformDescDestroy
    cublasLtMatrixTransformDescGetAttribute cublasLtMatrixTransformDescInit_internal
    cublasLtMatrixTransformDescSetAttribute

    // cublasXt.h
    cublasXtCgemm cublasXtChemm cublasXtCher2k cublasXtCherk cublasXtCherkx cublasXtCreate cublasXtCspmm
    cublasXtCsymm cublasXtCsyr2k cublasXtCsyrk cublasXtCsyrkx cublasXtCtrmm cublasXtCtrsm cublasXtDestroy
    cublasXtDeviceSelect cublasXtDgemm cublasXtDspmm cublasXtDsymm cublasXtDsyr2k cublasXtDsyrk cublasXtDsyrkx
    cublasXtDtrmm cublasXtDtrsm cublasXtGetBlockDim cublasXtGetNumBoards cublasXtGetPinningMemMode
    cublasXtMaxBoards cublasXtSetBlockDim cublasXtSetCpuRatio cublasXtSetCpuRoutine cublasXtSetPinningMemMode
    cublasXtSgemm cublasXtSspmm cublasXtSsymm cublasXtSsyr2k cublasXtSsyrk cublasXtSsyrkx cublasXtStrmm
    cublasXtStrsm cublasXtZgemm cublasXtZhemm cublasXtZher2k cublasXtZherk cublasXtZherkx cublasXtZspmm
    cublasXtZsymm cublasXtZsyr2k cublasXtZsyrk cublasXtZsyrkx cublasXtZtrmm cublasXtZtrsm

    // cublas.h, the interface without handles
    cublasAlloc cublasCaxpy cublasCcopy cublasCdotc cublasCdotu cublasCgbmv cublasCgemm cublasCgemv
    cublasCgerc cublasCgeru cublasChbmv cublasChemm cublasChemv cublasCher cublasCher2 cublasCher2k
    cublasCherk cublasChpmv cublasChpr cublasChpr2 cublasCrot cublasCrotg cublasCscal cublasCsrot cublasCsscal
    cublasCswap cublasCsymm cublasCsyr2k cublasCsyrk cublasCtbmv cublasCtbsv cublasCtpmv cublasCtpsv
    cublasCtrmm cublasCtrmv cublasCtrsm cublasCtrsv cublasDasum cublasDaxpy cublasDcopy cublasDdot cublasDgbmv
    cublasDgemm cublasDgemv cublasDger cublasDnrm2 cublasDrot cublasDrotg cublasDrotm cublasDrotmg cublasDsbmv
    cublasDscal cublasDspmv cublasDspr cublasDspr2 cublasDswap cublasDsymm cublasDsymv cublasDsyr cublasDsyr2
    cublasDsyr2k cublasDsyrk cublasDtbmv cublasDtbsv cublasDtpmv cublasDtpsv cublasDtrmm cublasDtrmv
    cublasDtrsm cublasDtrsv cublasDzasum cublasDznrm2 cublasFree cublasGetError cublasGetVersion cublasIcamax
    cublasIcamin cublasIdamax cublasIdamin cublasInit cublasIsamax cublasIsamin cublasIzamax cublasIzamin
    cublasSasum cublasSaxpy cublasScasum cublasScnrm2 cublasScopy cublasSdot cublasSetKernelStream cublasSgbmv
    cublasSgemm cublasSgemv cublasSger cublasShutdown cublasSnrm2 cublasSrot cublasSrotg cublasSrotm
    cublasSrotmg cublasSsbmv cublasSscal cublasSspmv cublasSspr cublasSspr2 cublasSswap cublasSsymm
    cublasSsymv cublasSsyr cublasSsyr2 cublasSsyr2k cublasSsyrk cublasStbmv cublasStbsv cublasStpmv
    cublasStpsv cublasStrmm cublasStrmv cublasStrsm cublasStrsv cublasZaxpy cublasZcopy cublasZdotc
    cublasZdotu cublasZdrot cublasZdscal cublasZgbmv cublasZgemm cublasZgemv cublasZgerc cublasZgeru
    cublasZhbmv cublasZhemm cublasZhemv cublasZher cublasZher2 cublasZher2k cublasZherk cublasZhpmv cublasZhpr
    cublasZhpr2 cublasZrot cublasZrotg cublasZscal cublasZswap cublasZsymm cublasZsyr2k cublasZsyrk
    cublasZtbmv cublasZtbsv cublasZtpmv cublasZtpsv cublasZtrmm cublasZtrmv cublasZtrsm cublasZtrsv

    // Those that no header declares. NVIDIA's other libraries import some
    cublasCbdmm cublasDbdmm cublasGetBackdoor cublasGetEnvironmentMode cublasLtACCMatmul
    cublasLtACCMatmulAlgoCapGetAttribute cublasLtACCMatmulAlgoCheck cublasLtACCMatmulAlgoCheckForStream
    cublasLtACCMatmulAlgoGetHeuristic cublasLtACCMatmulAlgoGetHeuristicForStream cublasLtACCMatmulAlgoGetIds
    cublasLtACCMatmulAlgoInit cublasLtAlgoCharacteristicGetAttribute cublasLtBIIMatmul
    cublasLtBIIMatmulAlgoCapGetAttribute cublasLtBIIMatmulAlgoCheck cublasLtBIIMatmulAlgoCheckForStream
    cublasLtBIIMatmulAlgoGetHeuristic cublasLtBIIMatmulAlgoGetHeuristicForStream cublasLtBIIMatmulAlgoGetIds
    cublasLtBIIMatmulAlgoInit cublasLtBSBMatmul cublasLtBSBMatmulAlgoCapGetAttribute
    cublasLtBSBMatmulAlgoCheck cublasLtBSBMatmulAlgoCheckForStream cublasLtBSBMatmulAlgoGetHeuristic
    cublasLtBSBMatmulAlgoGetHeuristicForStream cublasLtBSBMatmulAlgoGetIds cublasLtBSBMatmulAlgoInit
    cublasLtBSSMatmul cublasLtBSSMatmulAlgoCapGetAttribute cublasLtBSSMatmulAlgoCheck
    cublasLtBSSMatmulAlgoCheckForStream cublasLtBSSMatmulAlgoGetHeuristic
    cublasLtBSSMatmulAlgoGetHeuristicForStream cublasLtBSSMatmulAlgoGetIds cublasLtBSSMatmulAlgoInit
    cublasLtCCCMatmul cublasLtCCCMatmulAlgoCapGetAttribute cublasLtCCCMatmulAlgoCheck
    cublasLtCCCMatmulAlgoCheckForStream cublasLtCCCMatmulAlgoGetHeuristic
    cublasLtCCCMatmulAlgoGetHeuristicForStream cublasLtCCCMatmulAlgoGetIds cublasLtCCCMatmulAlgoInit
    cublasLtClearNvjetCache cublasLtCtxInit cublasLtDDDMatmul cublasLtDDDMatmulAlgoCapGetAttribute
    cublasLtDDDMatmulAlgoCheck cublasLtDDDMatmulAlgoCheckForStream cublasLtDDDMatmulAlgoGetHeuristic
    cublasLtDDDMatmulAlgoGetHeuristicForStream cublasLtDDDMatmulAlgoGetIds cublasLtDDDMatmulAlgoInit
    cublasLtGetEnvironmentMode cublasLtHHHMatmul cublasLtHHHMatmulAlgoCapGetAttribute
    cublasLtHHHMatmulAlgoCheck cublasLtHHHMatmulAlgoCheckForStream cublasLtHHHMatmulAlgoGetHeuristic
    cublasLtHHHMatmulAlgoGetHeuristicForStream cublasLtHHHMatmulAlgoGetIds cublasLtHHHMatmulAlgoInit
    cublasLtHSHMatmul cublasLtHSHMatmulAlgoCapGetAttribute cublasLtHSHMatmulAlgoCheck
    cublasLtHSHMatmulAlgoCheckForStream cublasLtHSHMatmulAlgoGetHeuristic
    cublasLtHSHMatmulAlgoGetHeuristicForStream cublasLtHSHMatmulAlgoGetIds cublasLtHSHMatmulAlgoInit
    cublasLtHSSMatmul cublasLtHSSMatmulAlgoCapGetAttribute cublasLtHSSMatmulAlgoCheck
    cublasLtHSSMatmulAlgoCheckForStream cublasLtHSSMatmulAlgoGetHeuristic
    cublasLtHSSMatmulAlgoGetHeuristicForStream cublasLtHSSMatmulAlgoGetIds cublasLtHSSMatmulAlgoInit
    cublasLtHeuristicLutSerializeEntry cublasLtHeuristicsCacheCreate cublasLtHeuristicsCacheDestroy
    cublasLtHeuristicsCacheGet cublasLtHeuristicsCachePut cublasLtKCCMatmul
    cublasLtKCCMatmulAlgoCapGetAttribute cublasLtKCCMatmulAlgoCheck cublasLtKCCMatmulAlgoCheckForStream
    cublasLtKCCMatmulAlgoGetHeuristic cublasLtKCCMatmulAlgoGetHeuristicForStream cublasLtKCCMatmulAlgoGetIds
    cublasLtKCCMatmulAlgoInit cublasLtKCKMatmul cublasLtKCKMatmulAlgoCapGetAttribute
    cublasLtKCKMatmulAlgoCheck cublasLtKCKMatmulAlgoCheckForStream cublasLtKCKMatmulAlgoGetHeuristic
    cublasLtKCKMatmulAlgoGetHeuristicForStream cublasLtKCKMatmulAlgoGetIds cublasLtKCKMatmulAlgoInit
    cublasLtLegacyGemmACC cublasLtLegacyGemmBII cublasLtLegacyGemmBSS cublasLtLegacyGemmCCC
    cublasLtLegacyGemmDDD cublasLtLegacyGemmHHH cublasLtLegacyGemmHSH cublasLtLegacyGemmHSS
    cublasLtLegacyGemmSSS cublasLtLegacyGemmTSS cublasLtLegacyGemmTST cublasLtLegacyGemmUtilizationCCC
    cublasLtLegacyGemmUtilizationDDD cublasLtLegacyGemmUtilizationZZZ cublasLtLegacyGemmZZZ
    cublasLtMatmulAlgoConfigGetAttributeRange cublasLtSSSMatmul cublasLtSSSMatmulAlgoCapGetAttribute
    cublasLtSSSMatmulAlgoCheck cublasLtSSSMatmulAlgoCheckForStream cublasLtSSSMatmulAlgoGetHeuristic
    cublasLtSSSMatmulAlgoGetHeuristicForStream cublasLtSSSMatmulAlgoGetIds cublasLtSSSMatmulAlgoInit
    cublasLtSetEnvironmentMode cublasLtShutdownCtx cublasLtTSSMatmul cublasLtTSSMatmulAlgoCapGetAttribute
    cublasLtTSSMatmulAlgoCheck cublasLtTSSMatmulAlgoCheckForStream cublasLtTSSMatmulAlgoGetHeuristic
    cublasLtTSSMatmulAlgoGetHeuristicForStream cublasLtTSSMatmulAlgoGetIds cublasLtTSSMatmulAlgoInit
    cublasLtTSTMatmul cublasLtTSTMatmulAlgoCapGetAttribute cublasLtTSTMatmulAlgoCheck
    cublasLtTSTMatmulAlgoCheckForStream cublasLtTSTMatmulAlgoGetHeuristic
    cublasLtTSTMatmulAlgoGetHeuristicForStream cublasLtTSTMatmulAlgoGetIds cublasLtTSTMatmulAlgoInit
    cublasLtVCCMatmul cublasLtVCCMatmulAlgoCapGetAttribute cublasLtVCCMatmulAlgoCheck
    cublasLtVCCMatmulAlgoCheckForStream cublasLtVCCMatmulAlgoGetHeuristic
    cublasLtVCCMatmulAlgoGetHeuristicForStream cublasLtVCCMatmulAlgoGetIds cublasLtVCCMatmulAlgoInit
    cublasLtVCVMatmul cublasLtVCVMatmulAlgoCapGetAttribute cublasLtVCVMatmulAlgoCheck
    cublasLtVCVMatmulAlgoCheckForStream cublasLtVCVMatmulAlgoGetHeuristic
    cublasLtVCVMatmulAlgoGetHeuristicForStream cublasLtVCVMatmulAlgoGetIds cublasLtVCVMatmulAlgoInit
    cublasLtZZZMatmul cublasLtZZZMatmulAlgoCapGetAttribute cublasLtZZZMatmulAlgoCheck
    cublasLtZZZMatmulAlgoCheckForStream cublasLtZZZMatmulAlgoGetHeuristic
    cublasLtZZZMatmulAlgoGetHeuristicForStream cublasLtZZZMatmulAlgoGetIds cublasLtZZZMatmulAlgoInit
    cublasLt_for_cublas_BII cublasLt_for_cublas_BSS cublasLt_for_cublas_CCC cublasLt_for_cublas_DDD
    cublasLt_for_cublas_HHH cublasLt_for_cublas_HSH cublasLt_for_cublas_HSS cublasLt_for_cublas_SSS
    cublasLt_for_cublas_TSS cublasLt_for_cublas_TST cublasLt_for_cublas_ZZZ cublasSbdmm cublasSetBackdoor
    cublasSetBackdoorEx cublasSetEnvironmentMode cublasZbdmm
}
