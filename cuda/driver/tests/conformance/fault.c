#include "check.h"
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

static CUresult add_at(CUdeviceptr address) {
    unsigned char step = 1;
    OK(launch(function_of(ADD_PTX), 64, 32, 0, (void *[]){&step, &address}));
    return cuCtxSynchronize();
}

static void start_afresh(void) {
    CUcontext context;
    OK(cuCtxCreate(&context, NULL, 0, 0));
}

TEST(a_bad_address_fails_only_its_context) {
    FAILS(add_at(64), ILLEGAL_ADDRESS), FAILS(cuCtxSynchronize(), ILLEGAL_ADDRESS);
    if (!is_ptxaot())
        return;
    start_afresh(), FAILS(add_at(0xdeadbeefdeadbee0), ILLEGAL_ADDRESS);
    start_afresh(), FAILS(add_at(allocate(4 << 20) + (4 << 20)), ILLEGAL_ADDRESS);
    start_afresh(), FAILS(add_at(allocate(1000000) + (1 << 20)), ILLEGAL_ADDRESS);
    start_afresh(), OK(add_at(allocate(4)));
}

static void note_status(CUstream stream, CUresult status, void *noted) {
    HOLDS(stream);
    *(CUresult *)noted = status;
}

static void set_flag(void *flag) {
    *(int *)flag = 1;
}

TEST(a_failure_ends_the_work_that_waits) {
    CUfunction add = function_of(ADD_PTX), relay = function_of(RELAY_PTX);
    CUstream failing = new_stream(0), polling = new_stream(0);
    volatile uint32_t *words = pinned(2), *baton = &words[1];
    CUdeviceptr wild = 64;
    CUresult noted = CUDA_SUCCESS;
    unsigned turn = 1;
    int has_run = 0;
    OK(cuLaunchKernel(relay, 1, 1, 1, 1, 1, 1, 0, polling, (void *[]){&baton, &turn}, NULL));
    OK(cuStreamWaitValue32(failing, (CUdeviceptr)words, 1, CU_STREAM_WAIT_VALUE_EQ));
    OK(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, failing, (void *[]){&turn, &wild}, NULL));
    OK(cuLaunchHostFunc(failing, set_flag, &has_run)), OK(cuStreamAddCallback(failing, note_status, &noted, 0));
    words[0] = 1;
    FAILS(cuCtxSynchronize(), ILLEGAL_ADDRESS), EQUAL(has_run, 0);
    if (is_ptxaot())
        FAILS(noted, ILLEGAL_ADDRESS);
}

static sigjmp_buf recovery;
static volatile sig_atomic_t is_expected;

static void recover(int signal) {
    if (!is_expected)
        abort();
    siglongjmp(recovery, signal);
}

static int host_fault_is_handled(void) {
    static int *volatile nowhere;
    if (sigsetjmp(recovery, 1) == SIGSEGV)
        return 1;
    *nowhere = 1;
    return 0;
}

TEST(the_programs_own_faults_go_to_its_own_handler) {
    if (!is_ptxaot())
        return;
    /* It is installed before the driver's, and then over it again and again, as test frameworks do. */
    for (int round = 0; round < 40; round++) {
        signal(SIGSEGV, recover);
        is_expected = 0, start_afresh(), FAILS(add_at(64), ILLEGAL_ADDRESS);
        is_expected = 1, HOLDS(host_fault_is_handled());
    }
}

TEST(a_handler_that_was_saved_with_signal_still_works) {
    if (!is_ptxaot())
        return;
    FAILS(add_at(64), ILLEGAL_ADDRESS);
    signal(SIGSEGV, signal(SIGSEGV, recover));
    start_afresh(), FAILS(add_at(64), ILLEGAL_ADDRESS);
}
