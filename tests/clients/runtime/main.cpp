// The runtime interface, call by call. The expectations are what NVIDIA's libcudart gives on an H200, and for
// graphs and textures what its reference says.
#include "../check.cuh"

#include <cstring>

void devices(), memory(), copies(), symbols(), streams(), launches(), interop(), reset(), trap(), assertion();
void graphs(), textures();

int main(int argc, char **argv) {
    struct {
        const char *name;
        void (*run)();
    } parts[] = {{"devices", devices}, {"memory", memory},     {"copies", copies},   {"symbols", symbols},
                 {"streams", streams}, {"launches", launches}, {"interop", interop}, {"reset", reset},
                 {"trap", trap},       {"assertion", assertion}, {"graphs", graphs},
                 {"textures", textures}};
    for (auto part : parts) {
        if (argc == 2 && strcmp(argv[1], part.name) == 0) {
            part.run();
            return finish();
        }
    }
    fprintf(stderr, "usage: %s PART\n", argv[0]);
    return 2;
}
