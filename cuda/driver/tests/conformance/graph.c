#include "check.h"
#include <unistd.h>

static CUgraph new_graph(void) {
    CUgraph graph = NULL;
    OK(cuGraphCreate(&graph, 0));
    return graph;
}

static CUDA_KERNEL_NODE_PARAMS adding(unsigned threads, void **args) {
    return (CUDA_KERNEL_NODE_PARAMS){function_of(ADD_PTX), 1, 1, 1, threads, 1, 1, 0, args, NULL, NULL, NULL};
}

static CUDA_MEMSET_NODE_PARAMS setting(CUdeviceptr word, unsigned value) {
    return (CUDA_MEMSET_NODE_PARAMS){.dst = word, .value = value, .elementSize = 4, .width = 1, .height = 1};
}

static CUgraphNode add_fill(CUgraph graph, CUgraphNode after, CUdeviceptr word, unsigned value) {
    CUgraphNode node = NULL;
    CUDA_MEMSET_NODE_PARAMS fill = setting(word, value);
    OK(cuGraphAddMemsetNode(&node, graph, &after, after != NULL, &fill, current_context()));
    return node;
}

static CUgraphNode add_kernel(CUgraph graph, CUgraphNode after, CUdeviceptr total, unsigned char step) {
    CUgraphNode node = NULL;
    void *args[] = {&step, &total};
    CUDA_KERNEL_NODE_PARAMS kernel = adding(1, args);
    OK(cuGraphAddKernelNode(&node, graph, &after, after != NULL, &kernel));
    return node;
}

static void triple(void *word) {
    *(volatile uint32_t *)word *= 3;
}

TEST(every_kind_of_node_runs_in_the_order_of_the_edges) {
    CUgraph graph = new_graph(), child = new_graph();
    CUdeviceptr word = allocate(4);
    volatile uint32_t *host = pinned(1);
    CUevent before = new_event(), after = new_event();
    CUgraphNode nodes[8];
    CUgraphNodeType type;
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = word, .WidthInBytes = 4, .Height = 1,
                          .Depth = 1, .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = (void *)host}, same;
    add_kernel(child, NULL, word, 20);
    /* They are added last to first. */
    OK(cuGraphAddEventRecordNode(&nodes[7], graph, NULL, 0, after));
    OK(cuGraphAddHostNode(&nodes[6], graph, NULL, 0, &(CUDA_HOST_NODE_PARAMS){triple, (void *)host}));
    OK(cuGraphAddMemcpyNode(&nodes[5], graph, NULL, 0, &copy, current_context()));
    OK(cuGraphAddNode(&nodes[4], graph, NULL, NULL, 0, &(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_EMPTY}));
    OK(cuGraphAddChildGraphNode(&nodes[3], graph, NULL, 0, child)), OK(cuGraphDestroy(child));
    nodes[2] = add_kernel(graph, NULL, word, 1), nodes[1] = add_fill(graph, NULL, word, 100);
    OK(cuGraphAddEventWaitNode(&nodes[0], graph, NULL, 0, before));
    OK(cuGraphAddDependencies(graph, nodes, nodes + 1, NULL, 7));
    OK(cuGraphNodeGetType(nodes[3], &type)), EQUAL(type, CU_GRAPH_NODE_TYPE_GRAPH);
    OK(cuGraphMemcpyNodeGetParams(nodes[5], &same)), EQUAL(same.dstHost, host), EQUAL(same.srcDevice, word);
    FAILS(cuGraphMemcpyNodeGetParams(nodes[6], &same), INVALID_VALUE);

    CUstream held = new_stream(0);
    CUgraphExec executable = instantiate(graph);
    OK(cuStreamWaitValue32(held, (CUdeviceptr)host, 1, CU_STREAM_WAIT_VALUE_EQ)), OK(cuEventRecord(before, held));
    OK(cuGraphLaunch(executable, new_stream(0))), OK(cuGraphExecDestroy(executable));
    FAILS(cuEventQuery(after), NOT_READY);
    *host = 1;
    OK(cuEventSynchronize(after)), EQUAL(*host, 363);
}

