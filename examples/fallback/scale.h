#include <vector>

// Multiplies each value, and says where it did. A failure throws std::runtime_error.
const char *scale(std::vector<float> &values, float factor);
