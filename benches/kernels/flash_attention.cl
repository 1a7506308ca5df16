// Causal attention in f32 with an online softmax. A work-group takes 32 queries of one head through local tiles of keys
// and values; four work-items share a query.
#pragma OPENCL FP_CONTRACT ON
#define TILE 32
#define TEAM 4
#define THREADS (TILE * TEAM)
#define QUADS 16
#define KEYS_PER_THREAD (TILE / TEAM)
#define QUADS_PER_THREAD (QUADS / TEAM)

static inline void load_tile(__local float4 (*tile)[QUADS + 1], __global const float4 *restrict source, int first,
                             int length)
{
#pragma unroll
    for (int i = 0; i < TILE * QUADS / THREADS; i++) {
        const int at = i * THREADS + get_local_id(0), row = at / QUADS, quad = at % QUADS;
        tile[row][quad] = first + row < length ? source[(first + row) * QUADS + quad] : (float4)0.0f;
    }
}

__kernel void flash_attention(__global const float4 *restrict q, __global const float4 *restrict k,
                              __global const float4 *restrict v, __global float4 *restrict out, int length,
                              float scale_log2)
{
    __local float4 queries[TILE][QUADS + 1], keys[TILE][QUADS + 1], values[TILE][QUADS + 1];
    __local float weights[TILE][TILE + 1], team[TILE][TEAM];
    const int row = get_local_id(0) / TEAM, part = get_local_id(0) % TEAM;
    const int first_query = get_group_id(0) * TILE, query = first_query + row;
    const size_t head = get_group_id(1) * length * QUADS;

    load_tile(queries, q + head, first_query, length);
    float top = -INFINITY, total = 0.0f;
    float4 sum[QUADS_PER_THREAD] = {0};

    for (int first_key = 0; first_key <= first_query; first_key += TILE) {
        load_tile(keys, k + head, first_key, length);
        load_tile(values, v + head, first_key, length);
        barrier(CLK_LOCAL_MEM_FENCE);

        float4 products[KEYS_PER_THREAD] = {0};
        for (int quad = 0; quad < QUADS; quad++) {
            const float4 a = queries[row][quad];
#pragma unroll
            for (int j = 0; j < KEYS_PER_THREAD; j++)
                products[j] += a * keys[j * TEAM + part][quad];
        }
        float score[KEYS_PER_THREAD], new_top = top;
#pragma unroll
        for (int j = 0; j < KEYS_PER_THREAD; j++) {
            const float product = products[j].x + products[j].y + products[j].z + products[j].w;
            score[j] = first_key + j * TEAM + part <= query ? product * scale_log2 : -INFINITY;
            new_top = fmax(new_top, score[j]);
        }
        team[row][part] = new_top;
        barrier(CLK_LOCAL_MEM_FENCE);
        new_top = fmax(fmax(team[row][0], team[row][1]), fmax(team[row][2], team[row][3]));

        const float shrink = exp2(top - new_top);
        top = new_top;
        total *= shrink;
#pragma unroll
        for (int j = 0; j < KEYS_PER_THREAD; j++) {
            const float weight = exp2(score[j] - top);
            weights[row][j * TEAM + part] = weight;
            total += weight;
        }
#pragma unroll
        for (int i = 0; i < QUADS_PER_THREAD; i++)
            sum[i] *= shrink;
        barrier(CLK_LOCAL_MEM_FENCE);

        for (int key = 0; key < TILE; key++) {
            const float weight = weights[row][key];
#pragma unroll
            for (int i = 0; i < QUADS_PER_THREAD; i++)
                sum[i] += weight * values[key][i * TEAM + part];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    team[row][part] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (query < length) {
        const float norm = 1.0f / (team[row][0] + team[row][1] + team[row][2] + team[row][3]);
#pragma unroll
        for (int i = 0; i < QUADS_PER_THREAD; i++)
            out[head + query * QUADS + i * TEAM + part] = sum[i] * norm;
    }
}
