// y = A^T (A x) as a first port from C has it: one work-item for each row, then one for each column, summing in memory.
#pragma OPENCL FP_CONTRACT ON

__kernel void atax_rows(__global const float *a, __global const float *x, __global float *between, int rows, int columns)
{
    int i = get_global_id(0);
    if (i < rows) {
        between[i] = 0.0f;
        for (int j = 0; j < columns; j++)
            between[i] += a[i * columns + j] * x[j];
    }
}

__kernel void atax_columns(__global const float *a, __global const float *between, __global float *y, int rows,
                           int columns)
{
    int j = get_global_id(0);
    if (j < columns) {
        y[j] = 0.0f;
        for (int i = 0; i < rows; i++)
            y[j] += a[i * columns + j] * between[i];
    }
}