TEST(edges_are_checked_and_listed) {
    CUgraph graph = new_graph(), clone;
    CUdeviceptr word = allocate(4);
    CUgraphNode first = add_fill(graph, NULL, word, 1), second = add_fill(graph, first, word, 2), found[3], twin;
    CUgraphNode twice[] = {first, first}, stranger = add_fill(new_graph(), NULL, word, 3);
    CUgraphExec executable;
    CUDA_GRAPH_INSTANTIATE_PARAMS params = {0};
    size_t count = 3;
    FAILS(cuGraphAddEmptyNode(found, graph, twice, 2), INVALID_VALUE);
    FAILS(cuGraphAddEmptyNode(found, graph, &stranger, 1), INVALID_VALUE);
    FAILS(cuGraphAddDependencies(graph, &first, &second, NULL, 1), INVALID_VALUE);
    FAILS(cuGraphRemoveDependencies(graph, &second, &first, NULL, 1), INVALID_VALUE);
    OK(cuGraphGetRootNodes(graph, found, &count)), EQUAL(count, 1), EQUAL(found[0], first), EQUAL(found[2], NULL);
    OK(cuGraphNodeGetDependentNodes(first, found, NULL, &count)), EQUAL(found[0], second);
    OK(cuGraphClone(&clone, graph)), OK(cuGraphNodeFindInClone(&twin, second, clone));
    OK(cuGraphAddDependencies(graph, &second, &first, NULL, 1));
    FAILS(cuGraphInstantiateWithParams(&executable, graph, &params), INVALID_VALUE);
    EQUAL(params.result_out, CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE);
    run_graph(instantiate(clone)), EQUAL(read_word(word), 2);
    OK(cuGraphDestroyNode(twin));
    run_graph(instantiate(clone)), EQUAL(read_word(word), 1);
}

TEST(a_change_reaches_only_later_launches) {
    CUgraph graph = new_graph();
    CUdeviceptr total = allocate(4);
    volatile uint32_t *gate = pinned(1);
    CUgraphNode node = add_kernel(graph, NULL, total, 1);
    CUgraphExec executable = instantiate(graph);
    unsigned char step = 10;
    unsigned is_enabled;
    void *args[] = {&step, &total};
    CUDA_KERNEL_NODE_PARAMS kernel = adding(2, args);
    OK(cuStreamWaitValue32(NULL, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_EQ)), OK(cuGraphLaunch(executable, NULL));
    OK(cuGraphExecKernelNodeSetParams(executable, node, &kernel)), OK(cuGraphLaunch(executable, NULL));
    OK(cuGraphNodeSetEnabled(executable, node, 0)), OK(cuGraphLaunch(executable, NULL));
    *gate = 1;
    EQUAL(read_word(total), 21), OK(cuGraphNodeGetEnabled(executable, node, &is_enabled)), EQUAL(is_enabled, 0);
    OK(cuGraphKernelNodeGetParams(node, &kernel));
    EQUAL(kernel.blockDimX, 1), EQUAL(*(unsigned char *)kernel.kernelParams[0], 1);
}

TEST(launches_of_one_executable_do_not_overlap) {
    CUgraph graph = new_graph();
    volatile uint32_t *words = pinned(2);
    CUstream held = new_stream(0), other = new_stream(0);
    add_kernel(graph, NULL, (CUdeviceptr)&words[1], 1);
    CUgraphExec executable = instantiate(graph);
    OK(cuStreamWaitValue32(held, (CUdeviceptr)words, 1, CU_STREAM_WAIT_VALUE_EQ));
    OK(cuGraphLaunch(executable, held)), OK(cuGraphLaunch(executable, other));
    usleep(20000), EQUAL(words[1], 0);
    words[0] = 1;
    OK(cuStreamSynchronize(other)), EQUAL(words[1], 2);
}

