// The nearest triangle along each camera ray, through a bounding volume hierarchy with a stack for each work-item.
// The camera is at the origin and looks along z.
#pragma OPENCL FP_CONTRACT ON
#define STACK_DEPTH 32
#define DONE 0x7fffffff

typedef struct {
    float4 xy[2], z;
    int2 children;
} Node;

typedef struct {
    float4 corner, edge1, edge2;
} Triangle;

typedef struct {
    float t;
    int triangle;
} Hit;

// Where the ray enters the box, or infinity.
static inline float enter(float4 xy, float low_z, float high_z, float3 inverse, float limit)
{
    const float x0 = xy.x * inverse.x, x1 = xy.y * inverse.x, y0 = xy.z * inverse.y, y1 = xy.w * inverse.y;
    const float z0 = low_z * inverse.z, z1 = high_z * inverse.z;
    const float from = max(max(min(x0, x1), min(y0, y1)), max(min(z0, z1), 0.0f));
    const float to = min(min(max(x0, x1), max(y0, y1)), min(max(z0, z1), limit));
    return from <= to ? from : INFINITY;
}

__kernel void bvh_trace(__global const Node *restrict nodes, __global const Triangle *restrict triangles,
                        __global Hit *restrict hits, int width, int height, float pitch)
{
    const int px = get_global_id(0), py = get_global_id(1);
    if (px >= width || py >= height)
        return;
    const float3 ray = (float3)((px - width / 2 + 0.5f) * pitch, (py - height / 2 + 0.5f) * pitch, 1.0f);
    const float3 inverse = 1.0f / ray;

    int stack[STACK_DEPTH], depth = 1, at = 0;
    stack[0] = DONE;
    Hit best = {1e30f, -1};
    while (at != DONE) {
        while (at >= 0 && at != DONE) {
            const float4 z = nodes[at].z;
            const int2 children = nodes[at].children;
            const float t0 = enter(nodes[at].xy[0], z.x, z.y, inverse, best.t);
            const float t1 = enter(nodes[at].xy[1], z.z, z.w, inverse, best.t);
            if (t0 == INFINITY && t1 == INFINITY) {
                at = stack[--depth];
            } else {
                at = t0 <= t1 ? children.x : children.y;
                if (t0 < INFINITY && t1 < INFINITY)
                    stack[depth++] = t0 <= t1 ? children.y : children.x;
            }
        }
        while (at < 0) {
            const int first = ~at >> 3, end = first + (~at & 7);
            for (int i = first; i < end; i++) {
                const float3 back = -triangles[i].corner.xyz;
                const float3 edge1 = triangles[i].edge1.xyz, edge2 = triangles[i].edge2.xyz;
                const float3 p = cross(ray, edge2);
                const float scale = 1.0f / dot(edge1, p), u = dot(back, p) * scale;
                if (u < 0.0f || u > 1.0f)
                    continue;
                const float3 q = cross(back, edge1);
                const float v = dot(ray, q) * scale, t = dot(edge2, q) * scale;
                if (v >= 0.0f && u + v <= 1.0f && t > 0.0f && t < best.t)
                    best = (Hit){t, i};
            }
            at = stack[--depth];
        }
    }
    hits[py * width + px] = best;
}
