// Where each asteroid of a catalogue is, and how bright: Kepler's equation by Newton's method, then the H-G
// magnitude law.
#include <math.h>

constexpr double GAUSS = 0.01720209895, SLOPE = 0.15;
enum Column { AXIS, ECCENTRICITY, INCLINATION, NODE, PERIHELION, ANOMALY, MAGNITUDE };

__device__ inline double dot(double3 a, double3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

__device__ inline double3 cross(double3 a, double3 b)
{
    return make_double3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

__device__ inline void turn(double &x, double &y, double angle)
{
    double sine, cosine;
    sincos(angle, &sine, &cosine);
    const double turned = x * cosine - y * sine;
    y = x * sine + y * cosine;
    x = turned;
}

// `elements` is [column][n], and `out` is x, y, z and the magnitude, likewise.
extern "C" __global__ void ephemeris_f64(const double *__restrict__ elements, double *__restrict__ out, int n,
                                         double days, double observer_x, double observer_y)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    const double a = elements[AXIS * n + i], e = elements[ECCENTRICITY * n + i];
    const double mean = elements[ANOMALY * n + i] + GAUSS * pow(a, -1.5) * days;

    double eccentric = mean + e * sin(mean), sine, cosine;
    for (int attempt = 0; attempt < 30; attempt++) {
        sincos(eccentric, &sine, &cosine);
        const double step = (eccentric - e * sine - mean) / (1.0 - e * cosine);
        if (fabs(step) < 1e-12)
            break;
        eccentric -= step;
    }

    double3 p = make_double3(a * (cosine - e), a * sqrt(1.0 - e * e) * sine, 0.0);
    turn(p.x, p.y, elements[PERIHELION * n + i]);
    turn(p.y, p.z, elements[INCLINATION * n + i]);
    turn(p.x, p.y, elements[NODE * n + i]);

    const double3 seen = make_double3(p.x - observer_x, p.y - observer_y, p.z), normal = cross(p, seen);
    const double distances = sqrt(dot(p, p) * dot(seen, seen));
    const double tan_half_phase = sqrt(dot(normal, normal)) / (distances + dot(p, seen));
    const double phase =
        (1.0 - SLOPE) * exp(-3.33 * pow(tan_half_phase, 0.63)) + SLOPE * exp(-1.87 * pow(tan_half_phase, 1.22));

    out[i] = p.x;
    out[n + i] = p.y;
    out[2 * n + i] = p.z;
    out[3 * n + i] = elements[MAGNITUDE * n + i] + 2.5 / M_LN10 * log(distances * distances / phase);
}
