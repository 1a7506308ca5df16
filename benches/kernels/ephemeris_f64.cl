// Where each asteroid of a catalogue is, and how bright: Kepler's equation by Newton's method, then the H-G
// magnitude law.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT ON
#define GAUSS 0.01720209895
#define SLOPE 0.15
enum Column { AXIS, ECCENTRICITY, INCLINATION, NODE, PERIHELION, ANOMALY, MAGNITUDE };

static inline void turn(double *x, double *y, double angle)
{
    double cosine;
    const double sine = sincos(angle, &cosine), turned = *x * cosine - *y * sine;
    *y = *x * sine + *y * cosine;
    *x = turned;
}

__kernel void ephemeris_f64(__global const double *restrict elements, __global double *restrict out, int n, double days,
                            double observer_x, double observer_y)
{
    const int i = get_global_id(0);
    if (i >= n)
        return;
    const double a = elements[AXIS * n + i], e = elements[ECCENTRICITY * n + i];
    const double mean = elements[ANOMALY * n + i] + GAUSS * pow(a, -1.5) * days;

    double eccentric = mean + e * sin(mean), sine, cosine;
    for (int attempt = 0; attempt < 30; attempt++) {
        sine = sincos(eccentric, &cosine);
        const double change = (eccentric - e * sine - mean) / (1.0 - e * cosine);
        if (fabs(change) < 1e-12)
            break;
        eccentric -= change;
    }

    double x = a * (cosine - e), y = a * sqrt(1.0 - e * e) * sine, z = 0.0;
    turn(&x, &y, elements[PERIHELION * n + i]);
    turn(&y, &z, elements[INCLINATION * n + i]);
    turn(&x, &y, elements[NODE * n + i]);

    const double3 p = (double3)(x, y, z), seen = (double3)(x - observer_x, y - observer_y, z), normal = cross(p, seen);
    const double distances = sqrt(dot(p, p) * dot(seen, seen));
    const double tan_half_phase = sqrt(dot(normal, normal)) / (distances + dot(p, seen));
    const double phase =
        (1.0 - SLOPE) * exp(-3.33 * pow(tan_half_phase, 0.63)) + SLOPE * exp(-1.87 * pow(tan_half_phase, 1.22));

    out[i] = x;
    out[n + i] = y;
    out[2 * n + i] = z;
    out[3 * n + i] = elements[MAGNITUDE * n + i] + 2.5 / M_LN10 * log(distances * distances / phase);
}