TEST(an_update_needs_the_same_shape) {
    CUgraph graph = new_graph(), same = new_graph(), loose = new_graph(), retyped = new_graph();
    CUdeviceptr word = allocate(4);
    CUgraphExecUpdateResultInfo info;
    add_kernel(graph, add_fill(graph, NULL, word, 1), word, 2);
    CUgraphNode last = add_kernel(same, NULL, word, 20), first = add_fill(same, NULL, word, 10);
    OK(cuGraphAddDependencies(same, &first, &last, NULL, 1));
    add_fill(loose, NULL, word, 1), add_kernel(loose, NULL, word, 2);
    last = add_fill(retyped, add_fill(retyped, NULL, word, 1), word, 2);
    CUgraphExec executable = instantiate(graph);
    FAILS(cuGraphExecUpdate(executable, loose, &info), GRAPH_EXEC_UPDATE_FAILURE);
    EQUAL(info.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    FAILS(cuGraphExecUpdate(executable, retyped, &info), GRAPH_EXEC_UPDATE_FAILURE);
    EQUAL(info.result, CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED), EQUAL(info.errorNode, last);
    run_graph(executable), EQUAL(read_word(word), 3);
    OK(cuGraphExecUpdate(executable, same, &info)), EQUAL(info.result, CU_GRAPH_EXEC_UPDATE_SUCCESS);
    run_graph(executable), EQUAL(read_word(word), 30);
}

TEST(an_allocation_outlives_its_launch_until_it_is_freed) {
    CUgraph graph = new_graph(), freeing = new_graph(), clone;
    CUgraphNode node;
    CUgraphExec executable, second;
    CUDA_MEM_ALLOC_NODE_PARAMS params = {.bytesize = 4, .poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    OK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &params)), add_fill(graph, node, params.dptr, 7);
    HOLDS(cuGraphClone(&clone, graph)), HOLDS(cuGraphDestroyNode(node));
    executable = instantiate(graph), HOLDS(cuGraphInstantiate(&second, graph, 0));
    run_graph(executable), EQUAL(read_word(params.dptr), 7);
    FAILS(cuGraphLaunch(executable, NULL), INVALID_VALUE);
    OK(cuMemFreeAsync(params.dptr, NULL)), run_graph(executable);
    FAILS(cuGraphAddMemFreeNode(&node, freeing, NULL, 0, allocate(4)), INVALID_VALUE);
    OK(cuGraphAddMemFreeNode(&node, freeing, NULL, 0, params.dptr));
    FAILS(cuGraphAddMemFreeNode(&node, freeing, NULL, 0, params.dptr), INVALID_VALUE);
    run_graph(instantiate(freeing)), run_graph(executable), OK(cuGraphExecDestroy(executable));
    OK(cuGraphInstantiate(&executable, graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
    run_graph(executable), run_graph(executable), OK(cuMemFree(params.dptr));
}

TEST(a_user_object_lasts_until_the_last_launch_ends) {
    CUgraph graph = new_graph(), clone;
    CUuserObject object;
    volatile uint32_t *words = pinned(2);
    words[1] = 1;
    FAILS(cuUserObjectCreate(&object, (void *)&words[1], triple, 1, 0), INVALID_VALUE);
    OK(cuUserObjectCreate(&object, (void *)&words[1], triple, 2, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE)), OK(cuUserObjectRelease(object, 1));
    add_fill(graph, NULL, allocate(4), 1);
    OK(cuGraphClone(&clone, graph)), OK(cuGraphDestroy(graph));
    CUgraphExec executable = instantiate(clone);
    OK(cuStreamWaitValue32(NULL, (CUdeviceptr)words, 1, CU_STREAM_WAIT_VALUE_EQ)), OK(cuGraphLaunch(executable, NULL));
    OK(cuGraphDestroy(clone)), OK(cuGraphExecDestroy(executable));
    usleep(20000), EQUAL(words[1], 1);
    words[0] = 1;
    while (words[1] != 3)
        usleep(100);
}

/* `k(u64 handle, u64 word)`: takes one from the word, and makes what is left the condition. */
static const char COUNT_DOWN_PTX[] =
    PTX_HEADER ".extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);\n"
               ".visible .entry k(.param .u64 handle, .param .u64 word) {\n"
               "  .reg .u32 %left; .reg .u64 %handle, %word; ld.param.u64 %handle, [handle]; ld.param.u64 %word, [word];\n"
               "  ld.u32 %left, [%word]; sub.u32 %left, %left, 1; st.u32 [%word], %left;\n"
               "  call cudaGraphSetConditional, (%handle, %left);\n"
               "}\n";

static CUgraphNode add_count_down(CUgraph graph, CUgraphConditionalHandle handle, CUdeviceptr word) {
    CUgraphNode node = NULL;
    CUDA_KERNEL_NODE_PARAMS kernel = adding(1, (void *[]){&handle, &word});
    kernel.func = function_of(COUNT_DOWN_PTX);
    OK(cuGraphAddKernelNode(&node, graph, NULL, 0, &kernel));
    return node;
}

/* Each launch starts it with this value. */
static CUgraphConditionalHandle new_condition(CUgraph graph, unsigned value) {
    CUgraphConditionalHandle handle = 0;
    OK(cuGraphConditionalHandleCreate(&handle, graph, current_context(), value, CU_GRAPH_COND_ASSIGN_DEFAULT));
    return handle;
}

/* Gives the bodies, or null if the node is refused. */
static CUgraph *add_conditional(CUgraph graph, CUgraphNode after, CUgraphConditionalHandle handle, int type, int size) {
    CUgraphNode node;
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL,
                                .conditional = {handle, type, size, NULL, current_context()}};
    return cuGraphAddNode(&node, graph, &after, NULL, after != NULL, &params) ? NULL : params.conditional.phGraph_out;
}

TEST(a_condition_chooses_a_body) {
    const struct {
        int type, size;
        uint32_t results[4];
    } cases[] = {{CU_GRAPH_COND_TYPE_IF, 1, {0, 1, 1, 1}},
                 {CU_GRAPH_COND_TYPE_IF, 2, {2, 1, 1, 1}},
                 {CU_GRAPH_COND_TYPE_SWITCH, 3, {1, 2, 3, 0}}};
    CUdeviceptr word = allocate(4), total = allocate(4);
    for (int i = 0; i < 3; i++) {
        CUgraph graph = new_graph();
        CUgraphConditionalHandle handle = new_condition(graph, 0);
        CUgraph *bodies = add_conditional(graph, add_count_down(graph, handle, word), handle, cases[i].type, cases[i].size);
        for (int body = 0; body < cases[i].size; body++)
            add_kernel(bodies[body], NULL, total, body + 1);
        CUgraphExec executable = instantiate(graph);
        OK(cuGraphDestroy(graph));
        for (int value = 0; value < 4; value++) {
            OK(cuMemsetD32(word, value + 1, 1)), OK(cuMemsetD32(total, 0, 1)), run_graph(executable);
            EQUAL(read_word(total), cases[i].results[value]);
        }
    }
}

/* A loop that counts `word` down. On each trip, a nested node adds `step` to `total`. */
static CUgraph counted_loop(CUdeviceptr word, CUdeviceptr total, unsigned char step) {
    CUgraph graph = new_graph();
    CUgraphConditionalHandle goes_on = new_condition(graph, 1);
    CUgraph body = *add_conditional(graph, add_fill(graph, NULL, word, 5), goes_on, CU_GRAPH_COND_TYPE_WHILE, 1);
    add_count_down(body, goes_on, word);
    add_kernel(*add_conditional(body, NULL, new_condition(graph, 1), CU_GRAPH_COND_TYPE_IF, 1), NULL, total, step);
    return graph;
}

TEST(a_loop_starts_from_its_default_in_each_launch) {
    CUdeviceptr word = allocate(4), total = allocate(4);
    CUgraph other = counted_loop(word, total, 100);
    CUgraphExec executable = instantiate(counted_loop(word, total, 1));
    CUgraphExecUpdateResultInfo info;
    OK(cuGraphLaunch(executable, NULL)), OK(cuGraphLaunch(executable, NULL));
    OK(cuGraphExecUpdate(executable, other, &info)), OK(cuGraphDestroy(other));
    OK(cuGraphLaunch(executable, NULL)), OK(cuGraphExecDestroy(executable)), EQUAL(read_word(total), 510);
}

TEST(the_branches_of_a_body_run_together) {
    CUgraph graph = new_graph(), body = *add_conditional(graph, NULL, new_condition(graph, 1), CU_GRAPH_COND_TYPE_IF, 1);
    CUdeviceptr baton = allocate(4);
    CUgraphNode node;
    for (int turn = 2; turn >= 0; turn--) {
        CUDA_KERNEL_NODE_PARAMS kernel = adding(1, (void *[]){&baton, &turn});
        kernel.func = function_of(RELAY_PTX);
        OK(cuGraphAddKernelNode(&node, body, NULL, 0, &kernel));
    }
    if (is_ptxaot())
        run_graph(instantiate(graph)), EQUAL(read_word(baton), 3);
}

TEST(a_failure_ends_a_loop) {
    CUgraph graph = new_graph();
    CUgraphConditionalHandle handle = new_condition(graph, 1);
    add_count_down(*add_conditional(graph, NULL, handle, CU_GRAPH_COND_TYPE_WHILE, 1), handle, 0);
    OK(cuGraphLaunch(instantiate(graph), NULL)), FAILS(cuStreamSynchronize(NULL), ILLEGAL_ADDRESS);
}

TEST(conditional_nodes_have_rules) {
    CUgraph graph = new_graph(), clone;
    CUgraphConditionalHandle handle = new_condition(graph, 1);
    CUgraphNode node;
    CUgraphExec executable, second;
    HOLDS(!add_conditional(graph, NULL, handle, CU_GRAPH_COND_TYPE_WHILE, 2));
    HOLDS(!add_conditional(graph, NULL, handle, CU_GRAPH_COND_TYPE_SWITCH, 0));
    HOLDS(!add_conditional(new_graph(), NULL, handle, CU_GRAPH_COND_TYPE_IF, 1));
    CUgraph body = *add_conditional(graph, NULL, handle, CU_GRAPH_COND_TYPE_IF, 1);
    HOLDS(cuGraphDestroy(body)), HOLDS(cuGraphClone(&clone, graph));
    HOLDS(cuGraphAddChildGraphNode(&node, new_graph(), NULL, 0, graph));
    executable = instantiate(graph), HOLDS(cuGraphInstantiate(&second, graph, 0)), OK(cuGraphExecDestroy(executable));
    HOLDS(cuGraphAddEventRecordNode(&node, body, NULL, 0, new_event()) || cuGraphInstantiate(&second, graph, 0));
}

TEST(a_graph_cannot_run_the_kernels_of_a_context_that_was_reset) {
    CUgraph graph = new_graph();
    CUcontext context;
    if (!is_ptxaot())
        return;
    add_kernel(graph, NULL, allocate(4), 1);
    CUgraphExec executable = instantiate(graph);
    OK(cuDevicePrimaryCtxReset(0)), OK(cuDevicePrimaryCtxRetain(&context, 0));
    FAILS(cuGraphLaunch(executable, NULL), CONTEXT_IS_DESTROYED), OK(cuGraphExecDestroy(executable));
}
